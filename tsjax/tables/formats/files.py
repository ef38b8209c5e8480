"""Reading a file, finding its format, and producing its filled contents."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

from tsjax.errors import InputError
from tsjax.tables.formats import conversion, excel, parquet, text
from tsjax.tables.formats.document import (
    FileFormat,
    FileLayout,
    name_added_columns,
    require,
)
from tsjax.tables.formats.verification import allowed_changes, check_file
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits
from tsjax.tables.time.clock import Clock

FORMATS = (parquet.FORMAT, excel.FORMAT, text.FORMAT)  # Text matches any input, so it is last.
MAX_BYTES = 500_000_000
# An output with such a name, and no format of its own, is refused. Any other keeps its format.
_OTHER_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".feather", ".arrow", ".json", ".jsonl", ".nc", ".h5", ".orc"),
    *(".pkl", ".npy", ".zip", ".bz2", ".xz", ".zst", ".html", ".db", ".sqlite"),
}
_GZIP_SIGNATURE = b"\x1f\x8b"


class InputFile:
    """A file that has been read, to be written in its own format or in `output_format`."""

    def __init__(
        self,
        data: bytes,
        settings: Settings,
        layout: FileLayout,
        output_format: FileFormat | None = None,
    ) -> None:
        self.settings = settings
        self.format = format_of(data)
        self.output_format = output_format or self.format
        for one in (self.format, self.output_format):
            require(one.libraries, extra=one.name)
        self.document = self.format.open(data, settings, layout)
        self.table = self.document.table
        if self.output_format is self.format:
            self.document.check_writable(settings)
            return
        conversion.check_is_unicode(self.table)
        if self.document.not_in_table:
            note = f"Only the table is converted, and not {self.document.not_in_table}."
            self.table = self.table._replace(note=f"{self.table.note} {note}".strip())

    def filled(self, edits: Edits, extras: Mapping[str, Edits | None], clock: Clock) -> bytes:
        """Returns the output, once it has been compared with the input.

        Args:
            edits: The fills and inserted rows.
            extras: By suffix, the columns to add for each filled one: edits that hold one end of
                the intervals, or None for flags.
            clock: The table's, which tells a conversion which text is a date.
        """
        added = name_added_columns(self.table, edits, extras)
        changes = allowed_changes(self.table, edits, self.settings, len(added))
        if self.output_format is not self.format:
            return conversion.convert(
                self.document, self.output_format, edits, added, clock=clock, changes=changes
            )
        written = self.document.write(edits, added)
        check_file(self.document.read_back(written, edits, added), changes)
        return written


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Returns the contents of a file, or of standard input for "-", unpacked if they are gzip."""
    if path == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    elif not Path(path).exists() or Path(path).is_dir():
        raise InputError(f"There is no file {path}.")
    else:
        _check_byte_count(path, Path(path).stat().st_size)
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    if data.startswith(_GZIP_SIGNATURE):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as unpacked:
                # Seeking unpacks without keeping, so a file that is too large takes no memory.
                _check_byte_count(path, unpacked.seek(MAX_BYTES + 1))
            data = gzip.decompress(data)
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise InputError(f"{path} is a damaged or cut-off gzip file. Get it again.") from None
    _check_byte_count(path, len(data))
    return data


def _check_byte_count(path: str | os.PathLike[str], count: int) -> None:
    """Refuses a file that is too large to hold."""
    if count > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")


def format_of(data: bytes) -> FileFormat:
    """Returns the first of the `FORMATS` that recognises a file's contents."""
    return next(one for one in FORMATS if one.recognises(data))


def usual_suffixes() -> str:
    """Returns the first suffix of each format, as a list for a message: ".csv, .parquet, ..."."""
    return ", ".join(sorted(one.suffixes[0] for one in FORMATS))


def format_named(path: str) -> FileFormat | None:
    """Returns the format that an output's name asks for, or None if it asks for none."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    named = next((one for one in FORMATS if suffix in one.suffixes), None)
    if named is None and suffix in _OTHER_SUFFIXES:
        raise InputError(f"Cannot write {path}. Name a {usual_suffixes()} or .csv.gz file.")
    return named
