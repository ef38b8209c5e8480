"""The series of a table (panel data), as the `(channel, time)` arrays that the imputer takes.

One model serves all of a table's series. So that it can, each recording is

1. preceded by the rows of its series that the model has kept from earlier calls;
2. scaled and shifted, if its size or level is far from the usual one;
3. given companion channels, which hold what the other series read at the same times.

A *donor* is a series of the table whose readings are lent to the others. A *companion* is an extra
channel that is computed from the donors, such as their mean (preprocessing/companions.py).
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from jaxtyping import Float

from tsjax.imputers.default import inputs
from tsjax.imputers.default.model import Model
from tsjax.imputers.default.preprocessing import companions
lazy from tsjax.imputers.default import migration


@dataclasses.dataclass(frozen=True)
class PanelSettings:
    """How much of each series is used, and how far series may differ in size."""

    # A call uses this many earlier steps, or this many of the longest cycle if that is more.
    history_steps: int = 4000
    history_cycles: int = 12
    cycles_per_piece: int = 8  # A long series is fitted to in pieces of at least so many cycles.
    # A series within this factor of the usual size keeps its size, which is informative.
    size_tolerance: float = 2.0


SETTINGS = PanelSettings()


class Recording(NamedTuple):
    """One series of a table, or one piece of a series that was cut at long breaks."""

    values: np.ndarray  # (time, column) float64 on an even grid, NaN for gaps, in the user's units.
    # The first row's time in grid steps since 1970-01-01; for numbers value / step; 0 with no
    # clock. Recordings whose times overlap are simultaneous, and learn from each other.
    start: float = 0.0
    series: str = ""  # The pieces of one series share its name.

    @property
    def first(self) -> int:
        """The first row's step."""
        return int(np.floor(self.start + 0.5))

    @property
    def end(self) -> int:
        """The step after the last row."""
        return self.first + len(self.values)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Panel:
    """What is kept of a table's series, and how they relate to each other."""

    history: list[Recording]
    # (2, column): the mean and deviation of the usual series, if there are several.
    usual_moments: np.ndarray | None = None
    # By series, (2, column, 1): the gain and offset that bring it near the usual one.
    level_maps: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    donors: tuple[str, ...] = ()  # The series from which companion channels are made.
    columns_with_companions: tuple[int, ...] = ()  # Their positions among the recordings' columns.
    companions_per_column: int = 0  # 1 for the donors' mean, and 2 for a regression on them too.

    @property
    def companion_channels(self) -> int:
        return self.companions_per_column * len(self.columns_with_companions)


@dataclasses.dataclass(frozen=True, eq=False)
class RecordingModel:
    """An imputer fitted to a table's recordings."""

    columns: tuple[str, ...]
    imputer: Model
    panel: Panel

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that it uses, in rows."""
        return self.imputer.periods

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> Any:
        """Returns today's tree for that of an older file, or a newly fitted model."""
        return migration.upgrade_recording_model(tree, version)


def fit(recordings: Sequence[Recording], *, share: bool, seed: int) -> Panel:
    """Returns the panel of these recordings. With `share`, its series learn from each other."""
    series = _by_series(recordings)
    if len(series) == 1:
        return Panel(history=list(recordings))
    moments = {name: _moments(pieces) for name, pieces in series.items()}
    usual = _usual_moments(np.array(list(moments.values())))
    level_maps = {name: _level_map(own, usual) for name, own in moments.items()}
    panel = Panel(history=list(recordings), usual_moments=usual, level_maps=level_maps)
    if not share:
        return panel

    starts = [one.first for one in recordings]
    columns, count = companions.plan([one.values.T for one in recordings], starts)
    span = max(one.end for one in recordings) - min(starts)
    return dataclasses.replace(
        panel,
        donors=companions.choose_donors(list(series), span, seed),
        columns_with_companions=tuple(columns),
        companions_per_column=count,
    )


def training_set(
    panel: Panel, recordings: Sequence[Recording], periods: Sequence[float], seed: int
) -> inputs.TrainingSet:
    """Returns the recordings stacked for a fit. `periods` are the cycles that they may have."""
    series = to_channels(panel, recordings, level_maps_for(panel, recordings))
    longest = max(len(one.values) for one in recordings)
    longest_cycle = max((period for period in periods if period < longest / 1.5), default=0)
    length = max(inputs.SETTINGS.piece_length, int(SETTINGS.cycles_per_piece * longest_cycle))
    return inputs.TrainingSet(
        values=inputs.stack_pieces(series, length, seed),
        in_sample=True,
        covariates=panel.companion_channels,
    )


def after_history(model: RecordingModel, recordings: Sequence[Recording]) -> list[Recording]:
    """Returns each recording, preceded by the model's rows of the steps just before it."""
    history = _by_series(model.panel.history)
    given = _by_series(recordings)
    extended = []
    for one in recordings:
        earliest = one.first - _history_steps(model)
        is_first_piece = one is given[one.series][0]
        kept = history.get(one.series, []) if is_first_piece else []
        before = [piece for piece in kept if piece.first < one.first and piece.end > earliest]
        if before:
            first = max(min(piece.first for piece in before), earliest)
            one = Recording(_overlay([*before, one], first, one.end), first, one.series)
        extended.append(one)
    return extended


def latest_rows(model: RecordingModel, recordings: Sequence[Recording]) -> list[Recording]:
    """Returns, for each series, the latest rows of the model's history and these recordings."""
    history = []
    for name, pieces in _by_series([*model.panel.history, *recordings]).items():
        end = max(piece.end for piece in pieces)
        earliest = end - _history_steps(model)
        first = max(min(piece.first for piece in pieces if piece.end > earliest), earliest)
        history.append(Recording(_overlay(pieces, first, end), first, name))
    return history


