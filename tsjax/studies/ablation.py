"""A grid over any settings."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from tsjax import plots
from tsjax.progress import Progress, silent
from tsjax.studies import scoring
from tsjax.studies.cells import Folder, Rows
from tsjax.studies.imputation import COLUMNS, label
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, load_data, vary


def _axis(name: str, values: Sequence[Any]) -> dict[Any, Any]:
    """The values by the labels that the table gives them."""
    if isinstance(values, str) or not len(values):
        raise ValueError(f"The grid needs a list of values for {name}, not {values!r}.")
    labelled: dict[Any, Any] = {}
    for value in values:
        key = value if isinstance(value, int | float) else label(value)
        clash = key in labelled and labelled[key] != value
        labelled[f"{key} {len(labelled) + 1}" if clash else key] = value
    return labelled


def run_ablation(
    study: Study,
    grid: Mapping[str, Sequence[Any]],
    *,
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Scores the autoencoder, and linear interpolation, at every combination of the grid's values.

    Args:
        study: The settings that the grid leaves alone.
        grid: Values for any fields of `Study`, `Autoencoder` or `Training`. The first field is the
            plot's x axis.
        cells: A folder that keeps each finished run under a digest of its settings and data. A
            later call takes from it the runs that match exactly, and computes the rest.
        progress: Wraps the long loops.
    """
    if not grid:
        raise ValueError("The grid is empty. Name a setting and its values, such as rate=0.2,0.5.")
    axes = {name: _axis(name, values) for name, values in grid.items()}
    points = [dict(zip(axes, keys, strict=True)) for keys in itertools.product(*axes.values())]
    studies = [vary(study, **{name: axes[name][key] for name, key in p.items()}) for p in points]
    described = [load_data(one).names() for one in studies]  # Refuses a bad point before any run.
    rows: Rows = []
    for point, one in progress(list(zip(points, studies, strict=True)), "grid"):
        data = load_data(one)
        scores = scoring.score_autoencoder(one, data, cells=cells, progress=progress)
        scores += scoring.score_reference("linear", [one], data)[0]
        rows += [point | row for row in scores]
    results = pd.DataFrame(rows, columns=[*axes, *COLUMNS])
    shown = [name for name in axes if name != "seed"] or ["seed"]  # Seeds are repeats.
    table = markdown(with_spread(results, "mse_hidden", ["dataset", *shown], "method"))
    title = "MSE on hidden values" + " of GENERATED series" * described[0]["generated"]
    figure = plots.curves(
        results.assign(line=_line_names(results, shown[1:])),
        x=shown[0],
        y="mse_hidden",
        lines="line",
        title=title,
    )
    settings = {"study": study, "grid": grid, "data": described}
    return Report(f"{title}.\n\n{table}", results, settings, {"ablation": figure})


def _line_names(results: pd.DataFrame, settings: list[str]) -> list[str]:
    """Linear interpolation gets a line of its own only where the gaps differ."""
    names = []
    for row in results.to_dict("records"):
        shown = [s for s in settings if row["method"] == "dae" or s in ("pattern", "rate")]
        names.append(", ".join([row["method"], *(f"{name}={row[name]}" for name in shown)]))
    return names
