"""What is taken off a series before the experts see it: its jumps, its trend, an odd level."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import faults
from tsjax.imputers.default.backend import Array, namespace
from tsjax.imputers.default.window import Reach, neighbours, share_of_way

USUAL_LEVEL = 3.0  # In spreads from the centre.


class Baseline(NamedTuple):
    mean: Array
    variance: Array  # A jump inside a gap may have come at any step of it.


def steps(limits: faults.Limits, values: Array, observed: Array, reach: Reach) -> Baseline:
    """The sum of the jumps so far, less its mean. One inside a gap is spread over the gap."""
    xp = namespace(values)
    total = xp.cumsum(faults.jumps(limits, values, observed, reach), axis=-1)
    total = total - mean_over(total, observed)
    before, after = neighbours(total, reach)
    share, rise = share_of_way(reach), (after - before) * ~observed
    return Baseline(total + share * rise, share * (1 - share) * rise**2)


def mean_over(values: Array, counted: Array) -> Array:
    count = namespace(values).maximum(counted.sum(axis=-1, keepdims=True), 1)
    return (values * counted).sum(axis=-1, keepdims=True) / count


def odd_level(values: Array, observed: Array) -> Array:
    """A series' mean, if it lies beyond the levels of the training data."""
    xp, level = namespace(values), mean_over(values, observed)
    return level * xp.clip(xp.abs(level) - USUAL_LEVEL, 0, 1)


def trend(values: Array, observed: Array) -> Array:
    """The least-squares slope, as far as it explains the series: none under a half, all at 0.9."""
    xp, time = namespace(values), np.arange(values.shape[-1]) / values.shape[-1]
    time = time - mean_over(time * xp.ones_like(values), observed)
    centred = values - mean_over(values, observed)
    slope = mean_over(time * centred, observed) / (mean_over(time**2, observed) + 1e-12)
    explained = mean_over((slope * time) ** 2, observed) / (mean_over(centred**2, observed) + 1e-12)
    enough = observed.sum(axis=-1, keepdims=True) >= 4
    return slope * time * xp.clip((explained - 0.5) / 0.4, 0, 1) * enough
