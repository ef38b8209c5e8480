"""Peers that see one channel of one series at a time, and learn nothing but its mean."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tsjax.studies.method import Filler

type FitFunction = Callable[[Any, int], Filler]
"""Takes the training data and a seed, and returns the function that fills."""


def series_rows(table: pd.DataFrame) -> Iterator[np.ndarray]:
    """Yields the row numbers of each series in a table whose index is any ids, then the time."""
    if ids := list(range(table.index.nlevels - 1)):
        yield from table.groupby(level=ids, sort=False).indices.values()
    else:
        yield np.arange(len(table))


def channel_means(train: np.ndarray) -> np.ndarray:
    """Returns each channel's mean, or 0 if it is empty, shaped to broadcast against a series."""
    seen = np.maximum(np.sum(~np.isnan(train), axis=(0, -1)), 1)
    return (np.nansum(train, axis=(0, -1)) / seen)[..., None]


def _row_by_row(fill_rows: Callable[[np.ndarray], np.ndarray]) -> FitFunction:
    """Returns a method that applies `fill_rows` to `(..., time)` arrays and to a table's columns.

    What that leaves empty gets the mean of its channel in the training data.
    """

    def fill_table(table: pd.DataFrame) -> pd.DataFrame:
        values = table.to_numpy(float, copy=True)
        for rows in series_rows(table):
            values[rows] = fill_rows(values[rows].T).T
        return pd.DataFrame(values, table.index, table.columns).fillna(table.mean())

    def fill_series(means: np.ndarray, gappy: np.ndarray) -> np.ndarray:
        filled = fill_rows(gappy)
        return np.where(np.isnan(filled), means, filled)

    def fit(train: Any, seed: int) -> Filler:
        if isinstance(train, pd.DataFrame):
            return fill_table
        return functools.partial(fill_series, channel_means(train))

    return fit


def line(times: np.ndarray, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the linear interpolant of the points, to be called as SciPy's interpolators are."""
    return lambda wanted: np.interp(wanted, times, values)


def from_curve(curve: Callable[..., Any]) -> FitFunction:
    """Returns a method that fills from `curve(times, values)` through the observed points.

    Before the first point and after the last, it repeats that point's value.
    """

    def fill_one(series: np.ndarray) -> np.ndarray:
        seen = np.flatnonzero(~np.isnan(series))
        if len(seen) < 2:
            return np.full_like(series, np.fmin.reduce(series))  # The one value, or NaN.
        return curve(seen, series[seen])(np.arange(len(series)).clip(seen[0], seen[-1]))

    return _row_by_row(lambda gappy: np.apply_along_axis(fill_one, -1, gappy))


def from_baseline(baseline: Callable[[Any], Any]) -> FitFunction:
    """Returns a method for one of `tsjax.imputers.baselines`.

    Those compute in float32, so each series' minimum is subtracted first to keep its precision.
    """

    def fill_rows(gappy: np.ndarray) -> np.ndarray:
        minimum = np.nan_to_num(np.fmin.reduce(gappy, axis=-1, keepdims=True))
        return minimum + np.asarray(baseline(gappy - minimum))

    return _row_by_row(fill_rows)
