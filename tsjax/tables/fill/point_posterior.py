"""The imputer's posteriors about a series, moved from its grid to the series' own points."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tsjax.tables.columns.kinds.guess import Sample
from tsjax.tables.time.gaps import interpolate, last_reading
from tsjax.tables.time.grid import from_grid
from tsjax.tables.time.series import Series
lazy from tsjax.imputers.default.posterior import Posterior


class Opinion:
    """Arrays are `(point, channel)`. Where the imputer has nothing to say, a line serves."""

    def __init__(
        self, series: Series, given: np.ndarray, places: np.ndarray, posteriors: Sequence[Posterior]
    ) -> None:
        """`places` has each `given` channel's place among the imputer's, or -1.

        There is one posterior for each piece of the series, or none at all.
        """
        self._series, self._given, self._posteriors = series, given, posteriors
        self._places = places if posteriors else np.full(len(places), -1)
        self._cells = slice(None) if series.even else series.cells
        on_grid = self._own([posterior.mean for posterior in posteriors])
        self._estimate = on_grid[self._cells]
        # A point that shares its cell with a reading has no margin on the grid, but is not certain.
        shared = ~np.isnan(series.on_grid(given))[self._cells]
        self._unknown = np.isnan(given) & (shared | np.isnan(self._estimate))
        self.mean = np.where(np.isnan(given), self._estimate, given)
        time = series.unbroken_time
        direct = series.past_only or (series.even and np.allclose(time, series.position, 0, 1e-3))
        for channel in np.flatnonzero(self._unknown.any(axis=0) | (not direct)):
            own, unknown = given[:, channel], self._unknown[:, channel]
            if direct:
                line = last_reading(own) if series.past_only else interpolate(series.time, own)
                self.mean[unknown, channel] = line[unknown]
            else:
                estimate = on_grid[:, channel]
                self.mean[:, channel] = from_grid(time, series.position, own, estimate)

    def _own(self, pieces: list[np.ndarray]) -> np.ndarray:
        """The series' channels on its whole grid, from the imputer's `(channel, time)` pieces."""
        if not pieces:
            return np.full((self._series.cells.max() + 1, len(self._places)), np.nan)
        return np.where(
            self._places >= 0,
            np.concatenate([piece.T for piece in pieces])[:, self._places],
            np.nan,
        )

    @functools.cached_property
    def suspect(self) -> np.ndarray:
        return self._own([posterior.suspect for posterior in self._posteriors])[self._cells] == 1

    def at(self, normal: float) -> Sample:
        values = self._own([posterior.at(normal) for posterior in self._posteriors])
        return self._sample(values, np.broadcast_to(normal, self.mean.shape))

    def draw(self, rng: np.random.Generator) -> Sample:
        normals = [posterior.normals(rng) for posterior in self._posteriors]
        values = [
            posterior.at(own.astype(float))
            for posterior, own in zip(self._posteriors, normals, strict=True)
        ]
        normal = self._own(normals)[self._cells]
        normal[self._unknown] = rng.standard_normal(self._unknown.sum())
        return self._sample(self._own(values), np.nan_to_num(normal))

    def _sample(self, on_grid: np.ndarray, normal: np.ndarray) -> Sample:
        margin = np.where(np.isnan(self._given), on_grid[self._cells] - self._estimate, 0)
        if self._unknown.any():
            margin = np.where(self._unknown, normal * self._usual_step, margin)
        return Sample(self.mean + margin, normal)

    @functools.cached_property
    def _usual_step(self) -> np.ndarray:
        """The root mean square change from one reading to the next."""
        previous = np.column_stack([last_reading(own) for own in self._given.T])
        steps = self._given - np.concatenate([previous[:1] * np.nan, previous[:-1]])
        total: Any = np.cumsum if self._series.past_only else np.sum
        count = total(~np.isnan(steps), axis=0)
        squares = total(np.nan_to_num(steps) ** 2, axis=0)
        # One reading says nothing of change, so the doubt is as large as the reading.
        return np.where(count, np.sqrt(squares / np.maximum(count, 1)), np.abs(self.mean))

    @functools.cached_property
    def spread(self) -> np.ndarray:
        """The standard deviations, by Gauss-Hermite quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        squares = ((self.at(node).values - self.mean) ** 2 for node in nodes)
        total: Any = sum(w * s for w, s in zip(weights, squares, strict=True))
        return np.sqrt(total / weights.sum())
