"""One sheet of a workbook as a table, and the workbook written back around its fills."""

import collections
import datetime
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.document import AddedColumn, Document, FileLayout
from tsjax.tables.formats.excel import formulas
from tsjax.tables.formats.excel.cells import (
    MAX_COLUMN,
    NewCell,
    SheetCells,
    all_but_cells,
    drop_results,
    put_cells,
)
from tsjax.tables.formats.excel.package import Package
from tsjax.tables.formats.excel.sheet import as_csv, choose_sheet
from tsjax.tables.formats.text.document import TextDocument
from tsjax.tables.formats.text.parsing import parse_text
from tsjax.tables.formats.verification import Block, Cells
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits

_ADVICE = "Write the table to a CSV or Parquet file instead."
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >/]")


class WorkbookDocument(Document):
    """One sheet of a workbook. Its table is found in the CSV text that its cells would make."""

    def __init__(self, data: bytes, settings: Settings, layout: FileLayout) -> None:
        self.data = data
        self.package = Package(data)
        self.sheet = choose_sheet(self.package, layout.sheet)
        self.markers = marker_words(settings.missing)
        self.width = max(self.sheet.values, default=0)
        parsed = parse_text(
            as_csv(self.sheet.values), "utf-8", settings.missing, ",", layout.header
        )
        self.rows = [line + 1 for line in parsed.rows]  # As the sheet numbers them.
        self.header_row = None if parsed.header is None else parsed.header + 1
        self.is_number = [
            np.array([type(value) in (int, float) for value in self._values(index)])
            for index in range(len(parsed.cells))
        ]
        self.text = TextDocument(
            parsed,
            settings,
            layout.decimal,
            number_cells=self.is_number,
            row_name=lambda row: f"row {self.rows[row]}",
        )
        self.table = self.text.table
        self.not_in_table = self.text.not_in_table
        if len(self.package.sheets) > 1:
            note = f"Sheet: {self.sheet.entry.title}. --sheet chooses another. {self.table.note}"
            self.table = self.table._replace(note=note.strip())
            self.not_in_table = " or ".join(filter(None, ["the other sheets", self.not_in_table]))
        self._lock_formulas_and_merges()

    def _values(self, index: int) -> list[Any]:
        """Returns a column's value in each of the table's rows, or None. `index` is from 0."""
        return list(map(self.sheet.values.get(index + 1, {}).get, self.rows))

    def _lock_formulas_and_merges(self) -> None:
        """Marks the cells that are no gaps even when empty: formulas' results and merged cells."""
        results = [formulas.result_area(*pair) for pair in formulas.formulas_of(self.sheet.cells)]
        rows = np.array(self.rows)
        columns = self.table.columns
        locked = np.zeros((len(rows), len(columns)), bool)
        for area in (*self.sheet.merged, *results):
            first, stop = np.searchsorted(rows, [area.top, area.bottom + 1])
            locked[first:stop, area.left - 1 : area.right] = True
        for index in np.flatnonzero(locked.any(axis=0)):
            columns[index] = columns[index]._replace(locked_rows=np.flatnonzero(locked[:, index]))

    def check_writable(self, settings: Settings) -> None:
        """Refuses to insert rows, and to edit a workbook that is signed."""
        if settings.insert_rows:
            raise InputError(f"Inserted rows would break a workbook's references. {_ADVICE}")
        if any(name.startswith("_xmlsignatures/") for name in self.package.archive.namelist()):
            raise InputError(f"The workbook is signed, and fills would void that. {_ADVICE}")

    def write(self, edits: Edits, added: Sequence[AddedColumn]) -> bytes:
        """Returns the workbook with its fills, and without the results that they make stale."""
        if self.width + len(added) > MAX_COLUMN:
            raise InputError(f"The sheet has no room for more columns. {_ADVICE}")
        new_cells = self._new_cells(edits, added)
        if not new_cells:
            return self.data
        package = self.package
        entry = self.sheet.entry
        roots = {part: package.xml(part) for part in (entry.part, package.book_part)}
        put_cells(roots[entry.part], new_cells)
        stale = self._stale_results(
            [(row, column) for row, own in new_cells.items() for column in own]
        )
        for sheet in package.sheets:
            if sheet.title in stale:
                if sheet.part not in roots:
                    roots[sheet.part] = package.xml(sheet.part)
                drop_results(roots[sheet.part], stale[sheet.title])
        for calculation in roots[package.book_part].iter("{*}calcPr"):
            calculation.set("fullCalcOnLoad", "1")
        return package.with_parts(roots)

    def _stale_results(self, changed: list[formulas.Place]) -> dict[str, set[formulas.Place]]:
        """Returns by sheet the results of formulas that depend on some of the table's cells."""
        sheets = {self.sheet.entry.title: self.sheet.cells}
        for entry in self.package.sheets:
            if entry.title not in sheets and _FORMULA_TAG.search(self.package.read(entry.part)):
                sheets[entry.title] = self.package.cells(entry.part)
        return formulas.stale_results(sheets, self.sheet.entry.title, changed)

    def _new_cells(self, edits: Edits, added: Sequence[AddedColumn]) -> dict[int, dict[int, Any]]:
        """Returns the fills and the added columns' cells, by the sheet's row and column, from 1."""
        cells: dict[int, dict[int, NewCell]] = collections.defaultdict(dict)

        def put_values(column: int, own_edits: Edits, index: int) -> None:
            """Adds the new values of the table's column `index`, from 0, to a sheet's, from 1."""
            rows = own_edits.rows(index)
            values = self._new_values(own_edits, index)
            styles = self._styles(index, rows)
            for row, value, style in zip(rows.tolist(), values, styles, strict=True):
                cells[self.rows[row]][column] = NewCell(value, style)

        for index in edits.values:
            put_values(index + 1, edits, index)
        for column, (name, source, own_edits) in enumerate(added, self.width + 1):
            if self.header_row is not None:
                cells[self.header_row][column] = NewCell(name)
            if own_edits is not None:
                put_values(column, own_edits, source)
                continue
            for row, is_filled in zip(self.rows, edits.flags(source).tolist(), strict=True):
                cells[row][column] = NewCell(int(is_filled))
        return cells

    def _new_values(self, edits: Edits, index: int) -> list[Any]:
        """Returns a column's fills or inserted times: as text if most of its cells are."""
        values = self._values(index)
        kinds = collections.Counter(type(value) for value in values if not self._is_gap(value))
        if (
            kinds[int] + kinds[float] >= kinds[str]
            and self.table.columns[index].numbers is not None
        ):
            return np.asarray(edits.cells_and_indices(index)[0]).tolist()
        texts = self.text.new_texts(edits, index)
        if kinds[bool]:
            return [{"TRUE": True, "FALSE": False}.get(text, text) for text in texts]
        return texts

    def _styles(self, index: int, rows: np.ndarray) -> list[str | None]:
        """Returns for each row the style of its column's last value above it, or else its first."""
        stored = self.sheet.cells.get(index + 1, {})
        with_values = np.flatnonzero(self.table.columns[index].cells != "")
        if not len(with_values):
            return [None] * len(rows)
        nearest = with_values[np.maximum(np.searchsorted(with_values, rows) - 1, 0)]
        return [stored[self.rows[row]][1] for row in nearest.tolist()]

    def read_back(
        self, written: bytes, edits: Edits, added: Sequence[AddedColumn]
    ) -> Iterator[tuple[Block, Block]]:
        """Yields the table's stored cells, the rest of its sheet, and then every other part."""
        old = self.package
        new = Package(written)
        entry = self.sheet.entry
        root = new.xml(entry.part)
        cells = _with_results_of(self.sheet.cells, new.cells_of(root))
        yield (
            self._table_block(self.sheet.cells, len(self.table.columns)),
            self._table_block(cells, len(self.table.columns) + len(added)),
        )
        name = f"sheet {entry.title!r} outside its table"
        yield (
            Block.of(name, self._cells_outside(self.sheet.cells, added) + self.sheet.others),
            Block.of(name, self._cells_outside(cells, added) + all_but_cells(root)),
        )
        name = "the workbook's list of parts"
        yield Block.of(name, old.archive.namelist()), Block.of(name, new.archive.namelist())
        editable = {old.book_part, *(sheet.part for sheet in old.sheets)}
        for part in old.archive.namelist():
            if part == entry.part:
                continue
            before: list[Any] = [old.read(part)]
            after: list[Any] = [new.read(part)]
            if before != after and part in editable:
                old_cells, new_cells = old.cells(part), new.cells(part)
                before = [old_cells, *all_but_cells(old.xml(part))]
                after = [_with_results_of(old_cells, new_cells), *all_but_cells(new.xml(part))]
            yield Block.of(part, before), Block.of(part, after)

    def _table_block(self, cells: SheetCells, width: int) -> Block:
        """Returns the stored cells of the table's rows, in the first `width` columns."""
        names = [column.name for column in self.table.columns] + [""] * width
        columns = [
            Cells(names[index], np.fromiter(map(cells.get(index + 1, {}).get, self.rows), object))
            for index in range(width)
        ]
        return Block("the table", columns)

    def _cells_outside(self, cells: SheetCells, added: Sequence[AddedColumn]) -> list[Any]:
        """Returns the cells that are neither in the table nor in its added columns."""
        table_rows = set(self.rows)
        outside = []
        for column, own in sorted(cells.items()):
            rows = own.keys() - table_rows if column <= self.width + len(added) else set(own)
            if self.width < column <= self.width + len(added):
                rows -= {self.header_row}
            outside += [(column, row, own[row]) for row in sorted(rows)]
        return outside

    def plain_cells(self, index: int) -> list[Any]:
        """Returns a column's numbers, dates or booleans if it has nothing else, or its text."""
        values = self._values(index)
        if self._plain_type(index) is not str:
            return [None if self._is_gap(value) else value for value in values]
        pairs = zip(values, self.text.columns[index].cells, strict=True)
        return [value if isinstance(value, str) else text or None for value, text in pairs]

    def plain_edits(self, edits: Edits, index: int) -> list[Any]:
        """Returns a column's fills, or its inserted times, as values like its `plain_cells`."""
        kind = self._plain_type(index)
        if kind is str:
            return self.text.new_texts(edits, index)
        values = self._new_values(edits, index)
        if kind is datetime.datetime:
            return list(map(datetime.datetime.fromisoformat, values))
        return [int(value) if kind is int and value % 1 == 0 else value for value in values]

    def stale_rows(self, edits: Edits) -> dict[int, list[int]]:
        """Returns by column the table's rows with a formula's result that depends on a fill."""
        filled = [
            (self.rows[row], index + 1)
            for index in edits.values
            for row in edits.rows(index)
            if row < len(self.rows)
        ]
        stale = self._stale_results(filled).get(self.sheet.entry.title, set()) if filled else set()
        return {
            column - 1: [row for row, number in enumerate(self.rows) if (number, column) in stale]
            for column in {column for _, column in stale}
        }

    def _plain_type(self, index: int) -> type:
        """Returns the one type that holds all of a column's values, which is `str` if none does."""
        kinds = {type(value) for value in self._values(index) if not self._is_gap(value)}
        if kinds == {int, float}:
            return float
        if len(kinds) == 1 and kinds <= {int, float, bool, datetime.datetime}:
            return kinds.pop()
        return str

    def _is_gap(self, value: Any) -> bool:
        """Returns whether a cell is empty, or holds text such as #N/A or the user's own marker."""
        if not isinstance(value, str):
            return value is None
        return numbers.is_gap(value.strip()) or value.strip().lower() in self.markers


def _with_results_of(old: SheetCells, new: SheetCells) -> SheetCells:
    """Returns the new cells with the old result put back in each formula that has lost it."""
    for place, formula in formulas.formulas_of(old):
        for row, column in formulas.result_places(old, place, formula):
            _, style, _, own_formula = old[column][row]
            if new.get(column, {}).get(row) == (None, style, None, own_formula):
                new[column][row] = old[column][row]
    return new
