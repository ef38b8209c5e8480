"""How far a fill is from the truth.

Each metric is taken in float64, over the cells of `where` whose truth is known. A cell that the
estimate leaves empty makes the result NaN, so a method cannot gain by declining.
"""

import numpy as np
from numpy.typing import ArrayLike

CRPS_LEVELS = tuple(step / 20 for step in range(1, 20))


def _mean(values: np.ndarray, truth: ArrayLike, where: ArrayLike) -> float:
    scored = values[np.asarray(where) & ~np.isnan(np.asarray(truth))]
    return float(np.mean(scored)) if scored.size else float("nan")


def _errors(estimate: ArrayLike, truth: ArrayLike) -> np.ndarray:
    return np.asarray(estimate, dtype=float) - np.asarray(truth, dtype=float)


def mse(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The mean squared error.

    >>> mse([1, 2, 3], [1, 4, np.nan])
    2.0
    >>> mse([1, 2, 3], [1, 4, 0], where=[False, True, False])
    4.0
    """
    return _mean(_errors(estimate, truth) ** 2, truth, where)


def mse_scaled(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The MSE over all rows of `(column, time)`, each in units of its own spread.

    >>> mse_scaled([[0, 3], [0, 50]], [[0, 2], [0, 20]])
    2.5
    """
    truth = np.asarray(truth, dtype=float)
    spread = np.nanstd(truth, axis=-1, keepdims=True)
    spread = np.where(spread > 0, spread, np.nan)  # A constant column is left out.
    return mse(np.asarray(estimate) / spread, truth / spread, where=where)


def mse_columns(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The geometric mean, over the rows of `(column, time)`, of the MSE over the row's variance.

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
    """The mean absolute error.

    >>> mae([1, 2, 3], [1, 4, np.nan])
    1.0
    """
    return _mean(np.abs(_errors(estimate, truth)), truth, where)


def mre(estimate: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The mean relative error of the papers: absolute errors over absolute values, each summed.

    >>> mre([1, 2, 3], [1, -4, np.nan])
    1.2
    """
    return float(np.divide(mae(estimate, truth, where=where), mae(0, truth, where=where)))


def crps(quantiles: ArrayLike, truth: ArrayLike, *, where: ArrayLike = True) -> float:
    """The continuous ranked probability score, as CSDI's code takes it (Tashiro et al., 2021).

    That is twice the pinball loss, averaged over `CRPS_LEVELS`, over the mean absolute value.
    `quantiles` has those levels on its first axis. With no spread, it equals `mre`.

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
    """The share of true values inside their intervals, ends included. An empty one holds none.

    >>> coverage([0, 0], [1, 1], [1, 2])
    0.5
    """
    return _mean((_errors(lower, truth) <= 0) & (_errors(upper, truth) >= 0), truth, where)


def best_weight(ours: np.ndarray, theirs: np.ndarray, truth: np.ndarray) -> float:
    """The share of `ours`, from 0 to 1, that brings a blend of two fills nearest to the truth.

    >>> best_weight(np.array([4.0]), np.array([0.0]), np.array([1.0]))
    0.25
    """
    step = ours - theirs
    return float(np.clip(np.nansum(step * (truth - theirs)) / (np.nansum(step**2) or 1), 0, 1))
