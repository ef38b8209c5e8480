"""What the seasonal profile and the trees share: a table as `(column, series, time)`."""

import itertools
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import ndimage

from tsjax.studies.benchmarks.peers.interpolators import series_rows

_CALENDAR = pd.to_timedelta([1, 7, 365.25], unit="D")


class TableArrays(NamedTuple):
    """A table's values, with what is needed to put fills back in their rows."""

    values: np.ndarray  # (column, series, time), with NaN after the end of a shorter series.
    rows: np.ndarray  # (series, time): each cell's row in the table, and -1 for padding.
    cycles: list[int]  # The two shortest of a day, a week and a year that span two rows, in rows.
    calendar: list[np.ndarray]  # (series, time): the hour, the weekday and the day of the year.

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Returns the table's arrays. Without dates in its index, it has no cycles or calendar."""
        rows = np.array(list(itertools.zip_longest(*series_rows(table), fillvalue=-1))).T
        values = np.where(rows < 0, np.nan, table.to_numpy(float).T[:, rows])
        times = table.index.get_level_values(-1)
        if not isinstance(times, pd.DatetimeIndex):
            return cls(values, rows, cycles=[], calendar=[])
        step = pd.Series(times[rows[0][rows[0] >= 0]]).diff().abs().median()
        cycles = [round(span / step) for span in _CALENDAR if span / step >= 2]
        fields = times.hour + times.minute / 60, times.day_of_week, times.day_of_year
        calendar = [np.asarray(field, float)[rows] for field in fields]
        return cls(values, rows, cycles=cycles[:2], calendar=calendar)

    def held_out_mask(self, rng: np.random.Generator) -> np.ndarray:
        """Returns observed cells to hold out: the table's own gaps, moved by a random offset."""
        real = self.rows >= 0
        cut = np.zeros(self.values.shape, bool)
        missing = np.isnan(self.values[:, real])
        cut[:, real] = np.roll(missing, rng.integers(1, real.sum()), axis=-1) & ~missing
        return cut

    def fill_table(self, table: pd.DataFrame, fills: np.ndarray) -> pd.DataFrame:
        """Returns the table, with its gaps taken from `fills` and clipped to a column's range."""
        values = np.empty(table.shape)
        values[self.rows[self.rows >= 0]] = fills[:, self.rows >= 0].T
        filled = table.mask(table.isna(), values).fillna(table.mean())
        return filled.clip(table.min(), table.max(), axis=1)


class Neighbours(NamedTuple):
    """For each cell, the nearest observed time before it and after it.

    An observed cell is its own neighbour. In a gap at either end, both are the one that exists.
    """

    before: np.ndarray
    after: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Returns the neighbours of each cell of `(..., time)`, in which NaN is a gap."""
        seen = ~np.isnan(values)
        time = np.arange(values.shape[-1])
        before = np.maximum.accumulate(np.where(seen, time, -1), axis=-1)
        after = np.minimum.accumulate(np.where(seen, time, len(time))[..., ::-1], -1)[..., ::-1]
        # A cell with a reading on one side only takes that one for both.
        before_or_after = np.where(before < 0, after, before)
        after = np.where(after > time[-1], before, after)
        before = before_or_after
        return cls(before.clip(0, time[-1]), after.clip(0, time[-1]))

    def ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns `values` at the times before, and at the times after."""
        left = np.take_along_axis(values, self.before, -1)
        right = np.take_along_axis(values, self.after, -1)
        return left, right

    def line(self, values: np.ndarray) -> np.ndarray:
        """Returns the straight line between the two `ends`, at each cell."""
        left, right = self.ends(values)
        width = np.maximum(self.after - self.before, 1)
        share = (np.arange(values.shape[-1]) - self.before) / width
        return left + share * (right - left)


def line(values: np.ndarray) -> np.ndarray:
    """Returns the values with their gaps interpolated linearly along the last axis."""
    return Neighbours.of(values).line(values)


def local_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Returns the mean of the observed values in a centred window, or NaN if it has none."""
    sums, counts = (
        ndimage.uniform_filter1d(part, width, mode="constant")
        for part in (np.nan_to_num(values), 1.0 * ~np.isnan(values))
    )
    return sums / np.where(counts > 0.5 / width, counts, np.nan)


def phase_mean(values: np.ndarray, cycle: int, reach: int) -> np.ndarray:
    """Returns the mean at the same point of the `reach` cycles before and after each cell's own."""
    length = values.shape[-1]
    margin = reach * cycle
    padded = np.pad(
        values, [(0, 0)] * (values.ndim - 1) + [(margin, margin)], constant_values=np.nan
    )
    starts = [start for start in range(0, 2 * margin + 1, cycle) if start != margin]
    shifted = np.stack([padded[..., start : start + length] for start in starts])
    counts = np.sum(~np.isnan(shifted), axis=0)
    return np.nansum(shifted, axis=0) / np.where(counts > 0, counts, np.nan)
