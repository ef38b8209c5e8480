"""The report's tables, each as rows of text under a row of headings."""

import numpy as np

from tsjax.tables.report import summary
from tsjax.tables.report.wording import amount, figure, listed, local_ticks, moments, percent, span
from tsjax.tables.result import FilledTable

Rows = list[tuple[str, ...]]
MOST_ROWS = 1000
_DRAWS = 39
_MOST_CELLS_FOR_DRAWS = 1_000_000


def _name(outcome: FilledTable, index: int) -> str:
    return outcome.plan.table.columns[index].name


def overview(outcome: FilledTable) -> Rows:
    """For each column with gaps: how much is missing, and how well it can be filled."""
    plan = outcome.plan
    rows: Rows = [("Column", "Missing", "Share", "Filled", "Left empty", "Longest gap", "Kind")]
    for index in plan.roles.targets:
        if missing := int((empty := plan.open_cells(index)).sum()):
            filled = outcome.counts.get(index, 0)
            kinds = summary.kinds_of(outcome, index).values() if filled else ()
            rows.append(
                (
                    *(_name(outcome, index), f"{missing:,}", percent(missing / len(plan.rows))),
                    *(f"{filled:,}", f"{missing - filled:,}"),
                    span(plan, plan.gaps(empty).length.max()),
                    listed(list(dict.fromkeys(kind.describe() for kind in kinds)), 3),
                )
            )
    for index, (missing, reason) in plan.roles.left.items():
        share = percent(missing / len(plan.rows))
        rows.append((_name(outcome, index), f"{missing:,}", share, "0", f"{missing:,}", "", reason))
    return rows


def _adds_up(outcome: FilledTable, index: int) -> bool:
    return all(kind.adds_up for kind in summary.kinds_of(outcome, index).values())


def totals(outcome: FilledTable) -> Rows:
    """Sums and means before and after, for the columns in which they mean something."""
    plan, level = outcome.plan, outcome.plan.settings.level
    columns = [index for index in outcome.counts if _adds_up(outcome, index)]
    drawn = []
    if columns and len(plan.rows) * len(plan.rules) <= _MOST_CELLS_FOR_DRAWS and level <= 0.95:
        draws = outcome.draw_values(_DRAWS, plan.settings.seed)
        drawn = [[np.nansum(draw[index]) for index in columns] for draw in draws]
    shares = (1 - level) / 2, (1 + level) / 2
    rows: Rows = [("Column", "Total before", "Total after", f"{level:.0%} interval")]
    rows[0] += ("Mean before", "Mean after")
    for place, index in enumerate(columns):
        readings, added = plan.roles.values[index], np.nansum(outcome.fills[index])
        before, count = np.nansum(readings), (~np.isnan(readings)).sum()
        interval = "-"
        if drawn:
            ends = np.quantile([one[place] for one in drawn], shares, method="weibull")
            ends = before + np.array([min(ends[0], added), max(ends[1], added)])
            interval = " to ".join(amount(end) for end in ends)
        means = before / count, (before + added) / (count + outcome.counts[index])
        sums = amount(before), amount(before + added)
        rows.append((_name(outcome, index), *sums, interval, *(figure(m, 4) for m in means)))
    return rows


def by_series(outcome: FilledTable, index: int) -> Rows:
    plan, kinds = outcome.plan, summary.kinds_of(outcome, index)
    rows: Rows = [("Series", "Filled", "Share", "Total before", "Total after", "Kind")]
    for track in plan.timeline.tracks:
        readings, fills = plan.roles.values[index][track.rows], outcome.fills[index][track.rows]
        if count := int((~np.isnan(fills)).sum()):
            kind, before = kinds[track.name], np.nansum(readings)
            sums = (before, before + np.nansum(fills)) if kind.adds_up else (np.nan, np.nan)
            share = percent(count / len(track.rows))
            rows.append(
                (track.name, f"{count:,}", share, *(amount(s) for s in sums), kind.describe())
            )
    return rows


def errors(outcome: FilledTable, index: int) -> Rows:
    check = outcome.checks_by_index[index]
    parts = check.lengths | ({"All": check} if len(check.lengths) > 1 else {})
    headings = tuple(name.capitalize() for name in ("gaps of", *summary.check_headings(outcome)))
    return [headings, *((k, *summary.check_cells(outcome, index, v)) for k, v in parts.items())]


def gaps(outcome: FilledTable) -> tuple[Rows, int]:
    """The longest gaps, each once for all the columns that share it, and how many there are."""
    plan = outcome.plan
    ticks, step = local_ticks(plan)[plan.rows], plan.axis.pace.step
    found: dict[tuple[int, int, float, float, str], list[str]] = {}
    for index in plan.roles.targets:
        own = plan.gaps(plan.open_cells(index))
        filled = ~np.isnan(outcome.fills[index][plan.rows[own.start]])
        # Rows that are absent at either side belong to the gap.
        first = ticks[own.start] - plan.absent[own.start] * step
        last = ticks[own.stop - 1] + np.append(plan.absent, 0)[own.stop] * step
        states = np.where(filled, "filled", "left empty")
        for key in zip(
            *(x.tolist() for x in (-own.length, own.series, first, last, states)), strict=True
        ):
            found.setdefault(key, []).append(_name(outcome, index))
    for at in np.flatnonzero(plan.absent).tolist():
        series = int(np.searchsorted(plan.bounds, at, "right") - 1)
        key = -int(plan.absent[at]), series, ticks[at - 1] + step, ticks[at] - step, "rows absent"
        found[key] = ["all"]
    longest = sorted(found)[:MOST_ROWS]
    starts, ends = (moments(plan, np.array([key[at] for key in longest])) for at in (2, 3))
    several = len(plan.timeline.tracks) > 1
    rows: Rows = [(*("Series",) * several, "From", "To", "Duration", "Columns", "Status")]
    for key, start, end in zip(longest, starts, ends, strict=True):
        name, names = plan.timeline.tracks[key[1]].name, listed(found[key], 4)
        rows.append((*(name,) * several, start, end, span(plan, -key[0]), names, key[4]))
    return rows, len(found)


def suspects(outcome: FilledTable) -> Rows:
    plan = outcome.plan
    table, ticks = plan.table, local_ticks(plan)
    cells = [(index, row) for index, rows in outcome.suspects.items() for row in rows][:MOST_ROWS]
    times = moments(plan, ticks[[row for _, row in cells]])
    rows: Rows = [("Column", "Time", "Reading", "Place")]
    for (index, row), time in zip(cells, times, strict=True):
        column = table.columns[index]
        rows.append((column.name, time, str(column.cells[row]), table.row_name(row)))
    return rows
