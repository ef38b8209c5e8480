"""Fitting every estimate to a training tape, and gathering them all for another tape."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import blend, gramian, layout, linear, recurrence
from tsjax.imputers.default.tape import Estimate, Tape
from tsjax.progress import Progress

NAMES = ("long gramian", "long recurrence", "short gramian", "short recurrence")
LEAST_FOR_RECURRENCE = 400  # Observed steps; with fewer it costs time and gains nothing.
LONGEST_SLIDING_RECURRENCE = 128

Versions = list[list[gramian.Gramian]]  # By channel group, then by fold.


class Span(NamedTuple):
    """The estimators that work on windows of one length."""

    gramians: list[gramian.Gramian]  # One for each group of channels.
    recurrence: recurrence.Recurrence | None


class Estimators(NamedTuple):
    training: Tape  # With its gaps filled.
    roughness: np.ndarray
    spans: list[Span]  # Long, then short.
    used: np.ndarray  # Whether the blend takes each of the spans' estimates.


class HeldOut(NamedTuple):
    """What keeps a piece cut from the training tape from being filled by itself."""

    blocks: np.ndarray  # Each training step's block.
    versions: list[Versions]  # For each span, the Gramians that never saw one fold of blocks.
    priors: list[np.ndarray]  # For each span, the recurrence's priors likewise.


def _condition(
    groups: Versions, tape: Tape, choice: np.ndarray | None = None, noise: np.ndarray | None = None
) -> np.ndarray:
    fields = np.empty((3, *tape.values.shape), np.float32)
    for versions in groups:
        fields[:, versions[0].channels] = gramian.estimate(versions, tape, choice, noise)
    return fields


def _complete(
    rng: np.random.Generator,
    tape: Tape,
    start: Tape,
    length: int,
    folds: np.ndarray,
    periods: tuple[int, ...],
    progress: Progress,
) -> tuple[Tape, Tape]:
    """Stochastic EM. Returns the tape filled with a draw, and filled with the mean.

    A covariance is fitted to the draw, because means are too smooth to be taken for data.
    """
    hidden = np.isnan(tape.values)
    drawn, best = (start._replace(values=start.values.copy()) for _ in range(2))
    for channels in progress(layout.groups(layout.relatedness(start), length), "real gaps"):
        gaps, weights = hidden[channels], None
        rounds = np.searchsorted([0, 0.02, 0.14, 0.3], gaps.mean(axis=1).max())
        for _ in range(rounds * (3 if length <= layout.SHORT else 1)):  # Short ones are cheap.
            fitted = gramian.fit(
                drawn, channels, length, folds, periods, weights=weights, rough=True
            )
            noise = rng.standard_normal(hidden.shape, np.float32)
            mean, _, deviation = gramian.estimate([fitted.gramian], tape, noise=noise)
            best.values[channels] = np.where(gaps, mean, tape.values[channels])
            drawn.values[channels] = np.where(gaps, mean + deviation, tape.values[channels])
            weights = fitted.weights
    return drawn, best


def fit(
    rng: np.random.Generator,
    tape: Tape,
    *,
    window: int | None,
    without: frozenset[str],
    progress: Progress,
) -> tuple[Estimators, HeldOut]:
    """Fits as many estimators as the tape's size can support."""
    roughness = linear.roughness(tape)
    start = linear.filled(tape)
    periods = () if tape.aligned else layout.periods(start)
    lengths = layout.window_lengths(start, periods, window)
    if not lengths:
        nothing = HeldOut(np.zeros(tape.bounds[-1], int), [], [])
        return Estimators(start, roughness, [], np.zeros(0, bool)), nothing
    blocks = layout.blocks(rng, tape, lengths[0])
    folds = layout.folds(blocks)
    # Only a Gram matrix relates channels, so with several the rounds need a window that has one.
    across = len(tape.values) > 1 and not layout.has_gram(tape, lengths[0])
    drawn, best = _complete(
        rng, tape, start, lengths[-1 if across else 0], folds, periods, progress
    )
    with_recurrence = tape.observed_steps >= LEAST_FOR_RECURRENCE
    spans, held = [], HeldOut(blocks, [], [])
    for length in lengths:
        groups = layout.groups(layout.relatedness(start), length)
        fits = [
            gramian.fit(drawn, group, length, folds, periods)
            for group in progress(groups, "covariance")
        ]
        size = length if tape.aligned else min(length, LONGEST_SLIDING_RECURRENCE)
        priors = np.concatenate([one.covariances[..., :size, :size] for one in fits], axis=1)
        priors = priors[:, np.concatenate(groups).argsort()]
        nearest = recurrence.fit(rng, best, priors[0]) if with_recurrence else None
        spans.append(Span([one.gramian for one in fits], nearest))
        held.versions.append([one.held_out for one in fits])
        held.priors.append(priors[1:] if len(priors) > 1 else priors)
    names = [name for name in NAMES[: 2 * len(spans)] if with_recurrence or "gramian" in name]
    used = np.array([name not in without for name in names])
    return Estimators(best, roughness, spans, used), held


def gather(
    estimators: Estimators,
    tape: Tape,
    origins: np.ndarray,
    progress: Progress,
    held: HeldOut | None = None,
) -> blend.Evidence:
    """Makes the line, then every used estimate. `origins` is as in `recurrence.estimate`."""
    line = linear.estimate(tape, estimators.roughness)
    choice = layout.folds(held.blocks)[origins] if held else None
    made = []
    for index, span in enumerate(progress(estimators.spans, "estimates")):
        groups = held.versions[index] if held else [[one] for one in span.gramians]
        made.append(Estimate(*_condition(groups, tape, choice)[:2]))
        if span.recurrence is not None:
            guess = np.where(np.isnan(tape.values), made[0].mean, tape.values)
            priors = held.priors[index] if held else span.recurrence.priors[None]
            found = recurrence.estimate(
                span.recurrence.bank, priors, estimators.training, tape, guess, origins, choice
            )
            made.append(Estimate(*found))
    made = [line, *(one for one, used in zip(made, estimators.used, strict=True) if used)]
    # Far from any gap nothing was computed, and the line stands in.
    means = np.stack([np.where(np.isnan(one.mean), line.mean, one.mean) for one in made])
    variances = np.stack(
        [np.where(np.isnan(one.mean), line.variance, one.variance) for one in made]
    )
    return blend.Evidence(tape, means, np.log(variances + 1e-12) / 2, blend.gap_classes(tape))


def standard_draw(rng: np.random.Generator, estimators: Estimators, tape: Tape) -> np.ndarray:
    """Standard normal values, correlated within gaps as the long Gramian's errors are."""
    noise = rng.standard_normal(tape.values.shape, np.float32)
    if not estimators.spans:
        return noise
    groups = [[one] for one in estimators.spans[0].gramians]
    _, variance, deviation = _condition(groups, tape, noise=noise)
    return np.nan_to_num(deviation / np.sqrt(variance))
