"""The blend that the stacker starts from.

    weight = exp(favour) / expected error ** 1.5

An expert's expected error (skill.py) changes from cell to cell. Its favour, by channel and class of
gap, is what gave the least squared error on held-out gaps: it allows for experts that err alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax._arrays import Array, namespace, pick
from tsjax.imputers.default.stacking import skill as skills
from tsjax.imputers.default.stacking.ensemble import Evidence
from tsjax.imputers.default.stacking.skill import CLASSES, TINY, HeldOutBatch, Skill

POWER = 1.5
TRUST = 1.5  # What a held-out gap counts for against the priors.
PRIORS = {(1, 2): 1.0, (1,): 0.6, (2,): 1.0, (): 0.4}  # Each term's spread, by the axes it pools.
ROUNDS = 30
MOST_CELLS = 60_000
SILENCED = 200.0


class Weighed(NamedTuple):
    error: Array
    near: Array  # Its loudness.
    wide: Array
    log_weight: Array


def weigh(evidence: Evidence, skill: Skill, classes: Array) -> dict[str, Weighed]:
    xp, weighed = namespace(classes), {}
    for name, estimate in evidence.estimates.items():
        near, wide = skills.loudness(evidence.window, estimate, skill.usual[name])
        ratio, favour = (
            pick(xp.asarray(table[name]), classes) for table in (skill.ratios, skill.favour)
        )
        error = skills.deviation(estimate) * wide * ratio + TINY
        silent = (estimate.variance <= 0).astype(np.float32)
        weighed[name] = Weighed(
            error, near, wide, favour - POWER * xp.log(error) - SILENCED * silent
        )
    return weighed


def log_shares(log_weights: Array) -> Array:
    """Normalised over the first axis."""
    xp, logs = namespace(log_weights), log_weights - log_weights.max(axis=0)
    return logs - xp.log(xp.exp(logs).sum(axis=0))


def _cells(one: HeldOutBatch, skill: Skill) -> np.ndarray:
    """A column for each scored cell: its group, its weight, each expert's error and log weight."""
    one = one.take(np.flatnonzero(one.weight.any(axis=(1, 2))))
    scored, classes = one.weight > 0, skills.gap_classes(one.evidence.window)
    weighed = weigh(one.evidence, skill, classes)
    errors, logs = np.zeros((2, len(skill.favour), scored.sum()), np.float32)
    for row, name in enumerate(skill.favour):
        logs[row] = weighed[name].log_weight[scored] if name in weighed else -2 * SILENCED
        errors[row] = (
            (one.evidence.estimates[name].mean - one.truth)[scored] if name in weighed else 0
        )
    group = np.nonzero(scored)[1] * CLASSES + classes[scored]
    return np.vstack([group, skills.gap_weights(one)[scored], errors, logs], dtype=np.float32)


def fit(trials: Sequence[HeldOutBatch], skill: Skill) -> Skill:
    """A favour sums four terms with Gaussian priors: for all, a class, a channel, and both."""
    parts = [_cells(one, skill) for one in trials if one.weight.any()]
    if not parts or len(skill.favour) < 2:
        return skill
    cells = np.concatenate(parts, axis=1)
    stride = cells.shape[1] // MOST_CELLS + 1
    cells = np.ascontiguousarray(cells[:, ::stride])
    group, weight, (errors, logs) = cells[0].astype(int), cells[1] * stride, np.split(cells[2:], 2)
    experts, groups = len(errors), skill.gaps.size
    places = (np.arange(experts)[:, None] * groups + group).ravel()

    def by_group(values: np.ndarray) -> np.ndarray:
        return np.bincount(places, values.ravel(), experts * groups).reshape(experts, -1, CLASSES)

    squares = weight * (np.exp(log_shares(logs)) * errors).sum(axis=0) ** 2
    usual = (np.bincount(group, squares) + 1e-12) / (np.bincount(group, weight) + 1e-12)
    weight = (TRUST * weight / usual[group]).astype(np.float32)

    terms = [np.zeros_like(by_group(errors).sum(axis=axes, keepdims=True)) for axes in PRIORS]

    def favour() -> np.ndarray:
        return np.asarray(sum(terms), np.float32)

    for _ in range(ROUNDS):
        shares = np.exp(log_shares(logs + favour().reshape(experts, -1)[:, group]))
        error = (shares * errors).sum(axis=0)
        slopes = shares * (errors - error)
        gradient = by_group(weight * error * slopes)
        curvature = by_group(weight * (slopes**2 * experts + np.abs(error * slopes) / 8))
        for term, (axes, spread) in zip(terms, PRIORS.items(), strict=True):
            pull = gradient.sum(axis=axes, keepdims=True) + term / spread**2
            term -= 0.6 * np.clip(
                pull / (curvature.sum(axis=axes, keepdims=True) + spread**-2), -0.5, 0.5
            )
    return skill._replace(favour=dict(zip(skill.favour, favour(), strict=True)))
