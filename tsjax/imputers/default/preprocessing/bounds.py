"""What a channel cannot pass: zero if it was never negative, or a value that it often rests at."""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace

LEAST_SHARE, LEAST_VISITS = 0.02, 5  # For an extreme to be a bound, and not just the record so far.


class Bounds(NamedTuple):
    """`(..., channel, 1)`, in the data's units, and infinite where there is none."""

    floor: Array
    ceiling: Array


def _rests_at(series: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    rests = []
    for channel, value in zip(series.swapaxes(0, 1), extreme, strict=True):
        there = channel[~np.isnan(channel)] == value
        visits = np.count_nonzero(np.diff(there, prepend=False) & there)
        rests.append(visits >= LEAST_VISITS and there.mean() >= LEAST_SHARE)
    return np.array(rests)


def fit(series: np.ndarray) -> Bounds:
    lowest, highest = (extreme.reduce(series, axis=(0, 2)) for extreme in (np.fmin, np.fmax))
    floor = np.where(_rests_at(series, lowest), lowest, np.where(lowest < 0, -np.inf, 0))
    return Bounds(floor[:, None], np.where(_rests_at(series, highest), highest, np.inf)[:, None])


def for_series(bounds: Bounds, values: Array, observed: Array) -> Bounds:
    """A series that breaks a bound is not held to it, though it may still be held to zero."""
    xp = namespace(values)

    def passes(test: Array) -> Array:
        return (test & observed).any(axis=-1, keepdims=True)

    zero = xp.where((bounds.floor >= 0) & ~passes(values < 0), 0.0, -np.inf)
    return Bounds(
        xp.where(passes(values < bounds.floor), zero, bounds.floor),
        xp.where(passes(values > bounds.ceiling), np.inf, bounds.ceiling),
    )
