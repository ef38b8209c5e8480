"""What to do with each column: fill it, only learn from it, or leave it alone."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.state import MOST_STATES
from tsjax.tables.columns.markers import (
    is_marked,
    likely_marker,
    marker_values,
    marker_words,
)
from tsjax.tables.numbers import is_gap
from tsjax.tables.settings import Settings
from tsjax.tables.table import MAX_COLUMNS, Column, Table, factorize, name_words, strided_sample
from tsjax.tables.time.fields import CALENDAR_WORDS, TIME_WORDS
from tsjax.tables.time.ids import headed_like_id, named_like_id
from tsjax.tables.time.timeline import Timeline

_COUNTERS = {"no", "nr", "n", "#", "num", "number", "index", "idx", "row", "counter", "seq"}
_COUNTERS |= {"record", "sample", "unnamed0", "rownames", "rowno", "rownumber", "recordnumber"}
_SWITCHES = [{"true", "false"}, {"yes", "no"}, {"on", "off"}, {"y", "n"}, {"open", "closed"}]


class Roles(NamedTuple):
    values: dict[int, np.ndarray]  # The columns to learn from, inserted rows included.
    labels: dict[int, list[str]]  # For those that hold text, their values are places in these.
    targets: list[int]  # Those of them to fill.
    left: dict[int, tuple[int, str]]  # Other columns with gaps: how many, and why they stay.


class _Candidate(NamedTuple):
    """A column that is neither a time nor an id."""

    values: np.ndarray | None  # None for text that is no state.
    labels: list[str]
    reason: str | None  # Why it is no measurement, if that is worth saying.


def find_roles(
    table: Table, timeline: Timeline, settings: Settings, known: Mapping[str, list[str]]
) -> Roles:
    """`known` has a saved model's columns, each with its labels if it holds text."""
    named, timed = table.find(settings.columns), np.isfinite(timeline.clock.ticks)
    stated = {str(name).casefold() for name in settings.kinds}
    alone = table.only_readings or sum(column.numbers is not None for column in table.columns) == 1
    roles, measured = Roles({}, {}, [], {}), False
    for index, column in enumerate(table.columns):
        wanted = index in named or not named
        asked = column.name in known or column.name.casefold() in stated
        chosen = asked or index in named
        if column.in_index or index in (*timeline.clock.columns, *timeline.ids):
            values, labels, reason = _Candidate(None, [], None)
        elif column.numbers is None or known.get(column.name):
            values, labels, reason = _text(column, timeline, settings, known, asked)
        else:
            values, labels, reason = _numbers(column, table, settings, chosen or alone)
        if values is None and index in named:
            raise InputError(f"Column {column.name!r} holds text, times or ids, not readings.")

        if values is not None and not reason:
            measured, values[~timed] = True, np.nan
            reason = None if chosen or labels or settings.past_only else _too_empty(values[timed])
        if values is not None and not reason:
            problem = _suspect_value(table, column, values, settings)
            if problem and (wanted or settings.past_only):
                raise InputError(problem)
            if not problem:
                roles.values[index] = np.append(values, np.full(len(timeline.new.previous), np.nan))
                roles.labels.update({index: labels} if labels else {})
                roles.targets.extend([index] * wanted)
        elif reason and wanted:
            empty = (column.cells == "" if values is None else np.isnan(values))[timed]
            is_padding = empty.all() and column.name == f"column{index + 1}"
            if empty.any() and not is_padding:  # A separator at the end of each line makes one.
                roles.left[index] = int(empty.sum()), reason
    if not measured:
        names = ", ".join(repr(column.name) for column in table.columns[:10] if not column.in_index)
        raise InputError(
            f"No column of readings was found among {names}. Readings must be plain numbers, and "
            "a file's columns separated by , ; | a tab or spaces. If a column was taken for an id "
            f"or a time, name it in {table.option('columns')}."
        )
    return roles


def _numbers(column: Column, table: Table, settings: Settings, measured: bool) -> _Candidate:
    numbers = np.asarray(column.numbers)
    values = np.where(is_marked(numbers, marker_values(settings.missing)), np.nan, numbers)
    reason = None if measured else _not_a_measurement(column, table, settings.past_only)
    return _Candidate(values, [], reason)


