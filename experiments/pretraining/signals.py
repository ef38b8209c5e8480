"""Random signals of about unit size: noises, drifts, events and cycles.

The numbers here and in the other generators define the distribution of the training data. They are
wide on purpose, and after a change to any of them the stacker is no longer reproduced exactly.
"""

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from scipy.signal import lfilter

type Signal = Float[np.ndarray, " time"]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Returns a number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardise(values: Signal) -> Signal:
    """Returns the values with mean 0 and variance 1."""
    return (values - values.mean()) / (values.std() + 1e-9)


def low_pass(values: Signal, steps: float) -> Signal:
    """Returns the exponential moving mean with a time constant of `steps`, from the first value."""
    decay = np.exp(-1 / steps)
    return lfilter([1 - decay], [1, -decay], values - values[0]) + values[0]


def smooth_noise(rng: Generator, length: int, steps: float, *, order: int = 1) -> Signal:
    """Returns Gaussian noise that is correlated over about `steps`. A higher order is smoother."""
    burn_in = int(min(3 * steps, 2 * length))
    values = np.append(0, rng.normal(size=length + burn_in))
    for _ in range(order):
        values = low_pass(values, steps / order)
    return standardise(values)[-length:]


def white_noise(rng: Generator, length: int) -> Signal:
    """Returns uncorrelated noise, often with heavy tails, skew or a variance that wanders."""
    kind = rng.random()
    if kind < 0.45:
        values = rng.normal(size=length)
    elif kind < 0.85:
        values = rng.standard_t(rng.uniform(2.5, 7), length)
    elif kind < 0.93:
        values = rng.gamma(log_uniform(rng, 0.2, 3), size=length) * rng.choice([1, 1, -1])
    else:
        values = rng.normal(size=length)
        is_spike = rng.random(length) < log_uniform(rng, 0.02, 0.3)
        values = values * (0.1 + is_spike)
    if rng.random() < 0.5:
        log_scale = rng.uniform(0.2, 0.9) * smooth_noise(rng, length, log_uniform(rng, 3, 300))
        values = standardise(values) * np.exp(log_scale)
    return standardise(values)


def coloured_noise(rng: Generator, length: int) -> Signal:
    """Returns a sum of up to three autoregressions, in which the slower ones are larger."""
    total = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        steps = log_uniform(rng, 0.7, max(length / 2, 2))
        values = white_noise(rng, 2 * length)  # The first half is burn-in.
        for index in range(rng.choice([1, 1, 1, 2, 2, 3])):
            time_constant = steps if index == 0 else min(steps, log_uniform(rng, 0.5, 20))
            values = low_pass(np.append(0, values[1:]), time_constant)
        total += standardise(values[length:]) * steps**0.3 * log_uniform(rng, 0.3, 1)
    return total


def random_walk(rng: Generator, length: int) -> Signal:
    """Returns a random walk, which half of the time has a drift."""
    steps = white_noise(rng, length)
    drift = rng.normal() * rng.choice([0, 0, 0.05, 0.3])
    return np.cumsum(steps + drift)


def bursts(rng: Generator, length: int) -> Signal:
    """Returns something like rainfall, or like the flow of a river that drains it."""
    is_wet = smooth_noise(rng, length, log_uniform(rng, 0.5, 8)) > rng.uniform(0.3, 2)
    rain = is_wet * rng.gamma(rng.uniform(0.5, 2), size=length)
    if rng.random() < 0.3:
        return rain
    quick_flow = low_pass(low_pass(rain, log_uniform(rng, 0.3, 3)), log_uniform(rng, 1, 15))
    base_flow = low_pass(rain, log_uniform(rng, 10, 100)) * log_uniform(rng, 0.1, 3)
    return quick_flow + base_flow


def regimes(rng: Generator, length: int) -> Signal:
    """Returns a signal that switches among fixed levels at random times, at once or gradually."""
    switches = rng.random(length) < 1 / log_uniform(rng, 4, max(length / 3, 5))
    regime = np.cumsum(switches)
    levels = rng.normal(size=rng.choice([2, 2, 3, 50]))
    values = levels[rng.integers(len(levels), size=regime[-1] + 1)][regime]
    return low_pass(values, log_uniform(rng, 0.5, 10)) if rng.random() < 0.4 else values


def sawtooth(rng: Generator, length: int) -> Signal:
    """Returns a running total that is reset to 0 at random times."""
    total = np.cumsum(np.exp(rng.uniform(0, 1) * smooth_noise(rng, length, 5)))
    resets = rng.random(length) < 1 / log_uniform(rng, 8, 200)
    return total - np.maximum.accumulate(total * resets)


def oscillation(rng: Generator, length: int) -> Signal:
    """Returns a repeating shape whose rate and amplitude wander, as a heartbeat's do."""
    period = log_uniform(rng, 5, max(min(length / 3, 150), 6))
    rate = np.exp(log_uniform(rng, 0.01, 0.3) * smooth_noise(rng, length, 3 * period))
    amplitude = np.exp(rng.uniform(0, 0.4) * smooth_noise(rng, length, 3 * period))
    return amplitude * periodic_shape(rng, np.cumsum(rate) / period + rng.random(), period)


