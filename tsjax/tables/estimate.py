"""Filling a table: its plan, a model, and each series' completion, gathered into columns."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tsjax._system.threads import run_all
from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.tables import learning
from tsjax.tables.check import Check, Trials, check_columns, try_columns
from tsjax.tables.completion import Completion
from tsjax.tables.model import TableModel
from tsjax.tables.past import complete_onward
from tsjax.tables.plan import Plan, make_plan
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table

Columns = dict[int, np.ndarray]  # For each column to fill, a value for each row, or NaN.


def fill_table(
    table: Table, settings: Settings, progress: Progress, *, check: bool = False
) -> "Outcome":
    """One fit and one inference. If a `check` will be asked for, it may run beside them."""
    plan = make_plan(table, settings)
    wanted, left = _wanted(plan)
    if not any(rows.any() for rows in wanted.values()):
        return Outcome(plan, wanted, left, plan.saved, [], progress)
    jobs: list[Callable[[], Any]] = [functools.partial(_completed, plan, progress)]
    cells = len(plan.rows) * len(plan.rules)
    if check and settings.effort <= 1:  # Training a network takes every core.
        jobs.append(functools.partial(try_columns, plan, wanted, silent))
    (model, completions), *trials = run_all(jobs, cells)
    return Outcome(plan, wanted, left, model, completions, progress, *trials)


def _completed(plan: Plan, progress: Progress) -> tuple[TableModel | None, list[Completion]]:
    readings, tracks = plan.readings(), plan.timeline.tracks
    if plan.settings.past_only:
        return plan.saved, complete_onward(plan, readings, progress)
    model = plan.saved or learning.learn(plan, tracks, readings, progress)
    return model, learning.complete(plan, tracks, readings, model, progress)


def _wanted(plan: Plan) -> tuple[Columns, dict[int, dict[str, int]]]:
    """Each target's cells to fill, and how many are to stay, by reason."""
    wanted, left = {}, {}
    for index in plan.roles.targets:
        cells, left[index] = plan.open_cells(index), dict[str, int]()
        if plan.across:
            cells &= np.resize(np.isin(plan.across.columns, plan.across.wanted), len(cells))
        for reason, rows in plan.to_leave(index).items():
            if count := int(cells[rows].sum()):
                left[index][reason], cells[rows] = count, False
        wanted[index] = cells
    return wanted, left


class Outcome:
    """A filled table. Whatever goes beyond the fills is worked out when it is first asked for."""

    def __init__(
        self,
        plan: Plan,
        wanted: Columns,
        left: dict[int, dict[str, int]],
        used: TableModel | None,
        completions: Sequence[Completion],
        progress: Progress,
        trials: Trials | None = None,
    ) -> None:
        self.plan, self.wanted, self.left, self.used = plan, wanted, left, used
        self.completions, self.progress, self._trials = completions, progress, trials
        self.places = {rule.column: place for place, rule in enumerate(plan.rules)}
        self.fills = self._gathered(one.fills for one in completions)
        self.counts = {i: n for i, own in self.fills.items() if (n := int((own == own).sum()))}

    def _gathered(self, parts: Iterable[np.ndarray]) -> Columns:
        values = np.full((len(self.plan.timeline.new.order), len(self.places)), np.nan, order="F")
        for completion, part in zip(self.completions, parts, strict=True):
            values[completion.rows] = part
        return {
            index: np.where(cells, values[:, self.places.get(index, 0)], np.nan)
            for index, cells in self.wanted.items()
        }

    @functools.cached_property
    def interval(self) -> tuple[Columns, Columns]:
        pairs = [one.interval(self.plan.settings.level) for one in self.completions]
        return self._gathered(p[0] for p in pairs), self._gathered(p[1] for p in pairs)

    def _draw(self, rng: np.random.Generator) -> Columns:
        return self._gathered(one.draw(rng) for one in self.completions)

    def draws(self, count: int, seed: int) -> Iterator[Columns]:
        if count < 1:
            raise InputError(f"The number of draws must be at least 1, not {count}.")
        rng = np.random.default_rng(seed)
        return (self._draw(rng) for _ in self.progress(range(count), "draws"))

    @functools.cached_property
    def checks(self) -> dict[int, Check]:
        filled = {index: ~np.isnan(self.fills[index]) for index in self.counts}
        if not filled:
            return {}
        trials = self._trials or try_columns(self.plan, self.wanted, self.progress)
        return check_columns(self.plan, trials, filled, self.suspects)

    @functools.cached_property
    def suspects(self) -> dict[int, np.ndarray]:
        """For each column that has any, the rows of readings that their neighbours contradict."""
        found: dict[int, np.ndarray] = {}
        for index, place in self.places.items() if self.completions else ():
            rows = np.concatenate([one.suspect_rows(place) for one in self.completions])
            found |= {index: np.sort(rows)} if len(rows) else {}
        return found

    @functools.cached_property
    def model(self) -> TableModel | None:
        """The model for later rows, which holds this table's."""
        plan = self.plan
        if plan.saved:
            return learning.extend(plan, plan.saved)
        if self.used or not plan.rules:
            return self.used
        return learning.learn(plan, plan.timeline.tracks, plan.readings(), self.progress)

    def edits(self, values: Columns) -> Edits:
        """What the table's format has to write, for the fills, an interval's end or a draw."""
        plan = self.plan
        edits = plan.timeline.edits(plan.table)._replace(values=values, labels=plan.roles.labels)
        return plan.across.edits(edits) if plan.across else edits
