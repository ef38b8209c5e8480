"""Imputers side by side on the same hidden cells, with error, coverage and time."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsjax.imputers.autoencoder import look_up
from tsjax.progress import Progress, silent
from tsjax.studies import stored
from tsjax.studies.cache import Folder
from tsjax.studies.cases import collections, ett, tables
from tsjax.studies.evaluation import Case, evaluate
from tsjax.studies.peers import PEERS
from tsjax.studies.registry import Choice, is_peer, resolve
from tsjax.studies.report import Report, markdown, means
from tsjax.studies.scores import Metric, Metrics, named_metrics
from tsjax.studies.sets import Sets, listed, load_sets
from tsjax.studies.stored import CASE


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """What to compare. A setting that is None takes the test's own value.

    Attributes:
        test: A name in `TESTS`.
        datasets: As for a `Study` in the collections test, and CSV files in the tests on tables.
        data_dir: Where to look for them first.
        methods: Names, or your own functions from `(train, gappy)` to the fill.
        patterns: The gaps, such as "point20". For collections, also `(function, rate)`.
        seeds: Of the hidden cells.
        split: "test", or "validation" to choose settings on, in the tests that have one.
        train_series: Learn from only this many series of a collection.
        test_series: Fill at most this many.
        metrics: More columns: names such as "mae", or functions of `(filled, truth)`.
        keep_fills: Keep every fill in the report, for `score_fills`.
        stored: A CSV file of peers' scores, such as an earlier results.csv.
    """

    test: str = "collections"
    datasets: Sets = None
    data_dir: str | None = None
    methods: Sequence[Choice] | None = None
    patterns: Sequence[Any] | None = None
    seeds: Sequence[int] = (0,)
    split: str = "test"
    train_series: int | None = None
    test_series: int = 1000
    metrics: Metrics = ()
    keep_fills: bool = False
    stored: str | None = None

    def __post_init__(self) -> None:
        test = look_up("test", self.test, TESTS)
        if self.split not in test.splits:
            splits = " or ".join(test.splits)
            raise ValueError(f"The {self.test} test has no split {self.split!r}. Choose {splits}.")


class Test(NamedTuple):
    """One of the fixed tests."""

    cases: Callable[[Comparison], Iterable[Case]]
    methods: tuple[str, ...]
    metrics: dict[str, Metric]  # By column. The first is the error that gains are taken from.
    caption: str
    splits: tuple[str, ...] = ("test",)

    @property
    def error(self) -> str:
        """The column that the test is judged by."""
        return next(iter(self.metrics))


def _files(config: Comparison) -> list[str]:
    if not config.datasets:
        raise ValueError(f"The {config.test} test reads CSV files. List them in --datasets.")
    return [str(path) for path in listed(config.datasets)]


def _collections(config: Comparison) -> Iterable[Case]:
    return collections.cases(
        load_sets(config.datasets, config.data_dir),
        config.patterns or ("point20", "point50", "block20"),
        config.seeds,
        config.train_series,
        config.test_series,
    )


TESTS = {
    "collections": Test(
        _collections,
        ("default", "fast", "dae", "linear", "pchip", "akima", "cubic"),
        {"mse": "mse"},
        "Mean squared error on the hidden cells",
    ),
    "recordings": Test(
        lambda config: tables.recordings(_files(config), config.seeds),
        ("default", "linear", "pchip"),
        {"mse": "mse_scaled"},
        "Mean squared error on the hidden cells, in column variances",
    ),
    "ett": Test(
        lambda c: ett.cases(_files(c), c.patterns or ett.PATTERNS, c.seeds, c.split),
        ("default", "linear"),
        {"mse": "mse"},
        "Mean squared error on the hidden cells",
        ("test", "validation"),
    ),
}


def _with_sizes(case: Case) -> Case:
    cells = int(np.sum(case.hidden & ~np.isnan(np.asarray(case.truth, float))))
    sizes = {"train_series": 0 if case.train is None else len(case.train), "cells": cells}
    return case._replace(labels=case.labels | sizes)


def gains(errors: pd.DataFrame, peers: Sequence[str]) -> pd.DataFrame:
    """For errors by case and method: the best peer's error in each case over each method's."""
    return errors.rdiv(errors[list(peers)].min(axis=1), axis=0)


def geometric_mean(values: Any) -> Any:
    """Of a Series, or of each column of a DataFrame."""
    return np.exp(np.log(values).mean())


def _summary(results: pd.DataFrame, test: Test, others: Iterable[str], own: set[str]) -> str:
    errors = means(results, test.error, CASE, "method")
    cases = _figures(errors)
    by_method = results.groupby("method", sort=False)
    overall = {"cases": errors.count(), f"mean {test.error}": errors.mean()}
    if peers := [name for name in errors if is_peer(name) and name not in own]:
        gain = gains(errors, peers)
        cases[f"gain of {errors.columns[0]}"] = gain.iloc[:, 0].map("{:.2f}".format)
        overall |= {"gain": geometric_mean(gain), "least gain": gain.min()}
    if "linear" in errors:
        overall["worst against linear"] = errors.div(errors["linear"], axis=0).max()
    for name in ("mean", "min", "max"):
        overall[f"{name} coverage"] = by_method["coverage"].agg(name)
    seconds = means(results, "seconds", "dataset", "method")
    overall["seconds"] = seconds.sum()
    totals = pd.DataFrame(overall).loc[errors.columns]
    shown = {
        test.caption: cases,
        **{name: _figures(means(results, name, CASE, "method")) for name in others},
        "Seconds to fit, and to fill one case": seconds.round(1),
        "Gain is the best peer's error in a case over the method's, as a geometric mean over the "
        "cases. Coverage is that of the 90% intervals.": _figures(totals),
    }
    return "\n\n".join(f"{caption}\n\n{markdown(table)}" for caption, table in shown.items())


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    """Three significant figures, without an exponent."""
    return table.map(lambda x: "" if pd.isna(x) else f"{float(f'{x:.3g}'):g}")


def run_comparison(
    config: Comparison, *, cells: Folder = None, progress: Progress = silent
) -> Report:
    """Scores every method on every case. Cases already in the folder `cells` are not run again."""
    test = TESTS[config.test]
    methods = resolve(config.methods or test.methods)
    earlier = stored.read_stored(config.stored, test.error) if config.stored else None
    metrics = test.metrics | {"coverage": "coverage"}
    metrics |= {
        name: one for name, one in named_metrics(config.metrics).items() if name not in metrics
    }
    scores = evaluate(
        map(_with_sizes, test.cases(config)),
        methods,
        metrics,
        keep_fills=config.keep_fills,
        cells=cells,
        progress=progress,
    )
    results = pd.DataFrame(scores.rows).drop(columns=["mse_image", "mse_series"], errors="ignore")
    if earlier is not None:
        matched = stored.matching(results, earlier)
        if matched.empty:
            raise ValueError(f"{config.stored} has no score for these cases. Check its names.")
        results = stored.joined(results, matched, test.error)
    others = [name for name in metrics if name in results and name not in (test.error, "coverage")]
    settings = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    own = {method.name for method in methods} - {peer.name for peer in PEERS}
    return Report(_summary(results, test, others, own), results, settings, fills=scores.fills)
