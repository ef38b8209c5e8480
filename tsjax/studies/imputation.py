"""The main experiment: one autoencoder beside the baselines."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tsjax import plots
from tsjax.datasets import Dataset
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.progress import Progress, silent
from tsjax.studies import scoring
from tsjax.studies.autoencoders import Trainer
from tsjax.studies.cache import Folder
from tsjax.studies.names import label
from tsjax.studies.publishing import latex_table, with_ranks
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, markdown, means, with_spread
from tsjax.studies.study import Data, Study, load_data, with_gaps

BASELINES = ("raw_dae", "adjacent_mean", "ar3", "linear")


def describe_gaps(settings: Autoencoder) -> str:
    """Such as "20% hidden, scattered"."""
    return f"{settings.rate:.0%} hidden, {label(settings.pattern)}"


def picture(model: autoencoder.Fitted, dataset: Dataset, study: Study) -> Figure:
    """The set's first TEST series on its way through the autoencoder."""
    settings = model.settings
    clean = autoencoder.as_rows(dataset.test, settings)[:1]
    gappy = autoencoder.as_rows(with_gaps(dataset.test, study.tested, study.seed), settings)[:1]
    series, image = autoencoder.restore(model, gappy)
    images = (
        autoencoder.draw(clean, gappy, settings),
        autoencoder.draw_input(gappy, settings),
        image,
    )
    return plots.restoration(
        [clean[0], gappy[0], series[0]],
        [batch[0] for batch in images],
        title=f"{dataset.name}: {label(settings.rep)} autoencoder, {describe_gaps(study.tested)}",
    )


def loss_curves(models: Sequence[autoencoder.Fitted]) -> Figure:
    """The training of each run's autoencoder."""
    title = f"Training the {label(models[0].settings.rep)} autoencoder"
    return plots.losses([(model.losses, model.cuts) for model in models], title=title)


def _kept_models(trainer: Trainer, data: Data, study: Study) -> dict[str, autoencoder.Fitted]:
    """The first run's autoencoder or, where each set trains its own, one for each set."""
    models = {source.name: trainer.model(source.train, study.seed) for source, _ in data.groups()}
    if len(models) == 1:
        return {"autoencoder": models.popitem()[1]}
    names = [re.sub(r"\W+", "_", name) for name in models]
    return {
        f"autoencoder_{i}_{n}": m
        for i, (n, m) in enumerate(zip(names, models.values(), strict=True))
    }


def _verdict(results: pd.DataFrame) -> str:
    table = means(results, "mse_hidden", "dataset", "method")
    if "linear" not in table:
        return ""
    lines = []
    for method in table.columns.difference(BASELINES, sort=False):
        ratios = table[method] / table["linear"]
        wins, ratio = int((ratios < 1).sum()), np.exp(np.log(ratios).mean(skipna=False))
        lines.append(
            f"{method} beats linear interpolation on {wins} of {len(table)} sets and loses on "
            f"{int((ratios > 1).sum())}; its error is {ratio:.3g} times as large (geometric mean)."
        )
    return "\n".join(lines)


def run_imputation(
    study: Study,
    *,
    baselines: Sequence[Choice] = (*BASELINES, "fast"),
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Trains the autoencoder, and scores it and the baselines on the same gaps in TEST.

    The report's `models` holds the trained autoencoder, and its `write` saves it.

    Args:
        study: The data and the autoencoder.
        baselines: Methods' names, such as "raw_dae", "linear", "knn" or "default", or your own
            functions from `(train, gappy)` to the fill. They learn from each set's own TRAIN.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    resolve(baselines)  # Refuses an unknown name before any download.
    data = load_data(study)
    trainer = scoring.trainer(study, data, cells, progress)
    methods = [trainer.method("dae"), *(choice for choice in baselines if choice != "dae")]
    scores = scoring.score(study, data, methods, cells=cells, progress=progress)
    results, first = scoring.frame(scores.rows), data.sets[0]
    learned = describe_gaps(study.autoencoder)
    heading = (
        f"MSE on hidden values ({describe_gaps(study.tested)}; runs: {study.runs}). "
        f"dae is the {label(study.autoencoder.rep)} autoencoder.\n{data.describe()}"
    ) + f" Its training gaps: {learned}." * (study.tested != study.autoencoder)
    table = markdown(with_spread(results, "mse_hidden", "dataset", "method"))
    more = [
        f"{name}\n\n{markdown(with_spread(results, name, 'dataset', 'method'))}"
        for name in results.columns.difference(scoring.COLUMNS, sort=False)
    ]
    text = "\n\n".join(filter(None, [heading, table, _verdict(results), *more]))
    settings = {"study": study, **data.names(), "baselines": baselines}
    models = [trainer.model(first.train, seed) for seed in study.seeds]
    figures = {"restoration": picture(models[0], first, study), "loss": loss_curves(models)}
    latex, kept = latex_table(results, "mse_hidden"), _kept_models(trainer, data, study)
    report = Report(text, results, settings, figures, fills=scores.fills, latex=latex, models=kept)
    return with_ranks(report, means(results, "mse_hidden", "dataset", "method"))
