"""Imputers side by side on the same hidden cells, with error, coverage and time."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsjax.errors import InputError, look_up
from tsjax.progress import Progress, silent
from tsjax.studies.benchmarks import records, stored, tradeoff
from tsjax.studies.benchmarks.peers import PEERS
from tsjax.studies.benchmarks.summary import by_case, figures, geometric_mean, summary
from tsjax.studies.cache import Folder
from tsjax.studies.cases import collections, ett, published, tables
from tsjax.studies.evaluation import Case, evaluate
from tsjax.studies.publishing import latex_table, with_ranks
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, markdown, means
from tsjax.studies.scores import Metric, Metrics, named_metrics
from tsjax.studies.sets import Sets, listed, load_sets


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """What to compare. A setting that is None takes the test's own value.

    Attributes:
        test: A name in `TESTS`.
        datasets: For collections, as for a `Study`. For tables, CSV files or folders of them.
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
        for name in ("seeds", "patterns"):
            given = list(getattr(self, name) or ())
            if any(given.count(one) > 1 for one in given):
                raise InputError(f"{name} has a repeat, which would count twice. Name each once.")
        if self.split not in test.splits:
            splits = " or ".join(test.splits)
            raise InputError(f"The {self.test} test has no split {self.split!r}. Choose {splits}.")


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


def _names(config: Comparison) -> list[str]:
    return [str(name) for name in listed(config.datasets)]


def _files(config: Comparison) -> list[Path]:
    files = tables.csv_files(_names(config))
    if not files:
        raise InputError(f"The {config.test} test reads CSV files. List them in --datasets.")
    if len({file.name for file in files}) < len(files):
        raise InputError("Two files have one name, which would mix their scores. Rename one.")
    return files


def _collections(config: Comparison) -> Iterable[Case]:
    sets, shifted = load_sets(config.datasets, config.data_dir), config.test == "shifted"
    return collections.cases(
        sets if config.split == "test" else [collections.validation(one) for one in sets],
        config.patterns
        or (("point20", "block20") if shifted else ("point20", "point50", "block20")),
        config.seeds,
        config.train_series,
        config.test_series,
        shifted,
    )


def _field(config: Comparison) -> Iterable[Case]:
    return tables.field(_files(config), config.patterns or tables.FIELD_PATTERNS, config.seeds)


def _published(config: Comparison) -> Iterable[Case]:
    names = _names(config) or list(published.PATTERNS)
    return published.cases(names, config.patterns, config.seeds, config.split, config.data_dir)


def _ett(config: Comparison) -> Iterable[Case]:
    patterns = config.patterns or (ett.PATTERNS if config.test == "ett" else ett.T1_PATTERNS)
    paths = _names(config) or ett.SETS
    return ett.cases(paths, patterns, config.seeds, config.split, config.data_dir)


_BOTH = ("test", "validation")
_MSE = "Mean squared error on the hidden cells"
TESTS = {
    "field": Test(
        _field,
        ("default", "linear", "seasonal", "trees"),
        {"mse": "mse_columns"},
        f"{_MSE}, in column variances: the geometric mean over the columns",
    ),
    "published": Test(
        _published,
        ("default", "linear"),
        {"mae": "mae", "mre": "mre", "crps": "crps"},
        "Mean absolute error of the median on the hidden cells",
        _BOTH,
    ),
    "collections": Test(
        _collections,
        ("default", "fast", "dae", "linear", "pchip", "akima", "cubic"),
        {"mse": "mse"},
        _MSE,
        _BOTH,
    ),
    "shifted": Test(_collections, ("default", "linear"), {"mse": "mse"}, _MSE, _BOTH),
    "recordings": Test(
        lambda config: tables.recordings(_files(config), config.seeds),
        ("default", "linear", "pchip"),
        {"mse": "mse_scaled"},
        f"{_MSE}, in column variances",
    ),
    "ett": Test(_ett, ("default", "linear"), {"mse": "mse"}, _MSE, _BOTH),
    "ett_t1": Test(_ett, ("default", "linear"), {"mse": "mse"}, _MSE, _BOTH),
}


def _with_sizes(case: Case) -> Case:
    cells = int(np.sum(case.hidden & ~np.isnan(np.asarray(case.truth, float))))
    sizes = {"train_series": 0 if case.train is None else len(case.train), "cells": cells}
    return case._replace(labels=case.labels | sizes)


def _with_records(results: pd.DataFrame, config: Comparison) -> tuple[pd.DataFrame, list[str]]:
    """Adds what others have published for the test split, and paragraphs on it."""
    if config.test == "published" and config.split == "test":
        return pd.concat([results, records.quoted(results)], ignore_index=True), [records.SOURCES]
    if not config.test.startswith("ett"):
        return results, []
    table = markdown(figures(means(results, "mse", "dataset", "method")))
    is_t1 = config.split == "test" and set(results["pattern"]) == set(ett.T1_PATTERNS)
    return results, [f"The mean over the rates\n\n{table}", *[records.T1_SOURCE] * is_t1]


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
    results["source"] = "run"
    if earlier is not None:
        matched = stored.matching(results, earlier)
        if matched.empty:
            raise InputError(f"{config.stored} has no score for these cases. Check its names.")
        results = stored.joined(results, matched, test.error)
    results, notes = _with_records(results, config)
    own = {method.name for method in methods} - {peer.name for peer in PEERS}
    columns = [name for name in metrics if name in results and name != "coverage"]
    text = "\n\n".join([summary(results, test.caption, columns, own), *notes])
    points = tradeoff.points(results, test.error, own)
    report = Report(
        text,
        results,
        {field.name: getattr(config, field.name) for field in dataclasses.fields(config)},
        tradeoff.error_against_time({config.test: points}),
        fills=scores.fills,
        latex=latex_table(results, test.error, rows=["dataset", "pattern"]),
    )
    by_set = by_case(results, test.error).groupby("dataset", sort=False).agg(geometric_mean)
    return with_ranks(report, by_set)
