"""Fills get the decimals of the readings, so that what is checked and shown is what is written."""

import math

import numpy as np

from tsjax.tables.table import strided_sample

_MOST = 17


def _needed(values: np.ndarray) -> np.ndarray:
    """The fewest decimals that write each value; 0 for a gap."""
    needed = np.zeros(len(values))
    left = np.flatnonzero(np.isfinite(values))
    for decimals in range(_MOST):
        left = left[np.round(values[left], decimals) != values[left]]
        needed[left] = decimals + 1
        if not len(left):
            break
    needed[left] = np.inf
    return needed


def find_decimals(readings: np.ndarray, written: int, *, exact: bool) -> float:
    """The decimals for a series' fills, if the column is `written` with at least so many.

    Digits that are only noise are dropped, unless the column is part of an `exact` sum.
    """
    seen = strided_sample(readings[~np.isnan(readings)], 500)
    if not len(seen):
        return math.inf
    needed = np.sort(_needed(seen))
    if exact:
        return max(written, min(needed[-1], 12 - math.ceil(math.log10(np.abs(seen).max() + 1))))
    decimals, spread = needed[math.ceil(0.98 * (len(needed) - 1))], np.std(seen)
    if decimals > written and spread > 0:  # 0.30000000000000004 is not a precision.
        decimals = min(decimals, max(4 - math.floor(math.log10(spread)), 1))
    return max(written, decimals)


def decimals_so_far(readings: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(_needed(readings))


def rounded(
    values: np.ndarray,
    decimals: np.ndarray,
    low: np.ndarray | float = -np.inf,
    high: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Rounds inwards where rounding would cross a bound. `inf` decimals leave a value as it is.

    >>> rounded(np.array([2.2, 2.2]), np.zeros(2), np.array([2.4, 2.4]), np.array([9, 2.6]))
    array([3. , 2.4])
    """
    values = np.minimum(np.maximum(values, low), high)
    rounds = np.isfinite(decimals)
    if not rounds.any():
        return values
    scale = 10.0 ** np.where(rounds, decimals, 0)
    units = np.round(values * scale)
    slack = 1e-6 + 4 * np.spacing(np.abs(units))
    units += (units < low * scale - slack).astype(int) - (units > high * scale + slack)
    fits = (units >= low * scale - slack) & (units <= high * scale + slack)
    return np.where(rounds & fits, units / scale + 0.0, values)
