"""Bringing series of very different sizes together, so that one model can serve them all."""

from typing import NamedTuple

import numpy as np

_ALIKE = 3  # Series within this factor of the usual one keep their levels, which tell of them.


class Level(NamedTuple):
    """The map from one series' columns to the model's: `values * gain + offset`."""

    gain: np.ndarray
    offset: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values * self.gain + self.offset

    def undo(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.gain


def common_levels(grids: list[np.ndarray]) -> list[Level]:
    """For each `(time, column)` grid, the map that gives an unusual column the usual size."""
    masked = [np.ma.masked_invalid(grid) for grid in grids]
    means = np.array([grid.mean(axis=0).filled(np.nan) for grid in masked])
    spreads = np.array([grid.std(axis=0).filled(0) for grid in masked])
    gains, offsets = np.ones_like(means), np.zeros_like(means)
    for mean, spread, gain, offset in zip(means.T, spreads.T, gains.T, offsets.T, strict=True):
        varied = np.flatnonzero(spread > 1e-12 * np.abs(mean))
        if not len(varied):
            continue
        usual = varied[np.argsort(spread[varied])[len(varied) // 2]]
        ratio = spread[usual] / spread[varied]
        gain[varied] = np.where((ratio > _ALIKE) | (ratio < 1 / _ALIKE), ratio, 1)
        shift = mean[usual] - mean * gain
        offset[:] = np.where((gain != 1) | (np.abs(shift) > _ALIKE * spread[usual]), shift, 0)
    return [Level(*pair) for pair in zip(gains, offsets, strict=True)]
