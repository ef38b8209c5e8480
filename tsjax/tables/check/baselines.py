"""The simple fills that the check compares ours with."""

import numpy as np

from tsjax.tables.columns.kinds import Kind
from tsjax.tables.time.gaps import interpolate, last_reading
from tsjax.tables.time.series import Series


def linear_fill(series: Series, column: int, kind: Kind) -> np.ndarray:
    """Returns a column interpolated as its kind does it; with `past_only`, the last reading."""
    readings = series.readings[:, column]
    return last_reading(readings) if series.past_only else kind.interpolate(readings, series.time)


def seasonal_fill(series: Series, column: int, kind: Kind, cycle: float) -> np.ndarray:
    """Returns the mean at each phase of a cycle, plus the interpolated residual.

    With `past_only` it is the last reading at the same phase. It is all NaN for a series of under
    two cycles, and for a kind that has no such mean.
    """
    readings = series.readings[:, column]
    time = series.time - series.time[0]
    if time[-1] < 2 * cycle or not kind.has_seasonal_mean:
        return np.full(len(time), np.nan)
    phase = np.floor(time % cycle + 1e-6).astype(int)
    observed = ~np.isnan(readings)
    if series.past_only:
        by_phase = np.argsort(phase, kind="stable")
        same_phase = last_reading(np.where(observed, phase, np.nan)[by_phase]) == phase[by_phase]
        return np.where(same_phase, last_reading(readings[by_phase]), np.nan)[np.argsort(by_phase)]
    counts = np.bincount(phase[observed], minlength=phase.max() + 1)
    sums = np.bincount(phase[observed], readings[observed], minlength=len(counts))
    means = interpolate(np.arange(len(counts)), sums / np.where(counts, counts, np.nan))
    fills = means[phase] + interpolate(time, readings - means[phase])
    return fills.clip(0) if np.nanmin(readings) >= 0 else fills
