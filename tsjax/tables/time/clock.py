"""Each row's time as one number, in a unit in which a regular table has even steps.

That number is the row's *tick*. A tick is always a timestamp, and never a length of time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.date_fields import CALENDAR_WORDS, TIME_WORDS
from tsjax.tables.time.dates import DAY, TimeParts
from tsjax.tables.time.grid import usual_step
from tsjax.tables.time.time_columns import find_time_parts

_STEP_WORDS = {"t", "step", "timestep", "seconds", "second", "sec", "minutes", "hours", "days"}


class Clock(NamedTuple):
    """The times of a table's rows, and how to write a new time as the table does."""

    columns: tuple[int, ...]  # Those that tell the time.
    ticks: np.ndarray  # float64; NaN for a row with no time.
    unit: str  # "microsecond" or "month" since 1970, "number", or "row" with no time column.
    # Takes new ticks and a row near each. Returns their cells in each time column.
    spell: Callable[[np.ndarray, np.ndarray], dict[int, Any]]
    guessed: bool = False  # Whether it rests on a header such as "hour", which may only cycle.
    date_format: str | None = None
    offset: np.ndarray | float = 0.0  # What to add to each row's tick to get its local time.


def row_clock(table: Table) -> Clock:
    """Returns the clock that counts rows."""
    return Clock((), np.arange(table.length, dtype=float), "row", spell=lambda ticks, near: {})


def find_clock(table: Table, settings: Settings, monthly: bool | None = None) -> Clock:
    """Returns the clock of the time columns that the settings name, or else of those it finds.

    Dates are preferred, then a column of numbers, then the order of the rows. `monthly` says
    whether to count dates in months; with None, the dates decide.
    """
    if settings.time in ((False,), ("none",)):
        return row_clock(table)
    named = table.find(settings.time)
    taken = table.find((*settings.id, *settings.columns))
    candidates = named or [
        index
        for index, column in enumerate(table.columns)
        if index not in taken and (column.in_index or not table.only_readings)
    ]
    if options := find_time_parts(table, candidates, settings.date_format, named=bool(named)):
        _check_all_read(table, options[0])
        clock = _most_regular(table, [_date_clock(parts, monthly) for parts in options])
    elif settings.date_format:
        raise InputError(f"No column holds dates spelled {settings.date_format}. Check the format.")
    else:
        clock = _number_clock(table, candidates, named=bool(named))
    if named:
        _check_used(table, named, clock)
    elif not clock.columns:
        _check_used(table, [i for i in candidates if _looks_like_time(table.columns[i])], clock)
    return clock if np.isfinite(clock.ticks).any() else row_clock(table)


def as_times(ticks: np.ndarray, unit: str) -> np.ndarray:
    """Returns ticks as `datetime64[us]` if their unit is one of time, and otherwise as they are."""
    if unit == "month":
        return np.floor(ticks).astype(np.int64).astype("datetime64[M]").astype("datetime64[us]")
    if unit == "microsecond":
        return ticks.astype(np.int64).view("datetime64[us]")
    return ticks


def _looks_like_time(column: Column) -> bool:
    """Returns whether a column is headed like a time, and starts with text that has a digit."""
    headed_so = "".join(name_words(column.name)) in TIME_WORDS
    return headed_so and column.numbers is None and any(map(str.isdigit, str(column.cells[0])))


def _check_used(table: Table, expected: list[int], clock: Clock) -> None:
    """Refuses a column that should tell the time but could not be read as one."""
    for index in expected:
        if index not in clock.columns:
            column = table.columns[index]
            raise InputError(
                f"Column {column.name!r} ({column.cells[0]!r}, ...) cannot be read as a time. Give "
                f"its spelling, as in {table.option('date_format', '%d/%m/%Y %H:%M')}, or "
                f"{table.option('time', False)} to go by row order."
            )


def _check_all_read(table: Table, parts: TimeParts) -> None:
    """Refuses a cell of a time column that is neither a time nor empty."""
    for part in parts.values():
        if part.unread is not None:
            text = " ".join(str(table.columns[index].cells[part.unread]) for index in parts)
            raise InputError(
                f"The time on {table.row_name(part.unread)}, {text!r}, does not exist or is not "
                f"spelled like the others. Correct it, or give {table.option('time', False)} to go "
                "by row order."
            )


def _number_clock(table: Table, candidates: list[int], *, named: bool) -> Clock:
    """Returns the clock of the likeliest column of plain numbers, such as seconds, or of rows."""
    ranked = [
        (rank, index)
        for index in candidates
        if (rank := _rank_as_time(table.columns[index], named=named)) is not None
    ]
    if not ranked or len(table.columns) == 1:
        return row_clock(table)
    rank, index = min(ranked)
    is_only_reading = sum(column.numbers is not None for column in table.columns) == 1
    if rank > 0 and is_only_reading:
        return row_clock(table)
    numbers = np.asarray(table.columns[index].numbers)
    ticks = np.where(np.isfinite(numbers), numbers, np.nan)
    return Clock((index,), ticks, "number", spell=lambda new, _: {index: new}, guessed=rank > 0)


