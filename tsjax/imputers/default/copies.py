"""Noticing data that is a copy of other data. A series that meets itself learns nothing."""

import itertools

import numpy as np

from tsjax.imputers.default.tape import Tape

NOWHERE = -(1 << 30)
ANCHORS, PLACES, PROBES = 3, 8, 24


def origins(training: Tape, tape: Tape) -> np.ndarray:
    """For each step, the training step that it is a copy of, or one near `NOWHERE`.

    A series' rarest values are looked up in the training tape, and each place found is tested
    on observed cells nearby.
    """
    offsets = np.full(len(tape.lengths), NOWHERE)
    for known, values in zip(training.values[:ANCHORS], tape.values, strict=False):
        order = np.argsort(known)
        seen = np.flatnonzero(~np.isnan(values))
        low, high = (
            np.searchsorted(known[order], values[seen], side) for side in ("left", "right")
        )
        series = np.searchsorted(tape.bounds, seen, "right") - 1
        ranked = np.lexsort((np.where(high > low, high - low, len(known)), series))
        first, end = (
            np.searchsorted(series, series[ranked]),
            np.searchsorted(series, series[ranked], "right"),
        )
        best = (np.arange(len(ranked)) - first < ANCHORS) & (high > low)[ranked]
        anchors, first, end = ranked[best], first[best, None], end[best, None]
        places = order[np.minimum(low[anchors, None] + np.arange(PLACES), high[anchors, None] - 1)]
        shifts = places - seen[anchors, None]
        probes = seen[np.clip(anchors[:, None] + np.arange(PROBES) - PROBES // 2, first, end - 1)]
        same = (
            known.take(probes[:, None] + shifts[..., None], mode="clip") == values[probes][:, None]
        )
        rows, columns = np.nonzero(same.mean(axis=-1) > 0.7)
        offsets[series[anchors[rows]]] = shifts[rows, columns]
    return np.arange(tape.bounds[-1]) + np.repeat(offsets, tape.lengths)


def rejoined(series: list[np.ndarray]) -> np.ndarray | None:
    """The one recording from which `series` are successive overlapping windows, if there is one."""
    if len(series) < 3 or len({one.shape for one in series}) > 1:
        return None
    for hop in range(1, series[0].shape[1] - 3):
        pairs = itertools.pairwise(series)
        if all(np.array_equal(a[:, hop:], b[:, :-hop], equal_nan=True) for a, b in pairs):
            joined = np.concatenate([series[0], *(one[:, -hop:] for one in series[1:])], axis=1)
            overlap = series[0][:, hop:]
            # Windows that merely begin and end at rest overlap too, but not in anything varied.
            return joined if len(np.unique(overlap)) > 2 * len(overlap) else None
    return None
