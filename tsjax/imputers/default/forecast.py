"""Filling from the past alone. No cell's distribution depends on a later step.

Each channel is forecast one step by the autoregression that its spectrum implies. The channels that
were read at that step then correct the others, as far as their surprises are correlated.
"""

import numpy as np
import scipy.fft
import scipy.linalg

from tsjax._arrays import running_max
from tsjax.imputers.default.experts.spectral import circulant, coherence, power_spectrum
from tsjax.imputers.default.model import Model, standardised
from tsjax.imputers.default.posterior import Posterior, Units
from tsjax.imputers.default.preprocessing import sizes
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.stacking import quantiles
from tsjax.imputers.default.window import NO_READING, distances_to_readings, neighbours

LEAST_LAGS, MOST_LAGS, CYCLES = 48, 3000, 6
LEAST_GAIN = 0.08  # In the variance of a step.
MEMORY = 100  # In steps: how long the size of past surprises is remembered.
HEAVY_TAILS = 1 + 0.1 * quantiles.SCORES**2  # Real surprises have them.


def _autoregression(covariance: np.ndarray) -> np.ndarray:
    """Weights from the latest step back. They sum to one, so that any level is followed."""
    column = covariance[:-1] * np.append(1 + 1e-7, np.ones(len(covariance) - 2))
    sides = np.column_stack([covariance[1:], np.ones(len(column))])
    plain, level = scipy.linalg.solve_toeplitz(column, sides).T
    weights = plain + level * (1 - plain.sum()) / level.sum()
    # What little it gains on the last reading alone, as with prices, is mostly chance.
    taps = np.append(1, -weights)
    error = taps @ scipy.linalg.matmul_toeplitz(covariance, taps)
    gain = max(1 - error / (2 * (covariance[0] - covariance[1])), 0)
    share = gain**4 / (gain**4 + LEAST_GAIN**4)
    return share * weights + (1 - share) * (np.arange(len(weights)) == 0)


