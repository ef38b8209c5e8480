"""From the bytes of a text file to the cells of its table. Every line is kept as it came."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.text import spaces, structure
from tsjax.tables.formats.text.separator import find_separator
from tsjax.tables.formats.text.spaces import SPACES
from tsjax.tables.formats.text.splitting import is_comment, split_cells, split_lines, unquote
from tsjax.tables.table import check_size


class ParsedText(NamedTuple):
    """A text file's lines, and where its table lies among them. Lines are counted from 0."""

    encoding: str
    lines: list[str]
    line_ends: list[str]
    separator: str  # `SPACES` for any run of spaces, and "" in a file of one column.
    header: int | None = None  # The line of column names, or None if there is none.
    rows: Sequence[int] = ()  # The lines of data.
    cells: Sequence[list[str]] = ()  # Each column's cells in those lines, as written.
    edges: Sequence[int] = ()  # Where aligned columns end, if there are blank cells among them.
    has_other_tables: bool = False

    def split(self, line: int) -> list[str]:
        """Returns the cells of a line as written."""
        if self.edges:
            return spaces.split_at(self.lines[line], self.edges)
        return split_cells(self.lines[line], self.separator)

    def names(self) -> list[str]:
        """Returns each column's name, or "column3" for a third column that has none."""
        names = [" ".join(unquote(cell).split()) for cell in self._header_cells()]
        names += [""] * len(self.cells)
        return [names[index] or f"column{index + 1}" for index in range(len(self.cells))]

    def _header_cells(self) -> list[str]:
        """Returns the cells of the header as written."""
        if self.header is None:
            return []
        line = self.lines[self.header]
        width = len(self.cells)
        if self.separator != SPACES:
            return split_cells(line, self.separator)
        line = line.lstrip("# ")
        # A name may hold a space. Row names, or a date before its time, may have no header.
        for names in (spaces.split(line), re.split(r"\s\s+", line.strip())):
            if len(names) in (width, width - 1):
                return [""] * (width - len(names)) + names
        raise InputError(
            f"The header on line {self.header + 1} does not have one name for each of the {width} "
            "columns. Put quotes around names with spaces, or give --header."
        )

    def row_name(self, row: int) -> str:
        """Returns a row's line as an editor counts it: from 1, with those inside quotes too."""
        line = self.rows[row]
        inner_line_ends = sum(text.count("\n") for text in self.lines[:line])
        return f"line {line + 1 + inner_line_ends}"


