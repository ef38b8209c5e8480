"""From windows to images, through the network, and back to series. Every function is pure."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float, PRNGKeyArray

from tsjax import transforms
from tsjax._arrays import namespace, pixel_type
from tsjax._devices import is_traced
from tsjax.errors import InputError
from tsjax.networks.calling import activation_bytes
from tsjax.training import Variables

from .reading import read_rows
from .settings import Autoencoder, compiled
from .windows import Windows

type Cells = Float[Array, "window channel time"]
type Images = Float[
    Array, "window *space layer"
]  # A layer for each channel of each channel's image.


_TYPICAL_ERROR = 0.1  # Of a pixel. A head for the variance starts there, and so has less far to go.


class NetworkInput(NamedTuple):
    """What the network is given."""

    images: Images
    extras: list[Images]  # Any mask and curvature.
    unit: Float[Array, "window *one layer"] | None  # Of the network's output, with curvature.

    def joined(self) -> Images:
        """Returns all the layers as one array."""
        return jnp.concatenate([self.images, *self.extras], axis=-1)


class Denoised(NamedTuple):
    """What the network makes of it."""

    images: Images
    variance: Images | None  # Of each pixel's error, if the network has a head for that.


def draw(series: Cells, settings: Autoencoder) -> Images:
    """Returns the representation of each channel, at the settings' size."""
    images = settings.representation.images(series.reshape(-1, series.shape[-1]), settings)
    return _channels_to_layers(images, series.shape[1])


def _channels_to_layers(images: Array, channels: int) -> Images:
    return rearrange(images, "(window channel) ... k -> window ... (channel k)", channel=channels)


def _layers_to_channels(images: Images, channels: int) -> Array:
    return rearrange(images, "window ... (channel k) -> (window channel) ... k", channel=channels)


def pixel_shares(marked: Cells, settings: Autoencoder) -> Images:
    """Returns, for each pixel, the mean of `marked` over the times that it depends on.

    A channel has one layer, or one for each layer of its image if they differ in their embedding.
    """
    representation, length = settings.representation, marked.shape[-1]
    rows, sides = marked.reshape(-1, length).astype(float), representation.sides(length, settings)

    def along_time(embedded: bool) -> Float[Array, "row size"]:
        shares = rows
        if embedded and settings.embedding_span:
            vectors = transforms.delay_embed(
                rows, dimension=settings.dimension, delay=settings.delay
            )
            shares = vectors.mean(axis=-2)
        return transforms.resize_series(shares, size=settings.size)

    shares = jnp.stack([along_time(embedded) for embedded in representation.embeddings], axis=-1)
    by_side = [shares] if len(sides) == 1 else [shares[:, :, None], shares[:, None, :]]
    by_time = [share for side, share in zip(sides, by_side, strict=True) if side == "time"]
    by_time = by_time or [by_side[0].mean(axis=1, keepdims=True)]  # Then all depend on all.
    shape = (len(rows), *[settings.size] * len(sides), shares.shape[-1])
    images = jnp.broadcast_to(sum(by_time) / len(by_time), shape)
    return _channels_to_layers(images, marked.shape[1])


