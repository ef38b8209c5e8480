"""A state takes one of a few values. It goes in as their chances, and the likeliest comes back."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.guess import Guess, Sample, share_below
from tsjax.tables.columns.kinds.number import Number, Readings
from tsjax.tables.time import gaps

MOST_STATES = 12
_WORDS = {"state", "status", "mode", "flag", "code", "setpoint", "set", "stage", "gear", "alarm"}
_QUANTITIES = {"price", "cost", "rate", "count", "sales", "units", "sold", "qty", "quantity"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class State(Number):
    """Flags, set points, status codes, booleans and categories."""

    name: ClassVar[str] = "state"
    adds_up: ClassVar[bool] = False
    has_glitches: ClassVar[bool] = False
    has_profile: ClassVar[bool] = False
    rounded: ClassVar[bool] = False

    values: tuple[float, ...] = (0.0, 1.0)

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        (values, counts), size = readings.tally, len(readings.seen)
        if len(values) > MOST_STATES or readings.words & _QUANTITIES:
            return False
        if readings.binary or (readings.words & _WORDS and size >= 2 * len(values) > 2):
            return True
        moves = np.abs(readings.steps[readings.steps != 0])
        if not 2 <= len(values) <= 8 or len(moves) < 2.5 * len(values):
            return False  # What seldom comes back to a value may take a new one.
        lasting = len(moves) / size < (1 - ((counts / size) ** 2).sum()) / 2
        notch = np.diff(values).min()
        last_digit = np.isclose(np.log10(notch), np.round(np.log10(notch)))
        if len(values) > 2 and last_digit and (moves < 1.5 * notch).mean() > 0.8:
            return False  # A smooth quantity, coarsely measured.
        if readings.whole and readings.lowest >= 0 and readings.lowest <= 1:
            return bool(lasting and (size >= 100 or readings.highest > 20))  # Else a small count.
        return bool(counts.min() >= 3 and (lasting or size >= 10 * len(values)))

    @classmethod
    def of(cls, readings: Readings) -> Self:
        values = (0.0, 1.0) if readings.binary else tuple(readings.tally.values.tolist())
        if len(values) > MOST_STATES:
            raise InputError(
                f"Column {readings.name!r} takes {len(values):,} values, and a state takes at most "
                f"{MOST_STATES}. Give it another kind."
            )
        return cls(values=values)

    def describe(self) -> str:
        return "a flag" if self.values == (0, 1) else "a state"

    def channels(self) -> tuple[str, ...]:
        count = len(self.values)
        return ("",) if count <= 2 else tuple(f" (state {n + 1})" for n in range(count))

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        known = np.isin(readings, self.values)[:, None]
        each = readings[:, None]
        return np.where(known, each if len(self.values) <= 2 else each == self.values, np.nan)

    def fill(self, guess: Guess) -> np.ndarray:
        return self._chosen(guess, self._chances(guess).argmax(axis=1))

    def value(self, guess: Guess, sample: Sample) -> np.ndarray:
        passed = np.cumsum(self._chances(guess), axis=1)[:, :-1]
        return self._chosen(guess, (passed < share_below(sample.normal[:, :1])).sum(axis=1))

    def _chances(self, guess: Guess) -> np.ndarray:
        chances = np.nan_to_num(guess.mean)
        if len(self.values) == 2:
            upper = (chances - self.values[0]) / (self.values[1] - self.values[0])
            chances = np.hstack([1 - upper, upper])
        chances = chances.clip(1e-9, 1)
        return chances / chances.sum(axis=1, keepdims=True)

    def _chosen(self, guess: Guess, places: np.ndarray) -> np.ndarray:
        """A state that the model never met is taken to last."""
        last = gaps.last_reading(guess.readings)
        known = np.isnan(last) | np.isin(last, self.values)
        return np.where(known, np.array(self.values)[places], last)

    def line(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        last = gaps.last_reading(readings)
        return np.where(np.isnan(last), gaps.next_reading(readings), last)

    def miss(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(fills), np.nan, fills != truth)
