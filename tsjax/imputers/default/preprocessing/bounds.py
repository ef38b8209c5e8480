"""Limits on a channel's fills: zero if it was never negative, or an extreme it often rests at."""

import dataclasses
from typing import NamedTuple

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._arrays import Array, namespace
from tsjax.imputers.default.window import Cells, Mask


@dataclasses.dataclass(frozen=True)
class BoundSettings:
    """What makes an extreme a bound, and not just the record so far."""

    min_share: float = 0.02  # At least this share of the readings must equal the extreme,
    min_visits: int = 5  # in so many separate runs. One long run may be a stuck sensor.


SETTINGS = BoundSettings()


class Bounds(NamedTuple):
    """The least and greatest value, as `(..., channel, 1)`. They are infinite if there is none."""

    floor: Array
    ceiling: Array


def fit(series: Cells) -> Bounds:
    """Returns each channel's bounds. `series` has NaN in its gaps."""
    lowest = np.fmin.reduce(series, axis=(0, 2))
    highest = np.fmax.reduce(series, axis=(0, 2))
    floor = np.where(_rests_at(series, lowest), lowest, np.where(lowest < 0, -np.inf, 0))
    ceiling = np.where(_rests_at(series, highest), highest, np.inf)
    return Bounds(floor[:, None], ceiling[:, None])


def _rests_at(series: Cells, extreme: Float[Array, " channel"]) -> Bool[Array, " channel"]:
    """Returns whether each channel equals its `extreme` often enough for that to be a bound."""
    rests = []
    for channel, value in zip(series.swapaxes(0, 1), extreme, strict=True):
        is_there = channel[~np.isnan(channel)] == value
        visits = np.count_nonzero(np.diff(is_there, prepend=False) & is_there)
        rests.append(visits >= SETTINGS.min_visits and is_there.mean() >= SETTINGS.min_share)
    return np.array(rests)


def for_series(bounds: Bounds, values: Cells, observed: Mask) -> Bounds:
    """Returns each series' bounds: the model's, less any that its own readings break.

    A broken floor falls back to zero, if neither it nor any reading is negative.
    """
    xp = namespace(values)

    def any_reading(condition: Mask) -> Bool[Array, "series channel 1"]:
        return (condition & observed).any(axis=-1, keepdims=True)

    fallback = xp.where((bounds.floor >= 0) & ~any_reading(values < 0), 0.0, -np.inf)
    return Bounds(
        floor=xp.where(any_reading(values < bounds.floor), fallback, bounds.floor),
        ceiling=xp.where(any_reading(values > bounds.ceiling), np.inf, bounds.ceiling),
    )
