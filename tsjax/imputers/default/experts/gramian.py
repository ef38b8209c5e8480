"""The `gramian` expert: a Gaussian over a whole series, with the Gram matrix as its covariance.

It needs aligned series, and treats each channel alone. The Gram matrix of a few series has low
rank, so it is regularised. The series are whitened by an autoregression A, and then

    covariance = A^-1 (sum over k of w_k C_k) A^-T

where the components C_k are tapered and averaged forms of the whitened series' Gram matrix. The
weights w maximise the likelihood of held-out series. Whitening comes first because tapering a
smooth series' covariance would swamp its faint high frequencies.

With Q the inverse of the covariance, the hidden cells H given the observed cells O have the mean
-Q_HH^-1 Q_HO z_O and the covariance Q_HH^-1. For smooth series these matrices span more orders of
magnitude than float32 holds, so the host works in float64.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, for_each, in_chunks, invert, namespace
from tsjax.imputers.default.experts.common import (
    Params,
    fit_mean_profile,
    select,
    whitening_matrix,
)
from tsjax.imputers.default.window import Estimate, Window


@dataclasses.dataclass(frozen=True)
class GramianSettings:
    """Lengths and widths are in steps."""

    min_length: int = 3
    max_length: int = 512  # A fit costs the cube of the length.
    max_series: int = 2000
    max_channels: int = 16  # Among more, a fit to each one alone only dilutes the blend.

    taper_widths: tuple[int, int, int] = (32, 8, 2)  # Wide, medium and narrow Gaussians in the lag.
    max_shift: int = 3  # One component averages over the shifts in time up to this.

    initial_weight: float = 0.1
    weight_updates: int = 14
    max_update_factor: float = 10  # No update multiplies or divides a weight by more.
    folds: int = 5
    enough_fold_series: int = 400  # With n series, only 1 + this // n of the folds are used.
    max_length_for_all_folds: int = 160  # For longer series each update uses one fold, in turn.

    # Stochastic EM has one round for each of these that the share of hidden cells exceeds.
    em_thresholds: tuple[float, ...] = (0.01, 0.15, 0.4)
    em_weight_updates: int = 4


SETTINGS = GramianSettings()
_COMPONENTS = 11  # As many as `_Components.of` returns.
_CACHE_CELLS = 2**18  # Matrices with so many entries in all fit a core's cache.


def fit(rng: np.random.Generator, train: Window) -> Params | None:
    """Returns the mean "profile", and each channel's "precision" Q and component "weights" w."""
    _, channels, length = train.values.shape
    length_suits = SETTINGS.min_length <= length <= SETTINGS.max_length
    if not (train.is_aligned and length_suits and channels <= SETTINGS.max_channels):
        return None
    weights = np.full((channels, _COMPONENTS), SETTINGS.initial_weight)
    return _fit(rng, train, weights, updates=SETTINGS.weight_updates)


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Returns a new fit with the same weights, which were chosen on held-out series anyway."""
    return _fit(rng, train, params["weights"], updates=0)


def predict(params: Params, window: Window) -> Estimate | None:
    """Returns each cell's distribution given the other readings of its channel."""
    if not window.is_aligned:
        return None
    precision = namespace(window.values).asarray(params["precision"])
    centred = (window.values - params["profile"]).swapaxes(0, 1)
    hidden = ~window.observed.swapaxes(0, 1)
    moments = for_each(_condition_in_chunks, precision, centred, hidden)
    mean, variance = moments.transpose(2, 1, 0, 3).astype(np.float32)
    return Estimate(params["profile"] + mean, variance)


def _fit(
    rng: np.random.Generator,
    train: Window,
    initial_weights: Float[np.ndarray, "channel component"],
    *,
    updates: int,
) -> Params:
    """Returns the parameters after so many `updates` of the weights."""
    profile = fit_mean_profile(train)
    train = train.take(slice(SETTINGS.max_series))
    centred = (train.values - profile).astype(float)
    fits = []
    for channel, weights in enumerate(initial_weights):
        series = centred[:, channel]
        hidden = ~train.observed[:, channel]
        # The guess in the gaps is too smooth to pass for data, so draw the gaps (stochastic EM).
        for _ in range(np.searchsorted(SETTINGS.em_thresholds, hidden.mean())):
            precision, _ = _fit_channel(series, weights, min(updates, SETTINGS.em_weight_updates))
            noise = rng.standard_normal(series.shape)
            series = _condition_in_chunks(precision, series, hidden, noise)[:, 0]
        fits.append(_fit_channel(series, weights, updates))
    precisions, fitted_weights = map(np.array, zip(*fits, strict=True))
    return {"profile": profile, "precision": precisions, "weights": fitted_weights}


class _Components:
    """Makes the components C_k for series of one length."""

    def __init__(self, length: int) -> None:
        time = np.arange(length)
        self._lag = np.abs(np.subtract.outer(time, time))
        self._tapers = [
            np.exp(-0.5 * (time / width) ** 2)[self._lag] for width in SETTINGS.taper_widths
        ]

    def of(
        self, whitened: Float[np.ndarray, "series time"]
    ) -> Float[np.ndarray, "component time time"]:
        """Returns the Gram matrix and its means over small shifts and all shifts, with tapers."""
        length = whitened.shape[1]
        shifts = 2 * SETTINGS.max_shift + 1
        gram = whitened.T @ whitened / len(whitened)
        padded = np.pad(gram, SETTINGS.max_shift)
        local = sum(padded[at : at + length, at : at + length] for at in range(shifts)) / shifts
        autocovariance = np.bincount(self._lag.ravel(), gram.ravel()) / length
        autocovariance[1:] /= 2  # These lags lie on both sides of the diagonal.
        stationary = autocovariance[self._lag]
        identity = np.eye(length)
        wide, medium, narrow = self._tapers
        return np.array(
            [
                *(gram, gram * wide, gram * medium, gram * narrow),
                *(local, local * medium, local * identity),
                *(stationary, stationary * wide, stationary * narrow),
                identity,
            ],
            np.float32,
        )


