"""Bringing a series whose level or size lies beyond a collection's back among it.

This comes before the warp, which would give a series at another level another shape.
"""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import NO_READING, distances_to_readings, masked_mean, neighbours

LEAST_READINGS = 8
ROOM = np.log(1.5)  # A size this far beyond the training ones is left alone; at twice, it is not.
LEVEL_ROOM = 3.0  # The same for a level, in usual spreads.
TINY = 1e-30


class Sizes(NamedTuple):
    """Of the training series, bar the rarest: the mean, and the logs of the spread and the pace."""

    least: Array  # (3, channel, 1)
    usual: Array
    most: Array


def _measured(series: Array) -> tuple[Array, Array]:
    """A gap that hides a series' one peak shrinks its spread, but hardly its pace."""
    xp = namespace(series)
    observed = ~xp.isnan(series)
    values, reach = xp.where(observed, series, 0), distances_to_readings(observed)
    level = masked_mean(values, observed)
    spread = masked_mean(xp.abs(values - level), observed)
    steps = xp.abs(values - neighbours(values, reach)[0]) / xp.sqrt(reach.before)
    pace = masked_mean(steps, observed & (reach.before < NO_READING))
    enough = observed.sum(axis=-1, keepdims=True) >= LEAST_READINGS
    return xp.stack([level, xp.log(spread + TINY), xp.log(pace + TINY)], axis=1), enough


def fit(series: np.ndarray) -> Sizes:
    measures, enough = _measured(series)
    found = np.array([-1e30, 0.0, 1e30])[:, None, None, None] + 0 * measures[0]
    for channel in range(series.shape[1]):
        own = measures[enough[:, channel, 0], :, channel]
        if len(own) >= 3 and np.median(own[:, 1]) > np.log(2 * TINY):
            found[:, :, channel] = np.quantile(own, [0.05, 0.5, 0.95], axis=0, method="nearest")
    return Sizes(*found)


def gain_and_offset(sizes: Sizes | None, series: Array) -> tuple[Array, Array]:
    """For `(series - offset) / gain`. They are 1 and 0 for a series like the training ones."""
    xp = namespace(series)
    if sizes is None:
        return xp.ones_like(series[..., :1]), xp.zeros_like(series[..., :1])
    measures, enough = _measured(series)
    # Where sizes vary, as those of rainy days do, far more than has been seen is to be expected.
    margin = (sizes.most - sizes.least) * np.array([1, 0.5, 0])[:, None, None]
    below, above = sizes.least - margin - measures, measures - sizes.most - margin
    size_beyond = xp.maximum(below[:, 1:].min(axis=1), above[:, 1:].min(axis=1))
    level_beyond = xp.maximum(below, above)[:, 0] / xp.exp(sizes.usual[1])
    odd_size = xp.clip(size_beyond / ROOM - 1, 0, 1) * enough
    odd = xp.maximum(odd_size, xp.clip(level_beyond - LEVEL_ROOM, 0, 1) * enough)
    gain = xp.exp(odd_size * xp.clip(measures[:, 1] - sizes.usual[1], -14, 14))
    level = measures[:, 0]
    return gain, level - gain * (level + odd * (sizes.usual[0] - level))


def resized(sizes: Sizes | None, series: Array) -> tuple[Array, Array, Array]:
    """The series as the imputer takes them, then the gain and the offset that undo it."""
    gain, offset = gain_and_offset(sizes, series)
    xp = namespace(series)
    missing = xp.isnan(series)
    # Dividing a gap's NaN would make the gradient of the gain NaN, and so that of every reading.
    values = (xp.where(missing, offset, series) - offset) / gain
    return xp.where(missing, np.nan, values), gain, offset
