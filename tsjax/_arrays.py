"""The one place that knows how NumPy and JAX differ, so that each kernel is written once.

A kernel takes its functions from `namespace(array)`. Given JAX's arrays it traces under `jit`,
`vmap` and `grad`. Given NumPy's it runs "on the host" and compiles nothing, which on a CPU is
quicker for work whose shapes depend on the data. What the two libraries do differently is here.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# Filling a table never needs JAX, and making an image never needs SciPy.
lazy import jax
lazy import jax.numpy as jnp
lazy from jax.custom_batching import sequential_vmap
lazy from jaxtyping import Bool, Complex, Float, Int, Shaped
lazy from scipy import fft, linalg

Array = Any  # NumPy's or JAX's.

_MIN_SCIPY_FFT_CELLS = 2048  # For fewer, NumPy's FFT is quicker, since a call to it costs less.


def namespace(*arrays: Any) -> Any:
    """Returns `jax.numpy` if any of the arrays or pytrees holds a JAX array, else `numpy`."""
    for array in arrays:
        if type(array) is np.ndarray or "jax" not in sys.modules:
            continue
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(array)):
            return jnp
    return np


def on_host(array: Array) -> bool:
    """Returns whether the array is NumPy's."""
    return isinstance(array, np.ndarray)


def pixel_type() -> np.dtype:
    """Returns float32, or float64 where the user has switched JAX to it."""
    return jax.dtypes.canonicalize_dtype(np.float64)


# Along the last axis


def padded(
    x: Shaped[Array, "*batch time"], length: int, *, fill: float = np.nan
) -> Shaped[Array, "*batch length"]:
    """Returns `x` with `fill` after it, up to `length`."""
    if length == x.shape[-1]:
        return x
    xp = namespace(x)
    padding = xp.full((*x.shape[:-1], length - x.shape[-1]), fill, x.dtype)
    return xp.concatenate([x, padding], axis=-1)


def running_max(values: Shaped[Array, "*batch time"]) -> Shaped[Array, "*batch time"]:
    """Returns the largest value so far."""
    if on_host(values):
        return np.maximum.accumulate(values, axis=-1)
    return jax.lax.cummax(values, axis=values.ndim - 1)


def pick(
    table: Shaped[Array, "... entry"], indices: Int[Array, "*batch index"]
) -> Shaped[Array, "*batch index"]:
    """Returns `take_along_axis(table, indices, -1)`, where `table` may lack leading axes."""
    row_starts = np.arange(0, table.size, table.shape[-1]).reshape(*table.shape[:-1], 1)
    return namespace(indices).take(table, row_starts + indices)


def argsmallest(values: Float[Array, "*batch entry"], count: int) -> Int[Array, "*batch count"]:
    """Returns the indices of the `count` smallest values, in no particular order."""
    if on_host(values):
        return np.argpartition(values, count - 1, axis=-1)[..., :count]
    return jax.lax.top_k(-values, count)[1]


def rfft(values: Float[Array, "*batch time"]) -> Complex[Array, "*batch frequency"]:
    """Returns the Fourier transform of real values."""
    return _fastest_fft("rfft", values)


def irfft(values: Complex[Array, "*batch frequency"], size: int) -> Float[Array, "*batch size"]:
    """Returns the `size` real values that have this Fourier transform."""
    return _fastest_fft("irfft", values, size)


def _fastest_fft(name: str, values: Array, *size: int) -> Array:
    """Returns the transform of that name, by whichever library is quickest for the array."""
    if not on_host(values) or values.size < _MIN_SCIPY_FFT_CELLS:
        return getattr(namespace(values).fft, name)(values, *size)
    rows = values.reshape(-1, values.shape[-1])
    count = len(rows)
    # SciPy transforms four rows at once in less time than two or three, so add spare ones.
    if count % 4 > 1 and count < 16:
        rows = np.concatenate([rows, rows[: 4 - count % 4]])
    return getattr(fft, name)(rows, *size)[:count].reshape(*values.shape[:-1], -1)


# Linear algebra


