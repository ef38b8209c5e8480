"""The candidate windows to search: training windows, and shifted, stretched or mirrored copies.

A bank does not hold the windows. It says how to read each from the training series:

    series    Which series.
    middle    The time of the window's middle, which may lie between steps.
    stretch   The time between the window's cells. If it is negative, the window runs backwards.
    wraps     Whether the series goes on at its other end, as an outline does, or stays level.
"""

import numpy as np
lazy from jaxtyping import Float, Int, Shaped

from tsjax._arrays import Array, in_chunks, namespace

from .settings import SETTINGS

type Bank = dict[str, Shaped[Array, " candidate"]]

_CACHE_CELLS = 2**15  # So many fit a core's cache.


def whole_series_bank(rng: np.random.Generator, *, count: int, length: int, size: int) -> Bank:
    """Returns `size` candidates: each of `count` series as it is, and then variations of them."""
    shifts, log_stretches = _mostly_small(rng, (2, size))
    wraps = rng.random(size) < SETTINGS.wrap_probability
    rotated = wraps & (rng.random(size) < SETTINGS.rotate_probability)
    mirrored = rng.random(size) < SETTINGS.mirror_probability
    rotations = rng.uniform(-0.5, 0.5, size)
    shifts = np.where(rotated, rotations, SETTINGS.series_shift * shifts) * length
    stretches = np.where(mirrored, -1, 1) * np.exp(SETTINGS.series_stretch * log_stretches)
    is_varied = np.arange(size) >= count
    return _bank(
        series=np.resize(rng.permutation(count), size),
        middle=(length - 1) / 2 + shifts * is_varied,
        stretch=np.where(is_varied, stretches, 1),
        wraps=wraps,
    )


def window_bank(
    rng: np.random.Generator, *, count: int, length: int, width: int, size: int
) -> Bank:
    """Returns `size` candidates: the windows at all offsets or a sample, and then variations."""
    offsets = length - width + 1
    unvaried = min(count * offsets, size)
    windows = np.resize(rng.choice(count * offsets, unvaried, replace=False), size)
    shifts, log_stretches = _mostly_small(rng, (2, size))
    is_varied = np.arange(size) >= unvaried
    return _bank(
        series=windows // offsets,
        middle=windows % offsets + (width - 1) / 2 + shifts * is_varied,
        stretch=np.exp(SETTINGS.window_stretch * log_stretches * is_varied),
        wraps=np.zeros(size, bool),
    )


def imitate_useful(
    rng: np.random.Generator, bank: Bank, useful: Int[np.ndarray, " match"], *, length: int
) -> Bank:
    """Returns a bank of whole series in which most variations are like the `useful` candidates'."""
    size = len(bank["series"])
    shifts = bank["middle"] - (length - 1) / 2
    imitated = rng.choice(useful, size)
    is_unvaried = (shifts == 0) & (bank["stretch"] == 1)
    kept = is_unvaried | (rng.random(size) < SETTINGS.kept_share)
    jitter = SETTINGS.shift_jitter + SETTINGS.relative_shift_jitter * np.abs(shifts[imitated])
    imitations = _bank(
        series=bank["series"],
        middle=bank["middle"][imitated] + rng.normal(size=size) * jitter,
        stretch=bank["stretch"][imitated] * np.exp(SETTINGS.stretch_jitter * rng.normal(size=size)),
        wraps=bank["wraps"][imitated],
    )
    return {name: np.where(kept, bank[name], imitations[name]) for name in bank}


def read_windows(
    bank: Bank, series: Float[Array, "series time"], width: int
) -> Float[Array, "candidate width"]:
    """Returns the bank's windows of one channel, read off a Catmull-Rom spline through it."""
    xp = namespace(series)
    length = series.shape[-1]
    offsets = np.arange(width, dtype=np.float32) - (width - 1) / 2
    # The coefficients of the cubic between each step and the next.
    before, left, right, after = (
        series[:, np.arange(lead, length + lead).clip(0, length - 1)].ravel()
        for lead in (-1, 0, 1, 2)
    )
    cubic = (3 * (left - right) + after - before) / 2
    quadratic = before - 2.5 * left + 2 * right - after / 2
    linear = (right - before) / 2

    def read(row: Array, middle: Array, stretch: Array, wraps: Array) -> Array:
        time = middle + stretch * offsets
        time = time - xp.floor(time / length) * (wraps * np.float32(length))
        time = xp.clip(time, 0, length - 1)
        step = xp.floor(time)
        fraction = time - step
        index = row * length + step.astype(int)
        value = xp.take(cubic, index)
        for coefficients in (quadratic, linear, left):  # Horner's rule.
            value = value * fraction + xp.take(coefficients, index)
        return value

    columns = (xp.asarray(bank[name])[:, None] for name in ("series", "middle", "stretch", "wraps"))
    return in_chunks(read, _CACHE_CELLS // width, *columns)


def _mostly_small(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Returns normal draws times squared uniform ones, so that many are near 0."""
    return rng.normal(size=shape) * rng.random(shape) ** 2


def _bank(
    *, series: np.ndarray, middle: np.ndarray, stretch: np.ndarray, wraps: np.ndarray
) -> Bank:
    """Returns the candidates' arrays, in the types in which a model stores them."""
    return {
        "series": series.astype(np.int32),
        "middle": middle.astype(np.float32),
        "stretch": stretch.astype(np.float32),
        "wraps": wraps,
    }
