"""One Parquet file, filled in memory. It keeps its schema, metadata, codecs and row groups."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from tsjax.tables.formats.containers.arrow import ArrowContainer, to_array, to_python
from tsjax.tables.formats.document import AddedColumn, Document, FileLayout, PlainColumns, as_text
from tsjax.tables.formats.parquet.source import ParquetSource, paired_blocks
from tsjax.tables.formats.verification import Block
from tsjax.tables.settings import Settings, flag
from tsjax.tables.table import Edits, check_size


class ParquetDocument(Document):
    """A Parquet file that has been read whole."""

    def __init__(self, data: bytes, settings: Settings, layout: FileLayout) -> None:
        self.source = ParquetSource(data)
        check_size(self.source.metadata.num_rows, len(self.source.schema))
        self.source.check_unpacked_size(self.source.groups)
        self.container = ArrowContainer(self.source.read(self.source.groups))
        self.table = self.container.table._replace(
            option=flag, row_name=lambda row: f"row {row + 1}"
        )

    def write(self, edits: Edits, added: Sequence[AddedColumn]) -> bytes:
        """Returns the file with the edits made. An inserted row joins the row group before it."""
        result = self.container.edited(edits)
        for column in added:
            result = result.append_column(column.name, self._added_cells(edits, column))
        old_starts = np.cumsum(self.source.group_sizes)[:-1]
        place_of_old_row = np.append(
            np.flatnonzero(edits.new.order < self.table.length), len(result)
        )
        bounds = [0, *place_of_old_row[old_starts].tolist(), len(result)]
        groups = [result[start:stop] for start, stop in itertools.pairwise(bounds) if stop > start]
        unsorted = {self.table.columns[i].name for i in edits.values if len(edits.rows(i))}
        if len(edits.new.previous) and not all(map(self._is_still_sorted, groups)):
            unsorted = {name for name, _ in self.source.sort_keys()}
        stream = pa.BufferOutputStream()
        self.source.write_like(stream, result.schema, groups, unsorted=unsorted)
        return stream.getvalue().to_pybytes()

    def _added_cells(self, edits: Edits, column: AddedColumn) -> Any:
        """Returns the flags as booleans, or an interval's end beside each fill."""
        flags = edits.flags(column.source)
        if column.edits is None:
            return pa.array(flags)
        return self.container.edited_column(column.edits, column.source, only=flags)

    def _is_still_sorted(self, group: pa.Table) -> bool:
        """Returns whether a row group is in the order that the input's are said to be in."""
        columns = [column for _, column in self.source.sort_keys()]
        if not columns:
            return True
        try:
            keys, nulls = pq.SortingColumn.to_ordering(group.schema, columns)
            order = pc.sort_indices(group, [(*key, nulls) for key in keys])
        except pa.ArrowException, ValueError:
            return False
        return np.array_equal(order, np.arange(len(group)))

    def read_back(
        self, written: bytes, edits: Edits, added: Sequence[AddedColumn]
    ) -> Iterator[tuple[Block, Block]]:
        """Yields the table, and then the file's metadata."""
        output = ParquetSource(written, "The output")
        yield paired_blocks("the table", self.container.arrow, output.read(output.groups))
        yield self.source.metadata_block(), output.metadata_block()

    def plain_cells(self, index: int) -> list[Any]:
        """Returns a column's cells as Python values."""
        return _plain_values(self.container.arrow.column(index))

    def plain_edits(self, edits: Edits, index: int) -> list[Any]:
        """Returns a column's fills, or its inserted times, as its type would hold them."""
        kind = self.container.arrow.field(index).type
        return _plain_values(pa.chunked_array([to_array(edits.cells_and_indices(index)[0], kind)]))


def _plain_values(column: pa.ChunkedArray) -> list[Any]:
    """Returns Python values, with None for NaN and for empty text."""
    if pa.types.is_floating(column.type) and column.type.bit_width < 64:
        # By way of its shortest text, a float32 of 0.1 does not become 0.10000000149.
        values: list[Any] = column.to_numpy().astype(str).astype(float).tolist()
    else:
        values = to_python(column)
    if pa.types.is_decimal(column.type):  # Most are exactly what a float prints.
        floats = [None if value is None else float(value) for value in values]
        if all(x is None or type(x)(repr(y)) == x for x, y in zip(values, floats, strict=True)):
            values = floats
    return [None if value != value or value == "" else value for value in values]


def create_parquet(columns: PlainColumns) -> bytes:
    """Returns a new Parquet file. A column that no Arrow type holds exactly goes in as text."""
    stream = pa.BufferOutputStream()
    pq.write_table(pa.table({name: _storable(cells) for name, cells in columns.items()}), stream)
    return stream.getvalue().to_pybytes()


def _storable(cells: list[Any]) -> pa.Array:
    """Returns plain values as an array. Dates become timestamps, which pandas reads as times."""
    try:
        array = pa.array(cells)
    except pa.ArrowException, OverflowError:
        return pa.array(as_text(cells), pa.string())
    if pa.types.is_null(array.type):
        return array.cast(pa.float64())
    return array.cast(pa.timestamp("us")) if pa.types.is_date(array.type) else array


def read_created(data: bytes) -> PlainColumns:
    """Returns the values of each column of a file that `create_parquet` wrote."""
    return pq.ParquetFile(pa.BufferReader(data)).read().to_pydict()
