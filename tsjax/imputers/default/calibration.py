"""The last stage: corrections to the stackers' quantiles, fitted to their held-out errors.

1. The quantiles of the shipped and the fine-tuned stackers are averaged.
2. Each quantile is moved until held-out values fall below it as often as its level says.
3. The mean's distance from the median is scaled until the fills add up as the true values do.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.posterior import Units
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling, from_standard, to_standard
from tsjax.imputers.default.stacking import quantiles
from tsjax.imputers.default.stacking.quantiles import LEVELS, MEDIAN, SCORES, Quantiles
from tsjax.imputers.default.stacking.skill import GAP_CLASSES, class_similarity
from tsjax.imputers.default.window import IntCells, PerChannel

# The bins of the histograms of normal scores.
_TAIL_EDGES = np.geomspace(4.3, 1000, 30)
_EDGES = np.concatenate([-_TAIL_EDGES[::-1], np.linspace(-4, 4, 81), _TAIL_EDGES])

type _ByCell = Float[np.ndarray, " cell"]
type _Histograms = Float[np.ndarray, "channel gap_class bin"]


@dataclasses.dataclass(frozen=True)
class CalibrationSettings:
    """How far the corrections are shrunk. A prior is given as the number of gaps it counts for."""

    even_mix_prior: float = 300.0  # Half for the shipped stacker, and half for the tuned ones.
    width_prior: float = 40.0  # The stacker's own quantiles, and then the other channels' errors.
    symmetry_prior: float = 300.0  # A bias to one side takes more gaps to learn than a width.
    class_decay: float = 0.2  # What a gap counts for in the next class.
    max_widening: float = 4.0
    # The outermost quantiles rest on a few cells, and would inflate the draws of a skewed channel.
    # So they lie at most this many times as far from the median as the next ones.
    max_tail_ratio: float = 1.6
    shift_prior_precision: float = 4.0  # How firmly `mean_shift_factor` is held to 1.
    shift_factor_range: tuple[float, float] = (0.3, 2)


SETTINGS = CalibrationSettings()


class Calibration(NamedTuple):
    """The three corrections."""

    stacker_weights: Array  # (stacker,)
    # (score, channel, gap class): the score at which to read the stacker for each true quantile.
    scores: Array
    mean_shift_factor: PerChannel  # The fill is median + this * (mean - median).


class HeldOutCells(NamedTuple):
    """Held-out cells in standard units, along the last axis of each field."""

    predicted: np.ndarray  # (stacker, score, cell)
    truth: np.ndarray
    channel: np.ndarray
    gap_class: np.ndarray
    weight: np.ndarray
    is_reserved: np.ndarray  # Whether the cell was kept out of the fit of the blend too.


def apply(
    calibration: Calibration,
    predicted: Float[Array, "stacker score series channel time"],
    gap_classes: IntCells,
) -> tuple[Quantiles, Quantiles]:
    """Returns the stackers' averaged quantiles, and then those quantiles recalibrated."""
    xp = namespace(predicted)
    averaged = xp.tensordot(calibration.stacker_weights, predicted, 1)
    scores = [pick(table, gap_classes) for table in xp.asarray(calibration.scores)]
    return averaged, xp.stack([quantiles.at(averaged, score) for score in scores])


def fit(
    parts: Sequence[HeldOutCells], stackers: int, scaling: Scaling, bounds: Bounds
) -> Calibration:
    """Returns the corrections for the channels of `scaling`, whose `bounds` are in data units."""
    no_cells = HeldOutCells._make([np.zeros((stackers, len(SCORES), 0)), *np.zeros((5, 0), int)])
    fields = zip(*(parts or [no_cells]), strict=True)
    cells = HeldOutCells._make(np.concatenate(field, axis=-1) for field in fields)
    channels = len(scaling.origin)
    by_cell = (cells.channel, 0)  # Picks each cell's value from a `(channel, 1)` array.
    units = Units(
        scaling=scaling.take(by_cell),
        bounds=Bounds(bounds.floor[by_cell], bounds.ceiling[by_cell]),
        level=np.zeros(1),
        gain=1,
        offset=0,
    )
    floor, ceiling = (to_standard(units.scaling, bound) for bound in units.bounds)

    weights = _fit_stacker_weights(cells, floor, ceiling)
    averaged = np.tensordot(weights, cells.predicted, 1)
    truth = cells.truth.astype(float)
    scores = quantiles.normal_score(averaged, truth)
    scores = _uncensor(scores, truth <= floor + 1e-5, truth >= ceiling - 1e-5)
    median, shift = units.median_and_shift(averaged)
    error = from_standard(units.scaling, truth, truth) - median - shift
    return Calibration(
        stacker_weights=weights,
        scores=_fit_scores(cells, scores, channels),
        mean_shift_factor=_fit_mean_shift_factor(cells, shift, error, channels),
    )


