"""How much of a regression's output reaches its channel, by band of frequency.

Soil follows the air's slow swings and not its quick ones, which a function of the moment cannot
tell apart. So f becomes f + sum over bands b of h_b band_b(f). h is fitted by least squares after
an autoregression has whitened what f leaves, so that each band counts by how quiet that is there.
"""

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import shifted

BANDS = 5
ORDER = 3
PRIOR_ROWS = 10.0  # What h = 0 counts for, in rows of unit size.
MOST_CELLS = 30_000  # For each channel. More change nothing.


def _bands(values: Array) -> Array:
    """Octaves from the highest, then all that is slower. They add up to `values`."""
    xp, time, bands = namespace(values), np.arange(values.shape[-1]), []
    for hop in (1 << band for band in range(BANDS - 1)):
        earlier, later = (values[..., (time + way).clip(0, time[-1])] for way in (-hop, hop))
        smoother = values / 2 + (earlier + later) / 4
        bands.append(values - smoother)
        values = smoother
    return xp.stack([*bands, values])


def apply(gains: Array, regressed: Array) -> Array:
    """For one channel's `(series, time)`."""
    return regressed + namespace(regressed).tensordot(gains, _bands(regressed), 1)


def _least_squares(inputs: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.solve(inputs @ inputs.T + penalty * np.eye(len(inputs)), inputs @ target)


def fit(values: np.ndarray, observed: np.ndarray, regressed: np.ndarray) -> np.ndarray:
    """h, for one channel's `(series, time)`."""
    rows = slice(MOST_CELLS // values.shape[-1] + 1)
    whole = np.all([shifted(observed[rows], lag) for lag in range(ORDER + 1)], axis=0)
    cells = np.flatnonzero(whole) - np.arange(ORDER + 1)[:, None]  # (lag, row)
    left = (values - regressed)[rows].ravel()[cells].astype(float)
    bands = _bands(regressed[rows]).reshape(BANDS, -1)[:, cells].astype(float)
    gains = np.zeros(BANDS)
    for _ in range(2 * (cells.shape[1] > 10 * BANDS)):
        rest = left - np.tensordot(gains, bands, 1)
        whitening = np.append(1, -_least_squares(rest[1:], rest[0], 1e-9))
        target = whitening @ left
        gains = _least_squares(whitening @ bands, target, PRIOR_ROWS * np.mean(target**2) + 1e-9)
    return gains.astype(np.float32)
