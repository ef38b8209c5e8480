"""The coherence R between channels: one complex correlation matrix for each octave of frequency.

The phase of an entry tells by how much one channel leads the other. Octave 0 has the highest
frequencies. An octave with few Fourier coefficients is shrunk towards its neighbours, so that many
channels need no more data than a regression would. A model keeps the inverses of the matrices.
"""

import functools
import itertools

import numpy as np
lazy from jaxtyping import Bool, Complex, Float, Int

from tsjax._arrays import Array, invert, namespace

from .circulant import Fourier
from .settings import SETTINGS

# Complex matrices as their real and imaginary parts, which is how a model file holds them.
type OctaveMatrices = Float[Array, "octave 2 channel channel"]


def fit(whitened: Fourier, *, size: int, copies: int) -> OctaveMatrices:
    """Returns the inverse coherence of Fourier coefficients that have unit variance.

    Args:
        whitened: The coefficients.
        size: The size of their circle.
        copies: How many times each series appears, with other draws in its gaps.
    """
    channels = whitened.shape[1]
    octaves = int(np.log2(size)) + 1
    scatter = np.zeros((octaves, channels, channels), complex)
    samples = np.zeros(octaves)
    for octave, bins in octave_bins(size, octaves):
        part = whitened[..., bins].swapaxes(0, 1).reshape(channels, -1)
        scatter[octave] = part @ part.conj().T / copies
        samples[octave] = part.shape[1] / copies

    prior = _prior(scatter, samples)
    prior_samples = SETTINGS.prior_samples_per_channel * (channels + 3)
    samples = samples[:, None, None]
    covariance = (scatter + prior_samples * prior) / (samples + prior_samples)
    # Leads and lags, which are in the imaginary part, are shrunk further towards none.
    covariance = covariance.real + 1j * covariance.imag * samples / (samples + 2 * prior_samples)
    std = np.sqrt(np.einsum("occ->oc", covariance).real) + 1e-9
    correlation = covariance / std[:, :, None] / std[:, None, :]
    precision = np.linalg.inv(correlation + 1e-4 * np.eye(channels))
    return _as_parts(_nearly_hermitian(precision)).astype(np.float32)


def _nearly_hermitian(
    matrices: Complex[np.ndarray, "octave channel channel"],
) -> Complex[np.ndarray, "octave channel channel"]:
    """Returns inverse correlation matrices that are positive definite by either triangle alone.

    A float32 scatter is Hermitian only up to rounding. Where channels copy each other, inverting
    magnifies that error past the least eigenvalue, which may be as low as 1 / channels. Such a
    matrix is replaced by its Hermitian part.
    """
    adjoint = matrices.conj().swapaxes(1, 2)
    error = np.linalg.matrix_norm(matrices - adjoint, keepdims=True)
    return np.where(error > 1 / matrices.shape[-1], (matrices + adjoint) / 2, matrices)


def _prior(
    scatter: Complex[np.ndarray, "octave channel channel"], samples: Float[np.ndarray, " octave"]
) -> Float[np.ndarray, "octave channel channel"]:
    """Returns a real covariance for each octave: a mean over the nearby octaves, plus a ridge."""
    octaves, channels, _ = scatter.shape
    distance = np.abs(np.subtract.outer(np.arange(octaves), np.arange(octaves)))
    weights = SETTINGS.octave_decay**distance / np.sqrt(np.maximum(samples, 1))
    weights /= (weights @ samples)[:, None]
    pooled = np.tensordot(weights, scatter.real, 1)

    # A sample covariance's least eigenvalues are too small, the more so the more channels there
    # are for each real sample. The ridge makes up for that. Its form is empirical.
    effective_samples = 1 / (weights**2 @ samples)
    ratio = (channels / (2 * effective_samples))[:, None]
    median_eigenvalue = np.median(np.linalg.eigvalsh(pooled), axis=1, keepdims=True)
    ridge = ratio * (0.04 + median_eigenvalue + ratio / 4)
    return pooled + ridge[..., None] * np.eye(channels)


