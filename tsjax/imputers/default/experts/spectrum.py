"""Two stationary Gaussian processes: one for each channel alone, and one for all together.

The cross-spectrum at frequency f is D(f) R(f) D(f), where D^2 holds each channel's own spectrum
(density.py) and R their coherence (coherence.py). The `spectrum` expert takes R to be the identity.
Both are fitted by stochastic EM: draw the gaps, then refit to the completed series.
"""

import collections
import functools
from typing import Any

import numpy as np

from tsjax._arrays import Array, in_chunks, namespace, rfft
from tsjax.imputers.default.experts import adaptation, circle, coherence, density, profile
from tsjax.imputers.default.experts.process import Process
from tsjax.imputers.default.window import Estimate, Window

STEPS = 50  # Of the solver. Smooth series with long gaps use them all.
STEPS_IN_FIT = 20  # Each round of a fit goes on from the last.
ENOUGH_STEPS = 8000  # Of short series, to fit each channel alone. More change nothing.
ENOUGH_CELLS = 2_800_000  # The same for all channels together.

Params = dict[str, Any]


def _process(params: Params, window: Window) -> Process:
    xp, periods = namespace(window.values), window.time_axis.periods
    size = circle.size_for(window.values.shape[-1], periods)
    has_profile = window.is_aligned or not window.time_axis.aligned_length
    curves = params["curves" if has_profile else "unaligned curves"]
    spectrum = density.evaluate(xp.asarray(curves), size, periods)
    inverse = params.get("inverse coherence")
    return Process(size, spectrum, None if inverse is None else xp.asarray(inverse))


def _on_circle(window: Window, mean: Array, together: bool) -> tuple[Array, Array]:
    """Where the solver starts, and the cells that it solves for."""
    xp, periods = namespace(window.values), window.time_axis.periods
    size = circle.size_for(window.values.shape[-1], periods)
    # The guess so far is a better start than the mean cycle, once it is more than a line.
    known = xp.ones_like(window.observed) if together else window.observed
    start = circle.first_guess(window.values - mean, known, size, periods)
    return start, ~circle.padded(window.observed, size)


def _rounds(train: Window) -> int:
    """EM slows as more is hidden. Where rounds are cheap it is given more."""
    lacking = 1 - train.observed.mean()
    cheap = np.clip(np.sqrt(1e6 / train.values.size), 1, 3)
    return 3 + int(3 * cheap * lacking**2 / (1.15 - lacking))


