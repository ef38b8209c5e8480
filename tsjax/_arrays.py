"""The one place that knows how NumPy and JAX differ, so that each kernel is written once.

A kernel takes its functions from `namespace(array)`. Given JAX's arrays it traces under `jit`,
`vmap` and `grad`. Given NumPy's it compiles nothing, which on a CPU is quicker for work whose
shapes depend on the data. The few operations that the two libraries spell differently are here.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# Filling a table never needs JAX, and making an image never needs SciPy.
lazy import jax
lazy import jax.numpy as jnp
lazy from jax.custom_batching import sequential_vmap
lazy from scipy import fft, linalg

Array = Any  # NumPy's or JAX's.


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays, or any leaf of them, is JAX's, else `numpy`."""
    for array in arrays:
        if type(array) is np.ndarray or "jax" not in sys.modules:
            continue
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(array)):
            return jnp
    return np


def on_host(array: Array) -> bool:
    """Whether the array is NumPy's."""
    return isinstance(array, np.ndarray)


def pixel_type() -> np.dtype:
    """float32, or float64 where the user has switched JAX to it."""
    return jax.dtypes.canonicalize_dtype(np.float64)


def padded(x: Array, length: int) -> Array:
    """`(..., time)` with gaps after it, up to `length`."""
    if length == x.shape[-1]:
        return x
    xp = namespace(x)
    gaps = xp.full((*x.shape[:-1], length - x.shape[-1]), np.nan, x.dtype)
    return xp.concatenate([x, gaps], axis=-1)


def _transformed(name: str, values: Array, *size: int) -> Array:
    """SciPy takes four rows at once in less time than two or three, but costs more for a call."""
    if not on_host(values) or values.size < 2048:
        return getattr(namespace(values).fft, name)(values, *size)
    rows = values.reshape(-1, values.shape[-1])
    if len(rows) % 4 > 1 and len(rows) < 16:
        rows = np.concatenate([rows, rows[: -len(rows) % 4]])
    result = getattr(fft, name)(rows, *size)
    return result[: values.size // values.shape[-1]].reshape(*values.shape[:-1], -1)


rfft, irfft = (functools.partial(_transformed, name) for name in ("rfft", "irfft"))


def running_max(values: Array) -> Array:
    """Along the last axis."""
    if on_host(values):
        return np.maximum.accumulate(values, axis=-1)
    return jax.lax.cummax(values, axis=values.ndim - 1)


def pick(table: Array, indices: Array) -> Array:
    """`take_along_axis` on the last axis, where `table` may lack the leading axes."""
    xp = namespace(indices)
    rows = np.arange(0, table.size, table.shape[-1]).reshape(*table.shape[:-1], 1)
    return xp.take(table, rows + indices)


def smallest(values: Array, count: int) -> Array:
    """The places of the least `count` along the last axis, in no order."""
    if on_host(values):
        return np.argpartition(values, count - 1, axis=-1)[..., :count]
    return jax.lax.top_k(-values, count)[1]


def largest_count(counts: Array, bound: int) -> int:
    """A size that holds any of `counts`. Under tracing only their bound is known."""
    return max(int(counts.max()), 1) if on_host(counts) else bound


def may_hold(conditions: Array) -> bool:
    """Whether any is true, or under tracing could be."""
    return bool(conditions.any()) if on_host(conditions) else True


def _solve_traced(matrices: Array, right: Array) -> Array:
    """`jnp.linalg.solve` for `(system, n, n)` and `(system, n, k)`, under any outer `vmap` too.

    On a CPU it takes one system at a time: two batched LAPACK calls at once deadlock XLA's threads.
    """
    if jax.default_backend() != "cpu":
        return jnp.linalg.solve(matrices, right)
    one_at_a_time = jax.vmap(sequential_vmap(jnp.linalg.solve))
    return jax.lax.custom_linear_solve(
        lambda solution: matrices @ solution,
        right,
        solve=lambda _, sides: one_at_a_time(matrices, sides),
        transpose_solve=lambda _, sides: one_at_a_time(matrices.swapaxes(1, 2), sides),
    )


def inverted(matrices: Array) -> Array:
    """Of a batch."""
    if on_host(matrices):
        return np.linalg.inv(matrices)
    xp = namespace(matrices)
    return _solve_traced(matrices, xp.zeros_like(matrices) + xp.eye(matrices.shape[-1]))


def solve_positive(matrices: Array, vectors: Array) -> Array:
    """Solves a batch of positive definite systems. One that rounding has spoiled gives zeros."""
    if not on_host(matrices):
        return namespace(matrices).nan_to_num(_solve_traced(matrices, vectors[..., None])[..., 0])
    solve = linalg.get_lapack_funcs("posv", (matrices,))
    solved = (solve(matrix.T, vector) for matrix, vector in zip(matrices, vectors, strict=True))
    return np.array([0 * vectors[0] if failed else solution for _, solution, failed in solved])


def iterate(step: Callable[[Any], Any], state: Any, most: int) -> Any:
    """Applies `step` up to `most` times. It must change nothing where `state.active` is false."""
    if not on_host(state.active):
        return jax.lax.fori_loop(0, most, lambda _, state: step(state), state)
    for _ in range(most):
        if not state.active.any():
            break
        state = step(state)
    return state


def in_chunks(kernel: Callable[..., Array], size: int, *arrays: Array) -> Array:
    """`kernel(*arrays)`, for a kernel that treats the rows of the first axis apart.

    On the host it takes `size` rows at a time, so that its work stays in the cache.
    """
    if not on_host(arrays[0]) or len(arrays[0]) <= size:
        return kernel(*arrays)
    size = max(size, 1)
    firsts = range(0, len(arrays[0]), size)
    return np.concatenate([kernel(*(a[first : first + size] for a in arrays)) for first in firsts])


def where_needed(
    kernel: Callable[..., Array], size: int, needed: Array, otherwise: Array, *arrays: Array
) -> Array:
    """`in_chunks` on the rows that are `needed`, and `otherwise` on the rest.

    `needed` may span several leading axes, if the kernel takes any number of them.
    """
    if not on_host(needed):
        chosen = needed.reshape(*needed.shape, *[1] * (otherwise.ndim - needed.ndim))
        return namespace(needed).where(chosen, kernel(*arrays), otherwise)
    result = otherwise.copy()
    if needed.any():
        result[needed] = in_chunks(kernel, size, *(array[needed] for array in arrays))
    return result


def for_each(kernel: Callable[..., Array], *arrays: Array) -> Array:
    """Stacks what `kernel` gives for each row of the arrays."""
    if on_host(arrays[0]):
        return np.stack([kernel(*row) for row in zip(*arrays, strict=True)])
    return jax.lax.map(lambda row: kernel(*row), arrays)
