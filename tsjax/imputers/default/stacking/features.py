"""The stacker's inputs at each cell. Nearly all are ratios, so one network serves any data.

The shipped weights were trained on exactly these features, in this order. After any change here,
even to a constant that only brings a feature near 1, run experiments/pretrain.py again.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.preprocessing.pipeline import Prepared
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean, local_means
from tsjax.imputers.default.stacking import blending
from tsjax.imputers.default.stacking.skill import (
    MEAN_ABS_NORMAL,
    MIN_ERROR,
    Skill,
    errors_on_readings,
    gap_classes,
)
from tsjax.imputers.default.window import (
    NO_READING,
    Cells,
    Estimate,
    IntCells,
    PerChannel,
    PerSeries,
    Window,
    neighbours,
    position_in_gap,
    shifted,
)

ABSENT_LOG_WEIGHT = -30.0  # The log weight of an expert that has no estimate of a cell.
_MIN_LOG_WEIGHT = -12  # Any other expert keeps this much, so that the stacker can choose it.
# Training adds no noise to so many of the first shared features, and of each expert's own.
NOISELESS_FEATURES = 5
NOISELESS_EXPERT_FEATURES = 3
_CYCLE_FEATURES = 8  # How many `_cycle_features` returns.
# The moving means reach about 2 ** this steps on each side.
_SHORT_REACH = 3
_STEP_REACH = 6
_LONG_REACH = 7

type Features = Float[Array, "feature series channel time"]


class ChannelStats(NamedTuple):
    """Statistics of the training data's channels, in standard units."""

    lowest: PerChannel
    highest: PerChannel
    # (channel, channel): how strongly each other one is correlated with it. Rows sum to at most 1.
    similarity: Array


class ExpertInputs(NamedTuple):
    """One expert's part of the stacker's inputs."""

    features: Features
    offset: Cells  # (its mean - blend) / scale
    log_weight: Cells  # Its normalised weight in the blend.


class StackerInputs(NamedTuple):
    """All that the stacker needs. It predicts (value - blend) / scale."""

    blend: Cells  # The experts' weighted mean: see blending.py.
    scale: Cells  # The blend's expected error.
    features: Features
    experts: dict[str, ExpertInputs]


def channel_stats(train: Prepared) -> ChannelStats:
    """Returns each channel's range, and the 4th powers of the correlations of their changes."""
    window = train.window
    changes = np.diff(window.values).swapaxes(0, 1).reshape(window.values.shape[1], -1)
    changes = np.arcsinh(changes / (np.abs(changes).mean(axis=1, keepdims=True) + MIN_ERROR))
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + MIN_ERROR
    similarity = (changes @ changes.T) ** 4 * (1 - np.eye(len(changes)))
    similarity /= similarity.sum(axis=1, keepdims=True) + 1e-3
    values = window.values + train.baseline.mean
    return ChannelStats(
        lowest=values.min(axis=(0, 2))[:, None].astype(np.float32),
        highest=values.max(axis=(0, 2))[:, None].astype(np.float32),
        similarity=similarity.astype(np.float32),
    )


def make_inputs(
    window: Window, estimates: Mapping[str, Estimate], skill: Skill, stats: ChannelStats
) -> StackerInputs:
    """Returns the stacker's inputs, for the results of `ensemble.predict`."""
    xp = namespace(window.values)
    classes = gap_classes(window)
    blend, scale, experts = _blend_experts(window, estimates, skill, classes)
    filled = window.values * window.observed + blend * ~window.observed
    # The blend's actual over its expected error, on readings.
    error_ratio = xp.minimum(xp.abs(filled - blend) / scale, 30) / MEAN_ABS_NORMAL
    features = [
        _soft_clip((filled - blend) / scale),
        *_gap_features(window, pick(xp.asarray(skill.gap_counts), classes), blend, scale),
        *_shape_features(window, stats, filled, scale),
        *_cycle_features(window, blend, scale, error_ratio),
        *_channel_features(window, estimates, stats, skill, error_ratio),
    ]
    return StackerInputs(blend, scale, xp.stack(features, dtype=np.float32), experts)


def _soft_clip(values: Cells) -> Cells:
    """Returns about half the value near 0, and its signed logarithm further out."""
    xp = namespace(values)
    return xp.arcsinh(xp.clip(values, -100, 100)) / 2


