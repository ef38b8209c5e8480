"""The fitted imputer, and the pure path from gappy series to a distribution for each cell.

scale -> hide glitches -> take off the baseline -> experts -> stacker -> calibration -> unscale
"""

from typing import Any, NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.errors import InputError
from tsjax.imputers.default import calibration
from tsjax.imputers.default.experts import line
from tsjax.imputers.default.posterior import Posterior, Units
from tsjax.imputers.default.preprocessing import bounds, faults, scaling, sizes
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling
from tsjax.imputers.default.preprocessing.sizes import Sizes
from tsjax.imputers.default.stacking import ensemble, quantiles, stacker
from tsjax.imputers.default.stacking.ensemble import Design, Prepared
from tsjax.imputers.default.stacking.features import ChannelStats, make_inputs
from tsjax.imputers.default.stacking.skill import Skill, gap_classes
lazy from tsjax.imputers.default import migration


class Learned(NamedTuple):
    """What was learned of the channels in `Design.modelled_channels`."""

    limits: faults.Limits
    channels: ChannelStats
    experts: dict[str, Any]
    skill: Skill
    stackers: list[stacker.Params]  # The shipped one, then any that were tuned.
    # The rest is fitted last, to the errors of all the above: see appraisal.py.
    shares: Array = None  # Of each stacker, in their mean.
    calibration: Array = None
    skew: Array = None


class Model(NamedTuple):
    """A fitted imputer: a pytree of NumPy arrays, which can include the training series."""

    design: Design
    sizes: Sizes | None
    scaling: Scaling
    bounds: Bounds
    learned: Learned | None

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that it uses, in steps."""
        return self.design.time_axis.periods

    @property
    def process(self) -> dict[str, Any] | None:
        """The parameters of its Gaussian process: for all channels together, if it has that."""
        experts = self.learned.experts if self.learned else {}
        return experts.get("coherence") or experts.get("spectrum")

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> Any:
        """Returns today's form of the model in an older file: see `tsjax.storage`."""
        return migration.upgrade_model(tree, version)


def check_model(model: Model, *, channels: int) -> None:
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


def standardised(scale: Scaling, series: Array) -> tuple[Array, Array]:
    """The standardised values, with 0 in the gaps, and which cells are readings."""
    xp = namespace(series)
    observed = ~xp.isnan(series)
    return scaling.to_standard(scale, xp.where(observed, series, scale.origin)) * observed, observed


def prepared_for(model: Model, series: Array) -> Prepared:
    """The taught channels of `series`, as the experts get them."""
    assert model.learned is not None
    taught = np.array(model.design.modelled_channels)
    values, observed = standardised(model.scaling, series)
    return ensemble.prepare(
        model.design, model.learned.limits, values[:, taught], observed[:, taught]
    )


def _believe(model: Model, learned: Learned, series: Array) -> tuple[Array, ...]:
    prepared = prepared_for(model, series)
    found = ensemble.gather(model.design, learned.experts, prepared)
    inputs = make_inputs(found, learned.skill, learned.channels)
    each = stacker.quantiles_of(learned.stackers, inputs, ~found.window.observed)
    raw = namespace(each).tensordot(learned.shares, each, 1)
    calibrated = calibration.apply(learned.calibration, raw, gap_classes(found.window))
    return calibrated, raw, learned.skew, prepared.level, prepared.suspect


def infer(model: Model, series: Array) -> Posterior:
    """The posterior of `(series, channel, time)` values with NaN in their gaps."""
    xp, taught = namespace(series), list(model.design.modelled_channels)
    others = [channel for channel in range(series.shape[1]) if channel not in taught]
    (resized, gain, offset), parts = sizes.resized(model.sizes, series), []
    if model.learned is not None:
        parts.append(_believe(model, model.learned, resized))
    if others:
        values, observed = (
            part[:, np.array(others)] for part in standardised(model.scaling, resized)
        )
        level, (mean, variance) = line.predict_untrained(values, observed)
        # Their spread is a guess, which must not move their fill off the line.
        found, raw = (quantiles.gaussian(mean, spread) for spread in (variance**0.5, 0))
        parts.append((found, raw, np.ones((len(others), 1)), level, xp.zeros_like(observed)))
    order = np.argsort(taught + others)
    found, raw, skew, level, suspect = (
        xp.concatenate(part, axis=-2)[..., order, :] for part in zip(*parts, strict=True)
    )
    observed = ~xp.isnan(series)
    readings = xp.where(observed, series, 0)
    limits = bounds.for_series(model.bounds, readings, observed & ~suspect)
    unseen = np.isin(np.arange(series.shape[1]), model.design.unseen)[:, None]
    empty = ~observed.any(axis=(1, 2), keepdims=True) | (
        unseen & ~observed.any(axis=2, keepdims=True)
    )
    units = Units(model.scaling, limits, level, gain, offset)
    return Posterior(
        readings=readings,
        observed=observed,
        suspect=suspect,
        empty=empty,
        quantiles=found,
        gap_mean=units.mean(raw, skew),
        units=units,
    )
