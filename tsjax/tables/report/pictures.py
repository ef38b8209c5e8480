"""Drawing one series of a filled column: the whole of it, and some of its gaps close up."""

from typing import Any

import numpy as np
from matplotlib import dates as mdates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsjax.tables.columns.kinds import Angle, Kind
from tsjax.tables.report.wording import local_ticks, span
from tsjax.tables.result import FilledTable
from tsjax.tables.time.clock import as_times
from tsjax.tables.time.gaps import find_gaps
from tsjax.tables.time.grid import Track

_READING, _FILL = "#33415c", "#e8590c"


def draw_series(result: FilledTable, index: int, track: Track) -> Figure:
    """The figure holds no text of the user's, so no header can be taken for markup."""
    plan, (lower, upper) = result.plan, result.interval
    times = as_times(local_ticks(plan)[track.rows], plan.timeline.clock.unit)
    columns = plan.roles.values, result.fills, lower, upper
    series = np.stack([own[index][track.rows] for own in columns])
    gaps = find_gaps(~np.isnan(series[1]), track.absent, np.array([0, len(times)]))
    longest_first = np.argsort(-gaps.length, kind="stable")
    ranks = np.unique(np.ceil(np.array([0, 0.1, 0.5]) * (len(longest_first) - 1)).astype(int))
    chosen = longest_first[ranks].tolist() if len(times) > 120 else []
    kind = result.kinds_by_series(index)[track.name]

    figure = Figure(figsize=(11, 4.4 if len(chosen) else 2.4), dpi=100, layout="constrained")
    grid = figure.add_gridspec(2 if len(chosen) else 1, max(len(chosen), 1))
    axes = whole = figure.add_subplot(grid[0, :])
    if len(chosen):
        _draw_whole(whole, times, series, kind)
    else:
        _draw_close(whole, times, series, plan.settings.level, kind)
    for place, gap in enumerate(chosen):
        margin = max(gaps.stop[gap] - gaps.start[gap], 24)
        near = slice(max(gaps.start[gap] - margin, 0), gaps.stop[gap] + margin)
        axes = figure.add_subplot(grid[1, place])
        _draw_close(axes, times[near], series[:, near], plan.settings.level, kind)
        title = "The longest gap" if place == 0 else "Another"
        axes.set_title(f"{title}: {span(plan, gaps.length[gap])}", loc="left", fontsize=9)
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        if isinstance(kind, Angle) and (axes is not whole or not len(chosen)):
            axes.yaxis.set_major_formatter(lambda y, _: f"{kind.wrap(np.array(y), np.array):.4g}")
        else:
            axes.ticklabel_format(axis="y", useOffset=False)
        axes.xaxis.get_offset_text().set_fontsize(8)
        if times.dtype.kind == "M":
            locator = mdates.AutoDateLocator(minticks=3, maxticks=12 if axes is whole else 7)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
        elif not (times % 1).any():
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return figure


def _draw_whole(axes: Axes, times: np.ndarray, series: np.ndarray, kind: Kind) -> None:
    line = "" if isinstance(kind, Angle) else "-"
    if len(times) > 4000 and line:  # A pixel shows no more than the range of its rows.
        edges = np.linspace(0, len(times), 2000, endpoint=False).astype(int)
        ranges = np.fmin.reduceat(series, edges, axis=1), np.fmax.reduceat(series, edges, axis=1)
        times, series = times[edges].repeat(2), np.stack(ranges, axis=-1).reshape(len(series), -1)
    axes.plot(times, series[0], f".{line}", color=_READING, linewidth=0.5, markersize=1)
    axes.plot(times, series[1], f".{line}", color=_FILL, linewidth=0.5, markersize=2.5)
    axes.margins(x=0.01)


def _draw_close(
    axes: Axes, times: np.ndarray, series: np.ndarray, level: float, kind: Kind
) -> None:
    if isinstance(kind, Angle):  # The axis is turned so that the fills lie in its middle.
        middle = series[1][~np.isnan(series[1])][0]
        readings, fills = middle + kind.error(series[:2], middle)
        below, above = (series[1] - series[2]) % kind.turn, (series[3] - series[1]) % kind.turn
        series = np.stack([readings, fills, fills - below, fills + above])
    readings, filled = series[0], ~np.isnan(series[1])
    beside = np.convolve(filled, [1, 1, 1])[1:-1] > 0
    line, lower, upper = (
        np.where(filled, x, np.where(beside, readings, np.nan)) for x in series[1:]
    )
    steps = kind.discrete
    style: dict[str, Any] = {"marker": ".", "markersize": 4 if len(times) < 150 else 0}
    style["drawstyle"] = "steps-mid" if steps else "default"
    axes.plot(times, readings, color=_READING, lw=0.9, label="readings", zorder=3, **style)
    axes.plot(times, line, color=_FILL, lw=1.1, label="fills", **style)
    band: dict[str, Any] = {"step": "mid" if steps else None, "label": f"{level:.0%} interval"}
    axes.fill_between(times, lower, upper, color=_FILL, alpha=0.2, lw=0, **band)
