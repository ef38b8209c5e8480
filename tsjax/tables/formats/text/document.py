"""A text file that writes its fills into its own lines, and changes nothing else."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tsjax.tables import numbers
from tsjax.tables.formats.document import AddedColumn, Document
from tsjax.tables.formats.text import spaces
from tsjax.tables.formats.text.columns import find_side_tables, read_columns
from tsjax.tables.formats.text.parsing import ParsedText, decode
from tsjax.tables.formats.text.spaces import SPACES, Alignment
from tsjax.tables.formats.text.splitting import split_cells, split_lines, unquote_exactly
from tsjax.tables.formats.verification import Block, Cells
from tsjax.tables.settings import Settings, flag
from tsjax.tables.table import Column, Edits, Table, strided_sample

_PADDING = re.compile(r'(\s*"?).*?("?\s*)', re.DOTALL)
_EXAMPLE_ROWS = 200  # A column's style is judged on this many of its cells.


class TextDocument(Document):
    """A text file. A workbook's sheet is read as one too, with `number_cells` and `row_name`."""

    def __init__(
        self,
        parsed: ParsedText,
        settings: Settings,
        decimal: str | None = None,
        *,
        number_cells: Sequence[np.ndarray] = (),
        row_name: Callable[[int], str] | None = None,
    ) -> None:
        self.parsed = parsed
        self.past_only = settings.past_only
        self.stated_decimal = decimal
        row_name = row_name or parsed.row_name
        self.columns, self.notations = read_columns(
            parsed, settings, decimal, row_name, number_cells
        )
        self.table = Table(list(self.columns), row_name, option=flag)
        self._plain_numbers: dict[int, dict[str, Any] | None] = {}
        notes = []
        if parsed.has_other_tables:
            notes.append(
                f"The table runs from {row_name(0)} to {row_name(len(parsed.rows) - 1)}. "
                "--header chooses another."
            )
        if side := find_side_tables(self.table, settings):
            for index in side:  # As empty text, it is neither filled nor learned from.
                blank = np.full(self.table.length, "", object)
                self.table.columns[index] = Column(self.columns[index].name, blank)
            names = ", ".join(self.columns[index].name for index in side)
            notes.append(f"Left as a table of its own (name it in --columns to fill it): {names}.")
        self.table = self.table._replace(note=" ".join(notes))
        others = set(range(len(parsed.lines))) - {parsed.header, *parsed.rows}
        if count := sum(bool(re.search(r"\w", parsed.lines[line])) for line in others):
            self.not_in_table = f"the {count:,} other line{'s' if count > 1 else ''} around it"

    def write(self, edits: Edits, added: Sequence[AddedColumn]) -> bytes:
        """Returns the file with its gaps filled, and with any inserted rows and added columns."""
        parsed = self.parsed
        separator = self._output_separator(added)
        rows = [parsed.lines[line] for line in parsed.rows] + [""] * len(edits.new.previous)
        changes = self._changed_cells(edits)
        added_cells = [self._added_cells(edits, column, separator) for column in added]
        join = self._joiner(separator)
        width = len(parsed.cells)
        blank = "NA" if separator == SPACES else ""
        rows_to_write = range(len(rows)) if added else changes
        for row in rows_to_write:
            cells = parsed.split(parsed.rows[row]) if row < self.table.length else []
            changed = changes.get(row, {})
            needed = width if added or not cells else max(changed) + 1
            cells += [blank] * (needed - len(cells))
            for index, text in changed.items():
                cells[index] = text
            cells[width:width] = [column[row] or blank for column in added_cells]
            rows[row] = join(cells)
        lines = list(parsed.lines)
        if added and parsed.header is not None:
            lines[parsed.header] = self._header_with(added, separator)
        return self._assemble(lines, rows, edits).encode(parsed.encoding, "surrogateescape")

    def _output_separator(self, added: Sequence[AddedColumn]) -> str:
        """Returns the file's separator, or for a lone column that gains others, a new one."""
        if self.parsed.separator or not added:
            return self.parsed.separator
        lines = self.parsed.lines[self.parsed.header or 0 : self.parsed.rows[-1] + 1]
        has_commas = self.notations[0].decimal == "," or any("," in line for line in lines)
        return ";" if has_commas else ","

    def _joiner(self, separator: str) -> Callable[[list[str]], str]:
        """Returns the function that joins cells into a line, keeping any alignment."""
        if separator != SPACES:
            return separator.join
        parsed = self.parsed
        width = len(self.parsed.cells)
        examples = strided_sample(parsed.rows, _EXAMPLE_ROWS)
        alignment = Alignment.of([parsed.split(line) for line in examples])

        def join(cells: list[str]) -> str:
            """Returns a line with the old columns aligned, and any added ones after them."""
            line = alignment.join(cells[:width])
            if parsed.edges and cells[width:]:
                line = line.ljust(parsed.edges[-1])
            return " ".join([line, *cells[width:]])

        return join

    def _header_with(self, added: Sequence[AddedColumn], separator: str) -> str:
        """Returns the header's line followed by the names of the added columns."""
        assert self.parsed.header is not None
        line = self.parsed.lines[self.parsed.header]
        names = [column.name for column in added]
        if separator in (" ", SPACES):
            names = [re.sub(r"\s", "_", name) for name in names]
        if separator == SPACES:
            return " ".join([line, *names])
        unnamed = [""] * (len(self.parsed.cells) - len(self.parsed.split(self.parsed.header)))
        return separator.join([line, *unnamed, *names])

    def _assemble(self, lines: list[str], rows: list[str], edits: Edits) -> str:
        """Returns the text with each row on its line, and inserted rows before the next old one."""
        parsed = self.parsed
        waiting = []
        for row in edits.new.order.tolist():
            if row >= len(parsed.rows):
                waiting.append(rows[row] + parsed.line_ends[parsed.rows[0]])
            else:
                lines[parsed.rows[row]] = "".join([*waiting, rows[row]])
                waiting.clear()
        return "".join(line + end for line, end in zip(lines, parsed.line_ends, strict=True))

    def _changed_cells(self, edits: Edits) -> dict[int, dict[int, str]]:
        """Returns the new text of cells, with its quotes and padding, by row and column."""
        changes: dict[int, dict[int, str]] = {}

        def put(index: int, rows: Iterable[int], texts: Iterable[str]) -> None:
            """Records one column's new texts, quoted and padded like its other cells."""
            padding = self._padding(edits, index)
            for row, text in zip(rows, texts, strict=True):
                changes.setdefault(row, {})[index] = _quoted(text, self.parsed.separator, *padding)

        inserted = range(self.table.length, len(edits.new.order))
        for index in edits.copied:
            put(index, inserted, self.table.columns[index].cells[edits.new.previous])
        for index in edits.times:
            put(index, inserted, self.new_texts(edits, index))
        for index in edits.values:
            if len(rows := edits.rows(index)):
                put(index, rows.tolist(), self.new_texts(edits, index))
        return changes

    def _added_cells(self, edits: Edits, column: AddedColumn, separator: str) -> list[str]:
        """Returns an added column's text in the table's rows, and then in the inserted ones."""
        if column.edits is None:
            return np.where(np.isnan(edits.values[column.source]), "0", "1").tolist()
        cells = [""] * len(edits.new.order)
        texts = self.new_texts(column.edits, column.source)
        for row, text in zip(column.edits.rows(column.source).tolist(), texts, strict=True):
            cells[row] = _quoted(text, separator)
        return cells

    def new_texts(self, edits: Edits, index: int) -> list[str]:
        """Returns a column's fills, or its inserted times, spelled like its other cells."""
        cells = np.asarray(edits.cells_and_indices(index)[0]).tolist()
        if not cells or isinstance(cells[0], str):
            return cells
        examples = self.table.columns[index].cells[self._example_rows(edits, index)]
        style = numbers.find_style(examples, *self.notations[index])
        if index in edits.times:
            return _spell_times(cells, examples, style)
        if self.past_only:  # Later rows must not decide how many digits a fill keeps.
            style = style._replace(exponent="")
        return list(map(style.write, cells))

    def _example_rows(self, edits: Edits, index: int) -> np.ndarray:
        """Returns some rows in which a column has a value that is not replaced."""
        column = self.table.columns[index]
        if column.numbers is None:
            rows = strided_sample(np.flatnonzero(column.cells != ""), _EXAMPLE_ROWS)
            return np.array([row for row in rows if not numbers.is_gap(column.cells[row])], int)
        is_kept = ~np.isnan(column.numbers)
        if index in edits.values:
            is_kept &= np.isnan(edits.values[index][: len(is_kept)])
        return strided_sample(np.flatnonzero(is_kept), _EXAMPLE_ROWS)

    def _padding(self, edits: Edits, index: int) -> tuple[str, str]:
        """Returns the quotes and spaces that all of a column's cells have before and after them."""
        cells = (self.parsed.cells[index][row] for row in self._example_rows(edits, index))
        pairs = [match.groups() for cell in cells if (match := _PADDING.fullmatch(cell))]
        before, after = min(pairs, key=lambda pair: len("".join(pair)), default=("", ""))
        return (before, after) if ('"' in before) == ('"' in after) else ("", "")

    def read_back(
        self, written: bytes, edits: Edits, added: Sequence[AddedColumn]
    ) -> Iterator[tuple[Block, Block]]:
        """Yields the table's cells as written, then the other lines, then the line ends."""
        parsed = self.parsed
        separator = self._output_separator(added)
        text, encoding = decode(written)
        lines, line_ends = split_lines(text, separator)
        is_inserted = edits.new.order >= self.table.length
        # Each row has moved down by the rows inserted before it.
        next_old_row = np.cumsum(~is_inserted) - ~is_inserted
        row_lines = np.array(parsed.rows)[next_old_row] + np.cumsum(is_inserted) - is_inserted
        row_lines = row_lines[row_lines < len(lines)].tolist()
        new_cells = self._split_rows([lines[line] for line in row_lines], separator, len(added))
        yield self._table_block(parsed.cells), self._table_block(new_cells)

        old_others = _without(parsed.lines, parsed.rows)
        new_others = _without(lines, row_lines)
        if added and parsed.header is not None:  # It comes before every row, and has grown.
            new_others[parsed.header] = new_others[parsed.header][: len(old_others[parsed.header])]
        name = "the lines around the table"
        yield Block.of(name, old_others), Block.of(name, new_others)

        inserted_lines = [line for line, new in zip(row_lines, is_inserted, strict=False) if new]
        new_ends = _without(line_ends, inserted_lines)
        name = "the encoding or the line ends"
        yield (
            Block.of(name, [parsed.encoding, *parsed.line_ends]),
            Block.of(name, [encoding, *new_ends]),
        )

    def _split_rows(self, lines: list[str], separator: str, added: int) -> list[list[str]]:
        """Returns the cells of written rows by column. A row that is too long spoils its last."""
        width = len(self.parsed.cells) + added
        edges = self.parsed.edges
        all_cells: list[str] = []
        for line in lines:
            cells = spaces.split_edited(line, edges) if edges else split_cells(line, separator)
            if len(cells) != width:
                cells += [""] * (width - len(cells))
                cells[width - 1 :] = [cells[width - 1] + "".join(cells[width:]).strip(' "')]
            all_cells += cells
        return [all_cells[index::width] for index in range(width)]

    def _table_block(self, columns: Sequence[list[str]]) -> Block:
        """Returns cells to compare: byte for byte, but for the spaces that align them."""
        if self.parsed.separator == SPACES:
            columns = [list(map(str.strip, cells)) for cells in columns]
        names = [column.name for column in self.columns] + [""] * len(columns)
        pairs = zip(names, columns, strict=False)
        return Block("the table", [Cells(name, np.array(cells, object)) for name, cells in pairs])

    def plain_cells(self, index: int) -> list[Any]:
        """Returns a column's numbers if none of its cells says more than that, or else its text."""
        if (values := self._numbers_by_text(index)) is not None:
            return [values[text] for text in self.columns[index].cells]
        return [unquote_exactly(cell.strip()) or None for cell in self.parsed.cells[index]]

    def plain_edits(self, edits: Edits, index: int) -> list[Any]:
        """Returns a column's fills, or its inserted times, as numbers or text like its cells."""
        texts = self.new_texts(edits, index)
        if self._numbers_by_text(index) is None:
            return texts
        return [_read_plain_number(text, self.notations[index].decimal) for text in texts]

    def _numbers_by_text(self, index: int) -> dict[str, Any] | None:
        """Returns the value of each distinct cell, or None if the column must stay text."""
        if index not in self._plain_numbers:
            column = self.columns[index]
            decimal = self.notations[index].decimal
            is_clear = self.stated_decimal or not self._may_be_thousands(index)
            self._plain_numbers[index] = _exact_numbers(column, decimal) if is_clear else None
        return self._plain_numbers[index]

    def _may_be_thousands(self, index: int) -> bool:
        """Returns whether a column's decimal mark is a guess, as in 1,360 between tabs.

        The guess changes no fill, but a converted number would be wrong by a factor of 1,000.
        """
        mark = self.notations[index].decimal
        if mark == ("," if self.parsed.separator == ";" else "."):
            return False
        has_mark = mark in "".join(self.columns[index].cells)
        cells = [*strided_sample(column.cells, _EXAMPLE_ROWS) for column in self.columns]
        return has_mark and not numbers.decimal_votes(cells)


