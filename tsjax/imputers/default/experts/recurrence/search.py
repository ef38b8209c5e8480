"""Approximate nearest neighbours of windows, by weighted squared distance.

The distances from one window to all candidates are a row of their cross-recurrence plot. For a
window z with weights w, the distance to a candidate c is sum w c^2 - 2 sum w z c plus a constant,
so one matrix product gives many of them.
"""

import numpy as np
lazy from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, argsmallest, namespace, pick

from .settings import SETTINGS, Matching

# For each block of candidates, their squares and then their values.
type Index = list[Float[Array, "segment 2*step candidate"]]

_EXCLUDED_DISTANCE = np.float32(1e8)


def build_index(candidates: Float[Array, "candidate time"], matching: Matching) -> Index:
    """Returns the candidates in the layout that `nearest` takes. They must fill whole blocks."""
    xp = namespace(candidates)
    index = []
    for start in range(0, len(candidates), SETTINGS.block_size):
        block = _segments(candidates[start : start + SETTINGS.block_size], matching).swapaxes(1, 2)
        index.append(xp.concatenate([block**2, block], axis=1))
    return index


def nearest(
    index: Index,
    windows: Float[Array, "window time"],
    *,
    weights: Float[Array, "window time"],
    excluded: Bool[Array, "window candidate"] | None,
    matching: Matching,
) -> Int[Array, "window neighbour"]:
    """Returns the candidates that are nearly the nearest, an equal number for each segment.

    A segment's distance is its own weighted sum of squares, plus a share of the other segments'.
    The candidates at the same place in every block compete, and the nearest of the winners are
    returned. That is far quicker than an exact selection.
    """
    xp = namespace(windows)
    block_size = SETTINGS.block_size
    segments = index[0].shape[0]
    steps = index[0].shape[1] // 2
    apart = np.abs(np.subtract.outer(np.arange(segments), np.arange(segments)))
    mixing = (SETTINGS.segment_decay**apart + SETTINGS.segment_floor).astype(np.float32)

    def mix_segments(sums: Array) -> Array:
        return (mixing @ sums.reshape(segments, -1)).reshape(sums.shape)

    weighted = _segments(weights * windows, matching)
    weights = _segments(weights, matching)
    factors = xp.concatenate([weights, -2 * weighted], axis=2)
    total_weight = mix_segments(weights.sum(axis=2, keepdims=True))
    window_sum = mix_segments(weighted.sum(axis=2, keepdims=True))

    best_distance = xp.full((segments, len(windows), block_size), np.inf, np.float32)
    best_block = xp.zeros(best_distance.shape, np.uint8)
    for number, block in enumerate(index):
        distance = mix_segments(factors @ block)
        if matching.level_invariance:  # Take off the part that the difference in means explains.
            difference = mix_segments(weights @ block[:, steps:]) - window_sum
            distance -= difference**2 * (matching.level_invariance / total_weight)
        if excluded is not None:
            start = number * block_size
            distance += _EXCLUDED_DISTANCE * excluded[:, start : start + block_size]
        # The blocks' numbers rise, so this maximum acts as a `where`, and is quicker.
        best_block = xp.maximum(best_block, (distance < best_distance) * np.uint8(number))
        best_distance = xp.minimum(best_distance, distance)

    places = argsmallest(best_distance, matching.neighbours // segments)
    found = pick(best_block, places).astype(int) * block_size + places
    return found.swapaxes(0, 1).reshape(len(windows), -1)


def _segments(
    windows: Float[Array, "window time"], matching: Matching
) -> Float[Array, "segment window step"]:
    """Returns the windows cut into nearly equal segments. The shorter ones are padded with 0."""
    width = windows.shape[-1]
    count = min(matching.segments, width // SETTINGS.steps_per_segment + 1)
    edges = np.linspace(0, width, count + 1).round().astype(int)
    steps = edges[:-1, None] + np.arange(np.diff(edges).max())
    inside = steps < edges[1:, None]
    return (windows[:, np.minimum(steps, width - 1)] * inside).swapaxes(0, 1)
