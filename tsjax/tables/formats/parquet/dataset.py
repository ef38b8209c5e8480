"""Filling a Parquet data set that may be larger than memory, on a local Dask cluster.

The output has the input's folders, files, row groups and rows. Dask gathers each series from all
the files and fills it. The filled columns then go back to the pieces that they came from, and each
file is written again a row group at a time, and compared with its input.
"""

import functools
import itertools
import logging
import shutil
import tempfile
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
lazy import dask
lazy import dask.dataframe as dd
lazy import distributed
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import feather

from tsjax._system.files import folder_written_whole
from tsjax.errors import InputError
from tsjax.progress import Progress
from tsjax.tables.formats.containers.arrow import read_arrow_column, replace_cells
from tsjax.tables.formats.document import require
from tsjax.tables.formats.parquet.folder import (
    ROW_ID,
    Folder,
    Piece,
    list_files,
    partition_keys,
    read_folder,
    read_piece,
)
from tsjax.tables.formats.parquet.source import ParquetSource, paired_blocks
from tsjax.tables.formats.verification import Block, Changes, check_block, gap_mask
from tsjax.tables.report.summary import limit_notes
from tsjax.tables.result import FilledTable
from tsjax.tables.settings import Settings, flag
lazy from tsjax.tables.partitioned import fill_partitioned

_PIECE = "tsjax_piece"  # A column with the first row of each row's piece.


def fill_dataset(
    source: str, target: str, settings: Settings, *, workers: int, progress: Progress
) -> tuple[FilledTable, list[str]]:
    """Writes the filled data set to a new folder. Returns the sample's result, and notes."""
    if not settings.id:
        raise InputError(
            f"{source} is a folder, or has too many cells for memory, so it is filled a series at "
            "a time. Name the column that tells the series apart with --id."
        )
    require(["dask.dataframe", "distributed", "pyarrow"], extra="dask")
    folder = read_folder(Path(source))
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        folder_written_whole(target) as output,
        tempfile.TemporaryDirectory(prefix=".fills", dir=output) as scratch,
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster),
    ):
        result = fill_partitioned(_as_dask(folder), settings, progress, flag)
        plan = result.sample.plan
        if plan.wide:
            raise InputError("Time runs across this data set's columns. Fill its files one by one.")
        targets = [plan.table.columns[index].name for index in plan.roles.targets]
        writer = _Writer(settings, targets, Path(scratch), output)
        kept = result.filled if settings.insert_rows else result.filled[[*targets, ROW_ID]]
        _store_by_piece(kept, folder.pieces, writer.scratch)
        files = itertools.groupby(folder.pieces, lambda piece: piece.name)
        write = dask.delayed(writer.write_file)
        limits = dask.compute(*(write(dask.delayed(list(own), traverse=False)) for _, own in files))
        for name, path in folder.other_files.items():
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, output / name)
        _check_all_written(Path(source), output)
    return result.sample, limit_notes(sorted(set().union(*limits))) + _notes(folder, result.series)


def _check_all_written(source: Path, output: Path) -> None:
    """Stops the run unless the output has a file for each of the input's."""
    names = list_files(source)
    written = [name for name in names if (output / name).is_file()]
    check_block(Block.of("the list of files", names), Block.of("the list of files", written))


def _notes(folder: Folder, series: int) -> list[str]:
    """Returns what the summary of the sample cannot tell."""
    notes = []
    if folder.partial_columns:
        notes.append(f"Files that lack a column stay so: {', '.join(folder.partial_columns)}.")
    visible = [str(name) for name in folder.other_files if not name.name.startswith(("_", "."))]
    if visible:
        more = f" and {len(visible) - 3:,} more" if len(visible) > 3 else ""
        notes.append(f"Copied as they are: {', '.join(visible[:3])}{more}.")
    return [
        *notes,
        f"Filled {series:,} series. This is of the sample that the model was fitted to:",
    ]


def _as_dask(folder: Folder) -> dd.DataFrame:
    """Returns the data set's rows as a lazy DataFrame, with a partition for each piece."""
    schema = folder.schema.append(pa.field(ROW_ID, pa.int64()))
    meta = schema.empty_table().to_pandas(types_mapper=pd.ArrowDtype)
    read = functools.partial(read_piece, schema=folder.schema)
    return dd.from_map(read, folder.pieces, meta=meta, enforce_metadata=False)


def _store_by_piece(filled: dd.DataFrame, pieces: list[Piece], scratch: Path) -> None:
    """Computes the filled rows, and stores those of each piece in a file named by its first row."""
    first_rows = np.array([piece.first_row for piece in pieces])
    meta = filled._meta.assign(**{_PIECE: 0})
    labelled = filled.map_partitions(_with_piece, first_rows, meta=meta)
    shuffled = labelled.shuffle(on=_PIECE, npartitions=len(pieces))
    dask.compute(*(dask.delayed(_store)(rows, scratch) for rows in shuffled.to_delayed()))


def _with_piece(rows: pd.DataFrame, first_rows: np.ndarray) -> pd.DataFrame:
    """Returns rows with their piece. An inserted row has no id, and goes with the row before it."""
    ids = rows[ROW_ID].ffill().to_numpy(np.int64, na_value=0)
    return rows.assign(**{_PIECE: first_rows[np.searchsorted(first_rows, ids, "right") - 1]})


