"""Tiles along the diagonal of a series' image, as the times that each covers.

A tile with a stride of k takes every k-th time. Its times may lie before the start or after the end
of the series, so that the ends are in the middle of a tile too. Each function takes one series.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from .settings import Autoencoder
from .windows import Windows

type Times = Int[Array, "tile width"]


def stride_for(hidden: Bool[Array, "channel time"], settings: Autoencoder) -> Int[Array, ""]:
    """Returns 1 or, with `spread`, the least stride at which a tile spans twice the longest gap.

    An empty channel does not count as a gap.
    """
    if not settings.spread:
        return jnp.array(1)
    time = jnp.arange(hidden.shape[-1])[None]
    last_observed = jax.lax.cummax(jnp.where(hidden, -1, time), axis=1)
    longest = jnp.where(hidden.all(axis=1, keepdims=True), 0, time - last_observed).max()
    return jnp.maximum(_divide_up(2 * longest, settings.tile_width), 1)


def most_tiles(length: int, width: int, largest_stride: int) -> int:
    """Returns how many tiles `covering` needs at any stride up to the largest."""
    strides = range(1, largest_stride + 1)
    return max(k * math.ceil(math.ceil(length / k) / (width // 2)) for k in strides)


def covering(stride: Int[Array, ""], *, length: int, width: int, count: int) -> Times:
    """Returns `count` tiles, which overlap by half in each of the `stride` interleaved series.

    The count must be fixed for `jit`, so the tiles that are not needed lie outside the series.
    """
    hop, points = width // 2, _divide_up(length, stride)
    in_each = _divide_up(points, hop)
    phase, place = jnp.divmod(jnp.arange(count)[:, None], in_each)
    starts = hop * place + (points - width - hop * (in_each - 1)) // 2
    times = phase + stride * (starts + jnp.arange(width)[None])
    return jnp.where(phase < stride, times, -1)


def sampled(
    key: PRNGKeyArray, scored: Bool[Array, "channel time"], stride: Int[Array, ""], *, width: int
) -> Times:
    """Tiles for training, which each hold a random one of the `scored` cells near their middle."""
    shape, (cell_key, place_key) = (math.ceil(scored.shape[-1] / width), 1), jax.random.split(key)
    so_far = jnp.cumsum(scored.sum(axis=0))
    cells = jnp.searchsorted(so_far, so_far[-1] * jax.random.uniform(cell_key, shape), side="right")
    places = jax.random.randint(place_key, shape, width // 4, width - width // 4)
    return cells + stride * (jnp.arange(width)[None] - places)


def cut(
    series: Float[Array, "channel time"], times: Times, outside: bool | None = None
) -> Float[Array, "tile channel width"]:
    """Returns the values at those times.

    Beyond the ends lies `outside`, or else the end's value.
    """
    inside = jnp.clip(times, 0, series.shape[-1] - 1)
    values = series[:, inside].swapaxes(0, 1)
    return values if outside is None else jnp.where((inside == times)[:, None], values, outside)


def cut_windows(whole: Windows, times: Times) -> Windows:
    """Returns `cut` of each part. What lies beyond the ends counts as hidden."""
    return Windows(
        cut(whole.shown, times), cut(whole.lines, times), cut(whole.hidden, times, outside=True)
    )


def stitch(
    tiles: Float[Array, "tile channel width"], times: Times, *, length: int
) -> Float[Array, "channel time"]:
    """Undoes `cut` for a `covering`: a mean over the tiles that trusts their middles most."""
    taper = jnp.hanning(times.shape[1] + 2)[None, 1:-1]
    weights = jnp.where((times >= 0) & (times < length), taper, 0)
    inside = jnp.clip(times, 0, length - 1)

    def summed(values: Float[Array, "tile width"]) -> Float[Array, " time"]:
        return jnp.zeros(length).at[inside].add(weights * values)

    return jax.vmap(summed, in_axes=1)(tiles) / summed(jnp.ones(times.shape))[None]


def _divide_up(numerator: Array | int, denominator: Array | int) -> Array:
    return jnp.asarray(numerator + denominator - 1) // denominator
