"""Two ways to condition a Gaussian on a circle on its observed cells.

With Q the precision, the conditional mean minimises x'Qx over the hidden cells, and conjugate
gradients find it. They are slow where few cells are observed, but then the covariance among those
is a small matrix, which is solved directly.
"""

from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, iterate_while_active, namespace, solve_positive_definite
from tsjax.imputers.default.experts.common import select
from tsjax.imputers.default.window import distances_to_readings, masked_mean

from .circulant import CircleMask, Circles, Operator, linear_filter
from .settings import SETTINGS


class _State(NamedTuple):
    """The state of preconditioned conjugate gradients. The last two have one value per system."""

    solution: Array
    residual: Array
    direction: Array
    residual_norm: Array  # r'Mr, for the residual r and the preconditioner M.
    active: Array  # False once the system has converged.


def conjugate_gradients(
    precision: Operator,
    gap_spectrum: Float[Array, "... frequency"],
    start: Circles,
    hidden: CircleMask,
    linear_term: Circles,
    *,
    length: int,
    steps: int,
    joint: bool,
) -> Circles:
    """Returns the x that minimises x'Qx / 2 - b'x over the hidden cells.

    Each system stops by itself, so that no series' result depends on another's.

    Args:
        precision: The product with Q.
        gap_spectrum: About the spectrum of a hidden stretch, for the preconditioner.
        start: The readings, and where to start in the hidden cells.
        hidden: The cells to solve for.
        linear_term: b.
        length: The length of the series, without the circle's padding.
        steps: The most steps to take.
        joint: Whether a series is one system. Otherwise each of its channels is.
    """
    xp = namespace(start)
    precondition = _preconditioner(gap_spectrum, hidden, length)
    hidden = hidden.astype(start.dtype)

    def dot(first: Circles, second: Circles) -> Array:
        products = xp.einsum("sct,sct->sc", first, second)[..., None]
        return products.sum(axis=1, keepdims=True) if joint else products

    min_decrease = SETTINGS.tolerance * dot(hidden, hidden)

    def advance(state: _State) -> _State:
        product = precision(state.direction) * hidden
        step = state.active * state.residual_norm / (dot(state.direction, product) + 1e-12)
        residual = state.residual - step * product
        preconditioned = precondition(residual)
        residual_norm = dot(residual, preconditioned)
        active = step * state.residual_norm > min_decrease
        momentum = active * residual_norm / (state.residual_norm + 1e-12)
        return _State(
            solution=state.solution + step * state.direction,
            residual=residual,
            direction=preconditioned + momentum * state.direction,
            residual_norm=residual_norm,
            active=active,
        )

    residual = (linear_term - precision(start)) * hidden
    preconditioned = precondition(residual)
    initial = _State(
        solution=start,
        residual=residual,
        direction=preconditioned,
        residual_norm=dot(residual, preconditioned),
        active=min_decrease > 0,
    )
    return iterate_while_active(advance, initial, max_steps=steps).solution


def _preconditioner(
    spectrum: Float[Array, "... frequency"], hidden: CircleMask, length: int
) -> Operator:
    """Returns about the product with the covariance of the hidden cells, given the others.

    It is the process's covariance, with the power capped at what a long gap leaves uncertain, and
    scaled down in shorter gaps.
    """
    xp = namespace(hidden)
    size = hidden.shape[-1]
    gap_length = xp.minimum(distances_to_readings(~hidden).gap_length, length).astype(np.float32)
    mean_gap = masked_mean(gap_length[..., :length], hidden[..., :length])
    long_gap = (SETTINGS.long_gap_base + SETTINGS.long_gap_factor * mean_gap).astype(np.float32)
    capped = 1 / (1 / spectrum + (1 / spectrum).mean(axis=-1, keepdims=True) / long_gap**2)
    scale = xp.sqrt(xp.sqrt(xp.minimum(gap_length / long_gap, 1))) * hidden
    covariance = linear_filter(capped, size)
    return lambda residual: covariance(residual * scale) * scale


def can_solve_directly(channels: int, size: int) -> bool:
    """Returns whether the covariances of all pairs of channels, at all lags, are few enough."""
    return channels**2 * size < SETTINGS.direct_max_covariances


def has_few_readings(hidden: CircleMask, length: int) -> Bool[Array, " series"]:
    """Returns for which series `kriging_weights` is quicker than `conjugate_gradients`."""
    cells = hidden.shape[1] * length
    limit = min(SETTINGS.direct_max_readings, SETTINGS.direct_max_observed_share * cells)
    return (~hidden).sum(axis=(1, 2)) < limit


def kriging_weights(
    covariance: Float[Array, "channel channel lag"], values: Circles, hidden: CircleMask
) -> Circles:
    """Returns K_OO^-1 z_O on the observed cells O, and 0 on the hidden ones.

    The product of the covariance K with these weights is the conditional mean.
    """
    xp = namespace(values)
    series, channels, size = values.shape
    observed = ~hidden.reshape(series, -1)
    values = values.reshape(series, -1)
    readings = select(observed, bound=min(SETTINGS.direct_max_readings, channels * size))
    is_used = readings.is_used.astype(np.float32)

    # K_OO[i, j] is covariance[channel_i, channel_j, time_i - time_j]. With the lags laid out twice
    # none is negative, so its flat index is a sum of one part for i and one for j.
    flat = xp.concatenate([covariance, covariance], axis=-1).ravel()
    channel = readings.cells // size
    time = readings.cells % size
    row_part = channel * channels * 2 * size + time + size
    column_part = channel * 2 * size - time
    matrix = xp.take(flat, row_part[:, :, None] + column_part[:, None, :])

    # Add jitter, and give a spare slot a row of the identity.
    diagonal = 1 - is_used + 1e-4 * xp.einsum("stt->st", matrix)
    matrix = matrix * is_used[:, :, None] * is_used[:, None, :]
    matrix = matrix + np.eye(is_used.shape[1], dtype=np.float32) * diagonal[:, None, :]
    weights = solve_positive_definite(matrix, readings.gather(values) * is_used)
    return (readings.scatter(weights) * observed).reshape(series, channels, size)
