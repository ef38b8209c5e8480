"""Fits a stationary Gaussian process to series with gaps, and conditions it on their readings.

The cross-spectrum at frequency f is D(f) R(f) D(f), where the diagonal D^2 holds each channel's
power spectrum and R is their coherence. The `coherence` expert fits both, and the `spectrum` expert
takes R to be the identity. The fit is by stochastic EM: draw the gaps from the current process,
then fit the process to the completed series (Guinness, 2019, "Spectral density estimation for
random fields via periodic embeddings").

The parameters are:

    profile             The mean of aligned series, which is subtracted first.
    curves              The power spectra: see power_spectrum.py.
    unaligned curves    For aligned series: the spectra with the profile's shape left in. They
                        serve series of another length, from which it cannot be subtracted.
    inverse coherence   For the `coherence` expert: see coherence.py.
    adaptation          Where it helps: see adaptation.py.
"""

import collections
import functools

import numpy as np
lazy from jaxtyping import Float

from tsjax._arrays import Array, in_chunks, namespace, padded, rfft
from tsjax.imputers.default.experts.common import Params, fit_mean_profile
from tsjax.imputers.default.window import Estimate, Window

from . import adaptation, circulant, coherence, power_spectrum
from .circulant import CircleMask, Circles, Fourier
from .process import Process
from .settings import SETTINGS

_CACHE_CELLS = 2**16  # The adaptation's work on so many cells fits a core's cache.


def fit_independent(rng: np.random.Generator, train: Window) -> Params:
    """Returns the parameters of the `spectrum` expert, which treats each channel alone."""
    return _fit(rng, train, joint=False)


def fit_joint(rng: np.random.Generator, train: Window) -> Params | None:
    """Returns the parameters of the `coherence` expert, or None for a single channel."""
    series, channels, _ = train.values.shape
    if channels < 2:
        return None
    params = _fit(rng, train, joint=True)
    if series >= SETTINGS.adaptation_min_series and channels <= SETTINGS.adaptation_max_channels:
        return adaptation.choose(rng, params, train, predict)
    return params


