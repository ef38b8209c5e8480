"""Companion channels, through which the series of a table learn from each other.

A column gets up to two: the mean of the other series (the donors) at the same times, and the
column's ridge regression on the donors that are most like it. This is the part `other series`.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float, Int

from tsjax.imputers.default.preprocessing.scaling import robust_moments
from tsjax.imputers.default.window import distances_to_readings, interpolate


@dataclasses.dataclass(frozen=True)
class CompanionSettings:
    """Which columns get companions, and how the regression is fitted."""

    max_columns: int = 12  # Each adds channels, and so time.
    max_donor_cells: int = 2_000_000  # If a column has more cells, the donors are a sample,
    min_donors: int = 8  # though never a smaller one than this.
    min_overlap: float = 1.5  # With fewer series than this at a time, they have nothing to share.
    max_span_ratio: int = 20  # Nor have they if the table spans this many times their length.
    min_regression_steps: int = 150  # Shorter series get the mean alone.
    regressors: int = 12  # The most donors in one regression.
    rows_per_regressor: int = 20
    folds: int = 4
    # The regression is on x[t] - persistence * x[t - 1], so that slow drifts do not bend it.
    persistence: float = 0.85
    max_score: float = 8  # In deviations. It limits the pull of an outlier.
    max_size_correction: float = 4


SETTINGS = CompanionSettings()


class Donors(NamedTuple):
    """One column of the donor series, standardised, on a shared time axis."""

    values: np.ndarray  # (series, time), with the gaps filled.
    observed: np.ndarray  # (series, time)
    totals: np.ndarray  # (2, time): the sum of the readings, and how many there are.


def plan(series: Sequence[np.ndarray], starts: Sequence[int]) -> tuple[list[int], int]:
    """Returns the columns that get companions, and how many each gets: 1 or 2, or 0 if none does.

    `series` are `(column, time)`, and begin at the steps `starts`. Columns with most gaps go first.
    """
    lengths = np.array([one.shape[1] for one in series])
    span = (starts + lengths).max() - min(starts)
    too_few = lengths.sum() < SETTINGS.min_overlap * span
    if too_few or lengths.mean() < span / SETTINGS.max_span_ratio:
        return [], 0
    gaps = np.zeros(len(series[0]), int)
    for one in series:
        missing = np.isnan(one)
        gaps += missing.sum(axis=1) * ~missing.all(axis=1)
    columns = np.argsort(-gaps, kind="stable")[: SETTINGS.max_columns].tolist()
    with_gaps = [column for column in columns if gaps[column]]
    can_regress = len(series) > 2 and lengths.mean() >= SETTINGS.min_regression_steps
    companions_per_column = 2 if can_regress else 1
    return sorted(with_gaps or columns), companions_per_column


def choose_donors(names: Sequence[str], span: int, seed: int) -> tuple[str, ...]:
    """Returns all the series, or a sample if they are too many for a table of `span` steps."""
    count = max(SETTINGS.max_donor_cells // span, SETTINGS.min_donors)
    chosen = np.random.default_rng(seed).permutation(len(names))[:count]
    return tuple(names[index] for index in sorted(chosen.tolist()))


def make_donors(series: Float[np.ndarray, "series time"]) -> Donors:
    """Returns the series standardised, and with gaps filled along the mean of the others."""
    standard = _standardise(series)
    observed = ~np.isnan(standard)
    totals = np.array([np.nansum(standard, axis=0), observed.sum(axis=0)])
    common = _interpolate(totals[0] / np.maximum(totals[1], 1), totals[1] > 0)
    return Donors(common + _interpolate(standard - common, observed), observed, totals)


def make_channels(
    values: Float[np.ndarray, " time"],
    donors: Donors,
    *,
    steps: Int[np.ndarray, " time"],
    own_index: int | None,
    count: int,
) -> Float[np.ndarray, "count time"]:
    """Returns the other series' mean and, if `count` is 2, the regression of `values` on them.

    `steps` places each value on the donors' time axis. `own_index` is this series' place among the
    donors, if it is one. The result is in the units of `values`, and NaN where no donor was read.
    """
    inside = (steps >= 0) & (steps < donors.values.shape[1])
    steps = steps[inside]
    total, present = donors.totals[:, steps]
    if own_index is not None:
        own = donors.observed[own_index, steps]
        total = total - donors.values[own_index, steps] * own
        present = present - own
    channels = np.full((count, len(values)), np.nan)
    channels[0, inside] = np.where(present > 0, total / np.maximum(present, 1), np.nan)
    if count > 1 and inside.any():
        others = np.delete(donors.values[:, steps], [] if own_index is None else own_index, axis=0)
        standard = _standardise(values[None])[0, inside]
        channels[1, inside] = np.where(present > 0, _cross_fit(standard, others), np.nan)
    return np.array([_in_units_of(values, channel) for channel in channels])


def moments(rows: Float[np.ndarray, "row time"]) -> Float[np.ndarray, "2 row"]:
    """Returns each row's robust mean and deviation, or NaN and 0 if it has no reading."""
    readings = (row[~np.isnan(row)] for row in rows)
    return np.transpose([robust_moments(own) if len(own) else (np.nan, 0) for own in readings])


