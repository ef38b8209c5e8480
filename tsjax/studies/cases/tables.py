"""Tables: one file with gaps is all that an imputer gets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tsjax.studies.evaluation import Case
from tsjax.tables.reading import read_series


def hidden_runs(shape: tuple[int, int], longest: int, seed: int) -> np.ndarray:
    """A tenth of each column of `(time, column)`, in runs of log-uniform length up to `longest`."""
    rng, hidden = np.random.default_rng(seed), np.zeros(shape[::-1], bool)
    for column in hidden:
        while 10 * np.count_nonzero(column) < len(column):
            count = min(int((longest + 1) ** rng.random()), len(column))
            column[rng.integers(len(column) - count + 1) :][:count] = True
    return hidden.T


def read_numbers(path: str | Path) -> pd.DataFrame:
    """A file's measured columns, on even steps and without their times."""
    return pd.DataFrame({name.casefold(): pd.Series(x) for name, x in read_series(path).items()})


def recordings(paths: Sequence[str | Path], seeds: Sequence[int]) -> Iterator[Case]:
    """A file of the columns `value` and `truth` brings its own gaps; any other has runs hidden."""
    for path in paths:
        table = read_numbers(path)
        if list(table.columns) == ["value", "truth"]:
            table, masks = table[["truth"]], {0: table[["value"]].isna().to_numpy()}
        else:
            masks = {seed: hidden_runs(table.shape, 48, seed) for seed in seeds}
        for seed, hidden in masks.items():
            labels = {"dataset": Path(path).name, "pattern": "runs", "seed": seed}
            yield Case(labels, None, table, hidden, seed)
