"""Chronos-2 (Ansari et al., 2025), a pretrained forecaster, used from both sides of each gap.

Its weights, about 480 MB, come from Hugging Face when this peer first runs, and at no other time.
"""

import collections
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from tsjax.studies.benchmarks.peers.extras import need
from tsjax.studies.benchmarks.peers.interpolators import series_rows

MODEL = "amazon/chronos-2"
CONTEXT = 1024  # Rows on each side.
_PATCH = 16  # It forecasts this many rows for the price of one.


class _Task(NamedTuple):
    """One gap from one side, as row numbers in the order in which the model meets them."""

    past: np.ndarray
    gap: np.ndarray
    targets: tuple[int, ...]


@functools.cache
def _pipeline() -> Any:
    return need("chronos", "chronos").Chronos2Pipeline.from_pretrained(MODEL)


def _tasks(table: pd.DataFrame, wanted: np.ndarray) -> Iterator[_Task]:
    """An outage is forecast for all columns at once, and any other gap for its own column."""
    for rows in series_rows(table):
        missing = table.iloc[rows].isna().to_numpy()
        outage, columns = missing.all(axis=1), range(table.shape[1])
        gaps = {(column,): missing[:, column] & ~outage for column in columns}
        for targets, cells in (gaps | {tuple(columns): outage}).items():
            for (span,) in ndimage.find_objects(ndimage.label(cells)[0]):
                if wanted[np.ix_(rows[span], targets)].any():
                    yield _Task(rows[: span.start][-CONTEXT:], rows[span], targets)
                    yield _Task(rows[span.stop :][:CONTEXT][::-1], rows[span][::-1], targets)


def _input(values: np.ndarray, task: _Task, horizon: int) -> dict[str, Any]:
    """The other columns are covariates, known inside the gap too."""
    past = values[task.past].T
    future = np.pad(
        values[task.gap].T, [(0, 0), (0, horizon - len(task.gap))], constant_values=np.nan
    )
    others = [column for column in range(len(past)) if column not in task.targets]
    return {
        "target": past[list(task.targets)],
        "past_covariates": {str(column): past[column] for column in others},
        "future_covariates": {str(column): future[column] for column in others},
    }


def forecast(table: pd.DataFrame, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance, as `(time, column)`, of each gap that has a cell of `wanted`.

    The two sides' forecasts are mixed by inverse variance. All other cells are NaN.
    """
    values, batches = table.to_numpy(np.float32), collections.defaultdict(list)
    for task in _tasks(table, wanted):
        if len(task.past):
            batches[task.targets, -(-len(task.gap) // _PATCH) * _PATCH].append(task)
    floor = 1e-8 * table.var().fillna(0).to_numpy() + 1e-30
    weighted, precision = np.zeros((2, *values.shape))
    for (targets, horizon), tasks in batches.items():
        inputs = [_input(values, task, horizon) for task in tasks]
        outputs = _pipeline().predict(inputs, horizon, batch_size=32)
        for task, output in zip(tasks, outputs, strict=True):
            # Without its 1% and 99% quantiles, the levels are evenly spaced.
            quantiles = output.double().numpy()[:, 1:-1, : len(task.gap)]
            cells = task.gap[:, None], list(targets)
            seen = ~np.isnan(values[task.past][:, list(targets)]).all(axis=0)
            weight = seen / (quantiles.var(axis=1).T + floor[list(targets)])
            weighted[cells] += weight * quantiles.mean(axis=1).T
            precision[cells] += weight
    precision[precision == 0] = np.nan
    return np.clip(
        weighted / precision, table.min().to_numpy(), table.max().to_numpy()
    ), 1 / precision


def fill(table: pd.DataFrame) -> pd.DataFrame:
    """A cell with nothing to forecast from gets its column's mean."""
    mean, _ = forecast(table, table.isna().to_numpy())
    return table.mask(table.isna(), mean).fillna(table.mean())
