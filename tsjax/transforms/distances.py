"""Delay vectors, and the distances between them."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace, pixel_type

from .embedding import embedded
from .ops import extremes, is_known, root, split_gaps
from .scaling import Scale, broadcast_scale, rescale

NORMS = ("euclidean", "manhattan", "maximum")
Rows = Float[Array, "coordinate row"]
Columns = Float[Array, "coordinate column"]


class Vectors(NamedTuple):
    """The delay vectors down a plot and across it, and the unit that they are in."""

    rows: Float[Array, "... coordinate row"]
    columns: Float[Array, "... coordinate column"]
    unit: Float[Array, "..."]


def delay_vectors(
    x: Float[Array, "... channel time"],
    y: Float[Array, "... channel other_time"],
    dimension: int,
    delay: int,
    scale: Scale | None,
) -> Vectors:
    """Returns the delay vectors of two series, moved to where float32 suits them.

    They are brought next to zero and divided by a power of two, which changes no distance and
    keeps ties, so that neither an offset nor a very large or small unit costs any digits.
    """
    xp, pair = namespace(x, y), [x] if y is x else [x, y]
    pair = pair if scale is None else [rescale(series, scale=scale) for series in pair]
    joined = pair[0] if y is x else xp.concatenate(pair, axis=-1)
    low, high = extremes(joined if xp is np else jax.lax.stop_gradient(joined), -1)
    origin = xp.minimum(xp.maximum(low, 0), high)
    extent = xp.fmax(high - low, 0).max(axis=-2, keepdims=True)
    unit = xp.ldexp(1.0, xp.frexp(extent)[1])
    moved = (((series - origin) / unit).astype(pixel_type()) for series in pair)
    vectors = [embedded(series, dimension, delay) for series in moved]
    vectors = [v.reshape(*v.shape[:-3], v.shape[-3] * dimension, v.shape[-1]) for v in vectors]
    return Vectors(vectors[0], vectors[-1], unit[..., 0, 0])


def channel_vectors(
    x: Float[Array, "... time"],
    y: Float[Array, "... other_time"],
    dimension: int,
    delay: int,
    scale: Scale | None,
) -> Vectors:
    """Returns `delay_vectors` of series with no channel axis."""
    if scale is not None:
        scale = Scale(*(end[..., None] for end in broadcast_scale(scale, x)))
    rows = x[..., None, :]
    return delay_vectors(rows, rows if y is x else y[..., None, :], dimension, delay, scale)


def distances(
    norm: str, rows: Rows, columns: Columns
) -> tuple[Float[Array, "row column"], Bool[Array, "row column"]]:
    """Returns the distance from each of `rows` to each of `columns`, and where neither has a gap.

    Subtracting directly, one coordinate at a time, fuses into one pass and is free of TF32.
    """
    (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)
    known = down.all(axis=0)[:, None] & across.all(axis=0)[None, :]
    steps = (rows[k, :, None] - columns[k, None, :] for k in range(len(rows)))
    if norm == "euclidean" and len(rows) > 1:
        return root(functools.reduce(jnp.add, map(jnp.square, steps))), known
    combine = jnp.maximum if norm == "maximum" else jnp.add
    return functools.reduce(combine, map(abs, steps)), known


def observed_pixels(rows: Rows, columns: Columns, theiler: int) -> Float[Array, ""]:
    """Returns how many distances are known outside the Theiler window, |i - j| < `theiler`."""
    down, across = is_known(rows).astype(float), is_known(columns).astype(float)
    if theiler == 0:
        return down.sum() * across.sum()
    return 2 * jnp.sum(down[theiler:] * across.cumsum()[:-theiler])  # Such a plot is mirrored.
