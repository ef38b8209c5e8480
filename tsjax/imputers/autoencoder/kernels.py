"""The autoencoder's pure part: from scaled windows of series through the network to a loss."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from tsjax import transforms
from tsjax.errors import InputError
from tsjax.networks import calling
from tsjax.training import Variables

from .representations import read_rows
from .settings import Autoencoder

Images = Float[Array, "window *space channel"]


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


def _compiled(kernel: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Jits a function whose last argument is the settings."""
    jitted = jax.jit(kernel, static_argnames="settings", **options)
    return functools.wraps(kernel)(lambda *args: jitted(*args[:-1], settings=args[-1].traced))


@_compiled
def draw(series: Float[ArrayLike, "window time"], settings: Autoencoder) -> Images:
    """The representation at the settings' size."""
    return settings.representation.images(series, settings)


@_compiled
def has_gradient(series: Float[ArrayLike, "window time"], settings: Autoencoder) -> Array:
    """Whether a small change in the series changes their images."""
    series = jnp.asarray(series)
    probe = jnp.cos(jnp.arange(series.size) ** 2.0).reshape(series.shape)
    return jnp.any(jax.jvp(lambda x: draw(x, settings), [series], [probe])[1] != 0)


def _touched(cells: ArrayLike, images: Images, settings: Autoencoder) -> Images:
    """How much of each pixel depends on the marked cells. Alike channels share one answer."""

    def of_rows(embedded: bool) -> Array:
        share = jnp.asarray(cells, float)
        if embedded and settings.overhang:
            embedding = {"dimension": settings.dimension, "delay": settings.delay}
            share = transforms.delay_embed(share, **embedding).mean(axis=-2)
        return transforms.resize_series(share, size=settings.size)

    share = jnp.stack([of_rows(e) for e in settings.representation.embeddings], axis=-1)
    return share if images.ndim == 3 else (share[:, :, None] + share[:, None, :]) / 2


class Extras(NamedTuple):
    """What a network may be given beside the images."""

    channels: list[Images]  # Any mask and curvature.
    unit: Array | None  # Of its output, with curvature.


@_compiled
def extras(windows: Windows, settings: Autoencoder) -> Extras:
    """The settings' mask and curvature."""
    series, channels, unit = jnp.asarray(windows.shown), [], None
    if settings.mask:
        channels.append(_touched(windows.hidden, draw(series, settings), settings))
    if settings.curvature:
        bend = jnp.pad(jnp.diff(series, n=2), [(0, 0), (1, 1)])
        _, change = jax.jvp(lambda x: draw(x, settings), [series], [bend])
        unit = jnp.sqrt(jnp.mean(change**2, range(1, change.ndim - 1), keepdims=True) + 1e-8)
        channels.append(change / unit)
    return Extras(channels, unit)


def _joined(images: Images, given: Extras) -> Images:
    return jnp.concatenate([images, *given.channels], axis=-1)


def _restored(images: Images, given: Extras, output: Array, settings: Autoencoder) -> Images:
    if output.shape != images.shape:
        raise InputError(
            f"The network turned {_joined(images, given).shape} into {output.shape}. It must keep "
            f"the shape, and return {images.shape[-1]} channel(s), as the representation has."
        )
    if not settings.residual:
        return output
    return images + (output if given.unit is None else given.unit * output)


def initial_variables(key: PRNGKeyArray, windows: Windows, settings: Autoencoder) -> Variables:
    """Random weights for the settings' network."""
    images = draw(windows.shown, settings)
    channels = _joined(images, extras(windows, settings))
    return calling.initialize(settings.module(images.shape[-1]), key, channels)


initialize = _compiled(initial_variables, compiler_options=calling.RUN_ONCE)


@_compiled
def denoise(variables: Variables, images: Images, given: Extras, settings: Autoencoder) -> Images:
    """The restored images. Their size is fixed, so series of every length share a compilation."""
    output = calling.apply(settings.module(images.shape[-1]), variables, _joined(images, given))
    return _restored(images, given, output, settings)


@_compiled
def read(images: Images, windows: Windows, settings: Autoencoder) -> Float[Array, "window time"]:
    """The series that the images' whole rows point to."""
    reader = functools.partial(read_rows, lambda x: draw(x[None], settings)[0])
    hidden = jnp.asarray(windows.hidden, jnp.float32)
    return jax.vmap(reader)(jnp.asarray(images), jnp.asarray(windows.lines), hidden)


def _mean_cost(
    cost: Callable[..., Array], restored: Array, clean: Array, weights: Array, hidden: Array
) -> Array:
    """The weighted mean of `cost`. Cells of no weight look right to it, so they cost nothing."""
    restored = jnp.where(weights > 0, restored, clean)
    wants_hidden = "hidden" in inspect.signature(cost).parameters
    costs = cost(restored, clean, hidden=hidden) if wants_hidden else cost(restored, clean)
    if costs.shape != clean.shape:
        return jnp.mean(costs)
    return jnp.sum(weights * costs) / jnp.maximum(jnp.sum(weights > 0), 1)


@dataclasses.dataclass(frozen=True)
class Loss:
    """The loss that the settings ask for. Equal settings share a compilation."""

    settings: Autoencoder

    def __call__(
        self, variables: Variables, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Any]:
        settings, windows = self.settings, lesson.windows
        images, given = draw(windows.shown, settings), extras(windows, settings)
        network, channels = settings.module(images.shape[-1]), _joined(images, given)
        output, statistics = calling.apply_in_training(network, variables, channels, key)
        restored = _restored(images, given, output, settings)
        if settings.series_loss:
            restored, clean = read(restored, windows, settings), lesson.clean
            weights, hidden = lesson.weights, windows.hidden
        else:
            clean = draw(lesson.clean, settings)
            weights = _touched(lesson.weights, clean, settings) > 0 if settings.residual else 1
            hidden = _touched(windows.hidden, clean, settings)
        cells = (jnp.asarray(part, float) for part in (clean, weights, hidden))
        cells = (jnp.broadcast_to(part, restored.shape) for part in cells)
        return _mean_cost(settings.cost, restored, *cells), statistics
