"""Filling long recordings: tables on an even grid, with time down the rows."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from tsjax._system.threads import single_threaded_blas
from tsjax.imputers import batches, panel
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.model import Model
from tsjax.imputers.default.posterior import Posterior
from tsjax.progress import Progress, silent

LEAST_PIECE = 1 << 15  # A longer series is fitted to in pieces, each of several of its cycles.
LEAST_HISTORY, CYCLES_OF_HISTORY = 4000, 12  # The steps before a call's own that are used.


class Recording(NamedTuple):
    """One series of a table, or one piece of a series that was cut at long breaks."""

    values: np.ndarray  # (time, column) float64 on an even grid, NaN for gaps, in the user's units.
    # The first row's time in grid steps since 1970-01-01; for numbers value / step; 0 with no
    # clock. Recordings whose times overlap are simultaneous, and learn from each other.
    start: float = 0.0
    series: str = ""  # The pieces of one series share its name.

    @property
    def first(self) -> int:
        return int(np.floor(self.start + 0.5))

    @property
    def end(self) -> int:
        return self.first + len(self.values)


@dataclasses.dataclass(frozen=True, eq=False)
class RecordingModel:
    """An imputer fitted to a table."""

    columns: tuple[str, ...]
    imputer: Model
    history: list[Recording]
    usual: np.ndarray | None  # The moments that each series is brought near, if there are several.
    levels: dict[str, np.ndarray]  # The gain and offset that do so.
    donors: list[str]  # The series that others learn from,
    accompanied: list[int]  # in these columns,
    companions: int  # through this many more channels for each.

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that it uses, in rows."""
        return self.imputer.periods

    def to_tree(self) -> dict[str, Any]:
        nothing = np.zeros((0, len(self.columns)))
        return vars(self) | {
            "history": [[one.series, one.start, len(one.values)] for one in self.history],
            "readings": np.concatenate([nothing, *(one.values for one in self.history)]),
            "levels": [list(self.levels), np.array(list(self.levels.values()))],
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        ends = np.cumsum([rows for *_, rows in tree["history"]], dtype=int)
        pieces = zip(tree["history"], np.split(tree.pop("readings"), ends), strict=False)
        tree["history"] = [Recording(values, start, name) for (name, start, _), values in pieces]
        tree["levels"] = dict(zip(*tree["levels"], strict=True))
        tree["columns"] = tuple(tree["columns"])
        return cls(**tree)


@dataclasses.dataclass(frozen=True)
class Belief:
    """What is believed of one recording.

    Every array is `(time, column)`, and equal to the reading on observed cells.
    """

    _recording: Recording
    _posterior: Posterior  # Of one series: the recording after its history, with its companions.
    _mean: np.ndarray
    _level: np.ndarray
    _normals: Callable[[np.random.Generator], np.ndarray]

    def _own(self, cells: np.ndarray) -> np.ndarray:
        rows, columns = self._recording.values.shape
        return cells[:columns, -rows:].T

    def _in_own_units(self, cells: np.ndarray) -> np.ndarray:
        readings, (gain, offset) = self._recording.values, self._level[..., 0]
        return np.where(np.isnan(readings), (self._own(cells) - offset) / gain, readings)

    @property
    def mean(self) -> np.ndarray:
        return self._in_own_units(self._mean)

    @property
    def suspect(self) -> np.ndarray:
        """Readings that their own past and future contradict."""
        return self._own(self._posterior.suspect[0])

    def at(self, normal: np.ndarray | float) -> np.ndarray:
        """The value as far out as a standard normal value: `at(0)` is the median."""
        if np.ndim(normal):
            scores = np.zeros(self._mean.shape)
            self._own(scores)[:] = normal
            return self._in_own_units(self._posterior.at(scores)[0])
        return self._in_own_units(self._posterior.at(float(normal))[0])

    def normals(self, rng: np.random.Generator) -> np.ndarray:
        """Standard normal values, correlated as the errors are: `at(normals(rng))` is a draw."""
        return self._own(self._normals(rng))


def _by_series(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    found: dict[str, list[Recording]] = {}
    for one in recordings:
        found.setdefault(one.series, []).append(one)
    return found


def _laid_over(pieces: Sequence[Recording], first: int, end: int) -> np.ndarray:
    """The steps from `first` to `end`, from the last of the pieces that has each."""
    values = np.full((end - first, pieces[0].values.shape[1]), np.nan)
    for piece in pieces:
        low, high = max(first, piece.first), min(end, piece.end)
        if low < high:
            values[low - first : high - first] = piece.values[
                low - piece.first : high - piece.first
            ]
    return values


def _moments(pieces: Sequence[Recording]) -> np.ndarray:
    return panel.moments(np.concatenate([piece.values for piece in pieces]).T)


def _levels(
    model: RecordingModel, recordings: Sequence[Recording], *, find: bool
) -> dict[str, np.ndarray]:
    """Each series' gain and offset. A new one's come from its readings, if we may `find` them."""
    levels = {}
    for name, pieces in _by_series(recordings).items():
        if name in model.levels:
            levels[name] = model.levels[name]
        elif find and model.usual is not None:
            levels[name] = panel.level_map(_moments(pieces), model.usual)
        else:
            levels[name] = np.array([1.0, 0.0])[:, None, None].repeat(len(model.columns), axis=1)
    return levels


def _channels(
    model: RecordingModel,
    recordings: Sequence[Recording],
    levels: dict[str, np.ndarray],
    accompany: bool = True,
) -> list[np.ndarray]:
    """The recordings as the imputer takes them: near the usual size, then their companions."""
    channels = [one.values.T * levels[one.series][0] + levels[one.series][1] for one in recordings]
    if not model.accompanied:
        return channels
    if not accompany:
        more = model.companions * len(model.accompanied)
        return [np.pad(one, ((0, more), (0, 0)), constant_values=np.nan) for one in channels]
    known = _by_series([*model.history, *recordings])
    pieces = [piece for name in model.donors for piece in known.get(name, ())]
    names = [name for name in model.donors if name in known]
    first, end = min(piece.first for piece in pieces), max(piece.end for piece in pieces)
    first = max(first, end - 20 * max(len(piece.values) for piece in pieces))
    shared = np.array([_laid_over(known[name], first, end)[:, model.accompanied] for name in names])
    places = {name: place for place, name in enumerate(names)}
    added: list[list[np.ndarray]] = [[own] for own in channels]
    for column, values in zip(model.accompanied, np.moveaxis(shared, -1, 0), strict=True):
        donors = panel.make_donors(values)
        for one, own in zip(recordings, added, strict=True):
            steps = np.arange(one.first, one.end) - first
            own.append(
                panel.companions(
                    own[0][column], donors, steps, places.get(one.series), model.companions
                )
            )
    return [np.concatenate(own) for own in added]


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
    options: dict[str, Any] = {"seed": seed, "fast": fast, "effort": effort, "without": without}
    config = Config(calendar=calendar, periods=periods, table=True, **options)
    batches.check_size([one.values.T for one in recordings])
    series = _by_series(recordings)
    unfitted: Any = None
    model = RecordingModel(tuple(columns), unfitted, list(recordings), None, {}, [], [], 0)
    if len(series) > 1:
        each = np.array([_moments(pieces) for pieces in series.values()])
        usual = panel.usual_moments(each)
        levels = {name: panel.level_map(own, usual) for name, own in zip(series, each, strict=True)}
        model = dataclasses.replace(model, usual=usual, levels=levels)
    if len(series) > 1 and config.uses("other series"):
        values, starts = [one.values.T for one in recordings], [one.first for one in recordings]
        accompanied, companions = panel.plan_companions(values, starts)
        span = max(one.end for one in recordings) - min(starts)
        donors = np.random.default_rng(seed).permutation(len(series))[
            : max(panel.MOST_DONOR_CELLS // span, 8)
        ]
        names = list(series)
        model = dataclasses.replace(
            model,
            donors=[names[at] for at in np.sort(donors)],
            accompanied=accompanied,
            companions=companions,
        )
    with single_threaded_blas():
        channels = _channels(model, recordings, _levels(model, recordings, find=True))
        longest = max(len(one.values) for one in recordings)
        cycles = [period for period in (periods or calendar) if period < longest / 1.5]
        stacked = batches.for_training(
            channels, max(LEAST_PIECE, int(8 * max(cycles, default=0))), seed
        )
    config = dataclasses.replace(config, helpers=model.companions * len(model.accompanied))
    return dataclasses.replace(model, imputer=batches.fit(stacked, config, progress))


def _reach(model: RecordingModel) -> int:
    return max(LEAST_HISTORY, int(CYCLES_OF_HISTORY * max(model.periods, default=0)))


def _after_history(model: RecordingModel, recordings: Sequence[Recording]) -> list[Recording]:
    """Each recording, with what the model holds of the steps before it."""
    held, given, longer = _by_series(model.history), _by_series(recordings), []
    for one in recordings:
        earliest = one.first - _reach(model)
        own = held.get(one.series, []) if one is given[one.series][0] else []
        before = [piece for piece in own if piece.first < one.first and piece.end > earliest]
        if before:
            first = max(min(piece.first for piece in before), earliest)
            one = Recording(_laid_over([*before, one], first, one.end), first, one.series)
        longer.append(one)
    return longer


def infer(
    model: RecordingModel,
    recordings: Sequence[Recording],
    *,
    past_only: bool = False,
    progress: Progress = silent,
) -> list[Belief]:
    """What the model believes of each recording. With `past_only`, no later row has any say."""
    longer = _after_history(model, recordings)
    levels = _levels(model, longer, find=not past_only)
    with single_threaded_blas():
        channels = _channels(model, longer, levels, accompany=not past_only)
        parts = (
            _from_the_past(model, channels) if past_only else _from_all(model, channels, progress)
        )
    return [
        Belief(one, posterior, mean, levels[one.series], normals)
        for one, (posterior, mean, normals) in zip(recordings, parts, strict=True)
    ]


def _from_all(model: RecordingModel, channels: list[np.ndarray], progress: Progress) -> list[Any]:
    def parts(batch: batches.Batch) -> list[Any]:
        return [
            (
                batch.posterior.take(slice(at, at + 1)),
                mean,
                functools.partial(batch.normals, index=at),
            )
            for at, mean in enumerate(batch.mean)
        ]

    return batches.in_order(batches.infer_all(model.imputer, channels, progress), parts)


def _from_the_past(model: RecordingModel, channels: list[np.ndarray]) -> list[Any]:
    from tsjax.imputers.default import forecast  # SciPy's solvers take a while to load.

    posteriors = map(forecast.Forecaster(model.imputer).infer, channels)
    return [
        (one, one.mean()[0], functools.partial(forecast.normals, observed=one.observed[0]))
        for one in posteriors
    ]


def extend(model: RecordingModel, recordings: Sequence[Recording]) -> RecordingModel:
    """The model, not refitted, with these rows in its history, which keeps the latest."""
    history = []
    for name, pieces in _by_series([*model.history, *recordings]).items():
        end = max(piece.end for piece in pieces)
        first = min(piece.first for piece in pieces if piece.end > end - _reach(model))
        first = max(first, end - _reach(model))
        history.append(Recording(_laid_over(pieces, first, end), first, name))
    return dataclasses.replace(model, history=history)
