"""Filling the hidden readings, and recording the error on each."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsjax._system.threads import run_all
from tsjax.progress import Progress, silent
from tsjax.tables.check.baselines import linear_fill, seasonal_fill
from tsjax.tables.check.hiding import Fold, choose_folds, is_shared_gap, length_class
from tsjax.tables.fill.decoding import SeriesDecoder
from tsjax.tables.fill.fitting import fit_model
from tsjax.tables.fill.inference import infer
from tsjax.tables.fill.past_only import infer_past_only
from tsjax.tables.plan import Plan

END_CLASS = 99  # Stands in for the length class of a gap at the start or the end of a series.
_MAX_CYCLES = 3  # A seasonal baseline is tried for so many of the series' cycles.


class Trials(NamedTuple):
    """The hidden readings of one column. Each array has one item for each."""

    row: np.ndarray
    gap_class: np.ndarray  # The `length_class` of the gap that it was hidden in, or `END_CLASS`.
    shared: np.ndarray  # Whether most other columns were empty too.
    covered: np.ndarray  # Whether it lay in its interval.
    error: np.ndarray
    linear_error: np.ndarray
    seasonal_errors: np.ndarray  # (reading, cycle), with NaN where a cycle gave no fill.

    def take(self, chosen: np.ndarray) -> Trials:
        """Returns the trials that a mask selects."""
        return Trials(*(array[chosen] for array in self))


def run_trials(plan: Plan, to_fill: dict[int, np.ndarray], progress: Progress) -> dict[int, Trials]:
    """Returns the trials of each column that has any. Both dicts are by index in the table.

    `to_fill` has masks of the real gaps. Their fills are not needed, so both can run at once.
    """
    readings = plan.readings()
    columns = plan.model_columns()
    targets = {
        columns[table_index]: rows
        for table_index, rows in to_fill.items()
        if table_index in columns and rows.any()
    }
    folds = choose_folds(plan, readings, targets, _rows_new_to_model(plan))
    tracks = plan.timeline.tracks
    model = None if plan.settings.past_only else plan.saved_model
    if folds and not model and not plan.settings.past_only:
        hidden = np.any([fold.hidden for fold in folds], axis=0)
        model = fit_model(plan, tracks, np.where(hidden, np.nan, readings), progress)

    def run_fold(fold: Fold) -> list[tuple[int, Trials]]:
        shown = np.where(fold.hidden, np.nan, readings)
        if model:
            decoders = infer(plan, tracks, shown, model, silent)
        else:
            decoders = infer_past_only(plan, shown, progress)
        empty = np.isnan(shown)
        classes = {column: classify_gaps(plan, empty[:, column])[0] for column in targets}
        held_out = _HeldOut(readings, fold.scored, is_shared_gap(empty), classes)
        level = plan.settings.level
        return [pair for decoder in decoders for pair in _series_trials(decoder, held_out, level)]

    jobs = [functools.partial(run_fold, fold) for fold in folds]
    parts: dict[int, list[Trials]] = {}
    for column, trials in itertools.chain(*run_all(jobs, readings.size, progress, "check")):
        parts.setdefault(plan.specs[column].table_index, []).append(trials)
    return {table_index: _concatenated(column_parts) for table_index, column_parts in parts.items()}


def classify_gaps(plan: Plan, empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each `empty` row its gap's `length_class` or `END_CLASS`, and its length."""
    gaps = plan.gaps(empty)
    gap_classes = length_class(gaps.length)
    if not plan.settings.past_only:  # With it, every gap is filled as if it were at the end.
        gap_classes[gaps.at_end] = END_CLASS
    classes, lengths = np.zeros((2, len(empty)), int)
    rows = plan.rows[gaps.places()]
    classes[rows], lengths[rows] = gaps.each(gap_classes), gaps.each(gaps.length)
    return classes, lengths


class _HeldOut(NamedTuple):
    """What scoring needs to know of one fold. The arrays are `(row, column)`."""

    truth: np.ndarray
    scored: np.ndarray
    shared: np.ndarray
    gap_classes: dict[int, np.ndarray]  # For each tested column, the class of each row's gap.


def _series_trials(
    decoder: SeriesDecoder, held_out: _HeldOut, level: float
) -> Iterator[tuple[int, Trials]]:
    """Yields each column in which one series has scored cells, with their trials."""
    scored = held_out.scored[decoder.rows] & ~np.isnan(decoder.fills)
    if not scored.any():
        return
    lower, upper = decoder.interval(level)
    for column, gap_classes in held_out.gap_classes.items():
        at = scored[:, column]
        kind = decoder.kinds[column]
        if not at.any():
            continue
        rows = decoder.rows[at]
        points = decoder.points[at]
        truth = held_out.truth[rows, column]
        seasonal_errors = np.full((len(rows), _MAX_CYCLES), np.nan)
        for number, cycle in enumerate(decoder.cycles[:_MAX_CYCLES]):
            seasonal = seasonal_fill(decoder.series, column, kind, cycle)
            seasonal_errors[:, number] = kind.error(seasonal[points], truth)
        trials = Trials(
            row=rows,
            gap_class=gap_classes[rows],
            shared=held_out.shared[rows, column],
            covered=kind.covers(lower[at, column], upper[at, column], truth),
            error=kind.error(decoder.fills[at, column], truth),
            linear_error=kind.error(linear_fill(decoder.series, column, kind)[points], truth),
            seasonal_errors=seasonal_errors,
        )
        yield column, trials


def _concatenated(parts: list[Trials]) -> Trials:
    return Trials(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _rows_new_to_model(plan: Plan) -> np.ndarray:
    """Returns whether each row is later than all that a saved model holds of its series."""
    is_new = np.ones(plan.row_count, bool)
    model = plan.saved_model
    if model and plan.shares_clock(model):
        for track in plan.timeline.tracks:
            if recent := model.recent.get(track.name):
                is_new[track.rows] = track.ticks > recent.ticks.max()
    return is_new