def _clipped_log(ratio: Cells) -> Cells:
    """Returns half the logarithm of a ratio, which is first kept within 1e-4 and 1e4."""
    xp = namespace(ratio)
    return xp.log(xp.clip(ratio, 1e-4, 1e4)) / 2


def _blend_experts(
    window: Window, estimates: Mapping[str, Estimate], skill: Skill, classes: IntCells
) -> tuple[Cells, Cells, dict[str, ExpertInputs]]:
    """Returns the mean and the deviation of the experts' mixture, and each expert's inputs."""
    xp = namespace(window.values)
    weights = blending.weigh(window, estimates, skill, classes)
    normalised = blending.log_softmax(xp.stack([one.log_weight for one in weights.values()]))
    log_shares = dict(zip(weights, normalised, strict=True))
    shares = {name: xp.exp(log) for name, log in log_shares.items()}
    blend = sum(shares[name] * estimate.mean for name, estimate in estimates.items())
    variance = sum(
        shares[name] * (weights[name].expected_error ** 2 + (estimate.mean - blend) ** 2)
        for name, estimate in estimates.items()
    )
    scale = (xp.sqrt(variance) ** -2 + _max_error(window) ** -2) ** -0.5  # A soft minimum.

    experts = {}
    for name, estimate in estimates.items():
        weight = weights[name]
        is_present = (estimate.variance > 0).astype(np.float32)
        offset = (estimate.mean - blend) / scale * is_present
        features = [
            xp.ones_like(offset),
            _soft_clip(offset) * ~window.observed,
            _soft_clip((window.values - estimate.mean) / scale) * window.observed,
            _clipped_log(weight.expected_error / scale),
            _clipped_log(weight.short_error_scale / weight.long_error_scale),
            _clipped_log(weight.long_error_scale),
            _clipped_log(pick(xp.asarray(skill.gap_ratio[name]), classes)),
            pick(xp.asarray(skill.log_prior_weight[name]), classes) / 2,
            shares[name],
        ]
        log_weight = xp.maximum(log_shares[name], _MIN_LOG_WEIGHT)
        experts[name] = ExpertInputs(
            features=xp.stack([feature * is_present for feature in features]),
            offset=offset,
            log_weight=log_weight * is_present + ABSENT_LOG_WEIGHT * (1 - is_present),
        )
    return blend, scale, experts


def _max_error(window: Window) -> PerSeries:
    """Returns twice the root mean square of this series, or of the training ones if more."""
    xp = namespace(window.values)
    count = window.observed.sum(axis=-1, keepdims=True) + np.float32(1)
    mean_square = (window.values**2 * window.observed).sum(axis=-1, keepdims=True) / count
    return 2 * xp.sqrt(xp.maximum(mean_square, 1).astype(np.float32))


def _gap_features(window: Window, gap_count: Cells, blend: Cells, scale: Cells) -> list[Cells]:
    """Returns features of the cell's place in its gap, and of the readings at the gap's edges."""
    xp = namespace(blend)
    distances = window.distances
    before, after = neighbours(window.values, distances)
    return [
        ~window.observed,
        distances.before >= NO_READING,
        distances.after >= NO_READING,
        before == after,
        xp.log(distances.before.astype(np.float32)) * (distances.before < NO_READING) / 3,
        xp.log(distances.after.astype(np.float32)) * (distances.after < NO_READING) / 3,
        2 * position_in_gap(distances) - 1,
        _soft_clip((before - blend) / scale),
        _soft_clip((after - blend) / scale),
        xp.log1p(gap_count) / 4,
        xp.full(blend.shape, window.is_aligned),
    ]