def refit(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Returns a new profile and coherence. The spectra are too smooth to memorise a reading."""
    params = params | {"profile": fit_mean_profile(train)}
    if "inverse coherence" not in params:
        return params
    train = _enough_series(train, joint=True)
    values, hidden = _embed(train, params["profile"], joint=True)
    size = values.shape[-1]
    for _ in range(_em_rounds(train) - 2):  # It starts close to the answer.
        values = _draw_gaps(rng, _process(params, train), values, hidden, train)
        whitened = _whiten(rfft(values), params["curves"], size, train.time_axis.periods)
        params["inverse coherence"] = coherence.fit(whitened, size=size, copies=1)
    if "adaptation" in params:
        root = coherence.hermitian_root(params["inverse coherence"])
        params["adaptation"] = params["adaptation"] | {"root": root}
    return params


def predict(params: Params, window: Window) -> Estimate:
    """Returns each cell's conditional mean given the other readings, and about its variance."""
    length = window.values.shape[-1]
    process = _process(params, window)
    profile = params["profile"]
    if not window.is_aligned:  # Series of another length share only the profile's level.
        profile = profile.mean(axis=-1, keepdims=True)
    start, hidden = _embed(window, profile, joint=process.is_joint)
    filled = process.condition(start, hidden, length=length, steps=SETTINGS.solver_steps)
    variance = _error_variance(process, window)
    # On a reading, Qx times the variance is the reading less its leave-one-out mean.
    scores = process.precision()(filled)[..., :length] * window.observed
    if "adaptation" in params and length <= SETTINGS.adaptation_max_length:
        refill = functools.partial(adaptation.refill, process, params["adaptation"], length=length)
        filled = in_chunks(refill, _CACHE_CELLS // start[0].size, filled, hidden)
    return Estimate(profile + filled[..., :length] - scores * variance, variance)


def simulate_errors(
    rng: np.random.Generator, params: Params, window: Window
) -> Float[np.ndarray, "series channel time"]:
    """Returns one draw of the errors of `predict` in the gaps, as the process sees them."""
    length = window.values.shape[-1]
    process = _process(params, window)
    hidden = ~padded(window.observed, process.size, fill=False)
    noise = process.precision_noise(rng, hidden.shape)
    errors = process.condition(0 * noise, hidden, noise, length=length, steps=SETTINGS.solver_steps)
    return errors[..., :length]


def _fit(rng: np.random.Generator, train: Window, *, joint: bool) -> Params:
    """Returns the parameters that stochastic EM finds, without an adaptation."""
    profile = fit_mean_profile(train)
    train = _enough_series(train, joint=joint)
    values, hidden = _embed(train, profile, joint=joint)
    size = values.shape[-1]
    periods = train.time_axis.periods
    series_observed = (~hidden).mean(axis=(0, 2)) * len(values)
    spectra = power_spectrum.WhittleFit(size=size, periods=periods, sample_sizes=series_observed)
    copies = int(np.clip(SETTINGS.cells_for_copies // values.size, 1, SETTINGS.max_copies))
    values = np.repeat(values, copies, axis=0)
    hidden = np.repeat(hidden, copies, axis=0)
    # EM takes shorter steps the more is hidden, so they are lengthened.
    over_relaxation = 1 + (1 - train.observed.mean(axis=(0, 2))[:, None, None]) ** 2
    rounds = _em_rounds(train)

    fourier = rfft(values)
    curves = spectra.fit(fourier)
    params = {"profile": profile, "curves": curves}
    whitened = collections.deque[np.ndarray](maxlen=min(rounds - 1, SETTINGS.pooled_em_rounds))
    if joint:
        whitened.append(_whiten(fourier, curves, size, periods))
    for _ in range(rounds):
        if joint:
            params["inverse coherence"] = coherence.fit(whitened[-1], size=size, copies=copies)
        values = _draw_gaps(rng, _process(params, train), values, hidden, train)
        fourier = rfft(values)
        step = spectra.improve(curves, fourier) - curves
        params["curves"] = curves = (curves + over_relaxation * step).astype(np.float32)
        if joint:
            whitened.append(_whiten(fourier, curves, size, periods))

    if joint:
        pooled = np.concatenate(list(whitened))
        draws = copies * len(whitened)
        params["inverse coherence"] = coherence.fit(pooled, size=size, copies=draws)
    if train.is_aligned:
        shape = (profile - profile.mean(axis=-1, keepdims=True))[None]
        on_circle = circulant.initial_guess(shape, np.ones(shape.shape, bool), size, periods)
        params["unaligned curves"] = spectra.fit(rfft(values + on_circle))
    return params


def _process(params: Params, window: Window) -> Process:
    """Returns the fitted process on the circle that suits the window's length."""
    xp = namespace(window.values)
    periods = window.time_axis.periods
    size = circulant.circle_size(window.values.shape[-1], periods)
    lacks_profile = window.time_axis.aligned_length and not window.is_aligned
    curves = params["unaligned curves" if lacks_profile else "curves"]
    inverse = params.get("inverse coherence")
    return Process(
        size=size,
        spectrum=power_spectrum.evaluate(xp.asarray(curves), size, periods),
        inverse_coherence=None if inverse is None else xp.asarray(inverse),
    )


def _embed(
    window: Window, profile: Float[Array, "channel time"], *, joint: bool
) -> tuple[Circles, CircleMask]:
    """Returns the centred series on a circle with a guess in the gaps, and the hidden cells."""
    xp = namespace(window.values)
    periods = window.time_axis.periods
    size = circulant.circle_size(window.values.shape[-1], periods)
    # The joint process runs after the independent one, whose guess is a good start, so it is kept.
    kept = xp.ones_like(window.observed) if joint else window.observed
    start = circulant.initial_guess(window.values - profile, kept, size, periods)
    return start, ~padded(window.observed, size, fill=False)


def _error_variance(process: Process, window: Window) -> Float[Array, "series channel time"]:
    """Returns about the variance of each cell, given the other readings.

    In a joint process it lies, on a log scale, between that with all other channels observed and
    that with none.
    """
    alone = circulant.error_variance(process.spectrum, process.size, window.distances)
    if not process.is_joint:
        return alone
    helped = circulant.error_variance(process.residual_spectrum, process.size, window.distances)
    lost = coherence.share_of_help_lost(process.inverse_coherence, ~window.observed)
    return helped * (alone / helped) ** lost


def _em_rounds(train: Window) -> int:
    """Returns how many rounds of EM to run: more if much is hidden, or if the data is small."""
    hidden_share = 1 - train.observed.mean()
    cheapness = np.clip(np.sqrt(1e6 / train.values.size), 1, 3)
    return SETTINGS.min_em_rounds + int(3 * cheapness * hidden_share**2 / (1.15 - hidden_share))


def _enough_series(train: Window, *, joint: bool) -> Window:
    """Returns the first series, as many as the fit can gain from."""
    _, channels, length = train.values.shape
    steps = SETTINGS.enough_cells // channels if joint else SETTINGS.enough_steps
    return train.take(slice(max(steps // length, SETTINGS.min_series)))


def _draw_gaps(
    rng: np.random.Generator,
    process: Process,
    values: Circles,
    hidden: CircleMask,
    train: Window,
) -> Circles:
    """Returns `values` with the hidden cells drawn from the process, given the other cells."""
    noise = process.precision_noise(rng, values.shape)
    length = train.values.shape[-1]
    drawn = process.condition(values, hidden, noise, length=length, steps=SETTINGS.em_solver_steps)
    return drawn * hidden + values * ~hidden


def _whiten(
    fourier: Fourier,
    curves: power_spectrum.Curves,
    size: int,
    periods: tuple[float, ...],
) -> Fourier:
    """Returns the Fourier coefficients divided by their standard deviations."""
    return fourier / np.sqrt(power_spectrum.evaluate(curves, size, periods) * size)
