"""The benchmarks of the papers on learned imputers, each with its own split and windows.

AQI-36 has the fixed gaps of the GRIN and CSDI papers. The rest follow TSI-Bench (Du et al., 2024).
"""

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
    """`(time, channel)` as `(window, channel, time)`, without the rows left over."""
    return np.lib.stride_tricks.sliding_window_view(rows, length, axis=0)[::length].copy()


def _aqi36(data_dir: str | None, split: str) -> Case:
    """In µg/m³. The validation months are taken out of the training months."""
    ground, shown = published.aqi36(data_dir)
    train, truth, hidden = [], [], []
    for (_, month), gappy in shown.groupby([shown.index.year, shown.index.month]):
        if month in _AQI_MONTHS[split]:
            values, rest = gappy.fillna(ground).to_numpy(), len(gappy) % _AQI_WINDOW
            truth.append(_windows(values, _AQI_WINDOW))
            hidden.append(_windows(gappy.isna().to_numpy(), _AQI_WINDOW))
            if rest:  # A last window overlaps the one before, and scores only its new hours.
                last = np.concatenate([gappy.to_numpy()[-_AQI_WINDOW:-rest], values[-rest:]])
                truth.append(last.T[None])
                hidden.append(gappy.isna().to_numpy()[-_AQI_WINDOW:].T[None])
        elif month not in _AQI_MONTHS["test"]:
            train.append(_windows(gappy.to_numpy(), _AQI_WINDOW))
    labels = {"dataset": "aqi36", "pattern": "fixed", "seed": 0}
    return Case(labels, np.concatenate(train), np.concatenate(truth), np.concatenate(hidden))


def _by_month(table: pd.DataFrame, ends: tuple[int, int], window: int) -> list[np.ndarray]:
    """The three splits, which end after so many calendar months, on the first one's scale."""
    month = table.index.year * 12 + table.index.month
    parts = np.split(table.to_numpy(), np.searchsorted(month - month[0], ends))
    mean, spread = np.nanmean(parts[0], axis=0), np.nanstd(parts[0], axis=0)
    return [_windows((part - mean) / spread, window) for part in parts]


def _by_stay(stays: np.ndarray) -> list[np.ndarray]:
    stays = np.random.default_rng(2024).permutation(stays[~np.isnan(stays).all(axis=(1, 2))])
    parts = np.split(stays, [int(share * len(stays)) for share in (0.64, 0.8)])
    mean, spread = (f(parts[0], axis=(0, 2))[:, None] for f in (np.nanmean, np.nanstd))
    return [(part - mean) / spread for part in parts]


_SPLITS = {
    "beijing": lambda folder: _by_month(published.beijing(folder), (28, 38), 24),
    "etth1": lambda folder: _by_month(published.ett("ETTh1", folder), (14, 19), 48),
    "physionet": lambda folder: _by_stay(published.physionet(folder)),
}


def _hidden(shape: tuple[int, ...], pattern: str, seed: int) -> np.ndarray:
    """Cells at random or, for "runs", three quarters of a window in two channels of three."""
    rng, length = np.random.default_rng(seed), shape[-1]
    if pattern != "runs":
        return rng.random(shape) < int(pattern.removeprefix("point")) / 100
    run = 3 * length // 4
    since = np.arange(length) - rng.integers(length - run + 1, size=(*shape[:-1], 1))
    return (since >= 0) & (since < run) & (rng.random((*shape[:-1], 1)) < 2 / 3)


def cases(
    names: Sequence[str],
    patterns: Sequence[str] | None,
    seeds: Sequence[int],
    split: str,
    data_dir: str | None,
) -> Iterator[Case]:
    """Each set meets those of `patterns` that the papers report for it."""
    known = {name: look_up("benchmark", name, PATTERNS) for name in map(str.casefold, names)}
    for pattern in patterns or ():
        look_up("pattern", pattern, dict.fromkeys(one for own in known.values() for one in own))
    for name, own in known.items():
        wanted = [pattern for pattern in own if pattern in (patterns or own)]
        if wanted and name == "aqi36":
            yield _aqi36(data_dir, split)
        elif wanted:
            whole, validation, test = _SPLITS[name](data_dir)
            truth = test if split == "test" else validation
            for pattern in wanted:
                for seed in seeds:
                    train = whole
                    if name != "physionet":  # TSI-Bench hides cells of their training splits too.
                        train = np.where(_hidden(whole.shape, pattern, seed + 1), np.nan, whole)
                    labels = {"dataset": name, "pattern": pattern, "seed": seed}
                    yield Case(labels, train, truth, _hidden(truth.shape, pattern, seed), seed)
