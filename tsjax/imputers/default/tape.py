"""Series of any lengths laid end to end, and sweeping a fixed-shape kernel over their windows."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from threadpoolctl import threadpool_limits

CELLS_PER_CHUNK = 1 << 18  # Bounds the memory of a sweep.
# A batched factorisation waits on XLA's CPU thread pool, so two at once can deadlock it.
_ONE_AT_A_TIME = threading.Lock()


class Tape(NamedTuple):
    """`values` is `(channel, step)` with NaN gaps; series `i` is `bounds[i]:bounds[i + 1]`."""

    values: np.ndarray
    bounds: np.ndarray
    aligned: bool = False  # Whether a time means the same in every series of a training tape.

    @classmethod
    def join(cls, series: Sequence[np.ndarray]) -> "Tape":
        """Lays `(channel, time)` arrays end to end."""
        return cls(np.concatenate(series, axis=1), np.cumsum([0, *(s.shape[1] for s in series)]))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cuts an array whose last axis is like the tape's back into series."""
        return np.split(values, self.bounds[1:-1], axis=-1)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def observed_steps(self) -> int:
        """How many cells the fullest channel has."""
        return int((~np.isnan(self.values)).sum(axis=1).max())

    @property
    def absent(self) -> np.ndarray:
        """True on the cells of a channel that their series never observed."""
        lacking = np.logical_and.reduceat(np.isnan(self.values), self.bounds[:-1], axis=1)
        return np.repeat(lacking, self.lengths, axis=1)

    def extent(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first step, and one past the last, of the series that holds each of `steps`."""
        series = np.searchsorted(self.bounds, steps, side="right") - 1
        return self.bounds[series], self.bounds[series + 1]

    def starts(self, length: int, hop: int) -> np.ndarray:
        """The first steps of windows, at most `hop` apart, that cover every series."""
        spare = np.maximum(self.lengths - length, 0)
        hops = -(-spare // hop)
        series = np.repeat(np.arange(len(hops)), hops + 1)
        rank = np.arange(len(series)) - np.searchsorted(series, series)
        return self.bounds[series] + rank * spare[series] // np.maximum(hops, 1)[series]

    def windows(self, starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Each window's steps, and which lie inside its series; the rest repeat its last step."""
        steps = starts[:, None] + np.arange(length)
        end = self.extent(starts)[1][:, None]
        return np.minimum(steps, end - 1), steps < end


class Estimate(NamedTuple):
    """One method's `(channel, step)` guess. On an observed cell it is what the others suggest."""

    mean: np.ndarray
    variance: np.ndarray


def sweep(
    tape: Tape,
    length: int,
    wanted: np.ndarray,
    estimate: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, Any]],
    fields: int,
) -> np.ndarray:
    """Averages what `estimate` gives on the half-overlapping windows that hold a wanted step.

    `estimate` takes `Tape.windows` and returns `(window, field, channel, time)` results and their
    weights. A step that no such window covers is NaN in the `(field, channel, step)` average.
    """
    channels, size = tape.values.shape
    starts = tape.starts(length, max(length // 2, 1))
    passed = np.concatenate([[0], np.cumsum(wanted)])
    starts = starts[passed[np.minimum(starts + length, tape.extent(starts)[1])] > passed[starts]]
    taper = np.hanning(length + 2)[1:-1] + 1e-3  # A window knows least at its edges.
    sums = np.zeros((fields + 1, channels, size))
    per_chunk = max(CELLS_PER_CHUNK // (channels * length), 1)
    for first in range(0, len(starts), per_chunk):
        steps, inside = tape.windows(starts[first : first + per_chunk], length)
        results, weight = estimate(steps, inside)
        weight = np.broadcast_to(weight * (taper * inside)[:, None], results[:, 0].shape)
        low, offsets = steps[0, 0], (steps - steps[0, 0]).ravel()
        for field, channel in np.ndindex(fields + 1, channels):
            terms = weight[:, channel] * (results[:, field, channel] if field < fields else 1)
            sums[field, channel, low : steps[-1, -1] + 1] += np.bincount(offsets, terms.ravel())
    with np.errstate(invalid="ignore"):
        return (sums[:-1] / sums[-1]).astype(np.float32)


def single_threaded_blas() -> threadpool_limits:
    """A context for all of the imputer's work.

    Its matrices are small, and BLAS threads that wait for each other on a busy machine make each
    factorisation a hundred times slower. XLA spreads each batch over the cores instead.
    """
    return threadpool_limits(1, user_api="blas")


def in_batches(kernel: Callable[..., jax.Array], size: int, *arrays: np.ndarray) -> np.ndarray:
    """Maps a batched kernel over the first axis, split over all devices, in one compiled shape."""
    devices, count = jax.local_devices(), len(arrays[0])
    if devices[1:] and devices[0].platform == "cpu":
        size = 1  # CPU devices share that pool too, so each must have no batch to split.
    size = -(-max(size, 1) // len(devices)) * len(devices)
    sharding = NamedSharding(Mesh(np.array(devices), ("batch",)), PartitionSpec("batch"))

    def run(first: int) -> np.ndarray:
        rows = np.minimum(np.arange(first, first + size), count - 1)
        batch = [array[rows] for array in arrays]
        with _ONE_AT_A_TIME:
            return np.asarray(kernel(*(jax.device_put(batch, sharding) if devices[1:] else batch)))

    return np.concatenate([run(first) for first in range(0, count, size)])[:count]
