"""Putting fills into the text of a file, and changing nothing else."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tsjax.tables.formats.added import FLAG, added_columns
from tsjax.tables.formats.text.reading import read_table
from tsjax.tables.formats.text.sheet import Sheet
from tsjax.tables.formats.text.spaces import SPACES, Alignment
from tsjax.tables.numbers import Style, find_style, is_gap
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table, strided_sample

_PADDING = re.compile(r'(\s*"?).*?("?\s*)', re.DOTALL)


class Text(NamedTuple):
    """A text file, which can write itself with its gaps filled."""

    sheet: Sheet
    table: Table
    marks: list[str]  # Each column's decimal mark.
    exact: bool  # Whether fills keep all their digits in a column of powers of ten.

    @classmethod
    def read(cls, sheet: Sheet, settings: Settings, decimal: str | None = None) -> "Text":
        return cls(sheet, *read_table(sheet, settings, decimal), settings.past_only)

    def write(self, edits: Edits, extras: Mapping[str, Edits]) -> bytes:
        """The file with its gaps filled, and with any inserted rows and added columns."""
        sheet, length = self.sheet, self.table.length
        separator = sheet.separator or (";" if self.marks == [","] else ",")
        rows = [sheet.lines[line] for line in sheet.rows] + [""] * len(edits.new.previous)
        changes = self._changes(edits)
        added = self._added(edits, extras, len(rows), separator)
        join: Callable[[list[str]], str] = separator.join
        if separator == SPACES:
            join = Alignment.of([sheet.split(x) for x in strided_sample(sheet.rows, 200)]).join
        width, blank = len(sheet.cells), "NA" if separator == SPACES else ""
        for row in range(len(rows)) if added else changes:
            cells = sheet.split(sheet.rows[row]) if row < length else []
            own = changes.get(row, {})
            needed = width if added or not cells else max(own) + 1
            cells += [blank] * (needed - len(cells))
            for index, text in own.items():
                cells[index] = text
            cells[width:width] = [extra[row] or blank for extra in added.values()]
            rows[row] = join(cells)
        lines = list(sheet.lines)
        if added and sheet.header is not None and separator == SPACES:
            lines[sheet.header] = " ".join([lines[sheet.header], *added])
        elif added and sheet.header is not None:
            names = sheet.split(sheet.header)
            lines[sheet.header] = join([*names, *[""] * (width - len(names)), *added])
        return _assemble(sheet, lines, rows, edits.new.order).encode(
            sheet.encoding, "surrogateescape"
        )

    def _changes(self, edits: Edits) -> dict[int, dict[int, str]]:
        """The new text of cells, by row and column."""
        changes: dict[int, dict[int, str]] = {}

        def put(index: int, at: Iterable[int], texts: Iterable[str]) -> None:
            lead, trail = self._padding(edits, index)
            for row, text in zip(at, texts, strict=True):
                changes.setdefault(row, {})[index] = _cell(text, self.sheet.separator, lead, trail)

        inserted = range(self.table.length, len(edits.new.order))
        for index in edits.copied:
            put(index, inserted, self.table.columns[index].cells[edits.new.previous])
        for index, cells in edits.times.items():
            put(index, inserted, self._times(edits, index, cells))
        for index in edits.values:
            if len(rows := edits.rows(index)):
                put(index, rows.tolist(), self._fills(edits, index))
        return changes

    def _added(
        self, edits: Edits, extras: Mapping[str, Edits], length: int, separator: str
    ) -> dict[str, list[str]]:
        added = {}
        for name, index, suffix in added_columns(self.table, edits, extras):
            rows = edits.rows(index).tolist()
            texts = ["1"] * len(rows) if suffix == FLAG else self._fills(extras[suffix], index)
            cells = ["0" if suffix == FLAG else ""] * length
            for row, text in zip(rows, texts, strict=True):
                cells[row] = _cell(text, separator)
            added[
                re.sub(r"\s", "_", name) if separator.isspace() and separator != "\t" else name
            ] = cells
        return added

    def _examples(self, edits: Edits, index: int) -> np.ndarray:
        """Some rows in which a column shows how it is written."""
        column = self.table.columns[index]
        if column.numbers is None:
            rows = strided_sample(np.flatnonzero(column.cells != ""), 200)
            return np.array([row for row in rows if not is_gap(column.cells[row])], int)
        read = ~np.isnan(column.numbers)
        if index in edits.values:
            read &= np.isnan(edits.values[index][: len(read)])
        return strided_sample(np.flatnonzero(read), 200)

    def _style(self, edits: Edits, index: int) -> Style:
        texts = self.table.columns[index].cells[self._examples(edits, index)]
        return find_style(texts, self.marks[index])

    def _fills(self, edits: Edits, index: int) -> list[str]:
        cells = edits.cells(index).tolist()
        if index in edits.labels or not cells:
            return cells
        style = self._style(edits, index)
        return list(map(style._replace(exponent="").write if self.exact else style.write, cells))

    def _times(self, edits: Edits, index: int, cells: Any) -> list[str]:
        if isinstance(cells[0], str):
            return list(cells)
        texts = self.table.columns[index].cells[self._examples(edits, index)]
        if all(text.isdigit() for text in texts):
            width = min(map(len, texts)) if any(text[0] == "0" for text in texts) else 0
            return [f"{value:0{width}.0f}" for value in cells.tolist()]
        style = self._style(edits, index)
        most = 20 if style.exponent else max(len(t.partition(style.decimal)[2]) for t in texts)
        return [style.write(round(value, most)) for value in cells.tolist()]

    def _padding(self, edits: Edits, index: int) -> tuple[str, str]:
        """The quotes and spaces that all of a column's cells have around them."""
        cells = (self.sheet.cells[index][row] for row in self._examples(edits, index))
        around = {match.groups() for cell in cells if (match := _PADDING.fullmatch(cell))}
        lead, trail = min(around, key=lambda pair: len("".join(pair)), default=("", ""))
        return (lead, trail) if ('"' in lead) == ('"' in trail) else ("", "")


def _assemble(sheet: Sheet, lines: list[str], rows: list[str], order: np.ndarray) -> str:
    """Puts each row on its own line, and inserted rows before the old row that they precede."""
    count, waiting = len(sheet.rows), []
    for row in order.tolist():
        if row >= count:
            waiting.append(rows[row] + sheet.ends[sheet.rows[0]])
        else:
            lines[sheet.rows[row]] = "".join([*waiting, rows[row]])
            waiting.clear()
    return "".join(map(str.__add__, lines, sheet.ends, strict=False))


def _cell(text: str, separator: str, lead: str = "", trail: str = "") -> str:
    if '"' in text or "\n" in text or "\r" in text or (separator and separator[0] in text):
        lead, trail = (lead, trail) if '"' in lead else (lead + '"', '"' + trail)
    return lead + text.replace('"', '""') + trail
