"""What an autoencoder sees of a series, and the ways back. Series here are scaled to [0, 1]."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from tsjax import transforms
from tsjax._arrays import namespace, pixel_type
from tsjax.errors import InputError

from .reading import read_by_regression

_UNIT = transforms.Scale(0.0, 1.0)


@dataclasses.dataclass(frozen=True)
class Representation:
    """A way to show series to a network.

    Attributes:
        draw: Takes `(batch, time)` and the `Autoencoder` settings to a batch of images or of
            series, with or without an axis of channels. It must trace under `jit`. Each axis but
            the channels' is resized to `settings.size`.
        invert: Takes such images with any channels last, the series with NaN in their gaps, and
            the settings, back to series. Without one, `read_rows` follows the gradient of `draw`.
        embedded: Whether a row stands for a delay vector rather than for one time; a tuple says
            so for each channel.
        axes: What each axis after the batch is: "time", "channel", or any other name for a side of
            the image that is not time, as in `("scale", "time")`. By default the axes that grow
            with the series are time, and one that does not holds channels.
        jittable: Whether `invert` is pure JAX, and so runs on the device. If not, it is given
            NumPy's arrays, unless you trace the call yourself.
        ignores: Settings that do not change it, so that an ablation over them can be refused.
    """

    draw: Callable[[Any, Any], Any]
    invert: Callable[[Any, Any, Any], Any] | None = None
    embedded: bool | tuple[bool, ...] = False
    axes: tuple[str, ...] | None = dataclasses.field(default=None, kw_only=True)
    jittable: bool = dataclasses.field(default=False, kw_only=True)
    ignores: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.axes is not None:
            object.__setattr__(self, "axes", tuple(self.axes))  # jit must hash them.

    @property
    def embeddings(self) -> tuple[bool, ...]:
        """`embedded` as a tuple, with one entry for each channel or one for all."""
        return self.embedded if isinstance(self.embedded, tuple) else (self.embedded,)

    def images(
        self, series: Float[Array, "batch time"], settings: Any
    ) -> Float[Array, "batch *space channel"]:
        """Returns what `draw` gives, at the settings' size and with an axis of channels last."""
        drawn = jnp.asarray(self.draw(series, settings), pixel_type())
        axes = self._axes(series.shape[-1], settings)
        if len(axes) != drawn.ndim - 1 or len(axes) - ("channel" in axes) not in (1, 2):
            raise InputError(
                f"The representation drew shape {drawn.shape}, with the axes {axes}. After the "
                'batch it needs one or two sides and at most one "channel", named in axes=.'
            )
        if "channel" in axes:
            drawn = jnp.moveaxis(drawn, 1 + axes.index("channel"), 1)
        else:
            drawn = drawn[:, None]
        resize = transforms.resize_image if drawn.ndim == 4 else transforms.resize_series
        return jnp.moveaxis(resize(drawn, size=settings.size), 1, -1)

    def sides(self, length: int, settings: Any) -> tuple[str, ...]:
        """Returns the names of the axes of space in `images`."""
        return tuple(axis for axis in self._axes(length, settings) if axis != "channel")

    def drawn_shape(self, length: int, settings: Any) -> tuple[int, ...]:
        """Returns the shape that `draw` gives to one series of that length."""
        series = jax.ShapeDtypeStruct((1, length), pixel_type())
        return jax.eval_shape(lambda x: jnp.asarray(self.draw(x, settings)), series).shape[1:]

    def _axes(self, length: int, settings: Any) -> tuple[str, ...]:
        """Returns the declared axes, or else infers them from which sides grow with the length."""
        if self.axes is not None:
            return self.axes
        shape, longer = (self.drawn_shape(n, settings) for n in (length, 2 * length))
        is_time = [side != other for side, other in zip(shape, longer, strict=True)]
        if not any(is_time):  # It has resized its own image, which is square or else long.
            time = max(shape, key=lambda side: (shape.count(side), side), default=0)
            is_time = [side == time for side in shape]
        return tuple("time" if grows else "channel" for grows in is_time)


