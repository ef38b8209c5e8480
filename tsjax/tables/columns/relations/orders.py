"""Orders between columns, such as Low <= Open <= High."""

import graphlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.relations.cells import AdjustableCells
from tsjax.tables.table import strided_sample

_MAX_COLUMNS = 500
_MAX_ORDERS = 200
_MIN_ROWS = 20
_MAX_CLEARANCE = 2  # Columns that stay further apart need no rule to keep their fills in order.


class Order(NamedTuple):
    """The column `lower` never exceeds the column `upper`."""

    lower: int
    upper: int
    tight: bool = True  # Whether it would often fail with the columns a few rows out of step.

    def violated(self, values: np.ndarray) -> np.ndarray:
        """Returns whether each row has the two readings in the wrong order."""
        return values[:, self.lower] > values[:, self.upper]

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.lower]} <= {names[self.upper]}"


def find_orders(values: np.ndarray, candidates: list[int]) -> list[Order]:
    """Returns the orders that hold in every row, although the two columns come close."""
    if not 2 <= len(candidates) <= _MAX_COLUMNS or len(values) < _MIN_ROWS:
        return []
    columns = np.asfortranarray(values[:, candidates])
    # A few rows rule out most pairs cheaply.
    sample = strided_sample(columns, 64)
    possible = ~(sample[:, :, None] > sample[:, None, :]).any(axis=0)
    possible &= np.fmax.reduce(columns)[:, None] > np.fmin.reduce(columns)  # Their ranges overlap.
    np.fill_diagonal(possible, False)
    pairs = np.argwhere(possible).tolist()
    nearest = sorted(
        (_clearance(columns[:, lower], columns[:, upper]), lower, upper) for lower, upper in pairs
    )
    orders = [
        Order(candidates[lower], candidates[upper], _is_tight(columns[:, lower], columns[:, upper]))
        for clearance, lower, upper in nearest[:_MAX_ORDERS]
        if clearance < _MAX_CLEARANCE
    ]
    try:
        _lowest_first(orders)
    except graphlib.CycleError:  # Only columns that are seldom read together can give one.
        return []
    return sorted(orders)


def _clearance(lower: np.ndarray, upper: np.ndarray) -> float:
    """Returns two columns' least distance over its root mean square change; inf if they cross."""
    distance = upper - lower
    distance = distance[~np.isnan(distance)]
    if len(distance) < _MIN_ROWS or distance.min() < 0 or not np.ptp(distance):
        return math.inf
    return float(distance.min() / np.sqrt(np.mean(np.diff(distance) ** 2)))


def _is_tight(lower: np.ndarray, upper: np.ndarray) -> bool:
    """Returns whether shifting one column by up to 3 rows would break the order in 2% of rows."""
    violations = max((np.roll(lower, shift) > upper)[3:-3].sum() for shift in (1, 3, -1, -3))
    return bool(violations >= max(3, len(lower) / 50))


def _lowest_first(orders: Sequence[Order]) -> list[int]:
    """Returns the columns in topological order, each after those that are below it."""
    graph: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for lower, upper, _ in orders:
        graph.add(upper, lower)
    return list(graph.static_order())


def narrow_by_orders(orders: Sequence[Order], cells: AdjustableCells) -> None:
    """Tightens each column's bounds to those of the columns that are below and above it."""
    rank = {column: rank for rank, column in enumerate(_lowest_first(orders))}
    rising = sorted(orders, key=lambda order: rank[order.lower])
    for lower, upper, _ in rising:
        cells.narrow(upper, cells.possible_range(lower)[0], np.inf)
    for lower, upper, _ in rising[::-1]:
        cells.narrow(lower, -np.inf, cells.possible_range(upper)[1])


def enforce_orders(orders: Sequence[Order], cells: AdjustableCells) -> None:
    """Finalises the ordered columns from the lowest up, so that every order holds.

    Two fills in the wrong order are first both set to their inverse-variance weighted mean.
    """
    narrow_by_orders(orders, cells)
    for pair in ([order.lower, order.upper] for order in orders):
        values = cells.values[:, pair]
        variance = cells.variance[:, pair]
        rows = cells.free[:, pair].all(axis=1) & (values[:, 0] > values[:, 1])
        weighted_mean = (values * variance[:, ::-1]).sum(axis=1) / variance.sum(axis=1)
        cells.values[np.flatnonzero(rows)[:, None], pair] = weighted_mean[rows, None]
    for column in _lowest_first(orders):
        for lower in (lower for lower, upper, _ in orders if upper == column):
            cells.narrow(column, cells.possible_range(lower)[0], np.inf)
        cells.finalise(column)
