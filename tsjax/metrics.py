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
