"""`tsjax.fill`: one long recording in, the same without gaps out."""

import os
import re
import warnings
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from tsjax.files import written_whole
from tsjax.imputers.recording import RecordingModel
from tsjax.progress import Progress, silent
from tsjax.tables.estimate import Check, Outcome, fill_table
from tsjax.tables.formats import frames
from tsjax.tables.report.summary import left_notes, summarise
from tsjax.tables.settings import Settings

Data = TypeVar("Data")


class Filling(NamedTuple):
    """What `fill_details` returns. The first four are the same kind of object as the table."""

    filled: Any
    lower: Any  # The ends of each fill's interval; other cells are as in `filled`.
    upper: Any
    flags: Any  # True where a cell was filled.
    model: RecordingModel | None  # For `tsjax.save`, and for `model=` on later data.
    checks: dict[str, Check]  # For each column with gaps, our error and linear interpolation's.
    summary: str
    outcome: Outcome

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML file that shows each column with its fills, intervals and check."""
        from tsjax.tables.report.page import render_report

        with written_whole(path) as scratch:
            scratch.write_bytes(render_report(self.outcome, title="Filled table"))


def fill(table: Data, *, progress: Progress = silent, **options: Any) -> Data:
    """Fills the gaps of a Series, a DataFrame, or an array shaped (time,) or (time, column).

    Returns a copy of the same kind, with the same index, columns and dtypes. Observed values are
    unchanged. Times, ids, counters and text are not filled, and a warning names any gaps that stay.

    Args:
        table: Time runs down its rows. NaN, None and pandas's NA are gaps.
        progress: Shows progress; `tqdm.tqdm` will do.
        **options: None is required. `columns` to `id` take one item or a list.

            * columns: Those to fill. The others are still learned from.
            * missing: Values that also mark a gap, such as -9999.
            * real: Values that look like such a marker but are readings.
            * time: The time column, or those that it is split over. False goes by row order.
            * id: The columns that tell several series apart.
            * date_format: The spelling of dates held as text, such as "%d/%m/%Y".
            * insert_rows: Whether to add the rows that are absent from the time axis.
            * max_gap: The longest gap to fill, in rows, absent ones included.
            * bounds: (lowest, highest) for fills, or a dict of them by column. None is no bound.
            * level: The share of true values that an interval is to hold; 0.9 by default.
            * model: A model from `fill_details` or `tsjax.load`, to use in place of fitting one.
            * seed: Of the fit and the check.

    >>> fill(np.array([1000, 1010, np.nan, 1030])).round()
    array([1000., 1010., 1020., 1030.])
    """
    frame, outcome = _run(table, options, progress, need_model=False)
    return frames.like(table, frames.with_fills(frame, outcome, "fills"))


def fill_details(table: Any, *, progress: Progress = silent, **options: Any) -> Filling:
    """As `fill`, with the intervals, the flags, the model and the check on each column."""
    frame, outcome = _run(table, options, progress, need_model=True)
    filled, lower, upper = (
        frames.with_fills(frame, outcome, f) for f in ("fills", "lower", "upper")
    )
    flags = np.zeros(filled.shape, bool)
    for index, column in outcome.columns.items():
        flags[column.rows, index] = True
    flagged = pd.DataFrame(flags[outcome.plan.timeline.new.order], filled.index, filled.columns)
    filled, lower, upper, flagged = (frames.like(table, f) for f in (filled, lower, upper, flagged))
    checks = {outcome.table.columns[i].name: column.check for i, column in outcome.columns.items()}
    summary = _as_keywords(summarise(outcome))
    return Filling(filled, lower, upper, flagged, outcome.model, checks, summary, outcome)


def _run(
    data: Any, options: dict[str, Any], progress: Progress, need_model: bool
) -> tuple[pd.DataFrame, Outcome]:
    frame = frames.as_frame(data)
    table = frames.to_table(frame, plain=not isinstance(data, pd.DataFrame))
    if np.ndim(data) == 1:  # To pass one column is to name it, however empty it is.
        options = {"columns": "column1"} | options
    try:
        outcome = fill_table(
            table, Settings(**options), progress=progress, need_model=need_model, checked=need_model
        )
    except ValueError as error:
        raise ValueError(_as_keywords(str(error))) from error.__cause__
    if notes := left_notes(outcome):
        warnings.warn(_as_keywords(" ".join(notes)), stacklevel=3)
    return frame, outcome


def _as_keywords(message: str) -> str:
    """Respells the command's flags, which the messages name, as this function's keywords."""
    message = message.replace("--time=none", "time=False")
    message = message.replace("--insert-rows", "insert_rows=True")
    flags = "columns|missing|real|id|date-format"
    return re.sub(rf"--({flags})\b=?", lambda flag: flag[1].replace("-", "_") + "=", message)
