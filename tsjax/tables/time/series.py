"""One series' readings with their times, ready for the imputer."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.time.grid import SPARE_CELLS, Track, make_causal_track, make_track, to_grid


class Recent(NamedTuple):
    """The last rows of a series, which a saved model keeps as context for later rows."""

    ticks: np.ndarray
    readings: np.ndarray  # (row, column)


class Series(NamedTuple):
    """The points of one series, oldest first.

    There is a point for each of its rows in the table, for each absent row, and for each earlier
    row that a saved model has kept.
    """

    name: str
    rows: np.ndarray  # Each point's row in the table, or -1 if it has none.
    time: np.ndarray  # Its time, in steps since 1970.
    position: np.ndarray  # Its place on the grid.
    cuts: np.ndarray  # The grid cells that follow a break.
    readings: np.ndarray  # (point, column)
    past_only: bool  # Whether nothing about a point may depend on a later one.

    @property
    def cells(self) -> np.ndarray:
        """The grid cell that is nearest to each point."""
        return np.round(self.position).astype(int)

    @property
    def even(self) -> bool:
        """Whether there is exactly one point in the middle of each grid cell."""
        return np.array_equal(self.position, np.arange(len(self.position)))

    @property
    def unbroken_time(self) -> np.ndarray:
        """Each point's steps since the first, with a break counted as one step as on the grid."""
        steps = np.diff(self.time, prepend=self.time[0])
        steps[self._first_points()[1:]] = 1
        return np.cumsum(steps)

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """Returns `(cell, channel)` values for `(point, channel)` ones, with NaN in empty cells.

        A cell with several points gets their mean, or with `past_only` the first of them.
        """
        if self.even:
            return values
        if not self.past_only:
            return np.column_stack([to_grid(self.cells, channel) for channel in values.T])
        cells, first_points = np.unique(self.cells, return_index=True)
        grid = np.full((cells[-1] + 1, values.shape[1]), np.nan)
        grid[cells] = values[first_points]
        return grid

    def starts(self) -> list[float]:
        """Returns the time of the first grid cell of each piece between the breaks."""
        cell_times = self.time - (self.position - self.cells)
        return cell_times[self._first_points()].tolist()

    def _first_points(self) -> np.ndarray:
        """Returns the index of the first point of each piece between the breaks."""
        return np.searchsorted(np.maximum.accumulate(self.cells), [0, *self.cuts])


def make_series(
    track: Track, readings: np.ndarray, recent: Recent | None, *, among: int, past_only: bool
) -> Series:
    """Returns a track's points, after any `recent` rows that are older than the track.

    Args:
        track: The series' rows.
        readings: `(row, column)` for those rows.
        recent: What a saved model has kept of this series.
        among: The number of series in the table, which share the spare grid cells.
        past_only: Whether no point's position may depend on a later row.
    """
    rows, ticks, elapsed = track.rows, track.ticks, track.elapsed
    if recent is not None:
        older = recent.ticks < ticks.min()
        rows = np.concatenate([np.full(older.sum(), -1), rows])
        elapsed = np.concatenate([recent.ticks[older] - ticks[0] + elapsed[0], elapsed])
        ticks = np.concatenate([recent.ticks[older], ticks])
        readings = np.concatenate([recent.readings[older], readings])
    if past_only:
        track = make_causal_track(track.name, rows, ticks, elapsed, track.frequency)
    else:
        track = make_track(track.name, rows, ticks, elapsed, track.frequency, SPARE_CELLS // among)

    # An absent row gets a point unless it lies in a break, which has no cells.
    empty_cells = np.maximum(np.diff(np.maximum.accumulate(track.cells), prepend=0) - 1, 0)
    point_of_row = np.cumsum(np.minimum(track.absent, empty_cells) + 1) - 1
    points = np.arange(point_of_row[-1] + 1)
    if len(points) > len(rows):
        rows = _scatter(rows, point_of_row, otherwise=-1)
        readings = _scatter(readings, point_of_row, otherwise=np.nan)
    return Series(
        name=track.name,
        rows=rows,
        time=np.interp(points, point_of_row, track.time),
        position=np.interp(points, point_of_row, track.position),
        cuts=track.cuts,
        readings=readings,
        past_only=past_only,
    )


def _scatter(values: np.ndarray, indices: np.ndarray, *, otherwise: float) -> np.ndarray:
    """Returns a longer array with `values` at the rising `indices`, and `otherwise` between."""
    result = np.full((indices[-1] + 1, *values.shape[1:]), otherwise, values.dtype)
    result[indices] = values
    return result
