"""Filling long recordings: tables on an even grid, with time down the rows."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import calibration, estimates, layout, units
from tsjax.imputers.default.tape import Tape, single_threaded_blas
from tsjax.imputers.levels import Level, common_levels
from tsjax.progress import Progress, silent


class Recording(NamedTuple):
    """One series of a table, or one piece of a series that was cut at long breaks."""

    values: np.ndarray  # (time, column) float64 on an even grid, NaN for gaps, in the user's units.
    # The first row's time in grid steps since 1970-01-01; for numbers value / step; 0 with no
    # clock. Recordings whose times overlap are simultaneous, and learn from each other.
    start: float = 0.0
    series: str = ""  # The pieces of one series share its name.


class RecordingModel(NamedTuple):
    """An imputer fitted to a table."""

    periods: tuple[int, ...]  # The cycles that were used, in rows.
    columns: tuple[str, ...]
    imputer: units.Model


@dataclasses.dataclass(frozen=True)
class Belief:
    """What is believed of one recording.

    Every array is `(time, column)`, and equal to the reading on observed cells.
    """

    mean: np.ndarray
    suspect: np.ndarray  # Readings that their own past and future contradict.
    _scale: np.ndarray
    _imputer: units.Model
    _tape: Tape

    def at(self, normal: np.ndarray | float) -> np.ndarray:
        """The value as far out as a standard normal value: `at(0)` is the median."""
        state = self._imputer.state
        law = state.calibration if state else calibration.UNCALIBRATED
        return self.mean + self._scale * calibration.error_at(law, normal)

    def normals(self, rng: np.random.Generator) -> np.ndarray:
        """Standard normal values, correlated as the errors are: `at(normals(rng))` is a draw."""
        normal, fitted = rng.standard_normal(self._tape.values.shape), self._imputer
        if fitted.state is not None:
            unit = units.standardised(fitted, self._tape)
            with single_threaded_blas():
                draw = estimates.standard_draw(rng, fitted.state.estimators, unit)
            normal[fitted.spread > 0] = draw
        return normal.T


def _on_tape(recordings: Sequence[Recording]) -> tuple[Tape, list[Level]]:
    pieces: dict[str, list[np.ndarray]] = {}
    for one in recordings:
        pieces.setdefault(one.series, []).append(one.values)
    by_name = dict(zip(pieces, common_levels([*map(np.concatenate, pieces.values())]), strict=True))
    levels = [by_name[one.series] for one in recordings]
    pairs = zip(levels, recordings, strict=True)
    return Tape.join([level.apply(one.values).T for level, one in pairs]), levels


def fit(
    recordings: Sequence[Recording],
    *,
    columns: Sequence[str],
    calendar: Sequence[float] = (),
    periods: Sequence[float] | None = None,
    seed: int = 0,
    fast: bool = False,
    effort: float = 1,
    without: Collection[str] = (),
    progress: Progress = silent,
) -> RecordingModel:
    """Learns to fill recordings that share their columns.

    `calendar` has the lengths, in rows, of the day, week and year that make sense for the table's
    step. `periods` are the user's own, in rows. The model's `periods` tell which were used.
    """
    left_out = frozenset(without) | ({"network"} if fast else set())
    tape, _ = _on_tape(recordings)
    imputer = units.fit(tape, seed=seed, without=left_out, recording=True, progress=progress)
    used = layout.periods(imputer.state.estimators.training) if imputer.state else ()
    return RecordingModel(used, tuple(columns), imputer)


def infer(
    model: RecordingModel, recordings: Sequence[Recording], *, progress: Progress = silent
) -> list[Belief]:
    """What the model believes of each recording."""
    tape, levels = _on_tape(recordings)
    fill = units.run(model.imputer, tape, progress)
    beliefs = []
    parts = map(tape.split, (tape.values, fill.mean, fill.scale))
    for one, level, values, mean, scale in zip(recordings, levels, *parts, strict=True):
        gaps = np.isnan(one.values)
        beliefs.append(
            Belief(
                np.where(gaps, level.undo(mean.T), one.values),
                np.zeros_like(gaps),
                np.where(gaps, scale.T / level.gain, 0),
                model.imputer,
                Tape.join([values]),
            )
        )
    return beliefs
