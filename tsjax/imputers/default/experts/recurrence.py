"""Find where a window has occurred before, and condition a Gaussian made from those neighbours.

This is a row of a cross-recurrence plot put to use. At each time the neighbours count by how well
they match nearby. Their covariance, tapered with lag, plus an autoregression's, gives

    mean + covariance[hidden, observed] inv(covariance[observed, observed]) (z - mean)[observed]

`long recurrence` matches whole aligned series, and `short recurrence` sliding windows.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from tsjax._arrays import (
    Array,
    for_each,
    in_chunks,
    may_hold,
    namespace,
    pick,
    smallest,
    solve_positive,
    where_needed,
)
from tsjax.imputers.default.experts import bank as banks
from tsjax.imputers.default.experts import gramian
from tsjax.imputers.default.window import Estimate, Window

CANDIDATES, GROUPS = 12288, 768
STEPS_AT_ONCE = 768  # Of windows to condition. Their neighbours fit a core's cache.
LEAST_READINGS = 300  # In one channel. With fewer there is nothing to find.
MOST_CHANNELS = 4  # Each is searched alone, and with more they tell more of each other.
MOST_SERIES_CELLS = 400_000  # Kept for each channel.
OWN_LENGTH = 1024  # A series this long is searched itself, and not the training data.

Params = dict[str, Any]


class Matching(NamedTuple):
    """How windows are compared. Widths are shares of the window."""

    parts: int  # Each part of the window looks for its own share of the neighbours.
    levelling: float  # How much of a difference in level is forgiven.
    locality: float  # The width over which a neighbour's match is judged.
    sharpness: float  # A neighbour counts as its distance to the minus this.
    taper: float  # The lag at which the neighbours' covariance fades.
    untapered: float  # The share of it that never does.
    prior: float  # The autoregression's size against the neighbours' spread.
    guessed: float  # What a hidden cell's guess counts for in the search.
    neighbours: int


WHOLE = Matching(12, 0.0, 0.07, 1.8, 0.03, 0.02, 1.0, 1e-3, 192)
SLIDING = Matching(3, 0.9, 0.25, 2.0, 0.15, 0.2, 0.3, 0.3, 96)
HOPS = 2
SHORT_WIDTH, OWN_WIDTH = 32, 64


def _bell(offsets: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * (offsets / width) ** 2).astype(np.float32)


def _in_parts(windows: Array, matching: Matching) -> Array:
    """From `(window, time)` to `(part, window, time)`, with zeros where a part is shorter."""
    width = windows.shape[-1]
    edges = np.linspace(0, width, min(matching.parts, width // 8 + 1) + 1).round().astype(int)
    steps = edges[:-1, None] + np.arange(np.diff(edges).max())
    return (windows[:, np.minimum(steps, width - 1)] * (steps < edges[1:, None])).swapaxes(0, 1)


def _terms(candidates: Array, matching: Matching) -> list[Array]:
    """For each block of `GROUPS` candidates, `(part, term, candidate)`: squares, then values."""
    xp, terms = namespace(candidates), []
    for first in range(0, len(candidates), GROUPS):
        parts = _in_parts(candidates[first : first + GROUPS], matching).swapaxes(1, 2)
        terms.append(xp.concatenate([parts**2, parts], axis=1))
    return terms


def nearest(
    terms: list[Array], windows: Array, trust: Array, banned: Array, matching: Matching
) -> Array:
    """For each part of each window, candidates at nearly the least weighted distance.

    A part's distance is its own sum of squares, plus a share of the other parts'. The candidates
    at one place in every block are a group, and the best of each of the best groups is taken. That
    is far quicker than a selection, and a block's distances fit the cache.
    """
    xp, (parts, size, _) = namespace(windows), terms[0].shape
    apart = np.abs(np.subtract.outer(np.arange(parts), np.arange(parts)))
    focus = (0.15**apart + 0.03).astype(np.float32)

    def focused(sums: Array) -> Array:
        return (focus @ sums.reshape(parts, -1)).reshape(sums.shape)

    weight, weighted = _in_parts(trust, matching), _in_parts(trust * windows, matching)
    factors = xp.concatenate([weight, -2 * weighted], axis=2)
    total, level = (focused(part.sum(axis=2, keepdims=True)) for part in (weight, weighted))
    least = xp.full((parts, len(windows), GROUPS), np.inf, np.float32)
    block_of_least = xp.zeros(least.shape, np.uint8)
    for block, own in enumerate(terms):
        distance = focused(factors @ own)
        if matching.levelling:
            offset = focused(weight @ own[:, size // 2 :]) - level
            distance -= offset**2 * (matching.levelling / total)
        if banned is not None:
            distance += np.float32(1e8) * banned[:, block * GROUPS : (block + 1) * GROUPS]
        block_of_least = xp.maximum(block_of_least, (distance < least) * np.uint8(block))
        least = xp.minimum(least, distance)
    groups = smallest(least, matching.neighbours // parts)
    found = pick(block_of_least, groups).astype(int) * GROUPS + groups
    return found.swapaxes(0, 1).reshape(len(windows), -1)


@functools.lru_cache(maxsize=8)
def _kernels(width: int, matching: Matching) -> tuple[np.ndarray, np.ndarray]:
    lag = np.abs(np.subtract.outer(np.arange(width), np.arange(width))) / width
    return np.exp(-lag / matching.locality).astype(np.float32), _bell(lag, matching.taper)


def _compared(
    misses: Array, trust: Array, nearby: np.ndarray, sharpness: float
) -> tuple[Array, Array]:
    """The neighbours' mean miss and its covariance. Each counts, at each time, by its match."""
    xp, trust = namespace(misses), trust[:, None]
    squares = trust * misses**2
    distance = squares @ nearby / (trust @ nearby) + (squares.sum(axis=2, keepdims=True) / 4 + 1e-9)
    logs = xp.log(distance / distance.min(axis=1, keepdims=True))
    weights, roots = xp.exp(-sharpness * logs), xp.exp(-0.75 * logs)
    miss = xp.einsum("wnt,wnt->wt", weights, misses) / weights.sum(axis=1)
    roots = roots * xp.einsum("wnt,wnt->wt", roots, roots)[:, None] ** -0.5
    deviations = (misses - miss[:, None]) * roots
    return miss, deviations.swapaxes(1, 2) @ deviations


