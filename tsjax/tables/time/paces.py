"""The step of each series, and the calendar's cycles and the user's periods in such steps."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.time.dates import DAY, HOUR, SECOND
from tsjax.tables.time.grid import Pace, usual_step

YEAR = 365.2425 * DAY
DURATIONS = {"year": YEAR, "month": YEAR / 12, "week": 7 * DAY, "day": DAY, "hour": HOUR}
DURATIONS |= {"minute": 60 * SECOND, "second": SECOND, "millisecond": SECOND / 1000}
_SPELLINGS = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "min": "minute"}
_SPELLINGS |= {"s": "second", "sec": "second", "ms": "millisecond"}
_FEW_ROWS = 10  # Too few to show their own step.


class Axis(NamedTuple):
    """How a table was placed in time, which a model keeps for later tables."""

    time: list[str]  # The names of the columns.
    ids: list[str]
    date_format: str | None
    unit: str
    paces: dict[str, Pace]

    @property
    def pace(self) -> Pace:
        """That of a typical series."""
        return sorted(self.paces.values())[len(self.paces) // 2]

    @property
    def tick(self) -> float | None:
        """In microseconds, if the clock tells the time."""
        return {"microsecond": 1, "month": YEAR / 12}.get(self.unit)

    def rows(self, duration: float) -> float:
        """How many rows a number of microseconds takes."""
        assert self.tick
        weekdays = 5 / 7 if self.pace.workdays and duration >= 7 * DAY else 1
        return round(duration / self.tick / self.pace.step * weekdays, 6)

    def calendar(self) -> tuple[float, ...]:
        """The day, the week and the year in rows, where they span two or more."""
        cycles = [self.rows(duration) for duration in (DAY, 7 * DAY, YEAR)] if self.tick else []
        return tuple(rows for rows in cycles if rows >= 2)

    def period(self, given: Any) -> float:
        """A period that is given in rows, or as a duration such as "7D", in rows."""
        if isinstance(given, datetime.timedelta | np.timedelta64):
            given = f"{given / np.timedelta64(1, 's')}s"
        match = re.fullmatch(r"(\d*\.?\d*)\s*([a-z]*)", str(given).strip().lower())
        unit = match and _SPELLINGS.get(match[2], match[2].removesuffix("s"))
        if not match or match[1] == "." or not any(match.groups()) or unit not in (*DURATIONS, ""):
            raise InputError(
                f"The period {given!r} is not a number of rows, or a duration such as 12h, 7D, "
                "3mo or 1y."
            )
        if unit and not self.tick:
            raise InputError(f"The table has no dates, so give the period {given!r} in rows.")
        rows = float(match[1] or 1)
        rows = self.rows(rows * DURATIONS[unit]) if unit else rows
        if rows < 2:
            raise InputError(f"The period {given!r} is shorter than two rows. Give a longer one.")
        return rows

    def periods(self, given: Sequence[Any] | None) -> list[float] | None:
        return None if given is None else [self.period(one) for one in given]


def find_paces(
    times: dict[str, np.ndarray], unit: str, known: Axis | None = None, *, every_day: bool = False
) -> dict[str, Pace]:
    """The pace of each series, given its ticks. A saved model's series keep theirs."""
    if unit == "row":
        return dict.fromkeys(times, Pace(1.0))
    differences = {name: np.diff(np.unique(ticks)) for name, ticks in times.items()}
    everyone = np.concatenate([*differences.values()])
    shared = Pace(usual_step(everyone))
    if known and known.unit == unit:
        if len(everyone) >= _FEW_ROWS * len(times) and not _alike(shared, known):
            raise InputError(
                f"The model was made for rows that are {known.pace.step / shared.step:.3g} times "
                "as far apart as this table's. Make a new model."
            )
        shared = known.pace
    elif unit == "microsecond" and shared.step == DAY and not every_day:
        shared = Pace(DAY, _only_working_days(np.concatenate([*times.values()])))
    paces = {}
    for name, own in differences.items():
        step = usual_step(own) if len(own) >= _FEW_ROWS else shared.step
        paces[name] = shared if step == shared.step else Pace(step)
    remembered = known.paces if known and known.unit == unit else {}
    return {name: remembered.get(name, pace) for name, pace in paces.items()}


def _alike(pace: Pace, known: Axis) -> bool:
    return any(0.5 < pace.step / other.step < 2 for other in set(known.paces.values()))


def _only_working_days(ticks: np.ndarray) -> bool:
    days = (np.unique(ticks) // DAY).astype(np.int64).astype("datetime64[D]")
    return len(days) >= 15 and bool(np.is_busday(days).all())
