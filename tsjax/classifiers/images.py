"""Features of a series' images, for asking whether they add anything to those of the series."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax import transforms

from .series import Batch

_SIZE, _DILATIONS, _FILTERS, _LEVELS = 32, (1, 3, 7), 64, 4
IMAGES: dict[str, Callable[..., Any]] = {
    "rp": functools.partial(transforms.recurrence_plot, dimension=1, size=_SIZE),
    "gasf": functools.partial(transforms.gasf, reduce="image", size=_SIZE),
}


class ImageFilters(NamedTuple):
    """Random 3 x 3 kernels, and the levels above which their responses count."""

    kernels: Float[Any, "dilation 3 3 channel filter"]
    levels: Float[Any, "level dilation*filter"]


def draw(kind: str, batch: Batch) -> Float[np.ndarray, "series size size channel"]:
    """The image of each channel, up to its series' end."""
    series = [one[:, : max(length, 2)] for one, length in zip(*batch, strict=True)]
    return np.moveaxis(IMAGES[kind](series), 1, -1)


@jax.jit
def _responses(kernels: Array, images: Array) -> Float[Array, "series pixel dilation*filter"]:
    convolve = functools.partial(
        jax.lax.conv_general_dilated,
        window_strides=(1, 1),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    )
    maps = [convolve(images, kernels[i], rhs_dilation=(d, d)) for i, d in enumerate(_DILATIONS)]
    return jnp.concatenate(maps, axis=-1).reshape(len(images), _SIZE**2, -1)


def draw_filters(random: np.random.Generator, kind: str, batch: Batch) -> ImageFilters:
    """Kernels with no mean, and their responses at random pixels of random series as levels."""
    images = draw(kind, batch.take(random.integers(len(batch.values), size=16)))
    kernels = random.normal(size=(len(_DILATIONS), 3, 3, images.shape[-1], _FILTERS))
    kernels = (kernels - kernels.mean(axis=(1, 2), keepdims=True)).astype(images.dtype)
    responses = np.concatenate(np.asarray(_responses(kernels, images)))
    picks = random.integers(len(responses), size=(_LEVELS, responses.shape[1]))
    return ImageFilters(kernels, np.take_along_axis(responses, picks, axis=0))


@jax.jit
def pool(filters: ImageFilters, images: Array) -> Float[Array, "series feature"]:
    """The share of pixels above each level, and each filter's peak."""
    responses = _responses(filters.kernels, images)
    shares = [(responses > level[None, None]).mean(axis=1) for level in filters.levels]
    return jnp.concatenate([*shares, responses.max(axis=1)], axis=-1)
