"""A running total, such as a meter's reading, which never falls except by a reset to 0."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.base import ColumnPosterior, Kind, Readings, Sample
from tsjax.tables.columns.kinds.mass import always_equals_at_phase
from tsjax.tables.time import gaps

_TOTAL_WORDS = {"total", "cum", "cumul", "cumulative", "cumulated", "accumulated", "running"}
_TOTAL_WORDS |= {"meter", "odometer", "counter", "mileage", "kwh", "mwh", "wh", "ytd"}
_TOTAL_WORDS |= {"zählerstand"}
_MIN_RISES = 4  # That a column needs to be a total, if its header suggests one.
_MIN_RISES_WITHOUT_HINT = 40
_RISES_PER_CORRECTION = 200  # A total may be corrected downwards, but rarely.
_MIN_RESETS_TO_MODEL = 3  # From fewer, the imputer cannot learn when they happen.


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunningTotal(Kind):
    """The imputer gets the rise per step. Its rises are summed, and scaled to meet the readings."""

    name: ClassVar[str] = "total"
    interval_from_draws: ClassVar[bool] = True
    can_be_suspect: ClassVar[bool] = False
    has_total: ClassVar[bool] = False
    in_orders: ClassVar[bool] = False

    resets: int = 0  # How many the readings show.

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether it hardly ever falls, and is headed like a total or rises unevenly."""
        rises = (readings.changes > 0).sum()
        resets = _is_reset(readings.observed).sum()
        hinted = bool(readings.words & _TOTAL_WORDS)
        min_rises = _MIN_RISES if hinted else _MIN_RISES_WITHOUT_HINT
        if readings.lowest < 0 or rises < min_rises or rises < 5 * resets:
            return False
        # A reset inside a gap can look like a small fall, so then only adjacent rows are compared.
        values = readings.values if resets else readings.observed
        corrections = ((np.diff(values) < 0) & ~_is_reset(values)).sum()
        if corrections > rises / _RISES_PER_CORRECTION:
            return False
        return hinted or _rises_unevenly(readings.values)

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns the kind with the column's number of resets, and a floor of 0 if it keeps one."""
        low = 0.0 if readings.lowest >= 0 else -np.inf
        return cls(low=low, whole=readings.whole, resets=int(_is_reset(readings.observed).sum()))

    @property
    def models_resets(self) -> bool:
        """Whether the imputer gets a second channel, which is 1 at a reset and otherwise 0."""
        return self.resets >= _MIN_RESETS_TO_MODEL

    def describe(self) -> str:
        return "a running total with resets" if self.resets else "a running total"

    def channel_suffixes(self) -> tuple[str, ...]:
        return (" (rise)", " (reset)") if self.models_resets else (" (rise)",)

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns the rise per step since the previous point, and perhaps whether it was reset."""
        rise = np.diff(readings, prepend=np.nan)
        elapsed = np.diff(time, prepend=np.nan)
        adjacent = (elapsed > 0) & (elapsed < 2)
        rise[~adjacent] = np.nan
        rate = np.where(rise < 0, np.nan, rise) / np.where(elapsed > 0, elapsed, 1)
        if not self.models_resets:
            return rate[:, None]
        return np.column_stack([rate, np.where(np.isnan(rise), np.nan, rise < 0)])

    def decode(self, posterior: ColumnPosterior) -> np.ndarray:
        return self._accumulate(posterior.mean[:, 0], posterior)

    def decode_sample(self, posterior: ColumnPosterior, sample: Sample) -> np.ndarray:
        return self._accumulate(sample.values[:, 0], posterior)

    def limits(self, posterior: ColumnPosterior) -> tuple[np.ndarray, np.ndarray]:
        """Returns the readings before and after each gap, unless a reset may lie between."""
        left, right = _readings_around(posterior)
        resets = np.cumsum(self._likely_resets(posterior))
        resets_at_left = resets[gaps.before(posterior.readings).clip(0)]
        resets_at_right = resets[gaps.after(posterior.readings).clip(max=len(resets) - 1)]
        fell = right < left
        above_left = (resets == resets_at_left) & ~fell & ~np.isnan(left)
        below_right = (resets == resets_at_right) & ~fell & ~np.isnan(right)
        return np.where(above_left, left, -np.inf), np.where(below_right, right, np.inf)

    def _likely_resets(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns whether a reset at each point is more likely than not."""
        if not self.models_resets:
            return np.zeros(len(posterior.time), bool)
        return posterior.mean[:, 1] > 0.5

    def _accumulate(self, rates: np.ndarray, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the total at each point, given its rise per step at each."""
        readings = posterior.readings
        time = posterior.time
        # A solar meter, for one, never rises at night.
        observed_rates = self.encode(readings, time)[:, 0]
        idle = always_equals_at_phase(posterior._replace(readings=observed_rates), value=0.0)
        active_time = np.where(idle, 0, np.diff(time, prepend=time[0]))
        risen = np.cumsum(np.nan_to_num(rates).clip(0) * active_time)
        totals = _between_readings(risen, np.cumsum(active_time), posterior)

        left, right = _readings_around(posterior)
        fell = right < left if self.models_resets else right < left / 2
        likely = self._likely_resets(posterior)
        with_reset = np.isnan(readings) & (fell | likely | np.roll(likely, -1)) & ~np.isnan(left)
        next_read = gaps.after(readings)
        for start in np.unique(gaps.before(readings)[with_reset]):
            span = slice(start, next_read[start + 1] + 1)
            chance = posterior.mean[span, 1] if self.models_resets else None
            totals[span] = _across_resets(readings[start], right[start + 1], risen[span], chance)
        return totals


def _is_reset(values: np.ndarray) -> np.ndarray:
    """Returns for each value but the first whether it is under half of the one before."""
    return values[1:] < values[:-1] / 2


def _rises_unevenly(values: np.ndarray) -> bool:
    """Returns whether there are many rises, and they vary as a smooth trend's would not."""
    rises = np.diff(values)
    rises = rises[rises >= 0]
    return bool(len(rises) >= 80 and np.abs(np.diff(rises)).mean() > 0.1 * rises.mean())


def _readings_around(posterior: ColumnPosterior) -> tuple[np.ndarray, np.ndarray]:
    """Returns the last and the next reading at each point. With `past_only`, the next is NaN."""
    left = gaps.last_reading(posterior.readings)
    if posterior.past_only:
        return left, np.full(len(left), np.nan)
    return left, gaps.next_reading(posterior.readings)


def _since_and_until(running: np.ndarray, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns how much a running sum has grown since the last reading, and will until the next."""
    at_readings = np.where(np.isnan(readings), np.nan, running)
    return running - gaps.last_reading(at_readings), gaps.next_reading(at_readings) - running


def _between_readings(
    risen: np.ndarray, active_time: np.ndarray, posterior: ColumnPosterior
) -> np.ndarray:
    """Returns totals that share out each gap's known rise in proportion to the predicted rises.

    Before the first reading and after the last, the predicted rises are taken as they are.

    Args:
        risen: The running sum of the predicted rises.
        active_time: The running sum of the time in which the total can rise.
        posterior: The column's readings and times.
    """
    readings = posterior.readings
    left, right = _readings_around(posterior)
    rise_since, rise_until = _since_and_until(risen, readings)
    since, until = _since_and_until(active_time, readings)
    always_idle = since + until == 0
    since, until = np.where(always_idle, _since_and_until(posterior.time, readings), (since, until))
    # A small constant rate is added, so that a rise is spread evenly where none was predicted.
    base_rate = 0.01 * np.abs(right - left) / np.maximum(since + until, 1e-12)
    whole_rise = rise_since + rise_until + base_rate * (since + until) + 1e-300
    share = (rise_since + base_rate * since) / whole_rise
    totals = np.where(np.isnan(right), left + rise_since, left + share * (right - left))
    return np.where(np.isnan(left), right - rise_until, totals)


def _across_resets(
    left: float, right: float, risen: np.ndarray, chance: np.ndarray | None
) -> np.ndarray:
    """Returns the totals over one gap and its two readings, restarting from 0 at each reset.

    Args:
        left: The reading before the gap.
        right: The reading after it, or NaN.
        risen: The running sum of the predicted rises.
        chance: The probability of a reset at each point, if the imputer models it.
    """
    resets = [] if chance is None else (1 + np.flatnonzero(chance[1:] > 0.5)).tolist()
    if not resets and right < left:
        if chance is not None and chance[1:].max() > 0.1:
            resets = [1 + int(chance[1:].argmax())]
        else:  # The latest point that leaves time to rise to the right reading.
            resets = [1 + int(np.flatnonzero(risen[-1] - risen[:-1] >= right).max(initial=0))]
    totals = left + risen - risen[0]
    for reset in resets:
        totals[reset:] = risen[reset:] - risen[reset - 1]
    if resets and not np.isnan(right):
        totals[resets[-1] :] *= right / max(totals[-1], 1e-300)
    return totals
