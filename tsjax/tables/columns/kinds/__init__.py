"""Kinds of column. base.py says what a kind must do. A column is tested for these in order:

angle    A direction, which wraps around.
total    A running total, such as a meter's reading.
state    One of a few values, such as a flag or a category.
count    A count of things.
mass     A column that often equals its lowest or highest value, as rain equals 0.
number   Any other.

To add one, subclass `base.Kind` in a new file and list it in `KINDS`.
"""

from tsjax.tables.columns.kinds.angle import Angle
from tsjax.tables.columns.kinds.base import Kind, Readings
from tsjax.tables.columns.kinds.count import Count
from tsjax.tables.columns.kinds.mass import PointMass
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.kinds.state import DiscreteState
from tsjax.tables.columns.kinds.total import RunningTotal

# A column takes the first kind that matches it. `Number` matches all, so it stays last.
KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Angle, RunningTotal, DiscreteState, Count, PointMass, Number)
}


def find_kind(readings: Readings, stated: str | None = None) -> Kind:
    """Returns the kind that the user `stated`, or else the first that matches, fitted to them."""
    if not len(readings.observed):
        is_state = stated == DiscreteState.name or readings.binary
        return DiscreteState() if is_state else Number.fit(readings)
    if stated:
        return KINDS[stated].fit(readings)
    return next(kind for kind in KINDS.values() if kind.matches(readings)).fit(readings)
