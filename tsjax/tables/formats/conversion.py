"""Writing a table in another format than it came in, by way of plain Python values."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.formats.document import AddedColumn, Document, FileFormat, PlainColumns, as_text
from tsjax.tables.formats.verification import Block, Changes, check_block
from tsjax.tables.table import Edits, Table
from tsjax.tables.time import dates
from tsjax.tables.time.clock import Clock, as_times

_UNDECODED = re.compile("[\udc80-\udcff]")  # How a byte that is not UTF-8 is kept in text.
# Nanoseconds, or the name of a time zone, which a timestamp would not keep.
_MORE_THAN_A_TIMESTAMP = re.compile(r":\d\d[.,]\d{6}0*[1-9]|\d \(?(?![AP]M|UTC|GMT)[A-Z]{2,4}\)?$")


def check_is_unicode(table: Table) -> None:
    """Refuses text in an unknown encoding, whose bytes only a text file can keep."""
    for column in table.columns:
        texts = [column.name, *(column.cells if isinstance(column.cells, np.ndarray) else ())]
        if _UNDECODED.search("".join(texts)):
            example = _UNDECODED.sub("?", next(filter(_UNDECODED.search, texts)))
            raise InputError(
                f"The file's encoding is not UTF-8, so {example!r} cannot be converted. Save the "
                "file as UTF-8, or write a .csv, which keeps its bytes."
            )


def convert(
    document: Document,
    output_format: FileFormat,
    edits: Edits,
    added: Sequence[AddedColumn],
    *,
    clock: Clock,
    changes: Changes,
) -> bytes:
    """Returns the edited table in another format, once that is seen to differ only by `changes`."""
    columns = document.table.columns
    # pandas stores its index last, and shows it first.
    order = sorted(range(len(columns)), key=lambda index: not columns[index].in_index)
    before: PlainColumns = {}
    after: PlainColumns = {}
    stale = document.stale_rows(edits)
    for index in order:
        cells = document.plain_cells(index) + document.plain_edits(edits, index)
        for row in stale.get(index, ()):
            cells[row] = None
        if clock.columns == (index,) and clock.date_format:
            cells = _parse_dates(cells, clock.date_format, zones=output_format.has_time_zones)
        cells = [*_without_midnights(cells), None]  # The index -1 stands for an empty cell.
        name = columns[index].name
        while name in before:
            name += f"_{index + 1}"
        before[name] = cells[: document.table.length]
        after[name] = [cells[i] for i in edits.cells_and_indices(index)[1].tolist()]
    for column in added:
        after[column.name] = _added_cells(document, edits, column)
    written = output_format.create(after)
    filled = {order.index(index): rows for index, rows in changes.filled.items()}
    _check_same(before, output_format.read_created(written), changes._replace(filled=filled))
    return written


def _parse_dates(cells: list[Any], date_format: str, *, zones: bool) -> list[Any]:
    """Returns text as datetimes, or the cells as they are if a datetime would lose something."""
    texts = [cell or "" for cell in cells]
    if not all(isinstance(text, str) for text in texts) or dates.split_ranges(texts):
        return cells
    part = dates.read_dates(texts, [date_format])[0]
    if part.unread is not None or any(map(_MORE_THAN_A_TIMESTAMP.search, texts)):
        return cells
    if np.any(part.offset) and not zones:
        return cells
    times = as_times(np.nan_to_num(part.local - part.offset), "microsecond")
    times[np.isnan(part.local)] = np.datetime64("NaT", "us")
    if np.any(part.offset):
        return [time and time.replace(tzinfo=datetime.UTC) for time in times.tolist()]
    return times.tolist()


def _without_midnights(cells: list[Any]) -> list[Any]:
    """Returns datetimes as dates if all are midnights with no time zone, and else the cells."""

    def is_midnight(cell: Any) -> bool:
        """Returns whether a cell is a datetime at 00:00 with no time zone."""
        if not isinstance(cell, datetime.datetime):
            return False
        return cell.tzinfo is None and cell == datetime.datetime(cell.year, cell.month, cell.day)

    if all(cell is None or is_midnight(cell) for cell in cells):
        return [cell and cell.date() for cell in cells]
    return cells


def _added_cells(document: Document, edits: Edits, column: AddedColumn) -> list[Any]:
    """Returns the flags as 0 and 1, or an interval's end beside each fill."""
    if column.edits is None:
        return edits.flags(column.source).astype(int).tolist()
    rows = column.edits.rows(column.source).tolist()
    ends = dict(zip(rows, document.plain_edits(column.edits, column.source), strict=True))
    return [ends.get(row) for row in edits.new.order.tolist()]


def _check_same(before: PlainColumns, after: PlainColumns, changes: Changes) -> None:
    """Stops the run unless each old cell has come back as its value, or as the text of that."""
    expected = {
        name: as_text(old) if str in map(type, after.get(name, ())) else old
        for name, old in before.items()
    }
    found = {name: _without_midnights(cells) for name, cells in after.items()}
    name = "the table"
    check_block(Block.of_columns(name, expected), Block.of_columns(name, found), changes)
