"""Filling from the past alone. No cell's distribution depends on a later step.

Each channel is forecast one step ahead by the autoregression that its spectrum implies. The
channels that were read at that step then correct the others, as far as their innovations (their
one-step errors) are correlated.
"""

import dataclasses
import functools

import numpy as np
import scipy.fft
import scipy.linalg
lazy from jaxtyping import Bool, Float

from tsjax._arrays import running_max
from tsjax.imputers.default.experts.spectral import circulant, coherence, power_spectrum
from tsjax.imputers.default.model import Model
from tsjax.imputers.default.posterior import Posterior, Units
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import standardise
from tsjax.imputers.default.stacking.quantiles import SCORES
from tsjax.imputers.default.stacking.skill import MEAN_ABS_NORMAL
from tsjax.imputers.default.window import NO_READING, Cells, Mask, distances_to_readings, neighbours

type _Values = Float[np.ndarray, "channel time"]
type _Known = Bool[np.ndarray, "channel time"]


@dataclasses.dataclass(frozen=True)
class ForecastSettings:
    """The order of the autoregressions, and the width of their intervals."""

    cycles: int = 6  # The lags span so many of the longest cycle, within these limits.
    min_lags: int = 48
    max_lags: int = 3000
    # An autoregression must cut the random walk's error variance by about this share to be used.
    # A smaller gain, as on prices, is mostly chance.
    min_gain: float = 0.08
    default_variance: float = 0.3  # The innovations' variance in a channel with no spectrum.
    max_explained: float = 0.9  # The share of a variance that other channels can take away.
    volatility_memory: int = 100  # In steps.
    volatility_prior: float = 3  # The volatility's prior of 1 counts as so many innovations.
    # Real innovations have heavy tails, so the score z is read at centre_width z (1 + tail z²).
    centre_width: float = 0.85
    tail: float = 0.1


SETTINGS = ForecastSettings()


class Forecaster:
    """A model's channels as autoregressions. One that is not modelled repeats its last reading."""

    def __init__(self, model: Model) -> None:
        channels = len(model.scaling.origin)
        modelled = list(model.structure.modelled_channels)
        usable = [period for period in model.periods if 2 * period < SETTINGS.max_lags]
        span = SETTINGS.cycles * max(usable, default=0)
        lags = int(np.clip(span, SETTINGS.min_lags, SETTINGS.max_lags))

        self._model = model
        self._coefficients = np.zeros((channels, lags))  # From the latest step back.
        self._coefficients[:, 0] = 1
        self._variance = np.full(channels, SETTINGS.default_variance)  # The innovations' variances.
        self._correlation = np.eye(channels)  # The innovations' correlations.
        self._max_change = np.full((channels, 1), np.inf)
        if model.learned and model.structure.uses("glitches"):
            self._max_change[modelled] = model.learned.fault_limits.glitch
        if params := model.process:
            size = circulant.circle_size(8 * lags, model.periods)
            spectra = power_spectrum.evaluate(params["curves"], size, model.periods).astype(float)
            for channel, covariance in zip(modelled, scipy.fft.irfft(spectra, size), strict=True):
                self._coefficients[channel] = _autoregression(covariance[: lags + 1])
            self._variance[modelled] = np.exp(np.log(spectra).mean(axis=1))  # Kolmogorov's formula.
        if params and "inverse coherence" in params:
            by_octave = coherence.inverse(params["inverse coherence"])[:, 0]
            widths = 0.5 ** np.arange(len(by_octave))
            mean = np.tensordot(widths / widths.sum(), by_octave, 1)
            self._correlation[np.ix_(modelled, modelled)] = mean

    def infer(self, series: _Values) -> Posterior:
        """Returns the posterior of one series, which has NaN in its gaps."""
        model = self._model
        values, observed = standardise(model.scaling, series)
        median, deviation = self._forecast(values, self._without_outliers(values, observed))
        scores = SCORES * (1 + SETTINGS.tail * SCORES**2) * SETTINGS.centre_width
        offsets = scores[:, None, None, None] * deviation
        # A guessed variance must not move the fill of a channel that is not modelled.
        is_modelled = np.isin(np.arange(len(series)), model.structure.modelled_channels)[:, None]

        readings = np.where(observed, series, 0)[None]
        zeros = np.zeros((1, len(series), 1))
        units = Units(
            scaling=model.scaling,
            bounds=_bounds_so_far(model.bounds, readings, observed[None]),
            level=zeros,
            gain=zeros + 1,
            offset=zeros,
        )
        return Posterior(
            readings=readings,
            observed=observed[None],
            suspect=np.zeros_like(observed)[None],
            empty=(np.cumsum(observed, axis=1) == 0)[None],
            quantiles=median + offsets,
            gap_mean=units.mean(median + offsets * is_modelled, 1),
            units=units,
            samplers=[functools.partial(_random_walk_normals, observed)],
        ).split()[0]

    def _without_outliers(self, values: _Values, observed: _Known) -> _Known:
        """Returns the readings to forecast from: those that lie near enough to the previous one.

        Whether a far one is a glitch or a new level shows only later.
        """
        distances = distances_to_readings(observed)
        previous, _ = neighbours(values, distances)
        is_far = (np.abs(values - previous) > self._max_change) & (distances.before < NO_READING)
        return observed & ~is_far

    def _forecast(self, values: _Values, known: _Known) -> tuple[_Values, _Values]:
        """Returns the filled series, and the standard deviation of each cell's forecast."""
        since_reading = distances_to_readings(known).before
        horizon = np.where(since_reading < NO_READING, since_reading, 1)
        growth = np.take_along_axis(self._variance_growth(int(horizon.max())), horizon - 1, axis=1)
        padded, explained = self._run(values, known, growth)
        # What other channels explained at one step lessens the error of each later one in the gap.
        total = np.cumsum(explained, axis=1)
        mean_explained = (total - running_max(total * known)) / horizon
        variance = self._variance[:, None] * growth
        deviation = np.sqrt(variance * (1 - SETTINGS.max_explained * mean_explained))
        return padded[:, -values.shape[1] :], deviation * self._volatility(padded, known, variance)

    def _variance_growth(self, steps: int) -> Float[np.ndarray, "channel horizon"]:
        """Returns the error variance at the horizons 1 to `steps`, over that at the horizon 1."""
        channels, lags = self._coefficients.shape
        impulse_response = np.zeros((channels, lags + steps))
        impulse_response[:, lags] = 1
        for step in range(lags + 1, lags + steps):
            latest_first = impulse_response[:, step - 1 : step - 1 - lags : -1]
            impulse_response[:, step] = np.vecdot(self._coefficients, latest_first)
        return np.cumsum(impulse_response[:, lags:] ** 2, axis=1)

    def _run(
        self, values: _Values, known: _Known, growth: _Values
    ) -> tuple[Float[np.ndarray, "channel lags+time"], _Values]:
        """Returns the filled series, and the share of each innovation that other channels explain.

        The series is padded at its start with one copy of its first reading for each lag.
        """
        lags = self._coefficients.shape[1]
        deviation = np.sqrt(self._variance)
        oldest_first = self._coefficients[:, ::-1].copy()
        first = known.argmax(axis=1)
        padded = np.concatenate([np.zeros((len(values), lags)), values * known], axis=1)
        for channel, start in enumerate(first):
            padded[channel, : lags + start] = values[channel, start]
        to_fill = (np.cumsum(known, axis=1) > 0) & ~known
        explained = np.zeros(values.shape)
        for step in np.flatnonzero(to_fill.any(axis=0)):
            forecast = np.vecdot(oldest_first, padded[:, step : step + lags])
            hidden = to_fill[:, step]
            read = known[:, step] & (first < step)
            if read.any():
                # The first reading after a gap has the errors of many steps, so it counts for less.
                among = self._correlation[np.ix_(read, read)] + np.diag(growth[read, step] - 0.99)
                between = self._correlation[np.ix_(read, hidden)]
                gains = np.linalg.solve(among, between)
                innovation = (values[read, step] - forecast[read]) / deviation[read]
                forecast[hidden] += deviation[hidden] * (innovation @ gains)
                explained[hidden, step] = (gains * between).sum(axis=0)
            padded[hidden, lags + step] = forecast[hidden]
        return padded, explained

    def _volatility(
        self, padded: Float[np.ndarray, "channel lags+time"], known: _Known, variance: _Values
    ) -> _Values:
        """Returns the exponential moving mean of past innovations, over their expected size."""
        length = known.shape[1]
        memory = SETTINGS.volatility_memory
        prior = SETTINGS.volatility_prior
        kernel = np.exp(-np.arange(5 * memory) / memory)
        volatility = np.empty(known.shape)
        for channel, coefficients in enumerate(self._coefficients):
            innovations = np.convolve(padded[channel], np.append(1, -coefficients), "valid")
            sizes = np.abs(innovations) / np.sqrt(variance[channel]) * known[channel]
            total = np.convolve(sizes, kernel)[:length] / MEAN_ABS_NORMAL
            count = np.convolve(known[channel], kernel)[:length]
            volatility[channel] = (total + prior) / (count + prior)
        return volatility


