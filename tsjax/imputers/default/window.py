"""The types that the imputer's stages pass to each other, and small functions on gappy arrays."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
lazy from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, namespace, pick, running_max

# The imputer's usual shapes. An alias is evaluated only on demand, so jaxtyping is not imported.
type Cells = Float[Array, "series channel time"]
type Mask = Bool[Array, "series channel time"]
type IntCells = Int[Array, "series channel time"]
type PerSeries = Float[Array, "series channel 1"]
type PerChannel = Float[Array, "channel 1"]

NO_READING = 1 << 28  # The distance to a reading that does not exist.


@dataclasses.dataclass(frozen=True)
class TimeAxis:
    """What a model knows about the time axis of its series."""

    periods: tuple[float, ...] = ()  # The cycles' lengths in steps, shortest first.
    # If not 0, the series are aligned: a step means the same in every series of this length.
    aligned_length: int = 0


class Distances(NamedTuple):
    """The steps from each cell to the nearest other reading on each side, or `NO_READING`."""

    before: IntCells
    after: IntCells

    @property
    def gap_length(self) -> IntCells:
        """The length of each cell's gap. A reading gets that of the gap that hiding it would make.

        In a gap at an end of the series, it is twice the distance to the nearest reading.
        """
        xp = namespace(self.before)
        at_an_end = xp.maximum(self.before, self.after) >= NO_READING
        nearest = xp.minimum(self.before, self.after)
        return xp.where(at_an_end, 2 * nearest, self.before + self.after - 1)


class Window(NamedTuple):
    """A batch of standardised series, as an expert gets them. No array holds NaN."""

    values: Cells  # The readings, and in the gaps the best estimate so far.
    observed: Mask
    variance: Cells  # That estimate's variance, which is 0 on readings.
    distances: Distances
    time_axis: TimeAxis

    @property
    def is_aligned(self) -> bool:
        """Whether these series have the length of the model's aligned training series."""
        return self.values.shape[-1] == self.time_axis.aligned_length

    def take(self, rows: Array) -> Self:
        """Returns the window of the series at `rows`."""
        return self._replace(
            values=self.values[rows],
            observed=self.observed[rows],
            variance=self.variance[rows],
            distances=Distances(self.distances.before[rows], self.distances.after[rows]),
        )


class Estimate(NamedTuple):
    """An expert's estimate of each cell. That of a reading is made from the other cells alone."""

    mean: Cells
    variance: Cells  # 0 marks a cell for which the expert has no estimate.

    def take(self, rows: Array) -> Self:
        """Returns the estimate of the series at `rows`."""
        return self._replace(mean=self.mean[rows], variance=self.variance[rows])


def interpolated_window(
    values: Cells, observed: Mask, time_axis: TimeAxis, distances: Distances | None = None
) -> Window:
    """Returns a window of the readings, with linear interpolation of variance 1 in the gaps."""
    if distances is None:
        distances = distances_to_readings(observed)
    readings = (values * observed).astype(np.float32)
    return Window(
        values=readings + interpolate(readings, distances) * ~observed,
        observed=observed,
        variance=(~observed).astype(np.float32),
        distances=distances,
        time_axis=time_axis,
    )


def with_estimate(window: Window, estimate: Estimate) -> Window:
    """Returns `window` with the estimate in its gaps."""
    hidden = ~window.observed
    values = window.values * window.observed + estimate.mean * hidden
    return window._replace(values=values, variance=estimate.variance * hidden)


def distances_to_readings(observed: Bool[Array, "... time"]) -> Distances:
    """Returns how far each cell lies from the previous reading, and from the next."""
    backwards = _steps_since_reading(observed[..., ::-1])
    return Distances(before=_steps_since_reading(observed), after=backwards[..., ::-1])


def _steps_since_reading(observed: Bool[Array, "... time"]) -> Int[Array, "... time"]:
    """Returns how far each cell lies after the previous reading, or `NO_READING` if it has none."""
    time = np.arange(observed.shape[-1], dtype=np.int32)
    # The time of the latest reading so far, which is -NO_READING before the first.
    latest = running_max(observed * (time + NO_READING)) - NO_READING
    return namespace(observed).minimum(time - shifted(latest, 1, -NO_READING), NO_READING)


def neighbours(
    values: Float[Array, "... time"], distances: Distances
) -> tuple[Float[Array, "... time"], Float[Array, "... time"]]:
    """Returns each cell's previous reading and its next. If it has only one, both are that one."""
    xp = namespace(values)
    time = np.arange(values.shape[-1])
    has_before, has_after = distances.before < NO_READING, distances.after < NO_READING
    before = pick(values, time - distances.before * has_before) * has_before
    after = pick(values, time + distances.after * has_after) * has_after
    return xp.where(has_before, before, after), xp.where(has_after, after, before)


def position_in_gap(distances: Distances) -> Float[Array, "... time"]:
    """Returns how far each cell lies from the previous reading to the next, from 0 to 1."""
    whole = distances.before + distances.after
    return distances.before.astype(np.float32) / whole.astype(np.float32)


def interpolate(values: Float[Array, "... time"], distances: Distances) -> Float[Array, "... time"]:
    """Returns the line between each cell's neighbours: flat at the ends, and 0 if it has none."""
    before, after = neighbours(values, distances)
    return before + position_in_gap(distances) * (after - before)


def shifted(values: Array, steps: int, beyond: float = 0) -> Array:
    """Returns `values` moved later by `steps`, or earlier if negative, and padded with `beyond`."""
    xp = namespace(values)
    length = values.shape[-1]
    padding = xp.full((*values.shape[:-1], min(abs(steps), length)), beyond, values.dtype)
    if steps >= 0:
        return xp.concatenate([padding, values[..., : max(length - steps, 0)]], axis=-1)
    return xp.concatenate([values[..., -steps:], padding], axis=-1)


def masked_mean(
    values: Float[Array, "... time"], mask: Bool[Array, "... time"]
) -> Float[Array, "... 1"]:
    """Returns the mean over the steps where `mask` is true, or 0 if there are none."""
    count = namespace(values).maximum(mask.sum(axis=-1, keepdims=True), 1)
    return (values * mask).sum(axis=-1, keepdims=True) / count
