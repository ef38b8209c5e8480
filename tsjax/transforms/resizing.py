"""Shrinking series and images by block averages, and stretching them by interpolation."""

from typing import Any

import numpy as np

from .arrays import (
    Array,
    as_floats,
    as_images,
    check_counts,
    check_size,
    divide,
    namespace,
    split_gaps,
)
from .dispatch import transform


def blocks(length: int, size: int, *, overlapping: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Where each of `size` blocks starts and stops. They are cut at whole indices, as in pyts."""
    if overlapping:
        width = -(-length // size)
        shared = np.linspace(0, size * width - length, size).astype(int)
        start = np.arange(size) * width - shared
        return start, start + width
    bounds = np.linspace(0, length, size + 1).astype(int)
    return bounds[:-1], bounds[1:]


def _block_sums(x: Array, start: np.ndarray, stop: np.ndarray) -> Array:
    xp = namespace(x)
    if xp is np and (start[1:] == stop[:-1]).all():
        return np.add.reduceat(x, start, axis=-1)
    index = start + np.arange((stop - start).max())[:, None]
    members = xp.take(x, np.minimum(index, stop - 1), axis=-1)
    return xp.where(xp.broadcast_to(index < stop, members.shape), members, 0).sum(axis=-2)


def _interpolate(x: Array, positions: np.ndarray) -> Array:
    """`x` at fractional indices. A whole index reads one cell, so a gap spreads no further."""
    xp = namespace(x)
    before, after = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    left, right = xp.take(x, before, axis=-1), xp.take(x, after, axis=-1)
    share = (positions - before).astype(x.dtype).reshape((1,) * (x.ndim - 1) + (-1,))
    return left + (right - left) * share


def block_means(x: Array, size: int, *, overlapping: bool = False) -> Array:
    """`paa` of a checked array."""
    start, stop = blocks(x.shape[-1], size, overlapping=overlapping)
    if namespace(x) is np:
        sums = _block_sums(x, start, stop)
        if not np.isnan(sums).any():
            return sums / (stop - start).astype(x.dtype)
    sums, counts = (_block_sums(part.astype(x.dtype), start, stop) for part in split_gaps(x))
    return divide(sums, counts, otherwise=np.nan)


def resized(x: Array, size: int | None, *, overlapping: bool = False) -> Array:
    """`resize_series` of a checked array; None keeps the length."""
    if size is None or size == x.shape[-1]:
        return x
    if size > x.shape[-1]:
        return _interpolate(x, np.linspace(0, x.shape[-1] - 1, size))
    return block_means(x, size, overlapping=overlapping)


def resized_images(images: Array, size: int) -> Array:
    """`resize_image` of a checked array."""
    if images.shape[-2:] == (size, size):
        return images

    def both_axes(x: Array) -> Array:
        return resized(resized(x, size).mT, size).mT

    values, observed = split_gaps(images)
    if values is images:  # A host array with no gap.
        return both_axes(images)
    sums, share = both_axes(values), both_axes(observed.astype(images.dtype))
    return divide(sums, share, otherwise=np.nan)


@transform
def paa(x: Any, *, size: int, overlapping: bool = False) -> Array:
    """Piecewise aggregate approximation: the mean of the observed cells in each of `size` blocks.

    Where `size` does not divide the length, blocks differ in width by one, or with `overlapping`
    are equally wide and share cells. A block with nothing observed is NaN.

    >>> paa([1, 3, np.nan, 6], size=2)
    array([2., 6.])
    """
    x = as_floats(x)
    check_counts(size=size)
    if size > x.shape[-1]:
        raise ValueError(
            f"size {size} exceeds the length {x.shape[-1]} of the time axis (the last). "
            "Lower it, or stretch the series with resize_series."
        )
    return block_means(x, size, overlapping=overlapping)


@transform
def resize_series(x: Any, *, size: int) -> Array:
    """Brings series to `size` points: by `paa` if they are longer, else by linear interpolation.

    >>> resize_series([0, 4], size=3)
    array([0., 2., 4.])
    """
    check_counts(size=size)
    return resized(as_floats(x), size)


@transform
def restore_length(x: Any, *, length: int) -> Array:
    """The way back from `resize_series`: interpolates between the times that its points stand for.

    >>> restore_length([1, 5], length=4)
    array([1., 2., 4., 5.])
    """
    x = as_floats(x)
    check_counts(length=length)
    size = x.shape[-1]
    if size > length:
        return _interpolate(x, np.linspace(0, size - 1, length))
    start, stop = blocks(length, size)
    return _interpolate(x, np.interp(np.arange(length), (start + stop - 1) / 2, np.arange(size)))


@transform
def resize_image(image: Any, *, size: int) -> Array:
    """Brings the last two axes to `size`: by the mean of each block's observed pixels if they are
    longer, else by linear interpolation.

    >>> resize_image([[1, 2], [6, np.nan]], size=1)
    array([[3.]])
    """
    image = as_images(image)
    check_size(size, image.shape[:-2], namespace(image))
    return resized_images(image, size)
