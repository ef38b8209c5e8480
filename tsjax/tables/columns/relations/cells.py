"""Cells that are being settled, with what each of them may be."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.rounding import rounded


class Cells(NamedTuple):
    """Each array is `(row, column)`, and is changed in place."""

    values: np.ndarray
    free: np.ndarray  # Not read, and not yet settled.
    low: np.ndarray
    high: np.ndarray
    decimals: np.ndarray
    variance: np.ndarray  # Of the values' errors: the less certain give way more.

    def reach(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest that a column can still be."""
        free, values = self.free[:, column], self.values[:, column]
        known = ~free & ~np.isnan(values)
        low, high = self.low[:, column], self.high[:, column]
        return np.where(known, values, low), np.where(known, values, high)

    def narrow(self, column: int, low: np.ndarray | float, high: np.ndarray | float) -> None:
        """Tightens a column's bounds, as far as its own allow."""
        own = self.low[:, column].copy(), self.high[:, column].copy()
        self.low[:, column], self.high[:, column] = np.clip(low, *own), np.clip(high, *own)

    def settle(self, column: int) -> None:
        at = self.free[:, column], column
        self.values[at] = rounded(self.values[at], self.decimals[at], self.low[at], self.high[at])
        self.free[:, column] = False
