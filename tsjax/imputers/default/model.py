"""The fitted imputer, and `infer`: the pure path from gappy series to a distribution for each cell.

rescale -> standardise -> hide glitches, take off the baseline -> experts -> stacker -> calibration
"""

from typing import Any, NamedTuple

import numpy as np

from tsjax._arrays import namespace
from tsjax.errors import InputError
from tsjax.imputers.default import calibration
from tsjax.imputers.default.calibration import Calibration
from tsjax.imputers.default.config import ModelStructure
from tsjax.imputers.default.experts import line
from tsjax.imputers.default.posterior import Posterior, Units
from tsjax.imputers.default.preprocessing import bounds, pipeline, sizes
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.faults import FaultLimits
from tsjax.imputers.default.preprocessing.scaling import Scaling, standardise
from tsjax.imputers.default.preprocessing.sizes import Sizes
from tsjax.imputers.default.stacking import ensemble, features, quantiles, stacker
from tsjax.imputers.default.stacking.features import ChannelStats
from tsjax.imputers.default.stacking.quantiles import Quantiles
from tsjax.imputers.default.stacking.skill import Skill, gap_classes
from tsjax.imputers.default.window import Cells, Mask, PerChannel, PerSeries
lazy from tsjax.imputers.default import migration


class Learned(NamedTuple):
    """The parameters for the channels in `ModelStructure.modelled_channels`, stage by stage."""

    fault_limits: FaultLimits
    experts: dict[str, Any]
    skill: Skill
    channel_stats: ChannelStats
    stackers: list[stacker.Params]  # The shipped one, then any fine-tuned ones.
    calibration: Calibration


class Model(NamedTuple):
    """A fitted imputer: a pytree of NumPy arrays, which can include the training series."""

    structure: ModelStructure
    sizes: Sizes | None  # None unless the training series were aligned.
    scaling: Scaling
    bounds: Bounds
    learned: Learned | None  # None if no channel is modelled.

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that it uses, in steps."""
        return self.structure.time_axis.periods

    @property
    def process(self) -> dict[str, Any] | None:
        """The parameters of its Gaussian process: for all channels together, if it has that."""
        experts = self.learned.experts if self.learned else {}
        return experts.get("coherence") or experts.get("spectrum")

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> Any:
        """Returns today's tree for that of an older file, or a newly fitted model."""
        return migration.upgrade_model(tree, version)


class _ChannelResults(NamedTuple):
    """The distributions of some channels, in standard units. Channel is axis -2 of each field."""

    for_intervals: Quantiles
    for_mean: Quantiles
    mean_shift_factor: PerChannel
    level: PerSeries
    suspect: Mask


def check_model(model: Model, *, channels: int) -> None:
    """Raises `InputError` unless `model` is a `Model` of so many channels."""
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


def infer(model: Model, series: Cells) -> Posterior:
    """Returns the posterior of series that have NaN in their gaps. They are NumPy's or JAX's."""
    xp = namespace(series)
    observed = ~xp.isnan(series)
    rescaled, gain, offset = sizes.rescale(model.sizes, series)
    results = _infer_channels(model, rescaled)
    readings = xp.where(observed, series, 0)
    units = Units(
        scaling=model.scaling,
        bounds=bounds.for_series(model.bounds, readings, observed & ~results.suspect),
        level=results.level,
        gain=gain,
        offset=offset,
    )
    is_unseen = np.isin(np.arange(series.shape[1]), model.structure.unseen_channels)[:, None]
    empty_series = ~observed.any(axis=(1, 2), keepdims=True)
    empty_channels = ~observed.any(axis=2, keepdims=True)
    return Posterior(
        readings=readings,
        observed=observed,
        suspect=results.suspect,
        empty=empty_series | (is_unseen & empty_channels),
        quantiles=results.for_intervals,
        gap_mean=units.mean(results.for_mean, results.mean_shift_factor),
        units=units,
    )


def prepare(model: Model, rescaled: Cells) -> pipeline.Prepared:
    """Returns the modelled channels of series from `sizes.rescale`, as the experts get them."""
    assert model.learned is not None
    modelled = np.array(model.structure.modelled_channels)
    values, observed = standardise(model.scaling, rescaled)
    limits = model.learned.fault_limits
    return pipeline.prepare(model.structure, limits, values[:, modelled], observed[:, modelled])


def _infer_channels(model: Model, rescaled: Cells) -> _ChannelResults:
    """Returns the results for all channels, modelled or not, in the input's order."""
    xp = namespace(rescaled)
    modelled = list(model.structure.modelled_channels)
    others = [channel for channel in range(rescaled.shape[1]) if channel not in modelled]
    parts = []
    if model.learned is not None:
        parts.append(_run_ensemble(model.structure, model.learned, prepare(model, rescaled)))
    if others:
        values, observed = standardise(model.scaling, rescaled)
        parts.append(_interpolate(values[:, np.array(others)], observed[:, np.array(others)]))
    order = np.argsort(modelled + others)
    fields = zip(*parts, strict=True)
    return _ChannelResults._make(xp.concatenate(field, axis=-2)[..., order, :] for field in fields)


def _run_ensemble(
    structure: ModelStructure, learned: Learned, prepared: pipeline.Prepared
) -> _ChannelResults:
    """Returns the modelled channels' quantiles, from the experts, stackers and calibration."""
    window, estimates = ensemble.predict(structure, learned.experts, prepared)
    inputs = features.make_inputs(window, estimates, learned.skill, learned.channel_stats)
    predicted = stacker.predict(learned.stackers, inputs, wanted=~window.observed)
    averaged, calibrated = calibration.apply(learned.calibration, predicted, gap_classes(window))
    return _ChannelResults(
        for_intervals=calibrated,
        for_mean=averaged,
        mean_shift_factor=learned.calibration.mean_shift_factor,
        level=prepared.level,
        suspect=prepared.suspect,
    )


def _interpolate(values: Cells, observed: Mask) -> _ChannelResults:
    """Returns linear interpolation with wide intervals, for channels that are not modelled."""
    level, (mean, variance) = line.predict_untrained(values, observed)
    return _ChannelResults(
        for_intervals=quantiles.gaussian(mean, variance**0.5),
        for_mean=quantiles.gaussian(mean, 0),  # A guessed variance must not move the fill.
        mean_shift_factor=np.ones((values.shape[1], 1)),
        level=level,
        suspect=namespace(observed).zeros_like(observed),
    )
