"""Each channel's power spectrum, as a smooth continuum plus combs at the harmonics of its cycles.

    S(f) = sum over j of comb_j(f) exp(curve_j(f))

comb_0 is 1. Each period has three more: the spectra of a profile that keeps 70%, 95% and all of
itself from one cycle to the next. Each curve is straight between knots in log frequency, and is
fitted by Whittle's likelihood with a penalty on its bends.
"""

import functools

import numpy as np
import scipy.linalg

from tsjax._arrays import Array, in_chunks, namespace

MEMORIES = (0.7, 0.95, 0.9995)
STIFFNESS, COMB_STIFFNESS = 50.0, 400.0
FLOOR = 1e-7  # In float32, a wider range of power would spoil the solver.
CELLS_AT_ONCE = 1 << 17  # They fit a core's cache.


def _position(frequency: np.ndarray | float) -> np.ndarray:
    """In knots below the highest frequency: two an octave, and more where an octave is wide."""
    return np.asarray(2 * (np.log2(0.5 / frequency) + 8 * (0.5 - frequency)))


@functools.lru_cache(maxsize=8)
def _grid(size: int, knots: int, periods: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    """For each frequency of a circle: the knot above it, the way on to the next, and the combs."""
    bins = np.arange(size // 2 + 1)
    place = np.minimum(_position(np.maximum(bins, 0.5) / size), knots - 1.001)
    combs = [np.ones(len(bins))]
    for period in periods:
        turns = max(round(size / period), 1)
        wave, above_level = np.cos(2 * np.pi * bins / turns), np.minimum(1.5 * bins / turns, 1) ** 4
        for kept in MEMORIES:
            comb = (1 - kept**2) / (1 - 2 * kept * wave + kept**2)
            combs.append(comb * (1 - kept**turns) / (1 + kept**turns) * above_level)
    return place.astype(int), (place % 1).astype(np.float32), np.array(combs, np.float32)


def _parts(curves: Array, size: int, periods: tuple[float, ...]) -> Array:
    xp = namespace(curves)
    knot, way, combs = _grid(size, curves.shape[-1], periods)
    counts = np.bincount(knot, minlength=curves.shape[-1] - 1)[::-1]
    low = xp.repeat(curves[..., -2::-1], counts, axis=-1)
    rise = xp.repeat(xp.diff(curves)[..., ::-1], counts, axis=-1)
    return xp.exp(low + way * rise) * combs


def evaluate(curves: Array, size: int, periods: tuple[float, ...]) -> Array:
    """The `(channel, frequency)` spectrum on a circle.

    On one much smaller than was fitted, each bin takes all the power that is nearest to it.
    """
    xp = namespace(curves)
    fitted = 2 ** ((curves.shape[-1] - 10) / 2)
    finer = 2 * int(fitted / size / 2) + 1
    density = _parts(curves, size * finer, periods).sum(axis=1)
    if finer > 1:
        bins = np.abs(np.arange(size // 2 + 1)[:, None] * finer + np.arange(finer) - finer // 2)
        density = density[:, np.minimum(bins, size * finer - bins)].mean(axis=-1)
    return xp.maximum(density, FLOOR)


def _onto_knots(values: np.ndarray, knot: np.ndarray, way: np.ndarray, knots: int) -> np.ndarray:
    """The transpose of interpolating between the knots."""
    firsts = np.flatnonzero(np.diff(knot, prepend=-1))
    onward = np.add.reduceat(values * way, firsts, axis=-1)
    sums = np.zeros((*values.shape[:-1], knots))
    sums[..., knot[firsts]] = np.add.reduceat(values, firsts, axis=-1) - onward
    sums[..., knot[firsts] + 1] += onward
    return sums


def start(power: np.ndarray, size: int, periods: tuple[float, ...]) -> np.ndarray:
    """`(channel, comb, knot)` curves that share out a smoothed periodogram evenly."""
    knots = int(np.ceil(_position(0.5 / size))) + 1
    knot, way, combs = _grid(size, knots, periods)
    weights = _onto_knots(np.ones_like(way), knot, way, knots)
    logs = np.log(_onto_knots(power, knot, way, knots) / (weights + 1e-9) + FLOOR)
    reached = np.flatnonzero(weights > 0.3)
    curves = np.array([np.interp(np.arange(knots), reached, row[reached]) for row in logs])
    return np.repeat(curves[:, None] - np.log(len(combs)), len(combs), axis=1).astype(np.float32)


def _solve_banded(penalty: np.ndarray, diagonal: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """(penalty + diagonal) x = slope. A bend joins three knots, so all curves make one band."""
    bands = np.zeros((3, *slope.shape))
    for offset, band in enumerate(bands):
        band[..., : slope.shape[-1] - offset] = penalty.diagonal(offset, -2, -1)
    bands[0] += diagonal
    solved = scipy.linalg.solveh_banded(bands.reshape(3, -1), slope.ravel(), lower=True)
    return solved.reshape(slope.shape)


def improve(
    curves: np.ndarray,
    power: np.ndarray,
    evidence: np.ndarray,
    size: int,
    periods: tuple[float, ...],
    steps: int,
) -> np.ndarray:
    """Damped Fisher scoring. `power` is a mean of `evidence` periodograms for each channel."""
    knots = curves.shape[-1]
    knot, way, combs = _grid(size, knots, periods)
    bends = np.diff(np.eye(knots), 2, axis=0)
    stiffness = np.where(np.arange(len(combs)), COMB_STIFFNESS, STIFFNESS)
    penalty = stiffness[:, None, None] * (bends.T @ bends)

    def on_channels(curves: np.ndarray, power: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        for _ in range(steps):
            parts = _parts(curves, size, periods)
            total = parts.sum(axis=1, keepdims=True) + FLOOR
            parts /= total
            expected = _onto_knots(parts, knot, way, knots) * evidence[:, None, None]
            parts *= (power[:, None] + FLOOR) / total
            seen = _onto_knots(parts, knot, way, knots) * evidence[:, None, None]
            slope = seen - expected - (penalty @ curves[..., None])[..., 0]
            step = _solve_banded(penalty, 0.35 * (seen + expected) + 0.02, slope)
            curves = np.clip(curves + np.clip(step, -2, 2), -40, 25).astype(np.float32)
        return curves

    return in_chunks(on_channels, CELLS_AT_ONCE // combs.size, curves, power, evidence)
