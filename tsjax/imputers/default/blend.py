"""Mixing the estimates with the weights that erred least on cut gaps, and sizing the error."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from tsjax.imputers.default import linear
from tsjax.imputers.default.tape import Tape

GAP_CLASSES = 12  # Gap lengths up to 1, 2, 4, 8 and so on.
PRIOR_CELLS = 200  # A class with fewer cut cells than this leans mostly on the wider pool.


class Evidence(NamedTuple):
    """All the estimates for a tape."""

    tape: Tape
    means: np.ndarray  # (estimate, channel, step)
    log_deviations: np.ndarray  # (estimate, channel, step)
    gap_classes: np.ndarray  # (channel, step)


class Blend(NamedTuple):
    weights: np.ndarray  # (channel, gap class, estimate), convex
    slopes: np.ndarray  # From `_error_signs` to the log of a typical error.


class Fill(NamedTuple):
    """The `(channel, step)` fill, and a scale in proportion to its error."""

    mean: np.ndarray
    scale: np.ndarray


def gap_classes(tape: Tape) -> np.ndarray:
    """The class of the gap that each cell is in. An open end counts as twice as long."""
    back, on = linear.reach(tape)
    span = np.where(np.isinf(back + on), 2 * np.minimum(back, on), back + on - 1)
    return np.minimum(np.ceil(np.log2(span)), GAP_CLASSES - 1).astype(np.int8)


def _convex_weights(moments: np.ndarray) -> np.ndarray:
    """The non-negative weights with sum one that minimise `w @ moments @ w`."""
    root = np.linalg.cholesky(moments + (1e-4 * np.diag(moments) + 1e-12) * np.eye(len(moments)))
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
    return weights / weights.sum()


def _pooled(errors: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The errors' second moments, scaled so the best estimate's is one, shrunk toward `prior`."""
    sums, count = errors @ errors.T, errors.shape[1]
    return (count * sums / (np.diag(sums).min() + 1e-12) + PRIOR_CELLS * prior) / (
        count + PRIOR_CELLS
    )


def _mix(weights: np.ndarray, evidence: Evidence) -> np.ndarray:
    channels = np.arange(len(weights))[:, None]
    shares = np.moveaxis(weights, -1, 0)
    mixed = (
        share[channels, evidence.gap_classes] * mean
        for share, mean in zip(shares, evidence.means, strict=True)
    )
    return np.asarray(sum(mixed))


def _error_signs(evidence: Evidence, mean: np.ndarray) -> np.ndarray:
    """The logs of each estimate's deviation and of their disagreement."""
    least = np.exp(2 * evidence.log_deviations.min(axis=0))
    disagreement = np.square(evidence.means - mean).mean(axis=0) + 0.01 * least
    return np.concatenate([evidence.log_deviations, np.log(disagreement)[None] / 2])


def fit(evidence: Evidence, truth: np.ndarray) -> Blend:
    """Fits to the cells where `truth` is known."""
    cut = ~np.isnan(truth)
    errors = (evidence.means[:, cut] - truth[cut]).astype(float)
    channels, classes = np.nonzero(cut)[0], evidence.gap_classes[cut]
    weights = np.empty((len(truth), GAP_CLASSES, len(errors)), np.float32)
    pool = _pooled(errors, 1e-3 * np.eye(len(errors)))
    for gap_class in range(GAP_CLASSES):  # Gaps longer than any cut take after the longest.
        pool = _pooled(errors[:, classes == gap_class], pool)
        for channel in range(len(truth)):
            own = errors[:, (classes == gap_class) & (channels == channel)]
            weights[channel, gap_class] = _convex_weights(_pooled(own, pool))

    mean = _mix(weights, evidence)
    signs = _error_signs(evidence, mean)[:, cut].astype(float)
    target = np.log(np.abs(mean - truth)[cut] + 0.1 * np.exp(signs[:-1].min(axis=0)))
    # Convex slopes keep the scale in the errors' units, even for gaps unlike any cut.
    misses = signs - target
    misses -= misses.sum(axis=1, keepdims=True) / max(len(target), 1)
    prior = np.diag([*[1.0] * len(errors), 10.0])
    slopes = _convex_weights(misses @ misses.T + PRIOR_CELLS * prior)
    return Blend(weights, slopes.astype(np.float32))


def apply(blend: Blend, evidence: Evidence) -> Fill:
    """Mixes the estimates on hidden cells, and keeps the observed ones."""
    values = evidence.tape.values
    mean = _mix(blend.weights, evidence)
    scale = np.exp(np.tensordot(blend.slopes, _error_signs(evidence, mean), 1))
    return Fill(np.where(np.isnan(values), mean, values), scale)
