"""One number for each row's time, in a unit in which a regular table has even steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, name_words
from tsjax.tables.time import dates
from tsjax.tables.time.dates import DAY
from tsjax.tables.time.fields import CALENDAR_WORDS, TIME_WORDS, Reading, find_readings
from tsjax.tables.time.grid import usual_step

_STEP_WORDS = {"t", "step", "timestep", "seconds", "second", "sec", "minutes", "hours", "days"}


class Clock(NamedTuple):
    columns: tuple[int, ...]
    ticks: np.ndarray  # float64; NaN for a row with no time.
    unit: str  # "microsecond", "month", "number", or "row" when there is no time column.
    spell: Callable[[np.ndarray, np.ndarray], dict[int, Any]]  # Cells for ticks, given near rows.
    guessed: bool = False  # From a header such as "hour", whose values may just go round.
    date_format: str | None = None
    offset: np.ndarray | float = 0.0  # What to add to each row's ticks for its local time.


def row_clock(table: Table) -> Clock:
    return Clock((), np.arange(table.length, dtype=float), "row", lambda ticks, near: {})


def find_clock(table: Table, settings: Settings, monthly: bool | None = None) -> Clock:
    """Reads the named time columns, or else finds them. `monthly` is None if it is not known."""
    if settings.time in ((False,), ("none",)):
        return row_clock(table)
    named = table.find(settings.time)
    taken = table.find((*settings.id, *settings.columns))
    among = named or [
        index
        for index, column in enumerate(table.columns)
        if index not in taken and (column.in_index or not table.only_readings)
    ]
    if readings := find_readings(table, among, settings.date_format, named=bool(named)):
        _check_read(table, readings[0])
        clock = _most_regular(table, readings, monthly)
    elif settings.date_format:
        raise InputError(f"No column holds dates spelled {settings.date_format}. Check the format.")
    else:
        clock = _number_clock(table, among, bool(named))
    expected = named or [i for i in among if not clock.columns and _seems_time(table.columns[i])]
    if unused := [index for index in expected if index not in clock.columns]:
        column = table.columns[unused[0]]
        raise InputError(
            f"Column {column.name!r} ({column.cells[0]!r}, ...) cannot be read as a time. Give its "
            f"spelling, as in {table.option('date_format', '%d/%m/%Y %H:%M')}, or "
            f"{table.option('time', False)} to go by row order."
        )
    return clock if np.isfinite(clock.ticks).any() else row_clock(table)


def as_times(ticks: np.ndarray, unit: str) -> np.ndarray:
    """Ticks as `datetime64`, if they are times."""
    if unit == "month":
        return np.floor(ticks).astype(np.int64).astype("datetime64[M]").astype("datetime64[us]")
    return ticks.astype(np.int64).view("datetime64[us]") if unit == "microsecond" else ticks


def _seems_time(column: Column) -> bool:
    named = "".join(name_words(column.name)) in TIME_WORDS
    return named and column.numbers is None and any(map(str.isdigit, str(column.cells[0])))


def _number_clock(table: Table, among: list[int], named: bool) -> Clock:
    """Time as a plain number: seconds, a spreadsheet's serial days, or a rising pandas index."""
    found = []
    for index in among:
        column = table.columns[index]
        if column.numbers is None or not np.isfinite(column.numbers).any():
            continue
        words = name_words(column.name)
        steps = np.diff(column.numbers[np.isfinite(column.numbers)])
        ordered = max(np.mean(steps >= 0), np.mean(steps <= 0)) if len(steps) else 1
        whole = "".join(words)
        if named or whole in TIME_WORDS:
            found.append((0, index))
        elif set(words) & TIME_WORDS or whole in _STEP_WORDS | CALENDAR_WORDS:
            # T is as often a temperature, and a reading is more likely than a time to have gaps.
            if ordered > 0.6 and len(steps) >= 0.9 * (table.length - 1) and steps.any():
                found.append((1, index))
        elif column.in_index and ((steps > 0).all() or (steps < 0).all()):
            found.append((2, index))
    if not found or len(table.columns) == 1:
        return row_clock(table)
    rank, index = min(found)
    if rank and sum(column.numbers is not None for column in table.columns) == 1:
        return row_clock(table)
    numbers = np.asarray(table.columns[index].numbers)
    ticks = np.where(np.isfinite(numbers), numbers, np.nan)
    return Clock((index,), ticks, "number", lambda ticks, _: {index: ticks}, guessed=rank > 0)


