"""Kinds of column. Each is a way into the imputer and a way back; `number.py` has the contract."""

from tsjax.tables.columns.kinds.angle import Angle
from tsjax.tables.columns.kinds.count import Count
from tsjax.tables.columns.kinds.mass import Mass
from tsjax.tables.columns.kinds.number import Number, Readings
from tsjax.tables.columns.kinds.state import State
from tsjax.tables.columns.kinds.total import Total

# A column is of the first kind that suits it.
KINDS: dict[str, type[Number]] = {
    kind.name: kind for kind in (Angle, Total, State, Count, Mass, Number)
}


def find_kind(readings: Readings, stated: str | None = None) -> Number:
    if not len(readings.seen):
        return State() if stated == "state" or readings.binary else Number.of(readings)
    if stated:
        return KINDS[stated].of(readings)
    return next(kind for kind in KINDS.values() if kind.suits(readings)).of(readings)
