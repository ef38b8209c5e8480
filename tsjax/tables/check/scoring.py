"""How far to trust the fills: readings are hidden as the real gaps lie, and filled in their turn.

A model is fitted without any of the hidden readings. They are then filled a third at a time, so
that the table is not much gappier than it really is. Errors are weighted as the real gaps are: by
their length, and by whether the other columns failed too.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from tsjax._system.threads import run_all
from tsjax.progress import Progress, silent
from tsjax.tables.check.baselines import line, seasonal
from tsjax.tables.check.hiding import Round, choose_rounds, fails_with_others
from tsjax.tables.fill import learning
from tsjax.tables.fill.decoding import Completion
from tsjax.tables.fill.past_only import complete_onward
from tsjax.tables.fill.plan import Plan

_AT_AN_END = 99  # The class of such gaps. The others' lengths are up to 1, 4, 16 and so on.
_MOST_CYCLES = 3


class ColumnCheck(NamedTuple):
    """How the fills of a column did on readings that were hidden as a test.

    Errors are root mean squares in the column's units; for a state, the share that was wrong.
    They are NaN if nothing could be tested.
    """

    cells: int  # How many readings were hidden.
    error: float
    linear_error: float  # Of a straight line; with `past_only`, of the last reading.
    seasonal_error: float  # Of a seasonal profile; with `past_only`, of the last cycle.
    coverage: float  # The share that lay within their intervals.
    filled: int  # How many real fills this speaks for.
    lengths: dict[str, "ColumnCheck"]  # The same for each length of gap, such as "5-16 rows".


Trials = dict[int, np.ndarray]
"""For each column, a line for each tested cell: its row, then what `_scores` gives."""


def try_columns(plan: Plan, wanted: dict[int, np.ndarray], progress: Progress) -> Trials:
    """`wanted` has each column's rows to fill. This needs no fill, so it can run beside it."""
    readings, places = plan.readings(), {rule.column: at for at, rule in enumerate(plan.rules)}
    targets = {places[at]: rows for at, rows in wanted.items() if at in places and rows.any()}
    rounds = choose_rounds(plan, readings, targets, _unseen(plan))
    tracks, model = plan.timeline.tracks, plan.saved
    if rounds and not model and not plan.settings.past_only:
        hidden = np.any([one.hidden for one in rounds], axis=0)
        model = learning.learn(plan, tracks, np.where(hidden, np.nan, readings), progress)

    def try_round(one: Round) -> list[tuple[int, np.ndarray]]:
        shown = np.where(one.hidden, np.nan, readings)
        if model and not plan.settings.past_only:
            completions = learning.complete(plan, tracks, shown, model, silent)
        else:
            completions = complete_onward(plan, shown, progress)
        together = fails_with_others(np.isnan(shown))
        strata = {c: _strata(plan, np.isnan(shown[:, c]), together[:, c])[0] for c in targets}
        return [pair for each in completions for pair in _scores(plan, each, one, readings, strata)]

    jobs = [functools.partial(try_round, one) for one in rounds]
    scores = {column: [np.zeros((0, 5 + _MOST_CYCLES))] for column in targets}
    for column, score in itertools.chain(*run_all(jobs, readings.size, progress, "check")):
        scores[column].append(score)
    return {plan.rules[column].column: np.concatenate(own) for column, own in scores.items()}


def check_columns(
    plan: Plan, trials: Trials, filled: dict[int, np.ndarray], suspects: dict[int, np.ndarray]
) -> dict[int, ColumnCheck]:
    """`filled` has the rows that were filled in each column. To miss a suspect is no error."""
    empty, checks = np.isnan(plan.readings()), {}
    together, places = fails_with_others(empty), [rule.column for rule in plan.rules]
    for index, rows in filled.items():
        column = places.index(index)
        strata, lengths = _strata(plan, empty[:, column], together[:, column])
        sound = ~np.isin(trials[index][:, 0], suspects.get(index, []))
        checks[index] = _summed_up(trials[index][sound, 1:], strata[rows], lengths[rows])
    return checks


def _unseen(plan: Plan) -> np.ndarray:
    """The rows that a saved model has not been fitted to or taken in."""
    unseen = np.ones(len(plan.timeline.new.order), bool)
    if plan.saved and plan.follows(plan.saved):
        for track in plan.timeline.tracks:
            if recent := plan.saved.recent.get(track.name):
                unseen[track.rows] = track.ticks > recent.ticks.max()
    return unseen


