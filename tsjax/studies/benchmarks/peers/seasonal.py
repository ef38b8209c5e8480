"""A seasonal profile: what nearby cycles did at the same point, plus a line through the rest."""

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.studies.benchmarks.peers.table_arrays import TableArrays, line, local_mean, phase_mean

_REACHES = (2, 4, 10)  # The numbers of cycles, before and after, that a profile may average.
_ROUNDS = 4  # Draws of held-out gaps, on which each column's cycle and reach are chosen.


def _with_profile(values: np.ndarray, cycle: int, reach: int) -> np.ndarray:
    """Returns the seasonal profile, plus a linear interpolation of the values less that profile."""
    level = line(local_mean(values, 3 * cycle))
    profile = np.nan_to_num(phase_mean(values - level, cycle, reach))
    return profile + line(values - profile)


def fill(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Returns the filled table. Each column uses the cycle that best fills held-out gaps."""
    arrays = TableArrays.from_table(table)
    rng = np.random.default_rng(seed)
    if not arrays.cycles:
        raise InputError("seasonal needs dates under half a year apart. Leave it out of this test.")
    settings = [(cycle, reach) for cycle in arrays.cycles for reach in _REACHES]
    errors = np.zeros((len(settings), len(arrays.values)))
    for _ in range(_ROUNDS):
        shown = np.where(arrays.held_out_mask(rng), np.nan, arrays.values)
        for index, setting in enumerate(settings):
            errors[index] += np.nansum(
                (_with_profile(shown, *setting) - arrays.values) ** 2, (1, 2)
            )
    chosen = zip(arrays.values, errors.argmin(axis=0), strict=True)
    fills = [_with_profile(column, *settings[best]) for column, best in chosen]
    return arrays.fill_table(table, np.stack(fills))
