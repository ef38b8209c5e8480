"""The sampling frequency of each series, and durations converted to numbers of rows."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.time.dates import DAY, HOUR, MINUTE, SECOND
from tsjax.tables.time.grid import Frequency, usual_step

YEAR = 365.2425 * DAY
DURATIONS = {
    "year": YEAR,
    "month": YEAR / 12,
    "week": 7 * DAY,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
    "second": SECOND,
    "millisecond": SECOND / 1000,
}
_ABBREVIATIONS = {
    "y": "year",
    "mo": "month",
    "w": "week",
    "d": "day",
    "h": "hour",
    "min": "minute",
    "s": "second",
    "sec": "second",
    "ms": "millisecond",
}
_MIN_INTERVALS = 10  # A series with fewer takes the step of the whole table.
_MIN_WORKDAYS = 15  # Fewer days may miss every weekend by chance.


class SavedTimeLayout(NamedTuple):
    """How a table was placed in time. A saved model keeps it, to read later tables alike."""

    time: list[str]  # The names of the time columns.
    ids: list[str]  # The names of the columns that tell the series apart.
    date_format: str | None
    unit: str  # As in `Clock.unit`.
    frequencies: dict[str, Frequency]  # By the name of the series.

    @property
    def frequency(self) -> Frequency:
        """The median of the series' frequencies."""
        return sorted(self.frequencies.values())[len(self.frequencies) // 2]

    @property
    def microseconds_per_unit(self) -> float | None:
        """The length of the clock's unit, or None if the table has no dates."""
        return {"microsecond": 1, "month": YEAR / 12}.get(self.unit)

    def duration_in_rows(self, duration: float) -> float:
        """Returns the number of rows in a duration that is given in microseconds."""
        assert self.microseconds_per_unit
        share_of_days = 5 / 7 if self.frequency.workdays and duration >= 7 * DAY else 1
        in_units = duration / self.microseconds_per_unit
        return round(in_units / self.frequency.step * share_of_days, 6)

    def calendar_in_rows(self) -> tuple[float, ...]:
        """Returns the rows in a day, a week and a year, leaving out any that are under two."""
        if not self.microseconds_per_unit:
            return ()
        cycles = [self.duration_in_rows(duration) for duration in (DAY, 7 * DAY, YEAR)]
        return tuple(rows for rows in cycles if rows >= 2)

    def period_in_rows(self, given: Any) -> float:
        """Returns in rows a period that is given in rows, or as a duration such as "7D"."""
        count, unit = _parse_period(given)
        if unit and not self.microseconds_per_unit:
            raise InputError(f"The table has no dates, so give the period {given!r} in rows.")
        rows = self.duration_in_rows(count * DURATIONS[unit]) if unit else count
        if rows < 2:
            raise InputError(f"The period {given!r} is shorter than two rows. Give a longer one.")
        return rows

    def periods_in_rows(self, given: Sequence[Any] | None) -> list[float] | None:
        """Returns each of the user's periods in rows, or None if the user gave none."""
        return None if given is None else [self.period_in_rows(one) for one in given]


def _parse_period(given: Any) -> tuple[float, str]:
    """Returns a period's number, and its unit: a key of `DURATIONS`, or "" for rows.

    >>> _parse_period("90min"), _parse_period("week"), _parse_period(24)
    ((90.0, 'minute'), (1.0, 'week'), (24.0, ''))
    """
    if isinstance(given, datetime.timedelta | np.timedelta64):
        return float(given / np.timedelta64(1, "s")), "second"
    if match := re.fullmatch(r"(?=.)(\d+\.?\d*|\.\d+)?\s*([a-z]*)", str(given).strip().lower()):
        unit = _ABBREVIATIONS.get(match[2], match[2].removesuffix("s"))
        if not unit or unit in DURATIONS:
            return float(match[1] or 1), unit
    raise InputError(
        f"The period {given!r} is not a number of rows, or a duration such as 12h, 7D, 3mo or 1y."
    )


def find_frequencies(
    times: dict[str, np.ndarray],
    unit: str,
    known: SavedTimeLayout | None = None,
    *,
    every_day: bool = False,
) -> dict[str, Frequency]:
    """Returns the sampling frequency of each series, by its name.

    Args:
        times: The ticks of each series, by its name.
        unit: The unit of the ticks.
        known: A saved model's layout. The series that it has keep their frequencies.
        every_day: Whether daily rows without weekends count those days as absent.
    """
    if unit == "row":
        return dict.fromkeys(times, Frequency(1.0))
    intervals = {name: np.diff(np.unique(ticks)) for name, ticks in times.items()}
    all_intervals = np.concatenate(list(intervals.values()))
    common = Frequency(usual_step(all_intervals))
    saved = {}
    if known and known.unit == unit:
        if len(all_intervals) >= _MIN_INTERVALS * len(times):
            _check_suits_model(common, known)
        common = known.frequency
        saved = known.frequencies
    elif unit == "microsecond" and common.step == DAY and not every_day:
        common = Frequency(DAY, workdays=_has_only_workdays(np.concatenate(list(times.values()))))
    frequencies = {}
    for name, own in intervals.items():
        step = usual_step(own) if len(own) >= _MIN_INTERVALS else common.step
        found = common if step == common.step else Frequency(step)
        frequencies[name] = saved.get(name, found)
    return frequencies


def _check_suits_model(frequency: Frequency, known: SavedTimeLayout) -> None:
    """Refuses a step that is not within a factor of two of one that the saved model has seen."""
    if not any(0.5 < frequency.step / other.step < 2 for other in set(known.frequencies.values())):
        ratio = known.frequency.step / frequency.step
        raise InputError(
            f"The model was made for rows that are {ratio:.3g} times as far apart as this table's. "
            "Make a new model."
        )


def _has_only_workdays(ticks: np.ndarray) -> bool:
    """Returns whether there are some weeks of dates, and none is a Saturday or a Sunday."""
    days = (np.unique(ticks) // DAY).astype(np.int64).astype("datetime64[D]")
    return len(days) >= _MIN_WORKDAYS and bool(np.is_busday(days).all())
