"""What lets each kernel be written once, for NumPy's arrays and for JAX's.

A kernel takes its functions from `namespace(array)`. `tsjax.predict` hands it JAX arrays, so it
traces under `jit`, `vmap` and `grad`. `fit` and `impute` hand it NumPy's: the work is FFTs and
matrix products, which XLA runs no faster on a CPU, and each new shape would cost seconds to
compile. The few operations that the two libraries spell differently are here.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg

Array = Any  # NumPy's or JAX's.


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`."""
    return array.__array_namespace__()


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def _lax() -> Any:
    import jax  # Filling a table never needs it, and would wait half a second for it.

    return jax.lax


def _transformed(name: str, values: Array, *size: int) -> Array:
    """SciPy takes four rows at once in less time than two or three, but costs more for a call."""
    if not on_host(values) or values.size < 2048:
        return getattr(namespace(values).fft, name)(values, *size)
    rows = values.reshape(-1, values.shape[-1])
    if len(rows) % 4 > 1 and len(rows) < 16:
        rows = np.concatenate([rows, rows[: -len(rows) % 4]])
    result = getattr(scipy.fft, name)(rows, *size)
    return result[: values.size // values.shape[-1]].reshape(*values.shape[:-1], -1)


rfft, irfft = (functools.partial(_transformed, name) for name in ("rfft", "irfft"))


def running_max(values: Array) -> Array:
    """Along the last axis."""
    if on_host(values):
        return np.maximum.accumulate(values, axis=-1)
    return _lax().cummax(values, axis=values.ndim - 1)


def pick(table: Array, indices: Array) -> Array:
    """`take_along_axis` on the last axis, where `table` may lack the leading axes."""
    xp = namespace(indices)
    rows = np.arange(0, table.size, table.shape[-1]).reshape(*table.shape[:-1], 1)
    return xp.take(table, rows + indices)


def smallest(values: Array, count: int) -> Array:
    """The places of the least `count` along the last axis, in no order."""
    if on_host(values):
        return np.argpartition(values, count - 1, axis=-1)[..., :count]
    return _lax().top_k(-values, count)[1]


def largest_count(counts: Array, bound: int) -> int:
    """A size that holds any of `counts`. Under tracing only their bound is known."""
    return max(int(counts.max()), 1) if on_host(counts) else bound


def may_hold(conditions: Array) -> bool:
    """Whether any is true, or under tracing could be."""
    return bool(conditions.any()) if on_host(conditions) else True


def inverted(matrices: Array) -> Array:
    """Of a batch."""
    if on_host(matrices):
        return np.linalg.inv(matrices)
    from tsjax.imputers.default import traced

    xp = namespace(matrices)
    return traced.solve(matrices, xp.zeros_like(matrices) + xp.eye(matrices.shape[-1]))


def solve_positive(matrices: Array, vectors: Array) -> Array:
    """Solves a batch of positive definite systems. One that rounding has spoiled gives zeros."""
    if not on_host(matrices):
        from tsjax.imputers.default import traced

        return namespace(matrices).nan_to_num(traced.solve(matrices, vectors[..., None])[..., 0])
    solve = scipy.linalg.get_lapack_funcs("posv", (matrices,))
    solved = (solve(matrix.T, vector) for matrix, vector in zip(matrices, vectors, strict=True))
    return np.array([0 * vectors[0] if failed else solution for _, solution, failed in solved])


def iterate(step: Callable[[Any], Any], state: Any, most: int) -> Any:
    """Applies `step` up to `most` times. It must change nothing where `state.active` is false."""
    if not on_host(state.active):
        return _lax().fori_loop(0, most, lambda _, state: step(state), state)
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
    return _lax().map(lambda row: kernel(*row), arrays)
