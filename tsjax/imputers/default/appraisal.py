"""What the finished stacker gets wrong of the gaps that were kept from it, and the amends."""

import functools
from collections.abc import Sequence

import numpy as np

from tsjax.imputers.default import calibration, features, quantiles, scaling, skill, stacker
from tsjax.imputers.default.bounds import Bounds
from tsjax.imputers.default.calibration import Errors
from tsjax.imputers.default.model import Learned, Model
from tsjax.imputers.default.posterior import Posterior
from tsjax.imputers.default.skill import Scored
from tsjax.threads import run_all


def _errors(model: Model, learned: Learned, one: Scored, tested: np.ndarray) -> Errors:
    rows = np.flatnonzero(one.weight.any(axis=(1, 2)))
    one, tested = one.take(rows), tested[rows]
    cells = one.weight > 0
    inputs = features.make_inputs(one.evidence, learned.skill, learned.channels)
    raw = stacker.quantiles_of(learned.stackers, inputs, cells)[:, cells]
    truth, channel = one.truth[cells], np.nonzero(cells)[1]

    own = np.array(model.design.taught)[channel]
    scale = scaling.Scaling(*(part[own, 0] for part in model.scaling))
    bounds = Bounds(*(part[own, 0] for part in model.bounds))
    floor, ceiling = (scaling.to_standard(scale, edge) for edge in bounds)
    score = quantiles.normal_score(raw, truth)
    score = calibration.beyond_bounds(score, truth <= floor + 1e-5, truth >= ceiling - 1e-5)

    zeros, no = np.zeros(len(truth)), np.zeros(len(truth), bool)
    posterior = Posterior(zeros, no, no, no, raw, raw, 1, zeros, scale, 1, 0, bounds)
    median = posterior.at(0.0)
    miss = scaling.from_standard(scale, truth.astype(float), truth) - median
    classes, weights = skill.gap_classes(one.evidence.window), skill.gap_weights(one)
    lean = posterior.mean() - median
    return Errors(channel, classes[cells], weights[cells], tested[cells], score, lean, miss)


def calibrated(
    model: Model, learned: Learned, teaching: Sequence[Scored], testing: Sequence[Scored]
) -> Learned:
    """A total needs many cells, so it also has the `teaching` ones if no network learned them."""
    jobs = []
    for taught, tested in zip(teaching, testing, strict=True):
        weight = tested.weight + taught.weight * (len(learned.stackers) < 2)
        if weight.any():
            one = tested._replace(weight=weight)
            jobs.append(functools.partial(_errors, model, learned, one, tested.weight > 0))
    errors = run_all(jobs, testing[0].weight.size)
    channels = len(model.design.taught)
    return learned._replace(
        calibration=calibration.fit(errors, channels), skew=calibration.fit_skew(errors, channels)
    )
