"""Chronos-2 (Ansari et al., 2025), a pretrained forecaster, used from both sides of each gap.

Its weights, about 480 MB, come from Hugging Face when this peer first runs, and at no other time.
"""

import collections
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from tsjax.studies.benchmarks.peers.extras import import_extra
from tsjax.studies.benchmarks.peers.interpolators import series_rows

MODEL = "amazon/chronos-2"
CONTEXT = 1024  # The rows that the model sees on each side of a gap.
_PATCH = 16  # The model forecasts this many rows at a time.


class _Forecast(NamedTuple):
    """One gap, seen from one side. From the later side, the row numbers run backwards."""

    past: np.ndarray  # The rows that the model is shown.
    gap: np.ndarray  # The rows that it forecasts.
    targets: tuple[int, ...]  # The columns that it forecasts.


@functools.cache
def _pipeline() -> Any:
    """Returns the pretrained model, which is loaded once."""
    return import_extra("chronos", "chronos").Chronos2Pipeline.from_pretrained(MODEL)


def _forecasts_needed(table: pd.DataFrame) -> Iterator[_Forecast]:
    """Yields two forecasts for each gap: one forwards in time, and one backwards.

    An outage is forecast for all columns at once, and any other gap for its own column.
    """
    for rows in series_rows(table):
        missing = table.iloc[rows].isna().to_numpy()
        outage = missing.all(axis=1)
        columns = range(table.shape[1])
        gaps = {(column,): missing[:, column] & ~outage for column in columns}
        for targets, cells in (gaps | {tuple(columns): outage}).items():
            for (span,) in ndimage.find_objects(ndimage.label(cells)[0]):
                before, after = rows[: span.start][-CONTEXT:], rows[span.stop :][:CONTEXT]
                yield _Forecast(past=before, gap=rows[span], targets=targets)
                yield _Forecast(past=after[::-1], gap=rows[span][::-1], targets=targets)


def _input(values: np.ndarray, task: _Forecast, horizon: int) -> dict[str, Any]:
    """Returns the model's input. The other columns are covariates, known inside the gap too."""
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


def _mixed_forecasts(table: pd.DataFrame) -> np.ndarray:
    """Returns `(time, column)` with each gap's two forecasts averaged by inverse variance.

    They are clipped to each column's range. A cell with no forecast is NaN.
    """
    values = table.to_numpy(np.float32)
    batches = collections.defaultdict(list)
    for task in _forecasts_needed(table):
        if len(task.past):
            horizon = math.ceil(len(task.gap) / _PATCH) * _PATCH
            batches[task.targets, horizon].append(task)
    min_variance = 1e-8 * table.var().fillna(0).to_numpy() + 1e-30
    weighted, precision = np.zeros((2, *values.shape))
    for (targets, horizon), tasks in batches.items():
        inputs = [_input(values, task, horizon) for task in tasks]
        outputs = _pipeline().predict(inputs, horizon, batch_size=32)
        for task, output in zip(tasks, outputs, strict=True):
            # Without its 1% and 99% quantiles, the levels are evenly spaced.
            quantiles = output.double().numpy()[:, 1:-1, : len(task.gap)]
            cells = task.gap[:, None], list(targets)
            seen = ~np.isnan(values[task.past][:, list(targets)]).all(axis=0)
            weight = seen / (quantiles.var(axis=1).T + min_variance[list(targets)])
            weighted[cells] += weight * quantiles.mean(axis=1).T
            precision[cells] += weight
    precision[precision == 0] = np.nan
    return np.clip(weighted / precision, table.min().to_numpy(), table.max().to_numpy())


def fill(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the filled table. A cell with nothing to forecast from gets its column's mean."""
    return table.mask(table.isna(), _mixed_forecasts(table)).fillna(table.mean())
