"""An ordinary number, and so what every kind does unless it says otherwise."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tsjax.tables.columns.kinds.guess import Guess, Sample
from tsjax.tables.time.gaps import interpolate

_SHARE_WORDS = {"%", "percent", "pct", "humidity", "hum", "rh"}


@dataclasses.dataclass
class Readings:
    """One column of one series, from which its kind is found."""

    name: str
    values: np.ndarray  # Over the points, with NaN for gaps.
    words: set[str]  # Of its header and its series' name.
    binary: bool = False  # In all series the column holds only 0 and 1.

    @functools.cached_property
    def seen(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @functools.cached_property
    def steps(self) -> np.ndarray:
        return np.diff(self.seen)

    @functools.cached_property
    def tally(self) -> "Tally":
        return Tally(*np.unique(self.seen, return_counts=True))

    @functools.cached_property
    def whole(self) -> bool:
        return np.array_equal(self.tally.values, np.round(self.tally.values))

    @property
    def lowest(self) -> float:
        return float(self.tally.values[0])

    @property
    def highest(self) -> float:
        return float(self.tally.values[-1])


class Tally(NamedTuple):
    values: np.ndarray  # Distinct, and rising.
    counts: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Number:
    """Goes in as it is, and its fill is the mean. The fields are what a model file keeps."""

    name: ClassVar[str] = "number"
    averaged: ClassVar[bool] = False  # Its fill is an average that no single reading may equal.
    rounded: ClassVar[bool] = True  # To the decimals of its column.
    interval_by_draws: ClassVar[bool] = False
    has_glitches: ClassVar[bool] = True  # A lone reading far from its neighbours is suspect.
    adds_up: ClassVar[bool] = True  # The sum of its readings means something.
    has_profile: ClassVar[bool] = True  # The mean at each phase of a cycle means something.

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False  # Draws and the ends of intervals are whole numbers.

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        return True

    @classmethod
    def of(cls, readings: Readings) -> Self:
        low, high = natural_bounds(readings)
        return cls(low=low, high=high)

    def describe(self) -> str:
        return "a number"

    def channels(self) -> tuple[str, ...]:
        """What the imputer gets, as endings for the column's name."""
        return ("",)

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The way in, to `(point, channel)`."""
        return readings[:, None]

    def fill(self, guess: Guess) -> np.ndarray:
        """The way back. Like the next two, it matters only at the gaps."""
        return guess.mean[:, 0]

    def value(self, guess: Guess, sample: Sample) -> np.ndarray:
        """The way back for a draw, or for an end of an interval."""
        return sample.values[:, 0]

    def limits(self, guess: Guess) -> tuple[np.ndarray | float, np.ndarray | float]:
        """What is possible at each point, within `low` and `high`."""
        return -math.inf, math.inf

    def line(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The simplest sensible fill, for the check to compare with."""
        return interpolate(time, readings)

    def miss(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return fills - truth

    def holds(self, lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (lower <= truth) & (truth <= upper)

    def wrap(self, values: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Brings values that went round, or would by rounding, back into range."""
        return values


def natural_bounds(readings: Readings) -> tuple[float, float]:
    """No negative fill if no reading is negative, and none above a ceiling that readings hit."""
    if not len(readings.seen):
        return 0.0, math.inf
    if readings.lowest < 0:
        return -math.inf, math.inf
    top, counts = readings.highest, readings.tally.counts
    if top in (1, 100, 360) and counts[-1] > 2 and not (top == 1 and readings.whole):
        return 0.0, top
    if len(counts) >= 20 and counts[-1] >= max(5, 4 * counts[-6:-1].max()):
        return 0.0, top  # As an inverter's or a sensor's limit.
    return 0.0, 100.0 if top <= 100 and readings.words & _SHARE_WORDS else math.inf
