"""Choosing the readings to hide as a check: copies of the real gaps, at other times."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.fill.plan import Plan
from tsjax.tables.table import strided_sample
from tsjax.tables.time.gaps import Gaps, ranges

_SHARE = 0.1  # Of a column's readings, in each round.
_LONGEST = 0.25  # Of its series' readings. To hide more would change what there is to learn from.
_FEWEST_READINGS = 8
_CELLS_FOR_ONE_ROUND = 500_000


class Round(NamedTuple):
    """Both are `(row, column)`."""

    hidden: np.ndarray
    scored: np.ndarray  # Others are hidden only to bring a series' end forward.


def fails_with_others(empty: np.ndarray) -> np.ndarray:
    """For each `(row, column)`, whether half of the row's other columns are empty."""
    others = empty.sum(axis=1, keepdims=True) - empty
    return np.asarray(2 * others >= max(empty.shape[1] - 1, 1))


def choose_rounds(
    plan: Plan, readings: np.ndarray, filled: dict[int, np.ndarray], usable: np.ndarray
) -> list[Round]:
    """`filled` has the rows that were filled in each column. Only `usable` rows are hidden."""
    rng = np.random.default_rng(plan.settings.seed)
    empty = np.asfortranarray(np.isnan(readings)[plan.rows])
    read = ~empty & usable[plan.rows, None]
    count = 1 if plan.settings.past_only or empty.size > _CELLS_FOR_ONE_ROUND else 3
    hidden, spacers = np.zeros((2, count, *empty.shape), bool)
    together, partners = fails_with_others(empty), _partners(empty)
    placed = np.zeros((2, empty.shape[1]))  # Copied cells, of gaps alone and of gaps together.
    for column in sorted(filled, key=lambda column: filled[column].sum()):
        before = np.concatenate([[0], np.cumsum(read[:, column])])
        gaps = plan.gaps(np.isnan(readings[:, column]))
        room = np.diff(before[plan.bounds])[gaps.series]
        fits = (gaps.stop - gaps.start <= _LONGEST * room) & (before[-1] >= _FEWEST_READINGS)
        chosen = fits & filled[column][plan.rows[gaps.start]]
        ends = chosen & gaps.at_end & (not plan.settings.past_only)
        _hide_ends(gaps.take(ends), room[ends], hidden[..., column], spacers[..., column])
        gaps = gaps.take(chosen & ~ends)
        sizes, joint = gaps.stop - gaps.start, together[(gaps.start + gaps.stop) // 2, column]
        for sort in np.unique(joint).astype(int):
            share = sizes[joint == sort].sum() / sizes.sum()
            budget = count * _SHARE * before[-1] * np.clip(share, 0.15, 1)
            if placed[sort, column] < 0.7 * budget:
                copies = _copies(rng, gaps.take(joint == sort), budget - placed[sort, column])
                size, starts = copies.stop - copies.start, _places(rng, copies, before, plan.bounds)
                turns = copies.each(np.arange(len(size)) % count)
                source, target = copies.places(), ranges(starts, size)
                for other in np.flatnonzero(partners[column]):
                    lost = empty[source, other]
                    hidden[turns[lost], target[lost], other] = True
                    placed[sort, other] += lost.sum()

    def by_row(cells: np.ndarray) -> np.ndarray:
        rows = np.zeros(readings.shape, bool)
        rows[plan.rows] = cells & read
        return rows

    rounds = [Round(by_row(h | s), by_row(h & ~s)) for h, s in zip(hidden, spacers, strict=True)]
    return [one for one in rounds if one.scored.any()]


def _partners(empty: np.ndarray) -> np.ndarray:
    """For each column, itself and those that tend to fail when it does."""
    empty = strided_sample(empty, 200_000).astype(np.float32)
    given = empty.T @ empty / np.maximum(empty.sum(axis=0), 1)[:, None]
    return (given > empty.mean(axis=0)[None] + 0.2) | np.eye(empty.shape[1], dtype=bool)


def _copies(rng: np.random.Generator, gaps: Gaps, cells: float) -> Gaps:
    """One gap of each length's class, then all in turn, until they hold about so many cells."""
    sizes = gaps.stop - gaps.start
    longest_first = np.argsort(-sizes)
    each = longest_first[np.unique(np.ceil(np.log2(sizes[longest_first]) / 2), True)[1]]
    turns = int(min(cells / sizes.sum() + 1, 5000 / len(sizes) + 1))
    order = np.concatenate([each, *(rng.permutation(len(sizes)) for _ in range(turns))])
    count = np.searchsorted(np.cumsum(sizes[order]), cells, "right")
    return gaps.take(order[: max(count, len(each))])


def _places(
    rng: np.random.Generator, gaps: Gaps, before: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """For each gap a start in its own series: of a few, the first with the most readings around."""
    sizes = (gaps.stop - gaps.start)[:, None]
    first, last = bounds[gaps.series, None] + 1, bounds[gaps.series + 1, None] - sizes - 1
    starts = rng.integers(first, np.maximum(last, first) + 1, (len(sizes), 6))
    around = before[np.minimum(starts + sizes + 1, len(before) - 1)] - before[starts - 1]
    enough = np.minimum(around, np.ceil(0.8 * (sizes + 2)))
    return starts[np.arange(len(starts)), enough.argmax(axis=1)]


def _hide_ends(gaps: Gaps, room: np.ndarray, hidden: np.ndarray, spacers: np.ndarray) -> None:
    """Each round ends the series earlier, by the length of the gap at that end."""
    for turn in range(len(hidden)):
        own = gaps.take((turn + 1) * (gaps.stop - gaps.start) <= _LONGEST * room)
        sizes = own.stop - own.start
        inwards = np.where(own.leading, sizes, -sizes)
        hidden[turn, ranges(own.start + (turn + 1) * inwards, sizes)] = True
        for nearer in range(turn):
            spacers[turn, ranges(own.start + (nearer + 1) * inwards, sizes)] = True
