"""An result in words, for the terminal and for the report."""

import collections
import re
from typing import TYPE_CHECKING

import numpy as np

from tsjax.tables.check.scoring import ColumnCheck
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.report.wording import counted, figure, listed, percent, printable, span
from tsjax.tables.time.paces import DURATIONS

if TYPE_CHECKING:
    from tsjax.tables.result import FilledTable

_MOST_LINES = 80  # Of the table of errors, beyond which lengths of gap are left to the report.


def headline(result: FilledTable) -> str:
    if not (counts := list(result.fill_counts.values())):
        return (
            "Nothing was filled." if unfilled_notes(result) else "There are no empty cells to fill."
        )
    where = "" if result.plan.across else f" in {counted(len(counts), 'column')}"
    return f"Filled {counted(sum(counts), 'cell')}{where}."


def time_notes(result: FilledTable) -> list[str]:
    """How the rows were placed in time."""
    plan = result.plan
    table, (clock, ids, tracks, new) = plan.table, plan.timeline
    if plan.across:
        return [plan.across.describe()]
    axis = plan.axis
    notes = [f"{len(tracks):,} series, told apart by {' + '.join(axis.ids)}."] if ids else []
    if clock.unit == "row" or (
        not plan.saved_model and all(len(track.rows) == 1 for track in tracks)
    ):
        return [*notes, "No time column is used: rows are taken as evenly spaced."]
    step = re.sub(r"^1 (?=\D+$)", "", span(plan, 1)) if axis.tick else f"{axis.pace.step:.4g}"
    pace = "every" if all(track.regular for track in tracks) else "irregular, usually every"
    notes.insert(0, f"Time: {' + '.join(axis.time)}, {pace} {step}.")
    if absent := int(plan.absent.sum()):
        notes.append(
            f"Absent rows: {absent:,}, which count as elapsed time; the most, "
            f"{plan.absent.max():,}, precede {table.row_name(plan.rows[plan.absent.argmax()])}. "
            f"{table.option('insert_rows', True)} adds them."
        )
    if len(new.previous):
        notes.append(f"Inserted {counted(len(new.previous), 'absent row')}.")
    given = (clock.ticks[track.rows[track.rows < table.length]] for track in tracks)
    if repeats := sum(len(ticks) - len(np.unique(ticks)) for ticks in given):
        notes.append(f"Repeated times: {repeats:,}. Those rows are kept, and taken in their order.")
    return notes


def model_notes(result: FilledTable, *, advice: bool = True) -> list[str]:
    """The periods, kinds and relations that the fills follow."""
    if not result.fill_counts:
        return []
    plan, model = result.plan, result.decoders[-1].model
    periods = [_period(result, rows) for rows in model.periods]
    notes = [f"Periods: {listed(periods) or 'none found'}."]
    special: dict[str, list[str]] = {}
    averaged = []
    for index in result.fill_counts:
        name, kinds = plan.table.columns[index].name, result.kinds_by_series(index)
        series: dict[str, list[str]] = {}
        for own, kind in kinds.items():
            series.setdefault(kind.describe(), []).append(own)
        for described, own_names in series.items():
            some = listed(own_names) if len(own_names) <= 3 else f"{len(own_names):,} series"
            special.setdefault(described, []).append(name + f" ({some})" * (len(series) > 1))
        averaged += [name] * any(kind.fills_are_averages for kind in kinds.values())
    special.pop(Number().describe(), None)
    if special:
        found = "; ".join(f"{listed(names)}: {kind}" for kind, names in special.items())
        notes.append(f"Kinds: {found}." + f" {plan.table.option('kinds')} overrules." * advice)
    named = [one for one in model.relations if not isinstance(one, Order) or one.tight]
    if relations := [one.describe(model.columns) for one in named]:
        notes.append(f"Kept, as in every complete row: {listed(relations)}.")
    if averaged:
        notes.append(
            f"Fills of {listed(averaged)} are averages: right for totals, but too even to count "
            "zeros or peaks by. Draws are not."
        )
    return notes


def _period(result: FilledTable, rows: float) -> str:
    axis, text = result.plan.axis, counted(float(f"{rows:.5g}"), "row")
    for name in ("day", "week", "year") if axis.tick else ():
        if abs(rows / axis.rows(DURATIONS[name]) - 1) < 0.005:
            return f"a {name} ({text})"
    return text


def suspect_notes(result: FilledTable) -> list[str]:
    table, suspects = result.plan.table, result.suspects
    if not (count := sum(map(len, suspects.values()))):
        return []
    first = [(index, row) for index, rows in suspects.items() for row in rows[:3]][:3]
    cells = ", ".join(
        f"{table.columns[index].cells[row]} in {table.columns[index].name} on {table.row_name(row)}"
        for index, row in first
    )
    more = f" and {count - len(first):,} more, which the report lists" * (count > len(first))
    return [f"Suspect readings, kept but given little weight: {cells}{more}."]


