"""A seasonal profile: what nearby cycles did at the same point, plus a line through the rest."""

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.studies.benchmarks.peers.panel import Panel, line, local_mean, phase_mean

_REACHES = (2, 4, 10)  # Cycles each way.
_ROUNDS = 4  # Of practice gaps, on which each column's cycle and reach are chosen.


def _with_profile(values: np.ndarray, cycle: int, reach: int) -> np.ndarray:
    level = line(local_mean(values, 3 * cycle))
    profile = np.nan_to_num(phase_mean(values - level, cycle, reach))
    return profile + line(values - profile)


def fill(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each column takes the cycle of the calendar that best fills practice gaps."""
    panel, rng = Panel.of(table), np.random.default_rng(seed)
    if not panel.cycles:
        raise InputError("seasonal needs dates under half a year apart. Leave it out of this test.")
    settings = [(cycle, reach) for cycle in panel.cycles for reach in _REACHES]
    errors = np.zeros((len(settings), len(panel.values)))
    for _ in range(_ROUNDS):
        shown = np.where(panel.practice_gaps(rng), np.nan, panel.values)
        for index, setting in enumerate(settings):
            errors[index] += np.nansum((_with_profile(shown, *setting) - panel.values) ** 2, (1, 2))
    chosen = zip(panel.values, errors.argmin(axis=0), strict=True)
    return panel.into(table, np.stack([_with_profile(one, *settings[i]) for one, i in chosen]))
