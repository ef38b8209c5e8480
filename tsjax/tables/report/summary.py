"""An outcome in words, for the terminal and for the report."""

import numpy as np

from tsjax.tables.estimate import ColumnFill, Outcome
from tsjax.tables.time.dates import DAY, HOUR, SECOND

CHECK_HEADINGS = ("column", "filled", "tsjax error", "linear error", "tested on")
CHECK_LEGEND = (
    "Errors are root mean squares, in the column's units, on readings hidden like its real gaps."
)
_UNITS = {"day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}


def printable(text: str) -> str:
    """Replaces control codes and undecodable bytes, which a terminal or a page would misread."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def headline(outcome: Outcome) -> str:
    counts = [count for column in outcome.columns.values() if (count := len(column.rows))]
    if not counts:
        return "Nothing was filled." if left_notes(outcome) else "There are no empty cells to fill."
    return f"Filled {counted(sum(counts), 'cell')} in {counted(len(counts), 'column')}."


def time_notes(outcome: Outcome) -> list[str]:
    """How the rows were placed in time."""
    table, (clock, ids, tracks, new) = outcome.table, outcome.plan.timeline

    def names(indices: tuple[int, ...] | list[int]) -> str:
        return " + ".join(table.columns[index].name for index in indices)

    notes = [f"{len(tracks):,} series, told apart by {names(ids)}."] if ids else []
    if clock.unit == "row" or all(len(track.rows) == 1 for track in tracks):
        return [*notes, "No time column is used: rows are taken as evenly spaced."]
    step = _describe_step(float(np.median([track.step for track in tracks])), clock.unit)
    pace = "every" if all(track.regular for track in tracks) else "irregular, usually every"
    notes.insert(0, f"Time: {names(clock.columns)}, {pace} {step}.")
    if absent := sum(int(track.absent.sum()) for track in tracks):
        worst = max(tracks, key=lambda track: track.absent.max())
        notes.append(
            f"Absent rows: {absent:,}, which count as elapsed time; the most, "
            f"{worst.absent.max():,}, precede {table.where(worst.rows[worst.absent.argmax()])}. "
            "--insert-rows adds them."
        )
    if len(new.near):
        notes.append(f"Inserted {counted(len(new.near), 'absent row')}.")
    given = (clock.ticks[track.rows[track.rows < table.length]] for track in tracks)
    if repeats := sum(len(ticks) - len(np.unique(ticks)) for ticks in given):
        notes.append(f"Repeated times: {repeats:,}. Those rows are kept, and taken in their order.")
    return notes


def _describe_step(step: float, unit: str) -> str:
    if unit == "microsecond":
        unit = next((name for name, size in _UNITS.items() if step >= size), "second")
        step /= _UNITS[unit]
    return f"{step:.4g}" if unit == "number" else counted(float(f"{step:.4g}"), unit)


def left_notes(outcome: Outcome) -> list[str]:
    """Everything that still has gaps, and why."""
    table, plan = outcome.table, outcome.plan
    by_reason: dict[str, list[str]] = {}
    for index, (gaps, reason) in plan.left.items():
        advice = "" if reason in ("no values", "text") else "; name it in --columns to fill it"
        by_reason.setdefault(reason + advice, []).append(f"{table.columns[index].name} ({gaps:,})")
    for index, result in outcome.columns.items():
        for reason, gaps in result.left.items():
            by_reason.setdefault(reason, []).append(f"{table.columns[index].name} ({gaps:,})")
    notes = [f"Not filled ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
    for column in (table.columns[index] for index in plan.targets):
        if column.words is not None and len(column.words):
            row = column.words[0]
            notes.append(
                f"Kept as text in {column.name}: {counted(len(column.words), 'cell')}, first "
                f"{column.cells[row][:40]!r} on {table.where(row)}. If that marks a gap, give it "
                "as --missing."
            )
    timeless = np.isnan(plan.timeline.clock.ticks)
    read = np.any([np.isfinite(np.asarray(table.columns[i].numbers)) for i in plan.values], axis=0)
    if len(rows := np.flatnonzero(timeless & read)):
        notes.append(f"Left as they are: {counted(len(rows), 'row')} with no time, first "
                     f"{table.where(rows[0])}.")  # fmt: skip
    return notes


def check_row(name: str, column: ColumnFill) -> tuple[str, ...]:
    cells, *errors = column.check
    shown = [f"{float(f'{error:.3g}'):g}" if cells else "-" for error in errors]
    return (printable(name), f"{len(column.rows):,}", *shown, f"{cells:,}")


def check_rows(outcome: Outcome) -> dict[int, tuple[str, ...]]:
    """The cells of the table headed `CHECK_HEADINGS`, for each column that got fills."""
    return {
        index: check_row(outcome.table.columns[index].name, column)
        for index, column in outcome.columns.items()
        if len(column.rows)
    }


def summarise(outcome: Outcome) -> str:
    lines = [*time_notes(outcome), headline(outcome)]
    if rows := list(check_rows(outcome).values()):
        rows.insert(0, CHECK_HEADINGS)
        first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
        aligned = ("  ".join([r[0].ljust(first), *map(str.rjust, r[1:], widths)]) for r in rows)
        lines += ["", *aligned, CHECK_LEGEND, ""]
    return "\n".join(map(printable, lines + left_notes(outcome))).rstrip()
