"""What the user and the format say of each column: its kind, its bounds and its decimals."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds import KINDS
from tsjax.tables.columns.markers import marker_values
from tsjax.tables.columns.roles import Roles
from tsjax.tables.settings import Bounds, Settings
from tsjax.tables.table import Table


class Rule(NamedTuple):
    column: int  # Its place in the table.
    name: str
    labels: Sequence[str] = ()  # Empty for a column of numbers.
    kinds: Mapping[str | None, str] = {}  # As stated for a series, or under None for all.
    bounds: Bounds = (None, None)
    decimals: int | None = None
    never_zero: bool = False  # 0 marks a gap, so no fill is below the lowest reading.

    def stated_kind(self, series: str) -> str | None:
        return "state" if self.labels else self.kinds.get(series, self.kinds.get(None))

    def words(self, series: str) -> set[str]:
        """The hints in the header and the series' name."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {series}")
        return set(re.findall(r"[^\W\d_]+|%", spaced.lower()))


def find_rules(
    table: Table, roles: Roles, series: list[str], settings: Settings
) -> dict[int, Rule]:
    kinds, bounds = _stated_kinds(table, series, settings), _stated_bounds(table, settings)
    never_zero = 0 in marker_values(settings.missing)
    rules = {}
    for index in roles.values:
        column, labels = table.columns[index], roles.labels.get(index, [])
        pairs = zip(bounds.get(None, (None, None)), bounds.get(index, (None, None)), strict=True)
        low, high = (None if labels else for_all if own is None else own for for_all, own in pairs)
        if not (-math.inf if low is None else low) <= (math.inf if high is None else high):
            raise InputError(f"The lowest fill, {low}, must not exceed the highest, {high}.")
        own_kinds = kinds.get(None, {}) | kinds.get(index, {})
        rules[index] = Rule(
            index, column.name, labels, own_kinds, (low, high), column.decimals, never_zero
        )
    return rules


def _stated_kinds(
    table: Table, series: list[str], settings: Settings
) -> dict[int | None, dict[str | None, str]]:
    """By column and series, with None for all. A name is a column's, or else a series'."""
    kinds: dict[int | None, dict[str | None, str]] = {}
    for name, kind in settings.kinds.items():
        if kind not in KINDS:
            raise InputError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
        if str(name) in series and all(column.name != str(name) for column in table.columns):
            kinds.setdefault(None, {})[str(name)] = kind
            continue
        for index in table.find([name]):
            if table.columns[index].numbers is None and kind != "state":
                raise InputError(f"Column {name!r} holds no numbers, so it can only be a state.")
            kinds[index] = {None: kind}
    return kinds


def _stated_bounds(table: Table, settings: Settings) -> dict[int | None, Bounds]:
    given = settings.bounds if isinstance(settings.bounds, Mapping) else {None: settings.bounds}
    bounds: dict[int | None, Bounds] = {}
    for name, pair in given.items():
        if np.array(pair).shape != (2,):
            raise InputError(f"Give bounds as (lowest, highest), not {pair!r}.")
        low, high = (None if end is None else float(end) for end in pair)
        bounds |= dict.fromkeys([None] if name is None else table.find([name]), (low, high))
    return bounds
