"""From the data's units to the imputer's and back: z = (warp(x) - centre) / spread."""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace

NO_BEND = 1e9  # In spreads: far beyond any reading, so the warp is a straight line.
KNEES = ((2.0, 0.8), (0.6, 1.6))  # In spreads, each with the least skewness that it is tried at.
LEAST_GAIN = 0.04  # In log-likelihood for each reading. A weaker case for a warp is chance.


class Scaling(NamedTuple):
    """Each field is `(channel, 1)`. warp(x) = asinh((x - origin) / knee): a line, then a log."""

    origin: Array
    knee: Array
    centre: Array
    spread: Array
    highest: Array  # The highest reading, standardised.


def to_standard(scaling: Scaling, values: Array) -> Array:
    warped = namespace(values).arcsinh((values - scaling.origin) / scaling.knee)
    return (warped - scaling.centre) / scaling.spread


def from_standard(scaling: Scaling, standard: Array, median: Array) -> Array:
    """Undoes `to_standard` for the quantiles of a distribution with this `median`.

    Beyond both the median and the readings the log is undone as a straight line, or mere doubt
    would turn into huge values.
    """
    xp = namespace(standard)
    warped = scaling.centre + scaling.spread * standard
    top = scaling.centre + scaling.spread * xp.maximum(median, scaling.highest)
    bottom = xp.minimum(scaling.centre + scaling.spread * median, 0)
    within = xp.clip(xp.clip(warped, bottom, top), -40, 40)
    grown = xp.sinh(within) + xp.cosh(within) * (warped - within)
    return scaling.origin + scaling.knee * grown


def robust_moments(readings: np.ndarray) -> tuple[float, float]:
    """The mean and the deviation, with the farthest readings pulled in to the rest."""
    tail = min(max(0.002, 2 / len(readings)), 0.1)
    low, high = np.quantile(readings, [tail, 1 - tail], method="nearest")
    if high > low:
        readings = np.clip(readings, low - (high - low), high + (high - low))
    above = readings - readings.min()  # So that a constant has exactly no spread.
    return float(readings.min() + above.mean()), float(above.std())


def _likelihood(before: np.ndarray, after: np.ndarray, origin: float, knee: float) -> float:
    """Of the changes between readings, as Gaussian after the warp, in the data's own units."""
    changes = np.arcsinh((after - origin) / knee) - np.arcsinh((before - origin) / knee)
    slopes = -np.log(np.hypot(knee, before - origin) * np.hypot(knee, after - origin)) / 2
    return float(slopes.mean() - np.log(changes.std() + 1e-4 * np.abs(changes).mean()))


def _choose_warp(readings: np.ndarray, centre: float, spread: float) -> tuple[float, float]:
    """The mildest warp that gains most of what the best one does."""
    warps = [(centre, NO_BEND * spread)]
    pairs = np.stack([readings[:-1], readings[1:]])[:, :: len(readings) // 20_000 + 1]
    # Repeats, such as a night's zeros, would make any warp look the better the sharper it is.
    before, after = pairs[:, pairs[0] != pairs[1]]
    if len(before) < 12:
        return warps[0]
    usual = np.argsort(np.abs(after - before))[:-2]  # A jump or two say nothing of the rest.
    before, after = before[usual], after[usual]
    lowest = float(readings.min())
    # A warp also bends the straight relations between channels, so only skew can justify it.
    skew = np.mean(((readings - centre) / spread).clip(-6, 6) ** 3)
    warps += [(lowest, knee * spread) for knee, least in KNEES if skew > least]
    if lowest > 0.15 * spread:  # A plain log, for what grows by a share of itself.
        warps.append((0.0, lowest / 20))
    gains = np.array([_likelihood(before, after, *warp) for warp in warps])
    gains -= gains[0]
    if gains.max() < LEAST_GAIN + 2 / len(before):
        return warps[0]
    return warps[int(np.argmax(gains > 0.85 * gains.max()))]


def fit(series: np.ndarray, *, warp: bool) -> Scaling:
    """Fits to `(series, channel, time)` with NaN gaps."""
    fitted = []
    for channel in series.swapaxes(0, 1):
        readings = channel[~np.isnan(channel)]
        centre, spread = robust_moments(readings) if len(readings) else (0.0, 0.0)
        if not spread:  # Its own size is all that a constant tells of its units.
            fitted.append([centre, NO_BEND * (abs(centre) or 1), 0, 1 / NO_BEND, 0])
            continue
        origin, knee = centre, NO_BEND * spread
        if warp:
            origin, knee = _choose_warp(readings, centre, spread)
        warped = np.arcsinh((readings - origin) / knee)
        centre, spread = robust_moments(warped)
        fitted.append([origin, knee, centre, spread, (warped.max() - centre) / spread])
    return Scaling(*np.array(fitted).T[..., None])
