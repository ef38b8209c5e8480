"""Choosing an embedding's delay and dimension from the data."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, namespace, padded, pixel_type
from tsjax.errors import InputError

from .batching import over_batch, tiles
from .checks import as_series, check_counts
from .dispatch import transform
from .embedding import as_embeddable, embedded
from .host import padded_to_standard
from .markov import memberships
from .ops import divide
from .scaling import rescale

_TILE = 32
_QUERIES = 1024  # Vectors whose neighbour is sought, so that the cost stays linear in the length.


def _information(
    member: Float[Array, "... bin time"], max_delay: int, smoothing: float
) -> Float[Array, "... delay"]:
    """Returns the sum of p(a, b) log(p(a, b) / p(a) p(b)) over pairs of bins, at each delay."""
    xp, (bins, length) = namespace(member), member.shape[-2:]
    if smoothing:
        blur = np.exp(-0.5 * ((np.arange(bins)[:, None] - np.arange(bins)) / smoothing) ** 2)
        blur = (blur / blur.sum(axis=0) * (blur > 1e-6)).astype(member.dtype)
        member = blur @ member
    pairs = [member[..., : length - k] @ member[..., k:].mT for k in range(max_delay + 1)]
    counts = xp.stack(pairs, axis=-3)
    joint = divide(counts, counts.sum(axis=(-2, -1), keepdims=True), otherwise=np.nan)
    apart = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    ratio = xp.where(joint > 0, divide(joint, apart, otherwise=1), 1)
    return (joint * xp.log(ratio)).sum(axis=(-2, -1))


@transform
def mutual_information(
    x: Any, *, max_delay: int | None = None, bins: int = 24, smoothing: float = 1
) -> Float[Array, "... delay"]:
    """The information, in nats, between x[t] and x[t + delay] for each delay from 0 to `max_delay`.

    It is estimated from a histogram of the observed pairs in equally wide `bins`, blurred by a
    Gaussian of `smoothing` bins; a raw histogram ripples from delay to delay. By default
    `max_delay` is a quarter of the length, and at most 100.

    >>> mutual_information([0, 0, 1, 1] * 50, max_delay=2).round(2)
    array([0.69, 0.  , 0.69], dtype=float32)
    """
    x = as_series(x)
    max_delay = min(max(x.shape[-1] // 4, 1), 100) if max_delay is None else max_delay
    check_counts(max_delay=max_delay)
    x = as_series(x, needed=max_delay + 1, purpose=f"max_delay {max_delay}", remedy="Lower it.")
    return _information(memberships(x, bins, "uniform"), max_delay, smoothing)


def _first(good: Bool[Array, "... place"], score: Float[Array, "... place"]) -> Int[Array, "..."]:
    """Returns the first good place or, failing that, the one with the lowest score, from 1."""
    xp = namespace(score)
    if xp is np and np.isnan(score).all(axis=-1).any():
        raise InputError("A series has too few observed values to choose from. Leave it out.")
    lowest = xp.where(xp.isnan(score), np.inf, score).argmin(axis=-1)
    return 1 + xp.where(good.any(axis=-1), good.argmax(axis=-1), lowest)


@transform
def choose_delay(x: Any, *, max_delay: int | None = None) -> Int[Array, "..."]:
    """For each series, the first minimum of its `mutual_information` (Fraser and Swinney, 1986).

    A minimum must hold for a quarter as many steps again, so that noise is passed over.

    >>> int(choose_delay(np.sin(np.arange(400) * 2 * np.pi / 40)))
    10
    """
    information = mutual_information(x, max_delay=max_delay)[..., 1:]
    xp, delays = namespace(information), np.arange(1, information.shape[-1] + 1)
    soon = (delays > delays[:, None]) & (delays <= np.ceil(1.25 * delays[:, None]))
    lower = information[..., None, :] < information[..., :, None]
    undercut = (lower & xp.broadcast_to(soon, lower.shape)).any(axis=-1)
    return _first(~undercut & ~xp.isnan(information), information)


def _nearest(
    window: int, vectors: Float[Array, "coordinate time"], queries: Int[Array, " query"]
) -> tuple[Float[Array, "dimension query"], Int[Array, "dimension query"]]:
    """Returns each query's squared distance to its neighbour, and that one's time.

    Minima are far quicker to take than their places, so it first finds the tile that holds each.
    """
    points = vectors[:-1, queries]
    # A vector whose next coordinate is a gap cannot be judged, so it is nobody's neighbour.
    others = tiles(vectors[:-1] + 0 * vectors[1:], _TILE)
    others = jnp.where(jnp.isnan(others), jnp.inf, others)
    times = jnp.arange(len(others) * others.shape[-1]).reshape(len(others), -1)

    def squares(tile: Array) -> list[Array]:
        """In dimensions 1, 2, ..., from the queries to one tile, or to one tile each."""
        total = jnp.where(abs(queries[None] - times[tile].T) > window, 0, jnp.inf)
        steps = ((point[None] - others[tile, k].T) ** 2 for k, point in enumerate(points))
        return list(itertools.accumulate(steps, initial=total))[1:]

    def search(best: tuple[Array, Array], tile: Array) -> tuple[tuple[Array, Array], None]:
        near = jnp.stack([square.min(axis=0) for square in squares(tile[None])])
        return (jnp.fmin(near, best[0]), jnp.where(near < best[0], tile, best[1])), None

    start = jnp.full_like(points, jnp.inf), jnp.zeros_like(points, int)
    near, home = jax.lax.scan(search, start, jnp.arange(len(others)))[0]
    found = [times[tile, squares(tile)[k].argmin(axis=0)] for k, tile in enumerate(home)]
    return near, jnp.stack(found)


def _false_shares(
    window: int,
    count: int,
    length: int,
    vectors: Float[Array, "coordinate time"],
    limits: Float[Array, " 2"],
) -> Float[Array, " dimension"]:
    """Judges `count` vectors, spread evenly if `length` is above that."""
    queries = jnp.asarray(np.arange(count) * length // _QUERIES)
    near, neighbour = _nearest(window, vectors, queries)
    added = (vectors[1:, queries] - jnp.take_along_axis(vectors[1:], neighbour, axis=1)) ** 2
    judged = jnp.isfinite(near + added)
    spread = jnp.nanvar(vectors[0])
    # The floor keeps exact repeats, which only rounding parts, from counting as false.
    parted = added > limits[0] ** 2 * near + 1e-10 * spread
    false = (parted | (near + added > limits[1] ** 2 * spread)) & judged
    return false.sum(axis=-1) / judged.sum(axis=-1)


@transform
def false_neighbours(
    x: Any,
    *,
    delay: int,
    max_dimension: int = 6,
    growth: float = 10,
    reach: float = 2,
    window: int = 0,
) -> Float[Array, "... dimension"]:
    """Returns, for each dimension from 1, the share of vectors whose nearest neighbour is false.

    A neighbour is false if the next coordinate parts the two by over `growth` times their distance,
    or leaves them over `reach` standard deviations apart (Kennel, Brown and Abarbanel, 1992).
    Neighbours within `window` steps are passed over. A long series is judged on 1,024 evenly spaced
    vectors. A dimension that the series is too short for gives NaN.

    >>> false_neighbours(np.sin(0.3 * np.arange(500)), delay=5, max_dimension=3)[1:]
    array([0., 0.], dtype=float32)
    """
    x = as_embeddable(x, 2, delay)
    check_counts(max_dimension=max_dimension)
    xp, batch, length = namespace(x), x.shape[:-1], x.shape[-1]
    unit = padded(rescale(x).astype(pixel_type()), length + max_dimension * delay)
    vectors = padded_to_standard(embedded(unit, max_dimension + 1, delay))
    count = min(vectors.shape[-1], _QUERIES)
    limits = xp.broadcast_to(xp.asarray([growth, reach], dtype=float), (*batch, 2))
    static, work = (window, count, max(length, _QUERIES)), _TILE * max_dimension * count
    return over_batch(_false_shares, static, vectors, limits, batch=batch, pixels=work)


@transform
def choose_dimension(
    x: Any, *, delay: int, max_dimension: int = 6, share: float = 0.05
) -> Int[Array, "..."]:
    """Returns, for each series, the lowest dimension with at most `share` of `false_neighbours`.

    Noise can keep every dimension above that; the one with the fewest is then chosen.

    >>> int(choose_dimension(np.sin(0.3 * np.arange(500)), delay=5))
    2
    """
    shares = false_neighbours(x, delay=delay, max_dimension=max_dimension)
    return _first(shares <= share, shares)
