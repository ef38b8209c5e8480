"""Random patterns of gaps to cut into training data. Each is True where a cell is hidden.

`tsjax.gaps` has the patterns for experiments. These run on the host, and can copy the real gaps.
"""

import dataclasses
import math

import numpy as np
lazy from jaxtyping import Bool, Int

from tsjax.imputers.default.window import Mask

type _Runs = Int[np.ndarray, " run"]


@dataclasses.dataclass(frozen=True)
class PatternSettings:
    """The mix of patterns in `any_pattern`. One uniform draw is compared with the first three."""

    scattered_below: float = 0.55
    lost_channels_below: float = 0.62
    runs_above: float = 0.9  # Any other draw gives one block.
    independent_channels: float = 0.7  # The chance that sensors fail alone, and not all together.
    min_scattered_share: float = 0.08
    run_share: float = 0.25
    # A block covers between these shares of the series.
    block_shares: tuple[float, float] = (0.05, 0.35)
    block_overhang: float = 0.12  # Puts about a tenth of the blocks at each end.


SETTINGS = PatternSettings()


def runs(
    rng: np.random.Generator, shape: tuple[int, ...], rate: float, longest: float
) -> Bool[np.ndarray, "... time"]:
    """Returns about `rate` of the cells, in runs whose lengths are log-uniform up to `longest`."""
    rows = math.prod(shape[:-1])
    length = shape[-1]
    longest = min(max(longest, 1), length)
    count = math.ceil(rate * rows * length * np.log(longest + 1) / longest)
    sizes = np.minimum(((longest + 1) ** rng.random(count)).astype(int), length)
    row = np.resize(rng.permutation(rows), count)
    return _mask_of_runs(shape, row, rng.integers(0, length - sizes + 1), sizes)


def any_pattern(
    rng: np.random.Generator, channels: int, length: int, max_share: float
) -> Bool[np.ndarray, "channel time"]:
    """Returns one of: scattered cells (up to `max_share`), lost channels, runs, or one block."""
    kind = rng.random()
    if kind < SETTINGS.scattered_below:
        draws = rng.random((channels, length))
        least = SETTINGS.min_scattered_share
        return draws < least + (max_share - least) * rng.random() ** 1.3
    if channels > 1 and kind < SETTINGS.lost_channels_below:
        lost = rng.permutation(channels) < rng.integers(1, channels // 2 + 1)
        return np.repeat(lost[:, None], length, axis=1)
    rows = channels if rng.random() < SETTINGS.independent_channels else 1
    if kind > SETTINGS.runs_above:
        hidden = runs(rng, (rows, length), SETTINGS.run_share, length / 6)
    else:
        hidden = _one_block(rng, rows, length)
    return np.broadcast_to(hidden, (channels, length))


def _one_block(rng: np.random.Generator, rows: int, length: int) -> Bool[np.ndarray, "row time"]:
    """Returns a mask with one run in each row, of a random length and at a random place."""
    size = np.ceil(length * rng.uniform(*SETTINGS.block_shares, (rows, 1)))
    place = rng.uniform(-SETTINGS.block_overhang, 1 + SETTINGS.block_overhang, (rows, 1))
    start = np.round((length - size) * place.clip(0, 1))
    return (np.arange(length) >= start) & (np.arange(length) < start + size)


def like_real_gaps(
    rng: np.random.Generator, real: Mask, shape: tuple[int, ...], rate: float, longest: int
) -> Mask:
    """Returns copies of the `real` gaps at random places, on about `rate` of each gappy channel.

    Gaps that began and ended together in several channels are one outage, and are copied together.
    A copy is cut to `longest` steps.
    """
    count, channels, length = shape
    series, channel, start, size = _runs_of_mask(real)
    key = (series * real.shape[-1] + start) * (real.shape[-1] + 1) + size
    keys, outage = np.unique(key, return_inverse=True)  # The outage of each gap.
    size = np.minimum(size, min(longest, length))

    # An outage is copied as many times as the channel in it that needs fewest, rounded at random.
    needed = rate * count * length / np.maximum(np.bincount(channel, size, channels), 1)
    copies = np.full(len(keys), np.inf)
    np.minimum.at(copies, outage, needed[channel])
    copies = (copies + rng.random(len(keys))).astype(int)
    new_series = rng.integers(count, size=copies.sum())
    new_place = rng.random(copies.sum())

    # For each new gap: the real gap that it copies, and which copy of an outage it belongs to.
    gap = np.repeat(np.arange(len(outage)), copies[outage])
    first_copy = np.cumsum(copies) - copies
    copy = first_copy[outage[gap]] + np.arange(len(gap)) - np.searchsorted(gap, gap)
    starts = (new_place[copy] * (length - size[gap] + 1)).astype(int)
    return _mask_of_runs(shape, new_series[copy] * channels + channel[gap], starts, size[gap])


def _runs_of_mask(mask: Mask) -> tuple[_Runs, _Runs, _Runs, _Runs]:
    """Returns the series, channel, start and size of each run of True."""
    series, channel, edge = np.nonzero(np.diff(mask, prepend=False, append=False))
    return series[::2], channel[::2], edge[::2], edge[1::2] - edge[::2]


def _mask_of_runs(
    shape: tuple[int, ...], rows: _Runs, starts: _Runs, sizes: _Runs
) -> Bool[np.ndarray, "... time"]:
    """Returns a mask that is True within the runs. `rows` index its flattened leading axes."""
    width = shape[-1] + 1
    total = math.prod(shape[:-1]) * width
    opened = np.bincount(rows * width + starts, minlength=total)
    closed = np.bincount(rows * width + starts + sizes, minlength=total)
    return (np.cumsum(opened - closed) > 0).reshape(*shape[:-1], width)[..., :-1]
