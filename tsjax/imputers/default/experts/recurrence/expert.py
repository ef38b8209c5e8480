"""Fills a window from the places where something like it has occurred before.

`long recurrence` matches whole aligned series, and `short recurrence` sliding windows. Each channel
is treated alone. The parameters are:

    prior    `(channel, width, width)`: the covariance of an autoregression over one window.
    series   `(channel, series, time)`: the training series.
    bank     The windows of them to search: see candidates.py.

For long series `short recurrence` keeps only the prior, and searches the series that it is filling.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float, Int

from tsjax._arrays import Array, for_each, in_chunks, may_hold, namespace, where_needed
from tsjax.imputers.default.experts.common import Params
from tsjax.imputers.default.window import Estimate, Window

from . import search
from .candidates import Bank, imitate_useful, read_windows, whole_series_bank, window_bank
from .conditioning import condition, fit_prior
from .settings import SETTINGS, Matching

# The work on so many windows, and on the neighbours of so many steps, fits a core's cache.
_SEARCH_WINDOWS = 32
_CONDITION_STEPS = 768


def fit_long(rng: np.random.Generator, train: Window) -> Params | None:
    """Returns the parameters of `long recurrence`, or None unless the series are aligned."""
    length = train.values.shape[-1]
    if not (train.is_aligned and length <= SETTINGS.max_whole_length and _is_worthwhile(train)):
        return None
    stored = _series_to_store(train)
    matching = SETTINGS.whole_series
    count = stored.shape[1]
    bank = whole_series_bank(rng, count=count, length=length, size=SETTINGS.candidates)

    # A pilot search in the first channel shows which variations find matches.
    pilots = rng.choice(count, SETTINGS.pilot_series)
    windows = stored[0][pilots]
    found = search.nearest(
        search.build_index(read_windows(bank, stored[0], length), matching),
        windows,
        weights=np.ones_like(windows),
        excluded=bank["series"] == pilots[:, None],
        matching=matching,
    )
    return {
        "series": stored,
        "bank": imitate_useful(rng, bank, found.ravel(), length=length),
        "prior": np.array([fit_prior(channel) for channel in stored]),
    }


def refit_long(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """Returns the same prior and variations, applied to the series of `train`."""
    stored = _series_to_store(train)
    series = np.resize(rng.permutation(stored.shape[1]), SETTINGS.candidates).astype(np.int32)
    return params | {"series": stored, "bank": params["bank"] | {"series": series}}


def predict_long(params: Params, window: Window) -> Estimate | None:
    """Returns the estimate from similar training series, or None for series of another length."""
    return _predict(params, window, SETTINGS.whole_series) if window.is_aligned else None


def fit_short(rng: np.random.Generator, train: Window) -> Params | None:
    """Returns the parameters of `short recurrence`, or None if the series are too short."""
    length = train.values.shape[-1]
    searches_itself = length >= SETTINGS.self_search_length
    width = SETTINGS.self_search_width if searches_itself else SETTINGS.window_width
    if length < 1.5 * width or not _is_worthwhile(train):
        return None
    stored = _series_to_store(train)
    bank = window_bank(
        rng, count=stored.shape[1], length=length, width=width, size=SETTINGS.candidates
    )
    sample = {name: column[:: SETTINGS.prior_stride] for name, column in bank.items()}
    prior = np.array([fit_prior(read_windows(sample, channel, width)) for channel in stored])
    return {"prior": prior} if searches_itself else {"prior": prior, "series": stored, "bank": bank}


def predict_short(params: Params, window: Window) -> Estimate | None:
    """Returns the estimate from similar windows, or None if the series are too short."""
    width = params["prior"].shape[-1]
    min_length = width if "series" in params else SETTINGS.self_search_min_windows * width
    if window.values.shape[-1] < min_length:
        return None
    return _predict(params, window, SETTINGS.sliding_windows)


def _is_worthwhile(train: Window) -> bool:
    """Returns whether there are enough readings to search, and few enough channels."""
    enough_readings = train.observed.sum(axis=(0, 2)).max() >= SETTINGS.min_readings
    return bool(enough_readings) and train.values.shape[1] <= SETTINGS.max_channels


def _series_to_store(train: Window) -> Float[np.ndarray, "channel series time"]:
    """Returns a copy of the first training series, with the guess in their gaps."""
    count = SETTINGS.max_stored_cells // train.values.shape[-1] + 1
    return train.values[:count].swapaxes(0, 1).copy()


class _Candidates(NamedTuple):
    """The windows to search, and where each was taken from."""

    windows: Array  # (candidate, width)
    series: Array  # (candidate,)
    middle: Array  # (candidate,)


def _predict(params: Params, window: Window, matching: Matching) -> Estimate:
    """Returns the estimate of every channel, from the stored series or else from its own."""
    xp = namespace(window.values)
    prior = xp.asarray(params["prior"])
    by_channel = prior, window.values.swapaxes(0, 1), window.observed.swapaxes(0, 1)
    if "series" in params:
        from_stored = functools.partial(
            _from_stored_series, bank=params["bank"], aligned=window.is_aligned, matching=matching
        )
        moments = for_each(from_stored, xp.asarray(params["series"]), *by_channel)
    else:
        moments = for_each(functools.partial(_from_own_series, matching=matching), *by_channel)
    mean, variance = moments.transpose(2, 1, 0, 3)
    return Estimate(mean, variance)


def _from_stored_series(
    stored: Float[Array, "stored stored_time"],
    prior: Float[Array, "width width"],
    values: Float[Array, "series time"],
    observed: Bool[Array, "series time"],
    *,
    bank: Bank,
    aligned: bool,
    matching: Matching,
) -> Float[Array, "series 2 time"]:
    """Returns one channel's mean and variance, from its neighbours in the training series."""
    candidates = _Candidates(read_windows(bank, stored, len(prior)), bank["series"], bank["middle"])
    duplicates = _find_duplicates(stored, values, observed, exact=aligned)
    return _estimate(candidates, values, observed, duplicates, prior=prior, matching=matching)


