"""Placing the values of a timestamped .ts file at their stamps."""

import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np

from tsjax.errors import InputError

PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
_SPARSEST = 1000  # Steps of the grid for each value of the fullest channel.


def _dates(stamps: set[str]) -> dict[str, int]:
    """In months if that is all that they differ by, and else in microseconds."""
    try:
        dates = {stamp: datetime.fromisoformat(stamp.strip()) for stamp in stamps}
    except ValueError as error:
        raise InputError(
            f"a stamp is neither a number nor a date like 2007-01-31 ({error})"
        ) from None
    days = {(date.day, date.time()) for date in dates.values()}
    month_ends = {((date + timedelta(1)).day, date.time()) for date in dates.values()}
    if len(days) == 1 or len(month_ends) == 1:
        return {stamp: 12 * date.year + date.month for stamp, date in dates.items()}
    zoned = {stamp: date.replace(tzinfo=date.tzinfo or UTC) for stamp, date in dates.items()}
    return {stamp: round(date.timestamp() * 1e6) for stamp, date in zoned.items()}


def _ticks(stamps: set[str]) -> dict[str, int]:
    """Each stamp as a whole number of some small unit."""
    try:
        numbers = {stamp: round(Fraction(stamp), 9) for stamp in stamps}
    except ValueError:
        return _dates(stamps)
    return {stamp: int(number * 10**9) for stamp, number in numbers.items()}


def at_stamps(
    cases: list[list[np.ndarray]], stamps: list[list[list[str]]]
) -> list[list[np.ndarray]]:
    """Each channel on the coarsest grid that holds every stamp, with NaN where it has no value.

    Cases that cover much the same time share the grid's start. Otherwise each starts at its first
    stamp.
    """
    ticks = _ticks({stamp for case in stamps for channel in case for stamp in channel})
    times = [[[ticks[stamp] for stamp in channel] for channel in case] for case in stamps]
    in_case = [
        [time for channel in case for time in channel] or [min(ticks.values())] for case in times
    ]
    starts, ends = [min(case) for case in in_case], [max(case) for case in in_case]
    step = (
        math.gcd(*(t - start for case, start in zip(in_case, starts, strict=True) for t in case))
        or 1
    )
    longest, first = max(np.subtract(ends, starts, dtype=object)), min(starts)
    if max(ends) - first <= 2 * longest and not any((start - first) % step for start in starts):
        starts = [first] * len(starts)
    if longest // step > _SPARSEST * max(len(channel) for case in times for channel in case):
        raise InputError("the stamps lie on no regular grid. Round them to a common step")

    def placed(values: np.ndarray, times: list[int], start: int) -> np.ndarray:
        places = [(time - start) // step for time in times]
        if len(set(places)) < len(places):
            raise InputError("a channel has two values at one stamp. Keep one")
        row = np.full(max(places, default=0) + 1, np.nan)
        row[places] = values[: len(places)]
        return row

    return [
        [placed(*channel, start) for channel in zip(case, case_times, strict=True)]
        for case, case_times, start in zip(cases, times, starts, strict=True)
    ]
