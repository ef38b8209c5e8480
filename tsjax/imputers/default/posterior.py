"""A distribution for each cell, and what is read off it in the data's own units."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import quantiles, scaling
from tsjax.imputers.default.backend import Array, namespace
from tsjax.imputers.default.bounds import Bounds
from tsjax.imputers.default.scaling import Scaling


class Posterior(NamedTuple):
    """What is believed of each cell of `(series, channel, time)`."""

    readings: Array  # In the data's units, and 0 in the gaps.
    observed: Array
    suspect: Array  # The readings that were taken for glitches.
    empty: Array  # (series, channel, 1): there was nothing to fill from, and gaps stay NaN.
    quantiles: Array  # (score, series, channel, time), standardised and less `level`.
    raw: Array  # The same before calibration.
    skew: Array  # (channel, 1): multiplies the way from their median to their mean.
    level: Array
    scaling: Scaling
    gain: Array  # (series, channel, 1): see sizes.py.
    offset: Array
    bounds: Bounds

    def at(self, normal: Array) -> Array:
        """The value that lies as far out as a standard normal one: `at(0)` is the median."""
        xp = namespace(self.readings)
        standard = quantiles.at(self.quantiles, normal).astype(self.level.dtype) + self.level
        median = self.quantiles[quantiles.MEDIAN] + self.level
        values = scaling.from_standard(self.scaling, standard, median)
        values = xp.clip(values * self.gain + self.offset, *self.bounds)
        return xp.where(self.observed, self.readings, xp.where(self.empty, np.nan, values))

    def take(self, rows: slice) -> "Posterior":
        """Some of the series."""
        by_series = ("readings", "observed", "suspect", "empty", "level", "gain", "offset")
        return self._replace(
            quantiles=self.quantiles[:, rows],
            raw=self.raw[:, rows],
            bounds=Bounds(*(edge[rows] for edge in self.bounds)),
            **{name: getattr(self, name)[rows] for name in by_series},
        )

    def _expected(self, power: int) -> tuple[Array, Array]:
        """The median, and the mean of this power of the distance from it."""
        median, total = self.at(0.0), 0
        for node, mass in zip(quantiles.NODES.tolist(), quantiles.MASSES.tolist(), strict=True):
            total = total + mass * (self.at(node) - median) ** power
        return median, total

    def mean(self) -> Array:
        """The fill. It is the raw quantiles', since a stretched tail would drag a skewed mean."""
        median, apart = self._replace(quantiles=self.raw)._expected(1)
        mean = namespace(median).clip(median + self.skew * apart, *self.bounds)
        return mean * ~self.observed + self.readings

    def deviation(self) -> Array:
        xp, variance = namespace(self.readings), self._expected(2)[1] - self._expected(1)[1] ** 2
        return xp.sqrt(xp.where(variance > 0, variance, 1)) * (variance > 0)
