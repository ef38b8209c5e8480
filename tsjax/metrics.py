"""How far a fill is from the truth."""

import numpy as np
from numpy.typing import ArrayLike


def mse(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The mean squared error, in float64, over the cells of `where` whose truth is known.

    A cell that `estimate` leaves empty makes the result NaN, so a method cannot gain by declining.

    >>> mse([1, 2, 3], [1, 4, np.nan])
    2.0
    >>> mse([1, 2, 3], [1, 4, 0], where=[False, True, False])
    4.0
    """
    truth = np.asarray(truth, dtype=float)
    scored = np.asarray(where) & ~np.isnan(truth)
    errors = (np.asarray(estimate) - truth)[scored]
    return float(np.mean(errors**2)) if errors.size else float("nan")


def best_weight(ours: np.ndarray, theirs: np.ndarray, truth: np.ndarray) -> float:
    """The share of `ours`, from 0 to 1, that brings a blend of two fills nearest to the truth.

    >>> best_weight(np.array([4.0]), np.array([0.0]), np.array([1.0]))
    0.25
    """
    step = ours - theirs
    return float(np.clip(np.nansum(step * (truth - theirs)) / (np.nansum(step**2) or 1), 0, 1))
