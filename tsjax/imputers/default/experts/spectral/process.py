"""A fitted Gaussian process on one circle: products with its precision, and conditioning."""

import functools
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, in_chunks, irfft, may_hold, namespace, rfft, where_needed

from . import coherence, solvers
from .circulant import CircleMask, Circles, Operator, linear_filter

# Each solver takes about so many cells at a time, so that its work fits a core's cache.
_DIRECT_CELLS = 2**14
_ITERATIVE_CELLS = 2**17
_INDEPENDENT_CELLS = 2**14


class Process(NamedTuple):
    """A stationary process of mean 0. Without a coherence its channels are independent."""

    size: int  # The number of cells on the circle.
    spectrum: Array  # (channel, frequency)
    inverse_coherence: Array | None  # (octave, 2, channel, channel)

    @property
    def is_joint(self) -> bool:
        """Whether the channels are correlated."""
        return self.inverse_coherence is not None

    @property
    def residual_spectrum(self) -> Float[Array, "channel frequency"]:
        """The spectrum of the part of each channel that the others do not explain."""
        if not self.is_joint:
            return self.spectrum
        return self.spectrum * coherence.unexplained_share(self.inverse_coherence, self.size)

    @property
    def gap_spectrum(self) -> Float[Array, "channel frequency"]:
        """About the spectrum of a gap, in which the other channels may or may not be observed."""
        return (self.spectrum * self.residual_spectrum) ** 0.5

    def precision(self) -> Operator:
        """Returns the product with the precision Q, the inverse of the covariance."""
        return self._operator(self.spectrum**-0.5, self.inverse_coherence)

    def precision_noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Circles:
        """Returns Gaussian noise whose covariance is Q, for `condition`."""
        fourier = rfft(rng.standard_normal(shape, np.float32))
        if self.is_joint:
            root = coherence.cholesky(self.inverse_coherence)
            fourier = coherence.multiply(root, fourier, self.size)
        return irfft(fourier * self.spectrum**-0.5, self.size)

    def condition(
        self,
        start: Circles,
        hidden: CircleMask,
        noise: Circles | None = None,
        *,
        length: int,
        steps: int,
    ) -> Circles:
        """Returns the circles with the conditional mean in their hidden cells, or a draw.

        Args:
            start: The readings, and a guess in the hidden cells.
            hidden: The cells to fill.
            noise: For a draw, the result of `precision_noise`. Minimising x'Qx / 2 - noise'x gives
                an exact draw in place of the mean.
            length: The length of the series, without the circle's padding.
            steps: The most steps of conjugate gradients.
        """
        noise = 0 * start if noise is None else noise
        is_small = solvers.can_solve_directly(len(self.spectrum), self.size)
        direct = solvers.has_few_readings(hidden, length) & is_small
        result = start
        if is_small and may_hold(direct):
            result = self._condition_directly(direct, start, hidden, noise)
        iterate = functools.partial(self._condition_iteratively, length=length, steps=steps)
        chunk = _ITERATIVE_CELLS // start[0].size
        return where_needed(iterate, chunk, ~direct, result, start, hidden, noise)

    def _operator(
        self, gain: Float[Array, "channel frequency"], matrices: coherence.OctaveMatrices | None
    ) -> Operator:
        """Returns the product with diag(gain) M diag(gain) at each frequency. None is M = I."""
        if matrices is None:
            return linear_filter(gain**2, self.size)
        gain = gain.astype(np.complex64)  # NumPy would otherwise convert it in each product.

        def product(values: Circles) -> Circles:
            mixed = coherence.multiply(matrices, rfft(values) * gain, self.size)
            return irfft(mixed * gain, self.size)

        return product

    def _condition_directly(
        self, needed: Bool[Array, " series"], start: Circles, hidden: CircleMask, noise: Circles
    ) -> Circles:
        """Returns `condition` for the `needed` series by kriging, and anything for the others."""
        gain = self.spectrum**0.5
        if self.is_joint:
            matrices = coherence.inverse(self.inverse_coherence)
            octaves = coherence.octave_of_each_bin(self.size, len(matrices))
            by_frequency = coherence.as_complex(matrices)[octaves].transpose(1, 2, 0)
        else:
            matrices = None
            by_frequency = namespace(start).eye(len(gain), dtype=np.float32)[..., None]
        covariance = irfft(by_frequency * gain[:, None] * gain, self.size)
        times_covariance = self._operator(gain, matrices)

        # Matheron's rule: draw from the process, then krige what the draw misses of the readings.
        draw = times_covariance(noise)
        solve = functools.partial(solvers.kriging_weights, covariance)
        chunk = _DIRECT_CELLS // start[0].size
        weights = where_needed(solve, chunk, needed, 0 * start, start - draw, hidden)
        return draw + times_covariance(weights)

    def _condition_iteratively(
        self, start: Circles, hidden: CircleMask, noise: Circles, *, length: int, steps: int
    ) -> Circles:
        """Returns `condition` by conjugate gradients."""
        solve = functools.partial(
            solvers.conjugate_gradients, length=length, steps=steps, joint=self.is_joint
        )
        if self.is_joint:
            return solve(self.precision(), self.gap_spectrum, start, hidden, noise)

        # Independent channels can be taken a few at a time, so they go on the first axis.
        def on_channels(spectrum: Array, *arrays: Array) -> Array:
            return solve(linear_filter(1 / spectrum, self.size), spectrum, *arrays)

        chunk = 4 * (_INDEPENDENT_CELLS // start[:, 0].size + 1)  # The FFT takes four rows at once.
        by_channel = (array.swapaxes(0, 1) for array in (start, hidden, noise))
        return in_chunks(on_channels, chunk, self.spectrum[:, None], *by_channel).swapaxes(0, 1)