def _from_own_series(
    prior: Float[Array, "width width"],
    values: Float[Array, "series time"],
    observed: Bool[Array, "series time"],
    *,
    matching: Matching,
) -> Float[Array, "series 2 time"]:
    """Returns one channel's mean and variance, from neighbours elsewhere in the same series."""
    xp = namespace(values)
    width = len(prior)
    offsets = values.shape[-1] - width + 1
    blocks = math.ceil(min(offsets, SETTINGS.candidates) / SETTINGS.block_size)
    # The search needs the windows in a mixed order. A fixed one keeps `predict` deterministic.
    starts = np.resize(np.random.default_rng(0).permutation(offsets), blocks * SETTINGS.block_size)
    middles = (starts + (width - 1) / 2).astype(np.float32)
    steps = starts[:, None] + np.arange(width)

    def of_one_series(values: Float[Array, " time"], observed: Bool[Array, " time"]) -> Array:
        candidates = _Candidates(windows=values[steps], series=0, middle=middles)
        itself = xp.zeros(1, int)  # Every candidate comes from series 0, which is this one.
        return _estimate(
            candidates, values[None], observed[None], itself, prior=prior, matching=matching
        )[0]

    return for_each(of_one_series, values, observed)


def _find_duplicates(
    stored: Float[Array, "stored stored_time"],
    values: Float[Array, "series time"],
    observed: Bool[Array, "series time"],
    *,
    exact: bool,
) -> Int[Array, " series"]:
    """Returns for each series the index of the stored one with the same readings, or else -1.

    Unless `exact`, it is enough that most readings nearly agree. A table can come back with other
    gaps, and then a slightly different trend has been taken off it.
    """
    xp = namespace(values)
    if stored.shape[-1] != values.shape[-1]:
        return xp.full(len(values), -1)
    observed = observed.astype(np.float32)
    energy = (observed * values**2).sum(axis=1, keepdims=True)
    distance = observed @ (stored**2).T - 2 * (observed * values) @ stored.T + energy
    closest = distance.argmin(axis=1)
    difference = xp.abs(stored[closest] - values) * observed
    is_duplicate = difference.max(axis=1) < 1e-5
    if not exact:
        steps = xp.abs(xp.diff(values)) * observed[:, 1:]
        tolerance = SETTINGS.duplicate_tolerance * steps.mean(axis=1, keepdims=True)
        moves = steps > 0  # Flat stretches agree in any two series, so they do not count.
        agrees = (difference[:, 1:] < tolerance) & moves
        is_duplicate = is_duplicate | (2 * agrees.sum(axis=1) > moves.sum(axis=1))
    return xp.where(is_duplicate, closest, -1)


