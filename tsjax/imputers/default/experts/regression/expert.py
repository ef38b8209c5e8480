"""The `regression` expert: each channel as a non-linear function of related channels and cycles.

    z = h * f(u) + r

The inputs u are the related channels' values, slopes and recent rises, and the cycles' phases. The
function f is in random_features.py, and the filter h in band_gains.py. The `spectrum` expert
carries the residual r across the gap.

Beside each channel's parameters of f, there are:

    related     `(channel, related)`: the channels that are its inputs.
    gains       `(channel, input kind)`: factors that scale those inputs.
    clocks      `(period, 2, channel)`: complex weights that read each cycle's phase off the data.
    response    `(channel, band)`: h.
    remainder   The parameters of `spectrum` for r.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from jaxtyping import Bool, Complex, Float, Int

from tsjax._arrays import Array, for_each, namespace
from tsjax._system.threads import run_all
from tsjax.imputers.default.experts.common import Params
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.window import Estimate, Window, interpolate, shifted

from . import band_gains, random_features
from .random_features import TrainingRows
from .settings import SETTINGS

_INPUT_KINDS = len(SETTINGS.input_scales)


def fit(
    rng: np.random.Generator, train: Window, *, max_features: int = SETTINGS.features
) -> Params | None:
    """Returns the parameters, or None if there are too few rows or nothing to regress on.

    `max_features` bounds the random features. The `anomalies` expert asks for fewer.
    """
    rows = int(_usable_cells(train).sum(axis=(0, 2)).max())
    if rows < SETTINGS.min_rows:
        return None
    if train.values.shape[1] == 1 and (
        not train.time_axis.periods or rows < SETTINGS.min_rows_alone
    ):
        return None
    features = int(np.clip(rows // 6, 16, max_features * _effort(train)))
    stds = _channel_inputs(train.values).std(axis=(2, 3)) + 1e-3
    params = {
        "gains": (np.array(SETTINGS.input_scales) / stds).astype(np.float32),
        "clocks": _fit_phase_weights(train),
        "related": _related_channels(train),
    }
    fits = _fit_each_channel(
        rng, params, train, lambda rng, _, rows: random_features.fit(rng, rows, features=features)
    )
    params |= {name: np.stack([one[name] for one in fits]) for name in fits[0]}
    regressed = _evaluate(params, train)
    values, observed = train.values.swapaxes(0, 1), train.observed.swapaxes(0, 1)
    params["response"] = for_each(band_gains.fit, values, observed, regressed)
    residuals = _residuals(train, _filtered(params, regressed))
    return params | {"remainder": spectral.fit_independent(rng, residuals)}


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Returns the same parameters, with only the coefficients beta of f fitted again."""

    def refit_channel(_: np.random.Generator, channel: int, rows: TrainingRows) -> np.ndarray:
        own = {name: params[name][channel] for name in random_features.PARAMETERS}
        return random_features.refit(rows, own)

    return params | {"beta": np.stack(_fit_each_channel(rng, params, train, refit_channel))}


def predict(params: Params, window: Window) -> Estimate:
    """Returns h * f(u) plus the estimate of r. Inputs that are guesses add to the variance."""
    channels, related = params["related"].shape
    regressed = _filtered(params, _evaluate(params, window))
    residual = spectral.predict(params["remainder"], _residuals(window, regressed))
    sensitivity = params["sensitivity"][:, : _INPUT_KINDS * related]
    to_related = sensitivity.reshape(channels, related, _INPUT_KINDS).sum(axis=2, keepdims=True)
    from_guesses = (window.variance[:, params["related"]] * to_related).sum(axis=2)
    return Estimate(regressed + residual.mean, residual.variance + from_guesses)


