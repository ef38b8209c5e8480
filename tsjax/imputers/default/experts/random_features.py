"""A non-linear regression of one channel: f(u) = [cos(uW + b), u] beta.

The features are random (Rahimi and Recht 2007), and W is drawn anew along the directions in which
the last fit varied (Radhakrishnan et al. 2024). beta is a ridge fit to changes rather than levels,
so that a slow drift of the channel does not bend it.
"""

from typing import Any, NamedTuple

import numpy as np

from tsjax._arrays import Array, in_chunks, namespace

MEMORY = 0.85  # The share of what f leaves that is taken to last from one step to the next.
LINEAR_WEIGHT = 3.0  # The straight terms are penalised less than the waves.
ROWS_AT_ONCE = 512  # Their features fit a core's cache.

Params = dict[str, Any]
NAMES = ("weights", "offsets", "beta", "penalty", "noise", "sensitivity")


class Rows(NamedTuple):
    """Steps in the order of time."""

    inputs: np.ndarray  # (row, input)
    target: np.ndarray
    variance: np.ndarray  # (row, input): of the inputs that are guesses.
    counted: np.ndarray  # Whether the target was read both here and a step before, in the last row.


def _changes(values: np.ndarray) -> np.ndarray:
    return values[1:] - np.float32(MEMORY) * values[:-1]


def _waves(inputs: Array, weights: Array, offsets: Array) -> Array:
    angles = inputs @ weights
    angles += offsets
    return namespace(inputs).cos(angles)


def evaluate(inputs: Array, weights: Array, offsets: Array, beta: Array) -> Array:
    def on_rows(inputs: Array) -> Array:
        curved = _waves(inputs, weights, offsets) @ beta[: len(offsets)]
        return curved + LINEAR_WEIGHT * (inputs @ beta[len(offsets) :])

    return in_chunks(on_rows, ROWS_AT_ONCE, inputs)


def _products(
    rows: Rows, trust: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The Gram matrix of the features' changes, with the target's as the last."""
    total: Any = 0
    for first in range(0, len(trust), ROWS_AT_ONCE):
        part = slice(first, first + ROWS_AT_ONCE + 1)
        inputs = rows.inputs[part]
        columns = _waves(inputs, weights, offsets), LINEAR_WEIGHT * inputs, rows.target[part, None]
        changes = _changes(np.concatenate(columns, axis=1))
        changes *= trust[first : first + ROWS_AT_ONCE, None]
        total = total + changes.T @ changes
    return total.astype(float)


def _ridge(products: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, ...]:
    """beta, its penalty by generalised cross-validation, and its mean squared error."""
    values, vectors = np.linalg.eigh(products[:-1, :-1])
    values, along, total = np.maximum(values, 1e-9), vectors.T @ products[:-1, -1], products[-1, -1]
    penalties = values.mean() * np.logspace(-5, 3, 17)
    kept = values / (values + penalties[:, None])
    left = np.maximum(total - ((2 * kept - kept**2) * along**2 / values).sum(axis=1), 1e-6 * total)
    # Rows are not independent, so a feature counts thrice. Nor do the doubtful ones count in full.
    rows = np.sum(trust**2) ** 2 / (np.sum(trust**4) + 1e-30) + 1
    freedom = 1 - 3 * kept.sum(axis=1) / rows
    best = np.argmax(np.sign(freedom) * freedom**2 / (left + 1e-30))
    beta = vectors @ (along / (values + penalties[best]))
    noise = left[best] / (np.count_nonzero(trust) + 1) + 1e-9
    return tuple(part.astype(np.float32) for part in (beta, penalties[best], noise))


def _trust(rows: Rows, sensitivity: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A change counts for less the more it rests on inputs that are guesses."""
    doubt = rows.variance @ sensitivity
    return rows.counted[1:] / np.sqrt(1 + np.maximum(doubt[1:], doubt[:-1]) / noise)


def fit(rng: np.random.Generator, rows: Rows, size: int) -> Params:
    """`size` waves, and each input's `sensitivity`: the mean square of f's slope along it."""
    width, trust = rows.inputs.shape[1], rows.counted[1:].astype(np.float32)
    sample = rows.inputs[:: len(rows.inputs) // 1000 + 1]
    directions = np.eye(width) / np.sqrt(width)
    for count in (size // 2, size // 2, size):
        spread = np.exp(0.5 * rng.normal(size=count))
        weights = (directions @ rng.normal(size=(width, count)) * spread).astype(np.float32)
        offsets = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
        beta, penalty, noise = _ridge(_products(rows, trust, weights, offsets), trust)

        slopes = (-np.sin(sample @ weights + offsets) * beta[:count]) @ weights.T
        slopes += LINEAR_WEIGHT * beta[count:]
        sensitivity = (slopes**2).mean(axis=0)
        trust = _trust(rows, sensitivity, noise)
        values, vectors = np.linalg.eigh((slopes.T @ slopes).astype(float))
        directions = vectors * np.maximum(values, 0) ** 0.4
        directions /= np.sqrt((sample @ directions).var(axis=0).sum()) + 1e-9
    return dict(zip(NAMES, (weights, offsets, beta, penalty, noise, sensitivity), strict=True))


def refit(rows: Rows, params: Params) -> np.ndarray:
    """beta for other rows, with the same features and penalty."""
    trust = _trust(rows, params["sensitivity"], params["noise"])
    products = _products(rows, trust, params["weights"], params["offsets"])
    penalised = products[:-1, :-1] + params["penalty"] * np.eye(len(products) - 1)
    return np.linalg.solve(penalised, products[:-1, -1]).astype(np.float32)
