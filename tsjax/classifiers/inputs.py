"""Checks a user's series and labels, and puts the series into one array."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from tsjax._arrays import padded
from tsjax.errors import InputError
from tsjax.transforms.checks import as_floats, is_ragged

_SHAPES = "(series, time), (series, channel, time), or a list of series of any lengths"
# NaN at the ends of series is padding only if it is more than this share of all time steps.
_MIN_PADDING_SHARE = 0.05


class PaddedSeries(NamedTuple):
    """Series of any lengths in one array, with NaN in their gaps and after their ends."""

    values: Float[np.ndarray, "series channel time"]
    lengths: Int[np.ndarray, " series"]

    @property
    def has_readings(self) -> Bool[np.ndarray, " series"]:
        """Whether each series has at least one value."""
        return ~np.isnan(self.values).all(axis=(1, 2))

    def take(self, rows: Any) -> PaddedSeries:
        """Returns the series that the NumPy index `rows` selects."""
        return PaddedSeries(self.values[rows], self.lengths[rows])

    def to_list(self) -> list[Float[np.ndarray, "channel _time"]]:
        """Returns each series without its padding."""
        return [one[:, :length] for one, length in zip(self.values, self.lengths, strict=True)]

    def trimmed(self) -> PaddedSeries:
        """Returns the same values, with each length set so that the series ends in a reading.

        A series with no reading keeps the full length.
        """
        observed = ~np.isnan(self.values).all(axis=1)
        trailing_nans = observed[:, ::-1].argmax(axis=1)
        return self._replace(lengths=(observed.shape[1] - trailing_nans).astype(np.int32))


def as_padded_series(series: Any) -> PaddedSeries:
    """Returns a user's array or list of series in one layout, or raises `InputError`."""
    if is_ragged(series):
        items = [np.atleast_2d(as_floats(np.asanyarray(one))) for one in series]
        if len({one.shape[:-1] for one in items}) > 1:
            raise InputError(f"The series differ in their channels. Give {_SHAPES}.")
        lengths = np.array([one.shape[-1] for one in items])
        values = np.stack([padded(one, lengths.max()) for one in items])
    else:
        values = np.asarray(as_floats(series), float)
        if values.ndim == 2:
            values = values[:, None]
        lengths = np.full(len(values), values.shape[-1])
    if values.ndim != 3 or not values.size:
        raise InputError(f"The series have shape {values.shape}. Give {_SHAPES}.")
    return PaddedSeries(values, lengths.astype(np.int32))


def has_varying_lengths(series: PaddedSeries) -> bool:
    """Returns whether the lengths differ, or the user has padded the series with NaN.

    NaN is taken for padding if there is much of it at the ends, and more there than elsewhere.
    """
    if np.ptp(series.lengths):
        return True
    missing = np.isnan(series.values).all(axis=1)
    trailing = missing.size - series.trimmed().lengths.sum()
    return bool(trailing > max(_MIN_PADDING_SHARE * missing.size, missing.sum() / 2))


def as_labels(labels: Any, *, count: int) -> np.ndarray:
    """Returns an array of `count` labels, all numbers or all text, or raises `InputError`."""
    given = np.asarray(labels)
    if given.shape != (count,):
        raise InputError(f"Give one label for each of the {count} series, not shape {given.shape}.")
    items = given.tolist()
    all_text = all(isinstance(label, str) for label in items)
    all_numbers = all(isinstance(label, int | float) and not math.isnan(label) for label in items)
    if not (all_text or all_numbers):
        raise InputError("Labels must be all text or all numbers. Leave out series that lack one.")
    return np.array(items) if given.dtype == object else given
