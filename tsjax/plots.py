"""The experiments' figures. They are plain `Figure`s: nothing here opens a window."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def _grid(rows: int, columns: int, title: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(max(3.6 * columns, 7), 2.7 * rows + 0.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _plain(name: object) -> str:
    """Keeps a name from being typeset as mathematics."""
    return str(name).replace("$", r"\$")


def _show(axes: Axes, image: np.ndarray, like: np.ndarray) -> None:
    shown = axes.imshow(image, vmin=np.nanmin(like), vmax=np.nanmax(like), origin="lower")
    axes.figure.colorbar(shown, ax=axes)


def restoration(
    series: Sequence[np.ndarray], images: Sequence[np.ndarray], *, title: str
) -> Figure:
    """Clean, corrupted (NaN in its gaps) and restored: as series, and as each image's channels."""
    clean, corrupted, restored = series
    is_image = images[0].ndim > 1 and images[0].shape[0] == images[0].shape[1]
    planes: list[Any] = [
        np.moveaxis(np.atleast_3d(image), -1, 0) if is_image else [] for image in images
    ]
    figure, axes = _grid(1 + len(planes[0]), 3, title)
    hidden = np.flatnonzero(np.isnan(corrupted))
    for column, name in enumerate(("clean", "corrupted", "restored")):
        axes[0, column].plot(series[column], ".-", markersize=2)
        axes[0, column].set(title=name, xlabel="time")
        axes[0, column].sharey(axes[0, 0])
        for row, (plane, like) in enumerate(zip(planes[column], planes[0], strict=True), 1):
            _show(axes[row, column], plane, like)
    axes[0, 1].plot(hidden, clean[hidden], "x", color="C3", markersize=4, label="hidden")
    axes[0, 2].plot(clean, color="grey", linewidth=0.8, zorder=0, label="clean")
    axes[0, 2].plot(hidden, restored[hidden], "o", color="C1", markersize=3, label="fills")
    axes[0, 1].legend(fontsize="small")
    axes[0, 2].legend(fontsize="small")
    return figure


def losses(runs: Sequence[tuple[np.ndarray, Sequence[int]]], *, title: str) -> Figure:
    """Each run's loss by epoch, and the epochs, counted from 0, in which its rate was cut."""
    figure, axes = _grid(1, 1, title)
    chart = axes[0, 0]
    for curve, _ in runs:
        chart.plot(np.arange(1, len(curve) + 1), curve, linewidth=1)
    cuts = [(epoch + 1, curve[epoch]) for curve, epochs in runs for epoch in epochs]
    if cuts:
        chart.plot(*np.transpose(cuts), "kv", markersize=5, label="the rate is divided by 10")
        chart.legend(fontsize="small")
    positive = all((curve > 0).all() for curve, _ in runs)
    chart.set(xlabel="epoch", ylabel="training loss", yscale="log" if positive else "linear")
    return figure


def gallery(examples: Mapping[str, tuple[np.ndarray, np.ndarray]], *, title: str) -> Figure:
    """Each named series above its image."""
    figure, axes = _grid(2, len(examples), title)
    for column, (name, (series, image)) in enumerate(examples.items()):
        axes[0, column].plot(series)
        axes[0, column].set(title=_plain(name), xlabel="time")
        _show(axes[1, column], image, image)
    return figure


def polar(scaled: np.ndarray, *, title: str) -> Figure:
    """A series on [-1, 1], and the same with arccos as the angle and time as the radius."""
    figure, axes = _grid(1, 2, title)
    axes[0, 0].plot(scaled)
    axes[0, 0].set(xlabel="time", ylabel="scaled value")
    axes[0, 1].remove()
    round_axes = figure.add_subplot(1, 2, 2, projection="polar")
    round_axes.plot(np.arccos(np.clip(scaled, -1, 1)), np.linspace(0, 1, len(scaled)))
    round_axes.set(thetamax=180, yticks=[0, 0.5, 1])
    return figure


def curves(results: pd.DataFrame, *, x: str, y: str, lines: str, title: str) -> Figure:
    """One panel for each data set: the mean of `y` over runs on a log scale, with their range."""
    panels = results.dropna(subset=y).groupby("dataset", sort=False)
    columns = min(len(panels), 4)
    figure, axes = _grid(-(-len(panels) // columns), columns, title)
    numeric = pd.api.types.is_numeric_dtype(results[x]) and results[x].dtype != bool
    for (dataset, panel), chart in zip(panels, axes.flat, strict=False):
        for name, line in panel.groupby(lines, sort=False):
            runs = line.groupby(x, sort=numeric)[y].agg(["mean", "min", "max"])
            places = runs.index if numeric else [_plain(value) for value in runs.index]
            chart.plot(places, runs["mean"], "o-", markersize=4, label=_plain(name))
            chart.fill_between(places, runs["min"], runs["max"], alpha=0.2)
        chart.set(title=_plain(dataset), xlabel=x, ylabel=y, yscale="log")
    for spare in axes.flat[len(panels) :]:
        spare.remove()
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), columns + 1))
    return figure