class _Fold(NamedTuple):
    """One fold of the cross-validation that chooses the weights."""

    components: np.ndarray  # (component, time, time), from the other folds' series.
    held_out: np.ndarray  # (series, time), less the mean of the other folds' series.


def _fit_channel(
    centred: Float[np.ndarray, "series time"],
    weights: Float[np.ndarray, " component"],
    updates: int,
) -> tuple[Float[np.ndarray, "time time"], Float[np.ndarray, " component"]]:
    """Returns one channel's precision matrix, and its weights after so many `updates`."""
    count, length = centred.shape
    whitening = whitening_matrix(centred.T @ centred / count)
    whitened = centred @ whitening.T
    components = _Components(length)

    fold_count = min(SETTINGS.folds, count)
    fold_of_series = np.arange(count) % fold_count
    folds = []
    for fold in range(min(fold_count, updates, 1 + SETTINGS.enough_fold_series // count)):
        others = whitened[fold_of_series != fold]
        held_out = whitened[fold_of_series == fold]
        mean = others.mean(axis=0) if len(others) > 1 else 0
        folds.append(_Fold(components.of(others - mean), held_out - mean))

    for update in range(updates):
        if length <= SETTINGS.max_length_for_all_folds:
            weights = _update_weights(weights, folds, step=1)
        else:  # One fold's gradient is noisy, so the later steps are shorter.
            step = 1 if update < updates / 2 else 0.5
            weights = _update_weights(weights, [folds[update % len(folds)]], step=step)
    covariance = _weighted_sum(weights, components.of(whitened))
    return whitening.T @ np.linalg.solve(covariance, whitening), weights


def _update_weights(
    weights: Float[np.ndarray, " component"], folds: list[_Fold], *, step: float
) -> Float[np.ndarray, " component"]:
    """Returns the weights after one multiplicative step up the held-out likelihood.

    With P the precision and S the held-out covariance, the gradient in w_k is proportional to
    tr(P S P C_k) - tr(P C_k). Multiplying w_k by the ratio of the two terms keeps it positive.
    """
    terms = np.zeros((2, len(weights)))
    for components, held_out in folds:
        precision = np.linalg.inv(_weighted_sum(weights, components))
        scores = held_out @ precision
        matrices = np.array([scores.T @ scores / len(scores), precision], np.float32)
        terms += matrices.reshape(2, -1) @ components.reshape(len(components), -1).T
    limit = SETTINGS.max_update_factor
    ratio = np.clip(terms[0] / (terms[1] + 1e-30), 1 / limit, limit)
    return np.maximum(weights * ratio**step, 1e-9)


def _weighted_sum(
    weights: Float[np.ndarray, " component"], components: Float[np.ndarray, "component time time"]
) -> Float[np.ndarray, "time time"]:
    """Returns the sum of w_k C_k, with jitter on the diagonal."""
    jitter = 1e-4 * np.eye(components.shape[-1])
    return np.tensordot(weights.astype(np.float32), components, 1) + jitter


def _condition_in_chunks(precision: Array, values: Array, *rest: Array) -> Array:
    """Returns `_condition(precision, values, *rest)`, computed a few series at a time."""
    size = _CACHE_CELLS // values.shape[-1] ** 2 + 1
    return in_chunks(functools.partial(_condition, precision), size, values, *rest)


def _condition(
    precision: Float[Array, "time time"],
    values: Float[Array, "series time"],
    hidden: Bool[Array, "series time"],
    noise: Float[Array, "series time"] | None = None,
) -> Float[Array, "series 2 time"]:
    """Returns the mean and the variance of each cell, given the other readings.

    With standard normal `noise`, it returns a draw in place of the mean, and keeps the readings.
    """
    xp = namespace(values)
    diagonal = namespace(precision).diagonal(precision)
    gaps = select(hidden, bound=values.shape[-1])
    cells = gaps.cells
    is_used = gaps.is_used
    slots = gaps.cells.shape[1]
    both_used = is_used[:, :, None] & is_used[:, None, :]
    among_hidden = precision[cells[:, :, None], cells[:, None, :]] * both_used
    jitter = 4 * xp.finfo(precision.dtype).eps * diagonal[cells]
    # A spare slot gets a 1 on the diagonal, so that the matrix has an inverse.
    covariance = invert(among_hidden + xp.eye(slots) * (~is_used + jitter)[:, None, :])

    # z'Qz / 2 is quadratic, so one Newton step from the guess reaches its minimum.
    gradient = gaps.gather(values @ precision) * is_used
    change = -(covariance @ gradient[..., None])[..., 0]
    if noise is not None:
        change += (xp.linalg.cholesky(covariance) @ noise[:, :slots, None])[..., 0]
    mean = values + gaps.scatter(change) * hidden
    gap_variance = xp.abs(gaps.scatter(xp.einsum("stt->st", covariance)))

    # A reading's leave-one-out precision is the Schur complement Q_tt - Q_tH Q_HH^-1 Q_Ht.
    cross = precision[cells] * is_used[..., None]
    reading_precision = diagonal - ((covariance @ cross) * cross).sum(axis=1)
    reading_precision = xp.maximum(reading_precision, 1e-4 * diagonal)
    if noise is None:
        mean = mean - mean @ precision / reading_precision * ~hidden
    return xp.stack([mean, xp.where(hidden, gap_variance, 1 / reading_precision)], axis=1)
