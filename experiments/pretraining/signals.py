"""Random signals of about unit size: noises, drifts, events and cycles."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-9)


def lagged(values: np.ndarray, steps: float) -> np.ndarray:
    """An exponential mean that starts from the first value."""
    kept = np.exp(-1 / steps)
    return lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]


def slow(rng: Generator, length: int, steps: float, order: int = 1) -> np.ndarray:
    """Gaussian noise that forgets over about `steps`, and is the smoother the higher `order`."""
    lead = int(min(3 * steps, 2 * length))
    values = np.append(0, rng.normal(size=length + lead))
    for _ in range(order):
        values = lagged(values, steps / order)
    return unit(values)[-length:]


def shocks(rng: Generator, length: int) -> np.ndarray:
    """Independent draws, often with heavy tails, skew or spells of turbulence."""
    kind = rng.random()
    if kind < 0.45:
        values = rng.normal(size=length)
    elif kind < 0.85:
        values = rng.standard_t(rng.uniform(2.5, 7), length)
    elif kind < 0.93:
        values = rng.gamma(log_uniform(rng, 0.2, 3), size=length) * rng.choice([1, 1, -1])
    else:
        values = rng.normal(size=length) * (
            0.1 + (rng.random(length) < log_uniform(rng, 0.02, 0.3))
        )
    if rng.random() < 0.5:
        values = unit(values) * np.exp(
            rng.uniform(0.2, 0.9) * slow(rng, length, log_uniform(rng, 3, 300))
        )
    return unit(values)


def coloured(rng: Generator, length: int) -> np.ndarray:
    total = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        steps, values = log_uniform(rng, 0.7, max(length / 2, 2)), shocks(rng, 2 * length)
        for index in range(rng.choice([1, 1, 1, 2, 2, 3])):
            values = lagged(
                np.append(0, values[1:]),
                steps if not index else min(steps, log_uniform(rng, 0.5, 20)),
            )
        total += unit(values[length:]) * steps**0.3 * log_uniform(rng, 0.3, 1)
    return total


def walk(rng: Generator, length: int) -> np.ndarray:
    return np.cumsum(shocks(rng, length) + rng.normal() * rng.choice([0, 0, 0.05, 0.3]))


def floods(rng: Generator, length: int) -> np.ndarray:
    """Bursts, which may drain away quickly and slowly."""
    wet = slow(rng, length, log_uniform(rng, 0.5, 8)) > rng.uniform(0.3, 2)
    rain = wet * rng.gamma(rng.uniform(0.5, 2), size=length)
    if rng.random() < 0.3:
        return rain
    quick = lagged(lagged(rain, log_uniform(rng, 0.3, 3)), log_uniform(rng, 1, 15))
    return quick + lagged(rain, log_uniform(rng, 10, 100)) * log_uniform(rng, 0.1, 3)


def regimes(rng: Generator, length: int) -> np.ndarray:
    spell = np.cumsum(rng.random(length) < 1 / log_uniform(rng, 4, max(length / 3, 5)))
    levels = rng.normal(size=rng.choice([2, 2, 3, 50]))
    values = levels[rng.integers(len(levels), size=spell[-1] + 1)][spell]
    return lagged(values, log_uniform(rng, 0.5, 10)) if rng.random() < 0.4 else values


def sawtooth(rng: Generator, length: int) -> np.ndarray:
    total = np.cumsum(np.exp(rng.uniform(0, 1) * slow(rng, length, 5)))
    emptied = rng.random(length) < 1 / log_uniform(rng, 8, 200)
    return total - np.maximum.accumulate(total * emptied)


def oscillation(rng: Generator, length: int) -> np.ndarray:
    """A rhythm that keeps no clock, as a heart's does."""
    period = log_uniform(rng, 5, max(min(length / 3, 150), 6))
    pace = np.exp(log_uniform(rng, 0.01, 0.3) * slow(rng, length, 3 * period))
    size = np.exp(rng.uniform(0, 0.4) * slow(rng, length, 3 * period))
    return size * profile(rng, np.cumsum(pace) / period + rng.random(), period)


