"""What an autoencoder sees of a series, and the ways back. Series here are scaled to [0, 1]."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from tsjax import transforms

_UNIT = transforms.Scale(0.0, 1.0)


@dataclasses.dataclass(frozen=True)
class Representation:
    """A way to show series to a network.

    Attributes:
        draw: Takes `(batch, time)` and the `Autoencoder` settings to `(batch, row, column)`, or to
            `(batch, time)`. It must trace under `jit`. Its result is resized to `settings.size`.
        invert: Takes such images, the series with NaN in their gaps, and the settings, all on the
            host, back to series. Without one, `read_rows` finds the way back by least squares.
        embedded: Whether a row stands for a delay vector rather than for one time.
    """

    draw: Callable[[Any, Any], Any]
    invert: Callable[[Any, Any, Any], Any] | None = None
    embedded: bool = False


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