def _check_read(table: Table, reading: Reading) -> None:
    for part in reading.values():
        if part.unread is not None:
            text = " ".join(str(table.columns[index].cells[part.unread]) for index in reading)
            raise InputError(
                f"The time on {table.row_name(part.unread)}, {text!r}, does not exist or is not "
                f"spelled like the others. Correct it, or give {table.option('time', False)} to go "
                "by row order."
            )


def _most_regular(table: Table, readings: list[Reading], monthly: bool | None) -> Clock:
    """Chooses between day-first and month-first, where the dates allow both."""
    clocks = [_date_clock(reading, monthly) for reading in readings]
    if len(clocks) == 1:
        return clocks[0]
    shapes = [_in_steps(clock.ticks) for clock in clocks]
    turns = np.array([min((np.diff(s) < 0).sum(), (np.diff(s) > 0).sum()) for s in shapes])
    spans = np.array([shape.max() for shape in shapes])
    evenness = np.array([np.isclose(np.diff(np.unique([*s, -1])), 1).mean() for s in shapes])
    likely = spans <= 3 * spans.min()  # The wrong order turns a step of a day into a month.
    if (evenness[likely] > 0.8).any():
        likely &= evenness == evenness[likely].max()
    if (turns[likely] == 0).any():
        likely &= turns == 0
    best, *rivals = np.flatnonzero(likely)
    for rival in rivals:
        if not np.allclose(shapes[rival], shapes[best]):
            first, second = (next(iter(readings[i].values())).format for i in (best, rival))
            column = table.columns[clocks[best].columns[0]]
            raise InputError(
                f"The dates in column {column.name!r}, such as {column.cells[0]} on "
                f"{table.row_name(0)}, can be read in two orders. Give "
                f"{table.option('date_format', first)} or {table.option('date_format', second)}."
            )
    return clocks[best]


def _in_steps(ticks: np.ndarray) -> np.ndarray:
    ticks = ticks[np.isfinite(ticks)]
    return (ticks - ticks.min()) / usual_step(np.diff(np.unique(ticks)))


def _date_clock(reading: Reading, monthly: bool | None) -> Clock:
    wall = np.sum([part.wall for part in reading.values()], axis=0)
    offset = np.zeros(len(wall)) + sum(part.offset for part in reading.values())
    known = wall[np.isfinite(wall)]
    # Daily and slower readings follow the local calendar; faster ones follow UTC.
    daily = len(known) > 0 and np.ptp(known % DAY) == 0
    offset = offset * (not daily)
    if monthly is None:
        monthly = daily and np.ptp(_month_of(known)) > 0
    months = _month_counter(known) if daily and monthly else None
    format = next(iter(reading.values())).format or None

    def spell(ticks: np.ndarray, near: np.ndarray) -> dict[int, Any]:
        times = dates.moments(months(ticks) if months else ticks + offset[near])
        return {index: part.spell(times, near) for index, part in reading.items()}

    if not months:
        return Clock(tuple(reading), wall - offset, "microsecond", spell, False, format, offset)
    ticks = wall.copy()
    ticks[np.isfinite(wall)] = _month_of(known)
    return Clock(tuple(reading), ticks, "month", spell, date_format=format)


def _month_of(wall: np.ndarray) -> np.ndarray:
    return as_times(wall, "microsecond").astype("datetime64[M]").astype(np.int64)


def _month_counter(wall: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """If all dates have one day of the month, or its last, the function from months to them."""

    def start(months: np.ndarray) -> np.ndarray:
        return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[us]").view("i8")

    months = _month_of(wall)
    into = (wall - start(months)).max()

    def date_of(ticks: np.ndarray) -> np.ndarray:
        ticks = np.floor(ticks + 1e-9)
        return np.minimum(start(ticks) + into, start(ticks + 1) - DAY + into % DAY)

    return date_of if np.array_equal(date_of(months), wall) else None
