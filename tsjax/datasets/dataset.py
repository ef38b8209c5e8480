"""The `Dataset` that every source of series returns, and how to make one of your own arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tsjax.errors import InputError

_SHAPES = "Give (series, time) or (series, channel, time), with NaN for gaps and padding."


class Dataset(NamedTuple):
    """A training and a test split, as float64 `(series, time)` or `(series, channel, time)`.

    Both splits have the same length in time. NaN marks gaps, and pads the end of a series that is
    shorter than the longest.
    """

    name: str
    train: np.ndarray
    test: np.ndarray
    train_labels: np.ndarray  # Indices into `classes`; all 0 in a set without labels.
    test_labels: np.ndarray
    classes: tuple[str, ...]  # The labels as the files name them; empty in a set without labels.
    generated: bool = False


def _checked_series(values: ArrayLike, what: str) -> np.ndarray:
    """Returns `values` as float64, with NaN for masked cells. `what` names them in messages."""
    try:
        series: np.ndarray = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except TypeError, ValueError:
        raise InputError(f"{what} is not an array of numbers. {_SHAPES}") from None
    if series.ndim not in (2, 3) or not series.size:
        raise InputError(f"{what} has shape {series.shape}. {_SHAPES}")
    if np.isinf(series).any():
        raise InputError(f"{what} holds an infinite value. If that marks a gap, make it NaN.")
    return series


def from_arrays(
    train: ArrayLike,
    test: ArrayLike,
    *,
    name: str = "own",
    train_labels: ArrayLike | None = None,
    test_labels: ArrayLike | None = None,
) -> Dataset:
    """Returns a `Dataset` of `(series, time)` or `(series, channel, time)` arrays.

    Give labels for both splits or for neither.

    >>> data = from_arrays([[1, 2], [3, 4]], [[5, 6]], train_labels=["b", "a"], test_labels=["b"])
    >>> data.classes, data.train_labels, data.test_labels
    (('a', 'b'), array([1, 0]), array([1]))
    """
    train = _checked_series(train, f"{name}'s train")
    test = _checked_series(test, f"{name}'s test")
    if train.shape[1:] != test.shape[1:]:
        raise InputError(
            f"{name}'s train is {train.shape} and its test is {test.shape}. "
            "Give both the same channels, and pad the shorter series with NaN."
        )
    if train_labels is None and test_labels is None:
        classes = np.array([])
        codes = np.zeros(len(train) + len(test), int)
    else:
        labels = [np.asarray(train_labels), np.asarray(test_labels)]
        if [split.shape for split in labels] != [(len(train),), (len(test),)]:
            raise InputError(
                f"{name} needs one label for each series of both splits, or no labels."
            )
        classes, codes = np.unique(np.concatenate(labels), return_inverse=True)
    return Dataset(
        name=name,
        train=train,
        test=test,
        train_labels=codes[: len(train)],
        test_labels=codes[len(train) :],
        classes=tuple(map(str, classes)),
    )
