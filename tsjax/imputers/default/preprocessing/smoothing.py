"""Means over the readings near a cell: in time, and at the same point of a cycle."""

from collections.abc import Sequence

import numpy as np

from tsjax._arrays import Array, in_chunks, namespace
from tsjax.imputers.default.window import shifted

CELLS_AT_ONCE = 1 << 15  # They fit a core's cache.


def _widened(sums: Array, hop: int) -> Array:
    """Done for hops of 1, 2, 4 and so on, this gives sums with triangular weights."""
    if hop >= sums.shape[-1]:
        return sums
    return sums + 0.5 * (shifted(sums, hop) + shifted(sums, -hop))


def local_means(values: Array, weights: Array, levels: Sequence[int], prior: Array) -> list[Array]:
    """Weighted means within about `2 ** level` steps, for each of the rising `levels`.

    Where there are few weights a mean leans on the next wider one. The widest leans on that of the
    whole series, and that on `prior`.
    """
    xp, length = namespace(values), values.shape[-1]

    def spread(sums: Array) -> Array:
        kept = []
        for level in range(1, levels[-1] + 1):
            sums = _widened(sums, 1 << (level - 1))
            if level in levels:
                kept.append(sums)
        return xp.stack(kept, axis=1)

    sums = xp.stack([values * weights, weights])
    whole = sums.sum(axis=-1, keepdims=True)
    near = in_chunks(spread, CELLS_AT_ONCE // length, sums.reshape(-1, length))
    means = [(whole[0] + prior) / (whole[1] + 1)]
    for index in reversed(range(len(levels))):
        total, count = near[:, index].reshape(sums.shape)
        means.append((total + means[-1]) / (count + 1))
    return means[:0:-1]


def cycle_mean(values: Array, weights: Array, period: float, prior: Array, level: int = 3) -> Array:
    """The weighted mean at the same point of the other cycles, most of all `2 ** level` near."""
    xp, length = namespace(values), values.shape[-1]
    starts = np.round(np.arange(0, length, period)).astype(int)
    steps = starts[None, :] + np.arange(int(period) + 1)[:, None]  # (phase, cycle)
    cycle = np.searchsorted(starts, np.arange(length), "right") - 1
    phase = np.arange(length) - starts[cycle]

    own = xp.stack([values * weights, weights])
    folded = own[..., np.minimum(steps, length - 1)] * (steps < length)
    near = folded
    for step in range(level):
        near = _widened(near, 1 << step)
    whole = folded.sum(axis=-1)[..., phase] - own
    near = near[..., phase, cycle] - own
    wide = (whole[0] + 0.1 * prior) / (whole[1] + 0.1)
    return (near[0] + wide) / (xp.maximum(near[1], 0) + 1)
