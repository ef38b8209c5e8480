"""Tables in which time runs across the columns, and each row is a series."""

import calendar
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Edits, NewRows, Table, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.clock import find_clock
from tsjax.tables.time.fields import CALENDAR_WORDS

_YEAR = re.compile(r"(?:[XYF]|YR)?((?:1[5-9]|2[01])\d\d)(?:\.0| \[YR\d{4}\])?")
_SERIAL_DAY = re.compile(r"[345]\d{4}")  # A spreadsheet's date that has lost its format.
_MONTHS = [*map(str.lower, calendar.month_abbr[1:]), *map(str.lower, calendar.month_name[1:])]


class Across(NamedTuple):
    """Such a table laid out long: its rows one after another, under series, time and value."""

    table: Table
    columns: list[int]  # Those of the wide table that are times.
    wanted: list[int]  # Those of them to fill.

    def edits(self, long: Edits) -> Edits:
        """From the long table's rows back to the wide one's columns."""
        (values,) = long.values.values()
        by_column = dict(zip(self.columns, values.reshape(-1, len(self.columns)).T, strict=True))
        new = NewRows.none(len(values) // len(self.columns))
        return long._replace(values={index: by_column[index] for index in self.wanted}, new=new)


def is_even(times: Sequence[float | str]) -> bool:
    """Whether there are enough numbers, in even enough steps, to be days or years."""
    steps = np.diff([time for time in times if not isinstance(time, str)])
    return len(steps) >= 3 and (set(steps) in ({1}, {-1}, {7}) or set(steps) <= {28, 29, 30, 31})


def header_times(names: Sequence[str], date_format: str | None = None) -> dict[int, float | str]:
    """The headers that are years or months, as numbers, or else those that are dates."""
    years = {i: float(match[1]) for i, name in enumerate(names) if (match := _YEAR.fullmatch(name))}
    lowered = enumerate(map(str.lower, names))
    months = {i: _MONTHS.index(name) % 12 + 1.0 for i, name in lowered if name in _MONTHS}
    days = {i: float(name) for i, name in enumerate(names) if _SERIAL_DAY.fullmatch(name)}
    for found in (years, months, days if is_even([*days.values()]) else {}):
        if 3 <= len(found) == len(set(found.values())):
            return dict(found)
    numbered = {i: name for i, name in enumerate(names) if re.search(r"\d\d", name)}
    cells = np.array([*numbered.values()], object)
    if len(cells) < 3 or not (formats := dates.date_formats(cells, date_format)):
        return {}
    read = np.isfinite(dates.read_dates(cells.tolist(), formats)[0].local)
    return {i: name for (i, name), is_date in zip(numbered.items(), read, strict=True) if is_date}


def find_across(table: Table, settings: Settings) -> Across | None:
    asked = settings.time == ("across",)
    if (settings.time and not asked) or table.only_readings:
        return None
    numeric = [i for i, c in enumerate(table.columns) if c.numbers is not None and not c.in_index]
    found = header_times([table.columns[i].name for i in numeric], settings.date_format)
    times = {numeric[place]: time for place, time in found.items()}
    if len(times) < max(3, len(numeric) / 2) or not (asked or _no_time_down(table, times)):
        if not asked:
            return None
        ids = table.find(settings.id)
        times = {index: float(place) for place, index in enumerate(numeric) if index not in ids}
    if not times:
        return None
    if settings.insert_rows:
        raise InputError(
            f"Time runs across this table, so leave out {table.option('insert_rows', True)}."
        )
    named = table.find(settings.columns)
    wanted = [index for index in times if index in named or not named]
    return Across(_laid_long(table, times, table.find(settings.id)), list(times), wanted)


def _no_time_down(table: Table, times: dict[int, float | str]) -> bool:
    """Columns may be years while the rows are the days of each."""
    others = [column for index, column in enumerate(table.columns) if index not in times]
    rest = table._replace(columns=[*others, *[table.columns[min(times)]._replace(name="")] * 2])
    clock = find_clock(rest, Settings())
    if clock.unit == "row" or len(np.unique(clock.ticks)) < max(table.length, 2):
        return True
    return clock.guessed and not CALENDAR_WORDS & {*name_words(rest.columns[clock.columns[0]].name)}


def _laid_long(table: Table, times: dict[int, float | str], ids: list[int]) -> Table:
    own, count = [table.columns[index] for index in times], len(times)
    when = np.tile(np.array([*times.values()], object), table.length)
    numbered = not isinstance(when[0], str)
    cells = np.column_stack([np.asarray(column.cells, object) for column in own]).ravel()
    numbers = np.column_stack([np.asarray(column.numbers) for column in own]).ravel()
    written = [column.decimals for column in own if np.isfinite(np.asarray(column.numbers)).any()]
    decimals = None if None in written else min((one or 0 for one in written), default=0)
    words, locked = (
        _long_rows([getattr(c, name) for c in own]) for name in ("text_rows", "locked_rows")
    )
    columns = [
        Column("row", np.repeat(_row_names(table, ids), count)),
        Column("column", when, when.astype(float) if numbered else None),
        Column("value", cells, numbers, words, decimals=decimals, locked_rows=locked),
    ]

    def where(row: int) -> str:
        return f"{table.row_name(row // count)} under {own[row % count].name}"

    return table._replace(columns=columns, row_name=where)


def _long_rows(rows: list[np.ndarray | None]) -> np.ndarray:
    each = [own * len(rows) + place for place, own in enumerate(rows) if own is not None]
    return np.sort(np.concatenate([np.zeros(0, int), *each]))


def _row_names(table: Table, ids: list[int]) -> np.ndarray:
    """As many of each row's labels as tell the rows apart."""
    labels = [i for i, c in enumerate(table.columns) if c.numbers is None or c.in_index]
    names = [""] * table.length
    for index in ids or labels:
        cells = list(map(str, table.columns[index].cells))
        if len(set(cells)) > 1 or not names[0]:
            names = [f"{name}, {cell}".strip(", ") for name, cell in zip(names, cells, strict=True)]
        if len(set(names)) == table.length:
            return np.array(names, object)
    return np.array([f"{name} ({row + 1})".strip() for row, name in enumerate(names)], object)
