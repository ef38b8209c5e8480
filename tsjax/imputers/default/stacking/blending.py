"""The blend: the weighted mean of the experts' estimates, which the stacker then corrects.

    weight ∝ exp(log prior weight) / expected error ** 1.5

The expected error (skill.py) changes from cell to cell. The log prior weight, one for each channel
and class of gap, minimises the squared error on held-out gaps. It allows for correlated errors.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.stacking.skill import (
    GAP_CLASSES,
    MIN_ERROR,
    Skill,
    deviation,
    effective_weights,
    gap_classes,
    local_error_scale,
)
from tsjax.imputers.default.window import Cells, Estimate, IntCells, Window

_ABSENCE_PENALTY = 200.0  # Taken off the log weight of an expert that has no estimate of a cell.
_CHANNEL_AXIS = 1
_CLASS_AXIS = 2


@dataclasses.dataclass(frozen=True)
class BlendSettings:
    """The blend's weights, and the damped Newton method that fits their priors."""

    error_power: float = 1.5  # 2 would be best for independent errors, which these are not.
    # A log prior weight sums four terms with Gaussian priors. Each entry gives the axes along which
    # a term is shared, and its prior's deviation.
    terms: tuple[tuple[tuple[int, ...], float], ...] = (
        ((_CHANNEL_AXIS, _CLASS_AXIS), 1.0),
        ((_CHANNEL_AXIS,), 0.6),
        ((_CLASS_AXIS,), 1.0),
        ((), 0.4),
    )
    gap_weight: float = 1.5  # What a held-out gap counts for against those priors.
    enough_cells: int = 60_000  # Beyond this, the fit uses a sample.
    iterations: int = 30
    # The four terms overlap and move at once, so a full step overshoots. With only two distinct
    # experts and one class of gap, even this one can oscillate.
    damping: float = 0.6
    max_step: float = 0.5


SETTINGS = BlendSettings()


class ExpertWeight(NamedTuple):
    """One expert's weight at each cell, and what it was computed from."""

    log_weight: Cells  # Not normalised.
    expected_error: Cells
    short_error_scale: Cells  # Its errors on nearby readings over its usual ones, in a short window
    long_error_scale: Cells  # and in a long one.


class _BlendCells(NamedTuple):
    """Held-out cells, along the last axis of each field."""

    group: np.ndarray  # channel * GAP_CLASSES + the class of its gap
    weight: np.ndarray
    errors: np.ndarray  # (expert, cell)
    log_weights: np.ndarray  # (expert, cell)


def weigh(
    window: Window, estimates: Mapping[str, Estimate], skill: Skill, classes: IntCells
) -> dict[str, ExpertWeight]:
    """Returns each expert's weight in the blend. `classes` are the window's `gap_classes`."""
    xp = namespace(classes)
    weights = {}
    for name, estimate in estimates.items():
        short, long = local_error_scale(window, estimate, skill.reading_ratio[name])
        gap_ratio = pick(xp.asarray(skill.gap_ratio[name]), classes)
        error = deviation(estimate) * long * gap_ratio + MIN_ERROR
        prior = pick(xp.asarray(skill.log_prior_weight[name]), classes)
        is_absent = (estimate.variance <= 0).astype(np.float32)
        weights[name] = ExpertWeight(
            log_weight=prior - SETTINGS.error_power * xp.log(error) - _ABSENCE_PENALTY * is_absent,
            expected_error=error,
            short_error_scale=short,
            long_error_scale=long,
        )
    return weights


def log_softmax(log_weights: Float[Array, "expert ..."]) -> Float[Array, "expert ..."]:
    """Returns the log weights, normalised over the experts."""
    xp = namespace(log_weights)
    logs = log_weights - log_weights.max(axis=0)
    return logs - xp.log(xp.exp(logs).sum(axis=0))


