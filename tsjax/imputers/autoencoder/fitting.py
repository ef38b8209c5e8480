"""Training: cut fresh gaps into the series each epoch, and learn to restore them."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from tsjax import gaps
from tsjax._arrays import namespace
from tsjax._devices import rows_that_fit, take_rows
from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.training import Epoch, Variables, train_runs

from . import denoising, filling, tiles
from .fitted import Fitted
from .loss import Examples, TrainingLoss, validation_loss
from .reading import probe
from .settings import Autoencoder, compiled
from .windows import Scaled, as_batch, observed_scale, scaled, whole_windows, with_lines

_VALIDATION_SEED = 2**31 - 1  # Every run and every epoch is validated on the same gaps.
_CALIBRATION_CELLS = 100_000  # About so many values calibrate the intervals.


def fit(
    train: Any,
    settings: Autoencoder,
    *,
    seed: int = 0,
    validation: Any = None,
    watch: Callable[[Epoch], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Fitted:
    """Trains one autoencoder, which can then fill series of any length.

    Args:
        train: `(..., time)`, or `(series, channel, time)`. NaN is a gap. The paper's pixel loss
            uses linear interpolation as the target there; `residual` and `series_loss` mask it out.
        settings: The representation, the network, the gaps to cut and the optimiser.
        seed: For the weights, the gaps and the shuffles.
        validation: Series whose loss is recorded after each epoch. They also calibrate the
            intervals of a network with a head for the variance, which `train` does otherwise.
        watch: Is called with each `Epoch`, which holds the losses and the parameters.
        checkpoint: A file from which a stopped run goes on: see `tsjax.training.train`.
        progress: Wraps the loop over epochs.
    """
    (model,) = fit_runs(
        train,
        settings,
        seeds=[seed],
        validation=validation,
        watch=watch,
        checkpoint=checkpoint,
        progress=progress,
    )
    return model


def fit_runs(
    train: Any,
    settings: Autoencoder,
    *,
    seeds: Sequence[int],
    validation: Any = None,
    watch: Callable[[Epoch], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> list[Fitted]:
    """Returns one model for each seed, as `fit` would. An accelerator trains them all at once."""
    channels = np.shape(train)[-2] if settings.multichannel and np.ndim(train) > 2 else 1
    train = _with_values(train, settings, channels)
    validation = None if validation is None else _with_values(validation, settings, channels)
    if settings.dense and not settings.tiles:
        settings = dataclasses.replace(settings, size=train.shape[-1])
    length = settings.tile_width if settings.tiles else train.shape[-1]
    _check_readable(length, settings)

    weight_keys, keys = zip(
        *(jax.random.split(jax.random.key(seed)) for seed in seeds), strict=True
    )
    runs = train_runs(
        keys,
        [denoising.initialize(key, channels, length, settings) for key in weight_keys],
        TrainingLoss(settings.traced),
        epoch_examples(train, settings),
        settings=settings.training,
        validation=None if validation is None else _validator(validation, length, settings),
        watch=watch,
        checkpoint=checkpoint,
        progress=progress,
        label="autoencoder",
    )
    models = [
        Fitted(settings=settings, length=length, channels=channels, **run._asdict()) for run in runs
    ]
    if not denoising.has_variance(runs[0].params, channels, length, settings):
        return models
    return [_calibrated(model, train if validation is None else validation) for model in models]


def hide(key: PRNGKeyArray, series: Any, settings: Autoencoder) -> Any:
    """Cuts the settings' gaps into each row of `(..., time)`, unless that would leave it empty."""
    hidden = _hidden_cells(settings.hide, key, series, settings.rate)
    return namespace(series, hidden).where(hidden, np.nan, series)


def _hidden_cells(pattern: gaps.Pattern, key: PRNGKeyArray, series: Any, rate: Any) -> Any:
    rows = series.reshape(-1, series.shape[-1])
    return gaps.hidden_by(pattern, key, rows, rate).reshape(series.shape)


def _with_values(series: Any, settings: Autoencoder, channels: int) -> np.ndarray:
    """Returns the series as a batch, less those in which nothing is observed."""
    batch = np.asarray(as_batch(series, settings, channels), float)
    batch = batch[~np.isnan(batch).all(axis=(1, 2))]
    if not len(batch):
        raise InputError("The series to learn from are all empty. Give some with observed values.")
    return batch


