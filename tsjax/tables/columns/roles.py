"""What to do with each column: fill it, only learn from it, or leave it alone."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.state import MAX_STATES
from tsjax.tables.columns.markers import is_marked, likely_marker, marker_values, marker_words
from tsjax.tables.numbers import is_gap
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, factorize, name_words, strided_sample
from tsjax.tables.time.date_fields import CALENDAR_WORDS, TIME_WORDS
from tsjax.tables.time.ids import headed_like_id, named_like_id
from tsjax.tables.time.timeline import Timeline

_COUNTER_NAMES = {"no", "nr", "n", "#", "num", "number", "index", "idx", "row", "counter", "seq"}
_COUNTER_NAMES |= {"record", "sample", "unnamed0", "rownames", "rowno", "rownumber", "recordnumber"}
_AMBIGUOUS_COUNTER_NAMES = {"no", "n", "counter"}  # These may also be readings, as NO gas is.
_BOOLEAN_LABELS = [{"true", "false"}, {"yes", "no"}, {"on", "off"}, {"y", "n"}, {"open", "closed"}]
_MIN_SHARE_READ = 0.2  # A column with fewer readings is filled only on request.
_MAX_MAGNITUDE = 1e150  # The squares of larger numbers overflow.


class Roles(NamedTuple):
    """The columns' roles. Each column is known by its index in the table."""

    values: dict[int, np.ndarray]  # The readings of those to learn from, inserted rows included.
    labels: dict[int, list[str]]  # For those of them that hold text: `values` are indices in these.
    targets: list[int]  # Those of them to fill.
    skipped: dict[int, tuple[int, str]]  # Other columns with gaps: how many, and why they stay.


class _Verdict(NamedTuple):
    """One column's values, and any reason not to use them."""

    values: np.ndarray | None = None  # None for times, ids, and text that is not a state.
    labels: Sequence[str] = ()
    skip_reason: str | None = None  # None if it is used, or if nobody expects fills in it.
    is_measurement: bool = False  # It may be one, and still be too empty to use.


def find_roles(
    table: Table, timeline: Timeline, settings: Settings, saved_labels: Mapping[str, list[str]]
) -> Roles:
    """Returns each column's role. `saved_labels` has the labels of a saved model's columns."""
    named = table.find(settings.columns)
    timed = np.isfinite(timeline.clock.ticks)
    verdicts = _judge_columns(table, timeline, settings, saved_labels)
    if not any(verdict.is_measurement for verdict in verdicts):
        names = ", ".join(repr(column.name) for column in table.columns[:10] if not column.in_index)
        raise InputError(
            f"No column of readings was found among {names}. Readings must be plain numbers, and "
            "a file's columns separated by , ; | a tab or spaces. If a column was taken for an id "
            f"or a time, name it in {table.option('columns')}."
        )

    roles = Roles(values={}, labels={}, targets=[], skipped={})
    inserted_rows = np.full(len(timeline.new.previous), np.nan)
    for index, (values, labels, skip_reason, _) in enumerate(verdicts):
        column = table.columns[index]
        wanted = index in named or not named
        if skip_reason:
            if wanted and (gaps := _count_gaps(column, index, values, timed)):
                roles.skipped[index] = gaps, skip_reason
        elif values is not None:
            if problem := _bad_value_message(table, column, values, settings):
                # With past_only, dropping the column would let a later row change earlier fills.
                if wanted or settings.past_only:
                    raise InputError(problem)
                continue
            roles.values[index] = np.append(values, inserted_rows)
            if labels:
                roles.labels[index] = list(labels)
            if wanted:
                roles.targets.append(index)
    return roles


def _judge_columns(
    table: Table, timeline: Timeline, settings: Settings, saved_labels: Mapping[str, list[str]]
) -> list[_Verdict]:
    """Returns the verdict on each column. One that the user or a saved model asks for is used."""
    named = table.find(settings.columns)
    timed = np.isfinite(timeline.clock.ticks)
    with_kind = {str(name).casefold() for name in settings.kinds}
    numeric_columns = sum(column.numbers is not None for column in table.columns)
    all_measured = table.only_readings or numeric_columns == 1
    verdicts = []
    for index, column in enumerate(table.columns):
        has_kind = column.name in saved_labels or column.name.casefold() in with_kind
        requested = has_kind or index in named
        if column.in_index or index in (*timeline.clock.columns, *timeline.ids):
            verdict = _Verdict()
        elif column.numbers is None or saved_labels.get(column.name):
            known = saved_labels.get(column.name, [])
            verdict = _judge_text(column, timeline, settings, known, is_state=has_kind)
        else:
            verdict = _judge_numbers(column, table, settings, measured=requested or all_measured)
        if verdict.values is None and index in named:
            raise InputError(f"Column {column.name!r} holds text, times or ids, not readings.")

        if verdict.values is not None and verdict.is_measurement:
            verdict.values[~timed] = np.nan
            if not (requested or verdict.labels or settings.past_only):
                verdict = verdict._replace(skip_reason=_why_too_empty(verdict.values[timed]))
        verdicts.append(verdict)
    return verdicts


def _judge_numbers(column: Column, table: Table, settings: Settings, *, measured: bool) -> _Verdict:
    """Returns a column's numbers without its markers. `measured` vouches that they are readings."""
    numbers = np.asarray(column.numbers)
    values = np.where(is_marked(numbers, marker_values(settings.missing)), np.nan, numbers)
    reason = None if measured else _why_no_measurement(column, table, by_header=settings.past_only)
    return _Verdict(values, skip_reason=reason, is_measurement=not reason)


