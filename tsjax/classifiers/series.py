"""Checking a user's series and labels, and giving the series one layout."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from tsjax._arrays import padded
from tsjax.errors import InputError
from tsjax.transforms.checks import as_floats, is_ragged

_SHAPES = "(series, time), (series, channel, time), or a list of series of any lengths"


class Batch(NamedTuple):
    """Series with NaN in their gaps, and after their ends."""

    values: Float[np.ndarray, "series channel time"]
    lengths: Int[np.ndarray, " series"]

    def take(self, rows: Any) -> "Batch":
        return Batch(self.values[rows], self.lengths[rows])

    @property
    def observed(self) -> np.ndarray:
        """Which series have a value at all."""
        return ~np.isnan(self.values).all(axis=(1, 2))


def as_batch(series: Any) -> Batch:
    """Checks the series."""
    if is_ragged(series):
        items = [np.atleast_2d(as_floats(np.asanyarray(one))) for one in series]
        if len({one.shape[:-1] for one in items}) > 1:
            raise InputError(f"The series differ in their channels. Give {_SHAPES}.")
        lengths = np.array([one.shape[-1] for one in items])
        values = np.stack([padded(one, lengths.max()) for one in items])
    else:
        values = np.asarray(as_floats(series), float)
        values = values[:, None] if values.ndim == 2 else values
        lengths = np.full(len(values), values.shape[-1])
    if values.ndim != 3 or not values.size:
        raise InputError(f"The series have shape {values.shape}. Give {_SHAPES}.")
    return Batch(values, lengths.astype(np.int32))


def unpadded(batch: Batch) -> Batch:
    """With each series ending at its last value."""
    seen = ~np.isnan(batch.values).all(axis=1)
    return batch._replace(lengths=(seen.shape[1] - seen[:, ::-1].argmax(axis=1)).astype(np.int32))


def is_padded(batch: Batch) -> bool:
    """Whether the series differ in length, or NaN at their ends is plainly padding, not gaps."""
    empty = np.isnan(batch.values).all(axis=1)
    trailing = empty.size - unpadded(batch).lengths.sum()
    return bool(np.ptp(batch.lengths) or trailing > max(0.05 * empty.size, empty.sum() / 2))


def as_labels(labels: Any, count: int) -> np.ndarray:
    """Checks that there is one number or text for each of `count` series."""
    given = np.asarray(labels)
    if given.shape != (count,):
        raise InputError(f"Give one label for each of the {count} series, not shape {given.shape}.")
    items = given.tolist()
    texts = all(isinstance(label, str) for label in items)
    if not texts and not all(isinstance(label, int | float) and label == label for label in items):
        raise InputError("Labels must be all text or all numbers. Leave out series that lack one.")
    return np.array(items) if given.dtype == object else given
