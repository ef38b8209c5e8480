"""The summary of a filled table. Functions named `..._notes` return its lines, a sentence each."""

import collections
import re
from typing import TYPE_CHECKING

import numpy as np

from tsjax.tables.check.scoring import ColumnCheck
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.plan import Plan
from tsjax.tables.report.wording import (
    counted,
    duration_of_rows,
    figure,
    listed,
    percent,
    printable,
)
from tsjax.tables.time.frequency import DURATIONS

if TYPE_CHECKING:  # That module imports this one.
    from tsjax.tables.result import FilledTable

_MAX_CHECK_LINES = 80  # Beyond this, the errors by length of gap are left to the report.


def headline(result: FilledTable) -> str:
    """Returns the sentence that says how many cells were filled."""
    if not (counts := list(result.fill_counts.values())):
        return (
            "Nothing was filled." if unfilled_notes(result) else "There are no empty cells to fill."
        )
    where = "" if result.plan.wide else f" in {counted(len(counts), 'column')}"
    return f"Filled {counted(sum(counts), 'cell')}{where}."


def time_notes(result: FilledTable) -> list[str]:
    """Returns how the rows were placed in time, and which times are absent or repeated."""
    plan = result.plan
    table = plan.table
    time_layout = plan.time_layout
    clock = plan.timeline.clock
    tracks = plan.timeline.tracks
    if plan.wide:
        return [plan.wide.describe()]
    notes = []
    if time_layout.ids:
        notes.append(f"{len(tracks):,} series, told apart by {' + '.join(time_layout.ids)}.")
    step_unknown = not plan.saved_model and all(len(track.rows) == 1 for track in tracks)
    if clock.unit == "row" or step_unknown:
        return [*notes, "No time column is used: rows are taken as evenly spaced."]
    if time_layout.microseconds_per_unit:
        step = re.sub(r"^1 (?=\D+$)", "", duration_of_rows(plan, 1))  # "hour", not "1 hour".
    else:
        step = f"{time_layout.frequency.step:.4g}"
    every = "every" if all(track.regular for track in tracks) else "irregular, usually every"
    notes.insert(0, f"Time: {' + '.join(time_layout.time)}, {every} {step}.")
    if absent := int(plan.absent.sum()):
        notes.append(
            f"Absent rows: {absent:,}, which count as elapsed time; the most, "
            f"{plan.absent.max():,}, precede {table.row_name(plan.rows[plan.absent.argmax()])}. "
            f"{table.option('insert_rows', True)} adds them."
        )
    if inserted := plan.row_count - table.length:
        notes.append(f"Inserted {counted(inserted, 'absent row')}.")
    given = (clock.ticks[track.rows[track.rows < table.length]] for track in tracks)
    if repeats := sum(len(ticks) - len(np.unique(ticks)) for ticks in given):
        notes.append(f"Repeated times: {repeats:,}. Those rows are kept, and taken in their order.")
    return notes


def model_notes(result: FilledTable, *, advice: bool = True) -> list[str]:
    """Returns the periods, kinds and relations that the fills follow. `advice` names an option."""
    if not result.fill_counts:
        return []
    model = result.decoders[-1].model
    periods = [_period(result, rows) for rows in model.periods]
    notes = [f"Periods: {listed(periods) or 'none found'}."]
    if special := _columns_by_special_kind(result):
        found = "; ".join(f"{listed(names)}: {kind}" for kind, names in special.items())
        hint = f" {result.plan.table.option('kinds')} overrules." if advice else ""
        notes.append(f"Kinds: {found}.{hint}")
    notable = [rule for rule in model.relations if not isinstance(rule, Order) or rule.tight]
    if relations := [rule.describe(model.columns) for rule in notable]:
        notes.append(f"Kept, as in every complete row: {listed(relations)}.")
    averaged = [
        result.column_name(index)
        for index in result.fill_counts
        if any(kind.fills_are_averages for kind in result.kinds_by_series(index).values())
    ]
    if averaged:
        notes.append(
            f"Fills of {listed(averaged)} are averages: right for totals, but too even to count "
            "zeros or peaks by. Draws are not."
        )
    return notes


