"""Fills that need no training. Each takes `(..., time)` with NaN in the gaps, and traces under
`jit` and `vmap`. Observed values pass through, and a series with none stays empty.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Series = Float[Array, "... time"]


def _neighbours(x: Array) -> tuple[Array, Array, Array]:
    """The nearest observed values on each side, and how far each cell is from one to the other."""
    time, observed = jnp.arange(len(x)), ~jnp.isnan(x)
    before = jax.lax.cummax(jnp.where(observed, time, -1))
    after = jax.lax.cummin(jnp.where(observed, time, len(x)), reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == len(x), before, after)
    return x[before], x[after], (time - before) / jnp.maximum(after - before, 1)


@jax.jit
@functools.partial(jnp.vectorize, signature="(t)->(t)")
def linear(x: Series) -> Series:
    """Straight lines across the gaps, and flat ones at the ends.

    >>> linear(jnp.array([jnp.nan, 0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 0.0, 2.0, 4.0, 6.0]
    """
    left, right, share = _neighbours(x)
    return left + share * (right - left)


@jax.jit
@functools.partial(jnp.vectorize, signature="(t)->(t)")
def adjacent_mean(x: Series) -> Series:
    """The mean of the nearest observed value on each side.

    >>> adjacent_mean(jnp.array([0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 3.0, 3.0, 6.0]
    """
    left, right, _ = _neighbours(x)
    return left + (right - left) / 2


def _autoregressive(x: Array, order: int) -> Array:
    mean = jnp.nanmean(x)
    centred = x - mean
    padded = jnp.pad(centred, (order, 0), constant_values=jnp.nan)
    runs = jnp.stack([padded[order - lag : len(padded) - lag] for lag in range(order + 1)], axis=1)
    runs = jnp.where(jnp.isnan(runs).any(axis=1, keepdims=True), 0, runs)
    # A weak pull towards "as the last value" decides what too few complete runs leave open.
    pull = 0.03 * jnp.nanstd(x) * jnp.eye(order)
    past, present = jnp.concatenate([runs[:, 1:], pull]), jnp.concatenate([runs[:, 0], pull[0]])
    weights = jnp.linalg.lstsq(past, present)[0]
    low, high = jnp.nanmin(centred), jnp.nanmax(centred)

    def advance(recent: Array, value: Array) -> tuple[Array, Array]:
        value = jnp.where(jnp.isnan(value), jnp.clip(jnp.sum(weights * recent), low, high), value)
        return jnp.concatenate([value[None], recent[:-1]]), value

    started = jnp.cumsum(~jnp.isnan(x)) > 0
    first = centred[jnp.argmax(started)]
    _, filled = jax.lax.scan(advance, jnp.full(order, first), jnp.where(started, centred, first))
    return jnp.where(jnp.isnan(x), filled + mean, x)


@functools.partial(jax.jit, static_argnames="order")
def autoregressive(x: Series, *, order: int = 3) -> Series:
    """Forecasts each gap from the values before it, by an AR model fitted to that series.

    The fit is least squares over the runs of `order + 1` observed values. Forecasts stay within the
    observed range, and a gap at the start takes the first observed value.
    """
    return jnp.vectorize(functools.partial(_autoregressive, order=order), signature="(t)->(t)")(x)
