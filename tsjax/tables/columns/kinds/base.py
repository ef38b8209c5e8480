"""What a kind of column is given, and what it has to do.

A kind `encode`s a column's readings as one or more channels for the imputer, and decodes the
imputer's posterior of those channels as values of the column. A *point* is one time of a series.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
lazy from scipy.special import ndtr

from tsjax import storage
from tsjax.errors import InputError
from tsjax.tables.time.gaps import interpolate

_PERCENT_WORDS = {"%", "percent", "pct", "humidity", "hum", "rh"}
_USUAL_CEILINGS = (1, 100, 360)


class Histogram(NamedTuple):
    """The distinct values of a column in rising order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


@dataclasses.dataclass
class Readings:
    """One column of one series, with the statistics from which its kind is found."""

    name: str
    values: np.ndarray  # (point,), with NaN for gaps.
    words: set[str]  # The lower-case words of its header and of its series' name.
    binary: bool = False  # Whether the column holds only 0 and 1, in every series.

    @functools.cached_property
    def observed(self) -> np.ndarray:
        """The values without the gaps."""
        return self.values[~np.isnan(self.values)]

    @functools.cached_property
    def changes(self) -> np.ndarray:
        """The change from each reading to the next, across any gap."""
        return np.diff(self.observed)

    @functools.cached_property
    def histogram(self) -> Histogram:
        return Histogram(*np.unique(self.observed, return_counts=True))

    @functools.cached_property
    def whole(self) -> bool:
        """Whether every reading is a whole number."""
        return np.array_equal(self.histogram.values, np.round(self.histogram.values))

    @property
    def lowest(self) -> float:
        return float(self.histogram.values[0])

    @property
    def highest(self) -> float:
        return float(self.histogram.values[-1])


class ColumnPosterior(NamedTuple):
    """The imputer's posterior of one column's channels, with what is known of the column."""

    readings: np.ndarray  # (point,), with NaN for gaps.
    time: np.ndarray  # (point,), in steps.
    mean: np.ndarray  # (point, channel)
    std: Callable[[], np.ndarray]  # Returns (point, channel). It is slow, and seldom needed.
    cycles: tuple[float, ...]  # The lengths of the series' cycles, in steps.
    past_only: bool  # Whether no result may depend on a later point.


class Sample(NamedTuple):
    """A random draw of the channels, or one end of their interval. Both are `(point, channel)`."""

    values: np.ndarray
    z_scores: np.ndarray  # The standard normal values whose quantiles the `values` are.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Kind:
    """The base of all kinds. Its defaults are those of an ordinary number.

    A subclass sets `name`, defines `matches` and `describe`, and overrides whatever else differs.
    Its fields are what `fit` has learned about a column, and are kept in a model file.
    """

    name: ClassVar[str]  # What the user calls it in `kinds=`.
    discrete: ClassVar[bool] = False  # Values are labels: never rounded, and right or wrong.
    circular: ClassVar[bool] = False  # Values wrap around: see `wrap` and `distance_up`.
    fills_are_averages: ClassVar[bool] = False  # The summary warns that fills are too even.
    # A value depends on many points, so its interval needs draws.
    interval_from_draws: ClassVar[bool] = False
    can_be_suspect: ClassVar[bool] = True  # A reading far from its neighbours is reported.
    has_total: ClassVar[bool] = True  # The sum of its readings over time means something.
    has_seasonal_mean: ClassVar[bool] = True  # So does their mean at each phase of a cycle.
    in_sums: ClassVar[bool] = True  # It is searched for sums with other columns.
    in_orders: ClassVar[bool] = True  # It is searched for orders and switches.

    low: float = -math.inf  # The bounds of its fills.
    high: float = math.inf
    whole: bool = False  # Whether draws and the ends of intervals are whole numbers.

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether a column, which has at least one reading, looks like this kind."""
        raise NotImplementedError

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns this kind with its fields set for a column."""
        low, high = natural_bounds(readings)
        return cls(low=low, high=high)

    def describe(self) -> str:
        """Returns the words for it in the summary, such as "an angle"."""
        raise NotImplementedError

    def channel_suffixes(self) -> tuple[str, ...]:
        """Returns what is added to the column's name to name each channel of `encode`."""
        return ("",)

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns the `(point, channel)` values that the imputer gets, with NaN for gaps."""
        return readings[:, None]

    def decode(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the fill at each point. Only those at the gaps are used."""
        return posterior.mean[:, 0]

    def decode_sample(self, posterior: ColumnPosterior, sample: Sample) -> np.ndarray:
        """Returns the value at each point for a draw, or for one end of an interval."""
        return sample.values[:, 0]

    def limits(self, posterior: ColumnPosterior) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Returns the lowest and highest value at each point. `low` and `high` apply as well."""
        return -math.inf, math.inf

    def wrap(self, values: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Returns the values of a circular kind in its range, even after `rounding`."""
        return values

    def interpolate(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns the simplest sensible fill, which the check compares ours with."""
        return interpolate(time, readings)

    def error(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns the error of each fill, which the check squares and averages."""
        return fills - truth

    def distance_up(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Returns how far it is from `start` up to `end`. A circular kind may pass its top."""
        return end - start

    def covers(self, lower: np.ndarray, upper: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Returns whether each value lies in its interval."""
        return (lower <= values) & (values <= upper)

    def to_tree(self) -> dict[str, Any]:
        """Returns the fields for a model file, with the name that tells the subclass."""
        return {"name": self.name, "fields": storage.fields_of(self)}

    @staticmethod
    def from_tree(tree: dict[str, Any], **own: Any) -> Kind:
        """Returns the kind that `to_tree` stored."""
        from tsjax.tables.columns.kinds import KINDS  # That module imports this one.

        if tree["name"] not in KINDS:
            raise InputError(f"The model has an unknown kind, {tree['name']!r}. Upgrade tsjax.")
        return storage.from_fields(KINDS[tree["name"]], tree["fields"])


def natural_bounds(readings: Readings) -> tuple[float, float]:
    """Returns the lowest and highest fill that the readings suggest.

    A column with no negative reading has a floor of 0. It also has a ceiling if its readings keep
    reaching one, or if it is headed like a percentage.
    """
    if not len(readings.observed):
        return 0.0, math.inf
    if readings.lowest < 0:
        return -math.inf, math.inf
    top = readings.highest
    counts = readings.histogram.counts
    only_0_and_1 = top == 1 and readings.whole
    if top in _USUAL_CEILINGS and counts[-1] >= 3 and not only_0_and_1:
        return 0.0, top
    # At the limit of a sensor or an inverter, the top value is far commoner than those below it.
    if len(counts) >= 20 and counts[-1] >= max(5, 4 * counts[-6:-1].max()):
        return 0.0, top
    if top <= 100 and readings.words & _PERCENT_WORDS:
        return 0.0, 100.0
    return 0.0, math.inf


def normal_cdf(z_scores: np.ndarray) -> np.ndarray:
    """Returns the standard normal distribution function at each value."""
    return np.asarray(ndtr(z_scores))