def _columns_by_special_kind(result: FilledTable) -> dict[str, list[str]]:
    """Returns the filled columns under each kind but a number, with the series if they differ."""
    columns = collections.defaultdict(list)
    for index in result.fill_counts:
        series_by_kind = collections.defaultdict(list)
        for series, kind in result.kinds_by_series(index).items():
            series_by_kind[kind.describe()].append(series)
        for description, names in series_by_kind.items():
            label = result.column_name(index)
            if len(series_by_kind) > 1:
                label += f" ({listed(names)})" if len(names) <= 3 else f" ({len(names):,} series)"
            columns[description].append(label)
    columns.pop(Number().describe(), None)
    return columns


def _period(result: FilledTable, rows: float) -> str:
    """Returns a period in words, such as "a week (168 rows)"."""
    time_layout = result.plan.time_layout
    text = counted(float(f"{rows:.5g}"), "row")
    for name in ("day", "week", "year") if time_layout.microseconds_per_unit else ():
        if abs(rows / time_layout.duration_in_rows(DURATIONS[name]) - 1) < 0.005:
            return f"a {name} ({text})"
    return text


def suspect_notes(result: FilledTable) -> list[str]:
    """Returns a note with the first few suspect readings, if there are any."""
    table = result.plan.table
    suspects = result.suspects
    if not (count := sum(map(len, suspects.values()))):
        return []
    first = [(index, row) for index, rows in suspects.items() for row in rows[:3]][:3]
    cells = ", ".join(
        f"{table.columns[index].cells[row]} in {table.columns[index].name} on {table.row_name(row)}"
        for index, row in first
    )
    more = f" and {count - len(first):,} more, which the report lists" if count > len(first) else ""
    return [f"Suspect readings, kept but given little weight: {cells}{more}."]


def unfilled_notes(result: FilledTable) -> list[str]:
    """Returns everything that still has gaps or could not take its whole fill, and why."""
    notes = [
        f"Not filled ({reason}): {listed(columns, 20)}."
        for reason, columns in _unfilled_by_reason(result).items()
    ]
    columns = result.plan.table.columns
    limits = [*columns[index].limits_passed(fills) for index, fills in result.fills.items()]
    notes += limit_notes(limits)
    return notes + _text_cell_notes(result.plan) + _timeless_row_notes(result.plan)


def limit_notes(limits: list[str]) -> list[str]:
    """Returns a note if fills were too large or too small for the types of their columns."""
    return [f"Fills stop at the limit of the column's type: {listed(limits)}."] if limits else []


def _unfilled_by_reason(result: FilledTable) -> dict[str, list[str]]:
    """Returns for each reason the columns in which it leaves gaps, such as "rain (12)"."""
    plan = result.plan
    table = result.plan.table
    by_reason = collections.defaultdict(list)
    for index, (count, reason) in plan.roles.skipped.items():
        if table.columns[index].numbers is not None and reason != "no values":
            reason += f"; name it in {table.option('columns')} to fill it"
        by_reason[reason].append(f"{result.column_name(index)} ({count:,})")
    for index, to_fill in result.selection.to_fill.items():
        counts = dict(result.selection.excluded[index])
        if (unfilled := to_fill & np.isnan(result.fills[index])).any():
            names = [track.name for track in plan.timeline.tracks if unfilled[track.rows].any()]
            reason = f"no values for {listed(names, 5)}" if any(names) else "no values"
            counts[reason] = int(unfilled.sum())
        for reason, count in counts.items():
            by_reason[reason].append(f"{result.column_name(index)} ({count:,})")
    return by_reason


def _text_cell_notes(plan: Plan) -> list[str]:
    """Returns a note for each column of numbers in which some cells hold text, such as "<0.5"."""
    table = plan.table
    notes = []
    for column in (table.columns[index] for index in plan.roles.targets):
        if column.text_rows is not None and len(column.text_rows):
            row = column.text_rows[0]
            notes.append(
                f"Kept as text in {column.name}: {counted(len(column.text_rows), 'cell')}, first "
                f"{column.cells[row][:40]!r} on {table.row_name(row)}. If that marks a gap, give "
                f"it as {table.option('missing')}."
            )
    return notes


