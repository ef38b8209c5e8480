"""A user's own arrays as a `Dataset`."""

import numpy as np
from numpy.typing import ArrayLike

from tsjax.datasets.dataset import Dataset
from tsjax.errors import InputError

_SHAPES = "Give (series, time) or (series, channel, time), with NaN for gaps and padding."


def _series(values: ArrayLike, what: str) -> np.ndarray:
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
    """Makes a set of `(series, time)` or `(series, channel, time)` arrays. Labels are optional.

    >>> data = from_arrays([[1, 2], [3, 4]], [[5, 6]], train_labels=["b", "a"], test_labels=["b"])
    >>> data.classes, data.train_labels, data.test_labels
    (('a', 'b'), array([1, 0]), array([1]))
    """
    train, test = _series(train, f"{name}'s train"), _series(test, f"{name}'s test")
    if train.shape[1:] != test.shape[1:]:
        raise InputError(
            f"{name}'s train is {train.shape} and its test is {test.shape}. "
            "Give both the same channels, and pad the shorter series with NaN."
        )
    if train_labels is None and test_labels is None:
        return Dataset(name, train, test, np.zeros(len(train), int), np.zeros(len(test), int), ())
    labels = np.asarray(train_labels), np.asarray(test_labels)
    if [part.shape for part in labels] != [(len(train),), (len(test),)]:
        raise InputError(f"{name} needs one label for each series of both splits, or no labels.")
    classes, codes = np.unique(np.concatenate(labels), return_inverse=True)
    names = tuple(map(str, classes))
    return Dataset(name, train, test, codes[: len(train)], codes[len(train) :], names)
