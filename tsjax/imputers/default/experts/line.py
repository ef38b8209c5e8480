"""The `line` expert: linear interpolation, with an error variance from the series' variogram.

The variogram is g(h) = E[(z[t + h] - z[t])^2] / 2. A cell that is a steps after one reading and b
steps before the next has the error variance

    2 (w g(a) + (1 - w) g(b) - w (1 - w) g(a + b)),   where w = b / (a + b).
"""

import dataclasses

import numpy as np
lazy from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.experts.common import Params
from tsjax.imputers.default.window import (
    NO_READING,
    Estimate,
    Window,
    distances_to_readings,
    interpolate,
    masked_mean,
    neighbours,
    position_in_gap,
)


@dataclasses.dataclass(frozen=True)
class LineSettings:
    """Variances are in standardised units."""

    lags: int = 16  # The variogram is measured at the lags 1, 2, 4, and so on.
    max_training_cells: int = 200_000
    # Where a lag has few pairs of readings, the variogram follows a prior. That starts here, and
    # doubles with the lag as a random walk's does, but by no more than `max_prior_rise`.
    first_prior: float = 0.3
    max_prior_rise: float = 0.5
    prior_pairs: float = 0.5  # The prior counts as so many pairs.
    # A noisy variogram could make the formula negative, so it keeps this share of its first terms.
    min_variance_share: float = 0.05
    # Without training, the variance is multiplied by 1 + this / (readings - 1), since a few
    # readings tell little of the size of a step.
    small_sample_inflation: float = 4


SETTINGS = LineSettings()


def fit(rng: np.random.Generator, train: Window) -> Params:
    """Returns the `(channel, lag)` "variogram"."""
    rows = slice(max(SETTINGS.max_training_cells // train.values[0].size, 1))
    values, observed = train.values[rows], train.observed[rows]
    variogram = []
    prior = np.full(values.shape[1], SETTINGS.first_prior)
    for lag in 2 ** np.arange(SETTINGS.lags):
        pairs = observed[..., lag:] & observed[..., :-lag]
        squares = ((values[..., lag:] - values[..., :-lag]) ** 2 * pairs).sum(axis=(0, 2)) / 2
        count = pairs.sum(axis=(0, 2))
        total = squares + prior * SETTINGS.prior_pairs + 1e-9 * count
        semivariance = total / (count + SETTINGS.prior_pairs)
        variogram.append(semivariance)
        prior = np.minimum(2 * semivariance, semivariance + SETTINGS.max_prior_rise)
    # A cycle makes the variogram dip at its period, but a line gains nothing from that.
    return {"variogram": np.maximum.accumulate(variogram).T.astype(np.float32)}


def predict(params: Params, window: Window) -> Estimate:
    """Returns the line between the nearest other readings, and its error variance."""
    xp = namespace(window.values)
    variogram = params["variogram"]
    before, after = window.distances
    position = position_in_gap(window.distances)  # 1 - w
    to_ends = (1 - position) * _at_lag(variogram, before) + position * _at_lag(variogram, after)
    between_ends = position * (1 - position) * _at_lag(variogram, before + after)
    variance = 2 * xp.maximum(to_ends - between_ends, SETTINGS.min_variance_share * to_ends)
    has_reading = xp.minimum(before, after) < NO_READING
    return Estimate(
        interpolate(window.values, window.distances), xp.where(has_reading, variance, 1.0)
    )


def predict_untrained(
    values: Float[Array, "series channel time"], observed: Bool[Array, "series channel time"]
) -> tuple[Float[Array, "series channel 1"], Estimate]:
    """Returns each channel's mean, and the line through its readings less that mean.

    This serves channels that have no fitted variogram. The variance is a Brownian bridge's,
    s^2 a b / (a + b), where s^2 is the variance of a step among the readings at hand.
    """
    xp = namespace(values)
    distances = distances_to_readings(observed)
    count = observed.sum(axis=-1, keepdims=True)
    mean = masked_mean(values, observed)
    centred = ((values - mean) * observed).astype(np.float32)

    previous, _ = neighbours(centred, distances)
    has_previous = observed & (distances.before < NO_READING)
    squared_steps = (centred - previous) ** 2 / distances.before * has_previous
    steps = xp.maximum(count - 1, 1)
    step_variance = squared_steps.sum(axis=-1, keepdims=True) / steps
    inflation = 1 + SETTINGS.small_sample_inflation / steps
    bridge = step_variance * inflation / (1 / distances.before + 1 / distances.after + 1e-4)
    # Readings that never differ give no step variance. With one the error may be of unit size,
    # and it falls quickly as more of them agree.
    if_constant = (step_variance == 0) / xp.maximum(count, 1) ** 4.0
    variance = (bridge + if_constant).astype(np.float32)
    return mean, Estimate(interpolate(centred, distances), variance)


def _at_lag(
    variogram: Float[Array, "channel lag"], lag: Int[Array, "series channel time"]
) -> Float[Array, "series channel time"]:
    """Returns the variogram at any lags, by linear interpolation on log-log axes."""
    xp = namespace(lag)
    position = xp.minimum(xp.log2(lag.astype(np.float32)), SETTINGS.lags - 1.001)
    below = position.astype(np.int32)
    logs = xp.log(xp.asarray(variogram))
    low, high = pick(logs, below), pick(logs, below + 1)
    return xp.exp(low + (high - low) * (position - xp.floor(position)))
