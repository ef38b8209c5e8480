"""Makes a Gaussian from a window's neighbours, and conditions it on the window's readings.

The mean m is a kernel regression: at each time, a neighbour is weighted by how well it matches the
readings nearby. The covariance K is the neighbours' own, tapered with the lag, plus that of an
autoregression. With H the hidden cells and O the observed ones, the estimate is

    m_H + K_HO K_OO^-1 (z - m)_O
"""

import functools

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace, solve_positive_definite
from tsjax.imputers.default.experts.common import whitening_matrix

from .settings import SETTINGS, Matching


def fit_prior(windows: Float[np.ndarray, "window time"]) -> Float[np.ndarray, "time time"]:
    """Returns the covariance, over one window, of a stationary autoregression fitted to these."""
    centred = (windows - windows.mean()).astype(float)
    root = np.linalg.inv(whitening_matrix(centred.T @ centred / len(centred)))
    return (root @ root.T).astype(np.float32)


def condition(
    neighbours: Float[Array, "window neighbour time"],
    windows: Float[Array, "window time"],
    observed: Bool[Array, "window time"],
    *,
    prior: Float[Array, "time time"],
    matching: Matching,
) -> Float[Array, "window 2 time"]:
    """Returns each cell's mean, and the neighbours' variance there. A reading's mean is m."""
    xp = namespace(windows)
    width = windows.shape[-1]
    _, taper = _lag_kernels(width, matching)
    observed = observed.astype(np.float32)
    cell_weights = (observed + 1e-3) / (observed + 1e-3).sum(axis=1, keepdims=True)
    differences = neighbours - windows[:, None]
    if matching.level_invariance:
        level_difference = differences @ cell_weights[..., None]
        differences = differences - matching.level_invariance * level_difference
    offset, covariance = _weighted_moments(differences, cell_weights, matching)  # m - z, and K.

    variance = xp.einsum("wtt->wt", covariance)
    misfit = (cell_weights * offset**2).sum(axis=1)
    overall = (misfit + variance.mean(axis=1))[:, None] / 2 + 1e-9
    local = SETTINGS.local_variance_weight * (variance @ taper) / taper.sum(axis=0)
    local = local + SETTINGS.overall_variance_weight * overall
    scale = xp.sqrt(matching.prior_scale * local / xp.diagonal(prior).mean() + 1e-3)
    covariance = covariance * (matching.taper_floor + taper)
    covariance = covariance + scale[:, :, None] * prior * scale[:, None, :]

    # K_OO with jitter. A hidden cell gets a row of the identity, so all systems have one size.
    diagonal = 1 - observed + 1e-5 * xp.einsum("wtt->wt", covariance)
    among_observed = covariance * observed[:, :, None] * observed[:, None, :]
    among_observed = among_observed + np.eye(width, dtype=np.float32) * diagonal[:, None, :]
    weights = solve_positive_definite(among_observed, offset * observed)
    correction = (covariance @ weights[..., None])[..., 0]
    mean = windows + offset - correction * (1 - observed)
    # Neighbours can agree at one time by chance, so the variance there has a floor.
    return xp.stack([mean, variance + overall / 10], axis=1)


def _weighted_moments(
    differences: Float[Array, "window neighbour time"],
    cell_weights: Float[Array, "window time"],
    matching: Matching,
) -> tuple[Float[Array, "window time"], Float[Array, "window time time"]]:
    """Returns the mean and covariance over the neighbours, weighted by their match at each time."""
    xp = namespace(differences)
    cell_weights = cell_weights[:, None]
    nearby, _ = _lag_kernels(differences.shape[-1], matching)
    squares = cell_weights * differences**2
    whole = squares.sum(axis=2, keepdims=True) * SETTINGS.whole_distance_weight + 1e-9
    distance = squares @ nearby / (cell_weights @ nearby) + whole
    log_distance = xp.log(distance / distance.min(axis=1, keepdims=True))

    weights = xp.exp(-matching.distance_power * log_distance)
    mean = xp.einsum("wnt,wnt->wt", weights, differences) / weights.sum(axis=1)
    # The weights differ between times. With their roots on both sides, the result is a covariance.
    roots = xp.exp(-SETTINGS.covariance_distance_power / 2 * log_distance)
    roots = roots * xp.einsum("wnt,wnt->wt", roots, roots)[:, None] ** -0.5
    deviations = (differences - mean[:, None]) * roots
    return mean, deviations.swapaxes(1, 2) @ deviations


@functools.lru_cache(maxsize=8)
def _lag_kernels(
    width: int, matching: Matching
) -> tuple[Float[np.ndarray, "time time"], Float[np.ndarray, "time time"]]:
    """Returns the exponential kernel over which a match is judged, and the Gaussian taper."""
    lag = np.abs(np.subtract.outer(np.arange(width), np.arange(width))) / width
    nearby = np.exp(-lag / matching.match_width)
    taper = np.exp(-0.5 * (lag / matching.taper_width) ** 2)
    return nearby.astype(np.float32), taper.astype(np.float32)
