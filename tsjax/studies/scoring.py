"""A study's sets and gaps as cases for the evaluator, and its autoencoders as methods."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from tsjax.imputers.autoencoder import Autoencoder
from tsjax.progress import Progress, silent
from tsjax.studies.autoencoders import Trainer
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.evaluation import Case, Scores, evaluate
from tsjax.studies.method import Method
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.scores import named_metrics
from tsjax.studies.study import Data, Study, with_gaps

COLUMNS = ["dataset", "method", "run", "mse_hidden", "mse_series", "mse_image"]


def frame(rows: Rows, *first: str) -> pd.DataFrame:
    """The columns `first`, `COLUMNS` and the study's own metrics. Times would differ on a rerun."""
    results = pd.DataFrame(rows).drop(
        columns=["study", "seconds", "cpu_seconds", "peak_gb"], errors="ignore"
    )
    return results.reindex(columns=list(dict.fromkeys([*first, *COLUMNS, *results])))


def trainer(study: Study, data: Data, cells: Folder, progress: Progress) -> Trainer:
    """Of the study's autoencoder. Its `method(name)` can be given to `score`."""
    source = data.source.train if data.source else None
    return Trainer(study.autoencoder, source, study.seeds, cells, progress)


def _cases(studies: Sequence[Study], data: Data) -> Iterator[Case]:
    for dataset in data.sets:
        for index, study in enumerate(studies):
            for run, seed in enumerate(study.seeds):
                hidden = np.isnan(with_gaps(dataset.test, study.tested, seed))
                labels = {"dataset": dataset.name, "run": run} | (
                    {"study": index} if studies[1:] else {}
                )
                yield Case(labels, dataset.train, dataset.test, hidden, seed)


def _side_by_side(
    run: Callable[..., Scores], cases: list[Case], methods: list[Method], progress: Progress
) -> Scores:
    """`run(cases, methods)`. JAX leaves a core idle as it compiles, so some run in a thread.

    JAX stays in the caller's thread, whose mesh and settings it follows.
    """
    here = [method for method in methods if not method.threaded]
    beside = [method for method in methods if method.threaded]
    if not here or not beside:
        return run(cases, methods, progress=progress)
    stopped = threading.Event()

    def until_stopped(steps: Iterable[Any], label: str) -> Iterator[Any]:
        return itertools.takewhile(lambda _: not stopped.is_set(), steps)

    pool = ThreadPoolExecutor(1)
    try:
        other = pool.submit(run, cases, beside, progress=until_stopped)
        first, second = run(cases, here, progress=progress), other.result()
    finally:
        stopped.set()
        pool.shutdown(wait=False)
    sets, names = [case.labels["dataset"] for case in cases], [method.name for method in methods]

    def place(labels: dict[str, Any]) -> tuple[int, int]:
        return sets.index(labels["dataset"]), names.index(labels["method"])

    fills = sorted(first.fills + second.fills, key=lambda fill: place(fill.labels))
    return Scores(sorted(first.rows + second.rows, key=place), fills)


def score(
    studies: Study | Sequence[Study],
    data: Data,
    methods: Iterable[Choice],
    *,
    cells: Folder = None,
    progress: Progress = silent,
) -> Scores:
    """Scores methods on a study's gaps. "dae" is its autoencoder, and "raw_dae" the dense one.

    Later studies only add their gaps, so that one fit meets all; a row's "study" is the index.
    """
    studies = [studies] if isinstance(studies, Study) else studies
    study, ours = studies[0], trainer(studies[0], data, cells, progress)
    learning = {name: getattr(ours.settings, name) for name in ("pattern", "rate", "training")}
    dense = Trainer(Autoencoder(rep="raw", **learning), ours.source, study.seeds, cells, progress)
    metrics = named_metrics(study.metrics)
    run = functools.partial(
        evaluate,
        metrics={"mse_hidden": "mse", "mse_series": "mse_series", **metrics},
        seed=study.seed,
        keep_fills=study.keep_fills,
        cells=cells,
    )
    resolved = resolve(methods, ours.method("dae"), dense.method("raw_dae"))
    cases = list(_cases(studies, data))
    if any(map(callable, metrics.values())):  # A user's own function may not bear threads.
        return run(cases, resolved, progress=progress)
    return _side_by_side(run, cases, resolved, progress)
