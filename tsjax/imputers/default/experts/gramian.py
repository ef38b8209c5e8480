"""For aligned series: condition a Gaussian whose covariance is the series' Gram matrix.

This is the paper's insight, used directly. A raw Gram matrix of few series is of low rank, so it
is whitened by an autoregression A and mixed with tapered and shifted views of itself:

    covariance = inv(A) (sum over k of w_k view_k) inv(A)'

The weights w maximise the likelihood of held-out series. Smooth series make these matrices span
more orders of magnitude than float32 holds, so the host works in float64.
"""

import functools
from typing import Any

import numpy as np

from tsjax._arrays import (
    Array,
    for_each,
    in_chunks,
    inverted,
    largest_count,
    namespace,
)
from tsjax.imputers.default.experts import profile
from tsjax.imputers.default.window import Estimate, Window

LONGEST = 512  # A fit costs the cube of the length.
ORDER = 16
FOLDS = 5
VIEWS = 11  # As many as `_views` gives.
MOST_SERIES = 2000
MOST_CHANNELS = 16  # Each is fitted alone, and among more that only dilutes the blend.

Params = dict[str, Any]


def whitening(gram: np.ndarray) -> np.ndarray:
    """The triangular matrix that turns a series into the innovations of an autoregression.

    Tapering a smooth series' covariance would bury its faint high frequencies. Innovations have a
    flat spectrum, so there it does no such harm.
    """
    length = len(gram)
    size = min(ORDER, length // 2) + 1
    patches = np.arange(length - size + 1)[:, None] + np.arange(size)
    lagged = gram[patches[:, :, None], patches[:, None, :]].mean(axis=0)
    lagged = (lagged + lagged[::-1, ::-1]) / 2 + (1e-7 * lagged[0, 0] + 1e-9) * np.eye(size)
    filters = np.linalg.inv(np.linalg.cholesky(lagged))
    matrix = np.zeros((length, length))
    matrix[:size, :size] = filters
    matrix[patches[:, -1:], patches] = filters[-1]
    return matrix


def _views(innovations: np.ndarray, lag: np.ndarray, tapers: dict[int, np.ndarray]) -> np.ndarray:
    """The Gram matrix itself, and averaged over small shifts and over all, at several reaches."""
    length = innovations.shape[1]
    gram = innovations.T @ innovations / len(innovations)
    padded = np.pad(gram, 3)
    shifted = sum(padded[shift : shift + length, shift : shift + length] for shift in range(7)) / 7
    by_lag = np.bincount(lag.ravel(), gram.ravel()) / length
    by_lag[1:] /= 2
    stationary, alone = by_lag[lag], np.eye(length)
    return np.array(
        [
            *(gram, gram * tapers[32], gram * tapers[8], gram * tapers[2]),
            *(shifted, shifted * tapers[8], shifted * alone),
            *(stationary, stationary * tapers[32], stationary * tapers[2]),
            alone,
        ],
        np.float32,
    )


def _mixed(weights: np.ndarray, views: np.ndarray) -> np.ndarray:
    return np.tensordot(weights.astype(np.float32), views, 1) + 1e-4 * np.eye(views.shape[-1])


def _fit_channel(series: np.ndarray, weights: np.ndarray, rounds: int) -> tuple[np.ndarray, ...]:
    """The precision matrix of centred `(series, time)` values, and the improved `weights`."""
    length = series.shape[1]
    filters = whitening(series.T @ series / len(series))
    innovations = series @ filters.T
    lag = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
    tapers = {width: np.exp(-0.5 * (np.arange(length) / width) ** 2)[lag] for width in (2, 8, 32)}

    fold = np.arange(len(series)) % min(FOLDS, len(series))
    trials = []
    for held in range(min(int(fold.max()) + 1, rounds, 1 + 400 // len(series))):
        rest = innovations[fold != held]
        centre = rest.mean(axis=0) * (len(rest) > 1)
        trials.append((_views(rest - centre, lag, tapers), innovations[fold == held] - centre))
    for done in range(rounds):
        # Multiplying by the ratio of the gradient's two sides climbs, and keeps weights positive.
        up, down = np.zeros((2, len(weights)))
        for views, held_out in trials if length <= 160 else [trials[done % len(trials)]]:
            precision = np.linalg.inv(_mixed(weights, views))
            scores = held_out @ precision
            sides = np.array([scores.T @ scores / len(scores), precision], np.float32)
            more = sides.reshape(2, -1) @ views.reshape(len(views), -1).T
            up, down = up + more[0], down + more[1]
        pace = 0.5 if length > 160 and 2 * done >= rounds else 1
        weights = np.maximum(weights * np.clip(up / (down + 1e-30), 0.1, 10) ** pace, 1e-9)
    mixed = _mixed(weights, _views(innovations, lag, tapers))
    return filters.T @ np.linalg.solve(mixed, filters), weights


def _condition(precision: Array, values: Array, hidden: Array, noise: Array = None) -> Array:
    """The mean and variance of each cell of `(series, time)` values, solving on the hidden alone.

    With standard normal `noise`, the mean becomes a draw.
    """
    xp, length = namespace(values), values.shape[-1]
    size = largest_count(hidden.sum(axis=1), length)
    order = xp.argsort(~hidden, axis=1, stable=True)
    cells, places = order[:, :size], xp.minimum(xp.argsort(order, axis=1), size - 1)
    used = xp.take_along_axis(hidden, cells, axis=1)
    inner = precision[cells[:, :, None], cells[:, None, :]] * (used[:, :, None] & used[:, None, :])
    rounding = 4 * xp.finfo(precision.dtype).eps * xp.diagonal(precision)[cells]
    covariance = inverted(inner + xp.eye(size) * (~used + rounding)[:, None, :])

    pull = xp.take_along_axis(values @ precision, cells, axis=1) * used
    change = -(covariance @ pull[..., None])[..., 0]
    if noise is not None:
        change += (xp.linalg.cholesky(covariance) @ noise[:, :size, None])[..., 0]
    filled = values + xp.take_along_axis(change, places, axis=1) * hidden
    own = xp.take_along_axis(xp.einsum("stt->st", covariance), places, axis=1)
    # A reading's neighbours tell less of it where some of them are hidden.
    ties = precision[cells] * used[..., None]
    weight = xp.diagonal(precision) - ((covariance @ ties) * ties).sum(axis=1)
    weight = xp.maximum(weight, 1e-4 * xp.diagonal(precision))
    mean = filled - filled @ precision / weight * ~hidden * (noise is None)
    return xp.stack([mean, xp.where(hidden, xp.abs(own), 1 / weight)], axis=1)


def _fit(rng: np.random.Generator, train: Window, starts: np.ndarray, rounds: int) -> Params:
    """`starts` has each channel's first weights."""
    mean, train, fits = profile.fit(train), train.take(slice(MOST_SERIES)), []
    centred = (train.values - mean).astype(float).swapaxes(0, 1)
    for series, hidden, start in zip(centred, ~train.observed.swapaxes(0, 1), starts, strict=True):
        # A guess is too smooth to be taken for data, so gaps are drawn: stochastic EM.
        for _ in range(int(np.searchsorted([0.01, 0.15, 0.4], hidden.mean()))):
            precision, _ = _fit_channel(series, start, min(rounds, 4))
            series = _in_batches(precision, series, hidden, rng.standard_normal(series.shape))[:, 0]
        fits.append(_fit_channel(series, start, rounds))
    precisions, weights = map(np.array, zip(*fits, strict=True))
    return {"profile": mean, "precision": precisions, "weights": weights}


def fit(rng: np.random.Generator, train: Window) -> Params | None:
    _, channels, length = train.values.shape
    if not train.is_aligned or not 3 <= length <= LONGEST or channels > MOST_CHANNELS:
        return None
    return _fit(rng, train, np.full((channels, VIEWS), 0.1), rounds=14)


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """The weights stay: they were chosen on held-out series."""
    return _fit(rng, train, params["weights"], rounds=0)


def _in_batches(precision: Array, values: Array, hidden: Array, noise: Array = None) -> Array:
    size = 2**18 // values.shape[-1] ** 2 + 1
    rows = (values, hidden) if noise is None else (values, hidden, noise)
    return in_chunks(functools.partial(_condition, precision), size, *rows)


def predict(params: Params, window: Window) -> Estimate | None:
    if not window.is_aligned:
        return None
    xp = namespace(window.values)
    centred = (window.values - params["profile"]).swapaxes(0, 1)
    precision = xp.asarray(params["precision"])
    both = for_each(_in_batches, precision, centred, ~window.observed.swapaxes(0, 1))
    mean, variance = both.transpose(2, 1, 0, 3).astype(np.float32)
    return Estimate(params["profile"] + mean, variance)
