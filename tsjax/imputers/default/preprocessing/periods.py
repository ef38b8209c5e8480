"""Finding the data's cycles: those of the calendar that it shows, and other periodogram peaks.

A frequency here is a number of cycles in the whole series, so a peak is about 1 wide.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
lazy from jaxtyping import Bool, Float

from tsjax.imputers.default.window import Cells

type _Bins = Float[np.ndarray, " frequency"]
type _BinMask = Bool[np.ndarray, " frequency"]


@dataclasses.dataclass(frozen=True)
class PeriodSettings:
    """What counts as a cycle. A prominence of 1 is the most that noise is expected to reach."""

    max_periods: int = 3
    min_length: int = 12  # A shorter series has no periodogram to speak of.
    max_cells: int = 1 << 20  # More add time, and no accuracy.
    oversampling: int = 4  # Zero padding, which places a peak between the bins of a plain FFT.
    # A calendar's period is expected, so it needs little evidence. It must be seen to come back.
    min_calendar_cycles: float = 1.5
    min_calendar_prominence: float = 0.6
    calendar_harmonics: int = 6  # It may show at any of so many.
    min_cycles_to_test: int = 5  # With fewer it cannot be ruled out, and is kept.
    # Any other period needs more.
    min_other_cycles: float = 2.5
    min_power_share: float = 0.002  # A peak needs this share of the strongest one's power.
    min_prominence_beside_calendar: float = 3
    # A series' ends and long gaps give a peak side lobes: this near it, and under this share of it.
    side_lobe_width: float = 3.5
    side_lobe_share: float = 0.4


SETTINGS = PeriodSettings()


class _Periodogram(NamedTuple):
    """The power of the series at each frequency, and how far it stands above noise."""

    length: int  # The series' length in steps.
    frequencies: _Bins
    prominence: _Bins  # The power over the most that noise would give, in the channel with most.
    power: _Bins  # Summed over the channels in which the frequency is prominent.


def find(series: Cells, calendar: Sequence[float] = ()) -> tuple[float, ...]:
    """Returns the periods in steps, shortest first. `series` has no gaps."""
    length = series.shape[-1]
    longest = length / SETTINGS.min_calendar_cycles
    calendar = sorted(period for period in calendar if 2 <= period <= longest)
    if length < SETTINGS.min_length:
        return tuple(calendar)
    periodogram = _periodogram(series)
    shown = _calendar_periods(periodogram, calendar)
    periods = _with_other_periods(periodogram, shown)
    return tuple(sorted(_without_harmonics(periods, protected=len(shown))))


def _periodogram(series: Cells) -> _Periodogram:
    """Returns the tapered periodogram of the series' changes, and how far it exceeds noise."""
    length = series.shape[-1]
    oversampling = SETTINGS.oversampling
    max_series = max(SETTINGS.max_cells // series[0].size, 1)
    series = series[:max_series, : max(SETTINGS.max_cells // length, 1)]
    changes = np.diff(series)  # They have no trend to leak into the spectrum.
    changes -= changes.mean(axis=-1, keepdims=True)
    taper = np.minimum(np.hanning(length + 1)[1:-1] * 4, 1).astype(np.float32)
    power = (np.abs(scipy.fft.rfft(changes * taper, oversampling * length)) ** 2).mean(axis=0)
    power /= power.mean(axis=1, keepdims=True) + 1e-30

    ratio = power / _noise_floor(power)
    prominence = ratio / _highest_noise_ratio(ratio, len(series), length)
    bins = np.arange(power.shape[1])
    # Undo the filter that differencing applied.
    power = power / np.sin(np.pi * np.maximum(bins, 1) / (oversampling * length)) ** 2
    return _Periodogram(
        length=length,
        frequencies=bins / oversampling,
        prominence=prominence.max(axis=0),
        power=(power * (prominence > 1)).sum(axis=0),
    )


def _noise_floor(
    power: Float[np.ndarray, "channel frequency"],
) -> Float[np.ndarray, "channel frequency"]:
    """Returns the running median of the power, in windows that widen with the frequency."""
    bins = np.arange(power.shape[1])
    oversampling = SETTINGS.oversampling
    centres = np.unique(np.geomspace(2 * oversampling, len(bins), 40).astype(int))
    medians = []
    for centre in centres:
        radius = max(centre // 4, 8 * oversampling)
        nearby = power[:, max(centre - radius, oversampling) : centre + radius : 2]
        medians.append(np.median(nearby, axis=1))
    return np.array([np.interp(bins, centres, row) for row in np.transpose(medians)]) + 1e-9


def _highest_noise_ratio(
    ratio: Float[np.ndarray, "channel frequency"], series: int, length: int
) -> Float[np.ndarray, "channel 1"]:
    """Returns about the largest `ratio` of power to noise floor that noise gives in any bin.

    It is lower for a mean over more independent series. Their number is estimated from the ratio's
    interquartile range, which for a normal value is 1.35 deviations.
    """
    sample = ratio[:, :: SETTINGS.oversampling - 1]
    low, high = np.quantile(sample, [0.25, 0.75], axis=1, keepdims=True)
    independent = np.clip((1.35 / (high - low + 1e-9)) ** 2, 1, series)
    exponent = np.log(4 * length * len(ratio)) / independent
    return 1 + 1.8 * exponent + np.sqrt(2 * exponent)


def _calendar_periods(periodogram: _Periodogram, calendar: Sequence[float]) -> list[float]:
    """Returns those of the calendar's periods that show at a harmonic which no shorter one has."""
    length, frequencies, prominence, _ = periodogram
    shown: list[float] = []
    for period in calendar:
        base = length / period
        is_centred = np.abs(frequencies - np.round(frequencies / base) * base) <= 0.5
        is_low = frequencies < (SETTINGS.calendar_harmonics + 0.5) * length / period
        own = _is_harmonic(frequencies, base) & is_centred & is_low
        evidence = prominence[own & ~_is_explained(periodogram, shown)].max(initial=0)
        is_untestable = length < SETTINGS.min_cycles_to_test * period
        if is_untestable or evidence > SETTINGS.min_calendar_prominence:
            shown.append(period)
    return shown


def _with_other_periods(periodogram: _Periodogram, calendar: list[float]) -> list[float]:
    """Returns the `calendar` periods, then those of the peaks that remain, strongest first."""
    length, frequencies, prominence, power = periodogram
    is_peak = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1)) & (prominence > 1)
    candidates = is_peak & (frequencies >= SETTINGS.min_other_cycles)
    for period in calendar:
        candidates &= ~_is_side_lobe(periodogram, length / period)
    periods = list(calendar)
    for _ in range(2 * SETTINGS.max_periods):
        remaining = power * candidates * ~_is_explained(periodogram, periods)
        peak = remaining.argmax()
        if remaining[peak] <= SETTINGS.min_power_share * power.max(initial=0):
            break
        if calendar and prominence[peak] < SETTINGS.min_prominence_beside_calendar:
            break
        periods.append(_common_multiple(_refine_period(periodogram, frequencies[peak]), periods))
        candidates &= ~_is_side_lobe(periodogram, frequencies[peak])
        candidates[peak] = False
    return periods


def _is_harmonic(frequencies: _Bins, base: float) -> _BinMask:
    """Returns which frequencies lie within a peak's width of a multiple of `base`."""
    order = np.round(frequencies / base)
    return (order >= 1) & (np.abs(frequencies - order * base) < np.maximum(1.0, 0.04 * base))


def _is_explained(periodogram: _Periodogram, periods: Sequence[float]) -> _BinMask:
    """Returns which frequencies are harmonics of any of the periods."""
    explained = np.zeros(len(periodogram.frequencies), bool)
    for period in periods:
        explained |= _is_harmonic(periodogram.frequencies, periodogram.length / period)
    return explained


def _is_side_lobe(periodogram: _Periodogram, peak: float) -> _BinMask:
    """Returns which frequencies are near the frequency `peak`, and far weaker than it."""
    power = periodogram.power
    is_near = np.abs(periodogram.frequencies - peak) < SETTINGS.side_lobe_width
    return is_near & (power < SETTINGS.side_lobe_share * power[is_near].max(initial=0))


def _refine_period(periodogram: _Periodogram, frequency: float) -> float:
    """Returns the period near `frequency` whose first eight harmonics are most prominent.

    It is rounded to a whole number of steps if the data cannot tell the two apart.
    """
    length = periodogram.length
    prominence = periodogram.prominence
    candidates = frequency + np.linspace(-0.3, 0.3, 61)
    orders = np.arange(1, min(int(length / 2 / candidates[-1]), 8) + 1)
    bins = np.outer(candidates, orders) * SETTINGS.oversampling
    scores = np.interp(bins, np.arange(len(prominence)), prominence).sum(axis=1)
    best = float(candidates[scores.argmax()]) if scores.any() else frequency
    rounded = max(round(length / best), 2)
    return float(rounded) if abs(length / rounded - best) < 0.25 else length / best


def _common_multiple(period: float, found: Sequence[float]) -> float:
    """Returns a multiple (2 to 7) of the first period `found` that `period` divides, or `period`.

    So beside a daily cycle, a peak at a sixth of a week gives the week.
    """
    if not found:
        return period
    for times in range(2, 8):
        order = found[0] * times / period
        if round(order) >= 1 and abs(order - round(order)) < 0.02:
            return found[0] * times
    return period


def _without_harmonics(periods: list[float], protected: int) -> list[float]:
    """Returns up to `max_periods` periods, less any that divides a longer one.

    The first always stays, and so do the first `protected`.
    """
    kept = periods[: max(protected, 1)]
    for period in periods[len(kept) :]:
        ratios = np.array(periods) / period
        divides = (np.abs(ratios - ratios.round()) < 1e-3) & (ratios > 1.5)
        if not divides.any() and period not in kept:
            kept.append(period)
    return kept[: max(SETTINGS.max_periods, protected)]
