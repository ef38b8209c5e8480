"""One step function, and two drivers that take it through an epoch.

XLA's CPU convolutions are many times slower inside `scan` or `vmap`, so a CPU takes one step of one
run per call. An accelerator is starved by calls that small, so it takes a whole epoch of every run
at once. Both give the same result to rounding.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jax.tree_util import Partial
from jaxtyping import Array, Int, PRNGKeyArray

from tsjax._devices import take_rows

Params = Any
"""A pytree of arrays to optimise, or `Variables`."""
Loss = Callable[[Params, Any, PRNGKeyArray], Any]
"""Takes parameters, a batch and a key (for dropout, say), and returns a positive scalar."""
Order = Int[np.ndarray, "step batch"]


class Variables(NamedTuple):
    """Parameters of which only a part is optimised. Their loss returns `(value, statistics)`."""

    weights: Any
    statistics: Any  # Such as a batch normalisation's. Each step replaces them with the loss's.


class State(NamedTuple):
    """What one step hands to the next."""

    params: Params
    optimizer: optax.OptState
    key: PRNGKeyArray


@dataclasses.dataclass
class Run:
    """One seed's training so far. The lists are those of `Trained`."""

    state: State
    losses: list[float] = dataclasses.field(default_factory=list)
    validation_losses: list[float] = dataclasses.field(default_factory=list)
    cuts: list[int] = dataclasses.field(default_factory=list)


def on_default_device(tree: Any) -> Any:
    """Returns the arrays on the default device, no longer pinned to another or to a mesh."""
    with jax.set_mesh(None):
        return jax.device_put(tree if jax.device_count() == 1 else jax.device_get(tree))


def mesh_for(batch_size: int) -> Mesh | None:
    """Returns the devices of the caller's mesh, or else all, laid out so that they divide a batch.

    Devices along "spare" repeat each other's work: of 8 devices, 4 share a batch of 20.
    """
    given = jax.sharding.get_mesh()
    devices = np.array(jax.devices()) if given.empty else given.devices
    if jax.device_count() == 1:
        return None
    return Mesh(devices.reshape(math.gcd(batch_size, devices.size), -1), ("batch", "spare"))


def _sharded(tree: Any, *axes: str) -> Any:
    """Splits the first axis over the devices if `axes` is "batch"; else gives each a copy."""
    if jax.sharding.get_abstract_mesh().empty:
        return tree
    return jax.lax.with_sharding_constraint(tree, jax.P(*axes))


def _weights(params: Params) -> Any:
    return params.weights if isinstance(params, Variables) else params


@functools.partial(jax.jit, static_argnames="optimizer")
def start(key: PRNGKeyArray, params: Params, *, optimizer: Any) -> State:
    """Returns the state before the first step.

    It owns its arrays, since steps reuse their memory.
    """
    own = functools.partial(jax.tree.map, lambda leaf: jnp.array(leaf, leaf.dtype))
    moments = optimizer.init(_weights(params))
    return _sharded(State(own(params), own(moments), jax.random.fold_in(key, 0)))


def _step(state: State, batch: Any, *, loss: Loss, optimizer: Any) -> tuple[State, Array]:
    """Takes one step, with the batch split over the devices, and returns the loss before it."""
    (key, later), batch = jax.random.split(state.key), _sharded(batch, "batch")
    has_statistics, weights = isinstance(state.params, Variables), _weights(state.params)

    def objective(weights: Any) -> tuple[Array, Any]:
        if has_statistics:
            return loss(Variables(weights, state.params.statistics), batch, key)
        return loss(weights, batch, key), None

    (value, statistics), grads = jax.value_and_grad(objective, has_aux=True)(weights)
    line_search = {"grad": grads, "value_fn": lambda weights: objective(weights)[0]}
    updates, moments = optimizer.update(grads, state.optimizer, weights, value=value, **line_search)
    weights = optax.apply_updates(weights, updates)
    params = Variables(weights, statistics) if has_statistics else weights
    return _sharded((State(params, moments, later), value))


step = jax.jit(
    _step,
    static_argnames=("loss", "optimizer"),
    donate_argnames="state",
    # Without this, a CPU runs independent operations in turn so as to share their memory.
    compiler_options={"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_CONCURRENCY_OPTIMIZED"},
)


@jax.jit
def make_examples(maker: Partial, key: PRNGKeyArray) -> Any:
    """Returns one epoch's examples, on the device."""
    return maker(key)


def traced_step(state: State, maker: Partial, batch_size: int, loss: Loss, optimizer: Any) -> Any:
    """Returns the program that makes a batch and takes a step, as text, and its constants.

    Unlike a function's name, it changes with any edit to the loss, the network or the optimiser.
    """

    def program(state: State, maker: Partial) -> tuple[State, Array]:
        batch = take_rows(maker(state.key), jnp.arange(batch_size))
        return _step(state, batch, loss=loss, optimizer=optimizer)

    with jax.set_mesh(None):
        traced = jax.make_jaxpr(program)(on_default_device(state), maker)
    return str(traced), traced.consts


def epoch_by_steps(
    states: list[State],
    makers: list[Partial],
    keys: list[PRNGKeyArray],
    orders: list[Order],
    **static: Any,
) -> list[tuple[State, Any]]:
    """Returns each run's state after an epoch, and its mean loss, with one call for each step."""
    results = []
    for state, maker, key, order in zip(states, makers, keys, orders, strict=True):
        examples, losses = make_examples(maker, key), []
        for rows in order:
            state, value = step(state, take_rows(examples, rows), **static)
            losses.append(value)
        results.append((state, np.mean(jax.device_get(losses))))
    return results


def epoch_fused(
    states: list[State],
    makers: list[Partial],
    keys: list[PRNGKeyArray],
    orders: list[Order],
    **static: Any,
) -> list[tuple[State, Any]]:
    """Returns `epoch_by_steps` in a single call, which makes the examples too."""
    shared = all(maker is makers[0] for maker in makers)  # Then the device holds the data once.
    orders = jax.device_put(orders)
    return fused_program(states, makers[:1] if shared else makers, keys, orders, **static)


@functools.partial(jax.jit, static_argnames=("loss", "optimizer"))
def fused_program(
    states: list[State],
    makers: list[Partial],
    keys: list[PRNGKeyArray],
    orders: list[Order],
    **static: Any,
) -> list[tuple[State, Any]]:
    """Takes an epoch of every run: a `scan` over the steps, inside a `vmap` over the runs.

    If there is one maker of examples, it serves all the runs.
    """

    def epoch(state: State, maker: Partial, key: PRNGKeyArray, order: Array) -> tuple[State, Array]:
        examples = maker(key)

        def advance(state: State, rows: Array) -> tuple[State, Array]:
            return _step(state, take_rows(examples, rows), **static)

        state, losses = jax.lax.scan(advance, state, order)
        return state, losses.mean()

    def stacked(trees: list[Any]) -> Any:
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)

    maker, maker_axis = (makers[0], None) if len(makers) == 1 else (stacked(makers), 0)
    every_run = jax.vmap(epoch, in_axes=(0, maker_axis, 0, 0))
    results = every_run(stacked(states), maker, stacked(keys), stacked(orders))
    return [jax.tree.map(operator.itemgetter(run), results) for run in range(len(states))]
