"""The straight line across each gap, with the variance that the series' variogram gives it.

With g(h) = E[(z[t + h] - z[t])^2] / 2, a cell a steps after one reading and b before the next has
the error variance 2 (w g(a) + (1 - w) g(b) - w (1 - w) g(a + b)), where w = b / (a + b).
"""

import numpy as np

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.window import (
    NO_READING,
    Estimate,
    Window,
    distances_to_readings,
    interpolate,
    masked_mean,
    neighbours,
    position_in_gap,
)

LAGS = 1 << np.arange(16)


def fit(rng: np.random.Generator, train: Window) -> dict[str, Array]:
    rows = slice(max(200_000 // train.values[0].size, 1))
    values, observed = train.values[rows], train.observed[rows]
    variogram, expected = [], np.full(values.shape[1], np.nan)
    for lag in LAGS:
        pairs = observed[..., lag:] & observed[..., :-lag]
        squares = ((values[..., lag:] - values[..., :-lag]) ** 2 * pairs).sum(axis=(0, 2)) / 2
        count = pairs.sum(axis=(0, 2))
        # Where pairs are few it grows as a random walk's does, until it spans the data.
        expected = np.where(np.isnan(expected), 0.3, np.minimum(2 * expected, expected + 0.5))
        expected = (squares + expected * 0.5 + 1e-9 * count) / (count + 0.5)
        variogram.append(expected)
    # A cycle's dips are of no help to a line.
    return {"variogram": np.maximum.accumulate(variogram).T.astype(np.float32)}


def _at(variogram: Array, lag: Array) -> Array:
    xp = namespace(lag)
    place = xp.minimum(xp.log2(lag.astype(np.float32)), len(LAGS) - 1.001)
    below = place.astype(np.int32)
    logs = xp.log(xp.asarray(variogram))
    low, high = pick(logs, below), pick(logs, below + 1)
    return xp.exp(low + (high - low) * (place - xp.floor(place)))


def predict(params: dict[str, Array], window: Window) -> Estimate:
    xp, (back, on) = namespace(window.values), window.distances
    share = position_in_gap(window.distances)
    sides = (1 - share) * _at(params["variogram"], back) + share * _at(params["variogram"], on)
    bridged = sides - share * (1 - share) * _at(params["variogram"], back + on)
    variance = xp.where(
        xp.minimum(back, on) < NO_READING, 2 * xp.maximum(bridged, 0.05 * sides), 1.0
    )
    return Estimate(interpolate(window.values, window.distances), variance)


def untrained(values: Array, observed: Array) -> tuple[Array, Estimate]:
    """For channels of which nothing was learned: their mean, and the line through the rest.

    The variance is a random walk's at the pace of the series at hand. The fewer its readings, the
    more that pace is in doubt, and with only one the error may be as large as the value itself.
    """
    xp, reach = namespace(values), distances_to_readings(observed)
    count = observed.sum(axis=-1, keepdims=True)
    level = masked_mean(values, observed)
    values = ((values - level) * observed).astype(np.float32)
    steps = observed & (reach.before < NO_READING)
    squares = (values - neighbours(values, reach)[0]) ** 2 / reach.before * steps
    pace = squares.sum(axis=-1, keepdims=True) / xp.maximum(count - 1, 1)
    closeness = 1 / reach.before + 1 / reach.after
    unseen = (pace == 0) / xp.maximum(count, 1) ** 4.0
    variance = pace * (1 + 4 / xp.maximum(count - 1, 1)) / (closeness + 1e-4) + unseen
    return level, Estimate(interpolate(values, reach), variance.astype(np.float32))
