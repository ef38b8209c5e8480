"""Distances between delay vectors, and the levels at which they count as recurrent."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .arrays import Array, check_choice, namespace, pixel_type, split_gaps
from .drawing import fold, for_each, standardised, tiles
from .embedding import embedded
from .scaling import Scale, fit_scale, rescale

NORMS = ("euclidean", "manhattan", "maximum")
_TILE = 512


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
    low, high = fit_scale(joined if xp is np else jax.lax.stop_gradient(joined))
    origin = xp.clip(0, low, high)
    extent = split_gaps(high - low)[0].max(axis=-2, keepdims=True)
    unit = xp.ldexp(xp.ones_like(extent), xp.frexp(extent)[1])
    moved = (((series - origin) / unit).astype(pixel_type()) for series in pair)
    vectors = [embedded(series, dimension, delay) for series in moved]
    vectors = [v.reshape(*v.shape[:-3], v.shape[-3] * dimension, v.shape[-1]) for v in vectors]
    return Vectors(vectors[0], vectors[-1], unit[..., 0, 0])


@jax.custom_jvp
def _sqrt(x: Array) -> Array:
    return jnp.sqrt(x)


# The slope is taken as 0 at distance 0, which every plot has along its diagonal.
_sqrt.defjvps(lambda slope, root, _: slope * (0.5 / jnp.where(root > 0, root, jnp.inf)))


def distances(norm: str, rows: Array, columns: Array) -> Array:
    """From each of `rows` to each of `columns`, both `(coordinate, vector)`.

    Subtracting directly, one coordinate at a time, fuses into one pass and is free of TF32.
    """
    steps = [row[:, None] - column[None, :] for row, column in zip(rows, columns, strict=True)]
    if norm == "euclidean" and len(steps) > 1:
        return _sqrt(sum(step * step for step in steps))
    return functools.reduce(jnp.maximum if norm == "maximum" else jnp.add, map(jnp.abs, steps))


def _largest(norm: str, rows: Array, columns: Array) -> Array:
    def step(largest: Array, row: Array, column: Array) -> Array:
        return jnp.fmax(largest, jnp.nanmax(distances(norm, row, column)))

    return fold(step, jnp.zeros(()), tiles(rows, _TILE), tiles(columns, _TILE))


def _ranked(norm: str, rows: Array, columns: Array, ranks: Array) -> Array:
    """The distances that sorting would put at `ranks`, found bit by bit by counting."""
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
    pair = [standardised(v) if xp is np else jax.lax.stop_gradient(v) for v in vectors[:2]]
    work = min(pair[0].shape[-1], _TILE) * min(pair[1].shape[-1], _TILE)
    if by == "share":
        return threshold * for_each(_largest, (norm,), *pair, batch=batch, work=work)[..., None]
    rows, columns = (is_known(v).sum(axis=-1, keepdims=True, dtype=float) for v in pair)
    ranks = xp.ceil(threshold * (rows * columns - 1))
    return for_each(_ranked, (norm,), *pair, ranks, batch=batch, work=work)


def _as_thresholds(threshold: Any, by: str) -> Array:
    values, most = namespace(threshold).asarray(threshold), np.inf if by == "distance" else 1
    wrong = values.dtype.kind not in "fiu" or values.ndim > 1 or values.size == 0
    if wrong or (namespace(values) is np and not ((values >= 0) & (values <= most)).all()):
        raise ValueError(
            f'A threshold by="{by}" must be a number from 0 to {most}, or a list of them, '
            f'not {threshold!r}. For 10% of the pixels write threshold=0.1, by="rate".'
        )
    return values
