"""Optional features of a series' recurrence plot or Gramian field, from random 2-D filters."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax import transforms

from .inputs import PaddedSeries


@dataclasses.dataclass(frozen=True)
class ImageFilterSettings:
    """The size of the layer. A saved classifier depends on it, so a change needs a migration."""

    image_size: int = 32
    dilations: tuple[int, ...] = (1, 3, 7)  # A kernel spans from 3 pixels to half of the image.
    filters_per_dilation: int = 64
    thresholds: int = 4  # Each kernel's responses are compared with so many.
    sampled_series: int = 16  # The thresholds are responses to this many training series.


SETTINGS = ImageFilterSettings()
TRANSFORMS: dict[str, Callable[..., Any]] = {
    "rp": functools.partial(transforms.recurrence_plot, dimension=1, size=SETTINGS.image_size),
    "gasf": functools.partial(transforms.gasf, reduce="image", size=SETTINGS.image_size),
}


class ImageFilters(NamedTuple):
    """Random 3 x 3 kernels, and the thresholds with which their responses are compared."""

    kernels: Float[Any, "dilation 3 3 channel filter"]
    thresholds: Float[Any, "threshold dilation*filter"]


def to_images(series: PaddedSeries, *, kind: str) -> Float[np.ndarray, "series size size channel"]:
    """Returns an image of each channel of each series. `kind` is a key of `TRANSFORMS`."""
    at_least_two_points = series._replace(lengths=np.maximum(series.lengths, 2))
    return np.moveaxis(TRANSFORMS[kind](at_least_two_points.to_list()), 1, -1)


def draw_filters(rng: np.random.Generator, series: PaddedSeries, *, kind: str) -> ImageFilters:
    """Returns random kernels of mean 0, with their responses at random pixels as thresholds."""
    rows = rng.integers(len(series.values), size=SETTINGS.sampled_series)
    images = to_images(series.take(rows), kind=kind)
    channels = images.shape[-1]
    noise = rng.normal(
        size=(len(SETTINGS.dilations), 3, 3, channels, SETTINGS.filters_per_dilation)
    )
    kernels = (noise - noise.mean(axis=(1, 2), keepdims=True)).astype(images.dtype)
    responses = np.concatenate(np.asarray(_convolve(kernels, images)))
    pixels = rng.integers(len(responses), size=(SETTINGS.thresholds, responses.shape[1]))
    return ImageFilters(kernels=kernels, thresholds=np.take_along_axis(responses, pixels, axis=0))


@jax.jit
def extract(
    filters: ImageFilters, images: Float[Array, "series size size channel"]
) -> Float[Array, "series feature"]:
    """Returns the share of each filter's responses above each threshold, and its largest one."""
    responses = _convolve(filters.kernels, images)
    shares = [(responses > threshold[None, None]).mean(axis=1) for threshold in filters.thresholds]
    return jnp.concatenate([*shares, responses.max(axis=1)], axis=-1)


@jax.jit
def _convolve(
    kernels: Float[Array, "dilation 3 3 channel filter"],
    images: Float[Array, "series size size channel"],
) -> Float[Array, "series pixel dilation*filter"]:
    """Returns every filter's response at every pixel, with zeros outside the image."""
    responses = [
        jax.lax.conv_general_dilated(
            images,
            kernels[index],
            window_strides=(1, 1),
            padding="SAME",
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="highest",
        )
        for index, dilation in enumerate(SETTINGS.dilations)
    ]
    return jnp.concatenate(responses, axis=-1).reshape(len(images), SETTINGS.image_size**2, -1)