def stack(*parts: Representation) -> Representation:
    """Returns one representation with each part as a channel. Its inverse is the mean of theirs."""
    inverses = {channel: part.invert for channel, part in enumerate(parts) if part.invert}

    def draw(series: Array, settings: Any) -> Array:
        images = [part.images(series, settings) for part in parts]
        sides = {part.sides(series.shape[-1], settings) for part in parts}
        if len(sides) > 1 or any(image.shape[-1] > 1 for image in images):
            raise InputError("Stack only images with images, or series with series, one each.")
        return jnp.concatenate(images, axis=-1)

    def invert(images: Array, gappy: Array, settings: Any) -> Array:
        series = [back(images[..., channel], gappy, settings) for channel, back in inverses.items()]
        return namespace(series).stack(series).mean(axis=0)

    declared = next((part.axes for part in parts if part.axes), None)
    return Representation(
        draw,
        invert if inverses else None,
        embedded=tuple(any(part.embeddings) for part in parts),
        axes=(*(axis for axis in declared if axis != "channel"), "channel") if declared else None,
        ignores=tuple(name for name in parts[0].ignores if all(name in p.ignores for p in parts)),
        jittable=all(part.jittable for part in parts if part.invert),
    )


# On the paper's [-1, 1] a Gramian field loses the sign of the series, so these use [0, 1].


def _gasf(series: Array, settings: Any) -> Array:
    return transforms.gasf(series, size=settings.size, span=(0, 1), scale=_UNIT, reduce="image")


def _inverse_gasf(images: Array, gappy: Array, settings: Any) -> Array:
    return transforms.inverse_gasf(images, _UNIT, span=(0, 1), length=gappy.shape[-1])


def _gadf(series: Array, settings: Any) -> Array:
    return transforms.gadf(series, size=settings.size, span=(0, 1), scale=_UNIT, reduce="image")


def _inverse_gadf(images: Array, gappy: Array, settings: Any) -> Array:
    return transforms.inverse_gadf(images, gappy, _UNIT, span=(0, 1))


def _rp(series: Array, settings: Any) -> Array:
    """Returns the recurrence plot, scaled to [0, 1]."""
    distances = transforms.recurrence_plot(
        series, size=settings.size, dimension=settings.dimension, delay=settings.delay
    )
    return distances / settings.dimension**0.5  # The largest that they can be.


def _inverse_rp(images: Array, gappy: Array, settings: Any) -> Array:
    return transforms.inverse_recurrence_plot(
        images, gappy, dimension=settings.dimension, delay=settings.delay
    )


def _mtf(series: Array, settings: Any) -> Array:
    return transforms.mtf(series, bins=settings.bins, size=settings.size)


def _raw(series: Array, settings: Any) -> Array:
    return series


def _inverse_raw(series: Array, gappy: Array, settings: Any) -> Array:
    return transforms.restore_length(series, length=gappy.shape[-1])


_image = functools.partial(Representation, axes=("time", "time"), jittable=True)
_EMBEDDING, _BINS = ("dimension", "delay"), ("bins",)
REPRESENTATIONS = {
    "gasf": _image(_gasf, _inverse_gasf, ignores=_EMBEDDING + _BINS),
    "gadf": _image(_gadf, _inverse_gadf, ignores=_EMBEDDING + _BINS),
    "rp": _image(_rp, _inverse_rp, embedded=True, ignores=_BINS),
    "mtf": _image(_mtf, read_by_regression, ignores=_EMBEDDING),
    "raw": _image(_raw, _inverse_raw, axes=("time",), ignores=_EMBEDDING + _BINS),
}
"""The representations that `rep=` and `--rep` can name.

To add one, write its `draw` and any `invert` in a new file in `tsjax/transforms/`, and enter it
here.
"""