def _text(
    column: Column,
    timeline: Timeline,
    settings: Settings,
    known: Mapping[str, list[str]],
    asked: bool,
) -> _Candidate:
    if column.numbers is None and not column.is_text:
        return _Candidate(None, [], None)
    values, labels = _states(column, timeline, settings, known.get(column.name, []), asked)
    if labels:
        return _Candidate(values, labels, None)
    return _Candidate(None, [], _why_text_stays(column))


def check_width(table: Table) -> None:
    if (count := sum(column.numbers is not None for column in table.columns)) > MAX_COLUMNS:
        raise InputError(
            f"The table has {count:,} columns of numbers, and the limit is {MAX_COLUMNS:,}. If "
            f"time runs across it, give {table.option('time', 'across')}. Otherwise split it."
        )


def _states(
    column: Column, timeline: Timeline, settings: Settings, known: list[str], asked: bool
) -> tuple[np.ndarray, list[str]]:
    """Text as places in a list of labels. There are no labels unless it is a state."""
    texts = [str(cell) for cell in column.cells] if column.numbers is not None else column.cells
    sample = {text.lower() for text in strided_sample(texts, 200) if not is_gap(text)}
    if len(sample) > MOST_STATES + 5 and not asked:
        return np.zeros(0), []
    codes, distinct = factorize(texts)
    declared = marker_words(settings.missing)
    # "None" may well be a category, where a type says what is missing.
    empty = (lambda text: not text) if column.categorical else is_gap
    labels = sorted(text for text in distinct if not empty(text) and text.lower() not in declared)
    if settings.past_only:  # In order of appearance, which later rows do not change.
        by_time = factorize(texts[np.argsort(timeline.clock.ticks, kind="stable")])[1]
        labels = [text for text in by_time if text in labels]
    gappy = len(labels) < len(distinct) or len(timeline.new.previous) > 0
    switch = {text.lower() for text in labels} in _SWITCHES
    few = column.categorical and len(labels) <= MOST_STATES and (gappy or settings.past_only)
    labels = list(dict.fromkeys([*known, *labels])) if asked or switch or few else []
    places = {text: place for place, text in enumerate(labels)}
    return np.array([places.get(text, np.nan) for text in distinct], float)[codes], labels


def _why_text_stays(column: Column) -> str | None:
    """Given only where fills may be expected: for categories, or for numbers such as "12 kg"."""
    if column.categorical:
        return f"more than {MOST_STATES} categories" if (column.cells != "").any() else "no values"
    sample = [text for text in strided_sample(column.cells, 50) if text]
    numeric = sum(bool(re.fullmatch(r"-?[\d.,]+ ?\D*", text)) for text in sample) > len(sample) / 2
    return "text" if numeric else None


def _not_a_measurement(column: Column, table: Table, by_header: bool) -> str | None:
    """`by_header` looks at no value, since any may be a later one."""
    name = "".join(name_words(column.name))
    values = np.asarray(column.numbers)
    rows = np.flatnonzero(np.isfinite(values))
    if not by_header and (values[rows] % 1).any():
        return None
    if headed_like_id(column.name) if by_header else named_like_id(column):
        return "an id"
    if name in CALENDAR_WORDS | TIME_WORDS:
        return "part of the time"
    if by_header:
        return "a counter" if name in _COUNTERS - {"no", "n", "counter"} else None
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
    table: Table, column: Column, values: np.ndarray, settings: Settings
) -> str | None:
    if (huge := np.abs(values) > 1e150).any():  # Their squares overflow.
        row = int(huge.argmax())
        return (
            f"Column {column.name!r} holds {values[row]} on {table.row_name(row)}. Correct it, or "
            f"give {table.option('missing', float(values[row]))} to fill it as a gap."
        )
    real = marker_values(settings.real)
    marker = likely_marker(np.where(is_marked(values, real), np.nan, values))
    if marker is None:
        return None
    rows, short = np.flatnonzero(values == marker), float(f"{marker:.7g}")
    shown = short if is_marked(values[rows[:1]], np.array([short])) else marker
    shown = int(shown) if shown % 1 == 0 and abs(shown) < 1e15 else shown
    return (
        f"Column {column.name!r} holds {shown} in {len(rows):,} of its cells, first on "
        f"{table.row_name(int(rows[0]))}, which looks like a marker for no reading. Give "
        f"{table.option('missing', shown)} to fill those cells, or {table.option('real', shown)} "
        "if it is a real value."
    )
