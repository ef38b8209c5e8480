"""Arrow tables, record batches and arrays. They keep their schema, with its metadata."""

from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from tsjax.errors import InputError
from tsjax.tables.formats.containers.pandas import (
    as_decimal_column,
    read_column,
    to_decimals,
    to_integers,
)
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
            read_arrow_column(name, array)._replace(in_index=name in index_names)
            for name, array in zip(self.arrow.column_names, self.arrow.columns, strict=True)
        ]
        self.table = Table(columns, lambda row: f"row {row}", only_readings=self.is_array)

    def edited_column(
        self, edits: Edits, index: int, *, only: np.ndarray | None = None
    ) -> pa.ChunkedArray:
        """Returns one column with its fills and inserted rows; null outside a mask of `only`."""
        old = self.arrow.column(index)
        cells, indices = edits.cells_and_indices(index)
        if only is not None:
            return replace_cells(old, cells, np.where(only, indices, -1))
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


def read_arrow_column(name: str, array: pa.ChunkedArray) -> Column:
    """Returns an array as a column of numbers, of times, or else of text."""
    kind = array.type
    if not is_flat(kind):  # Lists, bytes and the like are only told apart, by their text.
        texts = ["" if value is None else str(value) for value in to_python(array)]
        return Column(name, np.array(texts, object))
    if array.null_count == len(array) and not _is_number(kind):
        return Column(name, np.full(len(array), "", object), categorical=pa.types.is_boolean(kind))
    if pa.types.is_integer(kind):  # With nulls, pandas would round long ids to floats.
        values = array.to_pandas(types_mapper=pd.ArrowDtype if array.null_count else None)
        return read_column(name, values)
    column = read_column(name, array.to_pandas(date_as_object=False))
    if pa.types.is_decimal(kind):
        return as_decimal_column(column, kind.precision, kind.scale)
    return column


def is_flat(kind: pa.DataType) -> bool:
    """Returns whether a type holds numbers, dates, durations, booleans or text."""
    if pa.types.is_dictionary(kind):
        return is_flat(kind.value_type)
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind)
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return _is_number(kind) or is_time or is_text or pa.types.is_boolean(kind)


def _is_number(kind: pa.DataType) -> bool:
    """Returns whether a type holds integers, floats or decimals."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def to_python(array: pa.ChunkedArray) -> list[Any]:
    """Returns the cells as Python values, or as Arrow's text if a date is out of Python's range."""
    try:
        return array.to_pylist()
    except OverflowError, ValueError:
        return [
            chunk.slice(row, 1).to_string(skip_new_lines=True)[1:-1] if is_valid else None
            for chunk in array.chunks
            for row, is_valid in enumerate(chunk.is_valid().to_pylist())
        ]


def replace_cells(old: pa.ChunkedArray, cells: Any, indices: np.ndarray) -> pa.ChunkedArray:
    """Returns the `indices` of the old cells followed by the new `cells`. -1 gives a null."""
    both = pa.chunked_array([*old.chunks, to_array(cells, old.type)], old.type)
    try:
        return both.take(pa.array(indices, mask=indices < 0))
    except pa.ArrowNotImplementedError:  # Arrow can only slice some types, such as string_view.
        both = pa.chunked_array([*both.chunks, pa.nulls(1, old.type)], old.type)
        runs = np.split(indices % len(both), np.flatnonzero(np.diff(indices % len(both)) != 1) + 1)
        pieces = [chunk for run in runs for chunk in both.slice(run[0], len(run)).chunks]
        return pa.chunked_array([pa.concat_arrays(pieces)])


def to_array(cells: Any, kind: pa.DataType) -> pa.Array:
    """Returns new numbers, times or labels as an array of their column's type."""
    if not len(cells):
        return pa.nulls(0, kind)
    if pa.types.is_dictionary(kind):
        return pa.array(cells).cast(kind.value_type).dictionary_encode().cast(kind)
    if pa.types.is_integer(kind):
        return pa.array(to_integers(cells, kind.to_pandas_dtype()))
    if pa.types.is_decimal(kind):  # A cast would turn a fill that is too large into 0.
        return pa.array(to_decimals(cells, kind.precision, kind.scale), kind)
    return pa.array(cells).cast(kind, safe=False)
