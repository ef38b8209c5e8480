"""What an autoencoder sees of a series, and the ways back. Series here are scaled to [0, 1]."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax import transforms
from tsjax._arrays import namespace, pixel_type
from tsjax.errors import InputError

_UNIT = transforms.Scale(0.0, 1.0)
_MOST_CHANNELS = 8  # Of a result with two axes. A longer axis is a side of an image.


@dataclasses.dataclass(frozen=True)
class Representation:
    """A way to show series to a network.

    Attributes:
        draw: Takes `(batch, time)` and the `Autoencoder` settings to `(batch, row, column)` or
            `(batch, time)`, with or without an axis of channels. It must trace under `jit`. Its
            result is resized to `settings.size`.
        invert: Takes such images with any channels last, the series with NaN in their gaps, and
            the settings, all on the host, back to series. Without one, `read_rows` follows the
            gradient of `draw`.
        embedded: Whether a row stands for a delay vector rather than for one time; a tuple says
            so for each channel.
    """

    draw: Callable[[Any, Any], Any]
    invert: Callable[[Any, Any, Any], Any] | None = None
    embedded: bool | tuple[bool, ...] = False

    @property
    def embeddings(self) -> tuple[bool, ...]:
        """`embedded` as a tuple, with one entry for each channel or one for all."""
        return self.embedded if isinstance(self.embedded, tuple) else (self.embedded,)

    def images(self, series: Any, settings: Any) -> Float[Array, "batch *space channel"]:
        """What `draw` gives, at the settings' size and with an axis of channels last."""
        xp = namespace(series)
        drawn = _channels_last(xp.asarray(self.draw(series, settings), pixel_type()))
        if set(drawn.shape[1:-1]) == {settings.size}:
            return drawn
        resize = transforms.resize_image if drawn.ndim == 4 else transforms.resize_series
        return xp.moveaxis(resize(xp.moveaxis(drawn, -1, 1), size=settings.size), 1, -1)


def _channels_last(drawn: Array) -> Array:
    """Takes the shortest axis for the channels, unless every axis can be one of space."""
    sides = drawn.shape[1:]
    if not 1 <= len(sides) <= 3:
        raise InputError(
            f"The representation drew shape {drawn.shape}. It must give (batch, row, column) or "
            "(batch, time), with or without an axis of channels."
        )
    if len(sides) < 3 and (min(sides) == max(sides) or min(sides) > _MOST_CHANNELS):
        return drawn[..., None]
    if len(sides) == 3 and sides[0] == sides[1]:  # A square image may have any number.
        return drawn
    return namespace(drawn).moveaxis(drawn, -1 - sides[::-1].index(min(sides)), -1)


def stack(*parts: Representation) -> Representation:
    """One representation with each part as a channel. Its inverse is the mean of theirs."""

    def draw(series: Any, settings: Any) -> Array:
        images = [part.images(series, settings) for part in parts]
        if {image.shape for image in images} != {(*images[0].shape[:-1], 1)}:
            raise InputError("Stack only images with images, or series with series, one each.")
        return namespace(*images).concatenate(images, axis=-1)

    def invert(images: Any, gappy: Any, settings: Any) -> np.ndarray:
        inverses = [(c, part.invert) for c, part in enumerate(parts) if part.invert]
        return np.mean([back(images[..., c], gappy, settings) for c, back in inverses], axis=0)

    invertible = any(part.invert for part in parts)
    embedded = tuple(any(part.embeddings) for part in parts)
    return Representation(draw, invert if invertible else None, embedded)


def read_by_regression(images: np.ndarray, gappy: np.ndarray, settings: Any) -> np.ndarray:
    """An inverse for any image whose rows and columns stand for times, with no need of a gradient.

    In each series, a regression learns the observed values from the `settings.bins` main directions
    of their rows and columns, and reads the others from theirs. A Markov field has no more
    directions than that, and its rows tell only the bin, so a clean one gives each bin's mean. More
    directions would let the regression interpolate the observed values, whatever the image held.
    """
    pixels = np.concatenate([images, images.swapaxes(1, 2)], axis=2).astype(float)
    rows = pixels.reshape(*images.shape[:2], -1)
    rows -= rows.mean(axis=1, keepdims=True)
    strengths, directions = np.linalg.eigh(rows @ rows.mT)
    directions = directions * np.sqrt(strengths.clip(0))[:, None]
    terms = transforms.restore_length(directions.mT[:, -settings.bins :], length=gappy.shape[-1])
    seen = ~np.isnan(gappy)[:, None]
    weights = seen / np.maximum(seen.sum(axis=-1, keepdims=True), 1)
    values = np.nan_to_num(gappy)[:, None]
    level, terms = values @ weights.mT, terms - terms @ weights.mT
    system = (weights * terms) @ terms.mT
    penalty = 1e-3 * np.trace(system, axis1=1, axis2=2)[:, None, None] + 1e-12
    system += penalty * np.eye(terms.shape[1])
    slopes = np.linalg.solve(system, (weights * terms) @ (values - level).mT)
    return np.clip(level + slopes.mT @ terms, 0, 1)[:, 0]


def _field(transform: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    # On the paper's [-1, 1] a field loses the sign of the series.
    return lambda x, s: transform(x, size=s.size, span=(0, 1), scale=_UNIT, reduce="image")


def _draw_distances(x: Any, settings: Any) -> Any:
    embedding = {"dimension": settings.dimension, "delay": settings.delay}
    return transforms.recurrence_plot(x, size=settings.size, **embedding) / settings.dimension**0.5


REPRESENTATIONS = {
    "gasf": Representation(
        _field(transforms.gasf),
        lambda image, x, _: transforms.inverse_gasf(image, _UNIT, span=(0, 1), length=x.shape[-1]),
    ),
    "gadf": Representation(
        _field(transforms.gadf),
        lambda image, x, _: transforms.inverse_gadf(image, x, _UNIT, span=(0, 1)),
    ),
    "rp": Representation(
        _draw_distances,
        lambda image, x, s: transforms.inverse_recurrence_plot(
            image, x, dimension=s.dimension, delay=s.delay
        ),
        embedded=True,
    ),
    "mtf": Representation(
        lambda x, s: transforms.mtf(x, bins=s.bins, size=s.size), read_by_regression
    ),
    "raw": Representation(
        lambda x, _: x,
        lambda image, x, _: transforms.restore_length(image, length=x.shape[-1]),
    ),
}


def read_rows(draw: Callable[[Array], Array], image: Array, guess: Array, hidden: Array) -> Array:
    """Moves the hidden values of one series so that `draw` of it comes nearest to `image`.

    This is one Gauss-Newton step from `guess`. Every pixel that depends on a value has a say in it:
    in a GASF or a recurrence plot, its whole row and column. It is linear in `image`, so a network
    can train through it.
    """
    drawn, push = jax.linearize(lambda move: draw(guess + hidden * move), jnp.zeros_like(guess))
    pull = jax.linear_transpose(push, guess)
    # The image may not fix everything: a recurrence plot of hidden values has no offset.
    probe = jnp.cos(jnp.arange(len(guess)) ** 2.0)
    damping = 0.01 * jnp.sum(push(probe) ** 2) / jnp.maximum(hidden.sum(), 1) + 1e-9

    def normal(move: Array) -> Array:
        return pull(push(move))[0] + damping * move

    move, _ = jax.scipy.sparse.linalg.cg(normal, pull(image - drawn)[0], maxiter=6)
    return guess + hidden * move
