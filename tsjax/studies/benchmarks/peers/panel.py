"""What the seasonal profile and the trees share: a table as `(column, series, time)`."""

import itertools
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import ndimage

from tsjax.studies.benchmarks.peers.interpolators import series_rows

_CALENDAR = pd.to_timedelta([1, 7, 365.25], unit="D")


class Panel(NamedTuple):
    """Series that are shorter than the longest are padded with NaN."""

    values: np.ndarray
    rows: np.ndarray  # (series, time): each cell's row in the table, and -1 for padding.
    cycles: list[int]  # The two shortest of a day, a week and a year that fit, in rows.
    calendar: list[np.ndarray]  # (series, time): the hour, the weekday and the day of the year.

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """A table whose index holds no dates has no cycles and no calendar."""
        rows = np.array(list(itertools.zip_longest(*series_rows(table), fillvalue=-1))).T
        values = np.where(rows < 0, np.nan, table.to_numpy(float).T[:, rows])
        times = table.index.get_level_values(-1)
        if not isinstance(times, pd.DatetimeIndex):
            return cls(values, rows, [], [])
        step = pd.Series(times[rows[0][rows[0] >= 0]]).diff().abs().median()
        cycles = [round(span / step) for span in _CALENDAR if span / step >= 2]
        fields = times.hour + times.minute / 60, times.day_of_week, times.day_of_year
        return cls(values, rows, cycles[:2], [np.asarray(field, float)[rows] for field in fields])

    def practice_gaps(self, rng: np.random.Generator) -> np.ndarray:
        """Observed cells to hide for practice: the table's own gaps, moved to other rows."""
        real, cut = self.rows >= 0, np.zeros(self.values.shape, bool)
        missing = np.isnan(self.values[:, real])
        cut[:, real] = np.roll(missing, rng.integers(1, real.sum()), axis=-1) & ~missing
        return cut

    def into(self, table: pd.DataFrame, fills: np.ndarray) -> pd.DataFrame:
        """The table, with its gaps taken from `fills` and kept within each column's range."""
        values = np.empty(table.shape)
        values[self.rows[self.rows >= 0]] = fills[:, self.rows >= 0].T
        filled = table.mask(table.isna(), values).fillna(table.mean())
        return filled.clip(table.min(), table.max(), axis=1)


class Bridge(NamedTuple):
    """For each cell, the nearest observed times before and after; at an end, the one there is."""

    before: np.ndarray
    after: np.ndarray

    @classmethod
    def over(cls, values: np.ndarray) -> Self:
        """The bridge over the gaps of `(..., time)`."""
        seen, time = ~np.isnan(values), np.arange(values.shape[-1])
        before = np.maximum.accumulate(np.where(seen, time, -1), axis=-1)
        after = np.minimum.accumulate(np.where(seen, time, len(time))[..., ::-1], -1)[..., ::-1]
        before, after = (
            np.where(before < 0, after, before),
            np.where(after > time[-1], before, after),
        )
        return cls(before.clip(0, time[-1]), after.clip(0, time[-1]))

    def ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Any series' values at those two times."""
        return np.take_along_axis(values, self.before, -1), np.take_along_axis(
            values, self.after, -1
        )

    def line(self, values: np.ndarray) -> np.ndarray:
        """The straight line between them."""
        left, right = self.ends(values)
        share = (np.arange(values.shape[-1]) - self.before) / np.maximum(
            self.after - self.before, 1
        )
        return left + share * (right - left)


def line(values: np.ndarray) -> np.ndarray:
    """Linear interpolation along the last axis."""
    return Bridge.over(values).line(values)


def local_mean(values: np.ndarray, width: int, axis: int = -1) -> np.ndarray:
    """The mean of the observed values in a centred window, or NaN if it has none."""
    sums, counts = (
        ndimage.uniform_filter1d(part, width, axis, mode="constant")
        for part in (np.nan_to_num(values), 1.0 * ~np.isnan(values))
    )
    return sums / np.where(counts > 0.5 / width, counts, np.nan)


def phase_mean(values: np.ndarray, cycle: int, reach: int) -> np.ndarray:
    """The mean at the same point of the cycle, over `reach` cycles each way but not this one."""
    length, margin = values.shape[-1], reach * cycle
    padded = np.pad(
        values, [(0, 0)] * (values.ndim - 1) + [(margin, margin)], constant_values=np.nan
    )
    starts = [start for start in range(0, 2 * margin + 1, cycle) if start != margin]
    shifted = np.stack([padded[..., start : start + length] for start in starts])
    counts = np.sum(~np.isnan(shifted), axis=0)
    return np.nansum(shifted, axis=0) / np.where(counts > 0, counts, np.nan)
