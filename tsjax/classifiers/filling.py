"""Fills and standardises series, and augments the training set with damaged, refilled copies."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

import tsjax
from tsjax.imputers.baselines import linear
from tsjax.imputers.default.model import Model
from tsjax.progress import Progress

from .inputs import PaddedSeries


@dataclasses.dataclass(frozen=True)
class AugmentationSettings:
    """How the damaged copies of the training series are made."""

    # The share of a copy that is hidden. Chosen on folds of the TRAIN splits of UCR sets.
    hidden_share: float = 0.5
    # Only this many series get copies, which would otherwise triple a large job.
    max_copied_series: int = 2000


SETTINGS = AugmentationSettings()


class Filler(NamedTuple):
    """An imputer, and each channel's mean and standard deviation in the training series."""

    imputer: Model
    mean: Float[np.ndarray, "channel 1"]
    std: Float[np.ndarray, "channel 1"]

    def fill(self, series: PaddedSeries, progress: Progress) -> PaddedSeries:
        """Returns the series filled and standardised, with no NaN.

        Padding, and what cannot be filled (such as a channel that was never read), becomes 0.
        """
        values = series.values.copy()
        has_gaps = np.array([np.isnan(one).any() for one in series.to_list()])
        rows = np.flatnonzero(has_gaps & series.has_readings)
        if len(rows):
            fills = tsjax.impute(self.imputer, series.take(rows).to_list(), progress=progress)
            for row, fill in zip(rows, fills, strict=True):
                values[row, :, : fill.shape[-1]] = fill
        return series._replace(values=np.nan_to_num((values - self.mean) / self.std))


def fit_filler(series: PaddedSeries, *, seed: int, progress: Progress) -> Filler:
    """Returns the fast default imputer and the channels' moments, fitted to `series`."""
    imputer = tsjax.fit(series.to_list(), seed=seed, fast=True, progress=progress)
    readings = np.ma.masked_invalid(np.concatenate(series.values, axis=-1))
    mean = np.ma.filled(readings.mean(axis=1, keepdims=True), 0)
    std = np.ma.filled(readings.std(axis=1, keepdims=True), 0)
    return Filler(imputer=imputer, mean=mean, std=np.where(std > 0, std, 1))


def augment(
    rng: np.random.Generator, series: PaddedSeries, filler: Filler, progress: Progress
) -> tuple[PaddedSeries, Int[np.ndarray, " example"]]:
    """Returns the training examples, and for each the index of the series that it came from.

    The examples are the filled series, then copies with random cells hidden and imputed, then
    such copies filled by straight lines. The copies teach the classifier to ignore whatever
    filling changes.
    """
    count = len(series.values)
    copied = np.arange(min(count, SETTINGS.max_copied_series))
    for_imputer = _hide_random_cells(rng, series.take(copied))
    for_lines = _hide_random_cells(rng, series.take(copied))
    values = np.concatenate(
        [
            filler.fill(series, progress).values,
            filler.fill(for_imputer, progress).values,
            np.nan_to_num(linear((for_lines.values - filler.mean) / filler.std)),
        ]
    )
    sources = np.concatenate([np.arange(count), copied, copied])
    return PaddedSeries(values, series.lengths[sources]), sources


def _hide_random_cells(rng: np.random.Generator, series: PaddedSeries) -> PaddedSeries:
    """Returns the series with NaN in random cells. Each channel keeps at least one reading."""
    draws = np.where(np.isnan(series.values), -1, rng.random(series.values.shape))
    is_largest = draws == draws.max(axis=-1, keepdims=True)
    hidden = (draws < SETTINGS.hidden_share) & ~is_largest
    return series._replace(values=np.where(hidden, np.nan, series.values))
