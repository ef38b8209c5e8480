"""The quadratic work: images whose pixel (i, j) depends on a row's and a column's features.

Features have shape `(..., feature, time)` and are NaN in a gap. Traced arrays go through a kernel
whole. Host arrays are padded to a few standard shapes, so that new lengths seldom compile, and go
through in pieces that fit the processor's cache.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np

from .arrays import Array, check_counts, check_fits, divide, namespace, pixel_type, split_gaps
from .resizing import blocks, resized

_PIECE = 2**19  # Pixels in one call from the host.
_SMALL = 2**16  # Pixels.
_TILE = 512  # The side of the largest tile of a full image.
_LANES = 64  # The side of the tile in which block sums accumulate.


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
    """Host features padded to a standard length; traced ones as they are."""
    return padded(x, standard(x.shape[-1])) if namespace(x) is np else x


def _empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array aligned so that JAX can adopt it without a copy."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def outer_sum(rows: Array, columns: Array) -> Array:
    """The sum over features of the outer products of `rows` and `columns`."""
    shape = (*rows.shape[:-2], rows.shape[-1], columns.shape[-1])
    if namespace(rows, columns) is np:
        check_fits(shape)
        dtype = pixel_type()
        return np.matmul(rows.astype(dtype).mT, columns.astype(dtype), out=_empty(shape, dtype))
    check_traced_fits(shape)
    (rows, row_known), (columns, column_known) = split_gaps(rows), split_gaps(columns)
    # Products written out fuse into one pass, and never take a GPU's TF32 path.
    image = sum(rows[..., f, :, None] * columns[..., f, None, :] for f in range(rows.shape[-2]))
    return jnp.where(row_known[..., 0, :, None] & column_known[..., 0, None, :], image, np.nan)


def check_traced_fits(shape: tuple[int, ...]) -> None:
    """`check_fits`, unless the images may be spread over the memory of other devices."""
    if jax.default_backend() == "cpu" and jax.process_count() == 1:
        check_fits(shape)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _mapped(kernel: Callable[..., Any], static: tuple[Any, ...], *arrays: Any) -> Any:
    return jax.vmap(functools.partial(kernel, *static))(*arrays)


def _groups(count: int, work: int) -> list[np.ndarray]:
    """Indices that cover a batch in equal groups of a standard size; the last index repeats."""
    most = 2 ** max(_PIECE // work, 1).bit_length() // 2
    group = min(1 if count <= 2 else 8 if count <= 32 else 64 if count <= 512 else 512, most)
    return [np.minimum(np.arange(i, i + group), count - 1) for i in range(0, count, group)]


def is_small(batch: tuple[int, ...], pixels: int) -> bool:
    """Whether NumPy would finish these images in the time that it takes to hand them to JAX."""
    return math.prod(batch) * (pixels + _SMALL // 8) <= _SMALL


def for_each(
    kernel: Callable[..., Array],
    static: tuple[Any, ...],
    *arrays: Any,
    batch: tuple[int, ...],
    work: int | None,
) -> Array:
    """`kernel(*static, *arrays)` for each index of the leading `batch` axes.

    `work` is how many pixels the kernel holds at a time, or None to run it in NumPy.
    """
    count = math.prod(batch)
    if namespace(arrays) is jnp:
        single = functools.partial(kernel, *static)
        for _ in batch:
            single = jax.vmap(single)
        return single(*arrays)
    flat = [array.reshape(count, *array.shape[len(batch) :]) for array in arrays]
    if work is None and count:
        result = np.array([kernel(*static, *items) for items in zip(*flat, strict=True)])
    else:
        with jax.ensure_compile_time_eval():
            groups = _groups(count, work or 1) or [np.arange(0)]
            parts = [_mapped(kernel, static, *(array[g] for array in flat)) for g in groups]
        result = np.concatenate(parts)[:count]
    return result.reshape(*batch, *result.shape[1:])


def draw(
    kernel: Any, rule: Any, rows: Array, columns: Array, *settings: Array, layers: int
) -> Array:
    """Full images, `(..., layer, row, column)`, of `kernel(rule, rows, columns, *settings)`."""
    batch, height, width = rows.shape[:-3], rows.shape[-1], columns.shape[-1]
    shape = (*batch, layers, height, width)
    if namespace(rows, columns, settings) is jnp:
        check_traced_fits(shape)
        return for_each(kernel, (rule,), rows, columns, *settings, batch=batch, work=1)
    if is_small(batch, height * width):
        return for_each(kernel, (rule,), rows, columns, *settings, batch=batch, work=None)
    check_fits(shape)
    count = math.prod(batch)
    images = _empty((count, layers, height, width), pixel_type())
    rows, columns = (tiles(x.reshape(count, *x.shape[-3:]), _TILE) for x in (rows, columns))
    flat = [array.reshape(count, *array.shape[len(batch) :]) for array in settings]
    down, across = rows.shape[-1], columns.shape[-1]
    places = itertools.product(_groups(count, down * across), range(len(rows)), range(len(columns)))
    pieces = (
        (
            images[g[0] : g[-1] + 1, :, i * down : (i + 1) * down, j * across : (j + 1) * across],
            _mapped(kernel, (rule,), rows[i, g], columns[j, g], *(array[g] for array in flat)),
        )
        for g, i, j in places
    )
    with jax.ensure_compile_time_eval():
        # Looking one piece ahead lets JAX compute it while this one is copied.
        for (place, piece), _ in itertools.pairwise(itertools.chain(pieces, [None])):
            place[...] = np.asarray(piece)[tuple(map(slice, place.shape))]
    return images.reshape(shape)


def tiles(x: Array, most: int) -> Array:
    """Cuts the time axis into equal tiles of at most about `most` cells: `(tile, ..., cell)`."""
    xp, count = namespace(x), -(-x.shape[-1] // most)
    side = -(-x.shape[-1] // count)
    side = standard(side) if xp is np else side
    return xp.moveaxis(padded(x, count * side).reshape(*x.shape[:-1], count, side), -2, 0)


def fold(
    step: Callable[[Array, Array, Array], Array], start: Array, rows: Array, columns: Array
) -> Array:
    """Carries `step(total, row_tile, column_tile)` over every pair of tiles, one at a time."""

    @functools.partial(jax.checkpoint, prevent_cse=False)  # A gradient holds no more than a strip.
    def strip(total: Array, row: Array) -> tuple[Array, None]:
        return jax.lax.scan(lambda t, column: (step(t, row, column), None), total, columns)[0], None

    return jax.lax.scan(strip, start, rows)[0]


def _dealt(x: Array, size: int) -> Array:
    """Deals out each block's cells, so that every tile has some of each block.

    Returns `(..., tile, block, lane)`. Lanes keep the tiles wide when there are few blocks.
    """
    xp, (start, stop) = namespace(x), blocks(x.shape[-1], size)
    widest = int((stop - start).max())
    lanes = min(max(_LANES // size, 1), standard(widest, smallest=1))
    count = standard(-(-widest // lanes), smallest=1)
    index = start[:, None] + np.arange(count * lanes).reshape(count, 1, lanes)
    return xp.take(
        padded(x, x.shape[-1] + 1), np.where(index < stop[:, None], index, x.shape[-1]), axis=-1
    )


def _block_means(kernel: Any, rule: Any, rows: Array, columns: Array, *settings: Array) -> Array:
    blocked = (-1, *rows.shape[-2:], *columns.shape[-2:])
    down, across = (
        (~jnp.isnan(x).any(axis=(0, 1))).sum(axis=(0, 2), dtype=float) for x in (rows, columns)
    )
    rows, columns = (
        einops.rearrange(x, "c f tile b lane -> tile c f (b lane)") for x in (rows, columns)
    )

    def step(total: Array, row: Array, column: Array) -> Array:
        return total + kernel(rule, row, column, *settings, gap=0)

    start = jnp.zeros_like(jax.eval_shape(step, 0.0, rows[0], columns[0]))
    sums = fold(step, start, rows, columns).reshape(blocked).sum(axis=(2, 4))
    return divide(sums, jnp.outer(down, across)[None], otherwise=np.nan)


def draw_reduced(
    kernel: Any, rule: Any, rows: Array, columns: Array, *settings: Array, layers: int, size: int
) -> Array:
    """`resize_image(draw(...), size=size)`, in memory that is linear in the length."""
    check_counts(size=size)
    batch = rows.shape[:-3]
    check_fits((*batch, layers, size, size))
    height, width = rows.shape[-1], columns.shape[-1]
    small = namespace(rows, columns, settings) is np and is_small(batch, height * width)
    if small or max(height, width) <= size:
        images = draw(kernel, rule, rows, columns, *settings, layers=layers)
    else:
        dealt = (_dealt(x, min(size, x.shape[-1])) for x in (rows, columns))
        work = max(size, _LANES) ** 2
        images = for_each(_block_means, (kernel, rule), *dealt, *settings, batch=batch, work=work)
    for _ in range(2):
        images = resized(images, size).mT
    return images.astype(pixel_type(), copy=False)
