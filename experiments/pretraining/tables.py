"""Random tables: related channels as instruments would record them, and gaps of every kind."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from numpy.random import Generator
from scipy.special import expit

from pretraining import signals
from pretraining.signals import Signal, log_uniform, low_pass, smooth_noise, standardise
from tsjax.imputers.default.stacking import gap_patterns

# The periods, in steps, of common kinds of table. One that is listed twice is twice as likely.
CALENDARS = [
    *((12.0,), (12.0,), (4.0,), (7.0,), (7.0, 365.2425), (365.2425,), (52.1775,), (5.0,)),
    *((24.0,), (24.0,), (24.0, 168.0), (24.0, 168.0), (48.0,), (48.0, 336.0), (96.0,)),
    *((96.0, 672.0), (144.0,), (288.0,), (8.0, 56.0), (720.0,)),
]


def choose_periods(rng: Generator, length: int) -> tuple[float, ...]:
    """Returns the periods of a calendar that fits the length, or an arbitrary period, or none."""
    calendars = [periods for periods in CALENDARS if periods[0] * 2.5 < length]
    if rng.random() < 0.25 or not calendars:
        return ()
    if rng.random() < 0.1:
        return (log_uniform(rng, 3, length / 3),)
    return calendars[rng.integers(len(calendars))]


class Instrument(NamedTuple):
    """How a signal is recorded, as five uniform draws. Several channels may share one."""

    response: float  # Picks a non-linear response, counts, an offset, or none.
    noise: float  # Picks whether there is noise,
    noise_size: float  # and how much.
    resolution: float  # Picks rounding, a lower rate of sampling, or neither,
    resolution_detail: float  # and how coarse the rounding is, or how the samples are joined.

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        """Returns a random instrument."""
        return cls(*rng.random(5))

    def record(self, rng: Generator, signal: Signal) -> Signal:
        """Returns the readings that this instrument gives of the signal."""
        values = standardise(signal)
        if self.noise < 0.65:
            values = values + 0.005 * 200**self.noise_size * signals.white_noise(rng, len(values))
        if self.response < 0.2:
            values = np.exp(rng.uniform(0.2, 1.1) * values.clip(-6, 6))
        elif self.response < 0.3:
            values = np.maximum(values + rng.uniform(-1, 1), 0) ** rng.choice([1, 1, 1.5])
        elif self.response < 0.35:
            values = np.minimum(values, rng.uniform(0.3, 1.5))
        elif self.response < 0.39:
            values = np.tanh(values * rng.uniform(0.7, 3))
        elif self.response < 0.49:
            return _counts(rng, values)
        elif self.response < 0.75:
            values = values + log_uniform(rng, 2, 30)
        return self._coarsen(rng, values)

    def _coarsen(self, rng: Generator, values: Signal) -> Signal:
        """Returns the values rounded, or sampled less often and held or interpolated, or as is."""
        if self.resolution < 0.22:
            unit = np.abs(np.diff(values)).mean() * 0.2 * 20**self.resolution_detail + 1e-9
            return np.round(values / unit) * unit
        if self.resolution < 0.27:
            time, stride = np.arange(len(values)), rng.integers(2, 5)
            if self.resolution_detail < 0.5:
                return np.repeat(values[::stride], stride)[: len(values)]
            return np.interp(time, time[::stride], values[::stride])
        return values


def _counts(rng: Generator, values: Signal) -> Signal:
    """Returns negative binomial counts whose log rate follows the values."""
    rate = log_uniform(rng, 0.1, 50) * np.exp(rng.uniform(0.2, 1) * values.clip(-4, 4))
    shape = log_uniform(rng, 0.5, 50)
    return rng.poisson(rate * rng.gamma(shape, 1 / shape, len(values))).astype(float)


def table(
    rng: Generator, channels: int, length: int, periods: tuple[float, ...]
) -> Float[np.ndarray, "channel time"]:
    """Returns channels that mix a few common factors with signals of their own. It has no gaps."""
    factors = [_factor(rng, length, periods) for _ in range(rng.integers(1, min(channels, 5) + 1))]
    # The channels are alike, as a network of stations is, or differ, as one station's sensors do.
    alike = rng.random() < 0.4
    shared_instrument, shared_own_size = Instrument.draw(rng), log_uniform(rng, 0.05, 1.5)
    log_volatility = rng.choice([0, 0.4, 0.8]) * smooth_noise(rng, length, log_uniform(rng, 3, 100))
    clean: list[Signal] = []
    for _ in range(channels):
        if clean and not alike and rng.random() < 0.25:
            common, own_size = _derived_channel(rng, clean), log_uniform(rng, 0.003, 0.3)
        else:
            loadings = rng.normal(1.5 if alike else 0, 1, len(factors))
            loadings = loadings * (rng.random(len(factors)) < 0.8) + 0.05
            common = _mix(rng, factors, loadings) if channels > 1 else factors[0]
            own_size = shared_own_size if alike else log_uniform(rng, 0.03, 2)
        if rng.random() < 0.5:
            own = _factor(rng, length, periods)
        else:
            own = signals.coloured_noise(rng, length)
        own = own_size * standardise(own * np.exp(log_volatility))
        clean.append(common + own if channels > 1 else common)
    instruments = [shared_instrument if alike else Instrument.draw(rng) for _ in clean]
    pairs = zip(instruments, clean, strict=True)
    return np.array([_add_faults(rng, one.record(rng, signal)) for one, signal in pairs])


def _factor(rng: Generator, length: int, periods: tuple[float, ...]) -> Signal:
    """Returns a standardised signal, most often with the table's cycles and at times a trend."""
    values = signals.non_seasonal(rng, length)
    if periods and rng.random() < 0.15:  # Sunshine, of which clouds take a share.
        sun = signals.daylight(rng, np.arange(length) / periods[0])
        clear = rng.uniform(1, 3) * smooth_noise(rng, length, periods[0] * log_uniform(rng, 0.2, 2))
        clear += rng.uniform(0.3, 2) * smooth_noise(rng, length, log_uniform(rng, 0.5, 6))
        return standardise(sun * (0.1 + expit(clear + rng.uniform(0, 3))))
    if periods and rng.random() < 0.85:
        cycle = signals.seasonal(rng, length, periods)
        noise_scale = np.exp(rng.choice([0, 0.3, 0.6]) * cycle.clip(-2, 2))
        values = cycle + log_uniform(rng, 0.05, 3) * standardise(values * noise_scale)
    if rng.random() < 0.2:
        trend_size = log_uniform(rng, 0.3, 20)
        values = standardise(values) + trend_size * standardise(signals.trend(rng, length))
    return standardise(values)