class Forecaster:
    """A model's channels as autoregressions. An untaught one repeats its last reading."""

    def __init__(self, model: Model) -> None:
        channels, taught = len(model.scaling.origin), list(model.design.modelled_channels)
        params = model.process
        cycles = [period for period in model.periods if 2 * period < MOST_LAGS]
        lags = int(np.clip(CYCLES * max(cycles, default=0), LEAST_LAGS, MOST_LAGS))
        self.model, self.weights = model, np.zeros((channels, lags))
        self.weights[:, 0] = 1
        self.noise, self.correlation = np.full(channels, 0.3), np.eye(channels)
        self.limit = np.full((channels, 1), np.inf)
        if model.learned and "glitches" not in model.design.without:
            self.limit[taught] = model.learned.limits.glitch
        if params:
            size = circulant.circle_size(8 * lags, model.periods)
            spectra = power_spectrum.evaluate(params["curves"], size, model.periods).astype(float)
            for channel, covariance in zip(taught, scipy.fft.irfft(spectra, size), strict=True):
                self.weights[channel] = _autoregression(covariance[: lags + 1])
            self.noise[taught] = np.exp(np.log(spectra).mean(axis=1))
        if params and "inverse coherence" in params:
            between = coherence.inverse(params["inverse coherence"])[:, 0]
            shares = 0.5 ** np.arange(len(between))
            self.correlation[np.ix_(taught, taught)] = np.tensordot(
                shares / shares.sum(), between, 1
            )

    def _growth(self, steps: int) -> np.ndarray:
        """`(channel, h)`: the variance of a forecast h + 1 steps ahead, over that of one step."""
        lags = self.weights.shape[1]
        response = np.zeros((len(self.weights), lags + steps))
        response[:, lags] = 1
        for step in range(lags + 1, lags + steps):
            response[:, step] = np.vecdot(
                self.weights, response[:, step - 1 : step - 1 - lags : -1]
            )
        return np.cumsum(response[:, lags:] ** 2, axis=1)

    def _run(
        self, values: np.ndarray, known: np.ndarray, growth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The filled `(channel, time)` series, and the share of each surprise that was foreseen."""
        lags, deviation = self.weights.shape[1], np.sqrt(self.noise)
        weights, first = self.weights[:, ::-1].copy(), known.argmax(axis=1)
        filled = np.concatenate([np.zeros((len(values), lags)), values * known], axis=1)
        for channel, start in enumerate(first):
            filled[channel, : lags + start] = values[channel, start]
        started = np.cumsum(known, axis=1) > 0
        foreseen = np.zeros(values.shape)
        for step in np.flatnonzero((started & ~known).any(axis=0)):
            forecast = np.vecdot(weights, filled[:, step : step + lags])
            hidden, read = started[:, step] & ~known[:, step], known[:, step] & (first < step)
            if read.any():
                # A channel's first reading after a gap is a surprise of many steps.
                among = self.correlation[np.ix_(read, read)] + np.diag(growth[read, step] - 0.99)
                ties = self.correlation[np.ix_(read, hidden)]
                gains = np.linalg.solve(among, ties)
                surprise = (values[read, step] - forecast[read]) / deviation[read]
                forecast[hidden] += deviation[hidden] * (surprise @ gains)
                foreseen[hidden, step] = (gains * ties).sum(axis=0)
            filled[hidden, lags + step] = forecast[hidden]
        return filled, foreseen

    def _loudness(self, filled: np.ndarray, known: np.ndarray, growth: np.ndarray) -> np.ndarray:
        """The size of the recent surprises, in the deviations that were expected of them."""
        length, fading = known.shape[1], np.exp(-np.arange(5 * MEMORY) / MEMORY)
        loudness = []
        for row, weights, read, noise in zip(
            filled, self.weights, known, self.noise[:, None] * growth, strict=True
        ):
            surprise = np.convolve(row, np.append(1, -weights), "valid")
            sizes = np.convolve(np.abs(surprise) / np.sqrt(noise) * read, fading)[:length]
            loudness.append((sizes / 0.8 + 3) / (np.convolve(read, fading)[:length] + 3))
        return np.array(loudness)

    def infer(self, series: np.ndarray) -> Posterior:
        """The posterior of one `(channel, time)` series."""
        values, observed = standardised(self.model.scaling, series)
        reach = distances_to_readings(observed)
        # Whether a wild reading is a glitch or a new level shows only later, so it is passed over.
        wild = (np.abs(values - neighbours(values, reach)[0]) > self.limit) & (
            reach.before < NO_READING
        )
        known = observed & ~wild
        back = distances_to_readings(known).before
        ahead = np.where(back < NO_READING, back, 1)
        growth = np.take_along_axis(self._growth(int(ahead.max())), ahead - 1, axis=1)
        filled, foreseen = self._run(values, known, growth)
        # What the other channels foresaw lessens the error of every later step in the gap.
        total = np.cumsum(foreseen, axis=1)
        helped = (total - running_max(total * known)) / ahead
        deviation = np.sqrt(self.noise[:, None] * growth * (1 - 0.9 * helped))
        deviation *= self._loudness(filled, known, growth)
        spread = (quantiles.SCORES * HEAVY_TAILS * 0.85)[:, None, None, None] * deviation
        readings, centre = np.where(observed, series, 0), filled[:, -series.shape[1] :]
        taught = np.isin(np.arange(len(series)), self.model.design.modelled_channels)[:, None]
        bounds = _bounds_so_far(self.model.bounds, readings[None], observed[None])
        gain, offset = sizes.gain_and_offset(None, series[None])
        units = Units(self.model.scaling, bounds, 0 * gain, gain, offset)
        return Posterior(
            readings=readings[None],
            observed=observed[None],
            suspect=np.zeros_like(observed)[None],
            empty=(np.cumsum(observed, axis=1) == 0)[None],
            quantiles=centre + spread,
            gap_mean=units.mean(centre + spread * taught, 1),
            units=units,
            samplers=[lambda rng: normals(rng, observed)],
        ).split()[0]


def _bounds_so_far(bounds: Bounds, readings: np.ndarray, observed: np.ndarray) -> Bounds:
    below = np.cumsum(observed & (readings < bounds.floor), axis=-1) > 0
    above = np.cumsum(observed & (readings > bounds.ceiling), axis=-1) > 0
    return Bounds(np.where(below, -np.inf, bounds.floor), np.where(above, np.inf, bounds.ceiling))


def normals(rng: np.random.Generator, observed: np.ndarray) -> np.ndarray:
    """A random walk from each gap's start, scaled to be standard normal at every step."""
    walk = rng.standard_normal(observed.shape[::-1]).cumsum(axis=0).T
    reach = distances_to_readings(observed)
    return (walk - neighbours(walk, reach)[0]) / np.sqrt(reach.before)
