"""What the imputer makes of one column of one series, as a kind needs it for the way back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Guess(NamedTuple):
    readings: np.ndarray  # (point,)
    time: np.ndarray  # (point,), in steps.
    mean: np.ndarray  # (point, channel)
    spread: Callable[[], np.ndarray]  # The standard deviations, which cost time.
    cycles: tuple[float, ...]  # In steps.
    past_only: bool


class Sample(NamedTuple):
    """The channels, each as far out as a standard normal value. Both are `(point, channel)`."""

    values: np.ndarray
    normal: np.ndarray


def share_below(normal: np.ndarray) -> np.ndarray:
    """The standard normal distribution function."""
    from scipy.special import ndtr  # Most tables never need it, and it is slow to load.

    return np.asarray(ndtr(normal))
