"""Finding the columns that tell the time, and putting each row's time together from them.

A time is a date plus a time of day. Either may be one column or several. A new way to split a time
is one more entry in `_FIELDS`, with one in `_DATES_FROM_FIELDS` or `_TIMES_OF_DAY`.
"""

import calendar
import datetime
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from tsjax.tables.table import Column, Table, name_words, strided_sample
from tsjax.tables.time import dates
from tsjax.tables.time.dates import DAY, HOUR, MINUTE, SECOND, TimePart

type TimeParts = dict[int, TimePart]  # One way to read the time: a part for each column used.

TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "elapsed", "datum", "zeit", "fecha"}
CALENDAR_WORDS = {"year", "quarter", "month", "week", "weekday", "day", "doy", "hour", "minute"}


class _Field(NamedTuple):
    """A number that is part of a time."""

    headers: tuple[str, ...]  # In lower case, without spaces or marks.
    highest: int
    length: float = 0  # Of one unit, for a part of the day. Only those may have fractions.


_FIELDS = {
    "year": _Field(("year", "yr", "yyyy", "yy", "jahr"), 9999),
    "month": _Field(("month", "mo", "mon", "mm", "monat"), 12),
    "day": _Field(("day", "dy", "dd", "da", "tag"), 31),
    "hour": _Field(("hour", "hr", "hh", "stunde"), 24, HOUR),
    "minute": _Field(("minute", "min", "mi", "mn"), 59, MINUTE),
    "second": _Field(("second", "sec", "ss"), 60, SECOND),
    "day_of_year": _Field(
        ("dayofyear", "doy", "yday", "yearday", "jday", "julian", "julianday", "ddd"), 366
    ),
    "week": _Field(("week", "wk", "isoweek", "weekofyear", "weekno", "woche"), 53),
}
# Of a column that holds 2330 for 23:30. Solar and weather loggers head it with their time zone.
_HHMM_HEADERS = {"time", "hhmm", "hour", "hrmin", "utc", "gmt", "lst", "cet"}
_HHMM_HEADERS |= {f"{zone}st" for zone in ("e", "c", "m", "p", "h", "ak")}
# The last word of the header of a column that numbers the equal periods of each day.
_PERIOD_HEADERS = {"period", "periodid", "interval", "slot", "sp", "tp", "halfhour"}
_PERIODS_IN_A_DAY = (2, 3, 4, 6, 8, 12, 24, 48, 96, 144, 288, 1440)
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


class _FieldColumn(NamedTuple):
    """The column that holds a field."""

    number: int  # Its index in the table.
    values: np.ndarray
    column: Column


type _Fields = dict[str, _FieldColumn]  # By the names in `_FIELDS`.


class _Rest(NamedTuple):
    """What is left to tell the time of day, once the date is read."""

    columns: dict[int, Column]
    fields: _Fields
    days: np.ndarray  # Each row's date.
    named: bool  # Whether the user named the columns, so that their headers do not matter.


def find_time_parts(
    table: Table, candidates: Sequence[int], date_format: str | None, *, named: bool
) -> list[TimeParts]:
    """Returns every way to read dates or times of day from the `candidates`. There may be none.

    There are several if the dates can be read with either the day or the month first.
    """
    columns = {index: table.columns[index] for index in candidates}
    fields = _fields_by_header(columns)
    options = _from_date_column(columns, date_format)
    if not options:
        if named and len(fields) < len(columns) and not fields.keys() & {"day_of_year", "week"}:
            fields = _fields_by_position(columns)  # Such as Y,M,D.
        fields = fields or _unheaded_fields(columns)
        options = _from_date_fields(fields)
    if not options:
        return _without_date(columns, named=named)
    first = options[0]
    if any(np.nansum(part.local % DAY) for part in first.values()):
        return options  # The dates have their own time of day.
    rest = _Rest(
        columns={index: column for index, column in columns.items() if index not in first},
        fields=fields,
        days=np.sum([part.local for part in first.values()], axis=0),
        named=named,
    )
    time_of_day = next(filter(None, (read(rest) for read in _TIMES_OF_DAY)), {})
    return [parts | time_of_day for parts in options]


# Dates in one column.


