"""Each channel as a non-linear function of the channels most related to it, and of the cycles.

    z = [cos(uW + b), u] beta + r

u holds those channels' values, slopes and recent means, and the cycles' phases. The features are
random (Rahimi and Recht 2007), and W is drawn anew along the directions in which the last fit
varied (Radhakrishnan et al. 2024). beta is a ridge fit to changes rather than levels, since slow
drifts are left to r, which the `spectrum` expert carries across the gap.
"""

from typing import Any

import numpy as np

from tsjax.imputers.default.backend import Array, for_each, in_chunks, namespace
from tsjax.imputers.default.experts import spectrum
from tsjax.imputers.default.window import Estimate, Window, shifted, straight_line

RELATED = 8
FEATURES = 256
MEMORY = 0.85  # The share of r that is taken to last from one step to the next.
ROWS = 6000  # For each channel, and fewer if there are very many.
LEAST_ROWS = 48
LINEAR_WEIGHT = 3.0  # The straight terms are penalised less than the waves.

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
    for index, period in enumerate(window.layout.periods):
        turn, following = _waves(window, period)
        phase = (following * (clocks[index, 0] - 1j * clocks[index, 1])).sum(axis=1)[:, None]
        turned = turn * phase / xp.sqrt(phase.real**2 + phase.imag**2 + 1e-12)
        parts += [turned.real, turned.imag]
    if window.layout.aligned_length:
        angle = np.pi * np.arange(length, dtype=np.float32) / length * xp.ones((series, 1), "f")
        parts += [xp.cos(2 * angle) * window.is_aligned, xp.sin(2 * angle) * window.is_aligned]
    return xp.stack(parts) if parts else xp.zeros((0, series, length), np.float32)


def _inputs(views: Array, phases: Array, related: Array) -> Array:
    """`(cell, input)`."""
    xp = namespace(views)
    stacked = xp.concatenate([views[related].reshape(3 * len(related), *views.shape[2:]), phases])
    return stacked.reshape(len(stacked), -1).T


def _features(inputs: Array, weights: Array, offsets: Array) -> Array:
    xp = namespace(inputs)
    return xp.concatenate([xp.cos(inputs @ weights + offsets), LINEAR_WEIGHT * inputs], axis=1)


