"""The autoencoder's host side, which checks, scales and cuts.

Series are `(..., time)` with NaN in the gaps. Images have an axis of channels, last, only if the
representation has several.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

from tsjax import gaps, transforms
from tsjax.errors import InputError
from tsjax.imputers.baselines import linear
from tsjax.networks.calling import in_chunks
from tsjax.progress import Progress, silent
from tsjax.training import Epoch, train_runs

from . import kernels, tiles
from .fitted import Fitted
from .settings import Autoencoder


class Restored(NamedTuple):
    """The network's whole output, at observed times too. A tiled one's image is of its series."""

    series: np.ndarray
    images: np.ndarray


def as_rows(series: ArrayLike, settings: Autoencoder) -> np.ndarray:
    """Checks that the settings can image the series, and gives them as `(series, time)`."""
    series = np.asarray(series, dtype=float)
    if series.ndim == 0 or series.size == 0 or np.isinf(series).any():
        raise InputError("Give series of finite numbers, with time last and NaN in the gaps.")
    if series.shape[-1] < settings.overhang + 3:
        raise InputError(
            f"The series have {series.shape[-1]} points, and need {settings.overhang + 3}. "
            "Put time on the last axis or, for a recurrence plot, lower the dimension or the delay."
        )
    return series.reshape(-1, series.shape[-1])


def hide(key: PRNGKeyArray, series: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Cuts the settings' gaps into `(series, time)`, except where that would leave nothing."""
    return np.where(gaps.hidden_by(settings.hide, key, series, settings.rate), np.nan, series)


def _scale(gappy: np.ndarray, settings: Autoencoder) -> transforms.Scale:
    """The observed range. Reading rows needs a margin, as a GASF is infinitely steep at its top."""
    low, high = transforms.fit_scale(gappy)
    margin = 0.25 * (high - low) * (settings.rows or settings.series_loss)
    return transforms.Scale(low - margin, high + margin)


def _scaled(series: np.ndarray, scale: transforms.Scale) -> np.ndarray:
    return transforms.rescale(series, scale=scale).astype(np.float32)


def _lines(scaled: np.ndarray) -> np.ndarray:
    return np.nan_to_num(linear(scaled))


def _windows(gappy: np.ndarray, settings: Autoencoder) -> kernels.Windows:
    scale = _scale(gappy, settings)
    lines, zeros = _lines(_scaled(gappy, scale)), _scaled(np.nan_to_num(gappy), scale)
    shown = lines if settings.interpolate else np.nan_to_num(zeros)
    return kernels.Windows(shown, lines, np.isnan(gappy))


def _strides(hidden: np.ndarray, settings: Autoencoder) -> np.ndarray:
    return tiles.strides(hidden & settings.spread, settings.size + settings.overhang)


def _cut(windows: Any, times: np.ndarray) -> kernels.Windows:
    shown, lines = tiles.cut(windows.shown, times), tiles.cut(windows.lines, times)
    return kernels.Windows(shown, lines, tiles.cut(windows.hidden, times, outside=True))


def _lesson(key: PRNGKeyArray, train: np.ndarray, settings: Autoencoder) -> kernels.Lesson:
    """One epoch's examples, with fresh gaps."""
    gappy = hide(key, train, settings)
    scale, scored = _scale(gappy, settings), np.isnan(gappy) & ~np.isnan(train)
    windows, clean = _windows(gappy, settings), _lines(_scaled(train, scale))
    squared = (scale.high - scale.low) ** 2
    weights = (scored * squared / (squared.mean() or 1)).astype(np.float32)
    if not settings.tiles:
        return kernels.Lesson(windows, clean, weights)
    random = np.random.default_rng([1, *np.asarray(jax.random.key_data(key))])
    width, strides = settings.size + settings.overhang, _strides(np.isnan(gappy), settings)
    times = tiles.sampled(random, scored, width, strides)
    answers = tiles.cut(clean, times), tiles.cut(weights, times, outside=False)
    return kernels.Lesson(_cut(windows, times), *answers)


def _check_readable(length: int, settings: Autoencoder) -> None:
    """Refuses to follow a gradient that is zero, which would leave the straight lines in place."""
    if not (settings.reads_rows or settings.curvature):
        return
    trial = np.random.default_rng(0).random((4, length), np.float32)
    if kernels.has_gradient(trial, settings):
        return
    if settings.representation.invert:
        raise InputError(
            "This representation has no gradient, which rows, series_loss and curvature need. "
            "Switch those off, or choose another."
        )
    raise InputError(
        "This representation has no gradient and no inverse, so no series can be read from it. "
        "Give it invert=, such as tsjax.imputers.autoencoder.read_by_regression."
    )


