"""Rounding fills to the decimals of the readings, so that what is checked is what is written."""

import math

import numpy as np

from tsjax.tables.table import strided_sample

_MAX_DECIMALS = 17
_SUM_DIGITS = 12  # The significant digits that survive adding columns up in float64.


def find_decimals(readings: np.ndarray, at_least: int, *, in_sum: bool) -> float:
    """Returns the decimals for a series' fills, or inf if they are not to be rounded.

    These are the decimals that 98% of the readings need, less any digits that are only noise. A
    column that is `in_sum` with others keeps all that any reading needs, for the sum to be exact.
    """
    observed = strided_sample(readings[~np.isnan(readings)], 500)
    if not len(observed):
        return math.inf
    needed = np.sort(_decimals_needed(observed))
    if in_sum:
        whole_digits = math.ceil(math.log10(np.abs(observed).max() + 1))
        return max(at_least, min(needed[-1], _SUM_DIGITS - whole_digits))
    decimals = needed[math.ceil(0.98 * (len(needed) - 1))]
    std = np.std(observed)
    if decimals > at_least and std > 0:  # Keep five digits of the deviation, not 0.30000000000004.
        decimals = min(decimals, max(4 - math.floor(math.log10(std)), 1))
    return max(at_least, decimals)


def decimals_so_far(readings: np.ndarray) -> np.ndarray:
    """Returns at each point the most decimals that any reading up to it needs."""
    return np.maximum.accumulate(_decimals_needed(readings))


def rounded(
    values: np.ndarray,
    decimals: np.ndarray,
    low: np.ndarray | float = -np.inf,
    high: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Returns the values clipped to their bounds, and rounded to a number within those.

    A value is only clipped if its `decimals` are inf, or if no round number is within its bounds.

    >>> rounded(np.array([2.2, 2.2]), np.zeros(2), np.array([2.4, 2.4]), np.array([9, 2.6]))
    array([3. , 2.4])
    """
    values = np.minimum(np.maximum(values, low), high)
    to_round = np.isfinite(decimals)
    if not to_round.any():
        return values
    scale = 10.0 ** np.where(to_round, decimals, 0)
    units = np.round(values * scale)  # The values in units of their last decimal.
    tolerance = 1e-6 + 4 * np.spacing(np.abs(units))
    lowest, highest = low * scale - tolerance, high * scale + tolerance
    units += (units < lowest).astype(int) - (units > highest)
    within = (lowest <= units) & (units <= highest)
    return np.where(to_round & within, units / scale + 0.0, values)  # Adding 0.0 turns -0 into 0.


def _decimals_needed(values: np.ndarray) -> np.ndarray:
    """Returns the fewest decimals that write each value exactly: 0 for a gap, inf if none do."""
    needed = np.zeros(len(values))
    inexact = np.flatnonzero(np.isfinite(values))
    for decimals in range(_MAX_DECIMALS):
        inexact = inexact[np.round(values[inexact], decimals) != values[inexact]]
        needed[inexact] = decimals + 1
        if not len(inexact):
            break
    needed[inexact] = np.inf
    return needed
