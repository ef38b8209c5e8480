"""The report's tables, each as rows of text under a row of headings."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.fill.decoding import central_interval
from tsjax.tables.report import summary
from tsjax.tables.report.wording import (
    amount,
    duration_of_rows,
    figure,
    listed,
    local_ticks,
    percent,
    time_labels,
)
from tsjax.tables.result import FilledTable

Rows = list[tuple[str, ...]]
MAX_LISTED_ROWS = 1000
_DRAWS = 39  # The fewest whose extremes make a 95% interval.
_MAX_CELLS_FOR_DRAWS = 1_000_000


def overview(result: FilledTable) -> Rows:
    """Returns for each column with gaps how much is missing, and how much of that was filled."""
    plan = result.plan
    rows: Rows = [("Column", "Missing", "Share", "Filled", "Left empty", "Longest gap", "Kind")]

    def counts(index: int, missing: int) -> tuple[str, ...]:
        filled = result.fill_counts.get(index, 0)
        share = percent(missing / len(plan.rows))
        name = result.column_name(index)
        return name, f"{missing:,}", share, f"{filled:,}", f"{missing - filled:,}"

    for index in plan.roles.targets:
        empty = plan.fillable_rows(index)
        if empty.any():
            longest = duration_of_rows(plan, plan.gaps(empty).length.max())
            kinds = result.kinds_by_series(index).values() if index in result.fill_counts else ()
            descriptions = list(dict.fromkeys(kind.describe() for kind in kinds))
            rows.append((*counts(index, int(empty.sum())), longest, listed(descriptions, 3)))
    for index, (missing, reason) in plan.roles.skipped.items():
        rows.append((*counts(index, missing), "", reason))
    return rows


def totals(result: FilledTable) -> Rows:
    """Returns sums and means before and after filling, for the columns that can be summed."""
    level = result.plan.settings.level
    indices = [
        index
        for index in result.fill_counts
        if all(kind.has_total for kind in result.kinds_by_series(index).values())
    ]
    drawn = _drawn_sums(result, indices)
    interval_heading = f"{level:.0%} interval"
    rows: Rows = [
        ("Column", "Total before", "Total after", interval_heading, "Mean before", "Mean after")
    ]
    for index in indices:
        readings = result.plan.roles.values[index]
        added = np.nansum(result.fills[index])
        before = np.nansum(readings)
        count = (~np.isnan(readings)).sum()
        interval = "-"
        if drawn:
            low, high = central_interval(drawn[index], level)
            interval = f"{amount(before + min(low, added))} to {amount(before + max(high, added))}"
        sums = amount(before), amount(before + added)
        mean_after = (before + added) / (count + result.fill_counts[index])
        means = figure(before / count, 4), figure(mean_after, 4)
        rows.append((result.column_name(index), *sums, interval, *means))
    return rows


def _drawn_sums(result: FilledTable, indices: list[int]) -> dict[int, list[float]]:
    """Returns each column's sum of fills in each draw, or nothing if that would take too long."""
    plan = result.plan
    too_large = len(plan.rows) * len(plan.specs) > _MAX_CELLS_FOR_DRAWS
    if not indices or too_large or plan.settings.level > 0.95:
        return {}
    sums: dict[int, list[float]] = {index: [] for index in indices}
    for draw in result.draw_values(_DRAWS, plan.settings.seed):
        for index in indices:
            sums[index].append(np.nansum(draw[index]))
    return sums


def by_series(result: FilledTable, index: int) -> Rows:
    """Returns one column's count of fills and totals in each series that got any."""
    plan = result.plan
    kinds = result.kinds_by_series(index)
    rows: Rows = [("Series", "Filled", "Share", "Total before", "Total after", "Kind")]
    for track in plan.timeline.tracks:
        readings = plan.roles.values[index][track.rows]
        fills = result.fills[index][track.rows]
        if count := int((~np.isnan(fills)).sum()):
            kind = kinds[track.name]
            before = np.nansum(readings)
            sums = (before, before + np.nansum(fills)) if kind.has_total else (np.nan, np.nan)
            share = percent(count / len(track.rows))
            rows.append(
                (track.name, f"{count:,}", share, *(amount(s) for s in sums), kind.describe())
            )
    return rows


