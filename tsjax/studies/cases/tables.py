"""Tables: one file with gaps is all that an imputer gets."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tsjax.errors import InputError, look_up
from tsjax.studies.benchmarks.peers.interpolators import series_rows
from tsjax.studies.evaluation import Case
from tsjax.tables.formats.arrays import read_frame, read_series
from tsjax.tables.time.dates import date_formats

FIELD_PATTERNS = ("runs", "outages")
_FIELD_ROWS = 12_000
_CLOCKS = ("", " %H:%M", " %H:%M:%S")


def csv_files(names: Sequence[str]) -> list[Path]:
    """The named files, and the CSV files in the named folders."""
    return [one for path in map(Path, names) for one in sorted(path.glob("*.csv")) or [path]]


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


def _readings(cells: pd.Series) -> list[pd.Series]:
    """Each distinct way to read all the cells as dates."""
    with contextlib.suppress(ValueError):
        return [pd.to_datetime(cells, format="ISO8601")]
    readings: list[pd.Series] = []
    for day, clock in itertools.product(date_formats(cells.to_numpy(object)), _CLOCKS):
        dates = pd.to_datetime(cells, format=day + clock, errors="coerce")
        if dates.notna().all() and not any(map(dates.equals, readings)):
            readings.append(dates)
    return readings


def read_dated(path: str | Path) -> pd.DataFrame:
    """A file's numbers, indexed by the columns of text before them: any ids, and then the time."""
    table = read_frame(path).replace([np.inf, -np.inf, ""], np.nan).dropna(axis=1, how="all")
    numbers = list(table.select_dtypes("number"))
    keys = list(itertools.takewhile(lambda name: name not in numbers, table))
    table = table.dropna(subset=keys[-1:])
    readings = _readings(table[keys[-1]]) if keys and numbers else []
    if len(readings) != 1:
        fault = (
            "may have the day or the month first" if readings else "has no dates before its numbers"
        )
        raise InputError(
            f"{path} {fault}. Give it any ids, then dates like 2024-01-31 13:00, then numbers, "
            "or use --test=recordings."
        )
    return table.assign(**{keys[-1]: readings[0]}).set_index(keys)[numbers]


def field(
    paths: Sequence[str | Path], patterns: Sequence[str], seeds: Sequence[int]
) -> Iterator[Case]:
    """The last 12,000 rows of each file, with their dates.

    "runs" hides a tenth of each column in runs of up to 48 rows, as when one sensor fails.
    "outages" hides a tenth of the rows, in runs of up to 2% of a series, as when the logger does.
    """
    for path in paths:
        table = read_dated(path).tail(_FIELD_ROWS)
        length = len(table) // len(list(series_rows(table)))
        layouts = {
            "runs": (table.shape, max(min(48, length // 8), 1)),
            "outages": ((len(table), 1), max(length // 50, 3)),
        }
        for pattern in patterns:
            shape, longest = look_up("pattern", pattern, layouts)
            for seed in seeds:
                hidden = hidden_runs(shape, longest, seed) & table.notna().to_numpy()
                labels = {
                    "dataset": Path(path).name.split(".")[0],
                    "pattern": pattern,
                    "seed": seed,
                }
                yield Case(labels, None, table, hidden, seed)
