"""Markers: values that stand for "no reading", such as -9999."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tsjax.tables.numbers import read_number

_CUSTOMARY = re.compile(
    r"""
    -?([67]?999+|888+|777+)(\.(9+|25))?   # Repeated digits, as in -9999, 7999 and -999.25.
    | -99(\.9+)? | -9\.9+ | -9 | -1
    | -[1-9]00+                           # Round negative numbers, as in -200.
    | -?3276[78] | 65535                  # The limits of 16 bits.
    | .*e\+\d+                            # Huge numbers, as in 9.96921e+36.
    """,
    re.VERBOSE,
)


def marker_words(markers: Iterable[Any]) -> set[str]:
    """Returns the markers that are not numbers, in lower case."""
    return {str(marker).strip().lower() for marker in markers if not len(marker_values([marker]))}


def marker_values(markers: Iterable[Any]) -> np.ndarray:
    """Returns the markers that are numbers, whether they were given as numbers or as text."""
    values = [read_number(str(marker).strip().replace(",", ".")) for marker in markers]
    return np.array([value for value in values if not math.isnan(value)])


def is_marked(values: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Returns whether each value equals a marker, or that marker rounded to float32."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*markers, *markers.astype(np.float32)])


def likely_marker(values: np.ndarray) -> float | None:
    """Returns a column's lowest or highest value if it looks like a marker, and otherwise None.

    >>> likely_marker(np.array([3.1, -200, 2.9])), likely_marker(np.array([-150, -200, -90]))
    (-200.0, None)
    """
    observed = values[~np.isnan(values)]
    if not len(observed):
        return None
    for extreme in (float(observed.min()), float(observed.max())):
        if _looks_like_marker(extreme, observed):
            return extreme
    return None


def _looks_like_marker(value: float, observed: np.ndarray) -> bool:
    """Returns whether an extreme value stands apart. A customary marker needs less evidence."""
    others = observed[observed != value]
    customary = _is_customary(value)
    if customary and value <= -99 and (others >= 0).all():
        return True
    if not len(others):
        return False
    if customary and abs(value) > 6000 and _piles_up(value, observed):
        return True
    distance = np.abs(others - value).min()
    others_range = np.ptp(others)
    others_vary = len(np.unique(others[:10_000])) >= 10
    if (
        customary
        and distance > others_range
        and (others_vary or distance > max(abs(value) / 2, 50))
    ):
        return True
    if value == 0:  # It is real unless the user says otherwise: machines do get switched off.
        return False
    repeated = len(observed) - len(others) >= 3
    return bool(others_vary and repeated and distance > 5 * others_range)


def _is_customary(value: float) -> bool:
    """Returns whether loggers and publishers often use this number as a marker."""
    text = f"{value:.7g}"
    if not _CUSTOMARY.fullmatch(text) or 0 <= value <= 700:
        return False
    all_nines = set(f"{abs(value):.0f}") == {"9"}
    return "e" not in text or abs(value) >= 1e20 or all_nines


def _piles_up(value: float, observed: np.ndarray) -> bool:
    """Returns whether a value is over twice as common as any of another magnitude.

    A logger writes its top number for anything over its range, so real readings come close to it.
    """
    counts = np.unique(observed[np.abs(observed) != abs(value)], return_counts=True)[1]
    return bool((observed == value).sum() > 2 * counts.max(initial=1))
