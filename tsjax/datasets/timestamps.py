"""Laying the `(timestamp,value)` pairs of a .ts file on a regular grid.

As in the .ts format, a case is one series, given as a list of its channels.
"""

import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np

from tsjax.errors import InputError

PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
_MAX_STEPS_PER_VALUE = 1000  # A grid that is emptier than this means irregular timestamps.


def on_grid(
    cases: list[list[np.ndarray]], timestamps: list[list[list[str]]]
) -> list[list[np.ndarray]]:
    """Returns each channel on the coarsest grid that holds every timestamp, with NaN elsewhere.

    Args:
        cases: The values, by case and channel.
        timestamps: The text of their timestamps, in the same arrangement.
    """
    tick_of = _as_integers({stamp for case in timestamps for channel in case for stamp in channel})
    ticks = [[[tick_of[stamp] for stamp in channel] for channel in case] for case in timestamps]
    step, starts = _choose_grid(ticks)
    placed = []
    for case, case_ticks, start in zip(cases, ticks, starts, strict=True):
        indices = [[(tick - start) // step for tick in channel] for channel in case_ticks]
        placed.append(list(map(_scatter, case, indices, strict=True)))
    return placed


def _as_integers(timestamps: set[str]) -> dict[str, int]:
    """Maps each timestamp to an integer, its tick. Numbers are counted in billionths."""
    try:
        return {stamp: round(Fraction(stamp) * 10**9) for stamp in timestamps}
    except ValueError:
        return _dates_as_integers(timestamps)


def _dates_as_integers(timestamps: set[str]) -> dict[str, int]:
    """Counts ISO dates in months if they differ by whole months, and else in microseconds."""
    try:
        dates = {stamp: datetime.fromisoformat(stamp.strip()) for stamp in timestamps}
    except ValueError as error:
        raise InputError(
            f"a timestamp is neither a number nor a date like 2007-01-31 ({error})"
        ) from None
    days = {(date.day, date.time()) for date in dates.values()}
    # The last days of months differ, but the day after each is the first.
    next_days = {((date + timedelta(days=1)).day, date.time()) for date in dates.values()}
    if len(days) == 1 or len(next_days) == 1:
        return {stamp: 12 * date.year + date.month for stamp, date in dates.items()}
    zoned = {stamp: date.replace(tzinfo=date.tzinfo or UTC) for stamp, date in dates.items()}
    return {stamp: round(date.timestamp() * 1e6) for stamp, date in zoned.items()}


def _choose_grid(ticks: list[list[list[int]]]) -> tuple[int, list[int]]:
    """Returns the grid's step, and the tick at which each case starts.

    Cases that cover much the same time share a start. Otherwise each starts at its first tick.
    """
    by_case = [[*channel for channel in case] for case in ticks]
    earliest = min(min(case) for case in by_case if case)
    latest = max(max(case) for case in by_case if case)
    starts = [min(case, default=earliest) for case in by_case]
    offsets = [tick - start for case, start in zip(by_case, starts, strict=True) for tick in case]
    step = math.gcd(*offsets) or 1
    longest_span = max(offsets)
    most_values = max(len(channel) for case in ticks for channel in case)
    if longest_span // step > _MAX_STEPS_PER_VALUE * most_values:
        raise InputError("the timestamps lie on no regular grid. Round them to a common step")
    overlap = latest - earliest <= 2 * longest_span
    aligned = all((start - earliest) % step == 0 for start in starts)
    if overlap and aligned:
        return step, [earliest] * len(starts)
    return step, starts


def _scatter(values: np.ndarray, indices: list[int]) -> np.ndarray:
    """Returns an array with `values` at `indices`, and NaN between them."""
    if len(set(indices)) < len(indices):
        raise InputError("a channel has two values at one timestamp. Keep one")
    channel = np.full(max(indices, default=0) + 1, np.nan)
    channel[indices] = values[: len(indices)]  # An empty channel is a NaN with no timestamp.
    return channel
