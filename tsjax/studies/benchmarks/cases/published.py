"""The benchmarks of the papers on learned imputers, each with its own split and windows.

AQI-36 has the fixed gaps of the GRIN and CSDI papers. The rest follow TSI-Bench (Du et al., 2024).
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tsjax.datasets import published
from tsjax.errors import look_up
from tsjax.studies.evaluation import Case

_TSI_BENCH = ("point10", "point50", "point90", "runs")
PATTERNS = {
    "aqi36": ("fixed",),
    "beijing": _TSI_BENCH,
    "etth1": _TSI_BENCH,
    "physionet": ("point10",),
}
_AQI_WINDOW = 36
_AQI_MONTHS = {"test": (3, 6, 9, 12), "validation": (2, 8)}


def _windows(rows: np.ndarray, length: int) -> np.ndarray:
    """Cuts `(time, channel)` into `(window, channel, time)`, and drops the rows left over."""
    return np.lib.stride_tricks.sliding_window_view(rows, length, axis=0)[::length].copy()


def _aqi36(data_dir: str | None, split: str) -> Case:
    """Returns the case of AQI-36, in µg/m³. The months of `split` and of the test do not train."""
    complete, shown = published.aqi36(data_dir)
    train = []
    truth = []
    hidden = []
    for (_, month), gappy in shown.groupby([shown.index.year, shown.index.month]):
        if month in _AQI_MONTHS[split]:
            values = gappy.fillna(complete).to_numpy()
            missing = gappy.isna().to_numpy()
            truth.append(_windows(values, _AQI_WINDOW))
            hidden.append(_windows(missing, _AQI_WINDOW))
            if rest := len(gappy) % _AQI_WINDOW:
                # A last window overlaps the one before. In the overlap its truth keeps the gaps,
                # so that no hour is scored twice.
                last = np.concatenate([gappy.to_numpy()[-_AQI_WINDOW:-rest], values[-rest:]])
                truth.append(last.T[None])
                hidden.append(missing[-_AQI_WINDOW:].T[None])
        elif month not in _AQI_MONTHS["test"]:
            train.append(_windows(gappy.to_numpy(), _AQI_WINDOW))
    labels = {"dataset": "aqi36", "pattern": "fixed", "seed": 0}
    return Case(
        labels,
        train=np.concatenate(train),
        truth=np.concatenate(truth),
        hidden=np.concatenate(hidden),
    )


def _by_month(table: pd.DataFrame, *, ends: tuple[int, int], window: int) -> list[np.ndarray]:
    """Returns the training, validation and test windows, standardised by the training split.

    The first two splits end after `ends` calendar months.
    """
    month = table.index.year * 12 + table.index.month
    parts = np.split(table.to_numpy(), np.searchsorted(month - month[0], ends))
    mean, std = np.nanmean(parts[0], axis=0), np.nanstd(parts[0], axis=0)
    return [_windows((part - mean) / std, window) for part in parts]


def _by_stay(stays: np.ndarray) -> list[np.ndarray]:
    """Returns a random 64, 16 and 20% of the hospital stays, standardised by the first part."""
    stays = np.random.default_rng(2024).permutation(stays[~np.isnan(stays).all(axis=(1, 2))])
    parts = np.split(stays, [int(share * len(stays)) for share in (0.64, 0.8)])
    mean = np.nanmean(parts[0], axis=(0, 2))[:, None]
    std = np.nanstd(parts[0], axis=(0, 2))[:, None]
    return [(part - mean) / std for part in parts]


_SPLITS = {
    "beijing": lambda folder: _by_month(published.beijing(folder), ends=(28, 38), window=24),
    "etth1": lambda folder: _by_month(published.ett("ETTh1", folder), ends=(14, 19), window=48),
    "physionet": lambda folder: _by_stay(published.physionet(folder)),
}


def _hidden(shape: tuple[int, ...], pattern: str, seed: int) -> np.ndarray:
    """Returns a mask of random cells, or for "runs" of 3/4 of a window in 2/3 of the channels."""
    rng = np.random.default_rng(seed)
    length = shape[-1]
    if pattern != "runs":
        return rng.random(shape) < int(pattern.removeprefix("point")) / 100
    run = 3 * length // 4
    starts = rng.integers(length - run + 1, size=(*shape[:-1], 1))
    has_run = rng.random((*shape[:-1], 1)) < 2 / 3
    time = np.arange(length)
    return has_run & (time >= starts) & (time < starts + run)


def cases(
    names: Sequence[str],
    *,
    patterns: Sequence[str] | None,
    seeds: Sequence[int],
    split: str,
    data_dir: str | None,
) -> Iterator[Case]:
    """Yields each set's cases, for those of `patterns` that the papers report on it, or for all."""
    reported = {name: look_up("benchmark", name, PATTERNS) for name in map(str.casefold, names)}
    known_patterns = dict.fromkeys(itertools.chain(*reported.values()))
    for pattern in patterns or ():
        look_up("pattern", pattern, known_patterns)  # Refuses one that none of the sets has.
    for name, own_patterns in reported.items():
        wanted = [pattern for pattern in own_patterns if not patterns or pattern in patterns]
        if not wanted:
            continue
        if name == "aqi36":
            yield _aqi36(data_dir, split)
            continue
        whole, validation, test = _SPLITS[name](data_dir)
        truth = test if split == "test" else validation
        for pattern, seed in itertools.product(wanted, seeds):
            train = whole
            if name != "physionet":  # In the other sets, TSI-Bench hides training cells too.
                train = np.where(_hidden(whole.shape, pattern, seed + 1), np.nan, whole)
            labels = {"dataset": name, "pattern": pattern, "seed": seed}
            hidden = _hidden(truth.shape, pattern, seed)
            yield Case(labels, train=train, truth=truth, hidden=hidden, seed=seed)
