"""The default imputer for collections of series."""

import itertools
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import ndtri

from tsjax.errors import InputError
from tsjax.imputers import batches
from tsjax.imputers.arrays import to_list
from tsjax.imputers.batches import Batch, in_order
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.evidence import Design
from tsjax.imputers.default.experts import Expert
from tsjax.imputers.default.model import Model, infer
from tsjax.progress import Progress, silent

LONGEST_PIECE = 1 << 15

jax.tree_util.register_static(Design)


class Interval(NamedTuple):
    """A fill and its interval. Each has the input's form, and its values on observed cells."""

    filled: Any
    lower: Any
    upper: Any


class Prediction(NamedTuple):
    """The mean of each cell and its standard deviation, which are the reading and 0 if observed."""

    mean: Float[Array, "channel time"]
    scale: Float[Array, "channel time"]


def _unpadded(series: list[np.ndarray]) -> list[np.ndarray]:
    """Trims trailing NaN where it is plainly padding, from which there is nothing to learn."""
    empty = [np.isnan(one).all(axis=0) for one in series]
    kept = [len(np.trim_zeros(~steps, "b")) for steps in empty]
    steps, lacking = sum(map(len, empty)), sum(map(np.count_nonzero, empty))
    if steps - sum(kept) < max(0.05 * steps, lacking / 2) or not any(kept):
        return series
    return [one[:, :length] for one, length in zip(series, kept, strict=True) if length]


def _rejoined(series: list[np.ndarray]) -> np.ndarray | None:
    """The one recording of which `series` are successive overlapping windows, if there is one."""
    if len(series) < 3 or len({one.shape for one in series}) > 1:
        return None
    for hop in range(1, series[0].shape[1] - 3):
        pairs = itertools.pairwise(series)
        if all(np.array_equal(a[:, hop:], b[:, :-hop], equal_nan=True) for a, b in pairs):
            joined = np.concatenate([series[0], *(one[:, -hop:] for one in series[1:])], axis=1)
            overlap = series[0][:, hop:]
            # Windows that merely begin and end at rest overlap too, but not in anything varied.
            return joined if len(np.unique(overlap)) > 2 * len(overlap) else None
    return None


def _can_align(series: list[np.ndarray], stacked: np.ndarray) -> bool:
    """Whether each time can have statistics of its own."""
    if len(stacked) < 3 or {one.shape[1] for one in series} != {stacked.shape[-1]}:
        return False
    # A stretch that no series observed can only be learned from other times.
    read = ~np.isnan(stacked).all(axis=0)
    return bool(read.any() and read[read.any(axis=1)].mean() > 0.98)


def fit_series(
    series: list[np.ndarray], config: Config, progress: Progress, width: int | None = None
) -> Model:
    """Fits to `(channel, time)` arrays. `width` is the length of those to fill, if it is less."""
    longest = LONGEST_PIECE if width is None else max(series[0].shape[1] // 5, 2 * width)
    stacked = batches.for_training(series, longest, config.seed)
    aligned = width is None and _can_align(series, stacked)
    width = width and min(width, stacked.shape[-1])
    return batches.fit(stacked, config, progress, aligned=aligned, width=width)


def fit(
    train: Any,
    *,
    seed: int = 0,
    fast: bool = False,
    effort: float = 1,
    periods: Sequence[float] | None = None,
    without: Collection[str] = (),
    experts: Mapping[str, Expert] | None = None,
    progress: Progress = silent,
) -> Model:
    """Learns to fill gaps in series like `train`.

    Args:
        train: `(series, time)`, `(series, channel, time)`, or a list of `(time,)` or
            `(channel, time)` arrays of any lengths. NaN is a gap.
        seed: The same data and seed give the same model on one machine.
        fast: Leave out the slowest parts: the two regressions, the short recurrence and the
            network's training on this data.
        effort: More examples for that training, and more of it. 10 takes about four times as long.
        periods: The lengths of the data's cycles, in steps. By default they are found, unless
            there are three or more series of one length.
        without: Parts to leave out, for ablations. docs/imputer.md lists them.
        experts: Your own, by name. Each is a pair of functions, `(fit, predict)`.
        progress: Wraps the long loops; `tqdm.tqdm` will do.

    >>> gappy = np.array([[1000.0, 1010.0, np.nan, 1030.0]])
    >>> impute(fit(gappy), gappy).round()
    array([[1000., 1010., 1020., 1030.]])
    """
    cycles = None if periods is None else np.ravel(periods).tolist()
    config = Config(
        seed=seed, fast=fast, effort=effort, periods=cycles, without=without, experts=experts or {}
    )
    series = _unpadded(to_list(train, training=True)[0])
    if (recording := _rejoined(series)) is not None:
        return fit_series([recording], config, progress, width=series[0].shape[1])
    return fit_series(series, config, progress)


def _check(model: Model, channels: int) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"The first argument must be a model from tsjax.fit, not a {type(model).__name__}. "
            "A model of a table goes to tsjax.fill."
        )
    if channels != (fitted := len(model.scaling.origin)):
        raise InputError(
            f"The model was fitted on {fitted} channel(s), and these series have {channels}. "
            f"Give (series, {fitted}, time), or fit again."
        )