def _fit_stacker_weights(
    cells: HeldOutCells, floor: _ByCell, ceiling: _ByCell
) -> Float[np.ndarray, " stacker"]:
    """Returns the mix of stackers with the least pinball loss, shrunk towards an even one.

    Fine-tuning can overfit, so the shipped stacker, which comes first, keeps a share.
    """
    tuned = len(cells.predicted) - 1
    if not tuned:
        return np.ones(1, np.float32)

    def weights(tuned_share: float) -> np.ndarray:
        return np.array([1 - tuned_share] + [tuned_share / tuned] * tuned, np.float32)

    def loss(tuned_share: float) -> float:
        averaged = np.tensordot(weights(tuned_share), cells.predicted, 1)
        error = cells.truth - averaged.clip(floor, ceiling)
        pinball = (error * (LEVELS[:, None] - (error < 0))).sum(axis=0)
        by_channel = np.bincount(cells.channel, cells.weight * pinball)
        return float(np.bincount(cells.channel, cells.weight) @ np.log(by_channel + 1e-30))

    best = min(np.linspace(0, 1, 6).tolist(), key=loss)
    gaps = float(cells.weight.sum())
    prior = SETTINGS.even_mix_prior
    return weights((gaps * best + prior / 2) / (gaps + prior))


def _uncensor(
    scores: _ByCell, on_floor: Bool[np.ndarray, " cell"], on_ceiling: Bool[np.ndarray, " cell"]
) -> _ByCell:
    """Returns the scores, with that of a reading on a bound drawn from those beyond the bound.

    Otherwise a rain gauge's many dry days would pass for small errors, and narrow the wet ones.
    """
    uniform = np.random.default_rng(0).uniform(1e-3, 1, len(scores))

    def draw_below(limit: _ByCell) -> _ByCell:
        return ndtri(uniform * ndtr(np.clip(limit, -30, 30)))

    return np.where(
        on_floor, draw_below(scores), np.where(on_ceiling, -draw_below(-scores), scores)
    )


def _fit_scores(
    cells: HeldOutCells, scores: _ByCell, channels: int
) -> Float[np.ndarray, "score channel gap_class"]:
    """Returns the quantiles of the true values' `scores`. They are `SCORES` if all is well."""
    counts = np.zeros((channels, GAP_CLASSES, len(_EDGES) - 1))
    bins = np.searchsorted(_EDGES[1:-1], scores)
    np.add.at(counts, (cells.channel, cells.gap_class, bins), cells.weight * cells.is_reserved)
    cdfs = np.pad(_bin_probabilities(counts).cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
    found = np.array([np.interp(LEVELS, cdf, _EDGES) for cdf in cdfs.reshape(-1, len(_EDGES))])

    median = found[:, [MEDIAN]]
    distance = np.minimum(np.abs(found - median), SETTINGS.max_widening * np.abs(SCORES))
    outermost = [0, -1]
    next_ones = [1, -2]
    limit = SETTINGS.max_tail_ratio * distance[:, next_ones]
    distance[:, outermost] = np.minimum(distance[:, outermost], limit)
    found = median + np.sign(SCORES) * distance
    return found.T.reshape(-1, channels, GAP_CLASSES).astype(np.float32)


def _bin_probabilities(counts: _Histograms) -> _Histograms:
    """Returns the histograms normalised, and shrunk through a chain of priors.

    A histogram's prior is its symmetric version. The prior of that is the other channels', and
    theirs is the standard normal.
    """

    def shrink(counts: _Histograms, prior: np.ndarray, prior_gaps: float) -> _Histograms:
        return (counts + prior_gaps * prior) / (counts.sum(axis=-1, keepdims=True) + prior_gaps)

    counts = class_similarity(SETTINGS.class_decay) @ counts
    symmetric = (counts + counts[..., ::-1]) / 2
    others = shrink(symmetric.sum(axis=0) - symmetric, np.diff(ndtr(_EDGES)), SETTINGS.width_prior)
    own = shrink(symmetric, others, SETTINGS.width_prior)
    return shrink(counts, own, SETTINGS.symmetry_prior)


def _fit_mean_shift_factor(
    cells: HeldOutCells, shift: _ByCell, error: _ByCell, channels: int
) -> PerChannel:
    """Returns the multiple of `shift` at which each channel's fills add up as the truth does.

    `shift` is the mean less the median, and `error` the truth less the mean, in the data's units.
    """

    def total(values: _ByCell) -> Float[np.ndarray, " channel"]:
        return np.bincount(cells.channel, cells.weight * values, channels)

    shortfall = total(np.sign(shift) * error)
    shifts = total(np.abs(shift))
    noise = total(error**2)
    change = shortfall * shifts / (shifts**2 + SETTINGS.shift_prior_precision * noise + 1e-300)
    return np.clip(1 + change, *SETTINGS.shift_factor_range)[:, None]
