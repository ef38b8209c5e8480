"""How far a fill is from the truth.

Each metric is taken in float64, over the cells of `where` whose truth is known. A cell that the
estimate leaves empty makes the result NaN, so a method cannot gain by skipping hard cells.
"""

import numpy as np
from numpy.typing import ArrayLike

CRPS_LEVELS = tuple(step / 20 for step in range(1, 20))


def _mean(values: np.ndarray, truth: ArrayLike, where: ArrayLike) -> float:
    """Returns the mean of `values` over the scored cells, or NaN if there are none."""
    scored = values[np.asarray(where) & ~np.isnan(np.asarray(truth))]
    return float(np.mean(scored)) if scored.size else float("nan")


def _errors(estimate: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """Returns estimate minus truth, in float64."""
    return np.asarray(estimate, dtype=float) - np.asarray(truth, dtype=float)


def mse(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the mean squared error.

    >>> mse([1, 2, 3], [1, 4, np.nan])
    2.0
    >>> mse([1, 2, 3], [1, 4, 0], where=[False, True, False])
    4.0
    """
    return _mean(_errors(estimate, truth) ** 2, truth, where)


def mse_scaled(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the MSE of `(column, time)`, with each column divided by its standard deviation.

    >>> mse_scaled([[0, 3], [0, 50]], [[0, 2], [0, 20]])
    2.5
    """
    truth = np.asarray(truth, dtype=float)
    std = np.nanstd(truth, axis=-1, keepdims=True)
    std = np.where(std > 0, std, np.nan)  # A constant column is left out.
    return mse(np.asarray(estimate) / std, truth / std, where=where)


def mse_columns(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the geometric mean of each column's MSE over its variance, for `(column, time)`.

    A column that is constant, or has no cell to score, is left out.

    >>> round(mse_columns([[0, 1, 4], [0, 10, 50]], [[0, 1, 2], [0, 10, 20]]), 6)
    2.0
    """
    truth = np.asarray(truth, dtype=float)
    scored = np.asarray(where) & ~np.isnan(truth)
    ratios = [
        mse(fill, row, where=cells) / np.nanvar(row, ddof=1)
        for fill, row, cells in zip(np.asarray(estimate), truth, scored, strict=True)
        if cells.any() and np.nanmax(row) > np.nanmin(row)
    ]
    with np.errstate(divide="ignore"):
        return float(np.exp(np.mean(np.log(ratios))))


def mae(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the mean absolute error.

    >>> mae([1, 2, 3], [1, 4, np.nan])
    1.0
    """
    return _mean(np.abs(_errors(estimate, truth)), truth, where)


def mre(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the mean relative error of the imputation papers: sum |error| / sum |truth|.

    >>> mre([1, 2, 3], [1, -4, np.nan])
    1.2
    """
    return float(np.divide(mae(estimate, truth, where=where), mae(0, truth, where=where)))


def crps(quantiles: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """Returns the continuous ranked probability score, as in CSDI (Tashiro et al., 2021).

    That is twice the pinball loss, averaged over `CRPS_LEVELS` and divided by the mean |truth|.
    `quantiles` has those levels on its first axis. If they are all equal, the result is `mre`.

    >>> round(crps([[1, 2]] * 19, [1, -4]), 6)
    1.2
    """
    losses = []
    for level, quantile in zip(CRPS_LEVELS, np.asarray(quantiles), strict=True):
        errors = _errors(quantile, truth)
        losses.append(_mean(np.maximum((1 - level) * errors, -level * errors), truth, where))
    return float(2 * np.mean(losses) / mae(0, truth, where=where))


def coverage(
    lower: ArrayLike, upper: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True
) -> float:
    """Returns the share of true values inside their intervals, ends included. NaN ends hold none.

    >>> coverage([0, 0], [1, 1], [1, 2])
    0.5
    """
    return _mean((_errors(lower, truth) <= 0) & (_errors(upper, truth) >= 0), truth, where)


def best_weight(ours: np.ndarray, theirs: np.ndarray, truth: np.ndarray) -> float:
    """Returns the w in [0, 1] for which w * ours + (1 - w) * theirs has the least squared error.

    >>> best_weight(np.array([4.0]), np.array([0.0]), np.array([1.0]))
    0.25
    """
    difference = ours - theirs
    squared_norm = np.nansum(difference**2) or 1  # If the two fills are equal, w is 0.
    return float(np.clip(np.nansum(difference * (truth - theirs)) / squared_norm, 0, 1))