def fit(batches: Sequence[HeldOutBatch], skill: Skill) -> Skill:
    """Returns `skill` with the log prior weights that minimise the blend's held-out error."""
    names = list(skill.log_prior_weight)
    parts = [_held_out_cells(batch, skill) for batch in batches if batch.weight.any()]
    if not parts or len(names) < 2:
        return skill
    fields = [np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)]
    stride = len(fields[0]) // SETTINGS.enough_cells + 1
    cells = _BlendCells._make(np.ascontiguousarray(field[..., ::stride]) for field in fields)
    cells = _with_relative_weights(cells._replace(weight=cells.weight * stride))
    log_priors = _minimise(cells, (len(names), *skill.gap_counts.shape))
    return skill._replace(log_prior_weight=dict(zip(names, log_priors, strict=True)))


def _held_out_cells(batch: HeldOutBatch, skill: Skill) -> _BlendCells:
    """Returns each expert's error and log weight at the batch's scored cells."""
    batch = batch.scored_series()
    scored = batch.weight > 0
    classes = gap_classes(batch.window)
    weights = weigh(batch.window, batch.estimates, skill, classes)
    errors = np.zeros((len(skill.log_prior_weight), scored.sum()), np.float32)
    log_weights = np.full_like(errors, -2 * _ABSENCE_PENALTY)
    for row, name in enumerate(skill.log_prior_weight):
        if name in weights:
            errors[row] = (batch.estimates[name].mean - batch.truth)[scored]
            log_weights[row] = weights[name].log_weight[scored]
    return _BlendCells(
        group=np.nonzero(scored)[1] * GAP_CLASSES + classes[scored],
        weight=effective_weights(batch)[scored].astype(np.float32),
        errors=errors,
        log_weights=log_weights,
    )


def _with_relative_weights(cells: _BlendCells) -> _BlendCells:
    """Returns the cells with each weight divided by its group's mean squared error."""
    group, weight, errors, log_weights = cells
    squares = weight * (np.exp(log_softmax(log_weights)) * errors).sum(axis=0) ** 2
    mean_square = (np.bincount(group, squares) + 1e-12) / (np.bincount(group, weight) + 1e-12)
    weight = SETTINGS.gap_weight * weight / mean_square[group]
    return cells._replace(weight=weight.astype(np.float32))


def _minimise(
    cells: _BlendCells, shape: tuple[int, ...]
) -> Float[np.ndarray, "expert channel gap_class"]:
    """Returns the most probable log prior weights, by Newton steps with a diagonal Hessian."""
    group, weight, errors, log_weights = cells
    experts = shape[0]
    groups = shape[1] * shape[2]
    bins = (np.arange(experts)[:, None] * groups + group).ravel()

    def sum_by_group(values: Float[np.ndarray, "expert cell"]) -> np.ndarray:
        return np.bincount(bins, values.ravel(), experts * groups).reshape(shape)

    terms = [np.zeros(shape).sum(axis=axes, keepdims=True) for axes, _ in SETTINGS.terms]
    log_priors = np.zeros(shape, np.float32)
    for _ in range(SETTINGS.iterations):
        shares = np.exp(log_softmax(log_weights + log_priors.reshape(experts, -1)[:, group]))
        error = (shares * errors).sum(axis=0)
        slopes = shares * (errors - error)  # How the blend's error changes with each log weight.
        gradient = sum_by_group(weight * error * slopes)
        curvature = sum_by_group(weight * (slopes**2 * experts + np.abs(error * slopes) / 8))
        for term, (axes, prior) in zip(terms, SETTINGS.terms, strict=True):
            own_gradient = gradient.sum(axis=axes, keepdims=True) + term / prior**2
            step = own_gradient / (curvature.sum(axis=axes, keepdims=True) + prior**-2)
            term -= SETTINGS.damping * np.clip(step, -SETTINGS.max_step, SETTINGS.max_step)
        log_priors = np.asarray(sum(terms), np.float32)
    return log_priors
