"""`tsjax.fill`: a table in, the same kind of table without gaps out."""

import dataclasses
import warnings
from typing import Any

from tsjax.progress import Progress, when_slow
from tsjax.tables.formats.containers import is_dask, open_container
from tsjax.tables.pipeline import fill_table
from tsjax.tables.report.summary import unfilled_notes
from tsjax.tables.result import FilledTable
from tsjax.tables.settings import Settings
lazy from tsjax.tables.partitioned import fill_partitioned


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
            * kinds: For a column or a series, a kind such as "number", "angle" or "total", in
              place of the one that is found. docs/kinds.md lists them all.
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
        return fill_partitioned(table, settings, progress or when_slow()).filled
    return _fill_container(table, settings, progress).filled


def fill_details(table: Any, *, progress: Progress | None = None, **options: Any) -> FilledTable:
    """Returns the fills of `fill` with their intervals, flags, draws, model, checks and report."""
    return _fill_container(table, Settings.from_keywords(options), progress)


def _fill_container(data: Any, settings: Settings, progress: Progress | None) -> FilledTable:
    """Returns the result for a table in memory, and warns of any gaps that stay."""
    container = open_container(data, settings)
    # A container's shape can imply options. The user's come first, except for `id`: the container
    # has already turned that into columns of its own.
    implied = {
        name: value
        for name, value in container.options.items()
        if name == "id" or not getattr(settings, name)
    }
    settings = dataclasses.replace(settings, **implied)
    result = fill_table(container.table, settings, progress or when_slow(), container=container)
    if notes := unfilled_notes(result):
        warnings.warn(" ".join(notes), stacklevel=3)
    return result
