"""The one evaluator: every method meets the same hidden cells, and never sees their values."""

import functools
import itertools
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from tsjax.errors import InputError
from tsjax.metrics import CRPS_LEVELS
from tsjax.progress import Progress, silent
from tsjax.studies import scores
from tsjax.studies.cache import Folder, Rows, cached
from tsjax.studies.method import Fill, Filler, Method, as_fill
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.scores import Metric, Metrics, Outcome


class Case(NamedTuple):
    """One test of an imputer.

    Attributes:
        labels: The first columns of its rows: "dataset", and such as "pattern" and "seed".
        train: Series to learn from, or None for a table, which is learned from as it is filled.
        truth: `(series, time)` or `(series, channel, time)`, or a DataFrame with time running down.
        hidden: True where a cell of `truth` is hidden and scored.
        seed: For the methods that each run fits anew.
    """

    labels: dict[str, Any]
    train: np.ndarray | None
    truth: Any
    hidden: np.ndarray
    seed: int = 0

    def gappy(self) -> Any:
        """Returns a fresh copy of what a method is shown."""
        if isinstance(self.truth, pd.DataFrame):
            return self.truth.mask(self.hidden)
        return np.where(self.hidden, np.nan, self.truth)


class Scores(NamedTuple):
    """One row for each case and method, and the fills if they were kept."""

    rows: Rows
    fills: list[Outcome]


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, np.ndarray]:
    """Returns the call's result, and the wall-clock and CPU seconds that it took."""
    start = np.array([time.perf_counter(), time.process_time()])
    return call(*arguments), np.array([time.perf_counter(), time.process_time()]) - start


def _peak_gb() -> float:
    """Returns the most memory that this process has held, which bounds any one case's."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _outcome(method: Method, fill: Fill, case: Case, with_quantiles: bool) -> Outcome:
    """Checks a method's fill, and returns it beside the truth with time on the last axis."""

    def as_array(part: Any) -> Any:
        if np.shape(part) != case.hidden.shape:
            raise InputError(
                f"{method.name} returned {getattr(part, 'shape', type(part).__name__)} for gappy "
                f"data of shape {case.hidden.shape}. Return the data with its gaps filled."
            )
        return np.asarray(part, float).T if case.train is None else np.asarray(part, float)

    truth, gappy = as_array(case.truth), as_array(case.gappy())
    filled = np.where(np.isnan(gappy), as_array(fill.values), gappy)
    lower, upper = (None if end is None else as_array(end) for end in (fill.lower, fill.upper))
    quantiles = None
    if fill.quantiles and (with_quantiles or lower is None):
        quantiles = np.stack([as_array(part) for part in fill.quantiles(list(CRPS_LEVELS))])
        if lower is None:
            lower, upper = quantiles[0], quantiles[-1]
    hidden = np.isnan(gappy) & ~np.isnan(truth)
    if left := np.isnan(filled[hidden]).sum():
        warnings.warn(
            f"{method.name} left {left} hidden cells of {case.labels['dataset']} empty, so it "
            "scores NaN.",
            stacklevel=2,
        )
    return Outcome({}, filled, truth, hidden, lower=lower, upper=upper, quantiles=quantiles)


def _run(
    method: Method,
    fit: Callable[[], tuple[Filler, np.ndarray]],
    case: Case,
    metrics: dict[str, Metric],
    keep_fills: bool,
) -> dict[str, Any]:
    """Fills one case, and returns its row of scores and, if it is to be kept, the fill."""
    filler, fit_time = fit()
    result, fill_time = _timed(filler, case.gappy())
    fill = as_fill(result)
    with_quantiles = keep_fills or any(
        metric in scores.FROM_QUANTILES for metric in metrics.values()
    )
    outcome = _outcome(method, fill, case, with_quantiles)
    row = scores.score(outcome, metrics)
    row |= fill.own_scores(case.truth) if fill.own_scores else {}
    row["seconds"], row["cpu_seconds"] = (fit_time + fill_time).tolist()
    row["peak_gb"] = _peak_gb()
    return {"row": row, "fill": list(outcome[1:]) if keep_fills else None}


def _check(methods: Sequence[Method], case: Case) -> None:
    """Refuses a method that cannot fill this kind of case."""
    kind = "tables" if case.train is None else "series"
    for method in methods:
        if kind not in method.takes:
            raise InputError(f"{method.name} cannot fill {kind}. Leave it out of this test.")


def evaluate(
    cases: Iterable[Case],
    methods: Iterable[Choice],
    metrics: Metrics = ("mse",),
    *,
    seed: int = 0,
    keep_fills: bool = False,
    cells: Folder = None,
    progress: Progress = silent,
) -> Scores:
    """Scores every method on every case. Cases in a row that share `train` share a fit.

    Args:
        cases: What to fill.
        methods: Names from `registry.py`, or functions from `(train, gappy)` to the fill.
        metrics: Names from `scores.METRICS`, or functions of `(filled, truth)`.
        seed: For the methods that are fitted once for all runs.
        keep_fills: Return the fills too, for `score_fills`.
        cells: A folder that keeps each finished case, so that a later call need not run it.
        progress: Wraps the long loops.
    """
    resolved, result = resolve(methods), Scores([], [])
    metrics = scores.named_metrics(metrics)
    for (name, _), group in itertools.groupby(cases, lambda c: (c.labels["dataset"], id(c.train))):
        shared = list(group)
        _check(resolved, shared[0])
        for method in progress(resolved, name):
            fit_shared = functools.cache(functools.partial(_timed, method.fit, shared[0].train))
            folder = None if method.settings is None else cells
            for case in shared:
                fit_seed = case.seed if method.refits else seed
                fit = functools.partial(fit_shared, fit_seed)
                if case.train is None:  # A table is learned from as it is filled.
                    fit = functools.partial(_timed, method.fit, case.gappy(), fit_seed)
                data = case.train, case.truth, case.hidden
                inputs = method.name, method.settings, fit_seed, data, metrics, keep_fills
                run = functools.partial(_run, method, fit, case, metrics, keep_fills)
                done = cached(folder, inputs, run)
                labels = {**case.labels, "method": method.name}
                result.rows.append(labels | done["row"])
                result.fills.extend([Outcome(labels, *done["fill"])] if keep_fills else [])
    return result
