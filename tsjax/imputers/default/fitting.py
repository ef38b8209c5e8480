"""Fitting a model: the preprocessing, the experts, and then the rest from held-out errors."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from jaxtyping import Bool

from tsjax._system.threads import run_all
from tsjax.imputers.default import calibration
from tsjax.imputers.default.config import Config, ModelStructure
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.model import Learned, Model
from tsjax.imputers.default.preprocessing import bounds, faults, periods, pipeline, scaling, sizes
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.stacking import blending, ensemble, features, holdout, skill, stacker
from tsjax.imputers.default.stacking.ensemble import FittedExperts
from tsjax.imputers.default.stacking.holdout import HeldOutBatch, HoldoutSplit
from tsjax.imputers.default.window import Cells, Estimate, Mask, TimeAxis
from tsjax.progress import Progress, silent
lazy from tsjax.imputers.default.stacking import tuning  # Only this needs JAX.


@dataclasses.dataclass(frozen=True)
class FitSettings:
    """How many readings a channel needs."""

    min_readings: int = 12  # A channel with fewer is not modelled, and is interpolated.
    # With so many in the median channel, a split's fit starts from the fit to all the data. With
    # fewer, even a spectrum would recall the held-out readings.
    min_readings_to_refit: int = 400
    cells_per_batch: int = 1 << 18


SETTINGS = FitSettings()


class StandardisedSet(NamedTuple):
    """The modelled channels of the training data in standard units, and how to prepare them."""

    values: Cells  # 0 in the gaps.
    observed: Mask
    bounds: Bounds
    structure: ModelStructure
    fault_limits: faults.FaultLimits

    def prepare(self, values: Cells, observed: Mask) -> pipeline.Prepared:
        """Returns series in these units as the experts get them."""
        return pipeline.prepare(self.structure, self.fault_limits, values, observed)

    def channel_stats(self) -> features.ChannelStats:
        return features.channel_stats(self.prepare(self.values, self.observed))


class CrossValidation(NamedTuple):
    """The final experts, and held-out batches. The two lists differ only in the cells scored."""

    experts: dict[str, Any]
    for_stacking: list[HeldOutBatch]
    for_calibration: list[HeldOutBatch]


def fit(data: TrainingSet, config: Config, progress: Progress = silent) -> Model:
    """Returns the imputer fitted to `data`."""
    model, train = fit_preprocessing(data.values, config, aligned=data.aligned)
    if train is None:
        return model
    rng = np.random.default_rng(config.seed)
    modelled = list(model.structure.modelled_channels)
    own_scaling = model.scaling.take(modelled)
    own_bounds = Bounds(model.bounds.floor[modelled], model.bounds.ceiling[modelled])

    validation = cross_validate(rng, train, config, data, progress)
    names = list(validation.experts)
    for batch in validation.for_stacking:  # An expert may serve a split, and not the whole.
        names += [name for name in batch.estimates if name not in names]
    skills = skill.fit(validation.for_stacking, names, len(modelled))
    skills = blending.fit(validation.for_stacking, skills)
    stats = train.channel_stats()

    stackers = [stacker.pretrained(names)] if config.uses("stacker") else []
    scored = [batch for batch in validation.for_stacking if batch.weight.any()]
    if config.tunes and scored:
        packed = tuning.make_examples(
            scored,
            skill=skills,
            stats=stats,
            scaling=own_scaling,
            bounds=train.bounds,
            progress=progress,
        )
        stackers += tuning.tune(
            rng, stackers[0], packed, stats=stats, effort=config.effort, progress=progress
        )
        del packed  # It can take gigabytes.

    cells = _predict_held_out(validation, stackers, skills, stats)
    learned = Learned(
        fault_limits=train.fault_limits,
        experts=validation.experts,
        skill=skills,
        channel_stats=stats,
        stackers=stackers,
        calibration=calibration.fit(cells, max(len(stackers), 1), own_scaling, own_bounds),
    )
    return model._replace(learned=learned)


def fit_preprocessing(
    series: Cells, config: Config, *, aligned: bool
) -> tuple[Model, StandardisedSet | None]:
    """Returns a model with no experts yet, and their training data if any channel is modelled."""
    known_periods = tuple(config.calendar if config.periods is None else config.periods)
    for_statistics = series
    if config.uses("glitches"):
        for_statistics = _without_glitches(series, known_periods, aligned=aligned)
    modelled = _modelled_channels(for_statistics)
    time_axis = TimeAxis(known_periods, aligned_length=series.shape[-1] if aligned else 0)
    structure = ModelStructure(
        time_axis=time_axis if modelled else TimeAxis(),
        experts=tuple(config.chosen_experts().items()),
        without=frozenset(config.without),
        modelled_channels=modelled,
        unseen_channels=tuple(np.flatnonzero(np.isnan(series).all(axis=(0, 2))).tolist()),
    )
    model = Model(
        structure=structure,
        sizes=sizes.fit(for_statistics) if aligned else None,
        scaling=scaling.fit(for_statistics, warp=config.uses("warp")),
        bounds=bounds.fit(for_statistics),
        learned=None,
    )
    if not modelled:
        return model, None

    values, observed = (part[:, modelled] for part in scaling.standardise(model.scaling, series))
    floor, ceiling = (scaling.to_standard(model.scaling, bound) for bound in model.bounds)
    train = StandardisedSet(
        values=values,
        observed=observed,
        bounds=Bounds(floor[modelled, :], ceiling[modelled, :]),
        structure=structure,
        fault_limits=faults.fit(np.where(observed, values, np.nan), aligned=aligned),
    )
    time_axis = dataclasses.replace(time_axis, periods=_choose_periods(train, config))
    structure = dataclasses.replace(structure, time_axis=time_axis)
    return model._replace(structure=structure), train._replace(structure=structure)


def _without_glitches(series: Cells, known_periods: Sequence[float], *, aligned: bool) -> Cells:
    """Returns the series with NaN in place of glitches, for fitting sizes, scaling and bounds.

    The experts do not train on this. They get the series through `pipeline.prepare`, which looks
    for glitches again, in standard units.
    """
    limits = faults.fit(series, aligned=aligned)
    observed = ~np.isnan(series)
    suspect = faults.find_glitches(limits, np.nan_to_num(series), observed, known_periods)
    return np.where(suspect, np.nan, series)


def _modelled_channels(series: Cells) -> tuple[int, ...]:
    """Returns the channels that vary, and have enough readings."""
    varies = np.fmax.reduce(series, axis=(0, 2)) > np.fmin.reduce(series, axis=(0, 2))
    has_enough = (~np.isnan(series)).sum(axis=(0, 2)) >= SETTINGS.min_readings
    return tuple(np.flatnonzero(varies & has_enough & (series.shape[-1] > 1)).tolist())


def _choose_periods(train: StandardisedSet, config: Config) -> tuple[float, ...]:
    """Returns the user's periods, or else those found in the data, unless it is aligned."""
    if not config.uses("cycles"):
        return ()
    if config.periods is not None:
        return tuple(sorted({float(period) for period in config.periods}))
    if train.structure.time_axis.aligned_length:
        return ()
    return periods.find(train.prepare(train.values, train.observed).window.values, config.calendar)


