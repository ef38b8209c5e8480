"""A column that often rests on its lowest or highest value, as sunshine and rain do on 0."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.guess import Guess, Sample, share_below
from tsjax.tables.columns.kinds.number import Number, Readings, natural_bounds

_NEIGHBOURS = 7  # Cycles to each side that say whether it always rests at this time.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mass(Number):
    """The fill is the mean, or exactly the point where that is all but certain."""

    name: ClassVar[str] = "mass"
    has_glitches: ClassVar[bool] = False  # A lone wet day is no glitch.
    averaged: ClassVar[bool] = True

    point: float = 0.0
    side: int = 1  # Whether the other readings lie above or below it.
    # Of the other readings' distances from the point; all 0 if no reading is at the point.
    least: float = 0.0
    typical: float = 0.0
    squared: float = 0.0

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        values, counts = readings.tally
        at = counts.argmax()
        if at not in (0, len(values) - 1) or len(values) < 4 or counts[at] < 0.1 * counts.sum():
            return False
        visits = np.count_nonzero(np.diff(readings.seen == values[at]))
        return bool(visits >= 4 and counts[at] >= 4 * np.delete(counts, at).max())

    @classmethod
    def of(cls, readings: Readings) -> Self:
        counts = readings.tally.counts
        above = counts[0] >= counts[-1]
        return cls.resting_on(readings, readings.lowest if above else readings.highest)

    @classmethod
    def resting_on(cls, readings: Readings, point: float) -> Self:
        low, high = natural_bounds(readings)
        side = 1 if point <= readings.lowest else -1
        low, high = (point, high) if side > 0 else (low, point)
        kind = cls(low=low, high=high, whole=readings.whole, point=point, side=side)
        away = np.abs(readings.seen[readings.seen != point] - point)
        if not 0 < len(away) < len(readings.seen):
            return kind
        least, typical, squared = float(away.min()), float(away.mean()), float((away**2).mean())
        return dataclasses.replace(kind, least=least, typical=typical, squared=squared)

    def describe(self) -> str:
        return f"often exactly {self.point:g}"

    def fill(self, guess: Guess) -> np.ndarray:
        mean = guess.mean[:, 0]
        return np.where(np.abs(mean - self.point) < 0.02 * self.typical, self.point, mean)

    def value(self, guess: Guess, sample: Sample) -> np.ndarray:
        """Whether it leaves the point is drawn first, with the chance that gives its moments.

        If it leaves with chance p, by amounts shaped like the readings', then for its distance d,
        E[d]^2 / E[d^2] = p typical^2 / squared.
        """
        values = sample.values[:, 0]
        if not self.typical:
            return values
        distance = (self.side * (guess.mean[:, 0] - self.point)).clip(0)
        moments = distance**2 / (distance**2 + guess.spread()[:, 0] ** 2 + 1e-300)
        chance = np.minimum(moments * self.squared / self.typical**2, 1)
        # A tail that is too light makes that chance too large, unless it is near 1.
        chance = np.clip(distance / self.typical, chance**2, chance)
        leaves = share_below(self.side * sample.normal[:, 0]) > 1 - chance
        amount = self.side * (values - self.point)
        amount = np.where(chance < 1, np.maximum(amount, self.least), amount)
        return self.point + self.side * amount * leaves

    def limits(self, guess: Guess) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not self.typical:
            return -np.inf, np.inf
        certain = always_rests(guess, self.point)
        certain &= np.abs(guess.mean[:, 0] - self.point) < self.typical / 2
        return np.where(certain, self.point, -np.inf), np.where(certain, self.point, np.inf)


def always_rests(guess: Guess, point: float) -> np.ndarray:
    """Where the nearby cycles all rest at the same phase, if that holds for 99% of readings."""
    rests = np.zeros(len(guess.time), bool)
    for cycle in guess.cycles:
        if abs(cycle - round(cycle)) < 0.01:
            rests |= _rests_in_cycle(guess, point, round(cycle))
    return rests


def _rests_in_cycle(guess: Guess, point: float, cycle: int) -> np.ndarray:
    phase = np.round(guess.time - guess.time[0]).astype(np.int64) % cycle
    order = np.argsort(phase, kind="stable")
    phase, readings = phase[order], guess.readings[order]
    seen = ~np.isnan(readings)
    moved = np.concatenate([[0], np.cumsum(readings[seen] != point)])
    own = np.cumsum(seen) - seen  # Each point's place among the readings.
    first = np.maximum(own - _NEIGHBOURS, np.searchsorted(phase[seen], phase))
    last = np.minimum(own + seen + _NEIGHBOURS, np.searchsorted(phase[seen], phase, "right"))
    last = own + seen if guess.past_only else last
    others_moved = moved[last] - moved[first] - (seen & (readings != point))
    rests = np.empty(len(order), bool)
    rests[order] = (last - first - seen >= 2) & (others_moved == 0)

    tried = rests & ~np.isnan(guess.readings)
    failed = tried & (guess.readings != point)
    trials, failures = (np.cumsum(x) if guess.past_only else x.sum() for x in (tried, failed))
    return rests & (trials >= 20) & (failures <= trials / 100)
