"""The paper's results on imputation: Tables 1 to 3, and Figures 1 to 3, 8 and 9."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from tsjax import plots, transforms
from tsjax.datasets import Dataset
from tsjax.errors import look_up
from tsjax.imputers import autoencoder
from tsjax.metrics import mse
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.data import Data, load_data, with_gaps
from tsjax.studies.publishing import latex_table, latex_tabular
from tsjax.studies.report import Report, markdown, means, with_spread
from tsjax.studies.study import Study, describe_gaps, vary

from .autoencoders import train_autoencoders, with_trained_networks
from .imputation import BASELINES
from .scoring import Scorer, results_table

RATES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_IMAGED = ("gasf", "rp")


def _preferring(sets: list[Dataset], *names: str) -> list[Dataset]:
    """Returns the named sets, which the paper's figures show, or else as many of the first."""
    return [dataset for dataset in sets if dataset.name in names] or sets[: len(names)]


def _data(study: Study, data: Data, cells: Folder, progress: Progress) -> Report:
    """Returns Table 1 and Figures 1 to 3."""
    results = pd.DataFrame(
        {"dataset": s.name, "classes": len(s.classes), "length": s.train.shape[-1]}
        | {"train": len(s.train), "test": len(s.test)}
        for s in data.sets
    )
    shown = {
        dataset.name: dataset.train.reshape(-1, dataset.train.shape[-1])[0]
        for dataset in _preferring(data.sets, "ECG200", "Coffee")
    }
    dimension, delay = study.autoencoder.dimension, study.autoencoder.delay
    recurrences = {
        name: (x, transforms.recurrence_plot(x, dimension=dimension, delay=delay))
        for name, x in shown.items()
    }
    fields = {name: (x, transforms.gasf(x)) for name, x in shown.items()}
    name, series = list(shown.items())[-1]
    figures = {
        "figure1": plots.gallery(recurrences, title="Recurrence plots"),
        "figure2": plots.polar(
            transforms.rescale(series, span=(-1, 1)), title=f"{name}: Cartesian and polar"
        ),
        "figure3": plots.gallery(fields, title="Gramian angular summation fields"),
    }
    table = results.set_index("dataset").astype(str)
    text = f"Table 1. The data sets.\n\n{markdown(table)}"
    return Report(text, results, {}, figures, latex=latex_tabular(table))


def _score_all(
    study: Study, data: Data, baselines: tuple[str, ...], cells: Folder, progress: Progress
) -> Rows:
    """Trains an autoencoder on each kind of image, and returns their scores and the baselines'."""
    methods = []
    for rep in _IMAGED:
        trained = train_autoencoders(vary(study, rep=rep), data, cells=cells, progress=progress)
        methods.append(trained.as_method(f"{rep}_dae"))
    others = with_trained_networks(baselines, study, data, cells=cells, progress=progress)
    return Scorer(data, study, cells=cells).score([*methods, *others], progress).rows


def _round_trips(study: Study, data: Data) -> Rows:
    """Returns the errors that would be left if the network restored each image perfectly."""
    rows = []
    for rep in _IMAGED:
        settings = vary(study.autoencoder, rep=rep)
        for dataset in data.sets:
            gappy = with_gaps(dataset.test, study.tested, study.seed)
            read_back = autoencoder.round_trip(dataset.test, gappy, settings)
            error = mse(read_back, dataset.test, where=np.isnan(gappy))
            method = f"{rep}_clean_image"
            rows.append({"dataset": dataset.name, "method": method, "run": 0, "mse_hidden": error})
    return rows


def _tables(study: Study, data: Data, cells: Folder, progress: Progress) -> Report:
    """Returns Tables 2 and 3."""
    rows = _score_all(study, data, BASELINES, cells, progress) + _round_trips(study, data)
    results = results_table(rows)

    def table(caption: str, value: str, *methods: str) -> str:
        summary = with_spread(results, value, "dataset", "method")[list(methods)]
        return f"{caption}\n\n{markdown(summary)}"

    parts = [
        f"{describe_gaps(study.tested)}; mean ± standard deviation of {study.runs} runs.",
        table("Table 2. MSE on hidden values.", "mse_hidden", "gasf_dae", *BASELINES),
        table("Table 2, over the whole output.", "mse_series", "gasf_dae", *BASELINES),
        table("Table 3. MSE of pixels.", "mse_image", "gasf_dae", "rp_dae"),
        table(
            "Table 3, read back into series. MSE on hidden values.",
            "mse_hidden",
            *("gasf_dae", "rp_dae", "linear", "gasf_clean_image", "rp_clean_image"),
        ),
    ]
    # At the paper's learning rate a network now and then dies, and that one run carries the mean.
    networks = results[results.method.isin(["gasf_dae", "rp_dae"])]
    medians = networks.pivot_table(
        ["mse_image", "mse_hidden"], "dataset", "method", "median", sort=False
    )
    medians.columns = [" ".join(reversed(names)) for names in medians.columns]
    parts.append(f"Table 3, as medians over the runs.\n\n{markdown(medians.map('{:#.3g}'.format))}")
    table2 = results[results.method.isin(["gasf_dae", *BASELINES])]
    latex = latex_table(table2, "mse_hidden") + "\n" + latex_table(networks, "mse_image")
    return Report("\n\n".join(parts), results, {}, latex=latex)


def _sweep(study: Study, data: Data, cells: Folder, progress: Progress) -> Report:
    """Returns Figures 8 and 9: the errors at each missing rate."""
    data, rows = data._replace(sets=_preferring(data.sets, "FiftyWords", "SwedishLeaf")), []
    for rate in progress(RATES, "rates"):
        scores = _score_all(
            vary(study, rate=rate, test_rate=None), data, ("raw_dae", "linear"), cells, progress
        )
        rows += [{"rate": rate, **row} for row in scores]
    results = results_table(rows, "rate")
    parts, figures = [], {}
    for number, value, what in (
        (8, "mse_hidden", "on hidden values"),
        (9, "mse_image", "of pixels"),
    ):
        title = f"MSE {what}, by missing rate"
        figure = plots.curves(results, x="rate", y=value, lines="method", title=title)
        figures[f"figure{number}"] = figure
        table = means(results, value, ["dataset", "method"], "rate").map("{:#.3g}".format)
        parts.append(f"Figure {number}. {title}; mean of {study.runs} runs.\n\n{markdown(table)}")
    latex = latex_table(results, "mse_hidden", rows=["dataset", "rate"])
    return Report("\n\n".join(parts), results, {}, figures, latex=latex)


PARTS: dict[str, Callable[[Study, Data, Folder, Progress], Report]] = {
    "data": _data,
    "tables": _tables,
    "sweep": _sweep,
}


def run_reproduction(
    study: Study, part: str, *, cells: Folder = None, progress: Progress = silent
) -> Report:
    """Reproduces one part of the paper's results, whatever the study's `rep`.

    Args:
        study: The data and the autoencoder's other settings.
        part: "data" (Table 1, Figures 1 to 3), "tables" (Tables 2 and 3) or "sweep" (Figures 8
            and 9). Figures 5 to 7 are the pictures of `run_imputation`.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    produce, data = look_up("part", part, PARTS), load_data(vary(study, rep="rp"))
    report = produce(study, data, cells, progress)
    settings = {"study": study, **data.names(), "part": part}
    return dataclasses.replace(
        report, text=f"{data.describe()}\n\n{report.text}", settings=settings
    )
