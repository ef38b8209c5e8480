"""Fitting: the experts first, then all the rest from their errors on gaps cut into the data."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax._system.threads import run_all
from tsjax.imputers.default import appraisal
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.model import Learned, Model, standardised
from tsjax.imputers.default.preprocessing import bounds, faults, periods, scaling, sizes
from tsjax.imputers.default.stacking import blending, ensemble, features, holdout, skill, stacker
from tsjax.imputers.default.stacking.ensemble import Design
from tsjax.imputers.default.stacking.skill import HeldOutBatch
from tsjax.imputers.default.window import Estimate, TimeAxis
from tsjax.progress import Progress, silent

LEAST_READINGS = 12  # A channel with fewer teaches nothing, and is filled by a line.
LEAST_TO_REFIT = 400  # Readings in the usual channel. With fewer, even a spectrum recalls them.
CELLS_PER_JOB = 1 << 18


class StandardisedSet(NamedTuple):
    """The taught channels, standardised."""

    design: Design
    limits: faults.Limits
    values: np.ndarray
    observed: np.ndarray
    bounds: bounds.Bounds


def _without_glitches(series: np.ndarray, aligned: bool, calendar: tuple[float, ...]) -> np.ndarray:
    limits, observed = faults.fit(series, aligned=aligned), ~np.isnan(series)
    suspect = faults.glitches(limits, np.nan_to_num(series), observed, calendar)
    return np.where(suspect, np.nan, series)


def _taught(series: np.ndarray) -> tuple[int, ...]:
    varies = np.fmax.reduce(series, axis=(0, 2)) > np.fmin.reduce(series, axis=(0, 2))
    enough = (~np.isnan(series)).sum(axis=(0, 2)) >= LEAST_READINGS
    return tuple(np.flatnonzero(varies & enough & (series.shape[-1] > 1)).tolist())


def fit_preprocessing(
    series: np.ndarray, config: Config, aligned: bool
) -> tuple[Model, StandardisedSet | None]:
    """The units, bounds, faults and cycles: all that is settled before an expert is fitted."""
    known = tuple(config.calendar if config.periods is None else config.periods)
    clean = _without_glitches(series, aligned, known) if config.uses("glitches") else series
    taught = _taught(clean)
    scale = scaling.fit(clean, warp=config.uses("warp"))
    time_axis = TimeAxis(known, series.shape[-1] * aligned)
    unseen = tuple(np.flatnonzero(np.isnan(series).all(axis=(0, 2))).tolist())
    experts = tuple(config.chosen_experts().items())
    design = Design(time_axis, experts, frozenset(config.without), taught, unseen)
    model = Model(design, sizes.fit(clean) if aligned else None, scale, bounds.fit(clean), None)
    if not taught:
        return model._replace(design=dataclasses.replace(design, time_axis=TimeAxis())), None

    values, observed = (part[:, taught] for part in standardised(scale, series))
    limits = faults.fit(np.where(observed, values, np.nan), aligned=aligned)
    cycles: tuple[float, ...] = ()
    if config.uses("cycles") and config.periods is not None:
        cycles = tuple(sorted({float(period) for period in config.periods}))
    elif config.uses("cycles") and not aligned:
        window = ensemble.prepare(design, limits, values, observed).window
        cycles = periods.find(window.values, config.calendar)
    design = dataclasses.replace(design, time_axis=TimeAxis(cycles, time_axis.aligned_length))
    edges = bounds.Bounds(*(scaling.to_standard(scale, edge)[taught, :] for edge in model.bounds))
    return model._replace(design=design), StandardisedSet(design, limits, values, observed, edges)


def _fit_experts(
    seed: int,
    training: StandardisedSet,
    trial: holdout.Trial | None,
    start: dict[str, Any] | None = None,
) -> ensemble.FittedExperts:
    """To what the trial leaves them, or with none to all."""
    design, limits, values, shown, _ = training
    if trial:
        values, shown = values[trial.train], shown[trial.train] & ~np.asarray(trial.withheld)
    window = ensemble.prepare(design, limits, values, shown).window
    fitted = ensemble.fit_experts(np.random.default_rng(seed), design, window, start)
    return fitted if trial and trial.tries_what_it_fits else fitted._replace(guesses={})


def evaluate_experts(
    training: StandardisedSet,
    experts: dict[str, Any],
    values: np.ndarray,
    known: np.ndarray,
    hidden: np.ndarray,
    guesses: dict[str, Estimate] | None = None,
) -> HeldOutBatch:
    """The experts' evidence on `values` with the `hidden` cells taken away."""
    design, limits = training.design, training.limits
    if "glitches" not in design.without:  # Nobody wants a glitch back.
        known = known & ~(hidden & faults.glitches(limits, values, known, design.time_axis.periods))
    prepared = ensemble.prepare(design, limits, values, known & ~hidden)
    # A series that was hidden whole would be left empty.
    wanted = hidden & known & prepared.window.observed.any(axis=(1, 2), keepdims=True)
    truth = ((values - prepared.level) * wanted).astype(np.float32)
    found = ensemble.gather(design, experts, prepared, guesses)
    return HeldOutBatch(found, truth, wanted.astype(np.float32))


