"""Files: which format one is in, and writing it in that format or in another."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from tsjax.errors import InputError
from tsjax.tables.formats import excel, parquet
from tsjax.tables.formats.extras import need
from tsjax.tables.formats.text.sheet import parse_sheet
from tsjax.tables.formats.text.writing import Text
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table

MAX_BYTES = 500_000_000
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"}
_UNWRITTEN = {".xls", ".xlsb", ".ods", ".feather", ".arrow", ".json", ".jsonl", ".nc", ".h5"}
_UNWRITTEN |= {".orc", ".pkl", ".npy", ".zip", ".bz2", ".xz", ".zst", ".html", ".db", ".sqlite"}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


class Document(Protocol):
    @property
    def table(self) -> Table: ...

    def write(self, edits: Edits, extras: Mapping[str, Edits]) -> bytes:
        """The file with these edits, and with a column for each suffix in `extras`."""


class FileLayout(NamedTuple):
    """What a user may say of a file's layout. None is to be found."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The contents of a file, or of standard input for "-", unzipped if they are gzip."""
    if path != "-" and (not Path(path).exists() or Path(path).is_dir()):
        raise InputError(f"There is no file {path}.")
    if path == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise InputError(f"{path} is a damaged or cut-off gzip file. Get it again.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    return data


def format_of(data: bytes) -> str:
    if data.startswith(_OLD_OFFICE):
        raise InputError(
            "The workbook is an old .xls, or has a password. Save it as a plain .xlsx."
        )
    return {parquet.MAGIC: "parquet", excel.MAGIC: "excel"}.get(data[:4], "text")


def format_named(path: str) -> str | None:
    """The format that a file's name asks for, if it asks for one."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in _UNWRITTEN:
        raise InputError(f"Cannot write {path}. Name a .csv, .csv.gz, .parquet or .xlsx file.")
    return _FORMATS.get(suffix, "text" if suffix in (".csv", ".tsv", ".txt") else None)


def open_document(data: bytes, settings: Settings, layout: FileLayout, wanted: str) -> Document:
    """`wanted` is the format to be written."""
    given = format_of(data)
    for format, module in (("parquet", "pyarrow"), ("excel", "openpyxl")):
        if wanted == format:
            need(module, format)
    if given == "parquet":
        return parquet.Parquet(data)
    if given == "excel":
        book = excel.Workbook(data, settings, layout.sheet, layout.header)
        if wanted != "excel":
            return book.text._replace(table=book.table)
        book.check_writable(settings)
        return book
    sheet = parse_sheet(data, settings.missing, layout.separator, layout.header)
    return Text.read(sheet, settings, layout.decimal)
