"""Random tables: related channels, as instruments would record them, and gaps of every kind."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from pretraining import signals
from pretraining.signals import log_uniform, slow, unit
from tsjax.imputers.default.stacking import gap_patterns

CALENDARS = [
    *((12.0,), (12.0,), (4.0,), (7.0,), (7.0, 365.2425), (365.2425,), (52.1775,), (5.0,)),
    *((24.0,), (24.0,), (24.0, 168.0), (24.0, 168.0), (48.0,), (48.0, 336.0), (96.0,)),
    *((96.0, 672.0), (144.0,), (288.0,), (8.0, 56.0), (720.0,)),
]


def choose_periods(rng: Generator, length: int) -> tuple[float, ...]:
    fitting = [periods for periods in CALENDARS if periods[0] * 2.5 < length]
    if rng.random() < 0.25 or not fitting:
        return ()
    if rng.random() < 0.1:
        return (log_uniform(rng, 3, length / 3),)
    return fitting[rng.integers(len(fitting))]


def _source(rng: Generator, length: int, periods: tuple[float, ...]) -> np.ndarray:
    values = signals.latent(rng, length)
    if periods and rng.random() < 0.15:  # Sunshine: a ceiling that clouds take from.
        sun = signals.daylight(rng, np.arange(length) / periods[0])
        clouds = rng.uniform(1, 3) * slow(rng, length, periods[0] * log_uniform(rng, 0.2, 2))
        clouds += rng.uniform(0.3, 2) * slow(rng, length, log_uniform(rng, 0.5, 6))
        return unit(sun * (0.1 + expit(clouds + rng.uniform(0, 3))))
    if periods and rng.random() < 0.85:
        cycle = signals.cycle(rng, length, periods)
        loudness = np.exp(rng.choice([0, 0.3, 0.6]) * cycle.clip(-2, 2))
        values = cycle + log_uniform(rng, 0.05, 3) * unit(values * loudness)
    if rng.random() < 0.2:
        values = unit(values) + log_uniform(rng, 0.3, 20) * unit(signals.trend(rng, length))
    return unit(values)


def _derived(rng: Generator, others: list[np.ndarray]) -> np.ndarray:
    """A channel that is computed from others, as a dew point is."""
    first, second = (unit(others[index]) for index in rng.integers(len(others), size=2))
    forms = [
        first + rng.normal() * second,
        np.exp(0.5 * first.clip(-4, 4)) * (2 + second),
        np.maximum(first, second),
        np.tanh(first * 1.5) + 0.3 * first * second,
        np.abs(first - second),
        signals.lagged(first, log_uniform(rng, 1, 30)),
    ]
    return unit(forms[rng.integers(len(forms))])


def _mixed(rng: Generator, sources: list[np.ndarray], loadings: np.ndarray) -> np.ndarray:
    total = np.zeros(len(sources[0]))
    for source, loading in zip(sources, loadings, strict=True):
        if rng.random() < 0.2:
            source = signals.lagged(source, log_uniform(rng, 0.3, 10))
        if rng.random() < 0.1:
            source = np.roll(source, rng.integers(-3, 4))
        if rng.random() < 0.4:
            source = source * (
                1 + log_uniform(rng, 0.03, 0.5) * slow(rng, len(source), log_uniform(rng, 10, 500))
            )
        total += loading * source
    return unit(total)


def recorded(rng: Generator, values: np.ndarray, style: np.ndarray) -> np.ndarray:
    """What an instrument makes of a signal. Channels may share `style`, five uniform draws."""
    length, link = len(values), style[0]
    values = unit(values)
    if style[1] < 0.65:
        values = values + 0.005 * 200 ** style[2] * signals.shocks(rng, length)
    if link < 0.2:
        values = np.exp(rng.uniform(0.2, 1.1) * values.clip(-6, 6))
    elif link < 0.3:
        values = np.maximum(values + rng.uniform(-1, 1), 0) ** rng.choice([1, 1, 1.5])
    elif link < 0.35:
        values = np.minimum(values, rng.uniform(0.3, 1.5))
    elif link < 0.39:
        values = np.tanh(values * rng.uniform(0.7, 3))
    elif link < 0.49:
        rate = log_uniform(rng, 0.1, 50) * np.exp(rng.uniform(0.2, 1) * values.clip(-4, 4))
        return rng.poisson(
            rate * rng.gamma(shape := log_uniform(rng, 0.5, 50), 1 / shape, length)
        ).astype(float)
    elif link < 0.75:
        values = values + log_uniform(rng, 2, 30)
    if style[3] < 0.22:
        grain = np.abs(np.diff(values)).mean() * 0.2 * 20 ** style[4] + 1e-9
        values = np.round(values / grain) * grain
    elif style[3] < 0.27:  # Taken less often than the rows, and held or interpolated.
        taken = np.arange(0, length, rng.integers(2, 5))
        held = np.repeat(values[taken], taken[1])[:length]
        values = held if style[4] < 0.5 else np.interp(np.arange(length), taken, values[taken])
    return values


def spoiled(rng: Generator, values: np.ndarray) -> np.ndarray:
    """Now and then: glitches, a level shift, a stuck sensor, a power cut, or a loud stretch."""
    values, length, size = values.copy(), len(values), values.std()
    start = rng.integers(length)
    stretch = slice(start, start + int(log_uniform(rng, 2, max(length / 10, 3))))
    if rng.random() < 0.12:
        places = rng.integers(length, size=int(log_uniform(rng, 1, 1 + length / 100)))
        values[places] += size * log_uniform(rng, 1, 30) * rng.choice([1, 1, -1])
    if rng.random() < 0.08:
        values[start:] += size * log_uniform(rng, 0.5, 10) * rng.choice([1, -1])
    if rng.random() < 0.05:
        values[stretch] = values[start]
    if rng.random() < 0.08:
        values[stretch] = rng.choice([0, values.min()])
    if rng.random() < 0.05:
        part = values[start:] if rng.random() < 0.5 else values[:start]
        part += (
            size
            * log_uniform(rng, 0.2, 2)
            * slow(rng, length, log_uniform(rng, 0.3, 5))[: len(part)]
        )
    return values


def table(rng: Generator, channels: int, length: int, periods: tuple[float, ...]) -> np.ndarray:
    """`(channel, time)`."""
    sources = [_source(rng, length, periods) for _ in range(rng.integers(1, min(channels, 5) + 1))]
    alike = rng.random() < 0.4  # Like a network of stations, not the instruments of one.
    shared_style, shared_own = rng.random(5), log_uniform(rng, 0.05, 1.5)
    turbulence = np.exp(rng.choice([0, 0.4, 0.8]) * slow(rng, length, log_uniform(rng, 3, 100)))
    clean: list[np.ndarray] = []
    for _ in range(channels):
        if clean and not alike and rng.random() < 0.25:
            values, own = _derived(rng, clean), log_uniform(rng, 0.003, 0.3)
        else:
            loadings = (
                rng.normal(1.5 * alike, 1, len(sources)) * (rng.random(len(sources)) < 0.8) + 0.05
            )
            values = _mixed(rng, sources, loadings) if channels > 1 else sources[0]
            own = shared_own if alike else log_uniform(rng, 0.03, 2)
        apart = (
            _source(rng, length, periods) if rng.random() < 0.5 else signals.coloured(rng, length)
        )
        clean.append(values + own * unit(apart * turbulence) * (channels > 1))
    styles = [shared_style if alike else rng.random(5) for _ in clean]
    return np.array(
        [spoiled(rng, recorded(rng, *pair)) for pair in zip(clean, styles, strict=True)]
    )


def gaps(rng: Generator, shape: tuple[int, int, int], periods: tuple[float, ...]) -> np.ndarray:
    """One to three patterns laid over each other, on `(series, channel, time)`."""
    count, channels, length = shape
    hidden = np.zeros(shape, bool)
    for _ in range(rng.choice([1, 1, 2, 3])):
        kind, rate = rng.random(), log_uniform(rng, 0.04, 0.22)
        rows = (count, channels if rng.random() < 0.6 else 1, length)
        if kind < 0.4:
            hidden |= gap_patterns.runs(rng, rows, rate, min(log_uniform(rng, 6, 100), length / 6))
        elif kind < 0.68:
            hidden |= gap_patterns.runs(rng, rows, rate, length * log_uniform(rng, 0.02, 0.25))
        elif kind < 0.87:
            hidden |= rng.random(rows) < log_uniform(rng, 0.03, 0.7)
        elif kind < 0.98 or not periods:
            lost = rng.integers(1, int(length * rate) + 2, (2, *rows[:2], 1)) * (
                rng.random((2, 1, 1, 1)) < 0.8
            )
            hidden |= (np.arange(length) < lost[0]) | (np.arange(length) >= length - lost[1])
        else:  # The same hours are always absent.
            hidden |= (np.arange(length) / periods[0] + rng.random()) % 1 < rng.uniform(0.1, 0.4)
    return hidden