def decode(data: bytes) -> tuple[str, str]:
    """Returns the text and its encoding: UTF-8, 16 or 32. Other bytes pass through as they are."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, "surrogateescape")
        text.encode(encoding, "surrogateescape")
    except UnicodeError:
        text = "\0"
    if "\0" in text[:400]:
        raise InputError(
            "The input is damaged, or is not text or another format that `tsjax fill --help` lists."
        )
    return text, encoding


def parse_text(
    text: str,
    encoding: str,
    missing: Sequence[Any] = (),
    separator: str | None = None,
    header: int | None = None,
) -> ParsedText:
    """Returns the text with its table found.

    A workbook's sheet is parsed here too, as the CSV text that `excel.sheet.as_csv` makes of it.

    Args:
        text: The whole file.
        encoding: The file's, which is only kept for writing it back.
        missing: The user's markers of a gap, which must not be taken for headings.
        separator: As `find_separator` returns it, or None to have it found.
        header: The line of names as a user gives it: from 1, 0 for none, or None to have it found.
            The result's `header` differs: it counts from 0, and is None if there is no such line.
    """
    if not text.strip():
        raise InputError("The input is empty. Give a table with a column of numbers.")
    separator = find_separator(text) if separator is None else separator
    line_count = max(text.count("\n"), text.count("\r"), 1)
    width = text.count(separator) // line_count + 1 if separator.strip(" ") else 1
    check_size(line_count - 1, width)
    parsed = ParsedText(encoding, *split_lines(text, separator), separator)
    if header is not None and not 0 <= header <= len(parsed.lines):
        raise InputError(f"The header cannot be line {header} of {len(parsed.lines)}.")
    parsed = _with_rows(parsed, header, marker_words(missing))
    if not parsed.rows:
        raise InputError(
            "The input has no rows of numbers. Separate columns by , ; | a tab or spaces."
        )
    if separator == SPACES:
        parsed = _with_blank_cells(parsed)
    return parsed._replace(cells=_cells_by_column(parsed))


def _with_rows(parsed: ParsedText, stated_header: int | None, markers: set[str]) -> ParsedText:
    """Returns the text with its header and its lines of data found.

    `stated_header` is the `header` of `parse_text`, so it counts from 1.
    """

    def row_at(line: int) -> list[str]:
        """Returns a line's cells unquoted, with "NA" for each of the user's markers."""
        cells = list(map(unquote, parsed.split(line)))
        as_gaps = ["NA" if text.lower() in markers else text for text in cells]
        # A header may have a name that is spelled like a marker, as MM is.
        return cells if markers and structure.is_all_names(as_gaps) else as_gaps

    lines = parsed.lines
    padding = f' "{parsed.separator}' if parsed.separator else " "
    is_blank = [not line.strip(padding) for line in lines]  # Spreadsheets write bare separators.
    tables = structure.split_tables(is_blank, row_at) if parsed.separator else [range(len(lines))]
    if stated_header is None:
        table = structure.main_table(tables, row_at)
    else:
        table = next(own for own in tables if max(stated_header - 1, 0) in own)

    width = len(parsed.split(table[len(table) // 2]))
    sample_size = min(structure.SAMPLE_LINES, 20 + 8000 // (width + 1))
    head = [row_at(line) for line in table[:sample_size]]
    units = _find_units(head)
    head = _without_units(head, units)
    columns = structure.data_columns(head)
    if stated_header is None:
        header_in_table, start_in_table = structure.find_header(head, columns)
        header = None if header_in_table is None else table[header_in_table]
        start = table.start + start_in_table
    else:
        header = None if stated_header == 0 else stated_header - 1
        start = stated_header  # Counted from 0, that is the line after the header.

    in_use = [line for line in range(start, table.stop) if not is_blank[line]]
    last_rows = _without_units([row_at(line) for line in in_use[-50:]], units)
    data_lines = in_use[: len(in_use) - structure.count_footer(last_rows, columns)]
    stop = data_lines[-1] + 1 if data_lines else start
    repeated_header = None if header is None else lines[header]
    rows = [
        index
        for index, line in enumerate(lines[start:stop], start)
        # In a file of one column, a blank line is how a gap is written.
        if (not parsed.separator or line.strip(" "))
        and line != repeated_header
        and not is_comment(line)
    ]
    return parsed._replace(header=header, rows=rows, has_other_tables=len(tables) > 1)


def _find_units(rows: list[list[str]]) -> dict[int, str]:
    """Returns the unit of each column that has one in the later rows."""
    columns = itertools.zip_longest(*rows[len(rows) // 2 :][-50:], fillvalue="")
    return {
        index: unit for index, cells in enumerate(columns) if (unit := numbers.find_unit(cells))
    }


def _without_units(rows: list[list[str]], units: dict[int, str]) -> list[list[str]]:
    """Returns the rows with 18.2 for "18.2 °C", so that such cells are not taken for headings."""

    def bare(text: str, unit: str | None) -> str:
        """Returns a cell without its unit, if a number is then left."""
        number = numbers.without_unit_or_flag(text, unit) if unit else text
        return number if number[-1:].isdigit() else text

    return [[bare(text, units.get(index)) for index, text in enumerate(row)] for row in rows]


def _with_blank_cells(parsed: ParsedText) -> ParsedText:
    """Returns text separated by spaces, set to find its empty cells by count or by alignment."""
    lines = [parsed.lines[line] for line in parsed.rows]
    counts = [len(spaces.split(line)) for line in lines]
    if len(set(counts)) == 1:
        return parsed
    if {len(split_cells(line, " ")) for line in lines} == {max(counts)}:
        return parsed._replace(separator=" ")
    edges = spaces.find_edges(lines)
    cells = (cell for line in lines for cell in spaces.split_at(line, edges))
    is_padded = any(SPACES in line for line in lines)
    if is_padded and not any(re.search(r"\d\s+[-+.]?\d", cell) for cell in cells):
        return parsed._replace(edges=edges)
    row = next(row for row, count in enumerate(counts) if count != np.median(counts))
    raise InputError(
        f"{parsed.row_name(row).capitalize()} has {counts[row]} cells, unlike the others, and the "
        "columns are not aligned, so it is not clear which is which. Write NA in each empty cell."
    )


def _cells_by_column(parsed: ParsedText) -> list[list[str]]:
    """Returns each column's cells. Short rows are padded: some programs omit final empty cells."""
    widths = [len(parsed.split(line)) for line in parsed.rows[: structure.SAMPLE_LINES]]
    if parsed.header is None or parsed.separator == SPACES:
        width = max(widths)
    else:
        width = max(len(parsed.split(parsed.header)), int(np.median(widths)))
    check_size(len(parsed.rows), width)
    all_cells: list[str] = []
    for row, line in enumerate(parsed.rows):
        cells = parsed.split(line)
        if len(cells) != width:
            if any(map(unquote, cells[width:])):
                raise InputError(
                    f"{parsed.row_name(row).capitalize()} has {len(cells)} cells, and the table "
                    f"has {width} columns. Put quotes around a cell that holds "
                    f"{parsed.separator!r}."
                )
            cells = (cells + [""] * width)[:width]
        all_cells += cells
    return [all_cells[index::width] for index in range(width)]
