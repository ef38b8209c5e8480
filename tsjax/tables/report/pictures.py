"""Drawing one series of a filled column: the whole of it, and some of its gaps close up."""

from typing import Any

import numpy as np
from matplotlib import dates as mdates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsjax.tables.columns.kinds import Kind
from tsjax.tables.report.wording import duration_of_rows, local_ticks
from tsjax.tables.result import FilledTable
from tsjax.tables.time.clock import as_times
from tsjax.tables.time.gaps import find_gaps
from tsjax.tables.time.grid import Track

_READING_COLOUR = "#33415c"
_FILL_COLOUR = "#e8590c"
_MAX_ROWS_IN_DETAIL = 120  # A longer series is drawn as an overview, with close-ups.


def draw_series(result: FilledTable, index: int, track: Track) -> Figure:
    """Returns a figure of one column of one series. A long one also has close-ups of three gaps.

    The figure holds no text of the user's, so no header can be taken for markup.
    """
    plan = result.plan
    lower, upper = result.interval
    kind = result.kinds_by_series(index)[track.name]
    level = plan.settings.level
    times = as_times(local_ticks(plan)[track.rows], plan.timeline.clock.unit)
    curves = np.stack(
        [x[index][track.rows] for x in (plan.roles.values, result.fills, lower, upper)]
    )
    gaps = find_gaps(~np.isnan(curves[1]), track.absent, np.array([0, len(times)]))
    chosen = _gaps_to_show(gaps.length) if len(times) > _MAX_ROWS_IN_DETAIL else []

    figure = Figure(figsize=(11, 4.4 if chosen else 2.4), dpi=100, layout="constrained")
    grid = figure.add_gridspec(2 if chosen else 1, max(len(chosen), 1))
    top = figure.add_subplot(grid[0, :])
    if chosen:
        _draw_overview(top, times, curves, kind)
    else:
        _draw_detail(top, times, curves, level, kind)
    _style(top, times, kind, is_detail=not chosen, max_ticks=12)
    for number, gap in enumerate(chosen):
        margin = max(gaps.stop[gap] - gaps.start[gap], 24)
        near = slice(max(gaps.start[gap] - margin, 0), gaps.stop[gap] + margin)
        axes = figure.add_subplot(grid[1, number])
        _draw_detail(axes, times[near], curves[:, near], level, kind)
        _style(axes, times, kind, is_detail=True, max_ticks=7)
        title = "The longest gap" if number == 0 else "Another"
        duration = duration_of_rows(plan, gaps.length[gap])
        axes.set_title(f"{title}: {duration}", loc="left", fontsize=9)
    legend = figure.axes[-1].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    return figure


def _gaps_to_show(lengths: np.ndarray) -> list[int]:
    """Returns the longest gap, one at the 90th percentile of length, and one at the median."""
    longest_first = np.argsort(-lengths, kind="stable")
    ranks = np.unique(np.ceil(np.array([0, 0.1, 0.5]) * (len(lengths) - 1)).astype(int))
    return longest_first[ranks].tolist()


def _style(axes: Axes, times: np.ndarray, kind: Kind, *, is_detail: bool, max_ticks: int) -> None:
    """Sets the spines and the ticks."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    if kind.circular and is_detail:  # Such an axis may run past north.
        axes.yaxis.set_major_formatter(lambda y, _: f"{kind.wrap(np.array(y), np.array):.4g}")
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.xaxis.get_offset_text().set_fontsize(8)
    if times.dtype.kind == "M":
        locator = mdates.AutoDateLocator(minticks=3, maxticks=max_ticks)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
    elif not (times % 1).any():
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_overview(axes: Axes, times: np.ndarray, curves: np.ndarray, kind: Kind) -> None:
    """Draws the first two `curves`, which are the readings and the fills."""
    line = "" if kind.circular else "-"
    if len(times) > 4000 and line:  # Draw only the extremes of the rows within each pixel.
        edges = np.linspace(0, len(times), 2000, endpoint=False).astype(int)
        ranges = np.fmin.reduceat(curves, edges, axis=1), np.fmax.reduceat(curves, edges, axis=1)
        times = times[edges].repeat(2)
        curves = np.stack(ranges, axis=-1).reshape(len(curves), -1)
    axes.plot(times, curves[0], f".{line}", color=_READING_COLOUR, linewidth=0.5, markersize=1)
    axes.plot(times, curves[1], f".{line}", color=_FILL_COLOUR, linewidth=0.5, markersize=2.5)
    axes.margins(x=0.01)


def _draw_detail(
    axes: Axes, times: np.ndarray, curves: np.ndarray, level: float, kind: Kind
) -> None:
    """Draws the four `curves`: readings, fills, and the lower and upper ends of intervals."""
    if kind.circular:  # The axis is turned so that the fills lie in its middle.
        middle = curves[1][~np.isnan(curves[1])][0]
        readings, fills = middle + kind.error(curves[:2], middle)
        below = kind.distance_up(curves[2], curves[1])
        above = kind.distance_up(curves[1], curves[3])
        curves = np.stack([readings, fills, fills - below, fills + above])
    readings = curves[0]
    filled = ~np.isnan(curves[1])
    # The line and the band are joined to the reading on each side of a gap.
    beside = np.convolve(filled, [1, 1, 1])[1:-1] > 0
    line, lower, upper = (
        np.where(filled, x, np.where(beside, readings, np.nan)) for x in curves[1:]
    )
    steps = kind.discrete
    style: dict[str, Any] = {"marker": ".", "markersize": 4 if len(times) < 150 else 0}
    style["drawstyle"] = "steps-mid" if steps else "default"
    axes.plot(times, readings, color=_READING_COLOUR, lw=0.9, label="readings", zorder=3, **style)
    axes.plot(times, line, color=_FILL_COLOUR, lw=1.1, label="fills", **style)
    band: dict[str, Any] = {"step": "mid" if steps else None, "label": f"{level:.0%} interval"}
    axes.fill_between(times, lower, upper, color=_FILL_COLOUR, alpha=0.2, lw=0, **band)
