"""Fits the experts to a random problem as `tsjax.fit` would, and has them fill its gaps."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pretraining import problems
from pretraining.signals import log_uniform, smooth_noise
from tsjax.imputers.default import fitting
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.experts import EXPERTS
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import standardise
from tsjax.imputers.default.stacking import stacker
from tsjax.imputers.default.stacking.features import ChannelStats
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.window import Estimate
from tsjax.progress import silent


class GeneratedCase(NamedTuple):
    """The experts' estimates for one problem, and what else the stacker's inputs are made from."""

    test: HeldOutBatch  # Of the problem's own gaps.
    validation: fitting.CrossValidation  # Of gaps that the fit cut into the training series.
    channel_stats: ChannelStats
    bounds: Bounds


def make(seed: int) -> GeneratedCase | None:
    """Returns the seed's case, or None if its problem leaves nothing to model or to score."""
    rng = np.random.default_rng(seed)
    problem = problems.draw(rng)
    config = _draw_config(rng, seed, problem)
    model, train = fitting.fit_preprocessing(problem.train, config, aligned=problem.is_aligned)
    if train is None:
        return None
    data = TrainingSet(values=problem.train, in_sample=problem.is_table)
    validation = fitting.cross_validate(rng, train, config, data, silent)

    modelled = model.structure.modelled_channels
    values, observed = (part[:, modelled] for part in standardise(model.scaling, problem.truth))
    hidden = problem.hidden[:, modelled]
    test = fitting.evaluate_experts(train, validation.experts, values, observed, hidden)
    if not test.weight.any() or not test.estimates:
        return None
    if rng.random() < 0.08:
        # The batches of a pair share one dict of estimates, so a change to it reaches both.
        pairs = zip(validation.for_stacking, validation.for_calibration, strict=True)
        merged = [one._replace(weight=one.weight + other.weight) for one, other in pairs]
        _add_unknown_expert(rng, [*merged, test])
    return GeneratedCase(
        test=test, validation=validation, channel_stats=train.channel_stats(), bounds=train.bounds
    )


def _draw_config(rng: Generator, seed: int, problem: problems.Problem) -> Config:
    """Returns the default options, or now and then fast ones or some with parts left out."""
    without = ["network"]
    if rng.random() < 0.15:
        without += list(rng.choice([*EXPERTS, "cycles", "warp"], rng.integers(1, 3)))
    return Config(seed=seed, fast=rng.random() < 0.1, without=without, calendar=problem.calendar)


def _add_unknown_expert(rng: Generator, batches: list[HeldOutBatch]) -> None:
    """Adds to each batch's estimates an expert of unknown quality, as a user might.

    It is one of ours under another name, or the truth plus noise, or one of ours plus noise.
    """
    name, kind = rng.choice(list(batches[0].estimates)), rng.random()
    noise_size = log_uniform(rng, 0.003, 2)
    # A user's expert may return a reading as its estimate of it, and may give a constant variance.
    copies_readings, has_constant_variance = rng.random() < 0.5, rng.random() < 0.5
    for batch in batches:
        window, estimates = batch.window, batch.estimates
        mean, variance = estimates.get(name, next(iter(estimates.values())))
        if kind < 0.4 and len(estimates) > 1:
            estimates.pop(name, None)
        else:
            if kind < 0.75:
                mean = np.where(batch.weight > 0, batch.truth, window.values)
            noise = smooth_noise(rng, mean.size, 3).reshape(mean.shape).astype(np.float32)
            mean = mean + np.float32(noise_size) * noise
        if copies_readings:
            mean = np.where(window.observed, window.values, mean)
        if has_constant_variance:
            variance = np.ones_like(mean)
        estimates[stacker.UNKNOWN_EXPERT] = Estimate(mean, variance)
