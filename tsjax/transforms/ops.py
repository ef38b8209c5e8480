"""The arithmetic that the kernels share. It takes NumPy's arrays or JAX's, with NaN for gaps, and
keeps gradients finite.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, namespace

from . import host
from .checks import check_fits


@host.shortcut(host.masked)
def masked(x: Float[Array, "..."], keep: Bool[Array, "..."], otherwise: float) -> Array:
    """`x` where `keep` holds."""
    return namespace(x, keep).where(keep, x, otherwise)


def split_gaps(x: Float[Array, "*axes"]) -> tuple[Float[Array, "*axes"], Bool[Array, "*axes"]]:
    """`x` with zeros in its gaps, so that no NaN reaches a gradient, and where it is observed."""
    observed = ~namespace(x).isnan(x)
    return masked(x, observed, 0), observed


@host.shortcut(host.split_pair)
def split_pair(
    rows: Float[Array, "feature row"], columns: Float[Array, "feature column"]
) -> tuple[
    Float[Array, "feature row"], Float[Array, "feature column"], Bool[Array, "#row #column"]
]:
    """Both with zeros in their gaps, and the pairs of a row and a column that have no gap."""
    (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)
    return rows, columns, down.all(axis=0)[:, None] & across.all(axis=0)[None, :]


def is_known(features: Float[Array, "... feature time"]) -> Bool[Array, "... time"]:
    """Which columns have no gap."""
    return ~namespace(features).isnan(features).any(axis=-2)


def divide(numerator: Array, denominator: Array, *, otherwise: float) -> Array:
    """The quotient, or `otherwise` where the denominator is 0."""
    usable = denominator != 0
    return masked(numerator / masked(denominator, usable, 1), usable, otherwise)


_root = jax.custom_jvp(lambda x: jnp.sqrt(x))
_root.defjvps(lambda slope, root, _: slope * (0.5 / jnp.where(root > 0, root, jnp.inf)))


@host.shortcut(np.sqrt)
def root(x: Float[Array, "*axes"]) -> Float[Array, "*axes"]:
    """The square root, with slope 0 instead of infinity at 0."""
    return _root(x)


@host.shortcut(host.extremes)
def extremes(x: Float[Array, "..."], axis: Any) -> tuple[Array, ...]:
    """The least and the greatest observed value. Their axes stay, unless `axis` is None."""
    return tuple(f(x, axis, keepdims=axis is not None) for f in (jnp.nanmin, jnp.nanmax))


@host.shortcut(np.sort)
def sort(x: Float[Array, "... time"]) -> Float[Array, "... time"]:
    """Rising, with gaps last. XLA sorts integers several times faster than floats."""
    bits = jnp.where(jnp.isnan(x), np.nan, jax.lax.stop_gradient(x)).view(f"i{x.dtype.itemsize}")

    def turn_negatives(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)

    return turn_negatives(jax.lax.sort(turn_negatives(bits), is_stable=False)).view(x.dtype)


@host.shortcut(host.observed_average)
def observed_average(average: Callable[[Array], Array], x: Float[Array, "..."]) -> Array:
    """A linear `average` of `x`, taken over its observed cells alone."""
    values, observed = split_gaps(x)
    return divide(average(values), average(observed.astype(x.dtype)), otherwise=np.nan)


@host.shortcut(host.range_sums)
def range_sums(
    x: Float[Array, "... time"], start: Int[np.ndarray, " size"], stop: Int[np.ndarray, " size"]
) -> Float[Array, "... size"]:
    """The sum from each `start` up to its `stop`. The last stop is the series' end."""
    index = start + np.arange((stop - start).max())[:, None]
    members = jnp.take(x, np.minimum(index, stop - 1), axis=-1)
    return jnp.where(jnp.broadcast_to(index < stop, members.shape), members, 0).sum(axis=-2)


@host.shortcut(host.outer_sum)
def outer_sum(
    rows: Float[Array, "... feature row"], columns: Float[Array, "... feature column"]
) -> Float[Array, "... row column"]:
    """`rows.mT @ columns`. Written out, it fuses into one pass and is free of a GPU's TF32."""
    check_fits((*rows.shape[:-2], rows.shape[-1], columns.shape[-1]), jnp)
    (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)
    products = (rows[..., f, :, None] * columns[..., f, None, :] for f in range(rows.shape[-2]))
    known = down[..., 0, :, None] & across[..., 0, None, :]
    return jnp.where(known, functools.reduce(jnp.add, products), np.nan)
