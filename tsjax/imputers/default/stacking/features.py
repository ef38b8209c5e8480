"""What the stacker sees of each cell. Nearly all is a ratio, so one network serves any data."""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.preprocessing.smoothing import cycle_mean, local_means
from tsjax.imputers.default.stacking import blending
from tsjax.imputers.default.stacking import skill as skills
from tsjax.imputers.default.stacking.ensemble import Evidence
from tsjax.imputers.default.stacking.skill import TINY, Skill
from tsjax.imputers.default.window import NO_READING, Window, neighbours, position_in_gap, shifted

SILENT = -30.0  # The log weight of an expert that passed a cell over.
EXACT, EXACT_IN_OPINION = 5, 3  # How many features lead, which training never blurs.


class ChannelStats(NamedTuple):
    """What training showed of the channels, in standard units."""

    lowest: Array  # (channel, 1)
    highest: Array
    ties: Array  # (channel, channel): how much each other one tells of it. Rows sum to 1 or less.


class ExpertInputs(NamedTuple):
    """One expert's part of the input."""

    features: Array  # (feature, series, channel, time)
    offset: Array  # Its mean less the blend, in scales.
    log_weight: Array  # In the blend.


class StackerInputs(NamedTuple):
    blend: Array  # The experts' weighted mean: see blending.py.
    scale: Array  # The blend's expected error.
    features: Array  # (feature, series, channel, time)
    experts: dict[str, ExpertInputs]


def channel_stats(train: Window, values: np.ndarray) -> ChannelStats:
    """`values` are the window's with its baseline put back."""
    changes = np.diff(train.values).swapaxes(0, 1).reshape(values.shape[1], -1)
    changes = np.arcsinh(changes / (np.abs(changes).mean(axis=1, keepdims=True) + TINY))
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + TINY
    ties = (changes @ changes.T) ** 4 * (1 - np.eye(len(changes)))
    ties /= ties.sum(axis=1, keepdims=True) + 1e-3
    lowest, highest = (f(values, axis=(0, 2))[:, None] for f in (np.min, np.max))
    return ChannelStats(*(part.astype(np.float32) for part in (lowest, highest, ties)))


def _squashed(values: Array) -> Array:
    xp = namespace(values)
    return xp.arcsinh(xp.clip(values, -100, 100)) / 2


def _log(ratio: Array) -> Array:
    xp = namespace(ratio)
    return xp.log(xp.clip(ratio, 1e-4, 1e4)) / 2


def _widest_error(window: Window) -> Array:
    """No error should be much larger than the spread of this series or the training ones."""
    xp, count = (
        namespace(window.values),
        window.observed.sum(axis=-1, keepdims=True) + np.float32(1),
    )
    squares = (window.values**2 * window.observed).sum(axis=-1, keepdims=True) / count
    return 2 * xp.sqrt(xp.maximum(squares, 1).astype(np.float32))


def _opinions(evidence: Evidence, skill: Skill) -> tuple[Array, Array, dict[str, ExpertInputs]]:
    window, xp = evidence.window, namespace(evidence.window.values)
    classes = skills.gap_classes(window)
    weighed = blending.weigh(evidence, skill, classes)
    logs = blending.log_shares(xp.stack([one.log_weight for one in weighed.values()]))
    logs = dict(zip(weighed, logs, strict=True))
    weights = {name: xp.exp(log) for name, log in logs.items()}
    errors = {name: one.error for name, one in weighed.items()}
    means = {name: estimate.mean for name, estimate in evidence.estimates.items()}
    blend = sum(weights[name] * means[name] for name in means)
    scale = xp.sqrt(
        sum(weights[name] * (errors[name] ** 2 + (means[name] - blend) ** 2) for name in means)
    )

    scale = (scale**-2 + _widest_error(window) ** -2) ** -0.5

    experts = {}
    for name, estimate in evidence.estimates.items():
        spoke = (estimate.variance > 0).astype(np.float32)
        offset = (estimate.mean - blend) / scale * spoke
        _, near, wide, _ = weighed[name]
        features = [
            xp.ones_like(offset),
            _squashed(offset) * ~window.observed,
            _squashed((window.values - estimate.mean) / scale) * window.observed,
            _log(errors[name] / scale),
            _log(near / wide),
            _log(wide),
            _log(pick(xp.asarray(skill.ratios[name]), classes)),
            pick(xp.asarray(skill.favour[name]), classes) / 2,
            weights[name],
        ]
        log_weight = xp.maximum(logs[name], -12) * spoke + SILENT * (1 - spoke)
        experts[name] = ExpertInputs(
            xp.stack([one * spoke for one in features]), offset, log_weight
        )
    return blend, scale, experts


def _of_the_gap(window: Window, skill: Skill, blend: Array, scale: Array) -> list[Array]:
    xp, (back, on) = namespace(blend), window.distances
    before, after = neighbours(window.values, window.distances)
    tested = pick(xp.asarray(skill.gaps), skills.gap_classes(window))
    return [
        ~window.observed,
        back >= NO_READING,
        on >= NO_READING,
        before == after,
        xp.log(back.astype(np.float32)) * (back < NO_READING) / 3,
        xp.log(on.astype(np.float32)) * (on < NO_READING) / 3,
        2 * position_in_gap(window.distances) - 1,
        _squashed((before - blend) / scale),
        _squashed((after - blend) / scale),
        xp.log1p(tested) / 4,
        xp.full(blend.shape, window.is_aligned),
    ]


