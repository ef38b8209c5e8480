"""Times of day in columns of their own: 18:00, 1800, an hour and a minute, or a period's number.

A new way to write one is a function from `OtherColumns` to `TimeParts`, and an entry in `_READERS`.
Each returns {} if no column is written in its way.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from tsjax.tables.table import Column, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.date_fields import FIELDS, TIME_WORDS, Fields, spell_attribute
from tsjax.tables.time.dates import DAY, HOUR, MINUTE, SECOND, TimePart, TimeParts

# Of a column that holds 2330 for 23:30. Solar and weather loggers head it with their time zone.
_HHMM_HEADERS = {"time", "hhmm", "hour", "hrmin", "utc", "gmt", "lst", "cet"}
_HHMM_HEADERS |= {f"{zone}st" for zone in ("e", "c", "m", "p", "h", "ak")}
# The last word of the header of a column that numbers the equal periods of each day.
_PERIOD_HEADERS = {"period", "periodid", "interval", "slot", "sp", "tp", "halfhour"}
_PERIODS_IN_A_DAY = (2, 3, 4, 6, 8, 12, 24, 48, 96, 144, 288, 1440)


class OtherColumns(NamedTuple):
    """What is left to tell the time of day, once the date is read."""

    columns: dict[int, Column]
    fields: Fields
    days: np.ndarray  # Each row's date.
    named: bool  # Whether the user named the columns, so that their headers do not matter.


def find_time_of_day(others: OtherColumns) -> TimeParts:
    """Returns the time of day from the first of the `_READERS` that finds one, or {}."""
    return next(filter(None, (read(others) for read in _READERS)), {})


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


def time_without_date(columns: dict[int, Column], *, named: bool) -> list[TimeParts]:
    """Returns the time of a table that has only elapsed hours or only a time of day, or []."""
    for index, column in columns.items():
        if column.is_text and dates.holds_durations(column.cells):
            part = dates.read_clock(column.cells.tolist(), durations=True)
            # Under another header they may be readings, such as lap times.
            rises = (np.diff(part.local[np.isfinite(part.local)]) >= 0).all()
            if named or rises or set(name_words(column.name)) & TIME_WORDS:
                return [{index: part}]
        elif clock := _read_clock(column):
            local = clock.local.copy()
            known = np.isfinite(clock.local)
            local[known] = np.unwrap(local[known], period=DAY)  # Each wrap starts a new day.
            return [{index: clock._replace(local=local)}]
    return []


def _from_clock_text(others: OtherColumns) -> TimeParts:
    """Returns the time of day from the first column with text such as 18:00."""
    for index, column in others.columns.items():
        if part := _read_clock(column):
            return {index: part}
    return {}


def _from_hhmm(others: OtherColumns) -> TimeParts:
    """Returns the time of day from a column that holds 2330 for 23:30."""
    for index, column in others.columns.items():
        is_headed_so = others.named or "".join(name_words(column.name)) in _HHMM_HEADERS
        if is_headed_so and column.numbers is not None and could_be_hhmm(column.numbers):
            local = column.numbers // 100 * HOUR + column.numbers % 100 * MINUTE
            return {index: TimePart(local, lambda times, _: times.hour * 100 + times.minute)}
    return {}


def could_be_hhmm(values: np.ndarray) -> bool:
    """Returns whether all the numbers are times such as 2330, and some are 1:00 or later."""
    known = values[~np.isnan(values)]
    return bool(((known % 100 < 60) & np.isin(known, range(2401))).all() and (known > 99).any())


def _from_hour_fields(others: OtherColumns) -> TimeParts:
    """Returns the time of day from columns headed hour, minute and second, as far as they go."""
    parts = {}
    for name in ("hour", "minute", "second"):
        if name not in others.fields:
            break
        field = others.fields[name]
        length = FIELDS[name].length
        local = np.round(field.values * length / SECOND) * SECOND
        has_fractions = (field.values % 1 > 0).any()  # Such as hour 13.5.
        spell = _spell_fraction(length) if has_fractions else spell_attribute(name)
        parts[field.number] = TimePart(local, spell)
    return parts


def _spell_fraction(length: float) -> Callable[[pd.DatetimeIndex, np.ndarray], np.ndarray]:
    """Returns the function that spells times as fractional hours, minutes or seconds."""
    next_larger = DAY if length == HOUR else 60 * length
    return lambda times, near: dates.microseconds(times) % next_larger / length


def _from_period_number(others: OtherColumns) -> TimeParts:
    """Returns the time of day from a column that numbers each day's periods, as markets do."""
    for index, column in others.columns.items():
        words = name_words(column.name)
        is_headed_so = bool(words) and (
            words[-1] in _PERIOD_HEADERS or words[-1].endswith("period")
        )
        if column.numbers is None or not (others.named or is_headed_so):
            continue
        count = periods_in_a_day(column.numbers)
        pairs = np.unique([others.days, column.numbers], axis=1).shape[1]
        if count and pairs > 1.5 * len(np.unique(others.days)):
            return {index: _period_part(column.numbers, others.days, count)}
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
    first = np.nanmin(periods)
    length = DAY / count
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
        """Returns the number of the period that each new time lies in."""
        local = dates.microseconds(times)
        same_day = local - days[near] < DAY
        return (local % DAY - np.where(same_day, shift[near], 0)) // length + first

    return TimePart(since_midnight + shift, spell, offset)


_READERS = (_from_clock_text, _from_hhmm, _from_hour_fields, _from_period_number)
