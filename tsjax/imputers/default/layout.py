"""Choices made from the data before any fitting: windows, channel groups and folds."""

from typing import Any

import numpy as np

from tsjax.imputers.default.tape import Tape

SHORT = 32
LONGEST_ALIGNED = 512
MOST_CELLS = 1024  # In one window of one group of channels; a fit costs their cube.


def can_align(tape: Tape) -> bool:
    """Whether whole series can be the windows, so that each time keeps its own statistics."""
    count, length = len(tape.lengths), tape.lengths.max()
    if count < 3 or not tape.lengths.min() == length <= LONGEST_ALIGNED:
        return False
    # A stretch that no series observed can only be learned from other times.
    unseen = np.isnan(tape.values).reshape(-1, count, length).all(axis=1)
    return length < 16 or unseen.mean() < 0.02


def periods(tape: Tape) -> tuple[int, ...]:
    """The strongest cycle of a tape with no gaps, and the strongest that is a multiple of it."""
    longest = tape.lengths.argmax()
    changes = np.diff(tape.values[:, tape.bounds[longest] : tape.bounds[longest + 1]][:, : 1 << 18])
    size = changes.shape[1]
    if size < 24:
        return ()
    # Changes have no trend to leak into the spectrum. Padding places a peak between bins.
    power: Any = (
        sum(np.abs(np.fft.rfft(row - row.mean(), 4 * size)) ** 2 for row in changes) + 1e-12
    )
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    peaks = np.append(peaks[peaks >= 4 * 3], len(power) - 1)  # A cycle must occur three times.
    strength = power[peaks] / np.sin(np.pi * peaks / (4 * size)) ** 2
    cycles = []
    for peak in peaks[np.argsort(-strength)[:1000]]:
        around = power[max(peak - peak // 4 - 24, 1) : peak + peak // 4 + 24]
        if power[peak] > 2.5 * np.log(size) * np.median(around):
            cycles.append(4 * size / peak)
    if not cycles:
        return ()
    base, ratios = round(cycles[0]), np.array(cycles) / cycles[0]
    whole = (np.abs(ratios - ratios.round()) < 0.02 * ratios) & (ratios > 1.5) & (ratios < 7.5)
    return (base, *(base * round(ratio) for ratio in ratios[whole][:1]))


def window_lengths(tape: Tape, cycles: tuple[int, ...], window: int | None) -> list[int]:
    """A long window and, if there is room, a short one. None at all for very little data."""
    total, short = int(tape.bounds[-1]), SHORT
    if tape.aligned:
        long = int(tape.lengths[0])
    else:
        roomy = MOST_CELLS // min(len(tape.values), 8)
        wished = max([3 * cycle for cycle in cycles if 2 * cycle <= roomy], default=256)
        typical = np.median(np.repeat(tape.lengths, tape.lengths))
        long = int(min(window or max(wished, roomy // 4, 96), roomy, typical))
        # A lone channel this short gains nothing from a second window; several share it.
        short = min(SHORT, total // 8) if total >= 8 * SHORT or len(tape.values) > 1 else long
    if long < 3 or total < 24:
        return []
    return [long, short] if long >= 1.5 * short else [long]


def has_gram(tape: Tape, length: int) -> bool:
    """Whether the tape has enough windows of this length for their Gram matrix to tell much."""
    return tape.aligned or tape.bounds[-1] >= 4 * length


def relatedness(tape: Tape) -> np.ndarray:
    """How alike each two channels are, in their values and in their changes."""

    def correlations(rows: np.ndarray) -> np.ndarray:
        unit = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
        return np.abs(unit @ unit.T)

    return correlations(tape.values) + correlations(np.diff(tape.values, axis=1))


def groups(alike: np.ndarray, length: int) -> list[np.ndarray]:
    """Splits the channels into the fewest groups that fit a window, keeping like with like."""
    count = -(-len(alike) // np.clip(MOST_CELLS // length, 1, 16))
    free, found = np.ones(len(alike), bool), []
    for size in map(len, np.array_split(free, count)):
        members: list[int] = []
        for _ in range(size):
            pull = alike[members].max(axis=0) if members else alike[free].sum(axis=0)
            members.append(int(np.where(free, pull, -1).argmax()))
            free[members[-1]] = False
        found.append(np.sort(members))
    return found


def blocks(rng: np.random.Generator, tape: Tape, length: int) -> np.ndarray:
    """Numbers each step's block, in random order. Blocks are whole series or long stretches."""
    total = int(tape.bounds[-1])
    size = min(max(total // 20, 3 * length), total // 5)
    counts = np.ones_like(tape.lengths) if tape.aligned else np.maximum(tape.lengths // size, 1)
    series = np.repeat(np.arange(len(counts)), tape.lengths)
    within = (np.arange(total) - tape.bounds[series]) * counts[series] // tape.lengths[series]
    return rng.permutation(counts.sum())[(np.cumsum(counts) - counts)[series] + within]


def folds(blocks: np.ndarray) -> np.ndarray:
    """Each step's fold. Few blocks get more folds, since losing a fifth of them would tell."""
    return blocks % (10 if 20 < blocks.max() < 120 else 5)
