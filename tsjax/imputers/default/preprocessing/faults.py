"""Glitches and jumps: changes between readings that are far larger than the channel's usual."""

from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace, where_needed
from tsjax.imputers.default.preprocessing.smoothing import local_means
from tsjax.imputers.default.window import Distances, distances_to_readings, neighbours, shifted

TIMES_USUAL = 8  # A fault is this many times the change that nine in ten stay under,
TIMES_LOCAL = 8  # and this many times the mean change around it.
LEAST_CHANGES = 16  # With fewer, nothing can be called unusual.
NEVER = 1e30
ROWS_AT_ONCE = 256


class Limits(NamedTuple):
    """The largest changes that are believed. Each is `(channel, 1)`."""

    glitch: Array
    jump: Array


def fit(series: np.ndarray, *, aligned: bool) -> Limits:
    """Faults are rare. What happens often, as a pump's switching does, is the series' nature."""
    observed = ~np.isnan(series)
    before, _ = neighbours(np.nan_to_num(series), reach := distances_to_readings(observed))
    changes = np.where(observed & (reach.before <= series.shape[-1]), np.abs(series - before), 0)
    limits = []
    for channel in changes.swapaxes(0, 1):
        sizes = np.sort(channel[channel > 0])
        if len(sizes) < LEAST_CHANGES:
            limits.append([NEVER, NEVER])
            continue
        usual = sizes[min(int(0.9 * len(sizes)), len(sizes) - 4)]
        jumps = min(int(5 + np.sqrt(len(sizes)) / 4), len(sizes) // 4)
        glitches = max(jumps, len(sizes) // 70)
        if aligned:  # What two of a few series do is no fault.
            glitches = jumps = min(jumps, 3 + len(series) // 5)
        limits.append([max(TIMES_USUAL * usual, 2 * sizes[-rare]) for rare in (glitches, jumps)])
    return Limits(*np.array(limits).T[..., None])


def _allowed(limit: Array, changes: Array, observed: Array) -> Array:
    """The limit, raised where the series is loud. A mean of logs is deaf to one change."""
    xp = namespace(changes)

    def raised(sizes: Array, observed: Array) -> Array:
        logs = xp.minimum(xp.log1p(sizes), 12).astype(np.float32)
        (nearby,) = local_means(logs, observed.astype(np.float32), [6], 0.0)
        return xp.maximum(1, TIMES_LOCAL * xp.expm1(nearby))

    sizes, same = xp.abs(changes) / limit, xp.ones(changes.shape, np.float32)
    passed = ((sizes > 1) & observed).any(axis=-1)
    return limit * where_needed(raised, ROWS_AT_ONCE, passed, same, sizes, observed)


def glitches(limits: Limits, values: Array, observed: Array, periods: tuple[float, ...]) -> Array:
    """The lone readings that the one before and the one after both contradict."""
    xp = namespace(values)
    before, after = neighbours(values, reach := distances_to_readings(observed))
    rise, fall = values - before, values - after
    size = xp.minimum(xp.abs(rise), xp.abs(fall)) * (rise * fall > 0)
    nearest = xp.minimum(reach.before, reach.after)
    allowed = _allowed(limits.glitch, rise, observed) * xp.sqrt(nearest)
    lone = observed & (nearest < values.shape[-1]) & (size > allowed)
    near = lone | shifted(lone, 1) | shifted(lone, -1)
    for period in periods:  # What comes back with a cycle is a part of it.
        lone = lone & ~shifted(near, round(period)) & ~shifted(near, -round(period))
    return lone


def _lasting(sizes: Array, values: Array, observed: Array) -> Array:
    """A jump that fades is an event, not a new level: to take it off would leave a step."""
    xp = namespace(values)
    for _ in range(2):
        left = values - xp.cumsum(sizes, axis=-1)
        (level,) = local_means(left, observed.astype(left.dtype), [4], 0.0)
        edged = xp.concatenate([level[..., :1]] * 16 + [level] + [level[..., -1:]] * 16, axis=-1)
        sizes = sizes * (xp.abs(edged[..., 32:] - edged[..., :-32]) < 0.3 * xp.abs(sizes))
    return sizes


def jumps(limits: Limits, values: Array, observed: Array, reach: Distances) -> Array:
    """The size of each jump, at the reading that follows it, and 0 elsewhere."""
    xp = namespace(values)
    before, _ = neighbours(values, reach)
    changes = (values - before) * (observed & (reach.before < values.shape[-1]))
    room = 1 + (reach.before - 1) / 4  # More can happen in a gap than in one step.
    is_jump = xp.abs(changes) > room * _allowed(limits.jump, changes, observed)
    ordinary = changes * ~is_jump / reach.before
    sizes = (changes - (shifted(ordinary, 1) + shifted(ordinary, -1)) / 2) * is_jump
    return where_needed(
        _lasting, ROWS_AT_ONCE, is_jump.any(axis=-1), sizes, sizes, values, observed
    )
