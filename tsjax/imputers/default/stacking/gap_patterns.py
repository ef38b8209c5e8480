"""Patterns of gaps to cut into data: of any usual kind, or like the real ones."""

import numpy as np


def _covered(
    shape: tuple[int, ...], rows: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """True within runs, which are given by their row of the flattened leading axes."""
    width = shape[-1] + 1
    total = int(np.prod(shape[:-1])) * width
    opened = np.bincount(rows * width + starts, minlength=total)
    closed = np.bincount(rows * width + starts + sizes, minlength=total)
    return (np.cumsum(opened - closed) > 0).reshape(*shape[:-1], width)[..., :-1]


def runs(
    rng: np.random.Generator, shape: tuple[int, ...], rate: float, longest: float
) -> np.ndarray:
    """About `rate` of the cells, in runs whose lengths are log-uniform up to `longest`."""
    rows, length = int(np.prod(shape[:-1])), shape[-1]
    longest = min(max(longest, 1), length)
    count = int(np.ceil(rate * rows * length * np.log(longest + 1) / longest))
    sizes = np.minimum(((longest + 1) ** rng.random(count)).astype(int), length)
    which = np.resize(rng.permutation(rows), count)
    return _covered(shape, which, rng.integers(0, length - sizes + 1), sizes)


def any_pattern(rng: np.random.Generator, channels: int, length: int, most: float) -> np.ndarray:
    """Scattered cells (at most the share `most`), a block, an end, runs or lost channels."""
    kind = rng.random()
    if kind < 0.55:
        return rng.random((channels, length)) < 0.08 + (most - 0.08) * rng.random() ** 1.3
    if channels > 1 and kind < 0.62:
        lost = rng.permutation(channels) < rng.integers(1, channels // 2 + 1)
        return np.repeat(lost[:, None], length, axis=1)
    rows = channels if rng.random() < 0.7 else 1  # Sensors fail alone, or all together.
    if kind > 0.9:
        hidden = runs(rng, (rows, length), 0.25, length / 6)
    else:
        size = np.ceil(length * rng.uniform(0.05, 0.35, (rows, 1)))
        start = np.round((length - size) * rng.uniform(-0.12, 1.12, (rows, 1)).clip(0, 1))
        hidden = (np.arange(length) >= start) & (np.arange(length) < start + size)
    return np.broadcast_to(hidden, (channels, length))


def like_real_gaps(
    rng: np.random.Generator, real: np.ndarray, shape: tuple[int, ...], rate: float, longest: int
) -> np.ndarray:
    """Copies of the `real` gaps at random places, on about `rate` of each channel that has any.

    Channels that failed together fail together.
    """
    count, channels, length = shape
    edges = np.diff(real, prepend=False, append=False)
    series, channel, start = (axis[::2] for axis in np.nonzero(edges))
    size = np.nonzero(edges)[2][1::2] - start
    events, event = np.unique(
        (series * real.shape[-1] + start) * (real.shape[-1] + 1) + size, return_inverse=True
    )
    size = np.minimum(size, min(longest, length))
    times = rate * count * length / np.maximum(np.bincount(channel, size, channels), 1)
    repeats = np.full(len(events), np.inf)
    np.minimum.at(repeats, event, times[channel])
    repeats = (repeats + rng.random(len(events))).astype(int)

    gap = np.repeat(np.arange(len(event)), repeats[event])
    nth = np.arange(len(gap)) - np.searchsorted(gap, gap)
    copy = (np.cumsum(repeats) - repeats)[event[gap]] + nth
    target, place = rng.integers(count, size=repeats.sum()), rng.random(repeats.sum())
    starts = (place[copy] * (length - size[gap] + 1)).astype(int)
    return _covered(shape, target[copy] * channels + channel[gap], starts, size[gap])
