"""Scoring imputers on the same hidden cells, for their error, coverage and time."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsjax.errors import InputError, look_up
from tsjax.progress import Progress, silent
from tsjax.studies.benchmarks import records, stored, tradeoff
from tsjax.studies.benchmarks.cases import collections, ett, published, tables
from tsjax.studies.benchmarks.peers import PEERS
from tsjax.studies.benchmarks.summary import by_case, formatted, summary
from tsjax.studies.cache import Folder
from tsjax.studies.data import listed, load_sets
from tsjax.studies.evaluation import Case, evaluate
from tsjax.studies.publishing import latex_table, with_ranks
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, geometric_mean, markdown, means
from tsjax.studies.scores import Metric, Metrics, named_metrics
from tsjax.studies.study import Sets


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """The settings of a comparison. One that is None takes the test's own value.

    Attributes:
        test: A name in `TESTS`.
        datasets: For collections, as for a `Study`. For tables, CSV files or folders of them.
        data_dir: Where to look for them first.
        methods: Names, or your own functions from `(train, gappy)` to the fill.
        patterns: The gaps, such as "point20". For collections, also `(function, rate)`.
        seeds: The seeds from which the gaps are drawn. Each gives its own cases.
        split: "test", or "validation" to choose settings on, in the tests that have one.
        train_series: Learn from only this many series of a collection.
        test_series: Fill at most this many series of a collection.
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


class Benchmark(NamedTuple):
    """One of the fixed tests.

    Attributes:
        cases: Makes its cases from the settings.
        methods: The methods that it compares unless others are named.
        metrics: Its scores, by the names of their columns. Gains are taken from the first.
        caption: The title of the first score's table.
        splits: The splits of the data that it can score.
    """

    cases: Callable[[Comparison], Iterable[Case]]
    methods: tuple[str, ...]
    metrics: dict[str, Metric]
    caption: str
    splits: tuple[str, ...] = ("test",)

    @property
    def error(self) -> str:
        """The name of the first score's column."""
        return next(iter(self.metrics))


def _names(config: Comparison) -> list[str]:
    """Returns the `datasets` setting as a list of names or paths."""
    return [str(name) for name in listed(config.datasets)]


def _files(config: Comparison) -> list[Path]:
    """Returns the CSV files that the `datasets` setting names, directly or by their folder."""
    files = tables.csv_files(_names(config))
    if not files:
        raise InputError(f"The {config.test} test reads CSV files. List them in --datasets.")
    if len({file.name for file in files}) < len(files):
        raise InputError("Two files have one name, which would mix their scores. Rename one.")
    return files


def _collection_cases(config: Comparison) -> Iterable[Case]:
    """Returns the cases of the tests `collections` and `shifted`."""
    sets = load_sets(config.datasets, config.data_dir)
    if config.split == "validation":
        sets = [collections.validation_split(dataset) for dataset in sets]
    shifted = config.test == "shifted"
    usual_patterns = collections.SHIFTED_PATTERNS if shifted else collections.PATTERNS
    return collections.cases(
        sets,
        patterns=config.patterns or usual_patterns,
        seeds=config.seeds,
        train_series=config.train_series,
        test_series=config.test_series,
        shifted=shifted,
    )


def _field_cases(config: Comparison) -> Iterable[Case]:
    return tables.field(_files(config), config.patterns or tables.FIELD_PATTERNS, config.seeds)


def _recording_cases(config: Comparison) -> Iterable[Case]:
    return tables.recordings(_files(config), config.seeds)


def _published_cases(config: Comparison) -> Iterable[Case]:
    """Returns the cases of the named published benchmarks, or of them all."""
    return published.cases(
        _names(config) or list(published.PATTERNS),
        patterns=config.patterns,
        seeds=config.seeds,
        split=config.split,
        data_dir=config.data_dir,
    )


