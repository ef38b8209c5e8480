"""Fills that need no training. Each takes `(..., time)` with NaN in the gaps, and traces under
`jit` and `vmap`. Observed values pass through, and a series with none stays empty.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax._arrays import padded

Series = Float[Array, " time"]
_SHORTEST, _CELLS = 512, 2**15  # Of the arrays that the host sends.


def _batched(fill: Callable[..., Series]) -> Callable[..., Any]:
    """Takes a fill of one series, which gaps at its end do not change, to `(..., time)`.

    NumPy's arrays are padded to a few shapes, as compiling takes longer than filling.
    """

    @functools.partial(jax.jit, static_argnums=1)
    def traced(x: Array, options: Any) -> Array:
        return jnp.vectorize(functools.partial(fill, **dict(options)), signature="(t)->(t)")(x)

    @functools.wraps(fill)
    def batched(x: Any, **options: Any) -> Any:
        if not isinstance(x, np.ndarray) or not x.size:
            return traced(x, tuple(options.items()))
        length = max(2 ** math.ceil(math.log2(x.shape[-1])), _SHORTEST)
        rows, step, parts = x.reshape(-1, x.shape[-1]).astype(float), max(_CELLS // length, 1), []
        with jax.core.eval_context():  # The caller may be tracing, with `x` as a constant.
            for start in range(0, len(rows), step):
                group = padded(rows.take(np.arange(start, start + step), 0, mode="clip"), length)
                parts.append(np.asarray(traced(group, tuple(options.items())))[:, : x.shape[-1]])
        return np.concatenate(parts)[: len(rows)].reshape(x.shape)

    return batched


def _neighbours(x: Array) -> tuple[Array, Array, Array]:
    """The nearest observed values on each side, and how far each cell is from one to the other."""
    time, observed = jnp.arange(len(x)), ~jnp.isnan(x)
    before = jax.lax.cummax(jnp.where(observed, time, -1))
    after = jax.lax.cummin(jnp.where(observed, time, len(x)), reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == len(x), before, after)
    return x[before], x[after], (time - before) / jnp.maximum(after - before, 1)


@_batched
def linear(x: Series) -> Series:
    """Straight lines across the gaps, and flat ones at the ends.

    >>> linear(jnp.array([jnp.nan, 0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 0.0, 2.0, 4.0, 6.0]
    """
    left, right, share = _neighbours(x)
    return left + share * (right - left)


@_batched
def adjacent_mean(x: Series) -> Series:
    """The mean of the nearest observed value on each side.

    >>> adjacent_mean(jnp.array([0, jnp.nan, jnp.nan, 6])).tolist()
    [0.0, 3.0, 3.0, 6.0]
    """
    left, right, _ = _neighbours(x)
    return left + (right - left) / 2


@_batched
def autoregressive(x: Series, *, order: int = 3) -> Series:
    """Forecasts each gap from the values before it, by an AR model fitted to that series.

    The fit is least squares over the runs of `order + 1` observed values. Forecasts stay within the
    observed range, and a gap at the start takes the first observed value.
    """
    mean = jnp.nanmean(x)
    centred, spread = x - mean, jnp.nanstd(x)
    early = jnp.pad(centred / jnp.where(spread > 0, spread, 1), (order, 0), constant_values=jnp.nan)
    runs = jnp.stack([early[order - lag : len(early) - lag] for lag in range(order + 1)], axis=1)
    runs = jnp.where(jnp.isnan(runs).any(axis=1, keepdims=True), 0, runs)
    # The normal equations, summed without a matrix product, which a GPU would round to TF32.
    # A weak pull towards "as the last value" decides what too few complete runs leave open.
    moments = jnp.sum(runs[:, 1:, None] * runs[:, None, :], axis=0)
    pull = (1e-3 + 1e-6 * moments[0, 1]) * jnp.eye(order)
    weights = jnp.linalg.solve(moments[:, 1:] + pull, moments[:, 0] + pull[0])
    low, high = jnp.nanmin(centred), jnp.nanmax(centred)

    def advance(recent: Array, value: Array) -> tuple[Array, Array]:
        value = jnp.where(jnp.isnan(value), jnp.clip(jnp.sum(weights * recent), low, high), value)
        return jnp.concatenate([value[None], recent[:-1]]), value

    started = jnp.cumsum(~jnp.isnan(x)) > 0
    first = centred[jnp.argmax(started)]
    _, filled = jax.lax.scan(advance, jnp.full(order, first), jnp.where(started, centred, first))
    return jnp.where(jnp.isnan(x), filled + mean, x)
