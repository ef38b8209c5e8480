"""Testing a model of a few series on the series that it is asked to fill.

A handful of training series can be unlike the rest in ways that no fold of them reveals. So some
observed cells are hidden and filled, and the fill moves toward the line as far as that helps.
"""

from collections.abc import Callable

import numpy as np

from tsjax.imputers.default import cuts, linear
from tsjax.imputers.default.blend import Fill
from tsjax.imputers.default.tape import Tape
from tsjax.metrics import best_weight

FEW_SERIES, FEW_CELLS = 20, 20_000
TRIAL_CELLS, MOST_COPIES = 60_000, 16
PRIOR_CELLS = 20  # A trial of this many different cells is half believed.


def is_needed(training: Tape) -> bool:
    return len(training.lengths) < FEW_SERIES and training.values.size < FEW_CELLS


def _trial_series(rng: np.random.Generator, tape: Tape) -> Tape:
    """A sample of a large tape's series, or several copies of a small one's."""
    series = tape.split(tape.values)
    copies = min(TRIAL_CELLS / tape.values.size, MOST_COPIES)
    picked = np.resize(rng.permutation(len(series)), int(np.ceil(copies * len(series))))
    return Tape.join([series[index] for index in picked])


def apply(run: Callable[[Tape], Fill], tape: Tape, roughness: np.ndarray) -> Fill:
    """What `run` gives, mixed with the line and widened as the trial says, in each channel."""
    rng, fill = np.random.default_rng(0), run(tape)
    sample = _trial_series(rng, tape)
    reduced = Tape(np.where(cuts.check_cells(rng, sample), np.nan, sample.values), sample.bounds)
    tested = np.isnan(reduced.values) & ~np.isnan(sample.values) & ~reduced.absent
    if not tested.any():
        return fill
    trial, trial_line = run(reduced), linear.estimate(reduced, roughness).mean
    line = np.where(tape.absent, fill.mean, linear.estimate(tape, roughness).mean)
    mean, scale = fill.mean.copy(), fill.scale.copy()
    for channel in np.flatnonzero(tested.any(axis=1)):
        cells = channel, tested[channel]
        truth, fills, lines = sample.values[cells], trial.mean[cells], trial_line[cells]
        different = min(len(truth), int((~np.isnan(tape.values[channel])).sum()))
        belief = different / (different + PRIOR_CELLS)
        share = belief * best_weight(lines, fills, truth)
        misses = np.abs(truth - fills - share * (lines - fills))
        excess = np.quantile(misses / (trial.scale[cells] + 1e-12), 0.9) / 1.645
        mean[channel] += share * (line - fill.mean)[channel]
        scale[channel] *= max(excess, 1) ** belief
    return Fill(mean, scale)
