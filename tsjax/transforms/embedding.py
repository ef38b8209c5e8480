"""Delay embedding."""

from typing import Any

from jaxtyping import Float

from tsjax._arrays import Array, namespace

from .checks import as_series, check_counts
from .dispatch import transform


def as_embeddable(x: Any, dimension: int, delay: int) -> Float[Array, "... time"]:
    """Returns `as_series`, for series that must hold a delay vector."""
    check_counts(dimension=dimension, delay=delay)
    return as_series(
        x,
        needed=max((dimension - 1) * delay + 1, 2),
        purpose=f"dimension {dimension} with delay {delay}",
        remedy="Lower the dimension or the delay." if dimension > 1 else "",
    )


def embedded(
    x: Float[Array, "... time"], dimension: int, delay: int
) -> Float[Array, "... dimension vector"]:
    """Returns `delay_embed` of a checked array."""
    count = x.shape[-1] - (dimension - 1) * delay
    shifts = [x[..., None, k * delay : k * delay + count] for k in range(dimension)]
    return namespace(x).concatenate(shifts, axis=-2)


@transform
def delay_embed(
    x: Any, *, dimension: int = 3, delay: int = 10
) -> Float[Array, "... dimension vector"]:
    """Returns the delay vectors (x[t], x[t + delay], ...) as columns: `(..., dimension, vector)`.

    >>> delay_embed([0, 1, 2, 3, 4], dimension=2, delay=2)
    array([[0., 1., 2.],
           [2., 3., 4.]])
    """
    return embedded(as_embeddable(x, dimension, delay), dimension, delay)
