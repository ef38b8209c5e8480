"""Compares what the device computes with float64 NumPy.

A GPU rounds matrix products to TF32 unless told otherwise, which a test on a CPU cannot see. The
tolerances are well below the error of about 1e-3 that this would cause.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from .. import transforms as t
from ..imputers.default import covariance, recurrence, totals
from . import references as plain


class Check(NamedTuple):
    """The largest error of one computation, as a share of the largest right value."""

    name: str
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def _field(wave: Callable[..., Any], sign: int) -> Callable[..., Any]:
    return lambda x: wave(plain.angles(x)[:, None] + sign * plain.angles(x))


def _round_trips(x: jax.Array) -> jax.Array:
    scale, span = t.fit_scale(x), (0, 1)
    return jax.numpy.stack(
        [
            t.inverse_gasf(t.gasf(x, span=span), scale, span=span),
            t.inverse_gadf(t.gadf(x, span=span), x, scale, span=span),
            t.inverse_recurrence_plot(t.recurrence_plot(x), x.at[:, ::5].set(np.nan)),
        ],
        axis=1,
    )


_JOBS: dict[str, tuple[Callable[..., Any], Callable[..., Any], float]] = {
    "RP": (t.recurrence_plot, lambda x: plain.distances(x, x), 1e-5),
    "RP to 32": (
        lambda x: t.recurrence_plot(x, size=32),
        lambda x: plain.block_means(plain.distances(x, x), 32),
        1e-5,
    ),
    "Recurrence rate": (
        lambda x: t.quantify_recurrence(x, threshold=0.1, by="rate").recurrence_rate,
        lambda x: np.mean((d := plain.distances(x, x)) < np.quantile(d, 0.1)),
        1e-5,
    ),
    "GASF": (t.gasf, _field(np.cos, 1), 1e-5),
    "GADF": (t.gadf, _field(np.sin, -1), 1e-5),
    "MTF to 32": (
        lambda x: t.mtf(x, size=32),
        lambda x: plain.block_means(plain.markov_field(x), 32),
        1e-5,
    ),
    "Inverses": (lambda x: _round_trips(x - 100), lambda x: [x - 100] * 3, 1e-4),
}


def transform_checks() -> Iterator[Check]:
    """Every kind of kernel under `jit`, on series whose offset would expose a careless product."""
    series = np.random.default_rng(0).normal(100, size=(4, 150)).astype(np.float32)
    for name, (ours, reference, tolerance) in _JOBS.items():
        right = np.array([reference(x) for x in series.astype(np.float64)])
        error = abs(np.asarray(jax.jit(ours)(series)) - right).max() / abs(right).max()
        yield Check(name, float(error), tolerance)


def imputer_checks() -> Iterator[Check]:
    """The Gramian's kernel against the textbook; the float32 kernels against their float64 runs."""
    walks = np.random.default_rng(0).normal(size=(201, 64)).cumsum(axis=1) / 8
    prior, window, seen = walks[1:].T @ walks[1:] / 200, walks[0], np.arange(64) % 16 > 4

    def check(name: str, ours: Any, right: Any, tolerance: float) -> Check:
        return Check(name, float(abs(np.asarray(ours) - right).max() / abs(right).max()), tolerance)

    with jax.enable_x64(True):
        given = jax.device_put((np.linalg.inv(prior), np.where(seen, window, np.nan), 0 * window))
        mean = np.asarray(covariance.condition(*given, most_hidden=20))[0, ~seen]
    right = prior[~seen][:, seen] @ np.linalg.solve(prior[seen][:, seen], window[seen])
    yield check("Gramian estimate", mean, right, 1e-8)

    jobs = {
        "Recurrence estimate": (
            functools.partial(recurrence.condition, matching=recurrence.SLIDING),
            (walks[1:], prior, window, seen, seen + 1e-3),
        ),
        "Totals": (totals.impose, (np.array([9.0, 40]), window, np.full(64, 0.5), ~seen)),
    }
    for name, (kernel, arrays) in jobs.items():
        with jax.enable_x64(True):
            right = np.asarray(jax.jit(kernel)(*arrays))
        yield check(name, jax.jit(kernel)(*arrays), right, 1e-4)
