"""Training a study's autoencoders, and offering them to the evaluator as methods."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from tsjax import storage
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, Fitted
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, path_for
from tsjax.studies.data import Data
from tsjax.studies.method import Filler, Method
from tsjax.studies.registry import Choice, fill_by_autoencoder, named_method
from tsjax.studies.study import Study


@dataclasses.dataclass(frozen=True)
class TrainedAutoencoders:
    """A study's autoencoders: for each training set, one for each run.

    Attributes:
        study: What they were trained with.
        data: The sets.
        models: By the name of the set that they were trained on, and then by seed.
    """

    study: Study
    data: Data
    models: dict[str, dict[int, Fitted]]

    def for_set(self, dataset: Dataset) -> dict[int, Fitted]:
        """Returns, by seed, the autoencoders that fill this set."""
        return self.models[(self.data.source or dataset).name]

    def as_method(self, name: str, description: str = "") -> Method:
        """Returns them in the form that the evaluator takes."""
        source = self.data.source and self.data.source.train
        settings = self.study.autoencoder, self.study.validation, source
        return Method(
            name, self._filler, takes=("series",), settings=settings, description=description
        )

    def _filler(self, train: np.ndarray, seed: int) -> Filler:
        dataset = next(one for one in self.data.sets if one.train is train)
        return functools.partial(fill_by_autoencoder, self.for_set(dataset)[seed])


def train_autoencoders(
    study: Study, data: Data, *, cells: Folder = None, progress: Progress = silent
) -> TrainedAutoencoders:
    """Trains the study's autoencoder for each run, but for the runs that `cells` already holds."""
    sources = [data.source] if data.source else data.sets
    models = {source.name: _train_on(source, study, cells, progress) for source in sources}
    return TrainedAutoencoders(study, data, models)


def with_trained_networks(
    choices: Iterable[Choice], study: Study, data: Data, *, cells: Folder, progress: Progress
) -> list[Choice]:
    """Returns the choices with "dae" and "raw_dae" trained as the study says.

    "dae" is the study's autoencoder. "raw_dae" is the dense one, with the same gaps and optimiser.
    """
    own = study.autoencoder
    dense = Autoencoder(rep="raw", pattern=own.pattern, rate=own.rate, training=own.training)
    studies = {"dae": study, "raw_dae": dataclasses.replace(study, autoencoder=dense)}

    def trained(name: str) -> Method:
        networks = train_autoencoders(studies[name], data, cells=cells, progress=progress)
        return networks.as_method(name, named_method(name).description)

    return [trained(one) if isinstance(one, str) and one in studies else one for one in choices]


def _train_on(
    source: Dataset, study: Study, cells: Folder, progress: Progress
) -> dict[int, Fitted]:
    """Returns each seed's autoencoder for one training set, from `cells` or by training it."""
    settings = study.autoencoder
    train, validation = _split(source, study.validation)
    paths = {
        seed: path_for(cells, settings, train, validation, seed, suffix=".safetensors")
        for seed in study.seeds
    }
    models = {}
    for seed, path in paths.items():
        if path and path.exists():
            with contextlib.suppress(InputError):  # A damaged file is made again.
                models[seed] = storage.load(path)

    # An accelerator trains all the runs at once. A CPU takes them in turn, and so can keep each.
    missing = [seed for seed in study.seeds if seed not in models]
    groups = [missing] if missing and settings.training.fuses else [[seed] for seed in missing]
    for seeds in groups:
        trained = autoencoder.fit_runs(
            train, settings, seeds=seeds, validation=validation, progress=progress
        )
        for seed, model in zip(seeds, trained, strict=True):
            models[seed] = model
            if path := paths[seed]:
                path.parent.mkdir(parents=True, exist_ok=True)
                storage.save(model, path)
    return {seed: models[seed] for seed in study.seeds}


def _split(source: Dataset, share: float) -> tuple[np.ndarray, Any]:
    """Returns the TRAIN series to learn from, and evenly spaced ones to validate on, or None."""
    if not share:
        return source.train, None
    total = len(source.train)
    count = round(share * total)
    if not 0 < count < total:
        raise InputError(
            f"validation={share} holds out {count} of {source.name}'s {total} training series. "
            "Choose a share that leaves some on each side."
        )
    rows = np.linspace(0, total - 1, count).round().astype(int)
    return np.delete(source.train, rows, axis=0), source.train[rows]
