"""Plain float64 versions of the transforms, for one series, that share no code with ours.

They are the peers where pyts has none, and what the numerical checks and the tests compare with.
"""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def _vectors(x: np.ndarray, dimension: int, delay: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(x, (dimension - 1) * delay + 1, axis=-1)
    return np.hstack(list(windows[..., ::delay])) if x.ndim == 2 else windows[:, ::delay]


def distances(x: np.ndarray, y: np.ndarray, *, metric: str = "euclidean") -> np.ndarray:
    """The cross recurrence plot, with dimension 3 and delay 10, of one or several channels."""
    return cdist(_vectors(x, 3, 10), _vectors(y, 3, 10), metric)


def block_means(images: np.ndarray, size: int) -> np.ndarray:
    """Reduces the last two axes to `size`."""
    for _ in range(2):
        bounds = np.linspace(0, images.shape[-1], size + 1).astype(int)
        images = (np.add.reduceat(images, bounds[:-1], axis=-1) / np.diff(bounds)).mT
    return images


def angles(x: np.ndarray) -> np.ndarray:
    """The angles of the Gramian fields."""
    return np.arccos(np.clip(2 * (x - x.min()) / np.ptp(x) - 1, -1, 1))


def markov_field(x: np.ndarray, bins: int = 5) -> np.ndarray:
    """The Markov transition field."""
    binned = np.searchsorted(np.quantile(x, np.arange(1, bins) / bins), x)
    steps = np.zeros((bins, bins))
    np.add.at(steps, (binned[:-1], binned[1:]), 1)
    return (steps / np.maximum(steps.sum(axis=1, keepdims=True), 1))[np.ix_(binned, binned)]


def quantification(
    x: np.ndarray, *, metric: str = "euclidean", shortest: int = 2, **threshold: Any
) -> list[float]:
    """pyunicorn's measures, in the order of `Quantification`."""
    from pyunicorn.timeseries import RecurrencePlot

    plot = RecurrencePlot(x, dim=3, tau=10, metric=metric, silence_level=2, **threshold)
    return [
        plot.recurrence_rate(),
        plot.determinism(shortest),
        plot.laminarity(shortest),
        plot.average_diaglength(shortest),
        plot.max_diaglength(),
        plot.trapping_time(shortest),
        plot.diag_entropy(shortest),
    ]


def mutual_information(x: np.ndarray, max_delay: int) -> list[float]:
    """scikit-learn's mutual information for each delay, from 24 bins and unsmoothed."""
    from sklearn.metrics import mutual_info_score

    binned = np.searchsorted(np.linspace(x.min(), x.max(), 25)[1:-1], x)
    return [mutual_info_score(binned[: len(x) - k], binned[k:]) for k in range(max_delay + 1)]


def false_neighbours(x: np.ndarray, delay: int) -> list[float]:
    """The shares of false neighbours in dimensions 1 to 6, among about 1,024 vectors at most."""
    shares = []
    for dimension in range(1, 7):
        vectors = _vectors(x, dimension + 1, delay)
        asked = vectors[:: -(-len(x) // 1024)]
        near, index = (found[:, 1] for found in KDTree(vectors[:, :-1]).query(asked[:, :-1], k=2))
        added = abs(asked[:, -1] - vectors[index, -1])
        shares.append(np.mean((added > 10 * near) | (np.hypot(near, added) > 2 * x.std())))
    return shares
