"""The way into the imputer: a series' columns become the channels that their kinds ask for."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.kinds import Kind, Readings, find_kind
from tsjax.tables.columns.relations.sums import deduce_from_sums
from tsjax.tables.columns.relations.switches import zero_where_off
from tsjax.tables.columns.specs import ColumnSpec
from tsjax.tables.fill.model import Channel, TableModel
from tsjax.tables.plan import Plan
from tsjax.tables.time.gaps import so_far
from tsjax.tables.time.grid import Track
from tsjax.tables.time.series import Series, make_series
lazy from tsjax.imputers.default.panel import Recording


class EncodedSeries(NamedTuple):
    """One series as channels. Its kinds may give it channels that other series lack."""

    series: Series
    kinds: list[Kind]  # One for each column.
    relations_apply: np.ndarray  # (point,): whether no reading is known to violate a relation.
    known: np.ndarray  # (point, column): the readings, and the values that relations give exactly.
    values: np.ndarray  # (point, channel): `known`, encoded.
    channels: list[Channel]
    channel_slices: list[slice]  # Each column's channels.

    def imputer_indices(self, model: TableModel) -> np.ndarray:
        """Returns each channel's index among the imputer's, or -1 if the imputer lacks it."""
        indices = {channel: position for position, channel in enumerate(model.channels)}
        return np.array([indices.get(channel, -1) for channel in self.channels])

    def recordings(self, model: TableModel, name: str) -> list[Recording]:
        """Returns the imputer's input for each piece between breaks; none if all are empty."""
        on_grid = self.series.on_grid(self.values)
        indices = self.imputer_indices(model)
        grid = np.full((len(on_grid), len(model.channels)), np.nan)
        grid[:, indices[indices >= 0]] = on_grid[:, indices >= 0]
        if np.isnan(grid).all():
            return []
        pieces = zip(np.split(grid, self.series.cuts), self.series.starts(), strict=True)
        return [Recording(values, start, name) for values, start in pieces]


def lay_out_series(
    plan: Plan, tracks: Sequence[Track], readings: np.ndarray, model: TableModel | None = None
) -> list[Series]:
    """Returns each track's part of the table's `readings`, after any rows that `model` has kept."""
    recent = model.recent if model and plan.shares_clock(model) else {}
    return [
        make_series(
            track,
            readings[track.rows],
            recent.get(track.name),
            among=len(tracks),
            past_only=plan.settings.past_only,
        )
        for track in tracks
    ]


def find_kinds(all_series: Sequence[Series], specs: Sequence[ColumnSpec]) -> list[list[Kind]]:
    """Returns for each series the kind of each column."""
    kinds: list[list[Kind]] = [[] for _ in all_series]
    for column, spec in enumerate(specs):
        by_series = [np.ascontiguousarray(series.readings[:, column]) for series in all_series]
        binary = _is_binary(np.concatenate(by_series))
        for series, values, series_kinds in zip(all_series, by_series, kinds, strict=True):
            readings = Readings(spec.name, values, spec.words(series.name), binary)
            series_kinds.append(find_kind(readings, spec.stated_kind(series.name)))
    return kinds


def commonest_kinds(kinds_by_series: Iterable[list[Kind]]) -> list[Kind]:
    """Returns for each column the kind that most series have, as fitted to the first of them."""
    commonest = []
    for kinds in zip(*kinds_by_series, strict=True):
        name = collections.Counter(kind.name for kind in kinds).most_common(1)[0][0]
        commonest.append(next(kind for kind in kinds if kind.name == name))
    return commonest


def encode(plan: Plan, all_series: Sequence[Series], model: TableModel) -> list[EncodedSeries]:
    """Returns the series as channels, by the model's kinds and relations.

    Kinds are found afresh for a series that is new to the model, and where the user states another.
    """
    if not plan.settings.kinds and all(series.name in model.kinds for series in all_series):
        kinds = [model.kinds[series.name] for series in all_series]
    elif plan.settings.past_only:
        kinds = _kinds_without_looking(all_series, plan.specs, model)
    else:
        kinds = _saved_or_found_kinds(all_series, plan.specs, model)
    return [encode_series(*pair, model) for pair in zip(all_series, kinds, strict=True)]


def encode_series(series: Series, kinds: list[Kind], model: TableModel) -> EncodedSeries:
    """Returns one series as channels, with the gaps closed that the model's relations determine."""
    violated = np.zeros(len(series.time), bool)
    for relation in model.relations:
        violated |= relation.violated(series.readings)
    relations_apply = ~so_far(violated, series.past_only)
    known = zero_where_off(model.switches, series.readings, relations_apply)
    known = deduce_from_sums(model.sums, known, relations_apply)

    parts = []
    channels: list[Channel] = []
    channel_slices = []
    for column, kind in enumerate(kinds):
        first = len(channels)
        parts.append(kind.encode(known[:, column], series.time))
        channels += [(column, suffix) for suffix in kind.channel_suffixes()]
        channel_slices.append(slice(first, len(channels)))
    return EncodedSeries(
        series=series,
        kinds=kinds,
        relations_apply=relations_apply,
        known=known,
        values=np.hstack(parts),
        channels=channels,
        channel_slices=channel_slices,
    )


def _is_binary(values: np.ndarray) -> bool:
    """Returns whether there are four or more readings, which are 0s and 1s and nothing else."""
    zeros, ones = (values == 0).sum(), (values == 1).sum()
    return bool(zeros and ones and 4 <= zeros + ones == (~np.isnan(values)).sum())


def _saved_or_found_kinds(
    all_series: Sequence[Series], specs: Sequence[ColumnSpec], model: TableModel
) -> list[list[Kind]]:
    """Returns the model's kinds, but the readings' where it has none or the user states another."""
    kinds = find_kinds(all_series, specs)
    for series, series_kinds in zip(all_series, kinds, strict=True):
        for column, saved in enumerate(model.kinds.get(series.name, ())):
            if specs[column].stated_kind(series.name) in (None, saved.name):
                series_kinds[column] = saved
    return kinds


def _kinds_without_looking(
    all_series: Sequence[Series], specs: Sequence[ColumnSpec], model: TableModel
) -> list[list[Kind]]:
    """Returns kinds that depend on no reading: a new series takes the model's commonest ones."""
    commonest = commonest_kinds(model.kinds.values())
    if not commonest:  # A model of format 1 has no kinds.
        emptied = [series._replace(readings=series.readings[:0]) for series in all_series]
        return find_kinds(emptied, specs)
    return [model.kinds.get(series.name, commonest) for series in all_series]
