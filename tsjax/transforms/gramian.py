"""Gramian angular fields (Wang and Oates, 2015), and the way back from them."""

from typing import Any

import numpy as np

from .arrays import (
    Array,
    as_floats,
    as_images,
    as_series,
    check_choice,
    check_paired,
    check_size,
    divide,
    masked,
    namespace,
    root,
    split_gaps,
)
from .dispatch import transform
from .drawing import outer_sum
from .resizing import resized, restore_length
from .scaling import Scale, Span, broadcast_scale, extremes, rescale, unscale, width


def _shrink(x: Array, size: int, overlapping: bool) -> Array:
    """Block means above the series' minimum, made equal where only rounding parts them."""
    xp, (low, high) = namespace(x), extremes(x)
    means = resized(x - low, size, overlapping=overlapping)
    spread = extremes(means)
    flat = spread.high - spread.low <= 4 * xp.finfo(means.dtype).eps * (high - low)
    return xp.where(flat & ~xp.isnan(means), 0, means)


def _cos_sin(x: Array, scale: Scale | None, span: Span) -> Array:
    """The cosine and sine of each sample's angle, as `(..., 2, time)`."""
    if len(span) != 2 or not -1 <= span[0] < span[1] <= 1:
        raise ValueError(f"span must be a rising pair within [-1, 1], such as (0, 1), not {span}.")
    xp, scale = namespace(x, scale), broadcast_scale(scale, x)
    whole = split_gaps(width(scale))[0]
    # Measuring from both ends keeps the sine accurate in float32 where the cosine nears 1.
    above, observed = split_gaps(x - scale.low)
    below = split_gaps(xp.where(scale.high == scale.low, 1 - above, scale.high - x))[0]
    above, below = (
        xp.clip(divide(part, whole, otherwise=0), 0, 1) * (span[1] - span[0])
        for part in (above, below)
    )
    sin = root((1 + span[0] + above) * (1 - span[1] + below))
    return masked(xp.stack([span[0] + above, sin], axis=-2), observed[..., None, :])


def _angles(
    x: Any, size: int | None, span: Span, scale: Scale | None, reduce: str, overlapping: bool
) -> Array:
    x = as_series(x)
    check_size(size, x.shape[:-1], namespace(x))
    check_choice("reduce", reduce, ("series", "image"))
    if reduce == "image" or size is None or size >= x.shape[-1]:
        # The field is bilinear in these, so resizing them resizes the image.
        return resized(_cos_sin(x, scale, span), size, overlapping=overlapping)
    x = (
        _shrink(x, size, overlapping)
        if scale is None
        else resized(x, size, overlapping=overlapping)
    )
    return _cos_sin(x, scale, span)


@transform
def gasf(
    x: Any,
    *,
    size: int | None = None,
    span: Span = (-1, 1),
    scale: Scale | None = None,
    reduce: str = "series",
    overlapping: bool = False,
) -> Array:
    """Gramian angular summation field: cos(a_i + a_j), where cos(a) is the scaled series.

    Args:
        x: Series, `(..., time)`. A gap makes its row and column NaN; a constant gives a flat image.
        size: The image's side. By default it is the length; a larger one is interpolated.
        span: The interval that the series is scaled to. `inverse_gasf` needs `(0, 1)`.
        scale: The range that is mapped onto `span`, with values outside it clipped. By default
            each series' own.
        reduce: "series" takes block means before scaling, as pyts does. "image" gives the block
            means of the full image, as the paper does, without forming it.
        overlapping: Whether blocks share cells so as to be equally wide.

    >>> gasf([10, 20, 30])
    array([[ 1.,  0., -1.],
           [ 0., -1.,  0.],
           [-1.,  0.,  1.]], dtype=float32)
    """
    angles = _angles(x, size, span, scale, reduce, overlapping)
    cos, sin = angles[..., 0, :], angles[..., 1, :]
    return outer_sum(namespace(angles).stack([cos, -sin], axis=-2), angles)


