"""A series as it is filled: one point for each of its rows, absent and remembered ones included."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.time.grid import SPARE_CELLS, Track, make_onward_track, make_track, to_grid


class Recent(NamedTuple):
    """A series' last rows, which a model remembers."""

    ticks: np.ndarray
    readings: np.ndarray  # (row, column)


class Series(NamedTuple):
    """The arrays run over the points, oldest first."""

    name: str
    rows: np.ndarray  # In the table; -1 for a point that is not to be written.
    time: np.ndarray  # True time, in steps since 1970.
    position: np.ndarray  # On the grid.
    cuts: np.ndarray  # Grid cells that follow a break too long to be laid out.
    readings: np.ndarray  # (point, column)
    past_only: bool  # Nothing about a point may depend on a later one.

    @property
    def cells(self) -> np.ndarray:
        return np.round(self.position).astype(int)

    @property
    def even(self) -> bool:
        """Whether the points are the grid's cells."""
        return np.array_equal(self.position, np.arange(len(self.position)))

    @property
    def unbroken_time(self) -> np.ndarray:
        """From 0, with each break taken for one step, as on the grid."""
        steps = np.diff(self.time, prepend=self.time[0])
        steps[self._firsts()[1:]] = 1
        return np.cumsum(steps)

    def _firsts(self) -> np.ndarray:
        return np.searchsorted(np.maximum.accumulate(self.cells), [0, *self.cuts])

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """From `(point, channel)` to `(cell, channel)`."""
        if self.even:
            return values
        if not self.past_only:
            return np.column_stack([to_grid(self.cells, channel) for channel in values.T])
        cells, first = np.unique(self.cells, return_index=True)
        grid = np.full((cells[-1] + 1, values.shape[1]), np.nan)
        grid[cells] = values[first]
        return grid

    def starts(self) -> list[float]:
        """The time of the first cell of each piece between the cuts."""
        return (self.time - (self.position - self.cells))[self._firsts()].tolist()


def make_series(
    track: Track, readings: np.ndarray, recent: Recent | None, *, among: int, past_only: bool
) -> Series:
    """`readings` runs over the track's rows, which is one `among` the table's."""
    rows, ticks, elapsed = track.rows, track.ticks, track.elapsed
    if recent is not None:
        older = recent.ticks < ticks.min()
        rows = np.concatenate([np.full(older.sum(), -1), rows])
        elapsed = np.concatenate([recent.ticks[older] - ticks[0] + elapsed[0], elapsed])
        ticks = np.concatenate([recent.ticks[older], ticks])
        readings = np.concatenate([recent.readings[older], readings])
    if past_only:
        track = make_onward_track(track.name, rows, ticks, elapsed, track.pace)
    else:
        track = make_track(track.name, rows, ticks, elapsed, track.pace, SPARE_CELLS // among)

    laid_out = np.maximum(np.diff(np.maximum.accumulate(track.cells), prepend=0) - 1, 0)
    places = np.cumsum(np.minimum(track.absent, laid_out) + 1) - 1
    points = np.arange(places[-1] + 1)
    if len(points) > len(rows):
        rows, readings = _spread(rows, places, -1), _spread(readings, places, np.nan)
    time, position = (np.interp(points, places, known) for known in (track.time, track.position))
    return Series(track.name, rows, time, position, track.cuts, readings, past_only)


def _spread(values: np.ndarray, places: np.ndarray, otherwise: float) -> np.ndarray:
    spread = np.full((places[-1] + 1, *values.shape[1:]), otherwise, values.dtype)
    spread[places] = values
    return spread
