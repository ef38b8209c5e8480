"""Random imputation problems: series to fit to, and series with known truth to fill."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.random import Generator

from pretraining import aligned, signals, tables
from pretraining.signals import log_uniform, standardise
from tsjax.imputers.default.stacking import gap_patterns

_MAX_TEST_CELLS = 14_000  # For windows and aligned collections, about.


class Problem(NamedTuple):
    """Fit to `train`, and then fill the `hidden` cells of `truth`."""

    train: Float[np.ndarray, "train_series channel train_time"]  # With NaN in its gaps.
    truth: Float[np.ndarray, "series channel time"]
    hidden: Bool[np.ndarray, "series channel time"]
    is_table: bool = False  # A table is filled by a model that was fitted to that very table.
    is_aligned: bool = False
    calendar: tuple[float, ...] = ()  # The periods that the imputer is told of.


def draw(rng: Generator) -> Problem:
    """Returns a problem of a random kind."""
    kinds = [_wide_table, _long_table, _windows, _aligned_collection]
    problem = kinds[rng.choice(len(kinds), p=[0.54, 0.07, 0.18, 0.21])](rng)
    if rng.random() < (0.03 if problem.is_table else 0.12):
        problem = _with_distribution_shift(rng, problem)
    return problem


def _wide_table(rng: Generator) -> Problem:
    """Returns one series, with one channel or many."""
    channels = _draw_channel_count(rng)
    wanted = log_uniform(rng, 16, 600) if rng.random() < 0.25 else log_uniform(rng, 600, 9000)
    length = int(min(wanted, 24_000 / channels))
    periods = tables.choose_periods(rng, length)
    truth = tables.table(rng, channels, length, periods)[None]
    hidden = tables.gaps(rng, truth.shape, periods)
    calendar = periods if rng.random() < 0.75 else ()
    return Problem(np.where(hidden, np.nan, truth), truth, hidden, is_table=True, calendar=calendar)


def _long_table(rng: Generator) -> Problem:
    """Returns many short series. If they share their times, a channel has the others' mean."""
    length = int(log_uniform(rng, 14, 400))
    periods = tables.choose_periods(rng, length)
    count = int(log_uniform(rng, 4, min(9000 / length, 200)))
    if rng.random() < 0.5:
        channels = int(rng.integers(1, 4))
        truth = _split(tables.table(rng, channels, count * length, periods), length)
        hidden = tables.gaps(rng, truth.shape, periods)
    else:
        common = standardise(tables.table(rng, 1, length, periods)[0])
        instrument = tables.Instrument.draw(rng)
        is_white = instrument.resolution_detail >= 0.5  # Any uniform draw would do.
        own = [
            rng.normal(size=length) if is_white else signals.non_seasonal(rng, length)
            for _ in range(count)
        ]
        own_size = log_uniform(rng, 0.1, 5)
        series = np.array([instrument.record(rng, common + own_size * one) for one in own])
        truth = np.stack([series, (series.sum(axis=0) - series) / (count - 1)], axis=1)
        hidden = tables.gaps(rng, truth.shape, periods)
        hidden[:, 1] = False
    return Problem(np.where(hidden, np.nan, truth), truth, hidden, is_table=True, calendar=periods)


def _windows(rng: Generator) -> Problem:
    """Returns windows of one recording: some to fit to, and others to fill."""
    channels = _draw_channel_count(rng)
    length = int(rng.choice([12, 24, 24, 36, 48, 48, 96, 96, 200, 700]))
    count = int(log_uniform(rng, 6, max(50_000 / channels / length, 7)))
    test_count = max(min(_MAX_TEST_CELLS // (channels * length), 2 * count), 2)
    periods = tables.choose_periods(rng, 4 * length)
    series = _split(tables.table(rng, channels, (count + test_count) * length, periods), length)
    if rng.random() >= 0.6:
        series = rng.permutation(series)

    hidden, train_gaps = _gaps_for_each_series(rng, series.shape), np.zeros(series.shape, bool)
    if rng.random() < 0.3:
        train_gaps = hidden = rng.random(series.shape) < rng.choice([0.1, 0.3, 0.5, 0.7, 0.9])
    elif rng.random() < 0.3:
        train_gaps = hidden = tables.gaps(rng, series.shape, periods)
    train = np.where(train_gaps, np.nan, series)[:count]
    if rng.random() < 0.3 and count > 20:  # The training data comes as five long series.
        joined = np.concatenate(train, axis=-1)
        return Problem(_split(joined, joined.shape[-1] // 5), series[count:], hidden[count:])
    return Problem(train, series[count:], hidden[count:], is_aligned=True)


def _aligned_collection(rng: Generator) -> Problem:
    """Returns aligned series of one channel: some to fit to, and most often others to fill."""
    count, length = int(log_uniform(rng, 4, 400)), int(log_uniform(rng, 24, 330))
    test_count = min(_MAX_TEST_CELLS // length, 120)
    series = aligned.collection(rng, count + test_count, length)[:, None]
    train, truth = series[:count], series[count:]
    if rng.random() < 0.15:
        train = np.where(rng.random(train.shape) < rng.uniform(0.05, 0.5), np.nan, train)
    if rng.random() < 0.05:  # The training series' own gaps are to be filled.
        truth = series[:count]
        hidden = _gaps_for_each_series(rng, truth.shape)
        return Problem(np.where(hidden, np.nan, truth), truth, hidden, is_aligned=True)
    return Problem(train, truth, _gaps_for_each_series(rng, truth.shape), is_aligned=True)


def _with_distribution_shift(rng: Generator, problem: Problem) -> Problem:
    """Returns the problem with series to fill that are unlike the training series."""
    truth, hidden, kind = problem.truth, problem.hidden, rng.random()
    if kind < 0.25:  # Another level.
        truth = truth + truth.std() * log_uniform(rng, 0.5, 100) * rng.choice([1, -1])
    elif kind < 0.5:  # Another scale.
        truth = truth * log_uniform(rng, 0.01, 100)
    elif kind < 0.75:  # Another length.
        length = max(int(truth.shape[-1] * rng.uniform(0.2, 0.95)), 4)
        truth, hidden = truth[..., :length], hidden[..., :length]
    else:  # Unrelated data.
        other = tables.table(rng, truth.shape[1], truth[:, 0].size, ())
        other = np.array([standardise(row) for row in other])
        truth = _split(other, truth.shape[-1]) * truth.std() + truth.mean()
    return problem._replace(truth=truth, hidden=hidden)


def _draw_channel_count(rng: Generator) -> int:
    """Returns 1 a third of the time, and otherwise a few channels or now and then up to 40."""
    if rng.random() < 0.33:
        return 1
    return int(log_uniform(rng, 2, 11 if rng.random() < 0.9 else 40))


def _split(
    values: Float[np.ndarray, "channel time"], length: int
) -> Float[np.ndarray, "series channel length"]:
    """Returns successive pieces of this length. What is left over is dropped."""
    count = values.shape[-1] // length
    return values[:, : count * length].reshape(len(values), count, length).swapaxes(0, 1)


def _gaps_for_each_series(
    rng: Generator, shape: tuple[int, ...]
) -> Bool[np.ndarray, "series channel time"]:
    """Returns gaps of a separately drawn pattern in each series."""
    count, channels, length = shape
    return np.array([gap_patterns.any_pattern(rng, channels, length, 0.85) for _ in range(count)])
