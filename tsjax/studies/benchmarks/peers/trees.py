"""Gradient-boosted trees for each column, on its surroundings, the calendar and the other columns.

They learn how far the truth lies from the straight line across a gap, on held-out gaps.
"""

import numpy as np
import pandas as pd

from tsjax.studies.benchmarks.peers.extras import import_extra
from tsjax.studies.benchmarks.peers.table_arrays import (
    Neighbours,
    TableArrays,
    line,
    local_mean,
    phase_mean,
)

_EXAMPLES = 30_000  # Training cells for each column, if `_MAX_ROUNDS` draws of gaps give so many.
_MAX_ROUNDS = 120
_BOOSTING = {"max_iter": 150, "learning_rate": 0.08, "min_samples_leaf": 100, "max_features": 0.4}


def _features(
    arrays: TableArrays, shown: np.ndarray, column: int, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `(cell, feature)` inputs for `cells` of one column, and the line at those cells.

    `shown` has the table's values without the held-out ones.
    """
    own = shown[column]
    time = np.arange(shown.shape[-1])
    neighbours = Neighbours.of(own)
    straight = neighbours.line(own)
    parts = [straight, time - neighbours.before, neighbours.after - time, *arrays.calendar]
    parts += [end - straight for end in neighbours.ends(own)]
    parts += [neighbours.line(local_mean(own, width)) - straight for width in (3, 9)]
    parts += [local_mean(own, width) - straight for width in (25, 101, 301)]
    # Series that may move as this one does: its seasonal profiles, and the other columns.
    profiles = [phase_mean(own, cycle, reach) for cycle in arrays.cycles for reach in (1, 4)]
    for covariate in [*profiles, *np.delete(shown, column, axis=0)]:
        interpolated = line(covariate)
        slope = np.diff(interpolated, prepend=np.nan)
        parts += [covariate, covariate - straight, covariate - neighbours.line(interpolated), slope]
    return np.stack([part[cells] for part in parts], axis=-1), straight[cells]


def _fill_column(arrays: TableArrays, column: int, seed: int) -> np.ndarray:
    """Returns one column as `(series, time)`: the line across each gap, plus the trees' output."""
    own = arrays.values[column]
    rng = np.random.default_rng(seed)
    gaps = np.isnan(own) & (arrays.rows >= 0)
    filled = line(own)
    if not gaps.any():
        return filled
    inputs = []
    targets = []
    for _ in range(min(_EXAMPLES // gaps.sum() + 1, _MAX_ROUNDS)):
        cut = arrays.held_out_mask(rng)
        features, straight = _features(
            arrays, np.where(cut, np.nan, arrays.values), column, cut[column]
        )
        inputs.append(features[~np.isnan(straight)])
        targets.append((own[cut[column]] - straight)[~np.isnan(straight)])
    if sum(map(len, targets)):
        examples = np.concatenate(inputs)
        usable = ~np.isnan(examples).all(axis=0)
        model = import_extra("sklearn.ensemble").HistGradientBoostingRegressor(
            early_stopping=False, random_state=seed, **_BOOSTING
        )
        model.fit(examples[:, usable], np.concatenate(targets))
        filled[gaps] += model.predict(_features(arrays, arrays.values, column, gaps)[0][:, usable])
    return filled


def fill(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Returns the table, filled by one model for each column that has gaps."""
    arrays = TableArrays.from_table(table)
    columns = [_fill_column(arrays, column, seed) for column in range(table.shape[1])]
    return arrays.fill_table(table, np.stack(columns))
