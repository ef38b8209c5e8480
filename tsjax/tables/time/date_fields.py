"""Columns that each hold one field of a time, such as its year, and the dates that they make.

A new way to split a date is one more entry in `FIELDS` and one in `_DATES_FROM_FIELDS`.
"""

import datetime
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from tsjax.tables.table import Column, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.dates import DAY, HOUR, MINUTE, SECOND, TimePart, TimeParts, first_row

TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "elapsed", "datum", "zeit", "fecha"}
CALENDAR_WORDS = {"year", "quarter", "month", "week", "weekday", "day", "doy", "hour", "minute"}


class _Field(NamedTuple):
    """A number that is part of a time."""

    headers: tuple[str, ...]  # In lower case, without spaces or marks.
    highest: int
    length: float = 0  # Of one unit, for a part of the day. Only those may have fractions.


FIELDS = {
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


class _FieldColumn(NamedTuple):
    """The column that holds a field."""

    number: int  # Its index in the table.
    values: np.ndarray
    column: Column


type Fields = dict[str, _FieldColumn]  # By the names in `FIELDS`.


def find_fields(columns: dict[int, Column], *, named: bool) -> Fields:
    """Returns the fields by their headers, or by their order if the headers do not tell."""
    fields = fields_by_header(columns)
    if named and len(fields) < len(columns) and not fields.keys() & {"day_of_year", "week"}:
        fields = _fields_by_position(columns)  # Such as Y,M,D.
    return fields or _unheaded_fields(columns)


def fields_by_header(columns: dict[int, Column]) -> Fields:
    """Returns the columns headed year, month and so on, if most of their values fit the header."""
    found: Fields = {}
    for index, column in columns.items():
        header = "".join(name_words(column.name)).lstrip("#")
        name = next((name for name, field in FIELDS.items() if header in field.headers), None)
        if header == "mm" and "month" in found:
            name = "minute"
        values = column.numbers
        if name == "month" and column.is_text:
            values = np.array(
                [dates.MONTH_NUMBERS.get(t[:3].lower(), np.nan) for t in column.cells]
            )
        if not name or values is None:
            continue
        if name == "day" and "month" not in found and (values > 31).any():
            name = "day_of_year"
        field = FIELDS[name]
        fits = (values >= 0) & (values <= field.highest) & ((values % 1 == 0) | (field.length > 0))
        if fits.mean() > 0.8:
            found.setdefault(name, _FieldColumn(index, values, column))
    # Days that never start again, with no month beside them, are those of one January.
    has_only_day = found.keys() & {"day", "month", "week", "day_of_year"} == {"day"}
    if has_only_day and (np.diff(found["day"].values) >= 0).all():
        found["day_of_year"] = found.pop("day")
    return found


def _fields_by_position(columns: dict[int, Column]) -> Fields:
    """Returns the columns taken in order as year, month, day, hour, minute and second."""
    names = ("year", "month", "day", "hour", "minute", "second")
    pairs = zip(names, columns.items(), strict=False)
    return fields_by_header({index: column._replace(name=name) for name, (index, column) in pairs})


def _unheaded_fields(columns: dict[int, Column]) -> Fields:
    """Returns the first columns of a file with no header, if they are a year, a month and a day.

    The hour and so on follow for as long as the times would otherwise repeat.
    """
    unheaded = {i: column for i, column in columns.items() if column.name == f"column{i + 1}"}
    fields: Fields = {}
    for position, (name, field) in enumerate(_fields_by_position(unheaded).items()):
        so_far = np.array([one.values for one in fields.values()])
        is_needed = position < 3 or np.unique(so_far, axis=1).shape[1] < 0.9 * len(field.values)
        if field.number != position or not is_needed:
            break
        fields[name] = field
    if len(fields) < 3 or not (abs(fields["year"].values - 2000) <= 200).all():
        return {}
    return fields


def dates_from_fields(fields: Fields) -> list[TimeParts]:
    """Returns the date from the first entry of `_DATES_FROM_FIELDS` that has its fields, or []."""
    for names, read in _DATES_FROM_FIELDS.items():
        if fields.keys() >= set(names):
            parts = read({name: fields[name] for name in names})
            return [parts] if parts else []
    return []


def _years(fields: Fields) -> np.ndarray:
    """Returns the years, with those of two digits put where they span the least time.

    So 98, 99, 0, 1 run from 1998 to 2001. Years that do not cross a century follow 2000.
    """
    years = fields["year"].values
    if not np.nanmedian(years) < 100:
        return years
    distinct = np.unique(years[years < 100])
    steps = np.diff(distinct, append=distinct[0] + 100)
    latest = distinct[steps.argmax()]  # The longest step leads from the last year to the first.
    return np.where(years > latest, years + 1900, years + 2000)


def _date_parts(fields: Fields, days: np.ndarray, unread: int | None) -> TimeParts:
    """Returns a part for each field's column. The year's holds the whole date, and the rest 0."""
    parts = {
        field.number: TimePart(np.zeros(len(days)), spell_attribute(name))
        for name, field in fields.items()
    }
    year = fields["year"].number
    return parts | {year: parts[year]._replace(local=days, unread=unread)}


def spell_attribute(name: str) -> Callable[[pd.DatetimeIndex, np.ndarray], pd.Index]:
    """Returns the function that spells times by one of their attributes, such as the year."""
    return lambda times, near: getattr(times, name)


def _from_year_and_month(fields: Fields) -> TimeParts:
    """Returns the date from a year, a month as a number or a name, and perhaps a day."""
    values = {name: field.values for name, field in fields.items()}
    frame = pd.DataFrame({"day": 1} | values | {"year": _years(fields)})
    days = dates.microseconds(pd.DatetimeIndex(pd.to_datetime(frame, errors="coerce")))
    parts = _date_parts(
        fields, days, first_row(np.isnan(days) & frame.notna().all(axis=1).to_numpy())
    )
    month = fields["month"]
    if month.column.is_text:
        format = "%b" if max(map(len, month.column.cells)) <= 3 else "%B"
        parts[month.number] = parts[month.number]._replace(spell=lambda t, _: t.strftime(format))
    return parts


def _from_year_and_day(fields: Fields) -> TimeParts:
    """Returns the date from a year and a day of the year."""
    years = _years(fields)
    day_numbers = fields["day_of_year"].values
    new_years = (np.nan_to_num(years) - 1970).astype(np.int64).astype("datetime64[Y]")
    days = new_years.astype("datetime64[us]").view(np.int64) + (day_numbers - 1) * DAY
    days[np.isnan(years)] = np.nan
    # A logger writes the year's last midnight as the day after its last.
    return _date_parts(fields, days, first_row((day_numbers < 0) | (day_numbers > 367)))


def _from_year_and_week(fields: Fields) -> TimeParts:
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


_DATES_FROM_FIELDS: dict[tuple[str, ...], Callable[[Fields], TimeParts]] = {
    ("year", "month", "day"): _from_year_and_month,
    ("year", "day_of_year"): _from_year_and_day,
    ("year", "month"): _from_year_and_month,
    ("year", "week"): _from_year_and_week,
}
