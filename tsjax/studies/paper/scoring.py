"""Hiding cells in a study's TEST splits, and scoring each method's fill of them."""

import functools
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import pandas as pd

from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.data import Data, with_gaps
from tsjax.studies.evaluation import Case, Scores, evaluate
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.scores import named_metrics
from tsjax.studies.study import Study

COLUMNS = ["dataset", "method", "run", "mse_hidden", "mse_series", "mse_image"]


def results_table(rows: Rows, *first: str) -> pd.DataFrame:
    """Returns the rows with the columns `first`, then `COLUMNS`, then the study's own metrics.

    Times and memory are left out, so that a second run gives the same table.
    """
    unwanted = ["study", "seconds", "cpu_seconds", "peak_gb"]
    results = pd.DataFrame(rows).drop(columns=unwanted, errors="ignore")
    return results.reindex(columns=list(dict.fromkeys([*first, *COLUMNS, *results])))


def make_cases(studies: Sequence[Study], data: Data) -> Iterator[Case]:
    """Yields each set's TEST split with the gaps of each run of each study."""
    for dataset, (index, study) in itertools.product(data.sets, enumerate(studies)):
        for run, seed in enumerate(study.seeds):
            hidden = np.isnan(with_gaps(dataset.test, study.tested, seed))
            labels = {"dataset": dataset.name, "run": run}
            if len(studies) > 1:
                labels["study"] = index
            yield Case(labels, dataset.train, dataset.test, hidden, seed)


class Scorer:
    """Scores methods on the same gaps. In a `with` block, it may start on some of them early.

    Args:
        data: The sets.
        *studies: The first gives the metrics. Others only add their gaps, so that one fit meets
            them all, and a row's "study" is then the index.
        early: Methods that `score` will be asked for. Those that can run in a thread start at once,
            as JAX leaves a core idle while it compiles and trains.
        cells: A folder that keeps finished scores.
    """

    def __init__(
        self, data: Data, *studies: Study, early: Iterable[Choice] = (), cells: Folder = None
    ) -> None:
        study, metrics = studies[0], named_metrics(studies[0].metrics)
        self._sets = [dataset.name for dataset in data.sets]
        self._evaluate = functools.partial(
            evaluate,
            list(make_cases(studies, data)),
            metrics={"mse_hidden": "mse", "mse_series": "mse_series", **metrics},
            seed=study.seed,
            keep_fills=study.keep_fills,
            cells=cells,
        )
        thread_safe = not any(map(callable, metrics.values()))  # A user's metric may not be.
        self._early = [method for method in resolve(early) if method.threaded and thread_safe]
        self._started: dict[str, Future[Scores]] = {}
        self._pool, self._stopped = ThreadPoolExecutor(1), threading.Event()

    def __enter__(self) -> Self:
        for method in self._early:
            job = functools.partial(self._evaluate, [method], progress=self._until_stopped)
            self._started[method.name] = self._pool.submit(job)
        return self

    def __exit__(self, *error: Any) -> None:
        self._stopped.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _until_stopped(self, steps: Iterable[Any], label: str) -> Iterator[Any]:
        return itertools.takewhile(lambda _: not self._stopped.is_set(), steps)

    def score(self, choices: Iterable[Choice], progress: Progress = silent) -> Scores:
        """Fills the gaps with each method, and returns a row for each set, method and run."""
        methods = resolve(choices)
        names = [method.name for method in methods]
        remaining = [method for method in methods if method.name not in self._started]
        parts = [self._evaluate(remaining, progress=progress)]
        parts += [self._started[name].result() for name in names if name in self._started]

        def place(labels: dict[str, Any]) -> tuple[int, int]:
            return self._sets.index(labels["dataset"]), names.index(labels["method"])

        rows = [row for part in parts for row in part.rows]
        fills = [fill for part in parts for fill in part.fills]
        return Scores(sorted(rows, key=place), sorted(fills, key=lambda fill: place(fill.labels)))
