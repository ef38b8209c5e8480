"""Min-max scaling that ignores gaps and can be reused and undone."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, namespace
from tsjax.errors import InputError

from .checks import as_floats, is_ragged
from .dispatch import transform
from .ops import extremes, gap_safe

Span = tuple[float, float]


class Scale(NamedTuple):
    """The values that scaling sends to the two ends of a span.

    Each is a number, or an array that broadcasts against the series, such as `(series, 1)`.
    """

    low: Array
    high: Array


def fit_scale(x: Any, *, axis: int | tuple[int, ...] | None = -1) -> Scale:
    """Returns the range of the observed values; NaN where there are none.

    Args:
        x: Series with time last.
        axis: The axes that share a range: -1 gives each series its own, None gives one to the
            whole data set, and `(0, -1)` one to each channel of `(series, channel, time)`.

    >>> fit_scale([[60, 70, 80], [120, np.nan, 160]], axis=None)
    Scale(low=np.float64(60.0), high=np.float64(160.0))
    """
    if is_ragged(x):
        ends = [fit_scale(series) for series in x]
        x = namespace(ends).stack([namespace(end).concatenate(end, axis=-1) for end in ends])
    return Scale(*extremes(as_floats(x), axis))


def broadcast_scale(scale: Any, x: Float[Array, "... time"]) -> Scale:
    """Returns `scale`, or by default each series' range, as two arrays of shape `(..., 1)`."""
    if scale is None:
        return Scale(*extremes(x, -1))
    xp, shape = namespace(x, scale), (*x.shape[:-1], 1)
    try:
        low, high = (xp.asarray(end, dtype=float) for end in scale)
        spare = [tuple(range(max(end.ndim - x.ndim, 0))) for end in (low, high)]
        low = xp.broadcast_to(low.squeeze(spare[0]), shape)
        high = xp.broadcast_to(high.squeeze(spare[1]), shape)
    except TypeError, ValueError:
        raise InputError(
            f"The scale must be a pair (low, high) that broadcasts to {shape}. "
            "To reuse one range on other series, take it from fit_scale(x, axis=None)."
        ) from None
    if xp is np and (low > high).any():
        raise InputError("The scale's low is above its high. Swap them.")
    return Scale(low, high)


def width(scale: Scale) -> Float[Array, "... 1"]:
    """Returns `high - low`, or 1 for a constant series, which is then only shifted."""
    return (scale.high - scale.low) + (scale.high == scale.low)


@transform
def rescale(x: Any, *, scale: Scale | None = None, span: Span = (0, 1)) -> Float[Array, "... time"]:
    """Maps `scale`, by default each series' own range, linearly onto `span`, without clipping.

    A constant series lands on the lower end, and gaps stay gaps.

    >>> rescale([10, np.nan, 20, 50])
    array([0.  ,  nan, 0.25, 1.  ])
    """
    x = as_floats(x)

    def forward(x: Array, low: Array, high: Array) -> Array:
        return span[0] + (x - low) / width(Scale(low, high)) * (span[1] - span[0])

    return gap_safe(forward, x, *broadcast_scale(scale, x))


@transform
def unscale(x: Any, scale: Scale, *, span: Span = (0, 1)) -> Float[Array, "... time"]:
    """Undoes `rescale`: maps `span` back onto `scale`.

    >>> unscale([0, 0.25, 1], Scale(10, 50))
    array([10., 20., 50.])
    """
    x = as_floats(x)

    def back(x: Array, low: Array, high: Array) -> Array:
        return low + (x - span[0]) / (span[1] - span[0]) * width(Scale(low, high))

    return gap_safe(back, x, *broadcast_scale(scale, x))
