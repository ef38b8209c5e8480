"""The block means of a plot, in memory that is linear in the length of its series."""

import math
from typing import Any

import einops
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, padded

from .batching import over_batch, reduce_tiles
from .host import Kernel, standard
from .ops import divide, is_known
from .resizing import blocks

_SIDE = 64  # The least side of the tile in which block sums accumulate.


def _dealt(x: Float[Array, "... time"], size: int) -> Float[Array, "... tile block lane"]:
    """Deals out each block's cells, so that every tile has some of each block.

    Lanes keep the tiles wide when there are few blocks.
    """
    length, bounds = x.shape[-1], blocks(x.shape[-1], size)
    widest = int((bounds.stop - bounds.start).max())
    side = _SIDE if widest < 2 * _SIDE else 4 * _SIDE  # Long blocks take fewer, larger steps.
    lanes = min(max(side // size, 1), standard(widest, smallest=1))
    count = standard(math.ceil(widest / lanes), smallest=1)
    index = bounds.start[:, None] + np.arange(count * lanes).reshape(count, 1, lanes)
    index = np.where(index < bounds.stop[:, None], index, length)
    return padded(x, length + 1).take(index, axis=-1)


def _block_means(
    pixels: Kernel,
    static: tuple[Any, ...],
    rows: Float[Array, "coordinate _ height _"],
    columns: Float[Array, "coordinate _ width _"],
    settings: Any,
) -> Float[Array, "layer height width"]:
    """Returns one series' reduced plot, from vectors that `_dealt` has laid out in tiles."""
    pair = [
        einops.rearrange(x, "c tile block lane -> tile c (block lane)") for x in (rows, columns)
    ]
    sums = reduce_tiles(
        jnp.add, lambda row, column: pixels(*static, row, column, settings, gap=0), *pair
    )
    sums = sums.reshape(-1, *rows.shape[-2:], *columns.shape[-2:]).sum(axis=(2, 4))
    down, across = (is_known(x).sum(axis=0, dtype=float) for x in pair)
    down, across = down.reshape(rows.shape[-2:]), across.reshape(columns.shape[-2:])
    return divide(sums, jnp.outer(down.sum(axis=1), across.sum(axis=1))[None], otherwise=np.nan)


def reduced_plots(
    pixels: Kernel,
    static: tuple[Any, ...],
    rows: Float[Array, "... coordinate row"],
    columns: Float[Array, "... coordinate column"],
    settings: Any,
    size: int,
) -> Float[Array, "... layer height width"]:
    """Returns the mean observed pixel in each of at most `size` blocks a side.

    `pixels(*static, rows, columns, settings, gap=)` draws any part of one series' plot.
    """
    dealt = [_dealt(x, min(size, x.shape[-1])) for x in (rows, columns)]
    work = math.prod(dealt[0].shape[-2:] + dealt[1].shape[-2:])
    batch = rows.shape[:-2]
    return over_batch(_block_means, (pixels, static), *dealt, settings, batch=batch, pixels=work)
