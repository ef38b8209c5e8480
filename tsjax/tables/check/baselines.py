"""The simple fills that the check compares with."""

import numpy as np

from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.time.gaps import interpolate, last_reading
from tsjax.tables.time.series import Series


def line(series: Series, column: int, kind: Number) -> np.ndarray:
    readings = series.readings[:, column]
    return last_reading(readings) if series.past_only else kind.line(readings, series.time)


def seasonal(series: Series, column: int, kind: Number, cycle: float) -> np.ndarray:
    """The mean at each phase, plus a line through what is left. From the past, the last cycle."""
    readings, time = series.readings[:, column], series.time - series.time[0]
    if time[-1] < 2 * cycle or not kind.has_profile:
        return np.full(len(time), np.nan)
    phase, seen = np.floor(time % cycle + 1e-6).astype(int), ~np.isnan(readings)
    if series.past_only:
        order = np.argsort(phase, kind="stable")
        same = last_reading(np.where(seen, phase, np.nan)[order]) == phase[order]
        return np.where(same, last_reading(readings[order]), np.nan)[np.argsort(order)]
    counts = np.bincount(phase[seen], minlength=phase.max() + 1)
    sums = np.bincount(phase[seen], readings[seen], minlength=len(counts))
    profile = interpolate(np.arange(len(counts)), sums / np.where(counts, counts, np.nan))[phase]
    fills = profile + interpolate(time, readings - profile)
    return fills.clip(0 if np.nanmin(readings) >= 0 else None)
