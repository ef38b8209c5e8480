"""From features to probabilities: ridge regression on one-hot labels, then a calibrated softmax.

    W = argmin |X W - (Y - class_shares)|^2 + penalty |W|^2,   X the centred, scaled features
    p(class | x) = softmax(inverse_temperature * (x W + class_shares))

The inverse temperature maximises the likelihood of cross-validated scores. This is temperature
scaling (Guo et al., 2017).
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
from jaxtyping import Float, Int

FeatureMatrix = Float[np.ndarray, "example feature"]


@dataclasses.dataclass(frozen=True)
class RidgeSettings:
    """How the features are scaled and penalised, and how the probabilities are calibrated."""

    # The features' total variance is about 1. Ten times more or less penalty scores the same.
    penalty: float = 3e-3
    # Each kind of feature has a share of that variance in proportion to its weight. They were
    # chosen on folds of the TRAIN splits of UCR sets.
    kind_weights: Mapping[str, float] = frozendict(
        share_above=1.0, wins=1.0, peak=0.5, distance=0.5, shape_distance=0.5
    )
    image_weight: float = 0.5  # The weight of each kind of image's features.
    # A feature is divided by its standard deviation plus this share of its kind's mean one, so
    # that the noise in a nearly constant feature is not magnified.
    std_floor: float = 0.1
    calibration_folds: int = 5
    max_calibration_series: int = 600  # The time that calibration takes grows with the cube.
    log_inverse_temperature_bounds: tuple[float, float] = (0, 5)


SETTINGS = RidgeSettings()
_GRAM_BLOCK_COLUMNS = 4096


class RidgeClassifier(NamedTuple):
    """The fitted parameters. `weights` applies to features that are centred but not scaled."""

    feature_means: Float[np.ndarray, " feature"]
    weights: Float[np.ndarray, "feature class"]
    class_shares: Float[np.ndarray, " class"]
    inverse_temperature: float

    def probabilities(self, features: FeatureMatrix) -> Float[np.ndarray, "example class"]:
        """Returns the probability of each class."""
        scores = (features - self.feature_means) @ self.weights + self.class_shares
        return scipy.special.softmax(self.inverse_temperature * scores.astype(float), axis=-1)


def fit_ridge(
    features: FeatureMatrix,
    labels: Int[np.ndarray, " example"],
    *,
    widths: Mapping[str, int],
    sources: Int[np.ndarray, " example"],
) -> RidgeClassifier:
    """Returns the fitted classifier. It overwrites `features`, which can be too large to copy.

    Args:
        features: A float32 matrix.
        labels: Each example's class, counted from 0.
        widths: How many columns each kind of feature has, in the order of the columns.
        sources: The index of the series that each example came from. The series must be in a
            random order, because calibration uses only the first of them.
    """
    means = features.mean(axis=0)
    features -= means
    scales = _feature_scales(features, widths)
    features /= scales
    targets = np.eye(labels.max() + 1)[labels]
    class_shares = targets.mean(axis=0)
    return RidgeClassifier(
        feature_means=means,
        weights=_ridge_weights(features, targets - class_shares) / scales[:, None],
        class_shares=class_shares,
        inverse_temperature=_fit_inverse_temperature(features, targets, sources),
    )


def _feature_scales(
    centred: FeatureMatrix, widths: Mapping[str, int]
) -> Float[np.ndarray, " feature"]:
    """Returns the divisors that give each kind of feature its share of a total variance of 1."""
    stds = np.sqrt(np.einsum("nf,nf->f", centred, centred) / len(centred))
    stds_by_kind = np.split(stds, np.cumsum(list(widths.values()))[:-1])
    weights = np.array([SETTINGS.kind_weights.get(kind, SETTINGS.image_weight) for kind in widths])
    scales = []
    for std, share in zip(stds_by_kind, weights / weights.sum(), strict=True):
        floor = SETTINGS.std_floor * (std.mean() or 1)
        scales.append((std + floor) * np.sqrt(len(std) / share))
    return np.concatenate(scales).astype(np.float32)


def _ridge_weights(
    features: FeatureMatrix, targets: Float[np.ndarray, "example class"]
) -> Float[np.ndarray, "feature class"]:
    """Returns the ridge solution, from the dual or the primal system, whichever is smaller."""
    examples, columns = features.shape
    if examples < columns:
        return features.T @ _solve_penalised(_gram(features), targets).astype(np.float32)
    return _solve_penalised(_gram(features.T), features.T @ targets).astype(np.float32)


def _fit_inverse_temperature(
    features: FeatureMatrix,
    targets: Float[np.ndarray, "example class"],
    sources: Int[np.ndarray, " example"],
) -> float:
    """Returns the factor on the scores that minimises the cross-entropy of held-out series."""
    kept = sources < SETTINGS.max_calibration_series
    features = features[kept]
    targets = targets[kept]
    sources = sources[kept]
    scores = _cross_validated_scores(features, targets, sources)
    # Label smoothing, as if there were one more series whose class is unknown. Without it, folds
    # with no mistake would ask for certainty.
    series = len(np.unique(sources))
    classes = targets.shape[1]
    smoothed = (series * targets + 1 / classes) / (series + 1)

    def cross_entropy(log_factor: float) -> float:
        return -np.sum(smoothed * scipy.special.log_softmax(np.exp(log_factor) * scores, axis=-1))

    bounds = SETTINGS.log_inverse_temperature_bounds
    return float(np.exp(scipy.optimize.minimize_scalar(cross_entropy, bounds=bounds).x))


def _cross_validated_scores(
    features: FeatureMatrix,
    targets: Float[np.ndarray, "example class"],
    sources: Int[np.ndarray, " example"],
) -> Float[np.ndarray, "example class"]:
    """Returns each example's scores from a ridge regression that was fitted to the other folds.

    The folds are stratified by class, and a series shares its fold with its copies.
    """
    _, first_examples = np.unique(sources, return_index=True)
    series_labels = targets[first_examples].argmax(axis=1)
    rank_by_class = series_labels.argsort(kind="stable").argsort()
    folds = rank_by_class[sources] % SETTINGS.calibration_folds

    gram = _gram(features) + 1  # The 1 is a constant feature, which gives an intercept.
    scores = np.zeros(targets.shape)
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        dual_weights = _solve_penalised(gram[train][:, train], targets[train])
        scores[test] = gram[test][:, train] @ dual_weights
    return scores


def _solve_penalised(
    gram: Float[np.ndarray, "n n"], right: Float[np.ndarray, "n class"]
) -> Float[np.ndarray, "n class"]:
    """Returns `(gram + penalty I)^-1 right`. It overwrites `gram`."""
    gram[np.diag_indices_from(gram)] += SETTINGS.penalty
    return scipy.linalg.solve(gram, right, assume_a="pos", overwrite_a=True, check_finite=False)


def _gram(x: Float[np.ndarray, "n column"]) -> Float[np.ndarray, "n n"]:
    """Returns `x @ x.T` in float64, without making a float64 copy of all of `x`."""
    gram = np.zeros((len(x), len(x)))
    for start in range(0, x.shape[1], _GRAM_BLOCK_COLUMNS):
        block = x[:, start : start + _GRAM_BLOCK_COLUMNS].astype(float)
        gram += block @ block.T
    return gram
