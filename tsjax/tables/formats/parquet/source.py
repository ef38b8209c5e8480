"""Reading one Parquet file within the limits, and writing another with the same settings."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from tsjax.errors import InputError
from tsjax.tables.formats.verification import Block, Cells

MAX_UNPACKED_BYTES = 2_000_000_000  # Of what is read at once.
_CODEC_NAMES = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}  # Where the writer's name differs.
_ARROW_SCHEMA_KEY = b"ARROW:schema"


class ParquetSource:
    """A Parquet file on disk or in memory. Opening it reads little more than its metadata."""

    def __init__(self, source: bytes | Path, name: str = "The Parquet file") -> None:
        self.source = source
        self.name = name
        with self._naming_errors():
            self.metadata = pq.read_metadata(self._stream())
            self.leaves = [self.metadata.schema.column(i) for i in range(self.metadata.num_columns)]
            self.schema = self._open("us").schema_arrow
            self._int96_paths = [leaf.path for leaf in self.leaves if leaf.physical_type == "INT96"]
        self.groups = range(self.metadata.num_row_groups)

    @property
    def group_sizes(self) -> list[int]:
        """The number of rows in each row group."""
        return [self.metadata.row_group(group).num_rows for group in self.groups]

    def read(self, groups: Sequence[int], columns: Sequence[str] | None = None) -> pa.Table:
        """Returns some row groups. `check_unpacked_size` tells first whether they fit in memory."""
        with self._naming_errors():
            return self._open(self._int96_unit).read_row_groups(list(groups), columns)

    def check_unpacked_size(self, groups: Sequence[int]) -> None:
        """Refuses row groups that would take too much memory, without unpacking their cells."""
        sizes = np.zeros(len(self.leaves))
        chunks = [
            (group, index, self.metadata.row_group(group).column(index))
            for group in groups
            for index in range(len(self.leaves))
        ]
        for _, index, chunk in chunks:
            width = self.leaves[index].length or 4
            sizes[index] += max(chunk.total_uncompressed_size, chunk.num_values * width)
        # A dictionary stores each text once, so only its codes tell how much they stand for.
        for group, index, chunk in chunks:
            has_texts = chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page
            if has_texts and sizes.sum() <= MAX_UNPACKED_BYTES:
                sizes[index] += self._text_bytes(group, chunk)
        if sizes.sum() > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{self.name} would take over {MAX_UNPACKED_BYTES // 10**9} GB unpacked, most of "
                f"it in column {self.leaves[sizes.argmax()].path!r}. Leave that column out, or "
                "split the file into a folder of smaller ones."
            )

    def _text_bytes(self, group: int, chunk: Any) -> int:
        """Returns the total length of the texts in a column chunk that has a dictionary."""
        path = chunk.path_in_schema
        total = 0
        if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
            return 0  # Arrow cannot read such a mixture as a dictionary.
        with self._naming_errors():
            file = pq.ParquetFile(self._stream(), metadata=self.metadata, read_dictionary=[path])
            for leaf in _leaf_arrays(file.read_row_group(group, [path])):
                if pa.types.is_dictionary(leaf.type):
                    lengths = pc.binary_length(leaf.dictionary.cast(pa.large_binary()))
                    total += pc.sum(lengths.take(leaf.indices)).as_py() or 0
        return total

    @functools.cached_property
    def _int96_unit(self) -> str:
        """The unit that holds all of Spark's and Impala's INT96 timestamps exactly.

        Microseconds reach the year 9999, and nanoseconds only 2262.
        """
        if not self._int96_paths:
            return "us"
        exact = {"us", "ns"}
        for group in self.groups:
            readings = (
                _leaf_arrays(self._open(unit).read_row_group(group, self._int96_paths))
                for unit in ("us", "ns")
            )
            for pair in zip(*readings, strict=True):
                micro, nano = (leaf.drop_null().cast(pa.int64()).to_numpy() for leaf in pair)
                if (micro * 1000 != nano).any():  # Both overflow alike.
                    exact.discard("us")
                if (micro != nano // 1000).any():
                    exact.discard("ns")
        if not exact:
            raise InputError(
                f"{self.name} has INT96 timestamps with nanoseconds and others after the year "
                "2262, and no type holds both. Write it again with microseconds."
            )
        return "us" if "us" in exact else "ns"

    def write_like(
        self, sink: Any, schema: pa.Schema, groups: Iterable[pa.Table], *, unsorted: Collection[str]
    ) -> None:
        """Writes row groups with this file's codecs, kind of timestamp, sort order and metadata.

        `schema` may have added columns. The sort order is kept up to its first `unsorted` column.
        """
        metadata = dict(self.metadata.metadata or {})
        options = {
            "store_schema": metadata.pop(_ARROW_SCHEMA_KEY, None) is not None,
            "use_deprecated_int96_timestamps": bool(self._int96_paths),
            "use_compliant_nested_type": not any(".list.item" in leaf.path for leaf in self.leaves),
            "store_decimal_as_integer": any(
                leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT")
                for leaf in self.leaves
            ),
        }
        with pq.ParquetWriter(
            sink,
            schema,
            compression=self._codecs(schema, options),
            sorting_columns=self._sorting_columns(unsorted) or None,
            **options,
        ) as writer:
            for group in groups:
                writer.write_table(group, row_group_size=max(len(group), 1))
            if metadata and not options["store_schema"]:
                writer.add_key_value_metadata(metadata)

    def _codecs(self, schema: pa.Schema, options: dict[str, bool]) -> dict[str, str] | str:
        """Returns each column's codec by its path in the output. Added ones get the first."""
        if not self.groups:
            return "snappy"
        first_group = self.metadata.row_group(0)
        names = [first_group.column(index).compression for index in range(len(self.leaves))]
        codecs = [_CODEC_NAMES.get(name, name.lower()) for name in names]
        empty = pa.BufferOutputStream()  # Programs differ in how they name a list's items.
        pq.ParquetWriter(empty, schema, **options).close()
        written = pq.read_metadata(pa.BufferReader(empty.getvalue())).schema
        codecs += [codecs[0]] * (len(written) - len(codecs))
        return {written.column(index).path: codecs[index] for index in range(len(written))}

    def sort_keys(self) -> list[tuple[str, Any]]:
        """Returns the columns that every row group is said to be sorted by, with their orders."""
        orders = {self.metadata.row_group(group).sorting_columns for group in self.groups}
        columns = orders.pop() if len(orders) == 1 else ()
        return [(self.leaves[column.column_index].path, column) for column in columns]

    def _sorting_columns(self, unsorted: Collection[str]) -> list[Any]:
        """Returns the sort order up to its first `unsorted` column."""
        kept = []
        for name, column in self.sort_keys():
            if name in unsorted:
                break
            kept.append(column)
        return kept

    def metadata_block(self) -> Block:
        """Returns the file's own key-value metadata, to compare with another file's."""
        items = (self.metadata.metadata or {}).items()
        own = sorted(pair for pair in items if pair[0] != _ARROW_SCHEMA_KEY)
        return Block.of("the file's metadata", [own, self._int96_paths])

    def sizes_block(self) -> Block:
        """Returns the sizes of the row groups, to compare with another file's."""
        return Block.of("the sizes of the row groups", [self.group_sizes])

    def _stream(self) -> Any:
        """Returns what pyarrow reads the file from."""
        return pa.BufferReader(self.source) if isinstance(self.source, bytes) else self.source

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        """Returns a reader that gives INT96 timestamps in this unit."""
        return pq.ParquetFile(
            self._stream(), metadata=self.metadata, coerce_int96_timestamp_unit=int96_unit
        )

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Turns pyarrow's errors into one line that names the cause."""
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            cause = str(error).strip().partition("\n")[0]
            if "crypt" in cause.lower():
                message = "is encrypted. Write a copy of it without encryption."
            elif isinstance(error, pa.ArrowNotImplementedError):
                message = f"has a type that Arrow cannot read ({cause}). Cast that column first."
            elif isinstance(error, OSError) and error.errno:
                raise
            else:
                message = f"is damaged ({cause}). Get it again."
            raise InputError(f"{self.name} {message}") from None


