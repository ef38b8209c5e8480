"""The mean of aligned series at each time, which an expert takes off first and adds back last."""

import numpy as np
import scipy.fft

from tsjax._arrays import Array
from tsjax.imputers.default.window import Window


def fit(train: Window) -> np.ndarray:
    """`(channel, time)`, less the waves that the spread between the series could account for."""
    if not train.is_aligned:
        return np.zeros((train.values.shape[1], 1), np.float32)
    waves = scipy.fft.dct(train.values, norm="ortho")
    mean, chance = waves.mean(axis=0), waves.var(axis=0, ddof=1) / len(waves)
    # Channels keep a wave or lose it together, or its loss would pass for a difference in them.
    kept = np.clip(1 - 1 / ((mean**2 / (chance + 1e-12)).mean(axis=0) + 1e-12), 0, 1)
    return scipy.fft.idct(mean * kept, norm="ortho")


def for_window(profile: Array, window: Window) -> Array:
    """Series of another length have only its level in common with the training ones."""
    return profile if window.is_aligned else profile.mean(axis=-1, keepdims=True)
