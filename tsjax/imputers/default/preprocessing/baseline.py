"""What is taken off a series before the experts see it: its jumps, its trend, an odd level."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, may_hold, namespace, where_needed
from tsjax.imputers.default.preprocessing import faults
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean
from tsjax.imputers.default.window import Distances, masked_mean, neighbours, position_in_gap

JUMP_WIDTHS = (1, 4, 16, 64)
USUAL_LEVEL = 3.0  # In spreads from the centre.


class Baseline(NamedTuple):
    mean: Array
    variance: Array  # A jump inside a gap may have come at any step of it.


def _rises(values: Array, seen: Array, width: int) -> tuple[Array, Array]:
    """The mean of the `width` steps from each, less that of those before, and where it counts."""
    xp, time = namespace(values), np.arange(values.shape[-1])
    sums = xp.cumsum(xp.stack([values * seen, seen]), axis=-1)
    sums = xp.concatenate([0 * sums[..., :1], sums], axis=-1)
    earlier = sums[..., time] - sums[..., np.maximum(time - width, 0)]
    later = sums[..., np.minimum(time + width, len(time))] - sums[..., time]
    rise = later[0] / xp.maximum(later[1], 1) - earlier[0] / xp.maximum(earlier[1], 1)
    return rise, (later[1] > width / 4) & (earlier[1] > width / 4)


def _remeasured(periods: Sequence[float], jumps: Array, values: Array, observed: Array) -> Array:
    """Two readings give a jump all their noise, and the means of more may measure it better.

    Each width counts by how quiet its measure is where there is no jump.
    """
    xp, seen = namespace(values), observed.astype(values.dtype)
    left = values - xp.cumsum(jumps, axis=-1)
    if periods and values.shape[-1] > 3 * periods[0]:
        left = left - cycle_mean(left, seen, periods[0], masked_mean(left, observed))
    total, weights = 0, 1e-15
    for width in JUMP_WIDTHS:
        rise, measured = _rises(left, seen, width)
        weight = measured / (masked_mean(xp.abs(rise), measured) + 1e-4) ** 4
        total, weights = total + weight * rise, weights + weight
    return jumps + total / weights * (jumps != 0)


def steps(
    limits: faults.Limits,
    values: Array,
    observed: Array,
    reach: Distances,
    periods: Sequence[float],
) -> Baseline:
    """The sum of the jumps so far, less its mean. One inside a gap is spread over the gap."""
    jumps = faults.jumps(limits, values, observed, reach)
    if not may_hold(jumps != 0):
        return Baseline(jumps, jumps)
    remeasured, jumped = functools.partial(_remeasured, periods), (jumps != 0).any(axis=-1)
    jumps = where_needed(remeasured, faults.ROWS_AT_ONCE, jumped, jumps, jumps, values, observed)
    total = namespace(values).cumsum(jumps, axis=-1)
    total = total - masked_mean(total, observed)
    before, after = neighbours(total, reach)
    share, rise = position_in_gap(reach), (after - before) * ~observed
    return Baseline(total + share * rise, share * (1 - share) * rise**2)


def odd_level(values: Array, observed: Array) -> Array:
    """A series' mean, if it lies beyond the levels of the training data."""
    xp, level = namespace(values), masked_mean(values, observed)
    return level * xp.clip(xp.abs(level) - USUAL_LEVEL, 0, 1)


def trend(values: Array, observed: Array) -> Array:
    """The least-squares slope, as far as it explains the series: none under a half, all at 0.9."""
    xp, time = namespace(values), np.arange(values.shape[-1]) / values.shape[-1]
    time = time - masked_mean(time * xp.ones_like(values), observed)
    centred = values - masked_mean(values, observed)
    slope = masked_mean(time * centred, observed) / (masked_mean(time**2, observed) + 1e-12)
    explained = masked_mean((slope * time) ** 2, observed) / (
        masked_mean(centred**2, observed) + 1e-12
    )
    enough = observed.sum(axis=-1, keepdims=True) >= 4
    return slope * time * xp.clip((explained - 0.5) / 0.4, 0, 1) * enough
