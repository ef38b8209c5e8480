"""The way back from a recurrence plot."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace

from . import host
from .checks import as_images, check_paired
from .dispatch import transform
from .embedding import as_embeddable
from .ops import divide, split_gaps
from .resizing import restore_length
from .scaling import fit_scale, rescale, unscale


def _coordinates(
    image: Float[Array, "... size size"], dimension: int
) -> Float[Array, "... term size"]:
    """Returns the delay vectors up to an affine map, by classical scaling, and a row of ones."""
    xp = namespace(image)
    distances, known = split_gaps((image + image.mT) / 2)
    known = xp.diagonal(known, axis1=-2, axis2=-1)[..., None, :]
    largest = xp.abs(distances).max(axis=(-2, -1), keepdims=True)
    gram = -(divide(distances, largest, otherwise=0) ** 2)
    weights = divide(known * 1.0, known.sum(axis=-1, keepdims=True), otherwise=0)
    for _ in range(2):
        gram = (known * (gram - (weights * gram).sum(axis=-1, keepdims=True))).mT
    values, vectors = xp.linalg.eigh(gram)
    # A direction below the rounding of float32 pixels is noise, as for a pure sine.
    real = values[..., -dimension:, None] > 1e-6 * values[..., -1:, None]
    leading = vectors[..., -dimension:].mT * real * image.shape[-1] ** 0.5
    return xp.where(known, xp.concatenate([leading, xp.ones_like(weights)], axis=-2), np.nan)


def _readings(
    coordinates: Float[Array, "... term vector"], dimension: int, delay: int
) -> tuple[Float[Array, "... reading time unknown"], Bool[Array, "... reading time 1"]]:
    """Writes each value as a linear function of the unknown map, once for each vector it is in.

    Returns their terms, and whether each reading exists.
    """
    xp, terms = namespace(coordinates), coordinates.shape[-2]
    coordinates, known = split_gaps(coordinates.mT)
    batch, last = [(0, 0)] * (known.ndim - 2), dimension - 1
    readings, exists = [], []
    for k in range(dimension):
        times = (k * delay, (last - k) * delay)
        readings.append(xp.pad(coordinates, [*batch, times, (k * terms, (last - k) * terms)]))
        exists.append(xp.pad(known[..., :1], [*batch, times, (0, 0)]))
    return xp.stack(readings, axis=-3), xp.stack(exists, axis=-3)


def _invert(
    dimension: int,
    delay: int,
    image: Float[Array, "... size size"],
    observed: Float[Array, "... time"],
) -> Float[Array, "... time"]:
    """Returns the series on the scale of `observed`, [-1, 1], and NaN at times with no pixel."""
    xp = namespace(image, observed)
    vectors = observed.shape[-1] - (dimension - 1) * delay
    coordinates = restore_length(_coordinates(image, dimension), length=vectors)
    readings, exists = _readings(coordinates, dimension, delay)
    count = exists.sum(axis=-3, keepdims=True)
    mean = readings.sum(axis=-3, keepdims=True) / xp.maximum(count, 1)
    target, anchored = split_gaps(observed[..., None, :, None])
    # A reading should equal the observed value or, in a gap, the other readings of that time.
    system = (
        exists * xp.concatenate([readings - mean * ~anchored, target * exists], axis=-1)
    ).reshape(*image.shape[:-2], dimension * observed.shape[-1], readings.shape[-1] + 1)
    triangle = xp.linalg.qr(system, mode="r")
    unknowns = xp.linalg.pinv(triangle[..., :-1], rtol=1e-6) @ triangle[..., -1:]
    fitted = (mean[..., 0, :, :] @ unknowns)[..., 0]
    return xp.where(count[..., 0, :, 0] > 0, fitted, np.nan)


@transform
def inverse_recurrence_plot(
    image: Any, observed: Any, *, dimension: int = 3, delay: int = 10
) -> Float[Array, "... time"]:
    """Reads the series from an unthresholded Euclidean recurrence plot, of any size and unit.

    The distances give the delay vectors up to an affine map. Least squares picks the map under
    which overlapping vectors agree with each other and with the observed values. A clean full-size
    plot of a generic series comes back exactly from two different observed values. A pure sine, or
    a series barely longer than `dimension * delay`, needs several spread along it. Where the
    observed values leave something open, such as the sign, the result is the middle of what they
    allow. It is not meant for `jax.grad`.

    Args:
        image: Plots, `(..., size, size)`.
        observed: The series in its own units, NaN in its gaps.
        dimension: The dimension that the plots were made with.
        delay: The delay that they were made with.

    Returns:
        The plot's reading at every time, observed or not. A time that no pixel depends on keeps its
        value from `observed`.

    >>> image = [[0, 1, 3], [1, 0, 2], [3, 2, 0]]
    >>> inverse_recurrence_plot(image, [5, 4, np.nan], dimension=1).round(6)
    array([5., 4., 2.])
    """
    image, observed = as_images(image, square=True), as_embeddable(observed, dimension, delay)
    check_paired(image, observed)
    scale, span = fit_scale(observed), (-1, 1)
    scaled = rescale(observed, scale=scale, span=span)
    series = unscale(host.map_images(_invert, (dimension, delay), image, scaled), scale, span=span)
    xp = namespace(series)
    return xp.where(xp.isnan(series), observed, series)
