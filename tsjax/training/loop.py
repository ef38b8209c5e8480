"""The loop over epochs: it shuffles, reports, keeps checkpoints, and decides when to stop."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from tsjax.errors import InputError
from tsjax.progress import Progress, silent

from .checkpoints import Checkpoint
from .examples import Examples, ExampleSource
from .settings import Training, make_optimizer, plateau_scale
from .steps import (
    Loss,
    Params,
    Run,
    epoch_by_steps,
    epoch_fused,
    mesh_for,
    on_default_device,
    start,
    traced_step,
)

_LAST_CUT = 3  # Of the learning rate. Steps a thousand times smaller change nothing.


class Trained(NamedTuple):
    """The result of one run."""

    params: Params  # After the last step.
    losses: np.ndarray  # Each epoch's mean.
    validation_losses: np.ndarray  # After each epoch. Empty without `validation`.
    cuts: tuple[int, ...]  # The epochs, from 0, in which the plateau cut the rate.


class Epoch(NamedTuple):
    """What `watch` is told after each epoch of each run."""

    run: int
    number: int  # From 0.
    loss: float
    cuts: int  # How often the plateau has cut the rate so far.
    validation_loss: float | None
    params: Params  # A copy, which may be kept.


def train(
    key: PRNGKeyArray,
    params: Params,
    loss: Loss,
    examples: Examples,
    *,
    settings: Training,
    validation: Callable[[Params], Any] | None = None,
    watch: Callable[[Epoch], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    label: str = "training",
) -> Trained:
    """Minimises `loss(params, batch, key)` over shuffled batches of `examples`.

    Args:
        key: Seeds the shuffles, the examples and the keys that `loss` gets.
        params: Any pytree of arrays, or `Variables`, on any devices. It is left as it is.
        loss: A second call with an equal `loss`, settings and batch shape compiles nothing, so
            pass a module's function or a frozen dataclass rather than a fresh lambda.
        examples: A pytree of arrays with examples on their first axis, or a function that makes
            one from a key for each epoch. A `jax.tree_util.Partial` is compiled and runs on the
            device. Any other function is called from Python, and may use NumPy.
        settings: The optimiser and the limits.
        validation: Takes the parameters after each epoch to a loss. It is recorded, and decides
            nothing.
        watch: Is called with each finished `Epoch`, as for a log or to keep the best parameters.
        checkpoint: A file that is written after each epoch. If it exists, training goes on from
            it. It is refused if the data, the seeds or what a step computes have changed. The limit
            on epochs may rise, unless the schedule depends on it.
        progress: Wraps the loop over epochs.
        label: What `progress` shows.

    >>> def loss(slope, batch, key):
    ...     return jnp.mean((slope * batch["x"] - batch["y"]) ** 2)
    >>> examples = {"x": jnp.arange(4.0), "y": 3 * jnp.arange(4.0)}
    >>> settings = Training(learning_rate=0.2, schedule="cosine")
    >>> trained = train(jax.random.key(0), jnp.zeros(()), loss, examples, settings=settings)
    >>> round(float(trained.params), 2)
    3.0
    """
    (trained,) = train_runs(
        [key],
        [params],
        loss,
        examples,
        settings=settings,
        validation=validation,
        watch=watch,
        checkpoint=checkpoint,
        progress=progress,
        label=label,
    )
    return trained


@contextlib.contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
    """Turns XLA's out-of-memory error into one that says what to change."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            "The device ran out of memory in training. Lower batch_size or the input's size, or "
            "set fused=False to train one run at a time."
        ) from error


