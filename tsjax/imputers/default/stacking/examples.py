"""What the stacker is trained on, and its loss. Series are laid end to end, and cut into crops."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import ndtri

from tsjax._arrays import Array
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.stacking import quantiles, stacker
from tsjax.imputers.default.stacking.features import (
    EXACT,
    EXACT_IN_OPINION,
    SILENT,
    ExpertInputs,
    StackerInputs,
)
from tsjax.imputers.default.stacking.skill import HeldOutBatch

LARGEST = 3e4  # Fits float16.
# What each quantile's loss counts for. The median is a fill, and the 5% and 95% are the interval.
QUANTILE_WEIGHTS = np.array([1.0, 2.0, 1.0, 1.0, 3.0, 1.0, 1.0, 2.0, 1.0], np.float32) / 5
SQUARED_WEIGHT = 0.35
SHRINK = 0.03  # The price of leaving the blend.
BLUR, DROPOUT = 0.25, 0.1


class StackerTargets(NamedTuple):
    """For each cell, less the blend and in scales."""

    truth: Array
    floor: Array
    ceiling: Array
    weight: Array  # Of the absolute error; 0 where the truth is not known.
    root_weight: Array  # The root of the squared error's.


class PackedSeries(NamedTuple):
    """Float16 `(..., step, channel, field)`, which halves what a long training has to hold."""

    features: Array
    experts: dict[str, Array]  # An opinion's features, then its offset and its log weight.
    targets: Array
    position: Array  # (..., step), within the step's series.


def targets_for(
    scored: HeldOutBatch, inputs: StackerInputs, bounds: Bounds, slope: Array = 1.0
) -> StackerTargets:
    """`slope` turns a standard unit into the data's own, up to a factor for each channel.

    An error counts for its size over the root of the size that was expected. So large errors
    matter most, as they do to a user, and yet quiet stretches are learned too.
    """
    known = scored.weight > 0
    truth, floor, ceiling = (
        np.clip((values - inputs.blend) / inputs.scale, -LARGEST, LARGEST)
        for values in (scored.truth, *bounds)
    )
    truth, size = truth * known, np.sqrt(inputs.scale * slope) * known
    cells = np.maximum(known.sum(axis=(0, 2), keepdims=True), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=(0, 2), keepdims=True) / cells + 1e-12

    weight = size / mean(size * (np.abs(truth) + 0.05))
    root_weight = size**1.5 / np.sqrt(mean(size**3 * (truth**2 + 0.02)))
    return StackerTargets(truth, floor, ceiling, np.minimum(weight, 8), np.minimum(root_weight, 4))


def _laid_out(fields: Sequence[np.ndarray]) -> np.ndarray:
    """From `(series, channel, time)` fields to `(step, channel, field)`."""
    stacked = np.clip(np.array(fields, np.float32), -LARGEST, LARGEST).astype(np.float16)
    return np.ascontiguousarray(stacked.transpose(1, 3, 2, 0)).reshape(-1, *stacked.shape[2::-2])


def pack(inputs: StackerInputs, targets: StackerTargets, names: Sequence[str]) -> PackedSeries:
    count, _, length = inputs.blend.shape
    some = next(iter(inputs.experts.values()))
    silent = ExpertInputs(0 * some.features, 0 * some.offset, 0 * some.offset + SILENT)
    experts = {name: inputs.experts.get(name, silent) for name in names}
    return PackedSeries(
        _laid_out(inputs.features),
        {name: _laid_out([*one.features, *one[1:]]) for name, one in experts.items()},
        _laid_out(targets),
        np.tile(np.arange(length, dtype=np.int32), count),
    )


def concatenate(tapes: Sequence[PackedSeries]) -> PackedSeries:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *tapes)


def scored_steps(tape: PackedSeries) -> np.ndarray:
    return np.flatnonzero(tape.targets[..., StackerTargets._fields.index("weight")].any(axis=1))


def crops(tape: PackedSeries, starts: np.ndarray, width: int) -> PackedSeries:
    steps = starts[:, None] + np.arange(width)
    return jax.tree.map(lambda part: part[steps], tape)


def _fields(cells: Array) -> Array:
    return cells.astype(jnp.float32).transpose(3, 0, 2, 1)


def predicted(params: stacker.Params, batch: PackedSeries) -> Array:
    experts = {name: _fields(cells) for name, cells in batch.experts.items()}
    experts = {name: ExpertInputs(one[:-2], one[-2], one[-1]) for name, one in experts.items()}
    return stacker.outputs(params, _fields(batch.features), experts, batch.position)


def error(found: Array, targets: Array) -> Array:
    """The quantiles' pinball loss, plus the squared error of their mean."""
    truth, floor, ceiling, weight, root_weight = _fields(targets)
    leaving_the_blend = weight * found[quantiles.MEDIAN] ** 2
    # A reading on a bound says only that the value lay at it or beyond.
    found = jnp.where(truth <= floor + 1e-3 * jnp.abs(floor), jnp.maximum(found, truth), found)
    found = jnp.where(truth >= ceiling - 1e-3 * jnp.abs(ceiling), jnp.minimum(found, truth), found)
    levels, miss = quantiles.LEVELS[:, None, None, None], truth - found
    pinball = jnp.tensordot(QUANTILE_WEIGHTS, jnp.maximum(levels * miss, (levels - 1) * miss), 1)
    mean = jnp.tensordot(quantiles.MEAN_WEIGHTS, jnp.clip(found, floor, ceiling), 1)
    # Beyond a few usual errors it is linear, or each step would chase one spike.
    squared = 2 * optax.huber_loss(root_weight * (mean - truth), delta=3.0)
    return 5 * jnp.mean(weight * pinball + SQUARED_WEIGHT * squared + SHRINK * leaving_the_blend)


def _blurred(key: Array, cells: Array, fields: slice) -> Array:
    """Drops or offsets these fields, alike along a crop, so that they cannot name the case."""
    chosen = np.zeros(cells.shape[-1], bool)
    chosen[fields] = True
    shape = len(cells), 1, *cells.shape[2:]
    draws = jax.random.normal(key, (2, *shape))
    kept = (draws[0] > ndtri(DROPOUT)) / (1 - DROPOUT)
    return jnp.where(chosen & (cells != 0), cells * kept + BLUR * draws[1], cells)


@jax.numpy_rank_promotion("allow")
def loss(params: stacker.Params, batch: PackedSeries, key: Array) -> Array:
    first, *keys = jax.random.split(key, 1 + len(batch.experts))
    experts = {
        name: _blurred(key, cells, slice(EXACT_IN_OPINION, -2))
        for key, (name, cells) in zip(keys, batch.experts.items(), strict=True)
    }
    blurred = batch._replace(
        features=_blurred(first, batch.features, slice(EXACT, None)), experts=experts
    )
    return error(predicted(params, blurred), batch.targets)