def _autoregression(covariance: Float[np.ndarray, " lags+1"]) -> Float[np.ndarray, " lags"]:
    """Returns Yule-Walker coefficients for an autocovariance, shrunk towards a random walk's.

    They are constrained to sum to one, so that the forecast follows any level.
    """
    column = covariance[:-1] * np.append(1 + 1e-7, np.ones(len(covariance) - 2))
    right_sides = np.column_stack([covariance[1:], np.ones(len(column))])
    free, correction = scipy.linalg.solve_toeplitz(column, right_sides).T
    coefficients = free + correction * (1 - free.sum()) / correction.sum()

    error_filter = np.append(1, -coefficients)
    variance = error_filter @ scipy.linalg.matmul_toeplitz(covariance, error_filter)
    gain = max(1 - variance / (2 * (covariance[0] - covariance[1])), 0)
    share = gain**4 / (gain**4 + SETTINGS.min_gain**4)
    random_walk = np.arange(len(coefficients)) == 0
    return share * coefficients + (1 - share) * random_walk


def _bounds_so_far(bounds: Bounds, readings: Cells, observed: Mask) -> Bounds:
    """Returns bounds for each cell: the model's, until a reading breaks one."""
    below = np.cumsum(observed & (readings < bounds.floor), axis=-1) > 0
    above = np.cumsum(observed & (readings > bounds.ceiling), axis=-1) > 0
    return Bounds(np.where(below, -np.inf, bounds.floor), np.where(above, np.inf, bounds.ceiling))


def _random_walk_normals(observed: _Known, rng: np.random.Generator) -> _Values:
    """Returns a random walk from each gap's start, scaled to be standard normal at every step."""
    # Time is drawn as the outer axis, so that later rows change no earlier draw.
    walk = rng.standard_normal(observed.shape[::-1]).cumsum(axis=0).T
    distances = distances_to_readings(observed)
    return (walk - neighbours(walk, distances)[0]) / np.sqrt(distances.before)