def _ett_cases(config: Comparison) -> Iterable[Case]:
    """Returns the cases on the ETT sets, with the patterns that go with the test's name."""
    usual_patterns = ett.PATTERNS if config.test == "ett" else ett.T1_PATTERNS
    return ett.cases(
        _names(config) or ett.SETS,
        patterns=config.patterns or usual_patterns,
        seeds=config.seeds,
        split=config.split,
        data_dir=config.data_dir,
    )


_MSE = "Mean squared error on the hidden cells"
_COLLECTIONS = Benchmark(
    cases=_collection_cases,
    methods=("default", "fast", "dae", "linear", "pchip", "akima", "cubic"),
    metrics={"mse": "mse"},
    caption=_MSE,
    splits=("test", "validation"),
)
_ETT = _COLLECTIONS._replace(cases=_ett_cases, methods=("default", "linear"))
TESTS = {
    "field": Benchmark(
        cases=_field_cases,
        methods=("default", "linear", "seasonal", "trees"),
        metrics={"mse": "mse_columns"},
        caption=f"{_MSE}, in column variances: the geometric mean over the columns",
    ),
    "published": Benchmark(
        cases=_published_cases,
        methods=("default", "linear"),
        metrics={"mae": "mae", "mre": "mre", "crps": "crps"},
        caption="Mean absolute error of the median on the hidden cells",
        splits=("test", "validation"),
    ),
    "collections": _COLLECTIONS,
    "shifted": _COLLECTIONS._replace(methods=("default", "linear")),
    "recordings": Benchmark(
        cases=_recording_cases,
        methods=("default", "linear", "pchip"),
        metrics={"mse": "mse_scaled"},
        caption=f"{_MSE}, in column variances",
    ),
    "ett": _ETT,
    "ett_t1": _ETT,
}


def _with_sizes(case: Case) -> Case:
    """Labels a case with its numbers of training series and scored cells, as `stored` needs."""
    cells = int(np.sum(case.hidden & ~np.isnan(np.asarray(case.truth, float))))
    sizes = {"train_series": 0 if case.train is None else len(case.train), "cells": cells}
    return case._replace(labels=case.labels | sizes)


def _with_records(results: pd.DataFrame, config: Comparison) -> tuple[pd.DataFrame, list[str]]:
    """Returns the results with any published scores added, and paragraphs to print after them."""
    if config.test == "published" and config.split == "test":
        return pd.concat([results, records.quoted(results)], ignore_index=True), [records.SOURCES]
    if not config.test.startswith("ett"):
        return results, []
    table = markdown(formatted(means(results, "mse", "dataset", "method")))
    notes = [f"The mean over the rates\n\n{table}"]
    if config.split == "test" and set(results["pattern"]) == set(ett.T1_PATTERNS):
        notes.append(records.T1_SOURCE)
    return results, notes


def run_comparison(
    config: Comparison, *, cells: Folder = None, progress: Progress = silent
) -> Report:
    """Returns a report of every method's scores on every case of a test.

    Cases that are already in the folder `cells` are not run again.
    """
    test = TESTS[config.test]
    methods = resolve(config.methods or test.methods)
    earlier = stored.read_stored(config.stored, test.error) if config.stored else None
    metrics = test.metrics | {"coverage": "coverage"}
    for name, metric in named_metrics(config.metrics).items():
        metrics.setdefault(name, metric)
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
    overview = summary(results, caption=test.caption, columns=columns, own=own)
    points = tradeoff.points(results, test.error, own)
    report = Report(
        text="\n\n".join([overview, *notes]),
        results=results,
        settings={field.name: getattr(config, field.name) for field in dataclasses.fields(config)},
        figures=tradeoff.error_against_time({config.test: points}),
        fills=scores.fills,
        latex=latex_table(results, test.error, rows=["dataset", "pattern"]),
    )
    by_set = by_case(results, test.error).groupby("dataset", sort=False).agg(geometric_mean)
    return with_ranks(report, by_set)
