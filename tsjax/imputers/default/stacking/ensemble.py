"""Fitting and running the experts, in order. Some leave their estimate in the gaps for the next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tsjax._arrays import namespace
from tsjax.imputers.default.config import ModelStructure
from tsjax.imputers.default.experts import Expert
from tsjax.imputers.default.preprocessing.pipeline import Prepared
from tsjax.imputers.default.window import Estimate, Window, with_estimate


class FittedExperts(NamedTuple):
    """The result of fitting, by expert. One that cannot serve the data is absent."""

    params: dict[str, Any]
    # The estimates of the training window that were computed on the way, for later experts.
    estimates: dict[str, Estimate]


def fit(
    rng: np.random.Generator,
    structure: ModelStructure,
    train: Window,
    start: Mapping[str, Any] | None = None,
) -> FittedExperts:
    """Returns the experts fitted to `train`. Those that can refit start from `start`."""
    fitted = FittedExperts(params={}, estimates={})
    for position, (name, expert) in enumerate(structure.experts, start=1):
        own_rng = np.random.default_rng([rng.integers(1 << 31)])
        if expert.refit and start and name in start:
            params = expert.refit(own_rng, start[name], train)
        else:
            params = expert.fit(own_rng, train)
        if params is None:
            continue
        fitted.params[name] = params
        is_needed = expert.updates_guess and position < len(structure.experts)
        if is_needed and (estimate := _predict_one(expert, params, train)):
            fitted.estimates[name] = estimate
            train = with_estimate(train, estimate)
    return fitted


def predict(
    structure: ModelStructure,
    params: Mapping[str, Any],
    prepared: Prepared,
    cached: Mapping[str, Estimate] = frozendict(),
) -> tuple[Window, dict[str, Estimate]]:
    """Returns the window and each expert's estimate of it, both with the baseline added back.

    `cached` holds any estimates of this very window that `fit` has computed already.
    """
    window = prepared.window
    baseline = prepared.baseline
    estimates = {}
    for name, expert in structure.experts:
        if name not in params:
            continue
        estimate = cached.get(name) or _predict_one(expert, params[name], window)
        if estimate is None:
            continue
        estimates[name] = Estimate(
            mean=estimate.mean + baseline.mean,
            variance=estimate.variance + baseline.variance * (estimate.variance > 0),
        )
        if expert.updates_guess:
            window = with_estimate(window, estimate)
    return window._replace(values=window.values + baseline.mean), estimates


def _predict_one(expert: Expert, params: Any, window: Window) -> Estimate | None:
    """Returns the expert's estimate as float32 in the window's shape, or None if it has none."""
    answer = expert.predict(params, window)
    if answer is None:
        return None
    xp = namespace(window.values)
    shape = window.values.shape
    return Estimate(*(xp.broadcast_to(xp.asarray(part, np.float32), shape) for part in answer))
