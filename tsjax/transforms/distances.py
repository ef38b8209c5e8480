"""Distances between delay vectors, and the levels at which they count as recurrent."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .arrays import Array, check_choice, namespace, pixel_type, root
from .drawing import fold, for_each, is_small, standardised, tiles
from .embedding import embedded
from .scaling import Scale, broadcast_scale, extremes, rescale

NORMS = ("euclidean", "manhattan", "maximum")
_TILE = 512
_SORTED = 2**26  # The most distances that the host holds in order to rank them.


class Vectors(NamedTuple):
    """Delay vectors, `(..., coordinate, vector)`, and the unit, `(...)`, that they are in."""

    rows: Array
    columns: Array
    unit: Array


def delay_vectors(x: Array, y: Array, dimension: int, delay: int, scale: Scale | None) -> Vectors:
    """The vectors of two series of shape `(..., channel, time)`, moved to where float32 suits them.

    They are brought next to zero and divided by a power of two, which changes no distance and
    keeps ties, so that neither an offset nor a very large or small unit costs any digits.
    """
    xp, pair = namespace(x, y, scale), [x] if y is x else [x, y]
    pair = pair if scale is None else [rescale(series, scale=scale) for series in pair]
    joined = xp.concatenate(pair, axis=-1)
    low, high = extremes(joined if xp is np else jax.lax.stop_gradient(joined))
    origin = xp.minimum(xp.maximum(low, 0), high)
    extent = xp.fmax(high - low, 0).max(axis=-2, keepdims=True)
    unit = xp.ldexp(1.0, xp.frexp(extent)[1])
    moved = (((series - origin) / unit).astype(pixel_type()) for series in pair)
    vectors = [embedded(series, dimension, delay) for series in moved]
    vectors = [v.reshape(*v.shape[:-3], v.shape[-3] * dimension, v.shape[-1]) for v in vectors]
    return Vectors(vectors[0], vectors[-1], unit[..., 0, 0])


def channel_vectors(x: Array, y: Array, dimension: int, delay: int, scale: Scale | None) -> Vectors:
    """`delay_vectors` of series with no channel axis."""
    if scale is not None:
        scale = Scale(*(end[..., None] for end in broadcast_scale(scale, x)))
    rows = x[..., None, :]
    return delay_vectors(rows, rows if y is x else y[..., None, :], dimension, delay, scale)


def distances(norm: str, rows: Array, columns: Array) -> Array:
    """From each of `rows` to each of `columns`, both `(coordinate, vector)`.

    Subtracting directly, one coordinate at a time, fuses into one pass and is free of TF32.
    """
    xp = namespace(rows, columns)
    steps = [row[:, None] - column[None, :] for row, column in zip(rows, columns, strict=True)]
    if norm == "euclidean" and len(steps) > 1:
        return root(functools.reduce(xp.add, (step * step for step in steps)))
    return functools.reduce(xp.maximum if norm == "maximum" else xp.add, map(abs, steps))


def _largest(norm: str, rows: Array, columns: Array) -> Array:
    if namespace(rows) is np:
        return np.fmax.reduce(distances(norm, rows, columns), axis=None)

    def step(largest: Array, row: Array, column: Array) -> Array:
        tile = distances(norm, row, column)
        return jnp.maximum(largest, jnp.where(jnp.isnan(tile), 0, tile).max())

    return fold(step, jnp.zeros(()), tiles(rows, _TILE), tiles(columns, _TILE))


def _ranked(norm: str, rows: Array, columns: Array, ranks: Array) -> Array:
    """The distances that sorting would put at `ranks`. JAX counts its way to them, bit by bit."""
    if namespace(rows) is np:
        plot = np.concatenate(
            [
                distances(norm, row, columns)
                for row in np.array_split(rows, 1 + rows.size * columns.size // 2**20, axis=-1)
            ]
        ).ravel()
        return np.array([plot.partition(rank) or plot[rank] for rank in ranks.astype(int)])
    rows, columns = tiles(rows, _TILE), tiles(columns, _TILE)
    held = distances(norm, rows[0], columns[0]) if len(rows) == len(columns) == 1 else None

    def count_below(level: Array) -> Array:
        def step(count: Array, row: Array, column: Array) -> Array:
            tile = distances(norm, row, column) if held is None else held
            return count + (tile[None] < level[:, None, None]).sum(axis=(1, 2), dtype=float)

        return fold(step, jnp.zeros_like(ranks), rows, columns)

    def try_bit(found: Array, bit: Array) -> tuple[Array, None]:
        # Floats that are not negative have the order of their bits.
        level = (found | bit).view(ranks.dtype)
        return jnp.where(
            (count_below(level) <= ranks) & jnp.isfinite(level), found | bit, found
        ), None

    width = 8 * ranks.dtype.itemsize
    bits = 1 << jnp.arange(width - 2, -1, -1, dtype=f"int{width}")
    return jax.lax.scan(try_bit, jnp.zeros(ranks.shape, bits.dtype), bits)[0].view(ranks.dtype)


def is_known(vectors: Array) -> Array:
    """Which of `(..., coordinate, vector)` have no gap."""
    return ~namespace(vectors).isnan(vectors).any(axis=-2)


def levels(vectors: Vectors, norm: str, threshold: Any, by: str) -> Array:
    """For each threshold, the distance below which vectors recur: `(..., threshold)`, in `unit`."""
    check_choice("by", by, ("distance", "rate", "share"))
    xp, batch = namespace(vectors, threshold), vectors.unit.shape
    threshold = _as_thresholds(threshold, by).reshape((1,) * len(batch) + (-1,))
    if by == "distance":
        return threshold / vectors.unit[..., None]
    pair = [v if xp is np else jax.lax.stop_gradient(v) for v in vectors[:2]]
    pixels = pair[0].shape[-1] * pair[1].shape[-1]
    in_numpy = xp is np and (pixels <= _SORTED if by == "rate" else is_small(batch, pixels))
    pair = pair if in_numpy else [standardised(v) for v in pair]
    work = None if in_numpy else min(pair[0].shape[-1], _TILE) * min(pair[1].shape[-1], _TILE)
    if by == "share":
        return threshold * for_each(_largest, (norm,), *pair, batch=batch, work=work)[..., None]
    rows, columns = (is_known(v).sum(axis=-1, keepdims=True, dtype=float) for v in pair)
    ranks = xp.ceil(threshold * xp.maximum(rows * columns - 1, 0))
    # The ranked distance must not recur, however its last bit is rounded when it is drawn.
    margin = 1 - 4 * np.finfo(pixel_type()).eps
    return margin * for_each(_ranked, (norm,), *pair, ranks, batch=batch, work=work)


def _as_thresholds(threshold: Any, by: str) -> Array:
    values, most = namespace(threshold).asarray(threshold), np.inf if by == "distance" else 1
    wrong = values.dtype.kind not in "fiu" or values.ndim > 1 or values.size == 0
    if wrong or (namespace(values) is np and not ((values >= 0) & (values <= most)).all()):
        raise ValueError(
            f'A threshold by="{by}" must be a number from 0 to {most}, or a list of them, '
            f'not {threshold!r}. For 10% of the pixels write threshold=0.1, by="rate".'
        )
    return values
