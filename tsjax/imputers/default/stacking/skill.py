"""How large each expert's error is expected to be at each cell.

    expected error = predicted deviation * local error scale * gap ratio

The local error scale compares the expert's errors on the readings nearby with its usual ones. The
gap ratio is its actual over its predicted error on held-out gaps, by channel and class of gap.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.preprocessing.smoothing import local_means
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.window import Cells, Estimate, IntCells, PerChannel, Window

GAP_CLASS_EDGES = (1, 3, 8, 24, 72, 216)  # The longest gap in each class but the last.
GAP_CLASSES = len(GAP_CLASS_EDGES) + 1
MIN_ERROR = 1e-6  # In standard units.
MEAN_ABS_NORMAL = 0.8  # E|x| for a standard normal x.

type ByGapClass = Float[Array, "channel gap_class"]


@dataclasses.dataclass(frozen=True)
class SkillSettings:
    """How errors are pooled along time, and across channels and classes of gap."""

    levels: tuple[int, ...] = (2, 5, 8)  # Errors are averaged within 4, 32 and 256 steps.
    # Volatility can rise inside a gap, so the longest window has this share in the middle one.
    long_window_share: float = 0.2
    # The noise beside a gap says less of a long one, so its effect has the power length ** -this.
    local_decay: float = 0.2
    # The cells of one gap err together, so each counts for length ** -this of an independent one.
    within_gap_discount: float = 0.7
    prior_gaps: float = 4.0  # What each wider pool of errors counts for in a narrower one.
    class_decay: float = 0.3  # What a gap counts for in the next class.
    # A class's ratio is at most this many times its channel's, so that one outlier cannot rule.
    max_relative_ratio: float = 20


SETTINGS = SkillSettings()


class Skill(NamedTuple):
    """What the held-out gaps showed of each expert, by name."""

    reading_ratio: dict[str, PerChannel]  # Its actual over its predicted error, on readings.
    gap_ratio: dict[str, ByGapClass]  # The same in gaps, given the local error scale.
    log_prior_weight: dict[str, ByGapClass]  # Its weight in the blend, which `blending.fit` sets.
    gap_counts: ByGapClass  # About how many independent gaps these rest on.


def gap_classes(window: Window) -> IntCells:
    """Returns each cell's class of gap, from 0 for a single cell to 6 for the longest gaps."""
    length = window.distances.gap_length
    return sum((length > edge).astype(np.int32) for edge in GAP_CLASS_EDGES)


def class_similarity(decay: float) -> Float[np.ndarray, "gap_class gap_class"]:
    """Returns `decay ** |i - j|` for each two classes of gap."""
    classes = np.arange(GAP_CLASSES)
    return decay ** np.abs(np.subtract.outer(classes, classes))


def effective_weights(batch: HeldOutBatch) -> Cells:
    """Returns the weight of each held-out cell, as a number of independent errors."""
    length = np.minimum(batch.window.distances.gap_length, batch.weight.shape[-1])
    return batch.weight * length.astype(np.float32) ** -SETTINGS.within_gap_discount


def deviation(estimate: Estimate) -> Cells:
    """Returns the standard deviation that the expert predicts, kept above 0."""
    return namespace(estimate.mean).sqrt(estimate.variance + MIN_ERROR**2)


def errors_on_readings(window: Window, estimate: Estimate) -> tuple[Cells, Cells]:
    """Returns the expert's absolute error over its predicted one, and 1 where that is defined."""
    xp = namespace(window.values)
    ratios = xp.abs(window.values - estimate.mean) / deviation(estimate) / MEAN_ABS_NORMAL + 1e-3
    return ratios, (window.observed & (estimate.variance > 0)).astype(np.float32)


def local_error_scale(
    window: Window, estimate: Estimate, reading_ratio: PerChannel
) -> tuple[Cells, Cells]:
    """Returns the expert's errors on nearby readings, as a multiple of its usual ones.

    The first result is over a short window, and the second over a longer one.
    """
    ratios, is_defined = errors_on_readings(window, estimate)
    roots = (ratios / reading_ratio) ** 0.5  # One huge error moves a mean of roots less.
    short, middle, long = local_means(roots, is_defined, levels=SETTINGS.levels, prior=1.0)
    middle = (1 - SETTINGS.long_window_share) * middle + SETTINGS.long_window_share * long
    power = window.distances.gap_length.astype(np.float32) ** -SETTINGS.local_decay
    return short**2, (long * (middle / long) ** power) ** 2


