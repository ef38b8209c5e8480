"""Running a kernel over a batch in bounded memory and in few distinct shapes.

Host arrays are padded with gaps to standard lengths and sent in standard groups, so that a new
length or batch size seldom compiles. Traced arrays go through whole.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .arrays import Array, namespace

Kernel = Callable[..., Array]

TILE = 512  # The side of the largest tile.
_PIECE = 2**19  # Pixels in one call from the host, which then stay in the processor's cache.


def standard(length: int, *, smallest: int = 32) -> int:
    """The next standard length; there are four in each doubling."""
    step = max(2 ** (int(length - 1).bit_length() - 3), smallest // 2, 1)
    return max(int(-(-length // step) * step), smallest)


def padded(x: Array, length: int) -> Array:
    """`x` with gaps after it, up to `length`."""
    xp = namespace(x)
    gaps = xp.full((*x.shape[:-1], length - x.shape[-1]), np.nan, dtype=x.dtype)
    return xp.concatenate([x, gaps], axis=-1)


def standardised(x: Array) -> Array:
    """A host array padded to a standard length; a traced one as it is."""
    return padded(x, standard(x.shape[-1])) if namespace(x) is np else x


def tiles(x: Array, most: int = TILE) -> Array:
    """Cuts the last axis into equal tiles of at most `most` cells: `(tile, ..., cell)`."""
    xp, count = namespace(x), -(-x.shape[-1] // most)
    side = -(-x.shape[-1] // count)
    side = standard(side) if xp is np else side
    return xp.moveaxis(padded(x, count * side).reshape(*x.shape[:-1], count, side), -2, 0)


def fold(step: Kernel, start: Array, rows: Array, columns: Array) -> Array:
    """Carries `step(total, row_tile, column_tile)` over every pair of tiles, one at a time."""
    step = jax.checkpoint(step, prevent_cse=False)  # Or a gradient would hold every tile.

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def strip(total: Array, row: Array) -> tuple[Array, None]:
        return jax.lax.scan(lambda t, column: (step(t, row, column), None), total, columns)[0], None

    return jax.lax.scan(strip, start, rows)[0]


def is_small(x: Array, pixels: int) -> bool:
    """Whether NumPy does `pixels` for each of `(..., feature, time)` before JAX would start."""
    return isinstance(x, np.ndarray) and math.prod(x.shape[:-2]) * pixels <= 2**16


@functools.partial(jax.jit, static_argnums=(0, 1))
def _mapped(kernel: Kernel, static: tuple[Any, ...], *arrays: Any) -> Array:
    return jax.vmap(functools.partial(kernel, *static))(*arrays)


def in_groups(
    kernel: Kernel, static: tuple[Any, ...], *arrays: Any, work: int
) -> Iterator[tuple[slice, jax.Array]]:
    """Starts `kernel(*static, *arrays)` on one group of the host arrays' first axis after another.

    `work` is how many pixels the kernel holds at a time. The last group is filled up with repeats.
    """
    count = len(arrays[0])
    fitting = 2 ** max(_PIECE // work, 1).bit_length() // 2
    size = min(1 if count <= 2 else 8 if count <= 32 else 64 if count <= 512 else 512, fitting)
    for start in range(0, max(count, 1), size):
        index = np.arange(start, start + size).clip(max=count - 1) if count else slice(0)
        group = arrays if size == count else jax.tree.map(lambda a, index=index: a[index], arrays)
        with jax.core.eval_context():  # The caller may be tracing, with our input as a constant.
            result = _mapped(kernel, static, *group)
        yield slice(start, start + size), result


def flattened(arrays: Any, batch: tuple[int, ...]) -> Any:
    """The arrays with their leading `batch` axes made one."""
    if len(batch) == 1:
        return arrays
    return jax.tree.map(lambda a: a.reshape(math.prod(batch), *a.shape[len(batch) :]), arrays)


def for_each(
    kernel: Kernel, static: tuple[Any, ...], *arrays: Any, batch: tuple[int, ...], work: int
) -> Array:
    """`kernel(*static, *arrays)` for each index of the leading `batch` axes."""
    if namespace(*arrays) is jnp:
        mapped = functools.partial(kernel, *static)
        for _ in batch:
            mapped = jax.vmap(mapped)
        layout = jax.typeof(arrays[0]).sharding
        if any(spread := layout.spec[: len(batch)]):
            # Over a mesh's explicit axes, every array inside the kernel would need a layout.
            with jax.sharding.use_abstract_mesh(layout.mesh):
                return jax.sharding.auto_axes(mapped, out_sharding=jax.P(*spread))(*arrays)
        return mapped(*arrays)
    parts = [part for _, part in in_groups(kernel, static, *flattened(arrays, batch), work=work)]
    return np.concatenate(parts)[: math.prod(batch)].reshape(batch + parts[0].shape[1:])