def _leaf_arrays(table: pa.Table) -> Iterator[pa.Array]:
    """Yields the arrays of plain values in a table, going down into lists, maps and structs."""
    waiting = [chunk for column in table.columns for chunk in column.chunks]
    while waiting:
        array = waiting.pop()
        if isinstance(array, pa.ExtensionArray):
            waiting.append(array.storage)
        elif pa.types.is_struct(array.type):
            waiting += array.flatten()
        elif pa.types.is_nested(array.type):
            waiting.append(array.values)
        else:
            yield array


def paired_blocks(name: str, old: pa.Table, new: pa.Table) -> tuple[Block, Block]:
    """Returns the input's and the output's cells, in a form in which they can be compared."""
    before, after = Block(name, []), Block(name, [])
    for index, field in enumerate(new.schema):
        # Arrow tells quickly that a column is unchanged, and then its cells need no closer look.
        is_settled = index >= old.num_columns or old.column(index).equals(new.column(index))
        values = np.zeros(len(new), bool) if is_settled else _comparable(new.column(index))
        after.columns.append(Cells(field.name, values, field.type))
        if index < old.num_columns:
            values = values if is_settled else _comparable(old.column(index))
            before.columns.append(Cells(old.field(index).name, values, old.field(index).type))
    before.columns.extend(Cells(name, np.zeros(0)) for name in old.column_names[new.num_columns :])
    return before, after


def _comparable(column: pa.ChunkedArray) -> np.ndarray:
    """Returns cells that are equal only if their bits are, so NaN equals NaN and is not null."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _comparable(column.cast(kind.value_type))
    if pa.types.is_primitive(kind) and kind.bit_width in (8, 16, 32, 64):
        bits = column.combine_chunks().view(pa.type_for_alias(f"uint{kind.bit_width}"))
        cells = np.zeros(len(column), [("is_null", bool), ("bits", np.uint64)])
        cells["is_null"] = bits.is_null().to_numpy(zero_copy_only=False)
        cells["bits"] = bits.fill_null(0).to_numpy()
        return cells
    values = column.to_pylist()
    is_flat = not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType)
    return np.fromiter(values if is_flat else map(repr, values), object)