def level_maps_for(
    panel: Panel, recordings: Sequence[Recording], *, past_only: bool = False
) -> dict[str, Float[np.ndarray, "2 column 1"]]:
    """Returns each series' gain and offset.

    Those of a new series come from all its readings, so with `past_only` it is left as it is.
    """
    level_maps = {}
    for name, pieces in _by_series(recordings).items():
        if name in panel.level_maps:
            level_maps[name] = panel.level_maps[name]
        elif panel.usual_moments is not None and not past_only:
            level_maps[name] = _level_map(_moments(pieces), panel.usual_moments)
        else:
            shape = pieces[0].values.shape[1], 1
            level_maps[name] = np.array([np.ones(shape), np.zeros(shape)])
    return level_maps


def to_channels(
    panel: Panel,
    recordings: Sequence[Recording],
    level_maps: dict[str, np.ndarray],
    *,
    past_only: bool = False,
) -> list[Float[np.ndarray, "channel time"]]:
    """Returns each recording's columns near the usual size, followed by their companions.

    Companions draw on all times, so with `past_only` they are left empty.
    """
    series = []
    for one in recordings:
        gain, offset = level_maps[one.series]
        series.append(one.values.T * gain + offset)
    if not panel.columns_with_companions:
        return series
    if past_only:
        padding = (0, panel.companion_channels), (0, 0)
        return [np.pad(one, padding, constant_values=np.nan) for one in series]
    return _with_companions(panel, recordings, series)


def _with_companions(
    panel: Panel, recordings: Sequence[Recording], series: list[np.ndarray]
) -> list[np.ndarray]:
    """Returns each `(channel, time)` series with the channels that the other series give it."""
    known = _by_series([*panel.history, *recordings])
    names = [name for name in panel.donors if name in known]
    pieces = [piece for name in names for piece in known[name]]
    first, end = min(piece.first for piece in pieces), max(piece.end for piece in pieces)
    longest = max(len(piece.values) for piece in pieces)
    first = max(first, end - companions.SETTINGS.max_span_ratio * longest)
    columns = list(panel.columns_with_companions)
    shared = np.array([_overlay(known[name], first, end)[:, columns] for name in names])
    donor_index = {name: index for index, name in enumerate(names)}

    channels = [[own] for own in series]
    for column, values in zip(columns, np.moveaxis(shared, -1, 0), strict=True):
        donors = companions.make_donors(values)
        for one, own, parts in zip(recordings, series, channels, strict=True):
            added = companions.make_channels(
                own[column],
                donors,
                steps=np.arange(one.first, one.end) - first,
                own_index=donor_index.get(one.series),
                count=panel.companions_per_column,
            )
            parts.append(added)
    return [np.concatenate(parts) for parts in channels]


def _history_steps(model: RecordingModel) -> int:
    """Returns how many of a series' latest steps a model keeps."""
    longest_cycle = max(model.periods, default=0)
    return max(SETTINGS.history_steps, int(SETTINGS.history_cycles * longest_cycle))


def _by_series(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    """Returns the recordings grouped by the name of their series, in the order given."""
    pieces: dict[str, list[Recording]] = {}
    for one in recordings:
        pieces.setdefault(one.series, []).append(one)
    return pieces


def _overlay(pieces: Sequence[Recording], first: int, end: int) -> Float[np.ndarray, "time column"]:
    """Returns the steps from `first` to `end`, each from the last of the pieces that covers it."""
    values = np.full((end - first, pieces[0].values.shape[1]), np.nan)
    for piece in pieces:
        low, high = max(first, piece.first), min(end, piece.end)
        if low < high:
            rows = piece.values[low - piece.first : high - piece.first]
            values[low - first : high - first] = rows
    return values


def _moments(pieces: Sequence[Recording]) -> Float[np.ndarray, "2 column"]:
    """Returns each column's robust mean and deviation, over all the pieces."""
    return companions.moments(np.concatenate([piece.values for piece in pieces]).T)


def _usual_moments(moments: Float[np.ndarray, "series 2 column"]) -> Float[np.ndarray, "2 column"]:
    """Returns, for each column, the mean and deviation of the series of median deviation."""
    usual = np.zeros(moments.shape[1:])
    for column, deviations in enumerate(moments[:, 1].T):
        varied = np.flatnonzero(deviations > 0)
        if len(varied):
            median_series = varied[np.argsort(deviations[varied])[len(varied) // 2]]
            usual[:, column] = moments[median_series, :, column]
    return usual


def _level_map(
    own: Float[np.ndarray, "2 column"], usual: Float[np.ndarray, "2 column"]
) -> Float[np.ndarray, "2 column 1"]:
    """Returns the least gain and offset that bring a series within tolerance of the usual one."""
    mean, deviation = own
    usual_mean, usual_deviation = usual
    both_vary = deviation * usual_deviation > 0
    ratio = np.divide(usual_deviation, deviation, out=np.ones_like(deviation), where=both_vary)
    gain = ratio / np.clip(ratio, 1 / SETTINGS.size_tolerance, SETTINGS.size_tolerance)
    distance = np.nan_to_num(usual_mean - mean * gain) * (usual_deviation > 0)
    tolerance = 2 * SETTINGS.size_tolerance * usual_deviation
    return np.array([gain, distance - np.clip(distance, -tolerance, tolerance)])[..., None]
