"""Exact sums between columns: parts and their total, or shares of 1 or 100."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.relations.cells import Cells
from tsjax.tables.table import strided_sample
from tsjax.tables.time.gaps import interpolate

_MOST_COLUMNS = 500


class Sum(NamedTuple):
    """The columns `parts` add up to the columns `whole`, plus `constant`."""

    parts: list[int]
    whole: list[int]
    constant: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [*self.parts, *self.whole]

    @property
    def signs(self) -> np.ndarray:
        return np.repeat([1.0, -1.0], [len(self.parts), len(self.whole)])

    def broken(self, values: np.ndarray) -> np.ndarray:
        """The rows that have all its columns, and in which it fails by more than float32 would."""
        own = values[:, self.columns]
        size = np.abs(own).sum(axis=1)
        exact = np.array_equal(own, np.round(own), equal_nan=True)
        return np.abs(own @ self.signs - self.constant) > size * (1e-15 if exact else 1e-7)

    def describe(self, names: Sequence[str]) -> str:
        parts, whole = (" + ".join(names[c] for c in side) for side in (self.parts, self.whole))
        return f"{whole} = {parts}" if whole else f"{parts} = {self.constant:g}"


def find_sums(values: np.ndarray, among: list[int]) -> list[Sum]:
    """Regresses each column on the free ones before it, and tests what has whole coefficients."""
    if not 2 <= len(among) <= _MOST_COLUMNS:
        return []
    rows = values[:, among]
    complete = ~np.isnan(rows).any(axis=1)
    if complete.sum() > min(len(among) + 1, 0.5 * len(rows)) and complete.sum() >= len(among):
        rows = rows[complete]
    else:  # Few rows of a wide table are whole. Lines blur the coefficients, but rounding mends it.
        rows = np.column_stack([interpolate(np.arange(len(rows)), one) for one in rows.T])
    rows = strided_sample(rows, 5000)
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    unit = (rows - mean) / np.where(spread > 0, spread, 1)
    gram = unit.T @ unit / len(unit)
    sums, free, inverse = [], list[int](), np.zeros((0, 0))
    for column in np.flatnonzero(spread > 0).tolist():
        slopes = inverse @ gram[free, column]
        unexplained = 1 - gram[free, column] @ slopes
        signs = np.zeros(len(among))
        signs[free], signs[column] = np.round(slopes * spread[column] / spread[free]), -1
        if unexplained < 0.5 and (found := _tested(values, np.array(among), signs)):
            sums.append(found)
        elif unexplained > 1e-10:
            border = np.append(slopes, -1)
            inverse = np.pad(inverse, (0, 1)) + np.outer(border, border) / unexplained
            free.append(column)
    return sums


def _tested(values: np.ndarray, among: np.ndarray, signs: np.ndarray) -> Sum | None:
    if np.abs(signs).max() > 1 or np.count_nonzero(signs) < 2:
        return None
    whole, parts = sorted((among[signs < 0].tolist(), among[signs > 0].tolist()), key=len)
    own = values[:, parts + whole]
    own = own[~np.isnan(own).any(axis=1)]
    if len(own) < (3 if own.shape[1] > 2 else 10):
        return None
    for constant in (0.0,) if whole else (0.0, 1.0, 100.0):
        if not (found := Sum(parts, whole, constant)).broken(values).any():
            return found
    return None


def deduced(sums: Sequence[Sum], values: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """`values` with every cell that is the only one of a sum to be missing."""
    values = values.copy() if sums else values
    for one in list(sums) * len(sums[:3]):  # A cell that is found may give another.
        own = values[:, one.columns]
        rows = np.flatnonzero((np.isnan(own).sum(axis=1) == 1) & trusted)
        place = np.isnan(own[rows]).argmax(axis=1)
        rest = np.nan_to_num(own[rows]) @ one.signs - one.constant
        # What is left of large numbers that cancel is rounding error.
        rest *= np.abs(rest) > 1e-14 * np.nansum(np.abs(own[rows]), axis=1)
        values[rows, np.array(one.columns)[place]] = -rest * one.signs[place] + 0.0
    return values


def narrow_by_sums(sums: Sequence[Sum], cells: Cells, column: int) -> None:
    """Keeps a column to what the other columns of its sums can make up for."""
    for one in (one for one in sums if column in one.columns):
        least, most = np.zeros((2, len(cells.values)))
        for other, sign in zip(one.columns, one.signs, strict=True):
            if other != column:
                ends = [sign * end for end in cells.reach(other)][:: int(sign)]
                least, most = least + ends[0], most + ends[1]
        if column in one.parts:
            cells.narrow(column, one.constant - most, one.constant - least)
        else:
            cells.narrow(column, least - one.constant, most - one.constant)


def _conditioned(sums: Sequence[Sum], cells: Cells, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The values and variances of independent normal errors, given that the sums hold."""
    matrix = np.zeros((len(sums), cells.values.shape[1]))
    for row, one in zip(matrix, sums, strict=True):
        row[one.columns] = one.signs
    values, variance = cells.values[rows], cells.variance[rows] * cells.free[rows]
    usable = (np.isnan(values) @ np.abs(matrix).T) == 0  # A series may lack a column altogether.
    equations = matrix * usable[:, :, None]
    off = usable * ([one.constant for one in sums] - np.nan_to_num(values) @ matrix.T)
    weighted = equations * variance[:, None]
    gain = np.linalg.pinv(weighted @ matrix.T * usable[:, None], hermitian=True) @ weighted
    return values + np.einsum("rs,rsc->rc", off, gain), variance - (gain * weighted).sum(axis=1)


def settle_sums(sums: Sequence[Sum], cells: Cells) -> None:
    """Settles a column at a time, the totals last, so that rounding and bounds break no sum."""
    wholes = {column for one in sums for column in one.whole}
    columns = {column for one in sums for column in one.columns}
    for column in sorted(columns, key=lambda column: (column in wholes, column)):
        if len(rows := np.flatnonzero(cells.free[:, column])):
            cells.values[rows] = _conditioned(sums, cells, rows)[0]
            narrow_by_sums(sums, cells, column)
            cells.settle(column)


def shrinkage(sums: Sequence[Sum], cells: Cells) -> np.ndarray:
    """The share of each cell's margin of error that is left once the sums are known."""
    variance = _conditioned(sums, cells, np.arange(len(cells.values)))[1]
    return np.sqrt((variance / cells.variance).clip(0, 1))