def epoch_examples(series: np.ndarray, settings: Autoencoder) -> Callable[[PRNGKeyArray], Examples]:
    """Returns a function from a key to one epoch's examples, which it makes on the device."""
    # This first scaling only spares float32 a large offset. The next, by what is shown, undoes it.
    scale = observed_scale(series, settings)
    ranges = np.nan_to_num(scale.high - scale.low)
    data = jax.device_put((scaled(series, scale), ranges / (ranges.max() or 1)))
    if gaps.needs_host(settings.hide):
        return lambda key: _examples_with_gaps(
            key, *data, _hidden_cells(settings.hide, key, series, settings.rate), settings
        )
    return Partial(_WithFreshGaps(settings.hide, settings.traced), *data, np.float32(settings.rate))


@dataclasses.dataclass(frozen=True)
class _WithFreshGaps:
    """Makes an epoch's examples with new gaps. Equal ones share a compilation, at any rate."""

    pattern: gaps.Pattern
    settings: Autoencoder

    def __call__(self, series: Scaled, ranges: Array, rate: Array, key: PRNGKeyArray) -> Examples:
        hidden = _hidden_cells(self.pattern, key, series.values, rate)
        return _examples_with_gaps(key, series, ranges, hidden, self.settings)


@compiled
def _examples_with_gaps(
    key: PRNGKeyArray,
    series: Scaled,
    ranges: Float[Array, "series channel 1"],
    hidden: Bool[Array, "series channel time"],
    settings: Autoencoder,
) -> Examples:
    """Returns the series without their `hidden` cells, beside the answers.

    `ranges` holds each series' range before it was scaled.
    """
    gappy = jnp.where(hidden, jnp.nan, series.values)
    scale = observed_scale(gappy, settings)
    windows = whole_windows(scaled(gappy, scale, series.zero), settings)
    clean = with_lines(scaled(series.values, scale).values)
    squared_range = jnp.nan_to_num(ranges * (scale.high - scale.low)) ** 2
    weights = hidden * squared_range / jnp.maximum(squared_range.mean(), 1e-30)
    whole = Examples(windows, clean, weights)
    if not settings.tiles:
        return whole
    keys = jax.random.split(jax.random.fold_in(key, 1), len(clean))
    tiled = jax.vmap(functools.partial(_tiled, settings))(keys, whole, hidden)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tiled)


def _tiled(settings: Autoencoder, key: PRNGKeyArray, whole: Examples, hidden: Array) -> Examples:
    """Returns random tiles of one series."""
    stride = tiles.stride_for(whole.windows.hidden, settings)
    times = tiles.sampled(key, hidden, stride, width=settings.tile_width)
    return Examples(
        tiles.cut_windows(whole.windows, times),
        tiles.cut(whole.clean, times),
        tiles.cut(whole.weights, times, outside=False),
    )


def _validator(
    series: np.ndarray, length: int, settings: Autoencoder
) -> Callable[[Variables], Any]:
    """Returns a function from the parameters to their loss on fixed gaps in the series."""
    examples = epoch_examples(series, settings)(jax.random.key(_VALIDATION_SEED))
    count = len(examples.clean)
    size = rows_that_fit(denoising.window_bytes(series.shape[1], length, settings))
    groups = np.array_split(np.arange(count), math.ceil(count / size))
    batches = [take_rows(examples, jax.device_put(rows)) for rows in groups]

    def validate(params: Variables) -> float:
        losses = jax.device_get([validation_loss(params, batch, settings) for batch in batches])
        return float(np.average(losses, weights=[len(rows) for rows in groups]))

    return validate


def _calibrated(model: Fitted, series: np.ndarray) -> Fitted:
    """Adds the quantiles of the errors in fresh gaps, in units of their predicted deviation."""
    count = max(_CALIBRATION_CELLS // series[0].size, 1)
    clean = series[np.linspace(0, len(series) - 1, count).round().astype(int)]
    gappy = hide(jax.random.key(_VALIDATION_SEED), clean, model.settings)
    mean, deviation = filling.estimate(model, gappy)
    scored = np.isnan(gappy) & ~np.isnan(clean) & (deviation > 0)
    errors = (clean - mean)[scored] / deviation[scored]
    quantiles = np.quantile(errors if errors.size else 0, np.linspace(0, 1, 401))
    return dataclasses.replace(model, error_quantiles=quantiles.astype(np.float32))


def _check_readable(length: int, settings: Autoencoder) -> None:
    """Refuses to follow a gradient that is zero, which would leave the straight lines in place."""
    if not (settings.reads_rows or settings.curvature):
        return
    trial = np.random.default_rng(0).random((4, 1, length), np.float32)
    if jax.device_get(_has_gradient(jax.device_put(trial), settings)):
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


@compiled
def _has_gradient(series: Array, settings: Autoencoder) -> Array:
    _, change = jax.jvp(lambda x: denoising.draw(x, settings), [series], [probe(series.shape)])
    return jnp.any(change != 0)
