"""Turning a threshold of any kind into a level: the distance below which two vectors recur."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace, pixel_type
from tsjax.errors import InputError

from . import host
from .batching import over_batch, reduce_tiles, tiles
from .checks import check_choice
from .distances import Columns, Rows, Vectors, distances, observed_pixels
from .ops import divide, extremes

KINDS = ("distance", "rate", "share")
Scalar = Float[Array, ""]
_INTERPOLATIONS = 16  # Passes of the search before it takes to halving, which ties need.
_TAIL = 20  # A sigmoid is 0 or 1, to rounding, this many softnesses from its middle.


class Step(NamedTuple):
    """Where pixels go from 1 to 0, and over what distance. Distances are in the vectors' unit."""

    threshold: Float[Array, "... layer"]
    softness: Float[Array, "..."] | None  # None is a hard step.


def recurrence(distance: Array, level: Array, softness: Scalar | None) -> Array:
    """Returns 1 below the level and 0 above it, or a sigmoid between the two."""
    if softness is None:
        return (distance < level).astype(distance.dtype)
    return 0.5 + 0.5 * jnp.tanh((level - distance) / (2 * softness))


class _Plot(NamedTuple):
    """One series' distances, which are only ever formed a tile at a time."""

    norm: str
    theiler: int
    rows: Rows
    columns: Columns

    def _fold(self, combine: Callable[..., Array], measure: Callable[..., Array]) -> Array:
        """Returns `measure(distances, known)` of every tile, joined by `combine`."""

        def of_tile(row: tuple[Array, Array], column: tuple[Array, Array]) -> Array:
            distance, known = distances(self.norm, row[0], column[0])
            if self.theiler:
                known &= abs(row[1][:, None] - column[1][None, :]) >= self.theiler
            return measure(distance, known)

        def tiled(vectors: Array) -> tuple[Array, Array]:
            return tiles(vectors), tiles(jnp.arange(vectors.shape[-1], dtype=float))

        return reduce_tiles(combine, of_tile, tiled(self.rows), tiled(self.columns))

    def largest(self) -> Scalar:
        return self._fold(jnp.maximum, lambda d, known: jnp.where(known, d, 0).max(axis=0).max())

    def recurring(self, level: Scalar, softness: Scalar | None) -> Scalar:
        """Returns how many pixels recur."""

        def in_tile(distance: Array, known: Array) -> Scalar:
            return jnp.where(known, recurrence(distance, level, softness), 0).sum(axis=0).sum()

        return self._fold(jnp.add, in_tile)

    def bound(self) -> Scalar:
        """Returns a distance above all others, found without forming them."""
        low, high = extremes(jnp.concatenate([self.rows, self.columns], axis=-1), -1)
        return 1.001 * distances(self.norm, low, high)[0][0, 0] + jnp.finfo(low.dtype).tiny


class _Bracket(NamedTuple):
    """Two points between which a rising function crosses zero."""

    low: Scalar
    high: Scalar
    below: Scalar  # The function at `low`, scaled down while `low` stays.
    above: Scalar
    rose: Bool[Array, ""]  # Whether the last pass moved `low`.
    passes: Scalar
    answer: Scalar
    miss: Scalar  # The function at `answer`.


