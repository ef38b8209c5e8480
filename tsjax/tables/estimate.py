"""Running the default imputer on a planned table, and checking it against a straight line."""

import statistics
from typing import NamedTuple

import numpy as np

from tsjax.imputers import recording
from tsjax.imputers.recording import RecordingFill, RecordingModel
from tsjax.progress import Progress
from tsjax.tables.grid import Track, from_grid, gap_lengths, interpolate, to_grid
from tsjax.tables.levels import common_levels
from tsjax.tables.plan import Plan, find_bounds, make_plan
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table


class Check(NamedTuple):
    """Root mean square errors, in the column's units, on readings that were hidden as a test."""

    cells: int
    error: float
    linear_error: float


class ColumnFill(NamedTuple):
    """One column's result. The arrays run over the rows, and are NaN except at filled cells."""

    fills: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    bounds: tuple[float, float]
    method: str  # "tsjax" or "linear".
    check: Check
    left: dict[str, int]  # How many gaps stay, by reason.

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.fills))


class Outcome(NamedTuple):
    table: Table
    settings: Settings
    plan: Plan
    columns: dict[int, ColumnFill]  # The targets that had gaps.
    model: RecordingModel | None


def fill_table(
    table: Table, settings: Settings, *, progress: Progress, need_model: bool = False
) -> Outcome:
    """Computes every fill. A table without gaps needs no model, and gets none unless asked."""
    plan = make_plan(table, settings)
    bounds = find_bounds(table, plan, settings)
    tracks = plan.timeline.tracks
    gappy = [index for index in plan.targets if _gaps(table, plan, index).any()]
    inputs = _inputs(table, plan, gappy, settings.model)
    if not inputs or not (gappy or need_model):
        return Outcome(table, settings, plan, {}, settings.model)
    names = [table.columns[index].name for index in inputs]
    results, model = _run_imputer(tracks, list(inputs.values()), names, settings, progress)
    columns = {}
    for index in gappy:
        at = list(inputs).index(index)
        own = [RecordingFill(*(field[:, at] for field in result)) for result in results]
        gaps = _gaps(table, plan, index)
        columns[index] = _fill_column(inputs[index], gaps, tracks, own, bounds[index], settings)
    return Outcome(table, settings, plan, columns, model)


def _gaps(table: Table, plan: Plan, index: int) -> np.ndarray:
    gaps = np.isnan(plan.values[index])
    gaps[: table.length] &= np.isfinite(plan.timeline.clock.ticks)
    if (words := table.columns[index].words) is not None:
        gaps[words] = False
    return gaps


def _inputs(
    table: Table, plan: Plan, gappy: list[int], model: RecordingModel | None
) -> dict[int, np.ndarray]:
    """The columns to give the imputer: with a saved model, its own, in its order."""
    if model is None:
        return plan.values
    if not isinstance(model, RecordingModel):
        raise ValueError(
            "That model was not made from a table. Give one that --save-model wrote (read by "
            "tsjax.load in Python) or that tsjax.fill_details returned."
        )
    advice = f"The model was made for the columns {', '.join(map(repr, model.columns))}."
    try:
        indices = table.find(model.columns)
    except ValueError as error:
        raise ValueError(f"{advice} {error}") from None
    if unknown := [table.columns[index].name for index in gappy if index not in indices]:
        raise ValueError(f"{advice} Leave out {unknown[0]!r} with --columns, or make a new model.")
    nothing = np.full(len(plan.timeline.new.order), np.nan)
    return {index: plan.values.get(index, nothing) for index in indices}


