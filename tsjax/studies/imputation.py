"""The main experiment: one autoencoder beside the baselines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tsjax import plots
from tsjax.datasets import Dataset
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, look_up
from tsjax.progress import Progress, silent
from tsjax.studies import scoring
from tsjax.studies.cells import Folder, Rows
from tsjax.studies.report import Report, markdown, means, with_spread
from tsjax.studies.study import Data, Study, load_data, vary, with_gaps

COLUMNS = ["dataset", "method", "run", "mse_hidden", "mse_series", "mse_image"]
BASELINES = ("raw_dae", "adjacent_mean", "ar3", "linear")


def label(choice: object) -> str:
    """A short name for a setting's value, which may be a user's function, network or drawing."""
    choice = getattr(choice, "draw", choice)
    if callable(choice):
        return getattr(choice, "__name__", type(choice).__name__)
    return str(choice)


def describe_gaps(settings: Autoencoder) -> str:
    """Such as "20% hidden, scattered"."""
    return f"{settings.rate:.0%} hidden, {label(settings.pattern)}"


def picture(model: autoencoder.Fitted, dataset: Dataset, seed: int) -> Figure:
    """The set's first TEST series on its way through the autoencoder."""
    settings = model.settings
    clean = autoencoder.as_rows(dataset.test, settings)[:1]
    gappy = autoencoder.as_rows(with_gaps(dataset.test, settings, seed), settings)[:1]
    series, image = autoencoder.restore(model, gappy)
    images = (
        autoencoder.draw(clean, gappy, settings),
        autoencoder.draw_input(gappy, settings),
        image,
    )
    return plots.restoration(
        [clean[0], gappy[0], series[0]],
        [batch[0] for batch in images],
        title=f"{dataset.name}: {label(settings.rep)} autoencoder, {describe_gaps(settings)}",
    )


def score_baselines(
    study: Study, data: Data, methods: Sequence[str], *, cells: Folder, progress: Progress
) -> Rows:
    """Rows for `scoring.REFERENCES` and for "raw_dae", the paper's dense autoencoder."""
    rows, ours = [], study.autoencoder
    for method in methods:
        if method == "raw_dae":
            dense = Autoencoder(rep="raw", pattern=ours.pattern, rate=ours.rate)
            raw = vary(study, autoencoder=dense, training=ours.training)
            rows += scoring.score_autoencoder(
                raw, data, method=method, cells=cells, progress=progress
            )
        else:
            rows += scoring.score_reference(method, [study], data, cells=cells, progress=progress)[
                0
            ]
    return rows


def _verdict(results: pd.DataFrame) -> str:
    table = means(results, "mse_hidden", "dataset", "method")
    if "linear" not in table:
        return ""
    lines = []
    for method in table.columns.intersection(["dae", "fast", "default"], sort=False):
        ratios = table[method] / table["linear"]
        wins, ratio = int((ratios < 1).sum()), np.exp(np.log(ratios).mean())
        lines.append(
            f"{method} beats linear interpolation on {wins} of {len(table)} sets and loses on "
            f"{int((ratios > 1).sum())}; its error is {ratio:.3g} times as large (geometric mean)."
        )
    return "\n".join(lines)


def run_imputation(
    study: Study, *, baselines: Sequence[str] = (*BASELINES, "fast"), progress: Progress = silent
) -> Report:
    """Trains the autoencoder, and scores it and the baselines on the same gaps in TEST.

    Args:
        study: The data and the autoencoder.
        baselines: Any of "raw_dae", "adjacent_mean", "ar3", "linear", and the default imputer as
            "fast" or "default". The last two are fitted on each set's own TRAIN split.
        progress: Wraps the long loops.
    """
    for method in baselines:
        look_up("baseline", method, dict.fromkeys(["raw_dae", *scoring.REFERENCES]))
    data, settings = load_data(study), study.autoencoder
    rows: Rows = []
    figures: dict[str, Figure] = {}
    for source, sets in data.groups():
        models = scoring.fit_models(source, settings, study.seeds, progress)
        for run, (seed, model) in enumerate(zip(study.seeds, models, strict=True)):
            scores = scoring.score_model(model, sets, seed)
            rows += [{**row, "method": "dae", "run": run} for row in scores]
            figures = figures or {"restoration": picture(model, sets[0], seed)}
    rows += score_baselines(
        study, data, list(dict.fromkeys(baselines)), cells=None, progress=progress
    )
    results = pd.DataFrame(rows, columns=COLUMNS)
    heading = (
        f"MSE on hidden values ({describe_gaps(settings)}; runs: {study.runs}). "
        f"dae is the {label(settings.rep)} autoencoder.\n{data.describe()}"
    )
    table = markdown(with_spread(results, "mse_hidden", "dataset", "method"))
    text = "\n\n".join([heading, table, _verdict(results)]).strip()
    return Report(text, results, {"study": study, **data.names(), "baselines": baselines}, figures)