def errors(result: FilledTable, index: int) -> Rows:
    """Returns one column's check for each length of gap, and for all of them."""
    check = result.checks_by_index[index]
    parts = check.lengths | ({"All": check} if len(check.lengths) > 1 else {})
    rows: Rows = [("Gaps of", *map(str.capitalize, summary.check_headings(result)))]
    for label, part in parts.items():
        rows.append((label, *summary.check_cells(result, index, part)))
    return rows


class _ListedGap(NamedTuple):
    """A gap in one or more columns."""

    length: int
    series: int
    first_tick: float
    last_tick: float
    status: str


def gaps(result: FilledTable) -> tuple[Rows, int]:
    """Returns the longest gaps, each once with all its columns, and how many there are in all."""
    plan = result.plan
    columns = _columns_by_gap(result)
    longest = sorted(columns, key=lambda gap: (-gap.length, gap))[:MAX_LISTED_ROWS]
    starts = time_labels(plan, np.array([gap.first_tick for gap in longest]))
    ends = time_labels(plan, np.array([gap.last_tick for gap in longest]))
    rows: Rows = [("Series", "From", "To", "Duration", "Columns", "Status")]
    for gap, start, end in zip(longest, starts, ends, strict=True):
        series = plan.timeline.tracks[gap.series].name
        duration = duration_of_rows(plan, gap.length)
        rows.append((series, start, end, duration, listed(columns[gap], 4), gap.status))
    if len(plan.timeline.tracks) == 1:
        rows = [row[1:] for row in rows]
    return rows, len(columns)


def _columns_by_gap(result: FilledTable) -> dict[_ListedGap, list[str]]:
    """Returns the names of the columns that have each gap. Absent rows are a gap in "all"."""
    plan = result.plan
    ticks = local_ticks(plan)[plan.rows]
    step = plan.time_layout.frequency.step
    columns: dict[_ListedGap, list[str]] = {}
    for index in plan.roles.targets:
        runs = plan.gaps(plan.fillable_rows(index))
        # Rows that are absent at either side belong to the gap.
        first = ticks[runs.start] - plan.absent[runs.start] * step
        last = ticks[runs.stop - 1] + np.append(plan.absent, 0)[runs.stop] * step
        unfilled = np.isnan(result.fills[index][plan.rows[runs.start]])
        fields = runs.length, runs.series, first, last, np.where(unfilled, "left empty", "filled")
        for gap in map(_ListedGap, *(field.tolist() for field in fields), strict=True):
            columns.setdefault(gap, []).append(result.column_name(index))
    for at in np.flatnonzero(plan.absent).tolist():
        series = int(np.searchsorted(plan.series_starts, at, "right") - 1)
        first, last = ticks[at - 1] + step, ticks[at] - step
        columns[_ListedGap(int(plan.absent[at]), series, first, last, "rows absent")] = ["all"]
    return columns


def suspects(result: FilledTable) -> Rows:
    """Returns the suspect readings, with their times and their places in the table."""
    plan = result.plan
    table = plan.table
    ticks = local_ticks(plan)
    cells = [(index, row) for index, rows in result.suspects.items() for row in rows]
    cells = cells[:MAX_LISTED_ROWS]
    times = time_labels(plan, ticks[[row for _, row in cells]])
    rows: Rows = [("Column", "Time", "Reading", "Place")]
    for (index, row), time in zip(cells, times, strict=True):
        column = table.columns[index]
        rows.append((column.name, time, str(column.cells[row]), table.row_name(row)))
    return rows
