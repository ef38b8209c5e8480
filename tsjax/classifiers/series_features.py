"""Features of a series: one wide layer of fixed, dilated filters, pooled over time in five ways.

A patch is nine evenly spaced taps of the series or of its first differences. The spacing is one
of eight dilations, so that a patch spans from nine points to the whole series. Each filter has a
random kernel w and a shapelet s, which is a patch cut from a training series. With x_t the patch
at time t, the features are:

    share_above      The share of times at which w . x_t exceeds a threshold.
                     MiniRocket (Dempster et al., 2021).
    wins             Among eight competing kernels, the mean of w . x_t where it is the largest,
                     and the share of times at which it is the least. Hydra (Dempster et al., 2023).
    peak             max_t w . x_t. ROCKET (Dempster et al., 2020).
    distance         min_t |x_t - s|. Dilated shapelets (Guillaume et al., 2022).
    shape_distance   1 - max_t corr(x_t, s), which ignores level and scale.

`share_above`, `wins` and `shape_distance` are returned as their square roots.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Bool, Float, Int


@dataclasses.dataclass(frozen=True)
class FilterSettings:
    """The size of the layer. A saved classifier depends on it, so a change needs a migration."""

    taps: int = 9  # The points in a patch, as in MiniRocket and Hydra.
    dilations: int = 8
    filters_per_group: int = 128
    thresholds: int = 4  # Each kernel's responses are compared with so many.
    competing_kernels: int = 8  # The kernels in one contest for `wins`, as in Hydra.
    max_channels_per_filter: int = 3
    # Added to a patch's norm before dividing by it, so that a flat patch resembles nothing.
    norm_epsilon: float = 1e-3

    @property
    def groups(self) -> int:
        """A group is one dilation of either the series or its differences."""
        return 2 * self.dilations


SETTINGS = FilterSettings()
_einsum = functools.partial(jnp.einsum, precision="highest")


class Filters(NamedTuple):
    """The layer's fixed parameters."""

    dilations: Int[Any, " dilation"]
    channel_mask: Float[Any, "group channel filter"]  # 1 where a filter reads a channel.
    kernels: Float[Any, "group channel tap filter"]
    thresholds: Float[Any, "threshold group filter"]
    shapelets: Float[Any, "group channel tap filter"]


class Features(NamedTuple):
    """The five kinds of feature, as the module's docstring defines them."""

    share_above: Array
    wins: Array
    peak: Array
    distance: Array
    shape_distance: Array


class _Statistics(NamedTuple):
    """What is pooled over time: the first two by a sum, and the others by an extreme."""

    above: Float[Array, "threshold group series filter"]
    wins: Float[Array, "2 group series filter"]
    response: Float[Array, "group series filter"]
    squared_distance: Float[Array, "group series filter"]  # Less the constant |s|^2.
    correlation: Float[Array, "group series filter"]


def draw_filters(
    rng: np.random.Generator,
    series: Float[np.ndarray, "series channel time"],
    lengths: Int[np.ndarray, " series"],
) -> Filters:
    """Returns random kernels, with thresholds and shapelets from random patches of `series`."""
    groups = SETTINGS.groups
    channels = series.shape[1]
    filters = SETTINGS.filters_per_group
    max_dilation = max((np.median(lengths) - 1) / (SETTINGS.taps - 1), 1)
    dilations = np.geomspace(1, max_dilation, SETTINGS.dilations).round().astype(np.int32)

    channel_ranks = rng.random((groups, channels, filters)).argsort(axis=1)
    last_rank = rng.integers(SETTINGS.max_channels_per_filter, size=(groups, 1, filters))
    channel_mask = (channel_ranks <= last_rank).astype(np.float32)
    noise = rng.normal(size=(groups, channels, SETTINGS.taps, filters))
    kernels = _normalise(noise * channel_mask[:, :, None])

    def random_patches() -> Float[np.ndarray, "group channel tap filter"]:
        rows = rng.integers(len(series), size=filters)
        times = rng.integers(lengths[rows])
        patches = _one_patch_each(series[rows], lengths[rows], dilations, times)
        return np.moveaxis(np.asarray(patches), 0, -1) * channel_mask[:, :, None]

    responses = [(random_patches() * kernels).sum(axis=(1, 2)) for _ in range(SETTINGS.thresholds)]
    return Filters(
        dilations=dilations,
        channel_mask=channel_mask,
        kernels=kernels.astype(np.float32),
        thresholds=np.stack(responses).astype(np.float32),
        shapelets=random_patches(),
    )


@jax.jit
def extract(
    filters: Filters, series: Float[Array, "series channel time"], lengths: Int[Array, " series"]
) -> Features:
    """Returns each kind of feature as `(series, feature)`. The series must have no gaps."""
    pooled = _pool_over_time(filters, series, lengths)
    duration = lengths[None, None, :, None]
    shapelet_energy = (filters.shapelets**2).sum(axis=(1, 2))[:, None]
    features = Features(
        share_above=_clipped_sqrt(pooled.above / duration),
        wins=_clipped_sqrt(pooled.wins / duration),
        peak=jnp.nan_to_num(pooled.response, neginf=0),  # 0 if no patch fits in the series.
        distance=_clipped_sqrt(pooled.squared_distance + shapelet_energy),
        shape_distance=_clipped_sqrt(1 - pooled.correlation),
    )
    return jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0).reshape(len(series), -1), features)


