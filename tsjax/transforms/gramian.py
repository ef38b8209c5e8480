"""Gramian angular fields (Wang and Oates, 2015), and the way back from them."""

from typing import Any

import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, namespace, pixel_type
from tsjax.errors import InputError

from . import host
from .checks import as_floats, as_images, as_series, check_choice, check_paired, check_size
from .dispatch import transform
from .ops import divide, extremes, gap_safe, outer_sum, root, split_gaps
from .resizing import resized, restore_length
from .scaling import Scale, Span, broadcast_scale, rescale, unscale, width

Series = Float[Array, "... time"]
Angles = Float[Array, "... 2 time"]  # The cosine and the sine of each.
Field = Float[Array, "... time time"]


def polar(x: Series, scale: Scale, span: Span) -> Angles:
    """Returns each sample's angle, whose cosine is the sample with `scale` mapped onto `span`."""
    xp, (start, end) = namespace(x, *scale), span

    def share_of_span(share: Array) -> Array:
        return xp.minimum(xp.maximum(share.astype(pixel_type()), 0), 1) * (end - start)

    def cos_and_sin(x: Array, low: Array, high: Array) -> Angles:
        # Measuring from both ends keeps the sine accurate in float32 where the cosine nears 1.
        whole = width(Scale(low, high))
        above = share_of_span((x - low) / whole)
        below = share_of_span(((high - x) + (high == low)) / whole)  # A constant has a width of 1.
        cos, sin = start + above, root((1 + start + above) * (1 - end + below))
        return xp.concatenate([cos, sin], axis=-2)

    return gap_safe(cos_and_sin, x[..., None, :], scale.low[..., None], scale.high[..., None])


def summation_field(angles: Angles) -> Field:
    """Returns cos(a_i + a_j) = cos a_i cos a_j - sin a_i sin a_j."""
    cos, sin = angles[..., :1, :], angles[..., 1:, :]
    return outer_sum(namespace(angles).concatenate([cos, -sin], axis=-2), angles)


def difference_field(angles: Angles) -> Field:
    """Returns sin(a_i - a_j) = sin a_i cos a_j - cos a_i sin a_j."""
    cos, sin = angles[..., :1, :], angles[..., 1:, :]
    return outer_sum(namespace(angles).concatenate([sin, -cos], axis=-2), angles)


def _shrunk(x: Series, size: int, overlapping: bool) -> tuple[Float[Array, "... size"], Scale]:
    """Returns the block means and their range.

    Means that differ only by rounding count as equal.
    """
    xp, (low, high) = namespace(x), extremes(x, -1)
    means = resized(x - low, size, overlapping=overlapping)
    least, most = extremes(means, -1)
    flat = most - least <= 4 * xp.finfo(means.dtype).eps * (high - low)
    return means, Scale(xp.where(flat, most, least), most)


def _angles(
    x: Any, size: int | None, span: Span, scale: Scale | None, reduce: str, overlapping: bool
) -> Angles:
    """Checks the arguments of a field, and gives its angles at its size."""
    x = as_series(x)
    check_size(size, x.shape[:-1], namespace(x))
    check_choice("reduce", reduce, ("series", "image"))
    if len(span) != 2 or not -1 <= span[0] < span[1] <= 1:
        raise InputError(f"span must be a rising pair within [-1, 1], such as (0, 1), not {span}.")
    shrinks = reduce == "series" and size is not None and size < x.shape[-1]
    if size and shrinks and scale is None:
        return polar(*_shrunk(x, size, overlapping), span)
    if shrinks:
        x = resized(x, size, overlapping=overlapping)
    # A field is bilinear in the cosines and sines, so resizing them resizes the image.
    return resized(polar(x, broadcast_scale(scale, x), span), size, overlapping=overlapping)


@transform
def gasf(
    x: Any,
    *,
    size: int | None = None,
    span: Span = (-1, 1),
    scale: Scale | None = None,
    reduce: str = "series",
    overlapping: bool = False,
) -> Float[Array, "... size size"]:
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
    return summation_field(_angles(x, size, span, scale, reduce, overlapping))


@transform
def gadf(
    x: Any,
    *,
    size: int | None = None,
    span: Span = (-1, 1),
    scale: Scale | None = None,
    reduce: str = "series",
    overlapping: bool = False,
) -> Float[Array, "... size size"]:
    """Gramian angular difference field: sin(a_i - a_j) in row i. The arguments are `gasf`'s.

    >>> gadf([10, 20, 30])[0]
    array([0., 1., 0.], dtype=float32)
    """
    return difference_field(_angles(x, size, span, scale, reduce, overlapping))


def _check_invertible(span: Span) -> None:
    """Refuses a span that is not within [0, 1], as the field then loses the series' sign."""
    if not 0 <= span[0] < span[1] <= 1:
        raise InputError(
            f"A field made with span={span} cannot be inverted, as it loses the series' sign. "
            "Make it, and invert it, with span=(0, 1)."
        )


def _read_diagonal(image: Field) -> Series:
    """Returns the cosines of a summation field whose angles are at most a quarter turn."""
    xp = namespace(image)
    diagonal = xp.diagonal(image, axis1=-2, axis2=-1)
    # Near 0 a rounded pixel leaves x open by 1e-4. The row of a middling sample settles that.
    least, most = (root(xp.clip((1 + diagonal + slack) / 2, 0, 1)) for slack in (-3e-7, 3e-7))
    middling = xp.where(xp.isnan(diagonal), np.inf, abs(diagonal)).argmin(axis=-1, keepdims=True)
    own = xp.clip(xp.take_along_axis(diagonal, middling, axis=-1), -1, 1)
    row = xp.clip(xp.take_along_axis(image, middling[..., None], axis=-2)[..., 0, :], -1, 1)
    settled = row * root((1 + own) / 2) + root((1 - row) * (1 + row) * (1 - own) / 2)
    return xp.minimum(xp.fmax(settled, least), most)


def _read_differences(image: Field) -> Series:
    """Returns the angles of a difference field, up to one offset."""
    xp = namespace(image)
    sines = xp.clip((image - image.mT) / 2, -1, 1)
    # Angles differ by a quarter turn at most, so the mean sine and cosine give each one exactly.
    return xp.arctan2(_mean(sines), _mean(root((1 - sines) * (1 + sines))))[..., 0]


@transform
def inverse_gasf(image: Any, scale: Scale, *, span: Span, length: int | None = None) -> Series:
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
    cos = _read_diagonal(as_images(image, square=True))
    return _in_own_units(cos if length is None else restore_length(cos, length=length), scale, span)


@transform
def inverse_gadf(image: Any, observed: Any, scale: Scale, *, span: Span) -> Series:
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
    angles = restore_length(
        host.map_images(_read_differences, (), image), length=observed.shape[-1]
    )
    known = xp.arccos(xp.clip(rescale(observed, scale=scale, span=span), *span))
    return _in_own_units(xp.cos(angles + _mean(known - angles)), scale, span)


def _mean(x: Series) -> Float[Array, "... 1"]:
    total, count = (part.sum(axis=-1, keepdims=True) for part in split_gaps(x))
    return divide(total, count, otherwise=np.nan)


def _in_own_units(cos: Series, scale: Scale, span: Span) -> Series:
    low, high = broadcast_scale(scale, cos)
    return namespace(cos, low).clip(unscale(cos, Scale(low, high), span=span), low, high)
