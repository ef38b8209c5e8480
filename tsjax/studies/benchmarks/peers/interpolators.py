"""Peers that see one channel of one series at a time, and learn nothing but its mean."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tsjax.studies.method import Filler

Fit = Callable[[Any, int], Filler]


def series_rows(table: pd.DataFrame) -> Iterator[np.ndarray]:
    """The row numbers of each series of a table whose index is the time, after any ids."""
    if ids := list(range(table.index.nlevels - 1)):
        yield from table.groupby(level=ids, sort=False).indices.values()
    else:
        yield np.arange(len(table))


def channel_means(train: np.ndarray) -> np.ndarray:
    """Shaped to broadcast against one series, and 0 for a channel that was never seen."""
    seen = np.maximum(np.sum(~np.isnan(train), axis=(0, -1)), 1)
    return (np.nansum(train, axis=(0, -1)) / seen)[..., None]


def _method(fill_rows: Callable[[np.ndarray], np.ndarray]) -> Fit:
    """Makes a method of a function on `(..., time)`. An empty row gets the training mean."""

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
    """Straight lines, in the form of SciPy's interpolators."""
    return lambda wanted: np.interp(wanted, times, values)


def through(curve: Callable[..., Any]) -> Fit:
    """A curve through the observed values, held level beyond the first and the last."""

    def fill_one(series: np.ndarray) -> np.ndarray:
        seen = np.flatnonzero(~np.isnan(series))
        if len(seen) < 2:
            return np.full_like(series, np.fmin.reduce(series))
        return curve(seen, series[seen])(np.arange(len(series)).clip(seen[0], seen[-1]))

    return _method(lambda gappy: np.apply_along_axis(fill_one, -1, gappy))


def in_float32(baseline: Callable[[Any], Any]) -> Fit:
    """One of `tsjax.imputers.baselines`, on series without the level that would swamp float32."""

    def fill_rows(gappy: np.ndarray) -> np.ndarray:
        level = np.nan_to_num(np.fmin.reduce(gappy, axis=-1, keepdims=True))
        return level + np.asarray(baseline(gappy - level))

    return _method(fill_rows)
