"""The bank of candidate windows that the recurrence estimate searches."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tsjax.imputers.default.tape import Tape

SIZE = 12288


class Bank(NamedTuple):
    """Where each candidate lies on the training tape, from which it is read when needed."""

    starts: np.ndarray  # The step at which the unvaried window starts.
    shifts: np.ndarray  # In steps.
    stretches: np.ndarray  # Negative runs backwards.
    wraps: np.ndarray  # Whether the series closes on itself, as an outline does, or is held.


def plan(rng: np.random.Generator, tape: Tape, length: int) -> Bank:
    """Lists the tape's windows as they are, then varied copies of them up to `SIZE`."""
    starts = tape.starts(length, 1)
    starts = rng.permutation(starts[tape.extent(starts)[1] - starts >= length])
    shifts, stretches = rng.normal(size=(2, SIZE)) * rng.random((2, SIZE)) ** 2
    wraps, rotated, mirrored = rng.random((3, SIZE)) < np.array([[0.5], [0.5], [0.25]])
    if tape.lengths.max() == length:  # Whole series: there are no other offsets to offer.
        shifts = np.where(wraps & rotated, rng.uniform(-0.5, 0.5, SIZE), 0.15 * shifts) * length
        stretches = np.where(mirrored, -1, 1) * np.exp(0.2 * stretches)
    else:
        wraps, stretches = np.zeros(SIZE, bool), np.exp(0.1 * stretches)
    varied = np.arange(SIZE) >= len(starts)
    return Bank(np.resize(starts, SIZE), shifts * varied, np.where(varied, stretches, 1), wraps)


def favour(rng: np.random.Generator, bank: Bank, useful: np.ndarray) -> Bank:
    """Has most varied candidates copy, roughly, how the `useful` ones were varied."""
    like = rng.choice(useful, SIZE)
    kept = ((bank.shifts == 0) & (bank.stretches == 1)) | (rng.random(SIZE) < 0.2)
    shifts = bank.shifts[like] + rng.normal(size=SIZE) * (0.7 + 0.1 * np.abs(bank.shifts[like]))
    stretches = bank.stretches[like] * np.exp(0.007 * rng.normal(size=SIZE))
    fresh = Bank(bank.starts, shifts, stretches, bank.wraps[like])
    return Bank(*(np.where(kept, old, new) for old, new in zip(bank, fresh, strict=True)))


@functools.partial(jax.jit, static_argnames="length")
def _interpolate(values: Array, bank: Bank, first: Array, end: Array, *, length: int) -> Array:
    middle = (length - 1) / 2

    def one(candidate: Bank, first: Array, end: Array) -> Array:
        time = middle + candidate.shifts + candidate.stretches * (jnp.arange(length) - middle)
        time += candidate.starts - first
        part, size = time - jnp.floor(time), end - first
        steps = jnp.floor(time).astype(int)[None, :] + jnp.arange(-1, 3)[:, None]
        a, b, c, d = values[
            first + jnp.where(candidate.wraps, steps % size, steps.clip(0, size - 1))
        ]
        cubic = 2 * a - 5 * b + 4 * c - d + part * (3 * (b - c) + d - a)
        return b + part / 2 * (c - a + part * cubic)

    return jax.vmap(one)(bank, first, end)


def read(bank: Bank, tape: Tape, channel: int, length: int) -> Float[Array, "candidate time"]:
    """One channel of every candidate, by cubic interpolation."""
    # Padding to a power of two lets tapes of many sizes share a compilation.
    values = np.resize(tape.values[channel], 1 << int(tape.bounds[-1]).bit_length())
    first, end = tape.extent(bank.starts)
    margin = 2 * length  # Float32 times stay exact if they count from close by.
    first, end = np.maximum(first, bank.starts - margin), np.minimum(end, bank.starts + margin)
    return _interpolate(values, bank, first, end, length=length)