def _derived_channel(rng: Generator, others: list[Signal]) -> Signal:
    """Returns a function of one or two other channels, as a dew point is."""
    first, second = (standardise(others[index]) for index in rng.integers(len(others), size=2))
    forms = [
        first + rng.normal() * second,
        np.exp(0.5 * first.clip(-4, 4)) * (2 + second),
        np.maximum(first, second),
        np.tanh(first * 1.5) + 0.3 * first * second,
        np.abs(first - second),
        low_pass(first, log_uniform(rng, 1, 30)),
    ]
    return standardise(forms[rng.integers(len(forms))])


def _mix(rng: Generator, factors: list[Signal], loadings: Float[np.ndarray, " factor"]) -> Signal:
    """Returns a weighted sum of the factors, some smoothed, shifted or with a drifting weight."""
    total = np.zeros(len(factors[0]))
    for factor, loading in zip(factors, loadings, strict=True):
        if rng.random() < 0.2:
            factor = low_pass(factor, log_uniform(rng, 0.3, 10))
        if rng.random() < 0.1:
            factor = np.roll(factor, rng.integers(-3, 4))
        if rng.random() < 0.4:
            size = log_uniform(rng, 0.03, 0.5)
            factor = factor * (1 + size * smooth_noise(rng, len(factor), log_uniform(rng, 10, 500)))
        total += loading * factor
    return standardise(total)


def _add_faults(rng: Generator, values: Signal) -> Signal:
    """Returns the readings, now and then with one or more faults."""
    values, length, std = values.copy(), len(values), values.std()
    start = rng.integers(length)
    stretch = slice(start, start + int(log_uniform(rng, 2, max(length / 10, 3))))
    if rng.random() < 0.12:  # Spikes.
        times = rng.integers(length, size=int(log_uniform(rng, 1, 1 + length / 100)))
        values[times] += std * log_uniform(rng, 1, 30) * rng.choice([1, 1, -1])
    if rng.random() < 0.08:  # A shift in level.
        values[start:] += std * log_uniform(rng, 0.5, 10) * rng.choice([1, -1])
    if rng.random() < 0.05:  # A stuck sensor.
        values[stretch] = values[start]
    if rng.random() < 0.08:  # A power cut.
        values[stretch] = rng.choice([0, values.min()])
    if rng.random() < 0.05:  # More noise before or after some time.
        part = values[start:] if rng.random() < 0.5 else values[:start]
        size = std * log_uniform(rng, 0.2, 2)
        part += size * smooth_noise(rng, length, log_uniform(rng, 0.3, 5))[: len(part)]
    return values


def gaps(
    rng: Generator, shape: tuple[int, int, int], periods: tuple[float, ...]
) -> Bool[np.ndarray, "series channel time"]:
    """Returns the cells that one to three random patterns of gaps hide."""
    count, channels, length = shape
    time, hidden = np.arange(length), np.zeros(shape, bool)
    for _ in range(rng.choice([1, 1, 2, 3])):
        kind, rate = rng.random(), log_uniform(rng, 0.04, 0.22)
        rows = (count, channels if rng.random() < 0.6 else 1, length)  # 1: all channels at once.
        if kind < 0.4:  # Short runs.
            hidden |= gap_patterns.runs(rng, rows, rate, min(log_uniform(rng, 6, 100), length / 6))
        elif kind < 0.68:  # Long runs.
            hidden |= gap_patterns.runs(rng, rows, rate, length * log_uniform(rng, 0.02, 0.25))
        elif kind < 0.87:  # Scattered cells.
            hidden |= rng.random(rows) < log_uniform(rng, 0.03, 0.7)
        elif kind < 0.98 or not periods:  # The start, the end, or both.
            lost = rng.integers(1, int(length * rate) + 2, (2, *rows[:2], 1))
            at_start, at_end = lost * (rng.random((2, 1, 1, 1)) < 0.8)
            hidden |= (time < at_start) | (time >= length - at_end)
        else:  # The same hours of every day.
            hidden |= (time / periods[0] + rng.random()) % 1 < rng.uniform(0.1, 0.4)
    return hidden
