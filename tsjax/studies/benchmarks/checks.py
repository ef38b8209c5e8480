"""Measures of one method's scores in one test, and the bounds that they must keep."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsjax.studies.benchmarks.summary import geometric_mean
from tsjax.studies.scores import GAP_CLASSES

Measure = Callable[[pd.DataFrame], pd.Series]
"""Takes a method's rows, indexed by the names of their cases, to named figures."""

_FEWEST_CELLS = 30  # In a class of gap. A handful of cells says nothing of coverage.


class Check(NamedTuple):
    """The figure nearest to breaking a bound is the one shown. With no bound, it only informs."""

    name: str
    measure: Measure
    least: float | None = None
    most: float | None = None

    def judge(self, rows: pd.DataFrame) -> dict[str, object]:
        """A row of the gate's table. A figure that is NaN misses its target."""
        values = self.measure(rows).sort_values(ascending=self.most is None, na_position="first")
        low = -np.inf if self.least is None else self.least
        high = np.inf if self.most is None else self.most
        bounds = {"≥": self.least, "≤": self.most}
        target = ", ".join(f"{sign} {x:g}" for sign, x in bounds.items() if x is not None)
        verdict = "met" if values.between(low, high).all() else "MISSED"
        return {
            "check": self.name,
            "measured": values.iloc[0],
            "target": target,
            "verdict": verdict if target else "",
            "at": values.index[0],
        }


def each(column: str) -> Measure:
    """A column, case by case."""
    return lambda rows: rows[column]


def by_seed(column: str) -> Measure:
    """The geometric mean over the cases, for each seed of the gaps."""
    return lambda rows: rows.groupby("seed")[column].agg(geometric_mean).rename("seed {}".format)


def mean_of(column: str, dataset: str | None = None) -> Measure:
    """The mean over all cases, or over those of one set."""

    def measure(rows: pd.DataFrame) -> pd.Series:
        chosen = rows if dataset is None else rows[rows["dataset"] == dataset]
        return pd.Series({dataset or "": chosen[column].mean(skipna=False)})

    return measure


def coverage_by_gap(rows: pd.DataFrame) -> pd.Series:
    """Over all the cells of each class of gap length."""
    shares = {}
    for name in GAP_CLASSES:
        cells = rows[f"cells_{name}"]
        if cells.sum() >= _FEWEST_CELLS:
            shares[f"gaps of {name}"] = (rows[f"coverage_{name}"] * cells).sum() / cells.sum()
    return pd.Series(shares or {"": np.nan})
