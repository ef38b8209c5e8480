"""pandas objects and arrays, to a `Table` and back to what they were."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from tsjax.tables.estimate import Outcome
from tsjax.tables.table import Column, Table


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, pd.Series):
        frame = data.to_frame("values" if data.name is None else data.name)
    else:
        frame = pd.DataFrame(_as_array(data))
    if frame.empty:
        raise ValueError(f"The table is empty: its shape is {np.shape(data)}.")
    return frame


def _as_array(data: Any) -> np.ndarray:
    array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMA(data) else np.asarray(data)
    if array.dtype == object and array.ndim and types.infer_dtype(array.ravel()) != "string":
        array = pd.DataFrame(array).apply(pd.to_numeric).to_numpy(float).reshape(array.shape)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise ValueError(
            "Give a Series, a DataFrame, or numbers shaped (time,) or (time, column), not "
            f"{type(data).__name__} of {array.dtype} shaped {array.shape}. For a file use "
            "`tsjax fill`, and for a collection of series tsjax.fit and tsjax.impute."
        )
    if array.ndim == 2 and array.shape[1] > max(10 * array.shape[0], 50):
        raise ValueError(
            f"An array shaped {array.shape} looks like (series, time), but time runs down the rows "
            "of a table. Transpose it, or use tsjax.fit and tsjax.impute."
        )
    return array


def to_table(frame: pd.DataFrame, *, plain: bool) -> Table:
    """The frame's columns in their order, then the levels of its index."""
    columns = [_column(str(name), pd.Index(values)) for name, values in _columns(frame)]
    numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    for level, name in enumerate([] if numbered else frame.index.names):
        values = frame.index.get_level_values(level)
        columns.append(
            _column("index" if name is None else str(name), values)._replace(in_index=True)
        )
    return Table(columns, lambda row: f"row {frame.index[row]}", plain)


def _columns(frame: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    # An Index cannot hold float16.
    return [(n, v.astype(float) if v.dtype == np.float16 else v) for n, v in frame.items()]


def _column(name: str, values: pd.Index) -> Column:
    kind = types.infer_dtype(values)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "integer-na", "empty"):
        return Column(name, values, pd.to_numeric(values).to_numpy(float, na_value=np.nan))
    if kind in ("date", "datetime") and not isinstance(values, pd.DatetimeIndex):
        aware = any(isinstance(v, datetime.datetime) and v.tzinfo for v in values[:50])
        return Column(name, pd.to_datetime(values, utc=aware))
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return Column(name, values)
    return Column(name, np.where(values.isna(), "", np.array(list(map(str, values)), object)))


def with_fills(frame: pd.DataFrame, outcome: Outcome, field: str) -> pd.DataFrame:
    """A copy of `frame` with the "fills", or the "lower" or "upper" ends, in its filled cells."""
    result = _with_new_rows(frame, outcome) if len(outcome.plan.timeline.new.near) else frame.copy()
    for index, column in outcome.columns.items():
        rows, values = column.rows, result.iloc[:, index].copy()
        new = getattr(column, field)[rows]
        dtype = frame.dtypes.iloc[index]
        if types.is_integer_dtype(dtype):
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            low, high = max(column.bounds[0], limits.min), min(column.bounds[1], limits.max)
            new = np.clip(np.round(new), np.ceil(low), np.floor(high))
        values.iloc[rows] = pd.array(new).astype(values.dtype)
        result.isetitem(index, _restored(values, dtype))
    return in_written_order(result, outcome)


def in_written_order(frame: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    new = outcome.plan.timeline.new
    return frame.iloc[new.order] if len(new.near) else frame


def _restored(values: pd.Series, dtype: Any) -> pd.Series:
    """Undoes the widening that empty cells in inserted rows force on a column of integers."""
    whole = types.is_integer_dtype(dtype) and (values % 1 == 0).all()
    return values.astype(dtype) if whole or types.is_float_dtype(dtype) else values


def _with_new_rows(frame: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """The frame followed by the inserted rows. A plain row number as index is counted afresh."""
    timeline, width = outcome.plan.timeline, frame.shape[1]
    cells = timeline.new_cells(outcome.table)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    old = [values for _, values in frame.items()] + levels[: len(outcome.table.columns) - width]
    grown = []
    for index, values in enumerate(old):
        values = pd.Series(values.array)
        if index in timeline.clock.columns:
            new = pd.Series(cells[index])
            grown.append(_restored(pd.concat([values, new], ignore_index=True), values.dtype))
        else:
            near = timeline.new.near if index in cells else np.full(len(timeline.new.near), -1)
            grown.append(values.reindex([*range(len(frame)), *near]).reset_index(drop=True))
    result = pd.concat(grown[:width], axis=1).set_axis(frame.columns, axis=1)
    if not any(index >= width for index in (*timeline.clock.columns, *timeline.ids)):
        return result.set_axis(np.argsort(timeline.new.order))
    index = pd.MultiIndex.from_arrays(grown[width:], names=frame.index.names)
    return result.set_axis(index if index.nlevels > 1 else index.get_level_values(0))


def like(data: Any, frame: pd.DataFrame) -> Any:
    """`frame` as the kind of object that `data` is."""
    if isinstance(data, pd.DataFrame):
        return frame
    if isinstance(data, pd.Series):
        return frame.iloc[:, 0].rename(data.name)
    return frame.to_numpy(copy=True).reshape(-1, *np.shape(data)[1:])
