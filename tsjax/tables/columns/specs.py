"""What the user and the file's format state about each column: its kind, bounds and decimals."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds import KINDS, DiscreteState
from tsjax.tables.columns.markers import marker_values
from tsjax.tables.columns.roles import Roles
from tsjax.tables.settings import Bounds, Settings
from tsjax.tables.table import Table

_UNBOUNDED: Bounds = (None, None)


class ColumnSpec(NamedTuple):
    """What is stated about one column that the model gets."""

    table_index: int
    name: str
    labels: Sequence[str] = ()  # Its texts. Empty for a column of numbers.
    kinds: Mapping[str | None, str] = {}  # Its stated kind by series. The key None stands for all.
    bounds: Bounds = _UNBOUNDED
    decimals: int | None = None  # The fewest that a fill is written with. None is no rounding.
    never_zero: bool = False  # Whether 0 marks a gap, so that no fill may be 0.

    def stated_kind(self, series: str) -> str | None:
        """Returns the name of its kind in a series, or None if that is to be found."""
        if self.labels:
            return DiscreteState.name
        return self.kinds.get(series, self.kinds.get(None))

    def words(self, series: str) -> set[str]:
        """Returns the lower-case words of its header and a series' name, which hint at its kind."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {series}")
        return set(re.findall(r"[^\W\d_]+|%", spaced.lower()))


def make_specs(
    table: Table, roles: Roles, series_names: list[str], settings: Settings
) -> list[ColumnSpec]:
    """Returns the spec of each column that is learned from."""
    kinds = _stated_kinds(table, series_names, settings)
    bounds = _stated_bounds(table, settings)
    never_zero = 0 in marker_values(settings.missing)
    return [
        ColumnSpec(
            table_index=table_index,
            name=table.columns[table_index].name,
            labels=roles.labels.get(table_index, []),
            kinds=kinds.get(None, {}) | kinds.get(table_index, {}),
            bounds=_UNBOUNDED if table_index in roles.labels else _bounds_of(table_index, bounds),
            decimals=table.columns[table_index].decimals,
            never_zero=never_zero,
        )
        for table_index in roles.values
    ]


def _stated_kinds(
    table: Table, series_names: list[str], settings: Settings
) -> dict[int | None, dict[str | None, str]]:
    """Returns the user's kinds by column index and then by series, where None stands for all.

    The user names either a column or a series. A name that could be both is the column's.
    """
    kinds: dict[int | None, dict[str | None, str]] = {}
    for name, kind in settings.kinds.items():
        if kind not in KINDS:
            raise InputError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
        if str(name) in series_names and all(column.name != str(name) for column in table.columns):
            kinds.setdefault(None, {})[str(name)] = kind
            continue
        for table_index in table.find([name]):
            if table.columns[table_index].numbers is None and kind != DiscreteState.name:
                raise InputError(f"Column {name!r} holds no numbers, so it can only be a state.")
            kinds[table_index] = {None: kind}
    return kinds


def _stated_bounds(table: Table, settings: Settings) -> dict[int | None, Bounds]:
    """Returns the user's bounds by column index, where None stands for all columns."""
    given = settings.bounds if isinstance(settings.bounds, Mapping) else {None: settings.bounds}
    bounds: dict[int | None, Bounds] = {}
    for name, pair in given.items():
        if np.array(pair).shape != (2,):
            raise InputError(f"Give bounds as (lowest, highest), not {pair!r}.")
        low, high = (None if end is None else float(end) for end in pair)
        table_indices = [None] if name is None else table.find([name])
        bounds |= dict.fromkeys(table_indices, (low, high))
    return bounds


def _bounds_of(table_index: int, bounds: dict[int | None, Bounds]) -> Bounds:
    """Returns a column's own bounds, with those for all columns where it has none."""
    low, high = bounds.get(table_index, _UNBOUNDED)
    shared_low, shared_high = bounds.get(None, _UNBOUNDED)
    low = shared_low if low is None else low
    high = shared_high if high is None else high
    if not (-math.inf if low is None else low) <= (math.inf if high is None else high):
        raise InputError(f"The lowest fill, {low}, must not exceed the highest, {high}.")
    return low, high
