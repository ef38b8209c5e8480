"""What several experts use: a mean profile, a whitening filter, and gathering masked cells."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, max_or_bound, namespace
from tsjax.imputers.default.window import Window

# An expert's parameters. The keys are part of the model file: to rename one, add a migration.
type Params = dict[str, Any]

_WHITENING_ORDER = 16  # The lags of the autoregression that whitens a series.


def fit_mean_profile(train: Window) -> Float[np.ndarray, "channel time"]:
    """Returns the denoised mean of aligned series, or one column of zeros for other series.

    Each cosine coefficient of the mean is multiplied by max(1 - noise / power, 0), where the noise
    is the coefficient's squared standard error across the series.
    """
    if not train.is_aligned:
        return np.zeros((train.values.shape[1], 1), np.float32)
    coefficients = scipy.fft.dct(train.values, norm="ortho")
    mean = coefficients.mean(axis=0)
    noise = coefficients.var(axis=0, ddof=1) / len(coefficients)
    # All channels shrink alike. Otherwise the shrinkage would look like a difference between them.
    power_over_noise = (mean**2 / (noise + 1e-12)).mean(axis=0)
    shrinkage = np.clip(1 - 1 / (power_over_noise + 1e-12), 0, 1)
    return scipy.fft.idct(mean * shrinkage, norm="ortho")


def whitening_matrix(gram: Float[np.ndarray, "time time"]) -> Float[np.ndarray, "time time"]:
    """Returns the lower triangular A for which `A @ series` has about unit covariance.

    Each row is the prediction-error filter of a stationary autoregression that is fitted to the
    covariance `gram`. The first rows, which have less past, are of lower order.
    """
    length = len(gram)
    taps = min(_WHITENING_ORDER, length // 2) + 1
    windows = np.arange(length - taps + 1)[:, None] + np.arange(taps)
    covariance = gram[windows[:, :, None], windows[:, None, :]].mean(axis=0)
    jitter = (1e-7 * covariance[0, 0] + 1e-9) * np.eye(taps)
    covariance = (covariance + covariance[::-1, ::-1]) / 2 + jitter  # Forwards and backwards.
    filters = np.linalg.inv(np.linalg.cholesky(covariance))
    matrix = np.zeros((length, length))
    matrix[:taps, :taps] = filters
    matrix[windows[:, -1:], windows] = filters[-1]
    return matrix


class Selection(NamedTuple):
    """Each row's selected cells, moved into slots at the front, so that a batch has one size."""

    cells: Array  # (row, slot): the cell in each slot.
    is_used: Array  # (row, slot): False for the spare slots of a row with fewer cells.
    slots: Array  # (row, cell): the slot of each selected cell, and any slot for the others.

    def gather(self, values: Float[Array, "row cell"]) -> Float[Array, "row slot"]:
        """Returns the value of the cell in each slot."""
        return namespace(values).take_along_axis(values, self.cells, axis=1)

    def scatter(self, values: Float[Array, "row slot"]) -> Float[Array, "row cell"]:
        """Undoes `gather`. The cells that are not selected get arbitrary values."""
        return namespace(values).take_along_axis(values, self.slots, axis=1)


def select(selected: Bool[Array, "row cell"], *, bound: int) -> Selection:
    """Returns slots for the `selected` cells, of which no row may have more than `bound`."""
    xp = namespace(selected)
    count = max_or_bound(selected.sum(axis=1), bound)
    order = xp.argsort(~selected, axis=1, stable=True)
    cells = order[:, :count]
    return Selection(
        cells=cells,
        is_used=xp.take_along_axis(selected, cells, axis=1),
        slots=xp.minimum(xp.argsort(order, axis=1), count - 1),
    )
