"""Fills that need no training.

Each takes `(..., time)` with NaN in the gaps, and traces under `jit` and `vmap`. Observed values
pass through, and a series with none stays empty.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax._arrays import namespace, padded, running_max

Series = Float[Array, " time"]
# Compiling takes longer than filling, so NumPy's arrays are padded to a few shapes: a length that
# is a power of two and at least this, and about so many cells in a call.
_MIN_LENGTH, _CELLS_PER_CALL = 512, 2**15


def _batched(fill: Callable[..., Series]) -> Callable[..., Any]:
    """Returns `fill`, a function of one series, compiled and extended to `(..., time)`.

    Gaps added to the end of a series must not change its fill.
    """

    @functools.partial(jax.jit, static_argnums=1)
    def compiled(x: Array, options: tuple[tuple[str, Any], ...]) -> Array:
        return jnp.vectorize(functools.partial(fill, **dict(options)), signature="(t)->(t)")(x)

    @functools.wraps(fill)
    def batched(x: Any, **options: Any) -> Any:
        fill_rows = functools.partial(compiled, options=tuple(options.items()))
        if isinstance(x, np.ndarray) and x.size:
            return _in_padded_groups(fill_rows, x.reshape(-1, x.shape[-1])).reshape(x.shape)
        return fill_rows(x)

    return batched


def _in_padded_groups(
    fill_rows: Callable[[Any], Array], rows: Float[np.ndarray, "series time"]
) -> Float[np.ndarray, "series time"]:
    """Returns `fill_rows(rows)`, computed on groups of rows that all have one padded shape."""
    count, length = rows.shape
    padded_length = max(2 ** math.ceil(math.log2(length)), _MIN_LENGTH)
    group_size = max(_CELLS_PER_CALL // padded_length, 1)
    rows, filled = rows.astype(float), []
    with jax.core.eval_context():  # The caller may be tracing, with `rows` as a constant.
        for start in range(0, count, group_size):
            # The last group repeats its last row.
            group = rows.take(np.arange(start, start + group_size), axis=0, mode="clip")
            filled.append(np.asarray(fill_rows(padded(group, padded_length)))[:, :length])
    return np.concatenate(filled)[:count]


def _neighbours(x: Any) -> tuple[Any, Any, Any]:
    """Returns the nearest observed value on each side, and each cell's share of the way across."""
    xp, last = namespace(x), x.shape[-1] - 1
    time, observed = xp.broadcast_to(xp.arange(last + 1), x.shape), ~xp.isnan(x)
    before = running_max(xp.where(observed, time, -1))
    after = last - running_max(xp.where(observed[..., ::-1], time, -1))[..., ::-1]
    before, after = xp.where(before < 0, after, before), xp.where(after > last, before, after)
    left, right = (xp.take_along_axis(x, at.clip(0, last), axis=-1) for at in (before, after))
    return left, right, ((time - before) / xp.maximum(after - before, 1)).astype(x.dtype)


def interpolate(x: Any) -> Any:
    """Returns what `linear` does, in NumPy or JAX as `x` is, and compiles nothing."""
    left, right, share = _neighbours(x)
    return left + share * (right - left)


@_batched
def linear(x: Series) -> Series:
    """Returns `x` with straight lines across its gaps, and flat ones at its ends.

    >>> linear(jnp.array([jnp.nan, 0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 0.0, 2.0, 4.0, 6.0]
    """
    return interpolate(x)


@_batched
def adjacent_mean(x: Series) -> Series:
    """Returns `x` with each gap set to the mean of the observed values on its two sides.

    >>> adjacent_mean(jnp.array([0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 3.0, 3.0, 6.0]
    """
    left, right, _ = _neighbours(x)
    return left + (right - left) / 2


@_batched
def autoregressive(x: Series, *, order: int = 3) -> Series:
    """Returns `x` with each gap forecast from the values before it, by an AR model fitted to `x`.

    The fit is least squares over the runs of `order + 1` observed values. Forecasts stay within the
    observed range, and a gap at the start takes the first observed value.
    """
    mean = jnp.nanmean(x)
    centred, spread = x - mean, jnp.nanstd(x)
    weights = _fit_autoregression(centred / jnp.where(spread > 0, spread, 1), order)
    low, high = jnp.nanmin(centred), jnp.nanmax(centred)

    def advance(recent: Array, value: Array) -> tuple[Array, Array]:
        value = jnp.where(jnp.isnan(value), jnp.clip(jnp.sum(weights * recent), low, high), value)
        return jnp.concatenate([value[None], recent[:-1]]), value

    started = jnp.cumsum(~jnp.isnan(x)) > 0
    first = centred[jnp.argmax(started)]
    _, filled = jax.lax.scan(advance, jnp.full(order, first), jnp.where(started, centred, first))
    return jnp.where(jnp.isnan(x), filled + mean, x)


def _fit_autoregression(x: Series, order: int) -> Float[Array, " order"]:
    """Returns the least-squares coefficients of a standardised series, from the latest lag back."""
    delayed = jnp.pad(x, (order, 0), constant_values=jnp.nan)
    # Each row holds a value and then its lags. A row with a gap counts for nothing.
    rows = jnp.stack([delayed[order - lag : len(delayed) - lag] for lag in range(order + 1)], 1)
    rows = jnp.where(jnp.isnan(rows).any(axis=1, keepdims=True), 0, rows)
    # The normal equations, summed without a matrix product, which a GPU would round to TF32.
    moments = jnp.sum(rows[:, 1:, None] * rows[:, None, :], axis=0)
    # A weak ridge towards repeating the last value decides what too few rows leave open.
    ridge = (1e-3 + 1e-6 * moments[0, 1]) * jnp.eye(order)
    return jnp.linalg.solve(moments[:, 1:] + ridge, moments[:, 0] + ridge[0])
