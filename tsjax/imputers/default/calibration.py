"""The last step: moving each quantile until held-out readings pass it as often as it says."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.stacking import quantiles
from tsjax.imputers.default.stacking.quantiles import LEVELS, MEDIAN, SCORES
from tsjax.imputers.default.stacking.skill import CLASSES

PRIOR_GAPS = 40.0  # The stacker's own quantiles count for this many, as does each wider pool.
PRIOR_GAPS_OF_LEAN = 300.0
PRIOR_SKEW = 4.0  # The precision of the prior that the mean is right.
WIDEST = 4.0  # No quantile moves further out than this many times its distance.
_TAIL = np.geomspace(4.3, 1000, 30)
_EDGES = np.concatenate([-_TAIL[::-1], np.linspace(-4, 4, 81), _TAIL])


class Errors(NamedTuple):
    """Of some held-out cells."""

    channel: np.ndarray
    kind: np.ndarray  # The class of gap.
    weight: np.ndarray
    tested: np.ndarray  # Whether it had no say in the blend either.
    score: np.ndarray  # Where the truth lay among the quantiles.
    lean: np.ndarray  # The mean less the median, in the data's units.
    miss: np.ndarray  # The truth less the median.


def beyond_bounds(scores: np.ndarray, on_floor: np.ndarray, on_ceiling: np.ndarray) -> np.ndarray:
    """A reading on a bound stands for any value beyond it, so its score is spread over them.

    Else the many dry days of a rain gauge would pass for small errors, and shrink the wet ones.
    """
    shares = np.random.default_rng(0).uniform(1e-3, 1, len(scores))
    below, above = (ndtri(shares * ndtr(np.clip(side, -30, 30))) for side in (scores, -scores))
    return np.where(on_floor, below, np.where(on_ceiling, -above, scores))


def _toward(counts: np.ndarray, prior: np.ndarray, gaps: float = PRIOR_GAPS) -> np.ndarray:
    return (counts + gaps * prior) / (counts.sum(axis=-1, keepdims=True) + gaps)


def _shares(counts: np.ndarray) -> np.ndarray:
    """From `(channel, class, bin)` counts. A width is learned sooner than a lean to one side."""
    near = 0.2 ** np.abs(np.subtract.outer(np.arange(CLASSES), np.arange(CLASSES)))
    counts = near @ counts
    even = (counts + counts[..., ::-1]) / 2
    others = _toward(even.sum(axis=0) - even, np.diff(ndtr(_EDGES)))
    return _toward(counts, _toward(even, others), PRIOR_GAPS_OF_LEAN)


def fit(errors: Errors, channels: int) -> np.ndarray:
    """`(score, channel, class)`: where on the stacker's scale each score truly lies."""
    counts = np.zeros((channels, CLASSES, len(_EDGES) - 1))
    bins = np.searchsorted(_EDGES[1:-1], errors.score)
    np.add.at(counts, (errors.channel, errors.kind, bins), errors.weight * errors.tested)
    below = np.pad(_shares(counts).cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
    found = np.array([np.interp(LEVELS, row, _EDGES) for row in below.reshape(-1, len(_EDGES))])
    middle = found[:, [MEDIAN]]
    apart = np.minimum(np.abs(found - middle), WIDEST * np.abs(SCORES))
    # The outer quantiles rest on a few cells, and would swell the draws of every skewed one.
    apart[:, [0, -1]] = np.minimum(apart[:, [0, -1]], 1.6 * apart[:, [1, -2]])
    found = middle + np.sign(SCORES) * apart
    return found.T.reshape(-1, channels, CLASSES).astype(np.float32)


def fit_skew(errors: Errors, channels: int) -> np.ndarray:
    """`(channel, 1)`: the multiple of the lean at which fills add up as the truth does."""
    error = errors.miss - errors.lean
    terms = np.sign(errors.lean) * error, np.abs(errors.lean), error**2
    lacking, lean, noise = (
        np.bincount(errors.channel, errors.weight * term, channels) for term in terms
    )
    return np.clip(1 + lacking * lean / (lean**2 + PRIOR_SKEW * noise + 1e-300), 0.3, 2)[:, None]


def apply(calibration: Array, raw: Array, classes: Array) -> Array:
    xp = namespace(raw)
    return xp.stack([quantiles.at(raw, pick(table, classes)) for table in xp.asarray(calibration)])
