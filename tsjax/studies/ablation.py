"""A grid over any settings."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from tsjax import plots
from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.studies import scoring
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.names import label
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, load_data, vary


def _axis(name: str, values: Sequence[Any]) -> dict[Any, Any]:
    """The values by the labels that the table gives them."""
    if isinstance(values, str) or not len(values):
        raise InputError(f"The grid needs a list of values for {name}, not {values!r}.")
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
    baselines: Sequence[Choice] = ("linear",),
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Scores the autoencoder, and the baselines, at every combination of the grid's values.

    Args:
        study: The settings that the grid leaves alone.
        grid: Values for any fields of `Study`, `Autoencoder` or `Training`. The first field is the
            plot's x axis.
        baselines: As for `run_imputation`.
        cells: A folder that keeps each finished run. A later call takes from it the runs whose
            settings, data and code are the same, and computes the rest.
        progress: Wraps the long loops.
    """
    if not grid:
        raise InputError("The grid is empty. Name a setting and its values, such as rate=0.2,0.5.")
    resolve(baselines)
    axes = {name: _axis(name, values) for name, values in grid.items()}
    points = [dict(zip(axes, keys, strict=True)) for keys in itertools.product(*axes.values())]
    studies = [vary(study, **{name: axes[name][key] for name, key in p.items()}) for p in points]
    described = [load_data(one).names() for one in studies]  # Refuses a bad point before any run.
    rows: Rows = []
    fills = []
    for point, one in progress(list(zip(points, studies, strict=True)), "grid"):
        methods = ["dae", *baselines]
        scores = scoring.score(one, load_data(one), methods, cells=cells, progress=progress)
        rows += [point | row for row in scores.rows]
        fills += [fill._replace(labels=point | fill.labels) for fill in scores.fills]
    results = scoring.frame(rows, *axes)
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
    settings = {"study": study, "grid": grid, "baselines": baselines, "data": described}
    return Report(f"{title}.\n\n{table}", results, settings, {"ablation": figure}, fills=fills)


def _line_names(results: pd.DataFrame, settings: list[str]) -> list[str]:
    """A baseline gets a line of its own only where the gaps differ."""
    names = []
    for row in results.to_dict("records"):
        shown = [s for s in settings if row["method"] == "dae" or s.endswith(("pattern", "rate"))]
        names.append(", ".join([row["method"], *(f"{name}={row[name]}" for name in shown)]))
    return names
