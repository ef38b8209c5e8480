"""Which columns of a table tell the time, and what each of them says."""

from __future__ import annotations

import calendar
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tsjax.tables.table import Column, Table, name_words, strided_sample

if TYPE_CHECKING:  # pandas is slow to load, and plain text does without it.
    import pandas as pd
from tsjax.tables.time import dates
from tsjax.tables.time.dates import DAY, HOUR, SECOND, TimePart

TimeParts = dict[int, TimePart]  # One way to read the time: a part for each column that it uses.

_FIELDS = {
    "year": ("year", "yr", "yyyy", "yy", "jahr"),
    "month": ("month", "mo", "mon", "mm", "monat"),
    "day": ("day", "dy", "dd", "da", "tag"),
    "hour": ("hour", "hr", "hh", "stunde"),
    "minute": ("minute", "min", "mi", "mn"),
    "second": ("second", "sec", "ss"),
    "dayofyear": ("dayofyear", "doy", "yday", "yearday", "jday", "julian", "julianday", "ddd"),
}
_LIMITS = {"year": 9999, "month": 12, "day": 31, "hour": 24, "minute": 59, "second": 60}
_LIMITS["dayofyear"] = 366
_UNITS = {"hour": HOUR, "minute": 60 * SECOND, "second": SECOND}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MONTH_NUMBERS = {name.lower(): n for n, name in enumerate(calendar.month_abbr) if name}
TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "elapsed", "datum", "zeit", "fecha"}
CALENDAR_WORDS = {"year", "quarter", "month", "week", "weekday", "day", "doy", "hour", "minute"}


def find_time_parts(
    table: Table, among: Sequence[int], date_format: str | None, *, named: bool
) -> list[TimeParts]:
    """Every way to read a date and a time of day from the columns `among`; there may be none."""
    columns = {index: table.columns[index] for index in among}
    fields = _fields(columns)
    clocks = [i for i, column in columns.items() if _is_clock(column)]
    readings: list[TimeParts] = []
    # 10.03.24 could be a time of day, and a date that never changes says little.
    for index in sorted(columns, key=lambda i: (i in clocks, -_variety(columns[i]))):
        if readings := [{index: part} for part in _read_dates(columns[index], date_format)]:
            break
    if not readings and named and len(fields) < len(among):  # Such as Y,M,D: go by their order.
        pairs = zip(_FIELDS, columns.items(), strict=False)
        fields = _fields({index: column._replace(name=name) for name, (index, column) in pairs})
    whole_date = {"month", "day"} <= fields.keys()
    if not readings and {"year", "dayofyear"} <= fields.keys() and not whole_date:
        readings = [_from_day_of_year(fields)]
    elif not readings and {"year", "month"} <= fields.keys():
        readings = [_from_fields(fields, table)]
    clocks = [index for index in clocks if not readings or index not in readings[0]]
    if readings and any(np.nansum(part.local % DAY) for part in readings[0].values()):
        return readings
    if clocks:
        clock = dates.read_clock([str(cell) for cell in columns[clocks[0]].cells])
        if not readings:  # With no date, the day changes whenever the time wraps round.
            local, known = clock.local.copy(), np.isfinite(clock.local)
            local[known] = np.unwrap(local[known], period=DAY)
            return [{clocks[0]: clock._replace(local=local)}]
        return [{**reading, clocks[0]: clock} for reading in readings]
    for index, column in columns.items():
        if readings and index not in readings[0] and (part := _from_clock_digits(column)):
            return [{**reading, index: part} for reading in readings]
    for name, unit in _UNITS.items():
        if name not in fields:
            break
        index, values = fields[name]
        part = _field_part(name, np.round(values * unit / SECOND) * SECOND)
        if (values % 1 > 0).any():  # Such as hour 13.5.
            part = _fraction_part(part.local, unit)
        readings = [{**reading, index: part} for reading in readings]
    return readings


def _is_clock(column: Column) -> bool:
    return column.is_text and dates.holds_clock_times(column.cells)


def _variety(column: Column) -> int:
    return len(set(strided_sample(column.cells, 200)))


def _read_dates(column: Column, date_format: str | None) -> list[TimePart]:
    if column.numbers is not None:
        return _from_digits(column.numbers, bool(set(name_words(column.name)) & {"date", "month"}))
    if not column.is_text:
        return [_from_index(column.cells)]
    formats = dates.date_formats(column.cells, date_format)
    return dates.read_dates(column.cells, formats) if formats else []


def _from_index(cells: pd.Index) -> TimePart:
    import pandas as pd

    if isinstance(cells, pd.PeriodIndex):
        local = dates.microseconds(cells.to_timestamp())
        return TimePart(local, lambda times, _: times.to_period(cells.freq))
    if isinstance(cells, pd.TimedeltaIndex):
        return TimePart(dates.microseconds(cells), lambda times, _: times - pd.Timestamp(0))
    return _from_datetimes(cells)


