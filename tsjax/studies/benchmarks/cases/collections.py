"""Collections of short series: learn from a set's TRAIN split, and fill its TEST split."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from tsjax import datasets, gaps
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.studies.evaluation import Case
from tsjax.studies.names import label

PATTERNS = ("point20", "point50", "block20")
SHIFTED_PATTERNS = ("point20", "block20")

type NamedPattern = str | tuple[gaps.Pattern, float]
"""A name and a percentage, such as "point20", or a function like those of `gaps` and a rate."""


def _longer(series: np.ndarray) -> np.ndarray:
    """Returns the series with a mirror image of their second half appended."""
    return np.concatenate([series, series[..., -2 : series.shape[-1] // 2 : -1]], axis=-1)


SHIFTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "higher": lambda series, std: series + 10 * std,
    "larger": lambda series, _: series * 10,
    "smaller": lambda series, _: series / 10,
    "shorter": lambda series, _: series[..., : 2 * series.shape[-1] // 3],
    "longer": lambda series, _: _longer(series),
}
"""Changes to the test series. Each takes them, and the standard deviation of the training set."""


def hidden_cells(shape: tuple[int, ...], kind: str, percent: int, seed: int) -> np.ndarray:
    """Returns a mask of `percent` of each series: at random for "point", in one run for "block"."""
    rng = np.random.default_rng(seed)
    time = np.arange(shape[-1])
    count = round(len(time) * percent / 100)
    if kind == "block":
        starts = rng.integers(len(time) - count + 1, size=(*shape[:-1], 1))
        return (time >= starts) & (time < starts + count)
    hidden = np.zeros(shape, bool)
    np.put_along_axis(hidden, rng.random(shape).argsort()[..., :count], True, axis=-1)
    return hidden


def _hidden(truth: np.ndarray, pattern: NamedPattern, seed: int) -> np.ndarray:
    """Returns the mask of the cells of `truth` that a pattern hides."""
    if not isinstance(pattern, str):
        return gaps.hidden_by(pattern[0], jax.random.key(seed), truth, pattern[1])
    kinds = ["point", *gaps.PATTERNS]
    named = re.fullmatch(rf"({'|'.join(kinds)})([1-9][0-9]?)", pattern)
    if not named:
        raise InputError(
            f"Unknown pattern {pattern!r}. Write a percentage after one of {', '.join(kinds)}."
        )
    kind = named[1]
    percent = int(named[2])
    if kind in ("point", "block"):
        return gaps.sparing(hidden_cells(truth.shape, kind, percent, seed), truth)
    return _hidden(truth, (gaps.PATTERNS[kind], percent / 100), seed)


def _name(pattern: NamedPattern) -> str:
    """Returns a pattern's name in the results, such as "point20"."""
    return pattern if isinstance(pattern, str) else f"{label(pattern[0])}{100 * pattern[1]:g}"


def validation_split(dataset: Dataset) -> Dataset:
    """Returns the set with a quarter of TRAIN held out, which takes the place of TEST."""
    order = np.random.default_rng(0).permutation(len(dataset.train))
    held, kept = np.split(order, [max(len(order) // 4, 1)])
    return datasets.from_arrays(dataset.train[kept], dataset.train[held], name=dataset.name)


def cases(
    sets: Sequence[Dataset],
    *,
    patterns: Sequence[NamedPattern],
    seeds: Sequence[int],
    train_series: int | None,
    test_series: int,
    shifted: bool = False,
) -> Iterator[Case]:
    """Yields a case for each set, pattern and seed, and if `shifted` for each of `SHIFTS` too.

    A method learns from `train_series` random series of TRAIN, or from all if that is None. It
    fills the first `test_series` of TEST.
    """
    for dataset in sets:
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset.train))[:train_series])
        train = dataset.train[rows]
        truth = dataset.test[:test_series]
        std = float(np.nanstd(train))
        versions = {"": truth}
        if shifted:
            versions = {f" {name}": shift(truth, std) for name, shift in SHIFTS.items()}
        for suffix, series in versions.items():
            for pattern, seed in itertools.product(patterns, seeds):
                labels = {"dataset": dataset.name, "pattern": _name(pattern) + suffix, "seed": seed}
                hidden = _hidden(series, pattern, seed)
                yield Case(labels, train=train, truth=series, hidden=hidden, seed=seed)
