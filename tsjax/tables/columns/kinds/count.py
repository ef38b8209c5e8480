"""A count of things, such as sales or visits."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds.base import Readings
from tsjax.tables.columns.kinds.mass import PointMass

_COUNT_WORDS = {"count", "counts", "sales", "units", "sold", "qty", "quantity", "orders", "cases"}
_COUNT_WORDS |= {"visits", "visitors", "calls", "passengers", "trips", "deaths", "clicks", "num"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Count(PointMass):
    """Has a point mass at 0. The fill is the expected count; draws and intervals are whole."""

    name: ClassVar[str] = "count"

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether it is whole and not negative, and is small or headed like a count."""
        if not readings.whole or readings.lowest < 0:
            return False
        if readings.words & _COUNT_WORDS:
            return True
        positive = readings.observed[readings.observed > 0]
        if not len(positive):
            return False
        small = positive.min() <= 2 and np.median(positive) <= 10 and positive.max() <= 100
        values_repeat = len(readings.observed) >= max(10, 2 * len(readings.histogram.values))
        return bool(small and values_repeat)

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns the kind with its mass at 0. Raises `InputError` for a negative reading."""
        if readings.lowest < 0:
            raise InputError(
                f"Column {readings.name!r} has negative readings, so it is no count. Give it "
                "another kind."
            )
        return dataclasses.replace(cls.fit_at(readings, mass_value=0.0), whole=True, high=np.inf)

    def describe(self) -> str:
        return "a count"
