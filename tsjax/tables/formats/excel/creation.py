"""A new workbook, for a table that came in another format."""

import contextlib
import datetime
import io
import math
import tempfile
from typing import Any

lazy import openpyxl
lazy from lxml import etree
lazy from openpyxl.cell import cell as openpyxl_cells

from tsjax.errors import InputError
from tsjax.tables.formats.document import PlainColumns, as_text
from tsjax.tables.formats.excel.cells import MAX_COLUMN, MAX_ROW
from tsjax.tables.formats.excel.package import Package

_MAX_TEXT = 32_767  # Characters in a cell.
_MAX_DIGITS = 15  # A spreadsheet shows zeros in place of any more.
_FIRST_DATE = datetime.date(1900, 3, 1)  # Programs disagree on earlier ones.


def create_workbook(columns: PlainColumns) -> bytes:
    """Returns a workbook of one sheet. A column that it cannot hold exactly goes in as text."""
    if len(columns) > MAX_COLUMN or any(len(cells) >= MAX_ROW for cells in columns.values()):
        raise InputError("The table is too large for a workbook. Write CSV or Parquet.")
    stored = [_storable(name, cells) for name, cells in columns.items()]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Filled")
    stream = io.BytesIO()
    try:
        for row in (columns, *zip(*stored, strict=True)):
            sheet.append([_cell(sheet, value) for value in row])
        book.save(stream)
    except etree.SerialisationError as error:
        with contextlib.suppress(Exception):  # Left open, it would print a traceback on exit.
            sheet.close()
        raise OSError(
            f"The workbook's scratch file in {tempfile.gettempdir()} could not be written "
            f"({error}). Free some disk space."
        ) from None
    return stream.getvalue()


def _storable(name: str, cells: list[Any]) -> list[Any]:
    """Returns a column's cells if a workbook holds each exactly, and otherwise their text."""
    if not all(map(_is_held_exactly, cells)):
        cells = as_text(cells)
    for text in {name, *(cell for cell in cells if isinstance(cell, str))}:
        if len(text) > _MAX_TEXT or openpyxl_cells.ILLEGAL_CHARACTERS_RE.search(text):
            raise InputError(
                f"Column {name!r} holds {text[:40]!r}, which is too long for a workbook or has a "
                "control character. Write CSV or Parquet."
            )
    return cells


def _is_held_exactly(value: Any) -> bool:
    """Returns whether a value comes back from a workbook as it went in."""
    match value:
        case None | str() | bool():
            return True
        case int():
            return abs(value) < 10**_MAX_DIGITS
        case float():
            return math.isfinite(value)
        case datetime.datetime():
            in_milliseconds = not value.microsecond % 1000 and not getattr(value, "nanosecond", 0)
            return value.tzinfo is None and value.date() >= _FIRST_DATE and in_milliseconds
        case datetime.date():
            return value >= _FIRST_DATE
        case datetime.time():
            return value.tzinfo is None and not value.microsecond % 1000
        case datetime.timedelta():
            return 0 <= value.days < 100_000 and not value % datetime.timedelta(milliseconds=1)
    return False


def _cell(sheet: Any, value: Any) -> Any:
    """Returns what to append to a sheet for a value."""
    if isinstance(value, str):
        cell = openpyxl_cells.WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # Never a formula.
        return cell
    if isinstance(value, float) and float(f"{value:.16g}") != value:  # openpyxl writes 16 digits.
        cell = openpyxl_cells.WriteOnlyCell(sheet, repr(value))
        cell.data_type = "n"
        return cell
    return value


def read_created(data: bytes) -> PlainColumns:
    """Returns the values of each column of a workbook that `create_workbook` wrote."""
    package = Package(data)
    sheet = package.xml(package.sheets[0].part)
    rows = range(2, len(sheet.find("{*}sheetData")) + 1)
    return {
        package.value(own[1]): [package.value(own[row]) if row in own else None for row in rows]
        for _, own in sorted(package.cells_of(sheet).items())
    }
