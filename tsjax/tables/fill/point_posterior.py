"""Moving the imputer's posterior of a series from the even grid to the series' own points."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tsjax.tables.columns.kinds.base import ColumnPosterior, Sample
from tsjax.tables.fill.encoding import EncodedSeries
from tsjax.tables.time.gaps import interpolate, last_reading
from tsjax.tables.time.grid import from_grid
lazy from tsjax.imputers.default.posterior import Posterior


class PointPosterior:
    """The distribution of one series' channels. Its arrays are `(point, channel)`.

    A gap that the imputer does not fill is interpolated, and gets a normal error as large as
    the usual change between readings.

    Args:
        encoded: The series.
        posteriors: The imputer's, one for each piece between breaks. Empty if it was not run.
        imputer_indices: Each channel's index among the imputer's, or -1.
        cycles: The lengths of the series' cycles, in steps.
    """

    def __init__(
        self,
        encoded: EncodedSeries,
        posteriors: Sequence[Posterior],
        imputer_indices: np.ndarray,
        cycles: tuple[float, ...],
    ) -> None:
        series = encoded.series
        given = encoded.values
        self.cycles = cycles
        self._encoded = encoded
        self._posteriors = posteriors
        self._indices = imputer_indices
        self._cells = slice(None) if series.even else series.cells
        grid_mean = self._joined([posterior.mean for posterior in posteriors])
        self._cell_mean = grid_mean[self._cells]
        # To the imputer, a gap that shares its grid cell with a reading is no gap at all.
        cell_has_reading = ~np.isnan(series.on_grid(given))[self._cells]
        self._unmodelled = np.isnan(given) & (cell_has_reading | np.isnan(self._cell_mean))
        self.mean = self._mean_at_points(grid_mean)

    def of_column(self, column: int) -> ColumnPosterior:
        """Returns the part that belongs to one column, as its kind needs it."""
        series = self._encoded.series
        channels = self._encoded.channel_slices[column]
        return ColumnPosterior(
            readings=self._encoded.known[:, column],
            time=series.time,
            mean=self.mean[:, channels],
            std=lambda: self.std[:, channels],
            cycles=self.cycles,
            past_only=series.past_only,
        )

    def quantile(self, z_score: float) -> Sample:
        """Returns every point's quantile at one standard normal value."""
        on_grid = self._joined([posterior.at(z_score) for posterior in self._posteriors])
        return self._sample(on_grid, np.broadcast_to(z_score, self.mean.shape))

    def draw(self, rng: np.random.Generator) -> Sample:
        """Returns one random draw, whose errors are correlated as the imputer's are."""
        normals = [posterior.normals(rng) for posterior in self._posteriors]
        pieces = [
            posterior.at(normal.astype(float))
            for posterior, normal in zip(self._posteriors, normals, strict=True)
        ]
        z_scores = self._joined(normals)[self._cells]
        z_scores[self._unmodelled] = rng.standard_normal(self._unmodelled.sum())
        return self._sample(self._joined(pieces), np.nan_to_num(z_scores))

    @functools.cached_property
    def std(self) -> np.ndarray:
        """The standard deviations, by Gauss-Hermite quadrature over the quantiles."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        squares = ((self.quantile(node).values - self.mean) ** 2 for node in nodes)
        total: Any = sum(weight * square for weight, square in zip(weights, squares, strict=True))
        return np.sqrt(total / weights.sum())

    @functools.cached_property
    def suspect(self) -> np.ndarray:
        """Whether the imputer took the reading in each point's grid cell for a glitch."""
        on_grid = self._joined([posterior.suspect for posterior in self._posteriors])
        return on_grid[self._cells] == 1

    def _joined(self, pieces: list[np.ndarray]) -> np.ndarray:
        """Returns `(cell, channel)` values for the imputer's pieces, and NaN where it has none."""
        if not pieces:
            return np.full((self._encoded.series.cells.max() + 1, len(self._indices)), np.nan)
        joined = np.concatenate([piece.T for piece in pieces])
        return np.where(self._indices >= 0, joined[:, self._indices], np.nan)

    def _mean_at_points(self, grid_mean: np.ndarray) -> np.ndarray:
        """Returns the readings, and at the gaps the imputer's mean at the points' true times."""
        series = self._encoded.series
        given = self._encoded.values
        mean = np.where(np.isnan(given), self._cell_mean, given)
        time = series.unbroken_time
        on_grid = series.even and np.allclose(time, series.position, rtol=0, atol=1e-3)
        if not on_grid and not series.past_only:
            for channel, values in enumerate(given.T):
                mean[:, channel] = from_grid(time, series.position, values, grid_mean[:, channel])
            return mean
        for channel in np.flatnonzero(self._unmodelled.any(axis=0)).tolist():
            values = given[:, channel]
            unmodelled = self._unmodelled[:, channel]
            fallback = (
                last_reading(values) if series.past_only else interpolate(series.time, values)
            )
            mean[unmodelled, channel] = fallback[unmodelled]
        return mean

    def _sample(self, on_grid: np.ndarray, z_scores: np.ndarray) -> Sample:
        """Returns `mean` plus the deviation of each point's grid cell from that cell's mean."""
        is_gap = np.isnan(self._encoded.values)
        deviation = np.where(is_gap, on_grid[self._cells] - self._cell_mean, 0)
        if self._unmodelled.any():
            deviation = np.where(self._unmodelled, z_scores * self._usual_change, deviation)
        return Sample(self.mean + deviation, z_scores)

    @functools.cached_property
    def _usual_change(self) -> np.ndarray:
        """The root mean square change from one reading to the next; with `past_only`, so far."""
        given = self._encoded.values
        carried = np.column_stack([last_reading(values) for values in given.T])
        changes = given - np.concatenate([carried[:1] * np.nan, carried[:-1]])
        total: Any = np.cumsum if self._encoded.series.past_only else np.sum
        count = total(~np.isnan(changes), axis=0)
        squares = total(np.nan_to_num(changes) ** 2, axis=0)
        # One reading shows no change, so then the error is taken to be as large as the reading.
        return np.where(count, np.sqrt(squares / np.maximum(count, 1)), np.abs(self.mean))
