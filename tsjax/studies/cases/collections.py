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

Pattern = str | tuple[gaps.Pattern, float]
"""A name and a percentage, such as "point20", or a function like those of `gaps` and a rate."""


def _longer(series: np.ndarray) -> np.ndarray:
    return np.concatenate([series, series[..., -2 : series.shape[-1] // 2 : -1]], axis=-1)


SHIFTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "higher": lambda series, spread: series + 10 * spread,
    "larger": lambda series, _: series * 10,
    "smaller": lambda series, _: series / 10,
    "shorter": lambda series, _: series[..., : 2 * series.shape[-1] // 3],
    "longer": lambda series, _: _longer(series),
}
"""Ways in which test series can differ from the training series, whose spread each is given."""


def hidden_cells(shape: tuple[int, ...], kind: str, percent: int, seed: int) -> np.ndarray:
    """`percent` of each series, at random for "point" and in one run for "block"."""
    rng, time = np.random.default_rng(seed), np.arange(shape[-1])
    count = round(len(time) * percent / 100)
    if kind == "block":
        since = time - rng.integers(len(time) - count + 1, size=(*shape[:-1], 1))
        return (since >= 0) & (since < count)
    hidden = np.zeros(shape, bool)
    np.put_along_axis(hidden, rng.random(shape).argsort()[..., :count], True, axis=-1)
    return hidden


def _hidden(truth: np.ndarray, pattern: Pattern, seed: int) -> np.ndarray:
    if not isinstance(pattern, str):
        return gaps.hidden_by(pattern[0], jax.random.key(seed), truth, pattern[1])
    kinds = ["point", *gaps.PATTERNS]
    named = re.fullmatch(rf"({'|'.join(kinds)})([1-9][0-9]?)", pattern)
    if not named:
        raise InputError(
            f"Unknown pattern {pattern!r}. Write a percentage after one of {', '.join(kinds)}."
        )
    if named[1] in ("point", "block"):
        return gaps.sparing(hidden_cells(truth.shape, named[1], int(named[2]), seed), truth)
    return _hidden(truth, (gaps.PATTERNS[named[1]], int(named[2]) / 100), seed)


def _name(pattern: Pattern) -> str:
    return pattern if isinstance(pattern, str) else f"{label(pattern[0])}{100 * pattern[1]:g}"


def validation(dataset: Dataset) -> Dataset:
    """The set with a quarter of TRAIN held out, in place of TEST."""
    order = np.random.default_rng(0).permutation(len(dataset.train))
    held, kept = np.split(order, [max(len(order) // 4, 1)])
    return datasets.from_arrays(dataset.train[kept], dataset.train[held], name=dataset.name)


def cases(
    sets: Sequence[Dataset],
    patterns: Sequence[Pattern],
    seeds: Sequence[int],
    train_series: int | None,
    test_series: int,
    shifted: bool = False,
) -> Iterator[Case]:
    """Learn from TRAIN, or a random part of it; fill the first series of TEST, or their shifts."""
    for dataset in sets:
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset.train))[:train_series])
        train, truth = dataset.train[rows], dataset.test[:test_series]
        spread = float(np.nanstd(train))
        versions = {"": truth}
        if shifted:
            versions = {f" {name}": shift(truth, spread) for name, shift in SHIFTS.items()}
        for suffix, series in versions.items():
            for pattern, seed in itertools.product(patterns, seeds):
                labels = {"dataset": dataset.name, "pattern": _name(pattern) + suffix, "seed": seed}
                yield Case(labels, train, series, _hidden(series, pattern, seed), seed)
