"""Exact sums between columns: parts and their total, or shares of 1 or 100."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.relations.cells import AdjustableCells
from tsjax.tables.table import strided_sample
from tsjax.tables.time.gaps import interpolate

_MAX_COLUMNS = 500


class Sum(NamedTuple):
    """The columns `parts` add up to the columns `totals`, plus `constant`."""

    parts: list[int]
    totals: list[int]
    constant: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [*self.parts, *self.totals]

    @property
    def signs(self) -> np.ndarray:
        """The coefficient of each of `columns` in the equation `signs @ values == constant`."""
        return np.repeat([1.0, -1.0], [len(self.parts), len(self.totals)])

    def violated(self, values: np.ndarray) -> np.ndarray:
        """Returns whether each row has all the columns, and misses by more than rounding."""
        terms = values[:, self.columns]
        size = np.abs(terms).sum(axis=1)
        integers = np.array_equal(terms, np.round(terms), equal_nan=True)
        return np.abs(terms @ self.signs - self.constant) > size * (1e-15 if integers else 1e-7)

    def describe(self, names: Sequence[str]) -> str:
        parts, totals = (" + ".join(names[c] for c in side) for side in (self.parts, self.totals))
        return f"{totals} = {parts}" if totals else f"{parts} = {self.constant:g}"


def find_sums(values: np.ndarray, candidates: list[int]) -> list[Sum]:
    """Returns the sums among some columns that hold in every complete row of `values`.

    Each column is regressed on the independent columns before it. If that explains it well, the
    coefficients are rounded to integers and tested as a sum.
    """
    if not 2 <= len(candidates) <= _MAX_COLUMNS:
        return []
    rows = values[:, candidates]
    complete = ~np.isnan(rows).any(axis=1)
    count = complete.sum()
    if count >= len(candidates) and count > min(len(candidates) + 1, 0.5 * len(rows)):
        rows = rows[complete]
    else:  # A wide table has few complete rows. Rounding removes the bias of interpolating.
        rows = np.column_stack([interpolate(np.arange(len(rows)), x) for x in rows.T])
    rows = strided_sample(rows, 5000)
    mean, std = rows.mean(axis=0), rows.std(axis=0)
    standardised = (rows - mean) / np.where(std > 0, std, 1)
    correlation = standardised.T @ standardised / len(standardised)
    # `inverse` is that of the independent columns' correlations, and grows by bordering.
    sums = []
    independent: list[int] = []
    inverse = np.zeros((0, 0))
    for column in np.flatnonzero(std > 0).tolist():
        slopes = inverse @ correlation[independent, column]
        unexplained = 1 - correlation[independent, column] @ slopes
        signs = np.zeros(len(candidates))
        signs[independent] = np.round(slopes * std[column] / std[independent])
        signs[column] = -1
        if unexplained < 0.5 and (found := _verified_sum(values, np.array(candidates), signs)):
            sums.append(found)
        elif unexplained > 1e-10:
            border = np.append(slopes, -1)
            inverse = np.pad(inverse, (0, 1)) + np.outer(border, border) / unexplained
            independent.append(column)
    return sums


def _verified_sum(values: np.ndarray, candidates: np.ndarray, signs: np.ndarray) -> Sum | None:
    """Returns the sum with these signs if they are all 0 or ±1 and it holds, and else None."""
    if np.abs(signs).max() > 1 or np.count_nonzero(signs) < 2:
        return None
    totals, parts = sorted(
        (candidates[signs < 0].tolist(), candidates[signs > 0].tolist()), key=len
    )
    terms = values[:, parts + totals]
    terms = terms[~np.isnan(terms).any(axis=1)]
    if len(terms) < (3 if terms.shape[1] > 2 else 10):
        return None
    for constant in (0.0,) if totals else (0.0, 1.0, 100.0):
        if not (found := Sum(parts, totals, constant)).violated(values).any():
            return found
    return None


def deduce_from_sums(sums: Sequence[Sum], values: np.ndarray, applies: np.ndarray) -> np.ndarray:
    """Returns `values` with each sum's only missing term solved for, where `applies` is set."""
    values = values.copy() if sums else values
    passes = min(len(sums), 3)  # A cell that one sum gives may let another sum give one.
    for rule in list(sums) * passes:
        terms = values[:, rule.columns]
        rows = np.flatnonzero((np.isnan(terms).sum(axis=1) == 1) & applies)
        unknown = np.isnan(terms[rows]).argmax(axis=1)
        rest = np.nan_to_num(terms[rows]) @ rule.signs - rule.constant
        # What is left of large numbers that cancel is rounding error.
        rest *= np.abs(rest) > 1e-14 * np.nansum(np.abs(terms[rows]), axis=1)
        values[rows, np.array(rule.columns)[unknown]] = -rest * rule.signs[unknown] + 0.0
    return values


def narrow_by_sums(sums: Sequence[Sum], cells: AdjustableCells, column: int) -> None:
    """Tightens a column's bounds to the values that the other terms of its sums can balance."""
    for rule in (rule for rule in sums if column in rule.columns):
        least, most = np.zeros((2, len(cells.values)))
        for other, sign in zip(rule.columns, rule.signs, strict=True):
            if other != column:
                low, high = cells.possible_range(other)
                least += low if sign > 0 else -high
                most += high if sign > 0 else -low
        if column in rule.parts:
            cells.narrow(column, rule.constant - most, rule.constant - least)
        else:
            cells.narrow(column, least - rule.constant, most - rule.constant)


def _conditioned(
    sums: Sequence[Sum], cells: AdjustableCells, rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Returns the means and variances of independent normal cells, given that the sums hold.

    For the sums A x = b and variances V, the gain is K = V Aᵀ (A V Aᵀ)⁺, as in a Kalman update.
    """
    matrix = np.zeros((len(sums), cells.values.shape[1]))
    for row, rule in zip(matrix, sums, strict=True):
        row[rule.columns] = rule.signs
    values = cells.values[rows]
    variance = cells.variance[rows] * cells.free[rows]
    usable = (np.isnan(values) @ np.abs(matrix).T) == 0  # A series may lack a column altogether.
    equations = matrix * usable[:, :, None]
    residual = usable * ([rule.constant for rule in sums] - np.nan_to_num(values) @ matrix.T)
    weighted = equations * variance[:, None]
    gain = np.linalg.pinv(weighted @ matrix.T * usable[:, None], hermitian=True) @ weighted
    mean = values + np.einsum("rs,rsc->rc", residual, gain)
    return mean, variance - (gain * weighted).sum(axis=1)


def enforce_sums(sums: Sequence[Sum], cells: AdjustableCells) -> None:
    """Finalises one column at a time, totals last, so that rounding and bounds break no sum."""
    totals = {column for rule in sums for column in rule.totals}
    columns = {column for rule in sums for column in rule.columns}
    for column in sorted(columns, key=lambda column: (column in totals, column)):
        if len(rows := np.flatnonzero(cells.free[:, column])):
            cells.values[rows] = _conditioned(sums, cells, rows)[0]
            narrow_by_sums(sums, cells, column)
            cells.finalise(column)


def margin_shrinkage(sums: Sequence[Sum], cells: AdjustableCells) -> np.ndarray:
    """Returns each cell's standard deviation given the sums, over that without them."""
    variance = _conditioned(sums, cells, np.arange(len(cells.values)))[1]
    return np.sqrt((variance / cells.variance).clip(0, 1))
