"""pandas DataFrames and Series. They keep their index, dtypes and `attrs`."""

import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from pandas.api import types

from tsjax.errors import InputError
from tsjax.tables.table import Column, Edits, Table

# What `infer_dtype` calls a column of numbers.
_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "integer-na", "empty")


class PandasContainer:
    """A DataFrame. In its `table`, the levels of the index follow the columns.

    `restore` turns a DataFrame back into the user's object, if that was of another kind.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        restore: Callable[[pd.DataFrame], Any] = lambda frame: frame,
        *,
        only_readings: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        if frame.empty:
            raise InputError(f"The table is empty: its shape is {frame.shape}.")
        self.frame = frame
        self.restore = restore
        self.options = options or {}
        columns = [read_column(str(name), values) for name, values in frame.items()]
        columns += _index_columns(frame.index)
        self.table = Table(columns, lambda row: f"row {frame.index[row]}", only_readings)

    def edited(self, edits: Edits) -> Any:
        """Returns a copy of the user's object with the edits made."""
        columns = {}
        for index, (_, old) in enumerate(self.frame.items()):
            is_changed = index in edits.values or len(edits.new.previous) > 0
            values = _edited_values(old, edits, index) if is_changed else old.array
            columns[index] = pd.Series(values, dtype=values.dtype, copy=True)
        result = pd.DataFrame(columns).set_axis(self.frame.columns, axis=1)
        result = result.set_axis(self._edited_index(edits))
        return self.restore(result.__finalize__(self.frame))

    def flags(self, edits: Edits) -> Any:
        """Returns the same kind of object, with True where a cell is filled."""
        flags = np.column_stack([edits.flags(index) for index in range(self.frame.shape[1])])
        return self.restore(pd.DataFrame(flags, self._edited_index(edits), self.frame.columns))

    def _edited_index(self, edits: Edits) -> pd.Index:
        """Returns the index with any inserted rows. One with no time or id is numbered afresh."""
        index = self.frame.index
        width = self.frame.shape[1]
        if not len(edits.new.previous):
            return index
        if max([*edits.times, *edits.copied]) < width:
            return pd.RangeIndex(len(edits.new.order))
        levels = [
            _edited_values(pd.Series(index.get_level_values(level)), edits, width + level)
            for level in range(index.nlevels)
        ]
        result = pd.MultiIndex.from_arrays(levels, names=index.names)
        return result if result.nlevels > 1 else result.get_level_values(0)


def open_pandas(data: pd.DataFrame | pd.Series) -> PandasContainer:
    """Returns the container for a copy of a DataFrame or a Series."""
    if isinstance(data, pd.DataFrame):
        return PandasContainer(data.copy())
    return PandasContainer(
        data.to_frame("values" if data.name is None else data.name).copy(),
        lambda frame: frame.iloc[:, 0].rename(data.name),
        only_readings=True,
        options={"columns": "column1"},  # A lone column is filled however empty it is.
    )


def _index_columns(index: pd.Index) -> list[Column]:
    """Returns a column for each level of an index, or none if it only numbers the rows."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return []
    columns = []
    for level, name in enumerate(index.names):
        column = read_column("index" if name is None else str(name), index.get_level_values(level))
        columns.append(column._replace(in_index=True))
    return columns


def read_column(name: str, given: pd.Series | pd.Index) -> Column:
    """Returns the values as a column of numbers, of times, or else of text with "" for a gap."""
    if isinstance(given.dtype, pd.ArrowDtype) and given.dtype.kind not in "fiu":
        given = given.array.__arrow_array__().to_pandas()
    values = pd.Index(given.astype(float) if given.dtype == np.float16 else given)
    kind = types.infer_dtype(values)
    if kind in _NUMERIC:
        numbers = values if types.is_numeric_dtype(values) else pd.to_numeric(values)
        column = Column(name, values, numbers.to_numpy(float, na_value=np.nan))
        if types.is_integer_dtype(values):
            return as_integer_column(
                column, getattr(values.dtype, "numpy_dtype", values.dtype.type)
            )
        return column
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return Column(name, values)
    if kind in ("date", "datetime"):
        has_zones = any(isinstance(v, datetime.datetime) and v.tzinfo for v in values[:50])
        return Column(name, pd.to_datetime(values, utc=has_zones))
    if kind in ("string", "categorical", "boolean"):
        codes, distinct = pd.factorize(values)
        texts = np.array([*map(str, distinct), ""], object)[codes]  # A gap has the code -1.
        return Column(name, texts, categorical=kind != "string")
    return Column(name, np.where(values.isna(), "", np.array(list(map(str, values)), object)))


def _edited_values(old: pd.Series, edits: Edits, index: int) -> Any:
    """Returns a column's array with its fills and inserted rows, in its own dtype if they fit."""
    cells, indices = edits.cells_and_indices(index)
    both = old.reset_index(drop=True)
    if len(cells):
        new = _labels_like(cells, old) if index in edits.labels else _values_like(cells, old)
        if isinstance(new.dtype, pd.CategoricalDtype):
            both = both.astype(new.dtype)
        both = pd.concat([both, new], ignore_index=True)
    values = both.to_numpy() if isinstance(both.dtype, np.dtype) else both.array
    return pd.api.extensions.take(values, indices, allow_fill=True)


