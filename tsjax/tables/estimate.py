"""Running the default imputer on a planned table, and checking it against a straight line."""

import statistics
from typing import NamedTuple

import numpy as np

from tsjax.imputers import recording
from tsjax.imputers.recording import Recording, RecordingModel
from tsjax.progress import Progress
from tsjax.tables.columns.roles import Plan, find_bounds, make_plan
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table
from tsjax.tables.time.grid import Track, from_grid, gap_lengths, interpolate, to_grid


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
    table: Table,
    settings: Settings,
    *,
    progress: Progress,
    need_model: bool = False,
    checked: bool = True,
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
    series, model = _recordings(tracks, list(inputs.values())), settings.model
    if model is None and (useful := _useful(series)):
        model = recording.fit(useful, columns=names, seed=settings.seed, progress=progress)
    results = _estimates(model, series, settings.level, progress)
    if checked:
        shown = {
            index: np.where(_check_cells(tracks, values, np.isnan(values)), np.nan, values)
            for index, values in inputs.items()
        }
        reduced = _recordings(tracks, list(shown.values()))
        tested = _estimates(model, reduced, settings.level, progress)
    columns = {}
    for index in gappy:
        at, values, check = list(inputs).index(index), inputs[index], Check(0, np.nan, np.nan)
        if checked:
            means = [result[0, :, at] for result in tested]
            check = _check(values, shown[index], tracks, means, bounds[index])
        own, gaps = [result[..., at] for result in results], _gaps(table, plan, index)
        columns[index] = _fill_column(values, gaps, tracks, own, bounds[index], check, settings)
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


def _recordings(tracks: list[Track], inputs: list[np.ndarray]) -> list[list[Recording]]:
    """Each series on its grid, in the pieces between its long breaks."""
    series = []
    for track in tracks:
        grid = np.column_stack([to_grid(track, values[track.rows]) for values in inputs])
        firsts = np.searchsorted(track.cells, [0, *track.cuts])
        pieces = zip(np.split(grid, track.cuts), track.ticks[firsts] / track.step, strict=True)
        series.append([Recording(values, float(start), track.name) for values, start in pieces])
    return series


def _useful(series: list[list[Recording]]) -> list[Recording]:
    """An empty piece cannot be filled, and would teach the imputer to expect gaps of its length."""
    return [piece for own in series for piece in own if not np.isnan(piece.values).all()]


def _estimates(
    model: RecordingModel | None, series: list[list[Recording]], level: float, progress: Progress
) -> list[np.ndarray]:
    """Each series' mean and interval, as `(3, time, column)`."""
    useful = _useful(series)
    beliefs = iter(recording.infer(model, useful, progress=progress) if model and useful else ())
    normal = statistics.NormalDist().inv_cdf((1 + level) / 2)

    def estimate(piece: Recording) -> list[np.ndarray]:
        if np.isnan(piece.values).all():
            return [piece.values] * 3
        belief = next(beliefs)
        return [belief.mean, belief.at(-normal), belief.at(normal)]

    return [np.concatenate([estimate(piece) for piece in own], axis=1) for own in series]


def _check_cells(tracks: list[Track], values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Readings to hide as a check: the column's gaps, moved along by a third of each series."""
    hidden = np.zeros(len(values), bool)
    for track in tracks:
        hidden[track.rows] = np.roll(gaps[track.rows], len(track.rows) // 3)
    return hidden & ~np.isnan(values)


def _check(
    truth: np.ndarray,
    shown: np.ndarray,
    tracks: list[Track],
    means: list[np.ndarray],
    bounds: tuple[float, float],
) -> Check:
    errors = []
    for track, mean in zip(tracks, means, strict=True):
        own = shown[track.rows]
        fills = np.column_stack([from_grid(track, own, mean), interpolate(track.elapsed, own)])
        errors.append((np.clip(fills, *bounds) - truth[track.rows, None])[np.isnan(own)])
    scored = np.concatenate(errors)
    scored = scored[~np.isnan(scored).any(axis=1)]
    if not len(scored):
        return Check(0, np.nan, np.nan)
    return Check(len(scored), *np.sqrt(np.mean(scored**2, axis=0)).tolist())


def _fill_column(
    values: np.ndarray,
    gaps: np.ndarray,
    tracks: list[Track],
    results: list[np.ndarray],
    bounds: tuple[float, float],
    check: Check,
    settings: Settings,
) -> ColumnFill:
    estimates = np.full((3, len(values)), np.nan)
    too_long = np.zeros(len(values), bool)
    for track, result in zip(tracks, results, strict=True):
        own = values[track.rows]
        fills = from_grid(track, own, result[0])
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
    return ColumnFill(fills, lower, upper, bounds, check, left)


def _margins(
    track: Track, values: np.ndarray, result: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's interval reaches below and above its fill."""
    mean, lower, upper = result[:, track.cells]
    below, above = mean - lower, upper - mean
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
