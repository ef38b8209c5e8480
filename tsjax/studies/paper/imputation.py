"""The main experiment: one autoencoder beside the baselines."""

import re
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from tsjax import plots
from tsjax.datasets import Dataset
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Fitted
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder
from tsjax.studies.data import load_data, with_gaps
from tsjax.studies.evaluation import Scores
from tsjax.studies.method import Method
from tsjax.studies.names import label
from tsjax.studies.publishing import latex_table, with_ranks
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, geometric_mean, markdown, means, with_spread
from tsjax.studies.study import Study, describe_gaps

from .autoencoders import TrainedAutoencoders, train_autoencoders, with_trained_networks
from .scoring import COLUMNS, Scorer, results_table

BASELINES = ("raw_dae", "adjacent_mean", "ar3", "linear")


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
            functions from `(train, gappy)` to the fill. They learn from each set's own TRAIN,
            but for "raw_dae", which learns from the autoencoder's set.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    baselines = [choice for choice in baselines if choice != "dae"]
    resolve(baselines)  # Refuses an unknown name before any download.

    # Load.
    data = load_data(study)
    with Scorer(data, study, early=baselines, cells=cells) as scorer:
        # Train.
        trained = train_autoencoders(study, data, cells=cells, progress=progress)
        others = with_trained_networks(baselines, study, data, cells=cells, progress=progress)
        # Fill and score.
        description = (
            f"the denoising autoencoder, on the {label(study.autoencoder.rep)} of a series"
        )
        methods = resolve([trained.as_method("dae", description), *others])
        scores = scorer.score(methods, progress)
    return _report(scores, methods, trained)


def _report(scores: Scores, methods: Sequence[Method], trained: TrainedAutoencoders) -> Report:
    """Returns the tables, the legend, the figures and the models of a finished experiment."""
    study, data = trained.study, trained.data
    results = results_table(scores.rows)
    errors = means(results, "mse_hidden", "dataset", "method")
    heading = f"MSE on hidden values ({describe_gaps(study.tested)}; runs: {study.runs}).\n"
    heading += data.describe()
    if study.tested != study.autoencoder:
        heading += f" Its training gaps: {describe_gaps(study.autoencoder)}."
    parts = [
        heading,
        markdown(with_spread(results, "mse_hidden", "dataset", "method")),
        "\n".join(f"- {one.name}: {one.description}." for one in methods if one.description),
        _against_linear(errors),
    ]
    for metric in results.columns.difference(COLUMNS, sort=False):
        parts.append(f"{metric}\n\n{markdown(with_spread(results, metric, 'dataset', 'method'))}")

    models = list(trained.for_set(data.sets[0]).values())
    report = Report(
        text="\n\n".join(filter(None, parts)),
        results=results,
        settings={"study": study, **data.names(), "methods": [one.name for one in methods]},
        figures={"restoration": picture(models[0], data.sets[0], study), "loss": losses(models)},
        fills=scores.fills,
        latex=latex_table(results, "mse_hidden"),
        models=_by_file_name(trained),
    )
    return with_ranks(report, errors)


def _against_linear(errors: pd.DataFrame) -> str:
    """Returns a sentence for each method but the baselines. `errors` is by set and method."""
    if "linear" not in errors:
        return ""
    lines = []
    for method in errors.columns.difference(BASELINES, sort=False):
        ratios = errors[method] / errors["linear"]
        wins, losses = int((ratios < 1).sum()), int((ratios > 1).sum())
        mean_ratio = geometric_mean(ratios)
        lines.append(
            f"{method} beats linear interpolation on {wins} of {len(errors)} sets and loses on "
            f"{losses}; its error is {mean_ratio:.3g} times as large (geometric mean)."
        )
    return "\n".join(lines)


def picture(model: Fitted, dataset: Dataset, study: Study) -> Figure:
    """Returns a figure of the set's first TEST series on its way through the autoencoder."""
    settings, channels = model.settings, model.channels
    # A whole chunk of series reuses the code that scoring compiled.
    clean, gappy = dataset.test[:64], with_gaps(dataset.test, study.tested, study.seed)[:64]
    series, restored = autoencoder.restore(model, gappy)
    original = autoencoder.draw(clean, gappy, settings, channels=channels)
    corrupted = autoencoder.draw_input(gappy, settings, channels=channels)
    length = clean.shape[-1]
    return plots.restoration(
        [x.reshape(-1, length)[0] for x in (clean, gappy, series)],
        [images[0] for images in (original, corrupted, restored)],
        title=f"{dataset.name}: {label(settings.rep)} autoencoder, {describe_gaps(study.tested)}",
    )


def losses(models: Sequence[Fitted]) -> Figure:
    """Returns a figure of each run's training loss, and of its validation loss if it has one."""
    validation = [model.validation_losses for model in models]
    return plots.losses(
        [(model.losses, model.cuts) for model in models],
        title=f"Training the {label(models[0].settings.rep)} autoencoder",
        validation=validation if len(validation[0]) else None,
    )


def _by_file_name(trained: TrainedAutoencoders) -> dict[str, Fitted]:
    """Returns the first run's autoencoder or, where each set trains its own, one for each set."""
    first_run = {name: models[trained.study.seed] for name, models in trained.models.items()}
    if len(first_run) == 1:
        return {"autoencoder": first_run.popitem()[1]}
    return {
        f"autoencoder_{index}_{re.sub(r'\W+', '_', name)}": model
        for index, (name, model) in enumerate(first_run.items())
    }