@transform
def gadf(
    x: Any,
    *,
    size: int | None = None,
    span: Span = (-1, 1),
    scale: Scale | None = None,
    reduce: str = "series",
    overlapping: bool = False,
) -> Array:
    """Gramian angular difference field: sin(a_i - a_j) in row i. The arguments are `gasf`'s.

    >>> gadf([10, 20, 30])[0]
    array([0., 1., 0.], dtype=float32)
    """
    angles = _angles(x, size, span, scale, reduce, overlapping)
    cos, sin = angles[..., 0, :], angles[..., 1, :]
    return outer_sum(namespace(angles).stack([sin, -cos], axis=-2), angles)


def _check_invertible(span: Span) -> None:
    if not 0 <= span[0] < span[1] <= 1:
        raise ValueError(
            f"A field made with span={span} cannot be inverted, as it loses the series' sign. "
            "Make it, and invert it, with span=(0, 1)."
        )


@transform
def inverse_gasf(image: Any, scale: Scale, *, span: Span, length: int | None = None) -> Array:
    """Reads the series from a GASF's diagonal, 2x^2 - 1, clipped to the values it can take.

    Args:
        image: Fields, `(..., size, size)`.
        scale: The range that they were made with, as `fit_scale` gives it.
        span: The span that they were made with. It has no default because `gasf`'s loses the sign.
        length: The series' length, if the image was resized.

    >>> from tsjax import fit_scale
    >>> x = [10, 20, 40]
    >>> inverse_gasf(gasf(x, span=(0, 1)), fit_scale(x), span=(0, 1)).round(4)
    array([10., 20., 40.])
    """
    _check_invertible(span)
    image = as_images(image, square=True)
    xp = namespace(image)
    diagonal = xp.diagonal(image, axis1=-2, axis2=-1)
    # Near 0 a rounded pixel leaves x open by 1e-4. The row of a middling sample settles that.
    least, most = (root(xp.clip((1 + diagonal + slack) / 2, 0, 1)) for slack in (-3e-7, 3e-7))
    middling = xp.where(xp.isnan(diagonal), np.inf, abs(diagonal)).argmin(axis=-1, keepdims=True)
    own = xp.clip(xp.take_along_axis(diagonal, middling, axis=-1), -1, 1)
    row = xp.clip(xp.take_along_axis(image, middling[..., None], axis=-2)[..., 0, :], -1, 1)
    settled = row * root((1 + own) / 2) + root((1 - row) * (1 + row) * (1 - own) / 2)
    cos = xp.minimum(xp.fmax(settled, least), most)
    return _in_own_units(cos if length is None else restore_length(cos, length=length), scale, span)


@transform
def inverse_gadf(image: Any, observed: Any, scale: Scale, *, span: Span) -> Array:
    """Reads the series from a GADF, which fixes its angles up to one offset.

    Each angle is the mean over its row and column, and the offset best fits the observed values.

    Args:
        image: Fields, `(..., size, size)`, of any size.
        observed: The series in its own units, NaN in its gaps. One value is enough.
        scale: The range that the fields were made with.
        span: The span that they were made with, within `(0, 1)`.

    >>> scale = Scale(0, 50)
    >>> image = gadf([10, 20, 40], span=(0, 1), scale=scale)
    >>> inverse_gadf(image, [10, np.nan, np.nan], scale, span=(0, 1)).round(3)
    array([10., 20., 40.])
    """
    _check_invertible(span)
    image, observed = as_images(image, square=True), as_floats(observed)
    check_paired(image, observed)
    xp = namespace(image, observed)
    sines = xp.clip((image - image.mT) / 2, -1, 1)
    # Angles differ by a quarter turn at most, so the mean sine and cosine give each one exactly.
    sin, cos = _mean(sines), _mean(root((1 - sines) * (1 + sines)))
    angles = restore_length(xp.arctan2(sin, cos)[..., 0], length=observed.shape[-1])
    known = xp.arccos(xp.clip(rescale(observed, scale=scale, span=span), *span))
    return _in_own_units(xp.cos(angles + _mean(known - angles)), scale, span)


def _mean(x: Array) -> Array:
    total, count = (part.sum(axis=-1, keepdims=True) for part in split_gaps(x))
    return divide(total, count, otherwise=np.nan)


def _in_own_units(cos: Array, scale: Scale, span: Span) -> Array:
    low, high = broadcast_scale(scale, cos)
    return namespace(cos, low).clip(unscale(cos, Scale(low, high), span=span), low, high)
