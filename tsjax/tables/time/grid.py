"""From one series' rows, at their true times, to an even grid and back."""

from typing import NamedTuple

import numpy as np


class Track(NamedTuple):
    """One series. Its arrays run over its rows, oldest first."""

    name: str
    rows: np.ndarray  # In the table.
    ticks: np.ndarray  # As the clock showed them.
    elapsed: np.ndarray  # True time. It always rises, even where the clock repeats itself.
    absent: np.ndarray  # How many rows are lacking before each.
    position: np.ndarray  # On the grid: whole numbers, unless the steps are irregular.
    cuts: np.ndarray  # Grid cells that follow a break too long to be laid out.
    step: float
    regular: bool

    @property
    def cells(self) -> np.ndarray:
        return np.round(self.position).astype(int)


def _whole_steps(steps: np.ndarray) -> bool:
    """Allows for a logger's jitter and drift."""
    return bool((np.abs(steps - np.round(steps)) <= 0.15 * steps).all())


def usual_step(differences: np.ndarray) -> float:
    """The step that makes the series regular, if there is one, and otherwise the median."""
    if not len(differences):
        return 1.0
    median, short = np.quantile(differences, [0.5, 0.1], method="lower")
    finer = _whole_steps(differences / short) and not _whole_steps(differences / median)
    return float(short if finer else median)


def make_track(
    name: str, rows: np.ndarray, ticks: np.ndarray, elapsed: np.ndarray, step: float
) -> Track:
    """Places rows, given in order of `elapsed`, on a grid of `step`."""
    times, first, codes = np.unique(ticks, return_index=True, return_inverse=True)
    steps = np.diff(times) / step
    regular = _whole_steps(steps)
    if regular:
        position = np.concatenate([[0], np.cumsum(np.round(steps))])
    else:  # Shift the grid to where most readings fall.
        position = (times - times[0]) / step
        position -= np.angle(np.exp(2j * np.pi * position).mean()) / (2 * np.pi)
        position -= np.round(position[0])
    empty = np.maximum(np.diff(np.round(position)) - 1, 0)
    absent = np.zeros(len(rows), int)
    absent[first[1:]] = np.minimum(empty * (steps >= 1.5), 2**50)
    breaks = _breaks(empty, room=4 * len(rows) + 2000)
    position[1:] -= np.cumsum(empty * breaks)
    cuts = np.round(position[1:][breaks]).astype(int)
    return Track(name, rows, ticks, elapsed, absent, position[codes], cuts, step, regular)


def _breaks(empty: np.ndarray, room: int) -> np.ndarray:
    """The longest stretches of empty cells, which must go for the rest to fit in `room`."""
    order = np.argsort(empty, kind="stable")
    breaks = np.zeros(len(empty), bool)
    breaks[order] = np.cumsum(empty[order]) > room
    return breaks


def to_grid(track: Track, values: np.ndarray) -> np.ndarray:
    """The mean of the readings in each cell, or NaN."""
    cells, seen = track.cells, ~np.isnan(values)
    counts = np.bincount(cells[seen], minlength=cells.max() + 1)
    sums = np.bincount(cells[seen], values[seen], minlength=len(counts))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan)


def interpolate(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation with level ends. With nothing observed, all stays NaN."""
    seen = ~np.isnan(values)
    if not seen.any():
        return values
    return np.where(seen, values, np.interp(times, times[seen], values[seen]))


def from_grid(track: Track, values: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Fills `values` at the rows' true times, given an estimate of the gaps of their grid.

    What the estimate adds to a straight line on the grid is added to the straight line in true
    time. With even steps that is the estimate itself; with uneven ones no reading is moved.
    """
    cells = np.arange(len(estimate), dtype=float)
    bend = np.nan_to_num(estimate - interpolate(cells, to_grid(track, values)))
    line = interpolate(track.elapsed, values)
    return np.where(np.isnan(values), line + np.interp(track.position, cells, bend), values)


def gap_lengths(track: Track, gaps: np.ndarray) -> np.ndarray:
    """For each row in a gap, the length of that gap in rows, absent ones included."""
    count = np.cumsum(track.absent + 1)
    edges = np.concatenate([[0], count[~gaps], [count[-1] + 1]])
    return np.diff(edges)[np.cumsum(~gaps)] - 1
