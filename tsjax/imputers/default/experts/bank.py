"""The candidate windows that the recurrence experts search: training windows, and variations."""

import numpy as np

from tsjax._arrays import Array, in_chunks, namespace

Bank = dict[str, Array]
"""For each candidate: its `series`, the time of its `middle`, its `stretch` (negative runs
backwards), and whether the series `wraps` round, as an outline does, or is held at its ends."""


def of_whole_series(rng: np.random.Generator, count: int, length: int, size: int) -> Bank:
    """Each series as it is, then shifted, stretched, rotated or mirrored copies."""
    shifts, stretches = rng.normal(size=(2, size)) * rng.random((2, size)) ** 2
    wraps, rotated, mirrored = rng.random((3, size)) < np.array([[0.5], [0.5], [0.25]])
    shifts = np.where(wraps & rotated, rng.uniform(-0.5, 0.5, size), 0.15 * shifts) * length
    stretches = np.where(mirrored, -1, 1) * np.exp(0.2 * stretches)
    varied = np.arange(size) >= count
    return _bank(
        np.resize(rng.permutation(count), size),
        (length - 1) / 2 + shifts * varied,
        np.where(varied, stretches, 1),
        wraps,
    )


def of_windows(rng: np.random.Generator, count: int, length: int, width: int, size: int) -> Bank:
    """Windows at every offset, or a sample of them, then slightly stretched copies."""
    offsets = length - width + 1
    plain = min(count * offsets, size)
    places = np.resize(rng.choice(count * offsets, plain, replace=False), size)
    shifts, stretches = rng.normal(size=(2, size)) * rng.random((2, size)) ** 2
    varied = np.arange(size) >= plain
    return _bank(
        places // offsets,
        places % offsets + (width - 1) / 2 + shifts * varied,
        np.exp(0.1 * stretches * varied),
        np.zeros(size, bool),
    )


def favour(rng: np.random.Generator, bank: Bank, useful: np.ndarray, length: int) -> Bank:
    """Has most varied candidates copy, roughly, how the `useful` ones were varied."""
    size, shifts = len(bank["series"]), bank["middle"] - (length - 1) / 2
    like = rng.choice(useful, size)
    kept = ((shifts == 0) & (bank["stretch"] == 1)) | (rng.random(size) < 0.2)
    fresh = _bank(
        bank["series"],
        bank["middle"][like] + rng.normal(size=size) * (0.7 + 0.1 * np.abs(shifts[like])),
        bank["stretch"][like] * np.exp(0.007 * rng.normal(size=size)),
        bank["wraps"][like],
    )
    return {name: np.where(kept, bank[name], fresh[name]) for name in bank}


def _bank(series: np.ndarray, middle: np.ndarray, stretch: np.ndarray, wraps: np.ndarray) -> Bank:
    return {
        "series": series.astype(np.int32),
        "middle": middle.astype(np.float32),
        "stretch": stretch.astype(np.float32),
        "wraps": wraps,
    }


def read(bank: Bank, series: Array, width: int) -> Array:
    """`(candidate, time)` from one channel's `(series, time)`, by cubic interpolation."""
    xp, length = namespace(series), series.shape[-1]
    offsets = np.arange(width, dtype=np.float32) - (width - 1) / 2
    before, left, right, after = (
        series[:, np.arange(lead, length + lead).clip(0, length - 1)].ravel()
        for lead in range(-1, 3)
    )
    cubes = (3 * (left - right) + after - before) / 2
    squares, slopes = before - 2.5 * left + 2 * right - after / 2, (right - before) / 2

    def windows(row: Array, middle: Array, stretch: Array, wraps: Array) -> Array:
        time = middle + stretch * offsets
        time = time - xp.floor(time / length) * (wraps * np.float32(length))
        time = xp.clip(time, 0, length - 1)
        step = xp.floor(time)
        part, place = time - step, row * length + step.astype(int)
        value = xp.take(cubes, place)
        for coefficients in (squares, slopes, left):
            value = value * part + xp.take(coefficients, place)
        return value

    names = "series", "middle", "stretch", "wraps"
    return in_chunks(windows, 2**15 // width, *(xp.asarray(bank[name])[:, None] for name in names))
