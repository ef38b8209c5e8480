"""What to do with each column: fill it, only learn from it, or leave it alone."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.markers import is_marked, likely_marker, marker_values
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, check_size, name_words, spread_sample
from tsjax.tables.time.fields import CALENDAR_WORDS, TIME_WORDS
from tsjax.tables.time.ids import named_like_id
from tsjax.tables.time.timeline import Timeline, make_timeline

_COUNTERS = {"no", "nr", "n", "#", "num", "number", "index", "idx", "row", "counter", "seq"}
_COUNTERS |= {"record", "sample", "unnamed0", "rownames", "rowno", "rownumber", "recordnumber"}


class Plan(NamedTuple):
    timeline: Timeline
    values: dict[int, np.ndarray]  # The measurements to learn from, inserted rows included.
    targets: list[int]  # Those of them to fill.
    left: dict[int, tuple[int, str]]  # Other columns with gaps: how many, and why they stay.


def make_plan(table: Table, settings: Settings) -> Plan:
    check_size(table.length, len(table.columns))
    named = table.find(settings.columns)
    timeline = make_timeline(table, settings)
    timed = np.isfinite(timeline.clock.ticks)
    markers, real = marker_values(settings.missing), marker_values(settings.real)
    plan = Plan(timeline, {}, [], {})
    measured = False
    for index, column in enumerate(table.columns):
        if (
            column.numbers is None
            or column.in_index
            or index in (*timeline.clock.columns, *timeline.ids)
        ):
            if index in named:
                raise ValueError(f"Column {column.name!r} holds text, times or ids, not readings.")
            if not named and index not in timeline.clock.columns and (gaps := _text_gaps(column)):
                plan.left[index] = gaps, "text"
            continue
        values = np.where(is_marked(column.numbers, markers) | ~timed, np.nan, column.numbers)
        reason = None if index in named or table.plain else _not_a_measurement(column, table)
        wanted = index in named or not named
        measured |= not reason
        if not reason and index not in named:
            reason = _too_empty(values[timed])
        if not reason and (problem := _suspect_value(table, column, values, real)):
            if wanted:
                raise ValueError(problem)
            continue
        if not reason:
            plan.values[index] = np.append(values, np.full(len(timeline.new.near), np.nan))
            plan.targets.extend([index] * wanted)
        elif wanted and (gaps := int(np.isnan(values[timed]).sum())):
            is_padding = gaps == timed.sum() and column.name == f"column{index + 1}"
            if not is_padding:  # As a separator at the end of each line makes.
                plan.left[index] = gaps, reason
    if not measured:
        names = ", ".join(repr(column.name) for column in table.columns[:10] if not column.in_index)
        raise ValueError(
            f"No column of readings was found among {names}. Readings must be plain numbers, and "
            "a file's columns separated by , ; | or a tab. If a column was taken for an id or a "
            "time, name it in --columns."
        )
    return plan


def _text_gaps(column: Column) -> int:
    """The empty cells of a text column that its user may take for numbers, such as "12 kg"."""
    if column.numbers is not None or not isinstance(column.cells, np.ndarray):
        return 0
    sample = [text for text in spread_sample(column.cells, 50) if text]
    numeric = sum(bool(re.fullmatch(r"-?[\d.,]+ ?\D*", text)) for text in sample) > len(sample) / 2
    return int((column.cells == "").sum()) * numeric


def _not_a_measurement(column: Column, table: Table) -> str | None:
    words = name_words(column.name)
    name = "".join(words)
    values = np.asarray(column.numbers)
    rows = np.flatnonzero(np.isfinite(values))
    if (values[rows] % 1).any() or sum(c.numbers is not None for c in table.columns) == 1:
        return None
    if named_like_id(column):
        return "an id"
    if name in CALENDAR_WORDS | TIME_WORDS:
        return "part of the time"
    steps = np.diff(values[rows]) / np.diff(rows)
    counts = len(steps) > 0 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8
    first = column is table.columns[0] and len(rows) == len(values) > 10
    return "a counter" if counts and (name in _COUNTERS or first) else None


def _too_empty(values: np.ndarray) -> str | None:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return "no values"
    if len(seen) < 0.2 * len(values):
        return "mostly empty"
    if (seen == 1).all() and len(values) - len(seen) > 5:
        return "an event flag"
    return None


def _suspect_value(
    table: Table, column: Column, values: np.ndarray, real: np.ndarray
) -> str | None:
    if (huge := np.abs(values) > 1e150).any():  # Their squares overflow.
        row = int(huge.argmax())
        return (
            f"Column {column.name!r} holds {values[row]} on {table.where(row)}. Correct it, or "
            f"give --missing={values[row]} to fill it as a gap."
        )
    marker = likely_marker(np.where(is_marked(values, real), np.nan, values))
    if marker is None:
        return None
    rows, text = np.flatnonzero(values == marker), f"{marker:.15g}"
    text = (
        f"{marker:.7g}" if is_marked(values[rows[:1]], marker_values([f"{marker:.7g}"])) else text
    )
    return (
        f"Column {column.name!r} holds {text} in {len(rows):,} of its cells, first on "
        f"{table.where(rows[0])}, which looks like a marker for no reading. Give --missing={text} "
        f"to fill those cells, or --real={text} if it is a real value."
    )


def find_bounds(table: Table, plan: Plan, settings: Settings) -> dict[int, tuple[float, float]]:
    """The range of each target's fills: as stated, or else as its readings suggest."""
    given = settings.bounds if isinstance(settings.bounds, Mapping) else {None: settings.bounds}
    stated: dict[int, list[float | None]] = {index: [None, None] for index in plan.targets}
    for name in sorted(given, key=lambda name: name is not None):
        if np.array(given[name]).shape != (2,):
            raise ValueError(f"Give bounds as (lowest, highest), not {given[name]!r}.")
        for index in stated.keys() & (plan.targets if name is None else table.find([name])):
            pairs = zip(stated[index], given[name], strict=True)
            stated[index] = [old if new is None else float(new) for old, new in pairs]
    bounds = {}
    for index, (low, high) in stated.items():
        if not (-math.inf if low is None else low) <= (math.inf if high is None else high):
            raise ValueError(f"The lowest fill, {low}, must not exceed the highest, {high}.")
        floor, ceiling = _natural_bounds(plan.values[index], 0 in marker_values(settings.missing))
        low = min(floor, math.inf if high is None else high) if low is None else low
        bounds[index] = low, max(ceiling, low) if high is None else high
    return bounds


def _natural_bounds(values: np.ndarray, zero_is_marker: bool) -> tuple[float, float]:
    seen = values[~np.isnan(values)]
    if not len(seen) or seen.min() < 0:
        return -math.inf, math.inf
    saturates = (
        seen.max() in (1, 100, 360) and (seen == seen.max()).sum() > 2
    )  # A share or an angle.
    return float(seen.min()) if zero_is_marker else 0.0, float(
        seen.max()
    ) if saturates else math.inf
