"""The straight line across each gap: the estimate that needs no training, and the last resort."""

import numpy as np

from tsjax.imputers.default.tape import Estimate, Tape


def reach(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    """Steps back and steps on to the nearest other observed cell of the series; inf if none."""
    steps = np.arange(tape.values.shape[1], dtype=float)
    first, end = tape.extent(steps)
    seen = np.pad(
        np.where(np.isnan(tape.values), np.nan, steps), ((0, 0), (1, 1)), constant_values=np.nan
    )
    before = np.fmax.accumulate(seen[:, :-2], axis=1)
    after = np.fmin.accumulate(seen[:, :1:-1], axis=1)[:, ::-1]
    back, on = (
        np.where(before >= first, steps - before, np.inf),
        np.where(after < end, after - steps, np.inf),
    )
    return back.astype(np.float32), on.astype(np.float32)


def roughness(tape: Tape) -> np.ndarray:
    """Each channel's mean squared change per step, which scales the line's variance."""
    back, _ = reach(tape)
    changes = (tape.values - _at(tape, -back)) ** 2 / back
    known = np.isfinite(back) & ~np.isnan(changes)
    mean = (np.where(known, changes, 0).sum(axis=1) + 0.1) / (known.sum(axis=1) + 0.1)
    return mean.astype(np.float32)


def _at(tape: Tape, offsets: np.ndarray) -> np.ndarray:
    steps = np.arange(tape.values.shape[1]) + np.where(np.isinf(offsets), 0, offsets).astype(int)
    return np.nan_to_num(np.take_along_axis(tape.values, steps, axis=1))


def estimate(tape: Tape, roughness: np.ndarray) -> Estimate:
    """Interpolates, holds the ends, and gives the variance of a random walk that levels off."""
    back, on = reach(tape)
    closeness = 1 / back + 1 / on + 1e-12
    mean = (_at(tape, -back) / back + _at(tape, on) / on) / closeness
    variance = 1 / (closeness / roughness[:, None] + 0.5)
    return Estimate(mean.astype(np.float32), variance.astype(np.float32))


def filled(tape: Tape) -> Tape:
    """The tape with the line in its gaps."""
    line = estimate(tape, np.ones(len(tape.values))).mean
    return tape._replace(values=np.where(np.isnan(tape.values), line, tape.values))
