"""What is taken off a series before the experts see it: an outlying level, jumps and a trend."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, may_hold, namespace, where_needed
from tsjax.imputers.default.preprocessing import faults
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean
from tsjax.imputers.default.window import (
    Cells,
    Distances,
    Mask,
    PerSeries,
    masked_mean,
    neighbours,
    position_in_gap,
)


@dataclasses.dataclass(frozen=True)
class BaselineSettings:
    """When each term of the baseline applies. Each fades in, so a fill never changes abruptly."""

    # A series' mean stays up to this many deviations from the centre. At one more it all goes.
    max_usual_level: float = 3.0
    # A jump is measured between the means of so many steps: few for a walk, many for noise.
    jump_widths: tuple[int, ...] = (1, 4, 16, 64)
    min_cycles_to_remove: int = 3  # With more, the cycle is taken off before a jump is measured.
    # No trend is taken off under the first of these values of R², and all of it over the second.
    min_trend_r2: float = 0.5
    full_trend_r2: float = 0.9
    min_trend_readings: int = 4


SETTINGS = BaselineSettings()


class Baseline(NamedTuple):
    """What was taken off each cell, and how uncertain that is."""

    mean: Cells
    variance: Cells  # Not 0 in a gap with a jump, which may have come at any of its steps.


def outlying_level(values: Cells, observed: Mask) -> PerSeries:
    """Returns each series' mean if it lies beyond the levels of the training data, or else 0."""
    xp = namespace(values)
    level = masked_mean(values, observed)
    return level * xp.clip(xp.abs(level) - SETTINGS.max_usual_level, 0, 1)


def trend(values: Cells, observed: Mask) -> Cells:
    """Returns the centred least-squares line, shrunk to 0 if it explains little of the series."""
    xp = namespace(values)
    time = np.arange(values.shape[-1]) / values.shape[-1]
    time = time - masked_mean(time * xp.ones_like(values), observed)
    centred = values - masked_mean(values, observed)
    slope = masked_mean(time * centred, observed) / (masked_mean(time**2, observed) + 1e-12)
    line = slope * time
    r2 = masked_mean(line**2, observed) / (masked_mean(centred**2, observed) + 1e-12)
    share = (r2 - SETTINGS.min_trend_r2) / (SETTINGS.full_trend_r2 - SETTINGS.min_trend_r2)
    has_enough = observed.sum(axis=-1, keepdims=True) >= SETTINGS.min_trend_readings
    return line * xp.clip(share, 0, 1) * has_enough


def sum_of_jumps(
    limits: faults.FaultLimits,
    values: Cells,
    observed: Mask,
    distances: Distances,
    periods: Sequence[float],
) -> Baseline:
    """Returns the centred running sum of the jumps.

    A jump of h inside a gap is equally likely at each step. So at a share s of the way across, it
    adds the mean s h and the variance s (1 - s) h².
    """
    jumps = faults.find_jumps(limits, values, observed, distances)
    if not may_hold(jumps != 0):
        return Baseline(mean=jumps, variance=jumps)
    refine = functools.partial(_refine_jumps, periods)
    has_jump = (jumps != 0).any(axis=-1)
    jumps = where_needed(refine, faults.ROWS_PER_CHUNK, has_jump, jumps, jumps, values, observed)
    total = namespace(values).cumsum(jumps, axis=-1)
    total = total - masked_mean(total, observed)
    before, after = neighbours(total, distances)
    share = position_in_gap(distances)
    height = (after - before) * ~observed
    return Baseline(mean=total + share * height, variance=share * (1 - share) * height**2)


def _refine_jumps(
    periods: Sequence[float],
    jumps: Float[Array, "... time"],
    values: Float[Array, "... time"],
    observed: Bool[Array, "... time"],
) -> Float[Array, "... time"]:
    """Returns the jumps, measured between the means on either side and not between two readings.

    It averages over several widths. One counts for more, the less its means differ elsewhere.
    """
    xp = namespace(values)
    weights = observed.astype(values.dtype)
    rest = values - xp.cumsum(jumps, axis=-1)
    if periods and values.shape[-1] > SETTINGS.min_cycles_to_remove * periods[0]:
        rest = rest - cycle_mean(rest, weights, periods[0], prior=masked_mean(rest, observed))
    total = 0
    total_weight = 1e-15
    for width in SETTINGS.jump_widths:
        difference, is_valid = _difference_of_means(rest, weights, width)
        weight = is_valid / (masked_mean(xp.abs(difference), is_valid) + 1e-4) ** 4
        total = total + weight * difference
        total_weight = total_weight + weight
    return jumps + total / total_weight * (jumps != 0)


def _difference_of_means(
    values: Float[Array, "... time"], weights: Float[Array, "... time"], width: int
) -> tuple[Float[Array, "... time"], Bool[Array, "... time"]]:
    """Returns the mean of the `width` steps from each cell on, less that of the `width` before it.

    The second result is true where over a quarter of the steps on each side were observed.
    """
    xp = namespace(values)
    time = np.arange(values.shape[-1])
    sums = xp.cumsum(xp.stack([values * weights, weights]), axis=-1)
    sums = xp.concatenate([0 * sums[..., :1], sums], axis=-1)
    sum_before, count_before = sums[..., time] - sums[..., np.maximum(time - width, 0)]
    sum_after, count_after = sums[..., np.minimum(time + width, len(time))] - sums[..., time]
    difference = sum_after / xp.maximum(count_after, 1) - sum_before / xp.maximum(count_before, 1)
    return difference, (count_after > width / 4) & (count_before > width / 4)