def _store(rows: pd.DataFrame, scratch: Path) -> None:
    """Writes the rows of each piece to a scratch file, in the order that their piece has them."""
    for first_row, own in rows.groupby(_PIECE):
        table = pa.Table.from_pandas(own.drop(columns=_PIECE), preserve_index=False)
        feather.write_feather(table.sort_by(ROW_ID), scratch / str(first_row))


class _Writer:
    """Writes the files of the output, from the input's and from the stored fills."""

    def __init__(self, settings: Settings, targets: list[str], scratch: Path, output: Path) -> None:
        self.settings = Settings(missing=settings.missing)  # A model need not travel to workers.
        self.targets = targets
        self.scratch = scratch
        self.output = output

    def write_file(self, pieces: list[Piece]) -> set[str]:
        """Writes one file, compares it with its input, and writes its inserted rows beside it.

        Returns the limits of its columns' types that cut fills back.
        """
        file = ParquetSource(pieces[0].path, str(pieces[0].path))
        name = pieces[0].name
        (self.output / name).parent.mkdir(parents=True, exist_ok=True)
        schema = file.read([]).schema
        groups = self._filled_groups(file, pieces)
        file.write_like(self.output / name, schema, groups, unsorted=self.targets)
        self._check(file, ParquetSource(self.output / name, "The output"))
        targets = [name for name in self.targets if name in schema.names]
        columns = [read_arrow_column(name, schema.empty_table()[name]) for name in targets]
        limits = set()
        for piece in pieces:
            rows = self._stored(piece)
            for column in (column for column in columns if np.isfinite(column.limits).all()):
                limits.update(column.limits_passed(rows[column.name].to_numpy()))
            if rows[ROW_ID].null_count:
                self._write_inserted(file, piece, rows.filter(rows[ROW_ID].is_null()))
        return limits

    def _stored(self, piece: Piece) -> pa.Table:
        """Returns a piece's filled rows in their order, followed by any inserted ones."""
        return feather.read_table(self.scratch / str(piece.first_row))

    def _filled_groups(self, file: ParquetSource, pieces: list[Piece]) -> Iterator[pa.Table]:
        """Yields each row group with the fills in its gaps. No other cell goes through pandas."""
        for piece in pieces:
            filled = self._stored(piece)
            start = 0
            for group in piece.groups:
                table = file.read([group])
                for index, gaps in self._gaps(table).items():
                    values = filled[table.field(index).name].slice(start, len(table))
                    column = _with_fills(table.column(index), values, gaps)
                    table = table.set_column(index, table.field(index), column)
                start += len(table)
                yield table

    def _gaps(self, table: pa.Table) -> dict[int, np.ndarray]:
        """Returns the mask of the gaps in each column to fill, by the column's index."""
        return {
            index: gap_mask(read_arrow_column(name, table.column(index)), self.settings)
            for index, name in enumerate(table.column_names)
            if name in self.targets
        }

    def _check(self, file: ParquetSource, written: ParquetSource) -> None:
        """Stops the run unless each row group differs from the input's only in its gaps."""
        check_block(file.metadata_block(), written.metadata_block())
        check_block(file.sizes_block(), written.sizes_block())
        for group in file.groups:
            old = file.read([group])
            blocks = paired_blocks(f"row group {group} of {file.name}", old, written.read([group]))
            check_block(*blocks, Changes(filled=self._gaps(old)))

    def _write_inserted(self, file: ParquetSource, piece: Piece, rows: pa.Table) -> None:
        """Writes inserted rows to files of their own, in the folders that their values name."""
        keys = [key for key in partition_keys(piece.name) if key in rows.column_names]
        folders = [_folder_for(piece.name, row) for row in rows.select([*keys, ROW_ID]).to_pylist()]
        schema = file.read([]).schema
        schema = pa.schema([field.with_nullable(True) for field in schema], schema.metadata)
        for folder in set(folders):
            own = rows.filter(pa.array([one == folder for one in folders]))
            arrays = [
                _as_type(own[field.name], field.type)
                if field.name in own.column_names
                else pa.nulls(len(own), field.type)
                for field in schema
            ]
            path = self.output / folder / f"inserted-{piece.first_row}-{piece.name.name}"
            path.parent.mkdir(parents=True, exist_ok=True)
            table = pa.Table.from_arrays(arrays, schema=schema)
            file.write_like(path, schema, [table], unsorted=[name for name, _ in file.sort_keys()])


def _folder_for(name: Path, row: dict[str, object]) -> Path:
    """Returns a file's folder, changed in each partition key where the row has another value."""
    parts = []
    for part in name.parent.parts:
        for key, value in partition_keys(Path(part, name.name)).items():
            if row.get(key) not in (None, value):
                part = f"{part.partition('=')[0]}={urllib.parse.quote(str(row[key]), safe='')}"
        parts.append(part)
    return Path(*parts)


def _with_fills(old: pa.ChunkedArray, filled: pa.ChunkedArray, gaps: np.ndarray) -> pa.ChunkedArray:
    """Returns a file's column with each gap replaced by its cell of `filled`, if that has one."""
    rows = np.flatnonzero(gaps & ~pc.is_null(filled, nan_is_null=True).to_numpy())
    if not len(rows):
        return old
    indices = np.arange(len(old))
    indices[rows] = len(old) + np.arange(len(rows))
    return replace_cells(old, filled.take(rows).to_numpy(), indices)


def _as_type(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Returns a column that has been through Dask in the type that its file has."""
    if not pa.types.is_decimal(kind):
        return values.cast(kind, safe=False)
    return _with_fills(
        pa.chunked_array([pa.nulls(len(values), kind)]), values, np.ones(len(values), bool)
    )
