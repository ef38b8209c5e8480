"""What the finished stackers get wrong of the gaps that were kept from them, and the amends."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsjax._system.threads import run_all
from tsjax.imputers.default import calibration
from tsjax.imputers.default.calibration import Errors
from tsjax.imputers.default.model import Learned, Model
from tsjax.imputers.default.posterior import Units
from tsjax.imputers.default.preprocessing import scaling
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling
from tsjax.imputers.default.stacking import features, quantiles, skill, stacker
from tsjax.imputers.default.stacking.skill import HeldOutBatch

PRIOR_GAPS = 300.0  # What an even split between the stacker and the tuned ones counts for.


class _Cells(NamedTuple):
    """Held-out cells, which are the last axis of each field."""

    found: np.ndarray  # (stacker, score, cell)
    truth: np.ndarray
    channel: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    tested: np.ndarray


def _cells(learned: Learned, one: HeldOutBatch, tested: np.ndarray) -> _Cells:
    rows = np.flatnonzero(one.weight.any(axis=(1, 2)))
    one, tested = one.take(rows), tested[rows]
    cells = one.weight > 0
    inputs = features.make_inputs(one.evidence, learned.skill, learned.channels)
    found = stacker.quantiles_of(learned.stackers, inputs, cells)
    classes, weights = skill.gap_classes(one.evidence.window), skill.gap_weights(one)
    channel = np.nonzero(cells)[1]
    return _Cells(
        found[..., cells], one.truth[cells], channel, classes[cells], weights[cells], tested[cells]
    )


def _shares(cells: _Cells, edges: Sequence[np.ndarray]) -> np.ndarray:
    """Of each stacker. Tuning can overfit, so the tuned ones get what they earn on these cells."""
    tuned = len(cells.found) - 1
    if not tuned:
        return np.ones(1, np.float32)

    def shares(together: float) -> np.ndarray:
        return np.array([1 - together, *[together / tuned] * tuned], np.float32)

    def loss(together: float) -> float:
        miss = cells.truth - np.tensordot(shares(together), cells.found, 1).clip(*edges)
        pinball = (miss * (quantiles.LEVELS[:, None] - (miss < 0))).sum(axis=0)
        by_channel = np.bincount(cells.channel, cells.weight * pinball)
        return float(np.bincount(cells.channel, cells.weight) @ np.log(by_channel + 1e-30))

    best, gaps = min(np.linspace(0, 1, 6).tolist(), key=loss), float(cells.weight.sum())
    return shares((gaps * best + PRIOR_GAPS / 2) / (gaps + PRIOR_GAPS))


def _errors(cells: _Cells, raw: np.ndarray, units: Units, edges: Sequence[np.ndarray]) -> Errors:
    truth, (floor, ceiling) = cells.truth.astype(float), edges
    score = quantiles.normal_score(raw, truth)
    score = calibration.beyond_bounds(score, truth <= floor + 1e-5, truth >= ceiling - 1e-5)
    median, lean = units.median_and_shift(raw)
    miss = scaling.from_standard(units.scaling, truth, truth) - median
    return Errors(cells.channel, cells.kind, cells.weight, cells.tested, score, lean, miss)


def calibrated(
    model: Model, learned: Learned, testing: Sequence[HeldOutBatch], unlearned: Sequence[np.ndarray]
) -> Learned:
    """A total needs many cells, so it also has the `unlearned`: weights of more of each part's."""
    jobs = [
        functools.partial(_cells, learned, one._replace(weight=one.weight + more), one.weight > 0)
        for one, more in zip(testing, unlearned, strict=True)
        if one.weight.any() or more.any()
    ]
    count = max(len(learned.stackers), 1)
    nothing = _Cells._make([np.zeros((count, len(quantiles.SCORES), 0)), *np.zeros((5, 0), int)])
    parts = run_all(jobs, testing[0].weight.size) or [nothing]
    cells = _Cells._make(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))

    own = np.array(model.design.modelled_channels)[cells.channel]
    scale = Scaling(*(part[own, 0] for part in model.scaling))
    units = Units(scale, Bounds(*(part[own, 0] for part in model.bounds)), np.zeros(1), 1, 0)
    edges = [scaling.to_standard(scale, edge) for edge in units.bounds]
    shares, channels = _shares(cells, edges), len(model.design.modelled_channels)
    errors = _errors(cells, np.tensordot(shares, cells.found, 1), units, edges)
    return learned._replace(
        shares=shares,
        calibration=calibration.fit(errors, channels),
        skew=calibration.fit_skew(errors, channels),
    )
