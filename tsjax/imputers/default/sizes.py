"""Bringing a series whose level or size lies beyond the training data's back among it."""

from typing import NamedTuple

import numpy as np

from tsjax.imputers.default.backend import Array, namespace
from tsjax.imputers.default.window import FAR, find_reach, neighbours

USUAL_LEVEL = 3.0  # In spreads from the centre.
LEAST_READINGS = 8
ROOM = np.log(1.5)  # A series this far beyond the training ones is left alone; at twice, it is not.


class Sizes(NamedTuple):
    """Logs of the training series' spread and pace, bar the rarest: `(2, channel, 1)`."""

    least: Array
    usual: Array
    most: Array


def mean_over(values: Array, counted: Array) -> Array:
    count = namespace(values).maximum(counted.sum(axis=-1, keepdims=True), 1)
    return (values * counted).sum(axis=-1, keepdims=True) / count


def _measured(values: Array, observed: Array) -> tuple[Array, Array]:
    """A gap that hides a series' one peak shrinks its spread, but hardly its pace."""
    xp, reach = namespace(values), find_reach(observed)
    spread = mean_over(xp.abs(values - mean_over(values, observed)), observed)
    steps = xp.abs(values - neighbours(values, reach)[0]) / xp.sqrt(reach.back)
    pace = mean_over(steps, observed & (reach.back < FAR))
    enough = observed.sum(axis=-1, keepdims=True) >= LEAST_READINGS
    return xp.log(xp.stack([spread, pace], axis=1) + 1e-6), enough


def fit(values: np.ndarray, observed: np.ndarray, *, aligned: bool) -> Sizes:
    """Only a collection of like series shows what sizes there are."""
    logs, enough = _measured(values, observed)
    found = np.array([-FAR, 0.0, FAR])[:, None, None, None] + 0 * logs[0]
    for channel in np.flatnonzero(aligned & (enough.sum(axis=0) >= 3)):
        own = logs[enough[:, channel, 0], :, channel]
        found[:, :, channel] = np.quantile(own, [0.05, 0.5, 0.95], axis=0, method="nearest")
    return Sizes(*found)


def level_and_gain(sizes: Sizes, values: Array, observed: Array) -> tuple[Array, Array]:
    """For `(values - level) / gain`. They are 0 and 1 for a series like the training ones."""
    xp, level = namespace(values), mean_over(values, observed)
    logs, enough = _measured(values, observed)
    beyond = xp.maximum((sizes.least - logs).min(axis=1), (logs - sizes.most).min(axis=1))
    odd_size = xp.clip(beyond / ROOM - 1, 0, 1) * enough
    odd_level = xp.clip(xp.abs(level) - USUAL_LEVEL, 0, 1)
    return level * xp.maximum(odd_level, odd_size), xp.exp(odd_size * (logs - sizes.usual)[:, 0])