def _enough(train: Window, together: bool) -> Window:
    _, channels, length = train.values.shape
    steps = ENOUGH_CELLS // channels if together else ENOUGH_STEPS
    return train.take(slice(max(steps // length, 40)))


def _drawn(
    rng: np.random.Generator, params: Params, train: Window, values: np.ndarray, hidden: np.ndarray
) -> np.ndarray:
    """The circles, with their hidden cells drawn anew."""
    process = _process(params, train)
    force = process.random_force(rng, values.shape)
    drawn = process.solve(values, hidden, force, train.values.shape[-1], STEPS_IN_FIT)
    return drawn * hidden + values * ~hidden


def _whitened(waves: np.ndarray, curves: np.ndarray, size: int, train: Window) -> np.ndarray:
    return waves / np.sqrt(density.evaluate(curves, size, train.time_axis.periods) * size)


def _fit(rng: np.random.Generator, train: Window, together: bool) -> Params:
    mean, train = profile.fit(train), _enough(train, together)
    values, hidden = _on_circle(train, mean, together)
    size, periods = values.shape[-1], train.time_axis.periods
    evidence = (~hidden).mean(axis=(0, 2)) * len(values)
    copies = int(np.clip(12_000 // values.size, 1, 4))  # On little data one draw is too noisy.
    values, hidden = np.repeat(values, copies, axis=0), np.repeat(hidden, copies, axis=0)
    haste = 1 + (1 - train.observed.mean(axis=(0, 2))[:, None, None]) ** 2
    rounds = _rounds(train)
    whites = collections.deque[np.ndarray](maxlen=min(rounds - 1, 3))

    def periodogram(waves: np.ndarray) -> np.ndarray:
        return (waves.real**2 + waves.imag**2).mean(axis=0) / size + density.FLOOR

    waves = rfft(values)
    curves = density.start(periodogram(waves), size, periods)
    curves = density.improve(curves, periodogram(waves), evidence, size, periods, 10)
    params = {"profile": mean, "curves": curves}
    if together:
        whites.append(_whitened(waves, curves, size, train))
    for _ in range(rounds):
        if together:
            params["inverse coherence"] = coherence.fit(whites[-1], size, copies)
        values = _drawn(rng, params, train, values, hidden)
        waves = rfft(values)
        better = density.improve(curves, periodogram(waves), evidence, size, periods, 4)
        params["curves"] = curves = (curves + haste * (better - curves)).astype(np.float32)
        if together:
            whites.append(_whitened(waves, curves, size, train))
    if together:  # Over the last few draws, their own noise cancels.
        pooled = np.concatenate(list(whites))
        params["inverse coherence"] = coherence.fit(pooled, size, copies * len(whites))
    if train.is_aligned:  # In a series of another length the profile is a part of what varies.
        shape = (mean - mean.mean(axis=-1, keepdims=True))[None]
        values = values + circle.first_guess(shape, np.ones(shape.shape, bool), size, periods)
        power = periodogram(rfft(values))
        curves = density.start(power, size, periods)
        params["unaligned curves"] = density.improve(curves, power, evidence, size, periods, 10)
    return params


def fit_alone(rng: np.random.Generator, train: Window) -> Params:
    return _fit(rng, train, together=False)


def fit_together(rng: np.random.Generator, train: Window) -> Params | None:
    series, channels, _ = train.values.shape
    if channels < 2:
        return None
    params = _fit(rng, train, together=True)
    if series > 2 and channels <= adaptation.MOST_CHANNELS:
        return adaptation.best(rng, params, train, predict)
    return params


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """The spectra have few parameters, and stay. The profile and the coherence are fitted again."""
    params = params | {"profile": profile.fit(train)}
    if "inverse coherence" not in params:
        return params
    train = _enough(train, together=True)
    values, hidden = _on_circle(train, params["profile"], together=True)
    size = values.shape[-1]
    for _ in range(_rounds(train) - 2):
        values = _drawn(rng, params, train, values, hidden)
        white = _whitened(rfft(values), params["curves"], size, train)
        params["inverse coherence"] = coherence.fit(white, size, 1)
    if "adaptation" in params:
        root = adaptation.root_of(params["inverse coherence"])
        params["adaptation"] = params["adaptation"] | {"root": root}
    return params


def predict(params: Params, window: Window) -> Estimate:
    length, process = window.values.shape[-1], _process(params, window)
    size, spectrum, inverse_coherence = process
    mean = profile.for_window(params["profile"], window)
    start, hidden = _on_circle(window, mean, together=inverse_coherence is not None)
    solved = process.solve(start, hidden, 0 * start, length, STEPS)
    variance = circle.error_variance(spectrum, size, window.distances)
    if inverse_coherence is not None:
        helped = circle.error_variance(process.own_spectrum, size, window.distances)
        lost = coherence.share_lost(inverse_coherence, ~window.observed)
        variance = helped * (variance / helped) ** lost
    # Qx is 0 on hidden cells. On a reading it is the surprise over its variance.
    surprise = process.precision()(solved)[..., :length] * window.observed
    if "adaptation" in params and length <= adaptation.LONGEST:
        fitted = spectrum, process.gap_spectrum, params["adaptation"]
        refill = functools.partial(adaptation.refill, *fitted, length)
        solved = in_chunks(refill, 2**16 // start[0].size, solved, hidden)
    return Estimate(mean + solved[..., :length] - surprise * variance, variance)


def simulate_errors(rng: np.random.Generator, params: Params, window: Window) -> np.ndarray:
    """One draw of what `predict` gets wrong in the gaps."""
    length, process = window.values.shape[-1], _process(params, window)
    hidden = ~circle.padded(window.observed, process.size)
    force = process.random_force(rng, hidden.shape)
    return process.solve(0 * force, hidden, force, length, STEPS)[..., :length]
