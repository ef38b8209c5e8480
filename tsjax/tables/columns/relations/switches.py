"""Columns that a flag turns off: a closed shop sells nothing, and a stopped pump moves no water."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FEWEST_ROWS = 20
_MOST_FLAGS = 50


class Switch(NamedTuple):
    column: int
    flag: int
    off: float  # The flag's value at which the column is always 0.

    def broken(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((values[:, self.flag] == self.off) & (np.abs(values[:, self.column]) > 0))

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.flag]} turns {names[self.column]} off"


def find_switches(values: np.ndarray, among: list[int]) -> list[Switch]:
    """The switches that hold in every row, for columns that are otherwise seldom 0."""
    two_valued = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    columns = [column for column in among if not two_valued[column]]
    switches = []
    for flag in np.flatnonzero(two_valued)[:_MOST_FLAGS].tolist():
        for off in (0.0, 1.0):
            stopped, running = (values[values[:, flag] == at][:, columns] for at in (off, 1 - off))
            holds = (stopped == 0).sum(axis=0) >= _FEWEST_ROWS
            holds &= ~(np.abs(stopped) > 0).any(axis=0)
            holds &= (np.abs(running) > 0).sum(axis=0) > (running == 0).sum(axis=0)
            switches += [Switch(columns[at], flag, off) for at in np.flatnonzero(holds)]
    return switches


def switched_off(switches: Sequence[Switch], values: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """`values`, with 0 in the gaps of the `trusted` rows in which a flag says so."""
    values = values.copy() if switches else values
    for column, flag, off in switches:
        values[trusted & (values[:, flag] == off) & np.isnan(values[:, column]), column] = 0
    return values
