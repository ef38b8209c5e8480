"""Compares what the device computes with float64 NumPy.

A GPU rounds matrix products to TF32 unless told otherwise, which a test on a CPU cannot see. The
tolerances are well below the error of about 1e-3 that this would cause.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

import tsjax
from tsjax import training
from tsjax import transforms as t
from tsjax.classifiers import series_features
from tsjax.imputers import baselines
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.imputers.autoencoder.reading import read_by_regression, read_rows
from tsjax.networks.autoencoders import ConvDAE
from tsjax.networks.calling import Linen

from . import references as plain
from .training import squared_error


class Check(NamedTuple):
    """The largest error of one computation, as a share of the largest right value."""

    name: str
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def check(name: str, ours: Any, right: Any, tolerance: float) -> Check:
    """How far `ours` is from `right`."""
    return Check(name, float(abs(np.asarray(ours) - right).max() / abs(right).max()), tolerance)


def against_float64(name: str, kernel: Callable[..., Any], *arrays: Any, tolerance: float) -> Check:
    """A float32 kernel against its own run in float64, which no device rounds to TF32."""
    with jax.enable_x64(True):
        right = np.asarray(jax.jit(kernel)(*arrays))
    return check(name, jax.jit(kernel)(*arrays), right, tolerance)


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
    "PAA": (
        lambda x: t.paa(x - 100, size=30),
        lambda x: (x - 100).reshape(30, 5).mean(axis=1),
        1e-5,
    ),
    "Mutual information": (
        lambda x: t.mutual_information(x, max_delay=3),
        lambda x: t.mutual_information(x, max_delay=3),  # In NumPy.
        1e-5,
    ),
    "False neighbours": (
        lambda x: t.false_neighbours(x, delay=5),
        lambda x: plain.false_neighbours(x, 5),
        1e-5,
    ),
    "Inverses": (lambda x: _round_trips(x - 100), lambda x: [x - 100] * 3, 1e-4),
}


def transform_checks() -> Iterator[Check]:
    """Every kind of kernel under `jit`, on series whose offset would expose a careless product."""
    series = np.random.default_rng(0).normal(100, size=(4, 150)).astype(np.float32)
    for name, (ours, reference, tolerance) in _JOBS.items():
        right = np.array([reference(x) for x in series.astype(np.float64)])
        yield check(name, jax.jit(ours)(series), right, tolerance)


def _read_back(x: jax.Array) -> jax.Array:
    def draw(x: jax.Array) -> jax.Array:
        return t.gasf(x, size=16, span=(0, 1), scale=t.Scale(-1, 2), reduce="image")

    return read_rows(draw, draw(x), 0.9 * x, (jax.numpy.arange(len(x)) % 4 == 0).astype(x.dtype))


def model_checks() -> Iterator[Check]:
    """The baselines', the autoencoder's and the classifier's kernels that need full precision."""
    random = np.random.default_rng(0)
    walks = random.normal(size=(4, 1, 64)).cumsum(axis=-1)
    gappy = np.where(np.arange(64) % 7 == 6, np.nan, walks)
    yield against_float64("AR(3)", baselines.autoregressive, gappy, tolerance=1e-4)
    yield against_float64("Reading rows", _read_back, random.random(32), tolerance=1e-4)
    fields = t.mtf(random.normal(size=(4, 64)), bins=8).astype(float)
    unit = t.rescale(gappy[:, 0])
    read = functools.partial(read_by_regression, settings=Autoencoder())
    yield against_float64("Reading by regression", read, fields, unit, tolerance=1e-4)
    lengths = np.full(4, 64, np.int32)
    filters = series_features.draw_filters(random, walks, lengths)
    yield against_float64(
        "Classifier's features",
        lambda x: series_features.extract(filters, x, lengths).peak,
        walks,
        tolerance=1e-5,
    )


def _trained(fused: bool) -> np.ndarray:
    """Two runs of the paper's autoencoder, by steps that do not amplify rounding as Adam's do."""
    keys = list(jax.random.split(jax.random.key(0)))
    images = np.random.default_rng(0).random((8, 8, 8, 1), np.float32)
    starts = [Linen(ConvDAE()).initialize(key, images.shape) for key in keys]
    settings = training.Training(epochs=2, batch_size=4, optimizer="sgd", fused=fused)
    runs = training.train_runs(keys, starts, squared_error, (images, images), settings=settings)
    moves = jax.tree.map(np.subtract, [run.params for run in runs], starts)
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(moves)])


def driver_checks() -> Iterator[Check]:
    """An accelerator's driver against a CPU's. Networks may use TF32, but here they do not."""
    with jax.default_matmul_precision("highest"):
        fused, by_steps = _trained(fused=True), _trained(fused=False)
    yield check("Fused driver", fused, by_steps, 1e-4)


def repeats() -> bool:
    """Whether this device's driver gives the same bits twice."""
    fused = training.Training().fuses
    return np.array_equal(_trained(fused), _trained(fused))


def every_check() -> Iterator[Check]:
    """All of the above, and the default imputer's."""
    for checks in (transform_checks, model_checks, driver_checks, imputer_checks):
        yield from checks()


def imputer_checks() -> Iterator[Check]:
    """`predict` on the device against `impute` on the host, through every expert."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.arange(48) / 3 + rng.uniform(0, 7, (41, 1, 1))) + rng.normal(
        0, 0.1, (41, 2, 48)
    )
    model = tsjax.fit(waves[1:], without=["network"])
    gappy = np.where(rng.random((2, 48)) < 0.3, np.nan, waves[0])
    yield check(
        "Default imputer",
        tsjax.predict(model, jax.numpy.asarray(gappy)).mean,
        tsjax.impute(model, gappy[None])[0],
        2e-3,
    )
