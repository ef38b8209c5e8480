"""What is kept of one method's fill of one case, and the metrics that score it."""

import inspect
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsjax import gaps, metrics
from tsjax.errors import look_up
from tsjax.studies.names import by_label

Metric = str | Callable[..., Any]
"""A name in `METRICS`, or a function of `(filled, truth)` or of `(filled, truth, hidden)`."""
Metrics = Sequence[Metric] | Mapping[str, Metric]

GAP_CLASSES = {"1": 1, "2-4": 4, "5-16": 16, "17-64": 64, "65+": np.inf}
"""Each class of gap, with the length of its longest."""


class Outcome(NamedTuple):
    """A fill beside the truth. Time is the last axis, so a table is `(column, time)`."""

    labels: dict[str, Any]
    filled: np.ndarray
    truth: np.ndarray  # NaN where nobody knows it.
    hidden: np.ndarray  # The cells that are scored.
    lower: np.ndarray | None = None  # The ends of the 90% interval, if the method has one.
    upper: np.ndarray | None = None
    quantiles: np.ndarray | None = None  # At `metrics.CRPS_LEVELS`, if a metric asked for them.

    @property
    def median(self) -> np.ndarray:
        """The fill that absolute errors score: the median if there is one."""
        middle = metrics.CRPS_LEVELS.index(0.5)
        return self.filled if self.quantiles is None else self.quantiles[middle]


def _crps(fill: Outcome) -> float:
    if fill.quantiles is None:
        return np.nan
    return metrics.crps(fill.quantiles, fill.truth, where=fill.hidden)


def _coverage(fill: Outcome, where: Any = True) -> float:
    if fill.lower is None or fill.upper is None:
        return np.nan
    return metrics.coverage(fill.lower, fill.upper, fill.truth, where=fill.hidden & where)


def _coverage_by_gap(fill: Outcome) -> dict[str, float]:
    """Returns the coverage and the number of cells in each class of gap."""
    lengths = gaps.lengths(fill.hidden | np.isnan(fill.truth))
    classes = np.searchsorted(list(GAP_CLASSES.values()), lengths)
    scores = {}
    for index, name in enumerate(GAP_CLASSES):
        scores[f"coverage_{name}"] = _coverage(fill, classes == index)
        scores[f"cells_{name}"] = np.sum(fill.hidden & (classes == index))
    return scores


METRICS: dict[str, Callable[[Outcome], Any]] = {
    "mse": lambda fill: metrics.mse(fill.filled, fill.truth, where=fill.hidden),
    "mse_series": lambda fill: metrics.mse(fill.filled, fill.truth),
    "mse_scaled": lambda fill: metrics.mse_scaled(fill.filled, fill.truth, where=fill.hidden),
    "mse_columns": lambda fill: metrics.mse_columns(fill.filled, fill.truth, where=fill.hidden),
    "mae": lambda fill: metrics.mae(fill.median, fill.truth, where=fill.hidden),
    "mre": lambda fill: metrics.mre(fill.median, fill.truth, where=fill.hidden),
    "crps": _crps,
    "coverage": _coverage,
    "coverage_by_gap": _coverage_by_gap,
}
FROM_QUANTILES = ("mae", "mre", "crps")


def named_metrics(chosen: Metrics) -> dict[str, Metric]:
    """Returns the metrics by the names of their columns. An unknown name is refused."""
    named = dict(chosen) if isinstance(chosen, Mapping) else by_label(chosen)
    for metric in named.values():
        look_up("metric", metric, METRICS)
    return named


def _measure(metric: Metric, fill: Outcome) -> Any:
    """Returns one metric.

    A user's function gets the hidden values, or with three parameters the whole arrays.
    """
    if isinstance(metric, str):
        return METRICS[metric](fill)
    parameters = inspect.signature(metric).parameters.values()
    if sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 2:
        return metric(fill.filled.copy(), fill.truth.copy(), fill.hidden.copy())
    return metric(fill.filled[fill.hidden], fill.truth[fill.hidden])


def score(fill: Outcome, chosen: Metrics) -> dict[str, float]:
    """Returns one number for each metric, or several for one that returns a dict."""
    row: dict[str, Any] = {}
    for name, metric in named_metrics(chosen).items():
        value = _measure(metric, fill)
        row |= value if isinstance(value, dict) else {name: value}
    return {name: float(value) for name, value in row.items()}


def score_fills(fills: Iterable[Outcome], metrics: Metrics) -> pd.DataFrame:
    """Scores kept fills, from `Report.fills` or `load_fills`, without running any method again."""
    return pd.DataFrame([fill.labels | score(fill, metrics) for fill in fills])


def save_fills(path: str | os.PathLike[str], fills: Sequence[Outcome]) -> None:
    """Writes one NumPy archive, with the array `3/filled` for the fourth fill."""
    arrays: dict[str, Any] = {"labels": json.dumps([fill.labels for fill in fills], default=str)}
    for index, fill in enumerate(fills):
        parts = zip(Outcome._fields[1:], fill[1:], strict=True)
        arrays |= {f"{index}/{name}": part for name, part in parts if part is not None}
    np.savez_compressed(path, **arrays)


def load_fills(path: str | os.PathLike[str]) -> list[Outcome]:
    """Reads the `fills.npz` of an experiment that kept its fills."""
    with np.load(path) as arrays:
        return [
            Outcome(labels, *(arrays.get(f"{index}/{name}") for name in Outcome._fields[1:]))
            for index, labels in enumerate(json.loads(arrays["labels"].item()))
        ]
