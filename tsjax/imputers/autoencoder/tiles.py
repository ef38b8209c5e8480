"""Tiles along the diagonal of an image, as the times that each covers.

Times may lie before the start or after the end of the series, so that the ends are mid-tile too.
"""

import numpy as np


def strides(hidden: np.ndarray, width: int) -> np.ndarray:
    """For each series, the least stride at which a tile spans twice its longest gap."""
    time = np.arange(hidden.shape[-1])
    longest = (time - np.maximum.accumulate(np.where(hidden, -1, time), axis=-1)).max(axis=-1)
    return np.maximum(-(-2 * longest // width), 1)


def covering(length: int, width: int, stride: int) -> np.ndarray:
    """`(tile, width)` times: half-overlapping tiles in each of `stride` interleaved series."""
    points, hop = -(-length // stride), width // 2
    count = -(-points // hop)
    starts = hop * np.arange(count) + (points - width - hop * (count - 1)) // 2
    times = stride * (starts[:, None] + np.arange(width))
    return (times + np.arange(stride)[:, None, None]).reshape(-1, width)


def sampled(
    random: np.random.Generator, hidden: np.ndarray, width: int, stride: np.ndarray
) -> np.ndarray:
    """`(series, tile, width)` times: tiles that each hold a random hidden cell near the middle."""
    series, length = hidden.shape
    shape = (series, -(-length // width))
    ranks = (random.random(shape) * hidden.sum(axis=1, keepdims=True)).astype(int)
    cells = np.take_along_axis(np.argsort(~hidden, axis=1, kind="stable"), ranks, axis=1)
    places = random.integers(width // 4, width - width // 4, shape)
    return cells[..., None] + stride[:, None, None] * (np.arange(width) - places[..., None])


def cut(series: np.ndarray, times: np.ndarray, outside: bool | None = None) -> np.ndarray:
    """`(series * tile, width)` values. Beyond the ends lies `outside`, or else the end's value."""
    inside = np.clip(times, 0, series.shape[1] - 1)
    values = series[np.arange(len(series))[:, None, None], inside]
    values = values if outside is None else np.where(inside == times, values, outside)
    return values.reshape(-1, times.shape[-1])


def stitch(tiles: np.ndarray, times: np.ndarray, length: int) -> np.ndarray:
    """Undoes `cut` for a `covering`: a mean over tiles that trusts their middles most."""
    inside = (times >= 0) & (times < length)
    weights = np.broadcast_to(np.hanning(times.shape[1] + 2)[1:-1], times.shape)[inside]
    values = tiles.reshape(-1, *times.shape)[:, inside] * weights
    total = np.zeros((length, len(values)))
    np.add.at(total, times[inside], values.T)
    return total.T / np.bincount(times[inside], weights)