def _from_date_column(columns: dict[int, Column], date_format: str | None) -> list[TimeParts]:
    """Returns the ways to read the likeliest column that holds whole dates."""

    def unlikeliness(index: int) -> tuple[bool, int]:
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
        if cells.tz is not None and daily:
            times = times.tz_localize(cells.tz, ambiguous=True, nonexistent="shift_forward")
        elif cells.tz is not None:
            utc = dates.to_datetimes(dates.microseconds(times) - offset[near])
            times = utc.tz_localize("UTC").tz_convert(cells.tz)
        return times.as_unit(cells.unit)

    return TimePart(local, spell, offset)


def _from_digits(numbers: np.ndarray, *, is_headed_so: bool) -> list[TimePart]:
    """Returns the part for numbers such as 20240131, or 202401 under a header like "date"."""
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
        return times.strftime(format).astype(np.int64)

    return [TimePart(local, spell, unread=_first(is_unread))]


def _first(mask: np.ndarray) -> int | None:
    """Returns the first row of a mask that is set, or None."""
    return int(mask.argmax()) if mask.any() else None


# Dates in several columns.


def _fields_by_header(columns: dict[int, Column]) -> _Fields:
    """Returns the columns headed year, month and so on, if most of their values fit the header."""
    found: _Fields = {}
    for index, column in columns.items():
        header = "".join(name_words(column.name)).lstrip("#")
        name = next((name for name, field in _FIELDS.items() if header in field.headers), None)
        if header == "mm" and "month" in found:
            name = "minute"
        values = column.numbers
        if name == "month" and column.is_text:
            values = np.array([_MONTH_NUMBERS.get(t[:3].lower(), np.nan) for t in column.cells])
        if not name or values is None:
            continue
        if name == "day" and "month" not in found and (values > 31).any():
            name = "day_of_year"
        field = _FIELDS[name]
        fits = (values >= 0) & (values <= field.highest) & ((values % 1 == 0) | (field.length > 0))
        if fits.mean() > 0.8:
            found.setdefault(name, _FieldColumn(index, values, column))
    return found


def _fields_by_position(columns: dict[int, Column]) -> _Fields:
    """Returns the columns taken in order as year, month, day, hour, minute and second."""
    names = ("year", "month", "day", "hour", "minute", "second")
    pairs = zip(names, columns.items(), strict=False)
    return _fields_by_header({index: column._replace(name=name) for name, (index, column) in pairs})


def _unheaded_fields(columns: dict[int, Column]) -> _Fields:
    """Returns the first columns of a file with no header, if they are a year, a month and a day.

    The hour and so on follow for as long as the times would otherwise repeat.
    """
    unheaded = {i: column for i, column in columns.items() if column.name == f"column{i + 1}"}
    fields: _Fields = {}
    for position, (name, field) in enumerate(_fields_by_position(unheaded).items()):
        so_far = np.array([one.values for one in fields.values()])
        is_needed = position < 3 or np.unique(so_far, axis=1).shape[1] < 0.9 * len(field.values)
        if field.number != position or not is_needed:
            break
        fields[name] = field
    if len(fields) < 3 or not (abs(fields["year"].values - 2000) <= 200).all():
        return {}
    return fields


def _from_date_fields(fields: _Fields) -> list[TimeParts]:
    """Returns the date from the first entry of `_DATES_FROM_FIELDS` whose fields are all there."""
    for names, read in _DATES_FROM_FIELDS.items():
        if fields.keys() >= set(names):
            parts = read({name: fields[name] for name in names})
            return [parts] if parts else []
    return []


def _years(fields: _Fields) -> np.ndarray:
    """Returns the years, with those of two digits taken to follow 2000."""
    years = fields["year"].values
    return years + 2000 if np.nanmedian(years) < 100 else years


def _date_parts(fields: _Fields, days: np.ndarray, unread: int | None) -> TimeParts:
    """Returns a part for each field's column. The year's holds the whole date, and the rest 0."""
    parts = {
        field.number: TimePart(np.zeros(len(days)), _spell_attribute(name))
        for name, field in fields.items()
    }
    year = fields["year"].number
    return parts | {year: parts[year]._replace(local=days, unread=unread)}


def _spell_attribute(name: str) -> Callable[[pd.DatetimeIndex, np.ndarray], pd.Index]:
    """Returns the function that spells times by one of their attributes, such as the year."""
    return lambda times, near: getattr(times, name)


