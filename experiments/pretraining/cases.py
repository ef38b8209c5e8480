"""One seed to one lesson for the stacker: experts fitted to generated data, and tried on more."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pretraining import shapes, signals, tables
from pretraining.signals import log_uniform
from tsjax.imputers.default import fitting
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.experts import EXPERTS
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import standardise
from tsjax.imputers.default.stacking import gap_patterns, stacker
from tsjax.imputers.default.stacking.features import ChannelStats
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.window import Estimate
from tsjax.progress import silent

CELLS = 14_000  # About the most that one case teaches with.


class Problem(NamedTuple):
    train: np.ndarray  # (series, channel, time), with gaps.
    truth: np.ndarray
    hidden: np.ndarray
    table: bool = False
    aligned: bool = False
    calendar: tuple[float, ...] = ()


class Lesson(NamedTuple):
    scored: HeldOutBatch
    teaching: list[HeldOutBatch]
    testing: list[HeldOutBatch]
    channels: ChannelStats
    bounds: Bounds


def _channels(rng: Generator) -> int:
    return 1 if rng.random() < 0.33 else int(log_uniform(rng, 2, 11 if rng.random() < 0.9 else 40))


def _cut(values: np.ndarray, length: int) -> np.ndarray:
    count = values.shape[-1] // length
    return values[:, : count * length].reshape(len(values), count, length).swapaxes(0, 1)


def _own_table(rng: Generator) -> Problem:
    channels = _channels(rng)
    length = int(
        min(
            log_uniform(rng, 16, 600) if rng.random() < 0.25 else log_uniform(rng, 600, 9000),
            24_000 / channels,
        )
    )
    periods = tables.choose_periods(rng, length)
    truth = tables.table(rng, channels, length, periods)[None]
    hidden = tables.gaps(rng, truth.shape, periods)
    return Problem(
        np.where(hidden, np.nan, truth), truth, hidden, True, False, periods * (rng.random() < 0.75)
    )


def _long_table(rng: Generator) -> Problem:
    """Many short series. Where they share their times, one channel is what the others read."""
    length = int(log_uniform(rng, 14, 400))
    periods, count = (
        tables.choose_periods(rng, length),
        int(log_uniform(rng, 4, min(9000 / length, 200))),
    )
    if rng.random() < 0.5:
        truth = _cut(tables.table(rng, int(rng.integers(1, 4)), count * length, periods), length)
        hidden = tables.gaps(rng, truth.shape, periods)
    else:
        shared, style = tables.table(rng, 1, length, periods)[0], rng.random(5)
        own = [
            signals.latent(rng, length) if style[4] < 0.5 else rng.normal(size=length)
            for _ in range(count)
        ]
        size = log_uniform(rng, 0.1, 5)
        rows = np.array(
            [tables.recorded(rng, signals.unit(shared) + size * one, style) for one in own]
        )
        truth = np.stack([rows, (rows.sum(axis=0) - rows) / (count - 1)], axis=1)
        hidden = tables.gaps(rng, truth.shape, periods) & np.array([True, False])[:, None]
    return Problem(np.where(hidden, np.nan, truth), truth, hidden, True, False, periods)


def _patterns(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    return np.array(
        [gap_patterns.any_pattern(rng, shape[1], shape[2], 0.85) for _ in range(shape[0])]
    )


def _windows(rng: Generator) -> Problem:
    """Windows of a recording: some to fit to, and later ones to fill."""
    channels, length = _channels(rng), int(rng.choice([12, 24, 24, 36, 48, 48, 96, 96, 200, 700]))
    count = int(log_uniform(rng, 6, max(50_000 / channels / length, 7)))
    later = max(min(CELLS // (channels * length), 2 * count), 2)
    periods = tables.choose_periods(rng, 4 * length)
    series = _cut(tables.table(rng, channels, (count + later) * length, periods), length)
    series = series if rng.random() < 0.6 else rng.permutation(series)
    hidden, lacking = _patterns(rng, series.shape), np.zeros(series.shape, bool)
    if rng.random() < 0.3:
        lacking = hidden = rng.random(series.shape) < rng.choice([0.1, 0.3, 0.5, 0.7, 0.9])
    elif rng.random() < 0.3:
        lacking = hidden = tables.gaps(rng, series.shape, periods)
    train = np.where(lacking, np.nan, series)[:count]
    if rng.random() < 0.3 and count > 20:
        joined = np.concatenate(train, axis=-1)
        return Problem(_cut(joined, joined.shape[-1] // 5), series[count:], hidden[count:])
    return Problem(train, series[count:], hidden[count:], aligned=True)


def _shapes(rng: Generator) -> Problem:
    count, length = int(log_uniform(rng, 4, 400)), int(log_uniform(rng, 24, 330))
    series = shapes.collection(rng, count + min(CELLS // length, 120), length)[:, None]
    train, truth = series[:count], series[count:]
    if rng.random() < 0.15:
        train = np.where(rng.random(train.shape) < rng.uniform(0.05, 0.5), np.nan, train)
    if rng.random() < 0.05:
        truth = train = series[:count]
        hidden = _patterns(rng, truth.shape)
        return Problem(np.where(hidden, np.nan, train), truth, hidden, aligned=True)
    return Problem(train, truth, _patterns(rng, truth.shape), aligned=True)


def _shifted(rng: Generator, problem: Problem) -> Problem:
    """The series to fill are not like the training ones after all."""
    truth, hidden, kind = problem.truth, problem.hidden, rng.random()
    if kind < 0.25:
        truth = truth + truth.std() * log_uniform(rng, 0.5, 100) * rng.choice([1, -1])
    elif kind < 0.5:
        truth = truth * log_uniform(rng, 0.01, 100)
    elif kind < 0.75:
        kept = max(int(truth.shape[-1] * rng.uniform(0.2, 0.95)), 4)
        truth, hidden = truth[..., :kept], hidden[..., :kept]
    else:
        other = tables.table(rng, truth.shape[1], truth[:, 0].size, ())
        other = np.array([signals.unit(row) for row in other])
        truth = _cut(other, truth.shape[-1]) * truth.std() + truth.mean()
    return problem._replace(truth=truth, hidden=hidden)


def _with_stranger(rng: Generator, trials: list[HeldOutBatch]) -> list[HeldOutBatch]:
    """Adds an expert of unknown worth, as a user might: one of ours, an oracle, or nonsense."""
    name, kind = rng.choice(list(trials[0].estimates)), rng.random()
    noise, leaks, is_flat = log_uniform(rng, 0.003, 2), rng.random() < 0.5, rng.random() < 0.5
    for one in trials:
        window, estimates = one.window, one.estimates
        mean, variance = estimates.get(name, next(iter(estimates.values())))
        if kind < 0.4 and len(estimates) > 1:
            estimates.pop(name, None)
        else:
            error = signals.slow(rng, mean.size, 3).reshape(mean.shape).astype(np.float32)
            mean = np.where(one.weight > 0, one.truth, window.values) if kind < 0.75 else mean
            mean = mean + np.float32(noise) * error
        mean = np.where(window.observed & leaks, window.values, mean)
        estimates[stacker.UNKNOWN_EXPERT] = Estimate(
            mean, np.ones_like(mean) if is_flat else variance
        )
    return trials


def make(seed: int) -> Lesson | None:
    rng = np.random.default_rng(seed)
    kinds = [_own_table, _long_table, _windows, _shapes]
    problem = kinds[rng.choice(len(kinds), p=[0.54, 0.07, 0.18, 0.21])](rng)
    if rng.random() < (0.03 if problem.table else 0.12):
        problem = _shifted(rng, problem)
    without = ["network"]
    if rng.random() < 0.15:
        without += list(rng.choice([*EXPERTS, "cycles", "warp"], rng.integers(1, 3)))
    fast = rng.random() < 0.1
    config = Config(seed=seed, fast=fast, without=without, calendar=problem.calendar)
    model, training = fitting.fit_preprocessing(problem.train, config, aligned=problem.aligned)
    if training is None:
        return None
    experts, teaching, testing = fitting.cross_validate(
        rng, training, config, TrainingSet(values=problem.train, in_sample=problem.table), silent
    )
    values, known = (
        part[:, model.design.modelled_channels]
        for part in standardise(model.scaling, problem.truth)
    )
    tried = fitting.evaluate_experts(
        training, experts, values, known, problem.hidden[:, model.design.modelled_channels]
    )
    if not tried.weight.any() or not tried.estimates:
        return None
    if rng.random() < 0.08:
        whole = [
            one._replace(weight=one.weight + other.weight)
            for one, other in zip(teaching, testing, strict=True)
        ]
        _with_stranger(rng, [*whole, tried])
    return Lesson(tried, teaching, testing, training.channel_stats(), training.bounds)
