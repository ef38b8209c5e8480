"""One step function, and two drivers that take it through an epoch.

XLA's CPU convolutions are many times slower inside `scan` or `vmap`, so a CPU takes one step of one
run per call. An accelerator is starved by calls that small, so it takes a whole epoch of every run
at once. Both give the same result to rounding.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, Int, PRNGKeyArray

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


def mesh_for(batch_size: int) -> Mesh | None:
    """The devices of the caller's mesh, or else all, laid out so that they divide a batch.

    Devices along "spare" repeat each other's work: of 8 devices, 4 share a batch of 20.
    """
    given = jax.sharding.get_mesh()
    devices = np.array(jax.devices()) if given.empty else given.devices
    if jax.device_count() == 1:
        return None
    return Mesh(devices.reshape(math.gcd(batch_size, devices.size), -1), ("batch", "spare"))


def _spread(tree: Any, *axes: str) -> Any:
    """Splits the first axis over the devices if `axes` is "batch"; else gives each a copy."""
    if jax.sharding.get_abstract_mesh().empty:
        return tree
    return jax.lax.with_sharding_constraint(tree, jax.P(*axes))


def _weights(params: Params) -> Any:
    return params.weights if isinstance(params, Variables) else params


@functools.partial(jax.jit, static_argnames="optimizer")
def start(key: PRNGKeyArray, params: Params, *, optimizer: Any) -> State:
    """The state before the first step. It owns its arrays, since steps reuse their memory."""
    own = functools.partial(jax.tree.map, lambda leaf: jnp.array(leaf, leaf.dtype))
    moments = optimizer.init(_weights(params))
    return _spread(State(own(params), own(moments), jax.random.fold_in(key, 0)))


def _step(state: State, batch: Any, *, loss: Loss, optimizer: Any) -> tuple[State, Array]:
    """Takes one step, with the batch split over the devices, and returns the loss before it."""
    (key, later), batch = jax.random.split(state.key), _spread(batch, "batch")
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
    return _spread((State(params, moments, later), value))


step = jax.jit(
    _step,
    static_argnames=("loss", "optimizer"),
    donate_argnames="state",
    # Without this, a CPU runs independent operations in turn so as to share their memory.
    compiler_options={"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_CONCURRENCY_OPTIMIZED"},
)


def epoch_by_steps(
    states: list[State], examples: list[Any], orders: list[Order], **static: Any
) -> list[tuple[State, Any]]:
    """Each run's state after an epoch, and its mean loss, with one call for each step."""
    results = []
    for state, data, order in zip(states, examples, orders, strict=True):
        losses = []
        for rows in order:
            batch = jax.tree.map(functools.partial(np.take, indices=rows, axis=0), data)
            state, value = step(state, batch, **static)
            losses.append(value)
        results.append((state, np.mean(jax.device_get(losses))))
    return results


@functools.partial(jax.jit, static_argnames=("loss", "optimizer"))
def epoch_fused(
    states: list[State], examples: list[Any], orders: list[Order], **static: Any
) -> list[tuple[State, Any]]:
    """`epoch_by_steps` in a single call."""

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
