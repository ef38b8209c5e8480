"""Telling apart the series of a table that holds several."""

import itertools

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.table import Column, Table, factorize, name_words
from tsjax.tables.time.clock import Clock
from tsjax.tables.time.fields import CALENDAR_WORDS, TIME_WORDS

_ID_ENDINGS = {"id", "ids", "uuid", "code", "key", "zip", "postcode"}
_ID_NAMES = {"station", "site", "sensor", "device", "series", "subject", "patient", "store", "item"}
_STATE_WORDS = {"status", "state", "mode", "error", "fault", "alarm", "quality", "weather"}


def headed_like_id(name: str) -> bool:
    words = name_words(name)
    if "".join(words) in {f"{noun}id" for noun in _ID_NAMES}:
        return True
    return bool(words) and words[-1] in _ID_ENDINGS and not _STATE_WORDS & set(words)


def named_like_id(column: Column) -> bool:
    if "".join(name_words(column.name)) in _ID_NAMES:
        # A column headed "sensor" may hold the sensor's readings.
        values = column.numbers
        return values is None or (not (values % 1).any() and len(set(values)) <= len(values) / 2)
    return headed_like_id(column.name)


def repeated_share(*keys: np.ndarray) -> float:
    """The share of rows whose keys all equal those of an earlier row."""
    order = np.lexsort(keys)
    same = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    return same.sum() / len(order)


def _codes(column: Column) -> np.ndarray:
    return factorize(map(str, column.cells.tolist()))[0]


def find_ids(table: Table, clock: Clock, measured: list[int]) -> list[int]:
    """The columns that explain why times repeat, or an id column whose series are stacked."""
    most = np.unique(clock.ticks, return_counts=True, equal_nan=False)[1].max()
    repeats = repeated_share(clock.ticks)
    labels: dict[int, np.ndarray] = {}
    numbers: dict[int, np.ndarray] = {}
    for index, column in enumerate(table.columns):
        timed = set(name_words(column.name)) & (TIME_WORDS | CALENDAR_WORDS)
        if (
            index in (*clock.columns, *measured)
            or timed
            or (table.only_readings and not column.in_index)
        ):
            continue
        if column.numbers is None or column.in_index or named_like_id(column):
            if 1 <= (codes := _codes(column)).max() < max(table.length / 2, 2):
                labels[index] = codes
        elif repeats > 0.3 and 1 <= (codes := _codes(column)).max() < most:
            numbers[index] = codes
    if repeats > 0.2 and (ids := _separating(clock.ticks, labels, repeats / 10)):
        return ids
    if numbers and (ids := _separating(clock.ticks, labels | numbers, 0)):
        names = [table.columns[index].name for index in ids]
        raise InputError(
            f"Times repeat, once for each value of {','.join(names)}. Give "
            f"{table.option('id', names if names[1:] else names[0])} if these are separate series, "
            f"or {table.option('time', False)} to go by row order."
        )
    for index, codes in labels.items():
        column = table.columns[index]
        stacked = (np.diff(codes) >= 0).all() and np.bincount(codes).min() > 1
        if stacked and (named_like_id(column) or column.in_index):
            return [index]
    return []


def _separating(ticks: np.ndarray, codes: dict[int, np.ndarray], tolerated: float) -> list[int]:
    """The fewest columns within whose values no more than a share of the times repeat."""
    fewest_first = sorted(codes, key=lambda index: codes[index].max())[:8]
    for size in (1, 2, 3):
        for ids in itertools.combinations(fewest_first, size):
            if repeated_share(ticks, *(codes[index] for index in ids)) <= tolerated:
                return list(ids)
    return []


def group_rows(table: Table, ids: list[int], usable: np.ndarray) -> dict[str, np.ndarray]:
    """The usable rows of each series, by its name."""
    rows = np.flatnonzero(usable)
    if not ids:
        return {"": rows}
    cells = (map(str, table.columns[index].cells[rows].tolist()) for index in ids)
    codes, distinct = factorize(zip(*cells, strict=True))
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    names = [key[0] if len(key) == 1 else str(key) for key in distinct]
    return dict(zip(names, groups, strict=True))
