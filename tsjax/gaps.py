"""Gap patterns: each takes a key, a shape with time last and a rate, and is True where hidden.

All trace under `jit` and `vmap`. The rate may be an array that broadcasts against `(..., 1)`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, PRNGKeyArray

Pattern = Callable[[PRNGKeyArray, tuple[int, ...], ArrayLike], Bool[Array, "... time"]]


def _share(total: int, rate: ArrayLike) -> Array:
    """How many of `total` to hide; one always stays."""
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
        raise ValueError(
            f"An outage needs (series, channel, time) with two or more channels, not {shape}. "
            "For one channel use the block pattern."
        )
    lost = scattered(key, shape[:-1], jnp.maximum(jnp.asarray(rate), 1 / shape[-2]))
    return jnp.broadcast_to(lost[..., None], shape)


PATTERNS: dict[str, Pattern] = {
    "scattered": scattered,
    "block": block,
    "ends": ends,
    "outage": outage,
}
