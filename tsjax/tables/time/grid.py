"""Placing the rows of one series on an evenly spaced grid, which is what the imputer works on.

A pause in a recording would take many empty grid cells. One that is too long is a *break*: its
cells are left out, and the series is cut there into pieces.
"""

from typing import NamedTuple

import numpy as np

from tsjax.tables.time.dates import DAY
from tsjax.tables.time.gaps import interpolate

# A table's grids may have this many empty cells for each row, and `SPARE_CELLS` more.
_EMPTY_CELLS_PER_ROW = 4
SPARE_CELLS = 2000
_JITTER = 0.15  # The share by which an interval may differ from a whole number of steps.
_MAX_ABSENT = 2**50  # Keeps a count of absent rows inside int64.


class Frequency(NamedTuple):
    """The sampling frequency of a series."""

    step: float  # The interval between rows, in the clock's unit.
    workdays: bool = False  # Whether rows are daily, with no weekends.

    def steps(self, ticks: np.ndarray) -> np.ndarray:
        """Returns times as numbers of steps since 1970."""
        if not self.workdays:
            return ticks / self.step
        days = (ticks // DAY).astype(np.int64).astype("datetime64[D]")
        return np.busday_count("1970-01-01", days).astype(float)


class Track(NamedTuple):
    """Where one series' rows lie in the table, in time and on the grid, oldest row first."""

    name: str
    rows: np.ndarray  # Each row's index in the table, from 0.
    ticks: np.ndarray  # Its time as the clock showed it.
    elapsed: np.ndarray  # The time since the start. It rises even where the clock was set back.
    absent: np.ndarray  # How many rows are absent from the table just before it.
    position: np.ndarray  # Its place on the grid: a whole number if the series is regular.
    cuts: np.ndarray  # The grid cells that follow a break.
    frequency: Frequency
    regular: bool  # Whether every interval is close to a whole number of steps.

    @property
    def cells(self) -> np.ndarray:
        """The grid cell that is nearest to each row."""
        return np.round(self.position).astype(int)

    @property
    def time(self) -> np.ndarray:
        """Each row's time in steps since 1970, corrected for clock changes so that none falls."""
        shown = self.frequency.steps(self.ticks)
        set_back = self.elapsed - self.elapsed[0] - (self.ticks - self.ticks[0])
        return np.maximum.accumulate(shown + set_back / self.frequency.step)


def usual_step(intervals: np.ndarray) -> float:
    """Returns the median interval, or a shorter one if only that one divides all the others.

    With no intervals, as in a series of one row, it returns 1.
    """
    if not len(intervals):
        return 1.0
    median, short = np.quantile(intervals, [0.5, 0.1], method="lower")
    if _is_near_whole(intervals / short).all() and not _is_near_whole(intervals / median).all():
        return float(short)
    return float(median)


def make_track(
    name: str,
    rows: np.ndarray,
    ticks: np.ndarray,
    elapsed: np.ndarray,
    frequency: Frequency,
    spare: int = SPARE_CELLS,
) -> Track:
    """Returns the rows, which are in order of `elapsed`, placed on a grid.

    Rows with equal ticks share a position. `spare` is this series' share of `SPARE_CELLS`.
    """
    times, first_rows, time_of_row = np.unique(ticks, return_index=True, return_inverse=True)
    steps = _steps_between(times, frequency)
    regular = bool(_is_near_whole(steps).all())
    position = np.concatenate([[0], np.cumsum(np.round(steps) if regular else steps)])
    if not regular:
        # Shift the grid to where most rows fall: the circular mean of their fractional positions.
        position -= np.angle(np.exp(2j * np.pi * position).mean()) / (2 * np.pi)
        position -= np.round(position[0])
    empty = np.maximum(np.diff(np.round(position)) - 1, 0)
    absent = np.zeros(len(rows), int)
    absent[first_rows[1:]] = np.minimum(empty * (steps >= 1.5), _MAX_ABSENT)
    breaks = _longest_pauses(empty, room=_EMPTY_CELLS_PER_ROW * len(rows) + spare)
    position, cuts = _close_breaks(position, empty, breaks)
    return Track(
        name=name,
        rows=rows,
        ticks=ticks,
        elapsed=elapsed,
        absent=absent,
        position=position[time_of_row],
        cuts=cuts,
        frequency=frequency,
        regular=regular,
    )


def make_causal_track(
    name: str, rows: np.ndarray, ticks: np.ndarray, elapsed: np.ndarray, frequency: Frequency
) -> Track:
    """Returns a track like `make_track`'s, in which no row's position depends on a later row."""
    steps = _steps_between(np.maximum.accumulate(ticks), frequency)
    is_whole = _is_near_whole(steps)
    steps = np.where(is_whole, np.round(steps), steps)
    position = np.round(np.concatenate([[0], np.cumsum(steps)]))
    empty = np.maximum(np.diff(position) - 1, 0)
    breaks = np.zeros(len(empty), bool)
    kept_cells = 0.0
    for row in np.flatnonzero(empty > _EMPTY_CELLS_PER_ROW):
        room = _EMPTY_CELLS_PER_ROW * row + SPARE_CELLS / 10
        breaks[row] = kept_cells + empty[row] > room
        if not breaks[row]:
            kept_cells += empty[row]
    position, cuts = _close_breaks(position, empty, breaks)
    return Track(
        name=name,
        rows=rows,
        ticks=ticks,
        elapsed=elapsed,
        absent=np.concatenate([[0], np.minimum(empty, _MAX_ABSENT)]).astype(int),
        position=position,
        cuts=cuts,
        frequency=frequency,
        regular=bool(is_whole.all()),
    )


def _is_near_whole(steps: np.ndarray) -> np.ndarray:
    """Returns whether each number of steps is whole, allowing for a logger's jitter and drift."""
    return np.abs(steps - np.round(steps)) <= _JITTER * steps


def _steps_between(ticks: np.ndarray, frequency: Frequency) -> np.ndarray:
    """Returns the number of steps from each time to the next."""
    return (
        np.diff(frequency.steps(ticks)) if frequency.workdays else np.diff(ticks) / frequency.step
    )


def _longest_pauses(empty: np.ndarray, room: int) -> np.ndarray:
    """Returns a mask of the longest runs of empty cells, without which the rest fit in `room`."""
    shortest_first = np.argsort(empty, kind="stable")
    breaks = np.zeros(len(empty), bool)
    breaks[shortest_first] = np.cumsum(empty[shortest_first]) > room
    return breaks


def _close_breaks(
    position: np.ndarray, empty: np.ndarray, breaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions without the empty cells of the breaks, and the cell after each."""
    position = position - np.concatenate([[0], np.cumsum(empty * breaks)])
    return position, np.round(position[1:][breaks]).astype(int)


def to_grid(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the mean of the readings in each grid cell, or NaN if it has none."""
    observed = ~np.isnan(values)
    counts = np.bincount(cells[observed], minlength=cells.max() + 1)
    sums = np.bincount(cells[observed], values[observed], minlength=len(counts))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan)


def from_grid(
    time: np.ndarray, position: np.ndarray, values: np.ndarray, estimate: np.ndarray
) -> np.ndarray:
    """Returns `values` filled at their true times, given an `estimate` for each grid cell.

    fill = linear interpolation in true time + (estimate - linear interpolation on the grid).
    With even steps that is the estimate itself. With uneven ones no reading is moved in time.
    """
    cells = np.arange(len(estimate), dtype=float)
    on_grid = to_grid(np.round(position).astype(int), values)
    above_line = np.nan_to_num(estimate - interpolate(cells, on_grid))
    filled = interpolate(time, values) + np.interp(position, cells, above_line)
    return np.where(np.isnan(values), filled, values)
