"""Choosing the readings to hide: copies of the real gaps, at other times.

A gap is *shared* if most other columns are empty too, as when a logger fails and not one sensor.
Shared gaps are harder to fill, so both sorts are copied in their real proportions.
"""

from typing import NamedTuple

import numpy as np

from tsjax.tables.plan import Plan
from tsjax.tables.table import strided_sample
from tsjax.tables.time.gaps import Gaps, ranges

_FOLDS = 3
_MAX_CELLS_FOR_FOLDS = 500_000  # On a larger table, one fold tests enough cells.
_HIDDEN_SHARE = 0.1  # Each fold hides this share of a column's readings.
# A gap over this share of its series' readings is not copied: too little would be left.
_MAX_GAP_SHARE = 0.25
_MIN_READINGS = 8  # A column with fewer is not tested.
_MIN_SORT_SHARE = 0.15  # Shared and unshared gaps each get at least this share of the hidden cells.
_ENOUGH_COPIED = 0.7  # A column that has this share of the copies it wants gets no more.
_MAX_COPIES = 5000  # One sort of gap in one column is copied about so many times at most.
_CANDIDATE_STARTS = 6  # The random places that are tried for each copy.


class Fold(NamedTuple):
    """The readings that are hidden together, as `(row, column)` masks."""

    hidden: np.ndarray
    scored: np.ndarray  # Any others are hidden only to make a series end earlier.


def is_shared_gap(empty: np.ndarray) -> np.ndarray:
    """Returns for each `(row, column)` whether half or more of the other columns are empty."""
    others_empty = empty.sum(axis=1, keepdims=True) - empty
    return np.asarray(2 * others_empty >= max(empty.shape[1] - 1, 1))


def length_class(lengths: np.ndarray) -> np.ndarray:
    """Returns 0 for gaps of one row, 1 for those of up to 4, 2 for up to 16, and so on."""
    return np.ceil(np.log2(lengths) / 2).astype(int)


def choose_folds(
    plan: Plan, readings: np.ndarray, to_fill: dict[int, np.ndarray], usable: np.ndarray
) -> list[Fold]:
    """Returns the folds that have anything to score.

    Args:
        plan: The table.
        readings: Its `(row, column)` readings.
        to_fill: For each column to test, a mask of the rows whose gaps are to be copied.
        usable: A mask of the rows that may be hidden.
    """
    hider = _Hider(plan, readings, usable)
    for column in sorted(to_fill, key=lambda column: to_fill[column].sum()):
        hider.copy_gaps(column, plan.gaps(np.isnan(readings[:, column])), to_fill[column])
    return [fold for fold in hider.folds() if fold.scored.any()]


