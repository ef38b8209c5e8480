"""A text file held as its own lines, so that whatever is not edited is written back as it came."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.text import layout, spaces
from tsjax.tables.formats.text.spaces import SPACES
from tsjax.tables.table import check_size


class Sheet(NamedTuple):
    encoding: str
    lines: list[str]
    ends: list[str]
    separator: str  # Empty in a file of one column.
    header: int | None  # The line of column names.
    rows: list[int]  # The lines of data.
    cells: list[list[str]]  # Each column's cells in those lines, as written.
    edges: Sequence[int] = ()  # Where columns end, if blank cells make their places matter.

    def names(self) -> list[str]:
        names = [" ".join(layout.unquote(cell).split()) for cell in self._headings()]
        names += [""] * len(self.cells)
        return [names[index] or f"column{index + 1}" for index in range(len(self.cells))]

    def _headings(self) -> list[str]:
        if self.header is None:
            return []
        line, width = self.lines[self.header], len(self.cells)
        if self.separator != SPACES:
            return layout.split_cells(line, self.separator)
        line = line.lstrip("# ")
        # A name may hold a space. Row names, or a date before its time, may have none.
        for names in (spaces.split(line), re.split(r"\s\s+", line.strip())):
            if len(names) in (width, width - 1):
                return [""] * (width - len(names)) + names
        raise InputError(
            f"The header on line {self.header + 1} does not have one name for each of the {width} "
            "columns. Put quotes around names with spaces, or give --header."
        )

    def split(self, line: int) -> list[str]:
        if self.edges:
            return spaces.split(self.lines[line], self.edges)
        return layout.split_cells(self.lines[line], self.separator)

    def where(self, row: int) -> str:
        """A row's line number as an editor shows it; quoted cells may have taken several."""
        line = self.rows[row]
        return f"line {line + 1 + sum(text.count(chr(10)) for text in self.lines[:line])}"


def parse_sheet(
    data: bytes,
    missing: Sequence[Any] = (),
    separator: str | None = None,
    header: int | None = None,
) -> Sheet:
    """Finds the table in text. `header` is the line of names, from 1, or 0 for none."""
    encoding = json.detect_encoding(data)  # UTF-8, 16 or 32. Other bytes pass through as they are.
    try:
        text = data.decode(encoding, "surrogateescape")
        text.encode(encoding, "surrogateescape")
    except UnicodeError:
        text = "\0"
    if "\0" in text[:400]:
        raise InputError("The input is damaged, or is not text, Parquet or an Excel workbook.")
    if not text.strip():
        raise InputError("The input is empty. Give a table with a column of numbers.")
    separator = layout.find_separator(text) if separator is None else separator
    count = max(text.count("\n"), text.count("\r"), 1)
    check_size(count - 1, text.count(separator) // count + 1 if separator.strip(" ") else 1)
    sheet = Sheet(encoding, *layout.split_lines(text, separator), separator, None, [], [])
    sheet = _with_rows(sheet, header, marker_words(missing))
    if not sheet.rows:
        raise InputError(
            "The input has no rows of numbers. Separate columns by , ; | a tab or spaces."
        )
    sheet = _with_blank_cells(sheet) if separator == SPACES else sheet
    return sheet._replace(cells=_columns(sheet))


def _with_blank_cells(sheet: Sheet) -> Sheet:
    """Between runs of spaces an empty cell shows only by the count of spaces, or by alignment."""
    lines = [sheet.lines[line] for line in sheet.rows]
    counts = [len(spaces.split(line)) for line in lines]
    if len(set(counts)) == 1:
        return sheet
    if {len(layout.split_cells(line, " ")) for line in lines} == {max(counts)}:
        return sheet._replace(separator=" ")
    edges = spaces.find_edges(lines)
    cells = (cell for line in lines for cell in spaces.split(line, edges))
    padded = any(SPACES in line for line in lines)
    if padded and not any(re.search(r"\d\s+[-+.]?\d", cell) for cell in cells):
        return sheet._replace(edges=edges)
    row = next(row for row, count in enumerate(counts) if count != np.median(counts))
    raise InputError(
        f"{sheet.where(row).capitalize()} has {counts[row]} cells, unlike the others, and the "
        "columns are not aligned, so it is not clear which is which. Write NA in each empty cell."
    )


def _with_rows(sheet: Sheet, header_line: int | None, declared: set[str]) -> Sheet:
    lines = sheet.lines

    def texts(line: int) -> list[str]:
        cells = list(map(layout.unquote, sheet.split(line)))
        marked = ["NA" if text.lower() in declared else text for text in cells]
        # A header may have a name that is spelled like a marker, as MM is.
        return cells if declared and layout.is_all_names(marked) else marked

    width = len(sheet.split(len(lines) // 2))
    head = [
        texts(line)
        for line in range(len(lines))[: min(layout.SAMPLE_LINES, 20 + 8000 // (width + 1))]
    ]
    columns = layout.data_columns(head)
    if header_line is None:
        header, start = layout.find_header(head, columns)
    elif 0 <= header_line <= len(lines):
        header, start = header_line - 1 if header_line else None, header_line
    else:
        raise InputError(f"The header cannot be line {header_line} of {len(lines)}.")

    stop = len(lines)
    padding = f' "{sheet.separator}' if sheet.separator else " "
    while stop > start and not lines[stop - 1].strip(padding):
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
    unnamed = sheet.header is None or sheet.separator == SPACES
    named = max(widths) if unnamed else len(sheet.split(sheet.header or 0))
    width = max(named, int(np.median(widths)))
    check_size(len(sheet.rows), width)
    flat: list[str] = []
    for row, line in enumerate(sheet.rows):
        cells = sheet.split(line)
        if len(cells) != width:
            if any(map(layout.unquote, cells[width:])):
                raise InputError(
                    f"{sheet.where(row).capitalize()} has {len(cells)} cells, and the table has "
                    f"{width} columns. Put quotes around a cell that holds {sheet.separator!r}."
                )
            cells = (cells + [""] * width)[:width]
        flat += cells
    return [flat[index::width] for index in range(width)]
