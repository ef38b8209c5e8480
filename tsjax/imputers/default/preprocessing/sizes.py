"""Rescaling a series whose level or size lies far outside those of an aligned collection.

A series is summarised by three statistics: its mean, the log of its mean absolute deviation, and
the log of its mean step. A gap that hides its one peak shrinks the deviation but hardly the step,
so its size counts as unusual only if both are.

This comes before the warp, which would give a series at another level another shape.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import (
    NO_READING,
    Cells,
    PerSeries,
    distances_to_readings,
    masked_mean,
    neighbours,
)

_TINY = 1e-30


@dataclasses.dataclass(frozen=True)
class SizeSettings:
    """How far a series may lie outside the training range before it is rescaled."""

    min_readings: int = 8  # With fewer, a series' statistics are not trusted.
    min_series: int = 3  # With fewer, a channel has no range.
    quantiles: tuple[float, ...] = (0.05, 0.5, 0.95)  # The range leaves out the rarest series.
    # The range of each statistic is widened by this multiple of itself. Where sizes vary, as those
    # of rainy days do, far more than has been seen is to be expected.
    margins: tuple[float, ...] = (1, 0.5, 0)
    size_tolerance: float = 1.5  # Rescaling starts at this factor, and is complete at its square.
    level_tolerance: float = 3.0  # Shifting starts at so many usual deviations.
    max_log_gain: float = 14


SETTINGS = SizeSettings()


class Sizes(NamedTuple):
    """The range of the three statistics over the training series. Each is `(3, channel, 1)`."""

    low: Array
    median: Array
    high: Array


def fit(series: Cells) -> Sizes:
    """Returns each channel's range. It is unlimited if too few series vary in that channel."""
    statistics, has_enough = _statistics(series)
    ranges = np.array([-1e30, 0.0, 1e30])[:, None, None, None] + 0 * statistics[0]
    for channel in range(series.shape[1]):
        own = statistics[has_enough[:, channel, 0], :, channel]
        if len(own) >= SETTINGS.min_series and np.median(own[:, 1]) > np.log(2 * _TINY):
            ranges[:, :, channel] = np.quantile(own, SETTINGS.quantiles, axis=0, method="nearest")
    return Sizes(*ranges)


def rescale(sizes: Sizes | None, series: Cells) -> tuple[Cells, PerSeries, PerSeries]:
    """Returns `(series - offset) / gain`, then the gain and the offset.

    They are 1 and 0 for a series like the training ones, and for any if `sizes` is None.
    """
    xp = namespace(series)
    if sizes is None:
        return series, xp.ones_like(series[..., :1]), xp.zeros_like(series[..., :1])
    gain, offset = _gain_and_offset(sizes, series)
    missing = xp.isnan(series)
    # Dividing a gap's NaN would make the gradient of the gain NaN, and so that of every reading.
    values = (xp.where(missing, offset, series) - offset) / gain
    return xp.where(missing, np.nan, values), gain, offset


def _gain_and_offset(sizes: Sizes, series: Cells) -> tuple[PerSeries, PerSeries]:
    """Returns each series' gain and offset: 1 and 0 unless it is far from the training ones."""
    xp = namespace(series)
    statistics, has_enough = _statistics(series)
    level = statistics[:, 0]
    log_deviation = statistics[:, 1]
    usual_level = sizes.median[0]
    usual_log_deviation = sizes.median[1]
    margin = (sizes.high - sizes.low) * np.array(SETTINGS.margins)[:, None, None]
    below, above = sizes.low - margin - statistics, statistics - sizes.high - margin
    size_excess = xp.maximum(below[:, 1:].min(axis=1), above[:, 1:].min(axis=1))
    level_excess = xp.maximum(below, above)[:, 0] / xp.exp(usual_log_deviation)

    # How much of the way to the usual size, and to the usual level, the series is brought.
    size_share = xp.clip(size_excess / np.log(SETTINGS.size_tolerance) - 1, 0, 1) * has_enough
    level_share = xp.clip(level_excess - SETTINGS.level_tolerance, 0, 1) * has_enough
    level_share = xp.maximum(size_share, level_share)
    log_gain = log_deviation - usual_log_deviation
    gain = xp.exp(size_share * xp.clip(log_gain, -SETTINGS.max_log_gain, SETTINGS.max_log_gain))
    new_level = level + level_share * (usual_level - level)
    return gain, level - gain * new_level


def _statistics(
    series: Cells,
) -> tuple[Float[Array, "series 3 channel 1"], Bool[Array, "series channel 1"]]:
    """Returns the three statistics, and whether there were enough readings to trust them."""
    xp = namespace(series)
    observed = ~xp.isnan(series)
    values = xp.where(observed, series, 0)
    distances = distances_to_readings(observed)
    level = masked_mean(values, observed)
    deviation = masked_mean(xp.abs(values - level), observed)
    previous, _ = neighbours(values, distances)
    steps = xp.abs(values - previous) / xp.sqrt(distances.before)
    mean_step = masked_mean(steps, observed & (distances.before < NO_READING))
    statistics = xp.stack([level, xp.log(deviation + _TINY), xp.log(mean_step + _TINY)], axis=1)
    return statistics, observed.sum(axis=-1, keepdims=True) >= SETTINGS.min_readings