def _estimate(
    candidates: _Candidates,
    values: Float[Array, "series time"],
    observed: Bool[Array, "series time"],
    duplicates: Int[Array, " series"],
    *,
    prior: Float[Array, "width width"],
    matching: Matching,
) -> Float[Array, "series 2 time"]:
    """Returns one channel's mean and variance, averaged over the sliding windows that have gaps.

    A cell that lies in no such window keeps its value, and has variance 0 to say so. `duplicates`
    tells which of the candidates' series each series is, or -1.
    """
    xp = namespace(values)
    count, length = values.shape
    width = len(prior)
    hop = width // SETTINGS.windows_per_cell
    starts = np.unique(np.minimum(np.arange(0, length, hop), length - width))
    steps = starts[:, None] + np.arange(width)
    index = search.build_index(candidates.windows, matching)

    def from_neighbours(found: Array, windows: Array, known: Array) -> Array:
        return condition(candidates.windows[found], windows, known, prior=prior, matching=matching)

    def on_windows(windows: Array, known: Array, middle: Array, duplicate: Array) -> Array:
        # A window must not find itself, nor the guess that was made for its own gaps.
        excluded = None
        if may_hold(duplicate >= 0):
            overlaps = xp.abs(candidates.middle - middle[:, None]) < width
            excluded = (candidates.series == duplicate[:, None]) & overlaps
        weights = known + np.float32(matching.guess_weight)
        found = search.nearest(
            index, windows, weights=weights, excluded=excluded, matching=matching
        )
        return in_chunks(from_neighbours, _CONDITION_STEPS // width, found, windows, known)

    windows = values[:, steps].reshape(-1, width)
    known = observed[:, steps].reshape(-1, width)
    middles = xp.asarray(np.tile(starts + (width - 1) / 2, count).astype(np.float32))
    has_gaps = ~known.all(axis=1)
    rows = windows, known, middles, xp.repeat(duplicates, len(starts))
    zeros = xp.zeros((len(windows), 2, width), np.float32)
    moments = where_needed(on_windows, _SEARCH_WINDOWS, has_gaps, zeros, *rows)

    # A window's estimate is worst at its edges, and where it has few readings.
    weights = (known.mean(axis=1, keepdims=True) + 1e-3) ** 2 * has_gaps[:, None]
    weights = (weights * (np.hanning(width + 2)[1:-1] + 1e-3)).astype(np.float32)[:, None]
    weighted = xp.concatenate([moments * weights, weights], axis=1)
    sums = _overlap_add(weighted.reshape(count, len(starts), 3, width), starts, length)
    total_weight = sums[:, 2]
    covered = total_weight > 0
    mean, variance = (sums[:, :2] / xp.where(covered, total_weight, 1)[:, None]).swapaxes(0, 1)
    return xp.stack([xp.where(covered, mean, values), xp.where(covered, variance, 0)], axis=1)


def _overlap_add(
    windows: Float[Array, "series window field width"],
    starts: Int[np.ndarray, " window"],
    length: int,
) -> Float[Array, "series field time"]:
    """Returns at each time the sum of the windows that cover it."""
    width = windows.shape[-1]
    time = np.arange(length)
    by_field = windows.swapaxes(1, 2)
    latest = np.searchsorted(starts, time, "right") - 1
    total = 0
    # The last window is moved back to fit, so a cell can lie in one more than is usual.
    for back in range(SETTINGS.windows_per_cell + 1):
        window = latest - back
        offset = time - starts[np.maximum(window, 0)]
        covers = (window >= 0) & (offset < width)
        total = total + by_field[:, :, window * covers, offset * covers] * covers
    return total