def _ridge(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """By generalised cross-validation, with a feature counted thrice: rows are not independent."""
    values, vectors = np.linalg.eigh((features.T @ features).astype(float))
    values, along = np.maximum(values, 1e-9), vectors.T @ (features.T @ target)
    penalties = values.mean() * np.logspace(-5, 3, 17)
    kept = values / (values + penalties[:, None])
    left = target @ target - ((2 * kept - kept**2) * along**2 / values).sum(axis=1)
    freedom = np.maximum(1 - 3 * kept.sum(axis=1) / len(target), 0.01)
    best = penalties[np.argmin(np.maximum(left, 1e-6 * (target @ target)) / freedom**2)]
    return (vectors @ (along / (values + best))).astype(np.float32)


def _fit_channel(
    rng: np.random.Generator, inputs: np.ndarray, target: np.ndarray, doubt: np.ndarray, size: int
) -> Params:
    """Each array is `(2, row, ...)`: a step and the one before. `doubt` is the inputs' variance."""
    rows, width = inputs.shape[1:]
    related = doubt.shape[-1]
    flat, changes = inputs.reshape(-1, width), target[0] - MEMORY * target[1]
    directions, trust = np.eye(width) / np.sqrt(width), np.ones(rows, np.float32)
    for count in (size // 2, size // 2, size):
        spread = np.exp(0.5 * rng.normal(size=count))
        weights = (directions @ rng.normal(size=(width, count)) * spread).astype(np.float32)
        offsets = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
        now, before = _features(flat, weights, offsets).reshape(2, rows, -1)
        features = (now - MEMORY * before) * trust[:, None]
        beta = _ridge(features, changes * trust)

        sample = flat[: min(rows, 1500)]
        slopes = (-np.sin(sample @ weights + offsets) * beta[:count]) @ weights.T
        slopes += LINEAR_WEIGHT * beta[count:]
        sensitivity = (slopes**2).mean(axis=0)[: 3 * related].reshape(related, 3).sum(axis=1)
        noise = np.mean((changes * trust - features @ beta) ** 2) + 1e-9
        trust = np.sqrt(noise / (noise + (doubt @ sensitivity).max(axis=0))).astype(np.float32)
        values, vectors = np.linalg.eigh((slopes.T @ slopes).astype(float))
        directions = vectors * np.maximum(values, 0) ** 0.4
        directions /= np.sqrt((sample @ directions).var(axis=0).sum()) + 1e-9
    return {"weights": weights, "offsets": offsets, "beta": beta, "sensitivity": sensitivity}


def _regressed(params: Params, window: Window) -> Array:
    xp, (series, _, length) = namespace(window.values), window.values.shape
    views = _views(window.values) * xp.asarray(params["gains"])[..., None, None]
    phases = _phases(params["clocks"], window)

    def for_channel(related: Array, weights: Array, offsets: Array, beta: Array) -> Array:
        def on_cells(inputs: Array) -> Array:
            return _features(inputs, weights, offsets) @ beta

        return in_chunks(on_cells, 1024, _inputs(views, phases, related)).reshape(series, length)

    by_channel = (xp.asarray(params[name]) for name in ("related", "weights", "offsets", "beta"))
    return for_each(for_channel, *by_channel).swapaxes(0, 1)


def _remainder(window: Window, regressed: Array) -> Window:
    left = (window.values - regressed) * window.observed
    return window._replace(values=left + straight_line(left, window.reach) * ~window.observed)


def fit(rng: np.random.Generator, train: Window) -> Params | None:
    channels = train.values.shape[1]
    usable = train.observed & shifted(train.observed, 1)
    fullest = int(usable.sum(axis=(0, 2)).max())
    if (channels < 2 and not train.layout.periods) or fullest < LEAST_ROWS:
        return None
    economy = min(1.0, np.sqrt(12 / channels))
    size = int(np.clip(fullest // 6, 16, FEATURES * economy))
    views = _views(train.values)
    gains = (np.array([1, 0.3, 0.3]) / (views.std(axis=(2, 3)) + 1e-3)).astype(np.float32)
    views *= gains[..., None, None]
    clocks = np.zeros((len(train.layout.periods), 2, channels), np.float32)
    for clock, period in zip(clocks, train.layout.periods, strict=True):
        following = _waves(train, period)[1]
        leading = np.linalg.svd(following, full_matrices=False)[2][0]
        clock[:] = leading.real, leading.imag
    phases = _phases(clocks, train)
    related = related_channels(train, RELATED)

    fits = []
    doubts = train.variance.swapaxes(0, 1).reshape(channels, -1)
    for channel, others in enumerate(related):
        rows = rng.permutation(np.flatnonzero(usable[:, channel]))[: int(ROWS * economy)]
        cells = np.stack([rows, rows - 1]) if len(rows) else np.zeros((2, 1), int)
        inputs = _inputs(views, phases, others)[cells]
        target = train.values[:, channel].ravel()[cells]
        fits.append(_fit_channel(rng, inputs, target, doubts[others].T[cells], size))
    params = {name: np.stack([one[name] for one in fits]) for name in fits[0]}
    params |= {"related": related, "gains": gains, "clocks": clocks}
    return params | {
        "remainder": spectrum.fit_alone(rng, _remainder(train, _regressed(params, train)))
    }


def predict(params: Params, window: Window) -> Estimate:
    regressed = _regressed(params, window)
    left = spectrum.predict(params["remainder"], _remainder(window, regressed))
    doubts = window.variance[:, params["related"]] * params["sensitivity"][..., None]
    return Estimate(regressed + left.mean, left.variance + doubts.sum(axis=2))
