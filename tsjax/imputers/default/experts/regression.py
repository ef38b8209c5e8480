"""Each channel as a non-linear function of the channels most related to it, and of the cycles.

    z = h * f(u) + r

u holds those channels' values, slopes and recent means, and the cycles' phases. f is in
random_features.py, and the filter h in response.py. The `spectrum` expert carries r across the gap.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tsjax._arrays import Array, for_each, namespace
from tsjax._system.threads import run_all
from tsjax.imputers.default.experts import random_features, response, spectrum
from tsjax.imputers.default.experts.random_features import MEMORY
from tsjax.imputers.default.window import Estimate, Window, interpolate, shifted

RELATED, VIEWS = 8, 3
FEATURES = 256
ROWS = 6000  # For each channel, and fewer if there are very many.
LEAST_ROWS = 48
LEAST_ROWS_ALONE = 1000  # With fewer, a fit to the phases alone only adds noise to `spectrum`'s.
RUN = 8  # Rows are drawn in runs, since a change needs the step before it too.

Params = dict[str, Any]


def related_channels(train: Window, count: int) -> np.ndarray:
    """For each channel, the others that add most to a linear fit of its changes."""
    changes = train.values[..., 1:] - MEMORY * train.values[..., :-1]
    flat = changes.swapaxes(0, 1).reshape(changes.shape[1], -1)
    flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9)
    correlation = (flat @ flat.T).astype(float)
    precision = np.linalg.inv(correlation + 0.05 * np.eye(len(flat)))
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    strength = np.abs(partial) + 0.3 * np.abs(correlation) - 9 * np.eye(len(flat))
    return np.argsort(-strength, axis=1)[:, : min(count, len(flat) - 1)].astype(np.int32)


def _views(values: Array) -> Array:
    """`(channel, view, series, time)`: the value, its slope, and its lead over its recent mean."""
    xp = namespace(values)
    change = xp.concatenate([0 * values[..., :1], xp.diff(values)], axis=-1)
    lead = change
    for hop in (1, 2, 4, 8):
        lead = lead + 0.8**hop * shifted(lead, hop)
    return xp.stack([values, change + shifted(change, -1), lead]).transpose(2, 0, 1, 3)


def _waves(window: Window, period: float) -> tuple[Array, Array]:
    """One turn for each cycle, and how strongly and in what phase each channel follows it."""
    turn = np.exp(2j * np.pi * np.arange(window.values.shape[-1]) / period).astype(np.complex64)
    centred = window.values - window.values.mean(axis=-1, keepdims=True)
    return turn, (centred * turn.conj()).mean(axis=-1)


def _phases(clocks: Array, window: Window) -> Array:
    """`(input, series, time)` cosines and sines. They are read off the data, so need no dates."""
    xp, (series, _, length) = namespace(window.values), window.values.shape
    parts = []
    for index, period in enumerate(window.time_axis.periods):
        turn, following = _waves(window, period)
        phase = (following * (clocks[index, 0] - 1j * clocks[index, 1])).sum(axis=1)[:, None]
        turned = turn * phase / xp.sqrt(phase.real**2 + phase.imag**2 + 1e-12)
        parts += [turned.real, turned.imag]
    if window.time_axis.aligned_length:
        angle = np.pi * np.arange(length, dtype=np.float32) / length * xp.ones((series, 1), "f")
        parts += [xp.cos(2 * angle) * window.is_aligned, xp.sin(2 * angle) * window.is_aligned]
    return xp.stack(parts) if parts else xp.zeros((0, series, length), np.float32)


def _inputs(views: Array, phases: Array, related: Array) -> Array:
    """`(cell, input)`."""
    own = views[related].reshape(VIEWS * len(related), views.shape[-1])
    return namespace(views).concatenate([own, phases]).T


def _views_and_phases(params: Params, window: Window) -> tuple[Array, Array]:
    """`(channel, view, cell)` and `(input, cell)`."""
    xp, (series, channels, length) = namespace(window.values), window.values.shape
    views, phases = _views(window.values), _phases(params["clocks"], window)
    views = views.reshape(channels, VIEWS, -1) * xp.asarray(params["gains"])[..., None]
    return views, phases.reshape(len(phases), series * length)


def _regressed(params: Params, window: Window) -> Array:
    """f(u), as `(channel, series, time)`."""
    xp, (series, _, length) = namespace(window.values), window.values.shape
    views, phases = _views_and_phases(params, window)

    def for_channel(related: Array, *function: Array) -> Array:
        inputs = _inputs(views, phases, related)
        return random_features.evaluate(inputs, *function).reshape(series, length)

    by_channel = (xp.asarray(params[name]) for name in ("related", "weights", "offsets", "beta"))
    return for_each(for_channel, *by_channel)


def _filtered(params: Params, regressed: Array) -> Array:
    gains = namespace(regressed).asarray(params["response"])
    return for_each(response.apply, gains, regressed).swapaxes(0, 1)


def _remainder(window: Window, regressed: Array) -> Window:
    left = (window.values - regressed) * window.observed
    return window._replace(values=left + interpolate(left, window.distances) * ~window.observed)


def _clocks(train: Window) -> np.ndarray:
    """`(period, 2, channel)`: the complex weights with which the channels tell each phase."""
    clocks = np.zeros((len(train.time_axis.periods), 2, train.values.shape[1]), np.float32)
    for clock, period in zip(clocks, train.time_axis.periods, strict=True):
        leading = np.linalg.svd(_waves(train, period)[1], full_matrices=False)[2][0]
        clock[:] = leading.real, leading.imag
    return clocks


def _sample(rng: np.random.Generator, usable: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """About `most` usable cells and the ones before them, in order, and which are the former."""
    chosen = np.flatnonzero(usable)
    runs = rng.permutation(len(chosen) // RUN + 1) < most / RUN
    chosen = chosen[np.repeat(runs, RUN)[: len(chosen)]]
    cells = np.union1d([0, 1], np.append(chosen - 1, chosen))
    return cells, np.isin(cells, chosen)


def _usable(train: Window) -> np.ndarray:
    return train.observed & shifted(train.observed, 1)


def _economy(train: Window) -> float:
    return min(1.0, np.sqrt(12 / train.values.shape[1]))


def _for_each_channel(
    rng: np.random.Generator, params: Params, train: Window, learn: Callable[..., Any]
) -> list[Any]:
    """`learn(rng, channel, rows)`."""
    views, phases = _views_and_phases(params, train)
    usable, variance = _usable(train), train.variance.swapaxes(0, 1).reshape(len(views), -1)
    most = int(ROWS * _economy(train))

    def for_channel(channel: int, rng: np.random.Generator) -> Any:
        others, (cells, counted) = (
            params["related"][channel],
            _sample(rng, usable[:, channel], most),
        )
        inputs = _inputs(views, phases, others)[cells]
        doubts = np.zeros_like(inputs)
        doubts[:, : VIEWS * len(others)] = variance[others][:, cells].T.repeat(VIEWS, axis=1)
        target = train.values[:, channel].ravel()[cells]
        return learn(rng, channel, random_features.Rows(inputs, target, doubts, counted))

    jobs = [functools.partial(for_channel, *each) for each in enumerate(rng.spawn(len(views)))]
    return run_all(jobs, views[0].size * VIEWS)


def fit(rng: np.random.Generator, train: Window, features: int = FEATURES) -> Params | None:
    fullest = int(_usable(train).sum(axis=(0, 2)).max())
    if fullest < LEAST_ROWS:
        return None
    if train.values.shape[1] == 1 and (not train.time_axis.periods or fullest < LEAST_ROWS_ALONE):
        return None
    size = int(np.clip(fullest // 6, 16, features * _economy(train)))
    spreads = _views(train.values).std(axis=(2, 3)) + 1e-3
    params = {
        "gains": (np.array([1, 0.3, 0.3]) / spreads).astype(np.float32),
        "clocks": _clocks(train),
        "related": related_channels(train, RELATED),
    }
    fits = _for_each_channel(
        rng, params, train, lambda rng, _, rows: random_features.fit(rng, rows, size)
    )
    params |= {name: np.stack([one[name] for one in fits]) for name in fits[0]}
    regressed = _regressed(params, train)
    values, observed = train.values.swapaxes(0, 1), train.observed.swapaxes(0, 1)
    params["response"] = for_each(response.fit, values, observed, regressed)
    remainder = _remainder(train, _filtered(params, regressed))
    return params | {"remainder": spectrum.fit_alone(rng, remainder)}


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Only beta is fitted again."""

    def beta(_: Any, channel: int, rows: random_features.Rows) -> np.ndarray:
        own = {name: params[name][channel] for name in random_features.NAMES}
        return random_features.refit(rows, own)

    return params | {"beta": np.stack(_for_each_channel(rng, params, train, beta))}


def predict(params: Params, window: Window) -> Estimate:
    channels, related = params["related"].shape
    regressed = _filtered(params, _regressed(params, window))
    left = spectrum.predict(params["remainder"], _remainder(window, regressed))
    by_view = params["sensitivity"][:, : VIEWS * related].reshape(channels, related, VIEWS)
    doubts = window.variance[:, params["related"]] * by_view.sum(axis=2, keepdims=True)
    return Estimate(regressed + left.mean, left.variance + doubts.sum(axis=2))
