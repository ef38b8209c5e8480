"""Filling without looking ahead, for backtests.

Everything is learned anew from the first 16, 32, 64 ... rows in time, and each model serves the
rows up to the next count. The counts are fixed in advance, so later rows cannot even move them.
"""

import numpy as np

from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.tables.fill.decoding import Completion
from tsjax.tables.fill.learning import complete, learn
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.plan import Plan
from tsjax.tables.time.grid import Pace, Track
from tsjax.tables.time.paces import find_paces

FIRST_FIT = 16  # Rows. Until then a gap takes the last reading.


def complete_onward(plan: Plan, readings: np.ndarray, progress: Progress) -> list[Completion]:
    ticks = np.full(len(readings), np.nan)
    for track in plan.timeline.tracks:
        ticks[track.rows] = np.maximum.accumulate(track.ticks)
    gappy = np.isnan(readings).any(axis=1)
    if plan.saved:
        _check_unseen(plan, plan.saved, ticks, gappy)
        return complete(plan, plan.timeline.tracks, readings, plan.saved, progress)

    rising = np.sort(ticks[plan.rows])
    counts = [1, *(FIRST_FIT << np.arange(40))]
    edges = np.unique([rising[count - 1] for count in counts if count <= len(rising)])
    completions = []
    for stage in progress(range(len(edges)), "past only"):
        known, until = edges[stage], np.append(edges, np.inf)[stage + 1]
        served = (ticks <= until) & ((ticks > known) | (stage == 0))
        if (served & gappy).any():
            past = _until(plan, ticks <= known, None)
            model = learn(plan, past, readings, silent, fit=stage > 0)
            tracks = _until(plan, ticks <= until, model)
            completions += complete(plan, tracks, readings, model, silent, written=served)
    return completions


def _until(plan: Plan, chosen: np.ndarray, model: TableModel | None) -> list[Track]:
    """The series' first rows, at the model's pace, or else at the one that those rows show."""
    tracks = []
    for track in plan.timeline.tracks:
        if count := int(chosen[track.rows].sum()):
            own = {name: getattr(track, name)[:count] for name in ("rows", "ticks", "elapsed")}
            tracks.append(track._replace(**own))
    paces: dict[str, Pace]
    if model and model.axis:
        paces = {track.name: model.axis.paces.get(track.name, model.axis.pace) for track in tracks}
    else:
        times, unit = {track.name: track.ticks for track in tracks}, plan.timeline.clock.unit
        paces = find_paces(times, unit, every_day=plan.settings.insert_rows)
    return [track._replace(pace=paces[track.name]) for track in tracks]


def _check_unseen(plan: Plan, model: TableModel, ticks: np.ndarray, gappy: np.ndarray) -> None:
    latest = max((recent.ticks.max() for recent in model.recent.values()), default=-np.inf)
    if plan.follows(model) and len(rows := np.flatnonzero(gappy & (ticks < latest))):
        option, row = plan.table.option, min(int(rows[0]), plan.table.length - 1)
        raise InputError(
            f"The model has seen rows later than the gap on {plan.table.row_name(row)}, so "
            f"{option('past_only', True)} cannot hold. Give it only newer rows, or leave out "
            f"{option('model')}."
        )
