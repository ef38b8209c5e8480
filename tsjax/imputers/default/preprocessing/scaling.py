"""From the data's units to standard ones, and back.

    z = (asinh((x - origin) / knee) - centre) / scale

The warp asinh is a line within about a knee of the origin, and a logarithm beyond that.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import Cells, PerChannel

_LINEAR_KNEE = 1e9  # In deviations. It lies far beyond any reading, so the warp is a line.
_MAX_WARPED = 40  # Keeps sinh finite in float32.

type _Readings = Float[np.ndarray, " reading"]


@dataclasses.dataclass(frozen=True)
class WarpSettings:
    """Which warps are tried, and how much evidence one needs."""

    # Knees in deviations, each with the least skewness at which it is tried. A warp also bends the
    # linear relations between channels, so only skew can justify it.
    knees: tuple[tuple[float, float], ...] = ((2.0, 0.8), (0.6, 1.6))
    min_lowest_for_log: float = 0.15  # In deviations. Above it, a plain logarithm is tried too.
    min_gain: float = 0.04  # A warp that adds less log-likelihood per reading gains by chance.
    enough_gain: float = 0.85  # The mildest warp with this share of the best gain is chosen.
    min_changes: int = 12
    enough_changes: int = 20_000  # A longer channel is judged on a sample.


SETTINGS = WarpSettings()


class Scaling(NamedTuple):
    """The terms of the formula above, for each channel."""

    origin: PerChannel
    knee: PerChannel
    centre: PerChannel
    scale: PerChannel
    highest: PerChannel  # The highest training reading, in standard units.

    def take(self, index: Any) -> Scaling:
        """Returns the scaling with each field indexed, as to choose some channels."""
        return Scaling(*(field[index] for field in self))


def to_standard(
    scaling: Scaling, values: Float[Array, "... channel time"]
) -> Float[Array, "... channel time"]:
    """Returns z, for values x in the data's units."""
    warped = namespace(values).arcsinh((values - scaling.origin) / scaling.knee)
    return (warped - scaling.centre) / scaling.scale


def standardise(
    scaling: Scaling, series: Float[Array, "... channel time"]
) -> tuple[Float[Array, "... channel time"], Bool[Array, "... channel time"]]:
    """Returns z with 0 where `series` is NaN, and which cells are readings."""
    xp = namespace(series)
    observed = ~xp.isnan(series)
    return to_standard(scaling, xp.where(observed, series, scaling.origin)) * observed, observed


def from_standard(
    scaling: Scaling,
    standard: Float[Array, "... channel time"],
    median: Float[Array, "... channel time"],
) -> Float[Array, "... channel time"]:
    """Returns x, for quantiles z of a distribution whose median, in standard units, is `median`.

    Beyond both that median and the training readings, sinh is continued along its tangent.
    Otherwise a wide interval would grow exponentially.
    """
    xp = namespace(standard)
    warped = scaling.centre + scaling.scale * standard
    top = scaling.centre + scaling.scale * xp.maximum(median, scaling.highest)
    bottom = xp.minimum(scaling.centre + scaling.scale * median, 0)
    inside = xp.clip(xp.clip(warped, bottom, top), -_MAX_WARPED, _MAX_WARPED)
    unwarped = xp.sinh(inside) + xp.cosh(inside) * (warped - inside)
    return scaling.origin + scaling.knee * unwarped


def fit(series: Cells, *, warp: bool) -> Scaling:
    """Returns each channel's scaling, which is linear unless `warp`. Gaps are NaN."""
    channels = [_fit_channel(one[~np.isnan(one)], warp) for one in series.swapaxes(0, 1)]
    return Scaling(*np.array(channels).T[..., None])


def _fit_channel(readings: _Readings, warp: bool) -> tuple[float, ...]:
    """Returns one channel's values of the fields of `Scaling`."""
    mean, deviation = robust_moments(readings) if len(readings) else (0.0, 0.0)
    if not deviation:  # A constant has no spread, so its own size serves as the unit.
        return mean, _LINEAR_KNEE * (abs(mean) or 1), 0, 1 / _LINEAR_KNEE, 0
    origin = mean
    knee = _LINEAR_KNEE * deviation
    if warp:
        origin, knee = _choose_warp(readings, mean, deviation)
    warped = np.arcsinh((readings - origin) / knee)
    centre, scale = robust_moments(warped)
    return origin, knee, centre, scale, (warped.max() - centre) / scale


def robust_moments(readings: _Readings) -> tuple[float, float]:
    """Returns the mean and the standard deviation, after far outliers are clipped."""
    tail = min(max(0.002, 2 / len(readings)), 0.1)
    low, high = np.quantile(readings, [tail, 1 - tail], method="nearest")
    if high > low:
        readings = np.clip(readings, low - (high - low), high + (high - low))
    above = readings - readings.min()  # So that a constant has a deviation of exactly 0.
    return float(readings.min() + above.mean()), float(above.std())


def _choose_warp(readings: _Readings, mean: float, deviation: float) -> tuple[float, float]:
    """Returns the origin and knee under which the changes between readings are most Gaussian."""
    linear = mean, _LINEAR_KNEE * deviation
    stride = len(readings) // SETTINGS.enough_changes + 1
    pairs = np.stack([readings[:-1], readings[1:]])[:, ::stride]
    # Repeats, such as a night's zeros, would make any warp look the better the sharper it is.
    before, after = pairs[:, pairs[0] != pairs[1]]
    if len(before) < SETTINGS.min_changes:
        return linear
    ordinary = np.argsort(np.abs(after - before))[:-2]  # A jump or two say nothing of the rest.
    before, after = before[ordinary], after[ordinary]

    lowest = float(readings.min())
    skewness = np.mean(((readings - mean) / deviation).clip(-6, 6) ** 3)
    warps = [linear]  # From the mildest to the strongest.
    warps += [(lowest, knee * deviation) for knee, least in SETTINGS.knees if skewness > least]
    if lowest > SETTINGS.min_lowest_for_log * deviation:
        warps.append((0.0, lowest / 20))
    gains = np.array([_log_likelihood(before, after, *warp) for warp in warps])
    gains -= gains[0]
    if gains.max() < SETTINGS.min_gain + 2 / len(before):
        return linear
    return warps[int(np.argmax(gains > SETTINGS.enough_gain * gains.max()))]


def _log_likelihood(before: _Readings, after: _Readings, origin: float, knee: float) -> float:
    """Returns the mean log-likelihood, up to a constant, if the warped changes are Gaussian."""
    changes = np.arcsinh((after - origin) / knee) - np.arcsinh((before - origin) / knee)
    log_jacobian = -np.log(np.hypot(knee, before - origin) * np.hypot(knee, after - origin)) / 2
    return float(log_jacobian.mean() - np.log(changes.std() + 1e-4 * np.abs(changes).mean()))
