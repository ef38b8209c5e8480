"""Averaging the errors on hidden readings, so that they estimate those of the real fills.

The trials are post-stratified: each class of gap length, and shared and unshared gaps within it,
get the weight that they have among the real fills.
"""

import math
from typing import NamedTuple

import numpy as np

from tsjax.tables.check.hiding import is_shared_gap
from tsjax.tables.check.trials import END_CLASS, Trials, classify_gaps
from tsjax.tables.plan import Plan


class ColumnCheck(NamedTuple):
    """How the fills of a column did on readings that were hidden as a test.

    Errors are root mean squares in the column's units; for a state, the root of the share that was
    wrong. They are NaN if nothing could be tested.
    """

    cells: int  # How many readings were hidden.
    error: float
    linear_error: float  # A straight line's error; with `past_only`, the last reading's.
    seasonal_error: float  # A seasonal profile's error; with `past_only`, the last cycle's.
    coverage: float  # The share that lay within their intervals.
    filled: int  # How many real fills it stands for.
    lengths: dict[str, ColumnCheck]  # The same for each length of gap, such as "5-16 rows".


_NO_TRIALS = Trials._make(np.zeros(0) for _ in Trials._fields)


def score_columns(
    plan: Plan,
    trials: dict[int, Trials],
    filled: dict[int, np.ndarray],
    suspects: dict[int, np.ndarray],
) -> dict[int, ColumnCheck]:
    """Returns the check of each column in `filled`, which has masks of the real fills.

    All dicts are by index in the table. Trials on the rows of `suspects` are not counted.
    """
    empty = np.isnan(plan.readings())
    columns = plan.model_columns()
    shared = is_shared_gap(empty)
    checks = {}
    for table_index, rows in filled.items():
        column = columns[table_index]
        tried = trials.get(table_index, _NO_TRIALS)
        usable = ~np.isin(tried.row, suspects.get(table_index, [])) & ~np.isnan(tried.linear_error)
        classes, lengths = classify_gaps(plan, empty[:, column])
        checks[table_index] = _score(
            tried.take(usable), classes[rows], shared[rows, column], lengths[rows]
        )
    return checks


def _score(
    trials: Trials, classes: np.ndarray, shared: np.ndarray, lengths: np.ndarray
) -> ColumnCheck:
    """Returns one column's check. The arrays describe the gap of each of its real fills."""
    errors = trials.error, trials.linear_error, _best_seasonal_error(trials)
    terms = np.column_stack([*np.square(errors), trials.covered])
    by_length = {}
    weights = np.zeros(len(terms))
    for gap_class in np.unique(classes):
        real = classes == gap_class
        tried = trials.gap_class == gap_class
        if tried.any():
            weights[tried] = _matching_weights(trials.shared[tried], shared[real]) * real.sum()
        label = _length_label(lengths[real], at_end=gap_class == END_CLASS)
        by_length[label] = _weighted_check(terms, weights * tried, filled=int(real.sum()))
    return _weighted_check(terms, weights, filled=len(classes))._replace(lengths=by_length)


def _best_seasonal_error(trials: Trials) -> np.ndarray:
    """Returns the errors of the cycle that did best, with the line's wherever it gave no fill."""
    if np.isnan(trials.seasonal_errors).all():
        return np.full(len(trials.row), np.nan)
    errors = trials.seasonal_errors[:, ~np.isnan(trials.seasonal_errors).all(axis=0)]
    errors = np.where(np.isnan(errors), trials.linear_error[:, None], errors)
    return errors[:, (errors**2).sum(axis=0).argmin()]


def _matching_weights(tried_shared: np.ndarray, real_shared: np.ndarray) -> np.ndarray:
    """Returns weights that sum to 1, and give shared gaps the share that they really have."""
    sort = tried_shared.astype(int)
    weights = np.bincount(real_shared, minlength=2)[sort] / np.bincount(sort)[sort]
    if not weights.any():  # Only the other sort of gap was tried.
        weights = np.ones(len(sort))
    return weights / weights.sum()


def _weighted_check(terms: np.ndarray, weights: np.ndarray, *, filled: int) -> ColumnCheck:
    """Returns the weighted means of `terms`: each trial's three squared errors and its coverage."""
    means = weights @ terms / weights.sum() if weights.any() else np.full(4, np.nan)
    return ColumnCheck(
        cells=int(np.count_nonzero(weights)),
        error=math.sqrt(means[0]),
        linear_error=math.sqrt(means[1]),
        seasonal_error=math.sqrt(means[2]),
        coverage=float(means[3]),
        filled=filled,
        lengths={},
    )


def _length_label(lengths: np.ndarray, *, at_end: bool) -> str:
    """Returns words for the lengths of some gaps, such as "5-16 rows" or "1 row at an end"."""
    shortest, longest = lengths.min(), lengths.max()
    label = f"{longest:,}" if shortest == longest else f"{shortest:,}-{longest:,}"
    label += " row" if longest == 1 else " rows"
    return f"{label} at an end" if at_end else label
