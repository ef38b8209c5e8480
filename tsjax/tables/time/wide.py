"""Wide tables, in which time runs across the columns. They are reshaped to long ones and back.

The headers may be years, months or dates, and then each row is a series. They may also be times of
day, and then each row is one day of a series. A new kind of header is one more entry in the list
in `header_times`.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Edits, NewRows, Table, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.clock import Clock, find_clock, row_clock
from tsjax.tables.time.date_column import dates_from_serial_days
from tsjax.tables.time.date_fields import CALENDAR_WORDS
from tsjax.tables.time.dates import DAY, MONTH_NUMBERS
from tsjax.tables.time.ids import find_ids

type _Times = dict[int, Any]  # By the index of a header: a number, or a date or time as text.

_YEAR = re.compile(r"(?:[XYF]|YR)?((?:1[5-9]|2[01])\d\d)(?:\.0| \[YR\d{4}\])?")
_SERIAL_DAY = re.compile(r"[345]\d{4}")  # A spreadsheet's date that has lost its format.
_NUMBERED_PERIOD = re.compile(r"(?:h|he|hh|hr|hour|sp|period)[ _]?(\d+)", re.IGNORECASE)
_PERIODS_IN_A_DAY = (24, 48, 96, 144, 288)


class WideTable(NamedTuple):
    """A wide table that has been reshaped to a long one of "row", "column" and "value"."""

    table: Table  # The wide table's rows one after another, with a row for each of their cells.
    columns: list[int]  # The wide table's columns that are times.
    wanted: list[int]  # Those of them to fill.
    rows_are_days: bool = False  # Whether the wide table's rows follow one another in time.

    def describe(self) -> str:
        """Returns the summary's sentence on how the table was read."""
        rows = self.table.length // len(self.columns)
        each = f"{rows:,} {'day' if self.rows_are_days else 'row'}{'s' if rows > 1 else ''}"
        ending = ", which follow one another." if self.rows_are_days else "."
        return f"Time runs across {len(self.columns):,} columns, in each of {each}{ending}"

    def edits(self, long: Edits) -> Edits:
        """Returns the long table's edits as those of the wide one."""
        (values,) = long.values.values()
        by_column = dict(zip(self.columns, values.reshape(-1, len(self.columns)).T, strict=True))
        new = NewRows.none(len(values) // len(self.columns))
        return long._replace(values={index: by_column[index] for index in self.wanted}, new=new)


def header_times(names: Sequence[str], date_format: str | None = None) -> _Times:
    """Returns the times among some headers, or {} unless three or more are of one kind."""
    read_dates = functools.partial(_dates, date_format=date_format)
    for read in (_years, _months, _serial_days, read_dates, _numbered_periods, _clock_times):
        times = read(names)
        # Text may repeat, as 02:00 does on the day when the clocks go back.
        numbers = [time for time in times.values() if not isinstance(time, str)]
        if len(times) >= 3 and len(set(numbers)) == len(numbers):
            return times
    return {}


def is_evenly_spaced(times: Sequence[float | str]) -> bool:
    """Returns whether four or more numbers go in steps of a day, a week, a month or a year."""
    steps = np.diff([time for time in times if not isinstance(time, str)])
    return len(steps) >= 3 and (set(steps) in ({1}, {-1}, {7}) or set(steps) <= {28, 29, 30, 31})


def _years(names: Sequence[str]) -> _Times:
    """Returns the years of headers such as 2015, Y2015 and "2015 [YR2015]"."""
    return {i: float(match[1]) for i, name in enumerate(names) if (match := _YEAR.fullmatch(name))}


def _months(names: Sequence[str]) -> _Times:
    """Returns the numbers of named months. They go on past 12 in a year such as July to June."""
    lowered = enumerate(map(str.lower, names))
    months = {i: float(MONTH_NUMBERS[name]) for i, name in lowered if name in MONTH_NUMBERS}
    numbers = list(months.values())
    unwrapped = np.unwrap(numbers, period=12)
    if (np.diff(unwrapped) > 0).all() or (np.diff(unwrapped) < 0).all():
        return dict(zip(months, unwrapped.tolist(), strict=True))
    return months


def _serial_days(names: Sequence[str]) -> _Times:
    """Returns a spreadsheet's numbers of days, if they are evenly spaced."""
    days = {i: float(name) for i, name in enumerate(names) if _SERIAL_DAY.fullmatch(name)}
    return days if is_evenly_spaced(list(days.values())) else {}


def _dates(names: Sequence[str], date_format: str | None) -> _Times:
    """Returns the headers that are dates, as they are written."""
    numbered = {i: name for i, name in enumerate(names) if re.search(r"\d\d", name)}
    texts = list(numbered.values())
    if len(texts) < 3 or not (formats := dates.date_formats(texts, date_format)):
        return {}
    is_date = np.isfinite(dates.read_dates(texts, formats)[0].local)
    return {i: name for (i, name), read in zip(numbered.items(), is_date, strict=True) if read}


def _numbered_periods(names: Sequence[str]) -> _Times:
    """Returns as text the times of headers that number a whole day's periods, as H1 to H24 do."""
    matches = enumerate(map(_NUMBERED_PERIOD.fullmatch, names))
    numbered = {i: int(match[1]) for i, match in matches if match}
    if len(numbered) in _PERIODS_IN_A_DAY and set(np.diff(list(numbered.values()))) == {1}:
        return _even_times_of_day(list(numbered))
    return {}


def _clock_times(names: Sequence[str]) -> _Times:
    """Returns as text the times of headers such as 00:30, or the start of "00:30 - 01:00"."""
    with_colon = {i: name for i, name in enumerate(names) if ":" in name}
    texts = list(with_colon.values())
    ranges = dates.split_ranges(texts)
    starts = zip(with_colon, ranges.starts if ranges else texts, strict=True)
    return {i: start for i, start in starts if dates.holds_clock_times([start])}


def _even_times_of_day(indices: list[int]) -> _Times:
    """Returns times that cut the day evenly, one for each index."""
    minutes = range(0, 24 * 60, 24 * 60 // len(indices))
    return {i: f"{m // 60:02}:{m % 60:02}" for i, m in zip(indices, minutes, strict=True)}


def find_wide_table(table: Table, settings: Settings) -> WideTable | None:
    """Returns the table in long form if time runs across it, or if the user says that it does.

    It returns None for any other table, which is filled as it is.
    """
    stated = settings.time == ("across",)
    if (settings.time and not stated) or table.only_readings:
        return None
    numeric = [i for i, c in enumerate(table.columns) if c.numbers is not None and not c.in_index]
    found = header_times([table.columns[index].name for index in numeric], settings.date_format)
    times = {numeric[place]: time for place, time in found.items()}
    ids = table.find(settings.id)
    if len(times) < max(3, len(numeric) / 2):
        if not stated:
            return None
        times = _stated_times([index for index in numeric if index not in ids])
    if not times:
        return None
    other_columns = _without_times(table, times)
    row_times = _find_row_times(other_columns, settings, stated=stated)
    days = _row_dates(row_times, other_columns) if _are_times_of_day(times) else None
    if days is not None:
        long_times = _days_and_times(days, times)
        series = _series_names(
            other_columns, ids or find_ids(other_columns, row_times, measured=list(times))
        )
    elif stated or not _has_time_per_row(row_times, other_columns):
        long_times = _repeated_headers(times, table.length)
        series = _row_labels(table, ids)
    else:
        return None
    if settings.insert_rows:
        raise InputError(
            f"Time runs across this table, so leave out {table.option('insert_rows', True)}."
        )
    named = table.find(settings.columns)
    wanted = [index for index in times if index in named or not named]
    long = _as_long(table, list(times), series, long_times)
    return WideTable(long, list(times), wanted, rows_are_days=days is not None)


def _stated_times(indices: list[int]) -> _Times:
    """Returns even times for headers that tell none: through a day, if their count suits that."""
    if len(indices) in _PERIODS_IN_A_DAY:
        return _even_times_of_day(indices)
    return {index: float(place) for place, index in enumerate(indices)}


def _without_times(table: Table, times: _Times) -> Table:
    """Returns the table with the columns under the times emptied, so none is taken for a clock."""
    empty = Column("", np.full(table.length, "", object), np.full(table.length, np.nan))
    columns = [empty if index in times else column for index, column in enumerate(table.columns)]
    return table._replace(columns=columns)


def _find_row_times(other_columns: Table, settings: Settings, *, stated: bool) -> Clock:
    """Returns the clock of any time that runs down the rows. The date format may be for that."""
    with_format = (column.cells for column in other_columns.columns if column.is_text)
    date_format = settings.date_format
    if date_format and not any(dates.date_formats(cells, date_format) for cells in with_format):
        date_format = None
    try:
        return find_clock(other_columns, Settings(date_format=date_format), monthly=False)
    except InputError:
        if stated:
            return row_clock(other_columns)
        raise


def _are_times_of_day(times: _Times) -> bool:
    """Returns whether the headers' times are like 18:00."""
    headers = list(map(str, times.values()))
    return ":" in headers[0] and dates.holds_clock_times(headers)


def _row_dates(row_times: Clock, other_columns: Table) -> np.ndarray | None:
    """Returns each row's date, or None unless the rows have dates with no time of day."""
    if row_times.unit == "microsecond":
        return None if np.nansum(row_times.ticks % DAY) else row_times.ticks
    time_columns = {index: other_columns.columns[index] for index in row_times.columns}
    options = dates_from_serial_days(time_columns)
    if not options:
        return None
    return options[0][row_times.columns[0]].local


def _has_time_per_row(row_times: Clock, other_columns: Table) -> bool:
    """Returns whether each row has its own time, as it has if the columns are years of days."""
    if row_times.unit == "row" or len(np.unique(row_times.ticks)) < max(other_columns.length, 2):
        return False
    if not row_times.guessed:
        return True
    header = other_columns.columns[row_times.columns[0]].name
    return not CALENDAR_WORDS.isdisjoint(name_words(header))


def _days_and_times(days: np.ndarray, times: _Times) -> Column:
    """Returns each cell's time: its row's date plus its header. Headers may run past midnight."""
    time_of_day = dates.read_clock(list(times.values())).local
    wraps = np.cumsum(np.diff(time_of_day, prepend=0) < -DAY / 2)
    if wraps[-1] > 1 or np.ptp(time_of_day + wraps * DAY) >= DAY:  # They are in no order.
        wraps[:] = 0
    return Column(
        "column", dates.to_datetimes(np.add.outer(days, time_of_day + wraps * DAY).ravel())
    )


def _repeated_headers(times: _Times, rows: int) -> Column:
    """Returns each cell's time, which is its header."""
    cells = np.tile(np.array(list(times.values()), object), rows)
    return Column("column", cells, None if isinstance(cells[0], str) else cells.astype(float))


def _series_names(table: Table, ids: list[int]) -> list[str]:
    """Returns each row's values in the id columns, as one text."""
    cells = [list(map(str, table.columns[index].cells)) for index in ids]
    return [", ".join(column[row] for column in cells) for row in range(table.length)]


def _row_labels(table: Table, ids: list[int]) -> list[str]:
    """Returns a distinct name for each row: its first few labels, or those and its number."""
    labels = [i for i, c in enumerate(table.columns) if c.numbers is None or c.in_index]
    names = [""] * table.length
    for index in ids or labels:
        cells = list(map(str, table.columns[index].cells))
        if len(set(cells)) > 1 or not names[0]:
            names = [f"{name}, {cell}".strip(", ") for name, cell in zip(names, cells, strict=True)]
        if len(set(names)) == table.length:
            return names
    return [f"{name} ({row + 1})".strip() for row, name in enumerate(names)]


def _as_long(table: Table, indices: list[int], series: list[str], times: Column) -> Table:
    """Returns the long table, which has a row for each cell of the columns at these `indices`."""
    wide = [table.columns[index] for index in indices]
    count = len(indices)
    values = Column(
        "value",
        cells=np.column_stack([np.asarray(one.cells, object) for one in wide]).ravel(),
        numbers=np.column_stack([np.asarray(one.numbers) for one in wide]).ravel(),
        text_rows=_long_rows([one.text_rows for one in wide]),
        decimals=_fewest_decimals(wide),
        locked_rows=_long_rows([one.locked_rows for one in wide]),
    )

    def row_name(row: int) -> str:
        """Returns the place in the wide table of one of the long table's rows."""
        return f"{table.row_name(row // count)} under {wide[row % count].name}"

    names = Column("row", np.repeat(np.array(series, object), count))
    return table._replace(columns=[names, times, values], row_name=row_name)


def _fewest_decimals(columns: list[Column]) -> int | None:
    """Returns the fewest decimals of the columns with readings, or None if one is not rounded."""
    with_readings = [one for one in columns if np.isfinite(np.asarray(one.numbers)).any()]
    decimals = [one.decimals for one in with_readings if one.decimals is not None]
    if len(decimals) < len(with_readings):
        return None
    return min(decimals, default=0)


def _long_rows(rows_by_column: list[np.ndarray | None]) -> np.ndarray:
    """Returns the long table's rows for some rows of each wide column."""
    count = len(rows_by_column)
    rows = [own * count + place for place, own in enumerate(rows_by_column) if own is not None]
    return np.sort(np.concatenate([np.zeros(0, int), *rows]))