def multiply(matrices: OctaveMatrices, fourier: Fourier, size: int) -> Fourier:
    """Returns the coefficients of each frequency, multiplied by the matrix of its octave."""
    xp = namespace(fourier)
    series, channels, _ = fourier.shape
    matrices = as_complex(matrices)
    # With the series as the fastest axis, an octave is one slice and needs one product.
    columns = fourier.transpose(1, 2, 0).reshape(channels, -1)
    products = [
        matrices[octave] @ columns[:, bins.start * series : bins.stop * series]
        for octave, bins in octave_bins(size, len(matrices))
    ]
    return xp.concatenate(products, axis=1).reshape(channels, -1, series).transpose(2, 0, 1)


def unexplained_share(
    inverse_coherence: OctaveMatrices, size: int
) -> Float[Array, "channel frequency"]:
    """Returns the share of each channel's power that the others do not explain: 1 / (R^-1)_cc."""
    diagonal = namespace(inverse_coherence).einsum("occ->co", inverse_coherence[:, 0])
    return 1 / diagonal[:, octave_of_each_bin(size, len(inverse_coherence))]


def share_of_help_lost(
    inverse_coherence: OctaveMatrices, hidden: Bool[Array, "series channel time"]
) -> Float[Array, "series channel time"]:
    """Returns about what share of the other channels' information on a cell is hidden too.

    It is the share of the other channels that are hidden at that time, each weighted by its squared
    partial coherence with the cell's channel.
    """
    xp = namespace(inverse_coherence)
    diagonal = xp.einsum("occ->oc", inverse_coherence[:, 0])
    partial = (inverse_coherence**2).sum(axis=1) / diagonal[:, :, None] / diagonal[:, None, :]
    weights = partial[: SETTINGS.short_range_octaves].mean(axis=0)
    weights = (weights + 1e-6) * (1 - np.eye(len(weights), dtype=np.float32))
    weights = weights / weights.sum(axis=1, keepdims=True)
    lost = xp.minimum(weights @ hidden.astype(np.float32), 1)
    # Where many channels tell the same, those that are observed make up for the hidden ones.
    spare_channels = 1 / (weights**2).sum(axis=1, keepdims=True) - 1
    return lost / (1 + SETTINGS.redundancy_discount * spare_channels * (1 - lost))


def octave_of_each_bin(size: int, octaves: int) -> Int[np.ndarray, " frequency"]:
    """Returns the octave of each Fourier frequency. The last octave takes all lower ones too."""
    frequency = np.maximum(np.arange(size // 2 + 1), 0.5) / size
    return np.minimum(np.log2(0.5 / frequency + 1e-9).astype(int), octaves - 1)


@functools.lru_cache(maxsize=64)
def octave_bins(size: int, octaves: int) -> list[tuple[int, slice]]:
    """Returns each octave that has Fourier frequencies, with their bins, from the lowest up."""
    octave = octave_of_each_bin(size, octaves)
    edges = [*np.flatnonzero(np.diff(octave, prepend=-1)), len(octave)]
    return [(int(octave[low]), slice(low, high)) for low, high in itertools.pairwise(edges)]


def inverse(matrices: OctaveMatrices) -> OctaveMatrices:
    """Returns the inverse of each matrix."""
    return _as_parts(invert(as_complex(matrices)))


def cholesky(matrices: OctaveMatrices) -> OctaveMatrices:
    """Returns the lower triangular L for which L L* is each matrix."""
    return _as_parts(np.linalg.cholesky(as_complex(matrices.astype(float)))).astype(np.float32)


def hermitian_root(matrices: OctaveMatrices) -> OctaveMatrices:
    """Returns each matrix's Hermitian square root. Unlike `cholesky` it favours no channel."""
    values, vectors = np.linalg.eigh(as_complex(matrices.astype(float)))
    root = (vectors * np.sqrt(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
    return _as_parts(root).astype(np.float32)


def as_complex(matrices: OctaveMatrices) -> Complex[Array, "octave channel channel"]:
    """Returns the matrices with their real and imaginary parts joined."""
    return matrices[:, 0] + 1j * matrices[:, 1]


def _as_parts(matrices: Complex[Array, "octave channel channel"]) -> OctaveMatrices:
    return namespace(matrices).stack([matrices.real, matrices.imag], axis=1)
