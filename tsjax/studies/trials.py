"""The fixed tests on which imputers are compared: what each learns from, and what is hidden."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsjax.datasets import Dataset
from tsjax.tables.reading import read_series


class Trial(NamedTuple):
    """One data set, and its ways of hiding cells of `truth`, by pattern and seed."""

    name: str
    train: np.ndarray | None  # None for a recording, which is learned from as it is filled.
    truth: np.ndarray
    hidden: dict[tuple[str, int], np.ndarray]


def hidden_cells(shape: tuple[int, ...], pattern: str, seed: int) -> np.ndarray:
    """For "point20", 20% of each series at random; for "block20", 20% in one run."""
    named = re.fullmatch(r"(point|block)([1-9][0-9]?)", pattern)
    if not named:
        raise ValueError(f"Unknown pattern {pattern!r}. Write point or block and a percentage.")
    rng, time = np.random.default_rng(seed), np.arange(shape[-1])
    count = round(len(time) * int(named[2]) / 100)
    if named[1] == "block":
        since = time - rng.integers(len(time) - count + 1, size=(*shape[:-1], 1))
        return (since >= 0) & (since < count)
    hidden = np.zeros(shape, bool)
    np.put_along_axis(hidden, rng.random(shape).argsort()[..., :count], True, axis=-1)
    return hidden


def hidden_runs(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """A tenth of each `(channel, time)` row, in runs of log-uniform length from 1 to 48."""
    rng, hidden = np.random.default_rng(seed), np.zeros(shape, bool)
    for row in hidden:
        while 10 * np.count_nonzero(row) < len(row):
            count = min(int(49 ** rng.random()), len(row))
            row[rng.integers(len(row) - count + 1) :][:count] = True
    return hidden


def collections(
    sets: Sequence[Dataset],
    patterns: Sequence[str],
    seeds: Sequence[int],
    train_series: int | None,
    test_series: int,
) -> Iterator[Trial]:
    """Learn from TRAIN, or a random part of it; fill the first series of TEST."""
    for dataset in sets:
        if dataset.train.ndim != 2:
            raise ValueError(f"{dataset.name} has several channels, which the peers cannot take.")
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset.train))[:train_series])
        truth = dataset.test[:test_series]
        hidden = {(p, seed): hidden_cells(truth.shape, p, seed) for p in patterns for seed in seeds}
        yield Trial(dataset.name, dataset.train[rows], truth, hidden)


def _numbers(path: str | os.PathLike[str]) -> pd.DataFrame:
    return pd.DataFrame({name.casefold(): pd.Series(x) for name, x in read_series(path).items()})


def recordings(paths: Sequence[str], seeds: Sequence[int]) -> Iterator[Trial]:
    """Tables in units of each column's spread, as `(channel, time)`.

    One with the columns `value` and `truth` brings its own gaps; any other has runs hidden.
    """
    for path in paths:
        table = _numbers(path)
        if list(table.columns) == ["value", "truth"]:
            truth, hidden = table[["truth"]], {("runs", 0): table[["value"]].isna().to_numpy().T}
        else:
            truth, hidden = table, {("runs", s): hidden_runs(table.shape[::-1], s) for s in seeds}
        yield Trial(Path(path).name, None, (truth / truth.std(ddof=0)).to_numpy().T, hidden)


def ett(paths: Sequence[str], seeds: Sequence[int]) -> Iterator[Trial]:
    """The test of the deep-imputer papers: windows of 96 hours, each filled on its own."""
    for path in paths:
        values = _numbers(path).to_numpy()
        if len(values) < 14400:
            raise ValueError(f"{path} has {len(values)} rows; this test needs ETTh's 14,400.")
        values = (values - values[:8640].mean(axis=0)) / values[:8640].std(axis=0)
        train, truth = (
            np.lib.stride_tricks.sliding_window_view(rows, 96, axis=0)
            for rows in (values[:8640], values[11424:14400])
        )
        hidden = {
            (f"point{percent:g}", seed): np.random.default_rng(seed).random(truth.shape)
            < percent / 100
            for percent in (12.5, 25, 37.5, 50)
            for seed in seeds
        }
        yield Trial(Path(path).name, train, truth, hidden)
