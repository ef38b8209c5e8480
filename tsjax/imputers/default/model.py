"""The default imputer on a standardised tape: estimate, blend, refine, meet totals, calibrate."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import (
    blend,
    calibration,
    copies,
    cuts,
    estimates,
    layout,
    refine,
    totals,
)
from tsjax.imputers.default.blend import Blend, Evidence, Fill
from tsjax.imputers.default.tape import Tape
from tsjax.progress import Progress

PARTS = (*estimates.NAMES, "network", "totals")
LEAST_FOR_NETWORK = 2000  # Observed steps.
CELLS_FOR_NETWORK, CELLS_FOR_BLEND = 320_000, 50_000  # How much is copied to cut gaps in.


class State(NamedTuple):
    """Everything that was fitted."""

    estimators: estimates.Estimators
    blend: Blend
    network: refine.Network | None
    totals: totals.Totals | None
    calibration: calibration.Calibration


def fit(
    tape: Tape,
    *,
    seed: int,
    without: frozenset[str],
    window: int | None,
    like_real_gaps: bool,
    progress: Progress,
) -> State:
    """Fits the estimators, then learns the rest from their errors on gaps cut into the tape."""
    rng = np.random.default_rng(seed)
    estimators, held = estimates.fit(rng, tape, window=window, without=without, progress=progress)
    with_network = "network" not in without and tape.observed_steps >= LEAST_FOR_NETWORK
    cells = min(CELLS_FOR_NETWORK if with_network else CELLS_FOR_BLEND, 50 * tape.bounds[-1])
    widest = max((span.gramians[0].mean.shape[1] for span in estimators.spans), default=0)
    pieces = cuts.cut(
        rng,
        tape,
        cells=int(cells),
        longest=max(512, 3 * widest),
        like_real_gaps=like_real_gaps,
    )
    evidence = estimates.gather(estimators, pieces.tape, pieces.origins, progress, held)
    truth, classes = pieces.truth, evidence.gap_classes
    mix = blend.fit(evidence, truth)
    fill, network = blend.apply(mix, evidence), None
    if with_network:
        unseen = held.blocks[pieces.origins] % 6 == 0
        inputs = refine.Inputs(estimators, evidence, mix, fill)
        network, fill = refine.fit(rng, inputs, truth, unseen, progress)
        truth = np.where(unseen, truth, np.nan)
    shared = totals.find(tape) if layout.is_aligned(tape) and "totals" not in without else None
    if shared is not None:
        fill, surprise = totals.apply(shared, pieces.tape, fill, tape.lengths[0])
        shared = shared._replace(usual_surprise=np.array(surprise))
    law = calibration.fit(fill, truth, classes)
    if layout.is_aligned(tape):  # Series differ, and a few of them understate by how much.
        series = len(np.unique(held.blocks[pieces.origins[~np.isnan(truth).all(axis=0)]]))
        law = law._replace(factors=law.factors * (1 + 0.75 / max(series, 1)))
    return State(estimators, mix, network, shared, law)


def _per_series(tape: Tape, terms: np.ndarray) -> np.ndarray:
    """The mean of `terms` over each series' observed cells, at each of its cells."""
    observed = ~np.isnan(tape.values)
    sums, counts = (
        np.add.reduceat(np.where(observed, part, 0), tape.bounds[:-1], axis=1)
        for part in (terms, 1.0)
    )
    return np.repeat(sums / (counts + 1e-9), tape.lengths, axis=1)


def _guard(state: State, evidence: Evidence, fill: Fill) -> Fill:
    """Falls back to a simpler estimate for a series that is unlike the training data."""
    tape, means, log_deviations, _ = evidence
    if len(means) == 1:
        return fill
    training, spans = state.estimators.training, state.estimators.spans
    squares = (means - tape.values) ** 2  # Of predicting each observed cell from the others.
    choice = np.ones(tape.values.shape, int)
    other_length = layout.is_aligned(training) & np.repeat(
        tape.lengths != training.lengths[0], tape.lengths
    )
    # Of the estimates, only the line and the short span's know nothing of a series' start.
    choice[:, other_length] = len(means) // 2 + 1 if len(spans) > 1 and len(means) > 2 else 0

    def chosen(fields: np.ndarray) -> np.ndarray:
        return np.take_along_axis(fields, choice[None], axis=0)[0]

    def surprise() -> np.ndarray:
        return _per_series(tape, chosen(squares) / np.exp(2 * chosen(log_deviations)))

    foreign = surprise() > 9
    hopeless = foreign & (_per_series(tape, chosen(squares)) > 2 * _per_series(tape, squares[0]))
    choice[hopeless] = 0
    scale = np.exp(chosen(log_deviations)) * np.sqrt(np.maximum(surprise(), 1))
    return Fill(
        np.where(hopeless | other_length, chosen(means), fill.mean),
        np.where(foreign | other_length, scale, fill.scale),
    )


def run(state: State, tape: Tape, progress: Progress) -> Fill:
    """The fill of the hidden cells; 90% of its errors are within 1.645 of its scale."""
    estimators = state.estimators
    evidence = estimates.gather(
        estimators, tape, copies.origins(estimators.training, tape), progress
    )
    fill = blend.apply(state.blend, evidence)
    if state.network is not None:
        inputs = refine.Inputs(estimators, evidence, state.blend, fill)
        fill = refine.apply(state.network, inputs, np.isnan(tape.values))
    if state.totals is not None:
        fill, _ = totals.apply(state.totals, tape, fill, estimators.training.lengths[0])
    return _guard(state, evidence, calibration.apply(state.calibration, fill, evidence.gap_classes))
