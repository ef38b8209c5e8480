"""A fitted Gaussian process on one circle: products with its precision, draws, and conditioning."""

import functools
from typing import NamedTuple

import numpy as np

from tsjax._arrays import (
    Array,
    in_chunks,
    irfft,
    may_hold,
    namespace,
    rfft,
    where_needed,
)
from tsjax.imputers.default.experts import circle, coherence


class Process(NamedTuple):
    """With no coherence, its channels are independent."""

    size: int
    spectrum: Array  # (channel, frequency)
    inverse_coherence: Array | None

    @property
    def own_spectrum(self) -> Array:
        """Of what the other channels leave of each."""
        if self.inverse_coherence is None:
            return self.spectrum
        return self.spectrum * coherence.unexplained(self.inverse_coherence, self.size)

    @property
    def gap_spectrum(self) -> Array:
        """The other channels may be hidden too, so this lies halfway to the whole spectrum."""
        return (self.spectrum * self.own_spectrum) ** 0.5

    def _filter(self, gain: Array, matrices: Array | None) -> circle.Operator:
        if matrices is None:
            return circle.filtering(gain**2, self.size)
        gain = gain.astype(np.complex64)  # NumPy would convert it in each product.

        def filtered(values: Array) -> Array:
            return irfft(coherence.mix(matrices, rfft(values) * gain, self.size) * gain, self.size)

        return filtered

    def precision(self) -> circle.Operator:
        return self._filter(self.spectrum**-0.5, self.inverse_coherence)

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
            between = coherence.as_complex(matrices)[octaves].transpose(1, 2, 0)
        covariance = irfft(between * gain[:, None] * gain, self.size)

        def weights_for(values: Array, hidden: Array) -> Array:
            return circle.solve_directly(covariance, values, hidden)

        times_covariance = self._filter(gain, matrices)
        free = times_covariance(force)
        batch = 2**14 // start[0].size
        weights = where_needed(weights_for, batch, sparse, 0 * start, start - free, hidden)
        return free + times_covariance(weights)

    def _solve_iteratively(self, length: int, steps: int, *cells: Array) -> Array:
        together = self.inverse_coherence is not None
        solve = functools.partial(circle.solve, length=length, steps=steps, together=together)
        if together:
            return solve(self.precision(), self.gap_spectrum, *cells)

        def on_channels(spectrum: Array, *cells: Array) -> Array:
            return solve(circle.filtering(1 / spectrum, self.size), spectrum, *cells)

        channels = 4 * (2**14 // cells[0][:, 0].size + 1)  # The FFT takes four rows at once.
        by_channel = (part.swapaxes(0, 1) for part in cells)
        return in_chunks(on_channels, channels, self.spectrum[:, None], *by_channel).swapaxes(0, 1)

    def solve(self, start: Array, hidden: Array, force: Array, length: int, steps: int) -> Array:
        """The most likely circle that has the values of `start` where it is not hidden."""
        sparse = circle.is_sparse(hidden, length)
        iteratively = functools.partial(self._solve_iteratively, length, steps)
        result = start
        if may_hold(sparse) and len(self.spectrum) ** 2 * self.size < circle.MOST_LAGS:
            result = self._solve_sparse(sparse, start, hidden, force)
        return where_needed(
            iteratively, 2**17 // start[0].size, ~sparse, result, start, hidden, force
        )
