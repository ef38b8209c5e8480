"""What kind of device computes, and how much work it is given in one call."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from tsjax._arrays import namespace

_CPU_CACHE = 2**25  # Bytes. A CPU is quickest on work that stays in its last cache.
_SMALL_ACCELERATOR = 2**33  # Bytes, for a device that does not report its memory.

QUICK_COMPILATION = {"xla_backend_optimization_level": 1}
"""Options of `jit` for code that compiles longer than it runs. They save a CPU a third of that."""


def accelerated() -> bool:
    """Whether JAX's default device is a GPU or a TPU. All that is tuned for a CPU asks this."""
    return jax.default_backend() != "cpu"


def working_memory() -> int:
    """Returns the bytes for one call: a quarter of an accelerator's memory, or a CPU's cache."""
    if not accelerated():
        return _CPU_CACHE
    reported = jax.local_devices()[0].memory_stats() or {}
    return reported.get("bytes_limit", _SMALL_ACCELERATOR) // 4


def rows_that_fit(row_bytes: int) -> int:
    """Returns how many rows of that size one call should take: at least one."""
    return max(working_memory() // row_bytes, 1)


def is_traced(tree: Any) -> bool:
    """Whether any array is a placeholder of `jit`, `vmap` or `grad`, and so has no values."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def chunks(arrays: Any, row_bytes: int) -> Iterator[Any]:
    """Yields a pytree's arrays on the device, as many rows at a time as fit in `working_memory`.

    So that few shapes compile, the size is a power of two and the last chunk is padded.
    """
    count = len(jax.tree.leaves(arrays)[0])
    fitting = rows_that_fit(row_bytes)
    size = min(2 ** (fitting.bit_length() - 1), 2 ** (count - 1).bit_length())
    for start in range(0, count, size):
        rows = np.arange(start, start + size) % count
        if namespace(arrays) is np:
            yield jax.device_put(jax.tree.map(operator.itemgetter(rows), arrays))
        else:
            yield take_rows(arrays, jax.device_put(rows))


@jax.jit
def take_rows(arrays: Any, rows: jax.Array) -> Any:
    """Returns those rows of each array of a pytree."""
    return jax.tree.map(operator.itemgetter(rows), arrays)


def map_chunks(function: Callable[[Any], Any], arrays: Any, *, row_bytes: int) -> Any:
    """Returns `function(arrays)`, for a function that treats each row alone, in `row_bytes` each.

    NumPy's arrays give NumPy's. Traced or sharded ones go in whole, as their caller has sized them.
    """
    leaves = jax.tree.leaves(arrays)
    xp, count = namespace(leaves), len(leaves[0])
    if xp is not np and (is_traced(leaves) or any(map(_is_sharded, leaves))):
        return function(arrays)
    results = [function(chunk) for chunk in chunks(arrays, row_bytes)]
    if xp is np and not is_traced(results):  # The function may close over traced weights.
        return _joined(jax.device_get(results), count)
    return _joined_on_device(results, count)


def _joined(results: list[Any], count: int) -> Any:
    xp = namespace(results)
    return jax.tree.map(lambda *parts: xp.concatenate(parts)[:count], *results)


_joined_on_device = jax.jit(_joined, static_argnums=1)


def _is_sharded(array: Any) -> bool:
    return isinstance(array, jax.Array) and not array.is_fully_replicated
