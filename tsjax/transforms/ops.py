"""The arithmetic that the kernels share.

It takes NumPy's arrays or JAX's, with NaN for gaps, and keeps gradients finite.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from tsjax import _devices
from tsjax._arrays import Array, namespace

from . import host
from .checks import check_fits


def masked(x: Float[Array, "..."], keep: Bool[Array, "..."], otherwise: float) -> Array:
    """Returns `x` where `keep` holds, and `otherwise` elsewhere."""
    xp = namespace(x, keep)
    if xp is np and keep.all():  # As for series without gaps, which this spares a copy.
        return x
    return xp.where(keep, x, otherwise)


def split_gaps(x: Float[Array, "*axes"]) -> tuple[Float[Array, "*axes"], Bool[Array, "*axes"]]:
    """Returns `x` with zeros in its gaps, to keep NaN from gradients, and where it is observed."""
    observed = ~namespace(x).isnan(x)
    return masked(x, observed, 0), observed


def gap_safe(function: Callable[..., Array], *arrays: Array) -> Array:
    """Returns `function(*arrays)` for an elementwise function, which is NaN where any array is.

    JAX's arrays are given 1 in those cells first, as a NaN would spoil every gradient.
    """
    if namespace(*arrays) is np:
        return function(*arrays)
    known = [~jnp.isnan(x) for x in arrays]
    result = function(*(jnp.where(keep, x, 1) for keep, x in zip(known, arrays, strict=True)))
    return jnp.where(functools.reduce(jnp.logical_and, known), result, np.nan)


def is_known(features: Float[Array, "... feature time"]) -> Bool[Array, "... time"]:
    """Returns whether each time has no gap in any feature."""
    return ~namespace(features).isnan(features).any(axis=-2)


def divide(numerator: Array, denominator: Array, *, otherwise: float) -> Array:
    """Returns the quotient, or `otherwise` where the denominator is 0."""
    usable = denominator != 0
    return masked(numerator / masked(denominator, usable, 1), usable, otherwise)


_safe_sqrt = jax.custom_jvp(lambda x: jnp.sqrt(x))
_safe_sqrt.defjvps(lambda slope, root, _: slope * (0.5 / jnp.where(root > 0, root, jnp.inf)))


def root(x: Float[Array, "*axes"]) -> Float[Array, "*axes"]:
    """Returns the square root, whose slope at 0 is taken to be 0 and not infinity."""
    return np.sqrt(x) if namespace(x) is np else _safe_sqrt(x)


def extremes(x: Float[Array, "..."], axis: Any) -> tuple[Array, Array]:
    """Returns the least and the greatest observed value. The axes stay, unless `axis` is None."""
    options: dict[str, Any] = {"axis": axis, "keepdims": axis is not None}
    if namespace(x) is not np:
        return jnp.nanmin(x, **options), jnp.nanmax(x, **options)
    if axis == -1 and x.size:  # `reduceat` is three times as quick as `reduce` on many rows.
        cells, starts, shape = x.ravel(), np.arange(0, x.size, x.shape[-1]), (*x.shape[:-1], 1)
        low, high = np.fmin.reduceat(cells, starts), np.fmax.reduceat(cells, starts)
        return low.reshape(shape), high.reshape(shape)
    options["initial"] = np.nan  # `np.nanmin` would warn of a series that is all gaps.
    return np.fmin.reduce(x, **options), np.fmax.reduce(x, **options)


def sort(x: Float[Array, "... time"]) -> Float[Array, "... time"]:
    """Returns each series in rising order, with its gaps last."""
    if namespace(x) is np:
        return np.sort(x)
    # XLA sorts integers several times faster than floats, so sort the floats' bits.
    bits = jnp.where(jnp.isnan(x), np.nan, jax.lax.stop_gradient(x)).view(f"i{x.dtype.itemsize}")

    def reverse_negatives(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)

    return reverse_negatives(jax.lax.sort(reverse_negatives(bits), is_stable=False)).view(x.dtype)


def observed_average(average: Callable[[Array], Array], x: Float[Array, "..."]) -> Array:
    """Returns a linear `average` of `x`, taken over its observed cells alone."""
    if namespace(x) is np and not np.isnan(x).any():
        return average(x)
    values, observed = split_gaps(x)
    return divide(average(values), average(observed.astype(x.dtype)), otherwise=np.nan)


def range_sums(
    x: Float[Array, "... time"], start: Int[np.ndarray, " size"], stop: Int[np.ndarray, " size"]
) -> Float[Array, "... size"]:
    """Returns the sum from each `start` up to its `stop`. The last stop is the series' end."""
    if namespace(x) is np:
        bounds = np.stack([start, stop], axis=-1).ravel()[:-1]
        return np.add.reduceat(x, bounds, axis=-1)[..., ::2]
    index = start + np.arange((stop - start).max())[:, None]
    members = jnp.take(x, np.minimum(index, stop - 1), axis=-1)
    return jnp.where(jnp.broadcast_to(index < stop, members.shape), members, 0).sum(axis=-2)


def outer_sum(
    rows: Float[Array, "... feature row"], columns: Float[Array, "... feature column"]
) -> Float[Array, "... row column"]:
    """Returns `rows.mT @ columns`: the sum of an outer product for each feature."""
    batch, sides = rows.shape[:-2], (rows.shape[-1], columns.shape[-1])
    if namespace(rows, columns) is not np:
        check_fits(batch + sides, jnp)
        return _outer_sum(rows, columns)[..., 0, :, :]
    if _devices.accelerated():
        return host.draw(_outer_sum, (), (rows, columns), (*batch, 1, *sides))[..., 0, :, :]
    images = host.empty_images(batch + sides)
    return np.matmul(rows.mT, columns, out=images)


def _outer_sum(
    rows: Float[Array, "... feature row"], columns: Float[Array, "... feature column"]
) -> Float[Array, "... 1 row column"]:
    """Returns `outer_sum` with an axis of layers.

    Written out, the product fuses into one pass and is free of a GPU's TF32.
    """
    (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)
    products = (rows[..., f, :, None] * columns[..., f, None, :] for f in range(rows.shape[-2]))
    known = down[..., 0, :, None] & across[..., 0, None, :]
    return jnp.where(known, functools.reduce(jnp.add, products), np.nan)[..., None, :, :]