def _try(
    training: StandardisedSet,
    fitted: ensemble.FittedExperts,
    trial: holdout.Trial,
    rows: slice,
    tested: np.ndarray,
) -> tuple[HeldOutBatch, HeldOutBatch]:
    """A part of a trial, weighted for teaching and for calibration."""
    series, steps = trial.series[rows, None], trial.steps[rows]
    values, known = (
        part[series, :, steps].swapaxes(1, 2) for part in (training.values, training.observed)
    )
    found = evaluate_experts(
        training,
        fitted.params,
        np.ascontiguousarray(values),
        np.ascontiguousarray(known),
        trial.hidden[rows],
        {name: guess.take(rows) for name, guess in fitted.guesses.items()},
    )
    weight, kept = found.weight * np.float32(trial.weight), tested[series, steps][:, None]
    return found._replace(weight=weight * ~kept), found._replace(weight=weight * kept)


def _fit_for_trials(
    training: StandardisedSet, config: Config, trials: list[holdout.Trial], progress: Progress
) -> tuple[ensemble.FittedExperts, list[ensemble.FittedExperts]]:
    """The experts to keep, and those to try in each trial."""

    def fit_each(
        trials: Sequence[holdout.Trial | None], *start: Any
    ) -> list[ensemble.FittedExperts]:
        jobs = [functools.partial(_fit_experts, config.seed, training, t, *start) for t in trials]
        return run_all(jobs, training.values.size, progress, "fitting experts")

    # With plenty of data, or little time, the fit that was tried is good enough to keep.
    if len(trials) == 1 and (config.fast or training.values.size > holdout.LARGE):
        tried = fit_each(trials)
        return tried[0], tried
    if np.median(training.observed.sum(axis=(0, 2))) < LEAST_TO_REFIT:
        final, *tried = fit_each([None, *trials])
        return final, tried
    (final,) = fit_each([None])
    return final, fit_each(trials, final.params)


def cross_validate(
    rng: np.random.Generator,
    training: StandardisedSet,
    config: Config,
    data: TrainingSet,
    progress: Progress,
) -> tuple[dict[str, Any], list[HeldOutBatch], list[HeldOutBatch]]:
    """The final experts, and held-out evidence: some to teach with and some to calibrate on."""
    first = data.values.shape[1] - data.covariates
    covariates = sum(channel >= first for channel in training.design.modelled_channels)
    width = data.window_length or data.values.shape[-1]
    trials, tested = holdout.plan(rng, training.observed, config, width, data.in_sample, covariates)
    final, experts = _fit_for_trials(training, config, trials, progress)
    batch = max(CELLS_PER_JOB // trials[0].hidden[0].size, 1)
    tries = [
        functools.partial(_try, training, fitted, trial, slice(first, first + batch), tested)
        for fitted, trial in zip(experts, trials, strict=True)
        for first in range(0, len(trial.series), batch)
    ]
    tried = run_all(tries, trials[0].hidden.size, progress, "testing experts")
    teaching, testing = zip(*tried, strict=True)
    return final.params, list(teaching), list(testing)


def channel_stats(training: StandardisedSet) -> features.ChannelStats:
    prepared = ensemble.prepare(
        training.design, training.limits, training.values, training.observed
    )
    return features.channel_stats(prepared.window, prepared.window.values + prepared.baseline.mean)


def fit(data: TrainingSet, config: Config, progress: Progress = silent) -> Model:
    model, training = fit_preprocessing(data.values, config, data.aligned)
    if training is None:
        return model
    rng, count = np.random.default_rng(config.seed), len(model.design.modelled_channels)
    experts, teaching, testing = cross_validate(rng, training, config, data, progress)
    names = list(
        dict.fromkeys([*experts, *(name for one in teaching for name in one.evidence.estimates)])
    )
    stackers = [stacker.pretrained(names)] if config.uses("stacker") else []
    skills = blending.fit(teaching, skill.fit(teaching, names, count))
    channels = channel_stats(training)
    learned = Learned(training.limits, channels, experts, skills, stackers)
    tuned: list[stacker.Params] = []
    if config.tunes:
        from tsjax.imputers.default.stacking import (
            tuning,  # Only this needs JAX, which is slow to load.
        )

        scale = scaling.Scaling(
            *(part[model.design.modelled_channels, :] for part in model.scaling)
        )
        tuned = tuning.tune(rng, learned, scale, training.bounds, teaching, config.effort, progress)
    learned = learned._replace(stackers=[*stackers, *tuned])
    unlearned = [one.weight * (not tuned) for one in teaching]
    return model._replace(learned=appraisal.calibrated(model, learned, testing, unlearned))