def layer_shares(marked: Cells, images: Images, settings: Autoencoder) -> Images:
    """Returns `pixel_shares`, repeated for each layer of the images."""
    shares = pixel_shares(marked, settings)
    return jnp.repeat(shares, images.shape[-1] // shares.shape[-1], axis=-1)


@compiled
def mean_by_time(images: Images, like: Cells, settings: Autoencoder) -> Cells:
    """Returns, for each time, the mean of the pixels that depend on it, or of all if none does."""
    _, summed = jax.vjp(lambda marked: layer_shares(marked, images, settings), jnp.ones(like.shape))
    (total,), (count,) = summed(images), summed(jnp.ones_like(images))
    overall = total.sum(axis=-1, keepdims=True) / count.sum(axis=-1, keepdims=True)
    return jnp.where(count > 0, total / jnp.where(count > 0, count, 1), overall)


@compiled
def network_input(windows: Windows, settings: Autoencoder) -> NetworkInput:
    """Returns the windows' images, with the mask and the curvature if the settings ask for them."""
    extras = [pixel_shares(windows.hidden, settings)] if settings.mask else []
    if not settings.curvature:
        return NetworkInput(draw(windows.shown, settings), extras, None)
    bend = jnp.pad(jnp.diff(windows.shown, n=2), [(0, 0), (0, 0), (1, 1)])
    images, change = jax.jvp(lambda x: draw(x, settings), [windows.shown], [bend])
    space = range(1, change.ndim - 1)
    unit = jnp.sqrt(jnp.mean(change**2, space, keepdims=True) + 1e-8)
    return NetworkInput(images, [*extras, change / unit], unit)


@functools.lru_cache(64)
def _input_shapes(channels: int, length: int, settings: Autoencoder) -> NetworkInput:
    """Returns the shapes of the network's input for one window, without computing it."""
    values = jax.ShapeDtypeStruct((1, channels, length), pixel_type())
    windows: Any = (values, values, jax.ShapeDtypeStruct(values.shape, bool))
    return jax.eval_shape(lambda parts: network_input(Windows(*parts), settings), windows)


def initialize(key: PRNGKeyArray, channels: int, length: int, settings: Autoencoder) -> Variables:
    """Returns the network's first weights, for windows of so many channels and points."""
    given = _input_shapes(channels, length, settings.traced)
    shape = jax.eval_shape(NetworkInput.joined, given).shape
    return settings.network_for(given.images.shape[-1]).initialize(key, shape)


def has_variance(params: Variables, channels: int, length: int, settings: Autoencoder) -> bool:
    """Whether the network has a head for the variance."""
    given = _input_shapes(channels, length, settings.traced)
    return jax.eval_shape(lambda x: denoise(params, x, settings), given).variance is not None


def window_bytes(channels: int, length: int, settings: Autoencoder) -> int:
    """Estimates the memory that one window needs on its way through the network."""
    sides = settings.representation.sides(length, settings)
    return activation_bytes((*[settings.size] * len(sides), channels)) + 64 * channels * length


def interpret(output: Any, given: NetworkInput, settings: Autoencoder) -> Denoised:
    """Returns the images that a network's output stands for.

    A head for the variance gives its logarithm: as the second of a pair, or as the second half of
    twice as many channels.
    """
    shape, layers = given.images.shape, given.images.shape[-1]
    if isinstance(output, tuple | list):
        output = jnp.concatenate(output, axis=-1)
    if output.shape not in (shape, (*shape[:-1], 2 * layers)):
        raise InputError(
            f"The network turned {given.joined().shape} into {output.shape}. It must keep the "
            f"shape, and return {layers} channel(s), as the images have, or {2 * layers} with a "
            "head for the variance."
        )
    output = output.astype(given.images.dtype)
    images, unit = output[..., :layers], given.unit if settings.residual else None
    if settings.residual:
        images = given.images + (images if unit is None else unit * images)
    if output.shape == shape:
        return Denoised(images, None)
    typical = _TYPICAL_ERROR if unit is None else unit
    return Denoised(images, typical**2 * jnp.exp(output[..., layers:].clip(-30, 30)))


@compiled
def denoise(variables: Variables, given: NetworkInput, settings: Autoencoder) -> Denoised:
    """Returns the network's restoration of the images, with its dropout off."""
    network = settings.network_for(given.images.shape[-1])
    return interpret(network.apply(variables, given.joined()), given, settings)


def read(images: Images, windows: Windows, settings: Autoencoder) -> Cells:
    """Returns the series that the images show."""
    if settings.reads_on_device or is_traced((images, windows)):
        return _read_on_device(images, windows, settings)
    images, windows = jax.device_get((images, windows))
    return jnp.asarray(_invert(images, windows, settings))


@compiled
def _read_on_device(images: Images, windows: Windows, settings: Autoencoder) -> Cells:
    """Does the work of `read` for a representation whose way back can be compiled."""
    if not settings.reads_rows:
        return _invert(images, windows, settings)
    # Each channel has its own layers, so each is a problem of its own.
    read_one = functools.partial(read_rows, lambda x: draw(x[None, None], settings)[0])
    shape = windows.lines.shape
    lines, hidden = (
        x.reshape(-1, shape[-1]).astype(float) for x in (windows.lines, windows.hidden)
    )
    return jax.vmap(read_one)(_layers_to_channels(images, shape[1]), lines, hidden).reshape(shape)


def _invert(images: Images, windows: Windows, settings: Autoencoder) -> Cells:
    """Returns the series by the representation's own inverse, with lines where that gives none."""
    invert, shape = settings.representation.invert, windows.lines.shape
    assert invert is not None
    xp = namespace(images)
    images = _layers_to_channels(images, shape[1])
    gappy = xp.where(windows.hidden, xp.nan, windows.lines).reshape(-1, shape[-1])
    series = invert(images[..., 0] if images.shape[-1] == 1 else images, gappy, settings)
    series = series.reshape(shape)
    return xp.where(xp.isnan(series), windows.lines, series)  # No pixel may depend on a time.
