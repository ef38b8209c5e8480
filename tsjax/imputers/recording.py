"""Filling long recordings: tables on a regular grid, with time down the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import calibration, cuts, layout, units
from tsjax.imputers.default.model import LEAST_FOR_NETWORK
from tsjax.imputers.default.tape import Tape
from tsjax.progress import Progress, silent


class RecordingFill(NamedTuple):
    """One recording's result; each field is float64 and `(time, column)`."""

    filled: np.ndarray  # Observed cells unchanged; a column with no observation stays NaN.
    lower: np.ndarray  # The interval's ends, equal to `filled` on observed cells.
    upper: np.ndarray
    held_out: np.ndarray  # Fills of observed stretches that were hidden as a check; else NaN.


class RecordingModel(NamedTuple):
    """An imputer fitted to a table."""

    periods: tuple[int, ...]  # The cycles that were found, in rows.
    columns: tuple[str, ...]
    imputer: units.Model


def _fit(tape: Tape, columns: Sequence[str], seed: int, progress: Progress) -> RecordingModel:
    imputer = units.fit(tape, seed=seed, recording=True, progress=progress)
    periods = layout.periods(imputer.state.estimators.training) if imputer.state else ()
    return RecordingModel(periods, tuple(columns), imputer)


def fill_recordings(
    recordings: Sequence[np.ndarray],
    *,
    model: RecordingModel | None = None,
    columns: Sequence[str] = (),
    level: float = 0.9,
    seed: int = 0,
    progress: Progress = silent,
) -> tuple[list[RecordingFill], RecordingModel]:
    """Fills recordings that share their columns, and fits a model unless given one."""
    calibration.normal_limit(level)
    tape = Tape.join([np.asarray(values, float).T for values in recordings])
    check = cuts.check_cells(np.random.default_rng(seed), tape)
    reduced = Tape(np.where(check, np.nan, tape.values), tape.bounds)
    fitted = model or _fit(reduced, columns, seed, progress)
    checked = units.values_at(
        fitted.imputer, reduced, units.run(fitted.imputer, reduced, progress), 0
    )
    if model is None and tape.observed_steps < LEAST_FOR_NETWORK:
        fitted = _fit(tape, columns, seed, progress)  # Every cell counts, and a fit is quick.
    ends = units.interval(fitted.imputer, tape, units.run(fitted.imputer, tape, progress), level)
    # A column is not made up for a recording that never had it.
    fields = np.where(tape.absent, np.nan, [*ends, np.where(check, checked, np.nan)])
    return [RecordingFill(*part.swapaxes(1, 2)) for part in tape.split(fields)], fitted
