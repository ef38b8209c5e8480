"""Loading a study's data sets, and cutting each run's gaps into them."""

import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from tsjax import datasets, gaps
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.imputers.autoencoder.windows import as_batch
from tsjax.studies.study import Sets, Study

_FORMS = 'Give names of sets, `Dataset`s, or your own arrays as {"name": (train, test)}.'


def listed(given: Sets) -> list[str | Dataset]:
    """Returns the names and the user's own sets, as one list."""
    if isinstance(given, Mapping):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in given.values()):
            raise InputError(f"Each set needs a training and a test array. {_FORMS}")
        return [datasets.from_arrays(*pair, name=name) for name, pair in given.items()]
    single = isinstance(given, str | os.PathLike | Dataset)
    items: Any = [] if given is None else [given] if single else given
    sets = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in items]
    if not all(isinstance(one, str | Dataset) for one in sets):
        raise InputError(f"datasets holds something that is not a set. {_FORMS}")
    return sets


def load_sets(given: Sets, data_dir: str | None) -> list[Dataset]:
    """Returns the named sets and then the user's own; with neither, the paper's seven."""
    choices = listed(given)
    own = [one for one in choices if isinstance(one, Dataset)]
    names = [one for one in choices if isinstance(one, str)]
    sets = (datasets.select(",".join(names), data_dir=data_dir) if names or not own else []) + own
    if len({dataset.name for dataset in sets}) < len(sets):
        raise InputError("Two sets have one name, which would mix their scores. Rename one.")
    return sets


class Data(NamedTuple):
    """The sets to score, and the one to train on; None means that each trains on its own."""

    sets: list[Dataset]
    source: Dataset | None

    def names(self) -> dict[str, Any]:
        """Returns which sets the study's choices led to, for settings.json."""
        return {
            "datasets": [dataset.name for dataset in self.sets],
            "train_set": self.source.name if self.source else "own",
            "generated": any(dataset.generated for dataset in self.sets),
        }

    def describe(self) -> str:
        """Returns a sentence or two for the top of a report."""
        source = f"{self.source.name}'s" if self.source else "each set's own"
        note = " These are GENERATED series, not real data." if self.names()["generated"] else ""
        return f"The autoencoder trains on {source} TRAIN split.{note}"


def _load_source(study: Study, sets: list[Dataset]) -> Dataset | None:
    """Returns the one set that the autoencoder trains on, or None if each set trains its own."""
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
    """Returns the set with at most so many, evenly spaced, TEST series."""
    count = len(dataset.test)
    rows = np.linspace(0, count - 1, min(most or count, count)).astype(int)
    return dataset._replace(test=dataset.test[rows], test_labels=dataset.test_labels[rows])


def load_data(study: Study) -> Data:
    """Loads the study's sets, and checks that its autoencoder can image them."""
    sets = load_sets(study.datasets, study.data_dir)
    data = Data([_thinned(one, study.test_series) for one in sets], _load_source(study, sets))
    for dataset in filter(None, [*data.sets, data.source]):
        try:
            as_batch(dataset.test, study.autoencoder)
        except ValueError as error:
            raise InputError(f"{dataset.name}: {error}") from None
        gappy = with_gaps(dataset.test, study.tested, study.seed)
        if np.isnan(gappy).sum() == np.isnan(dataset.test).sum():
            raise InputError(f"These gaps hide nothing in {dataset.name}. Raise the rate.")
    return data


def with_gaps(
    series: np.ndarray, settings: Autoencoder, seed: int, *, split: int = 0
) -> np.ndarray:
    """Returns the series with one run's gaps, which are the same for every method."""
    key = jax.random.fold_in(jax.random.key(seed), 2 + split)  # Keys 0 and 1 train the network.
    return np.where(gaps.hidden_by(settings.hide, key, series, settings.rate), np.nan, series)