def _shape_features(
    window: Window, stats: ChannelStats, filled: Cells, scale: Cells
) -> list[Cells]:
    """Returns features of the series around the cell: slope, curvature, level and roughness."""
    xp = namespace(filled)
    seen = window.observed.astype(np.float32)

    def mean(values: Cells) -> PerSeries:
        return values.mean(axis=-1, keepdims=True)

    previous, _ = neighbours(window.values, window.distances)
    has_previous = seen * (window.distances.before < NO_READING)
    step = xp.abs(filled - previous) / xp.sqrt(window.distances.before.astype(np.float32))
    (mean_step,) = local_means(step, has_previous, levels=[_STEP_REACH], prior=mean(scale))
    repeats = (step == 0).astype(np.float32)
    (repeat_share,) = local_means(repeats, has_previous, levels=[_STEP_REACH], prior=0.0)
    short_level, long_level = local_means(
        filled, seen, levels=[_SHORT_REACH, _LONG_REACH], prior=mean(filled)
    )
    (spread,) = local_means(
        xp.abs(filled - long_level), seen, levels=[_LONG_REACH], prior=mean(mean_step)
    )
    mean_step = mean_step + MIN_ERROR
    spread = spread + MIN_ERROR
    slope = xp.concatenate([0 * filled[..., :1], xp.diff(filled)], axis=-1)
    return [
        _soft_clip(slope / mean_step),
        _soft_clip((shifted(slope, -1) - slope) / scale),
        _soft_clip((filled - short_level) / scale),
        _soft_clip((filled - long_level) / spread),
        _soft_clip((filled - stats.lowest) / scale),
        _soft_clip((stats.highest - filled) / scale),
        _soft_clip(filled),
        _clipped_log(scale / mean_step),
        _clipped_log(spread / mean_step),
        _clipped_log(scale) / 2,
        repeat_share,
    ]


def _cycle_features(window: Window, blend: Cells, scale: Cells, error_ratio: Cells) -> list[Cells]:
    """Returns features of the same phase in other cycles, for the shortest and longest period."""
    xp = namespace(blend)
    seen = window.observed.astype(np.float32)
    periods = [period for period in window.time_axis.periods if period < blend.shape[-1]]
    if not periods:
        return [xp.zeros_like(blend)] * _CYCLE_FEATURES
    shortest, longest = periods[0], periods[-1]
    filled = window.values * seen + blend * (1 - seen)
    seasonal = {period: _level_plus_season(filled, seen, period) for period in {shortest, longest}}
    # With no local level added, since a night's zeros do not follow that of the days around them.
    phase_mean = cycle_mean(filled, seen, shortest, prior=filled.mean(axis=-1, keepdims=True))
    residual = xp.abs(filled - phase_mean)
    spread = (residual * seen).sum(axis=-1, keepdims=True) / (seen.sum(axis=-1, keepdims=True) + 1)
    phase_spread = cycle_mean(residual, seen, shortest, prior=spread) + 1e-3 * spread + MIN_ERROR
    return [
        xp.ones_like(blend),
        _soft_clip((seasonal[shortest] - blend) / scale),
        _soft_clip((phase_mean - blend) / scale),
        _soft_clip((seasonal[longest] - blend) / scale),
        _soft_clip((filled - phase_mean) / phase_spread),
        _clipped_log(phase_spread / (spread + MIN_ERROR)),
        _clipped_log(cycle_mean(error_ratio, seen, shortest, prior=1.0)),
        cycle_mean(seen, xp.ones_like(seen), longest, prior=0.0),
    ]


def _level_plus_season(filled: Cells, seen: Cells, period: float) -> Cells:
    """Returns the mean over a few cycles, plus the usual departure from it at each phase."""
    ones = namespace(filled).ones_like(seen)
    few_cycles = int(np.log2(period)) + 2  # This level reaches two to four cycles on each side.
    (level,) = local_means(filled, ones, levels=[few_cycles], prior=0.0)
    return level + cycle_mean(filled - level, seen, period, prior=0.0)


def _channel_features(
    window: Window,
    estimates: Mapping[str, Estimate],
    stats: ChannelStats,
    skill: Skill,
    error_ratio: Cells,
) -> list[Cells]:
    """Returns features of the similar channels at that step: were they read, and as predicted?"""
    xp = namespace(error_ratio)
    seen = window.observed.astype(np.float32)
    observed_share = stats.similarity @ seen

    def log_mean_of_others(ratio: Cells) -> Cells:
        total = stats.similarity @ (xp.minimum(ratio, 100) * seen)
        return _clipped_log((total + 0.05) / (observed_share + 0.05))

    # An expert that sees one channel at a time errs on an event that all the channels share.
    name = "spectrum" if "spectrum" in estimates else next(iter(estimates))
    univariate_ratio = errors_on_readings(window, estimates[name])[0] / skill.reading_ratio[name]
    return [
        observed_share,
        xp.ones_like(seen) * stats.similarity.sum(axis=1, keepdims=True),
        log_mean_of_others(univariate_ratio),
        log_mean_of_others(error_ratio),
        stats.similarity @ (_soft_clip(xp.abs(window.values)) * seen),
    ]
