"""The imputer's result: a distribution for each cell, read off in the data's own units."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.preprocessing import scaling
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling
from tsjax.imputers.default.stacking import quantiles


class Units(NamedTuple):
    """Undoes the preprocessing, to take standardised quantiles back to the data's units."""

    scaling: Scaling
    bounds: Bounds
    level: Array  # (..., channel, 1): see `baseline.outlying_level`.
    gain: Array  # (..., channel, 1): see `sizes.rescale`.
    offset: Array

    def at(self, standard: Float[Array, "score ..."], normal: Array) -> Float[Array, "..."]:
        """Returns the quantile at the standard normal score `normal`. The median is at 0."""
        value = quantiles.at(standard, normal).astype(self.level.dtype) + self.level
        value = scaling.from_standard(self.scaling, value, standard[quantiles.MEDIAN] + self.level)
        return namespace(value).clip(value * self.gain + self.offset, *self.bounds)

    def median_and_shift(
        self, standard: Float[Array, "score ..."]
    ) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """Returns the median, and the mean less the median."""
        median = self.at(standard, normal=0.0)
        return median, sum(weight * node for weight, node in self._quadrature(standard, median))

    def mean(self, standard: Float[Array, "score ..."], shift_factor: Array) -> Float[Array, "..."]:
        """Returns the mean, with its distance from the median multiplied by `shift_factor`."""
        median, shift = self.median_and_shift(standard)
        return namespace(median).clip(median + shift_factor * shift, *self.bounds)

    def variance(self, standard: Float[Array, "score ..."]) -> Float[Array, "..."]:
        """Returns the variance, in the data's units."""
        first_moment = 0
        second_moment = 0
        for weight, node in self._quadrature(standard, self.at(standard, normal=0.0)):
            first_moment = first_moment + weight * node
            second_moment = second_moment + weight * node**2
        return second_moment - first_moment**2

    def _quadrature(self, standard: Array, median: Array) -> Iterator[tuple[float, Array]]:
        """Yields each weight of a quadrature, with the value at its node less the median."""
        for node, weight in zip(quantiles.NODES.tolist(), quantiles.MASSES.tolist(), strict=True):
            yield weight, self.at(standard, node) - median


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Posterior:
    """The distribution of each cell of `(series, channel, time)`, or of one `(channel, time)`.

    `mean`, `at` and a draw, which is `at(normals(rng))`, equal the reading on observed cells.
    """

    readings: Array  # In the data's units. Its values in the gaps are not used.
    observed: Array
    suspect: Array  # The readings that were taken for glitches.
    empty: Array  # Where there was nothing to fill from, so gaps stay NaN. Time may have size 1.
    gap_mean: Array  # The mean in the gaps, before `level_map` is undone.
    quantiles: Array  # (score, ...): standardised and calibrated.
    units: Units
    level_map: Array = None  # (2, channel, 1): the gain and offset of a table's series.
    # For each series, a function that draws its `normals`.
    samplers: Sequence[Callable[[np.random.Generator], np.ndarray]] = ()

    @property
    def mean(self) -> Float[Array, "... channel time"]:
        """The fill that has the least squared error."""
        return self._with_readings(self.gap_mean)

    def at(self, normal: Array) -> Float[Array, "... channel time"]:
        """Returns the quantile at a standard normal score: one for all cells, or one for each."""
        return self._with_readings(self.units.at(self.quantiles, normal))

    def standard_deviation(self) -> Float[Array, "... channel time"]:
        """Returns the standard deviation of each cell, which is 0 on readings."""
        xp = namespace(self.readings)
        variance = self.units.variance(self.quantiles)
        # The root of 0 has no finite gradient.
        deviation = xp.sqrt(xp.where(variance > 0, variance, 1)) * (variance > 0)
        if self.level_map is not None:
            deviation = deviation / self.level_map[0]
        return xp.where(self.observed, 0, xp.where(self.empty, np.nan, deviation))

    def normals(self, rng: np.random.Generator) -> Float[np.ndarray, "... channel time"]:
        """Returns a standard normal value for each cell, correlated as the errors are."""
        channels, length = self.observed.shape[-2:]
        drawn = [sample(rng)[:channels, -length:] for sample in self.samplers]
        return np.reshape(drawn, self.observed.shape)

    def split(self) -> list[Self]:
        """Returns the `(channel, time)` posterior of each series."""
        return [
            self._indexed((row, ...), samplers=self.samplers[row : row + 1])
            for row in range(len(self.observed))
        ]

    def restricted_to(
        self, readings: Float[np.ndarray, "column row"], level_map: Float[np.ndarray, "2 column 1"]
    ) -> Self:
        """Returns the posterior of one series' first channels and last steps, in other units.

        Those cells held `readings * gain + offset`, and the result is in the units of `readings`.
        """
        columns, rows = readings.shape
        part = self._indexed(np.s_[:columns, -rows:], level_map=level_map)
        units = part.units._replace(scaling=self.units.scaling.take(slice(columns)))
        return dataclasses.replace(part, readings=readings, units=units)

    def _indexed(self, index: tuple[Any, ...], **changes: Any) -> Self:
        """Returns the posterior of the cells at `index`, with the fields in `changes` replaced."""
        units = self.units._replace(
            bounds=Bounds(*(edge[index] for edge in self.units.bounds)),
            level=self.units.level[index],
            gain=self.units.gain[index],
            offset=self.units.offset[index],
        )
        names = "readings", "observed", "suspect", "empty", "gap_mean"
        changes |= {name: getattr(self, name)[index] for name in names}
        quantiles = self.quantiles[(slice(None), *index)]
        return dataclasses.replace(self, quantiles=quantiles, units=units, **changes)

    def _with_readings(self, values: Array) -> Array:
        """Returns `values` in the gaps, in the user's units, and the readings elsewhere."""
        xp = namespace(values)
        if self.level_map is not None:
            gain, offset = self.level_map
            values = (values - offset) / gain
        return xp.where(self.observed, self.readings, xp.where(self.empty, np.nan, values))