def _infer(model: Model, series: list[np.ndarray], progress: Progress) -> list[Batch]:
    _check(model, len(series[0]))
    found = batches.infer_all(model, series, progress)
    left = np.array(in_order(found, lambda batch: batch.posterior.empty[..., 0]))
    if empty := np.flatnonzero(left.any(axis=1)).tolist():
        more = f" and {len(empty) - 10} more" if empty[10:] else ""
        channels = f" (channels {np.flatnonzero(left.any(axis=0)).tolist()})" * (left.shape[1] > 1)
        warnings.warn(
            "Nothing was observed to fill from, so NaN stays in series "
            f"{', '.join(map(str, empty[:10]))}{more}{channels}.",
            stacklevel=3,
        )
    return found


def _quantile(found: list[Batch], level: float) -> list[np.ndarray]:
    return in_order(found, lambda batch: batch.posterior.at(float(ndtri(level))))


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9 for 90%, not {level}.")


def impute(model: Model, gappy: Any, *, progress: Progress = silent) -> Any:
    """Returns `gappy` with its NaN cells filled, as NumPy, in the same shape and dtype.

    A fill is the mean, which has the least squared error. Observed cells come back bit for bit. A
    series with no observation stays empty, with a warning. A channel that was never negative gets
    no negative fill.
    """
    series, restore = to_list(gappy)
    return restore(in_order(_infer(model, series, progress), lambda batch: batch.mean))


def impute_interval(
    model: Model, gappy: Any, *, level: float = 0.9, progress: Progress = silent
) -> Interval:
    """Fills as `impute` does, with intervals that should hold `level` of the true values."""
    _check_level(level)
    series, restore = to_list(gappy)
    found = _infer(model, series, progress)
    filled = in_order(found, lambda batch: batch.mean)
    # The mean of a very skewed value, such as a dry day's rain, can lie beyond a quantile.
    lower = list(map(np.minimum, filled, _quantile(found, (1 - level) / 2), strict=True))
    upper = list(map(np.maximum, filled, _quantile(found, (1 + level) / 2), strict=True))
    return Interval(restore(filled), restore(lower), restore(upper))


def impute_quantiles(
    model: Model, gappy: Any, levels: Sequence[float], *, progress: Progress = silent
) -> list[Any]:
    """Returns `gappy` filled with each of the quantiles `levels`, such as `[0.05, 0.5, 0.95]`.

    The median is the fill with the least absolute error.
    """
    levels = np.ravel(levels).tolist()
    for level in levels:
        _check_level(level)
    series, restore = to_list(gappy)
    found = _infer(model, series, progress)
    return [restore(_quantile(found, level)) for level in levels]


def impute_draws(
    model: Model, gappy: Any, *, draws: int = 5, seed: int = 0, progress: Progress = silent
) -> list[Any]:
    """Returns `draws` plausible completions of `gappy`, for multiple imputation.

    They differ only inside gaps, where they scatter as the intervals say, and as smoothly as the
    data does.
    """
    if draws < 1:
        raise InputError(f"draws must be at least 1, not {draws}.")
    series, restore = to_list(gappy)
    found, rng = _infer(model, series, progress), np.random.default_rng(seed)

    def draw(batch: Batch) -> np.ndarray:
        normals = [batch.normals(rng, index) for index in range(len(batch.rows))]
        return batch.posterior.at(np.array(normals))

    return [restore(in_order(found, draw)) for _ in progress(range(draws), "draws")]


@jax.jit
@jax.numpy_rank_promotion("allow")
@jax.default_matmul_precision("highest")  # A GPU would round products to TF32.
def _predict(model: Model, window: Array) -> Prediction:
    posterior = infer(model, window.reshape(1, -1, window.shape[-1]))
    mean, scale = posterior.mean(), posterior.deviation()
    return Prediction(mean.reshape(window.shape), scale.reshape(window.shape))


def predict(model: Model, window: Float[Array, "channel time"]) -> Prediction:
    """What `impute` does to one series, as a pure function for `jit`, `vmap` and `grad`.

    `window` is `(channel, time)` or `(time,)`, with NaN in its gaps. Unless 64 bits are enabled it
    is worked on in float32, so take any large offset off the data before you fit.
    """
    window = jnp.asarray(window, float)
    if window.ndim not in (1, 2):
        raise InputError(
            f"Give one (channel, time) window, not {window.shape}. For many, use vmap."
        )
    _check(model, len(window) if window.ndim == 2 else 1)
    return _predict(model, window)
