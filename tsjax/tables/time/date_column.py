"""Dates that one column holds whole: as text, as digits such as 20240131, or as pandas times."""

import numpy as np
lazy import pandas as pd

from tsjax.tables.table import Column, name_words, strided_sample
from tsjax.tables.time import dates
from tsjax.tables.time.dates import DAY, TimePart, TimeParts, first_row

_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAY_OF_1970 = 25_569  # Spreadsheets count days from the end of 1899.
_SERIAL_DAYS = range(20_000, 60_000)  # From 1954 to 2064.


def dates_from_column(columns: dict[int, Column], date_format: str | None) -> list[TimeParts]:
    """Returns the ways to read the likeliest column that holds whole dates, or [] if none does."""

    def unlikeliness(index: int) -> tuple[bool, int]:
        """Returns the key that sorts the likeliest column of dates first."""
        # 10.03.24 could be a time of day, and a date that never changes says little.
        cells = columns[index].cells
        is_clock = columns[index].is_text and dates.holds_clock_times(cells)
        return is_clock, -len(set(strided_sample(cells, 200)))

    for index in sorted(columns, key=unlikeliness):
        if parts := _read_dates(columns[index], date_format):
            return [{index: part} for part in parts]
    return []


def _read_dates(column: Column, date_format: str | None) -> list[TimePart]:
    """Returns the ways to read one column as dates. A range of time counts from its start."""
    if column.numbers is not None:
        is_headed_so = bool(set(name_words(column.name)) & {"date", "month"})
        return _from_digits(column.numbers, is_headed_so=is_headed_so)
    if not column.is_text:
        return [_from_pandas(column.cells)]
    ranges = dates.split_ranges(column.cells)
    cells = ranges.starts if ranges else column.cells
    formats = dates.date_formats(cells, date_format)
    parts = dates.read_dates(cells.tolist(), formats) if formats else []
    return [dates.with_range_ends(part, ranges) for part in parts] if ranges else parts


def _from_pandas(cells: pd.Index) -> TimePart:
    """Returns the part for pandas periods, durations or times, with or without a time zone."""
    if isinstance(cells, pd.PeriodIndex):
        starts = dates.microseconds(cells.to_timestamp())
        return TimePart(starts, lambda times, _: times.to_period(cells.freq))
    if isinstance(cells, pd.TimedeltaIndex):
        return TimePart(dates.microseconds(cells), lambda times, _: times - pd.Timestamp(0))
    local = dates.microseconds(cells.tz_localize(None))
    offset = local - dates.microseconds(cells)
    daily = np.nanmax(local % DAY, initial=0) == np.nanmin(local % DAY, initial=DAY)

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> pd.DatetimeIndex:
        """Returns new local times in the column's own time zone and unit."""
        if cells.tz is not None and daily:
            times = times.tz_localize(cells.tz, ambiguous=True, nonexistent="shift_forward")
        elif cells.tz is not None:
            utc = dates.to_datetimes(dates.microseconds(times) - offset[near])
            times = utc.tz_localize("UTC").tz_convert(cells.tz)
        return times.as_unit(cells.unit)

    return TimePart(local, spell, offset)


def _from_digits(numbers: np.ndarray, *, is_headed_so: bool) -> list[TimePart]:
    """Returns the part for numbers such as 20240131, or 202401 under a header like "date".

    The list is empty for any other numbers.
    """
    known = np.isfinite(numbers)
    if not known.any() or (numbers[known] % 1).any():
        return []
    typical = f"{np.median(numbers[known]):.0f}"
    format = _DIGIT_FORMATS.get(len(typical))
    if not format or not "1800" < typical < "2200" or (len(typical) == 6 and not is_headed_so):
        return []
    distinct, codes = np.unique(numbers, return_inverse=True)
    local = dates.parse([f"{number:.0f}" for number in distinct], format)[codes]
    is_unread = known & np.isnan(local)
    if is_unread.sum() > known.sum() * (0.2 if is_headed_so else 0.01):
        return []

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> pd.Index:
        """Returns new times as numbers such as 20240131."""
        return times.strftime(format).astype(np.int64)

    return [TimePart(local, spell, unread=first_row(is_unread))]


def dates_from_serial_days(columns: dict[int, Column]) -> list[TimeParts]:
    """Returns the dates of a column headed "date" with a spreadsheet's numbers of days, or []."""

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> np.ndarray:
        """Returns new times as a spreadsheet's numbers of days."""
        return dates.microseconds(times) // DAY + _SERIAL_DAY_OF_1970

    for index, column in columns.items():
        if column.numbers is None or "date" not in name_words(column.name):
            continue
        known = column.numbers[~np.isnan(column.numbers)]
        if len(known) and np.isin(known, _SERIAL_DAYS).all():
            return [{index: TimePart((column.numbers - _SERIAL_DAY_OF_1970) * DAY, spell)}]
    return []
