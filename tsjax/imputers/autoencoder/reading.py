"""Two ways from an image back to a series that need no inverse of the transform."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from tsjax import transforms


def read_rows(draw: Callable[[Array], Array], image: Array, guess: Array, hidden: Array) -> Array:
    """Moves the hidden values of one series so that `draw` of it comes nearest to `image`.

    This is one Gauss-Newton step from `guess`. Every pixel that depends on a value helps to set it:
    in a GASF or a recurrence plot, its whole row and column. It is linear in `image`, so a network
    can train through it.
    """
    drawn, push = jax.linearize(lambda move: draw(guess + hidden * move), jnp.zeros_like(guess))
    pull = jax.linear_transpose(push, guess)
    # The image may not fix everything: a recurrence plot of hidden values has no offset.
    typical = jnp.sum(push(probe(guess.shape)) ** 2) / jnp.maximum(hidden.sum(), 1)
    damping = 0.01 * typical + 1e-9

    def normal_equations(move: Array) -> Array:
        return pull(push(move))[0] + damping * move

    move, _ = jax.scipy.sparse.linalg.cg(normal_equations, pull(image - drawn)[0], maxiter=6)
    return guess + hidden * move


def probe(shape: tuple[int, ...]) -> Array:
    """Returns fixed values that look like noise, to test how a function responds to a change."""
    return jnp.broadcast_to(jnp.cos(jnp.arange(shape[-1]) ** 2.0), shape)


def read_by_regression(
    images: Float[Array, "batch size size"], gappy: Float[Array, "batch time"], settings: Any
) -> Float[Array, "batch time"]:
    """An inverse for any image whose rows and columns stand for times, with no need of a gradient.

    In each series, a regression learns the observed values from the `settings.bins` main directions
    of their rows and columns, and reads the others from theirs. A Markov field has no more
    directions than that, and its rows tell only the bin, so a clean one gives each bin's mean. More
    directions would let the regression interpolate the observed values, whatever the image held.
    """
    return _regress(images, gappy, settings.bins)


@functools.partial(jax.jit, static_argnums=2)
@jax.default_matmul_precision("highest")  # A GPU would round products to TF32.
def _regress(images: Array, gappy: Array, directions: int) -> Array:
    """Regresses each series on so many principal directions of its image's rows."""
    rows = jnp.concatenate([images, images.swapaxes(1, 2)], axis=2).reshape(*images.shape[:2], -1)
    rows -= rows.mean(axis=1, keepdims=True)
    strengths, vectors = jnp.linalg.eigh(rows @ rows.mT)
    leading = vectors.mT[:, -directions:] * jnp.sqrt(strengths[:, -directions:, None].clip(1e-20))
    terms = transforms.restore_length(leading, length=gappy.shape[-1])

    seen, values = ~jnp.isnan(gappy)[:, None], jnp.nan_to_num(gappy)[:, None]
    weights = seen / jnp.maximum(seen.sum(axis=-1, keepdims=True), 1)
    level, terms = values @ weights.mT, terms - terms @ weights.mT
    system = (weights * terms) @ terms.mT
    ridge = 1e-3 * jnp.trace(system, axis1=1, axis2=2)[:, None, None] + 1e-12
    system += ridge * jnp.eye(terms.shape[1])[None]
    slopes = jnp.linalg.solve(system, (weights * terms) @ (values - level).mT)
    return jnp.clip(level + slopes.mT @ terms, 0, 1)[:, 0]
