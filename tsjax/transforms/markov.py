"""The Markov transition field (Wang and Oates, 2015)."""

from statistics import NormalDist
from typing import Any

import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, namespace, pixel_type
from tsjax.errors import InputError

from .checks import as_series, check_choice, check_counts, check_size
from .dispatch import transform
from .ops import masked, outer_sum, sort
from .resizing import resized
from .scaling import Scale, broadcast_scale

_MOST_BINS = 256


def _edges(
    x: Float[Array, "... time"], bins: int, strategy: str, scale: Scale | None
) -> Float[Array, "... edge"]:
    """Returns the `bins - 1` values at which one bin ends and the next begins."""
    xp, steps = namespace(x), np.arange(1, bins).reshape((1,) * (x.ndim - 1) + (-1,))
    if strategy == "uniform":
        low, high = broadcast_scale(scale, x)
        return low + steps * ((high - low) / bins)
    if scale is not None:
        raise InputError('A scale sets the range of equal bins. Add strategy="uniform".')
    if strategy == "normal":
        return np.vectorize(NormalDist().inv_cdf)(steps / bins)
    # No sample lies between a quantile and the sample below it, so that one parts the same bins.
    last = xp.maximum((~xp.isnan(x)).sum(axis=-1, keepdims=True) - 1, 0)
    below = last // bins * steps + last % bins * steps // bins
    return xp.take_along_axis(sort(x), below, axis=-1)


def memberships(
    x: Float[Array, "... time"], bins: int, strategy: str, scale: Scale | None = None
) -> Float[Array, "... bin time"]:
    """Returns each sample's bin, one-hot. A gap is in no bin."""
    check_counts(bins=bins)
    check_choice("strategy", strategy, ("quantile", "uniform", "normal"))
    if not 2 <= bins <= _MOST_BINS:
        raise InputError(f"bins must be from 2 to {_MOST_BINS}, not {bins}.")
    xp, x = namespace(x), x[..., None, :]
    above = x > _edges(x[..., 0, :], bins, strategy, scale)[..., None]
    observed = ~xp.isnan(x)
    # A sample is in a bin if it is above that bin's lower edge and not above the next one.
    above = xp.concatenate([observed, above, xp.zeros_like(observed)], axis=-2)
    return (above[..., :-1, :] ^ above[..., 1:, :]).astype(pixel_type())


def markov_field(
    member: Float[Array, "... bin time"], size: int | None, overlapping: bool
) -> Float[Array, "... size size"]:
    """Returns S' W S, where W is the transition matrix and S each block's share in each bin."""
    steps = member[..., :-1] @ member[..., 1:].mT
    chances = steps / namespace(steps).maximum(steps.sum(axis=-1, keepdims=True), 1)
    observed = member.any(axis=-2, keepdims=True)
    shares = resized(masked(member, observed, np.nan), size, overlapping=overlapping)
    return outer_sum(chances.mT @ shares, shares)


@transform
def mtf(
    x: Any,
    *,
    bins: int = 5,
    size: int | None = None,
    strategy: str = "quantile",
    scale: Scale | None = None,
    overlapping: bool = False,
) -> Float[Array, "... size size"]:
    """Markov transition field: the chance of a step from the bin of x[i] to the bin of x[j].

    Args:
        x: Series, `(..., time)`. A gap makes its row and column NaN, and steps to or from it are
            not counted.
        bins: How many bins the values fall into.
        size: The image's side, by default the length. A smaller image holds the mean of each
            block's observed pixels, and the full one is never formed.
        strategy: Bins that are equally full ("quantile"), equally wide ("uniform"), or equally
            likely under a standard "normal".
        scale: The range that "uniform" bins divide; by default each series' own.
        overlapping: Whether blocks share cells so as to be equally wide.

    >>> mtf([1, 2, 8, 9], bins=2)
    array([[0.5, 0.5, 0.5, 0.5],
           [0.5, 0.5, 0.5, 0.5],
           [0. , 0. , 1. , 1. ],
           [0. , 0. , 1. , 1. ]], dtype=float32)
    """
    x = as_series(x)
    check_size(size, x.shape[:-1], namespace(x))
    return markov_field(memberships(x, bins, strategy, scale), size, overlapping)