def _from_year_and_month(fields: _Fields) -> TimeParts:
    """Returns the date from a year, a month as a number or a name, and perhaps a day."""
    values = {name: field.values for name, field in fields.items()}
    frame = pd.DataFrame({"day": 1} | values | {"year": _years(fields)})
    days = dates.microseconds(pd.DatetimeIndex(pd.to_datetime(frame, errors="coerce")))
    parts = _date_parts(fields, days, _first(np.isnan(days) & frame.notna().all(axis=1).to_numpy()))
    month = fields["month"]
    if month.column.is_text:
        format = "%b" if max(map(len, month.column.cells)) <= 3 else "%B"
        parts[month.number] = parts[month.number]._replace(spell=lambda t, _: t.strftime(format))
    return parts


def _from_year_and_day(fields: _Fields) -> TimeParts:
    """Returns the date from a year and a day of the year."""
    years, day_numbers = _years(fields), fields["day_of_year"].values
    new_years = (np.nan_to_num(years) - 1970).astype(np.int64).astype("datetime64[Y]")
    days = new_years.astype("datetime64[us]").view(np.int64) + (day_numbers - 1) * DAY
    days[np.isnan(years)] = np.nan
    # A logger writes the year's last midnight as the day after its last.
    return _date_parts(fields, days, _first((day_numbers < 0) | (day_numbers > 367)))


def _from_year_and_week(fields: _Fields) -> TimeParts:
    """Returns the Monday of each ISO week, or nothing if the weeks are counted in another way."""
    pairs = np.column_stack([_years(fields), fields["week"].values])
    known = np.isfinite(pairs).all(axis=1)
    distinct, codes = np.unique(pairs[known].astype(int), axis=0, return_inverse=True)
    try:
        mondays = [datetime.datetime.fromisocalendar(year, week, 1) for year, week in distinct]
    except ValueError:
        return {}
    days = np.full(len(pairs), np.nan)
    days[known] = np.array(mondays, "datetime64[us]").view(np.int64)[codes]
    return {
        fields["year"].number: TimePart(days, lambda t, _: t.isocalendar()["year"].to_numpy(int)),
        fields["week"].number: TimePart(
            np.zeros(len(days)), lambda t, _: t.isocalendar()["week"].to_numpy(int)
        ),
    }


_DATES_FROM_FIELDS: dict[tuple[str, ...], Callable[[_Fields], TimeParts]] = {
    ("year", "month", "day"): _from_year_and_month,
    ("year", "day_of_year"): _from_year_and_day,
    ("year", "month"): _from_year_and_month,
    ("year", "week"): _from_year_and_week,
}


# Times of day.


def _read_clock(column: Column) -> TimePart | None:
    """Returns the part for text such as 18:00, or 18:00 - 18:30, or None if a column has none."""
    if not column.is_text:
        return None
    ranges = dates.split_ranges(column.cells)
    cells = ranges.starts if ranges else column.cells
    if not dates.holds_clock_times(cells):
        return None
    part = dates.read_clock(cells.tolist())
    return dates.with_range_ends(part, ranges) if ranges else part


def _without_date(columns: dict[int, Column], *, named: bool) -> list[TimeParts]:
    """Returns the time of a table that has only elapsed hours, or only a time of day."""
    for index, column in columns.items():
        if column.is_text and dates.holds_durations(column.cells):
            part = dates.read_clock(column.cells.tolist(), durations=True)
            # Under another header they may be readings, such as lap times.
            rises = (np.diff(part.local[np.isfinite(part.local)]) >= 0).all()
            if named or rises or set(name_words(column.name)) & TIME_WORDS:
                return [{index: part}]
        elif clock := _read_clock(column):
            local, known = clock.local.copy(), np.isfinite(clock.local)
            local[known] = np.unwrap(local[known], period=DAY)  # Each wrap starts a new day.
            return [{index: clock._replace(local=local)}]
    return []


def _from_clock_text(rest: _Rest) -> TimeParts:
    """Returns the time of day from the first column with text such as 18:00."""
    for index, column in rest.columns.items():
        if part := _read_clock(column):
            return {index: part}
    return {}


