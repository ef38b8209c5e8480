"""Cutting gaps into the training data, so that the imputer can learn from its own errors."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default.config import Config
from tsjax.imputers.default.stacking.gap_patterns import any_pattern, like_real_gaps, runs

SHARE = 0.14  # Of the readings, hidden in gaps like the real ones.
GROWTH = 0.7  # The examples grow as this power of the effort.
MOST_TRIED = 11e6  # Cells, at any effort. They and their examples take about 5 GB.
LARGE = 400_000  # Cells. Beyond this a fit is too dear to repeat, and too steady to need it.


class Trial(NamedTuple):
    """Series to fit the experts to, and series to try them on."""

    train: np.ndarray  # Which series.
    withheld: np.ndarray | bool  # Which of their cells the fit must not see.
    series: np.ndarray  # Which series are tried. One may come several times.
    steps: np.ndarray  # (series, time), the stretch of each.
    hidden: np.ndarray  # (series, channel, time)
    weight: float  # Under 1 where the trials use each reading several times.
    tries_what_it_fits: bool = False  # The very series, gaps and all.


def _real_gaps(observed: np.ndarray) -> np.ndarray:
    return ~observed & observed.any(axis=-1, keepdims=True)


def by_cells(
    rng: np.random.Generator, observed: np.ndarray, rounds: int, helpers: int = 0
) -> list[Trial]:
    """For series that are their own training data: each trial hides some gaps from the fit.

    The last channels, if they are `helpers`, lose only what they would in real gaps.
    """
    count, _, length = observed.shape
    every, steps = np.arange(count), np.tile(np.arange(length), (count, 1))
    trials = []
    for _ in range(rounds):
        hidden = like_real_gaps(rng, _real_gaps(observed), observed.shape, 0.11, length // 8 + 1)
        # A saved model will meet gaps of other kinds.
        more = np.maximum(SHARE - hidden.mean(axis=(0, 2)), 0.02)
        for channel, rate in enumerate(more[: len(more) - helpers]):
            hidden[:, channel] |= runs(rng, (count, length), rate, min(length / 10, 64))
        hidden &= observed
        weight = min(1 / (SHARE * rounds), 1)
        trials.append(Trial(every, hidden, every, steps, hidden, weight, tries_what_it_fits=True))
    return trials


def _examples(
    rng: np.random.Generator, observed: np.ndarray, among: np.ndarray, count: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, channels, length = observed.shape
    series = np.resize(rng.permutation(among), count)
    steps = rng.integers(length - width + 1, size=(count, 1)) + np.arange(width)
    real = _real_gaps(observed[among[:500]])
    hidden = np.empty((count, channels, width), bool)
    copied = rng.random(count) < min(20 * real.mean(), 0.7)
    if copied.any():
        hidden[copied] = like_real_gaps(rng, real, hidden[copied].shape, SHARE, width)
    most = 0.1 + 0.75 * (1 - real.mean()) ** 2
    for row in np.flatnonzero(~copied):
        hidden[row] = any_pattern(rng, channels, width, most)
    return series, steps, hidden


def by_series(
    rng: np.random.Generator, observed: np.ndarray, cells: int, width: int, tested: np.ndarray
) -> list[Trial]:
    """For a collection: each trial fits to some series and cuts about `cells` in all from the rest.

    A large collection gets one fit, which lacks only the series that are `tested` for calibration.
    """
    count, channels, _ = observed.shape
    wanted = max(cells // (channels * width), 8)
    weight = min(observed.size / (0.3 * wanted * channels * width), 1)
    if observed.size > LARGE and count >= 50:
        every = np.arange(count)
        return [
            Trial(every[~tested], False, *_examples(rng, observed, every, wanted, width), weight)
        ]
    folds = min(count, 5)
    fold = rng.permutation(count) % folds
    return [
        Trial(
            np.flatnonzero(fold != held),
            False,
            *_examples(rng, observed, np.flatnonzero(fold == held), wanted // folds + 1, width),
            weight,
        )
        for held in range(folds)
    ]


def for_calibration(rng: np.random.Generator, count: int, length: int, share: float) -> np.ndarray:
    """`(series, time)`: the cells whose errors set the intervals, and teach nothing else."""
    blocks = -(-24 // count)
    chosen = rng.permutation(count * blocks) < round(share * count * blocks)
    return chosen.reshape(count, blocks)[:, np.arange(length) * blocks // length]


def _rounds(cells: int, config: Config) -> int:
    """How many times a table's readings are hidden and filled."""
    if config.fast:
        return 1
    if config.tunes:
        wanted = min(200_000 * config.effort, MOST_TRIED)
        return int(np.clip(round(wanted / cells), 2, 40))
    return int(np.clip(round(140_000 / cells), 1, 5 if cells > 1000 else 2))


def _cells_to_try(cells: int, channels: int, config: Config) -> int:
    """For a collection of so many `cells`."""
    if not config.tunes:
        return min(30 * cells, 40_000 + cells // 20)
    # Each channel has its own blend to learn, and the dearest experts serve only a few.
    enough = max(240_000 * min(channels, 25) ** 0.5, 240_000 + 0.7 * cells)
    usually = min(60 * cells, enough)
    return int(min(usually * config.effort**GROWTH, MOST_TRIED))


def plan(
    rng: np.random.Generator,
    observed: np.ndarray,
    config: Config,
    width: int,
    in_sample: bool,
    covariates: int,
) -> tuple[list[Trial], np.ndarray]:
    """The trials, and the cells kept for calibration. `width` is a tried series' length."""
    count, channels, length = observed.shape
    share = (0.1 if observed.size > LARGE else 0.2) if config.tunes else 0.3
    tested = for_calibration(rng, count, length, share)
    if in_sample or count < 3:
        return by_cells(rng, observed, _rounds(observed.size, config), covariates), tested
    cells = _cells_to_try(observed.size, channels, config)
    return by_series(rng, observed, cells, width, np.asarray(tested.any(axis=1))), tested