def _related_channels(train: Window) -> Int[np.ndarray, "channel related"]:
    """Returns for each channel the others whose changes are most related to its own.

    They are ranked mostly by partial correlation, and a little by plain correlation.
    """
    changes = train.values[..., 1:] - SETTINGS.residual_correlation * train.values[..., :-1]
    flat = changes.swapaxes(0, 1).reshape(changes.shape[1], -1)
    flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9)
    correlation = (flat @ flat.T).astype(float)
    precision = np.linalg.inv(correlation + 0.05 * np.eye(len(flat)))
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    strength = np.abs(partial) + 0.3 * np.abs(correlation)
    np.fill_diagonal(strength, -np.inf)
    count = min(SETTINGS.related_channels, len(flat) - 1)
    return np.argsort(-strength, axis=1)[:, :count].astype(np.int32)


def _channel_inputs(
    values: Float[Array, "series channel time"],
) -> Float[Array, "channel kind series time"]:
    """Returns each channel's value, its centred slope, and its rise above its recent mean."""
    xp = namespace(values)
    change = xp.concatenate([0 * values[..., :1], xp.diff(values)], axis=-1)
    rise = change
    for hop in (1, 2, 4, 8):  # This sums the last 16 changes, with weights that decay by 0.8.
        rise = rise + 0.8**hop * shifted(rise, hop)
    return xp.stack([values, change + shifted(change, -1), rise]).transpose(2, 0, 1, 3)


def _fourier_at(
    window: Window, period: float
) -> tuple[Complex[np.ndarray, " time"], Complex[Array, "series channel"]]:
    """Returns exp(2 pi i t / period), and each channel's Fourier coefficient at that period."""
    wave = np.exp(2j * np.pi * np.arange(window.values.shape[-1]) / period).astype(np.complex64)
    centred = window.values - window.values.mean(axis=-1, keepdims=True)
    return wave, (centred * wave.conj()).mean(axis=-1)


def _fit_phase_weights(train: Window) -> Float[np.ndarray, "period 2 channel"]:
    """Returns the first principal component of the channels' coefficients at each period."""
    periods = train.time_axis.periods
    weights = np.zeros((len(periods), 2, train.values.shape[1]), np.float32)
    for index, period in enumerate(periods):
        _, coefficients = _fourier_at(train, period)
        component = np.linalg.svd(coefficients, full_matrices=False).Vh[0]
        weights[index] = component.real, component.imag
    return weights


def _phase_inputs(
    weights: Float[Array, "period 2 channel"], window: Window
) -> Float[Array, "phase series time"]:
    """Returns the cosine and sine of each cycle's phase, and of the time in aligned series.

    The phases are read off the data, so they need no dates.
    """
    xp = namespace(window.values)
    series, _, length = window.values.shape
    inputs = []
    for index, period in enumerate(window.time_axis.periods):
        wave, coefficients = _fourier_at(window, period)
        start = (coefficients * (weights[index, 0] - 1j * weights[index, 1])).sum(axis=1)[:, None]
        phase = wave * start / xp.sqrt(start.real**2 + start.imag**2 + 1e-12)
        inputs += [phase.real, phase.imag]
    if window.time_axis.aligned_length:
        angle = 2 * (np.pi * np.arange(length, dtype=np.float32) / length)
        angle = angle * xp.ones((series, 1), np.float32)
        inputs += [xp.cos(angle) * window.is_aligned, xp.sin(angle) * window.is_aligned]
    return xp.stack(inputs) if inputs else xp.zeros((0, series, length), np.float32)


def _all_inputs(
    params: Params, window: Window
) -> tuple[Float[Array, "channel kind cell"], Float[Array, "phase cell"]]:
    """Returns every channel's scaled inputs, and the phases, with the series end to end."""
    xp = namespace(window.values)
    series, channels, length = window.values.shape
    of_channels = _channel_inputs(window.values).reshape(channels, _INPUT_KINDS, -1)
    phases = _phase_inputs(params["clocks"], window)
    scaled = of_channels * xp.asarray(params["gains"])[..., None]
    return scaled, phases.reshape(len(phases), series * length)