@_naming_lack_of_memory()
def train_runs(
    keys: Sequence[PRNGKeyArray],
    params: Sequence[Params],
    loss: Loss,
    examples: Examples,
    *,
    settings: Training,
    validation: Callable[[Params], Any] | None = None,
    watch: Callable[[Epoch], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    label: str = "training",
) -> list[Trained]:
    """Trains one independent run for each key. Each equals what `train` gives for that key."""
    keys, params = on_default_device((list(keys), list(params)))
    source = ExampleSource(examples, keys)
    batch_size = min(settings.batch_size, source.count)
    steps_per_epoch = source.count // batch_size
    steps = int(min(settings.steps or math.inf, (settings.epochs or math.inf) * steps_per_epoch))
    optimizer, mesh = make_optimizer(settings, steps, steps_per_epoch), mesh_for(batch_size)
    driver = epoch_fused if settings.fuses else epoch_by_steps

    with jax.set_mesh(mesh):
        runs = [Run(start(*pair, optimizer=optimizer)) for pair in zip(keys, params, strict=True)]
    file = None
    if checkpoint is not None:
        # A run that ends inside an epoch cannot be extended, as that epoch's other steps are lost.
        limit_inside_epoch = steps if steps % steps_per_epoch else None
        program = traced_step(runs[0].state, source.makers[0], batch_size, loss, optimizer)
        file = Checkpoint(checkpoint, (keys, params, source.makers, program, limit_inside_epoch))
        runs = file.restore(runs)

    finished, epochs = max(len(run.losses) for run in runs), math.ceil(steps / steps_per_epoch)
    if finished > epochs:
        raise InputError(f"{checkpoint} is already at epoch {finished}. Allow at least as many.")
    for epoch in progress(range(finished, epochs), label):
        active = [index for index, run in enumerate(runs) if len(run.cuts) < _LAST_CUT]
        if not active:
            break
        driven = list(range(len(runs))) if settings.fuses else active  # One shape compiles once.
        epoch_keys, makers, orders = source.draw(driven, epoch)
        used = min(steps_per_epoch, steps - epoch * steps_per_epoch) * batch_size
        batches = [order[:used].reshape(-1, batch_size) for order in orders]
        with jax.set_mesh(mesh):
            states = [runs[index].state for index in driven]
            results = driver(states, makers, epoch_keys, batches, loss=loss, optimizer=optimizer)
        # One fetch for all the runs, as each makes the host wait for the device.
        losses_and_scales = [
            (value, plateau_scale(settings, state.optimizer)) for state, value in results
        ]
        fetched = jax.device_get(losses_and_scales)
        for index, (state, _), (mean_loss, scale) in zip(driven, results, fetched, strict=True):
            if index in active:
                _record(runs[index], state, float(mean_loss), float(scale), validation=validation)
                if watch:
                    watch(_latest_epoch(index, runs[index]))
        if file:
            file.save(runs)

    return [
        Trained(
            params=on_default_device(run.state.params),
            losses=np.array(run.losses),
            validation_losses=np.array(run.validation_losses),
            cuts=tuple(run.cuts),
        )
        for run in runs
    ]


def _record(
    run: Run, state: Any, loss: float, scale: float, *, validation: Callable[..., Any] | None
) -> None:
    """Adds a finished epoch to the run. `scale` is what the plateau multiplies the steps by."""
    if not math.isfinite(loss):
        raise InputError("The training loss is not finite. Lower the learning rate.")
    cuts = round(-math.log10(max(scale, 1e-30)))  # Each cut divides the scale by ten.
    run.cuts += [len(run.losses)] * (cuts - len(run.cuts))
    run.losses.append(loss)
    run.state = state
    if validation:
        value = validation(on_default_device(state.params))
        run.validation_losses.append(float(jax.device_get(value)))


def _latest_epoch(index: int, run: Run) -> Epoch:
    """Returns what `watch` is told of the run's last epoch."""
    return Epoch(
        run=index,
        number=len(run.losses) - 1,
        loss=run.losses[-1],
        cuts=len(run.cuts),
        validation_loss=run.validation_losses[-1] if run.validation_losses else None,
        params=jax.tree.map(jnp.copy, on_default_device(run.state.params)),  # Steps reuse them.
    )
