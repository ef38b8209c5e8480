"""One sheet of a workbook as a table, and the workbook written back around its fills."""

import csv
import datetime
import io
import posixpath
import warnings
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.formats.added import FLAG, added_columns
from tsjax.tables.formats.excel.cells import drop_results, numbered, put_cells
from tsjax.tables.formats.excel.formulas import stale_formulas
from tsjax.tables.formats.extras import need
from tsjax.tables.formats.text.sheet import parse_sheet
from tsjax.tables.formats.text.writing import Text
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, check_size

MAGIC = b"PK\x03\x04"
MOST_COLUMNS = 16_384
_MOST_BYTES = 1_000_000_000  # Unpacked.
_ADVICE = "Write the table to a CSV or Parquet file instead."


class Workbook:
    """One sheet of a workbook, read as the CSV text that its cells would make."""

    def __init__(self, data: bytes, settings: Settings, sheet: str | None, header: int | None):
        self.data = data
        need("lxml.etree", "excel")
        try:
            if sum(part.file_size for part in self._zip().infolist()) > _MOST_BYTES:
                raise InputError("The workbook is over the limit of 1 GB, unpacked. Split it.")
            with warnings.catch_warnings(action="ignore"):  # Of parts that it would not keep.
                book = self._load(values=True)
                chosen = _chosen(book, sheet)
                chosen.reset_dimensions()  # Some programs state them wrongly.
                rows = list(chosen.iter_rows(values_only=True))
            self.name, several = chosen.title, len(book.worksheets) > 1
            self.part, self.book_part = self._parts(self.name)
        except zipfile.BadZipFile, KeyError, OSError, SyntaxError:
            raise InputError(
                "The input is a zip file, but not a whole Excel workbook. Save it as .xlsx, or "
                "unpack it."
            ) from None
        self.width = max(map(len, rows), default=0)
        check_size(len(rows), self.width)
        text = io.StringIO()
        times = (cell for row in rows for cell in row if isinstance(cell, datetime.datetime))
        daily = all(cell.time() == datetime.time() for cell in times)
        padded = (
            [*(_text(c, daily) for c in row), *[""] * (self.width - len(row))] for row in rows
        )
        csv.writer(text, lineterminator="\n").writerows(padded)
        parsed = parse_sheet(text.getvalue().encode(), settings.missing, ",", header)
        self.text = Text.read(parsed, settings, decimal=".")
        self.rows = np.array(parsed.rows) + 1  # As the sheet numbers them.
        note = f"Sheet: {self.name}. --sheet chooses another." if several else ""
        self.table = self.text.table._replace(
            row_name=lambda row: f"row {self.rows[row]}", note=note
        )
        self._keep_formulas()

    def _load(self, *, values: bool) -> Any:
        """With the stored `values` of its formulas, or else with the formulas."""
        load = need("openpyxl", "excel").load_workbook
        return load(io.BytesIO(self.data), read_only=True, data_only=values, keep_links=False)

    def _zip(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.data))

    def _xml(self, part: str) -> Any:
        from lxml import etree

        return etree.fromstring(self._zip().read(part), etree.XMLParser(resolve_entities=False))

    def _parts(self, title: str) -> tuple[str, str]:
        """The names, in the zip file, of a sheet and of the workbook."""

        def linked(source: str, matches: Any) -> str:
            folder, name = posixpath.split(source)
            links = self._xml(posixpath.join(folder, "_rels", f"{name}.rels"))
            target = next(link.get("Target") for link in links if matches(link))
            return posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")

        book = linked("", lambda link: link.get("Type").endswith("/officeDocument"))
        sheet = next(s for s in self._xml(book).iter("{*}sheet") if s.get("name") == title)
        key = next(value for name, value in sheet.items() if name.endswith("}id"))
        return linked(book, lambda link: link.get("Id") == key), book

    def _keep_formulas(self) -> None:
        """A formula is no gap, whatever it gives, and nor is the rest of a merged cell."""
        from openpyxl.utils.cell import range_boundaries

        root, kept = self._xml(self.part), dict[int, list[int]]()
        areas = [merged.get("ref") for merged in root.iter("{*}mergeCell")]
        areas += [f.get("ref") for f in root.iter("{*}f") if f.get("t") == "array"]
        for left, top, right, bottom in map(range_boundaries, areas):
            for column in range(left, right + 1):
                kept.setdefault(column - 1, []).extend(range(top, bottom + 1))
        for number, row in numbered(root.iter("{*}row")):
            if row.find("{*}c/{*}f") is not None:
                for column, cell in numbered(row.iter("{*}c")):
                    if cell.find("{*}f") is not None:
                        kept.setdefault(column - 1, []).append(number)
        for index in kept.keys() & range(len(self.table.columns)):
            own = np.flatnonzero(np.isin(self.rows, kept[index]))
            self.table.columns[index] = self.table.columns[index]._replace(locked_rows=own)

    def check_writable(self, settings: Settings) -> None:
        if settings.insert_rows:
            raise InputError(f"Inserted rows would break a workbook's references. {_ADVICE}")
        if any(name.startswith("_xmlsignatures/") for name in self._zip().namelist()):
            raise InputError(f"The workbook is signed, and fills would void that. {_ADVICE}")

    def write(self, edits: Edits, extras: Mapping[str, Edits]) -> bytes:
        cells: dict[int, dict[int, Any]] = {}

        def put(column: int, rows: np.ndarray, values: Any) -> None:
            for row, value in zip(self.rows[rows].tolist(), values, strict=True):
                cells.setdefault(row, {})[column + 1] = value

        for index in edits.values:
            put(index, edits.rows(index), edits.cells(index).tolist())
        added = added_columns(self.table, edits, extras)
        if self.width + len(added) > MOST_COLUMNS:
            raise InputError(f"The sheet has no room for more columns. {_ADVICE}")
        for column, (name, index, suffix) in enumerate(added, self.width):
            if self.text.sheet.header is not None:
                cells.setdefault(self.text.sheet.header + 1, {})[column + 1] = name
            if suffix == FLAG:
                put(column, np.arange(len(self.rows)), edits.flags(index).astype(int).tolist())
            else:
                put(column, edits.rows(index), extras[suffix].cells(index).tolist())
        with warnings.catch_warnings(action="ignore"):
            return self._rewritten(cells) if cells else self.data

    def _rewritten(self, cells: dict[int, dict[int, Any]]) -> bytes:
        from lxml import etree

        changed = {part: self._xml(part) for part in (self.part, self.book_part)}
        put_cells(changed[self.part], cells)
        places = [(row, column) for row, own in cells.items() for column in own]
        for title, stale in stale_formulas(self._load(values=False), self.name, places).items():
            part, _ = self._parts(title)
            drop_results(changed.setdefault(part, self._xml(part)), stale)
        for calculation in changed[self.book_part].iter("{*}calcPr"):
            calculation.set("fullCalcOnLoad", "1")
        options = {"xml_declaration": True, "encoding": "UTF-8", "standalone": True}
        stream, old = io.BytesIO(), self._zip()
        with zipfile.ZipFile(stream, "w") as new:
            for entry in old.infolist():
                root = changed.get(entry.filename)
                new.writestr(
                    entry, old.read(entry) if root is None else etree.tostring(root, **options)
                )
        return stream.getvalue()


def _chosen(book: Any, name: str | None) -> Any:
    """The named sheet, or else the first that has numbers in three rows."""
    if name is not None:
        named = [sheet for sheet in book.worksheets if sheet.title.casefold() == name.casefold()]
        if not named:
            known = ", ".join(repr(sheet.title) for sheet in book.worksheets)
            raise InputError(f"There is no sheet {name!r}. The sheets are {known}.")
        return named[0]
    for sheet in book.worksheets:
        rows = sheet.iter_rows(max_row=200, values_only=True)
        if sum(any(isinstance(cell, int | float) for cell in row) for row in rows) >= 3:
            return sheet
    return book.worksheets[0]


def _text(value: Any, daily: bool) -> str:
    if isinstance(value, datetime.datetime) and daily:
        return str(value.date())
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)