def _rank_as_time(column: Column, *, named: bool) -> int | None:
    """Returns 0 if a column of numbers is surely the time, 1 or 2 if it may be, or else None."""
    if column.numbers is None or not np.isfinite(column.numbers).any():
        return None
    words = name_words(column.name)
    if named or "".join(words) in TIME_WORDS:
        return 0
    steps = np.diff(column.numbers[np.isfinite(column.numbers)])
    if set(words) & TIME_WORDS or "".join(words) in _STEP_WORDS | CALENDAR_WORDS:
        # T is as often a temperature, so the values must be mostly in order and have few gaps.
        in_order = steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.6
        return 1 if in_order and len(steps) >= 0.9 * (len(column.numbers) - 1) else None
    if column.in_index and ((steps > 0).all() or (steps < 0).all()):
        return 2
    return None


def _most_regular(table: Table, clocks: list[Clock]) -> Clock:
    """Returns the likeliest of several ways to read the dates, as day first and month first are."""
    if len(clocks) == 1:
        return clocks[0]
    times = [_in_steps(clock.ticks) for clock in clocks]
    spans = np.array([steps.max() for steps in times])
    likely = spans <= 3 * spans.min()  # The wrong order turns a step of a day into a month.
    evenness = np.array([np.isclose(np.diff(np.unique([*t, -1])), 1).mean() for t in times])
    if (evenness[likely] > 0.8).any():
        likely &= evenness == evenness[likely].max()
    is_sorted = np.array([(np.diff(t) >= 0).all() or (np.diff(t) <= 0).all() for t in times])
    if is_sorted[likely].any():
        likely &= is_sorted
    best, *others = np.flatnonzero(likely)
    for other in others:
        if not np.allclose(times[other], times[best]):
            column = table.columns[clocks[best].columns[0]]
            raise InputError(
                f"The dates in column {column.name!r}, such as {column.cells[0]} on "
                f"{table.row_name(0)}, can be read in two orders. Give "
                f"{table.option('date_format', clocks[best].date_format)} or "
                f"{table.option('date_format', clocks[other].date_format)}."
            )
    return clocks[best]


def _in_steps(ticks: np.ndarray) -> np.ndarray:
    """Returns the known times as numbers of usual steps since the earliest."""
    ticks = ticks[np.isfinite(ticks)]
    return (ticks - ticks.min()) / usual_step(np.diff(np.unique(ticks)))


def _date_clock(parts: TimeParts, monthly: bool | None) -> Clock:
    """Returns the clock of the sum of the parts: in months if the dates are monthly."""
    local = np.sum([part.local for part in parts.values()], axis=0)
    offset = np.zeros(len(local)) + sum(part.offset for part in parts.values())
    known = local[np.isfinite(local)]
    # Daily and slower readings follow the local calendar. Faster ones follow UTC.
    daily = len(known) > 0 and np.ptp(known % DAY) == 0
    if daily:
        offset = np.zeros(len(local))
    if monthly is None:
        monthly = daily and np.ptp(_month_of(known)) > 0
    date_of_month = _monthly_dates(known) if daily and monthly else None
    date_format = next(iter(parts.values())).format or None

    def spell(ticks: np.ndarray, near: np.ndarray) -> dict[int, Any]:
        """Returns each time column's cells for new ticks, in the time zone of the `near` rows."""
        times = dates.to_datetimes(date_of_month(ticks) if date_of_month else ticks + offset[near])
        return {index: part.spell(times, near) for index, part in parts.items()}

    if date_of_month:
        months = local.copy()
        months[np.isfinite(local)] = _month_of(known)
        return Clock(tuple(parts), months, "month", spell, date_format=date_format)
    utc = local - offset
    return Clock(tuple(parts), utc, "microsecond", spell, date_format=date_format, offset=offset)


def _month_of(times: np.ndarray) -> np.ndarray:
    """Returns the months since 1970 of times in microseconds."""
    return as_times(times, "microsecond").astype("datetime64[M]").astype(np.int64)


def _monthly_dates(times: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """Returns the function from a month to its date, or None if the dates are not monthly.

    Monthly dates all have one day of the month, or the last day of a month that is too short.
    """

    def start_of(months: np.ndarray) -> np.ndarray:
        """Returns the first microsecond of each month."""
        return as_times(months, "month").view(np.int64)

    months = _month_of(times)
    into_month = (times - start_of(months)).max()

    def date_of(ticks: np.ndarray) -> np.ndarray:
        """Returns the date in each month, in microseconds."""
        ticks = np.floor(ticks + 1e-9)
        last_day = start_of(ticks + 1) - DAY + into_month % DAY
        return np.minimum(start_of(ticks) + into_month, last_day)

    return date_of if np.array_equal(date_of(months), times) else None