class _Hider:
    """Builds the folds, one column at a time. Its rows are in the order of `plan.rows`."""

    def __init__(self, plan: Plan, readings: np.ndarray, usable: np.ndarray) -> None:
        self._plan = plan
        self._rng = np.random.default_rng(plan.settings.seed)
        self._empty = np.asfortranarray(np.isnan(readings)[plan.rows])
        self._may_hide = ~self._empty & usable[plan.rows, None]
        self._shared = is_shared_gap(self._empty)
        self._partners = _fail_together(self._empty)
        one_fold = plan.settings.past_only or self._empty.size > _MAX_CELLS_FOR_FOLDS
        self._fold_count = 1 if one_fold else _FOLDS
        self._scored, self._unscored = np.zeros((2, self._fold_count, *self._empty.shape), bool)
        # The cells copied so far: row 0 for unshared gaps, and row 1 for shared ones.
        self._copied_cells = np.zeros((2, readings.shape[1]))

    def copy_gaps(self, column: int, gaps: Gaps, to_fill: np.ndarray) -> None:
        """Hides copies of those of a column's gaps that are to be filled and are short enough."""
        plan = self._plan
        readings_before = np.concatenate([[0], np.cumsum(self._may_hide[:, column])])
        if readings_before[-1] < _MIN_READINGS:
            return
        max_size = _MAX_GAP_SHARE * np.diff(readings_before[plan.series_starts])[gaps.series]
        chosen = (gaps.stop - gaps.start <= max_size) & to_fill[plan.rows[gaps.start]]
        at_end = chosen & gaps.at_end & (not plan.settings.past_only)
        self._hide_ends(column, gaps.take(at_end), max_size[at_end])

        gaps = gaps.take(chosen & ~at_end)
        sizes = gaps.stop - gaps.start
        shared = self._shared[(gaps.start + gaps.stop) // 2, column]
        for sort in np.unique(shared).astype(int):
            share = np.clip(sizes[shared == sort].sum() / sizes.sum(), _MIN_SORT_SHARE, 1)
            wanted = self._fold_count * _HIDDEN_SHARE * readings_before[-1] * share
            copied = self._copied_cells[sort, column]  # Along with the gaps of earlier columns.
            if copied < _ENOUGH_COPIED * wanted:
                copies = _sample_gaps(self._rng, gaps.take(shared == sort), wanted - copied)
                starts = _choose_starts(self._rng, copies, readings_before, plan.series_starts)
                self._hide_copies(column, copies, starts, sort)

    def folds(self) -> list[Fold]:
        """Returns the folds, in the table's order of rows."""
        return [
            Fold(self._in_table(scored | unscored), self._in_table(scored & ~unscored))
            for scored, unscored in zip(self._scored, self._unscored, strict=True)
        ]

    def _in_table(self, mask: np.ndarray) -> np.ndarray:
        """Returns the readings that a mask covers, in the table's order of rows."""
        in_table = np.zeros((self._plan.row_count, mask.shape[1]), bool)
        in_table[self._plan.rows] = mask & self._may_hide
        return in_table

    def _hide_copies(self, column: int, gaps: Gaps, starts: np.ndarray, sort: int) -> None:
        """Repeats each gap from a new start, with the gaps that its partner columns had then.

        `sort` is 1 if the gaps are shared, and 0 if not.
        """
        sizes = gaps.stop - gaps.start
        folds = gaps.each(np.arange(len(sizes)) % self._fold_count)
        source = gaps.places()
        target = ranges(starts, sizes)
        for partner in np.flatnonzero(self._partners[column]):
            empty = self._empty[source, partner]
            self._scored[folds[empty], target[empty], partner] = True
            self._copied_cells[sort, partner] += empty.sum()

    def _hide_ends(self, column: int, gaps: Gaps, max_size: np.ndarray) -> None:
        """Copies the gaps at the ends of series. Each fold cuts off one more gap's length."""
        for fold in range(self._fold_count):
            fitting = gaps.take((fold + 1) * (gaps.stop - gaps.start) <= max_size)
            sizes = fitting.stop - fitting.start
            inwards = np.where(fitting.leading, sizes, -sizes)
            self._scored[fold, ranges(fitting.start + (fold + 1) * inwards, sizes), column] = True
            for shift in range(1, fold + 1):
                self._unscored[fold, ranges(fitting.start + shift * inwards, sizes), column] = True


def _fail_together(empty: np.ndarray) -> np.ndarray:
    """Returns at `[a, b]` whether b is a, or is empty far more often than usual when a is."""
    empty = strided_sample(empty, 200_000).astype(np.float32)
    conditional = empty.T @ empty / np.maximum(empty.sum(axis=0), 1)[:, None]
    return (conditional > empty.mean(axis=0)[None] + 0.2) | np.eye(empty.shape[1], dtype=bool)


def _sample_gaps(rng: np.random.Generator, gaps: Gaps, cells: float) -> Gaps:
    """Returns the longest gap of each length class, then random ones up to about so many cells."""
    sizes = gaps.stop - gaps.start
    longest_first = np.argsort(-sizes)
    one_of_each = longest_first[np.unique(length_class(sizes[longest_first]), return_index=True)[1]]
    passes = int(min(cells / sizes.sum() + 1, _MAX_COPIES / len(sizes) + 1))
    order = np.concatenate([one_of_each, *(rng.permutation(len(sizes)) for _ in range(passes))])
    count = np.searchsorted(np.cumsum(sizes[order]), cells, "right")
    return gaps.take(order[: max(count, len(one_of_each))])


def _choose_starts(
    rng: np.random.Generator, gaps: Gaps, readings_before: np.ndarray, series_starts: np.ndarray
) -> np.ndarray:
    """Returns a random start for each gap's copy, in its own series.

    Of a few candidates it is the first where 80% of the rows have readings, or else the fullest.
    """
    sizes = (gaps.stop - gaps.start)[:, None]
    first = series_starts[gaps.series, None] + 1
    last = series_starts[gaps.series + 1, None] - sizes - 1
    starts = rng.integers(first, np.maximum(last, first) + 1, (len(sizes), _CANDIDATE_STARTS))
    stops = np.minimum(starts + sizes + 1, len(readings_before) - 1)
    readings = readings_before[stops] - readings_before[starts - 1]  # With a row on each side.
    capped = np.minimum(readings, np.ceil(0.8 * (sizes + 2)))
    return starts[np.arange(len(starts)), capped.argmax(axis=1)]
