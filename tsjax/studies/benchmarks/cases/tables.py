"""The tests on tables, in which an imputer gets one file with gaps and no training set."""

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
_LONGEST_RUN = 48  # In rows.
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S")


def csv_files(names: Sequence[str]) -> list[Path]:
    """Returns the named files, and the CSV files in the named folders."""
    files = []
    for path in map(Path, names):
        files += sorted(path.glob("*.csv")) or [path]
    return files


def hidden_runs(shape: tuple[int, int], longest: int, seed: int) -> np.ndarray:
    """Returns a `(time, column)` mask that hides a tenth of each column in runs.

    The lengths of the runs are log-uniform, up to `longest`.
    """
    rng = np.random.default_rng(seed)
    hidden = np.zeros(shape[::-1], bool)
    for column in hidden:
        while 10 * np.count_nonzero(column) < len(column):
            count = min(int((longest + 1) ** rng.random()), len(column))
            start = rng.integers(len(column) - count + 1)
            column[start : start + count] = True
    return hidden.T


def read_numbers(path: str | Path) -> pd.DataFrame:
    """Returns a file's numeric columns on a regular grid of time, without the times themselves."""
    return pd.DataFrame({name.casefold(): pd.Series(x) for name, x in read_series(path).items()})


def recordings(paths: Sequence[str | Path], seeds: Sequence[int]) -> Iterator[Case]:
    """Yields a case for each file and seed, with runs of up to 48 rows hidden.

    A file whose columns are `value` and `truth` gives one case, with the gaps that `value` has.
    """
    for path in paths:
        table = read_numbers(path)
        if list(table.columns) == ["value", "truth"]:
            masks = {0: table[["value"]].isna().to_numpy()}
            table = table[["truth"]]
        else:
            masks = {seed: hidden_runs(table.shape, _LONGEST_RUN, seed) for seed in seeds}
        for seed, hidden in masks.items():
            labels = {"dataset": Path(path).name, "pattern": "runs", "seed": seed}
            yield Case(labels, train=None, truth=table, hidden=hidden, seed=seed)


def _possible_dates(cells: pd.Series) -> list[pd.Series]:
    """Returns the cells as dates, once for each distinct way in which they can all be read."""
    with contextlib.suppress(ValueError):
        return [pd.to_datetime(cells, format="ISO8601")]
    candidates: list[pd.Series] = []
    for date_format, time_format in itertools.product(
        date_formats(cells.to_numpy(object)), _TIME_FORMATS
    ):
        dates = pd.to_datetime(cells, format=date_format + time_format, errors="coerce")
        if dates.notna().all() and not any(map(dates.equals, candidates)):
            candidates.append(dates)
    return candidates


def read_dated(path: str | Path) -> pd.DataFrame:
    """Returns a file's numbers, indexed by the text columns before them: any ids, then the time."""
    table = read_frame(path).replace([np.inf, -np.inf, ""], np.nan).dropna(axis=1, how="all")
    numbers = list(table.select_dtypes("number"))
    keys = list(itertools.takewhile(lambda name: name not in numbers, table))
    table = table.dropna(subset=keys[-1:])
    candidates = _possible_dates(table[keys[-1]]) if keys and numbers else []
    if len(candidates) != 1:
        fault = (
            "may have the day or the month first"
            if candidates
            else "has no dates before its numbers"
        )
        raise InputError(
            f"{path} {fault}. Give it any ids, then dates like 2024-01-31 13:00, then numbers, "
            "or use --test=recordings."
        )
    return table.assign(**{keys[-1]: candidates[0]}).set_index(keys)[numbers]


def field(
    paths: Sequence[str | Path], patterns: Sequence[str], seeds: Sequence[int]
) -> Iterator[Case]:
    """Yields a case for each file, pattern and seed, on the file's last 12,000 rows.

    "runs" hides a tenth of each column in runs of up to 48 rows, as when one sensor fails.
    "outages" hides a tenth of the rows, in runs of up to 2% of a series, as when the logger does.
    """
    for path in paths:
        name = Path(path).name.split(".")[0]
        table = read_dated(path).tail(_FIELD_ROWS)
        length = len(table) // len(list(series_rows(table)))
        # The shape of each pattern's mask, and its longest run.
        layouts = {
            "runs": (table.shape, max(min(_LONGEST_RUN, length // 8), 1)),
            "outages": ((len(table), 1), max(length // 50, 3)),
        }
        for pattern in patterns:
            shape, longest = look_up("pattern", pattern, layouts)
            for seed in seeds:
                hidden = hidden_runs(shape, longest, seed) & table.notna().to_numpy()
                labels = {"dataset": name, "pattern": pattern, "seed": seed}
                yield Case(labels, train=None, truth=table, hidden=hidden, seed=seed)
