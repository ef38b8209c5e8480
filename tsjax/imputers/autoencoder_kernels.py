"""The autoencoder's pure part: from scaled windows of series through the network to a loss."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from tsjax import transforms
from tsjax.imputers.autoencoder_settings import Autoencoder
from tsjax.imputers.representations import read_rows
from tsjax.training import Params


class Windows(NamedTuple):
    """Whole series or tiles of them, scaled to [0, 1]. None holds a hidden value."""

    shown: Float[ArrayLike, "window time"]  # Gaps hold zeros or straight lines.
    lines: Float[ArrayLike, "window time"]  # Gaps hold straight lines.
    hidden: Bool[ArrayLike, "window time"]


class Lesson(NamedTuple):
    """Windows with their answers, and what an error in each cell costs.

    Only hidden cells whose value is known have a weight. It undoes the scaling: otherwise a series
    whose peak was hidden, and whose observed range is therefore small, would swamp the loss.
    """

    windows: Windows
    clean: Float[ArrayLike, "window time"]
    weights: Float[ArrayLike, "window time"]


def _compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Jits a function whose last argument is the settings."""
    jitted = jax.jit(kernel, static_argnames="settings")
    return functools.wraps(kernel)(lambda *args: jitted(*args[:-1], settings=args[-1].traced))


@_compiled
def draw(series: ArrayLike, settings: Autoencoder) -> Array:
    """The representation at the settings' size: `(window, size, size)` or `(window, size)`."""
    image = settings.representation.draw(series, settings)
    if set(image.shape[1:]) == {settings.size}:
        return image
    resize = transforms.resize_image if image.ndim == 3 else transforms.resize_series
    return resize(image, size=settings.size)


def _touched(cells: ArrayLike, image: Array, settings: Autoencoder) -> Array:
    """How much of each pixel depends on the marked cells."""
    share = jnp.asarray(cells, jnp.float32)
    if settings.overhang:
        vectors = transforms.delay_embed(share, dimension=settings.dimension, delay=settings.delay)
        share = vectors.mean(axis=-2)
    share = transforms.resize_series(share, size=settings.size)
    return share if image.ndim == 2 else (share[:, :, None] + share[:, None, :]) / 2


def _channels(windows: Windows, settings: Autoencoder) -> tuple[Array, Array]:
    """The network's input, and the unit of its output."""
    series = jnp.asarray(windows.shown)
    image = draw(series, settings)
    channels, unit = [image], jnp.ones_like(image)
    if settings.mask:
        channels.append(_touched(windows.hidden, image, settings))
    if settings.curvature:
        bend = jnp.pad(jnp.diff(series, n=2), [(0, 0), (1, 1)])
        _, change = jax.jvp(lambda x: draw(x, settings), [series], [bend])
        unit *= jnp.sqrt(jnp.mean(change**2, range(1, image.ndim), keepdims=True) + 1e-8)
        channels.append(change / unit)
    return jnp.stack(channels, axis=-1), unit


@_compiled
def initialize(key: PRNGKeyArray, windows: Windows, settings: Autoencoder) -> Params:
    """Random weights for the settings' network."""
    return settings.module.init(key, _channels(windows, settings)[0])


@_compiled
def denoise(params: Params, windows: Windows, settings: Autoencoder) -> Array:
    """The restored images."""
    channels, unit = _channels(windows, settings)
    output = jnp.asarray(settings.module.apply(params, channels))
    if output.shape != (*unit.shape, 1):
        raise ValueError(
            f"The network turned {channels.shape} into {output.shape}. "
            "It must keep the shape, and return one channel."
        )
    return channels[..., 0] + unit * output[..., 0] if settings.residual else output[..., 0]


@_compiled
def read(images: ArrayLike, windows: Windows, settings: Autoencoder) -> Array:
    """The series that the images' whole rows point to."""
    reader = functools.partial(read_rows, lambda x: draw(x[None], settings)[0])
    hidden = jnp.asarray(windows.hidden, jnp.float32)
    return jax.vmap(reader)(jnp.asarray(images), jnp.asarray(windows.lines), hidden)


@dataclasses.dataclass(frozen=True)
class Loss:
    """The mean squared error that the settings ask for. Equal settings share a compilation."""

    settings: Autoencoder

    def __call__(self, params: Params, lesson: Lesson, key: PRNGKeyArray) -> Array:
        settings = self.settings
        images = denoise(params, lesson.windows, settings)
        if settings.series_loss:
            errors = read(images, lesson.windows, settings) - lesson.clean
            weights = jnp.asarray(lesson.weights)
        else:
            errors, weights = images - draw(lesson.clean, settings), jnp.ones_like(images)
            if settings.residual:
                weights = _touched(lesson.weights, images, settings) > 0
        return jnp.sum(weights * errors**2) / jnp.maximum(jnp.sum(weights > 0), 1)
