"""The paper's Table 4: does imputing help a classifier, and which representation is best?"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import numpy as np
import pandas as pd

import tsjax
from tsjax.classifiers.network import CNN_TRAINING, fit_network
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers.autoencoder import Autoencoder, Representation
from tsjax.networks.classifiers import PaperCNN
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows, cached
from tsjax.studies.data import load_data, with_gaps
from tsjax.studies.names import by_label
from tsjax.studies.publishing import latex_table
from tsjax.studies.registry import Choice, fit_plain, resolve
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, describe_gaps, vary
from tsjax.training import Training

from . import treatments
from .autoencoders import TrainedAutoencoders, train_autoencoders

PARTS = ("paper", "ours")
REPS = ("raw", "gasf", "rp")
COLUMNS = ["dataset", "classifier", "rep", "treatment", "run", "accuracy"]
_PAPER = Study()
_HALF_HIDDEN = Autoencoder(rep="raw", rate=0.5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classifier:
    """The settings of the paper's CNN.

    Attributes:
        network: Takes the number of classes to a Linen module, which gets series and images.
        training: Its optimiser and limits.
        size: The side to which larger images are reduced for it, after the autoencoder.
        train_on_clean: Train on clean data for every column, not on that column's treatment.
    """

    network: Callable[[int], nn.Module] = PaperCNN
    training: Training = CNN_TRAINING
    size: int = 32
    train_on_clean: bool = False


def _paper_rows(
    dataset: Dataset,
    seed: int,
    trained: TrainedAutoencoders,
    classifier: Classifier,
    progress: Progress,
) -> Rows:
    """Returns the CNN's accuracy for each treatment of the gaps, on one representation.

    A CNN is trained for each treatment, but "linear" uses the one that was trained on clean data.
    """
    study, settings = trained.study, trained.study.autoencoder
    reduced = vary(settings, size=min(settings.size, classifier.size))

    def inputs(series: np.ndarray, gappy: np.ndarray, treatment: str) -> np.ndarray:
        if treatment == "imputed":
            return treatments.imputed(gappy, trained.for_set(dataset)[seed], reduced.size)
        if treatment == "zeros":
            return treatments.zeroed(gappy, reduced)
        return treatments.interpolated(series if treatment == "clean" else gappy, reduced)

    @functools.cache
    def trained_on(treatment: str) -> Callable[[np.ndarray], np.ndarray]:
        gappy = with_gaps(dataset.train, settings, seed, split=1)
        return fit_network(
            classifier.network(len(dataset.classes)),
            inputs(dataset.train, gappy, treatment),
            dataset.train_labels,
            seed=seed,
            training=classifier.training,
            progress=progress,
        )

    rows, gappy = [], with_gaps(dataset.test, study.tested, seed)
    for treatment in ("zeros", "imputed", "linear", "clean"):
        own = treatment != "linear" and not classifier.train_on_clean
        predict = trained_on(treatment if own else "clean")
        predicted = predict(inputs(dataset.test, gappy, treatment))
        row = {"classifier": "paper", "treatment": treatment}
        rows.append(row | {"accuracy": float(np.mean(predicted == dataset.test_labels))})
    return rows


def _our_rows(
    dataset: Dataset, seed: int, study: Study, fills: Sequence[Choice], images: Sequence[str]
) -> Rows:
    """Returns `tsjax.fit_classifier`'s accuracy on clean series, gappy ones and others' fills."""
    model = tsjax.fit_classifier(dataset.train, dataset.train_labels, seed=seed, images=images)
    half = with_gaps(dataset.test, _HALF_HIDDEN, seed)
    tests = {
        "clean": dataset.test,
        "gaps": with_gaps(dataset.test, study.tested, seed),
        "half": half,
    }
    for method in resolve(fills):
        tests[f"half_{method.name}"] = fit_plain(method, dataset.train, seed)(half)
    rows: Rows = []
    for treatment, series in tests.items():
        predicted = model.classes[tsjax.classify(model, series).argmax(axis=-1)]
        row = {"classifier": "ours", "rep": "raw", "treatment": treatment}
        rows.append(row | {"accuracy": float(np.mean(predicted == dataset.test_labels))})
    return rows


def _accuracy_table(caption: str, part: pd.DataFrame) -> str:
    """Returns a Markdown table of accuracies under its caption, with a last row for their mean."""
    overall = part.groupby(["heading", "run"], sort=False).accuracy.mean().reset_index()
    part = pd.concat([part, overall.assign(dataset="mean")])
    table = with_spread(part, "accuracy", "dataset", "heading", style=".3f")
    return f"{caption}\n\n{markdown(table)}"


def _tables(results: pd.DataFrame, study: Study, classifier: Classifier) -> dict[str, pd.DataFrame]:
    """Returns the rows of each table by its caption, with the "heading" that each goes under."""
    paper = results[results.classifier == "paper"].assign(
        heading=lambda r: r.rep + " " + r.treatment
    )
    ours = results[results.classifier == "ours"].assign(heading=lambda r: r.treatment)
    published, size = paper.treatment.isin(["zeros", "imputed"]), study.autoencoder.size
    parts = {
        f"Table 4. The paper's CNN, before and after imputing. The autoencoder has {size} pixels "
        f"and the CNN {min(size, classifier.size)}.": paper[published],
        "Its references.": paper[~published],
        "tsjax.fit_classifier. gaps: as above, left as NaN. half: 50% hidden at random times.\n"
        "half_X: the same, filled by X.": ours,
    }
    return {caption: part for caption, part in parts.items() if len(part)}


def run_classification(
    study: Study = _PAPER,
    classifier: Classifier = Classifier(),
    *,
    parts: Sequence[str] = PARTS,
    reps: Sequence[str | Representation] = REPS,
    fills: Sequence[Choice] = ("linear",),
    images: Sequence[str] = (),
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Classifies TEST when it is clean, has gaps, or has had them filled.

    Args:
        study: The data, the gaps, and the autoencoders' settings.
        classifier: The paper's CNN, or your own.
        parts: "paper" is Table 4, and "ours" is `tsjax.fit_classifier`.
        reps: The representations in Table 4: names, or your own `Representation`s.
        fills: Methods that fill half of each series for ours, beside its own handling of gaps.
        images: The images whose features ours adds to its own.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    resolve(fills)  # An unknown name is refused before any download.
    if unknown := set(parts) - set(PARTS):
        raise InputError(f"Unknown part {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    studies = {name: vary(study, rep=rep) for name, rep in by_label(reps).items()}
    studies = studies if "paper" in parts else {}
    widest = max(studies.values(), key=lambda one: one.autoencoder.embedding_span, default=None)
    data = load_data(widest or vary(study, rep="raw"))  # It checks that the series are long enough.
    if unlabelled := [dataset.name for dataset in data.sets if len(dataset.classes) < 2]:
        raise InputError(f"{unlabelled[0]} has fewer than two classes. Choose a labelled set.")
    sides = [study.autoencoder.size, classifier.size, *(one.test.shape[-1] for one in data.sets)]
    if "paper" in parts and classifier.network is PaperCNN and min(sides) < 16:
        raise InputError("The paper's CNN needs a size, and series, of at least 16 points.")

    rows: Rows = []
    trained = {
        name: train_autoencoders(one, data, cells=cells, progress=progress)
        for name, one in studies.items()
    }
    for run, seed in enumerate(study.seeds):
        for dataset in progress(data.sets, "data sets"):
            case, labels = (dataset, seed, study.tested), {"dataset": dataset.name, "run": run}
            for rep, networks in trained.items():
                inputs = case, classifier, networks.as_method(rep).settings
                job = functools.partial(_paper_rows, dataset, seed, networks, classifier, progress)
                rows += [labels | {"rep": rep} | row for row in cached(cells, inputs, job)]
            if "ours" in parts:
                job = functools.partial(_our_rows, dataset, seed, study, fills, images)
                rows += [labels | row for row in cached(cells, (case, fills, images), job)]

    results = pd.DataFrame(rows, columns=COLUMNS)
    tables = _tables(results, study, classifier)
    heading = f"Accuracy on TEST ({describe_gaps(study.tested)}; runs: {study.runs})."
    texts = [_accuracy_table(caption, part) for caption, part in tables.items()]
    latex = [
        latex_table(part, "accuracy", columns="heading", higher_is_better=True)
        for part in tables.values()
    ]
    choices = {"classifier": classifier, "reps": list(studies), "fills": fills, "images": images}
    return Report(
        text="\n\n".join([f"{heading}\n{data.describe()}", *texts]),
        results=results,
        settings={"study": study, **data.names(), **choices},
        latex="\n".join(latex),
    )
