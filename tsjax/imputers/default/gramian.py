"""The Gramian estimate: condition a Gaussian, whose covariance is the windows' Gram matrix."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from tsjax.imputers.default import covariance, layout
from tsjax.imputers.default.tape import Tape, in_batches, sweep

MOST_WINDOWS = 3000
LEVEL_VARIANCE = 0.02
HIDDEN_SIZES = np.array([48, 96, 144, 224, 352, 512, 768, 1 << 30])  # One compilation each.


class Gramian(NamedTuple):
    """A Gaussian over windows of a group of channels."""

    channels: np.ndarray  # (channel,), rows of the tape
    mean: np.ndarray  # (channel, time)
    precision: np.ndarray  # (channel * time, channel * time), float64


class Fitted(NamedTuple):
    """A Gramian, its versions that never saw one fold, and what else its fit yields."""

    gramian: Gramian
    held_out: list[Gramian]
    covariances: np.ndarray  # (version, channel, time, time): the Gramian's, then any held out
    weights: np.ndarray


def _moments(windows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    centred = (windows - mean).reshape(len(windows), -1)
    return (centred.T @ centred / len(windows)).reshape(2 * mean.shape)


def structural_kernels(length: int, periods: Sequence[int]) -> np.ndarray:
    """Covariances by lag for noise, level, trends and cycles, which need little data to weigh."""
    lag = np.arange(length)
    kernels = [lag == 0, lag >= 0, *(np.exp(-lag / reach) for reach in (2, 20, 200))]
    kernels += [(1 + lag / reach) * np.exp(-lag / reach) for reach in (2, 6, 20, 100)]
    for period in periods:
        wave = np.sin(np.pi * lag / period) ** 2
        for shape in (
            np.exp(-wave),
            np.exp(-16 * wave),
            np.exp(-8 * np.sqrt(wave)),
            lag % period == 0,
        ):
            ages = lag / period / 10
            kernels += [shape * np.exp(-3 * ages), shape * (1 + ages) * np.exp(-ages)]
    return np.array(kernels, float)


def _sample(tape: Tape, length: int) -> np.ndarray:
    """The steps of a few thousand windows that lie wholly inside a series."""
    spare = np.maximum(tape.lengths - length, 0).sum()
    starts = tape.starts(length, spare // MOST_WINDOWS + 1 | 1)  # An odd hop meets more phases.
    starts = starts[tape.extent(starts)[1] - starts >= length]
    return tape.windows(starts[:: -(-len(starts) // (2 * MOST_WINDOWS))], length)[0]


def _climb(
    weights: np.ndarray,
    trials: list[tuple[covariance.Components, np.ndarray]],
    rounds: int,
    width: int,
) -> np.ndarray:
    """Each round takes the next `width` folds. Later ones step less, to even out the folds."""
    turns = itertools.cycle(trials)
    for done in range(rounds):
        taken = itertools.islice(turns, min(width, len(trials)))
        up, down = np.sum([covariance.likelihood_slopes(weights, *one) for one in taken], axis=0)
        step = 0.5 if width < len(trials) and 2 * done >= rounds else 1
        weights = np.maximum(weights * np.clip(up / np.maximum(down, 1e-30), 0.1, 10) ** step, 1e-9)
    return weights


@jax.enable_x64(True)
def fit(
    tape: Tape,
    channels: np.ndarray,
    length: int,
    folds: np.ndarray,
    periods: Sequence[int],
    *,
    weights: np.ndarray | None = None,
    rough: bool = False,
) -> Fitted:
    """Fits to a tape with no gaps, and weighs the covariance's components on held-out folds.

    `folds` numbers each step's fold. `weights` is where the search starts. A `rough` fit searches
    briefly and makes no held-out versions.
    """
    steps = _sample(tape, length)
    windows = tape.values[channels][:, steps].swapaxes(0, 1).astype(float)
    sliding = not tape.aligned
    kernels = structural_kernels(length, periods) if sliding else np.zeros((0, length))

    def describe(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = windows.mean(axis=0)
        if sliding:  # Such windows have no time of their own.
            mean[:] = mean.mean(axis=1, keepdims=True)
        return mean, _moments(windows, mean)

    mean, gram = describe(windows)
    filters = covariance.whitening(gram)

    def components(gram: np.ndarray) -> covariance.Components:
        return covariance.Components(
            filters, covariance.views(filters, gram), jax.device_put(kernels)
        )

    def whitened(gram: np.ndarray) -> np.ndarray:
        return np.asarray(covariance.views(filters, gram))[0]

    count = folds.max() + 1
    width = min(count, 1 if mean.size > 512 else 1 + 200 // len(windows) + 128 // mean.size)
    parts: list[tuple[np.ndarray, covariance.Components]] = []
    if not layout.has_gram(tape, length):
        # Too few windows for a Gram matrix: the kernels alone are weighed, on all the data.
        whole = components(0 * gram)
        trials = [(whole, whitened(gram))]
    else:
        whole, trials = components(gram), []
        for fold in range(width if rough else count):
            share = (folds[steps] == fold).mean(axis=1)
            part_mean, part_gram = describe(windows[share == share.min()])
            parts.append((part_mean, components(part_gram)))
            held_out = _moments(windows[share == share.max()], part_mean)
            trials.append((parts[-1][1], whitened(held_out)))

    if weights is None:  # Every component starts with about the same share of the innovations.
        last = np.asarray(filters)[:, -1, -covariance.ORDER - 1 :]
        lags = np.abs(np.subtract.outer(*2 * [np.arange(last.shape[1])]))
        sizes = np.einsum("cs,kst,ct->ck", last, kernels[:, lags], last)
        weights = np.append(np.ones(covariance.COMPONENTS), 1 / (sizes + 1)) / (
            covariance.COMPONENTS + len(kernels)
        )
    weights = _climb(weights, trials, (4 if rough else 12) * (1 if mean.size > 256 else 3), width)
    if sliding and not rough:  # Levels drift beyond what any fold shows, so they stay uncertain.
        levels = weights[covariance.COMPONENTS + 1 :: len(kernels)]
        np.maximum(levels, LEVEL_VARIANCE, out=levels)

    def gaussian(mean: np.ndarray, mixed: covariance.Components) -> Gramian:
        return Gramian(channels, mean, np.asarray(covariance.precision_matrix(weights, mixed)))

    final = gaussian(mean, whole)
    held_out_versions = [] if rough else [gaussian(*part) for part in parts] or [final]
    # A sliding window is one of thousands, so holding it out would change nothing.
    mixes = [whole, *(mixed for _, mixed in parts if not (sliding or rough))]
    own = np.array([covariance.channel_covariances(weights, one) for one in mixes], np.float32)
    return Fitted(final, held_out_versions, own, weights)


@functools.partial(jax.jit, static_argnames="most_hidden")
def _condition(
    precision: jax.Array, windows: jax.Array, noise: jax.Array, *, most_hidden: int
) -> jax.Array:
    kernel = functools.partial(covariance.condition, precision, most_hidden=most_hidden)
    return jax.vmap(kernel)(windows, noise)


@jax.enable_x64(True)
def estimate(
    versions: Sequence[Gramian],
    tape: Tape,
    choice: np.ndarray | None = None,
    noise: np.ndarray | None = None,
) -> np.ndarray:
    """The mean, the variance and a draw's deviation, as `(3, channel, step)`, for one group.

    Args:
        versions: Gramians of the same channels and length.
        tape: All channels, with gaps.
        choice: Which version serves the window centred on each step; the first by default.
        noise: Standard normal values like the tape's, for the draw.
    """
    channels, length = versions[0].channels, versions[0].mean.shape[1]
    group = Tape(tape.values[channels], tape.bounds)
    noise = np.zeros_like(group.values) if noise is None else noise[channels]
    precisions = [jax.device_put(version.precision) for version in versions]
    means = np.stack([version.mean for version in versions])

    def on_windows(steps: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen = (
            np.zeros(len(steps), int)
            if choice is None
            else choice[steps[:, length // 2]] % len(versions)
        )
        windows = np.where(inside, group.values[:, steps], np.nan).swapaxes(0, 1) - means[chosen]
        windows = windows.reshape(len(steps), -1)
        draws = noise[:, steps].swapaxes(0, 1).reshape(windows.shape)
        sizes = HIDDEN_SIZES[np.searchsorted(HIDDEN_SIZES, np.isnan(windows).sum(axis=1))]
        sizes = np.minimum(sizes, windows.shape[1])
        results = np.empty((len(steps), 3, windows.shape[1]))
        for version, size in {*zip(chosen.tolist(), sizes.tolist(), strict=True)}:
            rows = (chosen == version) & (sizes == size)
            kernel = functools.partial(_condition, precisions[version], most_hidden=size)
            results[rows] = in_batches(
                kernel, min(2**18 // size**2, 32), windows[rows], draws[rows]
            )
        results = results.reshape(len(steps), 3, len(channels), length)
        results[:, 0] += means[chosen]
        return results, 1 / results[:, 1] ** 2

    return sweep(group, length, np.isnan(group.values).any(axis=0), on_windows, fields=3)
