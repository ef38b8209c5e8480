"""pandas objects, to a `Table` and back to what they were."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.api.extensions import take

from tsjax.errors import InputError
from tsjax.tables.table import Column, Edits, Table

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "integer-na", "empty")


class Frame:
    """A DataFrame, or whatever `back` makes of one. The index's levels follow its columns."""

    def __init__(
        self,
        frame: pd.DataFrame,
        back: Callable[[pd.DataFrame], Any] = lambda frame: frame,
        *,
        plain: bool = False,
        **options: Any,
    ) -> None:
        if frame.empty:
            raise InputError(f"The table is empty: its shape is {frame.shape}.")
        self.frame, self.back, self.options = frame, back, options
        columns = [read_column(str(name), values) for name, values in frame.items()]
        numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
        for level, name in enumerate([] if numbered else frame.index.names):
            values = frame.index.get_level_values(level)
            column = read_column("index" if name is None else str(name), values)
            columns.append(column._replace(in_index=True))
        self.table = Table(columns, lambda row: f"row {frame.index[row]}", plain)

    def edited(self, edits: Edits) -> Any:
        frame, inserted = self.frame, len(edits.new.previous) > 0
        columns = [
            _edited(values, edits, index) if inserted or index in edits.values else values.array
            for index, (_, values) in enumerate(frame.items())
        ]
        series = {at: pd.Series(one, dtype=one.dtype, copy=True) for at, one in enumerate(columns)}
        result = pd.DataFrame(series).set_axis(frame.columns, axis=1).set_axis(self._index(edits))
        return self.back(result.__finalize__(frame))

    def flags(self, edits: Edits) -> Any:
        flags = np.column_stack([edits.flags(index) for index in range(self.frame.shape[1])])
        return self.back(pd.DataFrame(flags, self._index(edits), self.frame.columns))

    def _index(self, edits: Edits) -> pd.Index:
        """With inserted rows, a plain row number is counted afresh."""
        index, width = self.frame.index, self.frame.shape[1]
        if not len(edits.new.previous):
            return index
        if max([*edits.times, *edits.copied]) < width:
            return pd.RangeIndex(len(edits.new.order))
        levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
        grown = [_edited(values, edits, width + level) for level, values in enumerate(levels)]
        result = pd.MultiIndex.from_arrays(grown, names=index.names)
        return result if result.nlevels > 1 else result.get_level_values(0)


def read_column(name: str, given: pd.Series | pd.Index) -> Column:
    if isinstance(given.dtype, pd.ArrowDtype) and given.dtype.kind not in "fiu":
        given = given.array.__arrow_array__().to_pandas()
    values = pd.Index(given.astype(float) if given.dtype == np.float16 else given)
    kind = types.infer_dtype(values)
    if kind in _NUMBERS:
        numbers = values if types.is_numeric_dtype(values) else pd.to_numeric(values)
        decimals = 0 if types.is_integer_dtype(values) else None
        return Column(name, values, numbers.to_numpy(float, na_value=np.nan), decimals=decimals)
    if kind in ("date", "datetime") and not isinstance(values, pd.DatetimeIndex):
        aware = any(isinstance(v, datetime.datetime) and v.tzinfo for v in values[:50])
        return Column(name, pd.to_datetime(values, utc=aware))
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return Column(name, values)
    if kind in ("string", "categorical", "boolean"):
        codes, distinct = pd.factorize(values)
        texts = np.array([*map(str, distinct), ""], object)[codes]
        return Column(name, texts, categorical=kind != "string")
    return Column(name, np.where(values.isna(), "", np.array(list(map(str, values)), object)))


def _edited(old: pd.Series, edits: Edits, index: int) -> Any:
    """A column's values with its fills and inserted rows, in its own dtype if they fit."""
    fresh, places = edits.cells_and_indices(index)
    pool = old.reset_index(drop=True)
    if len(fresh):
        new = _from_labels(fresh, old) if index in edits.labels else _like(fresh, old)
        if isinstance(new.dtype, pd.CategoricalDtype):
            pool = pool.astype(new.dtype)
        pool = pd.concat([pool, new], ignore_index=True)
    values = pool.to_numpy() if isinstance(pool.dtype, np.dtype) else pool.array
    return take(values, places, allow_fill=True)


def _like(fresh: Any, old: pd.Series) -> pd.Series:
    new = pd.Series(fresh)
    if types.is_integer_dtype(old.dtype):
        return pd.Series(whole_numbers(fresh, getattr(old.dtype, "numpy_dtype", old.dtype))).astype(
            old.dtype
        )
    if old.dtype == object and types.infer_dtype(old) == "date":
        return new.dt.date
    return new if isinstance(old.dtype, pd.CategoricalDtype) else new.astype(old.dtype)


def whole_numbers(values: Any, dtype: Any) -> np.ndarray:
    limits = np.iinfo(dtype)
    top = np.nextafter(float(limits.max), 0) if limits.bits == 64 else limits.max
    return np.clip(np.round(np.asarray(values, float)), limits.min, top).astype(dtype)


def _from_labels(texts: np.ndarray, old: pd.Series) -> pd.Series:
    categorical = isinstance(old.dtype, pd.CategoricalDtype)
    known = old.cat.categories if categorical else old.dropna().unique()
    values: dict[str, Any] = {"True": True, "False": False}
    values |= {str(value): value for value in known}
    new = pd.Series([values.get(text, text) for text in texts], dtype=object)
    if categorical:  # A saved model may know a category that these rows lack.
        lacking = new[~new.isin(known)].unique().tolist()
        return new.astype((old.cat.add_categories(lacking) if lacking else old).dtype)
    return new if types.is_float_dtype(old.dtype) else new.astype(old.dtype)