def _read_plain_number(text: str, decimal: str) -> int | float:
    """Returns the value of a fill's text: an `int` if it is written as a whole number."""
    exact = numbers.exact_number(text, decimal)
    return numbers.read_number(text, decimal) if exact is None else exact


def _exact_numbers(column: Column, decimal: str) -> dict[str, Any] | None:
    """Returns each distinct cell's number, with None for a gap.

    In place of the whole dict it returns None if any cell says more than a number would.
    """
    if column.numbers is None or (column.text_rows is not None and len(column.text_rows)):
        return None
    values: dict[str, Any] = {}
    for text, number in dict(zip(column.cells, column.numbers.tolist(), strict=True)).items():
        values[text] = numbers.exact_number(text, decimal)
        if values[text] is None and not math.isnan(number):
            return None
    # 1.1 beside 1.10 are codes, such as versions.
    fractions = [value for text, value in values.items() if decimal in text and value]
    return values if len(set(fractions)) == len(fractions) else None


def _spell_times(times: list[float], examples: np.ndarray, style: numbers.NumberStyle) -> list[str]:
    """Returns times that are plain numbers with the leading zeros or decimals of the `examples`."""
    if all(text.isdigit() for text in examples):
        width = min(map(len, examples)) if any(text[0] == "0" for text in examples) else 0
        return [f"{time:0{width}.0f}" for time in times]
    decimals = max(len(text.partition(style.decimal)[2]) for text in examples)
    return [style.write(round(time, 20 if style.exponent else decimals)) for time in times]


def _quoted(text: str, separator: str, before: str = "", after: str = "") -> str:
    """Returns a cell with its padding, and with quotes if its text needs them."""
    needs_quotes = any(mark in text for mark in '"\n\r' + separator[:1])
    if needs_quotes and '"' not in before:
        before, after = before + '"', '"' + after
    return before + text.replace('"', '""') + after


def _without(items: list[str], indices: Sequence[int]) -> list[str]:
    """Returns the items that are not at these indices."""
    return np.delete(np.array(items, object), np.array(indices, int)).tolist()
