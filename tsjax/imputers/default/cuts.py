"""Cutting gaps into training series, so that the imputer can learn from its own errors."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default.tape import Tape


class Cuts(NamedTuple):
    """Pieces of a tape with more cells hidden."""

    tape: Tape
    truth: np.ndarray  # (channel, step), the hidden values and NaN elsewhere
    origins: np.ndarray  # (step,), where each step came from


def runs(rng: np.random.Generator, length: int, rate: float, longest: float) -> np.ndarray:
    """Hides about `rate` of a series in runs whose lengths are log-uniform up to `longest`."""
    sizes = ((longest + 1) ** rng.random(length)).astype(int)
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), rate * length) + 1]
    starts = rng.integers(0, length - sizes + 1)
    edges = np.bincount(starts, minlength=length + 1) - np.bincount(
        starts + sizes, minlength=length + 1
    )
    return np.cumsum(edges[:-1]) > 0


def _any_pattern(rng: np.random.Generator, channels: int, length: int) -> np.ndarray:
    """Scattered cells, a block, an end, several runs or lost channels, at a random rate."""
    kind = rng.random()
    if kind < 0.55:
        return rng.random((channels, length)) < 0.08 + 0.77 * rng.random() ** 1.3
    if channels > 1 and kind < 0.65:
        lost = rng.permutation(channels) < rng.integers(1, channels // 2 + 1)
        return np.repeat(lost[:, None], length, axis=1)
    rows = channels if rng.random() < 0.7 else 1  # Sensors fail alone, or all together.
    if kind > 0.9:
        hidden = np.stack([runs(rng, length, 0.25, length / 6) for _ in range(rows)])
    else:
        size = np.ceil(length * rng.uniform(0.05, 0.35, (rows, 1)))
        start = np.round((length - size) * rng.uniform(-0.12, 1.12, (rows, 1)).clip(0, 1))
        hidden = (np.arange(length) >= start) & (np.arange(length) < start + size)
    return np.broadcast_to(hidden, (channels, length))


def _like(
    rng: np.random.Generator, gaps: np.ndarray, gappy_steps: np.ndarray, length: int
) -> np.ndarray:
    """Lays stretches of the real gaps over a piece, until a seventh of its channels' cells go."""
    hidden = np.zeros((len(gaps), length), bool)
    for _ in range(40):
        around = rng.choice(gappy_steps) - rng.integers(length) + np.arange(length)
        hidden |= gaps.take(around, axis=1, mode="wrap")
        if hidden[hidden.any(axis=1)].mean() > 0.14:
            break
    return hidden


def cut(
    rng: np.random.Generator, tape: Tape, *, cells: int, longest: int, like_real_gaps: bool
) -> Cuts:
    """Copies about `cells` cells, in pieces of at most `longest` steps, and hides some of each.

    The cuts are of all kinds, unless `like_real_gaps` has most of them copy the tape's own.
    """
    channels = len(tape.values)
    starts = tape.starts(longest, max(longest // 8, 1))
    sizes = np.minimum(tape.extent(starts)[1] - starts, longest)
    count = int(np.clip(cells / channels / sizes.mean(), 8, 6000))
    real_gaps = np.isnan(tape.values) & ~tape.absent
    gappy_steps = np.flatnonzero(real_gaps.any(axis=0))
    pieces, masks = [], []
    for piece in np.resize(rng.permutation(len(starts)), count):
        size = sizes[piece]
        pieces.append(np.arange(size) + starts[piece])
        if not like_real_gaps:
            masks.append(_any_pattern(rng, channels, size))
        elif gappy_steps.size and rng.random() < 0.8:
            masks.append(_like(rng, real_gaps, gappy_steps, size))
        else:
            masks.append(
                np.stack([runs(rng, size, 0.14, min(size / 6, 64)) for _ in range(channels)])
            )
    hidden, bounds, _ = Tape.join(masks)
    origins = np.concatenate(pieces)
    values = tape.values[:, origins]
    return Cuts(
        Tape(np.where(hidden, np.nan, values), bounds), np.where(hidden, values, np.nan), origins
    )


def check_cells(rng: np.random.Generator, tape: Tape) -> np.ndarray:
    """Observed cells to hide as a check: about 6% of each gappy channel, in gaps like its own."""
    observed = ~np.isnan(tape.values)
    gaps = ~observed & ~tape.absent
    hidden = np.zeros_like(gaps)
    size = gaps.shape[1]
    # Whole rows move together, so channels that fail together are checked together.
    edges = np.flatnonzero(np.diff(gaps.any(axis=0), prepend=False, append=False)).reshape(-1, 2)
    wanted = np.minimum(0.06 * observed.sum(axis=1), 30_000)
    counts = np.zeros(len(gaps))
    for first, end in edges[rng.integers(len(edges), size=4000)] if len(edges) else ():
        length = min(end - first, max(size // 25, 1))
        source, target = rng.integers(first, end - length + 1), rng.integers(size - length + 1)
        place = slice(target, target + length)
        fresh = gaps[:, source : source + length] & observed[:, place] & ~hidden[:, place]
        fresh &= (counts < wanted)[:, None]
        hidden[:, place] |= fresh
        counts += fresh.sum(axis=1)
        if (counts >= wanted)[gaps.any(axis=1)].all():
            break
    return hidden & (observed.sum(axis=1) > 4)[:, None]
