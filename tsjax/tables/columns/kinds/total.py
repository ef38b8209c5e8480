"""A running total goes in as its rise at each step, and comes back scaled to meet its readings."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.guess import Guess, Sample
from tsjax.tables.columns.kinds.mass import always_rests
from tsjax.tables.columns.kinds.number import Number, Readings
from tsjax.tables.time import gaps

_WORDS = {"total", "cum", "cumul", "cumulative", "cumulated", "accumulated", "running", "meter"}
_WORDS |= {"odometer", "counter", "mileage", "kwh", "mwh", "wh", "ytd", "zählerstand"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Total(Number):
    """It never falls, except by a reset to 0."""

    name: ClassVar[str] = "total"
    adds_up: ClassVar[bool] = False
    has_glitches: ClassVar[bool] = False
    interval_by_draws: ClassVar[bool] = True

    resets: int = 0

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        rises, resets = (readings.steps > 0).sum(), _resets(readings.seen).sum()
        hinted = bool(readings.words & _WORDS)
        if readings.lowest < 0 or rises < (4 if hinted else 40) or rises < 5 * resets:
            return False
        # Across a gap a reset may look like a small fall. Corrections are rare.
        values = readings.values if resets else readings.seen
        corrections = ((np.diff(values) < 0) & ~_resets(values)).sum()
        if corrections > rises / 200 or hinted:
            return bool(corrections <= rises / 200)
        # With no hint, a long series must also rise by fits and starts, as a trend does not.
        steps = np.diff(readings.values)
        steps = steps[steps >= 0]
        return bool(len(steps) >= 80 and np.abs(np.diff(steps)).mean() > 0.1 * steps.mean())

    @classmethod
    def of(cls, readings: Readings) -> Self:
        low = 0.0 if readings.lowest >= 0 else -np.inf
        return cls(low=low, whole=readings.whole, resets=int(_resets(readings.seen).sum()))

    @property
    def often_reset(self) -> bool:
        """Often enough for the imputer to learn when."""
        return self.resets >= 3

    def describe(self) -> str:
        return "a running total" + " with resets" * (self.resets > 0)

    def channels(self) -> tuple[str, ...]:
        return (" (rise)", " (reset)")[: 1 + self.often_reset]

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        rise, waited = np.diff(readings, prepend=np.nan), np.diff(time, prepend=np.nan)
        rise[~((waited > 0) & (waited < 2))] = np.nan
        rate = np.where(rise < 0, np.nan, rise) / np.where(waited > 0, waited, 1)
        reset = np.where(np.isnan(rise), np.nan, rise < 0)
        return np.column_stack([rate, reset])[:, : len(self.channels())]

    def fill(self, guess: Guess) -> np.ndarray:
        return self._summed(guess, guess.mean[:, 0])

    def value(self, guess: Guess, sample: Sample) -> np.ndarray:
        return self._summed(guess, sample.values[:, 0])

    def limits(self, guess: Guess) -> tuple[np.ndarray, np.ndarray]:
        left, right = gaps.last_reading(guess.readings), _ahead(guess)
        resets = np.cumsum(self._likely_resets(guess))
        first, last = gaps.before(guess.readings), gaps.after(guess.readings)
        fell = right < left
        no_reset_yet = resets == resets[first.clip(0)]
        none_to_come = resets == resets[last.clip(max=len(resets) - 1)]
        low = np.where(no_reset_yet & ~fell & ~np.isnan(left), left, -np.inf)
        return low, np.where(none_to_come & ~fell & ~np.isnan(right), right, np.inf)

    def _likely_resets(self, guess: Guess) -> np.ndarray:
        return guess.mean[:, -1] > 0.5 if self.often_reset else np.zeros(len(guess.time), bool)

    def _summed(self, guess: Guess, rates: np.ndarray) -> np.ndarray:
        readings, waited = guess.readings, np.diff(guess.time, prepend=guess.time[0])
        rises = self.encode(readings, guess.time)[:, 0]
        resting = always_rests(guess._replace(readings=rises), 0.0)  # As a solar meter at night.
        climb = np.cumsum(np.nan_to_num(rates).clip(0) * np.where(resting, 0, waited))
        left, right = gaps.last_reading(readings), _ahead(guess)
        onward, backward = _from_readings(climb, readings)
        # Where no rise was expected, what there is goes evenly.
        since, until = _from_readings(np.cumsum(waited * ~resting), readings)
        throughout = since + until == 0
        since, until = np.where(throughout, _from_readings(guess.time, readings), (since, until))
        even = 0.01 * np.abs(right - left) / np.maximum(since + until, 1e-12)
        share = (onward + even * since) / (onward + backward + even * (since + until) + 1e-300)
        values = np.where(np.isnan(right), left + onward, left + share * (right - left))
        values = np.where(np.isnan(left), right - backward, values)

        reset = right < left if self.often_reset else right < left / 2
        likely = self._likely_resets(guess)
        beside = np.isnan(readings) & (reset | likely | np.roll(likely, -1)) & ~np.isnan(left)
        following = gaps.after(readings)
        for first in np.unique(gaps.before(readings)[beside]):
            span = slice(first, following[first + 1] + 1)
            chance = guess.mean[span, -1] if self.often_reset else None
            values[span] = _across_resets(readings[first], right[first + 1], climb[span], chance)
        return values


def _resets(values: np.ndarray) -> np.ndarray:
    return values[1:] < values[:-1] / 2


def _from_readings(running: np.ndarray, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far a running sum has come since the last reading, and has to go until the next."""
    known = np.where(np.isnan(readings), np.nan, running)
    return running - gaps.last_reading(known), gaps.next_reading(known) - running


def _ahead(guess: Guess) -> np.ndarray:
    unknown = np.full(len(guess.time), np.nan)
    return unknown if guess.past_only else gaps.next_reading(guess.readings)


def _across_resets(
    left: float, right: float, climb: np.ndarray, chance: np.ndarray | None
) -> np.ndarray:
    """A gap and the readings around it: on from the left, and from 0 after each reset."""
    places = [] if chance is None else (1 + np.flatnonzero(chance[1:] > 0.5)).tolist()
    if not places and right < left:
        if chance is not None and chance[1:].max() > 0.1:
            places = [1 + int(chance[1:].argmax())]
        else:  # As late as leaves time to climb to the right reading.
            places = [1 + int(np.flatnonzero(climb[-1] - climb[:-1] >= right).max(initial=0))]
    values = left + climb - climb[0]
    for place in places:
        values[place:] = climb[place:] - climb[place - 1]
    if places and not np.isnan(right):
        values[places[-1] :] *= right / max(values[-1], 1e-300)
    return values