def invert(matrices: Shaped[Array, "system n n"]) -> Shaped[Array, "system n n"]:
    """Returns the inverse of each matrix."""
    if on_host(matrices):
        return np.linalg.inv(matrices)
    return _solve_in_jax(matrices, jnp.zeros_like(matrices) + jnp.eye(matrices.shape[-1]))


def solve_positive_definite(
    matrices: Float[Array, "system n n"], vectors: Float[Array, "system n"]
) -> Float[Array, "system n"]:
    """Returns each system's solution, or zeros where rounding has made it impossible to solve."""
    if not on_host(matrices):
        solved = _solve_in_jax(matrices, vectors[..., None])[..., 0]
        return jnp.where(jnp.isfinite(solved).all(axis=-1, keepdims=True), solved, 0)
    solve = linalg.get_lapack_funcs("posv", (matrices,))
    solutions = []
    for matrix, vector in zip(matrices, vectors, strict=True):
        _, solution, failed = solve(matrix.T, vector)  # The transpose is in LAPACK's layout.
        solutions.append(np.zeros_like(vector) if failed else solution)
    return np.array(solutions)


def _solve_in_jax(
    matrices: Shaped[Array, "system n n"], right: Shaped[Array, "system n k"]
) -> Shaped[Array, "system n k"]:
    """Returns `jnp.linalg.solve(matrices, right)`.

    On a CPU it takes one system at a time, even under an outer `vmap`, because two batched LAPACK
    calls at once can deadlock XLA's threads.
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


# Control flow. On the host these look at the values to skip work, which traced code cannot do.


def max_or_bound(counts: Int[Array, "..."], bound: int) -> int:
    """Returns a size that holds any of `counts`: their maximum on the host, else their `bound`."""
    return max(int(counts.max()), 1) if on_host(counts) else bound


def may_hold(conditions: Bool[Array, "..."]) -> bool:
    """Returns whether any condition is true. For JAX's arrays the answer is always yes."""
    return bool(conditions.any()) if on_host(conditions) else True


def iterate_while_active(step: Callable[[Any], Any], state: Any, *, max_steps: int) -> Any:
    """Returns the state after up to `max_steps` of `step`.

    The host stops once `state.active` is all false. JAX takes every step, so `step` must change
    nothing where the state is inactive.
    """
    if not on_host(state.active):
        return jax.lax.fori_loop(0, max_steps, lambda _, state: step(state), state)
    for _ in range(max_steps):
        if not state.active.any():
            break
        state = step(state)
    return state


def for_each(kernel: Callable[..., Array], *arrays: Array) -> Array:
    """Returns the stacked results of `kernel` on one row of each array at a time."""
    if on_host(arrays[0]):
        return np.stack([kernel(*row) for row in zip(*arrays, strict=True)])
    return jax.lax.map(lambda row: kernel(*row), arrays)


def in_chunks(kernel: Callable[..., Array], size: int, *arrays: Array) -> Array:
    """Returns `kernel(*arrays)`, for a kernel that treats each row independently.

    On the host it takes `size` rows at a time, so that its work stays in the cache.
    """
    if not on_host(arrays[0]) or len(arrays[0]) <= size:
        return kernel(*arrays)
    size = max(size, 1)
    starts = range(0, len(arrays[0]), size)
    return np.concatenate([kernel(*(a[start : start + size] for a in arrays)) for start in starts])


def where_needed(
    kernel: Callable[..., Array], size: int, needed: Array, otherwise: Array, *arrays: Array
) -> Array:
    """Returns `kernel(*arrays)` in the rows that are `needed`, and `otherwise` in the rest.

    On the host it computes only the needed rows, `size` at a time. `needed` may span several
    leading axes, if the kernel takes any number of them.
    """
    if not on_host(needed):
        chosen = needed.reshape(*needed.shape, *[1] * (otherwise.ndim - needed.ndim))
        return namespace(needed).where(chosen, kernel(*arrays), otherwise)
    result = otherwise.copy()
    if needed.any():
        result[needed] = in_chunks(kernel, size, *(array[needed] for array in arrays))
    return result
