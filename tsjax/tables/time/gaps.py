"""Finding runs of missing values, and the readings on either side of them."""

from typing import NamedTuple

import numpy as np


def before(values: np.ndarray) -> np.ndarray:
    """Returns for each position the index of the last reading at or before it, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))


def after(values: np.ndarray) -> np.ndarray:
    """Returns for each position the index of the first reading at or after it, or the length."""
    return len(values) - 1 - before(values[::-1])[::-1]


def last_reading(values: np.ndarray) -> np.ndarray:
    """Returns the values filled forward. Gaps before the first reading stay NaN."""
    return np.append(values, np.nan)[before(values)]


def next_reading(values: np.ndarray) -> np.ndarray:
    """Returns the values filled backward. Gaps after the last reading stay NaN."""
    return np.append(values, np.nan)[after(values)]


def interpolate(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the values filled linearly in time, and flat at the ends. All NaN stays all NaN."""
    observed = ~np.isnan(values)
    if not observed.any():
        return values
    return np.where(observed, values, np.interp(times, times[observed], values[observed]))


def so_far(happened: np.ndarray, past_only: bool) -> np.ndarray:
    """Returns for each position whether any flag is set: up to it if `past_only`, else anywhere."""
    if past_only:
        return np.logical_or.accumulate(happened)
    return np.broadcast_to(happened.any(), happened.shape)


class Gaps(NamedTuple):
    """Runs of rows with no reading, in concatenated series. Each array has one item a gap."""

    start: np.ndarray  # Its first row.
    stop: np.ndarray  # The row after its last.
    length: np.ndarray  # In steps, so rows that are absent from the table count too.
    series: np.ndarray  # The number of its series.
    leading: np.ndarray  # Whether no reading of its series comes before it.
    trailing: np.ndarray  # Whether none comes after it.

    @property
    def at_end(self) -> np.ndarray:
        """Whether each gap is at the start or the end of its series."""
        return self.leading | self.trailing

    def take(self, chosen: np.ndarray) -> Gaps:
        """Returns the gaps that an index array or a mask selects."""
        return Gaps(*(field[chosen] for field in self))

    def places(self) -> np.ndarray:
        """Returns the index of every row of every gap."""
        return ranges(self.start, self.stop - self.start)

    def each(self, per_gap: np.ndarray) -> np.ndarray:
        """Returns each gap's item repeated for each of its rows, to line up with `places()`."""
        return np.repeat(per_gap, self.stop - self.start)


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns `arange(start, start + size)` for each pair, concatenated.

    >>> ranges(np.array([2, 7]), np.array([3, 1]))
    array([2, 3, 4, 7])
    """
    offsets = np.cumsum(sizes) - sizes
    return np.arange(sizes.sum()) + np.repeat(starts - offsets, sizes)


def find_gaps(empty: np.ndarray, absent: np.ndarray, bounds: np.ndarray) -> Gaps:
    """Returns the runs of `empty` rows. No run crosses from one series to the next.

    Args:
        empty: Whether each row of the concatenated series lacks a reading.
        absent: How many rows are absent from the table just before each row.
        bounds: Series `i` has the rows `bounds[i]:bounds[i + 1]`.
    """
    is_boundary = np.zeros(len(empty) + 1, bool)
    is_boundary[bounds] = True
    start = np.flatnonzero(empty & (is_boundary[:-1] | ~np.roll(empty, 1)))
    stop = np.flatnonzero(empty & (is_boundary[1:] | ~np.roll(empty, -1))) + 1
    absent_so_far = np.concatenate([[0], np.cumsum(absent), [absent.sum()]])
    return Gaps(
        start=start,
        stop=stop,
        length=stop - start + absent_so_far[stop + 1] - absent_so_far[start],
        series=np.searchsorted(bounds, start, "right") - 1,
        leading=is_boundary[start],
        trailing=is_boundary[stop],
    )
