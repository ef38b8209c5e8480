"""Every transform beside its peer."""

import dataclasses
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from tsjax import transforms

from . import references
from .timing import Case, Limit, optional

Job = Callable[[np.ndarray], Any]


def _walks(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=-1)


def _case(name: str, x: np.ndarray, ours: Job, peer: str, theirs: Job | None, pixels: int) -> Case:
    peers = {peer: lambda: theirs(x)} if theirs else {}
    limit = Limit(bytes_written=4 * pixels) if pixels else None
    return Case(name, " x ".join(map(str, x.shape)), lambda: ours(x), peers, limit)


def _both_ways(name: str, x: np.ndarray, ours: Job, theirs: Job | None, pixels: int) -> Case:
    """Beside pyts, with NumPy in and out, and under `jit`."""
    traced = functools.partial(jax.jit(ours), jax.device_put(x))
    return dataclasses.replace(_case(name, x, ours, "pyts", theirs, pixels), traced=traced)


def _ours(function: Callable[..., Any], **options: Any) -> Job:
    return lambda x: function(x, **options)


def _pyts(path: str, **options: Any) -> Job | None:
    module, _, name = f"pyts.{path}".rpartition(".")
    found = optional(module)
    return getattr(found, name)(**options).transform if found else None


def _images(x: np.ndarray) -> Iterator[Case]:
    t, count, length = transforms, len(x), x.shape[-1]
    plot, field = "image.RecurrencePlot", "image.GramianAngularField"
    markov, embedding = "image.MarkovTransitionField", {"dimension": 3, "time_delay": 10}
    for name, ours, theirs, side in [
        ("RP", _ours(t.recurrence_plot), _pyts(plot, **embedding), length - 20),
        ("GASF", _ours(t.gasf), _pyts(field), length),
        ("GADF", _ours(t.gadf), _pyts(field, method="difference"), length),
        ("MTF", _ours(t.mtf), _pyts(markov, n_bins=5), length),
        ("GASF to 32", _ours(t.gasf, size=32), _pyts(field, image_size=32), 32),
        ("MTF to 32", _ours(t.mtf, size=32), _pyts(markov, n_bins=5, image_size=32), 32),
    ]:
        yield _both_ways(name, x, ours, theirs, count * side**2)


def _plots(x: np.ndarray) -> Iterator[Case]:
    t, side, embedding = transforms, x.shape[-1] - 20, {"dimension": 3, "time_delay": 10}
    for by, threshold, theirs in [
        ("distance", 2, 2),
        ("rate", 0.1, "point"),
        ("share", 0.1, "distance"),
    ]:
        ours = _ours(t.recurrence_plot, threshold=threshold, by=by)
        peer = _pyts("image.RecurrencePlot", threshold=theirs, **embedding)
        yield _both_ways(f"RP by {by}", x, ours, peer, len(x) * side**2)
    full = _pyts("image.RecurrencePlot", **embedding)
    reduced = full and (lambda x: references.block_means(full(x), 32))
    yield _case("RP to 32", x, _ours(t.recurrence_plot, size=32), "pyts, NumPy", reduced, 0)
    pairs, pixels = x.reshape(-1, 2, x.shape[-1]), len(x) // 2 * side**2
    joint = _pyts("multivariate.image.JointRecurrencePlot", threshold=2, **embedding)
    yield _case(
        "Joint RP", pairs, _ours(t.joint_recurrence_plot, threshold=2), "pyts", joint, pixels
    )
    for name, ours, one, other in [
        ("Cross RP", lambda x: t.cross_recurrence_plot(x[:, 0], x[:, 1]), 0, 1),
        ("Multichannel RP", t.multichannel_recurrence_plot, slice(None), slice(None)),
    ]:
        scipy = _each(lambda x, one=one, other=other: references.distances(x[one], x[other]))
        yield _case(name, pairs, ours, "SciPy", scipy, pixels)
    for norm, metric in [("manhattan", "cityblock"), ("maximum", "chebyshev")]:
        scipy = _each(lambda x, metric=metric: references.distances(x, x, metric=metric))
        ours = _ours(t.recurrence_plot, norm=norm)
        yield _case(f"RP, {norm} norm", x, ours, "SciPy", scipy, len(x) * side**2)


