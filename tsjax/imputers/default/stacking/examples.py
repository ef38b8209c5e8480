"""Training examples for the stacker: held-out series, packed end to end and cut into crops."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from tsjax._arrays import Array
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.stacking.features import ABSENT_LOG_WEIGHT, ExpertInputs, StackerInputs
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.window import Cells

_MAX_VALUE = 3e4  # Fits float16.


@dataclasses.dataclass(frozen=True)
class ExampleSettings:
    """How the cells of one channel are weighted against each other."""

    # Added to the errors by which weights are normalised, in case the blend is all but exact.
    min_absolute_error: float = 0.05
    min_squared_error: float = 0.02
    # So that a few cells cannot rule a step.
    max_weight: float = 8
    max_root_weight: float = 4


SETTINGS = ExampleSettings()


class StackerTargets(NamedTuple):
    """What the loss needs of each cell. The first three are given as (value - blend) / scale."""

    truth: Cells
    floor: Cells
    ceiling: Cells
    weight: Cells  # The weight of the absolute error. It is 0 where the truth is not known.
    root_weight: Cells  # The square root of the weight of the squared error.


class PackedSeries(NamedTuple):
    """Series end to end, as `(..., step, channel, field)`. They are float16, to save memory."""

    features: Array
    experts: dict[str, Array]  # An expert's features, then its offset and its log weight.
    targets: Array  # The fields of `StackerTargets`.
    position: Array  # (..., step): each step's index in its own series.


def targets_for(
    batch: HeldOutBatch, inputs: StackerInputs, bounds: Bounds, slope: Cells | float = 1.0
) -> StackerTargets:
    """Returns the targets for a batch. `bounds` are in standard units.

    An error is weighted as its size over the root of its expected size. So large errors matter
    most, as they do to a user, and yet quiet stretches are learned too. `slope` is that of the
    data's units against the standard ones, up to a factor for each channel.
    """
    known = batch.weight > 0
    count = np.maximum(known.sum(axis=(0, 2), keepdims=True), 1)

    def relative(values: Array) -> Cells:
        return np.clip((values - inputs.blend) / inputs.scale, -_MAX_VALUE, _MAX_VALUE)

    def channel_mean(values: Cells) -> Float[Array, "1 channel 1"]:
        return values.sum(axis=(0, 2), keepdims=True) / count + 1e-12

    truth = relative(batch.truth) * known
    root_scale = np.sqrt(inputs.scale * slope) * known
    absolute = channel_mean(root_scale * (np.abs(truth) + SETTINGS.min_absolute_error))
    squared = channel_mean(root_scale**3 * (truth**2 + SETTINGS.min_squared_error))
    return StackerTargets(
        truth=truth,
        floor=relative(bounds.floor),
        ceiling=relative(bounds.ceiling),
        weight=np.minimum(root_scale / absolute, SETTINGS.max_weight),
        root_weight=np.minimum(root_scale**1.5 / np.sqrt(squared), SETTINGS.max_root_weight),
    )


def pack(inputs: StackerInputs, targets: StackerTargets, names: Sequence[str]) -> PackedSeries:
    """Returns a batch's series end to end, with inputs for each of the experts `names`."""
    count, _, length = inputs.blend.shape
    some = next(iter(inputs.experts.values()))
    absent = ExpertInputs(0 * some.features, 0 * some.offset, 0 * some.offset + ABSENT_LOG_WEIGHT)
    experts = {}
    for name in names:
        expert = inputs.experts.get(name, absent)
        experts[name] = _pack_fields([*expert.features, expert.offset, expert.log_weight])
    return PackedSeries(
        features=_pack_fields(inputs.features),
        experts=experts,
        targets=_pack_fields(targets),
        position=np.tile(np.arange(length, dtype=np.int32), count),
    )


def _pack_fields(fields: Sequence[Cells]) -> Float[np.ndarray, "step channel field"]:
    """Returns the fields stacked along a last axis, in float16, with the series end to end."""
    stacked = np.clip(np.array(fields, np.float32), -_MAX_VALUE, _MAX_VALUE).astype(np.float16)
    by_step = np.ascontiguousarray(stacked.transpose(1, 3, 2, 0))
    return by_step.reshape(-1, *by_step.shape[2:])


def unpack_fields(
    packed: Float[Array, "crop step channel field"],
) -> Float[Array, "field crop channel step"]:
    """Returns one array of a batch of crops in float32, with its axes in the stacker's order."""
    return packed.astype(jnp.float32).transpose(3, 0, 2, 1)


def concatenate(parts: Sequence[PackedSeries]) -> PackedSeries:
    """Returns the parts end to end."""
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def scored_steps(packed: PackedSeries) -> Int[np.ndarray, " index"]:
    """Returns the steps at which some channel has a target."""
    weight = packed.targets[..., StackerTargets._fields.index("weight")]
    return np.flatnonzero(weight.any(axis=1))


def crops(packed: PackedSeries, starts: Int[np.ndarray, " crop"], width: int) -> PackedSeries:
    """Returns the `width` steps from each of the `starts`, along a new first axis."""
    steps = starts[:, None] + np.arange(width)
    return jax.tree.map(lambda array: array[steps], packed)
