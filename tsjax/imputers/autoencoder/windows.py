"""From series with gaps to what is imaged: scaled to [0, 1], with zeros or lines in the gaps.

Arrays here are `(series, channel, time)`. Unless channels are filled together, there is one.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float

from tsjax import transforms
from tsjax._arrays import namespace, pixel_type
from tsjax._devices import is_traced
from tsjax.errors import InputError
from tsjax.imputers.baselines import interpolate
from tsjax.transforms import Scale

from .settings import Autoencoder

type Series = Float[Array | np.ndarray, "series channel time"]


class Scaled(NamedTuple):
    """Series on [0, 1], with NaN in their gaps."""

    values: Series
    zero: Float[Array, "series channel 1"]  # Where 0 lands, which the paper puts in the gaps.


class Windows(NamedTuple):
    """Whole scaled series, or tiles of them. None holds a hidden value, or NaN."""

    shown: Float[Array, "window channel time"]  # Gaps hold zeros or straight lines.
    lines: Float[Array, "window channel time"]  # Gaps hold straight lines.
    hidden: Bool[Array, "window channel time"]


def as_batch(series: Any, settings: Autoencoder, channels: int = 1) -> Series:
    """Returns `(..., time)` as `(series, channel, time)`, if the settings can image it."""
    xp = namespace(series)
    series = xp.asarray(series, dtype=float)
    if series.ndim == 0 or series.size == 0 or (not is_traced(series) and xp.isinf(series).any()):
        raise InputError("Give series of finite numbers, with time last and NaN in the gaps.")
    if series.shape[-1] < settings.embedding_span + 3:
        raise InputError(
            f"The series have {series.shape[-1]} points, and need {settings.embedding_span + 3}. "
            "Put time on the last axis or, for a recurrence plot, lower the dimension or the delay."
        )
    if channels > 1 and series.shape[-2:-1] != (channels,):
        raise InputError(
            f"This autoencoder fills {channels} channels together, and the series have shape "
            f"{series.shape}. Give (series, {channels}, time), or train with multichannel=False."
        )
    return series.reshape(-1, channels, series.shape[-1])


def observed_scale(gappy: Series, settings: Autoencoder) -> Scale:
    """Returns the range of each channel's observed values, so that no hidden one can leak."""
    low, high = transforms.fit_scale(gappy)
    if not (settings.rows or settings.series_loss):
        return Scale(low, high)
    margin = 0.25 * (high - low)  # Reading rows follows the slope, and a GASF's is infinite at 1.
    return Scale(low - margin, high + margin)


def scaled(series: Series, scale: Scale, zero: Any = 0.0) -> Scaled:
    """Returns the series with `scale` mapped onto [0, 1]. NumPy's arrays are mapped in float64."""
    zero = zero + namespace(series).zeros_like(series[..., :1])
    values, zero = (transforms.rescale(x, scale=scale).astype(pixel_type()) for x in (series, zero))
    return Scaled(values, zero)


def unscaled(values: Series, scale: Scale) -> Series:
    """Undoes `scaled`. A constant series stays constant, and an empty one empty."""
    return scale.low + values * namespace(*scale).nan_to_num(scale.high - scale.low)


def with_lines(values: Series) -> Any:
    """Returns the series with straight lines across their gaps, and zeros in an empty one."""
    return namespace(values).nan_to_num(interpolate(values))


def whole_windows(series: Scaled, settings: Autoencoder) -> Windows:
    """Returns each series as one window. NumPy's arrays stay on the host, and compile nothing."""
    xp = namespace(series)
    hidden, lines = xp.isnan(series.values), with_lines(series.values)
    zeros = xp.where(hidden, xp.nan_to_num(series.zero), series.values)
    return Windows(lines if settings.interpolate else zeros, lines, hidden)
