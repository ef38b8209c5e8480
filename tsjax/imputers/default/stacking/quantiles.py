"""A predictive distribution, stored as its quantiles at nine standard normal scores.

The quantile is linear in the score between them, and goes on linearly beyond the outer ones.
"""

import numpy as np
from scipy.special import ndtr
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace

SCORES = np.array([-2.5, -1.645, -1.0, -0.45, 0.0, 0.45, 1.0, 1.645, 2.5], np.float32)
LEVELS = ndtr(SCORES)  # Their probabilities.
MEDIAN = len(SCORES) // 2  # The median's index.

# A quadrature for means over the normal: each bin's probability, and the mean score within it.
_LOWER_EDGES = np.array([-np.inf, -3.0, -2.5, -2.05, -1.645, -1.3, -1.0, -0.45, 0.0])
_EDGES = np.concatenate([_LOWER_EDGES, -_LOWER_EDGES[-2::-1]])
MASSES = np.diff(ndtr(_EDGES))
NODES = -np.diff(np.exp(-(_EDGES**2) / 2)) / np.sqrt(2 * np.pi) / MASSES

type Quantiles = Float[Array, "score ..."]


def at(quantiles: Quantiles, score: Float[Array, "..."] | float) -> Float[Array, "..."]:
    """Returns the quantile at a standard normal score: one for all cells, or one for each."""
    last = len(SCORES) - 2
    if isinstance(score, int | float | np.floating):
        low = int(np.clip(np.searchsorted(SCORES, score) - 1, 0, last))
        share = float((score - SCORES[low]) / (SCORES[low + 1] - SCORES[low]))
        return (1 - share) * quantiles[low] + share * quantiles[low + 1]
    xp = namespace(quantiles)
    value = quantiles[0]
    for low in range(last + 1):
        share = (score - SCORES[low]) / (SCORES[low + 1] - SCORES[low])
        share = xp.clip(share, 0 if low > 0 else None, 1 if low < last else None)
        value = value + share * (quantiles[low + 1] - quantiles[low])
    return value


def normal_score(quantiles: Quantiles, values: Float[Array, "..."]) -> Float[Array, "..."]:
    """Returns the scores at which `at` gives these values."""
    widths = np.maximum(np.diff(quantiles, axis=0), 1e-12)
    shares = (values - quantiles[:-1]) / widths
    shares[1:] = np.maximum(shares[1:], 0)
    shares[:-1] = np.minimum(shares[:-1], 1)
    return SCORES[0] + np.tensordot(np.diff(SCORES), shares, 1)


def gaussian(mean: Float[Array, "..."], deviation: Float[Array, "..."] | float) -> Quantiles:
    """Returns the quantiles of a normal distribution."""
    return namespace(mean).stack([mean + score * deviation for score in SCORES])
