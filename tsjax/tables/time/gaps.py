"""Gaps along time: where they are, the readings beside them, and the simplest ways across."""

from typing import NamedTuple

import numpy as np


def before(values: np.ndarray) -> np.ndarray:
    """For each place, the last place up to it that has a reading, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))


def after(values: np.ndarray) -> np.ndarray:
    """For each place, the first place from it on that has a reading, or the length."""
    return len(values) - 1 - before(values[::-1])[::-1]


def last_reading(values: np.ndarray) -> np.ndarray:
    return np.append(values, np.nan)[before(values)]


def next_reading(values: np.ndarray) -> np.ndarray:
    return np.append(values, np.nan)[after(values)]


def interpolate(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation with level ends. With nothing observed, all stays NaN."""
    seen = ~np.isnan(values)
    if not seen.any():
        return values
    return np.where(seen, values, np.interp(times, times[seen], values[seen]))


def so_far(happened: np.ndarray, past_only: bool) -> np.ndarray:
    """Whether something is known, at each place, to happen: by then, or else at any time."""
    if past_only:
        return np.logical_or.accumulate(happened)
    return np.broadcast_to(happened.any(), happened.shape)


class Gaps(NamedTuple):
    """Runs of rows with no reading, in series that are laid end to end."""

    start: np.ndarray
    stop: np.ndarray
    length: np.ndarray  # In rows, absent ones included.
    series: np.ndarray
    leading: np.ndarray  # No reading of its series comes before it.
    trailing: np.ndarray

    @property
    def at_end(self) -> np.ndarray:
        return self.leading | self.trailing

    def take(self, chosen: np.ndarray) -> "Gaps":
        return Gaps(*(field[chosen] for field in self))

    def places(self) -> np.ndarray:
        """Every row of every gap."""
        return ranges(self.start, self.stop - self.start)

    def each(self, of_gap: np.ndarray) -> np.ndarray:
        """What is said of each gap, for each of `places()`."""
        return np.repeat(of_gap, self.stop - self.start)


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """
    >>> ranges(np.array([2, 7]), np.array([3, 1]))
    array([2, 3, 4, 7])
    """
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def find_gaps(empty: np.ndarray, absent: np.ndarray, bounds: np.ndarray) -> Gaps:
    """Series `i` is `bounds[i]:bounds[i + 1]`, and `absent` counts the rows lacking before each."""
    first = np.zeros(len(empty) + 1, bool)
    first[bounds] = True
    start = np.flatnonzero(empty & (first[:-1] | ~np.roll(empty, 1)))
    stop = np.flatnonzero(empty & (first[1:] | ~np.roll(empty, -1))) + 1
    lacking = np.concatenate([[0], np.cumsum(absent), [absent.sum()]])
    length = stop - start + lacking[stop + 1] - lacking[start]
    series = np.searchsorted(bounds, start, "right") - 1
    return Gaps(start, stop, length, series, first[start], first[stop])