def trend(rng: Generator, length: int) -> Signal:
    """Returns an exponential, or a line with up to three changes of slope."""
    time = np.linspace(0, 1, length)
    if rng.random() < 0.5:
        return np.exp(rng.normal(0.7, 1.2) * time) * rng.choice([1, 1, 1, -1])
    knots = np.sort(np.append(rng.random(rng.integers(0, 4)), [0, 1]))
    slopes = rng.normal(1, 1, len(knots))
    return np.interp(time, knots, np.cumsum(np.diff(knots, prepend=0) * slopes))


_PROBABILITIES = {
    coloured_noise: 0.56,
    random_walk: 0.14,
    bursts: 0.08,
    regimes: 0.07,
    oscillation: 0.07,
    white_noise: 0.05,
    sawtooth: 0.03,
}


def non_seasonal(rng: Generator, length: int) -> Signal:
    """Returns a standardised signal of a random kind, with no fixed period."""
    kind = rng.choice(len(_PROBABILITIES), p=list(_PROBABILITIES.values()))
    return standardise(list(_PROBABILITIES)[kind](rng, length))


def peaks(rng: Generator, phase: Signal, *, count: int, min_width: float) -> Signal:
    """Returns a sum of lopsided Gaussian peaks that repeats with each whole `phase`."""
    total = np.zeros(phase.shape)
    for _ in range(count):
        offset = (phase - rng.random() + 0.5) % 1 - 0.5
        width = log_uniform(rng, min(min_width, 0.1), 0.2)
        widths = width * np.where(offset > 0, log_uniform(rng, 0.5, 3), 1)
        total += rng.normal(0.5, 1) * np.exp(-0.5 * (offset / widths) ** 2)
    return total


def harmonics(rng: Generator, phase: Signal, amplitudes: Float[np.ndarray, " order"]) -> Signal:
    """Returns a sum of the sines of 1, 2, ... times `phase`, each with a random shift."""
    orders = np.arange(1, len(amplitudes) + 1)
    return amplitudes @ np.sin(2 * np.pi * (orders[:, None] * phase + rng.random((len(orders), 1))))


def daylight(rng: Generator, phase: Signal) -> Signal:
    """Returns the positive part of a shifted sine."""
    return np.maximum(np.sin(2 * np.pi * (phase + rng.random())) + rng.uniform(-0.3, 0.4), 0)


def periodic_shape(rng: Generator, phase: Signal, period: float) -> Signal:
    """Returns a random shape that repeats with each whole `phase`, which takes `period` steps."""
    kind = rng.random()
    if kind < 0.4:
        orders = np.arange(1, max(min(period // 2, int(rng.integers(1, 14))), 1) + 1)
        amplitudes = rng.rayleigh(size=len(orders)) * orders ** -rng.uniform(0.5, 2.5)
        return standardise(harmonics(rng, phase, amplitudes))
    if kind < 0.65:
        return standardise(peaks(rng, phase, count=int(rng.integers(1, 5)), min_width=0.7 / period))
    if kind < 0.85:  # Opening hours, with two rushes.
        wave = np.sin(2 * np.pi * (phase + rng.random())) + rng.uniform(-0.5, 0.5)
        open_or_shut = np.tanh(wave * log_uniform(rng, 2, 30))
        rushes = 0.3 * peaks(rng, phase, count=2, min_width=0.03) * (wave > 0)
        return standardise(open_or_shut + rushes)
    return standardise(daylight(rng, phase))


def seasonal(rng: Generator, length: int, periods: tuple[float, ...]) -> Signal:
    """Returns a cycle whose timing, shape and amplitude wander, as those of people and weather do.

    A second period modulates the first. If it is seven times as long, it is a working week.
    """
    period, time = periods[0], np.arange(length) + rng.integers(1000)

    def wandering(min_cycles: float, max_cycles: float, order: int) -> Signal:
        steps = period * log_uniform(rng, min_cycles, max_cycles)
        return smooth_noise(rng, length, steps, order=order)

    phase = time / period + rng.choice([0, 0, 0.005, 0.02]) * wandering(0.5, 20, order=2)
    values = periodic_shape(rng, phase, period)
    if rng.random() < 0.6:  # A second shape comes and goes.
        weight = wandering(1, 60, order=2)
        values = values + log_uniform(rng, 0.05, 0.6) * weight * periodic_shape(rng, phase, period)
    if rng.random() < 0.6:
        values = values - values.min()

    if len(periods) > 1 and periods[1] == 7 * period:
        day = (time / period).astype(int)
        is_weekend = day % 7 >= rng.choice([5, 5, 6])
        is_holiday = (rng.random(day[-1] + 1) < 0.025)[day]
        day_off = rng.random() * values + rng.uniform(0, 0.5) * periodic_shape(rng, phase, period)
        working_day = values * (1 + 0.06 * rng.normal(size=7))[day % 7]
        values = np.where(is_weekend | is_holiday, day_off, working_day)
    elif len(periods) > 1:
        longer = periodic_shape(rng, time / periods[1], 12)
        values = values * np.exp(rng.uniform(0, 0.4) * longer) + log_uniform(rng, 0.2, 3) * longer
    log_amplitude = log_uniform(rng, 0.02, 0.5) * wandering(0.3, 30, order=1)
    return standardise(values * np.exp(log_amplitude))
