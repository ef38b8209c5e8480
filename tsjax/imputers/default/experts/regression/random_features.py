"""A non-linear regression of one channel on random Fourier features: f(u) = [cos(uW + b), u] beta.

The features are those of Rahimi and Recht (2007). W is drawn again along the directions in which
the previous fit varied (Radhakrishnan et al., 2024). beta is a ridge fit to changes from one step
to the next, not to levels, so that a slow drift of the channel does not bend it.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, in_chunks, namespace
from tsjax.imputers.default.experts.common import Params

from .settings import SETTINGS

# W, b, beta, the ridge penalty, the mean squared error, and f's mean squared slope in each input.
PARAMETERS = ("weights", "offsets", "beta", "penalty", "noise", "sensitivity")
_CACHE_ROWS = 512  # Their features fit a core's cache.


class TrainingRows(NamedTuple):
    """Time steps, in order."""

    inputs: np.ndarray  # (row, input)
    target: np.ndarray  # (row,)
    input_variance: np.ndarray  # (row, input): above 0 for the inputs that are guesses.
    is_usable: np.ndarray  # (row,): whether this row and the one before are successive readings.


def fit(rng: np.random.Generator, rows: TrainingRows, *, features: int) -> Params:
    """Returns the `PARAMETERS` for so many cosines, after two pilot fits with half as many."""
    inputs = rows.inputs.shape[1]
    row_weights = rows.is_usable[1:].astype(np.float32)
    sample = rows.inputs[:: len(rows.inputs) // 1000 + 1]
    directions = np.eye(inputs) / np.sqrt(inputs)
    for count in (features // 2, features // 2, features):
        bandwidths = np.exp(0.5 * rng.normal(size=count))
        weights = (directions @ rng.normal(size=(inputs, count)) * bandwidths).astype(np.float32)
        offsets = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
        beta, penalty, noise = _ridge(_gram(rows, row_weights, weights, offsets), row_weights)

        slopes = (-np.sin(sample @ weights + offsets) * beta[:count]) @ weights.T
        slopes += SETTINGS.linear_weight * beta[count:]
        sensitivity = (slopes**2).mean(axis=0)
        row_weights = _row_weights(rows, sensitivity, noise)
        values, vectors = np.linalg.eigh((slopes.T @ slopes).astype(float))
        directions = vectors * np.maximum(values, 0) ** 0.4
        directions /= np.sqrt((sample @ directions).var(axis=0).sum()) + 1e-9
    return dict(zip(PARAMETERS, (weights, offsets, beta, penalty, noise, sensitivity), strict=True))


def refit(rows: TrainingRows, params: Params) -> Float[np.ndarray, " feature"]:
    """Returns beta for other rows, with the same features and penalty."""
    row_weights = _row_weights(rows, params["sensitivity"], params["noise"])
    gram = _gram(rows, row_weights, params["weights"], params["offsets"])
    penalised = gram[:-1, :-1] + params["penalty"] * np.eye(len(gram) - 1)
    return np.linalg.solve(penalised, gram[:-1, -1]).astype(np.float32)


def evaluate(
    inputs: Float[Array, "row input"],
    weights: Float[Array, "input cosine"],
    offsets: Float[Array, " cosine"],
    beta: Float[Array, " feature"],
) -> Float[Array, " row"]:
    """Returns f(u)."""

    def on_rows(inputs: Array) -> Array:
        non_linear = _cosines(inputs, weights, offsets) @ beta[: len(offsets)]
        return non_linear + SETTINGS.linear_weight * (inputs @ beta[len(offsets) :])

    return in_chunks(on_rows, _CACHE_ROWS, inputs)


def _cosines(inputs: Array, weights: Array, offsets: Array) -> Float[Array, "row cosine"]:
    """Returns cos(uW + b)."""
    angles = inputs @ weights
    angles += offsets
    return namespace(inputs).cos(angles)


def _gram(
    rows: TrainingRows, row_weights: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> Float[np.ndarray, "feature+1 feature+1"]:
    """Returns the Gram matrix of the features' weighted changes, with the target's as the last."""
    total: Any = 0
    for start in range(0, len(row_weights), _CACHE_ROWS):
        part = slice(start, start + _CACHE_ROWS + 1)
        inputs = rows.inputs[part]
        target = rows.target[part, None]
        cosines = _cosines(inputs, weights, offsets)
        columns = np.concatenate([cosines, SETTINGS.linear_weight * inputs, target], axis=1)
        changes = columns[1:] - np.float32(SETTINGS.residual_correlation) * columns[:-1]
        changes *= row_weights[start : start + _CACHE_ROWS, None]
        total = total + changes.T @ changes
    return total.astype(float)


def _ridge(
    gram: Float[np.ndarray, "feature+1 feature+1"], row_weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Returns beta, the penalty that generalised cross-validation picks, and the squared error."""
    values, vectors = np.linalg.eigh(gram[:-1, :-1])
    values = np.maximum(values, 1e-9)
    projections = vectors.T @ gram[:-1, -1]
    total = gram[-1, -1]
    penalties = values.mean() * np.logspace(-5, 3, 17)
    shrinkage = values / (values + penalties[:, None])
    explained = ((2 * shrinkage - shrinkage**2) * projections**2 / values).sum(axis=1)
    squared_error = np.maximum(total - explained, 1e-6 * total)
    effective_rows = np.sum(row_weights**2) ** 2 / (np.sum(row_weights**4) + 1e-30) + 1
    # The rows are not independent, so each degree of freedom counts three times.
    freedom_left = 1 - 3 * shrinkage.sum(axis=1) / effective_rows
    best = np.argmax(np.sign(freedom_left) * freedom_left**2 / (squared_error + 1e-30))
    beta = vectors @ (projections / (values + penalties[best]))
    noise = squared_error[best] / (np.count_nonzero(row_weights) + 1) + 1e-9
    return tuple(part.astype(np.float32) for part in (beta, penalties[best], noise))


def _row_weights(
    rows: TrainingRows, sensitivity: Float[np.ndarray, " input"], noise: np.ndarray
) -> Float[np.ndarray, " row-1"]:
    """Returns each change's weight, which is less the more it rests on inputs that are guesses."""
    variance = rows.input_variance @ sensitivity
    return rows.is_usable[1:] / np.sqrt(1 + np.maximum(variance[1:], variance[:-1]) / noise)
