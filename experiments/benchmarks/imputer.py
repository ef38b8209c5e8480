"""How the default imputer's time grows. `experiments/compare.py` times it beside its peers."""

import functools
from collections.abc import Iterator

import numpy as np

import tsjax

from .timing import Case

BASE = (100, 1, 100)


def _fit_and_fill(shape: tuple[int, ...], fast: bool) -> np.ndarray:
    rng = np.random.default_rng(0)
    cycles = np.sin(np.arange(shape[-1]) / 3 + rng.uniform(0, 7, (2, *shape[:-1], 1)))
    train, test = cycles + rng.normal(0, 0.1, cycles.shape).cumsum(axis=-1)
    return tsjax.impute(
        tsjax.fit(train, fast=fast), np.where(rng.random(shape) < 0.2, np.nan, test)
    )


def cases(quick: bool) -> Iterator[Case]:
    """A base size of `(series, channel, time)`, then ten times as much along each axis."""
    grown = (np.array(BASE) * (1 + 9 * np.eye(3, dtype=int))).tolist()
    for fast in (True,) if quick else (False, True):
        for shape in [(4, 1, 12)] if quick else [BASE, *grown]:
            job = functools.partial(_fit_and_fill, tuple(shape), fast)
            name = "Fast fit and fill" if fast else "Default fit and fill"
            yield Case(name, " x ".join(map(str, shape)), job, {})