def _timeless_row_notes(plan: Plan) -> list[str]:
    """Returns a note if some rows have readings but no time."""
    timeless = np.flatnonzero(np.isnan(plan.timeline.clock.ticks))
    has_reading = np.zeros(len(timeless), bool)
    for index in plan.roles.values:
        if (numbers := plan.table.columns[index].numbers) is not None:
            has_reading |= np.isfinite(numbers[timeless])
    if not len(rows := timeless[has_reading]):
        return []
    first = plan.table.row_name(int(rows[0]))
    return [f"Left as they are: {counted(len(rows), 'row')} with no time, first {first}."]


def check_headings(result: FilledTable) -> tuple[str, ...]:
    """Returns the headings of the table of errors."""
    settings = result.plan.settings
    baselines = ("last value", "last cycle") if settings.past_only else ("line", "seasonal")
    return "filled", "error", *baselines, f"in {settings.level:.0%} interval", "tested on"


def check_legend(result: FilledTable) -> str:
    """Returns the sentence that says what the check's errors are."""
    has_state = any(_is_state(result, index) for index in result.fill_counts)
    aside = " (for a state, the share wrong)" if has_state else ""
    errors = f"Errors are root mean squares in the column's units{aside}"
    return f"{errors}, on readings hidden like its gaps."


def _is_state(result: FilledTable, index: int) -> bool:
    """Returns whether a column is discrete in every series."""
    return all(kind.discrete for kind in result.kinds_by_series(index).values())


def check_cells(result: FilledTable, index: int, check: ColumnCheck) -> tuple[str, ...]:
    """Returns one row of the table of errors, in the order of `check_headings`."""
    errors = check.error, check.linear_error, check.seasonal_error
    shown = (percent(e**2) for e in errors) if _is_state(result, index) else map(figure, errors)
    return f"{check.filled:,}", *shown, percent(check.coverage), f"{check.cells:,}"


def untested_notes(result: FilledTable) -> list[str]:
    """Returns a note with the lengths of gap for which no reading could be hidden."""
    untested = []
    for index, check in result.checks_by_index.items():
        if lengths := [label for label, part in check.lengths.items() if not part.cells]:
            untested.append(f"{result.column_name(index)} ({'; '.join(lengths)})")
    new = " that the model has not seen" if result.plan.saved_model else ""
    note = f"Not tested, for too few readings{new}, so the error there is unknown: "
    return [f"{note}{listed(untested)}."] if untested else []


def _check_lines(result: FilledTable) -> list[str]:
    """Returns the table of errors, with a row for each length of gap if there is room."""
    checks = result.checks_by_index
    rows = [("column", *check_headings(result))]
    by_length = sum(1 + len(check.lengths) for check in checks.values()) <= _MAX_CHECK_LINES
    for index, check in checks.items():
        name = printable(result.column_name(index))
        if by_length and len(check.lengths) == 1:
            name += f", {next(iter(check.lengths))}"
        rows.append((name, *check_cells(result, index, check)))
        if by_length and len(check.lengths) > 1:
            for label, part in check.lengths.items():
                rows.append((f"  {label}", *check_cells(result, index, part)))
    more = [] if by_length else ["The report gives them for each length of gap."]
    return ["", *_aligned(rows), check_legend(result), *more, *untested_notes(result), ""]


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """Returns rows as lines, with the first column aligned left and the others right."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)])
        for row in rows
    ]


def summarise(result: FilledTable, *, checked: bool = True) -> str:
    """Returns the whole summary. Without `checked` it leaves out the errors, which take time."""
    lines = [result.plan.table.note] if result.plan.table.note else []
    lines += [*time_notes(result), *model_notes(result), headline(result)]
    if checked and result.fill_counts:
        lines += _check_lines(result)
    lines += [*suspect_notes(result), *unfilled_notes(result)]
    return "\n".join(map(printable, lines)).rstrip()
