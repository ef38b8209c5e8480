"""Telling apart the series of a table that holds several."""

import itertools

import numpy as np

from tsjax.tables.clock import Clock
from tsjax.tables.table import Column, Table, factorize, name_words
from tsjax.tables.time_columns import CALENDAR_WORDS, TIME_WORDS

_ID_ENDINGS = {"id", "ids", "uuid", "code", "key", "zip", "postcode"}
_ID_NAMES = {"station", "site", "sensor", "device", "series", "subject", "patient", "store", "item"}


def named_like_id(column: Column) -> bool:
    words = name_words(column.name)
    if "".join(words).removesuffix("id") in _ID_NAMES:
        # A column headed "sensor" may hold the sensor's readings.
        values = column.numbers
        return values is None or (not (values % 1).any() and len(set(values)) <= len(values) / 2)
    return bool(words) and words[-1] in _ID_ENDINGS


def repeated_share(*keys: np.ndarray) -> float:
    """The share of rows whose keys all equal those of an earlier row."""
    order = np.lexsort(keys)
    same = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    return same.sum() / len(order)


def _codes(column: Column) -> np.ndarray:
    return factorize(map(str, column.cells))[0]


def find_ids(table: Table, clock: Clock, measured: list[int]) -> list[int]:
    """The columns that explain why times repeat, or an id column whose series are stacked."""
    repeats = repeated_share(clock.ticks)
    labels, numbers = {}, {}
    for index, column in enumerate(table.columns):
        timed = set(name_words(column.name)) & (TIME_WORDS | CALENDAR_WORDS)
        if index in (*clock.columns, *measured) or timed or (table.plain and not column.index):
            continue
        is_label = column.numbers is None or column.index or named_like_id(column)
        if is_label or (repeats > 0.3 and not (np.asarray(column.numbers) % 1).any()):
            codes = _codes(column)
            if 2 <= codes.max() + 1 <= max(table.length / 2, 2):
                (labels if is_label else numbers)[index] = codes
    if repeats > 0.2:
        fewest_first = sorted(labels, key=lambda index: labels[index].max())
        for size in (1, 2, 3):
            for ids in itertools.combinations(fewest_first[:8], size):
                if repeated_share(clock.ticks, *(labels[index] for index in ids)) < repeats / 10:
                    return list(ids)
    for index, codes in labels.items():
        column = table.columns[index]
        if (named_like_id(column) or column.index) and (np.diff(codes) >= 0).all():
            return [index]
    for index, codes in numbers.items():
        if codes.max() < 2 / (1 - repeats) and not repeated_share(clock.ticks, codes):
            name = table.columns[index].name
            raise ValueError(
                f"Times repeat, once for each value of column {name!r}. Give --id={name!r} if "
                "these are separate series, or --time=none to go by row order."
            )
    return []


def group_rows(table: Table, ids: list[int], usable: np.ndarray) -> dict[str, np.ndarray]:
    """The usable rows of each series, by its name."""
    rows = np.flatnonzero(usable)
    if not ids:
        return {"": rows}
    keys = zip(*(map(str, table.columns[index].cells[rows]) for index in ids), strict=True)
    codes, distinct = factorize(keys)
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    names = [key[0] if len(key) == 1 else str(key) for key in distinct]
    return dict(zip(names, groups, strict=True))
