"""From features to probabilities: a ridge regression, and a softmax that is calibrated on folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
from jaxtyping import Float, Int

Features = Float[np.ndarray, "example feature"]
_PENALTY = 3e-3  # Beside a total variance of 1. Ten times more or less scores the same.
_FOLDS, _MOST_CALIBRATED = 5, 600


class Head(NamedTuple):
    """The scores are `(features - centre) @ weights + prior`."""

    centre: Float[np.ndarray, " feature"]
    weights: Float[np.ndarray, "feature class"]
    prior: Float[np.ndarray, " class"]
    sharpness: float  # What the scores are multiplied by before the softmax.

    def probabilities(self, features: Features) -> Float[np.ndarray, "example class"]:
        scores = (features - self.centre) @ self.weights + self.prior
        return scipy.special.softmax(self.sharpness * scores.astype(float), axis=-1)


def _solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    gram[np.diag_indices_from(gram)] += _PENALTY
    return scipy.linalg.solve(gram, right, assume_a="pos", overwrite_a=True, check_finite=False)


def _gram(x: np.ndarray) -> np.ndarray:
    """`x @ x.T` in float64, without a float64 copy of all of `x`."""
    gram = np.zeros((len(x), len(x)))
    for start in range(0, x.shape[1], 4096):
        part = x[:, start : start + 4096].astype(float)
        gram += part @ part.T
    return gram


def _ridge(features: Features, targets: np.ndarray) -> np.ndarray:
    """Solved on the smaller side."""
    if len(features) < features.shape[1]:
        return features.T @ _solve(_gram(features), targets).astype(np.float32)
    return _solve(_gram(features.T), features.T @ targets).astype(np.float32)


def _sharpness(features: Features, labels: np.ndarray, sources: np.ndarray, classes: int) -> float:
    """The likeliest factor for the scores of held-out series, each held with its copies."""
    kept = sources < _MOST_CALIBRATED
    features, labels, sources = features[kept], labels[kept], sources[kept]
    _, first = np.unique(sources, return_index=True)
    folds = labels[first].argsort(kind="stable").argsort()[sources] % _FOLDS  # Even in each class.
    gram, targets = _gram(features) + 1, np.eye(classes)[labels]
    scores = np.zeros(targets.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        scores[held] = gram[held][:, ~held] @ _solve(gram[~held][:, ~held], targets[~held])
    # As if one more series had been a toss-up, so that flawless folds do not mean certainty.
    doubted = (len(first) * targets + 1 / classes) / (len(first) + 1)

    def surprise(log_factor: float) -> float:
        return -np.sum(doubted * scipy.special.log_softmax(np.exp(log_factor) * scores, axis=-1))

    return float(np.exp(scipy.optimize.minimize_scalar(surprise, bounds=(0, 5)).x))


def fit_head(
    features: Features,
    blocks: Sequence[tuple[int, float]],
    labels: Int[np.ndarray, " example"],
    sources: Int[np.ndarray, " example"],
) -> Head:
    """Fits the head, using `features` as scratch space.

    Args:
        features: In float32.
        blocks: The width of each kind of feature, and its weight in the total variance.
        labels: Each example's class, from 0.
        sources: The series that each example is a copy of, from 0 and in a random order.
    """
    widths, shares = np.array(blocks).T
    centre, targets = features.mean(axis=0), np.eye(labels.max() + 1)[labels]
    features -= centre
    deviations = np.sqrt(np.einsum("nf,nf->f", features, features) / len(features))
    parts = np.split(deviations, widths.cumsum()[:-1].astype(int))
    units = np.concatenate(
        [
            (part + 0.1 * (part.mean() or 1))
            * np.sqrt(len(part) / share)  # Near-constants are noise.
            for part, share in zip(parts, shares / shares.sum(), strict=True)
        ]
    ).astype(np.float32)
    features /= units
    prior = targets.mean(axis=0)
    weights = _ridge(features, targets - prior) / units[:, None]
    return Head(centre, weights, prior, _sharpness(features, labels, sources, len(prior)))
