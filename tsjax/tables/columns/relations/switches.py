"""Columns that a flag turns off: a closed shop sells nothing, and a stopped pump moves no water."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MIN_ROWS = 20
_MAX_FLAGS = 50


class Switch(NamedTuple):
    """`column` is 0 wherever the column `flag` has the value `off`."""

    column: int
    flag: int
    off: float

    def violated(self, values: np.ndarray) -> np.ndarray:
        """Returns whether each row has the flag off, and a reading other than 0."""
        is_off = values[:, self.flag] == self.off
        return np.asarray(is_off & (np.abs(values[:, self.column]) > 0))

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.flag]} turns {names[self.column]} off"


def find_switches(values: np.ndarray, candidates: list[int]) -> list[Switch]:
    """Returns the switches that hold in every row, for columns that are otherwise mostly not 0."""
    two_valued = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    columns = [column for column in candidates if not two_valued[column]]
    switches = []
    for flag in np.flatnonzero(two_valued)[:_MAX_FLAGS].tolist():
        for off in (0.0, 1.0):
            stopped = values[values[:, flag] == off][:, columns]
            running = values[values[:, flag] == 1 - off][:, columns]
            holds = (stopped == 0).sum(axis=0) >= _MIN_ROWS
            holds &= ~(np.abs(stopped) > 0).any(axis=0)
            holds &= (np.abs(running) > 0).sum(axis=0) > (running == 0).sum(axis=0)
            switches += [Switch(columns[k], flag, off) for k in np.flatnonzero(holds)]
    return switches


def zero_where_off(
    switches: Sequence[Switch], values: np.ndarray, applies: np.ndarray
) -> np.ndarray:
    """Returns `values` with 0 in each gap whose flag is off, in the rows where `applies` is set."""
    values = values.copy() if switches else values
    for column, flag, off in switches:
        values[applies & (values[:, flag] == off) & np.isnan(values[:, column]), column] = 0
    return values
