"""Gap patterns: each takes a key, a shape with time last and a rate, and is True where hidden.

All trace under `jit` and `vmap`. The rate may be an array that broadcasts against `(..., 1)`.
A pattern with a parameter named `values` is also given the series.
"""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, PRNGKeyArray

from tsjax._arrays import namespace
from tsjax._devices import QUICK_COMPILATION, is_traced
from tsjax.errors import InputError

Pattern = Callable[..., Bool[Array, "... time"]]


def _share(total: int, rate: ArrayLike) -> Array:
    """Returns how many of `total` to hide; one always stays."""
    return jnp.minimum(jnp.round(total * jnp.asarray(rate)), total - 1)


def scattered(key: PRNGKeyArray, shape: tuple[int, ...], rate: ArrayLike) -> Array:
    """Hides `rate` of each series, at random times."""
    order = jnp.broadcast_to(jnp.arange(shape[-1]), shape)
    return jax.random.permutation(key, order, axis=-1, independent=True) < _share(shape[-1], rate)


def block(key: PRNGKeyArray, shape: tuple[int, ...], rate: ArrayLike) -> Array:
    """Hides `rate` of each series in one run."""
    size = _share(shape[-1], rate)
    start = jnp.floor(jax.random.uniform(key, (*shape[:-1], 1)) * (shape[-1] - size + 1))
    time = jnp.broadcast_to(jnp.arange(shape[-1]), shape)
    return (time >= start) & (time < start + size)


def ends(key: PRNGKeyArray, shape: tuple[int, ...], rate: ArrayLike) -> Array:
    """Hides `rate` of each series at its start or at its end."""
    head = jnp.broadcast_to(jnp.arange(shape[-1]), shape) < _share(shape[-1], rate)
    return jnp.where(jax.random.bernoulli(key, shape=(*shape[:-1], 1)), head, head[..., ::-1])


def outage(key: PRNGKeyArray, shape: tuple[int, ...], rate: ArrayLike) -> Array:
    """Hides `rate` of the channels (at least one) of each `(series, channel, time)` case."""
    if len(shape) < 3 or shape[-2] < 2:
        raise InputError(
            f"An outage needs (series, channel, time) with two or more channels, not {shape}. "
            "For one channel use the block pattern."
        )
    lost = scattered(key, shape[:-1], jnp.maximum(jnp.asarray(rate), 1 / shape[-2]))
    return jnp.broadcast_to(lost[..., None], shape)


def peaks(key: PRNGKeyArray, shape: tuple[int, ...], rate: ArrayLike, values: ArrayLike) -> Array:
    """Hides the highest `rate` of each series, as a sensor that fails above its range does."""
    heights = jnp.nan_to_num(jnp.asarray(values), nan=-jnp.inf)
    ranks = jnp.lexsort((jax.random.uniform(key, shape), -heights)).argsort()
    return ranks < _share(shape[-1], rate)


PATTERNS: dict[str, Pattern] = {
    "scattered": scattered,
    "block": block,
    "ends": ends,
    "outage": outage,
    "peaks": peaks,
}

_traced = jax.jit(
    lambda pattern, key, shape, rate: pattern(key, shape, rate),
    static_argnums=(0, 2),
    compiler_options=QUICK_COMPILATION,
)


def needs_host(pattern: Pattern) -> bool:
    """Whether it is a user's pattern that looks at the values, which it is given as NumPy's."""
    return _takes_values(pattern) and pattern not in PATTERNS.values()


def _takes_values(pattern: Pattern) -> bool:
    return "values" in inspect.signature(pattern).parameters


def hidden_by(pattern: Pattern, key: PRNGKeyArray, series: Any, rate: ArrayLike) -> Any:
    """Returns the observed cells of `(series, ..., time)` that a pattern hides.

    A series that would be left with no observed value has none hidden.
    """
    if _takes_values(pattern):
        return sparing(pattern(key, series.shape, rate, values=series.copy()), series)
    return sparing(_traced(pattern, key, series.shape, jax.device_put(rate)), series)


def sparing(hidden: Any, series: Any) -> Any:
    """Returns the observed cells among `hidden`, but none of a series that would be left empty.

    The result is NumPy's if the series are, unless `hidden` is being traced.
    """
    xp = jnp if is_traced(hidden) else namespace(series)
    observed = ~xp.isnan(series)
    hidden = xp.asarray(jax.device_get(hidden) if xp is np else hidden, dtype=bool) & observed
    left = (observed & ~hidden).any(axis=tuple(range(1, series.ndim)), keepdims=True)
    return hidden & left


def lengths(missing: np.ndarray) -> np.ndarray:
    """Returns the length of the run of True that each cell is in, along time, and 0 elsewhere.

    >>> lengths(np.array([True, True, False, True])).tolist()
    [2, 2, 0, 1]
    """
    starts = np.diff(missing, prepend=False) & missing
    runs = np.cumsum(starts).reshape(missing.shape) * missing
    return np.bincount(runs.ravel())[runs] * missing
