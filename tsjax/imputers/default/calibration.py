"""Turning a fill's scale into intervals and draws, by the errors seen on cut gaps."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tsjax.imputers.default.blend import GAP_CLASSES, Fill

LEVELS = np.concatenate([np.linspace(0, 0.99, 100), [0.995, 0.999, 0.9999]])
NORMAL = ndtri((1 + LEVELS) / 2)


class Calibration(NamedTuple):
    factors: np.ndarray  # (gap class,), that make a scale a normal deviation at the 90% level
    quantiles: np.ndarray  # (level,), of an error's size in such deviations


UNCALIBRATED = Calibration(np.ones(GAP_CLASSES), NORMAL)


def fit(fill: Fill, truth: np.ndarray, classes: np.ndarray) -> Calibration:
    """Split conformal calibration, on each class of gap together with those nearest to it."""
    cut = ~np.isnan(truth)
    if cut.sum() < 50:
        return UNCALIBRATED
    sizes, classes = (np.abs(fill.mean - truth) / fill.scale)[cut], classes[cut]
    distances = (np.abs(classes - gap_class) for gap_class in range(GAP_CLASSES))
    limits = [np.quantile(sizes[far <= np.quantile(far, 0.25)], 0.9) for far in distances]
    factors = np.maximum(limits, 1e-3) / ndtri(0.95)
    return Calibration(factors, np.quantile(sizes / factors[classes], LEVELS))


def apply(calibration: Calibration, fill: Fill, classes: np.ndarray) -> Fill:
    return Fill(fill.mean, fill.scale * calibration.factors.astype(np.float32)[classes])


def error_at(calibration: Calibration, normal: np.ndarray | float) -> np.ndarray:
    """The error, in deviations, that is as rare as a standard normal value."""
    size = np.abs(normal)
    beyond = np.maximum(size / NORMAL[-1], 1)
    return np.sign(normal) * np.interp(size, NORMAL, calibration.quantiles) * beyond


def normal_limit(level: float) -> float:
    """The size that a standard normal value stays within with probability `level`."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90%, not {level}.")
    return float(ndtri((1 + level) / 2))
