"""Weighted moving means: along time, and across the same phase of a cycle."""

from collections.abc import Sequence

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, in_chunks, namespace
from tsjax.imputers.default.window import shifted

_CELLS_PER_CHUNK = 1 << 15  # They fit a core's cache.
_CYCLE_PRIOR_WEIGHT = 0.1  # In readings.


def local_means(
    values: Float[Array, "... time"],
    weights: Float[Array, "... time"],
    *,
    levels: Sequence[int],
    prior: Float[Array, "... 1"] | float,
) -> list[Float[Array, "... time"]]:
    """Returns, for each of the rising `levels`, a weighted moving mean.

    The kernel is triangular, and reaches `2 ** level - 1` steps on each side. Each mean counts the
    next wider one as one more reading, so it is defined inside a long gap too. The widest does so
    with the whole series' mean, and that with `prior`.
    """
    xp = namespace(values)
    length = values.shape[-1]

    def moving_sums(sums: Float[Array, "row time"]) -> Float[Array, "row level time"]:
        kept = []
        for level in range(1, levels[-1] + 1):
            sums = _double_kernel(sums, 1 << (level - 1))
            if level in levels:
                kept.append(sums)
        return xp.stack(kept, axis=1)

    terms = xp.stack([values * weights, weights])
    local = in_chunks(moving_sums, _CELLS_PER_CHUNK // length, terms.reshape(-1, length))
    total, count = terms.sum(axis=-1, keepdims=True)
    mean = (total + prior) / (count + 1)
    means = []
    for index in reversed(range(len(levels))):
        total, count = local[:, index].reshape(terms.shape)
        mean = (total + mean) / (count + 1)
        means.append(mean)
    return means[::-1]


def cycle_mean(
    values: Float[Array, "... time"],
    weights: Float[Array, "... time"],
    period: float,
    *,
    prior: Float[Array, "... 1"] | float,
    level: int = 3,
) -> Float[Array, "... time"]:
    """Returns the weighted mean at each cell's phase over `2 ** level - 1` cycles on each side.

    Nearer cycles count for more, and the cell itself is left out. The mean over all cycles counts
    as one more reading, and is itself shrunk towards `prior`.
    """
    xp = namespace(values)
    length = values.shape[-1]
    starts = np.round(np.arange(0, length, period)).astype(int)
    steps = starts[None, :] + np.arange(int(period) + 1)[:, None]  # (phase, cycle)
    cycle = np.searchsorted(starts, np.arange(length), "right") - 1
    phase = np.arange(length) - starts[cycle]

    terms = xp.stack([values * weights, weights])
    by_phase = terms[..., np.minimum(steps, length - 1)] * (steps < length)
    total, count = by_phase.sum(axis=-1)[..., phase] - terms
    overall = (total + _CYCLE_PRIOR_WEIGHT * prior) / (count + _CYCLE_PRIOR_WEIGHT)
    for doubling in range(level):
        by_phase = _double_kernel(by_phase, 1 << doubling)
    total, count = by_phase[..., phase, cycle] - terms
    return (total + overall) / (xp.maximum(count, 0) + 1)


def _double_kernel(sums: Float[Array, "... time"], half_width: int) -> Float[Array, "... time"]:
    """Returns sums under a triangular kernel of twice the width of that which made `sums`."""
    if half_width >= sums.shape[-1]:
        return sums
    return sums + 0.5 * (shifted(sums, half_width) + shifted(sums, -half_width))
