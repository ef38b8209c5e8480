"""The working state in which bounds, rounding and relations are imposed on fills."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.rounding import rounded


class AdjustableCells(NamedTuple):
    """Rows with gaps. Each array is `(row, column)`, and is changed in place."""

    values: np.ndarray
    free: np.ndarray  # Whether a value may still change: it is a fill that is not yet final.
    low: np.ndarray
    high: np.ndarray
    decimals: np.ndarray
    variance: np.ndarray  # To meet a relation, values with more variance are moved further.

    def take(self, rows: np.ndarray) -> AdjustableCells:
        """Returns a copy of some rows."""
        return AdjustableCells(*(array[rows] for array in self))

    def possible_range(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the lowest and highest value that each cell of a column can still take."""
        values = self.values[:, column]
        final = ~self.free[:, column] & ~np.isnan(values)
        low, high = self.low[:, column], self.high[:, column]
        return np.where(final, values, low), np.where(final, values, high)

    def narrow(self, column: int, low: np.ndarray | float, high: np.ndarray | float) -> None:
        """Tightens a column's bounds to `low` and `high`, but never beyond its present ones."""
        present = self.low[:, column].copy(), self.high[:, column].copy()
        self.low[:, column] = np.clip(low, *present)
        self.high[:, column] = np.clip(high, *present)

    def finalise(self, column: int) -> None:
        """Clips and rounds a column's free cells, which are then no longer free."""
        at = self.free[:, column], column
        self.values[at] = rounded(self.values[at], self.decimals[at], self.low[at], self.high[at])
        self.free[:, column] = False
