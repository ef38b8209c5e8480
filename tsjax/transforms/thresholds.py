"""Turning a threshold of any kind into the distance below which two vectors recur."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .arrays import Array, check_choice, is_known, namespace, pixel_type
from .distances import Vectors, distances
from .tiling import TILE, flattened, fold, for_each, is_small, standardised, tiles

KINDS = ("distance", "rate", "share")
_PARTITIONED = 2**24  # The most distances that the host holds in order to rank them.
_DIGIT = 11  # Bits of a ranked distance that one pass over the plot finds.


def _largest(norm: str, rows: Array, columns: Array) -> Array:
    def step(largest: Array, row: Array, column: Array) -> Array:
        tile = distances(norm, row, column)
        return jnp.maximum(largest, jnp.where(jnp.isnan(tile), 0, tile).max())

    return fold(step, jnp.zeros_like(rows[0, 0]), tiles(rows), tiles(columns))


def _ranked(norm: str, rows: Array, columns: Array, ranks: Array) -> Array:
    """Radix selection: floats that are not negative have the order of their bits."""
    width, digits = 8 * ranks.dtype.itemsize, 2**_DIGIT

    def refine(rank: Array, found: Array, shift: Array) -> Array:
        def step(counts: Array, row: Array, column: Array) -> Array:
            bits = abs(distances(norm, row, column)).view(found.dtype).ravel()
            return counts + jnp.bincount(((bits - found) >> shift).clip(0), length=digits)

        counts = fold(step, jnp.zeros_like(rank, shape=digits), tiles(rows), tiles(columns))
        return found | (counts.cumsum()[:-1] <= rank).sum(dtype=found.dtype) << shift

    def next_digits(found: Array, shift: Array) -> tuple[Array, None]:
        return jax.vmap(refine, in_axes=(0, 0, None))(ranks, found, shift), None

    shifts = np.arange(0, width - 1, _DIGIT, dtype=f"int{width}")[::-1]
    found = jax.lax.scan(next_digits, jnp.zeros_like(ranks, shifts.dtype), shifts)[0]
    return jnp.nan_to_num(found.view(ranks.dtype), posinf=0)


def _partitioned(norm: str, rows: Array, columns: Array, ranks: Array) -> Array:
    """`_ranked` for host arrays whose plots are small enough to hold, where it is quicker."""
    batch, plot = ranks.shape[:-1], np.empty((rows.shape[-1], columns.shape[-1]), pixel_type())
    found = []
    for row, column, wanted in zip(*flattened((rows, columns, ranks), batch), strict=True):
        for top in range(0, len(plot), 128):  # A strip at a time stays in the cache.
            plot[top : top + 128] = distances(norm, row[:, top : top + 128], column)
        for rank in map(int, wanted):
            plot.ravel().partition(rank)
            found.append(plot.flat[rank])
    return np.array(found).reshape(ranks.shape)


def _as_thresholds(threshold: Any, by: str) -> Array:
    check_choice("by", by, KINDS)
    values, most = namespace(threshold).asarray(threshold), np.inf if by == "distance" else 1
    wrong = values.dtype.kind not in "fiu" or values.ndim > 1 or values.size == 0
    if wrong or (namespace(values) is np and not 0 <= values.min() <= values.max() <= most):
        raise ValueError(
            f"A threshold by {by} must be a number from 0 to {most}, or a list of them, "
            f"not {threshold!r}."
        )
    return values


def levels(vectors: Vectors, norm: str, threshold: Any, by: str) -> Array:
    """For each threshold, the distance below which vectors recur: `(..., threshold)`, in `unit`."""
    xp, batch = namespace(vectors.rows, threshold), vectors.unit.shape
    threshold = _as_thresholds(threshold, by).reshape((1,) * len(batch) + (-1,))
    if by == "distance":
        return threshold / vectors.unit[..., None]
    rows, columns = vectors[:2] if xp is np else jax.lax.stop_gradient(vectors[:2])
    pixels = rows.shape[-1] * columns.shape[-1]

    def search(kernel: Any, *ranks: Array) -> Array:
        pair = standardised(rows), standardised(columns)
        work = min(pair[0].shape[-1], TILE) * min(pair[1].shape[-1], TILE)
        return for_each(kernel, (norm,), *pair, *ranks, batch=batch, work=work)

    if by == "share" and is_small(rows, pixels):
        return threshold * np.fmax.reduce(distances(norm, rows, columns), (-2, -1))[..., None]
    if by == "share":
        return threshold * search(_largest)[..., None]
    down, across = (is_known(v).sum(axis=-1, keepdims=True, dtype=float) for v in (rows, columns))
    ranks = xp.ceil(threshold * xp.maximum(down * across - 1, 0))
    held = xp is np and pixels <= _PARTITIONED
    found = _partitioned(norm, rows, columns, ranks) if held else search(_ranked, ranks)
    # The ranked distance must not recur, however its last bit is rounded when it is drawn.
    return found * (1 - 4 * np.finfo(pixel_type()).eps)