def _of_the_shape(
    window: Window, channels: ChannelStats, filled: Array, scale: Array
) -> list[Array]:
    xp, seen = namespace(filled), window.observed.astype(np.float32)
    before, _ = neighbours(window.values, window.distances)
    has_before = seen * (window.distances.before < NO_READING)
    step = xp.abs(filled - before) / xp.sqrt(window.distances.before.astype(np.float32))
    (pace,) = local_means(step, has_before, [6], scale.mean(axis=-1, keepdims=True))
    (repeats,) = local_means((step == 0).astype(np.float32), has_before, [6], 0.0)
    near, wide = local_means(filled, seen, [3, 7], filled.mean(axis=-1, keepdims=True))
    (swing,) = local_means(xp.abs(filled - wide), seen, [7], pace.mean(axis=-1, keepdims=True))
    pace, swing = pace + TINY, swing + TINY
    change = xp.concatenate([0 * filled[..., :1], xp.diff(filled)], axis=-1)
    return [
        _squashed(change / pace),
        _squashed((shifted(change, -1) - change) / scale),
        _squashed((filled - near) / scale),
        _squashed((filled - wide) / swing),
        _squashed((filled - channels.lowest) / scale),
        _squashed((channels.highest - filled) / scale),
        _squashed(filled),
        _log(scale / pace),
        _log(swing / pace),
        _log(scale) / 2,
        repeats,
    ]


def _of_the_cycles(window: Window, blend: Array, scale: Array, surprise: Array) -> list[Array]:
    """What the same point of the shortest cycle, and of the longest, is like at other times."""
    xp, seen = namespace(blend), window.observed.astype(np.float32)
    periods = [period for period in window.time_axis.periods if period < blend.shape[-1]]
    if not periods:
        return [xp.zeros_like(blend)] * 8
    found = {}
    for period in {periods[0], periods[-1]}:
        filled = window.values * seen + blend * (1 - seen)
        (level,) = local_means(filled, xp.ones_like(seen), [int(np.log2(period)) + 2], 0.0)
        typical = level + cycle_mean(filled - level, seen, period, 0.0)
        # The raw readings, since a night's zeros do not follow the level of the days around them.
        raw = cycle_mean(filled, seen, period, filled.mean(axis=-1, keepdims=True))
        found[period] = typical, raw
    period, (typical, raw) = periods[0], found[periods[0]]
    apart = xp.abs(filled - raw)
    usually = (apart * seen).sum(axis=-1, keepdims=True) / (seen.sum(axis=-1, keepdims=True) + 1)
    swing = cycle_mean(apart, seen, period, usually) + 1e-3 * usually + TINY
    return [
        xp.ones_like(blend),
        _squashed((typical - blend) / scale),
        _squashed((raw - blend) / scale),
        _squashed((found[periods[-1]][0] - blend) / scale),
        _squashed((filled - raw) / swing),
        _log(swing / (usually + TINY)),
        _log(cycle_mean(surprise, seen, period, 1.0)),
        cycle_mean(seen, xp.ones_like(seen), periods[-1], 0.0),
    ]


def _of_the_others(
    evidence: Evidence, channels: ChannelStats, skill: Skill, surprise: Array
) -> list[Array]:
    """Whether the related channels are there, and whether they are behaving."""
    window, xp = evidence.window, namespace(surprise)
    seen = window.observed.astype(np.float32)
    name = "spectrum" if "spectrum" in evidence.estimates else next(iter(evidence.estimates))
    alone = skills.misses(window, evidence.estimates[name])[0] / skill.usual[name]
    present = channels.ties @ seen
    return [
        present,
        xp.ones_like(seen) * channels.ties.sum(axis=1, keepdims=True),
        *(
            _log((channels.ties @ (xp.minimum(size, 100) * seen) + 0.05) / (present + 0.05))
            for size in (alone, surprise)
        ),
        channels.ties @ (_squashed(xp.abs(window.values)) * seen),
    ]


def make_inputs(evidence: Evidence, skill: Skill, channels: ChannelStats) -> StackerInputs:
    window, xp = evidence.window, namespace(evidence.window.values)
    blend, scale, experts = _opinions(evidence, skill)
    filled = window.values * window.observed + blend * ~window.observed
    surprise = xp.minimum(xp.abs(filled - blend) / scale, 30) / skills.MEAN_SIZE
    features = [
        _squashed((filled - blend) / scale),
        *_of_the_gap(window, skill, blend, scale),
        *_of_the_shape(window, channels, filled, scale),
        *_of_the_cycles(window, blend, scale, surprise),
        *_of_the_others(evidence, channels, skill, surprise),
    ]
    return StackerInputs(blend, scale, xp.stack(features, dtype=np.float32), experts)