def trend(rng: Generator, length: int) -> np.ndarray:
    time = np.linspace(0, 1, length)
    if rng.random() < 0.5:
        return np.exp(rng.normal(0.7, 1.2) * time) * rng.choice([1, 1, 1, -1])
    turns = np.sort(np.append(rng.random(rng.integers(0, 4)), [0, 1]))
    return np.interp(
        time, turns, np.cumsum(np.diff(turns, prepend=0) * rng.normal(1, 1, len(turns)))
    )


KINDS = {
    coloured: 0.56,
    walk: 0.14,
    floods: 0.08,
    regimes: 0.07,
    oscillation: 0.07,
    shocks: 0.05,
    sawtooth: 0.03,
}


def latent(rng: Generator, length: int) -> np.ndarray:
    return unit(list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))](rng, length))


def bumps(rng: Generator, phase: np.ndarray, count: int, narrowest: float) -> np.ndarray:
    total = np.zeros(phase.shape)
    for _ in range(count):
        apart = (phase - rng.random() + 0.5) % 1 - 0.5
        width = log_uniform(rng, min(narrowest, 0.1), 0.2) * np.where(
            apart > 0, log_uniform(rng, 0.5, 3), 1
        )
        total += rng.normal(0.5, 1) * np.exp(-0.5 * (apart / width) ** 2)
    return total


def daylight(rng: Generator, phase: np.ndarray) -> np.ndarray:
    return np.maximum(np.sin(2 * np.pi * (phase + rng.random())) + rng.uniform(-0.3, 0.4), 0)


def profile(rng: Generator, phase: np.ndarray, period: float) -> np.ndarray:
    """A random shape that repeats with each whole `phase`."""
    kind = rng.random()
    if kind < 0.4:
        orders = np.arange(1, max(min(period // 2, int(rng.integers(1, 14))), 1) + 1)
        sizes = rng.rayleigh(size=len(orders)) * orders ** -rng.uniform(0.5, 2.5)
        return unit(
            sizes @ np.sin(2 * np.pi * (orders[:, None] * phase + rng.random((len(orders), 1))))
        )
    if kind < 0.65:
        return unit(bumps(rng, phase, int(rng.integers(1, 5)), 0.7 / period))
    if kind < 0.85:  # Opening hours.
        wave = np.sin(2 * np.pi * (phase + rng.random())) + rng.uniform(-0.5, 0.5)
        return unit(
            np.tanh(wave * log_uniform(rng, 2, 30)) + 0.3 * bumps(rng, phase, 2, 0.03) * (wave > 0)
        )
    return unit(daylight(rng, phase))


def cycle(rng: Generator, length: int, periods: tuple[float, ...]) -> np.ndarray:
    """A cycle as people and weather make them: its size, shape and timing wander."""
    period, time = periods[0], np.arange(length) + rng.integers(1000)
    turn = (time / period).astype(int)
    phase = time / period + rng.choice([0, 0, 0.005, 0.02]) * slow(
        rng, length, period * log_uniform(rng, 0.5, 20), 2
    )
    values = profile(rng, phase, period)
    if rng.random() < 0.6:
        share = slow(rng, length, period * log_uniform(rng, 1, 60), 2)
        values = values + log_uniform(rng, 0.05, 0.6) * share * profile(rng, phase, period)
    values = values - values.min() * (rng.random() < 0.6)
    if len(periods) > 1 and periods[1] == 7 * period:
        resting = (turn % 7 >= rng.choice([5, 5, 6])) | (rng.random(turn[-1] + 1) < 0.025)[turn]
        rest = rng.random() * values + rng.uniform(0, 0.5) * profile(rng, phase, period)
        values = np.where(resting, rest, values * (1 + 0.06 * rng.normal(size=7))[turn % 7])
    elif len(periods) > 1:
        longer = profile(rng, time / periods[1], 12)
        values = values * np.exp(rng.uniform(0, 0.4) * longer) + log_uniform(rng, 0.2, 3) * longer
    return unit(
        values
        * np.exp(
            log_uniform(rng, 0.02, 0.5) * slow(rng, length, period * log_uniform(rng, 0.3, 30))
        )
    )
