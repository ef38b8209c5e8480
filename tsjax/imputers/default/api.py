"""The front of the default imputer: every use of it goes through this file.

There are two kinds of input, and one path for both:

    a collection of series   fit, then impute, impute_interval, impute_quantiles or impute_draws
    a table's recordings     fit_recordings, then infer_recordings; extend_history adds later rows

`inputs.py` turns a collection into `(channel, time)` arrays, and `panel.py` does so for recordings.
`fit_training_set` and `_infer` then run the imputer on the host. `predict` runs it under JAX.
"""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from tsjax._system.forks import check_not_forked
from tsjax._system.threads import LEAST_CELLS, run_all, single_threaded_blas
from tsjax.errors import InputError
from tsjax.imputers.default import fitting, inputs, panel
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.draws import ErrorPool
from tsjax.imputers.default.experts import Expert
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.model import Model, check_model, infer
from tsjax.imputers.default.panel import Recording, RecordingModel
from tsjax.imputers.default.posterior import Posterior
from tsjax.progress import Progress, silent
lazy from tsjax.imputers.default.forecast import Forecaster
lazy from tsjax.imputers.default.traced import predict as predict

_CELLS_PER_BATCH = 1 << 17

# The posteriors of equally long series, each with the places of its series in the call.
type _Batches = list[tuple[list[int], Posterior]]


class Interval(NamedTuple):
    """A fill and its interval. Each has the input's form, and its values on observed cells."""

    filled: Any
    lower: Any
    upper: Any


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
    """Returns a model that fills gaps in series like `train`.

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
    # This import registers the model as a pytree, which a table's model has no need to be.
    import tsjax.imputers.default.traced  # noqa: F401

    config = Config(
        seed=seed,
        fast=fast,
        effort=effort,
        periods=None if periods is None else np.ravel(periods).tolist(),
        without=without,
        experts=experts or {},
    )
    series, _ = inputs.to_list(train, training=True)
    return fit_training_set(inputs.from_collection(series, seed), config, progress)


def impute(model: Model, gappy: Any, *, progress: Progress = silent) -> Any:
    """Returns `gappy` with its NaN cells filled, as NumPy, in the same shape and dtype.

    A fill is the mean, which has the least squared error. Observed cells come back bit for bit. A
    series with no observation stays empty, with a warning. A channel that was never negative gets
    no negative fill.
    """
    series, restore = inputs.to_list(gappy)
    return restore(_means(_infer_collection(model, series, progress)))


def impute_interval(
    model: Model, gappy: Any, *, level: float = 0.9, progress: Progress = silent
) -> Interval:
    """Returns `impute`'s fill, and an interval that should hold `level` of the true values."""
    _check_level(level)
    series, restore = inputs.to_list(gappy)
    batches = _infer_collection(model, series, progress)
    filled = _means(batches)
    # The mean of a very skewed value, such as a dry day's rain, can lie beyond a quantile.
    lower = list(map(np.minimum, filled, _quantiles(batches, (1 - level) / 2), strict=True))
    upper = list(map(np.maximum, filled, _quantiles(batches, (1 + level) / 2), strict=True))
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
    series, restore = inputs.to_list(gappy)
    batches = _infer_collection(model, series, progress)
    return [restore(_quantiles(batches, level)) for level in levels]


def impute_draws(
    model: Model, gappy: Any, *, draws: int = 5, seed: int = 0, progress: Progress = silent
) -> list[Any]:
    """Returns `draws` plausible completions of `gappy`, for multiple imputation.

    They differ only inside gaps, where they scatter as the intervals say, and as smoothly as the
    data does.
    """
    if draws < 1:
        raise InputError(f"draws must be at least 1, not {draws}.")
    series, restore = inputs.to_list(gappy)
    batches = _infer_collection(model, series, progress)
    rng = np.random.default_rng(seed)

    def draw(posterior: Posterior) -> np.ndarray:
        return posterior.at(posterior.normals(rng))

    return [restore(_by_series(batches, draw)) for _ in progress(range(draws), "draws")]


def fit_recordings(
    recordings: Sequence[Recording],
    *,
    columns: Sequence[str],
    calendar: Sequence[float] = (),
    periods: Sequence[float] | None = None,
    seed: int = 0,
    fast: bool = False,
    effort: float = 1,
    without: Collection[str] = (),
    progress: Progress = silent,
) -> RecordingModel:
    """Returns a model that fills these recordings, and later ones with the same columns.

    `calendar` has the lengths, in rows, of the day, week and year that make sense for the table's
    step. `periods` are the user's own, in rows. The other options are those of `fit`.
    """
    config = Config(
        calendar=calendar, periods=periods, seed=seed, fast=fast, effort=effort, without=without
    )
    if effort <= 1:  # A table's model is used once, so training a network must be asked for.
        config = config.leaving_out("network")
    inputs.check_size([one.values.T for one in recordings])
    layout = panel.fit(recordings, share=config.uses("other series"), seed=seed)
    with single_threaded_blas():
        training_set = panel.training_set(layout, recordings, periods or calendar, seed)
    return RecordingModel(tuple(columns), fit_training_set(training_set, config, progress), layout)


