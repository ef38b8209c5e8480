"""Imposing bounds, rounding and the relations between columns on the values for a series' gaps."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.kinds.base import ColumnPosterior, Kind
from tsjax.tables.columns.relations import orders, sums
from tsjax.tables.columns.relations.cells import AdjustableCells
from tsjax.tables.columns.rounding import decimals_so_far, find_decimals, rounded
from tsjax.tables.columns.specs import ColumnSpec
from tsjax.tables.fill.encoding import EncodedSeries
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.point_posterior import PointPosterior
from tsjax.tables.time.gaps import so_far
from tsjax.tables.time.series import Series


class GapRows(NamedTuple):
    """The rows of a series that have a gap to fill."""

    points: np.ndarray  # The series' point for each.
    empty: np.ndarray  # (row, column): whether each cell is a gap.
    columns: list[int]  # Those that have a gap.

    def tabulate(
        self,
        of_column: Callable[[int], np.ndarray | float],
        *,
        default: float,
        columns: Sequence[int] | None = None,
    ) -> np.ndarray:
        """Returns a `(row, column)` array from a function of a column, and `default` elsewhere.

        The function gives one value, or one for each point. It is called for the `columns`, which
        by default are those with a gap.
        """
        result = np.full(self.empty.shape, default, order="F")
        for column in self.columns if columns is None else columns:
            values = np.asarray(of_column(column))
            result[:, column] = values[self.points] if values.ndim else values
        return result


def find_gap_rows(series: Series) -> GapRows:
    """Returns the points that have a gap, and a row in the table to which it can be written."""
    empty = np.isnan(series.readings) & (series.rows >= 0)[:, None]
    points = np.flatnonzero(empty.any(axis=1))
    columns = np.flatnonzero(empty.any(axis=0)).tolist()
    return GapRows(points, np.asfortranarray(empty[points]), columns)


class Constraints:
    """What one series' gaps may hold. Its arrays are `(row, column)` over the `GapRows`."""

    def __init__(
        self,
        gaps: GapRows,
        encoded: EncodedSeries,
        posterior: PointPosterior,
        model: TableModel,
        specs: Sequence[ColumnSpec],
    ) -> None:
        self._gaps = gaps
        self._encoded = encoded
        self._posterior = posterior
        self._model = model
        self._specs = specs
        self._series = encoded.series
        self._kinds = encoded.kinds
        self._related_rows = encoded.relations_apply[gaps.points]
        self._summed_columns = {column for rule in model.sums for column in rule.columns}

    def apply(self, values: np.ndarray, *, whole_counts: bool) -> np.ndarray:
        """Returns values that obey every constraint. `whole_counts` also rounds the counts."""
        enforce_sums = functools.partial(sums.enforce_sums, self._model.sums)
        return self._finalised(self._cells_with(values, whole_counts), enforce_sums)

    def apply_to_interval_end(
        self, end: np.ndarray, raw_fills: np.ndarray, fills: np.ndarray
    ) -> np.ndarray:
        """Returns one end of the intervals, given the fills before and after `apply`.

        Such ends need not add up. Instead a sum moves each with its fill, and brings it closer.
        """

        def move_with_fills(cells: AdjustableCells) -> None:
            if not self._model.sums:
                return
            rows = self._related_rows
            unmoved = self._cells_with(raw_fills, whole_counts=False).take(rows)
            shrinkage = sums.margin_shrinkage(self._model.sums, unmoved)
            for column in sorted(self._summed_columns):
                margin = cells.values[:, column] - raw_fills[rows, column]
                moved = fills[rows, column] + margin * shrinkage[:, column]
                np.copyto(cells.values[:, column], moved, where=cells.free[:, column])
                sums.narrow_by_sums(self._model.sums, cells, column)

        return self._finalised(self._cells_with(end, whole_counts=True), move_with_fills)

    @functools.cached_property
    def whole(self) -> np.ndarray:
        """Whether each cell's kind takes whole numbers, and no reading has shown otherwise."""

        def is_whole(column: int) -> np.ndarray | bool:
            if not self._kinds[column].whole:
                return False
            return ~so_far(self._series.readings[:, column] % 1 > 0, self._series.past_only)

        return self._gaps.tabulate(is_whole, default=False)

    def _cells_with(self, values: np.ndarray, whole_counts: bool) -> AdjustableCells:
        """Returns a copy of the initial cells, with `values` in the free ones."""
        cells = AdjustableCells(*(array.copy("F") for array in self._initial_cells))
        for column in self._gaps.columns:
            rounding = functools.partial(rounded, decimals=cells.decimals[:, column])
            wrapped = self._kinds[column].wrap(values[:, column], rounding)
            np.copyto(cells.values[:, column], wrapped, where=cells.free[:, column])
        if whole_counts:
            cells.decimals[self.whole] = 0
        return cells

    def _finalised(
        self, cells: AdjustableCells, apply_sums: Callable[[AdjustableCells], None]
    ) -> np.ndarray:
        """Returns the gaps' values after the sums, the orders, the bounds and rounding."""
        if self._model.relations:
            related = cells.take(self._related_rows)
            orders.narrow_by_orders(self._model.orders, related)
            apply_sums(related)
            orders.enforce_orders(self._model.orders, related)
            for array, changed in zip(cells, related, strict=True):
                array[self._related_rows] = changed
        for column in self._gaps.columns:
            cells.finalise(column)
        return np.where(self._gaps.empty, cells.values, np.nan)

    @functools.cached_property
    def _initial_cells(self) -> AdjustableCells:
        """The readings, the deduced values and the bounds, with the other gaps still free."""
        gaps = self._gaps
        known = self._encoded.known
        bounds = {
            c: _bounds(self._kinds[c], self._specs[c], self._posterior.of_column(c))
            for c in gaps.columns
        }
        low = gaps.tabulate(lambda column: bounds[column][0], default=-np.inf)
        high = gaps.tabulate(lambda column: bounds[column][1], default=np.inf)
        decimals = gaps.tabulate(self._decimals, default=np.inf)
        values = np.asfortranarray(known[gaps.points])
        deduced = gaps.empty & ~np.isnan(values)
        values[deduced] = rounded(values[deduced], decimals[deduced], low[deduced], high[deduced])

        def has_readings(column: int) -> np.ndarray:
            return so_far(~np.isnan(known[:, column]), self._series.past_only)

        # A series that has no reading of a column gets no fills in it.
        free = np.isnan(values) & gaps.tabulate(has_readings, default=False)
        return AdjustableCells(
            values=values,
            free=free,
            low=low,
            high=high,
            decimals=decimals,
            variance=self._variance(),
        )

    def _decimals(self, column: int) -> np.ndarray | float:
        """Returns the decimals of a column's fills, or inf if they are not rounded."""
        at_least = self._specs[column].decimals
        readings = self._series.readings[:, column]
        if at_least is None or self._kinds[column].discrete:
            return math.inf
        if self._series.past_only:
            return decimals_so_far(readings)
        return find_decimals(readings, at_least, in_sum=column in self._summed_columns)

    def _variance(self) -> np.ndarray:
        """Returns the variances of the columns that are in a sum or an order, and 1 for others."""
        totals = {column for rule in self._model.sums for column in rule.totals}
        ordered = {column for order in self._model.orders for column in (order.lower, order.upper)}

        def variance(column: int) -> np.ndarray | float:
            if self._kinds[column].channel_suffixes() != ("",):
                # The channel is not the column, as with running totals. Moving the parts of their
                # sum could make them fall, so only the sum's total is moved.
                return 1.0 if column in totals else 1e-9
            return np.nan_to_num(self._posterior.of_column(column).std()[:, 0]) ** 2 + 1e-150

        related = sorted((self._summed_columns | ordered) & set(self._gaps.columns))
        return self._gaps.tabulate(variance, default=1.0, columns=related)


def _bounds(
    kind: Kind, spec: ColumnSpec, posterior: ColumnPosterior
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lowest and highest value at each point. The user's bounds win over the kind's."""
    readings = posterior.readings
    past_only = posterior.past_only
    # The kind may have been fitted to other rows. A bound that these readings cross is dropped.
    low = np.where(so_far(readings < kind.low, past_only), 0.0, kind.low)
    low = np.where(so_far(readings < low, past_only), -np.inf, low)
    high = np.where(so_far(readings > kind.high, past_only), np.inf, kind.high)
    if spec.never_zero:
        lowest_reading = np.fmin.accumulate(readings) if past_only else np.fmin.reduce(readings)
        low = np.where(low == 0, lowest_reading, low)
    stated_low, stated_high = spec.bounds
    if stated_low is not None:
        low, high = np.full_like(low, stated_low), np.maximum(high, stated_low)
    if stated_high is not None:
        low, high = np.minimum(low, stated_high), np.full_like(high, stated_high)
    lower_limit, upper_limit = kind.limits(posterior)
    return np.clip(lower_limit, low, high), np.clip(upper_limit, low, high)
