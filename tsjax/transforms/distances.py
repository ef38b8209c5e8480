"""Distances between delay vectors."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from .arrays import Array, namespace, pixel_type, root
from .embedding import embedded
from .scaling import Scale, broadcast_scale, extremes, rescale

NORMS = ("euclidean", "manhattan", "maximum")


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
    xp, pair = namespace(x, y), [x] if y is x else [x, y]
    pair = pair if scale is None else [rescale(series, scale=scale) for series in pair]
    joined = pair[0] if y is x else xp.concatenate(pair, axis=-1)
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
    """From each of `rows` to each of `columns`, both `(..., coordinate, vector)`.

    Subtracting directly, one coordinate at a time, fuses into one pass and is free of TF32.
    """
    xp, count = namespace(rows, columns), rows.shape[-2]
    steps = (rows[..., k, :, None] - columns[..., k, None, :] for k in range(count))
    if norm == "euclidean" and count > 1:
        return root(functools.reduce(xp.add, map(xp.square, steps)))
    return functools.reduce(xp.maximum if norm == "maximum" else xp.add, map(abs, steps))
