"""The report's tables, each as rows of text under a row of headings."""

import numpy as np

from tsjax.tables.report import summary
from tsjax.tables.report.wording import amount, figure, listed, local_ticks, moments, percent, span
from tsjax.tables.result import FilledTable

Rows = list[tuple[str, ...]]
MOST_ROWS = 1000
_DRAWS = 39
_MOST_CELLS_FOR_DRAWS = 1_000_000


def _name(result: FilledTable, index: int) -> str:
    return result.plan.table.columns[index].name


def overview(result: FilledTable) -> Rows:
    """For each column with gaps: how much is missing, and how well it can be filled."""
    plan = result.plan
    rows: Rows = [("Column", "Missing", "Share", "Filled", "Left empty", "Longest gap", "Kind")]
    for index in plan.roles.targets:
        if missing := int((empty := plan.fillable_rows(index)).sum()):
            filled = result.fill_counts.get(index, 0)
            kinds = result.kinds_by_series(index).values() if filled else ()
            rows.append(
                (
                    *(_name(result, index), f"{missing:,}", percent(missing / len(plan.rows))),
                    *(f"{filled:,}", f"{missing - filled:,}"),
                    span(plan, plan.gaps(empty).length.max()),
                    listed(list(dict.fromkeys(kind.describe() for kind in kinds)), 3),
                )
            )
    for index, (missing, reason) in plan.roles.skipped.items():
        share = percent(missing / len(plan.rows))
        rows.append((_name(result, index), f"{missing:,}", share, "0", f"{missing:,}", "", reason))
    return rows


def _adds_up(result: FilledTable, index: int) -> bool:
    return all(kind.has_total for kind in result.kinds_by_series(index).values())


def totals(result: FilledTable) -> Rows:
    """Sums and means before and after, for the columns in which they mean something."""
    plan, level = result.plan, result.plan.settings.level
    columns = [index for index in result.fill_counts if _adds_up(result, index)]
    drawn = []
    if columns and len(plan.rows) * len(plan.specs) <= _MOST_CELLS_FOR_DRAWS and level <= 0.95:
        draws = result.draw_values(_DRAWS, plan.settings.seed)
        drawn = [[np.nansum(draw[index]) for index in columns] for draw in draws]
    shares = (1 - level) / 2, (1 + level) / 2
    rows: Rows = [("Column", "Total before", "Total after", f"{level:.0%} interval")]
    rows[0] += ("Mean before", "Mean after")
    for place, index in enumerate(columns):
        readings, added = plan.roles.values[index], np.nansum(result.fills[index])
        before, count = np.nansum(readings), (~np.isnan(readings)).sum()
        interval = "-"
        if drawn:
            ends = np.quantile([one[place] for one in drawn], shares, method="weibull")
            ends = before + np.array([min(ends[0], added), max(ends[1], added)])
            interval = " to ".join(amount(end) for end in ends)
        means = before / count, (before + added) / (count + result.fill_counts[index])
        sums = amount(before), amount(before + added)
        rows.append((_name(result, index), *sums, interval, *(figure(m, 4) for m in means)))
    return rows


def by_series(result: FilledTable, index: int) -> Rows:
    plan, kinds = result.plan, result.kinds_by_series(index)
    rows: Rows = [("Series", "Filled", "Share", "Total before", "Total after", "Kind")]
    for track in plan.timeline.tracks:
        readings, fills = plan.roles.values[index][track.rows], result.fills[index][track.rows]
        if count := int((~np.isnan(fills)).sum()):
            kind, before = kinds[track.name], np.nansum(readings)
            sums = (before, before + np.nansum(fills)) if kind.has_total else (np.nan, np.nan)
            share = percent(count / len(track.rows))
            rows.append(
                (track.name, f"{count:,}", share, *(amount(s) for s in sums), kind.describe())
            )
    return rows


def errors(result: FilledTable, index: int) -> Rows:
    check = result.checks_by_index[index]
    parts = check.lengths | ({"All": check} if len(check.lengths) > 1 else {})
    headings = tuple(name.capitalize() for name in ("gaps of", *summary.check_headings(result)))
    return [headings, *((k, *summary.check_cells(result, index, v)) for k, v in parts.items())]


def gaps(result: FilledTable) -> tuple[Rows, int]:
    """The longest gaps, each once for all the columns that share it, and how many there are."""
    plan = result.plan
    ticks, step = local_ticks(plan)[plan.rows], plan.axis.pace.step
    found: dict[tuple[int, int, float, float, str], list[str]] = {}
    for index in plan.roles.targets:
        own = plan.gaps(plan.fillable_rows(index))
        filled = ~np.isnan(result.fills[index][plan.rows[own.start]])
        # Rows that are absent at either side belong to the gap.
        first = ticks[own.start] - plan.absent[own.start] * step
        last = ticks[own.stop - 1] + np.append(plan.absent, 0)[own.stop] * step
        states = np.where(filled, "filled", "left empty")
        for key in zip(
            *(x.tolist() for x in (-own.length, own.series, first, last, states)), strict=True
        ):
            found.setdefault(key, []).append(_name(result, index))
    for at in np.flatnonzero(plan.absent).tolist():
        series = int(np.searchsorted(plan.series_starts, at, "right") - 1)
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


def suspects(result: FilledTable) -> Rows:
    plan = result.plan
    table, ticks = plan.table, local_ticks(plan)
    cells = [(index, row) for index, rows in result.suspects.items() for row in rows][:MOST_ROWS]
    times = moments(plan, ticks[[row for _, row in cells]])
    rows: Rows = [("Column", "Time", "Reading", "Place")]
    for (index, row), time in zip(cells, times, strict=True):
        column = table.columns[index]
        rows.append((column.name, time, str(column.cells[row]), table.row_name(row)))
    return rows
