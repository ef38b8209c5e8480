"""The host's side of training: it draws each epoch's examples, and decides when to stop."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from tsjax.errors import InputError
from tsjax.progress import Progress, silent

from .settings import Training, make_optimizer, plateau_scale
from .steps import Loss, Params, epoch_by_steps, epoch_fused, mesh_for, start

Examples = Any
"""A pytree of arrays with examples on their first axis, or a function from a key to one."""
_LAST_CUT = 3


class Trained(NamedTuple):
    """The parameters after the last step, and each epoch's mean loss."""

    params: Params
    losses: np.ndarray


class Epoch(NamedTuple):
    """What `watch` is told after each epoch of each run."""

    run: int
    number: int  # From 0.
    loss: float
    cuts: int  # How often the plateau has cut the rate so far.


def _released(tree: Any) -> Any:
    """The arrays on the default device, no longer pinned to a device or a mesh."""
    with jax.set_mesh(None):
        return jax.device_put(jax.device_get(tree))


def generator(key: PRNGKeyArray) -> np.random.Generator:
    """NumPy's random numbers from a JAX key, for examples that are drawn on the host."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _draw(key: PRNGKeyArray, examples: Examples, epoch: int) -> tuple[Any, np.ndarray]:
    """An epoch's examples, and a shuffle of their indices."""
    key = jax.random.fold_in(key, epoch + 1)
    data = jax.device_get(examples(key)) if callable(examples) else examples
    return data, generator(key).permutation(len(jax.tree.leaves(data)[0]))


@contextlib.contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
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
    progress: Progress = silent,
    label: str = "training",
    watch: Callable[[Epoch], Any] = lambda epoch: None,
) -> list[Trained]:
    """Trains one independent run for each key. Each equals what `train` gives for that key."""
    examples = examples if callable(examples) else jax.device_get(examples)
    drawn = [_draw(key, examples, 0) for key in keys]
    count = len(drawn[0][1])
    if count == 0:
        raise InputError("There is nothing to train on. Give at least one example.")
    size = min(settings.batch_size, count)
    per_epoch = count // size
    steps = int(min(settings.steps or math.inf, (settings.epochs or math.inf) * per_epoch))
    optimizer, mesh = make_optimizer(settings, steps, per_epoch), mesh_for(size)
    driver = epoch_fused if settings.fuses else epoch_by_steps

    starts = _released(list(zip(keys, params, strict=True)))
    with jax.set_mesh(mesh):
        states = [start(*run, optimizer=optimizer) for run in starts]
    losses: list[list[float]] = [[] for _ in keys]
    active = set(range(len(keys)))
    for epoch in progress(range(math.ceil(steps / per_epoch)), label):
        runs = range(len(keys)) if settings.fuses else sorted(active)  # A fused call has one shape.
        drawn = [_draw(keys[run], examples, epoch) for run in runs] if epoch else drawn
        used = min(per_epoch, steps - epoch * per_epoch) * size
        with jax.set_mesh(mesh):
            results = driver(
                [states[run] for run in runs],
                [data for data, _ in drawn],
                [order[:used].reshape(-1, size) for _, order in drawn],
                loss=loss,
                optimizer=optimizer,
            )
        for run, (state, value) in zip(runs, results, strict=True):
            if run not in active:
                continue
            if not math.isfinite(value):
                raise InputError("The training loss is not finite. Lower the learning rate.")
            states[run] = state
            losses[run].append(float(value))
            cuts = round(-math.log10(max(float(plateau_scale(settings, state.optimizer)), 1e-30)))
            watch(Epoch(run, epoch, float(value), cuts))
            if cuts >= _LAST_CUT:
                active.remove(run)
        if not active:
            break
    finals = _released([state.params for state in states])
    return [
        Trained(final, np.array(history)) for final, history in zip(finals, losses, strict=True)
    ]


def train(
    key: PRNGKeyArray,
    params: Params,
    loss: Loss,
    examples: Examples,
    *,
    settings: Training,
    progress: Progress = silent,
    label: str = "training",
    watch: Callable[[Epoch], Any] = lambda epoch: None,
) -> Trained:
    """Minimises `loss(params, batch, key)` over shuffled batches of `examples`.

    Args:
        key: Seeds the shuffles, the examples and the keys that `loss` gets.
        params: Any pytree of arrays, or `Variables`, on any devices. It is left as it is.
        loss: A second call with an equal `loss`, settings and batch shape compiles nothing, so
            pass a module's function or a frozen dataclass rather than a fresh lambda.
        examples: A pytree of arrays with examples on their first axis, or a function that makes
            one from a key. The function is called on the host once each epoch.
        settings: The optimiser and the limits.
        progress: Wraps the loop over epochs.
        label: What `progress` shows.
        watch: Is called with each finished `Epoch`, as for a log.

    >>> import jax.numpy as jnp
    >>> def loss(slope, batch, key):
    ...     return jnp.mean((slope * batch["x"] - batch["y"]) ** 2)
    >>> examples = {"x": jnp.arange(4.0), "y": 3 * jnp.arange(4.0)}
    >>> settings = Training(learning_rate=0.2, schedule="cosine")
    >>> trained = train(jax.random.key(0), jnp.zeros(()), loss, examples, settings=settings)
    >>> round(float(trained.params), 2)
    3.0
    """
    reporting: dict[str, Any] = {"progress": progress, "label": label, "watch": watch}
    return train_runs([key], [params], loss, examples, settings=settings, **reporting)[0]
