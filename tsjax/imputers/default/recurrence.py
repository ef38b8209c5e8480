"""The recurrence estimate: condition a Gaussian made from the nearest training windows."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float

from tsjax.imputers.default import bank as banks
from tsjax.imputers.default.tape import Tape, in_batches, sweep

NEIGHBOURS = 96


class Matching(NamedTuple):
    """How windows are compared. Widths are shares of the window; all were set on TRAIN folds."""

    parts: int  # Each part of the window looks for its own share of the neighbours.
    levelling: float  # How much of a difference in level is forgiven.
    locality: float  # The width over which a neighbour's match is judged.
    sharpness: float  # A neighbour counts as its distance to the minus this.
    taper: float  # The lag at which the neighbours' covariance fades.
    untapered: float  # The share of it that never does.
    prior: float  # The prior's size against the neighbours' spread.


WHOLE_SERIES = Matching(4, 0.0, 0.05, 2.5, 0.04, 0.05, 0.6)
SLIDING = Matching(1, 0.9, 0.2, 2.0, 0.15, 0.2, 0.3)


class Recurrence(NamedTuple):
    bank: banks.Bank
    priors: np.ndarray  # (channel, time, time), each channel's covariance over a window


def _bell(offsets: Array, width: float) -> Array:
    return jnp.exp(-0.5 * (offsets / width) ** 2)


@jax.default_matmul_precision("highest")
def nearest(
    bank: Float[Array, "candidate time"],
    window: Array,
    trust: Array,
    banned: Array,
    matching: Matching,
) -> Array:
    """For each part of the window, the candidates with the least cross-recurrence distance."""
    weight = trust[None, :]
    if (parts := matching.parts) > 1:
        time = (jnp.arange(len(window)) + 0.5) / len(window) * parts
        weight *= _bell(time[None, :] - jnp.arange(parts)[:, None] - 0.5, 0.4) + 0.01
    weight /= weight.sum(axis=1, keepdims=True)
    distance = weight @ (bank**2).T - 2 * (weight * window[None, :]) @ bank.T
    if matching.levelling:
        distance -= matching.levelling * ((weight @ window)[:, None] - weight @ bank.T) ** 2
    return jax.lax.top_k(jnp.where(banned[None, :], -jnp.inf, -distance), NEIGHBOURS // parts)[1]


@jax.default_matmul_precision("highest")
def condition(
    neighbours: Float[Array, "neighbour time"],
    prior: Float[Array, "time time"],
    window: Array,
    observed: Array,
    trust: Array,
    matching: Matching,
) -> Float[Array, "2 time"]:
    """The mean for a window's hidden cells, and the spread of its neighbours.

    At each time the neighbours count by how well they match nearby. Their covariance is tapered
    with lag, and the prior, scaled to their spread, makes it full rank.
    """
    chex.assert_equal_shape([window, observed, trust, neighbours[0], prior[0]])
    length = len(window)
    lag = jnp.abs(jnp.arange(length)[:, None] - jnp.arange(length)[None, :]) / length
    trust = trust / trust.sum()
    neighbours += matching.levelling * ((window[None, :] - neighbours) @ trust)[:, None]
    misses = trust[None, :] * (neighbours - window[None, :]) ** 2
    nearby = jnp.exp(-lag / matching.locality)
    distance = misses @ nearby / (trust @ nearby)[None, :] + misses.sum(axis=1, keepdims=True) / 4
    closeness = -jnp.log(distance + 1e-9)
    mean = (jax.nn.softmax(matching.sharpness * closeness, axis=0) * neighbours).sum(axis=0)
    deviations = (neighbours - mean[None, :]) * jnp.sqrt(jax.nn.softmax(1.5 * closeness, axis=0))

    spread = (deviations**2).sum(axis=0)
    overall = (trust @ (window - mean) ** 2 + spread.mean()) / 2 + 1e-9
    taper = _bell(lag, matching.taper)
    local = 0.7 * spread @ taper / taper.sum(axis=0) + 0.3 * overall
    scale = jnp.sqrt(matching.prior * local / jnp.diag(prior).mean() + 1e-3)
    covariance = (
        deviations.T @ deviations * (matching.untapered + taper) + jnp.outer(scale, scale) * prior
    )
    seen = jnp.where(observed[:, None] & observed[None, :], covariance, jnp.eye(length))
    root = jax.lax.linalg.cholesky(seen * (1 + 1e-5 * jnp.eye(length)), symmetrize_input=False)
    shift = covariance @ cho_solve((root, True), jnp.where(observed, window - mean, 0))
    # Should rounding defeat the factorisation, the neighbours' mean still stands.
    return jnp.stack([mean + jnp.where(observed, 0, jnp.nan_to_num(shift)), spread + overall / 10])


@functools.partial(jax.jit, static_argnames="matching")
def _estimate(bank: Array, starts: Array, prior: Array, *batch: Array, matching: Matching) -> Array:
    def one(window: Array, observed: Array, origin: Array) -> Array:
        trust = observed + 1e-3
        found = nearest(bank, window, trust, jnp.abs(starts - origin) < len(window), matching)
        return condition(bank[found.ravel()], prior, window, observed, trust, matching)

    return jax.vmap(one)(*batch)


@jax.jit
def _pilot(bank: Array, starts: Array, windows: Array, origins: Array) -> Array:
    def one(window: Array, origin: Array) -> Array:
        return nearest(bank, window, jnp.ones_like(window), starts == origin, WHOLE_SERIES)

    return jax.vmap(one)(windows, origins)


def fit(rng: np.random.Generator, training: Tape, priors: np.ndarray) -> Recurrence:
    """Plans a bank. For whole series, a pilot search shows which variations find matches."""
    length = priors.shape[-1]
    bank = banks.plan(rng, training, length)
    if training.lengths.max() == length:
        origins = rng.choice(training.bounds[:-1][training.lengths == length], 128)
        windows = training.values[0][training.windows(origins, length)[0]]
        found = _pilot(banks.read(bank, training, 0, length), bank.starts, windows, origins)
        bank = banks.favour(rng, bank, np.asarray(found)[..., :8].ravel())
    return Recurrence(bank, priors)


def estimate(
    bank: banks.Bank,
    priors: np.ndarray,
    training: Tape,
    tape: Tape,
    guess: np.ndarray,
    origins: np.ndarray,
    choice: np.ndarray | None = None,
) -> np.ndarray:
    """The mean and the neighbours' spread, as `(2, channel, step)`, one channel at a time.

    Args:
        bank: From `fit`.
        priors: Versions of those that `fit` was given, as `(version, channel, time, time)`.
        training: The tape that `fit` saw, with no gaps.
        tape: The series to fill.
        guess: The tape with a first fill, which guides the search where a window is empty.
        origins: For each step, the training step that it is a copy of. Windows that overlap
            it are passed over, or a series would find itself.
        choice: Which version serves the window that starts at each step; the first by default.
    """
    length = priors.shape[-1]
    matching = WHOLE_SERIES if training.lengths.max() == length else SLIDING

    def for_channel(channel: int) -> np.ndarray:
        observed = ~np.isnan(tape.values[channel])
        fixed = banks.read(bank, training, channel, length), jax.device_put(bank.starts)

        def on_windows(steps: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            seen = observed[steps] & inside
            batch = guess[channel][steps], seen, origins[steps[:, 0]]
            chosen = (
                np.zeros(len(steps), int) if choice is None else choice[steps[:, 0]] % len(priors)
            )
            results = np.empty((len(steps), 2, length), np.float32)
            for version in np.unique(chosen):
                prior, rows = jax.device_put(priors[version, channel]), chosen == version
                kernel = functools.partial(_estimate, *fixed, prior, matching=matching)
                results[rows] = in_batches(
                    kernel, min(4096 // length, 64), *(a[rows] for a in batch)
                )
            return results[:, :, None], (seen.mean(axis=1)[:, None, None] + 1e-3) ** 2

        return sweep(Tape(guess[channel, None], tape.bounds), length, ~observed, on_windows, 2)

    return np.concatenate([for_channel(channel) for channel in range(len(guess))], axis=1)
