"""Numbers that stand for "no reading", such as -9999."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tsjax.tables.numbers import read_number

_USUAL = re.compile(
    r"-?([67]?999+|888+|777+)(\.(9+|25))?|-99(\.9+)?|-9\.9+|-9|-1|-[1-9]00+|-?3276[78]|65535|.*e\+\d+"
)


def marker_words(markers: Iterable[Any]) -> set[str]:
    """The markers that are not numbers, in lower case."""
    return {str(marker).strip().lower() for marker in markers if not len(marker_values([marker]))}


def marker_values(markers: Iterable[Any]) -> np.ndarray:
    """The markers that are numbers, whether they were given as numbers or as text."""
    values = [read_number(str(marker).strip().replace(",", ".")) for marker in markers]
    return np.array([value for value in values if not math.isnan(value)])


def is_marked(values: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Also matches a marker that has been through float32, as -999.9 has in a float32 column."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*markers, *markers.astype(np.float32)])


def likely_marker(values: np.ndarray) -> float | None:
    """A column's lowest or highest value, if it stands apart as a marker would.

    >>> likely_marker(np.array([3.1, -200, 2.9])), likely_marker(np.array([-150, -200, -90]))
    (-200.0, None)
    """
    seen = values[~np.isnan(values)]
    for value in map(float, (seen.min(), seen.max()) if len(seen) else ()):
        rest = seen[seen != value]
        usual = bool(_USUAL.fullmatch(f"{value:.7g}")) and (value < 0 or value > 700)
        usual &= (
            "e" not in f"{value:.7g}" or abs(value) >= 1e20 or set(f"{abs(value):.0f}") == {"9"}
        )
        if not len(rest):
            if usual and value <= -99:
                return value
            continue
        distance, spread = np.abs(rest - value).min(), np.ptp(rest)
        if usual and value <= -99 and rest.min() >= 0:
            return value
        if usual and abs(value) > 6000 and _piles_up(seen, value):
            return value
        varied = len(np.unique(rest[:10_000])) >= 10
        if usual and distance > spread and (varied or distance > max(abs(value) / 2, 50)):
            return value
        # A zero is real unless the user says otherwise: machines do get switched off.
        if value and varied and len(seen) - len(rest) >= 3 and distance > 5 * spread:
            return value
    return None


def _piles_up(seen: np.ndarray, value: float) -> bool:
    """A logger writes its highest number for whatever is over its range, so none stands apart."""
    counts = np.unique(seen[np.abs(seen) != abs(value)], return_counts=True)[1]
    return bool((seen == value).sum() > 2 * counts.max(initial=1))
