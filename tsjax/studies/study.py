"""What every experiment is told: which data, which autoencoder, how many runs."""

import dataclasses
import sys
from typing import Any, NamedTuple

import jax
import numpy as np

from tsjax import datasets, gaps
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder
from tsjax.studies.scores import Metrics, named_metrics
from tsjax.studies.sets import Sets, listed, load_sets


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study:
    """The settings of an experiment. The defaults are the paper's, but for one run.

    Attributes:
        datasets: Names of archive sets or `Dataset`s, or your own arrays as a dict from a name
            to `(train, test)`. None means the paper's seven.
        data_dir: Where to look for them first.
        train_set: The set whose TRAIN split the autoencoder learns from, or "own" for each set's
            own. None means ECG200, as in the paper, if any archive set is scored and ECG200 can be
            had, and "own" otherwise.
        test_series: Score at most this many evenly spaced series of each TEST split.
        runs: How many times to repeat. Run r takes its weights and its gaps from `seed + r`.
        seed: See `runs`.
        autoencoder: The method, and the gaps that it is trained on.
        test_pattern: The pattern of the gaps that are scored. None means the autoencoder's.
        test_rate: The share of each series that they hide. None means the autoencoder's.
        metrics: More columns: names such as "mae", or functions of `(filled, truth)`.
        keep_fills: Keep every fill in the report, for `score_fills`.
    """

    datasets: Sets = None
    data_dir: str | None = None
    train_set: str | None = None
    test_series: int | None = None
    runs: int = 1
    seed: int = 0
    autoencoder: Autoencoder = dataclasses.field(default_factory=Autoencoder)
    test_pattern: str | gaps.Pattern | None = None
    test_rate: float | None = None
    metrics: Metrics = ()
    keep_fills: bool = False

    def __post_init__(self) -> None:
        for name in ("runs", "test_series"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if not 0 <= self.seed < 2**31 - self.runs:
            raise InputError(f"seed must lie between 0 and two billion, not {self.seed}.")
        _ = self.tested, named_metrics(self.metrics)  # What is unknown is refused here.

    @property
    def tested(self) -> Autoencoder:
        """The autoencoder's settings, with the gaps that are scored in place of its own."""
        own = self.autoencoder
        rate = own.rate if self.test_rate is None else self.test_rate
        return dataclasses.replace(own, pattern=self.test_pattern or own.pattern, rate=rate)

    @property
    def seeds(self) -> range:
        """The seed of each run."""
        return range(self.seed, self.seed + self.runs)


def flatten(settings: Any) -> dict[str, Any]:
    """Every setting that `vary` can change, with its value."""
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    for part in {"autoencoder", "training"} & values.keys():
        values |= flatten(values[part])
    return values


def vary[Settings](settings: Settings, **changes: Any) -> Settings:
    """Like `dataclasses.replace`, but it reaches the autoencoder's and its training's fields too.

    >>> vary(Study(), rate=0.5, epochs=10).autoencoder.training.epochs
    10
    """
    known = flatten(settings)
    if unknown := changes.keys() - known.keys():
        raise InputError(f"Unknown setting {min(unknown)!r}. Choose from {', '.join(known)}.")
    fields = {field.name for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
    own = {name: changes.pop(name) for name in fields & changes.keys()}
    for part in {"autoencoder", "training"} & fields:
        own[part] = vary(own.get(part, known[part]), **changes)
    return dataclasses.replace(settings, **own)  # type: ignore[type-var]


def improved(study: Study) -> Study:
    """The study with the best version of its autoencoder in place of the paper's."""
    return vary(study, train_set="own", **IMPROVEMENTS)


class Data(NamedTuple):
    """The sets to score, and the one to train on; None means that each trains on its own."""

    sets: list[Dataset]
    source: Dataset | None

    def groups(self) -> list[tuple[Dataset, list[Dataset]]]:
        """Each set to train on, with the sets that its network is scored on."""
        return [(self.source, self.sets)] if self.source else [(one, [one]) for one in self.sets]

    def names(self) -> dict[str, Any]:
        """What the study's choices came to, for the record."""
        return {
            "datasets": [dataset.name for dataset in self.sets],
            "train_set": self.source.name if self.source else "own",
            "generated": any(dataset.generated for dataset in self.sets),
        }

    def describe(self) -> str:
        """A sentence or two for the top of a report."""
        source = f"{self.source.name}'s" if self.source else "each set's own"
        note = " These are GENERATED series, not real data." * self.names()["generated"]
        return f"The autoencoder trains on {source} TRAIN split.{note}"


def _load_source(study: Study, sets: list[Dataset]) -> Dataset | None:
    if study.train_set is not None:
        own = study.train_set.lower() == "own"
        return None if own else datasets.load(study.train_set, data_dir=study.data_dir)
    given = [one.name for one in listed(study.datasets) if isinstance(one, Dataset)]
    if all(dataset.generated or dataset.name in given for dataset in sets):
        return None
    try:
        return datasets.load("ECG200", data_dir=study.data_dir)
    except ValueError:
        print("ECG200 cannot be had, so each set trains on its own TRAIN split.", file=sys.stderr)
        return None


def _thinned(dataset: Dataset, most: int | None) -> Dataset:
    count = len(dataset.test)
    rows = np.linspace(0, count - 1, min(most or count, count)).astype(int)
    return dataset._replace(test=dataset.test[rows], test_labels=dataset.test_labels[rows])


def load_data(study: Study) -> Data:
    """Loads the study's sets, and checks that its autoencoder can image them."""
    sets = load_sets(study.datasets, study.data_dir)
    data = Data([_thinned(one, study.test_series) for one in sets], _load_source(study, sets))
    for dataset in filter(None, [*data.sets, data.source]):
        try:
            autoencoder.as_rows(dataset.test, study.autoencoder)
        except ValueError as error:
            raise InputError(f"{dataset.name}: {error}") from None
        gappy = with_gaps(dataset.test, study.tested, study.seed)
        if np.isnan(gappy).sum() == np.isnan(dataset.test).sum():
            raise InputError(f"These gaps hide nothing in {dataset.name}. Raise the rate.")
    return data


def with_gaps(
    series: np.ndarray, settings: Autoencoder, seed: int, *, split: int = 0
) -> np.ndarray:
    """The series with one run's gaps, which are the same for every method."""
    key = jax.random.fold_in(jax.random.key(seed), 2 + split)  # Keys 0 and 1 train the network.
    return np.where(gaps.hidden_by(settings.hide, key, series, settings.rate), np.nan, series)
