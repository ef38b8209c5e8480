"""Each channel's power spectrum, as a smooth continuum plus combs at the harmonics of its cycles.

    S(f) = sum over components j of comb_j(f) exp(curve_j(f))

The first component is the continuum, whose comb is 1. Each period P has three more. Their combs
(1 - r^2) / (1 - 2 r cos(2 pi f P) + r^2) are the spectra of a cycle that has the correlation r with
the one before it. Each curve is piecewise linear between knots, which run from the highest
frequency down.

The curves maximise the Whittle likelihood, -sum over f of (log S(f) + I(f) / S(f)) for the
periodogram I (Whittle, 1953), less a penalty on their second differences.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import scipy.linalg
lazy from jaxtyping import Float

from tsjax._arrays import Array, in_chunks, namespace

from .circulant import Fourier
from .settings import SETTINGS

type Curves = Float[Array, "channel component knot"]

_CACHE_CELLS = 2**17  # So many fit a core's cache.


def evaluate(
    curves: Curves, size: int, periods: tuple[float, ...]
) -> Float[Array, "channel frequency"]:
    """Returns the spectrum at the Fourier frequencies of a circle of `size` cells.

    On a circle much smaller than the fitted one, a bin gets the mean power over its whole width,
    so that no narrow peak is missed.
    """
    # The number of knots tells about how large the fitted circle was: see `_knot_position`.
    fitted_size = 2 ** ((curves.shape[-1] - 10) / 2)
    oversampling = 2 * int(fitted_size / size / 2) + 1
    fine_size = size * oversampling
    power = _component_spectra(curves, _grid(fine_size, curves.shape[-1], periods)).sum(axis=1)
    if oversampling > 1:
        centres = np.arange(size // 2 + 1)[:, None] * oversampling
        bins = np.abs(centres + np.arange(oversampling) - oversampling // 2)
        power = power[:, np.minimum(bins, fine_size - bins)].mean(axis=-1)
    return namespace(curves).maximum(power, SETTINGS.min_power)


@dataclasses.dataclass(frozen=True)
class WhittleFit:
    """Fits curves to the Fourier coefficients of complete series on one circle."""

    size: int
    periods: tuple[float, ...]
    # For each channel: how many complete series its readings amount to. It weighs the likelihood.
    sample_sizes: np.ndarray

    def fit(self, fourier: Fourier) -> Curves:
        """Returns curves that are fitted from scratch."""
        periodogram = self._periodogram(fourier)
        return self._score(self._initial(periodogram), periodogram, SETTINGS.first_scoring_steps)

    def improve(self, curves: Curves, fourier: Fourier) -> Curves:
        """Returns `curves` after a few steps towards the fit to new data."""
        return self._score(curves, self._periodogram(fourier), SETTINGS.em_scoring_steps)

    def _periodogram(self, fourier: Fourier) -> Float[np.ndarray, "channel frequency"]:
        """Returns the mean power at each frequency over the series, kept above 0."""
        return (fourier.real**2 + fourier.imag**2).mean(axis=0) / self.size + SETTINGS.min_power

    def _initial(self, periodogram: Float[np.ndarray, "channel frequency"]) -> Curves:
        """Returns curves that share a smoothed periodogram evenly among the components."""
        knots = int(np.ceil(_knot_position(0.5 / self.size))) + 1
        grid = _grid(self.size, knots, self.periods)
        bins_per_knot = grid.sum_onto_knots(np.ones_like(grid.fraction))
        means = grid.sum_onto_knots(periodogram) / (bins_per_knot + 1e-9)
        logs = np.log(means + SETTINGS.min_power)
        # At low frequencies there are more knots than bins. Those with none are interpolated.
        measured = np.flatnonzero(bins_per_knot > 0.3)
        total = np.array([np.interp(np.arange(knots), measured, row[measured]) for row in logs])
        components = len(grid.combs)
        return np.repeat(total[:, None] - np.log(components), components, axis=1).astype(np.float32)

    def _score(
        self, curves: Curves, periodogram: Float[np.ndarray, "channel frequency"], steps: int
    ) -> Curves:
        """Returns the curves after so many steps of damped Fisher scoring."""
        grid = _grid(self.size, curves.shape[-1], self.periods)
        second_differences = np.diff(np.eye(grid.knots), 2, axis=0)
        is_comb = np.arange(len(grid.combs)) > 0
        strength = np.where(is_comb, SETTINGS.comb_penalty, SETTINGS.continuum_penalty)
        penalty = strength[:, None, None] * (second_differences.T @ second_differences)

        def on_channels(curves: Curves, periodogram: Array, sample_sizes: Array) -> Curves:
            for _ in range(steps):
                curves = _scoring_step(curves, periodogram, sample_sizes, grid, penalty)
            return curves

        channels = _CACHE_CELLS // grid.combs.size
        return in_chunks(on_channels, channels, curves, periodogram, self.sample_sizes)


class _Grid(NamedTuple):
    """Where the Fourier frequencies of one circle lie among the knots, and the combs there."""

    knots: int
    knot: np.ndarray  # (frequency,): the nearest knot at a higher frequency.
    fraction: np.ndarray  # (frequency,): of the way from that knot to the next.
    combs: np.ndarray  # (component, frequency)

    def sum_onto_knots(
        self, values: Float[np.ndarray, "*batch frequency"]
    ) -> Float[np.ndarray, "*batch knot"]:
        """Returns sums in which each value is shared between its two knots, by its nearness.

        This is the transpose of interpolating from the knots to the frequencies.
        """
        starts = np.flatnonzero(np.diff(self.knot, prepend=-1))
        to_next_knot = np.add.reduceat(values * self.fraction, starts, axis=-1)
        sums = np.zeros((*values.shape[:-1], self.knots))
        sums[..., self.knot[starts]] = np.add.reduceat(values, starts, axis=-1) - to_next_knot
        sums[..., self.knot[starts] + 1] += to_next_knot
        return sums


def _knot_position(frequency: np.ndarray | float) -> np.ndarray:
    """Returns how many knots below the highest frequency, 0.5, a frequency lies.

    There are two knots to an octave, and eight more that are spread evenly in frequency.
    """
    return np.asarray(2 * (np.log2(0.5 / frequency) + 8 * (0.5 - frequency)))


@functools.lru_cache(maxsize=8)
def _grid(size: int, knots: int, periods: tuple[float, ...]) -> _Grid:
    """Returns the grid of a circle of `size` cells. Each period is rounded to fit the circle."""
    bins = np.arange(size // 2 + 1)
    position = np.minimum(_knot_position(np.maximum(bins, 0.5) / size), knots - 1.001)
    combs = [np.ones(len(bins))]
    for period in periods:
        cycles = max(round(size / period), 1)
        cosine = np.cos(2 * np.pi * bins / cycles)
        # The comb's tooth at frequency 0 is no part of the cycle, so it is left to the continuum.
        high_pass = np.minimum(1.5 * bins / cycles, 1) ** 4
        for r in SETTINGS.comb_correlations:
            comb = (1 - r**2) / (1 - 2 * r * cosine + r**2)
            with_mean_one = comb * (1 - r**cycles) / (1 + r**cycles)
            combs.append(with_mean_one * high_pass)
    return _Grid(
        knots=knots,
        knot=position.astype(int),
        fraction=(position % 1).astype(np.float32),
        combs=np.array(combs, np.float32),
    )


def _component_spectra(curves: Curves, grid: _Grid) -> Float[Array, "channel component frequency"]:
    """Returns comb_j(f) exp(curve_j(f))."""
    xp = namespace(curves)
    # Frequencies rise as the knots fall, hence the reversals. Repeating is quicker than indexing.
    bins_per_knot = np.bincount(grid.knot, minlength=grid.knots - 1)[::-1]
    at_knot = xp.repeat(curves[..., -2::-1], bins_per_knot, axis=-1)
    to_next_knot = xp.repeat(xp.diff(curves)[..., ::-1], bins_per_knot, axis=-1)
    return xp.exp(at_knot + grid.fraction * to_next_knot) * grid.combs


def _scoring_step(
    curves: Curves,
    periodogram: Float[np.ndarray, "channel frequency"],
    sample_sizes: Float[np.ndarray, " channel"],
    grid: _Grid,
    penalty: Float[np.ndarray, "component knot knot"],
) -> Curves:
    """Returns the curves after one Newton-like step, with a diagonal curvature for the likelihood.

    The likelihood's gradient in curve_j(f) is share_j(f) (I(f) / S(f) - 1), where share_j is that
    component's share of S. Its two terms are called `observed` and `expected` here.
    """
    shares = _component_spectra(curves, grid)
    spectrum = shares.sum(axis=1, keepdims=True) + SETTINGS.min_power
    shares /= spectrum
    expected = grid.sum_onto_knots(shares) * sample_sizes[:, None, None]
    shares *= (periodogram[:, None] + SETTINGS.min_power) / spectrum
    observed = grid.sum_onto_knots(shares) * sample_sizes[:, None, None]

    gradient = observed - expected - (penalty @ curves[..., None])[..., 0]
    curvature = SETTINGS.curvature_factor * (observed + expected) + SETTINGS.scoring_damping
    step = _solve_banded(penalty, curvature, gradient)
    step = np.clip(step, -SETTINGS.max_scoring_step, SETTINGS.max_scoring_step)
    return np.clip(curves + step, *SETTINGS.log_power_range).astype(np.float32)


def _solve_banded(
    penalty: Float[np.ndarray, "component knot knot"], diagonal: Curves, right: Curves
) -> Curves:
    """Returns (penalty + diag(diagonal))^-1 right, for every curve.

    A second difference joins only three knots, so all the curves make one banded system.
    """
    bands = np.zeros((3, *right.shape))
    for offset, band in enumerate(bands):
        band[..., : right.shape[-1] - offset] = penalty.diagonal(offset, -2, -1)
    bands[0] += diagonal
    solution = scipy.linalg.solveh_banded(bands.reshape(3, -1), right.ravel(), lower=True)
    return solution.reshape(right.shape)