def _strata(plan: Plan, empty: np.ndarray, together: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row in a gap, twice the gap's class, plus 1 if others fail too; and its length."""
    gaps = plan.gaps(empty)
    classes = np.ceil(np.log2(gaps.length) / 2).astype(int)
    if not plan.settings.past_only:  # Then every gap is filled as if it were at the end.
        classes[gaps.at_end] = _AT_AN_END
    strata, lengths = np.zeros((2, len(empty)), int)
    rows = plan.rows[gaps.places()]
    strata[rows], lengths[rows] = 2 * gaps.each(classes) + together[rows], gaps.each(gaps.length)
    return strata, lengths


def _scores(
    plan: Plan, completion: Completion, one: Round, truth: np.ndarray, strata: dict[int, np.ndarray]
) -> list[tuple[int, np.ndarray]]:
    """For each tested cell: its row and stratum, whether it was covered, and each method's miss."""
    rows, series = completion.rows, completion.series
    scored = one.scored[rows] & ~np.isnan(completion.fills)
    if not scored.any():
        return []
    lower, upper = completion.interval(plan.settings.level)
    scores = []
    for column in (column for column in strata if scored[:, column].any()):
        at, kind = scored[:, column], completion.kinds[column]
        true, straight = truth[rows[at], column], line(series, column, kind)
        profiles = [seasonal(series, column, kind, cycle) for cycle in completion.cycles]
        profiles = [*profiles, *[np.full(len(straight), np.nan)] * _MOST_CYCLES][:_MOST_CYCLES]
        rivals = [rival[completion.points[at]] for rival in (straight, *profiles)]
        misses = [kind.miss(fills, true) for fills in (completion.fills[at, column], *rivals)]
        covered = kind.holds(lower[at, column], upper[at, column], true)
        fields = [rows[at], strata[column][rows[at]], covered, *misses]
        scores.append((column, np.column_stack(fields)))
    return scores


def _summed_up(tested: np.ndarray, strata: np.ndarray, lengths: np.ndarray) -> ColumnCheck:
    """`strata` and `lengths` are those of the real fills."""
    tested = tested[~np.isnan(tested[:, 3])]
    own, straight, profiles = tested[:, 0].astype(int), tested[:, 3], tested[:, 4:]
    # The seasonal rival gets the cycle that suits it best, and the line where it has no profile.
    profiles = profiles[:, ~np.isnan(profiles).all(axis=0)]
    profiles = np.where(np.isnan(profiles), straight[:, None], profiles)
    best = profiles[:, (profiles**2).sum(axis=0).argmin()] if profiles.size else straight * np.nan
    figures = np.column_stack([tested[:, 2] ** 2, straight**2, best**2, tested[:, 1]])

    def check(weights: np.ndarray, filled: int, parts: dict[str, ColumnCheck]) -> ColumnCheck:
        means = weights @ figures / weights.sum() if weights.any() else np.full(4, np.nan)
        error, linear, profile = np.sqrt(means[:3]).tolist()
        count = int(np.count_nonzero(weights))
        return ColumnCheck(count, error, linear, profile, float(means[3]), filled, parts)

    parts, weights = {}, np.zeros(len(own))
    for group in np.unique(strata // 2):
        real, mine = strata // 2 == group, own // 2 == group
        share = _weights(own[mine] % 2, strata[real] % 2) if mine.any() else 0
        weights[mine] = share * real.sum()
        parts[_label(lengths[real], group)] = check(weights * mine, int(real.sum()), {})
    return check(weights, len(strata), parts)


def _weights(tested: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Weights that give two sorts of tested cell the shares that they have among the real ones."""
    weights = np.bincount(real, minlength=2)[tested] / np.bincount(tested)[tested]
    weights = weights if weights.any() else np.ones(len(tested))
    return weights / weights.sum()


def _label(lengths: np.ndarray, group: int) -> str:
    least, most = lengths.min(), lengths.max()
    span = f"{most:,}" if least == most else f"{least:,}-{most:,}"
    return f"{span} row{'s' * int(most > 1)}" + " at an end" * int(group == _AT_AN_END)
