"""Two stationary Gaussian processes: one for each channel alone, and one for all together.

The cross-spectrum at frequency f is D(f) R(f) D(f), where D^2 holds each channel's own spectrum
(density.py) and R their coherence (coherence.py). The `spectrum` expert takes R to be the identity.
Both are fitted by stochastic EM: draw the gaps, then refit to the completed series.
"""

import collections
import functools
from typing import Any

import numpy as np

from tsjax.imputers.default.backend import (
    Array,
    in_chunks,
    namespace,
    rfft,
)
from tsjax.imputers.default.cutting import runs
from tsjax.imputers.default.experts import adaptation, circle, coherence, density, profile
from tsjax.imputers.default.experts.process import Process
from tsjax.imputers.default.window import Estimate, Window, with_lines

STEPS = 50  # Of the solver. Smooth series with long gaps use them all.
STEPS_IN_FIT = 20  # Each round of a fit goes on from the last.
ENOUGH_STEPS = 8000  # Of short series, to fit each channel alone. More change nothing.
ENOUGH_CELLS = 2_800_000  # The same for all channels together.

Params = dict[str, Any]


def _process(params: Params, window: Window) -> Process:
    xp, periods = namespace(window.values), window.layout.periods
    size = circle.size_for(window.values.shape[-1], periods)
    has_profile = window.is_aligned or not window.layout.aligned_length
    curves = params["curves" if has_profile else "unaligned curves"]
    spectrum = density.evaluate(xp.asarray(curves), size, periods)
    inverse = params.get("inverse coherence")
    return Process(size, spectrum, None if inverse is None else xp.asarray(inverse))


def _on_circle(window: Window, mean: Array, together: bool) -> tuple[Array, Array]:
    """Where the solver starts, and the cells that it solves for."""
    xp, periods = namespace(window.values), window.layout.periods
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


def _fit(rng: np.random.Generator, train: Window, together: bool) -> Params:
    mean, (_, channels, length) = profile.fit(train), train.values.shape
    enough = ENOUGH_CELLS // channels if together else ENOUGH_STEPS
    train = train.take(slice(max(enough // length, 40)))
    start, hidden = _on_circle(train, mean, together)
    size, periods = start.shape[-1], train.layout.periods
    evidence = (~hidden).mean(axis=(0, 2)) * len(start)
    copies = int(np.clip(12_000 // start.size, 1, 4))  # On little data one draw is too noisy.
    start, hidden = np.repeat(start, copies, axis=0), np.repeat(hidden, copies, axis=0)
    haste = 1 + (1 - train.observed.mean(axis=(0, 2))[:, None]) ** 2
    rounds = _rounds(train)
    whites = collections.deque[np.ndarray](maxlen=min(rounds - 1, 3))

    def periodogram(waves: np.ndarray) -> np.ndarray:
        return (waves.real**2 + waves.imag**2).mean(axis=0) / size + density.FLOOR

    def refitted(curves: np.ndarray, waves: np.ndarray, steps: int) -> Params:
        better = density.improve(curves, periodogram(waves), evidence, size, periods, steps)
        if steps < 10:
            better = (curves + haste[..., None] * (better - curves)).astype(np.float32)
        params = {"profile": mean, "curves": better}
        if together:
            whites.append(waves / np.sqrt(density.evaluate(better, size, periods) * size))
            params["inverse coherence"] = coherence.fit(whites[-1], size, copies)
        return params

    values, waves = start, rfft(start)
    params = refitted(density.start(periodogram(waves), size, periods), waves, 10)
    for _ in range(rounds):
        process = _process(params, train)
        force = process.random_force(rng, values.shape)
        values = process.solve(values, hidden, force, length, STEPS_IN_FIT)
        values = values * hidden + start * ~hidden
        params = refitted(params["curves"], rfft(values), 4)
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


def _best_adapted(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """`params` with whichever adaptation best fills gaps cut into some of the series, or none."""
    count, channels, length = train.values.shape
    width = length if length <= adaptation.LONGEST else adaptation.LONGEST // 4
    tried = max(adaptation.TRIED_CELLS // (channels * width), 8)
    series = np.resize(rng.permutation(count), min(tried, 2 * count * (length // width)))[:, None]
    steps = rng.integers(length - width + 1, size=series.shape) + np.arange(width)
    values, observed = (part[series, :, steps].swapaxes(1, 2) for part in train[:2])
    cut = observed & runs(rng, values.shape, 0.15, width / 8)
    gappy = with_lines(values, observed & ~cut, train.layout)
    root = adaptation.root_of(params["inverse coherence"])
    choices = [params] + [
        params | {"adaptation": {"root": root, "prior waves": np.array(waves, np.float32)}}
        for waves in adaptation.PRIOR_WAVES
    ]
    misses = np.array([(predict(one, gappy).mean - values)[cut] for one in choices])
    # This power lies between the absolute error and the squared one, which users both care for.
    losses = (np.abs(misses) ** 1.5).sum(axis=1)
    return choices[losses.argmin()]


def fit_together(rng: np.random.Generator, train: Window) -> Params | None:
    series, channels, _ = train.values.shape
    if channels < 2:
        return None
    params = _fit(rng, train, together=True)
    if series > 2 and channels <= adaptation.MOST_CHANNELS:
        return _best_adapted(rng, params, train)
    return params


def predict(params: Params, window: Window) -> Estimate:
    length, process = window.values.shape[-1], _process(params, window)
    size, spectrum, inverse_coherence = process
    mean = profile.for_window(params["profile"], window)
    start, hidden = _on_circle(window, mean, together=inverse_coherence is not None)
    solved = process.solve(start, hidden, 0 * start, length, STEPS)
    variance = circle.error_variance(spectrum, size, window.reach)
    if inverse_coherence is not None:
        helped = circle.error_variance(process.own_spectrum, size, window.reach)
        lost = coherence.share_lost(inverse_coherence, ~window.observed)
        variance = helped * (variance / helped) ** lost
    # Qx is 0 on hidden cells. On a reading it is the surprise over its variance.
    surprise = process.times_precision(solved)[..., :length] * window.observed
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
