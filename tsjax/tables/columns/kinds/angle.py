"""Angles go in as a sine and a cosine, so that a fill takes the short way round."""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.guess import Guess, Sample, share_below
from tsjax.tables.columns.kinds.number import Number, Readings
from tsjax.tables.time.gaps import interpolate

_BEARINGS = {"direction", "dir", "wd", "wdir", "wdf", "winddir", "winddirection", "windrichtung"}
_BEARINGS |= {"heading", "bearing", "azimuth", "course", "cog", "mwd", "drct"}
_MAY_GO_ROUND = {"angle", "phase", "yaw", "lon", "lng", "long", "longitude", "deg", "rad"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Angle(Number):
    """An interval runs upwards from its lower end, so it may be from 350 to 10."""

    name: ClassVar[str] = "angle"
    adds_up: ClassVar[bool] = False
    has_glitches: ClassVar[bool] = False
    has_profile: ClassVar[bool] = False

    start: float = 0.0
    turn: float = 360.0

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        start, turn = _circle(readings)
        if readings.lowest < start - turn / 1000 or readings.highest > start + turn * 1.001:
            return False
        span, steps = (readings.highest - readings.lowest) / turn, np.abs(readings.steps) / turn
        if readings.words & _BEARINGS and turn == 360:
            return span > 1 / 8 or readings.highest > 315
        wraps = steps > 0.75
        if readings.words & (_BEARINGS | _MAY_GO_ROUND):
            return bool(wraps.any()) and span > 0.8
        if wraps.sum() < 3 or span < 0.95 or len(readings.tally.values) < 20:
            return False
        # With no hint, it must cross from end to end in steps like its others.
        across = ((steps > 0.25) & ~wraps).sum()
        usual = np.median(steps[(steps > 0) & ~wraps])
        return bool(across < wraps.sum() / 2 and np.median(1 - steps[wraps]) < 3 * usual)

    @classmethod
    def of(cls, readings: Readings) -> Self:
        start, turn = _circle(readings)
        # North is written as the column writes it: 0, 360 or either.
        top, bottom = readings.highest >= start + turn, readings.lowest <= start
        low = start + 1e-5 * turn * (top and not bottom)
        return cls(low=low, high=start + turn * (1 if top else 1 - 1e-8), start=start, turn=turn)

    def describe(self) -> str:
        return "an angle" if self.turn == 360 else "an angle in radians"

    def channels(self) -> tuple[str, ...]:
        return " (sine)", " (cosine)"

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        radians = readings * (math.tau / self.turn)
        return np.column_stack([np.sin(radians), np.cos(radians)])

    def fill(self, guess: Guess) -> np.ndarray:
        return np.arctan2(guess.mean[:, 0], guess.mean[:, 1]) * (self.turn / math.tau)

    def value(self, guess: Guess, sample: Sample) -> np.ndarray:
        """A wrapped normal: its sine's and cosine's variances sum to 1 - exp(-deviation ** 2)."""
        variance = np.minimum((guess.spread() ** 2).sum(axis=1), 1 - 1e-9)
        normal = sample.normal[:, 0]
        even = np.abs(2 * share_below(normal) - 1) * math.pi  # If any direction were as likely.
        size = np.minimum(np.sqrt(-np.log1p(-variance)) * np.abs(normal), even)
        return self.fill(guess) + np.sign(normal) * size * (self.turn / math.tau)

    def line(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        unwrapped, seen = readings.copy(), ~np.isnan(readings)
        unwrapped[seen] = np.unwrap(readings[seen], period=self.turn)
        return interpolate(time, unwrapped)

    def miss(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (fills - truth + self.turn / 2) % self.turn - self.turn / 2

    def holds(self, lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (truth - lower) % self.turn <= (upper - lower) % self.turn

    def wrap(self, values: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        values = (rounding(values) - self.start) % self.turn + self.start
        return np.where(values < self.low, self.start + self.turn, values)


def _circle(readings: Readings) -> tuple[float, float]:
    """Where the circle starts, and a whole turn."""
    size = max(-readings.lowest, readings.highest)
    radians = size < 6.3 and not readings.whole and readings.highest - readings.lowest > 3
    turn = math.tau if radians or "rad" in readings.words else 360.0
    return -turn / 2 if readings.lowest < 0 else 0.0, turn
