"""The ETT test of the Time-Series-Library: windows of 96 hours, each filled on its own."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tsjax.datasets import published
from tsjax.errors import InputError
from tsjax.studies.benchmarks.cases.tables import read_numbers
from tsjax.studies.evaluation import Case

SETS = ("ETTh1", "ETTh2")
PATTERNS = ("point12.5", "point25", "point37.5", "point50")
T1_PATTERNS = ("point10", "point30", "point50", "point70")
_WINDOW = 96  # In hours.
_MONTH = 30 * 24
# As in that library, the later splits start one window early.
_HOURS = {
    "train": slice(12 * _MONTH),
    "validation": slice(12 * _MONTH - _WINDOW, 16 * _MONTH),
    "test": slice(16 * _MONTH - _WINDOW, 20 * _MONTH),
}


def _rate(pattern: str) -> float:
    """Returns the share of cells that a pattern hides, such as 0.125 for "point12.5"."""
    if not (named := re.fullmatch(r"point([1-9]\d?(\.\d+)?)", pattern)):
        raise InputError(f"The ETT test has no pattern {pattern!r}. Write one like point25.")
    return float(named[1]) / 100


def cases(
    paths: Sequence[str],
    *,
    patterns: Sequence[str],
    seeds: Sequence[int],
    split: str,
    data_dir: str | None,
) -> Iterator[Case]:
    """Yields a case for each file, pattern and seed. A name in `SETS` may stand for a path.

    The series are all the windows of the split, standardised by the training year's statistics.
    """
    for path in paths:
        table = published.ett(path, data_dir) if path in SETS else read_numbers(path)
        values = table.to_numpy()
        if len(values) < 20 * _MONTH:
            raise InputError(f"{path} has {len(values)} rows; this test needs ETTh's 14,400.")
        first_year = values[_HOURS["train"]]
        values = (values - np.nanmean(first_year, axis=0)) / np.nanstd(first_year, axis=0)
        train, truth = (
            np.lib.stride_tricks.sliding_window_view(values[_HOURS[part]], _WINDOW, axis=0)
            for part in ("train", split)
        )
        for pattern in patterns:
            for seed in seeds:
                chance = np.random.default_rng(seed).random(truth.shape)
                hidden = np.asarray(chance < _rate(pattern))
                labels = {"dataset": Path(path).name, "pattern": pattern, "seed": seed}
                yield Case(labels, train=train, truth=truth, hidden=hidden, seed=seed)
