"""Counts: the fill is the expected number, and draws and the ends of intervals are whole."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.mass import Mass
from tsjax.tables.columns.kinds.number import Readings

_WORDS = {"count", "counts", "sales", "units", "sold", "qty", "quantity", "orders", "cases"}
_WORDS |= {"visits", "visitors", "calls", "passengers", "trips", "deaths", "clicks", "num"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Count(Mass):
    name: ClassVar[str] = "count"

    @classmethod
    def suits(cls, readings: Readings) -> bool:
        if not readings.whole or readings.lowest < 0:
            return False
        if readings.words & _WORDS:
            return True
        some = readings.seen[readings.seen > 0]
        small = len(some) and some.min() <= 2 and np.median(some) <= 10 and some.max() <= 100
        return bool(small and len(readings.seen) >= max(10, 2 * len(readings.tally.values)))

    @classmethod
    def of(cls, readings: Readings) -> Self:
        if readings.lowest < 0:
            raise InputError(f"Column {readings.name!r} has negative readings, so it is no count.")
        return dataclasses.replace(cls.resting_on(readings, 0.0), whole=True, high=np.inf)

    def describe(self) -> str:
        return "a count"
