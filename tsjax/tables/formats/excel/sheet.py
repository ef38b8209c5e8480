"""Choosing the sheet to fill, and turning its values into the text in which a table is found."""

import csv
import datetime
import io
from typing import Any, NamedTuple

from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.formats.excel.cells import Area, SheetCells, all_but_cells
from tsjax.tables.formats.excel.package import MAX_UNPACKED_BYTES, Package, SheetEntry, too_large
from tsjax.tables.table import MAX_CELLS, fits_in_memory

type _Values = dict[int, dict[int, Any]]  # Of cells that hold something, by column and row, from 1.


class Sheet(NamedTuple):
    """A worksheet that has been read."""

    entry: SheetEntry
    cells: SheetCells
    values: _Values
    merged: list[Area]
    others: list[Any]  # What it holds apart from cells.


def choose_sheet(package: Package, title: str | None) -> Sheet:
    """Returns the named sheet, or else the first visible one that has numbers in three rows."""
    if title is not None:
        for entry in package.sheets:
            if entry.title.casefold() == title.casefold():
                return _read_sheet(package, entry)
        known = ", ".join(repr(entry.title) for entry in package.sheets)
        raise InputError(f"There is no sheet {title!r}. The sheets are {known}.")
    visible = [entry for entry in package.sheets if entry.visible] or package.sheets
    for entry in visible:
        sheet = _read_sheet(package, entry)
        if len(visible) == 1 or _has_numbers(sheet.values):
            return sheet
    return _read_sheet(package, visible[0])


def _read_sheet(package: Package, entry: SheetEntry) -> Sheet:
    """Returns a sheet's cells. A formula counts as a value even if it has no stored result."""
    root = package.xml(entry.part)
    cells = package.cells_of(root)
    values = {}
    for column, stored in cells.items():
        own = {row: package.value(cell) for row, cell in stored.items()}
        if own := {row: value for row, value in own.items() if value is not None or stored[row][3]}:
            values[column] = own
    merged = [Area.of(one.get("ref", "A1")) for one in root.iterfind("{*}mergeCells/{*}mergeCell")]
    return Sheet(entry, cells, values, merged, all_but_cells(root))


def _has_numbers(values: _Values) -> bool:
    """Returns whether three of a sheet's first 200 rows hold a number, as such or as text."""
    rows = {
        row
        for own in values.values()
        for row in range(1, 201)
        if row in own and numbers.is_number(str(own[row]))
    }
    return len(rows) >= 3


def as_csv(values: _Values) -> str:
    """Returns a sheet as CSV text with a line for each row, up to its last cell with a value."""
    height = max(map(max, values.values()), default=0)
    width = max(values, default=0)
    if not fits_in_memory(height, width):
        raise InputError(
            f"The sheet has values as far as row {height:,} and column {width:,}, and the limit is "
            f"{MAX_CELLS:,} cells. Clear any stray cell, or split the sheet."
        )
    cells = [value for own in values.values() for value in own.values()]
    # A text is stored once, however many cells show it.
    if sum(len(value) for value in cells if isinstance(value, str)) > MAX_UNPACKED_BYTES:
        raise too_large()
    times = (value.time() for value in cells if isinstance(value, datetime.datetime))
    daily = all(time == datetime.time() for time in times)
    rows = [[""] * width for _ in range(height)]
    for column, own in values.items():
        for row, value in own.items():
            rows[row - 1][column - 1] = _cell_text(value, daily=daily)
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(rows)
    return stream.getvalue()


def _cell_text(value: Any, *, daily: bool) -> str:
    """Returns a value as a CSV file would have it. With `daily`, a datetime is just its date."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime.datetime() if daily:
            return str(value.date())
        case datetime.timedelta() if value.days >= 0:
            hours, _, rest = str(value - datetime.timedelta(value.days)).partition(":")
            return f"{24 * value.days + int(hours):02}:{rest}"
    return str(value)
