"""A grid over any settings."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from tsjax import plots
from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.data import load_data
from tsjax.studies.names import by_label, label
from tsjax.studies.publishing import latex_table
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, vary

from .autoencoders import with_trained_networks
from .scoring import Scorer, results_table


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
            settings and data are the same, and computes the rest and any that use your own code.
        progress: Wraps the long loops.
    """
    if not grid:
        raise InputError("The grid is empty. Name a setting and its values, such as rate=0.2,0.5.")
    resolve(baselines)
    axes = {name: _labelled(name, values) for name, values in grid.items()}
    points = [dict(zip(axes, keys, strict=True)) for keys in itertools.product(*axes.values())]
    studies = [vary(study, **{name: axes[name][key] for name, key in p.items()}) for p in points]
    _check_every_axis_matters(axes, studies)
    described = [load_data(one).names() for one in studies]  # Refuses a bad point before any run.

    rows: Rows = []
    fills = []
    for point, one in progress(list(zip(points, studies, strict=True)), "grid"):
        data = load_data(one)
        choices = ["dae", *(choice for choice in baselines if choice != "dae")]
        methods = with_trained_networks(choices, one, data, cells=cells, progress=progress)
        scores = Scorer(data, one, cells=cells).score(methods, progress)
        rows += [point | row for row in scores.rows]
        fills += [fill._replace(labels=point | fill.labels) for fill in scores.fills]

    results = results_table(rows, *axes)
    shown = [name for name in axes if name != "seed"] or ["seed"]  # Seeds are repeats.
    table = markdown(with_spread(results, "mse_hidden", ["dataset", *shown], "method"))
    title = "MSE on hidden values" + (" of GENERATED series" if described[0]["generated"] else "")
    lines = results.assign(line=_line_names(results, shown[1:]))
    figure = plots.curves(lines, x=shown[0], y="mse_hidden", lines="line", title=title)
    return Report(
        text="\n\n".join([f"{title}.", table, *_notes_on_equal_rows(results, list(axes))]),
        results=results,
        settings={"study": study, "grid": grid, "baselines": baselines, "data": described},
        figures={"ablation": figure},
        fills=fills,
        latex=latex_table(results, "mse_hidden", rows=["dataset", *shown]),
    )


def _labelled(name: str, values: Sequence[Any]) -> dict[Any, Any]:
    """Returns an axis' values by what the table shows for them. Numbers stay numbers."""
    if isinstance(values, str) or not len(values):
        raise InputError(f"The grid needs a list of values for {name}, not {values!r}.")
    labelled = by_label(values).items()
    return {value if isinstance(value, int | float) else key: value for key, value in labelled}


def _check_every_axis_matters(axes: Mapping[str, Mapping], studies: Sequence[Study]) -> None:
    """Refuses an axis whose values could only give the same row again and again."""
    for name, values in axes.items():
        reasons = [study.autoencoder.unused.get(name) for study in studies]
        if len(values) > 1 and all(reasons):
            raise InputError(
                f"Every {name} would give the same result with rep="
                f"{label(studies[0].autoencoder.rep)}, as it {reasons[0]}. "
                "Change that setting too, or vary another."
            )


def _notes_on_equal_rows(results: pd.DataFrame, axes: list[str]) -> list[str]:
    """Returns a note for each axis that, at some values of the others, changed no score."""
    notes = []
    ours = results[results.method == "dae"]
    for name in axes:
        others = [axis for axis in axes if axis != name]
        for values, part in ours.groupby(others, sort=False) if others else [((), ours)]:
            scores = part.groupby(["dataset", "run"]).mse_hidden
            if scores.size().min() > 1 and (scores.nunique() == 1).all():
                where = ", ".join(f"{a}={v}" for a, v in zip(others, values, strict=True))
                notes.append(f"{name} made no difference" + (f" with {where}." if where else "."))
    return notes


def _line_names(results: pd.DataFrame, settings: list[str]) -> list[str]:
    """Returns each row's line in the plot. A baseline has several only where the gaps differ."""
    gap_settings = [name for name in settings if name.endswith(("pattern", "rate"))]
    names = []
    for row in results.to_dict("records"):
        shown = settings if row["method"] == "dae" else gap_settings
        names.append(", ".join([row["method"], *(f"{name}={row[name]}" for name in shown)]))
    return names
