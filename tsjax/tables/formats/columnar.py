"""Arrow tables and polars DataFrames. Columns without fills keep their own arrays."""

import abc
from typing import Any

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.tables.formats.frames import read_column, whole_numbers
from tsjax.tables.table import Column, Edits, Table


class _Columnar(abc.ABC):
    def __init__(self, data: Any, names: list[str], arrays: list[Any], single: bool) -> None:
        if not arrays or not len(data):
            raise InputError("The table is empty.")
        self.data, self.names, self.arrays, self.single = data, names, arrays, single
        self.options = {"columns": "column1"} if single else {}
        columns = [self._read(name, array) for name, array in zip(names, arrays, strict=True)]
        self.table = Table(columns, lambda row: f"row {row}", only_readings=single)

    @abc.abstractmethod
    def _read(self, name: str, array: Any) -> Column: ...

    @abc.abstractmethod
    def _taken(self, array: Any, fresh: Any, places: np.ndarray) -> Any:
        """From the array followed by `fresh`, the `places`; -1 gives a null."""

    def column(self, edits: Edits, index: int) -> Any:
        fresh, places = edits.cells_and_indices(index)
        unchanged = not len(fresh) and not len(edits.new.previous)
        return self.arrays[index] if unchanged else self._taken(self.arrays[index], fresh, places)


class Arrow(_Columnar):
    def __init__(self, data: Any) -> None:
        import pyarrow as pa

        single = isinstance(data, pa.Array | pa.ChunkedArray)
        table = pa.table({"values": data}) if single else pa.table(data)
        super().__init__(data, table.column_names, table.columns, single)
        self.schema = table.schema
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        columns = [column._replace(in_index=column.name in index) for column in self.table.columns]
        self.table = self.table._replace(columns=columns)

    def _read(self, name: str, array: Any) -> Column:
        import pyarrow as pa

        if pa.types.is_null(array.type):  # It can hold nothing.
            return Column(name, np.full(len(array), "", object))
        column = read_column(name, array.to_pandas())
        if pa.types.is_boolean(array.type) and column.numbers is not None:
            return Column(name, np.full(len(array), "", object), categorical=True)
        return column._replace(decimals=_decimals(array.type, pa.types.is_integer(array.type)))

    def _taken(self, array: Any, fresh: Any, places: np.ndarray) -> Any:
        import pyarrow as pa

        kind = array.type
        if not len(fresh):
            new = pa.nulls(0, kind)
        elif pa.types.is_dictionary(kind):
            new = pa.array(fresh).cast(kind.value_type).dictionary_encode().cast(kind)
        elif pa.types.is_integer(kind):
            new = pa.array(whole_numbers(fresh, kind.to_pandas_dtype()))
        else:
            new = pa.array(fresh).cast(kind, safe=False)
        pool = pa.chunked_array([*array.chunks, new], kind)
        return pool.take(pa.array(places, mask=places < 0))

    def _built(self, arrays: list[Any], schema: Any = None) -> Any:
        import pyarrow as pa

        names = {"schema": schema} if schema else {"names": self.names}
        table = pa.Table.from_arrays(arrays, **names)
        if isinstance(self.data, pa.RecordBatch):
            return table.combine_chunks().to_batches()[0]
        if isinstance(self.data, pa.Array):
            return table[0].combine_chunks()
        return table[0] if self.single else table

    def edited(self, edits: Edits) -> Any:
        import pyarrow as pa

        arrays = [self.column(edits, index) for index in range(len(self.arrays))]
        pairs = zip(self.schema, arrays, strict=True)
        fields = [f.with_nullable(f.nullable or array.null_count > 0) for f, array in pairs]
        return self._built(arrays, pa.schema(fields, self.schema.metadata))

    def flags(self, edits: Edits) -> Any:
        return self._built([edits.flags(index) for index in range(len(self.arrays))])


class Polars(_Columnar):
    def __init__(self, data: Any) -> None:
        single = not hasattr(data, "columns")
        arrays = [data] if single else data.get_columns()
        super().__init__(data, [array.name or "values" for array in arrays], arrays, single)

    def _read(self, name: str, array: Any) -> Column:
        import polars as pl

        kind = array.dtype
        if kind.is_numeric():
            values = (array.cast(pl.Float64) if kind.is_decimal() else array).to_numpy()
            column = read_column(name, pd.Series(values))
            return column._replace(decimals=_decimals(kind, kind.is_integer()))
        if kind in (pl.Datetime, pl.Date, pl.Duration):
            times = pd.Series(array.to_numpy())
            zone = getattr(kind, "time_zone", None)
            return read_column(
                name, times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
            )
        texts = np.array(["" if cell is None else str(cell) for cell in array.to_list()], object)
        return Column(name, texts, categorical=kind in (pl.Boolean, pl.Categorical, pl.Enum))

    def _taken(self, array: Any, fresh: Any, places: np.ndarray) -> Any:
        import polars as pl

        kind = array.dtype
        if isinstance(fresh, pd.DatetimeIndex | pd.TimedeltaIndex):
            naive = fresh.tz_convert(None) if getattr(fresh, "tz", None) else fresh
            new = pl.Series(naive.as_unit(getattr(kind, "time_unit", "ms")).to_numpy())
        elif kind == pl.Boolean:
            new = pl.Series([text == "True" for text in fresh], dtype=kind)
        elif kind.is_integer():
            new = pl.Series(whole_numbers(fresh, array.drop_nulls().head(0).to_numpy().dtype))
        else:
            new = pl.Series(np.asarray(fresh).tolist())
        pool = pl.concat([array, new.cast(kind).alias(array.name), array.clear(1)])
        return pool.gather(places % len(pool))

    def _built(self, arrays: list[Any]) -> Any:
        import polars as pl

        return arrays[0] if self.single else pl.DataFrame(arrays)

    def edited(self, edits: Edits) -> Any:
        return self._built([self.column(edits, index) for index in range(len(self.arrays))])

    def flags(self, edits: Edits) -> Any:
        import polars as pl

        return self._built([pl.Series(a.name, edits.flags(i)) for i, a in enumerate(self.arrays)])


def _decimals(kind: Any, integer: bool) -> int | None:
    """A decimal type has a scale."""
    return 0 if integer else getattr(kind, "scale", None)