def infer_recordings(
    model: RecordingModel,
    recordings: Sequence[Recording],
    *,
    past_only: bool = False,
    progress: Progress = silent,
) -> list[Posterior]:
    """Returns the posterior of each recording, whose arrays are `(column, time)`.

    With `past_only`, no cell's distribution depends on a later row.
    """
    extended = panel.after_history(model, recordings)
    level_maps = panel.level_maps_for(model.panel, extended, past_only=past_only)
    with single_threaded_blas():
        series = panel.to_channels(model.panel, extended, level_maps, past_only=past_only)
        if past_only:
            posteriors = list(map(Forecaster(model.imputer).infer, series))
        else:
            posteriors = _by_series(_infer(model.imputer, series, progress), Posterior.split)
    return [
        posterior.restricted_to(one.values.T, level_maps[one.series])
        for one, posterior in zip(recordings, posteriors, strict=True)
    ]


def extend_history(model: RecordingModel, recordings: Sequence[Recording]) -> RecordingModel:
    """Returns the model with these rows added to its history. It is not fitted again."""
    history = panel.latest_rows(model, recordings)
    return dataclasses.replace(model, panel=dataclasses.replace(model.panel, history=history))


def fit_training_set(data: TrainingSet, config: Config, progress: Progress = silent) -> Model:
    """Returns the imputer fitted to series that are already checked and stacked."""
    config = config.for_data(readings=int((~np.isnan(data.values)).sum()))
    if config.tunes:
        check_not_forked()
    with single_threaded_blas():
        return fitting.fit(data, config, progress)


def _infer(model: Model, series: Sequence[np.ndarray], progress: Progress) -> _Batches:
    """Runs the imputer on `(channel, time)` arrays of any lengths, in batches on several cores."""
    inputs.check_size(series)

    def infer_batch(rows: list[int]) -> tuple[list[int], Posterior]:
        batch = np.array([series[row] for row in rows])
        samplers = ErrorPool(model, batch).samplers()
        return rows, dataclasses.replace(infer(model, batch), samplers=samplers)

    jobs = [functools.partial(infer_batch, rows) for rows in _plan_batches(series)]
    with single_threaded_blas():
        return run_all(jobs, sum(one.size for one in series) // len(jobs), progress, "filling")


def _plan_batches(series: Sequence[np.ndarray]) -> list[list[int]]:
    """Returns the indices of the series in each batch. A batch's series have one length."""
    by_length: dict[int, list[int]] = {}
    for row, one in enumerate(series):
        by_length.setdefault(one.shape[1], []).append(row)
    batches = []
    for rows in by_length.values():
        cells = len(rows) * series[rows[0]].size
        # The number of batches is even, since an odd one out would leave a core idle.
        pairs = math.ceil(cells / (2 * _CELLS_PER_BATCH))
        count = min(2 * pairs, len(rows)) if cells > 2 * LEAST_CELLS else 1
        batches += [part.tolist() for part in np.array_split(rows, count)]
    return batches


def _infer_collection(model: Model, series: list[np.ndarray], progress: Progress) -> _Batches:
    """Checks the call, runs `_infer`, and warns of series that stay empty."""
    check_model(model, channels=len(series[0]))
    batches = _infer(model, series, progress)
    empty = np.array(_by_series(batches, lambda posterior: posterior.empty[..., 0]))
    if empty.any():
        rows = np.flatnonzero(empty.any(axis=1))
        where = ", ".join(map(str, rows[:10]))
        if len(rows) > 10:
            where += f" and {len(rows) - 10} more"
        if empty.shape[1] > 1:
            where += f" (channels {np.flatnonzero(empty.any(axis=0)).tolist()})"
        message = f"Nothing was observed to fill from, so NaN stays in series {where}."
        warnings.warn(message, stacklevel=3)
    return batches


def _by_series[T](batches: _Batches, read: Callable[[Posterior], Iterable[T]]) -> list[T]:
    """Applies `read` to each batch, and returns its result for each series in the call's order."""
    found: dict[int, T] = {}
    for rows, posterior in batches:
        found.update(zip(rows, read(posterior), strict=True))
    return [found[row] for row in range(len(found))]


def _means(batches: _Batches) -> list[np.ndarray]:
    return _by_series(batches, lambda posterior: posterior.mean)


def _quantiles(batches: _Batches, level: float) -> list[np.ndarray]:
    return _by_series(batches, lambda posterior: posterior.at(float(ndtri(level))))


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9 for 90%, not {level}.")
