"""Finding changes between readings that are far larger than the channel's usual ones.

A glitch is a single outlying reading (an additive outlier). A jump is a lasting level shift.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace, where_needed
from tsjax.imputers.default.preprocessing.smoothing import local_means
from tsjax.imputers.default.window import (
    Cells,
    Distances,
    Mask,
    PerChannel,
    distances_to_readings,
    neighbours,
    shifted,
)

ROWS_PER_CHUNK = 256
_NO_LIMIT = 1e30  # The limit of a channel that can have no fault. It is finite in float32.


@dataclasses.dataclass(frozen=True)
class FaultSettings:
    """How large and how rare a change must be to count as a fault."""

    min_changes: int = 16  # With fewer in a channel, none can be called unusual.
    usual_quantile: float = 0.9  # The usual change is this quantile of a channel's changes.
    times_usual: float = 8  # A fault is this many times the usual change,
    times_local: float = 8  # and this many times the mean change around it.
    local_level: int = 6  # "Around" is within 2 ** 6 steps.
    changes_per_glitch: int = 70  # Spikes that are more frequent are a part of the signal.
    steps_per_allowance: int = 4  # Each so many steps of a gap allow one more limit of change.
    # A jump is a level shift only if the levels around it differ by its size, to within this share.
    level_tolerance: float = 0.3
    lasting_level: int = 4  # Those levels are measured 2 ** 4 steps before it and after it.


SETTINGS = FaultSettings()


class FaultLimits(NamedTuple):
    """The largest change between readings that is not taken for a glitch, and for a jump."""

    glitch: PerChannel
    jump: PerChannel


def fit(series: Cells, *, aligned: bool) -> FaultLimits:
    """Returns each channel's limits. `series` has NaN in its gaps.

    Faults are rare, so a large change that happens often, as when a pump switches, raises them.
    """
    observed = ~np.isnan(series)
    distances = distances_to_readings(observed)
    previous, _ = neighbours(np.nan_to_num(series), distances)
    has_previous = observed & (distances.before <= series.shape[-1])
    changes = np.where(has_previous, np.abs(series - previous), 0)
    limits = [
        _channel_limits(np.sort(channel[channel > 0]), len(series), aligned)
        for channel in changes.swapaxes(0, 1)
    ]
    return FaultLimits(*np.array(limits).T[..., None])


def _channel_limits(
    sorted_changes: Float[np.ndarray, " change"], series: int, aligned: bool
) -> list[float]:
    """Returns the limit for a glitch and that for a jump, in a channel of so many `series`."""
    count = len(sorted_changes)
    if count < SETTINGS.min_changes:
        return [_NO_LIMIT, _NO_LIMIT]
    usual = sorted_changes[min(int(SETTINGS.usual_quantile * count), count - 4)]
    max_jumps = min(int(5 + np.sqrt(count) / 4), count // 4)
    max_glitches = max(max_jumps, count // SETTINGS.changes_per_glitch)
    if aligned:  # In a small collection, a change that two series share is no fault.
        max_glitches = max_jumps = min(max_jumps, 3 + series // 5)
    return [
        max(SETTINGS.times_usual * usual, 2 * sorted_changes[-max_faults])
        for max_faults in (max_glitches, max_jumps)
    ]


def find_glitches(
    limits: FaultLimits, values: Cells, observed: Mask, periods: Sequence[float]
) -> Mask:
    """Returns the readings that lie far above both their neighbours, or far below both."""
    xp = namespace(values)
    distances = distances_to_readings(observed)
    before, after = neighbours(values, distances)
    rise = values - before
    fall = values - after
    height = xp.minimum(xp.abs(rise), xp.abs(fall)) * (rise * fall > 0)
    nearest = xp.minimum(distances.before, distances.after)
    limit = _local_limit(limits.glitch, rise, observed) * xp.sqrt(nearest)
    glitch = observed & (nearest < values.shape[-1]) & (height > limit)
    near_glitch = glitch | shifted(glitch, 1) | shifted(glitch, -1)
    for period in map(round, periods):  # A spike that recurs with a cycle is a part of it.
        glitch = glitch & ~shifted(near_glitch, period) & ~shifted(near_glitch, -period)
    return glitch


def find_jumps(limits: FaultLimits, values: Cells, observed: Mask, distances: Distances) -> Cells:
    """Returns the size of each jump at the reading that follows it, and 0 elsewhere."""
    xp = namespace(values)
    previous, _ = neighbours(values, distances)
    changes = (values - previous) * (observed & (distances.before < values.shape[-1]))
    allowance = 1 + (distances.before - 1) / SETTINGS.steps_per_allowance
    is_jump = xp.abs(changes) > allowance * _local_limit(limits.jump, changes, observed)
    # The series would have changed anyway, at about the slope that it has on either side.
    slope = changes * ~is_jump / distances.before
    jumps = (changes - (shifted(slope, 1) + shifted(slope, -1)) / 2) * is_jump
    has_jump = is_jump.any(axis=-1)
    return where_needed(_lasting_jumps, ROWS_PER_CHUNK, has_jump, jumps, jumps, values, observed)


def _local_limit(limit: PerChannel, changes: Cells, observed: Mask) -> Cells:
    """Returns the limit at each cell, which is raised where the series is volatile."""
    xp = namespace(changes)
    sizes = xp.abs(changes) / limit
    exceeded = ((sizes > 1) & observed).any(axis=-1)
    ones = xp.ones(changes.shape, np.float32)
    return limit * where_needed(_volatility_factor, ROWS_PER_CHUNK, exceeded, ones, sizes, observed)


def _volatility_factor(
    sizes: Float[Array, "... time"], observed: Bool[Array, "... time"]
) -> Float[Array, "... time"]:
    """Returns `times_local` times the local mean of `sizes`, or 1 if that is more."""
    xp = namespace(sizes)
    # The mean is taken of logs, so that one huge change does not raise its own limit.
    logs = xp.minimum(xp.log1p(sizes), 12).astype(np.float32)
    (mean_log,) = local_means(
        logs, observed.astype(np.float32), levels=[SETTINGS.local_level], prior=0.0
    )
    return xp.maximum(1, SETTINGS.times_local * xp.expm1(mean_log))


def _lasting_jumps(
    jumps: Float[Array, "... time"],
    values: Float[Array, "... time"],
    observed: Bool[Array, "... time"],
) -> Float[Array, "... time"]:
    """Returns the jumps, less those that fade: taking one of them off would leave a step."""
    xp = namespace(values)
    width = 2**SETTINGS.lasting_level
    for _ in range(2):  # Dropping one jump changes the test of those near it.
        rest = values - xp.cumsum(jumps, axis=-1)
        (mean,) = local_means(
            rest, observed.astype(rest.dtype), levels=[SETTINGS.lasting_level], prior=0.0
        )
        padded = xp.concatenate([mean[..., :1]] * width + [mean] + [mean[..., -1:]] * width, -1)
        step_left = padded[..., 2 * width :] - padded[..., : -2 * width]
        jumps = jumps * (xp.abs(step_left) < SETTINGS.level_tolerance * xp.abs(jumps))
    return jumps
