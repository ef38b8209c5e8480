"""What the parts of the imputer hand to one another. Cells are `(series, channel, time)`."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace, pick, running_max

NO_READING = 1 << 28  # The distance to a reading that does not exist.


@dataclasses.dataclass(frozen=True)
class TimeAxis:
    """What a time means in the series of one model."""

    periods: tuple[float, ...] = ()  # The cycles, in steps.
    aligned_length: int = 0  # If not 0, each time means the same in all series of this length.


class Distances(NamedTuple):
    """How many steps lie between each cell and the nearest other reading, on each side."""

    before: Array
    after: Array

    @property
    def gap_length(self) -> Array:
        """The length of a cell's gap, were it hidden. An open end counts as twice as long."""
        xp = namespace(self.before)
        open_ended = xp.maximum(self.before, self.after) >= NO_READING
        return xp.where(
            open_ended, 2 * xp.minimum(self.before, self.after), self.before + self.after - 1
        )


class Window(NamedTuple):
    """Standardised series as an expert gets them. No array holds NaN."""

    values: Array  # The readings, and in the gaps the best guess so far.
    observed: Array
    variance: Array  # Of that guess; 0 on readings.
    distances: Distances
    time_axis: TimeAxis

    @property
    def is_aligned(self) -> bool:
        return self.values.shape[-1] == self.time_axis.aligned_length

    def take(self, rows: Array) -> "Window":
        """Some of the series."""
        distances = Distances(self.distances.before[rows], self.distances.after[rows])
        return Window(
            self.values[rows], self.observed[rows], self.variance[rows], distances, self.time_axis
        )


class Estimate(NamedTuple):
    """An expert's opinion of each cell. Of a reading, it is what the other cells suggest."""

    mean: Array
    variance: Array

    def take(self, rows: Array) -> "Estimate":
        """Of some of the series."""
        return Estimate(self.mean[rows], self.variance[rows])


def shifted(values: Array, steps: int, beyond: float = 0) -> Array:
    """`values` moved later by `steps`, or earlier if that is negative."""
    xp, length = namespace(values), values.shape[-1]
    edge = xp.full((*values.shape[:-1], min(abs(steps), length)), beyond, values.dtype)
    if steps >= 0:
        return xp.concatenate([edge, values[..., : max(length - steps, 0)]], axis=-1)
    return xp.concatenate([values[..., -steps:], edge], axis=-1)


def masked_mean(values: Array, counted: Array) -> Array:
    count = namespace(values).maximum(counted.sum(axis=-1, keepdims=True), 1)
    return (values * counted).sum(axis=-1, keepdims=True) / count


def _steps_back(observed: Array) -> Array:
    xp = namespace(observed)
    time = np.arange(observed.shape[-1], dtype=np.int32)
    latest = running_max(observed * (time + NO_READING)) - NO_READING
    return xp.minimum(time - shifted(latest, 1, -NO_READING), NO_READING)


def distances_to_readings(observed: Array) -> Distances:
    return Distances(_steps_back(observed), _steps_back(observed[..., ::-1])[..., ::-1])


def neighbours(values: Array, distances: Distances) -> tuple[Array, Array]:
    """The nearest other reading on each side. One stands in for the other at an end."""
    xp, time = namespace(values), np.arange(values.shape[-1])
    has_before, has_after = distances.before < NO_READING, distances.after < NO_READING
    before = pick(values, time - distances.before * has_before) * has_before
    after = pick(values, time + distances.after * has_after) * has_after
    return xp.where(has_before, before, after), xp.where(has_after, after, before)


def position_in_gap(distances: Distances) -> Array:
    """How far each cell lies from the reading before it to the one after, from 0 to 1."""
    return distances.before.astype(np.float32) / (distances.before + distances.after).astype(
        np.float32
    )


def interpolate(values: Array, distances: Distances) -> Array:
    """The line between each cell's neighbours, level at the ends, and 0 if it has none."""
    before, after = neighbours(values, distances)
    return before + position_in_gap(distances) * (after - before)


def interpolated_window(
    values: Array, observed: Array, time_axis: TimeAxis, distances: Distances | None = None
) -> Window:
    """A window of the readings, with straight lines for the first guess."""
    distances, values = (
        distances or distances_to_readings(observed),
        (values * observed).astype(np.float32),
    )
    values = values + interpolate(values, distances) * ~observed
    return Window(values, observed, (~observed).astype(np.float32), distances, time_axis)


def with_estimate(window: Window, estimate: Estimate) -> Window:
    """`window` with the estimate in its gaps."""
    hidden = ~window.observed
    values = window.values * window.observed + estimate.mean * hidden
    return window._replace(values=values, variance=estimate.variance * hidden)