def _judge_text(
    column: Column, timeline: Timeline, settings: Settings, known: list[str], *, is_state: bool
) -> _Verdict:
    """Returns a column's texts as indices into its labels, if it is a state.

    It is one if `is_state` says so, if it holds a pair such as yes and no, or if its type is
    categorical and it has few categories and some gaps. The `known` labels keep their indices.
    """
    if column.numbers is None and not column.is_text:
        return _Verdict()
    # A saved model may know as text a column whose few new cells all look like numbers.
    texts = column.cells if column.numbers is None else [str(cell) for cell in column.cells]
    sample = {text.lower() for text in strided_sample(texts, 200) if not is_gap(text)}
    if len(sample) > MAX_STATES + 5 and not is_state:  # Spares reading every cell of free text.
        return _Verdict(skip_reason=_why_text_stays(column))

    codes, distinct = factorize(texts)
    labels = _labels_among(distinct, column, settings)
    if settings.past_only:  # Go by first appearance, which later rows cannot change.
        in_time_order = factorize(texts[np.argsort(timeline.clock.ticks, kind="stable")])[1]
        labels = [text for text in in_time_order if text in labels]
    may_have_gaps = len(labels) < len(distinct) or len(timeline.new.previous) or settings.past_only
    is_boolean = {text.lower() for text in labels} in _BOOLEAN_LABELS
    is_category = column.categorical and len(labels) <= MAX_STATES and may_have_gaps
    labels = list(dict.fromkeys([*known, *labels]))
    if not labels or not (is_state or is_boolean or is_category):
        return _Verdict(skip_reason=_why_text_stays(column))

    index_of = {text: index for index, text in enumerate(labels)}
    values = np.array([index_of.get(text, np.nan) for text in distinct], float)[codes]
    return _Verdict(values, labels, is_measurement=True)


def _labels_among(texts: list[str], column: Column, settings: Settings) -> list[str]:
    """Returns the texts that do not stand for a gap, sorted."""
    markers = marker_words(settings.missing)
    labels = [text for text in texts if text.lower() not in markers]
    if column.categorical:  # Its type says what is missing, so "None" is a category.
        return sorted(text for text in labels if text)
    return sorted(text for text in labels if not is_gap(text))


def _why_text_stays(column: Column) -> str | None:
    """Returns a reason for categories and for texts like "12 kg", where fills may be expected."""
    if column.categorical:
        return f"more than {MAX_STATES} categories" if (column.cells != "").any() else "no values"
    sample = [text for text in strided_sample(column.cells, 50) if text]
    numbers_with_units = [text for text in sample if re.fullmatch(r"-?[\d.,]+ ?\D*", text)]
    return "text" if len(numbers_with_units) > len(sample) / 2 else None


def _why_no_measurement(column: Column, table: Table, *, by_header: bool) -> str | None:
    """Returns "an id", "part of the time" or "a counter", or None for a column of readings.

    With `by_header` no value is looked at, so that later rows cannot change the answer.
    """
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
        return "a counter" if name in _COUNTER_NAMES - _AMBIGUOUS_COUNTER_NAMES else None
    steps = np.diff(values[rows]) / np.diff(rows)
    counts_by_one = len(steps) > 0 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8
    like_row_numbers = column is table.columns[0] and len(rows) == len(values) > 10
    return "a counter" if counts_by_one and (name in _COUNTER_NAMES or like_row_numbers) else None


def _why_too_empty(values: np.ndarray) -> str | None:
    """Returns why a column's empty cells are probably not lost readings, or None."""
    observed = values[~np.isnan(values)]
    if not len(observed):
        return "no values"
    if len(observed) < _MIN_SHARE_READ * len(values):
        return "mostly empty"
    if (observed == 1).all() and len(values) - len(observed) > 5:
        return "an event flag"
    return None


def _count_gaps(column: Column, index: int, values: np.ndarray | None, timed: np.ndarray) -> int:
    """Returns how many of a column's cells are empty in the `timed` rows."""
    empty = (column.cells == "" if values is None else np.isnan(values))[timed]
    # A separator at the end of each line makes a nameless empty column, which is not worth a note.
    is_padding = empty.all() and column.name == f"column{index + 1}"
    return 0 if is_padding else int(empty.sum())


def _bad_value_message(
    table: Table, column: Column, values: np.ndarray, settings: Settings
) -> str | None:
    """Returns the error message for a huge value or a likely marker, or None if there is none."""
    if (huge := np.abs(values) > _MAX_MAGNITUDE).any():
        row = int(huge.argmax())
        return (
            f"Column {column.name!r} holds {values[row]} on {table.row_name(row)}. Correct it, or "
            f"give {table.option('missing', float(values[row]))} to fill it as a gap."
        )
    declared_real = is_marked(values, marker_values(settings.real))
    marker = likely_marker(np.where(declared_real, np.nan, values))
    if marker is None:
        return None
    rows = np.flatnonzero(values == marker)
    shown = _as_typed(marker)
    return (
        f"Column {column.name!r} holds {shown} in {len(rows):,} of its cells, first on "
        f"{table.row_name(int(rows[0]))}, which looks like a marker for no reading. Give "
        f"{table.option('missing', shown)} to fill those cells, or {table.option('real', shown)} "
        "if it is a real value."
    )


def _as_typed(marker: float) -> float:
    """Returns a marker as a user would type it: with no float32 noise, and -200 for -200.0."""
    short = float(f"{marker:.7g}")
    if is_marked(np.array([marker]), np.array([short])):
        marker = short
    return int(marker) if marker % 1 == 0 and abs(marker) < 1e15 else marker