def unfilled_notes(result: FilledTable) -> list[str]:
    """Everything that still has gaps, and why."""
    plan = result.plan
    table = plan.table
    by_reason = collections.defaultdict(list)
    for index, (gaps, reason) in plan.roles.skipped.items():
        if table.columns[index].numbers is not None and reason != "no values":
            reason += f"; name it in {table.option('columns')} to fill it"
        by_reason[reason].append(f"{table.columns[index].name} ({gaps:,})")
    for index, wanted in result.selection.to_fill.items():
        reasons, unseen = (
            dict(result.selection.excluded[index]),
            wanted & np.isnan(result.fills[index]),
        )
        if unseen.any():
            names = [track.name for track in plan.timeline.tracks if unseen[track.rows].any()]
            reasons["no values" + f" for {listed(names, 5)}" * any(names)] = int(unseen.sum())
        for reason, gaps in reasons.items():
            by_reason[reason].append(f"{table.columns[index].name} ({gaps:,})")
    notes = [f"Not filled ({reason}): {listed(own, 20)}." for reason, own in by_reason.items()]
    for column in (table.columns[index] for index in plan.roles.targets):
        if column.text_rows is not None and len(column.text_rows):
            row = column.text_rows[0]
            notes.append(
                f"Kept as text in {column.name}: {counted(len(column.text_rows), 'cell')}, first "
                f"{column.cells[row][:40]!r} on {table.row_name(row)}. If that marks a gap, give "
                f"it as {table.option('missing')}."
            )
    timeless = np.flatnonzero(np.isnan(plan.timeline.clock.ticks))
    numbers = (table.columns[index].numbers for index in plan.roles.values)
    read = [np.isfinite(own[timeless]) for own in numbers if own is not None]
    if read and len(rows := timeless[np.any(read, axis=0)]):
        count = counted(len(rows), "row")
        notes.append(f"Left as they are: {count} with no time, first {table.row_name(rows[0])}.")
    return notes


def check_headings(result: FilledTable) -> tuple[str, ...]:
    settings = result.plan.settings
    rivals = ("last value", "last cycle") if settings.past_only else ("line", "seasonal")
    return "filled", "error", *rivals, f"in {settings.level:.0%} interval", "tested on"


def check_legend(result: FilledTable) -> str:
    states = any(_is_state(result, index) for index in result.fill_counts)
    return (
        "Errors are root mean squares in the column's units"
        + " (for a state, the share wrong)" * states
        + ", on readings hidden like its gaps."
    )


def _is_state(result: FilledTable, index: int) -> bool:
    return all(kind.discrete for kind in result.kinds_by_series(index).values())


def check_cells(result: FilledTable, index: int, check: ColumnCheck) -> tuple[str, ...]:
    """The cells under `check_headings`."""
    errors = check.error, check.linear_error, check.seasonal_error
    shown = (percent(e**2) for e in errors) if _is_state(result, index) else map(figure, errors)
    return f"{check.filled:,}", *shown, percent(check.coverage), f"{check.cells:,}"


def untested_notes(result: FilledTable) -> list[str]:
    untested = []
    for index, check in result.checks_by_index.items():
        if lengths := [label for label, part in check.lengths.items() if not part.cells]:
            untested.append(f"{result.plan.table.columns[index].name} ({'; '.join(lengths)})")
    new = " that the model has not seen" * bool(result.plan.saved_model)
    note = f"Not tested, for too few readings{new}, so the error there is unknown: "
    return [f"{note}{listed(untested)}."] if untested else []


def _check_lines(result: FilledTable) -> list[str]:
    checks, rows = result.checks_by_index, [("column", *check_headings(result))]
    by_length = sum(1 + len(check.lengths) for check in checks.values()) <= _MOST_LINES
    for index, check in checks.items():
        name = printable(result.plan.table.columns[index].name)
        if len(check.lengths) == 1:
            name += f", {next(iter(check.lengths))}" * by_length
        rows.append((name, *check_cells(result, index, check)))
        for label, part in check.lengths.items() if by_length and len(check.lengths) > 1 else ():
            rows.append((f"  {label}", *check_cells(result, index, part)))
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)])
        for row in rows
    ]
    more = [] if by_length else ["The report gives them for each length of gap."]
    return ["", *lines, check_legend(result), *more, *untested_notes(result), ""]


def summarise(result: FilledTable, *, checked: bool = True) -> str:
    note = result.plan.table.note
    lines = [*[note] * bool(note), *time_notes(result), *model_notes(result), headline(result)]
    lines += _check_lines(result) if checked and result.fill_counts else []
    return "\n".join(
        map(printable, lines + suspect_notes(result) + unfilled_notes(result))
    ).rstrip()
