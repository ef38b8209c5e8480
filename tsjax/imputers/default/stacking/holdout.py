"""Cross-validation splits: gaps cut into the training data, on which the errors are known."""

import dataclasses
import math
from typing import NamedTuple, Self

import numpy as np
lazy from jaxtyping import Bool, Int

from tsjax.imputers.default.config import Config
from tsjax.imputers.default.stacking import gap_patterns
from tsjax.imputers.default.window import Cells, Estimate, Mask, Window


@dataclasses.dataclass(frozen=True)
class HoldoutSettings:
    """How much is held out. More gives steadier weights and intervals, and takes longer."""

    hidden_share: float = 0.14  # One split hides this share of the readings.
    large_cells: int = 400_000  # Beyond this a fit is too slow to repeat, and stable enough not to.
    max_cells: float = 11e6  # No effort holds out more. They and their examples take about 5 GB.
    effort_growth: float = 0.7  # A collection's held-out cells grow as this power of the effort.

    # The share of the held-out cells that is kept for calibration. Tuning needs more of the rest.
    calibration_share: float = 0.3
    calibration_share_if_tuned: float = 0.2
    calibration_share_if_tuned_and_large: float = 0.1
    calibration_blocks: int = 24  # They are chosen in whole blocks, out of at least so many.

    # For series that are their own training data:
    copied_share: float = 0.11  # Hidden in copies of the real gaps. Random runs make up the rest,
    min_run_share: float = 0.02  # and at least this, as a saved model will meet other gaps.
    max_run: int = 64
    in_sample_cells: int = 140_000  # The splits together have about so many,
    in_sample_cells_if_tuned: int = 200_000  # or so many times the effort.
    max_splits: int = 5
    max_splits_if_tuned: int = 40

    # For a collection:
    folds: int = 5
    min_series_for_one_fold: int = 50  # A large collection of so many needs only one fit.
    min_examples: int = 8
    example_hidden_share: float = 0.3  # About this share of an example's cells is hidden.
    max_copied_examples: float = 0.7  # The share whose gaps copy real ones, if there are many.
    collection_cells: int = 40_000
    collection_cells_if_tuned: int = 240_000
    max_reuse: int = 30  # How many times one cell may come in the examples.
    max_reuse_if_tuned: int = 60


SETTINGS = HoldoutSettings()


class HoldoutSplit(NamedTuple):
    """Data to fit the experts to, and examples with hidden cells to test them on."""

    fit_series: np.ndarray  # The indices of the series to fit to.
    test_series: np.ndarray  # (example,): the series that each example is cut from,
    test_steps: np.ndarray  # (example, time): and its steps.
    hidden: np.ndarray  # (example, channel, time)
    weight: float  # A hidden cell's weight: under 1 if the splits hide each reading several times.
    # Whether the examples are the very series of the fit, which then lacks the hidden cells.
    in_sample: bool = False


class HeldOutBatch(NamedTuple):
    """The experts' estimates of series with cells hidden on purpose, and those cells' values."""

    window: Window
    estimates: dict[str, Estimate]
    truth: Cells  # In the units of the estimates, and 0 where it is not known.
    weight: Cells  # 0 on cells that are not scored, and under 1 on those used several times.

    def take(self, rows: np.ndarray) -> Self:
        """Returns the batch of the series at `rows`."""
        return self._replace(
            window=self.window.take(rows),
            estimates={name: estimate.take(rows) for name, estimate in self.estimates.items()},
            truth=self.truth[rows],
            weight=self.weight[rows],
        )

    def scored_rows(self) -> Int[np.ndarray, " row"]:
        """Returns the indices of the series that have a scored cell."""
        return np.flatnonzero(self.weight.any(axis=(1, 2)))

    def scored_series(self) -> Self:
        """Returns the batch of the series that have a scored cell."""
        return self.take(self.scored_rows())


def plan(
    rng: np.random.Generator,
    observed: Mask,
    config: Config,
    *,
    example_length: int,
    in_sample: bool,
    covariates: int,
) -> tuple[list[HoldoutSplit], Bool[np.ndarray, "series time"]]:
    """Returns the splits, and the steps whose held-out errors are kept for calibration.

    With `in_sample`, or too few series, cells are held out. Otherwise whole series are.
    """
    count, channels, length = observed.shape
    reserved = _calibration_steps(rng, count, length, _calibration_share(observed.size, config))
    if in_sample or count < 3:
        splits = _count_splits(observed.size, config)
        return split_cells(rng, observed, splits, covariates), reserved
    cells = _count_example_cells(observed.size, channels, config)
    return split_series(rng, observed, cells, example_length, reserved.any(axis=1)), reserved


