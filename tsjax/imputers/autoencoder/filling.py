"""Filling gaps with a trained autoencoder.

Series are `(..., time)` with NaN in the gaps. NumPy's arrays give NumPy's in float64, and JAX's
give JAX's. Every function works under `jit`, `vmap`, `grad` and `jvp`, and over a mesh.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from tsjax import _devices
from tsjax._arrays import namespace
from tsjax.errors import InputError
from tsjax.training import Variables

from . import denoising, tiles
from .denoising import Cells
from .fitted import Fitted
from .settings import Autoencoder, compiled
from .windows import (
    Windows,
    as_batch,
    observed_scale,
    scaled,
    unscaled,
    whole_windows,
)

type MeanAndVariance = tuple[Cells, Cells | None]


def impute(model: Fitted, gappy: Any) -> Any:
    """Returns `gappy` with its gaps filled. A series with no observed value stays empty."""
    mean, _ = estimate(model, gappy)
    return _in_gaps(mean, gappy)


def impute_interval(model: Fitted, gappy: Any, *, level: float = 0.9) -> tuple[Any, Any, Any]:
    """Returns the fill, and the lower and upper ends of its intervals.

    They held `level` of the values in the gaps that `fit` cut to calibrate them.
    """
    mean, deviation = estimate(model, gappy)
    lower, upper = interval(model, mean, deviation, level=level)
    return _in_gaps(mean, gappy), _in_gaps(lower, gappy), _in_gaps(upper, gappy)


def _in_gaps(values: Any, gappy: Any) -> Any:
    """Returns `gappy` with `values` in its gaps."""
    xp = namespace(values, gappy)
    gappy = xp.asarray(gappy, dtype=float)
    return xp.where(xp.isnan(gappy), values, gappy)


def interval(model: Fitted, mean: Any, deviation: Any, *, level: float) -> tuple[Any, Any]:
    """Returns the ends of the calibrated interval around what `estimate` gave."""
    if model.error_quantiles is None:
        raise InputError("Intervals need a head for the variance. Train with variance=True.")
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9 for 90%, not {level}.")
    xp, quantiles = namespace(mean), model.error_quantiles
    tails = xp.array([(1 - level) / 2, (1 + level) / 2])
    low, high = xp.interp(tails, xp.linspace(0, 1, len(quantiles)), quantiles)
    return mean + xp.minimum(low, 0) * deviation, mean + xp.maximum(high, 0) * deviation


def estimate(model: Fitted, gappy: Any) -> tuple[Any, Any]:
    """Returns the network's value for every cell, observed or not, and its deviation or None."""
    settings, shape = model.settings, np.shape(gappy)
    batch = as_batch(gappy, settings, model.channels)
    scale = observed_scale(batch, settings)
    windows = whole_windows(scaled(batch, scale), settings)
    if settings.tiles:
        mean, variance = _estimate_by_tiles(model, windows)
    else:
        mean, variance = run_kernel(_estimate_windows, model.params, windows, settings)
    values = unscaled(mean, scale).reshape(shape)
    if variance is None:
        return values, None
    width = namespace(*scale).nan_to_num(scale.high - scale.low)
    return values, (width * variance**0.5).reshape(shape)


def _estimate_windows(
    params: Variables, windows: Windows, settings: Autoencoder
) -> MeanAndVariance:
    """Runs the paper's method: image, denoise, read back. Returns the values and any variance."""
    given = denoising.network_input(windows, settings)
    images, variance = denoising.denoise(params, given, settings)
    mean = denoising.read(images, windows, settings)
    return mean, None if variance is None else denoising.mean_by_time(variance, mean, settings)


def _estimate_by_tiles(model: Fitted, whole: Windows) -> MeanAndVariance:
    """Cuts the series into overlapping tiles, estimates each, and stitches the results."""
    settings, length = model.settings, whole.lines.shape[-1]
    from_numpy = namespace(whole) is np
    if from_numpy:
        whole = jax.device_put(whole)
    strides = _strides(whole, settings)
    if not _devices.is_traced(strides):
        largest_stride = int(jax.device_get(strides).max())
    else:  # The gaps are not known, so allow for one as long as the series.
        largest_stride = math.ceil(2 * length / settings.tile_width) if settings.spread else 1
    count = tiles.most_tiles(length, settings.tile_width, largest_stride)
    windows, times = _cut(whole, strides, settings, count=count)
    results = run_kernel(_estimate_windows, model.params, windows, settings)
    results = _stitch(results, times, settings, length=length)
    if from_numpy and not _devices.is_traced(results):  # The weights may be traced.
        return jax.device_get(results)
    return results


@compiled
def _strides(whole: Windows, settings: Autoencoder) -> Array:
    """Returns the stride of each series' tiles."""
    return jax.vmap(lambda hidden: tiles.stride_for(hidden, settings))(whole.hidden)


@compiled
def _cut(whole: Windows, strides: Array, settings: Autoencoder, *, count: int) -> tuple[Any, Array]:
    """Returns the tiles of every series along one axis, and their `(series, tile, width)` times."""
    length, width = whole.lines.shape[-1], settings.tile_width
    covering = functools.partial(tiles.covering, length=length, width=width, count=count)
    times = jax.vmap(covering)(strides)
    windows = jax.vmap(tiles.cut_windows)(whole, times)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), windows), times


@compiled
def _stitch(results: Any, times: Array, settings: Autoencoder, *, length: int) -> MeanAndVariance:
    """Undoes `_cut` for the tiles' means and variances."""
    stitch = jax.vmap(functools.partial(tiles.stitch, length=length))
    return jax.tree.map(lambda x: stitch(x.reshape(*times.shape[:2], *x.shape[1:]), times), results)


def run_kernel(kernel: Callable[..., Any], params: Any, arrays: Any, settings: Autoencoder) -> Any:
    """Returns `kernel(params, arrays, settings)`, computed in chunks that fit on the device.

    An accelerator takes a chunk in one call. A CPU, which compiles for longer than it computes,
    calls each stage in turn, so that series of every length share the compiled network.
    """
    if _devices.accelerated() and settings.reads_on_device:
        kernel = compiled(kernel)
    _, channels, length = jax.tree.leaves(arrays)[0].shape
    row_bytes = denoising.window_bytes(channels, length, settings)
    return _devices.map_chunks(lambda x: kernel(params, x, settings), arrays, row_bytes=row_bytes)
