"""Filling a table: its plan, a model, and each series' completion, gathered into columns."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tsjax._system.threads import run_all
from tsjax.progress import Progress, silent
from tsjax.tables.check.scoring import try_columns
from tsjax.tables.fill import learning
from tsjax.tables.fill.decoding import Completion
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.past_only import complete_onward
from tsjax.tables.fill.plan import Plan, make_plan
from tsjax.tables.result import ColumnValues, FilledTable
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table
lazy from tsjax.tables.formats.containers import Container


def fill_table(
    table: Table,
    settings: Settings,
    progress: Progress,
    *,
    check: bool = False,
    container: Container | None = None,
) -> "FilledTable":
    """One fit and one inference. If a `check` will be asked for, it may run beside them."""
    plan = make_plan(table, settings)
    wanted, left = _wanted(plan)
    if not any(rows.any() for rows in wanted.values()):
        return FilledTable(plan, wanted, left, plan.saved, [], progress, container=container)
    jobs: list[Callable[[], Any]] = [functools.partial(_completed, plan, progress)]
    cells = len(plan.rows) * len(plan.rules)
    if check and settings.effort <= 1:  # Training a network takes every core.
        jobs.append(functools.partial(try_columns, plan, wanted, silent))
    (model, completions), *trials = run_all(jobs, cells)
    return FilledTable(
        plan,
        wanted,
        left,
        model,
        completions,
        progress,
        trials[0] if trials else None,
        container=container,
    )


def _completed(plan: Plan, progress: Progress) -> tuple[TableModel | None, list[Completion]]:
    readings, tracks = plan.readings(), plan.timeline.tracks
    if plan.settings.past_only:
        return plan.saved, complete_onward(plan, readings, progress)
    model = plan.saved or learning.learn(plan, tracks, readings, progress)
    return model, learning.complete(plan, tracks, readings, model, progress)


def _wanted(plan: Plan) -> tuple[ColumnValues, dict[int, dict[str, int]]]:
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
