"""Conditioning a stationary Gaussian process on a series' readings, at any length.

The series is padded with unknown cells and closed into a circle. There the process's precision Q
is diagonal in frequency, so a product with it costs two FFTs, and the most likely hidden values,
which minimise x'Qx, come from conjugate gradients (Guinness 2019, "Spectral density estimation for
random fields via periodic embeddings").
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.fft

from tsjax._arrays import (
    Array,
    irfft,
    iterate,
    largest_count,
    may_hold,
    namespace,
    pick,
    rfft,
    solve_positive,
)
from tsjax.imputers.default.window import Distances, distances_to_readings, interpolate, masked_mean

TOLERANCE = 1e-5  # A step that lowers x'Qx by less, for each hidden cell, is the last.
SPARSE_SHARE, MOST_READINGS = 0.33, 900  # Within both, a series is solved directly,
MOST_LAGS = 1 << 22  # if the covariances of all pairs of channels are fewer than this.

Operator = Callable[[Array], Array]


@functools.lru_cache(maxsize=256)
def size_for(length: int, periods: tuple[float, ...]) -> int:
    """A circle with room between the series' ends, quick to transform, that the cycles fit."""
    least = length + max(length // 8, min(length // 2, 256), 4)
    sizes = [scipy.fft.next_fast_len(least)]
    while sizes[-1] < 1.5 * least:
        sizes.append(scipy.fft.next_fast_len(sizes[-1] + 1))
    slow = np.array([1 + 0.4 * (size % 11 == 0) + 0.3 * (size % 49 == 0) for size in sizes])
    cost = 0.1 * np.array(sizes) * slow / least
    for period in periods:
        turns = np.array(sizes) / period
        cost += np.abs(turns - turns.round()) * (period < length)
    return sizes[cost.argmin()]


def padded(cells: Array, size: int) -> Array:
    xp = namespace(cells)
    room = xp.zeros((*cells.shape[:-1], size - cells.shape[-1]), cells.dtype)
    return xp.concatenate([cells, room], axis=-1)


def filtering(gain: Array, size: int) -> Operator:
    """Multiplies each frequency of a circle by its gain."""
    gain = gain.astype(np.complex64)  # NumPy would convert it in each product.
    return lambda values: irfft(rfft(values) * gain, size)


def first_guess(values: Array, known: Array, size: int, periods: tuple[float, ...]) -> Array:
    """The circle, with the mean cycle plus a straight line wherever it is not `known`."""
    xp, length = namespace(values), values.shape[-1]
    reach, way_round = (
        distances_to_readings(known),
        np.linspace(0, 1, size - length + 2, dtype=np.float32),
    )
    gappy = may_hold(~known)

    def closed(part: Array) -> Array:
        line = xp.where(known, part, interpolate(part, reach)) if gappy else part
        pad = line[..., -1:] + way_round[1:-1] * (line[..., :1] - line[..., -1:])
        return xp.concatenate([line, pad], axis=-1)

    bins = np.arange(size // 2 + 1)
    harmonics = np.zeros(len(bins), bool)
    for period in periods:
        if length >= 3 * period:
            harmonics |= (bins % round(size / period) == 0) & (bins > 0)
    guess = closed(values)
    for _ in range(3 * bool(harmonics.any())):
        cycle = irfft(rfft(guess) * harmonics, size)
        guess = cycle + closed(values - cycle[..., :length])
    return guess


class _Search(NamedTuple):
    values: Array
    residual: Array
    direction: Array
    size: Array  # The residual's, as the preconditioner measures it.
    active: Array


def _preconditioner(density: Array, hidden: Array, length: int) -> Operator:
    """About the covariance of the hidden cells, given the rest.

    It is the process's, levelled off at the variance of a long gap, and damped in the short ones.
    """
    xp, size = namespace(hidden), hidden.shape[-1]
    span = xp.minimum(distances_to_readings(~hidden).gap_length, length).astype(np.float32)
    long_gap = (6 + 1.5 * masked_mean(span[..., :length], hidden[..., :length])).astype(np.float32)
    softened = 1 / (1 / density + (1 / density).mean(axis=-1, keepdims=True) / long_gap**2)
    damping = xp.sqrt(xp.sqrt(xp.minimum(span / long_gap, 1))) * hidden
    smoothed = filtering(softened, size)
    return lambda residual: smoothed(residual * damping) * damping


def solve(
    precision: Operator,
    density: Array,
    start: Array,
    hidden: Array,
    force: Array,
    length: int,
    steps: int,
    together: bool,
) -> Array:
    """Minimises x'Qx / 2 - force'x over the hidden cells, from `start`.

    `density` is about the spectrum of a hidden stretch. Channels are one system if they are taken
    `together`. Each system stops by itself, so no series' result depends on another's.
    """
    xp, precondition = namespace(start), _preconditioner(density, hidden, length)
    hidden = hidden.astype(start.dtype)

    def dot(first: Array, second: Array) -> Array:
        products = xp.einsum("sct,sct->sc", first, second)[..., None]
        return products.sum(axis=1, keepdims=True) if together else products

    enough = TOLERANCE * dot(hidden, hidden)

    def advance(search: _Search) -> _Search:
        change = precision(search.direction) * hidden
        step = search.active * search.size / (dot(search.direction, change) + 1e-12)
        residual = search.residual - step * change
        smoothed = precondition(residual)
        new_size = dot(residual, smoothed)
        active = step * search.size > enough
        direction = smoothed + active * new_size / (search.size + 1e-12) * search.direction
        return _Search(
            search.values + step * search.direction, residual, direction, new_size, active
        )

    residual = (force - precision(start)) * hidden
    smoothed = precondition(residual)
    first = _Search(start, residual, smoothed, dot(residual, smoothed), enough > 0)
    return iterate(advance, first, steps).values


def is_sparse(hidden: Array, length: int) -> Array:
    """Which series have so few readings that `solve` is slow, and `solve_directly` quick."""
    channels, size = hidden.shape[1:]
    most = min(MOST_READINGS, SPARSE_SHARE * channels * length) * (channels**2 * size < MOST_LAGS)
    return (~hidden).sum(axis=(1, 2)) < most


def solve_directly(covariance: Array, values: Array, hidden: Array) -> Array:
    """The weights, 0 on hidden cells, whose product with the covariance meets the readings.

    `covariance` is `(channel, channel, lag)`.
    """
    xp, (count, channels, size) = namespace(values), values.shape
    hidden, values = hidden.reshape(count, -1), values.reshape(count, -1)
    most = largest_count((~hidden).sum(axis=1), min(MOST_READINGS, channels * size))
    order = xp.argsort(hidden, axis=1, stable=True)
    cells, places = order[:, :most], xp.minimum(xp.argsort(order, axis=1), most - 1)
    used = (~xp.take_along_axis(hidden, cells, axis=1)).astype(np.float32)
    channel, time = cells // size, cells % size
    rows, columns = channel * channels * 2 * size + time + size, channel * 2 * size - time
    twice_round = xp.concatenate([covariance, covariance], axis=-1).ravel()
    matrix = xp.take(twice_round, rows[:, :, None] + columns[:, None, :])
    diagonal = 1 - used + 1e-4 * xp.einsum("stt->st", matrix)
    matrix = matrix * used[:, :, None] * used[:, None, :]
    matrix = matrix + np.eye(most, dtype=np.float32) * diagonal[:, None, :]
    weights = solve_positive(matrix, xp.take_along_axis(values, cells, axis=1) * used)
    return (xp.take_along_axis(weights, places, axis=1) * ~hidden).reshape(count, channels, size)


def error_variance(density: Array, size: int, reach: Distances) -> Array:
    """About the variance of each cell's estimate, from its distances to the readings beside it.

    F(h), the variance of a forecast h steps ahead, comes from Kolmogorov's factorisation of the
    spectrum. The two sides' forecasts are joined as if independent, and the result is corrected to
    be exact for a lone gap.
    """
    xp, half = namespace(reach.before), size // 2
    causal = np.where(np.arange(size) < half, 1, 0).astype(np.float32)
    causal[0] = 0.5
    response = irfft(xp.exp(rfft(irfft(xp.log(density), size) * causal)), size)
    inverse = 1 / xp.cumsum(response[..., :half] ** 2, axis=-1)

    def at(steps: Array) -> Array:
        return pick(inverse, xp.minimum(steps, half) - 1)

    joined = at(reach.before) + at(reach.after) - at(reach.before + reach.after)
    lone = (1 / density).mean(axis=-1, keepdims=True) / (2 * inverse[..., :1] - inverse[..., 1:2])
    return (
        xp.exp(-xp.log(lone) / xp.sqrt((reach.before + reach.after - 1).astype(np.float32)))
        / joined
    )