def _standardise(rows: Float[np.ndarray, "row time"]) -> Float[np.ndarray, "row time"]:
    """Returns each row's z-scores, clipped to `max_score`. A constant row becomes NaN."""
    mean, deviation = moments(rows)[..., None]
    scores = (rows - mean) / np.where(deviation > 0, deviation, np.nan)
    return np.clip(scores, -SETTINGS.max_score, SETTINGS.max_score)


def _interpolate(
    values: Float[np.ndarray, "... time"], observed: Bool[np.ndarray, "... time"]
) -> Float[np.ndarray, "... time"]:
    """Returns the readings, with straight lines between them."""
    values = np.where(observed, values, 0)
    return np.where(observed, values, interpolate(values, distances_to_readings(observed)))


def _cross_fit(
    values: Float[np.ndarray, " time"], others: Float[np.ndarray, "series time"]
) -> Float[np.ndarray, " time"]:
    """Returns the regression at each step, from a fit that left that step out.

    Otherwise held-out gaps would look easier than real ones.
    """
    folds = SETTINGS.folds
    fold = np.arange(len(values)) * 4 * folds // len(values) % folds  # Four blocks in each.
    fits = [_regress(np.where(fold == held, np.nan, values), others) for held in range(folds)]
    return np.choose(fold, fits)


def _regress(
    values: Float[np.ndarray, " time"], others: Float[np.ndarray, "series time"]
) -> Float[np.ndarray, " time"]:
    """Returns the fitted values of a ridge regression on the most correlated of the `others`."""
    target = values[1:] - SETTINGS.persistence * values[:-1]
    inputs = others[:, 1:] - SETTINGS.persistence * others[:, :-1]
    rows = ~np.isnan(target)
    target = target[rows]
    inputs = inputs[:, rows]
    energy = (inputs**2).sum(axis=1) + 1e-9
    count = min(SETTINGS.regressors, rows.sum() // SETTINGS.rows_per_regressor)
    nearest = np.argsort(-((inputs @ target) ** 2) / energy)[:count]
    inputs = inputs[nearest]
    ridge = np.diag(energy[nearest]) * (0.01 + 2 * len(nearest) / max(rows.sum(), 1))
    return np.linalg.solve(inputs @ inputs.T + ridge, inputs @ target) @ others[nearest]


def _in_units_of(
    values: Float[np.ndarray, " time"], standard: Float[np.ndarray, " time"]
) -> Float[np.ndarray, " time"]:
    """Returns `standard` at the level and size of `values`, so that one model fits every series.

    A series whose peak days are hidden looks smaller than it is, so the two are compared on the
    steps where both are observed.
    """
    mean, deviation = moments(values[None])[:, 0]
    on_shared_steps = standard + 0 * values
    (_, shared_mean), (overall, shared) = moments(np.array([standard, on_shared_steps]))
    if not shared:
        return mean + deviation * standard
    correction = min(overall / shared, SETTINGS.max_size_correction)
    return mean + deviation * correction * (standard - shared_mean)
