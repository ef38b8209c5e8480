"""`tsjax.fill`: a table in, the same kind of table without gaps out."""

import dataclasses
import functools
import os
import warnings
from typing import Any

from tsjax._system.files import written_whole
from tsjax.progress import Progress, when_slow
from tsjax.tables.check import Check
from tsjax.tables.estimate import Columns, Outcome, fill_table
from tsjax.tables.formats.containers import Container, is_dask, open_container
from tsjax.tables.model import TableModel
from tsjax.tables.report.summary import kinds_of, left_notes, summarise
from tsjax.tables.settings import Settings


class Filling:
    """What `fill_details` returns. Each part is worked out when it is first used.

    `filled`, `lower`, `upper`, `flags` and the draws are the same kind of object as the table.
    """

    def __init__(self, container: Container, outcome: Outcome) -> None:
        self._container, self._outcome = container, outcome

    def __repr__(self) -> str:
        return summarise(self._outcome, checked=False)

    def _table(self, values: Columns) -> Any:
        return self._container.edited(self._outcome.edits(values))

    @functools.cached_property
    def filled(self) -> Any:
        return self._table(self._outcome.fills)

    @functools.cached_property
    def lower(self) -> Any:
        """The lower end of each fill's interval. Other cells are as in `filled`."""
        return self._table(self._outcome.interval[0])

    @functools.cached_property
    def upper(self) -> Any:
        return self._table(self._outcome.interval[1])

    @functools.cached_property
    def flags(self) -> Any:
        """True where a cell was filled."""
        return self._container.flags(self._outcome.edits(self._outcome.fills))

    def draws(self, count: int = 5, *, seed: int = 0) -> list[Any]:
        """Plausible completions of the table, for multiple imputation."""
        return [self._table(values) for values in self._outcome.draws(count, seed)]

    @property
    def model(self) -> TableModel | None:
        """For `tsjax.save`, and for `model=` on later rows. It holds this table's rows."""
        return self._outcome.model

    @property
    def kinds(self) -> dict[str, str | dict[str, str]]:
        """The kind of each column that got fills; by series, if they differ."""
        kinds: dict[str, str | dict[str, str]] = {}
        for index in self._outcome.counts:
            own = {series: kind.name for series, kind in kinds_of(self._outcome, index).items()}
            names = set(own.values())
            kinds[self._name(index)] = own if len(names) > 1 else names.pop()
        return kinds

    @property
    def checks(self) -> dict[str, Check]:
        """For each column that got fills, the errors on readings that were hidden as a test."""
        return {self._name(index): check for index, check in self._outcome.checks.items()}

    @property
    def summary(self) -> str:
        return summarise(self._outcome)

    def _name(self, index: int) -> str:
        return self._outcome.plan.table.columns[index].name

    def write_report(self, path: str | os.PathLike[str], *, title: str = "Filled table") -> None:
        """Writes one HTML file with the gaps, the totals, and each column's fills and errors."""
        from tsjax.tables.report.page import render_report  # Loading matplotlib takes a while.

        page = render_report(self._outcome, title=title)
        with written_whole(path) as scratch:
            scratch.write_bytes(page)


def fill[Data](table: Data, *, progress: Progress | None = None, **options: Any) -> Data:
    """Fills the gaps of a table of pandas, polars, Arrow, xarray or Dask, or of an array.

    Returns a copy of the same kind, with the same index, columns and types. Observed values are
    unchanged. Times, ids, counters and text are not filled, and a warning names any gaps that stay.

    Args:
        table: NaN, None and nulls are gaps. An array is shaped (time,) or (time, column).
        progress: Wraps the long loops, as `tqdm.tqdm` does. By default a bar appears in a terminal
            or a notebook once a call has taken two seconds.
        **options: None is required. Those that name columns or values take one item or a list.

            * columns: Those to fill. The others are still learned from.
            * missing: Values that also mark a gap, such as -9999.
            * real: Values that look like such a marker but are readings.
            * kinds: For a column or a series, one of "number", "angle", "total", "state", "count"
              and "mass", in place of the kind that is found.
            * bounds: (lowest, highest) for fills, or a dict of them by column. None is no bound.
            * max_gap: The longest gap to fill, in rows, absent ones included.
            * inside_only: Whether to leave the gaps before a series' first reading and after its
              last.
            * past_only: Whether no fill may depend on a later row, as a backtest needs.
            * time: The time column, or those that it is split over. False goes by row order, and
              "across" says that time runs across the columns.
            * id: The columns that tell several series apart.
            * date_format: The spelling of dates held as text, such as "%d/%m/%Y".
            * insert_rows: Whether to add the rows that are absent from the time axis.
            * level: The share of true values that an interval is to hold; 0.9 by default.
            * model: A model from `fill_details` or `tsjax.load`, to use in place of fitting one.
            * periods: The data's cycles, in rows or as durations such as "7D".
            * fast, effort, without, seed: As for `tsjax.fit`.

    >>> import numpy as np
    >>> fill(np.array([1000, 1010, np.nan, 1030])).round()
    array([1000., 1010., 1020., 1030.])
    """
    settings = Settings.from_keywords(options)
    if is_dask(table):
        from tsjax.tables.partitioned import fill_partitioned

        return fill_partitioned(table, settings, progress or when_slow()).filled
    return _run(table, settings, progress).filled


def fill_details(table: Any, *, progress: Progress | None = None, **options: Any) -> Filling:
    """As `fill`, with the intervals, flags, draws, model, check and report."""
    return _run(table, Settings.from_keywords(options), progress)


def _run(data: Any, settings: Settings, progress: Progress | None) -> Filling:
    container = open_container(data, settings)
    implied = {k: v for k, v in container.options.items() if k == "id" or not getattr(settings, k)}
    settings = dataclasses.replace(settings, **implied)
    outcome = fill_table(container.table, settings, progress or when_slow())
    if notes := left_notes(outcome):
        warnings.warn(" ".join(notes), stacklevel=3)
    return Filling(container, outcome)
