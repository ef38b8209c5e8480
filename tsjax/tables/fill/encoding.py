"""The way into the imputer: a series' columns become the channels that their kinds ask for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.kinds import find_kind
from tsjax.tables.columns.kinds.number import Number, Readings
from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.columns.relations.sums import Sum, deduced
from tsjax.tables.columns.relations.switches import Switch, switched_off
from tsjax.tables.columns.specs import Rule
from tsjax.tables.time.gaps import so_far
from tsjax.tables.time.series import Series

Relation = Sum | Order | Switch


class Encoded(NamedTuple):
    series: Series
    kinds: list[Number]
    trusted: np.ndarray  # The points at which no row is known to break a relation.
    known: np.ndarray  # (point, column): the readings, and the cells that relations give exactly.
    given: np.ndarray  # (point, channel)
    channels: list[tuple[int, str]]
    spans: list[slice]  # Each column's channels.

    def places(self, channels: dict[tuple[int, str], int]) -> np.ndarray:
        """Where each channel stands among the imputer's, or -1."""
        return np.array([channels.get(channel, -1) for channel in self.channels])

    def pieces(self, channels: dict[tuple[int, str], int]) -> list[tuple[np.ndarray, float]]:
        """The imputer's `(time, channel)` values and the start of each piece between breaks."""
        own, places = self.series.on_grid(self.given), self.places(channels)
        grid = np.full((len(own), len(channels)), np.nan)
        grid[:, places[places >= 0]] = own[:, places >= 0]
        return list(zip(np.split(grid, self.series.cuts), self.series.starts(), strict=True))


def find_kinds(series: Sequence[Series], rules: Sequence[Rule]) -> list[list[Number]]:
    """For each series, the kind of each column."""
    kinds: list[list[Number]] = [[] for _ in series]
    for column, rule in enumerate(rules):
        values = [np.ascontiguousarray(one.readings[:, column]) for one in series]
        binary = _is_binary(np.concatenate(values))
        for own, one, readings in zip(kinds, series, values, strict=True):
            evidence = Readings(rule.name, readings, rule.words(one.name), binary)
            own.append(find_kind(evidence, rule.stated_kind(one.name)))
    return kinds


def _is_binary(values: np.ndarray) -> bool:
    zeros, ones = (values == 0).sum(), (values == 1).sum()
    return bool(zeros and ones and 4 <= zeros + ones == (~np.isnan(values)).sum())


def encode(series: Series, kinds: list[Number], relations: Sequence[Relation]) -> Encoded:
    broken = np.zeros(len(series.time), bool)
    for relation in relations:
        broken |= relation.broken(series.readings)
    trusted = ~so_far(broken, series.past_only)
    switches = [one for one in relations if isinstance(one, Switch)]
    sums = [one for one in relations if isinstance(one, Sum)]
    known = deduced(sums, switched_off(switches, series.readings, trusted), trusted)
    parts = [kind.encode(known[:, column], series.time) for column, kind in enumerate(kinds)]
    stops = np.cumsum([part.shape[1] for part in parts])
    spans = [slice(stop - part.shape[1], stop) for part, stop in zip(parts, stops, strict=True)]
    channels = [(column, end) for column, kind in enumerate(kinds) for end in kind.channels()]
    return Encoded(series, kinds, trusted, known, np.hstack(parts), channels, spans)
