"""A CSV file held as its own lines, so that whatever is not edited is written back as it came."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.text import layout
from tsjax.tables.table import check_size

MAX_BYTES = 500_000_000


class Sheet(NamedTuple):
    mark: str  # The byte-order mark, if there was one.
    lines: list[str]
    ends: list[str]
    separator: str  # Empty in a file of one column.
    header: int | None  # The line of column names.
    rows: list[int]  # The lines of data.
    cells: list[list[str]]  # Each column's cells in those lines, as written.

    def names(self) -> list[str]:
        given = [] if self.header is None else self.split(self.header)
        names = [" ".join(layout.unquote(cell).split()) for cell in given]
        names += [""] * len(self.cells)
        return [names[index] or f"column{index + 1}" for index in range(len(self.cells))]

    def split(self, line: int) -> list[str]:
        return layout.split_cells(self.lines[line], self.separator)

    def where(self, row: int) -> str:
        """A row's line number as an editor shows it; quoted cells may have taken several."""
        line = self.rows[row]
        return f"line {line + 1 + sum(text.count(chr(10)) for text in self.lines[:line])}"


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The contents of a file, or of standard input for "-", unzipped if they are gzip."""
    if path != "-" and (not Path(path).exists() or Path(path).is_dir()):
        raise ValueError(f"There is no file {path}.")
    if path == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise ValueError(f"{path} is a damaged or cut-off gzip file. Get it again.") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB of text. Split it.")
    return data


def parse_sheet(
    data: bytes,
    *,
    missing: Sequence[Any] = (),
    separator: str | None = None,
    header: int | None = None,
) -> Sheet:
    """Finds the table in CSV text. `header` is the line of names, from 1, or 0 for none."""
    if data.startswith(b"PK\x03\x04") or data[:400].count(0) > len(data[:400]) / 10:
        raise ValueError(
            "The input is not CSV text: it may be a workbook, a zip file or UTF-16. "
            'Save it as "CSV UTF-8".'
        )
    text = data.decode("utf-8", "surrogateescape")
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    if not text.strip():
        raise ValueError("The input is empty. Give a CSV file with a column of numbers.")
    separator = layout.find_separator(text) if separator is None else separator
    count = max(text.count("\n"), text.count("\r"), 1)
    check_size(count - 1, text.count(separator) // count + 1 if separator else 1)
    sheet = Sheet(mark, *layout.split_lines(text, separator), separator, None, [], [])
    sheet = _with_rows(sheet, header, marker_words(missing))
    if not sheet.rows:
        raise ValueError("The input has no rows of numbers. Separate columns by , ; | or a tab.")
    return sheet._replace(cells=_columns(sheet))


def _with_rows(sheet: Sheet, header_line: int | None, declared: set[str]) -> Sheet:
    lines = sheet.lines

    def texts(line: int) -> list[str]:
        cells = map(layout.unquote, sheet.split(line))
        return ["NA" if text.lower() in declared else text for text in cells]

    head = [texts(line) for line in range(min(len(lines), layout.SAMPLE_LINES))]
    columns = layout.data_columns(head)
    if header_line is None:
        header, start = layout.find_header(head, columns)
    elif 0 <= header_line <= len(lines):
        header, start = header_line - 1 if header_line else None, header_line
    else:
        raise ValueError(f"The header cannot be line {header_line} of {len(lines)}.")

    stop = len(lines)
    while stop > start and sheet.separator and not lines[stop - 1].strip(f' "{sheet.separator}'):
        stop -= 1  # Spreadsheets pad a table with rows of bare separators.
    tail = range(max(start, stop - 50), stop)
    stop = tail.start + layout.find_end([texts(line) for line in tail], columns)
    repeated_header = None if header is None else lines[header]
    rows = [
        index
        for index, line in enumerate(lines[start:stop], start)
        # In a file of one column, a blank line is how a gap is written.
        if (not sheet.separator or line.strip(" "))
        and line != repeated_header
        and not layout.is_comment(line)
    ]
    return sheet._replace(header=header, rows=rows)


def _columns(sheet: Sheet) -> list[list[str]]:
    """The cells by column. Short rows are padded: some programs leave out final empty cells."""
    widths = [len(sheet.split(line)) for line in sheet.rows[: layout.SAMPLE_LINES]]
    named = max(widths) if sheet.header is None else len(sheet.split(sheet.header))
    width = max(named, int(np.median(widths)))
    check_size(len(sheet.rows), width)
    flat: list[str] = []
    for row, line in enumerate(sheet.rows):
        cells = sheet.split(line)
        if len(cells) != width:
            if any(map(layout.unquote, cells[width:])):
                raise ValueError(
                    f"{sheet.where(row).capitalize()} has {len(cells)} cells, and the table has "
                    f"{width} columns. Put quotes around a cell that holds {sheet.separator!r}."
                )
            cells = (cells + [""] * width)[:width]
        flat += cells
    return [flat[index::width] for index in range(width)]
