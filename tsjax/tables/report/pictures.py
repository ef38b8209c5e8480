"""Drawing one filled column: the whole of it, and some of its gaps close up."""

import numpy as np
from matplotlib import dates as mdates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsjax.tables.estimate import Outcome
from tsjax.tables.time.grid import Track

_READING, _FILL = "#33415c", "#e8590c"


def shown_track(outcome: Outcome, index: int) -> Track:
    """Of several series, the one with the most fills."""
    filled = ~np.isnan(outcome.columns[index].fills)
    return max(outcome.plan.timeline.tracks, key=lambda track: filled[track.rows].sum())


def draw_column(outcome: Outcome, index: int) -> Figure:
    """The figure holds no text of the user's, so no header can be taken for markup."""
    track, column = shown_track(outcome, index), outcome.columns[index]
    times = _times(track, outcome.plan.timeline.clock.unit)
    series = np.stack([outcome.plan.values[index], column.fills, column.lower, column.upper])
    series = series[:, track.rows]
    filled = ~np.isnan(series[1])
    starts, stops = np.flatnonzero(np.diff(filled, prepend=False, append=False)).reshape(-1, 2).T
    by_length = np.argsort(starts - stops, kind="stable")
    chosen = by_length[np.unique(np.array([0, 0.1, 0.5]) * len(starts) // 1).astype(int)]

    figure = Figure(figsize=(11, 4.6), dpi=100)
    grid = figure.add_gridspec(
        2, len(chosen), left=0.07, right=0.98, top=0.93, bottom=0.1, hspace=0.55, wspace=0.22
    )
    whole = figure.add_subplot(grid[0, :])
    _draw_whole(whole, times, series)
    for place, gap in enumerate(chosen):
        length = stops[gap] - starts[gap]
        margin = max(length, 24)
        near = slice(max(starts[gap] - margin, 0), stops[gap] + margin)
        axes = figure.add_subplot(grid[1, place])
        _draw_close(axes, times[near], series[:, near], outcome.settings.level)
        title = "the longest gap" if place == 0 else "a gap"
        axes.set_title(f"{title}: {length:,} row{'s' * int(length > 1)}", loc="left", fontsize=9)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=3, frameon=False, fontsize=9)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.xaxis.get_offset_text().set_fontsize(8)
        if times.dtype.kind == "M":
            locator = mdates.AutoDateLocator(minticks=3, maxticks=12 if axes is whole else 7)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
    return figure


def _times(track: Track, unit: str) -> np.ndarray:
    if unit == "month":
        return track.ticks.astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
    return (
        track.ticks.astype(np.int64).view("datetime64[us]")
        if unit == "microsecond"
        else track.ticks
    )


def _draw_whole(axes: Axes, times: np.ndarray, series: np.ndarray) -> None:
    if len(times) > 4000:  # A pixel shows no more than the range of its rows.
        edges = np.linspace(0, len(times), 2000, endpoint=False).astype(int)
        ranges = np.fmin.reduceat(series, edges, axis=1), np.fmax.reduceat(series, edges, axis=1)
        times, series = times[edges].repeat(2), np.stack(ranges, axis=-1).reshape(len(series), -1)
    axes.plot(times, series[0], color=_READING, linewidth=0.5)
    axes.plot(times, series[1], ".-", color=_FILL, linewidth=0.5, markersize=2.5)
    axes.margins(x=0.01)


def _draw_close(axes: Axes, times: np.ndarray, series: np.ndarray, level: float) -> None:
    readings, fills, *ends = series
    filled = ~np.isnan(fills)
    beside = np.convolve(filled, [1, 1, 1])[1:-1] > 0
    line, lower, upper = (
        np.where(filled, x, np.where(beside, readings, np.nan)) for x in (fills, *ends)
    )
    size = 3 if len(times) < 150 else 0
    axes.plot(times, readings, ".-", color=_READING, lw=0.9, ms=size, label="readings", zorder=3)
    axes.plot(times, line, ".-", color=_FILL, lw=1.1, ms=size, label="fills")
    label = f"{level:.0%} interval"
    axes.fill_between(times, lower, upper, color=_FILL, alpha=0.2, linewidth=0, label=label)
