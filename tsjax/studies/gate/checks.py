"""Figures that summarise one method's scores in one test, and the limits that they must keep."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from tsjax.studies.report import geometric_mean
from tsjax.studies.scores import GAP_CLASSES

type Measure = Callable[[pd.DataFrame], pd.Series]
"""Takes a method's scores, with a row for each case, and returns one or more named figures."""

_MIN_CELLS = 30  # A class of gaps with fewer hidden cells says too little about coverage.


class Check(NamedTuple):
    """Limits on the figures of a measure. A check with neither limit is shown but cannot fail."""

    name: str
    measure: Measure
    at_least: float | None = None
    at_most: float | None = None

    def apply(self, scores: pd.DataFrame) -> dict[str, object]:
        """Returns a row of the gate's table, which shows the worst figure. A NaN fails."""
        higher_is_better = self.at_most is None
        figures = self.measure(scores).sort_values(ascending=higher_is_better, na_position="first")
        low = -math.inf if self.at_least is None else self.at_least
        high = math.inf if self.at_most is None else self.at_most
        signs = {"≥": self.at_least, "≤": self.at_most}
        limits = [f"{sign} {limit:.3g}" for sign, limit in signs.items() if limit is not None]
        verdict = "ok" if figures.between(low, high).all() else "FAILED"
        return {
            "check": self.name,
            "measured": figures.iloc[0],
            "limit": ", ".join(limits),
            "verdict": verdict if limits else "",
            "at": figures.index[0],
        }


def each_case(column: str) -> Measure:
    """Returns a measure that gives the column's value in every case."""
    return lambda scores: scores[column]


def geometric_mean_of(column: str) -> Measure:
    """Returns a measure that gives the column's geometric mean over the cases."""
    return lambda scores: pd.Series({"": geometric_mean(scores[column])})


def mean_of(column: str, *, dataset: str | None = None) -> Measure:
    """Returns a measure that gives the column's mean over all cases, or over those of one set."""

    def measure(scores: pd.DataFrame) -> pd.Series:
        chosen = scores if dataset is None else scores[scores["dataset"] == dataset]
        return pd.Series({dataset or "": chosen[column].mean(skipna=False)})

    return measure


def coverage_by_gap(scores: pd.DataFrame) -> pd.Series:
    """Returns the coverage for each class of gap length, over the hidden cells of all cases."""
    coverage = {}
    for name in GAP_CLASSES:
        cells = scores[f"cells_{name}"]
        if cells.sum() >= _MIN_CELLS:
            coverage[f"gaps of {name}"] = (scores[f"coverage_{name}"] * cells).sum() / cells.sum()
    return pd.Series(coverage or {"": math.nan})
