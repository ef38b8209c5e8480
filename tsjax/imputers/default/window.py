"""What the parts of the imputer hand to one another. Cells are `(series, channel, time)`."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace, pick, running_max

FAR = 1 << 28  # The distance to a reading that does not exist.


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a time means in the series of one model."""

    periods: tuple[float, ...] = ()  # The cycles, in steps.
    aligned_length: int = 0  # If not 0, each time means the same in all series of this length.


class Reach(NamedTuple):
    """How many steps lie between each cell and the nearest other reading, on each side."""

    back: Array
    on: Array

    @property
    def span(self) -> Array:
        """The length of a cell's gap, were it hidden. An open end counts as twice as long."""
        xp = namespace(self.back)
        open_ended = xp.maximum(self.back, self.on) >= FAR
        return xp.where(open_ended, 2 * xp.minimum(self.back, self.on), self.back + self.on - 1)


class Window(NamedTuple):
    """Standardised series as an expert gets them. No array holds NaN."""

    values: Array  # The readings, and in the gaps the best guess so far.
    observed: Array
    variance: Array  # Of that guess; 0 on readings.
    reach: Reach
    layout: Layout

    @property
    def is_aligned(self) -> bool:
        return self.values.shape[-1] == self.layout.aligned_length

    def take(self, rows: Array) -> "Window":
        """Some of the series."""
        reach = Reach(self.reach.back[rows], self.reach.on[rows])
        return Window(
            self.values[rows], self.observed[rows], self.variance[rows], reach, self.layout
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


def mean_over(values: Array, counted: Array) -> Array:
    count = namespace(values).maximum(counted.sum(axis=-1, keepdims=True), 1)
    return (values * counted).sum(axis=-1, keepdims=True) / count


def _steps_back(observed: Array) -> Array:
    xp = namespace(observed)
    time = np.arange(observed.shape[-1], dtype=np.int32)
    latest = running_max(observed * (time + FAR)) - FAR
    return xp.minimum(time - shifted(latest, 1, -FAR), FAR)


def find_reach(observed: Array) -> Reach:
    return Reach(_steps_back(observed), _steps_back(observed[..., ::-1])[..., ::-1])


def neighbours(values: Array, reach: Reach) -> tuple[Array, Array]:
    """The nearest other reading on each side. One stands in for the other at an end."""
    xp, time = namespace(values), np.arange(values.shape[-1])
    has_before, has_after = reach.back < FAR, reach.on < FAR
    before = pick(values, time - reach.back * has_before) * has_before
    after = pick(values, time + reach.on * has_after) * has_after
    return xp.where(has_before, before, after), xp.where(has_after, after, before)


def share_of_way(reach: Reach) -> Array:
    """How far each cell lies from the reading before it to the one after, from 0 to 1."""
    return reach.back.astype(np.float32) / (reach.back + reach.on).astype(np.float32)


def straight_line(values: Array, reach: Reach) -> Array:
    """The line between each cell's neighbours, level at the ends, and 0 if it has none."""
    before, after = neighbours(values, reach)
    return before + share_of_way(reach) * (after - before)


def with_lines(
    values: Array, observed: Array, layout: Layout, reach: Reach | None = None
) -> Window:
    """A window of the readings, with straight lines for the first guess."""
    reach, values = reach or find_reach(observed), (values * observed).astype(np.float32)
    values = values + straight_line(values, reach) * ~observed
    return Window(values, observed, (~observed).astype(np.float32), reach, layout)


def with_guess(window: Window, estimate: Estimate) -> Window:
    """`window` with the estimate in its gaps."""
    hidden = ~window.observed
    values = window.values * window.observed + estimate.mean * hidden
    return window._replace(values=values, variance=estimate.variance * hidden)
