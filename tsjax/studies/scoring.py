"""Scores the autoencoder and the reference methods on the same gaps."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import tsjax
from tsjax.datasets import Dataset
from tsjax.imputers import autoencoder, baselines
from tsjax.imputers.autoencoder import Autoencoder, look_up
from tsjax.metrics import mse
from tsjax.progress import Progress, silent
from tsjax.studies.cells import Cell, Folder, Rows
from tsjax.studies.study import Data, Study, with_gaps

Filler = Callable[[np.ndarray], Any]


def _untrained(baseline: Callable[[Any], Any]) -> Callable[[np.ndarray, int], Filler]:
    def fill(gappy: np.ndarray) -> np.ndarray:
        level = np.nan_to_num(np.fmin.reduce(gappy, axis=-1, keepdims=True))  # Spares float32.
        return level + np.asarray(baseline(gappy - level))

    return lambda train, seed: fill


def _default(train: np.ndarray, seed: int, **options: Any) -> Filler:
    return functools.partial(tsjax.impute, tsjax.fit(train, seed=seed, **options))


REFERENCES: dict[str, Callable[[np.ndarray, int], Filler]] = {
    "adjacent_mean": _untrained(baselines.adjacent_mean),
    "ar3": _untrained(baselines.autoregressive),
    "linear": _untrained(baselines.linear),
    "fast": functools.partial(_default, fast=True),
    "default": _default,
}
"""Methods to compare with. Each takes a set's TRAIN split and a seed to a function that fills."""


def _row(dataset: Dataset, gappy: np.ndarray, output: np.ndarray, pixels: float) -> dict[str, Any]:
    output = output.reshape(gappy.shape)
    return {
        "dataset": dataset.name,
        "mse_hidden": mse(output, dataset.test, where=np.isnan(gappy)),
        "mse_series": mse(output, dataset.test),
        "mse_image": pixels,
    }


def score_model(model: autoencoder.Fitted, sets: Sequence[Dataset], seed: int) -> Rows:
    """One row for each set, on the gaps of `seed`."""
    rows, settings = [], model.settings
    for dataset in sets:
        gappy = with_gaps(dataset.test, settings, seed)
        clean, flat = (autoencoder.as_rows(part, settings) for part in (dataset.test, gappy))
        outputs, pixels, step = [], 0.0, max(2**21 // settings.size**2, 1)
        for part in (slice(start, start + step) for start in range(0, len(flat), step)):
            series, images = autoencoder.restore(model, flat[part])
            target = autoencoder.draw(clean[part], flat[part], settings)
            pixels += mse(images, target) * len(images) if images.ndim == 3 else np.nan
            outputs.append(series)
        rows.append(_row(dataset, gappy, np.concatenate(outputs), pixels / len(flat)))
    return rows


def fit_models(
    source: Dataset, settings: Autoencoder, seeds: Sequence[int], progress: Progress
) -> Iterator[autoencoder.Fitted]:
    """Trains as the models are asked for: all at once on an accelerator, else one by one."""
    for group in [seeds] if settings.training.fuses else [[seed] for seed in seeds]:
        yield from autoencoder.fit_runs(source.train, settings, seeds=group, progress=progress)


def score_autoencoder(
    study: Study,
    data: Data,
    *,
    method: str = "dae",
    cells: Folder = None,
    progress: Progress = silent,
) -> Rows:
    """Trains and scores each run, but for those that are already in the folder `cells`."""
    rows = []
    for source, sets in data.groups():
        runs = {s: Cell(cells, study.autoencoder, source.train, sets, s) for s in study.seeds}
        lacking = [seed for seed, cell in runs.items() if cell.rows is None]
        models = fit_models(source, study.autoencoder, lacking, progress)
        for run, (seed, cell) in enumerate(runs.items()):
            scores = cell.rows or cell.get(score_model, next(models), sets, seed)
            rows += [{**row, "method": method, "run": run} for row in scores]
    return rows


def _score_filler(fit: Callable[[], Filler], dataset: Dataset, gappy: np.ndarray) -> Rows:
    return [_row(dataset, gappy, np.where(np.isnan(gappy), fit()(gappy), gappy), np.nan)]


def score_reference(
    method: str,
    studies: Sequence[Study],
    data: Data,
    *,
    cells: Folder = None,
    progress: Progress = silent,
) -> list[Rows]:
    """Rows for each study's gaps. The method is fitted once for each set, with the first seed."""
    reference, seed = look_up("reference", method, REFERENCES), studies[0].seed
    results: list[Rows] = [[] for _ in studies]
    for dataset in progress(data.sets, method):
        fit = functools.cache(functools.partial(reference, dataset.train, seed))
        for study, rows in zip(studies, results, strict=True):
            for run, gap_seed in enumerate(study.seeds):
                gappy = with_gaps(dataset.test, study.autoencoder, gap_seed)
                cell = Cell(cells, method, seed, dataset, gappy)
                scores = cell.get(_score_filler, fit, dataset, gappy)
                rows += [{**row, "method": method, "run": run} for row in scores]
    return results