def _each(job: Callable[..., Any], needs: str = "scipy") -> Job | None:
    return (lambda x: [job(series) for series in x]) if optional(needs) else None


def _analyses(x: np.ndarray) -> Iterator[Case]:
    t = transforms
    unicorn = _each(lambda x: references.quantification(x, threshold=2), needs="pyunicorn")
    yield _case(
        "Quantification", x, _ours(t.quantify_recurrence, threshold=2), "pyunicorn", unicorn, 0
    )
    sklearn = _each(lambda x: references.mutual_information(x, 10), needs="sklearn")
    ours = _ours(t.mutual_information, max_delay=10, smoothing=0)
    yield _case("Mutual information", x, ours, "scikit-learn", sklearn, 0)
    ours, scipy = (
        _ours(t.false_neighbours, delay=5),
        _each(lambda x: references.false_neighbours(x, 5)),
    )
    yield _case("False neighbours", x, ours, "SciPy k-d tree", scipy, 0)


def _series(x: np.ndarray) -> Iterator[Case]:
    paa = _pyts(
        "approximation.PiecewiseAggregateApproximation",
        window_size=None,
        overlapping=False,
        output_size=32,
    )
    yield _case("PAA", x, _ours(transforms.paa, size=32), "pyts", paa, len(x) * 64)
    scaler = _pyts("preprocessing.MinMaxScaler")
    yield _case("Scaling", x, transforms.rescale, "pyts", scaler, 2 * x.size)


def cases(quick: bool) -> Iterator[Case]:
    """Images of one series, of small and large batches, and of long series."""
    shapes = (
        [(2, 60)] if quick else [(1, 140), (10, 75), (40, 75), (100, 96), (1000, 150), (20, 1100)]
    )
    for shape in shapes:
        yield from _images(_walks(*shape))


def other_cases(quick: bool) -> Iterator[Case]:
    """Thresholds, the other plots, scaling, and the analyses of a series."""
    for shape in [(2, 60)] if quick else [(2, 140), (200, 150), (2, 2000)]:
        for group in (_plots, _series):
            yield from group(_walks(*shape))
    for shape in [(2, 60)] if quick else [(1, 140), (20, 300), (1, 5000)]:
        yield from _analyses(_walks(*shape))


def startup_cases(quick: bool) -> Iterator[Case]:
    """The first images of a new process, with no compilation cached by JAX."""

    def process(code: str) -> Callable[[], Any]:
        script = f"import numpy as np; x = np.sin(np.arange(140.0))[None]; {code}"
        settings = {**os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false"}
        return lambda: subprocess.run([sys.executable, "-c", script], env=settings, check=True)

    theirs = "from pyts.image import RecurrencePlot; RecurrencePlot(3, 10).transform(x)"
    peers = {"pyts": process(theirs)} if not quick and optional("pyts") else {}
    ours = process("import tsjax; tsjax.recurrence_plot(x)")
    yield Case("First RP of a process", "1 x 140", ours, peers, repeated=False)


def device_cases(quick: bool) -> Iterator[Case]:
    """Jobs with no peer: two under `jit`, and the way back."""
    x = _walks(2, 60) if quick else _walks(1000, 150)
    jobs: list[tuple[str, Job]] = [
        ("RP to 32", _ours(transforms.recurrence_plot, size=32)),
        ("Gradient of an RP", jax.grad(lambda x: transforms.recurrence_plot(x).sum())),
    ]
    for name, job in jobs:
        yield _case(f"{name} under jit", jax.device_put(x), jax.jit(job), "", None, 0)
    plots = transforms.recurrence_plot(x, size=64)
    inverse = functools.partial(transforms.inverse_recurrence_plot, plots)
    yield _case("Inverse of a 64-pixel RP", x, inverse, "", None, 0)
