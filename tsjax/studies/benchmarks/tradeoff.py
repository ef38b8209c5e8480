"""The figure of error against time."""

import math
from collections.abc import Collection, Mapping

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsjax.studies.benchmarks.summary import by_case, gains
from tsjax.studies.registry import is_ours
from tsjax.studies.report import geometric_mean


def is_effort(name: str) -> bool:
    """Returns whether a name means the default imputer at some effort, with no part left out."""
    return is_ours(name) and "-" not in name


def points(results: pd.DataFrame, error: str, own: Collection[str] = ()) -> pd.DataFrame:
    """Returns each method's mean CPU `seconds`, and its `error` over the best peer's.

    A method that lacks a score in any case is left out. Those in `own` do not count as peers.
    """
    errors = by_case(results, error)
    relative = 1 / gains(errors, own)
    if relative.isna().all(axis=None):  # With no peer, compare with the first method.
        relative = errors.div(errors.iloc[:, 0], axis=0)
    seconds = by_case(results, "cpu_seconds").mean(skipna=False)
    return pd.DataFrame({"seconds": seconds, "error": geometric_mean(relative)}).dropna()


def _draw(axes: Axes, table: pd.DataFrame) -> None:
    """Draws one table of `points`, with a label on each."""
    efforts = table[[is_effort(name) for name in table.index]]
    others = table.drop(efforts.index)
    axes.axhline(1, color="grey", linewidth=0.8, linestyle="--")
    axes.plot("seconds", "error", "o-", data=efforts.sort_values("seconds"), color="C0")
    axes.plot("seconds", "error", "s", data=others, color="C1")
    for place, (name, point) in enumerate(table.sort_values("seconds").iterrows()):
        offset = (0, -13) if place % 2 else (0, 6)  # Below and above in turn, to avoid overlaps.
        style = {"textcoords": "offset points", "ha": "center", "fontsize": 8, "parse_math": False}
        axes.annotate(str(name), tuple(point), offset, **style)  # type: ignore[arg-type]
    axes.set(xscale="log", yscale="log", xlabel="CPU seconds for one case")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.margins(0.12)


def error_against_time(panels: Mapping[str, pd.DataFrame]) -> dict[str, Figure]:
    """Returns `{"error_against_time": figure}`, or an empty dict if there is nothing to draw.

    Each table of `points` gets a panel, in which a line joins the default imputer's efforts.
    """
    panels = {title: table for title, table in panels.items() if len(table)}
    if not panels:
        return {}
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(4.2 * columns + 0.4, 3.6 * rows), layout="constrained")
    for index, (title, table) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1, title=title)
        _draw(axes, table)
    figure.supylabel("Error over the best peer's", fontsize="medium")
    return {"error_against_time": figure}
