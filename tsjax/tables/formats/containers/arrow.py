"""Arrow tables, record batches and arrays. They keep their schema, with its metadata."""

from typing import Any

import numpy as np
lazy import pyarrow as pa

from tsjax.errors import InputError
from tsjax.tables.formats.containers.pandas import read_column, to_integers
from tsjax.tables.table import Column, Edits, Table


class ArrowContainer:
    """An Arrow object. Its columns that get no edits are shared with the result, not copied."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.is_array = isinstance(data, pa.Array | pa.ChunkedArray)
        self.arrow = pa.table({"values": data}) if self.is_array else pa.table(data)
        if not self.arrow.num_columns or not self.arrow.num_rows:
            raise InputError("The table is empty.")
        self.options = {"columns": "column1"} if self.is_array else {}
        index_names = (self.arrow.schema.pandas_metadata or {}).get("index_columns", [])
        columns = [
            _read_column(name, array)._replace(in_index=name in index_names)
            for name, array in zip(self.arrow.column_names, self.arrow.columns, strict=True)
        ]
        self.table = Table(columns, lambda row: f"row {row}", only_readings=self.is_array)

    def edited_column(self, edits: Edits, index: int) -> pa.ChunkedArray:
        """Returns one column with its fills and inserted rows."""
        old = self.arrow.column(index)
        cells, indices = edits.cells_and_indices(index)
        if not len(cells) and not len(edits.new.previous):
            return old
        return replace_cells(old, cells, indices)

    def edited(self, edits: Edits) -> Any:
        """Returns a copy of the user's object with the edits made."""
        arrays = [self.edited_column(edits, index) for index in range(self.arrow.num_columns)]
        fields = [  # An inserted row may leave a cell empty in a column that had no nulls.
            field.with_nullable(field.nullable or array.null_count > 0)
            for field, array in zip(self.arrow.schema, arrays, strict=True)
        ]
        schema = pa.schema(fields, self.arrow.schema.metadata)
        return self._restore(pa.Table.from_arrays(arrays, schema=schema))

    def flags(self, edits: Edits) -> Any:
        """Returns the same kind of object, with True where a cell is filled."""
        flags = [edits.flags(index) for index in range(self.arrow.num_columns)]
        return self._restore(pa.Table.from_arrays(flags, names=self.arrow.column_names))

    def _restore(self, table: pa.Table) -> Any:
        """Returns a table as the kind of object that the user gave."""
        if isinstance(self.data, pa.RecordBatch):
            return table.combine_chunks().to_batches()[0]
        if isinstance(self.data, pa.Array):
            return table[0].combine_chunks()
        return table[0] if self.is_array else table


def _read_column(name: str, array: pa.ChunkedArray) -> Column:
    """Returns an array as a column. One whose type can hold no number is never one of numbers."""
    if pa.types.is_null(array.type):
        return Column(name, np.full(len(array), "", object))
    column = read_column(name, array.to_pandas())
    if pa.types.is_boolean(array.type) and column.numbers is not None:
        return Column(name, np.full(len(array), "", object), categorical=True)
    decimals = 0 if pa.types.is_integer(array.type) else getattr(array.type, "scale", None)
    return column._replace(decimals=decimals)


def replace_cells(old: pa.ChunkedArray, cells: Any, indices: np.ndarray) -> pa.ChunkedArray:
    """Returns the `indices` of the old cells followed by the new `cells`. -1 gives a null."""
    both = pa.chunked_array([*old.chunks, _to_array(cells, old.type)], old.type)
    return both.take(pa.array(indices, mask=indices < 0))


def _to_array(cells: Any, kind: pa.DataType) -> pa.Array:
    """Returns new numbers, times or labels as an array of their column's type."""
    if not len(cells):
        return pa.nulls(0, kind)
    if pa.types.is_dictionary(kind):
        return pa.array(cells).cast(kind.value_type).dictionary_encode().cast(kind)
    if pa.types.is_integer(kind):
        return pa.array(to_integers(cells, kind.to_pandas_dtype()))
    return pa.array(cells).cast(kind, safe=False)