def cross_validate(
    rng: np.random.Generator,
    train: StandardisedSet,
    config: Config,
    data: TrainingSet,
    progress: Progress,
) -> CrossValidation:
    """Returns the final experts, and each split's estimates of the cells that it held out."""
    first_covariate = data.values.shape[1] - data.covariates
    splits, reserved = holdout.plan(
        rng,
        train.observed,
        config,
        example_length=data.window_length or data.values.shape[-1],
        in_sample=data.in_sample,
        covariates=sum(channel >= first_covariate for channel in train.structure.modelled_channels),
    )
    final, by_split = _fit_all_experts(train, config, splits, progress)
    size = max(SETTINGS.cells_per_batch // splits[0].hidden[0].size, 1)
    jobs = [
        functools.partial(_test_examples, train, fitted, split, slice(row, row + size), reserved)
        for fitted, split in zip(by_split, splits, strict=True)
        for row in range(0, len(split.test_series), size)
    ]
    results = run_all(jobs, splits[0].hidden.size, progress, "testing experts")
    for_stacking, for_calibration = zip(*results, strict=True)
    return CrossValidation(final.params, list(for_stacking), list(for_calibration))


def _fit_all_experts(
    train: StandardisedSet, config: Config, splits: list[HoldoutSplit], progress: Progress
) -> tuple[FittedExperts, list[FittedExperts]]:
    """Returns the experts that the model keeps, and those of each split."""

    def fit_each(
        splits: Sequence[HoldoutSplit | None], start: dict[str, Any] | None = None
    ) -> list[FittedExperts]:
        jobs = [functools.partial(_fit_experts, config.seed, train, one, start) for one in splits]
        return run_all(jobs, train.values.size, progress, "fitting experts")

    # With plenty of data, or little time, the one split's fit is good enough to keep.
    if len(splits) == 1 and (config.fast or train.values.size > holdout.SETTINGS.large_cells):
        by_split = fit_each(splits)
        return by_split[0], by_split
    if np.median(train.observed.sum(axis=(0, 2))) < SETTINGS.min_readings_to_refit:
        final, *by_split = fit_each([None, *splits])
        return final, by_split
    (final,) = fit_each([None])
    return final, fit_each(splits, start=final.params)


def _fit_experts(
    seed: int, train: StandardisedSet, split: HoldoutSplit | None, start: dict[str, Any] | None
) -> FittedExperts:
    """Returns the experts fitted to a split's training data, or with no split to all the data."""
    values, observed = train.values, train.observed
    if split is not None:
        values, observed = values[split.fit_series], observed[split.fit_series]
        if split.in_sample:
            observed = observed & ~split.hidden
    window = train.prepare(values, observed).window
    fitted = ensemble.fit(np.random.default_rng(seed), train.structure, window, start)
    # Estimates of the training window are of use only if that very window will be tested.
    return fitted if split and split.in_sample else fitted._replace(estimates={})


def _test_examples(
    train: StandardisedSet,
    fitted: FittedExperts,
    split: HoldoutSplit,
    rows: slice,
    reserved: Bool[np.ndarray, "series time"],
) -> tuple[HeldOutBatch, HeldOutBatch]:
    """Returns a batch of a split's examples twice: scored for stacking, and for calibration."""
    series = split.test_series[rows, None]
    steps = split.test_steps[rows]

    def examples_of(cells: Cells) -> Cells:
        return np.ascontiguousarray(cells[series, :, steps].swapaxes(1, 2))

    batch = evaluate_experts(
        train,
        fitted.params,
        examples_of(train.values),
        examples_of(train.observed),
        split.hidden[rows],
        cached={name: estimate.take(rows) for name, estimate in fitted.estimates.items()},
    )
    weight = batch.weight * np.float32(split.weight)
    is_reserved = reserved[series, steps][:, None]
    return batch._replace(weight=weight * ~is_reserved), batch._replace(weight=weight * is_reserved)


def evaluate_experts(
    train: StandardisedSet,
    params: dict[str, Any],
    values: Cells,
    observed: Mask,
    hidden: Mask,
    cached: Mapping[str, Estimate] = frozendict(),
) -> HeldOutBatch:
    """Returns the experts' estimates of standardised `values`, with the `hidden` cells held out."""
    structure = train.structure
    if structure.uses("glitches"):  # A fill should not reproduce a glitch, so none is scored.
        cycles = structure.time_axis.periods
        glitches = faults.find_glitches(train.fault_limits, values, observed, cycles)
        observed = observed & ~(hidden & glitches)
    prepared = train.prepare(values, observed & ~hidden)
    # A series that is hidden whole would be left empty, so it is not scored either.
    scored = hidden & observed & prepared.window.observed.any(axis=(1, 2), keepdims=True)
    window, estimates = ensemble.predict(structure, params, prepared, cached)
    return HeldOutBatch(
        window=window,
        estimates=estimates,
        truth=((values - prepared.level) * scored).astype(np.float32),
        weight=scored.astype(np.float32),
    )


def _predict_held_out(
    validation: CrossValidation,
    stackers: list[stacker.Params],
    skills: skill.Skill,
    stats: features.ChannelStats,
) -> list[calibration.HeldOutCells]:
    """Returns the stackers' quantiles on every held-out cell that none of them was trained on."""

    def predict(batch: HeldOutBatch, is_reserved: Mask) -> calibration.HeldOutCells:
        is_reserved = is_reserved[batch.scored_rows()]
        batch = batch.scored_series()
        scored = batch.weight > 0
        inputs = features.make_inputs(batch.window, batch.estimates, skills, stats)
        return calibration.HeldOutCells(
            predicted=stacker.predict(stackers, inputs, scored)[..., scored],
            truth=batch.truth[scored],
            channel=np.nonzero(scored)[1],
            gap_class=skill.gap_classes(batch.window)[scored],
            weight=skill.effective_weights(batch)[scored],
            is_reserved=is_reserved[scored],
        )

    jobs = []
    is_tuned = len(stackers) > 1
    for reserved, rest in zip(validation.for_calibration, validation.for_stacking, strict=True):
        batch = reserved if is_tuned else reserved._replace(weight=reserved.weight + rest.weight)
        if batch.weight.any():
            jobs.append(functools.partial(predict, batch, reserved.weight > 0))
    return run_all(jobs, validation.for_calibration[0].weight.size)
