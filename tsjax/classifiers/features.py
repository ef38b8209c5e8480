"""The classifier's features: one wide layer of fixed, dilated filters, pooled over time five ways.

A filter sees nine taps of the series or of its differences, at one of eight dilations that reach
from nine points to the whole length. Random kernels give the share of time above a level (as in
MiniRocket, Dempster et al., 2021), their peak (ROCKET, 2020), and how often each wins in its team
(Hydra, 2023). Snippets of the training series give their best match, with and without their level
and scale (dilated shapelets, Guillaume et al., 2022).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float, Int

_TAPS, _DILATIONS, _FILTERS, _LEVELS, _TEAM = 9, 8, 128, 4, 8
_MOST_CHANNELS = 3  # That one filter mixes.
_FLAT = 1e-3  # A patch with less variation than this has no shape.
_product = functools.partial(jnp.einsum, precision="highest")


class Filters(NamedTuple):
    """A group is one dilation of the series or of its differences."""

    dilations: Int[Any, " dilation"]
    channels: Float[Any, "group channel filter"]  # 1 where a filter reads a channel.
    kernels: Float[Any, "group channel tap filter"]
    levels: Float[Any, "level group filter"]
    snippets: Float[Any, "group channel tap filter"]


class Pooled(NamedTuple):
    """The five kinds of feature. From `pool`, each is `(series, feature)`."""

    above: Array
    wins: Array
    peak: Array
    nearest: Array
    likest: Array


def _views(series: Array, lengths: Array) -> Float[Array, "view series channel time"]:
    """The series and their differences, with zeros from each one's end on."""
    views = jnp.stack([series, jnp.diff(series, prepend=series[..., :1])])
    inside = jnp.arange(series.shape[-1])[None] < lengths[:, None]
    return jnp.where(inside[None, :, None], views, 0)


def _patches(
    views: Array, dilations: Array, time: Array
) -> Float[Array, "group series channel tap"]:
    taps = time + dilations[:, None] * jnp.arange(-(_TAPS // 2), _TAPS // 2 + 1)[None]
    patches = views.at[..., taps].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return rearrange(patches, "view n c dilation tap -> (view dilation) n c tap")


@jax.jit
def _sampled(series: Array, lengths: Array, dilations: Array, times: Array) -> Array:
    """One patch from each series, at its own time: `(series, group, channel, tap)`."""
    patch = jax.vmap(lambda views, time: _patches(views[:, None], dilations, time)[:, 0], (1, 0))
    return patch(_views(series, lengths), times)


def _unit_shapes(patches: Any) -> Any:
    """`(group, channel, tap, filter)` with no level, and of length 1."""
    centred = patches - patches.mean(axis=2, keepdims=True)
    return centred / ((centred**2).sum(axis=(1, 2), keepdims=True) ** 0.5 + _FLAT)


def draw_filters(
    random: np.random.Generator,
    series: Float[np.ndarray, "series channel time"],
    lengths: Int[np.ndarray, " series"],
) -> Filters:
    """Random kernels. Their levels, and the snippets, come from random places in the series."""
    reach = max((np.median(lengths) - 1) / (_TAPS - 1), 1)
    dilations = np.geomspace(1, reach, _DILATIONS).round().astype(np.int32)
    groups, count = 2 * _DILATIONS, series.shape[1]
    order = random.random((groups, count, _FILTERS)).argsort(axis=1)
    channels = (order <= random.integers(_MOST_CHANNELS, size=(groups, 1, _FILTERS))).astype("f")
    kernels = _unit_shapes(
        random.normal(size=(groups, count, _TAPS, _FILTERS)) * channels[:, :, None]
    )

    def patches() -> np.ndarray:
        rows = random.integers(len(series), size=_FILTERS)
        found = _sampled(series[rows], lengths[rows], dilations, random.integers(lengths[rows]))
        return np.moveaxis(np.asarray(found), 0, -1) * channels[:, :, None]

    levels = np.stack([(patches() * kernels).sum(axis=(1, 2)) for _ in range(_LEVELS)])
    return Filters(dilations, channels, kernels.astype("f"), levels.astype("f"), patches())


def _observed(
    filters: Filters, patches: Float[Array, "group series channel tap"], whole: Array
) -> Pooled:
    """What one time contributes. A peak needs the `whole` patch inside the series."""
    response = _product("gnct,gctk->gnk", patches, filters.kernels)
    teams = rearrange(response, "g n (member team) -> g n member team", member=_TEAM)
    best = teams * (teams == teams.max(axis=2, keepdims=True))
    worst = teams == teams.min(axis=2, keepdims=True)
    overlap = _product("gnct,gctk->gnk", patches, filters.snippets)
    energy = _product("gnc,gck->gnk", (patches**2).sum(axis=-1), filters.channels)
    likeness = _product("gnct,gctk->gnk", patches, _unit_shapes(filters.snippets))
    variation = _product("gnc,gck->gnk", _TAPS * patches.var(axis=-1), filters.channels)
    return Pooled(
        above=response[None] > filters.levels[:, :, None],
        wins=jnp.stack([best, worst]).reshape(2, *response.shape),
        peak=jnp.where(whole[..., None], response, -jnp.inf),
        nearest=energy - 2 * overlap,
        likest=likeness / (jnp.sqrt(variation) + _FLAT),
    )


def _root(x: Array) -> Array:
    return jnp.sqrt(jnp.maximum(x, 0))


@jax.jit
def pool(
    filters: Filters, series: Float[Array, "series channel time"], lengths: Int[Array, " series"]
) -> Pooled:
    """The features of series with no gap before their `lengths`."""
    views, reach = _views(series, lengths), jnp.tile(filters.dilations, 2)[:, None] * (_TAPS // 2)

    def advance(so_far: Pooled, time: Array) -> tuple[Pooled, None]:
        whole = (time >= reach) & (time + reach < lengths[None])
        now = _observed(filters, _patches(views, filters.dilations, time), whole)
        live = (time < lengths)[None, :, None]
        return Pooled(
            above=so_far.above + (live[None] & now.above),
            wins=so_far.wins + live[None] * now.wins,
            peak=jnp.maximum(so_far.peak, now.peak),
            nearest=jnp.minimum(so_far.nearest, jnp.where(live, now.nearest, jnp.inf)),
            likest=jnp.maximum(so_far.likest, live * now.likest),
        ), None

    # A scan over time keeps the running values in cache, which is 20 times faster than a mean.
    zeros = jnp.zeros((2 * _DILATIONS, len(series), _FILTERS))
    counts = jnp.stack([zeros] * _LEVELS), jnp.stack([zeros] * 2)
    start = Pooled(*counts, peak=zeros - jnp.inf, nearest=zeros + jnp.inf, likest=zeros)
    found, _ = jax.lax.scan(advance, start, jnp.arange(series.shape[-1]))
    duration = lengths[None, None, :, None]
    finished = Pooled(
        above=_root(found.above / duration),
        wins=_root(found.wins / duration),
        peak=jnp.nan_to_num(found.peak, neginf=0),
        nearest=_root(found.nearest + (filters.snippets**2).sum(axis=(1, 2))[:, None]),
        likest=_root(1 - found.likest),
    )
    return jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0).reshape(len(series), -1), finished)