def split_cells(
    rng: np.random.Generator, observed: Mask, splits: int, covariates: int = 0
) -> list[HoldoutSplit]:
    """Returns splits that each hide some cells of every series from the fit, and test on those.

    The last `covariates` channels lose only copies of their real gaps.
    """
    count, channels, length = observed.shape
    every = np.arange(count)
    steps = np.tile(np.arange(length), (count, 1))
    real = _real_gaps(observed)
    max_run = min(length / 10, SETTINGS.max_run)

    def draw_split() -> HoldoutSplit:
        hidden = gap_patterns.like_real_gaps(
            rng, real, observed.shape, SETTINGS.copied_share, length // 8 + 1
        )
        lacking = SETTINGS.hidden_share - hidden.mean(axis=(0, 2))
        for channel in range(channels - covariates):
            rate = max(lacking[channel], SETTINGS.min_run_share)
            hidden[:, channel] |= gap_patterns.runs(rng, (count, length), rate, max_run)
        return HoldoutSplit(
            fit_series=every,
            test_series=every,
            test_steps=steps,
            hidden=hidden & observed,
            weight=min(1 / (SETTINGS.hidden_share * splits), 1),
            in_sample=True,
        )

    return [draw_split() for _ in range(splits)]


def split_series(
    rng: np.random.Generator,
    observed: Mask,
    cells: int,
    example_length: int,
    reserved: Bool[np.ndarray, " series"],
) -> list[HoldoutSplit]:
    """Returns k-fold splits of a collection, whose examples have about so many `cells` in all.

    A large collection gets one split, whose fit lacks only the series `reserved` for calibration.
    """
    count, channels, length = observed.shape
    examples = max(cells // (channels * example_length), SETTINGS.min_examples)
    hidden_cells = SETTINGS.example_hidden_share * examples * channels * example_length
    weight = min(observed.size / hidden_cells, 1)

    def draw_split(fit: np.ndarray, test: np.ndarray, examples: int) -> HoldoutSplit:
        series = np.resize(rng.permutation(test), examples)
        starts = rng.integers(length - example_length + 1, size=(examples, 1))
        real = _real_gaps(observed[test[:500]])
        return HoldoutSplit(
            fit_series=fit,
            test_series=series,
            test_steps=starts + np.arange(example_length),
            hidden=_example_gaps(rng, real, (examples, channels, example_length)),
            weight=weight,
        )

    every = np.arange(count)
    if observed.size > SETTINGS.large_cells and count >= SETTINGS.min_series_for_one_fold:
        return [draw_split(every[~reserved], every, examples)]
    folds = min(count, SETTINGS.folds)
    fold = rng.permutation(count) % folds
    return [
        draw_split(every[fold != held], every[fold == held], examples // folds + 1)
        for held in range(folds)
    ]


def _real_gaps(observed: Mask) -> Mask:
    """Returns the missing cells, but for channels that are missing from a whole series."""
    return ~observed & observed.any(axis=-1, keepdims=True)


def _example_gaps(rng: np.random.Generator, real: Mask, shape: tuple[int, int, int]) -> Mask:
    """Returns gaps for each example: copies of the `real` ones, or a random pattern."""
    count, channels, length = shape
    hidden = np.empty(shape, bool)
    copies = rng.random(count) < min(20 * real.mean(), SETTINGS.max_copied_examples)
    if copies.any():
        hidden[copies] = gap_patterns.like_real_gaps(
            rng, real, hidden[copies].shape, SETTINGS.hidden_share, length
        )
    max_share = 0.1 + 0.75 * (1 - real.mean()) ** 2  # Sparse data has few readings to lose.
    for row in np.flatnonzero(~copies):
        hidden[row] = gap_patterns.any_pattern(rng, channels, length, max_share)
    return hidden


def _calibration_share(cells: int, config: Config) -> float:
    """Returns the share of held-out cells to keep for calibration, in data of so many `cells`."""
    if not config.tunes:
        return SETTINGS.calibration_share
    if cells > SETTINGS.large_cells:
        return SETTINGS.calibration_share_if_tuned_and_large
    return SETTINGS.calibration_share_if_tuned


def _calibration_steps(
    rng: np.random.Generator, count: int, length: int, share: float
) -> Bool[np.ndarray, "series time"]:
    """Returns a random `share` of the steps: whole series, or blocks if the series are few."""
    blocks = math.ceil(SETTINGS.calibration_blocks / count)
    chosen = rng.permutation(count * blocks) < round(share * count * blocks)
    return chosen.reshape(count, blocks)[:, np.arange(length) * blocks // length]


def _count_splits(cells: int, config: Config) -> int:
    """Returns how many splits `split_cells` should make, of data with so many `cells`."""
    if config.fast:
        return 1
    if config.tunes:
        wanted = min(SETTINGS.in_sample_cells_if_tuned * config.effort, SETTINGS.max_cells)
        return int(np.clip(round(wanted / cells), 2, SETTINGS.max_splits_if_tuned))
    most = SETTINGS.max_splits if cells > 1000 else 2  # A tiny table should be filled at once.
    return int(np.clip(round(SETTINGS.in_sample_cells / cells), 1, most))


def _count_example_cells(cells: int, channels: int, config: Config) -> int:
    """Returns how many cells the examples should have, for a collection of so many `cells`."""
    if not config.tunes:
        return min(SETTINGS.max_reuse * cells, SETTINGS.collection_cells + cells // 20)
    # Each channel has its own blend to learn, and the slowest experts serve only a few channels.
    base = SETTINGS.collection_cells_if_tuned
    enough = max(base * min(channels, 25) ** 0.5, base + 0.7 * cells)
    at_default_effort = min(SETTINGS.max_reuse_if_tuned * cells, enough)
    return int(min(at_default_effort * config.effort**SETTINGS.effort_growth, SETTINGS.max_cells))