def _halfway(low: Scalar, high: Scalar) -> Scalar:
    """Halves the number of floats between two that are not negative."""
    first, last = (end.view(f"i{end.dtype.itemsize}") for end in (low, high))
    return (first + (last - first) // 2).view(low.dtype)


def _crossing(
    excess: Callable[[Scalar], Scalar], high: Scalar, ends: tuple[Scalar, Scalar], slack: Scalar
) -> tuple[Scalar, Scalar]:
    """Returns a root in [0, high] of a rising `excess`, to within `slack`, and the excess there.

    If `excess` jumps over zero, it is the first point after the jump. `ends` are its values at 0
    and at `high`. This is false position after Anderson and Bjorck (1973): about six passes.
    """

    def narrow(old: _Bracket) -> _Bracket:
        guess = old.low + (old.high - old.low) * old.below / (old.below - old.above)
        useful = (old.passes < _INTERPOLATIONS) & (old.low < guess) & (guess < old.high)
        guess = jnp.where(useful, guess, _halfway(old.low, old.high))
        value = excess(guess)
        rose, best = value < 0, value >= -slack
        # An end that stays twice counts for less.
        gain = 1 - value / jnp.where(rose, old.below, old.above)
        kept = jnp.where(rose == old.rose, jnp.where(gain > 0, gain, 0.5), 1)
        return _Bracket(
            low=jnp.where(rose, guess, old.low),
            high=jnp.where(rose, old.high, guess),
            below=jnp.where(rose, value, kept * old.below),
            above=jnp.where(rose, kept * old.above, value),
            rose=rose,
            passes=old.passes + 1,
            answer=jnp.where(best, guess, old.answer),
            miss=jnp.where(best, value, old.miss),
        )

    def is_open(now: _Bracket) -> Array:
        return (abs(now.miss) > slack) & (_halfway(now.low, now.high) > now.low)

    zero, at_once = jnp.zeros_like(ends[0]), ends[0] >= -slack
    answer, miss = jnp.where(at_once, zero, high), jnp.where(at_once, zero, ends[1])
    start = _Bracket(
        low=zero,
        high=high + zero,
        below=ends[0],
        above=ends[1],
        rose=zero == 0,
        passes=zero,
        answer=answer,
        miss=miss,
    )
    found = jax.lax.while_loop(is_open, narrow, start)
    return found.answer, found.miss


def _hard_level(plot: _Plot, rate: Scalar, pixels: Scalar) -> tuple[Scalar, Scalar]:
    """Returns the level at which `rate` of the pixels recur, and the rate that ties lead to."""
    eps = jnp.finfo(pixels.dtype).eps
    # A mirrored plot gains pixels in pairs, so one fewer than the quantile's rank will do.
    wanted = jnp.ceil(rate * (pixels - 1)) - 0.5
    level, miss = _crossing(
        lambda level: plot.recurring(level, None) - wanted,
        plot.bound(),
        (-wanted, pixels - wanted),
        slack=0.5 + 2 * eps * wanted,
    )
    # Ties must recur, however the last bit of their distance is rounded when they are drawn.
    return level * jnp.where(miss > 1, 1 + 4 * eps, 1), (wanted + miss) / pixels


def _soft_level(plot: _Plot, rate: Scalar, pixels: Scalar, softness: Scalar) -> Scalar:
    """Returns the level at which the soft plot's mean is `rate`, with its implicit gradient."""
    rows, columns, wanted, width = jax.lax.stop_gradient((*plot[2:], rate * pixels, softness))
    fixed, margin = plot._replace(rows=rows, columns=columns), _TAIL * width
    shifted, _ = _crossing(
        lambda shifted: fixed.recurring(shifted - margin, width) - wanted,
        fixed.bound() + 2 * margin,
        (-wanted, pixels - wanted),
        slack=4 * jnp.finfo(pixels.dtype).eps * wanted,
    )
    level = shifted - margin
    _, slope = jax.jvp(lambda level: fixed.recurring(level, width), [level], [jnp.ones_like(level)])
    newton = divide(rate * pixels - plot.recurring(level, softness), slope, otherwise=0)
    return level + (newton - jax.lax.stop_gradient(newton))


def levels(
    norm: str, by: str, theiler: int, rows: Rows, columns: Columns, step: Step
) -> tuple[Float[Array, " layer"], Float[Array, " layer"] | None]:
    """Returns one series' level for each threshold and, for hard ones by rate, the rate reached."""
    if by == "distance":
        return step.threshold, None
    if step.softness is None:
        rows, columns, step = jax.lax.stop_gradient((rows, columns, step))
    plot = _Plot(norm, theiler, rows, columns)
    if by == "share":
        floor = jnp.finfo(rows.dtype).tiny * (step.threshold > 0)  # Lets a constant series recur.
        return step.threshold * plot.largest() + floor, None
    pixels = observed_pixels(rows, columns, theiler)
    if step.softness is None:
        return jax.vmap(lambda rate: _hard_level(plot, rate, pixels))(step.threshold)
    return jax.vmap(lambda rate: _soft_level(plot, rate, pixels, step.softness))(
        step.threshold
    ), None


def as_step(threshold: Any, by: str, softness: Any, unit: Float[Array, "..."]) -> Step:
    """Checks a threshold or a list of them, and gives each series its own copy, in its `unit`."""
    check_choice("by", by, KINDS)
    xp, dtype = namespace(threshold, unit), pixel_type()
    values, most = namespace(threshold).asarray(threshold), np.inf if by == "distance" else 1
    wrong = values.dtype.kind not in "fiu" or values.ndim > 1 or values.size == 0
    if wrong or (namespace(values) is np and not all(0 <= v <= most for v in values.flat)):
        raise InputError(
            f"A threshold by {by} must be a number from 0 to {most}, or a list of them, "
            f"not {threshold!r}."
        )
    divisor = unit if by == "distance" else xp.ones_like(unit)
    values = values.reshape((1,) * unit.ndim + (-1,)) / divisor[..., None]
    return Step(values.astype(dtype), None if softness is None else (softness / unit).astype(dtype))


def by_distance(step: Step, by: str, vectors: Vectors, norm: str, *, theiler: int = 0) -> Step:
    """Returns a batch's step, with its thresholds as levels.

    It warns if ties keep a rate out of reach.
    """
    if by == "distance":
        return step
    rows = host.padded_to_standard(vectors.rows)
    columns = rows if vectors.columns is vectors.rows else host.padded_to_standard(vectors.columns)
    work = min(rows.shape[-1], host.TILE) * min(columns.shape[-1], host.TILE)
    static, batch = (norm, by, theiler), vectors.unit.shape
    found, reached = over_batch(levels, static, rows, columns, step, batch=batch, pixels=work)
    if isinstance(reached, np.ndarray):
        _warn_of_ties(step.threshold, reached, vectors)
    return step._replace(threshold=found)


def _warn_of_ties(asked: np.ndarray, reached: np.ndarray, vectors: Vectors) -> None:
    """Warns if equal distances made any series' recurrence rate clearly higher than was asked."""
    unavoidable = 2 / (vectors.rows.shape[-1] * vectors.columns.shape[-1])
    missed = reached > asked + 0.01 + unavoidable
    if missed.any():
        worst = np.where(missed, reached - asked, 0).argmax()
        count = int(missed.any(axis=-1).sum())
        where = f" The rate is missed in {count} series; this is the worst." * (count > 1)
        warnings.warn(
            f"Equal distances recur together, so the recurrence rate is {reached.flat[worst]:.3g}, "
            f"not {asked.flat[worst]:.3g}.{where}",
            stacklevel=2,
        )