def condition(
    prior: Array, matching: Matching, neighbours: Array, windows: Array, observed: Array
) -> Array:
    """`(window, 2, time)`: the mean, and the spread of the `(window, neighbour, time)` matches."""
    xp, width = namespace(windows), windows.shape[-1]
    nearby, taper = _kernels(width, matching)
    seen = observed.astype(np.float32)
    trust = (seen + 1e-3) / (seen + 1e-3).sum(axis=1, keepdims=True)
    misses = neighbours - windows[:, None]
    if matching.levelling:
        misses = misses - matching.levelling * (misses @ trust[..., None])
    miss, covariance = _compared(misses, trust, nearby, matching.sharpness)

    spread = xp.einsum("wtt->wt", covariance)
    overall = ((trust * miss**2).sum(axis=1) + spread.mean(axis=1))[:, None] / 2 + 1e-9
    local = 0.7 * (spread @ taper) / taper.sum(axis=0) + 0.3 * overall
    scale = xp.sqrt(matching.prior * local / xp.diagonal(prior).mean() + 1e-3)
    covariance = covariance * (matching.untapered + taper)
    covariance = covariance + scale[:, :, None] * prior * scale[:, None, :]
    diagonal = 1 - seen + 1e-5 * xp.einsum("wtt->wt", covariance)
    among_seen = covariance * seen[:, :, None] * seen[:, None, :]
    among_seen = among_seen + np.eye(width, dtype=np.float32) * diagonal[:, None, :]
    shift = (covariance @ solve_positive(among_seen, miss * seen)[..., None])[..., 0]
    return xp.stack([windows + miss - shift * (1 - seen), spread + overall / 10], axis=1)


def _autoregression(windows: np.ndarray) -> np.ndarray:
    """The covariance, over a window, of a stationary autoregression fitted to these."""
    centred = (windows - windows.mean()).astype(float)
    root = np.linalg.inv(gramian.whitening(centred.T @ centred / len(centred)))
    return (root @ root.T).astype(np.float32)


