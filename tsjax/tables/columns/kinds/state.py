"""A column that takes one of a few values: a flag, a set point, a status code or a category."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.base import ColumnPosterior, Kind, Readings, Sample, normal_cdf
from tsjax.tables.time import gaps

MAX_STATES = 12
_MAX_STATES_WITHOUT_HINT = 8  # If the header does not suggest a state.
_STATE_WORDS = {"state", "status", "mode", "flag", "code", "setpoint", "set", "stage", "gear"}
_STATE_WORDS |= {"alarm"}
_QUANTITY_WORDS = {"price", "cost", "rate", "count", "sales", "units", "sold", "qty", "quantity"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiscreteState(Kind):
    """The imputer gets a one-hot encoding, and the fill is the most probable state.

    With one or two states, it gets the readings themselves.
    """

    name: ClassVar[str] = "state"
    discrete: ClassVar[bool] = True
    can_be_suspect: ClassVar[bool] = False
    has_total: ClassVar[bool] = False
    has_seasonal_mean: ClassVar[bool] = False
    in_sums: ClassVar[bool] = False
    in_orders: ClassVar[bool] = False

    values: tuple[float, ...] = (0.0, 1.0)

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether it has few values, and is binary, or is headed or acts like a state."""
        distinct = len(readings.histogram.values)
        if distinct > MAX_STATES or readings.words & _QUANTITY_WORDS:
            return False
        values_repeat = distinct > 1 and len(readings.observed) >= 2 * distinct
        if readings.binary or (readings.words & _STATE_WORDS and values_repeat):
            return True
        return 2 <= distinct <= _MAX_STATES_WITHOUT_HINT and _acts_like_state(readings)

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns the kind with the column's distinct values. Too many raise `InputError`."""
        values = (0.0, 1.0) if readings.binary else tuple(readings.histogram.values.tolist())
        if len(values) > MAX_STATES:
            raise InputError(
                f"Column {readings.name!r} takes {len(values):,} values, and a state takes at most "
                f"{MAX_STATES}. Give it another kind."
            )
        return cls(values=values)

    def describe(self) -> str:
        return "a flag" if self.values == (0, 1) else "a state"

    def channel_suffixes(self) -> tuple[str, ...]:
        """Returns a suffix for each state, numbered from 1. Up to two states share one channel."""
        count = len(self.values)
        return ("",) if count <= 2 else tuple(f" (state {n + 1})" for n in range(count))

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns the channels, in which a reading that is none of `values` is a gap."""
        column = readings[:, None]
        channels = column if len(self.values) <= 2 else column == self.values
        return np.where(np.isin(column, self.values), channels, np.nan)

    def decode(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the most probable state."""
        return self._states_at(self._probabilities(posterior).argmax(axis=1), posterior)

    def decode_sample(self, posterior: ColumnPosterior, sample: Sample) -> np.ndarray:
        """Returns the state at the sample's quantile of the categorical distribution."""
        cumulative = np.cumsum(self._probabilities(posterior), axis=1)[:, :-1]
        quantile = normal_cdf(sample.z_scores[:, :1])
        return self._states_at((cumulative < quantile).sum(axis=1), posterior)

    def _probabilities(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the `(point, state)` probabilities that the channels' means imply."""
        weights = np.nan_to_num(posterior.mean)
        if len(self.values) == 2:
            of_second = (weights - self.values[0]) / (self.values[1] - self.values[0])
            weights = np.hstack([1 - of_second, of_second])
        weights = weights.clip(1e-9, 1)
        return weights / weights.sum(axis=1, keepdims=True)

    def _states_at(self, indices: np.ndarray, posterior: ColumnPosterior) -> np.ndarray:
        """Returns `values[indices]`, but carries forward a reading that is none of `values`."""
        last = gaps.last_reading(posterior.readings)
        familiar = np.isnan(last) | np.isin(last, self.values)
        return np.where(familiar, np.array(self.values)[indices], last)

    def interpolate(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns the last reading, or before the first reading that one."""
        last = gaps.last_reading(readings)
        return np.where(np.isnan(last), gaps.next_reading(readings), last)

    def error(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns 1 for a wrong state, and 0 for the right one."""
        return np.where(np.isnan(fills), np.nan, fills != truth)


def _acts_like_state(readings: Readings) -> bool:
    """Returns whether a column keeps coming back to the same few values."""
    values, counts = readings.histogram
    size = len(readings.observed)
    jumps = np.abs(readings.changes[readings.changes != 0])
    if len(jumps) < 2.5 * len(values):  # It seldom returns to a value, so may yet take a new one.
        return False

    # A smooth quantity that is coarsely rounded mostly moves by one unit of its last digit.
    resolution = np.diff(values).min()
    is_power_of_ten = np.isclose(np.log10(resolution), np.round(np.log10(resolution)))
    if len(values) > 2 and is_power_of_ten and (jumps < 1.5 * resolution).mean() > 0.8:
        return False

    jump_rate_if_shuffled = 1 - ((counts / size) ** 2).sum()
    persists = len(jumps) / size < jump_rate_if_shuffled / 2
    if readings.whole and 0 <= readings.lowest <= 1:  # It could well be a small count.
        return bool(persists and (size >= 100 or readings.highest > 20))
    return bool(counts.min() >= 3 and (persists or size >= 10 * len(values)))
