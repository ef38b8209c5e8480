"""The one training loop: any network, any number of seeds, any number of devices.

There is one step function and two drivers. XLA's CPU convolutions are many times slower inside
`scan` or `vmap`, so a CPU takes one step of one run per call. An accelerator is starved by calls
that small, so it takes a whole epoch of every run at once. Both give the same result to rounding.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PRNGKeyArray

from tsjax.progress import Progress, silent

Params = Any
Loss = Callable[[Params, Any, PRNGKeyArray], Array]
"""Takes parameters, a batch and a key (for dropout, say), and returns a positive scalar."""
Examples = Any
"""A pytree of arrays with examples on their first axis, or a function from a key to one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """How to train. The defaults are the paper's.

    Attributes:
        epochs: The most passes over the examples; None leaves the limit to `steps`.
        steps: The most steps; None leaves the limit to `epochs`.
        batch_size: Examples per step. Those left over in an epoch sit it out.
        learning_rate: Adam's first rate under "plateau", its peak under "cosine".
        schedule: "plateau" divides the rate by ten after `patience` epochs without progress and
            stops at the third cut. "cosine" warms up, then decays to zero at the last step.
        patience: See `schedule`.
        patience_in_steps: Count `patience` in steps, the paper's other possible meaning.
        warmup: The share of the steps over which "cosine" climbs to its peak.
        weight_decay: Decoupled, as in AdamW.
        clip: The largest global norm of a gradient, or None.
        fused: Whether a call takes a whole epoch of every run. None means yes, except on a CPU.
    """

    epochs: int | None = 200
    steps: int | None = None
    batch_size: int = 20
    learning_rate: float = 0.01
    schedule: str = "plateau"
    patience: int = 10
    patience_in_steps: bool = False
    warmup: float = 0.05
    weight_decay: float = 0.0
    clip: float | None = None
    fused: bool | None = None

    def __post_init__(self) -> None:
        if self.schedule not in ("plateau", "cosine"):
            raise ValueError(f"Unknown schedule {self.schedule!r}. Choose plateau or cosine.")
        if self.epochs is None and self.steps is None:
            raise ValueError("Training needs a limit. Give epochs or steps.")
        for name in ("epochs", "steps", "batch_size", "learning_rate", "patience"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}.")

    @property
    def fuses(self) -> bool:
        """What `fused` comes to on this device."""
        return jax.default_backend() != "cpu" if self.fused is None else self.fused


class Trained(NamedTuple):
    """The parameters after the last step, and each epoch's mean loss."""

    params: Params
    losses: np.ndarray


class State(NamedTuple):
    """What one step hands to the next."""

    params: Params
    optimizer: optax.OptState
    key: PRNGKeyArray


@functools.cache
def make_optimizer(settings: Training, steps: int, steps_per_check: int) -> Any:
    """Adam under the settings' schedule. Cached, so that equal settings share a compilation."""
    rate: Any = settings.learning_rate
    before = [] if settings.clip is None else [optax.clip_by_global_norm(settings.clip)]
    after = []
    if settings.schedule == "cosine":
        rate = optax.warmup_cosine_decay_schedule(0.0, rate, int(settings.warmup * steps), steps)
    else:  # After Adam, which would normalise an earlier scale away.
        plateau = optax.contrib.reduce_on_plateau
        after = [plateau(patience=settings.patience, accumulation_size=steps_per_check)]
    return optax.chain(*before, optax.adamw(rate, weight_decay=settings.weight_decay), *after)


@functools.partial(jax.jit, static_argnames="optimizer")
def start(key: PRNGKeyArray, params: Params, *, optimizer: Any) -> State:
    """The state before the first step. It owns its arrays, since steps reuse their memory."""
    own = functools.partial(jax.tree.map, lambda leaf: jnp.array(leaf, leaf.dtype))
    return _spread(State(own(params), own(optimizer.init(params)), jax.random.fold_in(key, 0)))


def _spread(tree: Any, *axes: str) -> Any:
    """Splits the first axis over all devices if `axes` is "batch"; else gives each a copy."""
    if jax.device_count() == 1:
        return tree
    mesh = Mesh(np.array(jax.devices()), ("batch",))
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, PartitionSpec(*axes)))


def _step(state: State, batch: Any, *, loss: Loss, optimizer: Any) -> tuple[State, Array]:
    """Takes one step, with the batch split over the devices, and returns the loss before it."""
    key, later = jax.random.split(state.key)
    value, grads = jax.value_and_grad(loss)(state.params, _spread(batch, "batch"), key)
    updates, moments = optimizer.update(grads, state.optimizer, state.params, value=value)
    return _spread((State(optax.apply_updates(state.params, updates), moments, later), value))


