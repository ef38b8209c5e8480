"""An autoencoder as a method: trained for each run, kept on disk, and scored on its images too."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.metrics import mse
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Cell, Folder
from tsjax.studies.cache.values import fingerprint
from tsjax.studies.method import Fill, Filler, Method
from tsjax.training import Variables

_PIXELS = 2**21  # In one batch of restored images.
_BATCHES_HELD = 16  # Beyond these, images are restored a second time to be scored.


def _stored(model: autoencoder.Fitted) -> list[Any]:
    params = jax.tree.map(np.asarray, model.params._asdict())
    return [model.settings.size, params, np.asarray(model.losses), list(model.cuts), model.length]


def _model(stored: list[Any], settings: Autoencoder) -> autoencoder.Fitted:
    size, params, losses, cuts, length = stored
    settings, params = dataclasses.replace(settings, size=size), jax.device_put(params)
    return autoencoder.Fitted(settings, Variables(**params), losses, tuple(cuts), length)


@dataclasses.dataclass
class Trainer:
    """Trains autoencoders as they are asked for, but for those already in the folder `cells`.

    Attributes:
        settings: The autoencoder.
        source: Series to train on, whatever is being filled.
        seeds: All that will be asked for, so that an accelerator can train them at once.
    """

    settings: Autoencoder
    source: np.ndarray | None = None
    seeds: Sequence[int] = ()
    cells: Folder = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        self._cells: dict[tuple[str, int], Cell] = {}

    def _cell(self, train: np.ndarray, seed: int) -> Cell:
        key = fingerprint(train), seed
        if key not in self._cells:
            self._cells[key] = Cell(self.cells, self.settings, *key)
        return self._cells[key]

    def model(self, train: np.ndarray, seed: int) -> autoencoder.Fitted:
        """The autoencoder of one run."""
        train = train if self.source is None else self.source
        cell = self._cell(train, seed)
        if cell.value is None:
            together = dict.fromkeys(
                [seed, *self.seeds] if self.settings.training.fuses else [seed]
            )
            seeds = [one for one in together if self._cell(train, one).value is None]
            models = autoencoder.fit_runs(train, self.settings, seeds=seeds, progress=self.progress)
            for one, model in zip(seeds, models, strict=True):
                self._cell(train, one).get(_stored, model)
        return _model(cell.value, self.settings)

    def method(self, name: str) -> Method:
        """What the evaluator takes."""
        return Method(name, self._fit, takes=("series",), settings=(self.settings, self.source))

    def _fit(self, train: np.ndarray, seed: int) -> Filler:
        return functools.partial(_fill, self.model(train, seed))


def _fill(model: autoencoder.Fitted, gappy: np.ndarray) -> Fill:
    settings = model.settings
    rows, step = autoencoder.as_rows(gappy, settings), max(_PIXELS // settings.size**2, 1)
    starts = range(0, len(rows), step)

    @functools.lru_cache(_BATCHES_HELD)
    def restored(start: int) -> autoencoder.Restored:
        return autoencoder.restore(model, rows[start : start + step])

    output = np.concatenate([restored(start).series for start in starts]).reshape(gappy.shape)

    def own_scores(truth: np.ndarray) -> dict[str, float]:
        clean, pixels = autoencoder.as_rows(truth, settings), 0.0
        for start in starts:
            images, part = restored(start).images, slice(start, start + step)
            target = autoencoder.draw(clean[part], rows[part], settings)
            pixels += mse(images, target) * len(images) if images.ndim > 2 else np.nan
        return {"mse_series": mse(output, truth), "mse_image": pixels / len(rows)}

    return Fill(output, own_scores=own_scores)
