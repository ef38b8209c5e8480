"""The result of filling a table."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tsjax._system.files import written_whole
from tsjax.errors import InputError
from tsjax.progress import Progress
from tsjax.tables.check.scoring import ColumnCheck, score_columns
from tsjax.tables.check.trials import Trials, run_trials
from tsjax.tables.columns.kinds import Kind
from tsjax.tables.fill.decoding import SeriesDecoder
from tsjax.tables.fill.fitting import extend_model, fit_model
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.selection import GapSelection
from tsjax.tables.plan import Plan
from tsjax.tables.report.summary import summarise
from tsjax.tables.table import Edits
lazy from tsjax.tables.formats.containers import Container
lazy from tsjax.tables.report.page import render_report

# For each column to fill, by its index in the table: a value for each row, NaN if it is not filled.
type ColumnValues = dict[int, np.ndarray]


class FilledTable:
    """What `tsjax.fill_details` returns. All but the fills is computed when it is first used.

    `filled`, `lower`, `upper`, `flags` and `draws` are the same kind of object as the table.
    `fills`, `interval` and `draw_values` have the same numbers as `ColumnValues`, for the file
    formats and the report.
    """

    def __init__(
        self,
        plan: Plan,
        selection: GapSelection,
        decoders: Sequence[SeriesDecoder],
        *,
        progress: Progress,
        container: Container | None = None,
        trials: dict[int, Trials] | None = None,
    ) -> None:
        self.plan = plan
        self.selection = selection
        self.decoders = decoders
        self.progress = progress
        self._container = container
        self._trials = trials
        self._model_columns = plan.model_columns()
        self.fills = self._by_table_column(decoder.fills for decoder in decoders)
        counts = {
            table_index: int((~np.isnan(fills)).sum()) for table_index, fills in self.fills.items()
        }
        self.fill_counts = {table_index: count for table_index, count in counts.items() if count}

    def __repr__(self) -> str:
        return summarise(self, checked=False)

    # For the user.

    @functools.cached_property
    def filled(self) -> Any:
        """A copy of the table with its gaps filled."""
        return self._as_container(self.fills)

    @functools.cached_property
    def lower(self) -> Any:
        """The lower end of each fill's interval. Other cells are as in `filled`."""
        return self._as_container(self.interval[0])

    @functools.cached_property
    def upper(self) -> Any:
        """The upper end of each fill's interval. Other cells are as in `filled`."""
        return self._as_container(self.interval[1])

    @functools.cached_property
    def flags(self) -> Any:
        """True where a cell was filled."""
        assert self._container is not None
        return self._container.flags(self.edits(self.fills))

    def draws(self, count: int = 5, *, seed: int = 0) -> list[Any]:
        """Returns copies of the table with random plausible fills, for multiple imputation."""
        return [self._as_container(values) for values in self.draw_values(count, seed)]

    @functools.cached_property
    def model(self) -> TableModel | None:
        """The model, for `tsjax.save` and for `model=` later. It holds this table's rows."""
        plan = self.plan
        if plan.saved_model:
            return extend_model(plan, plan.saved_model)
        if not plan.specs:
            return None
        if self.decoders and not plan.settings.past_only:
            return self.decoders[0].model
        # There were no gaps, or with `past_only` no model has seen all the rows.
        return fit_model(plan, plan.timeline.tracks, plan.readings(), self.progress)

    @property
    def kinds(self) -> dict[str, str | dict[str, str]]:
        """The kind of each column that got fills; by series, if they differ."""
        kinds: dict[str, str | dict[str, str]] = {}
        for table_index in self.fill_counts:
            by_series = {
                series: kind.name for series, kind in self.kinds_by_series(table_index).items()
            }
            names = set(by_series.values())
            kinds[self.column_name(table_index)] = by_series if len(names) > 1 else names.pop()
        return kinds

    @property
    def checks(self) -> dict[str, ColumnCheck]:
        """For each column that got fills, the errors on readings that were hidden as a test."""
        return {
            self.column_name(table_index): check
            for table_index, check in self.checks_by_index.items()
        }

    @property
    def summary(self) -> str:
        """The text that `tsjax fill` prints, with the checks."""
        return summarise(self)

    def write_report(self, path: str | os.PathLike[str], *, title: str = "Filled table") -> None:
        """Writes one HTML file with the gaps, the totals, and each column's fills and errors."""
        page = render_report(self, title=title)
        with written_whole(path) as scratch:
            scratch.write_bytes(page)

    # For the formats and the report, which know a column by its index in the table.

    @functools.cached_property
    def interval(self) -> tuple[ColumnValues, ColumnValues]:
        """The lower and upper ends of the fills' intervals."""
        ends = [decoder.interval(self.plan.settings.level) for decoder in self.decoders]
        lower = self._by_table_column(lower for lower, _ in ends)
        upper = self._by_table_column(upper for _, upper in ends)
        return lower, upper

    def draw_values(self, count: int, seed: int) -> Iterator[ColumnValues]:
        """Returns `count` random draws of all the gaps, each made as it is needed."""
        if count < 1:
            raise InputError(f"The number of draws must be at least 1, not {count}.")
        rng = np.random.default_rng(seed)
        return (
            self._by_table_column(decoder.draw(rng) for decoder in self.decoders)
            for _ in self.progress(range(count), "draws")
        )

    @functools.cached_property
    def checks_by_index(self) -> dict[int, ColumnCheck]:
        """Each filled column's check, by table index. The trials are run now if they were not."""
        if not self.fill_counts:
            return {}
        if self._trials is None:
            self._trials = run_trials(self.plan, self.selection.to_fill, self.progress)
        filled = {
            table_index: ~np.isnan(self.fills[table_index]) for table_index in self.fill_counts
        }
        return score_columns(self.plan, self._trials, filled, self.suspects)

    @functools.cached_property
    def suspects(self) -> dict[int, np.ndarray]:
        """For each column that has any, the rows whose readings contradict those near them."""
        if not self.decoders:
            return {}
        suspects = {}
        for table_index, column in self._model_columns.items():
            rows = np.concatenate([decoder.suspect_rows(column) for decoder in self.decoders])
            if len(rows):
                suspects[table_index] = np.sort(rows)
        return suspects

    def column_name(self, table_index: int) -> str:
        return self.plan.table.columns[table_index].name

    def kinds_by_series(self, table_index: int) -> dict[str, Kind]:
        """Returns a column's kind in each series. With `past_only`, it is the latest model's."""
        column = self._model_columns[table_index]
        return {decoder.series.name: decoder.kinds[column] for decoder in self.decoders}

    def edits(self, values: ColumnValues) -> Edits:
        """Returns what a format has to write for the fills, one end of the intervals or a draw."""
        plan = self.plan
        edits = plan.timeline.edits(plan.table)._replace(values=values, labels=plan.roles.labels)
        return plan.wide.edits(edits) if plan.wide else edits

    def _as_container(self, values: ColumnValues) -> Any:
        """Returns a copy of the user's data frame or array, with `values` in its gaps."""
        assert self._container is not None
        return self._container.edited(self.edits(values))

    def _by_table_column(self, parts: Iterable[np.ndarray]) -> ColumnValues:
        """Returns the selected gaps' values, given a `(row, column)` array from each decoder."""
        values = np.full((self.plan.row_count, len(self._model_columns)), np.nan, order="F")
        for decoder, part in zip(self.decoders, parts, strict=True):
            values[decoder.rows] = part
        selected = {}
        for table_index, to_fill in self.selection.to_fill.items():
            # A column that a saved model lacks has no gap to fill, so any column will do for it.
            column = self._model_columns.get(table_index, 0)
            selected[table_index] = np.where(to_fill, values[:, column], np.nan)
        return selected
