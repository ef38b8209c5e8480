"""Two stationary Gaussian processes: one for each channel alone, and one for all together.

The cross-spectrum at frequency f is D(f) R(f) D(f), where D^2 holds each channel's own spectrum
(density.py) and R their coherence (coherence.py). The `spectrum` expert takes R to be the identity.
Both are fitted by stochastic EM: draw the gaps, then refit to the completed series.
"""

from typing import Any, NamedTuple

import numpy as np

from tsjax.imputers.default.backend import Array, irfft, may_hold, namespace, rfft, where_needed
from tsjax.imputers.default.experts import circle, coherence, density, profile
from tsjax.imputers.default.window import Estimate, Window

STEPS = 50  # Of the solver. Smooth series with long gaps use them all.
STEPS_IN_FIT = 20  # Each round of a fit goes on from the last.
ENOUGH_STEPS = 8000  # Of short series, to fit each channel alone. More change nothing.
ENOUGH_CELLS = 2_800_000  # The same for all channels together.

Params = dict[str, Any]


class Process(NamedTuple):
    """A fitted process on one circle."""

    size: int
    spectrum: Array  # (channel, frequency)
    inverse_coherence: Array | None

    def _filter(self, values: Array, gain: Array, matrices: Array | None) -> Array:
        if matrices is None:
            return irfft(rfft(values) * gain**2, self.size)
        return irfft(coherence.mix(matrices, rfft(values) * gain, self.size) * gain, self.size)

    def times_precision(self, values: Array) -> Array:
        return self._filter(values, self.spectrum**-0.5, self.inverse_coherence)

    def random_force(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Noise whose covariance is the precision. Solving with it gives a draw, not the mean."""
        waves = rfft(rng.standard_normal(shape, np.float32))
        if self.inverse_coherence is not None:
            waves = coherence.mix(coherence.root(self.inverse_coherence), waves, self.size)
        return irfft(waves * self.spectrum**-0.5, self.size)

    def _solve_sparse(self, sparse: Array, start: Array, hidden: Array, force: Array) -> Array:
        xp, gain = namespace(start), self.spectrum**0.5
        matrices, between = None, xp.eye(len(gain), dtype=np.float32)[..., None]
        if self.inverse_coherence is not None:
            matrices = coherence.inverse(self.inverse_coherence)
            octaves = coherence.octave_of_each_bin(self.size, len(matrices))
            between = (matrices[:, 0] + 1j * matrices[:, 1])[octaves].transpose(1, 2, 0)
        covariance = irfft(between * gain[:, None] * gain, self.size)

        def weights_for(values: Array, hidden: Array) -> Array:
            return circle.solve_directly(covariance, values, hidden)

        free = self._filter(force, gain, matrices)
        batch = 2**14 // start[0].size
        weights = where_needed(weights_for, batch, sparse, 0 * start, start - free, hidden)
        return free + self._filter(weights, gain, matrices)

    def solve(self, start: Array, hidden: Array, force: Array, length: int, steps: int) -> Array:
        """The most likely circle that has the values of `start` where it is not hidden."""
        sparse = circle.is_sparse(hidden, length)
        together = self.inverse_coherence is not None

        def iteratively(start: Array, hidden: Array, force: Array) -> Array:
            cells = start, hidden, force
            return circle.solve(self.times_precision, self.spectrum, *cells, steps, together)

        result = start
        if may_hold(sparse) and len(self.spectrum) ** 2 * self.size < circle.MOST_LAGS:
            result = self._solve_sparse(sparse, start, hidden, force)
        return where_needed(
            iteratively, 2**17 // start[0].size, ~sparse, result, start, hidden, force
        )


def _process(params: Params, window: Window) -> Process:
    xp, periods = namespace(window.values), window.layout.periods
    size = circle.size_for(window.values.shape[-1], periods)
    has_profile = window.is_aligned or not window.layout.aligned_length
    curves = params["curves" if has_profile else "unaligned curves"]
    spectrum = density.evaluate(xp.asarray(curves), size, periods)
    inverse = params.get("inverse coherence")
    return Process(size, spectrum, None if inverse is None else xp.asarray(inverse))


def _on_circle(window: Window, mean: Array, together: bool) -> tuple[Array, Array]:
    """Where the solver starts, and the cells that it solves for."""
    xp, periods = namespace(window.values), window.layout.periods
    size = circle.size_for(window.values.shape[-1], periods)
    # The guess so far is a better start than the mean cycle, once it is more than a line.
    known = xp.ones_like(window.observed) if together else window.observed
    start = circle.first_guess(window.values - mean, known, size, periods)
    return start, ~circle.padded(window.observed, size)


def _rounds(train: Window) -> int:
    """EM slows as more is hidden. Where rounds are cheap it is given more."""
    lacking = 1 - train.observed.mean()
    cheap = np.clip(np.sqrt(1e6 / train.values.size), 1, 3)
    return 3 + int(3 * cheap * lacking**2 / (1.15 - lacking))


def _fit(rng: np.random.Generator, train: Window, together: bool) -> Params:
    mean, (_, channels, length) = profile.fit(train), train.values.shape
    enough = ENOUGH_CELLS // channels if together else ENOUGH_STEPS
    train = train.take(slice(max(enough // length, 40)))
    start, hidden = _on_circle(train, mean, together)
    size, periods = start.shape[-1], train.layout.periods
    evidence = (~hidden).mean(axis=(0, 2)) * len(start)
    copies = int(np.clip(12_000 // start.size, 1, 4))  # On little data one draw is too noisy.
    start, hidden = np.repeat(start, copies, axis=0), np.repeat(hidden, copies, axis=0)
    haste = 1 + (1 - train.observed.mean(axis=(0, 2))[:, None]) ** 2

    def periodogram(waves: np.ndarray) -> np.ndarray:
        return (waves.real**2 + waves.imag**2).mean(axis=0) / size + density.FLOOR

    def refitted(curves: np.ndarray, waves: np.ndarray, steps: int) -> Params:
        better = density.improve(curves, periodogram(waves), evidence, size, periods, steps)
        if steps < 10:
            better = (curves + haste[..., None] * (better - curves)).astype(np.float32)
        params = {"profile": mean, "curves": better}
        if together:
            white = waves / np.sqrt(density.evaluate(better, size, periods) * size)
            params["inverse coherence"] = coherence.fit(white, size, copies)
        return params

    values, waves = start, rfft(start)
    params = refitted(density.start(periodogram(waves), size, periods), waves, 10)
    for _ in range(_rounds(train)):
        process = _process(params, train)
        force = process.random_force(rng, values.shape)
        values = process.solve(values, hidden, force, length, STEPS_IN_FIT)
        values = values * hidden + start * ~hidden
        params = refitted(params["curves"], rfft(values), 4)
    if train.is_aligned:  # In a series of another length the profile is a part of what varies.
        shape = (mean - mean.mean(axis=-1, keepdims=True))[None]
        values = values + circle.first_guess(shape, np.ones(shape.shape, bool), size, periods)
        power = periodogram(rfft(values))
        curves = density.start(power, size, periods)
        params["unaligned curves"] = density.improve(curves, power, evidence, size, periods, 10)
    return params


def fit_alone(rng: np.random.Generator, train: Window) -> Params:
    return _fit(rng, train, together=False)


def fit_together(rng: np.random.Generator, train: Window) -> Params | None:
    return _fit(rng, train, together=True) if train.values.shape[1] > 1 else None


def predict(params: Params, window: Window) -> Estimate:
    length, process = window.values.shape[-1], _process(params, window)
    size, spectrum, inverse_coherence = process
    mean = profile.for_window(params["profile"], window)
    start, hidden = _on_circle(window, mean, together=inverse_coherence is not None)
    solved = process.solve(start, hidden, 0 * start, length, STEPS)
    variance = circle.error_variance(spectrum, size, window.reach)
    if inverse_coherence is not None:
        left = spectrum * coherence.unexplained(inverse_coherence, size)
        helped = circle.error_variance(left, size, window.reach)
        lost = coherence.share_lost(inverse_coherence, ~window.observed)
        variance = helped * (variance / helped) ** lost
    # Qx is 0 on hidden cells. On a reading it is the surprise over its variance.
    surprise = process.times_precision(solved)[..., :length] * window.observed
    return Estimate(mean + solved[..., :length] - surprise * variance, variance)


def simulate_errors(rng: np.random.Generator, params: Params, window: Window) -> np.ndarray:
    """One draw of what `predict` gets wrong in the gaps."""
    length, process = window.values.shape[-1], _process(params, window)
    hidden = ~circle.padded(window.observed, process.size)
    force = process.random_force(rng, hidden.shape)
    return process.solve(0 * force, hidden, force, length, STEPS)[..., :length]
