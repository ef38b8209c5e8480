"""How far each expert's word can be taken: its errors on held-out gaps, and on readings nearby."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.preprocessing.smoothing import local_means
from tsjax.imputers.default.stacking.ensemble import Evidence
from tsjax.imputers.default.window import Estimate, Window

GAP_EDGES = (1, 3, 8, 24, 72, 216)  # The longest gap in each class but the last.
CLASSES = len(GAP_EDGES) + 1
PRIOR_GAPS = 4.0  # What each wider pool of errors counts for in a narrower one.
TINY = 1e-6  # In spreads. No error is taken to be smaller.
MEAN_SIZE = 0.8  # Of a standard normal value.


class Skill(NamedTuple):
    usual: dict[str, Array]  # (channel, 1): an expert's miss on readings, over what it claimed.
    ratios: dict[str, Array]  # (channel, class): the same in gaps, once loudness is allowed for.
    gaps: Array  # (channel, class): about how many gaps that rests on.
    favour: dict[str, Array]  # (channel, class): added to the log of its weight in the blend.


class HeldOutBatch(NamedTuple):
    """Evidence on series with cells hidden on purpose."""

    evidence: Evidence
    truth: np.ndarray  # In the evidence's units, and 0 where it is not known.
    weight: np.ndarray  # 0 on cells that are not scored, and under 1 on those used several times.

    def take(self, rows: np.ndarray) -> "HeldOutBatch":
        """Some of the series."""
        window, estimates = self.evidence
        taken = {name: one.take(rows) for name, one in estimates.items()}
        return HeldOutBatch(Evidence(window.take(rows), taken), self.truth[rows], self.weight[rows])


def gap_classes(window: Window) -> Array:
    span = window.distances.gap_length
    return sum((span > edge).astype(np.int32) for edge in GAP_EDGES)


def deviation(estimate: Estimate) -> Array:
    return namespace(estimate.mean).sqrt(estimate.variance + TINY**2)


def misses(window: Window, estimate: Estimate) -> tuple[Array, Array]:
    """The size of the expert's error on each reading, in deviations, and where it has one."""
    xp = namespace(window.values)
    sizes = xp.abs(window.values - estimate.mean) / deviation(estimate) / MEAN_SIZE + 1e-3
    return sizes, (window.observed & (estimate.variance > 0)).astype(np.float32)


def loudness(window: Window, estimate: Estimate, usual: Array) -> list[Array]:
    """How much more than usual the expert misses, within about 4 steps and within about 32."""
    sizes, counted = misses(window, estimate)
    # Roots keep one wild miss from deciding it.
    roots = (sizes / usual) ** 0.5
    near, wide, whole = local_means(roots, counted, [2, 5, 8], 1.0)
    # A calm can end in a gap, so a far longer stretch has a say.
    wide = 0.8 * wide + 0.2 * whole
    # And the longer the gap, the less the step-to-step noise beside it tells.
    heeded = window.distances.gap_length.astype(np.float32) ** -0.2
    return [near**2, (whole * (wide / whole) ** heeded) ** 2]


def gap_weights(scored: HeldOutBatch) -> np.ndarray:
    """The cells of one gap err together, so each counts for less the longer the gap."""
    span = np.minimum(scored.evidence.window.distances.gap_length, scored.weight.shape[-1])
    return scored.weight * span.astype(np.float32) ** -0.7


def by_class(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Sums of `(series, channel, time)` values, as `(channel, class)`."""
    channels = values.shape[1]
    bins = np.arange(channels)[:, None] * CLASSES + classes
    return np.bincount(bins.ravel(), values.ravel(), channels * CLASSES).reshape(channels, CLASSES)


def _ratios(errors: np.ndarray, claims: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Errors over claims by channel and class, each drawn toward those of the wider pools."""

    def ratio(errors: np.ndarray, claims: np.ndarray) -> np.ndarray:
        return (errors + 1e-3 * claims + 1e-30) / (claims + 1e-30)

    gaps = counts.sum(axis=1, keepdims=True)
    logs = np.log(ratio(errors.sum(axis=1, keepdims=True), claims.sum(axis=1, keepdims=True)))
    overall = (gaps * logs).sum() / (gaps.sum() + PRIOR_GAPS)
    of_channel = np.exp((gaps * logs + PRIOR_GAPS * overall) / (gaps + PRIOR_GAPS))

    sums = np.minimum(ratio(errors, claims) / of_channel, 20) * counts
    near = 0.3 ** np.abs(np.subtract.outer(np.arange(CLASSES), np.arange(CLASSES)))
    of_class = (sums.sum(axis=0) @ near + PRIOR_GAPS) / (counts.sum(axis=0) @ near + PRIOR_GAPS)
    nearby = (sums / of_class @ near + PRIOR_GAPS) / (counts @ near + PRIOR_GAPS)
    return of_channel * (sums + PRIOR_GAPS * of_class * nearby) / (counts + PRIOR_GAPS)


def fit(trials: Sequence[HeldOutBatch], names: Sequence[str], channels: int) -> Skill:
    classes = [gap_classes(one.evidence.window) for one in trials]
    weights = [gap_weights(one) for one in trials]
    nothing = np.zeros((channels, CLASSES))
    skill = Skill(
        {}, {}, sum(map(by_class, weights, classes, strict=True), nothing).astype(np.float32), {}
    )
    for name in names:
        served = [
            (one, one.evidence.estimates[name], kinds, weight)
            for one, kinds, weight in zip(trials, classes, weights, strict=True)
            if name in one.evidence.estimates
        ]
        roots, readings = np.ones((2, channels, 1))
        for one, estimate, *_ in served:
            sizes, counted = misses(one.evidence.window, estimate)
            roots += (sizes**0.5 * counted).sum(axis=(0, 2))[:, None]
            readings += counted.sum(axis=(0, 2))[:, None]
        skill.usual[name] = ((roots / readings) ** 2).astype(np.float32)

        errors, claims, counts = np.zeros((3, channels, CLASSES))
        for one, estimate, kinds, weight in served:
            loud = loudness(one.evidence.window, estimate, skill.usual[name])[1]
            counted = weight * (estimate.variance > 0)
            errors += by_class(np.abs(one.truth - estimate.mean) * counted, kinds)
            claims += by_class(MEAN_SIZE * deviation(estimate) * loud * counted, kinds)
            counts += by_class(counted, kinds)
        skill.ratios[name] = _ratios(errors, claims, counts).astype(np.float32)
        skill.favour[name] = nothing.astype(np.float32)
    return skill
