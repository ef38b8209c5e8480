"""Telling apart the series of a table that holds several, such as one for each station."""

import itertools

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.numbers import find_unit
from tsjax.tables.table import Column, Table, factorize, name_words, strided_sample
from tsjax.tables.time.clock import Clock
from tsjax.tables.time.date_fields import CALENDAR_WORDS, TIME_WORDS
from tsjax.tables.time.dates import DAY
from tsjax.tables.time.time_of_day import could_be_hhmm, periods_in_a_day

_ID_ENDINGS = {"id", "ids", "uuid", "code", "key", "zip", "postcode"}
_ID_NOUNS = {"station", "site", "sensor", "device", "series", "subject", "patient", "store", "item"}
# "status_code" ends like an id, but is a reading.
_STATE_WORDS = {"status", "state", "mode", "error", "fault", "alarm", "quality", "weather"}
_MAX_CANDIDATES = 8  # Of columns whose combinations are tried as the id.


def headed_like_id(name: str) -> bool:
    """Returns whether a header alone marks an id, as "order_id" and "stationid" do."""
    words = name_words(name)
    if "".join(words) in {f"{noun}id" for noun in _ID_NOUNS}:
        return True
    return bool(words) and words[-1] in _ID_ENDINGS and not _STATE_WORDS & set(words)


def named_like_id(column: Column) -> bool:
    """Returns whether a column is headed like an id, or has labels under a noun like "station"."""
    if "".join(name_words(column.name)) not in _ID_NOUNS:
        return headed_like_id(column.name)
    # A column headed "sensor" may hold the sensor's readings. Labels are whole, and they repeat.
    values = column.numbers
    return values is None or (not (values % 1).any() and len(set(values)) <= len(values) / 2)


def repeated_share(*keys: np.ndarray) -> float:
    """Returns the share of rows whose keys all equal those of an earlier row."""
    order = np.lexsort(keys)
    same_as_previous = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    return same_as_previous.sum() / len(order)


def find_ids(table: Table, clock: Clock, measured: list[int]) -> list[int]:
    """Returns the columns that tell the series apart, or none if the table is one series.

    They are the labels that explain why times repeat, or else an id whose series come one after
    another. Plain numbers that would explain it may as well be readings, so the user is asked.
    `measured` has the columns that the user named as readings.
    """
    repeats = repeated_share(clock.ticks)
    labels, numbers = _candidates(table, clock, measured, with_numbers=repeats > 0.3)
    if repeats > 0.2 and (ids := _fewest_separating(clock.ticks, labels, tolerance=repeats / 10)):
        return ids
    if numbers and (ids := _fewest_separating(clock.ticks, labels | numbers, tolerance=0)):
        raise InputError(_repeated_times_message(table, clock, ids))
    for index, codes in labels.items():
        column = table.columns[index]
        in_blocks = (np.diff(codes) >= 0).all() and np.bincount(codes).min() > 1
        if in_blocks and (named_like_id(column) or column.in_index):
            return [index]
    return []


def _repeated_times_message(table: Table, clock: Clock, ids: list[int]) -> str:
    """Returns the advice for columns of numbers that may be ids, or may be the time of day."""
    names = [table.columns[index].name for index in ids]
    id_value = names if len(names) > 1 else names[0]
    advice = [f"{table.option('id', id_value)} if these are separate series"]
    only_dates = clock.unit == "microsecond" and not np.nansum((clock.ticks + clock.offset) % DAY)
    for index in ids:
        values = table.columns[index].numbers
        if (
            only_dates
            and values is not None
            and (could_be_hhmm(values) or periods_in_a_day(values))
        ):
            time = [table.columns[one].name for one in (*clock.columns, index)]
            advice.insert(0, f"{table.option('time', time)} if {time[-1]} is the time of day")
    return (
        f"Times repeat, once for each value of {','.join(names)}. Give {', '.join(advice)}, or "
        f"{table.option('time', False)} to go by row order."
    )


def _candidates(
    table: Table, clock: Clock, measured: list[int], *, with_numbers: bool
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """Returns the columns of labels, and those of numbers, with few enough values to be an id.

    Each column comes as a code for each row: 0 for its first value, 1 for its second, and so on.
    """
    most_rows_at_one_time = np.unique(clock.ticks, return_counts=True, equal_nan=False)[1].max()
    labels, numbers = {}, {}
    for index, column in enumerate(table.columns):
        named_like_time = set(name_words(column.name)) & (TIME_WORDS | CALENDAR_WORDS)
        is_reading = index in measured or (table.only_readings and not column.in_index)
        if index in clock.columns or named_like_time or is_reading:
            continue
        if column.numbers is None or column.in_index or named_like_id(column) or _has_unit(column):
            codes = _codes(column)
            if 1 <= codes.max() < max(table.length / 2, 2):
                labels[index] = codes
        elif with_numbers:
            codes = _codes(column)
            if 1 <= codes.max() < most_rows_at_one_time:
                numbers[index] = codes
    return labels, numbers


def _has_unit(column: Column) -> bool:
    """Returns whether a column's numbers are written with a unit, as labels like "10 cm" are."""
    return isinstance(column.cells, np.ndarray) and bool(
        find_unit(strided_sample(column.cells, 50))
    )


def _codes(column: Column) -> np.ndarray:
    """Returns for each row the number of its value, in order of first appearance."""
    return factorize(map(str, column.cells.tolist()))[0]


def _fewest_separating(
    ticks: np.ndarray, codes: dict[int, np.ndarray], *, tolerance: float
) -> list[int]:
    """Returns up to three columns within whose values few times repeat, or [] if none do.

    `tolerance` is the share of rows that may still repeat a time.
    """
    fewest_values_first = sorted(codes, key=lambda index: codes[index].max())[:_MAX_CANDIDATES]
    for size in (1, 2, 3):
        for ids in itertools.combinations(fewest_values_first, size):
            if repeated_share(ticks, *(codes[index] for index in ids)) <= tolerance:
                return list(ids)
    return []


def group_rows(table: Table, ids: list[int], usable: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the `usable` rows of each series, by its name. A lone series is named ""."""
    rows = np.flatnonzero(usable)
    if not ids:
        return {"": rows}
    cells = (map(str, table.columns[index].cells[rows].tolist()) for index in ids)
    codes, keys = factorize(zip(*cells, strict=True))
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    names = [key[0] if len(key) == 1 else str(key) for key in keys]
    return dict(zip(names, groups, strict=True))
