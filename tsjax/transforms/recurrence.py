"""Recurrence plots (Eckmann, Kamphorst and Ruelle, 1987): plain, cross, joint and multichannel."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, namespace, pixel_type
from tsjax.errors import InputError

from . import host
from .batching import over_batch
from .checks import check_choice, check_fits, check_size, is_list
from .dispatch import transform
from .distances import NORMS, Columns, Rows, Vectors, channel_vectors, delay_vectors, distances
from .embedding import as_embeddable
from .ops import masked
from .reduced_plots import reduced_plots
from .resizing import resized_images
from .scaling import Scale, broadcast_scale
from .thresholds import Step, as_step, by_distance, levels, recurrence

Threshold = float | Sequence[float] | Array | None
Plots = Float[Array, "... row column"]


def _plot(
    norm: str,
    kinds: tuple[str, ...],
    rows: Rows,
    columns: Columns,
    factors: tuple[Step | Float[Array, ""], ...],
    gap: float = np.nan,
) -> Float[Array, "layer row column"]:
    """Returns one series' plot, with a layer for each threshold.

    A joint plot is a product of several, which each own an equal share of the coordinates. A factor
    is a step, whose threshold is of the matching kind, or else the unit of plain distances.
    """
    share, images, known = len(rows) // len(factors), [], []
    for first, by, factor in zip(range(0, len(rows), share), kinds, factors, strict=True):
        down, across = rows[first : first + share], columns[first : first + share]
        distance, observed = distances(norm, down, across)
        if isinstance(factor, Step):
            level, _ = levels(norm, by, 0, down, across, factor)
            images.append(recurrence(distance[None], level[:, None, None], factor.softness))
        else:
            images.append(distance[None] * factor)
        known.append(observed[None])
    return masked(
        functools.reduce(operator.mul, images), functools.reduce(operator.and_, known), gap
    )


class _Factor(NamedTuple):
    """What a public function asks of one factor of its plots."""

    vectors: Vectors
    threshold: Any
    by: str


def _as_softness(softness: Any, factors: Sequence[_Factor]) -> Any:
    """Checks the softness and returns it, or None for a hard threshold."""
    if namespace(softness) is np and not softness >= 0:
        raise InputError(f"softness must be a distance of 0 or more, not {softness!r}.")
    soft = namespace(softness) is jnp or softness > 0
    if all(f.threshold is None for f in factors) and (
        soft or any(f.by != "distance" for f in factors)
    ):
        raise InputError("by and softness describe a threshold. Give one, such as threshold=0.1.")
    return softness if soft else None


def _prepared(factor: _Factor, norm: str, softness: Any, *, whole: bool) -> tuple[str, Any]:
    """Returns a factor's kind of threshold and its settings, as `_plot` takes them.

    Only a plot that is drawn `whole` can find its own largest distance. Any other is told it.
    """
    vectors, threshold, by = factor
    if threshold is None:
        return "distance", vectors.unit.astype(pixel_type())
    step = as_step(threshold, by, softness, vectors.unit)
    if whole and by == "share":
        return by, step
    return "distance", by_distance(step, by, vectors, norm)


def _draw(factors: Sequence[_Factor], norm: str, softness: Any, size: int | None) -> Plots:
    """Returns `_plot` of each series of the batch, at the size asked for."""
    check_choice("norm", norm, NORMS)
    softness, (rows, columns, unit) = _as_softness(softness, factors), factors[0].vectors
    if len(factors) > 1:
        rows = columns = namespace(rows).concatenate([f.vectors.rows for f in factors], axis=-2)
    has_layers, sides = is_list(factors[0].threshold), (rows.shape[-1], columns.shape[-1])
    batch_and_layers = (*unit.shape, len(factors[0].threshold) if has_layers else 1)
    xp = namespace(rows, softness, *(factor.threshold for factor in factors))
    check_size(size, batch_and_layers, xp)
    shrinks = size is not None and size < max(sides)
    if not shrinks:
        check_fits(batch_and_layers + sides, xp)

    in_one_tile = not shrinks and max(sides) <= host.TILE
    prepared = [_prepared(factor, norm, softness, whole=in_one_tile) for factor in factors]
    kinds, settings = zip(*prepared, strict=True)
    static, arrays = (norm, kinds), (rows, columns, settings)
    if size and shrinks:
        images = reduced_plots(_plot, static, *arrays, size)
    elif xp is np:
        images = host.draw(_plot, static, arrays, batch_and_layers + sides)
    else:  # Only a search for the largest distance holds the plot; the rest fuses into one pass.
        held = math.prod(sides) if "share" in kinds else 1
        images = over_batch(_plot, static, *arrays, batch=unit.shape, pixels=held)
    images = images if size is None else resized_images(images, size)
    return images if has_layers else images[..., 0, :, :]


def _as_channels(x: Any, dimension: int, delay: int) -> Float[Array, "... channel time"]:
    """Returns checked series that must have an axis of channels."""
    x = as_embeddable(x, dimension, delay)
    if x.ndim < 2 or x.shape[-2] == 0:
        raise InputError(f"Expected (..., channel, time), but got shape {x.shape}.")
    return x


@transform
def recurrence_plot(
    x: Any,
    *,
    dimension: int = 3,
    delay: int = 10,
    size: int | None = None,
    norm: str = "euclidean",
    threshold: Threshold = None,
    by: str = "distance",
    softness: float | Array = 0,
    scale: Scale | None = None,
) -> Plots:
    """The distances between a series' delay vectors, or 1 where they are below a threshold.

    Args:
        x: Series, `(..., time)`. A gap makes NaN the rows and columns of the vectors that hold it.
        dimension: Coordinates in a delay vector.
        delay: Steps between them.
        size: The image's side, by default `time - (dimension - 1) * delay`. A smaller image holds
            the mean of each block's observed pixels, and the full one is never formed.
        norm: "euclidean", "manhattan" or "maximum".
        threshold: A number, or a list that gives `(..., threshold, size, size)` from one set of
            distances.
        by: What the threshold is: a "distance", the "rate" of pixels that recur, or a "share" of
            the largest distance. Equal distances recur together, with a warning on the host if
            that raises the rate.
        softness: If not 0, the step becomes sigmoid((threshold - distance) / softness), which has
            a gradient. A rate is then the mean of the soft plot.
        scale: A range to map onto [0, 1] first. By default distances are in the series' units.

    >>> recurrence_plot([0, 1, 3], dimension=1)
    array([[0., 1., 3.],
           [1., 0., 2.],
           [3., 2., 0.]], dtype=float32)
    """
    x = as_embeddable(x, dimension, delay)
    vectors = channel_vectors(x, x, dimension, delay, scale)
    return _draw([_Factor(vectors, threshold, by)], norm, softness, size)


@transform
def cross_recurrence_plot(
    x: Any,
    y: Any,
    *,
    dimension: int = 3,
    delay: int = 10,
    size: int | None = None,
    norm: str = "euclidean",
    threshold: Threshold = None,
    by: str = "distance",
    softness: float | Array = 0,
    scale: Scale | None = None,
) -> Plots:
    """Returns `recurrence_plot` from the vectors of `x`, in rows, to those of `y`, in columns.

    The two may differ in length. Their batch axes broadcast.

    >>> cross_recurrence_plot([0, 1], [0, 2, 5], dimension=1)
    array([[0., 2., 5.],
           [1., 1., 4.]], dtype=float32)
    """
    x, y = (as_embeddable(series, dimension, delay) for series in (x, y))
    batch = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    x, y = (namespace(x, y).broadcast_to(s, (*batch, s.shape[-1])) for s in (x, y))
    vectors = channel_vectors(x, y, dimension, delay, scale)
    return _draw([_Factor(vectors, threshold, by)], norm, softness, size)


@transform
def multichannel_recurrence_plot(
    x: Any,
    *,
    dimension: int = 3,
    delay: int = 10,
    size: int | None = None,
    norm: str = "euclidean",
    threshold: Threshold = None,
    by: str = "distance",
    softness: float | Array = 0,
    scale: Scale | None = None,
) -> Plots:
    """Returns one `recurrence_plot` of `(..., channel, time)`, whose vectors hold every channel.

    Where the channels differ in unit, pass `scale=fit_scale(x)`.

    >>> multichannel_recurrence_plot([[0, 3], [0, 4]], dimension=1)
    array([[0., 5.],
           [5., 0.]], dtype=float32)
    """
    x = _as_channels(x, dimension, delay)
    vectors = delay_vectors(x, x, dimension, delay, scale)
    return _draw([_Factor(vectors, threshold, by)], norm, softness, size)


@transform
def joint_recurrence_plot(
    x: Any,
    *,
    dimension: int = 3,
    delay: int = 10,
    size: int | None = None,
    norm: str = "euclidean",
    threshold: Threshold | Sequence[float | None] = None,
    by: str | Sequence[str] = "distance",
    softness: float | Array = 0,
    scale: Scale | None = None,
) -> Plots:
    """Returns the product of the `recurrence_plot` of each channel of `(..., channel, time)`.

    With a threshold it is 1 where all channels recur at once. A list for `threshold` or `by` has
    one entry for each channel.

    >>> joint_recurrence_plot([[0, 0, 9], [1, 1, 1]], dimension=1, threshold=[1, 0.5])
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]], dtype=float32)
    """
    x = _as_channels(x, dimension, delay)
    scale = None if scale is None else Scale(*(e[..., None] for e in broadcast_scale(scale, x)))
    channels = x[..., None, :]
    rows, _, unit = delay_vectors(channels, channels, dimension, delay, scale)
    vectors = [
        Vectors(rows[..., c, :, :], rows[..., c, :, :], unit[..., c]) for c in range(x.shape[-2])
    ]
    factors = map(_Factor, vectors, _for_channels(threshold, x), _for_channels(by, x), strict=True)
    return _draw(list(factors), norm, softness, size)


def _for_channels(option: Any, x: Array) -> list[Any]:
    """Returns an option's value for each channel of `x`, given one value or a list of them."""
    listed = is_list(option)
    if listed and len(option) != x.shape[-2]:
        raise InputError(f"Give one entry for each of the {x.shape[-2]} channels, not {option!r}.")
    return list(option) if listed else [option] * x.shape[-2]
