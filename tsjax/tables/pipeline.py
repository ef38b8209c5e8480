"""The steps that every table goes through, whether it comes from a file or from a container."""

import functools
from collections.abc import Callable
from typing import Any

from tsjax._system.threads import run_all
from tsjax.progress import Progress, silent
from tsjax.tables.check.trials import run_trials
from tsjax.tables.fill.decoding import SeriesDecoder
from tsjax.tables.fill.fitting import fit_model
from tsjax.tables.fill.inference import infer
from tsjax.tables.fill.past_only import infer_past_only
from tsjax.tables.fill.selection import select_gaps
from tsjax.tables.plan import Plan, make_plan
from tsjax.tables.result import FilledTable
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
) -> FilledTable:
    """Returns the table's fills. Its intervals, draws and checks are computed when asked for.

    Args:
        table: The cells, as a format has read them.
        settings: The user's options.
        progress: Wraps the long loops.
        check: Whether the checks will be asked for, so that they may as well run beside the fit.
        container: The data frame or array that the table came from, if it was not a file.
    """
    plan = make_plan(table, settings)  # Finds the series (time/) and the roles (columns/).
    selection = select_gaps(plan)
    if not any(rows.any() for rows in selection.to_fill.values()):
        return FilledTable(plan, selection, [], progress=progress, container=container)

    jobs: list[Callable[[], Any]] = [functools.partial(_fit_and_infer, plan, progress)]
    if check and settings.effort <= 1:  # More effort trains a network, which takes every core.
        jobs.append(functools.partial(run_trials, plan, selection.to_fill, silent))
    results = run_all(jobs, len(plan.rows) * len(plan.specs))
    trials = results[1] if len(results) > 1 else None
    return FilledTable(
        plan, selection, results[0], progress=progress, container=container, trials=trials
    )


def _fit_and_infer(plan: Plan, progress: Progress) -> list[SeriesDecoder]:
    """Returns the decoders of the table's series, after fitting a model unless one was given."""
    readings = plan.readings()
    tracks = plan.timeline.tracks
    if plan.settings.past_only:
        return infer_past_only(plan, readings, progress)
    model = plan.saved_model or fit_model(plan, tracks, readings, progress)
    return infer(plan, tracks, readings, model, progress)