def _is_worthwhile(train: Window) -> bool:
    enough = train.observed.sum(axis=(0, 2)).max() >= LEAST_READINGS
    return bool(enough) and train.values.shape[1] <= MOST_CHANNELS


def _kept(train: Window) -> np.ndarray:
    """`(channel, series, time)`."""
    return train.values[: MOST_SERIES_CELLS // train.values.shape[-1] + 1].swapaxes(0, 1).copy()


def fit_long(rng: np.random.Generator, train: Window) -> Params | None:
    length = train.values.shape[-1]
    if not (train.is_aligned and length <= gramian.LONGEST and _is_worthwhile(train)):
        return None
    kept = _kept(train)
    bank = banks.of_whole_series(rng, kept.shape[1], length, CANDIDATES)
    # A pilot search shows which variations find matches.
    pilots = rng.choice(kept.shape[1], 48)
    terms, windows = _terms(banks.read(bank, kept[0], length), WHOLE), kept[0][pilots]
    banned = bank["series"] == pilots[:, None]
    found = nearest(terms, windows, np.ones_like(windows), banned, WHOLE)
    return {
        "series": kept,
        "bank": banks.favour(rng, bank, found.ravel(), length),
        "prior": np.array([_autoregression(channel) for channel in kept]),
    }


def refit_long(rng: np.random.Generator, params: Params, train: Window) -> Params:
    """The same variations, of other series."""
    kept = _kept(train)
    series = np.resize(rng.permutation(kept.shape[1]), CANDIDATES).astype(np.int32)
    return params | {"series": kept, "bank": params["bank"] | {"series": series}}


def fit_short(rng: np.random.Generator, train: Window) -> Params | None:
    length = train.values.shape[-1]
    width = OWN_WIDTH if length >= OWN_LENGTH else SHORT_WIDTH
    if length < 1.5 * width or not _is_worthwhile(train):
        return None
    kept = _kept(train)
    bank = banks.of_windows(rng, kept.shape[1], length, width, CANDIDATES)
    some = {name: part[::6] for name, part in bank.items()}
    priors = np.array([_autoregression(banks.read(some, channel, width)) for channel in kept])
    return {"prior": priors} | ({} if length >= OWN_LENGTH else {"series": kept, "bank": bank})


def _originals(aligned: bool, series: Array, values: Array, observed: Array) -> Array:
    """For each of the `values`, the training series that has the same readings, or else -1."""
    xp = namespace(values)
    if series.shape[-1] != values.shape[-1]:
        return xp.full(len(values), -1)
    seen = observed.astype(np.float32)
    size = (seen * values**2).sum(axis=1, keepdims=True)
    distance = seen @ (series**2).T - 2 * (seen * values) @ series.T + size
    closest = distance.argmin(axis=1)
    apart = xp.abs(series[closest] - values) * seen
    same = apart.max(axis=1) < 1e-5
    if not aligned:  # A table can come back with other gaps, and so with a little other trend.
        steps = xp.abs(xp.diff(values)) * seen[:, 1:]
        alike = apart[:, 1:] < 0.05 * steps.mean(axis=1, keepdims=True)
        same = same | (2 * (alike & (steps > 0)).sum(axis=1) > (steps > 0).sum(axis=1))
    return xp.where(same, closest, -1)


class _Candidates(NamedTuple):
    windows: Array  # (candidate, time)
    series: Array  # Where each was taken from,
    middle: Array  # and at what time.


def _search(candidates: _Candidates, prior: Array, matching: Matching, *cells: Array) -> Array:
    """`(2, series, time)` for one channel's values, readings and originals."""
    values, observed, originals = cells
    xp, (count, length), width = namespace(values), values.shape, len(prior)
    starts = np.unique(np.minimum(np.arange(0, length, width // HOPS), length - width))
    steps = starts[:, None] + np.arange(width)
    terms = _terms(candidates.windows, matching)

    def conditioned(found: Array, windows: Array, seen: Array) -> Array:
        return condition(prior, matching, candidates.windows[found], windows, seen)

    def on_windows(windows: Array, seen: Array, middle: Array, original: Array) -> Array:
        # A window must not find itself, nor the guess that was made for its own gaps.
        banned = None
        if may_hold(original >= 0):
            overlaps = xp.abs(candidates.middle - middle[:, None]) < width
            banned = (candidates.series == original[:, None]) & overlaps
        found = nearest(terms, windows, seen + np.float32(matching.guessed), banned, matching)
        return in_chunks(conditioned, STEPS_AT_ONCE // width, found, windows, seen)

    windows, seen = values[:, steps].reshape(-1, width), observed[:, steps].reshape(-1, width)
    middles = xp.asarray(np.tile(starts + (width - 1) / 2, count).astype(np.float32))
    needed = ~seen.all(axis=1)
    rows = windows, seen, middles, xp.repeat(originals, len(starts))
    nothing = xp.zeros((len(windows), 2, width), np.float32)
    found = where_needed(on_windows, 32, needed, nothing, *rows)

    # A window knows least at its edges, and where it has few readings.
    weight = (seen.mean(axis=1, keepdims=True) + 1e-3) ** 2 * needed[:, None]
    weight = (weight * (np.hanning(width + 2)[1:-1] + 1e-3)).astype(np.float32)
    sums = xp.concatenate([found * weight[:, None], weight[:, None]], axis=1)
    sums = _overlap_add(sums.reshape(count, len(starts), 3, width), starts, length)
    reached = sums[:, 2] > 0
    mean, spread = (sums[:, :2] / xp.where(reached, sums[:, 2], 1)[:, None]).swapaxes(0, 1)
    return xp.stack([xp.where(reached, mean, values), xp.where(reached, spread, 0)])


def _overlap_add(windows: Array, starts: np.ndarray, length: int) -> Array:
    """From `(series, window, field, time)` to `(series, field, time)`."""
    width, time = windows.shape[-1], np.arange(length)
    last = np.searchsorted(starts, time, "right") - 1
    total = 0
    for window in last - np.arange(HOPS + 1)[:, None]:
        offset = time - starts[np.maximum(window, 0)]
        covers = (window >= 0) & (offset < width)
        total = total + windows.swapaxes(1, 2)[:, :, window * covers, offset * covers] * covers
    return total


def _predict(params: Params, window: Window, matching: Matching) -> Estimate:
    xp, length = namespace(window.values), window.values.shape[-1]

    def in_training(series: Array, prior: Array, *cells: Array) -> Array:
        bank = params["bank"]
        windows = banks.read(bank, series, len(prior))
        candidates = _Candidates(windows, bank["series"], bank["middle"])
        originals = _originals(window.is_aligned, series, *cells)
        return _search(candidates, prior, matching, *cells, originals)

    def in_itself(prior: Array, *cells: Array) -> Array:
        width = len(prior)
        size = -(-min(length - width + 1, CANDIDATES) // GROUPS) * GROUPS
        starts = np.resize(np.random.default_rng(0).permutation(length - width + 1), size)
        middles = (starts + (width - 1) / 2).astype(np.float32)
        steps = starts[:, None] + np.arange(width)

        def one(*row: Array) -> Array:
            own = (cell[None] for cell in row)
            candidates = _Candidates(row[0][steps], 0, middles)
            return _search(candidates, prior, matching, *own, xp.zeros(1, int))[:, 0]

        return for_each(one, *cells).swapaxes(0, 1)

    cells = [part.swapaxes(0, 1) for part in (window.values, window.observed)]
    prior = xp.asarray(params["prior"])
    if "series" in params:
        found = for_each(in_training, xp.asarray(params["series"]), prior, *cells)
    else:
        found = for_each(in_itself, prior, *cells)
    return Estimate(*found.transpose(1, 2, 0, 3))


def predict_long(params: Params, window: Window) -> Estimate | None:
    return _predict(params, window, WHOLE) if window.is_aligned else None


def predict_short(params: Params, window: Window) -> Estimate | None:
    least = params["prior"].shape[-1] * (1 if "series" in params else 6)
    return _predict(params, window, SLIDING) if window.values.shape[-1] >= least else None
