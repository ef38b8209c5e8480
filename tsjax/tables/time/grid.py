"""From one series' rows, at their true times, to an even grid and back."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.time.dates import DAY
from tsjax.tables.time.gaps import interpolate

SPARE_CELLS = 2000  # A table may have this many empty cells, beyond four for each row.


class Pace(NamedTuple):
    """The even steps on which a series is laid."""

    step: float  # In the clock's ticks.
    workdays: bool = False  # Daily rows, with weekends left out of the grid.

    def steps(self, ticks: np.ndarray) -> np.ndarray:
        """Times, in steps since 1970."""
        if not self.workdays:
            return ticks / self.step
        days = (ticks // DAY).astype(np.int64).astype("datetime64[D]")
        return np.busday_count("1970-01-01", days).astype(float)


class Track(NamedTuple):
    """One series. Its arrays run over its rows, oldest first."""

    name: str
    rows: np.ndarray  # In the table.
    ticks: np.ndarray  # As the clock showed them.
    elapsed: np.ndarray  # True time. It always rises, even where the clock repeats itself.
    absent: np.ndarray  # How many rows are lacking before each.
    position: np.ndarray  # On the grid: whole numbers, unless the steps are irregular.
    cuts: np.ndarray  # Grid cells that follow a break too long to be laid out.
    pace: Pace
    regular: bool

    @property
    def cells(self) -> np.ndarray:
        return np.round(self.position).astype(int)

    @property
    def time(self) -> np.ndarray:
        """True time, in steps since 1970."""
        counted = self.pace.steps(self.ticks)
        ahead = (self.elapsed - self.elapsed[0] - (self.ticks - self.ticks[0])) / self.pace.step
        return np.maximum.accumulate(counted + ahead)


def _near_whole(steps: np.ndarray) -> np.ndarray:
    """Allows for a logger's jitter and drift."""
    return np.abs(steps - np.round(steps)) <= 0.15 * steps


def usual_step(differences: np.ndarray) -> float:
    """The step that makes the series regular, if there is one, and otherwise the median."""
    if not len(differences):
        return 1.0
    median, short = np.quantile(differences, [0.5, 0.1], method="lower")
    finer = _near_whole(differences / short).all() and not _near_whole(differences / median).all()
    return float(short if finer else median)


def make_track(
    name: str,
    rows: np.ndarray,
    ticks: np.ndarray,
    elapsed: np.ndarray,
    pace: Pace,
    spare: int = SPARE_CELLS,
) -> Track:
    """Places rows, given in order of `elapsed`, on a grid."""
    times, first, codes = np.unique(ticks, return_index=True, return_inverse=True)
    steps = _steps(times, pace)
    regular = bool(_near_whole(steps).all())
    position = np.concatenate([[0], np.cumsum(np.round(steps) if regular else steps)])
    if not regular:  # Shift the grid to where most readings fall.
        position -= np.angle(np.exp(2j * np.pi * position).mean()) / (2 * np.pi)
        position -= np.round(position[0])
    empty = np.maximum(np.diff(np.round(position)) - 1, 0)
    absent = np.zeros(len(rows), int)
    absent[first[1:]] = np.minimum(empty * (steps >= 1.5), 2**50)
    position, cuts = _cut(position, empty, _breaks(empty, room=4 * len(rows) + spare))
    return Track(name, rows, ticks, elapsed, absent, position[codes], cuts, pace, regular)


def make_onward_track(
    name: str, rows: np.ndarray, ticks: np.ndarray, elapsed: np.ndarray, pace: Pace
) -> Track:
    """As `make_track`, but no row's place depends on a later row."""
    steps = _steps(np.maximum.accumulate(ticks), pace)
    whole = _near_whole(steps)
    position = np.round(np.concatenate([[0], np.cumsum(np.where(whole, np.round(steps), steps))]))
    empty = np.maximum(np.diff(position) - 1, 0)
    breaks, laid = np.zeros(len(empty), bool), 0.0
    for at in np.flatnonzero(empty > 4):
        breaks[at] = laid + empty[at] > 4 * at + SPARE_CELLS / 10
        laid += 0 if breaks[at] else empty[at]
    absent = np.concatenate([[0], np.minimum(empty, 2**50)]).astype(int)
    position, cuts = _cut(position, empty, breaks)
    return Track(name, rows, ticks, elapsed, absent, position, cuts, pace, bool(whole.all()))


def _steps(ticks: np.ndarray, pace: Pace) -> np.ndarray:
    return np.diff(pace.steps(ticks)) if pace.workdays else np.diff(ticks) / pace.step


def _cut(
    position: np.ndarray, empty: np.ndarray, breaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The positions without the empty cells of the breaks, and the cell that follows each."""
    position = position - np.concatenate([[0], np.cumsum(empty * breaks)])
    return position, np.round(position[1:][breaks]).astype(int)


def _breaks(empty: np.ndarray, room: int) -> np.ndarray:
    """The longest stretches of empty cells, which must go for the rest to fit in `room`."""
    order = np.argsort(empty, kind="stable")
    breaks = np.zeros(len(empty), bool)
    breaks[order] = np.cumsum(empty[order]) > room
    return breaks


def to_grid(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the readings in each cell, or NaN."""
    seen = ~np.isnan(values)
    counts = np.bincount(cells[seen], minlength=cells.max() + 1)
    sums = np.bincount(cells[seen], values[seen], minlength=len(counts))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan)


def from_grid(
    time: np.ndarray, position: np.ndarray, values: np.ndarray, estimate: np.ndarray
) -> np.ndarray:
    """Fills `values` at their true times, given an estimate of the gaps of their grid.

    What the estimate adds to a straight line on the grid is added to the straight line in true
    time. With even steps that is the estimate itself; with uneven ones no reading is moved.
    """
    cells = np.arange(len(estimate), dtype=float)
    on_grid = to_grid(np.round(position).astype(int), values)
    bend = np.nan_to_num(estimate - interpolate(cells, on_grid))
    filled = interpolate(time, values) + np.interp(position, cells, bend)
    return np.where(np.isnan(values), filled, values)
