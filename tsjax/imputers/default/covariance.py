"""Pure kernels: from a Gram matrix to a covariance that generalises, and conditioning on it.

A matrix here is `(channel, time, channel, time)`. Smooth series make these matrices span more
orders of magnitude than float32 holds, so run the kernels under `jax.enable_x64`.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float

Matrix = Float[Array, "channel time channel time"]
Filters = Float[Array, "channel time time"]

ORDER = 16  # Of the whitening autoregression.
COMPONENTS = 14
HEAD = 4


class Components(NamedTuple):
    """What a covariance is mixed from."""

    filters: Filters  # From `whitening`.
    views: Array  # From `views`; `COMPONENTS` weights apply to them.
    kernels: Float[Array, "kernel lag"]  # Stationary; each channel has a weight for each.


def _flat(matrix: Matrix) -> Array:
    return matrix.reshape(2 * (matrix.shape[0] * matrix.shape[1],))


def _inverse(matrix: Array) -> Array:
    return cho_solve((jnp.linalg.cholesky(matrix), True), jnp.eye(len(matrix)))


def _own_blocks(matrix: Matrix) -> Filters:
    return jnp.moveaxis(jnp.diagonal(matrix, axis1=0, axis2=2), -1, 0)


@jax.jit
def whitening(gram: Matrix) -> Filters:
    """For each channel, the triangular matrix that turns values into autoregressive innovations.

    Shrinking or tapering a smooth series' covariance would bury its faint high frequencies.
    Innovations have a flat spectrum, so there it does no such harm.
    """
    length = gram.shape[1]
    size = min(ORDER, length // 2) + 1
    time = jnp.arange(length)
    first = jnp.maximum(time - size + 1, 0)
    patch = time[: length - size + 1, None] + time[None, :size]
    tap = time[None, :] - first[:, None]

    def for_channel(own: Array) -> Array:
        lagged = own[patch[:, :, None], patch[:, None, :]].mean(axis=0)
        lagged = (lagged + lagged[::-1, ::-1]) / 2 + (1e-7 * lagged[0, 0] + 1e-9) * jnp.eye(size)
        filters = solve_triangular(jnp.linalg.cholesky(lagged), jnp.eye(size), lower=True)
        return jnp.where((tap >= 0) & (tap < size), filters[(time - first)[:, None], tap], 0)

    return jax.vmap(for_channel)(_own_blocks(gram))


def _transform(filters: Filters, matrix: Matrix) -> Matrix:
    return jnp.einsum("asbu,bvu->asbv", jnp.einsum("ast,atbu->asbu", filters, matrix), filters)


@jax.jit
def views(filters: Filters, gram: Matrix) -> Array:
    """The whitened Gram matrix as it is, averaged over small shifts, and over all shifts."""
    white = _transform(filters, gram)
    channels, length = white.shape[:2]
    padded = jnp.pad(white, ((0, 0), (3, 3), (0, 0), (3, 3)))
    shifted = sum(padded[:, s : s + length, :, s : s + length] for s in range(7)) / 7
    lag = jnp.arange(length)[:, None] - jnp.arange(length)[None, :] + length - 1
    by_lag = (
        jnp.zeros((2 * length - 1, channels, channels)).at[lag].add(white.transpose(1, 3, 0, 2))
    )
    return jnp.stack([white, shifted, by_lag[lag].transpose(2, 0, 3, 1) / length])


def _mixture(weights: Array, components: Components) -> Array:
    """The whitened covariance: a sum of tapered views and kernels, each positive semi-definite."""
    filters, (white, shifted, stationary), kernels = components
    channels, length = white.shape[:2]
    lag = (jnp.arange(length)[:, None] - jnp.arange(length)[None, :])[None, :, None, :]
    own = jnp.eye(channels)[:, None, :, None]
    near = {width: jnp.exp(-0.5 * (lag / width) ** 2) for width in (0.1, 2, 8, 32)}
    a, b, c, d, e, f, g, h, i, j, k, m, n, o = weights[:COMPONENTS]
    by_lag = weights[COMPONENTS:].reshape(channels, len(kernels)) @ kernels
    structural = (
        filters @ by_lag[:, jnp.abs(lag[0, :, 0])] @ filters.mT if len(kernels) else 0 * filters
    )
    # A window's first innovations hold its whole state, which channels may share far more closely
    # than later ones. Pooling over time would hide that, so with several channels they stand apart.
    early = jnp.arange(length) < (HEAD if channels > 1 else 0)
    head, body = (jnp.outer(part, part)[None, :, None, :] for part in (early, ~early))
    return _flat(
        white * (a + b * near[32] + c * near[8] + d * near[2] + n * head)
        + shifted * (e + f * near[8] + g * near[0.1] * own) * body
        + stationary * (h + i * own + j * near[32] + k * near[2]) * body
        + ((m * body + o * head + 1e-5) * (lag == 0) + structural[:, :, None, :]) * own
    )


@jax.jit
def likelihood_slopes(weights: Array, components: Components, held_out: Matrix) -> Array:
    """The two sides of the held-out likelihood's gradient for each weight, given whitened data.

    Multiplying the weights by the first over the second climbs the likelihood and keeps them
    positive.
    """
    covariance, pull_back = jax.vjp(lambda weights: _mixture(weights, components), weights)
    precision = _inverse(covariance)
    return jnp.stack([*pull_back(precision @ _flat(held_out) @ precision), *pull_back(precision)])


@jax.jit
def precision_matrix(weights: Array, components: Components) -> Array:
    """The mixture's flattened inverse, back in the series' own terms."""
    precision = _inverse(_mixture(weights, components)).reshape(components.views.shape[1:])
    return _flat(_transform(components.filters.mT, precision))


@jax.jit
def channel_covariances(weights: Array, components: Components) -> Filters:
    """Each channel's own covariance over time under the mixture."""
    own = _own_blocks(_mixture(weights, components).reshape(components.views.shape[1:]))
    half = solve_triangular(components.filters, own, lower=True)
    return solve_triangular(components.filters, half.mT, lower=True)


def condition(
    precision: Float[Array, "cell cell"],
    window: Float[Array, " cell"],
    noise: Float[Array, " cell"],
    *,
    most_hidden: int,
) -> Float[Array, "3 cell"]:
    """The mean, variance and a draw's deviation for the NaN cells of a zero-mean Gaussian window.

    It solves on the hidden cells alone, of which there must be at most `most_hidden`. An observed
    cell gets the mean and variance that the rest of the filled window gives it.
    """
    chex.assert_shape(precision, 2 * window.shape)
    hidden = jnp.isnan(window)
    known = jnp.where(hidden, 0, window)
    cells = jnp.argsort(~hidden)[:most_hidden]
    used = hidden[cells]
    identity = jnp.eye(most_hidden)
    inner = jnp.where(
        used[:, None] & used[None, :], precision[cells[:, None], cells[None, :]], identity
    )
    root = solve_triangular(jnp.linalg.cholesky(inner), identity, lower=True)
    filled = known.at[cells].add(-(root @ jnp.where(used, (known @ precision)[cells], 0)) @ root)
    own = jnp.diag(precision)
    variance = (1 / own).at[cells].set(jnp.where(used, (root**2).sum(axis=0), 1 / own[cells]))
    draw = jnp.zeros_like(known).at[cells].set(jnp.where(used, noise[cells], 0) @ root)
    return jnp.stack([jnp.where(hidden, filled, filled - filled @ precision / own), variance, draw])
