"""Which cycles the data has: those of the calendar that show in it, and others that stand out."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

MOST_PERIODS = 3
LEAST_CYCLES = 1.5  # A cycle must be seen to come back.
CYCLES_TO_TEST = 5  # With fewer, a calendar's cycle cannot be ruled out, and is kept.
PADDING = 4  # Places a peak between the bins of a plain transform.
MOST_CELLS = 1 << 20


def _prominence(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frequency, how far its power stands above that around it, and the power itself."""
    length = series.shape[-1]
    series = series[: max(MOST_CELLS // series[0].size, 1), : max(MOST_CELLS // length, 1)]
    changes = np.diff(series)  # They have no trend to leak into the spectrum.
    changes -= changes.mean(axis=-1, keepdims=True)
    taper = np.minimum(np.hanning(length + 1)[1:-1] * 4, 1).astype(np.float32)
    power = (np.abs(scipy.fft.rfft(changes * taper, PADDING * length)) ** 2).mean(axis=0)
    power /= power.mean(axis=1, keepdims=True) + 1e-30
    bins = np.arange(power.shape[1])
    marks = np.unique(np.geomspace(2 * PADDING, len(bins), 40).astype(int))
    reaches = np.maximum(marks // 4, 8 * PADDING)
    around = [
        power[:, max(m - r, PADDING) : m + r : 2] for m, r in zip(marks, reaches, strict=True)
    ]
    medians = np.transpose([np.median(part, axis=1) for part in around])
    floor = np.array([np.interp(bins, marks, row) for row in medians]) + 1e-9
    # Noise lifts a bin the less, the more independent series its power is a mean of.
    low, high = np.quantile((power / floor)[:, :: PADDING - 1], [0.25, 0.75], axis=1, keepdims=True)
    independent = np.clip((1.35 / (high - low + 1e-9)) ** 2, 1, len(series))
    chance = np.log(4 * length * len(power)) / independent
    ratio = power / floor / (1 + 1.8 * chance + np.sqrt(2 * chance))
    in_values = power / np.sin(np.pi * np.maximum(bins, 1) / (PADDING * length)) ** 2
    return ratio.max(axis=0), (in_values * (ratio > 1)).sum(axis=0)


def _is_harmonic(cycles: np.ndarray, of: float) -> np.ndarray:
    """Frequencies are in cycles in the whole series. A peak is about one of those wide."""
    order = np.round(cycles / of)
    return (order >= 1) & (np.abs(cycles - order * of) < np.maximum(1.0, 0.04 * of))


def _sharpened(cycles: float, prominence: np.ndarray, length: int) -> float:
    """The period whose harmonics stand out most, and a whole number if that is as likely."""
    trials = cycles + np.linspace(-0.3, 0.3, 61)
    orders = np.arange(1, min(int(length / 2 / trials[-1]), 8) + 1)
    bins = np.outer(trials, orders) * PADDING
    scores = np.interp(bins, np.arange(len(prominence)), prominence).sum(axis=1)
    best = float(trials[scores.argmax()]) if scores.any() else cycles
    whole = max(round(length / best), 2)
    return float(whole) if abs(length / whole - best) < 0.25 else length / best


def find(series: np.ndarray, calendar: Sequence[float] = ()) -> tuple[float, ...]:
    """The periods, in steps and from the shortest, of `(series, channel, time)` with no gaps."""
    length = series.shape[-1]
    calendar = sorted(period for period in calendar if 2 <= period <= length / LEAST_CYCLES)
    if length < 12:
        return tuple(calendar)
    prominence, power = _prominence(series)
    cycles = np.arange(len(power)) / PADDING
    open_peaks = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1)) & (prominence > 1)
    found: list[float] = []
    for period in calendar:
        own = _is_harmonic(cycles, length / period)
        first_few = own & (cycles < 6.5 * length / period) & _is_sharp(cycles, length / period)
        unexplained = first_few & ~_explained(cycles, found, length)
        if length < CYCLES_TO_TEST * period or prominence[unexplained].max(initial=0) > 0.6:
            found.append(period)
    from_calendar = len(found)
    for period in found:
        open_peaks &= ~_is_echo(cycles, power, length / period)
    strongest = power.max(initial=0)
    for _ in range(2 * MOST_PERIODS):
        left = power * open_peaks * ~_explained(cycles, found, length) * (cycles >= 2.5)
        if left.max() <= 0.002 * strongest or (from_calendar and prominence[left.argmax()] < 3):
            break
        found.append(_commensurate(_sharpened(cycles[left.argmax()], prominence, length), found))
        open_peaks &= ~_is_echo(cycles, power, cycles[left.argmax()])
        open_peaks[left.argmax()] = False
    return tuple(sorted(_fewest(found, from_calendar)))


def _is_echo(cycles: np.ndarray, power: np.ndarray, of: float) -> np.ndarray:
    """A series' ends and its long gaps give a peak faint copies on both sides."""
    beside = np.abs(cycles - of) < 3.5
    return beside & (power < 0.4 * power[beside].max(initial=0))


def _is_sharp(cycles: np.ndarray, of: float) -> np.ndarray:
    return np.abs(cycles - np.round(cycles / of) * of) <= 0.5


def _explained(cycles: np.ndarray, periods: Sequence[float], length: int) -> np.ndarray:
    explained = np.zeros(len(cycles), bool)
    for period in periods:
        explained |= _is_harmonic(cycles, length / period)
    return explained


def _commensurate(period: float, others: Sequence[float]) -> float:
    """A peak at a sixth of a week, beside the day's, tells of the week."""
    for other in others[:1]:
        for times in range(2, 8):
            order = other * times / period
            if round(order) >= 1 and abs(order - round(order)) < 0.02:
                return other * times
    return period


def _fewest(periods: list[float], fixed: int) -> list[float]:
    """Drops each period that a later one repeats, but for the calendar's and the strongest."""
    kept = periods[: max(fixed, 1)]
    for period in periods[len(kept) :]:
        ratios = np.array(periods + kept) / period
        is_part = (np.abs(ratios - ratios.round()) < 1e-3) & (ratios > 1.5)
        if not is_part.any() and period not in kept:
            kept.append(period)
    return kept[: max(MOST_PERIODS, fixed)]