def fit_runs(
    train: ArrayLike, settings: Autoencoder, *, seeds: Sequence[int], progress: Progress = silent
) -> list[Fitted]:
    """Trains one autoencoder for each seed on `train`, cutting fresh gaps into it each epoch."""
    rows = as_rows(train, settings)
    rows = rows[~np.isnan(rows).all(axis=-1)]
    if not len(rows):
        raise InputError("The training series are all empty. Give some with observed values.")
    if settings.dense and not settings.tiles:
        settings = dataclasses.replace(settings, size=rows.shape[-1])
    starts, keys = zip(*(jax.random.split(jax.random.key(seed)) for seed in seeds), strict=True)
    sample = jax.tree.map(lambda leaf: leaf[:1], _lesson(keys[0], rows, settings).windows)
    length = sample.lines.shape[-1]
    _check_readable(length, settings)
    epochs: list[Epoch] = []
    runs = train_runs(
        keys,
        [kernels.initialize(key, sample, settings) for key in starts],
        kernels.Loss(settings.traced),
        lambda key: _lesson(key, rows, settings),
        settings=settings.training,
        progress=progress,
        label="autoencoder",
        watch=epochs.append,
    )
    cuts = [[epoch.cuts for epoch in epochs if epoch.run == run] for run in range(len(runs))]
    cut_after = [tuple(np.flatnonzero(np.diff(counts, prepend=0)).tolist()) for counts in cuts]
    return [
        Fitted(settings, *run, after, length) for run, after in zip(runs, cut_after, strict=True)
    ]


def fit(
    train: ArrayLike, settings: Autoencoder, *, seed: int = 0, progress: Progress = silent
) -> Fitted:
    """Trains one autoencoder. It can then fill series of any length."""
    return fit_runs(train, settings, seeds=[seed], progress=progress)[0]


def _plain(images: np.ndarray) -> np.ndarray:
    return images[..., 0] if images.shape[-1] == 1 else images


def _images(scaled: Any, settings: Autoencoder) -> np.ndarray:
    if isinstance(settings.rep, str) and jax.default_backend() == "cpu":
        return np.asarray(settings.representation.images(scaled, settings))  # Spares compiling.
    return in_chunks(lambda chunk: kernels.draw(chunk, settings), scaled)


def _clean_images(series: np.ndarray, gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    return _images(_lines(_scaled(series, _scale(gappy, settings))), settings)


def draw(series: np.ndarray, gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Images of `(series, time)` on the scale of `gappy`, so that they compare with `restore`'s."""
    return _plain(_clean_images(series, gappy, settings))


def draw_input(gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Images of `(series, time)` as the network gets them, with zeros or lines in the gaps."""
    return _plain(_images(_windows(gappy, settings).shown, settings))


def _read(images: np.ndarray, windows: Any, settings: Autoencoder) -> np.ndarray:
    invert = settings.representation.invert
    if invert is None or settings.reads_rows:
        return in_chunks(lambda *chunk: kernels.read(*chunk, settings), images, windows)
    series = invert(_plain(images), np.where(windows.hidden, np.nan, windows.lines), settings)
    return np.where(np.isnan(series), windows.lines, series)  # No pixel may depend on a time.


def _restore_windows(model: Fitted, windows: kernels.Windows) -> Restored:
    settings = model.settings

    def denoise(images: np.ndarray, chunk: kernels.Windows) -> jax.Array:
        wanted = settings.mask or settings.curvature
        extras = kernels.extras(chunk, settings) if wanted else kernels.Extras([], None)
        return kernels.denoise(model.params, images, extras, settings)

    images = in_chunks(denoise, _images(windows.shown, settings), windows)
    return Restored(_read(images, windows, model.settings), _plain(images))


def _restore_tiles(model: Fitted, windows: Any) -> np.ndarray:
    series, strides = np.empty(windows.lines.shape), _strides(windows.hidden, model.settings)
    length, width = series.shape[-1], model.settings.size + model.settings.overhang
    for stride in np.unique(strides):
        times, rows = tiles.covering(length, width, stride), np.flatnonzero(strides == stride)
        for group in np.array_split(rows, min(len(rows), 1 + len(rows) * len(times) // 4096)):
            cut = _cut(kernels.Windows(*(part[group] for part in windows)), times)
            series[group] = tiles.stitch(_restore_windows(model, cut).series, times, length)
    return series


def restore(model: Fitted, gappy: np.ndarray) -> Restored:
    """Passes `(series, time)` through the network, and reads the images back in their units."""
    settings, gappy = model.settings, as_rows(gappy, model.settings)
    windows, scale = _windows(gappy, settings), _scale(gappy, settings)
    scaled, images = (
        (_restore_tiles(model, windows), None)
        if settings.tiles
        else _restore_windows(model, windows)
    )
    series = scale.low + scaled * (scale.high - scale.low)
    return Restored(series, draw(series, gappy, settings) if images is None else images)


def round_trip(clean: np.ndarray, gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """What `restore` would give if an untiled network returned the clean image exactly."""
    scale = _scale(gappy, settings)
    scaled = _read(_clean_images(clean, gappy, settings), _windows(gappy, settings), settings)
    return scale.low + scaled * (scale.high - scale.low)


def impute(model: Fitted, gappy: ArrayLike) -> np.ndarray:
    """Fills the gaps of `(..., time)`, in float64. A series with no observed value stays empty."""
    rows = as_rows(gappy, model.settings)
    groups = np.array_split(rows, 1 + len(rows) // 512)
    restored = np.concatenate([restore(model, group).series for group in groups])
    return np.where(np.isnan(rows), restored, rows).reshape(np.shape(gappy))
