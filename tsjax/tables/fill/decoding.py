"""The way out of the imputer: a series' channels become its columns' fills, intervals and draws."""

import functools
import statistics
from collections.abc import Sequence

import numpy as np

from tsjax.tables.columns.kinds.base import Sample
from tsjax.tables.columns.specs import ColumnSpec
from tsjax.tables.fill.constraints import Constraints, find_gap_rows
from tsjax.tables.fill.encoding import EncodedSeries
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.point_posterior import PointPosterior

# An interval that is read off draws takes enough for one to lie beyond each end, within these.
_MIN_DRAWS = 40
_MAX_DRAWS = 400


class SeriesDecoder:
    """Gives values for one series' gaps, as `(row, column)` arrays that are NaN on readings.

    Attributes:
        rows: The table's rows that the arrays cover, which are those with a gap.
        points: The series' point for each of those rows.
    """

    def __init__(
        self,
        encoded: EncodedSeries,
        posterior: PointPosterior,
        model: TableModel,
        specs: Sequence[ColumnSpec],
    ) -> None:
        self.series = encoded.series
        self.kinds = encoded.kinds
        self.model = model
        self.cycles = posterior.cycles
        self._posterior = posterior
        self._channel_slices = encoded.channel_slices
        self._gaps = find_gap_rows(encoded.series)
        self._constraints = Constraints(self._gaps, encoded, posterior, model, specs)
        self.points = self._gaps.points
        self.rows = self.series.rows[self.points]

    @functools.cached_property
    def fills(self) -> np.ndarray:
        return self._constraints.apply(self._raw_fills, whole_counts=False)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Returns one random set of values for the gaps."""
        values = self._decode(self._posterior.draw(rng), self._gaps.columns)
        return self._constraints.apply(values, whole_counts=True)

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ends of each fill's central interval, widened if need be to hold the fill."""
        lower, upper = (
            self._constraints.apply_to_interval_end(end, self._raw_fills, self.fills)
            for end in self._raw_interval(level)
        )
        for column in self._gaps.columns:  # The mean of a skewed distribution may lie outside.
            fills = self.fills[:, column]
            whole = self._constraints.whole[:, column]
            outside = ~self.kinds[column].covers(lower[:, column], upper[:, column], fills)
            below = np.where(whole, np.floor(fills), fills)
            above = np.where(whole, np.ceil(fills), fills)
            lower[outside, column] = np.minimum(lower[:, column], below)[outside]
            upper[outside, column] = np.maximum(upper[:, column], above)[outside]
        return lower, upper

    def suspect_rows(self, column: int) -> np.ndarray:
        """Returns the table's rows in which a column's reading contradicts those near it."""
        if not self.kinds[column].can_be_suspect:
            return np.zeros(0, int)
        suspect = self._posterior.suspect[:, self._channel_slices[column].start]
        rows = self.series.rows[suspect & ~np.isnan(self.series.readings[:, column])]
        return rows[rows >= 0]

    @functools.cached_property
    def _raw_fills(self) -> np.ndarray:
        """The fills as the kinds decode them, before any constraint."""

        def decode(column: int) -> np.ndarray:
            return self.kinds[column].decode(self._posterior.of_column(column))

        return self._gaps.tabulate(decode, default=np.nan)

    def _raw_interval(self, level: float) -> np.ndarray:
        """Returns the `(2, row, column)` ends of the intervals, before any constraint."""
        by_draws = [c for c in self._gaps.columns if self.kinds[c].interval_from_draws]
        by_quantiles = [c for c in self._gaps.columns if c not in by_draws]
        z_score = statistics.NormalDist().inv_cdf((1 + level) / 2)
        ends = np.array(
            [self._decode(self._posterior.quantile(z), by_quantiles) for z in (-z_score, z_score)]
        )
        if by_draws:
            rng = np.random.default_rng(0)
            count = min(max(_MIN_DRAWS, round(2 / (1 - level))), _MAX_DRAWS)
            samples = (self._posterior.draw(rng) for _ in range(count))
            draws = [self._decode(sample, by_draws)[:, by_draws] for sample in samples]
            ends[:, :, by_draws] = central_interval(draws, level)
        return ends

    def _decode(self, sample: Sample, columns: Sequence[int]) -> np.ndarray:
        """Returns a sample of the channels as values of some columns. The others are NaN."""

        def decode(column: int) -> np.ndarray:
            channels = self._channel_slices[column]
            part = Sample(sample.values[:, channels], sample.z_scores[:, channels])
            return self.kinds[column].decode_sample(self._posterior.of_column(column), part)

        return self._gaps.tabulate(decode, default=np.nan, columns=columns)


def central_interval(draws: Sequence[np.ndarray | float], level: float) -> np.ndarray:
    """Returns the two quantiles between which a new draw falls with probability `level`."""
    shares = (1 - level) / 2, (1 + level) / 2
    return np.quantile(np.array(draws), shares, axis=0, method="weibull")
