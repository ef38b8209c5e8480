"""The experiments' figures. Each function returns a matplotlib `Figure`, and opens no window."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def _grid(rows: int, columns: int, title: str) -> tuple[Figure, np.ndarray]:
    """Returns a titled figure, and its axes as a `(row, column)` array."""
    figure = Figure(figsize=(max(3.6 * columns, 7), 2.7 * rows + 0.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _escaped(name: object) -> str:
    """Escapes dollar signs, between which matplotlib would typeset mathematics."""
    return str(name).replace("$", r"\$")


def _show_image(axes: Axes, image: np.ndarray, *, reference: np.ndarray) -> None:
    """Draws an image and a colour bar that spans the values of `reference`."""
    shown = axes.imshow(image, vmin=np.nanmin(reference), vmax=np.nanmax(reference), origin="lower")
    axes.figure.colorbar(shown, ax=axes)


def _channels(image: np.ndarray) -> list[np.ndarray]:
    """Returns the channels of a square image, or none for a representation of any other shape."""
    if image.ndim < 2 or image.shape[0] != image.shape[1]:
        return []
    return list(np.moveaxis(np.atleast_3d(image), -1, 0))


def restoration(
    series: Sequence[np.ndarray], images: Sequence[np.ndarray], *, title: str
) -> Figure:
    """Plots one series in three versions, each above the channels of its image.

    Both arguments are in the order clean, corrupted, restored. The corrupted series has NaN in
    its gaps.
    """
    clean, corrupted, restored = series
    references = _channels(images[0])
    figure, axes = _grid(1 + len(references), 3, title)
    for column, name in enumerate(("clean", "corrupted", "restored")):
        axes[0, column].plot(series[column], ".-", markersize=2)
        axes[0, column].set(title=name, xlabel="time")
        axes[0, column].sharey(axes[0, 0])
        for row, channel in enumerate(_channels(images[column])):
            _show_image(axes[1 + row, column], channel, reference=references[row])
    hidden = np.flatnonzero(np.isnan(corrupted))
    axes[0, 1].plot(hidden, clean[hidden], "x", color="C3", markersize=4, label="hidden")
    axes[0, 2].plot(clean, color="grey", linewidth=0.8, zorder=0, label="clean")
    axes[0, 2].plot(hidden, restored[hidden], "o", color="C1", markersize=3, label="fills")
    axes[0, 1].legend(fontsize="small")
    axes[0, 2].legend(fontsize="small")
    return figure


def losses(
    runs: Sequence[tuple[np.ndarray, Sequence[int]]],
    *,
    title: str,
    validation: Sequence[np.ndarray] | None = None,
) -> Figure:
    """Plots the loss against the epoch, with one line for each run.

    Args:
        runs: For each run, its training loss in each epoch, and the epochs (counted from 0) in
            which its learning rate was reduced. Those epochs are marked.
        title: The figure's title.
        validation: For each run, its validation loss in each epoch. It is drawn dashed, in the
            run's colour. A run that has none may give an empty array.
    """
    figure, axes = _grid(1, 1, title)
    chart = axes[0, 0]
    curves = {"training": [curve for curve, _ in runs]}
    if validation is not None and any(len(curve) for curve in validation):
        curves["validation"] = list(validation)
    has_validation = "validation" in curves
    for split, by_run in curves.items():
        style = "--" if split == "validation" else "-"
        for run, curve in enumerate(by_run):
            label = split if has_validation and run == 0 else None
            epochs = np.arange(1, len(curve) + 1)
            chart.plot(epochs, curve, style, color=f"C{run}", linewidth=1, label=label)
    reductions = [(epoch + 1, curve[epoch]) for curve, epochs in runs for epoch in epochs]
    if reductions:
        label = "the learning rate is divided by 10"
        chart.plot(*np.transpose(reductions), "kv", markersize=5, label=label)
    if reductions or has_validation:
        chart.legend(fontsize="small")
    positive = all(np.all(np.greater(line.get_ydata(), 0)) for line in chart.lines)
    chart.set_xlabel("epoch")
    chart.set_ylabel("loss" if has_validation else "training loss")
    chart.set_yscale("log" if positive else "linear")
    return figure


def gallery(examples: Mapping[str, tuple[np.ndarray, np.ndarray]], *, title: str) -> Figure:
    """Plots each series above its image. `examples` maps a name to `(series, image)`."""
    figure, axes = _grid(2, len(examples), title)
    for column, (name, (series, image)) in enumerate(examples.items()):
        axes[0, column].plot(series)
        axes[0, column].set(title=_escaped(name), xlabel="time")
        _show_image(axes[1, column], image, reference=image)
    return figure


def polar(scaled: np.ndarray, *, title: str) -> Figure:
    """Plots a series on [-1, 1] beside its polar form: angle arccos(value), and radius time."""
    figure, axes = _grid(1, 2, title)
    axes[0, 0].plot(scaled)
    axes[0, 0].set(xlabel="time", ylabel="scaled value")
    axes[0, 1].remove()
    polar_axes = figure.add_subplot(1, 2, 2, projection="polar")
    polar_axes.plot(np.arccos(np.clip(scaled, -1, 1)), np.linspace(0, 1, len(scaled)))
    polar_axes.set(thetamax=180, yticks=[0, 0.5, 1])
    return figure


def curves(results: pd.DataFrame, *, x: str, y: str, lines: str, title: str) -> Figure:
    """Plots the column `y` against `x` on a log scale, in one panel for each data set.

    Each value of the column `lines` gets a line for the mean over runs, and a band for their range.
    """
    panels = results.dropna(subset=y).groupby("dataset", sort=False)
    columns = min(len(panels), 4)
    figure, axes = _grid(math.ceil(len(panels) / columns), columns, title)
    numeric = pd.api.types.is_numeric_dtype(results[x]) and results[x].dtype != bool
    for (dataset, panel), chart in zip(panels, axes.flat, strict=False):
        for name, line in panel.groupby(lines, sort=False):
            runs = line.groupby(x, sort=numeric)[y].agg(["mean", "min", "max"])
            positions = runs.index if numeric else [_escaped(value) for value in runs.index]
            chart.plot(positions, runs["mean"], "o-", markersize=4, label=_escaped(name))
            chart.fill_between(positions, runs["min"], runs["max"], alpha=0.2)
        chart.set(title=_escaped(dataset), xlabel=x, ylabel=y, yscale="log")
    for unused in axes.flat[len(panels) :]:
        unused.remove()
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), columns + 1))
    return figure
