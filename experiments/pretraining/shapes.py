"""Random collections of aligned series: a few classes of shape, each seen with variations."""

import numpy as np
from numpy.random import Generator

from pretraining import signals
from pretraining.signals import log_uniform, slow, unit

FINE = 1024  # Points on which a class's shape is drawn.


def _shape(rng: Generator, kind: float, length: int) -> np.ndarray:
    phase = np.arange(FINE) / FINE
    if kind < 0.25:  # An outline, seen from its centre.
        orders = np.arange(1, rng.integers(5, 30))
        sizes = rng.rayleigh(size=len(orders)) * (orders + 2.0) ** -rng.uniform(1, 2.5)
        wave = sizes @ np.sin(2 * np.pi * (orders[:, None] * phase + rng.random((len(orders), 1))))
        return unit(np.abs(unit(wave) + rng.normal()) if rng.random() < 0.4 else wave)
    if kind < 0.55:  # Peaks, as in a heartbeat or a spectrum.
        return unit(signals.bumps(rng, phase, int(rng.integers(2, 16)), 0.8 / length))
    if kind < 0.72:  # A machine's programme.
        stage = np.searchsorted(np.sort(rng.random(rng.integers(2, 9))), phase)
        levels = rng.normal(size=3)[rng.integers(3, size=9)] + 0.1 * rng.normal(size=9)
        return unit(signals.lagged(levels[stage], FINE / length * log_uniform(rng, 0.1, 4)))
    return unit(slow(rng, FINE, FINE * log_uniform(rng, 0.02, 0.3), int(rng.integers(2, 5))))


def collection(rng: Generator, count: int, length: int) -> np.ndarray:
    """`(series, time)`."""
    kind, time = rng.random(), (np.arange(length) + 0.5) / length
    common = _shape(rng, kind, length) * log_uniform(rng, 0.1, 10)
    classes = [
        unit(common + _shape(rng, kind, length)) for _ in range(int(log_uniform(rng, 1, 20)))
    ]
    modes = [_shape(rng, kind, length) for _ in range(rng.integers(1, 6))]
    wraps = kind < 0.25 or rng.random() < 0.15
    shift = 1.0 if wraps and rng.random() < 0.3 else log_uniform(rng, 0.002, 0.08)
    bend, gain, mode_size = (
        log_uniform(rng, low, high) for low, high in ((1e-3, 0.04), (0.02, 0.4), (0.02, 0.5))
    )
    wander, wander_steps = log_uniform(rng, 0.02, 0.5), max(length * log_uniform(rng, 0.02, 0.3), 1)
    noise, noise_steps = log_uniform(rng, 0.003, 0.5), log_uniform(rng, 0.1, 2.5)
    variety, follows_slope = rng.choice([0.1, 0.4, 0.8]), rng.random() < 0.4
    is_normalised, heavy = rng.random() < 0.6, rng.random() < 0.4
    grain = log_uniform(rng, 0.01, 0.2) * (rng.random() < 0.15)
    rows = []
    for _ in range(count):
        shape = classes[int(len(classes) * rng.random() ** 1.5)]
        shape = shape + mode_size * sum(rng.normal() * mode for mode in modes) / len(modes) ** 0.5
        where = time + shift * rng.normal() + bend * slow(rng, length, length / 4, 3)
        row = np.interp(where, np.arange(FINE) / FINE, shape, period=1 if wraps else None)
        row = row * np.exp(gain * slow(rng, length, length / 3, 2) + gain * rng.normal())
        row += wander * slow(rng, length, wander_steps, 3) * np.exp(variety * rng.normal() / 2)
        rough = signals.lagged(
            signals.shocks(rng, length) if heavy else rng.normal(size=length), noise_steps
        )
        if follows_slope:
            rough *= 0.4 + np.abs(np.gradient(row)) / (np.abs(np.gradient(row)).mean() + 1e-9) / 2
        row += noise * rough * np.exp(variety * rng.normal())
        row = np.round(row / grain) * grain if grain else row
        rows.append(unit(row) if is_normalised else row + 0.3 * rng.normal() * gain)
    return np.array(rows)
