"""A column that often equals its lowest or highest value exactly, as rain and sunshine equal 0."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.base import (
    ColumnPosterior,
    Kind,
    Readings,
    Sample,
    natural_bounds,
    normal_cdf,
)

_MIN_SHARE = 0.1  # At least this share of the readings must equal the mass value.
_SNAP_DISTANCE = 0.02  # A fill within this share of `mean_distance` becomes the mass value.
# For the rule that a column always has the mass value at some phases of a cycle:
_NEARBY_CYCLES = 7  # So many readings on each side, at the same phase, must all have that value.
_MIN_TRIALS = 20  # The rule must have been tested on so many readings.


@dataclasses.dataclass(frozen=True, kw_only=True)
class PointMass(Kind):
    """A mixture of one exact value and a continuous part, as in a zero-inflated model.

    The fill is the mean, or exactly the mass value where that is almost certain.
    """

    name: ClassVar[str] = "mass"
    fills_are_averages: ClassVar[bool] = True
    can_be_suspect: ClassVar[bool] = False  # One wet day among dry ones is no fault.

    mass_value: float = 0.0  # The exact value that recurs.
    side: int = 1  # 1 if the other readings lie above the mass value, and -1 if below.
    # How far the other readings lie from the mass value. All three are 0 if no reading has that
    # value, or if all have.
    min_distance: float = 0.0
    mean_distance: float = 0.0
    mean_square_distance: float = 0.0

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether an extreme value is by far the commonest, and is returned to."""
        values, counts = readings.histogram
        mode = counts.argmax()
        is_extreme = mode in (0, len(values) - 1)
        if not is_extreme or len(values) < 4 or counts[mode] < _MIN_SHARE * counts.sum():
            return False
        arrivals_and_departures = np.count_nonzero(np.diff(readings.observed == values[mode]))
        next_commonest = np.delete(counts, mode).max()
        return bool(arrivals_and_departures >= 4 and counts[mode] >= 4 * next_commonest)

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns the kind with its mass value at the commoner of the two extremes."""
        counts = readings.histogram.counts
        mass_value = readings.lowest if counts[0] >= counts[-1] else readings.highest
        return cls.fit_at(readings, mass_value)

    @classmethod
    def fit_at(cls, readings: Readings, mass_value: float) -> Self:
        """Returns the kind for a given mass value, which also bounds the fills."""
        low, high = natural_bounds(readings)
        if mass_value <= readings.lowest:
            side = 1
            low = mass_value
        else:
            side = -1
            high = mass_value
        kind = cls(low=low, high=high, whole=readings.whole, mass_value=mass_value, side=side)
        distances = np.abs(readings.observed[readings.observed != mass_value] - mass_value)
        if not 0 < len(distances) < len(readings.observed):
            return kind
        return dataclasses.replace(
            kind,
            min_distance=float(distances.min()),
            mean_distance=float(distances.mean()),
            mean_square_distance=float((distances**2).mean()),
        )

    def describe(self) -> str:
        return f"often exactly {self.mass_value:g}"

    def decode(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the mean, or the mass value where the mean is very near it."""
        mean = posterior.mean[:, 0]
        near = np.abs(mean - self.mass_value) < _SNAP_DISTANCE * self.mean_distance
        return np.where(near, self.mass_value, mean)

    def decode_sample(self, posterior: ColumnPosterior, sample: Sample) -> np.ndarray:
        """Returns the sample's value, or the mass value where its quantile lies in the mass."""
        values = sample.values[:, 0]
        if not self.mean_distance:
            return values
        chance = self._chance_off_mass(posterior)
        off_mass = normal_cdf(self.side * sample.z_scores[:, 0]) > 1 - chance
        distance = self.side * (values - self.mass_value)
        distance = np.where(chance < 1, np.maximum(distance, self.min_distance), distance)
        return self.mass_value + self.side * distance * off_mass

    def _chance_off_mass(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the probability p that each value is off the mass, by matching moments.

        If a value leaves the mass by amounts distributed like the readings', up to a scale, then
        its distance d has E[d]² / E[d²] = p * mean_distance² / mean_square_distance.
        """
        distance = (self.side * (posterior.mean[:, 0] - self.mass_value)).clip(0)
        moment_ratio = distance**2 / (distance**2 + posterior.std()[:, 0] ** 2 + 1e-300)
        chance = np.minimum(moment_ratio * self.mean_square_distance / self.mean_distance**2, 1)
        # The posterior's tail is light, which overstates p. So lower it towards the estimate from
        # the mean alone, but not below p², which keeps a p near 1 as it is.
        return np.clip(distance / self.mean_distance, chance**2, chance)

    def limits(self, posterior: ColumnPosterior) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Returns limits that allow only the mass value, where nearby cycles and the mean agree."""
        if not self.mean_distance:
            return -np.inf, np.inf
        certain = always_equals_at_phase(posterior, self.mass_value)
        certain &= np.abs(posterior.mean[:, 0] - self.mass_value) < self.mean_distance / 2
        lowest = np.where(certain, self.mass_value, -np.inf)
        highest = np.where(certain, self.mass_value, np.inf)
        return lowest, highest


def always_equals_at_phase(posterior: ColumnPosterior, value: float) -> np.ndarray:
    """Returns for each point whether nearby cycles all read `value` at its phase, as at night.

    A cycle counts only if this rule predicts the readings themselves with 99% precision.
    """
    always = np.zeros(len(posterior.time), bool)
    for cycle in posterior.cycles:
        if abs(cycle - round(cycle)) < 0.01:
            predicted = _nearby_cycles_equal(posterior, value, round(cycle))
            always |= predicted & _is_reliable(predicted, posterior, value)
    return always


def _nearby_cycles_equal(posterior: ColumnPosterior, value: float, cycle: int) -> np.ndarray:
    """Returns whether each point has two or more other readings at its phase, all of `value`."""
    phase = np.round(posterior.time - posterior.time[0]).astype(np.int64) % cycle
    by_phase = np.argsort(phase, kind="stable")
    phase = phase[by_phase]
    readings = posterior.readings[by_phase]
    observed = ~np.isnan(readings)

    # Each point's neighbours, itself included, are `readings[observed][start:stop]`.
    rank = np.cumsum(observed) - observed
    start = np.maximum(rank - _NEARBY_CYCLES, np.searchsorted(phase[observed], phase))
    stop = rank + observed
    if not posterior.past_only:
        stop = np.minimum(stop + _NEARBY_CYCLES, np.searchsorted(phase[observed], phase, "right"))

    differing = np.concatenate([[0], np.cumsum(readings[observed] != value)])
    others_differing = differing[stop] - differing[start] - (observed & (readings != value))
    all_equal = np.empty(len(by_phase), bool)
    all_equal[by_phase] = (stop - start - observed >= 2) & (others_differing == 0)
    return all_equal


def _is_reliable(predicted: np.ndarray, posterior: ColumnPosterior, value: float) -> np.ndarray:
    """Returns whether 99% of the readings that are `predicted` to equal `value` do so."""
    tested = predicted & ~np.isnan(posterior.readings)
    failed = tested & (posterior.readings != value)
    if posterior.past_only:
        trials, failures = np.cumsum(tested), np.cumsum(failed)
    else:
        trials, failures = tested.sum(), failed.sum()
    return (trials >= _MIN_TRIALS) & (failures <= trials / 100)
