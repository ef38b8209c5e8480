"""A filter on a regression's output, with one gain for each band of frequency.

Soil temperature follows the air's slow swings and not its quick ones, which a function of the
present inputs cannot express. So f becomes f + sum over bands b of h_b band_b(f). The gains h are
fitted by generalised least squares, with an autoregression for the residual (Cochrane and Orcutt).
"""

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import shifted

from .settings import SETTINGS


def fit(
    values: Float[np.ndarray, "series time"],
    observed: Bool[np.ndarray, "series time"],
    regressed: Float[np.ndarray, "series time"],
) -> Float[np.ndarray, " band"]:
    """Returns one channel's gains h, which are 0 if it has few runs of readings."""
    rows = slice(SETTINGS.max_gain_cells // values.shape[-1] + 1)
    lags = range(SETTINGS.whitening_order + 1)
    has_all_lags = np.all([shifted(observed[rows], lag) for lag in lags], axis=0)
    cells = np.flatnonzero(has_all_lags) - np.array(lags)[:, None]  # (lag, row)
    if cells.shape[1] <= 10 * SETTINGS.bands:
        return np.zeros(SETTINGS.bands, np.float32)

    unfiltered = (values - regressed)[rows].ravel()[cells].astype(float)
    bands = _split_into_bands(regressed[rows]).reshape(SETTINGS.bands, -1)[:, cells].astype(float)
    gains = np.zeros(SETTINGS.bands)
    for _ in range(2):  # Fit the autoregression and the gains in turn.
        residual = unfiltered - np.tensordot(gains, bands, 1)
        whitening = np.append(1, -_ridge(residual[1:], residual[0], penalty=1e-9))
        target = whitening @ unfiltered
        penalty = SETTINGS.gain_prior_rows * np.mean(target**2) + 1e-9
        gains = _ridge(whitening @ bands, target, penalty=penalty)
    return gains.astype(np.float32)


def apply(
    gains: Float[Array, " band"], regressed: Float[Array, "series time"]
) -> Float[Array, "series time"]:
    """Returns one channel's filtered regression."""
    return regressed + namespace(regressed).tensordot(gains, _split_into_bands(regressed), 1)


def _split_into_bands(values: Float[Array, "series time"]) -> Float[Array, "band series time"]:
    """Returns the octaves from the highest, and then all that is slower. They sum to `values`."""
    time = np.arange(values.shape[-1])
    bands = []
    for band in range(SETTINGS.bands - 1):
        earlier = values[..., (time - 2**band).clip(0, time[-1])]
        later = values[..., (time + 2**band).clip(0, time[-1])]
        smoothed = values / 2 + (earlier + later) / 4
        bands.append(values - smoothed)
        values = smoothed
    return namespace(values).stack([*bands, values])


def _ridge(
    inputs: Float[np.ndarray, "input row"], target: Float[np.ndarray, " row"], *, penalty: float
) -> Float[np.ndarray, " input"]:
    """Returns the coefficients of a ridge regression of `target` on the `inputs`."""
    return np.linalg.solve(inputs @ inputs.T + penalty * np.eye(len(inputs)), inputs @ target)
