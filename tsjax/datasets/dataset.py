"""What every source of data returns."""

from typing import NamedTuple

import numpy as np


class Dataset(NamedTuple):
    """Two splits of one length: float64 `(series, time)` or `(series, channel, time)`.

    NaN marks gaps, and pads the end of a series that is shorter than the longest.
    """

    name: str
    train: np.ndarray
    test: np.ndarray
    train_labels: np.ndarray  # Indices into `classes`; all 0 in a set without labels.
    test_labels: np.ndarray
    classes: tuple[str, ...]  # The labels as the files name them; empty in a set without labels.
    generated: bool = False
