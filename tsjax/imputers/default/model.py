"""The default imputer on a standardised tape: estimate, blend, refine, meet totals, calibrate."""

import functools
from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import (
    blend,
    calibration,
    copies,
    cuts,
    estimates,
    guard,
    hedge,
    layout,
    refine,
    totals,
)
from tsjax.imputers.default.blend import Blend, Fill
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
    guard: guard.Guard
    hedged: bool  # A recording is not: its table checks each column for itself.


def fit(
    tape: Tape,
    *,
    seed: int,
    without: frozenset[str],
    window: int | None,
    recording: bool,
    progress: Progress,
) -> State:
    """Fits the estimators, then learns the rest from their errors on gaps cut into the tape."""
    rng = np.random.default_rng(seed)
    tape = tape._replace(aligned=not recording and bool(layout.can_align(tape)))
    estimators, held = estimates.fit(rng, tape, window=window, without=without, progress=progress)
    with_network = "network" not in without and tape.observed_steps >= LEAST_FOR_NETWORK
    cells = min(CELLS_FOR_NETWORK if with_network else CELLS_FOR_BLEND, 50 * tape.bounds[-1])
    widest = max((span.gramians[0].mean.shape[1] for span in estimators.spans), default=0)
    pieces = cuts.cut(
        rng,
        tape,
        cells=int(cells),
        longest=window or max(512, 3 * widest),
        like_real_gaps=recording,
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
    shared = totals.find(tape) if tape.aligned and "totals" not in without else None
    if shared is not None:
        fill, surprise = totals.apply(shared, pieces.tape, fill, tape.lengths[0])
        shared = shared._replace(usual_surprise=np.array(surprise))
    law = calibration.fit(fill, truth, classes)
    if tape.aligned:  # Series differ, and a few of them understate by how much.
        series = len(np.unique(held.blocks[pieces.origins[~np.isnan(truth).all(axis=0)]]))
        law = law._replace(factors=law.factors * (1 + 0.75 / max(series, 1)))
    return State(
        estimators,
        mix,
        network,
        shared,
        law,
        guard.fit(evidence, little_data=tape.observed_steps < LEAST_FOR_NETWORK),
        not recording and hedge.is_needed(tape),
    )


def run(state: State, tape: Tape, progress: Progress) -> Fill:
    """The fill of the hidden cells; 90% of its errors are within 1.645 of its scale."""
    fill = functools.partial(_fill, state, progress=progress)
    return hedge.apply(fill, tape, state.estimators.roughness) if state.hedged else fill(tape)


def _fill(state: State, tape: Tape, progress: Progress) -> Fill:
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
    fill = calibration.apply(state.calibration, fill, evidence.gap_classes)
    return guard.apply(state.guard, estimators, evidence, fill)
