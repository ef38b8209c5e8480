"""The `anomalies` expert: the `regression` expert, on departures from the shortest cycle.

    z = profile + scale * anomaly

The profile is the mean of the nearby cycles at the same phase, and the scale is the square root of
how far they deviate from it. A physical law relates the readings themselves, but a cloud or a
holiday relates their anomalies. The stacker learns which of the two holds.
"""

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.experts.common import Params
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean, local_means
from tsjax.imputers.default.window import Estimate, Window

from . import expert as regression
from .settings import SETTINGS


def fit(rng: np.random.Generator, train: Window) -> Params | None:
    """Returns the regression's parameters, or None with too few cycles or too many channels."""
    if not _applies(train):
        return None
    _, _, anomalies = _decompose(train)
    return regression.fit(rng, anomalies, max_features=SETTINGS.anomaly_features)


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Returns the regression's `refit` to the anomalies."""
    _, _, anomalies = _decompose(train)
    return regression.refit(rng, params, anomalies)


def predict(params: Params, window: Window) -> Estimate | None:
    """Returns the profile plus the scaled estimate of the anomaly."""
    if not _applies(window):
        return None
    profile, scale, anomalies = _decompose(window)
    mean, variance = regression.predict(params, anomalies)
    return Estimate(profile + scale * mean, scale**2 * variance)


def _applies(window: Window) -> bool:
    """Returns whether the series span enough of their shortest cycle, in few enough channels."""
    _, channels, length = window.values.shape
    periods = window.time_axis.periods
    has_enough_cycles = bool(periods) and length >= SETTINGS.anomaly_min_cycles * periods[0]
    return has_enough_cycles and channels <= SETTINGS.anomaly_max_channels


def _decompose(
    window: Window,
) -> tuple[Float[Array, "series channel time"], Float[Array, "series channel time"], Window]:
    """Returns the profile, the scale, and a window of the anomalies."""
    xp = namespace(window.values)
    values = window.values
    period = window.time_axis.periods[0]
    everywhere = xp.ones_like(values)
    observed = window.observed.astype(np.float32)
    profile = cycle_mean(values, everywhere, period, prior=0.0, level=SETTINGS.profile_level)
    deviation = xp.abs(values - profile)
    relative = deviation / (deviation.mean(axis=-1, keepdims=True) + 1e-6)
    by_phase = cycle_mean(relative, observed, period, prior=1.0, level=SETTINGS.profile_level)
    smoothing_steps = period / SETTINGS.scale_parts_per_cycle
    if smoothing_steps >= 2:
        level = int(np.log2(smoothing_steps))
        (by_phase,) = local_means(by_phase, everywhere, levels=[level], prior=1.0)
    scale = xp.sqrt(by_phase + SETTINGS.min_deviation)
    anomalies = window._replace(
        values=(values - profile) / scale, variance=window.variance / scale**2
    )
    return profile, scale, anomalies
