"""How channels move together, octave by octave: one complex correlation matrix for each.

Its angles hold who leads and who lags. An octave with few waves leans on its neighbours, so that
many channels need no more data than a regression would. The matrices are kept inverted, as
`(octave, 2, channel, channel)` real and imaginary parts, from the highest octave down.
"""

import functools
import itertools

import numpy as np

from tsjax._arrays import Array, inverted, namespace

NEIGHBOURLY = 0.35  # What an octave counts for in the next one's prior.
PRIOR_WAVES = 3.0  # For each channel: the weight of that prior.


@functools.lru_cache(maxsize=64)
def bands(size: int, octaves: int) -> list[tuple[int, slice]]:
    """Each octave that has bins on a circle, with its bins, from the lowest."""
    octave = octave_of_each_bin(size, octaves)
    edges = [*np.flatnonzero(np.diff(octave, prepend=-1)), len(octave)]
    return [(int(octave[low]), slice(low, high)) for low, high in itertools.pairwise(edges)]


def fit(waves: np.ndarray, size: int, copies: int) -> np.ndarray:
    """Fits to whitened `(series, channel, frequency)` waves."""
    channels, octaves = waves.shape[1], int(np.log2(size)) + 1
    sums, counts = np.zeros((octaves, channels, channels), complex), np.zeros(octaves)
    for octave, bins in bands(size, octaves):
        part = waves[..., bins].swapaxes(0, 1).reshape(channels, -1)
        sums[octave], counts[octave] = part @ part.conj().T / copies, part.shape[1] / copies

    apart = np.abs(np.subtract.outer(np.arange(octaves), np.arange(octaves)))
    weights = NEIGHBOURLY**apart / np.sqrt(np.maximum(counts, 1))
    weights /= (weights @ counts)[:, None]
    prior = np.tensordot(weights, sums.real, 1)
    prior = _shrunk(prior, 1 / (weights**2 @ counts))

    strength, counts = PRIOR_WAVES * (channels + 3), counts[:, None, None]
    mixed = (sums + strength * prior) / (counts + strength)
    mixed = mixed.real + 1j * mixed.imag * counts / (counts + 2 * strength)
    spread = np.sqrt(np.einsum("occ->oc", mixed).real) + 1e-9
    correlation = mixed / spread[:, :, None] / spread[:, None, :]
    precision = np.linalg.inv(correlation + 1e-4 * np.eye(channels))
    return as_parts(precision).astype(np.float32)


def _shrunk(matrices: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Adds to the diagonal what sampling would take from the least eigenvalues."""
    channels = matrices.shape[-1]
    ratio = (channels / (2 * waves))[:, None]
    values = np.linalg.eigvalsh(matrices)
    typical = np.median(values, axis=1, keepdims=True)
    return matrices + (ratio * (0.04 + typical + ratio / 4))[..., None] * np.eye(channels)


def mix(matrices: Array, waves: Array, size: int) -> Array:
    """Multiplies the waves of each octave by its matrix."""
    xp, (count, channels, _) = namespace(waves), waves.shape
    matrices, by_bin = as_complex(matrices), waves.transpose(1, 2, 0).reshape(channels, -1)
    parts = [
        matrices[octave] @ by_bin[:, bins.start * count : bins.stop * count]
        for octave, bins in bands(size, len(matrices))
    ]
    return xp.concatenate(parts, axis=1).reshape(channels, -1, count).transpose(2, 0, 1)


def as_complex(matrices: Array) -> Array:
    return matrices[:, 0] + 1j * matrices[:, 1]


def as_parts(matrices: Array) -> Array:
    return namespace(matrices).stack([matrices.real, matrices.imag], axis=1)


def root(precision: np.ndarray) -> np.ndarray:
    lower = np.linalg.cholesky(as_complex(precision.astype(float)))
    return as_parts(lower).astype(np.float32)


def inverse(matrices: Array) -> Array:
    return as_parts(inverted(as_complex(matrices)))


def octave_of_each_bin(size: int, octaves: int) -> np.ndarray:
    frequency = np.maximum(np.arange(size // 2 + 1), 0.5) / size
    return np.minimum(np.log2(0.5 / frequency + 1e-9).astype(int), octaves - 1)


def unexplained(precision: Array, size: int) -> Array:
    """The share of each channel's power, by frequency, that the other channels leave."""
    own = namespace(precision).einsum("occ->co", precision[:, 0])
    return 1 / own[:, octave_of_each_bin(size, len(precision))]


def share_lost(precision: Array, hidden: Array) -> Array:
    """For each cell, how much of what the other channels could tell of it is hidden too."""
    xp = namespace(precision)
    own = xp.einsum("occ->oc", precision[:, 0])
    ties = ((precision**2).sum(axis=1) / own[:, :, None] / own[:, None, :])[:5].mean(axis=0)
    ties = (ties + 1e-6) * (1 - np.eye(len(ties), dtype=np.float32))
    ties = ties / ties.sum(axis=1, keepdims=True)
    lost = xp.minimum(ties @ hidden.astype(np.float32), 1)
    # Channels that say the same stand in for one another.
    stand_ins = 1 / (ties**2).sum(axis=1, keepdims=True) - 1
    return lost / (1 + 0.5 * stand_ins * (1 - lost))