def _from_datetimes(cells: pd.DatetimeIndex) -> TimePart:
    local = dates.microseconds(cells.tz_localize(None))
    offset = local - dates.microseconds(cells)
    daily = np.nanmax(local % DAY, initial=0) == np.nanmin(local % DAY, initial=DAY)

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> pd.DatetimeIndex:
        if cells.tz is not None and daily:
            times = times.tz_localize(cells.tz, ambiguous=True, nonexistent="shift_forward")
        elif cells.tz is not None:
            utc = dates.to_datetimes(dates.microseconds(times) - offset[near])
            times = utc.tz_localize("UTC").tz_convert(cells.tz)
        return times.as_unit(cells.unit)

    return TimePart(local, spell, offset)


def _from_digits(numbers: np.ndarray, named: bool) -> list[TimePart]:
    """Reads numbers such as 20240131, or 202401 under a header that says it is a date."""
    known = np.isfinite(numbers)
    if not known.any() or (numbers[known] % 1).any():
        return []
    typical = f"{np.median(numbers[known]):.0f}"
    format = _COMPACT.get(len(typical))
    if not format or not "1800" < typical < "2200" or (len(typical) == 6 and not named):
        return []
    distinct, codes = np.unique(numbers, return_inverse=True)
    local = dates.parse([f"{n:.0f}" for n in distinct], format)[codes]
    unread = np.flatnonzero(known & np.isnan(local))
    if len(unread) > known.sum() * (0.2 if named else 0.01):
        return []
    spell = lambda times, _: times.strftime(format).astype(np.int64)  # noqa: E731
    return [TimePart(local, spell, unread=int(unread[0]) if len(unread) else None)]


def _from_clock_digits(column: Column) -> TimePart | None:
    """Reads a column headed "time" that holds 2330 for 23:30."""
    values = column.numbers
    if values is None or name_words(column.name) not in (
        ["time"],
        ["hhmm"],
        ["hour"],
        ["hrmin"],
        ["hr", "min"],
    ):
        return None
    known = values[~np.isnan(values)]
    if not ((known % 100 < 60) & np.isin(known, range(2401))).all() or not (known > 99).any():
        return None
    local = values // 100 * HOUR + values % 100 * 60 * SECOND
    return TimePart(local, lambda times, _: times.hour * 100 + times.minute)


def _fields(columns: dict[int, Column]) -> dict[str, tuple[int, np.ndarray]]:
    """The columns headed year, month and so on whose values fit the name."""
    found: dict[str, tuple[int, np.ndarray]] = {}
    for index, column in columns.items():
        name = "".join(name_words(column.name)).lstrip("#")
        field = next((field for field, names in _FIELDS.items() if name in names), None)
        if field == "month" and field in found and name == "mm":
            field = "minute"
        values = column.numbers
        if field == "month" and column.is_text:
            values = np.array([_MONTH_NUMBERS.get(t[:3].lower(), np.nan) for t in column.cells])
        if not field or values is None:
            continue
        if field == "day" and "month" not in found and (values > 31).any():
            field = "dayofyear"
        fits = (values >= 0) & (values <= _LIMITS[field]) & ((values % 1 == 0) | (field in _UNITS))
        if fits.mean() > 0.8:
            found.setdefault(field, (index, values))
    return found


def _field_part(name: str, local: np.ndarray) -> TimePart:
    return TimePart(local, lambda times, _: getattr(times, name))


def _fraction_part(local: np.ndarray, unit: float) -> TimePart:
    around = DAY if unit == HOUR else 60 * unit
    return TimePart(local, lambda times, _: dates.microseconds(times) % around / unit)


def _from_day_of_year(fields: dict[str, tuple[int, np.ndarray]]) -> TimeParts:
    (year_column, years), (day_column, days) = fields["year"], fields["dayofyear"]
    years = years + 2000 * (np.nanmedian(years) < 100)
    firsts = (np.nan_to_num(years) - 1970).astype(np.int64).astype("datetime64[Y]")
    local = firsts.astype("datetime64[us]").view(np.int64) + (days - 1) * DAY
    local[np.isnan(years)] = np.nan
    # A logger writes the year's last midnight as the day after its last.
    unread = np.flatnonzero((days < 0) | (days > 367))
    year = _field_part("year", local)._replace(unread=int(unread[0]) if len(unread) else None)
    return {year_column: year, day_column: _field_part("day_of_year", np.zeros(len(local)))}


def _from_fields(fields: dict[str, tuple[int, np.ndarray]], table: Table) -> TimeParts:
    import pandas as pd

    used = [name for name in ("year", "month", "day") if name in fields]
    frame = pd.DataFrame({"day": 1} | {name: fields[name][1] for name in used})
    frame["year"] += 2000 * (frame["year"].median() < 100)
    local = dates.microseconds(pd.DatetimeIndex(pd.to_datetime(frame, errors="coerce")))
    unread = np.flatnonzero(np.isnan(local) & frame.notna().all(axis=1))
    reading = {fields[name][0]: _field_part(name, np.zeros(len(local))) for name in used}
    reading[fields["year"][0]] = _field_part("year", local)._replace(
        unread=int(unread[0]) if len(unread) else None
    )
    month = table.columns[fields["month"][0]]
    if month.numbers is None:
        format = "%b" if max(map(len, month.cells)) <= 3 else "%B"
        reading[fields["month"][0]] = TimePart(
            np.zeros(len(local)), lambda t, _: t.strftime(format)
        )
    return reading
