"""Falling back to simpler estimates for a series that is unlike the training data."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default.blend import Evidence, Fill
from tsjax.imputers.default.estimates import Estimators
from tsjax.imputers.default.tape import Tape

FOREIGN = 9.0  # The mean squared error, in predicted variances, of a series from elsewhere.
CAUTIOUS = 0.4  # Below one, because the Gramian sees its own fills around each observed cell.


class Guard(NamedTuple):
    surprise: float  # Above this a series may move toward the line.
    ratio: float  # It moves half way when the Gramian's error is this many times the line's.


def _per_series(tape: Tape, terms: np.ndarray) -> np.ndarray:
    """The mean of `terms` over each series' observed cells, as `(channel, series)`."""
    observed = ~np.isnan(tape.values)
    sums, counts = (
        np.add.reduceat(np.where(observed, part, 0), tape.bounds[:-1], axis=1)
        for part in (terms, 1.0)
    )
    return sums / (counts + 1e-9)


def _misfit(evidence: Evidence, index: int) -> tuple[np.ndarray, np.ndarray]:
    """An estimate's squared error on each series' observed cells: plain, and in its variances."""
    squares = (evidence.means[index] - evidence.tape.values) ** 2
    surprises = squares / np.exp(2 * evidence.log_deviations[index])
    return _per_series(evidence.tape, squares), _per_series(evidence.tape, surprises)


def fit(evidence: Evidence, *, little_data: bool) -> Guard:
    """A few training series say little about the rest, so then a mild surprise is heeded."""
    if not little_data or len(evidence.means) == 1:
        return Guard(FOREIGN, 2.0)
    return Guard(float(np.clip(np.quantile(_misfit(evidence, 1)[1], 0.95), 1.5, FOREIGN)), CAUTIOUS)


def _plain(evidence: Evidence, index: int, surprise: np.ndarray) -> Fill:
    """One estimate by itself, as unsure as it proved to be on the series."""
    widening = np.repeat(np.sqrt(np.maximum(surprise, 1)), evidence.tape.lengths, axis=1)
    return Fill(evidence.means[index], np.exp(evidence.log_deviations[index]) * widening)


def apply(guard: Guard, estimators: Estimators, evidence: Evidence, fill: Fill) -> Fill:
    """Moves a surprising series' fill toward the line, as far as the line fits it better."""
    if len(evidence.means) == 1:
        return fill
    training, lengths = estimators.training, evidence.tape.lengths
    error, surprise = _misfit(evidence, 1)
    own = _plain(evidence, 1, surprise)
    fill = Fill(
        fill.mean,
        np.where(np.repeat(surprise > FOREIGN, lengths, axis=1), own.scale, fill.scale),
    )
    other_length = training.aligned & (lengths != training.lengths[0])
    if other_length.any():  # Only the line and the short span's estimates ignore a series' start.
        index = (
            len(evidence.means) // 2 + 1
            if len(estimators.spans) > 1 and len(evidence.means) > 2
            else 0
        )
        short = _misfit(evidence, index)
        fill = Fill(
            *np.where(np.repeat(other_length, lengths), _plain(evidence, index, short[1]), fill)
        )
        error, surprise = np.where(other_length, short, (error, surprise))

    ratio = np.where(other_length, CAUTIOUS, guard.ratio)
    line_error, line_surprise = _misfit(evidence, 0)
    odds = (error / (ratio * line_error + 1e-12)).clip(0, 1e6) ** 2
    share = np.repeat(np.where(surprise > guard.surprise, odds / (1 + odds), 0), lengths, axis=1)
    line = _plain(evidence, 0, line_surprise)
    return Fill(*(ours + share * (theirs - ours) for ours, theirs in zip(fill, line, strict=True)))
