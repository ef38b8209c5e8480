"""A predictive distribution, as its values at a few standard normal scores, with lines between."""

import numpy as np
from scipy.special import ndtr

from tsjax._arrays import Array, namespace

SCORES = np.array([-2.5, -1.645, -1.0, -0.45, 0.0, 0.45, 1.0, 1.645, 2.5], np.float32)
LEVELS = ndtr(SCORES)
MEDIAN = len(SCORES) // 2

# Points and weights for a mean: the normal mass of each stretch, at that stretch's own mean.
_EDGES = np.array([-np.inf, -3.0, -2.5, -2.05, -1.645, -1.3, -1.0, -0.45, 0.0])
_EDGES = np.concatenate([_EDGES, -_EDGES[-2::-1]])
MASSES = np.diff(ndtr(_EDGES))
NODES = -np.diff(np.exp(-(_EDGES**2) / 2)) / np.sqrt(2 * np.pi) / MASSES


def at(quantiles: Array, normal: Array) -> Array:
    """The values at any normal scores. `quantiles` has the `SCORES` on its first axis."""
    if isinstance(normal, int | float | np.floating):
        low = int(np.clip(np.searchsorted(SCORES, normal) - 1, 0, len(SCORES) - 2))
        share = float((normal - SCORES[low]) / (SCORES[low + 1] - SCORES[low]))
        return (1 - share) * quantiles[low] + share * quantiles[low + 1]
    xp, value = namespace(quantiles), quantiles[0]
    for low in range(len(SCORES) - 1):
        share = (normal - SCORES[low]) / (SCORES[low + 1] - SCORES[low])
        share = xp.clip(share, 0 if low else None, 1 if low < len(SCORES) - 2 else None)
        value = value + share * (quantiles[low + 1] - quantiles[low])
    return value


def normal_score(quantiles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The inverse of `at`."""
    widths = np.maximum(np.diff(quantiles, axis=0), 1e-12)
    shares = (values - quantiles[:-1]) / widths
    shares[1:] = np.maximum(shares[1:], 0)
    shares[:-1] = np.minimum(shares[:-1], 1)
    return SCORES[0] + np.tensordot(np.diff(SCORES), shares, 1)


def gaussian(mean: Array, deviation: Array) -> Array:
    return namespace(mean).stack([mean + score * deviation for score in SCORES])


MEAN_WEIGHTS = (MASSES @ np.array([at(np.eye(len(SCORES)), node) for node in NODES])).astype(
    np.float32
)