def _values_like(cells: Any, old: pd.Series) -> pd.Series:
    """Returns new numbers or times in the dtype of their column."""
    if types.is_integer_dtype(old.dtype):
        numpy_dtype = getattr(old.dtype, "numpy_dtype", old.dtype)
        return pd.Series(to_integers(cells, numpy_dtype)).astype(old.dtype)
    arrow_type = getattr(old.dtype, "pyarrow_dtype", None)
    if arrow_type is not None and hasattr(arrow_type, "scale"):
        return pd.Series(
            to_decimals(cells, arrow_type.precision, arrow_type.scale), dtype=old.dtype
        )
    new = pd.Series(cells)
    if old.dtype == object and types.infer_dtype(old) == "date":
        return new.dt.date
    return new if isinstance(old.dtype, pd.CategoricalDtype) else new.astype(old.dtype)


def as_integer_column(column: Column, dtype: Any) -> Column:
    """Returns a column with the decimals and the limits of a NumPy integer type."""
    return column._replace(decimals=0, limits=(np.iinfo(dtype).min, np.iinfo(dtype).max))


def to_integers(values: Any, dtype: Any) -> np.ndarray:
    """Returns the values rounded, and clipped to the range of an integer dtype."""
    limits = np.iinfo(dtype)
    # The largest 64-bit integer is no float, and would round up to one that overflows.
    highest = np.nextafter(float(limits.max), 0) if limits.bits == 64 else limits.max
    return np.clip(np.round(np.asarray(values, float)), limits.min, highest).astype(dtype)


def as_decimal_column(column: Column, precision: int, scale: int) -> Column:
    """Returns a column with the decimals and the limits of a decimal type."""
    highest = (10**precision - 1) / 10**scale
    return column._replace(decimals=scale, limits=(-highest, highest))


def to_decimals(values: Any, precision: int, scale: int) -> list[decimal.Decimal]:
    """Returns the values rounded to `scale` decimals, and clipped to `precision` digits."""
    highest = 10**precision - 1
    units = (round(decimal.Decimal(repr(float(value))).scaleb(scale)) for value in values)
    return [decimal.Decimal(f"{min(max(n, -highest), highest)}e{-scale}") for n in units]


def _labels_like(texts: np.ndarray, old: pd.Series) -> pd.Series:
    """Returns the booleans, categories or strings of a column that some labels stand for."""
    is_categorical = isinstance(old.dtype, pd.CategoricalDtype)
    known = old.cat.categories if is_categorical else old.dropna().unique()
    by_label = {"True": True, "False": False} | {str(value): value for value in known}
    new = pd.Series([by_label.get(text, text) for text in texts], dtype=object)
    if is_categorical:  # A saved model may know a category that these rows lack.
        lacking = new[~new.isin(known)].unique().tolist()
        return new.astype((old.cat.add_categories(lacking) if lacking else old).dtype)
    return new if types.is_float_dtype(old.dtype) else new.astype(old.dtype)
