"""polars DataFrames and Series. They keep their schema. Both null and NaN are gaps."""

from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from tsjax.errors import InputError
from tsjax.tables.formats.containers.pandas import (
    as_decimal_column,
    as_integer_column,
    read_column,
    to_decimals,
    to_integers,
)
from tsjax.tables.table import Column, Edits, Table


class PolarsContainer:
    """A polars object. Its columns that get no edits are shared with the result, not copied."""

    def __init__(self, data: pl.DataFrame | pl.Series) -> None:
        self.is_series = isinstance(data, pl.Series)
        self.series = [data] if isinstance(data, pl.Series) else data.get_columns()
        if not self.series or not len(data):
            raise InputError("The table is empty.")
        self.options = {"columns": "column1"} if self.is_series else {}
        columns = [_read_column(series) for series in self.series]
        self.table = Table(columns, lambda row: f"row {row}", only_readings=self.is_series)

    def edited(self, edits: Edits) -> Any:
        """Returns a copy of the user's object with the edits made."""
        return self._restore([_edited(old, edits, index) for index, old in enumerate(self.series)])

    def flags(self, edits: Edits) -> Any:
        """Returns the same kind of object, with True where a cell is filled."""
        flags = [pl.Series(old.name, edits.flags(index)) for index, old in enumerate(self.series)]
        return self._restore(flags)

    def _restore(self, series: list[pl.Series]) -> Any:
        """Returns columns as the kind of object that the user gave."""
        return series[0] if self.is_series else pl.DataFrame(series)


def _read_column(series: pl.Series) -> Column:
    """Returns a series as a column of numbers, of times, or else of text."""
    name = series.name or "values"
    kind = series.dtype
    if kind.is_numeric():
        in_numpy = not kind.is_decimal() and kind not in (pl.Int128, pl.UInt128)
        values = (series if in_numpy else series.cast(pl.Float64)).to_numpy()
        column = read_column(name, pd.Series(values))
        if isinstance(kind, pl.Decimal):
            return as_decimal_column(column, kind.precision, kind.scale)
        if kind.is_integer() and values.dtype.kind == "f":  # Floats would round long ids.
            column = column._replace(cells=pd.Index(series.to_list(), object), decimals=0)
        if kind.is_integer() and in_numpy:
            return as_integer_column(column, series.clear().to_numpy().dtype)
        return column
    if kind in (pl.Datetime, pl.Date, pl.Duration):
        times = pd.Series(series.to_numpy())
        if zone := getattr(kind, "time_zone", None):
            times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
        return read_column(name, times)
    texts = np.array(["" if cell is None else str(cell) for cell in series.to_list()], object)
    return Column(name, texts, categorical=kind in (pl.Boolean, pl.Categorical, pl.Enum))


def _edited(old: pl.Series, edits: Edits, index: int) -> pl.Series:
    """Returns one column with its fills and inserted rows."""
    cells, indices = edits.cells_and_indices(index)
    if not len(cells) and not len(edits.new.previous):
        return old
    new = _to_series(cells, old).cast(old.dtype).alias(old.name)
    one_null = old.clear(1)  # For the index -1.
    both = pl.concat([old, new, one_null])
    return both.gather(indices % len(both))


def _to_series(cells: Any, old: pl.Series) -> pl.Series:
    """Returns new numbers, times or labels as a series that can be cast to their column's type."""
    if isinstance(cells, pd.DatetimeIndex | pd.TimedeltaIndex):
        utc = cells.tz_convert(None) if getattr(cells, "tz", None) else cells
        return pl.Series(utc.as_unit(getattr(old.dtype, "time_unit", "ms")).to_numpy())
    if old.dtype == pl.Boolean:
        return pl.Series([text == "True" for text in cells], dtype=pl.Boolean)
    if isinstance(old.dtype, pl.Decimal):
        return pl.Series(to_decimals(cells, old.dtype.precision, old.dtype.scale), dtype=old.dtype)
    if old.dtype in (pl.Int128, pl.UInt128):
        lowest = 0 if old.dtype == pl.UInt128 else -np.inf
        return pl.Series(np.round(np.asarray(cells, float)).clip(lowest))
    if old.dtype.is_integer():
        return pl.Series(to_integers(cells, old.clear().to_numpy().dtype))
    return pl.Series(np.asarray(cells).tolist())
