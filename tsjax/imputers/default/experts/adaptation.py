"""Each series has a coherence of its own: the fitted one, updated by the series' readings.

One patient's pressures move together more tightly than another's, and a wind that turns ties other
stations together. With an inverse Wishart prior around the fitted R, in octave o

    R_own = sqrt(R) (I + sum over frequencies f of k^|octave(f) - o| Re(v_f v_f*) / nu) sqrt(R)

where v is the series with its gaps filled, whitened by its spectrum, by R and by its loudness. The
gaps are then filled again with R_own. nu is chosen on gaps cut into the training series, and where
series differ only by chance there is no adaptation at all.
"""

from collections.abc import Callable

import numpy as np

from tsjax._arrays import Array, inverted, irfft, namespace, rfft
from tsjax.imputers.default.experts import circle, coherence
from tsjax.imputers.default.stacking.gap_patterns import runs
from tsjax.imputers.default.window import Estimate, Window, interpolated_window

PRIOR_WAVES = (6.0, 24.0)  # The values of nu to try.
NEIGHBOURLY = 0.4  # k
STEPS = 24
LONGEST, MOST_CHANNELS = 512, 200  # A longer series is its own average, and a wider one too dear.
TRIED_CELLS = 40_000

Params = dict[str, Array]


def root_of(precision: np.ndarray) -> np.ndarray:
    """The symmetric root of R's inverse, whose outputs still stand for the channels."""
    values, vectors = np.linalg.eigh(coherence.as_complex(precision.astype(float)))
    root = (vectors * np.sqrt(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
    return coherence.as_parts(root).astype(np.float32)


def best(
    rng: np.random.Generator,
    params: Params,
    train: Window,
    predict: Callable[[Params, Window], Estimate],
) -> Params:
    """The process with the adaptation that best fills gaps cut into some series, or with none."""
    count, channels, length = train.values.shape
    width = length if length <= LONGEST else LONGEST // 4
    tried = max(TRIED_CELLS // (channels * width), 8)
    series = np.resize(rng.permutation(count), min(tried, 2 * count * (length // width)))[:, None]
    steps = rng.integers(length - width + 1, size=series.shape) + np.arange(width)
    values, observed = (part[series, :, steps].swapaxes(1, 2) for part in train[:2])
    cut = observed & runs(rng, values.shape, 0.15, width / 8)
    gappy = interpolated_window(values, observed & ~cut, train.time_axis)
    root = root_of(params["inverse coherence"])
    choices = [params] + [
        params | {"adaptation": {"root": root, "prior waves": np.array(waves, np.float32)}}
        for waves in PRIOR_WAVES
    ]
    misses = np.array([(predict(one, gappy).mean - values)[cut] for one in choices])
    # This power lies between the absolute error and the squared one, which users both care for.
    losses = (np.abs(misses) ** 1.5).sum(axis=1)
    return choices[losses.argmin()]


def refill(
    spectrum: Array, gap_spectrum: Array, params: Params, length: int, solved: Array, hidden: Array
) -> Array:
    """The `solved` circles with their `hidden` cells solved again."""
    xp, (_, channels, size) = namespace(solved), solved.shape
    root, prior_waves = xp.asarray(params["root"]), params["prior waves"]
    gain, bands = spectrum**-0.5, coherence.bands(size, len(root))

    def whitened(values: Array) -> Array:
        """Each frequency has two places: its real part, and its imaginary one."""
        waves = coherence.mix(root, rfft(values) * gain, size)
        return xp.stack([waves.real, waves.imag], axis=-1).reshape(len(values), channels, -1)

    white = whitened(solved)
    read = (~hidden).astype(np.float32).mean(axis=(1, 2), keepdims=True)
    loudness = 2 * (white**2).mean(axis=(1, 2), keepdims=True) / (read + 1e-6)
    white = white / xp.sqrt(prior_waves * loudness + 1e-9)
    octaves, inverses = coherence.octave_of_each_bin(size, len(root)).repeat(2), []
    for octave, _ in bands:
        weighted = white * (NEIGHBOURLY ** np.abs(octaves - octave)).astype(np.float32)
        inverses.append(inverted(np.eye(channels, dtype="f") + weighted @ white.swapaxes(1, 2)))

    def times_precision(values: Array) -> Array:
        white = whitened(values)
        parts = [
            inverse @ white[..., 2 * bins.start : 2 * bins.stop]
            for inverse, (_, bins) in zip(inverses, bands, strict=True)
        ]
        mixed = xp.concatenate(parts, axis=-1)
        waves = coherence.mix(root, mixed[..., ::2] + 1j * mixed[..., 1::2], size)
        return irfft(waves * gain, size)

    force = 0 * solved
    return circle.solve(times_precision, gap_spectrum, solved, hidden, force, length, STEPS, True)
