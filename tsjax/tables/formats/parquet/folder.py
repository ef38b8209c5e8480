"""The files of a Parquet data set, and its rows as pieces that each fit in memory."""

import dataclasses
import itertools
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from tsjax.errors import InputError
from tsjax.tables.formats.containers.arrow import is_flat
from tsjax.tables.formats.parquet import SIGNATURES
from tsjax.tables.formats.parquet.source import ParquetSource

# A column with each row's number in the whole data set. Named like an id, it is never filled.
ROW_ID = "tsjax_row_id"
_PIECE_CELLS = 4_000_000
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# These logs say which files belong to the table, and what each holds.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}


@dataclasses.dataclass(frozen=True)
class Piece:
    """Some row groups of one file. Dask would take a tuple apart."""

    path: Path
    name: Path  # The path within the data set, such as store=7/part-0.parquet.
    groups: list[int]
    first_row: int  # In the whole data set.


class Folder(NamedTuple):
    """What a data set holds."""

    pieces: list[Piece]
    schema: "pa.Schema"  # Of the columns that a fill can use, from all files and their folders.
    partial_columns: list[str]  # Those that some files lack.
    other_files: dict[Path, Path]  # Files with no rows, by their path within the data set.


def read_folder(source: Path) -> Folder:
    """Returns the pieces and the schema of a folder, or of one large file, from metadata alone."""
    pieces: list[Piece] = []
    schemas = set()
    other_files = {}
    row_count = 0
    for name, path in list_files(source).items():
        file = ParquetSource(path, str(path)) if _is_data_file(name, path) else None
        if file is None or not file.metadata.num_rows:
            other_files[name] = path
            continue
        schemas.add(tuple(_usable_fields(file.schema, name)))
        sizes = np.array(file.group_sizes)
        starts = np.cumsum(sizes) - sizes
        piece_of_group = starts * len(file.leaves) // _PIECE_CELLS
        for _, run in itertools.groupby(file.groups, piece_of_group.__getitem__):
            groups = list(run)
            pieces.append(Piece(path, name, groups, row_count + int(starts[groups[0]])))
        row_count += file.metadata.num_rows
    if not pieces:
        raise InputError(f"{source} is not a Parquet data set with rows. Name the files to fill.")
    widest_first = sorted(schemas, key=lambda fields: (-len(fields), str(fields)))
    try:
        schema = pa.unify_schemas(list(map(pa.schema, widest_first)), promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files of {source} disagree ({error}). Fill them apart.") from None
    in_all = set.intersection(*({field.name for field in fields} for fields in schemas))
    return Folder(
        pieces, schema, [name for name in schema.names if name not in in_all], other_files
    )


def list_files(source: Path) -> dict[Path, Path]:
    """Returns the files by their path within the data set, without those that a fill outdates."""
    if source.is_file():
        return {Path(source.name): source}
    files = {}
    for folder, subfolders, names in source.walk(on_error=_raise, follow_symlinks=True):
        if log := next((name for name in subfolders if name in _TABLE_LOGS), None):
            raise InputError(
                f"{folder} is a {_TABLE_LOGS[log]} table, whose log would not match filled files. "
                "Export it as plain Parquet first."
            )
        for name in names:
            if name != "_metadata" and not name.endswith(".crc"):  # Offsets and checksums.
                files[(folder / name).relative_to(source)] = folder / name
    return dict(sorted(files.items()))


def _raise(error: OSError) -> None:
    """Stops at a folder that cannot be listed, which `Path.walk` would otherwise skip."""
    raise error


def _is_data_file(name: Path, path: Path) -> bool:
    """Returns whether a file holds rows, whatever its suffix. Hidden ones, as _SUCCESS, do not."""
    if any(part.startswith(("_", ".")) and "=" not in part for part in name.parts):
        return False
    with path.open("rb") as stream:
        return stream.read(4) in SIGNATURES or name.suffix in (".parquet", ".parq", ".pq")


def partition_keys(name: Path) -> dict[str, str | None]:
    """Returns the columns that a file's folders stand for. Their values are always text.

    >>> partition_keys(Path("zip=01234/store=a%2Fb/part-0.parquet"))
    {'zip': '01234', 'store': 'a/b'}
    """
    pairs = (
        map(urllib.parse.unquote, part.split("=", 1)) for part in name.parent.parts if "=" in part
    )
    return {key: None if value == _NULL_KEY else value for key, value in pairs}


def _usable_fields(schema: pa.Schema, name: Path) -> list[pa.Field]:
    """Returns a file's columns of numbers, times and text, in types that pandas can hold."""
    fields = [
        pa.field(field.name, _usable_type(field.type))
        for field in schema
        if is_flat(field.type) and not _numbers_rows(field)
    ]
    keys = (key for key in partition_keys(name) if key not in schema.names)
    return fields + [pa.field(key, pa.large_string()) for key in keys]


def _numbers_rows(field: pa.Field) -> bool:
    """Returns whether a column is an unnamed pandas index of row numbers."""
    is_index = field.name.startswith(("__index_level_", "__null_dask_index__"))
    return is_index and pa.types.is_integer(field.type)


def _usable_type(kind: pa.DataType) -> pa.DataType:
    """Returns the type in which a column goes through Dask. Its file keeps the type that it has."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _usable_type(kind.value_type))
    if pa.types.is_decimal(kind):
        return pa.float64()
    if pa.types.is_float16(kind):
        return pa.float32()
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind


def read_piece(
    piece: Piece, schema: pa.Schema, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Returns a piece's rows with their `ROW_ID`. A column that its file lacks is empty."""
    file = ParquetSource(piece.path, str(piece.path))
    file.check_unpacked_size(piece.groups)
    fields = [field for field in schema if columns is None or field.name in columns]
    stored = file.read(piece.groups, [f.name for f in fields if f.name in file.schema.names])
    length = sum(file.group_sizes[group] for group in piece.groups)
    keys = partition_keys(piece.name)
    arrays = {}
    for field in fields:
        if field.name in stored.column_names:
            arrays[field.name] = stored[field.name].cast(field.type, safe=False)
        else:
            arrays[field.name] = pa.repeat(pa.scalar(keys.get(field.name)), length).cast(field.type)
    arrays[ROW_ID] = pa.array(piece.first_row + np.arange(length))
    frame = pa.table(arrays).to_pandas(types_mapper=pd.ArrowDtype)
    return frame if columns is None else frame[list(columns)]
