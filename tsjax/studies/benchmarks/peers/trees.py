"""Gradient-boosted trees for each column, on its surroundings, the calendar and the other columns.

They learn how far the truth lies from the straight line across a gap, on practice gaps.
"""

import numpy as np
import pandas as pd

from tsjax.studies.benchmarks.peers.extras import need
from tsjax.studies.benchmarks.peers.panel import Bridge, Panel, line, local_mean, phase_mean

_EXAMPLES = 30_000  # For each column, where `_MOST_ROUNDS` of practice gaps give that many.
_MOST_ROUNDS = 120
_BOOSTING = {"max_iter": 150, "learning_rate": 0.08, "min_samples_leaf": 100, "max_features": 0.4}


def _features(
    panel: Panel, shown: np.ndarray, column: int, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs for the `cells` of one column, and the straight line at those cells."""
    own, time = shown[column], np.arange(shown.shape[-1])
    bridge = Bridge.over(own)
    straight = bridge.line(own)
    parts = [straight, time - bridge.before, bridge.after - time, *panel.calendar]
    parts += [end - straight for end in bridge.ends(own)]
    parts += [bridge.line(local_mean(own, width)) - straight for width in (3, 9)]
    parts += [local_mean(own, width) - straight for width in (25, 101, 301)]
    guides = [phase_mean(own, cycle, reach) for cycle in panel.cycles for reach in (1, 4)]
    for guide in [*guides, *np.delete(shown, column, axis=0)]:
        whole = line(guide)
        slope = np.diff(whole, prepend=np.nan)
        parts += [guide, guide - straight, guide - bridge.line(whole), slope]
    return np.stack([part[cells] for part in parts], axis=-1), straight[cells]


def _fill_column(panel: Panel, column: int, seed: int) -> np.ndarray:
    own, rng = panel.values[column], np.random.default_rng(seed)
    gaps, filled = np.isnan(own) & (panel.rows >= 0), line(own)
    inputs, targets = [], []
    for _ in range(min(_EXAMPLES // max(gaps.sum(), 1) + 1, _MOST_ROUNDS) * gaps.any()):
        cut = panel.practice_gaps(rng)
        features, straight = _features(
            panel, np.where(cut, np.nan, panel.values), column, cut[column]
        )
        inputs.append(features[~np.isnan(straight)])
        targets.append((own[cut[column]] - straight)[~np.isnan(straight)])
    if sum(map(len, targets)):
        examples = np.concatenate(inputs)
        usable = ~np.isnan(examples).all(axis=0)
        model = need("sklearn.ensemble").HistGradientBoostingRegressor(
            early_stopping=False, random_state=seed, **_BOOSTING
        )
        model.fit(examples[:, usable], np.concatenate(targets))
        filled[gaps] += model.predict(_features(panel, panel.values, column, gaps)[0][:, usable])
    return filled


def fill(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Fits and applies one model for each column that has gaps."""
    panel = Panel.of(table)
    columns = [_fill_column(panel, column, seed) for column in range(table.shape[1])]
    return panel.into(table, np.stack(columns))
