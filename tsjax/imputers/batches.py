"""Series of any lengths, to the equal-length arrays that the default imputer takes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tsjax._system.forks import check_not_forked
from tsjax._system.memory import reuse_freed_arrays
from tsjax._system.threads import LEAST_CELLS, run_all, single_threaded_blas
from tsjax.errors import InputError
from tsjax.imputers.default import draws, fitting
from tsjax.imputers.default.config import MOST_CELLS, MOST_CHANNELS, Config
from tsjax.imputers.default.model import Model, infer
from tsjax.progress import Progress

CELLS_PER_BATCH = 1 << 17
ENOUGH_TO_FIT = 4_500_000  # Cells. Beyond them a sample serves as well.
ENOUGH_STEPS = 150_000


def check_size(series: Sequence[np.ndarray]) -> None:
    cells, channels = sum(one.size for one in series), len(series[0])
    if cells > MOST_CELLS or channels > MOST_CHANNELS:
        raise InputError(
            f"The data has {cells:,} cells in {channels:,} channels; the limits are "
            f"{MOST_CELLS:,} and {MOST_CHANNELS:,}. Split it, and fill each part."
        )


def for_training(series: Sequence[np.ndarray], longest: int, seed: int) -> np.ndarray:
    """Pieces of the series' usual length, or of `longest`, as `(piece, channel, time)`."""
    check_size(series)
    lengths = np.sort([one.shape[1] for one in series])
    usual = lengths[np.searchsorted(np.cumsum(lengths), 0.5 * lengths.sum())]
    length = int(-(-usual // -(-usual // longest)))
    pieces = [
        one[:, start : start + length] for one in series for start in range(0, one.shape[1], length)
    ]
    # A piece that is nearly all padding costs more than it teaches, unless it alone has a channel.
    chosen = [index for index, piece in enumerate(pieces) if 4 * piece.shape[1] >= length]
    most = max(min(ENOUGH_TO_FIT // len(series[0]), ENOUGH_STEPS) // length, 1)
    if len(chosen) > most:
        chosen = np.random.default_rng(seed).choice(chosen, most, replace=False).tolist()
    read = np.array([(~np.isnan(piece)).sum(axis=1) for piece in pieces])
    chosen += read.argmax(axis=0)[read[chosen].sum(axis=0) < read.max(axis=0) / 2].tolist()
    stacked = np.full((len(set(chosen)), len(series[0]), length), np.nan)
    for row, index in zip(stacked, sorted(set(chosen)), strict=True):
        row[:, : pieces[index].shape[1]] = pieces[index]
    return stacked


def fit(stacked: np.ndarray, config: Config, progress: Progress, **layout: Any) -> Model:
    reuse_freed_arrays()
    config = config.for_data(int((~np.isnan(stacked)).sum()))
    if config.tunes:
        check_not_forked()
    with single_threaded_blas():
        return fitting.fit(stacked, config, progress=progress, **layout)


class Batch:
    """The posterior of some series of one length. `rows` are their places in the call."""

    def __init__(self, model: Model, rows: list[int], series: Sequence[np.ndarray]) -> None:
        self.model, self.rows, self.series = model, rows, np.array([series[row] for row in rows])
        self.posterior = infer(model, self.series)
        self.mean = self.posterior.mean()

    @functools.cached_property
    def _pool(self) -> np.ndarray:
        with single_threaded_blas():
            return draws.make_pool(self.model, self.series)

    def normals(self, rng: np.random.Generator, index: int) -> np.ndarray:
        """For one series: standard normal values, correlated as its errors are."""
        return draws.normals(rng, self._pool[:, index], self.posterior.observed[index])


def infer_all(model: Model, series: Sequence[np.ndarray], progress: Progress) -> list[Batch]:
    check_size(series)
    reuse_freed_arrays()
    by_length: dict[int, list[int]] = {}
    for row, one in enumerate(series):
        by_length.setdefault(one.shape[1], []).append(row)
    jobs = []
    for rows in by_length.values():
        cells = len(rows) * series[rows[0]].size
        pairs = -(-cells // (2 * CELLS_PER_BATCH))  # An odd batch would leave a core idle.
        count = min(2 * pairs, len(rows)) if cells > 2 * LEAST_CELLS else 1
        jobs += [
            functools.partial(Batch, model, part.tolist(), series)
            for part in np.array_split(rows, count)
        ]
    with single_threaded_blas():
        return run_all(jobs, sum(one.size for one in series) // len(jobs), progress, "filling")


def in_order(batches: Sequence[Batch], read: Callable[[Batch], Any]) -> list[Any]:
    """Something of each series, given a function that has it for all of a batch's."""
    found = {
        row: one for batch in batches for row, one in zip(batch.rows, read(batch), strict=True)
    }
    return [found[row] for row in range(len(found))]
