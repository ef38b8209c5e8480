"""A distribution for each cell, and what is read off it in the data's own units."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.imputers.default import quantiles, scaling
from tsjax.imputers.default.bounds import Bounds
from tsjax.imputers.default.scaling import Scaling


class Units(NamedTuple):
    """The way from standardised quantiles, `(score, ...)`, back to the data."""

    scaling: Scaling
    bounds: Bounds
    level: Array  # Was taken off the standardised values: see baseline.py.
    gain: Array  # See sizes.py.
    offset: Array

    def at(self, found: Array, normal: Array) -> Array:
        """The value that lies as far out as a standard normal one. The median is at 0."""
        standard = quantiles.at(found, normal).astype(self.level.dtype) + self.level
        values = scaling.from_standard(self.scaling, standard, found[quantiles.MEDIAN] + self.level)
        return namespace(values).clip(values * self.gain + self.offset, *self.bounds)

    def _strays(self, found: Array, median: Array) -> Iterator[tuple[float, Array]]:
        """The masses of a quadrature, each with the way from the median to its node."""
        for node, mass in zip(quantiles.NODES.tolist(), quantiles.MASSES.tolist(), strict=True):
            yield mass, self.at(found, node) - median

    def median_and_lean(self, found: Array) -> tuple[Array, Array]:
        """The lean is the way from the median to the mean."""
        median = self.at(found, 0.0)
        return median, sum(mass * apart for mass, apart in self._strays(found, median))

    def variance(self, found: Array) -> Array:
        lean, square = 0, 0
        for mass, apart in self._strays(found, self.at(found, 0.0)):
            lean, square = lean + mass * apart, square + mass * apart**2
        return square - lean**2

    def take(self, rows: slice) -> "Units":
        """Of some of the series."""
        bounds = Bounds(*(edge[rows] for edge in self.bounds))
        return Units(self.scaling, bounds, self.level[rows], self.gain[rows], self.offset[rows])


class Posterior(NamedTuple):
    """What is believed of each cell of `(series, channel, time)`."""

    readings: Array  # In the data's units, and 0 in the gaps.
    observed: Array
    suspect: Array  # The readings that were taken for glitches.
    empty: Array  # (series, channel, 1): there was nothing to fill from, and gaps stay NaN.
    quantiles: Array  # (score, series, channel, time)
    raw: Array  # The same before calibration.
    skew: Array  # (channel, 1): multiplies the way from their median to their mean.
    units: Units

    def _in_gaps(self, values: Array, on_readings: Array) -> Array:
        xp = namespace(values)
        return xp.where(self.observed, on_readings, xp.where(self.empty, np.nan, values))

    def at(self, normal: Array) -> Array:
        """The readings, and in the gaps the value as far out as a standard normal one."""
        return self._in_gaps(self.units.at(self.quantiles, normal), self.readings)

    def mean(self) -> Array:
        """The fill. It is the raw quantiles', since a stretched tail would drag a skewed mean."""
        median, lean = self.units.median_and_lean(self.raw)
        mean = namespace(median).clip(median + self.skew * lean, *self.units.bounds)
        return self._in_gaps(mean, self.readings)

    def deviation(self) -> Array:
        xp, variance = namespace(self.readings), self.units.variance(self.quantiles)
        # The root of 0 has no finite gradient.
        return self._in_gaps(xp.sqrt(xp.where(variance > 0, variance, 1)) * (variance > 0), 0)

    def take(self, rows: slice) -> "Posterior":
        """Some of the series."""
        cells = (part[rows] for part in (self.readings, self.observed, self.suspect, self.empty))
        found = self.quantiles[:, rows], self.raw[:, rows]
        return Posterior._make([*cells, *found, self.skew, self.units.take(rows)])
