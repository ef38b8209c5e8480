"""From the imputer's opinion of a series to fills, intervals and draws that its columns allow."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from tsjax.tables.columns.kinds.guess import Guess, Sample
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.relations import orders, sums
from tsjax.tables.columns.relations.cells import Cells
from tsjax.tables.columns.rounding import decimals_so_far, find_decimals, rounded
from tsjax.tables.columns.specs import Rule
from tsjax.tables.fill.encoding import Encoded
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.point_posterior import Opinion
from tsjax.tables.time.gaps import so_far


class Completion:
    """One series' gaps. Results are `(row, column)`, over the table's `rows` that have any."""

    def __init__(
        self,
        encoded: Encoded,
        opinion: Opinion,
        model: TableModel,
        rules: Sequence[Rule],
        cycles: tuple[float, ...],
    ) -> None:
        self.series, self.kinds, self.cycles = encoded.series, encoded.kinds, cycles
        self._encoded, self._opinion, self.model, self._rules = encoded, opinion, model, rules
        empty = np.isnan(self.series.readings) & (self.series.rows >= 0)[:, None]
        self.points = np.flatnonzero(empty.any(axis=1))
        self.rows = self.series.rows[self.points]
        self._empty = np.asfortranarray(empty[self.points])
        self._gappy = np.flatnonzero(empty.any(axis=0)).tolist()
        self._trusted = encoded.trusted[self.points]

    @functools.cached_property
    def fills(self) -> np.ndarray:
        return self._settled(self._means, whole=False)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self._settled(self._values(self._opinion.draw(rng), self._gappy), whole=True)

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        normal = statistics.NormalDist().inv_cdf((1 + level) / 2)
        drawn = [column for column in self._gappy if self.kinds[column].interval_by_draws]
        direct = [column for column in self._gappy if column not in drawn]
        ends = np.array([self._values(self._opinion.at(at), direct) for at in (-normal, normal)])
        if drawn:
            rng, count = np.random.default_rng(0), min(max(40, round(2 / (1 - level))), 400)
            draws = [self._values(self._opinion.draw(rng), drawn)[:, drawn] for _ in range(count)]
            shares = (1 - level) / 2, (1 + level) / 2
            ends[:, :, drawn] = np.quantile(draws, shares, axis=0, method="weibull")
        lower, upper = (self._settled_end(end) for end in ends)
        for column in self._gappy:  # A skewed mean may lie outside.
            own, whole = self.fills[:, column], self._whole[:, column]
            out = ~self.kinds[column].holds(lower[:, column], upper[:, column], own)
            below, above = (np.where(whole, way(own), own) for way in (np.floor, np.ceil))
            lower[out, column] = np.minimum(lower[:, column], below)[out]
            upper[out, column] = np.maximum(upper[:, column], above)[out]
        return lower, upper

    def suspect_rows(self, column: int) -> np.ndarray:
        """The table's rows whose readings their neighbours contradict."""
        if not self.kinds[column].has_glitches:
            return np.zeros(0, int)
        marked = self._opinion.suspect[:, self._encoded.spans[column].start]
        rows = self.series.rows[marked & ~np.isnan(self.series.readings[:, column])]
        return rows[rows >= 0]

    def _guess(self, column: int) -> Guess:
        span, series = self._encoded.spans[column], self.series
        return Guess(
            readings=self._encoded.known[:, column],
            time=series.time,
            mean=self._opinion.mean[:, span],
            spread=lambda: self._opinion.spread[:, span],
            cycles=self.cycles,
            past_only=series.past_only,
        )

    def _by_column(
        self, of_column: Callable[[int], np.ndarray | float], columns: Sequence[int], other: float
    ) -> np.ndarray:
        result = np.full(self._empty.shape, other, order="F")
        for column in columns:
            own = of_column(column)
            result[:, column] = (
                own[self.points] if isinstance(own, np.ndarray) and own.ndim else own
            )
        return result

    @functools.cached_property
    def _means(self) -> np.ndarray:
        return self._by_column(lambda c: self.kinds[c].fill(self._guess(c)), self._gappy, np.nan)

    def _values(self, sample: Sample, columns: Sequence[int]) -> np.ndarray:
        def value(column: int) -> np.ndarray:
            own = Sample(*(part[:, self._encoded.spans[column]] for part in sample))
            return self.kinds[column].value(self._guess(column), own)

        return self._by_column(value, columns, np.nan)

    @functools.cached_property
    def _whole(self) -> np.ndarray:
        def whole(column: int) -> np.ndarray | bool:
            if not self.kinds[column].whole:
                return False
            return ~so_far(self.series.readings[:, column] % 1 > 0, self.series.past_only)

        return self._by_column(whole, self._gappy, False)

    @functools.cached_property
    def _blank(self) -> Cells:
        """What is known of the cells before any guess: readings, deductions and bounds."""
        known, past_only = self._encoded.known, self.series.past_only
        bounds = {c: _bounds(self.kinds[c], self._rules[c], self._guess(c)) for c in self._gappy}
        low = self._by_column(lambda column: bounds[column][0], self._gappy, -np.inf)
        high = self._by_column(lambda column: bounds[column][1], self._gappy, np.inf)
        decimals = self._by_column(self._decimals, self._gappy, np.inf)
        values = np.asfortranarray(known[self.points])
        found = self._empty & ~np.isnan(values)
        values[found] = rounded(values[found], decimals[found], low[found], high[found])
        # A column is not made up for a series that never had it.
        had = self._by_column(
            lambda c: so_far(~np.isnan(known[:, c]), past_only), self._gappy, False
        )
        return Cells(values, np.isnan(values) & had, low, high, decimals, self._variance())

    def _decimals(self, column: int) -> np.ndarray | float:
        written, readings = self._rules[column].decimals, self.series.readings[:, column]
        if written is None or not self.kinds[column].rounded:
            return math.inf
        if self.series.past_only:
            return decimals_so_far(readings)
        exact = any(column in one.columns for one in self.model.sums)
        return find_decimals(readings, written, exact=exact)

    def _variance(self) -> np.ndarray:
        """Running totals keep their shape, so of a sum of them only the whole gives way."""
        wholes = {column for one in self.model.sums for column in one.whole}
        related = {column for one in self.model.sums for column in one.columns}
        related |= {column for order in self.model.orders for column in order[:2]}

        def variance(column: int) -> np.ndarray | float:
            if self.kinds[column].channels() != ("",):
                return 1.0 if column in wholes else 1e-9
            return np.nan_to_num(self._guess(column).spread()[:, 0]) ** 2 + 1e-150

        return self._by_column(variance, sorted(related & set(self._gappy)), 1.0)

    def _cells(self, guesses: np.ndarray, whole: bool) -> Cells:
        cells = Cells(*(part.copy("F") for part in self._blank))
        for column in self._gappy:
            rounding = functools.partial(rounded, decimals=cells.decimals[:, column])
            guess = self.kinds[column].wrap(guesses[:, column], rounding)
            np.copyto(cells.values[:, column], guess, where=cells.free[:, column])
        cells.decimals[self._whole & whole] = 0
        return cells

    def _finished(self, cells: Cells, relate: Callable[[Cells], None]) -> np.ndarray:
        if self.model.relations:
            related = Cells(*(part[self._trusted] for part in cells))
            orders.narrow_by_orders(self.model.orders, related)
            relate(related)
            orders.settle_orders(self.model.orders, related)
            for whole, part in zip(cells, related, strict=True):
                whole[self._trusted] = part
        for column in self._gappy:
            cells.settle(column)
        return np.where(self._empty, cells.values, np.nan)

    def _settled(self, guesses: np.ndarray, whole: bool) -> np.ndarray:
        relate = functools.partial(sums.settle_sums, self.model.sums)
        return self._finished(self._cells(guesses, whole), relate)

    def _settled_end(self, end: np.ndarray) -> np.ndarray:
        """The ends of intervals do not add up, but a sum makes them narrower."""

        def relate(cells: Cells) -> None:
            for column in sorted({column for one in self.model.sums for column in one.columns}):
                fills, means = (x[self._trusted, column] for x in (self.fills, self._means))
                free, margin = cells.free[:, column], cells.values[:, column] - means
                cells.values[free, column] = (fills + margin * shares[:, column])[free]
                sums.narrow_by_sums(self.model.sums, cells, column)

        if self.model.sums:
            blank = Cells(*(part[self._trusted] for part in self._cells(self._means, False)))
            shares = sums.shrinkage(self.model.sums, blank)
        return self._finished(self._cells(end, whole=True), relate)


def _bounds(kind: Number, rule: Rule, guess: Guess) -> tuple[np.ndarray, np.ndarray]:
    """As stated, or else the kind's, unless readings that it was not found from go beyond them."""
    readings, past_only = guess.readings, guess.past_only
    low = np.where(so_far(readings < kind.low, past_only), 0.0, kind.low)
    low = np.where(so_far(readings < low, past_only), -np.inf, low)
    high = np.where(so_far(readings > kind.high, past_only), np.inf, kind.high)
    if rule.never_zero:
        lowest = np.fmin.accumulate(readings) if past_only else np.fmin.reduce(readings)
        low = np.where(low == 0, lowest, low)
    stated_low, stated_high = rule.bounds
    if stated_low is not None:
        low, high = np.full_like(low, stated_low), np.maximum(high, stated_low)
    if stated_high is not None:
        low, high = np.minimum(low, stated_high), np.full_like(high, stated_high)
    least, most = kind.limits(guess)
    return np.clip(least, low, high), np.clip(most, low, high)
