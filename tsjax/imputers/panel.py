"""What lets one model serve the many series of a long table, and lets them learn from each other.

Each series is brought near the usual size. It is then given companions: more channels, which hold
what the other series read at the same times. Arrays are `(column, time)`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax.imputers.default.scaling import robust_moments
from tsjax.imputers.default.window import find_reach, straight_line

ALIKE = 2.0  # A series within this factor of the usual one keeps its size, which tells of it.
MOST_DONOR_CELLS = 2_000_000
MOST_COLUMNS = 12  # That get companions.
NEAREST = 12  # How many other series a series is regressed on,
LEAST_STEPS = 150  # if the table spans this many.
FOLDS = 4
MEMORY = 0.85  # The regression is on changes: each step less this share of the last.


def moments(values: np.ndarray) -> np.ndarray:
    """`(2, column)`: the mean and the spread, or NaN and 0 with no reading."""
    readings = (column[~np.isnan(column)] for column in values)
    return np.transpose([robust_moments(own) if len(own) else (np.nan, 0) for own in readings])


def usual_moments(each: np.ndarray) -> np.ndarray:
    """From `(series, 2, column)`: in each column, the moments of the series of median spread."""
    usual = np.zeros(each.shape[1:])
    for column, spreads in enumerate(each[:, 1].T):
        if len(varied := np.flatnonzero(spreads > 0)):
            usual[:, column] = each[
                varied[np.argsort(spreads[varied])[len(varied) // 2]], :, column
            ]
    return usual


def level_map(own: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """`(2, column, 1)`: the gain and the offset that bring a series near the usual one."""
    ratio = np.divide(usual[1], own[1], out=np.ones_like(own[1]), where=own[1] * usual[1] > 0)
    gain = ratio / np.clip(ratio, 1 / ALIKE, ALIKE)
    apart = np.nan_to_num(usual[0] - own[0] * gain) * (usual[1] > 0)
    room = 2 * ALIKE * usual[1]
    return np.array([gain, apart - np.clip(apart, -room, room)])[..., None]


class Donors(NamedTuple):
    """One column of the series that others learn from, standardised, on their shared steps."""

    values: np.ndarray  # (series, time), with its gaps filled.
    observed: np.ndarray
    total: np.ndarray  # (2, time): the sum of the readings, and how many there are.


def _lined(values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    values = np.where(observed, values, 0)
    return np.where(observed, values, straight_line(values, find_reach(observed)))


def _standard(series: np.ndarray) -> np.ndarray:
    centre, spread = moments(series)[..., None]
    return np.clip((series - centre) / np.where(spread > 0, spread, np.nan), -8, 8)


def make_donors(series: np.ndarray) -> Donors:
    """From `(series, time)` with NaN where one was not read."""
    standard = _standard(series)
    observed = ~np.isnan(standard)
    total = np.array([np.nansum(standard, axis=0), observed.sum(axis=0)])
    common = _lined(total[0] / np.maximum(total[1], 1), total[1] > 0)
    return Donors(common + _lined(standard - common, observed), observed, total)


def _regressed(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a ridge regression on the series most like it makes of a standardised series."""
    target, inputs = (part[..., 1:] - MEMORY * part[..., :-1] for part in (values, others))
    rows = ~np.isnan(target)
    target, inputs = target[rows], inputs[:, rows]
    energy = (inputs**2).sum(axis=1) + 1e-9
    nearest = np.argsort(-((inputs @ target) ** 2) / energy)[: min(NEAREST, rows.sum() // 20)]
    inputs = inputs[nearest]
    ridge = np.diag(energy[nearest]) * (0.01 + 2 * len(nearest) / max(rows.sum(), 1))
    return np.linalg.solve(inputs @ inputs.T + ridge, inputs @ target) @ others[nearest]


def _cross_fitted(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """No step has a say in its own value, or held-out gaps would look easier than real ones."""
    fold = np.arange(len(values)) * 4 * FOLDS // len(values) % FOLDS
    fits = [_regressed(np.where(fold == held, np.nan, values), others) for held in range(FOLDS)]
    return np.choose(fold, fits)


def companions(
    values: np.ndarray, donors: Donors, steps: np.ndarray, itself: int | None, count: int
) -> np.ndarray:
    """`(count, time)`: the other series' mean at these `steps`, then its regression on them."""
    inside = (steps >= 0) & (steps < donors.values.shape[1])
    steps = steps[inside]
    total, present = donors.total[:, steps]
    if itself is not None:
        own = donors.observed[itself, steps]
        total, present = total - donors.values[itself, steps] * own, present - own
    found = np.full((count, len(values)), np.nan)
    found[0, inside] = np.where(present > 0, total / np.maximum(present, 1), np.nan)
    if count > 1 and inside.any():
        others = np.delete(donors.values[:, steps], [] if itself is None else itself, axis=0)
        standard = _standard(values[None])[0, inside]
        found[1, inside] = np.where(present > 0, _cross_fitted(standard, others), np.nan)
    return np.array([_in_units_of(values, one) for one in found])


def _in_units_of(values: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """So that one relation holds for every series.

    A series whose peak days are hidden looks smaller than it is, so the two are compared on the
    steps that it has.
    """
    centre, spread = moments(values[None])[:, 0]
    overall, shared = moments(np.array([standard, standard + 0 * values])).T
    if not shared[1]:
        return centre + spread * standard
    return centre + spread * min(overall[1] / shared[1], 4) * (standard - shared[0])


def plan_companions(series: Sequence[np.ndarray], starts: Sequence[int]) -> tuple[list[int], int]:
    """The columns that get companions, and how many each. Series far apart in time get none."""
    lengths = np.array([one.shape[1] for one in series])
    span = (starts + lengths).max() - min(starts)
    if lengths.sum() < 1.5 * span or lengths.mean() < span / 20:
        return [], 0
    gaps = sum(
        (np.isnan(one) & ~np.isnan(one).all(axis=1, keepdims=True)).sum(axis=1) for one in series
    )
    columns = [
        int(column) for column in np.argsort(-np.asarray(gaps), kind="stable")[:MOST_COLUMNS]
    ]
    with_gaps = [column for column in columns if np.asarray(gaps)[column]]
    return sorted(with_gaps or columns), 1 + (len(series) > 2 and lengths.mean() >= LEAST_STEPS)