def _from_hhmm(rest: _Rest) -> TimeParts:
    """Returns the time of day from a column that holds 2330 for 23:30."""
    for index, column in rest.columns.items():
        is_headed_so = rest.named or "".join(name_words(column.name)) in _HHMM_HEADERS
        if is_headed_so and column.numbers is not None and could_be_hhmm(column.numbers):
            local = column.numbers // 100 * HOUR + column.numbers % 100 * 60 * SECOND
            return {index: TimePart(local, lambda times, _: times.hour * 100 + times.minute)}
    return {}


def could_be_hhmm(values: np.ndarray) -> bool:
    """Returns whether all the numbers are times such as 2330, and some are 1:00 or later."""
    known = values[~np.isnan(values)]
    return bool(((known % 100 < 60) & np.isin(known, range(2401))).all() and (known > 99).any())


def _from_hour_fields(rest: _Rest) -> TimeParts:
    """Returns the time of day from columns headed hour, minute and second, as far as they go."""
    parts = {}
    for name in ("hour", "minute", "second"):
        if name not in rest.fields:
            break
        field, length = rest.fields[name], _FIELDS[name].length
        local = np.round(field.values * length / SECOND) * SECOND
        has_fractions = (field.values % 1 > 0).any()  # Such as hour 13.5.
        spell = _spell_fraction(length) if has_fractions else _spell_attribute(name)
        parts[field.number] = TimePart(local, spell)
    return parts


def _spell_fraction(length: float) -> Callable[[pd.DatetimeIndex, np.ndarray], np.ndarray]:
    """Returns the function that spells times as fractional hours, minutes or seconds."""
    next_larger = DAY if length == HOUR else 60 * length
    return lambda times, near: dates.microseconds(times) % next_larger / length


def _from_period_number(rest: _Rest) -> TimeParts:
    """Returns the time of day from a column that numbers each day's periods, as markets do."""
    for index, column in rest.columns.items():
        words = name_words(column.name)
        is_headed_so = bool(words) and (
            words[-1] in _PERIOD_HEADERS or words[-1].endswith("period")
        )
        if column.numbers is None or not (rest.named or is_headed_so):
            continue
        count = periods_in_a_day(column.numbers)
        pairs = np.unique([rest.days, column.numbers], axis=1).shape[1]
        if count and pairs > 1.5 * len(np.unique(rest.days)):
            return {index: _period_part(column.numbers, rest.days, count)}
    return {}


def periods_in_a_day(values: np.ndarray) -> int | None:
    """Returns into how many periods numbers from 0 or 1 cut the day, or None if they do not."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2 or distinct[0] not in (0, 1) or (distinct % 1).any():
        return None
    highest = distinct[-1] - distinct[0] + 1
    # The day on which the clocks go back has one hour more.
    count = next((n for n in _PERIODS_IN_A_DAY if highest <= n + n // 24), None)
    return count if count and len(distinct) > count / 2 else None


def _period_part(periods: np.ndarray, days: np.ndarray, count: int) -> TimePart:
    """Returns the part for `count` periods a day, which run on evenly through clock changes."""
    first, length = np.nanmin(periods), DAY / count
    since_midnight = (periods - first) * length
    distinct_days, day_of_row = np.unique(days, return_inverse=True)
    day_lengths = np.zeros(len(distinct_days))
    np.fmax.at(day_lengths, day_of_row, since_midnight + length)
    # A day of 23 hours may just lack its last rows, unless it is a Sunday in spring or autumn.
    calendar_days = dates.to_datetimes(distinct_days)
    may_change = (calendar_days.day_of_week == 6) & calendar_days.month.isin([3, 4, 9, 10, 11])
    changes = np.select(
        [day_lengths > DAY, (day_lengths == DAY - HOUR) & may_change], [-HOUR, HOUR]
    )
    shift = np.where(since_midnight >= 2 * HOUR, changes[day_of_row], 0)  # Clocks change at night.
    offset = (np.cumsum(changes) - changes)[day_of_row] + shift

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> np.ndarray:
        local = dates.microseconds(times)
        same_day = local - days[near] < DAY
        return (local % DAY - np.where(same_day, shift[near], 0)) // length + first

    return TimePart(since_midnight + shift, spell, offset)


_TIMES_OF_DAY = (_from_clock_text, _from_hhmm, _from_hour_fields, _from_period_number)
