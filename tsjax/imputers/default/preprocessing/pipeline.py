"""From standardised series to the window that the experts get."""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import namespace
from tsjax.imputers.default.config import ModelStructure
from tsjax.imputers.default.preprocessing import baseline, faults
from tsjax.imputers.default.preprocessing.baseline import Baseline
from tsjax.imputers.default.preprocessing.faults import FaultLimits
from tsjax.imputers.default.window import (
    Cells,
    Mask,
    PerSeries,
    Window,
    distances_to_readings,
    interpolated_window,
)


class Prepared(NamedTuple):
    """Series as the experts get them. On readings, input = window + baseline + level."""

    window: Window
    baseline: Baseline
    level: PerSeries  # It can be huge, so it is kept apart, in the input's precision.
    suspect: Mask  # The readings that were hidden as glitches.


def prepare(
    structure: ModelStructure, limits: FaultLimits, values: Cells, observed: Mask
) -> Prepared:
    """Returns the series with glitches hidden, the baseline taken off and the gaps interpolated."""
    xp = namespace(values)
    periods = structure.time_axis.periods
    suspect = xp.zeros_like(observed)
    if structure.uses("glitches"):
        suspect = faults.find_glitches(limits, values, observed, periods)
    observed = observed & ~suspect
    distances = distances_to_readings(observed)

    level = baseline.outlying_level(values, observed)
    values = (values - level) * observed
    mean = xp.zeros_like(values)
    variance = xp.zeros_like(values)
    if structure.uses("jumps"):
        mean, variance = baseline.sum_of_jumps(limits, values, observed, distances, periods)
    if structure.uses("trend") and not structure.time_axis.aligned_length:
        mean = mean + baseline.trend(values - mean, observed)
    return Prepared(
        window=interpolated_window(values - mean, observed, structure.time_axis, distances),
        baseline=Baseline(mean.astype(np.float32), variance.astype(np.float32)),
        level=level,
        suspect=suspect,
    )
