"""Random collections of aligned series: a few classes of shape, each seen with variations."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from pretraining import signals
from pretraining.signals import Signal, log_uniform, low_pass, smooth_noise, standardise

_SHAPE_POINTS = 1024  # A class's shape is drawn on so many, and each series is read off it.
_SHAPE_TIME = np.arange(_SHAPE_POINTS) / _SHAPE_POINTS
_OUTLINE_SHARE = 0.25  # A `kind` below this is an outline.


def collection(rng: Generator, count: int, length: int) -> Float[np.ndarray, "series time"]:
    """Returns series from up to 20 related classes, of which the first are the most common."""
    kind = rng.random()
    common = _shape(rng, kind, length) * log_uniform(rng, 0.1, 10)
    class_count = int(log_uniform(rng, 1, 20))
    classes = [standardise(common + _shape(rng, kind, length)) for _ in range(class_count)]
    modes = [_shape(rng, kind, length) for _ in range(rng.integers(1, 6))]
    variation = _Variation.draw(rng, length, is_outline=kind < _OUTLINE_SHARE)
    rows = []
    for _ in range(count):
        shape = classes[int(class_count * rng.random() ** 1.5)]
        departure = sum(rng.normal() * mode for mode in modes)
        shape = shape + variation.mode_size * departure / len(modes) ** 0.5
        rows.append(variation.apply(rng, shape, length))
    return np.array(rows)


def _shape(rng: Generator, kind: float, length: int) -> Signal:
    """Returns a random shape of the family that the uniform draw `kind` picks."""
    if kind < _OUTLINE_SHARE:  # The distance of an outline from its centre.
        orders = np.arange(1, rng.integers(5, 30))
        amplitudes = rng.rayleigh(size=len(orders)) * (orders + 2.0) ** -rng.uniform(1, 2.5)
        shape = signals.harmonics(rng, _SHAPE_TIME, amplitudes)
        if rng.random() < 0.4:  # With corners.
            shape = np.abs(standardise(shape) + rng.normal())
    elif kind < 0.55:  # Peaks, as in a heartbeat or a spectrum.
        count = int(rng.integers(2, 16))
        shape = signals.peaks(rng, _SHAPE_TIME, count=count, min_width=0.8 / length)
    elif kind < 0.72:  # The stages of a machine's programme.
        stage = np.searchsorted(np.sort(rng.random(rng.integers(2, 9))), _SHAPE_TIME)
        levels = rng.normal(size=3)[rng.integers(3, size=9)] + 0.1 * rng.normal(size=9)
        shape = low_pass(levels[stage], _SHAPE_POINTS / length * log_uniform(rng, 0.1, 4))
    else:
        steps = _SHAPE_POINTS * log_uniform(rng, 0.02, 0.3)
        shape = smooth_noise(rng, _SHAPE_POINTS, steps, order=int(rng.integers(2, 5)))
    return standardise(shape)


@dataclasses.dataclass(frozen=True)
class _Variation:
    """How the series of one collection differ from their class's shape."""

    wraps: bool  # Whether the shape is periodic.
    shift: float  # The size of a shift in time, as a share of the length,
    warp: float  # and of a smooth warping of time.
    log_gain: float  # The size of a gain, which drifts too.
    mode_size: float  # Of the collection's few modes of variation.
    drift: float  # The size of a smooth additive noise,
    drift_steps: float  # and its time scale.
    noise: float  # The same for a rough noise.
    noise_steps: float
    noise_spread: float  # How much the sizes of those two differ between series, in logs.
    noise_follows_slope: bool
    is_standardised: bool
    has_heavy_tails: bool
    rounding: float  # The unit, or 0.

    @classmethod
    def draw(cls, rng: Generator, length: int, *, is_outline: bool) -> Self:
        """Returns random variations for series of this length."""
        wraps = is_outline or rng.random() < 0.15
        return cls(
            wraps=wraps,
            shift=1.0 if wraps and rng.random() < 0.3 else log_uniform(rng, 0.002, 0.08),
            warp=log_uniform(rng, 1e-3, 0.04),
            log_gain=log_uniform(rng, 0.02, 0.4),
            mode_size=log_uniform(rng, 0.02, 0.5),
            drift=log_uniform(rng, 0.02, 0.5),
            drift_steps=max(length * log_uniform(rng, 0.02, 0.3), 1),
            noise=log_uniform(rng, 0.003, 0.5),
            noise_steps=log_uniform(rng, 0.1, 2.5),
            noise_spread=rng.choice([0.1, 0.4, 0.8]),
            noise_follows_slope=rng.random() < 0.4,
            is_standardised=rng.random() < 0.6,
            has_heavy_tails=rng.random() < 0.4,
            rounding=log_uniform(rng, 0.01, 0.2) * (rng.random() < 0.15),
        )

    def apply(self, rng: Generator, shape: Signal, length: int) -> Signal:
        """Returns one series: the shape, warped in time and scaled, plus noise."""
        time = (np.arange(length) + 0.5) / length + self.shift * rng.normal()
        time = time + self.warp * smooth_noise(rng, length, length / 4, order=3)
        series = np.interp(time, _SHAPE_TIME, shape, period=1 if self.wraps else None)
        gain_drift = self.log_gain * smooth_noise(rng, length, length / 3, order=2)
        series = series * np.exp(gain_drift + self.log_gain * rng.normal())
        drift = self.drift * smooth_noise(rng, length, self.drift_steps, order=3)
        series += drift * np.exp(self.noise_spread * rng.normal() / 2)

        white = (
            signals.white_noise(rng, length) if self.has_heavy_tails else rng.normal(size=length)
        )
        noise = low_pass(white, self.noise_steps)
        if self.noise_follows_slope:
            slope = np.abs(np.gradient(series))
            noise *= 0.4 + slope / (slope.mean() + 1e-9) / 2
        series += self.noise * noise * np.exp(self.noise_spread * rng.normal())
        if self.rounding:
            series = np.round(series / self.rounding) * self.rounding
        if self.is_standardised:
            return standardise(series)
        return series + 0.3 * rng.normal() * self.log_gain
