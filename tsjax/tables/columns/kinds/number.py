"""An ordinary number."""

import dataclasses
from typing import ClassVar

from tsjax.tables.columns.kinds.base import Kind, Readings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Number(Kind):
    """The imputer gets the readings as they are, and the fill is its mean."""

    name: ClassVar[str] = "number"

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        return True

    def describe(self) -> str:
        return "a number"
