"""Orders between columns, such as Low <= Open <= High."""

import graphlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.tables.columns.relations.cells import Cells
from tsjax.tables.table import strided_sample

_MOST_COLUMNS = 500
_MOST_ORDERS = 200
_FEWEST_ROWS = 20


class Order(NamedTuple):
    lower: int
    upper: int
    tight: bool = True  # It would often fail if the columns were a few rows out of step.

    def broken(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.lower] > values[:, self.upper]

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.lower]} <= {names[self.upper]}"


def find_orders(values: np.ndarray, among: list[int]) -> list[Order]:
    """The orders that hold in every row, although the two columns come close."""
    if not 2 <= len(among) <= _MOST_COLUMNS or len(values) < _FEWEST_ROWS:
        return []
    own = np.asfortranarray(values[:, among])
    sample = strided_sample(own, 64)
    possible = ~(sample[:, :, None] > sample[:, None, :]).any(axis=0)
    possible &= np.fmax.reduce(own)[:, None] > np.fmin.reduce(own)  # Their ranges overlap.
    np.fill_diagonal(possible, False)
    pairs = np.argwhere(possible).tolist()
    nearest = sorted((_room(own[:, lower], own[:, upper]), lower, upper) for lower, upper in pairs)
    orders = [
        Order(among[lower], among[upper], _is_tight(own[:, lower], own[:, upper]))
        for room, lower, upper in nearest[:_MOST_ORDERS]
        if room < 2
    ]
    try:
        _lowest_first(orders)
    except graphlib.CycleError:  # Only columns that are seldom read together can give one.
        return []
    return sorted(orders)


def _room(lower: np.ndarray, upper: np.ndarray) -> float:
    """How near they come, in the usual change of their distance; inf if they cross."""
    distance = upper - lower
    distance = distance[~np.isnan(distance)]
    if len(distance) < _FEWEST_ROWS or distance.min() < 0 or not np.ptp(distance):
        return math.inf
    return float(distance.min() / np.sqrt(np.mean(np.diff(distance) ** 2)))


def _is_tight(lower: np.ndarray, upper: np.ndarray) -> bool:
    broken = max((np.roll(lower, shift) > upper)[3:-3].sum() for shift in (1, 3, -1, -3))
    return bool(broken >= max(3, len(lower) / 50))


def _lowest_first(orders: Sequence[Order]) -> list[int]:
    graph: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for lower, upper, _ in orders:
        graph.add(upper, lower)
    return list(graph.static_order())


def narrow_by_orders(orders: Sequence[Order], cells: Cells) -> None:
    """Keeps each column between what the columns below and above it can be."""
    place = {column: place for place, column in enumerate(_lowest_first(orders))}
    rising = sorted(orders, key=lambda order: place[order.lower])
    for lower, upper, _ in rising:
        cells.narrow(upper, cells.reach(lower)[0], np.inf)
    for lower, upper, _ in rising[::-1]:
        cells.narrow(lower, -np.inf, cells.reach(upper)[1])


def settle_orders(orders: Sequence[Order], cells: Cells) -> None:
    """Two guesses in the wrong order meet nearer the more certain. Then the lower settles first."""
    narrow_by_orders(orders, cells)
    for pair in ([order.lower, order.upper] for order in orders):
        values, variance = cells.values[:, pair], cells.variance[:, pair]
        rows = cells.free[:, pair].all(axis=1) & (values[:, 0] > values[:, 1])
        met = (values * variance[:, ::-1]).sum(axis=1) / variance.sum(axis=1)
        cells.values[np.flatnonzero(rows)[:, None], pair] = met[rows, None]
    for column in _lowest_first(orders):
        for lower in (lower for lower, upper, _ in orders if upper == column):
            cells.narrow(column, cells.reach(lower)[0], np.inf)
        cells.settle(column)
