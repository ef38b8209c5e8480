"""Shrinking series and images by block averages, and stretching them by interpolation."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from tsjax._arrays import Array, namespace, on_host
from tsjax.errors import InputError

from . import host
from .checks import as_floats, as_images, check_counts, check_size
from .dispatch import transform
from .ops import observed_average, range_sums

_SMALL_MATRIX = 2**16  # Cells.


@dataclasses.dataclass(frozen=True, eq=False)
class Blocks:
    """Where each block of a series starts, and where it stops."""

    start: Int[np.ndarray, " size"]
    stop: Int[np.ndarray, " size"]

    @functools.cached_property
    def matrix(self) -> Float[np.ndarray, "time size"]:
        """Each time's weight in each block's mean."""
        time = np.arange(self.stop[-1])[:, None]
        return ((self.start <= time) & (time < self.stop)) / (self.stop - self.start)

    def means(self, x: Float[Array, "... time"]) -> Float[Array, "... size"]:
        """Returns the block means of series with no gap.

        For short ones, a matrix product is quickest.
        """
        if x.shape[-1] * len(self.start) <= _SMALL_MATRIX:
            rows = x.reshape(-1, x.shape[-1]) if on_host(x) else x  # One product, not one a series.
            return (rows @ self.matrix.astype(x.dtype, copy=False)).reshape(
                *x.shape[:-1], len(self.start)
            )
        widths = (self.stop - self.start).astype(x.dtype).reshape((1,) * (x.ndim - 1) + (-1,))
        return range_sums(x, self.start, self.stop) / widths


@functools.lru_cache(16)
def blocks(length: int, size: int, overlapping: bool = False) -> Blocks:
    """Returns `size` blocks, cut at whole indices as in pyts."""
    if overlapping:
        width = math.ceil(length / size)
        shared = np.linspace(0, size * width - length, size).astype(int)
        start = np.arange(size) * width - shared
        return Blocks(start, start + width)
    bounds = np.linspace(0, length, size + 1).astype(int)
    return Blocks(bounds[:-1], bounds[1:])


def _interpolate(
    x: Float[Array, "... time"], positions: Float[np.ndarray, " size"]
) -> Float[Array, "... size"]:
    """Returns `x` at fractional indices.

    A whole index reads one cell, so a gap spreads no further.
    """
    xp = namespace(x)
    before, after = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    left, right = xp.take(x, before, axis=-1), xp.take(x, after, axis=-1)
    share = (positions - before).astype(x.dtype).reshape((1,) * (x.ndim - 1) + (-1,))
    return left + (right - left) * share


def _resized_whole(
    x: Float[Array, "... time"], size: int, overlapping: bool = False
) -> Float[Array, "... size"]:
    """Resizes series that have no gap."""
    if size > x.shape[-1]:
        return _interpolate(x, np.linspace(0, x.shape[-1] - 1, size))
    return x if size == x.shape[-1] else blocks(x.shape[-1], size, overlapping).means(x)


def resized(
    x: Float[Array, "... time"], size: int | None, *, overlapping: bool = False
) -> Float[Array, "... size"]:
    """Returns the kernel of `resize_series` and `paa`. None keeps the length."""
    if size is None or size >= x.shape[-1]:
        return _resized_whole(x, size or x.shape[-1])
    return observed_average(lambda whole: _resized_whole(whole, size, overlapping), x)


def resized_images(
    image: Float[Array, "... row column"], size: int
) -> Float[Array, "... size size"]:
    """Returns the kernel of `resize_image`."""
    if image.shape[-2:] == (size, size):
        return image
    return host.map_images(_resized_both_ways, (size,), image)


def _resized_both_ways(size: int, image: Float[Array, "... row column"]) -> Array:
    return observed_average(lambda x: _resized_whole(_resized_whole(x, size).mT, size).mT, image)


@transform
def paa(x: Any, *, size: int, overlapping: bool = False) -> Float[Array, "... size"]:
    """Piecewise aggregate approximation: the mean of the observed cells in each of `size` blocks.

    Where `size` does not divide the length, blocks differ in width by one, or with `overlapping`
    are equally wide and share cells. A block with nothing observed is NaN.

    >>> paa([1, 3, np.nan, 6], size=2)
    array([2., 6.])
    """
    x = as_floats(x)
    check_counts(size=size)
    if size > x.shape[-1]:
        raise InputError(
            f"size {size} exceeds the length {x.shape[-1]} of the time axis (the last). "
            "Lower it, or stretch the series with resize_series."
        )
    return resized(x.copy() if size == x.shape[-1] else x, size, overlapping=overlapping)


@transform
def resize_series(x: Any, *, size: int) -> Float[Array, "... size"]:
    """Brings series to `size` points: by `paa` if they are longer, else by linear interpolation.

    >>> resize_series([0, 4], size=3)
    array([0., 2., 4.])
    """
    check_counts(size=size)
    return resized(as_floats(x), size)


@transform
def restore_length(x: Any, *, length: int) -> Float[Array, "... length"]:
    """Undoes `resize_series`, by interpolating between the times that its points stand for.

    >>> restore_length([1, 5], length=4)
    array([1., 2., 4., 5.])
    """
    x = as_floats(x)
    check_counts(length=length)
    size = x.shape[-1]
    if size > length:
        return _interpolate(x, np.linspace(0, size - 1, length))
    bounds = blocks(length, size)
    middles = (bounds.start + bounds.stop - 1) / 2
    return _interpolate(x, np.interp(np.arange(length), middles, np.arange(size)))


@transform
def resize_image(image: Any, *, size: int) -> Float[Array, "... size size"]:
    """Brings the last two axes to `size`: by the mean of each block's observed pixels if they are
    longer, else by linear interpolation.

    >>> resize_image([[1, 2], [6, np.nan]], size=1)
    array([[3.]])
    """
    image = as_images(image)
    check_size(size, image.shape[:-2], namespace(image))
    return resized_images(image, size)