step = jax.jit(
    _step,
    static_argnames=("loss", "optimizer"),
    donate_argnames="state",
    # Without this, a CPU runs independent operations in turn so as to share their memory.
    compiler_options={"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_CONCURRENCY_OPTIMIZED"},
)


def _epoch_by_steps(
    states: list[State], examples: list[Any], orders: list[np.ndarray], **static: Any
) -> list[tuple[State, Any]]:
    results = []
    for state, data, order in zip(states, jax.device_get(examples), orders, strict=True):
        losses = []
        for rows in order:
            batch = jax.tree.map(functools.partial(np.take, indices=rows, axis=0), data)
            state, value = step(state, batch, **static)
            losses.append(value)
        results.append((state, np.mean(jax.device_get(losses))))
    return results


@functools.partial(jax.jit, static_argnames=("loss", "optimizer"))
def _epoch_fused(
    states: list[State], examples: list[Any], orders: list[np.ndarray], **static: Any
) -> list[tuple[State, Any]]:
    def epoch(state: State, data: Any, order: Array) -> tuple[State, Array]:
        def advance(state: State, rows: Array) -> tuple[State, Array]:
            return _step(state, jax.tree.map(lambda leaf: leaf[rows], data), **static)

        state, losses = jax.lax.scan(advance, state, order)
        return state, losses.mean()

    runs = jax.tree.map(
        lambda *leaves: jnp.stack(leaves), *zip(states, examples, orders, strict=True)
    )
    results = jax.vmap(epoch)(*runs)
    return [jax.tree.map(lambda leaf, run=run: leaf[run], results) for run in range(len(states))]


def _draw(key: PRNGKeyArray, examples: Examples, epoch: int) -> tuple[Any, np.ndarray]:
    """An epoch's examples, and a shuffle of their indices."""
    key = jax.random.fold_in(key, epoch + 1)
    data = examples(key) if callable(examples) else examples
    shuffler = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    return data, shuffler.permutation(len(jax.tree.leaves(data)[0]))


def _has_settled(state: State) -> bool:
    return float(optax.tree.get(state.optimizer, "scale", 1.0)) < 2e-3


def train_runs(
    keys: Sequence[PRNGKeyArray],
    params: Sequence[Params],
    loss: Loss,
    examples: Examples,
    *,
    settings: Training,
    progress: Progress = silent,
    label: str = "training",
) -> list[Trained]:
    """Trains one independent run for each key. Each equals what `train` gives for that key."""
    drawn = [_draw(key, examples, 0) for key in keys]
    count = len(drawn[0][1])
    if count == 0:
        raise ValueError("There is nothing to train on. Give at least one example.")
    size = min(settings.batch_size, count)
    per_epoch = count // size
    steps = int(min(settings.steps or math.inf, (settings.epochs or math.inf) * per_epoch))
    per_check = 1 if settings.patience_in_steps or settings.schedule == "cosine" else per_epoch
    optimizer = make_optimizer(settings, steps, per_check)
    driver = _epoch_fused if settings.fuses else _epoch_by_steps

    states = [start(*run, optimizer=optimizer) for run in zip(keys, params, strict=True)]
    losses: list[list[float]] = [[] for _ in keys]
    active = list(range(len(keys)))
    for epoch in progress(range(math.ceil(steps / per_epoch)), label):
        runs = range(len(keys)) if settings.fuses else active  # A fused call keeps its shape.
        drawn = [_draw(keys[run], examples, epoch) for run in runs] if epoch else drawn
        used = min(per_epoch, steps - epoch * per_epoch) * size
        results = driver(
            [states[run] for run in runs],
            [data for data, _ in drawn],
            [order[:used].reshape(-1, size) for _, order in drawn],
            loss=loss,
            optimizer=optimizer,
        )
        for run, (state, value) in zip(runs, results, strict=True):
            if run in active:
                states[run] = state
                losses[run].append(float(value))
        if not all(math.isfinite(history[-1]) for history in losses):
            raise ValueError("The training loss is not finite. Lower the learning rate.")
        active = [run for run in active if not _has_settled(states[run])]
        if not active:
            break
    finals = jax.device_put(jax.device_get([state.params for state in states]))  # Off the mesh.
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
) -> Trained:
    """Minimises `loss(params, batch, key)` over shuffled batches of `examples`.

    Args:
        key: Seeds the shuffles, the examples and the keys that `loss` gets.
        params: Any pytree of arrays. It is left as it is.
        loss: A second call with an equal `loss`, settings and batch shape compiles nothing, so
            pass a module's function or a frozen dataclass rather than a fresh lambda.
        examples: A pytree of arrays with examples on their first axis, or a function that makes
            one from a key. The function is called on the host once each epoch.
        settings: The optimiser and the limits.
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
    return train_runs(
        [key], [params], loss, examples, settings=settings, progress=progress, label=label
    )[0]