def fit(batches: Sequence[HeldOutBatch], names: Sequence[str], channels: int) -> Skill:
    """Returns the skill of the experts `names` on held-out gaps, with equal prior weights."""
    classes = [gap_classes(batch.window) for batch in batches]
    weights = [effective_weights(batch) for batch in batches]
    zeros = np.zeros((channels, GAP_CLASSES))
    counts = sum(map(_sum_by_class, weights, classes, strict=True), zeros)
    reading_ratio = {}
    gap_ratio = {}
    for name in names:
        reading_ratio[name] = _fit_reading_ratio(batches, name, channels)
        sums = np.zeros((3, channels, GAP_CLASSES))
        for batch, own_classes, weight in zip(batches, classes, weights, strict=True):
            if name in batch.estimates:
                terms = _gap_errors(batch, batch.estimates[name], reading_ratio[name], weight)
                sums += [_sum_by_class(term, own_classes) for term in terms]
        gap_ratio[name] = _shrunk_ratios(*sums).astype(np.float32)
    return Skill(
        reading_ratio=reading_ratio,
        gap_ratio=gap_ratio,
        log_prior_weight={name: zeros.astype(np.float32) for name in names},
        gap_counts=counts.astype(np.float32),
    )


def _fit_reading_ratio(batches: Sequence[HeldOutBatch], name: str, channels: int) -> PerChannel:
    """Returns the squared mean root of `errors_on_readings`, with a prior of one error of 1."""
    roots, count = np.ones((2, channels, 1))
    for batch in batches:
        if name in batch.estimates:
            ratios, is_defined = errors_on_readings(batch.window, batch.estimates[name])
            roots += (ratios**0.5 * is_defined).sum(axis=(0, 2))[:, None]
            count += is_defined.sum(axis=(0, 2))[:, None]
    return ((roots / count) ** 2).astype(np.float32)


def _gap_errors(
    batch: HeldOutBatch, estimate: Estimate, reading_ratio: PerChannel, weight: Cells
) -> tuple[Cells, Cells, Cells]:
    """Returns an expert's actual and predicted absolute errors, both weighted, and the weights."""
    _, scale = local_error_scale(batch.window, estimate, reading_ratio)
    weight = weight * (estimate.variance > 0)
    actual = np.abs(batch.truth - estimate.mean) * weight
    return actual, MEAN_ABS_NORMAL * deviation(estimate) * scale * weight, weight


def _sum_by_class(values: Cells, classes: IntCells) -> ByGapClass:
    """Returns the sum of the values in each channel and class of gap."""
    channels = values.shape[1]
    bins = np.arange(channels)[:, None] * GAP_CLASSES + classes
    sums = np.bincount(bins.ravel(), values.ravel(), channels * GAP_CLASSES)
    return sums.reshape(channels, GAP_CLASSES)


def _shrunk_ratios(actual: ByGapClass, predicted: ByGapClass, counts: ByGapClass) -> ByGapClass:
    """Returns `actual / predicted`, shrunk where the `counts` of gaps are low.

    It is shrunk towards a product of three factors: the channel's, the class's over all channels,
    and that of the neighbouring classes in the same channel.
    """
    prior = SETTINGS.prior_gaps

    def ratio(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (actual + 1e-3 * predicted + 1e-30) / (predicted + 1e-30)

    gaps = counts.sum(axis=1, keepdims=True)
    logs = np.log(ratio(actual.sum(axis=1, keepdims=True), predicted.sum(axis=1, keepdims=True)))
    overall_log = (gaps * logs).sum() / (gaps.sum() + prior)
    of_channel = np.exp((gaps * logs + prior * overall_log) / (gaps + prior))

    sums = np.minimum(ratio(actual, predicted) / of_channel, SETTINGS.max_relative_ratio) * counts
    similarity = class_similarity(SETTINGS.class_decay)
    of_class = (sums.sum(axis=0) @ similarity + prior) / (counts.sum(axis=0) @ similarity + prior)
    of_neighbours = (sums / of_class @ similarity + prior) / (counts @ similarity + prior)
    return of_channel * (sums + prior * of_class * of_neighbours) / (counts + prior)
