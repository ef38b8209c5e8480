"""The paper's Table 4: does imputing help a classifier, and which representation is best?"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import numpy as np
import pandas as pd

from tsjax.datasets import Dataset
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.networks.classifiers import PaperCNN
from tsjax.progress import Progress, silent
from tsjax.studies import classifiers, treatments
from tsjax.studies.cache import Cell, Folder, Rows
from tsjax.studies.imputation import describe_gaps
from tsjax.studies.registry import Choice, fit_plain, resolve
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, load_data, vary, with_gaps
from tsjax.training import Training

STUDY = vary(Study(), size=32)
"""The paper's settings, with images small enough to finish in minutes."""
REPS = ("raw", "gasf", "rp")
COLUMNS = ["dataset", "classifier", "rep", "treatment", "run", "accuracy", "validation"]
_HALF_HIDDEN = Autoencoder(rep="raw", rate=0.5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classifier:
    """The settings of the paper's CNN.

    Attributes:
        network: Takes the number of classes to a Linen module, which gets series and images.
        training: Its optimiser and limits.
        train_on_clean: Train on clean data for every column, not on that column's treatment.
    """

    network: Callable[[int], nn.Module] = PaperCNN
    training: Training = classifiers.CNN_TRAINING
    train_on_clean: bool = False


@dataclasses.dataclass(frozen=True)
class _Run:
    """One seed on one set."""

    dataset: Dataset
    seed: int
    settings: Autoencoder
    tested: Autoencoder
    classifier: Classifier
    model: Callable[[Autoencoder, int], autoencoder.Fitted]
    progress: Progress

    def inputs(self, series: np.ndarray, rep: str, treatment: str, split: int = 0) -> np.ndarray:
        settings = vary(self.settings, rep=rep)
        gappy = with_gaps(series, settings if split else self.tested, self.seed, split=split)
        if treatment == "imputed":
            return treatments.imputed(gappy, self.model(settings, self.seed))
        if treatment == "zeros":
            return treatments.zeroed(gappy, settings)
        return treatments.interpolated(series if treatment == "clean" else gappy, settings)

    def fit(self, name: str, inputs: np.ndarray, labels: np.ndarray) -> classifiers.Predictor:
        classes = len(self.dataset.classes)
        if name == "dilated":
            return classifiers.fit_dilated(inputs, labels, classes, seed=self.seed)
        network, training = self.classifier.network(classes), self.classifier.training
        return classifiers.fit_network(
            network, inputs, labels, seed=self.seed, training=training, progress=self.progress
        )

    def validated(self, name: str, rep: str, treatment: str) -> tuple[classifiers.Predictor, float]:
        """A classifier trained on four fifths of TRAIN, and its accuracy on the rest."""
        inputs = self.inputs(self.dataset.train, rep, treatment, split=1)
        labels = self.dataset.train_labels
        held = classifiers.validation_rows(labels, self.seed)
        predict = self.fit(name, inputs[~held], labels[~held])
        return predict, np.mean(predict(inputs[held]) == labels[held]) if held.any() else np.nan

    def test(
        self, predict: classifiers.Predictor, series: np.ndarray, rep: str, treatment: str
    ) -> float:
        predicted = predict(self.inputs(series, rep, treatment))
        return float(np.mean(predicted == self.dataset.test_labels))

    def paper_rows(self, rep: str) -> Rows:
        """The CNN on one representation. The network trained on clean data serves "linear" too."""
        rows, validated = [], functools.cache(self.validated)
        for treatment in ("zeros", "imputed", "linear", "clean"):
            own = treatment != "linear" and not self.classifier.train_on_clean
            predict, validation = validated("paper", rep, treatment if own else "clean")
            accuracy = self.test(predict, self.dataset.test, rep, treatment)
            row = {"classifier": "paper", "rep": rep, "treatment": treatment, "accuracy": accuracy}
            rows.append(row | {"validation": validation if own or treatment == "clean" else np.nan})
        return rows

    def choose(self, paper: Rows) -> tuple[str, str, float]:
        """The dilated network, unless a CNN beats it on validation by a standard error."""
        _, dilated = self.validated("dilated", "raw", "clean")
        best = max(
            (row for row in paper if row["treatment"] == "clean"), key=lambda r: r["validation"]
        )
        count = classifiers.validation_rows(self.dataset.train_labels, self.seed).sum()
        smoothed = (dilated * count + 1) / (count + 2)
        if best["validation"] > dilated + np.sqrt(smoothed * (1 - smoothed) / max(count, 1)):
            return "paper", best["rep"], best["validation"]
        return "dilated", "raw", dilated

    def chosen_rows(self, paper: Rows, fillers: dict[str, Callable[[], Any]]) -> Rows:
        """The chosen classifier, trained again on all of the clean TRAIN split."""
        (name, rep, validation), data = self.choose(paper), self.dataset
        predict = self.fit(name, self.inputs(data.train, rep, "clean"), data.train_labels)
        scores = {t: self.test(predict, data.test, rep, t) for t in ("clean", "zeros", "linear")}
        gappy = with_gaps(data.test, _HALF_HIDDEN, self.seed)
        for method, fit in fillers.items():
            scores[f"half_{method}"] = self.test(predict, np.asarray(fit()(gappy)), rep, "clean")
        shared = {"classifier": f"chosen_{name}", "rep": rep}
        rows: Rows = [{**shared, "treatment": t, "accuracy": score} for t, score in scores.items()]
        rows[0]["validation"] = validation
        return rows


def _tables(results: pd.DataFrame) -> list[str]:
    def table(caption: str, part: pd.DataFrame, columns: pd.Series) -> str:
        part = part.assign(column=columns)
        overall = part.groupby(["column", "run"], sort=False).accuracy.mean().reset_index()
        part = pd.concat([part, overall.assign(dataset="mean")])
        summary = with_spread(part, "accuracy", "dataset", "column", style=".3f")
        return f"{caption}\n\n{markdown(summary)}"

    paper, chosen = (
        results[(results.classifier == "paper") == is_paper] for is_paper in (True, False)
    )
    names, published = paper.rep + " " + paper.treatment, paper.treatment.isin(["zeros", "imputed"])
    choices = chosen[chosen.treatment == "clean"].groupby(["classifier", "rep"]).size()
    counts = ", ".join(
        f"{name.removeprefix('chosen_')} on {rep}: {n}" for (name, rep), n in choices.items()
    )
    return [
        table("Table 4. The paper's CNN, before and after imputing.", paper[published], names),
        table("Its references.", paper[~published], names),
        table(
            f"The classifier chosen on validation ({counts}), trained on clean data.\n"
            "half_X: 50% hidden at random times, and filled by X.",
            chosen,
            chosen.treatment,
        ),
    ]


def run_classification(
    study: Study = STUDY,
    classifier: Classifier = Classifier(),
    *,
    fills: tuple[Choice, ...] = ("linear", "default"),
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Classifies TEST when it is clean, has zeros in its gaps, or has had them filled.

    Args:
        study: The data, the gaps, and the autoencoders' settings.
        classifier: The paper's CNN, or your own.
        fills: The methods that fill half of each series for the chosen classifier.
            Each is fitted once on a set's TRAIN split, with the first seed.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    references = resolve(fills)
    data, settings, rows = load_data(vary(study, rep="rp")), study.autoencoder, []
    if unlabelled := [dataset.name for dataset in data.sets if len(dataset.classes) < 2]:
        raise ValueError(f"{unlabelled[0]} has fewer than two classes. Choose a labelled set.")
    smallest = min(settings.size, *(dataset.test.shape[-1] for dataset in data.sets))
    if classifier.network is PaperCNN and smallest < 16:
        raise ValueError("The paper's CNN needs a size, and series, of at least 16 points.")
    for source, sets in data.groups():
        model = functools.cache(functools.partial(_fit_autoencoder, source, progress))
        for dataset in progress(sets, "data sets"):
            fillers: dict[str, Callable[[], Any]] = {
                one.name: functools.cache(
                    functools.partial(fit_plain, one, dataset.train, study.seed)
                )
                for one in references
            }
            for index, seed in enumerate(study.seeds):
                run = _Run(dataset, seed, settings, study.tested, classifier, model, progress)
                inputs = settings, study.tested, classifier, source.train, dataset, seed
                cell = functools.partial(Cell, cells, *inputs)
                paper = [row for rep in REPS for row in cell(rep).get(run.paper_rows, rep)]
                chosen = cell(fills, study.seed).get(run.chosen_rows, paper, fillers)
                rows += [{"dataset": dataset.name, "run": index, **row} for row in paper + chosen]
    results = pd.DataFrame(rows, columns=COLUMNS)
    heading = (
        f"Accuracy on TEST ({describe_gaps(study.tested)}; runs: {study.runs}).\n{data.describe()}"
    )
    record = {"study": study, **data.names(), "classifier": classifier, "fills": fills}
    return Report("\n\n".join([heading, *_tables(results)]), results, record)


def _fit_autoencoder(
    source: Dataset, progress: Progress, settings: Autoencoder, seed: int
) -> autoencoder.Fitted:
    return autoencoder.fit(source.train, settings, seed=seed, progress=progress)
