"""Filling without looking ahead, for backtests: an expanding window.

A new model is fitted to the first 16, 32, 64 ... rows in time, and fills the rows up to the next
of those counts. The counts are fixed in advance, so later rows cannot even move them.
"""

import numpy as np

from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.tables.fill.decoding import SeriesDecoder
from tsjax.tables.fill.fitting import fit_model
from tsjax.tables.fill.inference import infer
from tsjax.tables.fill.model import TableModel
from tsjax.tables.plan import Plan
from tsjax.tables.time.frequency import find_frequencies
from tsjax.tables.time.grid import Track

_FIRST_FIT_ROWS = 16  # Until then, a gap takes the last reading.


def infer_past_only(plan: Plan, readings: np.ndarray, progress: Progress) -> list[SeriesDecoder]:
    """Returns a decoder for each series and stage. Each fills only the rows of its stage."""
    ticks = np.full(len(readings), np.nan)
    for track in plan.timeline.tracks:
        ticks[track.rows] = np.maximum.accumulate(track.ticks)  # A clock may be set back.
    has_gap = np.isnan(readings).any(axis=1)
    if plan.saved_model:
        _check_model_is_older(plan, plan.saved_model, ticks, has_gap)
        return infer(plan, plan.timeline.tracks, readings, plan.saved_model, progress)

    cutoffs = _cutoffs(ticks[plan.rows])
    decoders = []
    for stage in progress(range(len(cutoffs) - 1), "past only"):
        fit_until = cutoffs[stage]
        fill_until = cutoffs[stage + 1]
        stage_rows = (ticks <= fill_until) & ((ticks > fit_until) | (stage == 0))
        if (stage_rows & has_gap).any():
            past = _truncated_tracks(plan, ticks <= fit_until)
            model = fit_model(plan, past, readings, silent, with_imputer=stage > 0)
            tracks = _truncated_tracks(plan, ticks <= fill_until, model)
            decoders += infer(plan, tracks, readings, model, silent, only_rows=stage_rows)
    return decoders


def _cutoffs(ticks: np.ndarray) -> np.ndarray:
    """Returns the distinct times of the 1st, 16th, 32nd, 64th ... rows in time, and then inf."""
    counts = np.append(1, _FIRST_FIT_ROWS * 2 ** np.arange(40))
    times = np.sort(ticks)[counts[counts <= len(ticks)] - 1]
    return np.append(np.unique(times), np.inf)


def _truncated_tracks(plan: Plan, kept: np.ndarray, model: TableModel | None = None) -> list[Track]:
    """Returns each series' `kept` first rows, at the model's frequency or else at their own."""
    tracks = [
        track._replace(rows=track.rows[:n], ticks=track.ticks[:n], elapsed=track.elapsed[:n])
        for track in plan.timeline.tracks
        if (n := int(kept[track.rows].sum()))
    ]
    if model and model.time_layout:
        usual_frequency = model.time_layout.frequency
        frequencies = {
            track.name: model.time_layout.frequencies.get(track.name, usual_frequency)
            for track in tracks
        }
    else:
        times = {track.name: track.ticks for track in tracks}
        frequencies = find_frequencies(
            times, plan.timeline.clock.unit, every_day=plan.settings.insert_rows
        )
    return [track._replace(frequency=frequencies[track.name]) for track in tracks]


def _check_model_is_older(
    plan: Plan, model: TableModel, ticks: np.ndarray, has_gap: np.ndarray
) -> None:
    """Raises InputError if a saved model has seen rows that are later than one of the gaps."""
    latest = max((recent.ticks.max() for recent in model.recent.values()), default=-np.inf)
    if plan.shares_clock(model) and len(rows := np.flatnonzero(has_gap & (ticks < latest))):
        table = plan.table
        row = min(int(rows[0]), table.length - 1)  # An inserted row has no name.
        raise InputError(
            f"The model has seen rows later than the gap on {table.row_name(row)}, so "
            f"{table.option('past_only', True)} cannot hold. Give it only newer rows, or leave out "
            f"{table.option('model')}."
        )
