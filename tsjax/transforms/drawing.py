"""Images whose pixel (i, j) depends on the features of row i and of column j.

Features have shape `(..., feature, time)` and are NaN in a gap.
"""

import itertools
import math
from typing import Any

import einops
import jax.numpy as jnp
import numpy as np

from .arrays import (
    Array,
    check_fits,
    check_size,
    divide,
    is_known,
    namespace,
    pixel_type,
    split_gaps,
)
from .resizing import blocks, resized_images
from .tiling import Kernel, flattened, fold, for_each, in_groups, is_small, padded, standard, tiles

_SIDE = 64  # The least side of the tile in which block sums accumulate.


def _empty(shape: tuple[int, ...]) -> np.ndarray:
    """Room for images, aligned so that JAX can adopt it without a copy."""
    size = math.prod(shape) * pixel_type().itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(pixel_type()).reshape(shape)


def outer_sum(rows: Array, columns: Array) -> Array:
    """The sum over features of the outer products of `rows` and `columns`."""
    xp, shape = namespace(rows, columns), (*rows.shape[:-2], rows.shape[-1], columns.shape[-1])
    check_fits(shape, xp)
    if xp is np:
        rows, columns = rows.astype(pixel_type()), columns.astype(pixel_type())
        return np.matmul(rows.mT, columns, out=_empty(shape))
    (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)
    # Written out, the products fuse into one pass.
    image = sum(rows[..., f, :, None] * columns[..., f, None, :] for f in range(rows.shape[-2]))
    return jnp.where(down[..., 0, :, None] & across[..., 0, None, :], image, np.nan)


def _full(
    kernel: Kernel, rule: Any, rows: Array, columns: Array, settings: Any, layers: int
) -> Array:
    xp, batch = namespace(rows, columns, settings), rows.shape[:-2]
    shape = (layers, rows.shape[-1], columns.shape[-1])
    if xp is np and is_small(rows, math.prod(shape)):
        return kernel(rule, rows, columns, settings)
    check_fits(batch + shape, xp)
    if xp is jnp:
        return kernel(rule, rows, columns, settings)
    images = _empty((math.prod(batch), *shape))
    rows, columns, settings = flattened((rows, columns, settings), batch)
    rows, columns = tiles(rows), tiles(columns)
    down, across = rows.shape[-1], columns.shape[-1]
    pieces = (
        (images[group, :, i * down : (i + 1) * down, j * across : (j + 1) * across], piece)
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns))
        for group, piece in in_groups(kernel, (rule,), row, column, settings, work=down * across)
    )
    # Looking one piece ahead lets JAX compute it while this one is copied.
    ahead: Any = itertools.pairwise(itertools.chain(pieces, [None]))
    for (place, piece), _ in ahead:
        place[...] = np.asarray(piece)[tuple(map(slice, place.shape))]
    return images.reshape(batch + shape)


def _dealt(x: Array, size: int) -> Array:
    """Deals out each block's cells, so that every tile has some of each block.

    Returns `(..., tile, block, lane)`. Lanes keep the tiles wide when there are few blocks.
    """
    length = x.shape[-1]
    start, stop = blocks(length, size)
    widest = int((stop - start).max())
    side = _SIDE if widest < 2 * _SIDE else 4 * _SIDE  # Long blocks take fewer, larger steps.
    lanes = min(max(side // size, 1), standard(widest, smallest=1))
    count = standard(-(-widest // lanes), smallest=1)
    index = start[:, None] + np.arange(count * lanes).reshape(count, 1, lanes)
    return padded(x, length + 1).take(np.where(index < stop[:, None], index, length), axis=-1)


def _block_means(kernel: Kernel, rule: Any, rows: Array, columns: Array, settings: Any) -> Array:
    blocked = (-1, *rows.shape[-2:], *columns.shape[-2:])
    pair = [
        einops.rearrange(x, "f tile block lane -> tile f (block lane)") for x in (rows, columns)
    ]

    def step(total: Array, row: Array, column: Array) -> Array:
        return total + kernel(rule, row, column, settings, gap=0)

    start = jnp.zeros_like(step(0, pair[0][0], pair[1][0]))
    sums = fold(step, start, *pair).reshape(blocked).sum(axis=(2, 4))
    down, across = (is_known(x).sum(axis=0, dtype=float) for x in pair)
    counts = down.reshape(blocked[1:3]).sum(axis=1), across.reshape(blocked[3:]).sum(axis=1)
    return divide(sums, jnp.outer(*counts)[None], otherwise=np.nan)


def draw(
    kernel: Kernel,
    rule: Any,
    rows: Array,
    columns: Array,
    settings: Any,
    *,
    layers: int,
    size: int | None,
) -> Array:
    """The images `kernel(rule, rows, columns, settings)`, of shape `(..., layer, row, column)`.

    With `size` they are resized, in memory that is linear in the length. The kernel takes any batch
    axes, and a keyword `gap`: its value for a pixel that depends on a gap.
    """
    if size is None:
        return _full(kernel, rule, rows, columns, settings, layers)
    batch, height, width = rows.shape[:-2], rows.shape[-1], columns.shape[-1]
    check_size(size, (*batch, layers), namespace(rows))
    if is_small(rows, height * width) or max(height, width) <= size:
        images = _full(kernel, rule, rows, columns, settings, layers)
    else:
        dealt = [_dealt(x, min(size, x.shape[-1])) for x in (rows, columns)]
        work = math.prod(dealt[0].shape[-2:] + dealt[1].shape[-2:])
        images = for_each(_block_means, (kernel, rule), *dealt, settings, batch=batch, work=work)
    return resized_images(images, size)