def _run_imputer(
    tracks: list[Track],
    inputs: list[np.ndarray],
    names: list[str],
    settings: Settings,
    progress: Progress,
) -> tuple[list[RecordingFill], RecordingModel | None]:
    """Each series' result on its grid, and the model."""
    grids = [np.column_stack([to_grid(t, values[t.rows]) for values in inputs]) for t in tracks]
    levels = common_levels(grids)
    pieces = [
        np.split(level.apply(grid), track.cuts)
        for track, level, grid in zip(tracks, levels, grids, strict=True)
    ]
    # An empty piece cannot be filled, and would teach the imputer to expect gaps of its length.
    useful = [piece for own in pieces for piece in own if not np.isnan(piece).all()]
    fills: list[RecordingFill] = []
    model = settings.model
    if useful:
        fills, model = recording.fill_recordings(
            useful,
            model=model,
            columns=names,
            level=settings.level,
            seed=settings.seed,
            progress=progress,
        )
    remaining, results = iter(fills), []
    for own, level in zip(pieces, levels, strict=True):
        parts = [(piece,) * 4 if np.isnan(piece).all() else next(remaining) for piece in own]
        fields = (level.undo(np.concatenate(field)) for field in zip(*parts, strict=True))
        results.append(RecordingFill(*fields))
    return results, model


def _check(
    values: np.ndarray,
    tracks: list[Track],
    results: list[RecordingFill],
    bounds: tuple[float, float],
) -> Check:
    errors = []
    for track, result in zip(tracks, results, strict=True):
        truth = values[track.rows]
        hidden = ~np.isnan(result.held_out)[track.cells] & ~np.isnan(truth)
        shown = np.where(hidden, np.nan, truth)
        fills = from_grid(track, shown, result.held_out), interpolate(track.elapsed, shown)
        errors.append((np.clip(np.column_stack(fills), *bounds) - truth[:, None])[hidden])
    scored = np.concatenate(errors)
    scored = scored[~np.isnan(scored).any(axis=1)]
    if not len(scored):
        return Check(0, np.nan, np.nan)
    return Check(len(scored), *np.sqrt(np.mean(scored**2, axis=0)).tolist())


def _fill_column(
    values: np.ndarray,
    gaps: np.ndarray,
    tracks: list[Track],
    results: list[RecordingFill],
    bounds: tuple[float, float],
    settings: Settings,
) -> ColumnFill:
    check = _check(values, tracks, results, bounds)
    # Where nothing could be tested, only a model made on other data has earned trust.
    ours = check.error < check.linear_error if check.cells else settings.model is not None
    estimates = np.full((3, len(values)), np.nan)
    too_long = np.zeros(len(values), bool)
    for track, result in zip(tracks, results, strict=True):
        own = values[track.rows]
        fills = from_grid(track, own, result.filled) if ours else interpolate(track.elapsed, own)
        below, above = _margins(track, own, result, settings.level)
        estimates[:, track.rows] = fills, fills - below, fills + above
        if settings.max_gap is not None:
            too_long[track.rows] = gap_lengths(track, gaps[track.rows]) > settings.max_gap
    unseen = gaps & np.isnan(estimates[0])
    left = {
        "no values" if len(tracks) == 1 else _unseen_series(tracks, unseen): int(unseen.sum()),
        f"gaps longer than {settings.max_gap}": int((gaps & too_long & ~unseen).sum()),
    }
    fills, lower, upper = np.where(gaps & ~too_long, np.clip(estimates, *bounds), np.nan)
    left = {reason: count for reason, count in left.items() if count}
    return ColumnFill(fills, lower, upper, bounds, "tsjax" if ours else "linear", check, left)


def _margins(
    track: Track, values: np.ndarray, result: RecordingFill, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's interval reaches below and above its fill."""
    below = (result.filled - result.lower)[track.cells]
    above = (result.upper - result.filled)[track.cells]
    # A row that shares its cell with a reading has no interval on the grid, but is not certain.
    steps = np.diff(values[~np.isnan(values)])
    usual = np.sqrt(np.mean(steps**2)) if len(steps) else 0.0
    margin = statistics.NormalDist().inv_cdf((1 + level) / 2) * usual
    given = below + above > 0
    return np.where(given, below, margin), np.where(given, above, margin)


def _unseen_series(tracks: list[Track], unseen: np.ndarray) -> str:
    names = [track.name for track in tracks if unseen[track.rows].any()]
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"no values for {', '.join(names[:5])}{more}"
