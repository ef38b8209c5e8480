"""Gives each series a coherence of its own: the fitted one, updated by the series' readings.

Channels can be more tightly related in one series than in another, as one patient's pressures are.
With an inverse Wishart prior around the fitted coherence R, a series' own in octave o is

    R_own = sqrt(R) (I + sum over frequencies f of k^|octave(f) - o| Re(v_f v_f*) / nu) sqrt(R)

where v is the filled series, whitened by the spectrum, by R and by its own overall variance. The
gaps are then filled again with R_own. The prior's strength nu is chosen on gaps that are cut into
the training series. Where series differ only by chance, no adaptation wins.

The parameters are "root", the square root of R's inverse, and "prior waves", which is nu.
"""

from collections.abc import Callable

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, invert, irfft, namespace, rfft
from tsjax.imputers.default.experts.common import Params
from tsjax.imputers.default.stacking.gap_patterns import runs
from tsjax.imputers.default.window import Estimate, Window, interpolated_window

from . import coherence, solvers
from .circulant import CircleMask, Circles
from .process import Process
from .settings import SETTINGS


def choose(
    rng: np.random.Generator,
    params: Params,
    train: Window,
    predict: Callable[[Params, Window], Estimate],
) -> Params:
    """Returns `params` with the "adaptation" that best fills validation gaps, or with none."""
    values, observed = _sample_windows(rng, train)
    width = values.shape[-1]
    held_out = observed & runs(rng, values.shape, SETTINGS.validation_hidden_share, width / 8)
    gappy = interpolated_window(values, observed & ~held_out, train.time_axis)

    root = coherence.hermitian_root(params["inverse coherence"])
    choices = [params]
    for nu in SETTINGS.adaptation_prior_samples:
        adaptation = {"root": root, "prior waves": np.array(nu, np.float32)}
        choices.append(params | {"adaptation": adaptation})
    errors = np.array([(predict(choice, gappy).mean - values)[held_out] for choice in choices])
    losses = (np.abs(errors) ** SETTINGS.validation_error_power).sum(axis=1)
    return choices[losses.argmin()]


def _sample_windows(
    rng: np.random.Generator, train: Window
) -> tuple[Float[np.ndarray, "window channel time"], Bool[np.ndarray, "window channel time"]]:
    """Returns the values and the observed cells of random series, or of pieces of long ones."""
    count, channels, length = train.values.shape
    max_length = SETTINGS.adaptation_max_length
    width = length if length <= max_length else max_length // 4
    wanted = max(SETTINGS.validation_cells // (channels * width), SETTINGS.validation_min_windows)
    available = 2 * count * (length // width)  # A cell is used about twice at most.
    series = np.resize(rng.permutation(count), min(wanted, available))[:, None]
    steps = rng.integers(length - width + 1, size=series.shape) + np.arange(width)
    values, observed = train.values[series, :, steps], train.observed[series, :, steps]
    return values.swapaxes(1, 2), observed.swapaxes(1, 2)


def refill(
    process: Process, params: Params, filled: Circles, hidden: CircleMask, *, length: int
) -> Circles:
    """Returns the `filled` circles with their hidden cells filled again, each by its own R_own."""
    xp = namespace(filled)
    _, channels, size = filled.shape
    root = xp.asarray(params["root"])
    gain = process.spectrum**-0.5
    octave_bins = coherence.octave_bins(size, len(root))

    def whiten(values: Circles) -> Float[Array, "series channel 2*frequency"]:
        """Returns the whitened Fourier coefficients, with real and imaginary parts in turn."""
        fourier = coherence.multiply(root, rfft(values) * gain, size)
        return xp.stack([fourier.real, fourier.imag], axis=-1).reshape(len(values), channels, -1)

    # The fills vary less than readings do, so the power is counted for the observed share.
    v = whiten(filled)
    observed_share = (~hidden).astype(np.float32).mean(axis=(1, 2), keepdims=True)
    power = 2 * (v**2).mean(axis=(1, 2), keepdims=True) / (observed_share + 1e-6)
    v = v / xp.sqrt(params["prior waves"] * power + 1e-9)
    octave_of_column = coherence.octave_of_each_bin(size, len(root)).repeat(2)
    inverses = []  # For each octave, the inverse of the middle factor of R_own.
    for octave, _ in octave_bins:
        weights = SETTINGS.adaptation_octave_decay ** np.abs(octave_of_column - octave)
        scatter = (v * weights.astype(np.float32)) @ v.swapaxes(1, 2)
        inverses.append(invert(np.eye(channels, dtype=np.float32) + scatter))

    def own_precision(values: Circles) -> Circles:
        whitened = whiten(values)
        by_octave = [
            inverse @ whitened[..., 2 * bins.start : 2 * bins.stop]
            for inverse, (_, bins) in zip(inverses, octave_bins, strict=True)
        ]
        parts = xp.concatenate(by_octave, axis=-1)
        fourier = coherence.multiply(root, parts[..., ::2] + 1j * parts[..., 1::2], size)
        return irfft(fourier * gain, size)

    return solvers.conjugate_gradients(
        own_precision,
        process.gap_spectrum,
        start=filled,
        hidden=hidden,
        linear_term=0 * filled,
        length=length,
        steps=SETTINGS.adaptation_solver_steps,
        joint=True,
    )
