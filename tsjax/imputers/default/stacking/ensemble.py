"""From standardised series to every expert's estimate of them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from tsjax._arrays import Array, namespace
from tsjax.errors import InputError
from tsjax.imputers.default.experts import EXPERTS, Expert
from tsjax.imputers.default.preprocessing import baseline, faults
from tsjax.imputers.default.window import (
    Estimate,
    TimeAxis,
    Window,
    distances_to_readings,
    interpolated_window,
    with_estimate,
)
lazy from tsjax import storage


@dataclasses.dataclass(frozen=True)
class Design:
    """The part of a model that is not arrays. Under `jit` it is static."""

    time_axis: TimeAxis
    experts: tuple[tuple[str, Expert], ...]  # In the order in which they run.
    without: frozenset[str]
    modelled_channels: tuple[int, ...]  # The channels of which training taught something.
    unseen: tuple[int, ...]  # Those of which it had no reading at all.

    def to_tree(self) -> dict[str, Any]:
        own = [name for name, expert in self.experts if EXPERTS.get(name) != expert]
        return storage.fields_of(self) | {"experts": list(dict(self.experts)), "own_experts": own}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], experts: Mapping[str, Expert] | None = None) -> Self:
        own = {name: Expert(*pair) for name, pair in (experts or {}).items()}
        if lacking := [name for name in tree.pop("own_experts") if name not in own]:
            raise InputError(
                f"The model has an expert of your own, and a file holds no code. Pass it again: "
                f"tsjax.load(path, experts={{{lacking[0]!r}: ...}})."
            )
        named = tuple((name, (EXPERTS | own)[name]) for name in tree["experts"])
        return storage.from_fields(cls, tree | {"experts": named})


class Prepared(NamedTuple):
    """Series as the experts get them, and what was taken off to make them so."""

    window: Window
    level: Array  # (series, channel, 1), in the input's precision.
    baseline: baseline.Baseline
    suspect: Array


class Evidence(NamedTuple):
    """What the stacker decides from. Values are as in `Prepared.window`, with the baseline."""

    window: Window
    estimates: dict[str, Estimate]  # A variance of 0 marks a cell that an expert passed over.


class FittedExperts(NamedTuple):
    """By expert."""

    params: dict[str, Any]
    guesses: dict[str, Estimate]  # Of the training window, as far as later experts needed them.


def prepare(design: Design, limits: faults.Limits, values: Array, observed: Array) -> Prepared:
    """Hides the glitches, takes off the baseline, and draws lines through the gaps."""
    xp = namespace(values)
    suspect = xp.zeros_like(observed)
    if "glitches" not in design.without:
        suspect = faults.glitches(limits, values, observed, design.time_axis.periods)
    observed = observed & ~suspect
    level = baseline.odd_level(values, observed)
    values, reach = (values - level) * observed, distances_to_readings(observed)

    base, doubt = xp.zeros_like(values), xp.zeros_like(values)
    if "jumps" not in design.without:
        base, doubt = baseline.steps(limits, values, observed, reach, design.time_axis.periods)
    if "trend" not in design.without and not design.time_axis.aligned_length:
        base = base + baseline.trend(values - base, observed)
    window = interpolated_window(values - base, observed, design.time_axis, reach)
    taken = baseline.Baseline(base.astype(np.float32), doubt.astype(np.float32))
    return Prepared(window, level, taken, suspect)


def _ask(expert: Expert, params: Any, window: Window) -> Estimate | None:
    answer = expert.predict(params, window)
    if answer is None:
        return None
    xp, shape = namespace(window.values), window.values.shape
    return Estimate(*(xp.broadcast_to(xp.asarray(part, np.float32), shape) for part in answer))


def fit_experts(
    rng: np.random.Generator, design: Design, train: Window, start: Mapping[str, Any] | None = None
) -> FittedExperts:
    """Fits each expert that can serve this data. Those that can refit go on from `start`."""
    fitted = FittedExperts({}, {})
    experts, waiting = dict(design.experts), None  # A guess is made only once an expert needs it.
    for name, expert in design.experts:
        if waiting:
            guess = _ask(experts[waiting], fitted.params[waiting], train)
            if guess is not None:
                train, fitted.guesses[waiting] = with_estimate(train, guess), guess
        own_rng = np.random.default_rng([rng.integers(1 << 31)])
        if expert.refit and start and name in start:
            params = expert.refit(own_rng, start[name], train)
        else:
            params = expert.fit(own_rng, train)
        if params is not None:
            fitted.params[name] = params
        waiting = name if expert.updates_guess and params is not None else None
    return fitted


def gather(
    design: Design,
    experts: Mapping[str, Any],
    prepared: Prepared,
    guesses: Mapping[str, Estimate] | None = None,
) -> Evidence:
    """`guesses` has any estimates of this very window that a fit has worked out already."""
    window, (base, doubt), estimates = prepared.window, prepared.baseline, {}
    for name, expert in design.experts:
        if name not in experts:
            continue
        if estimate := (guesses or {}).get(name) or _ask(expert, experts[name], window):
            spoke = estimate.variance > 0
            estimates[name] = Estimate(estimate.mean + base, estimate.variance + doubt * spoke)
            window = with_estimate(window, estimate) if expert.updates_guess else window
    return Evidence(window._replace(values=window.values + base), estimates)
