"""Circulant embedding: a series is padded with hidden cells, and its ends are joined in a circle.

On a circle a stationary covariance matrix is circulant, so the Fourier transform makes it diagonal.
A product with it, or with its inverse, then costs two FFTs at any length.
"""

import functools
from collections.abc import Callable

import numpy as np
import scipy.fft
lazy from jaxtyping import Bool, Complex, Float

from tsjax._arrays import Array, irfft, may_hold, namespace, pick, rfft
from tsjax.imputers.default.window import Distances, distances_to_readings, interpolate

from .settings import SETTINGS

type Circles = Float[Array, "series channel circle"]
type CircleMask = Bool[Array, "series channel circle"]
type Fourier = Complex[Array, "series channel frequency"]
type Operator = Callable[[Circles], Circles]  # A product with a matrix that is never formed.


@functools.lru_cache(maxsize=256)
def circle_size(length: int, periods: tuple[float, ...]) -> int:
    """Returns the size of circle for series of this length.

    It leaves room between the series' ends, is quick to transform, and holds as nearly as possible
    a whole number of each cycle.
    """
    min_size = length + max(length // 8, min(length // 2, 256), 4)
    candidates = [scipy.fft.next_fast_len(min_size)]
    while candidates[-1] < 1.5 * min_size:
        candidates.append(scipy.fft.next_fast_len(candidates[-1] + 1))
    sizes = np.array(candidates)
    fft_slowdown = 1 + 0.4 * (sizes % 11 == 0) + 0.3 * (sizes % 49 == 0)
    cost = 0.1 * sizes * fft_slowdown / min_size
    for period in periods:
        if period < length:
            cycles = sizes / period
            cost += np.abs(cycles - cycles.round())
    return candidates[cost.argmin()]


def linear_filter(gain: Float[Array, "... frequency"], size: int) -> Operator:
    """Returns the operator that multiplies each frequency of a circle by its gain."""
    gain = gain.astype(np.complex64)  # NumPy would otherwise convert it in each product.
    return lambda values: irfft(rfft(values) * gain, size)


def initial_guess(
    values: Float[Array, "series channel time"],
    known: Bool[Array, "series channel time"],
    size: int,
    periods: tuple[float, ...],
) -> Circles:
    """Returns the series on a circle, with the mean cycle plus a line wherever it is not known."""
    xp = namespace(values)
    length = values.shape[-1]
    distances = distances_to_readings(known)
    has_gaps = may_hold(~known)
    ramp = np.linspace(0, 1, size - length + 2, dtype=np.float32)[1:-1]

    def joined_by_lines(series: Array) -> Circles:
        if has_gaps:
            series = xp.where(known, series, interpolate(series, distances))
        first, last = series[..., :1], series[..., -1:]
        return xp.concatenate([series, last + ramp * (first - last)], axis=-1)

    bins = np.arange(size // 2 + 1)
    is_harmonic = np.zeros(len(bins), bool)
    for period in periods:
        if length >= SETTINGS.min_cycles_for_guess * period:
            is_harmonic |= (bins % round(size / period) == 0) & (bins > 0)
    guess = joined_by_lines(values)
    if is_harmonic.any():
        for _ in range(SETTINGS.backfitting_rounds):
            cycle = irfft(rfft(guess) * is_harmonic, size)
            guess = cycle + joined_by_lines(values - cycle[..., :length])
    return guess


def error_variance(
    spectrum: Float[Array, "channel frequency"], size: int, distances: Distances
) -> Float[Array, "series channel time"]:
    """Returns about the variance of each cell, from its distances a and b to the nearest readings.

    With F(h) the variance of a forecast h steps ahead, the precision is taken to be
    1 / F(a) + 1 / F(b) - 1 / F(a + b). A correction makes it exact for a gap of one cell, and fades
    as the gap grows.
    """
    xp = namespace(distances.before)
    forecast_precision = 1 / _forecast_variance(spectrum, size)

    def at(steps: Array) -> Array:
        return pick(forecast_precision, xp.minimum(steps, size // 2) - 1)

    before, after = distances
    precision = at(before) + at(after) - at(before + after)
    exact_for_one = (1 / spectrum).mean(axis=-1, keepdims=True)
    formula_for_one = 2 * forecast_precision[..., :1] - forecast_precision[..., 1:2]
    gap_length = (before + after - 1).astype(np.float32)
    correction = xp.exp(-xp.log(exact_for_one / formula_for_one) / xp.sqrt(gap_length))
    return correction / precision


def _forecast_variance(
    spectrum: Float[Array, "channel frequency"], size: int
) -> Float[Array, "channel horizon"]:
    """Returns the variance of a forecast 1, 2, ... steps ahead, up to half of the circle.

    It is the running sum of the squared impulse response, which Kolmogorov's spectral factorisation
    gets from the causal half of the cepstrum.
    """
    xp = namespace(spectrum)
    causal = (np.arange(size) < size // 2).astype(np.float32)
    causal[0] = 0.5
    cepstrum = irfft(xp.log(spectrum), size)
    impulse_response = irfft(xp.exp(rfft(cepstrum * causal)), size)
    return xp.cumsum(impulse_response[..., : size // 2] ** 2, axis=-1)