def _pool_over_time(
    filters: Filters, series: Float[Array, "series channel time"], lengths: Int[Array, " series"]
) -> _Statistics:
    """Returns the sums and extremes of `_patch_statistics` over each series' own length."""
    views = _series_and_differences(series, lengths)
    half_width = jnp.tile(filters.dilations, 2)[:, None] * (SETTINGS.taps // 2)

    def step(pooled: _Statistics, time: Array) -> tuple[_Statistics, None]:
        patch_fits = (time >= half_width) & (time + half_width < lengths[None])
        now = _patch_statistics(filters, _patches_at(views, filters.dilations, time), patch_fits)
        inside = (time < lengths)[None, :, None]
        squared_distance = jnp.where(inside, now.squared_distance, jnp.inf)
        return _Statistics(
            above=pooled.above + (inside[None] & now.above),
            wins=pooled.wins + inside[None] * now.wins,
            response=jnp.maximum(pooled.response, now.response),
            squared_distance=jnp.minimum(pooled.squared_distance, squared_distance),
            correlation=jnp.maximum(pooled.correlation, inside * now.correlation),
        ), None

    zeros = jnp.zeros((SETTINGS.groups, len(series), SETTINGS.filters_per_group))
    initial = _Statistics(
        above=jnp.stack([zeros] * SETTINGS.thresholds),
        wins=jnp.stack([zeros] * 2),
        response=zeros - jnp.inf,
        squared_distance=zeros + jnp.inf,
        correlation=zeros,
    )
    # A scan keeps the running values in the cache, which is 20 times faster than reducing an
    # array that has a time axis.
    pooled, _ = jax.lax.scan(step, initial, jnp.arange(series.shape[-1]))
    return pooled


def _patch_statistics(
    filters: Filters,
    patches: Float[Array, "group series channel tap"],
    patch_fits: Bool[Array, "group series"],
) -> _Statistics:
    """Returns the statistics of one time. A patch that overhangs its series cannot be the peak."""
    response = _einsum("gnct,gctk->gnk", patches, filters.kernels)
    contests = rearrange(
        response, "g n (kernel contest) -> g n kernel contest", kernel=SETTINGS.competing_kernels
    )
    largest = contests * (contests == contests.max(axis=2, keepdims=True))
    is_least = contests == contests.min(axis=2, keepdims=True)

    dot_product = _einsum("gnct,gctk->gnk", patches, filters.shapelets)
    energy = _einsum("gnc,gck->gnk", (patches**2).sum(axis=-1), filters.channel_mask)
    projection = _einsum("gnct,gctk->gnk", patches, _normalise(filters.shapelets))
    centred_energy = _einsum(
        "gnc,gck->gnk", SETTINGS.taps * patches.var(axis=-1), filters.channel_mask
    )
    return _Statistics(
        above=response[None] > filters.thresholds[:, :, None],
        wins=jnp.stack([largest, is_least]).reshape(2, *response.shape),
        response=jnp.where(patch_fits[..., None], response, -jnp.inf),
        squared_distance=energy - 2 * dot_product,
        correlation=projection / (jnp.sqrt(centred_energy) + SETTINGS.norm_epsilon),
    )


def _series_and_differences(
    series: Float[Array, "series channel time"], lengths: Int[Array, " series"]
) -> Float[Array, "view series channel time"]:
    """Returns two views: the series and their first differences, with 0 after each one's end."""
    views = jnp.stack([series, jnp.diff(series, prepend=series[..., :1])])
    inside = jnp.arange(series.shape[-1])[None] < lengths[:, None]
    return jnp.where(inside[None, :, None], views, 0)


def _patches_at(
    views: Float[Array, "view series channel time"],
    dilations: Int[Array, " dilation"],
    time: Int[Array, ""],
) -> Float[Array, "group series channel tap"]:
    """Returns the patches centred on `time`. A tap outside the series reads 0."""
    offsets = jnp.arange(-(SETTINGS.taps // 2), SETTINGS.taps // 2 + 1)
    taps = time + dilations[:, None] * offsets[None]
    patches = views.at[..., taps].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return rearrange(patches, "view n c dilation tap -> (view dilation) n c tap")


@jax.jit
def _one_patch_each(
    series: Float[Array, "series channel time"],
    lengths: Int[Array, " series"],
    dilations: Int[Array, " dilation"],
    times: Int[Array, " series"],
) -> Float[Array, "series group channel tap"]:
    """Returns each series' patches at its own entry of `times`."""

    def of_one_series(views: Float[Array, "view channel time"], time: Array) -> Array:
        return _patches_at(views[:, None], dilations, time)[:, 0]

    return jax.vmap(of_one_series, in_axes=(1, 0))(_series_and_differences(series, lengths), times)


def _normalise(
    patches: Float[Any, "group channel tap filter"],
) -> Float[Any, "group channel tap filter"]:
    """Returns the patches with mean 0 in each channel, and norm 1 over all channels."""
    centred = patches - patches.mean(axis=2, keepdims=True)
    norm = (centred**2).sum(axis=(1, 2), keepdims=True) ** 0.5
    return centred / (norm + SETTINGS.norm_epsilon)


def _clipped_sqrt(x: Array) -> Array:
    return jnp.sqrt(jnp.maximum(x, 0))
