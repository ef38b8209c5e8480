"""Recurrence plots (Eckmann, Kamphorst and Ruelle, 1987): plain, cross, joint and multichannel."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from .arrays import Array, check_choice, masked, namespace, pixel_type, split_gaps
from .dispatch import transform
from .distances import NORMS, Vectors, channel_vectors, delay_vectors, distances
from .drawing import draw
from .embedding import as_embeddable
from .scaling import Scale, broadcast_scale
from .thresholds import levels

Threshold = float | Sequence[float] | Array | None


def _pixels(norm: str, rows: Array, columns: Array, settings: Any, gap: float = np.nan) -> Array:
    """The product of plots that each own an equal share of the coordinates, at each level."""
    share = rows.shape[-2] // len(settings)
    whole = namespace(rows) is np and not np.isnan(rows.sum() + columns.sum())
    if not whole:
        (rows, down), (columns, across) = split_gaps(rows), split_gaps(columns)

    def plot(i: int) -> Array:
        (level, factor), own = settings[i], slice(i * share, (i + 1) * share)
        distance = distances(norm, rows[..., own, :], columns[..., own, :])[..., None, :, :]
        if level is None:
            return distance * factor
        if factor is not None:  # The logistic function.
            return 0.5 + 0.5 * namespace(distance).tanh((level - distance) * (factor / 2))
        return (distance < level).astype(distance.dtype)

    image = functools.reduce(operator.mul, map(plot, range(len(settings))))
    if whole:
        return image
    image = masked(image, down.all(axis=-2)[..., None, :, None], gap)
    return masked(image, across.all(axis=-2)[..., None, None, :], gap)


def _settings(vectors: Vectors, threshold: Any, by: str, norm: str, softness: Any) -> Any:
    """A plot's levels, None without a threshold, and its distances' factor, None for a hard one."""
    unit = vectors.unit[..., None, None, None]
    if threshold is None:
        return None, unit.astype(pixel_type())
    level = levels(vectors, norm, threshold, by)[..., None, None]
    factor = None if softness is None else (unit / softness).astype(pixel_type())
    return level.astype(pixel_type()), factor


def _product(
    plots: Sequence[tuple[Vectors, Threshold, str]], norm: str, softness: float, size: int | None
) -> Array:
    """Draws the product of plots, each given by its vectors, its threshold and that one's kind."""
    check_choice("norm", norm, NORMS)
    if namespace(softness) is np and not softness >= 0:
        raise ValueError(f"softness must be a distance of 0 or more, not {softness!r}.")
    smooth = bool(namespace(softness) is jnp or softness > 0)
    vectors, thresholds, kinds = zip(*plots, strict=True)
    if all(t is None for t in thresholds) and (smooth or set(kinds) != {"distance"}):
        raise ValueError("by and softness describe a threshold. Give one, such as threshold=0.1.")
    settings = [_settings(*plot, norm, softness if smooth else None) for plot in plots]
    rows, columns, _ = vectors[0]
    if len(plots) > 1:
        rows = columns = namespace(rows).concatenate([v.rows for v in vectors], axis=-2)
    listed = _is_list(thresholds[0])
    layers = len(thresholds[0]) if listed else 1
    images = draw(_pixels, norm, rows, columns, settings, layers=layers, size=size)
    return images if listed else images[..., 0, :, :]


def _is_list(option: Any) -> bool:
    return isinstance(option, list | tuple | range) or getattr(option, "ndim", 0) > 0


def _as_channels(x: Any, dimension: int, delay: int) -> Array:
    x = as_embeddable(x, dimension, delay)
    if x.ndim < 2 or x.shape[-2] == 0:
        raise ValueError(f"Expected (..., channel, time), but got shape {x.shape}.")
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
    softness: float = 0,
    scale: Scale | None = None,
) -> Array:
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
            the largest distance. A gradient treats the distance that these imply as fixed.
        softness: If not 0, the step becomes sigmoid((threshold - distance) / softness), which has
            a gradient.
        scale: A range to map onto [0, 1] first. By default distances are in the series' units.

    >>> recurrence_plot([0, 1, 3], dimension=1)
    array([[0., 1., 3.],
           [1., 0., 2.],
           [3., 2., 0.]], dtype=float32)
    """
    x = as_embeddable(x, dimension, delay)
    vectors = channel_vectors(x, x, dimension, delay, scale)
    return _product([(vectors, threshold, by)], norm, softness, size)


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
    softness: float = 0,
    scale: Scale | None = None,
) -> Array:
    """`recurrence_plot` from the vectors of `x`, in rows, to those of `y`, in columns.

    The two may differ in length. Their batch axes broadcast.

    >>> cross_recurrence_plot([0, 1], [0, 2, 5], dimension=1)
    array([[0., 2., 5.],
           [1., 1., 4.]], dtype=float32)
    """
    x, y = (as_embeddable(series, dimension, delay) for series in (x, y))
    batch = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    x, y = (namespace(x, y).broadcast_to(s, (*batch, s.shape[-1])) for s in (x, y))
    vectors = channel_vectors(x, y, dimension, delay, scale)
    return _product([(vectors, threshold, by)], norm, softness, size)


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
    softness: float = 0,
    scale: Scale | None = None,
) -> Array:
    """One `recurrence_plot` of `(..., channel, time)`, whose vectors hold every channel.

    Where the channels differ in unit, pass `scale=fit_scale(x)`.

    >>> multichannel_recurrence_plot([[0, 3], [0, 4]], dimension=1)
    array([[0., 5.],
           [5., 0.]], dtype=float32)
    """
    x = _as_channels(x, dimension, delay)
    vectors = delay_vectors(x, x, dimension, delay, scale)
    return _product([(vectors, threshold, by)], norm, softness, size)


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
    softness: float = 0,
    scale: Scale | None = None,
) -> Array:
    """The product of the `recurrence_plot` of each channel of `(..., channel, time)`.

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
    plots = zip(vectors, _for_channels(threshold, x), _for_channels(by, x), strict=True)
    return _product(list(plots), norm, softness, size)


def _for_channels(option: Any, x: Array) -> list[Any]:
    listed = _is_list(option)
    if listed and len(option) != x.shape[-2]:
        raise ValueError(f"Give one entry for each of the {x.shape[-2]} channels, not {option!r}.")
    return list(option) if listed else [option] * x.shape[-2]