def _select_inputs(
    of_channels: Float[Array, "channel kind cell"],
    phases: Float[Array, "phase cell"],
    related: Int[Array, " related"],
) -> Float[Array, "cell input"]:
    """Returns u for one channel: the inputs of its `related` channels, and then the phases."""
    of_related = of_channels[related].reshape(_INPUT_KINDS * len(related), of_channels.shape[-1])
    return namespace(of_channels).concatenate([of_related, phases]).T


def _evaluate(params: Params, window: Window) -> Float[Array, "channel series time"]:
    """Returns f(u)."""
    xp = namespace(window.values)
    series, _, length = window.values.shape
    of_channels, phases = _all_inputs(params, window)

    def for_channel(related: Array, weights: Array, offsets: Array, beta: Array) -> Array:
        inputs = _select_inputs(of_channels, phases, related)
        return random_features.evaluate(inputs, weights, offsets, beta).reshape(series, length)

    by_channel = (xp.asarray(params[name]) for name in ("related", "weights", "offsets", "beta"))
    return for_each(for_channel, *by_channel)


def _filtered(
    params: Params, regressed: Float[Array, "channel series time"]
) -> Float[Array, "series channel time"]:
    """Returns h * f(u), given f(u)."""
    gains = namespace(regressed).asarray(params["response"])
    return for_each(band_gains.apply, gains, regressed).swapaxes(0, 1)


def _residuals(window: Window, regressed: Float[Array, "series channel time"]) -> Window:
    """Returns a window of r, with straight lines in the gaps."""
    residuals = (window.values - regressed) * window.observed
    lines = interpolate(residuals, window.distances)
    return window._replace(values=residuals + lines * ~window.observed)


def _usable_cells(train: Window) -> Bool[np.ndarray, "series channel time"]:
    """Returns the readings that directly follow another, and so give a change to fit."""
    return train.observed & shifted(train.observed, 1)


def _effort(train: Window) -> float:
    """Returns the share of the usual rows and features that each channel gets."""
    return min(1.0, np.sqrt(SETTINGS.full_effort_channels / train.values.shape[1]))


def _sample_cells(
    rng: np.random.Generator, usable: Bool[np.ndarray, "series time"], count: int
) -> tuple[Int[np.ndarray, " row"], Bool[np.ndarray, " row"]]:
    """Returns about `count` usable cells and the cells before them, and which are the former."""
    chosen = np.flatnonzero(usable)
    run = SETTINGS.run_length
    kept_runs = rng.permutation(len(chosen) // run + 1) < count / run
    chosen = chosen[np.repeat(kept_runs, run)[: len(chosen)]]
    cells = np.union1d([0, 1], np.append(chosen - 1, chosen))  # Never fewer than two.
    return cells, np.isin(cells, chosen)


def _fit_each_channel(
    rng: np.random.Generator,
    params: Params,
    train: Window,
    fit_channel: Callable[[np.random.Generator, int, TrainingRows], Any],
) -> list[Any]:
    """Returns `fit_channel(rng, channel, rows)` for a sample of each channel's rows."""
    of_channels, phases = _all_inputs(params, train)
    channels = len(of_channels)
    usable = _usable_cells(train)
    variance = train.variance.swapaxes(0, 1).reshape(channels, -1)
    count = int(SETTINGS.max_rows * _effort(train))

    def for_channel(channel: int, rng: np.random.Generator) -> Any:
        related = params["related"][channel]
        cells, is_usable = _sample_cells(rng, usable[:, channel], count)
        inputs = _select_inputs(of_channels, phases, related)[cells]
        input_variance = np.zeros_like(inputs)
        of_related = variance[related][:, cells].T.repeat(_INPUT_KINDS, axis=1)
        input_variance[:, : of_related.shape[1]] = of_related
        rows = TrainingRows(
            inputs=inputs,
            target=train.values[:, channel].ravel()[cells],
            input_variance=input_variance,
            is_usable=is_usable,
        )
        return fit_channel(rng, channel, rows)

    jobs = [functools.partial(for_channel, *each) for each in enumerate(rng.spawn(channels))]
    return run_all(jobs, of_channels[0].size * _INPUT_KINDS)
