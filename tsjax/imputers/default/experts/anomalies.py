"""The regression again, on what is unusual for the time of day, or of the shortest cycle.

    z = profile + size * anomaly

The profile is the mean at that phase of the nearby cycles, and the size is the root of how far they
stray from it. A law between two readings needs the readings, but a cloud or a holiday moves each
channel by a share of its own cycle. The blend finds which of the two holds.
"""

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.experts import regression
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean, local_means
from tsjax.imputers.default.window import Estimate, Window

LEAST_CYCLES = 10
MOST_CHANNELS = 24  # Its time grows with them, and a wide table has little to spare.
LEVEL = 5  # The profile is of the 31 cycles on each side.
CALM = 0.15  # Of the mean straying: no phase is taken to be calmer.
FEATURES = 128  # These relations are nearer to straight than the readings' are.


def _serves(window: Window) -> bool:
    (_, channels, length), periods = window.values.shape, window.time_axis.periods
    return bool(periods) and length >= LEAST_CYCLES * periods[0] and channels <= MOST_CHANNELS


def _split(window: Window) -> tuple[Array, Array, Window]:
    """The profile, the size, and the window of anomalies."""
    xp, values, period = namespace(window.values), window.values, window.time_axis.periods[0]
    everywhere, seen = xp.ones_like(values), window.observed.astype(np.float32)
    profile = cycle_mean(values, everywhere, period, 0.0, LEVEL)
    apart = xp.abs(values - profile)
    usual = apart.mean(axis=-1, keepdims=True) + 1e-6
    straying = cycle_mean(apart / usual, seen, period, 1.0, LEVEL)
    if period >= 48:  # Neighbouring phases are alike.
        (straying,) = local_means(straying, everywhere, [int(np.log2(period / 24))], 1.0)
    size = xp.sqrt(straying + CALM)
    anomalies = window._replace(
        values=(values - profile) / size, variance=window.variance / size**2
    )
    return profile, size, anomalies


def fit(rng: np.random.Generator, train: Window) -> regression.Params | None:
    return regression.fit(rng, _split(train)[2], FEATURES) if _serves(train) else None


def refit(rng: np.random.Generator, params: regression.Params, train: Window) -> regression.Params:
    return regression.refit(rng, params, _split(train)[2])


def predict(params: regression.Params, window: Window) -> Estimate | None:
    if not _serves(window):
        return None
    profile, size, anomalies = _split(window)
    mean, variance = regression.predict(params, anomalies)
    return Estimate(profile + size * mean, size**2 * variance)
