"""Numbers, times and lists as the summary and the report spell them."""

import math
from collections.abc import Sequence

import numpy as np

from tsjax.tables.plan import Plan
from tsjax.tables.time.clock import as_times
from tsjax.tables.time.dates import DAY, SECOND
from tsjax.tables.time.frequency import DURATIONS


def printable(text: str) -> str:
    """Returns text with control codes and undecodable bytes replaced, to be safe to show."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def counted(number: float, noun: str) -> str:
    """Returns a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Returns the first items with commas, and then "and N more"."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def figure(value: float, digits: int = 3) -> str:
    """Returns a value rounded to some significant digits, or "-" for NaN.

    >>> figure(12345.6), figure(0.012345), figure(float("nan"))
    ('12,300', '0.0123', '-')
    """
    return "-" if math.isnan(value) else f"{float(f'{value:.{digits}g}'):,.12g}"


def amount(value: float) -> str:
    """Returns a total to six significant digits, or if it is large to the last whole unit."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else figure(value, 6)


def percent(share: float) -> str:
    """Returns a share as a percentage, with a decimal if it is small, or "-" for NaN."""
    if math.isnan(share):
        return "-"
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def duration(microseconds: float) -> str:
    """Returns a duration in its two largest units, from days down.

    >>> duration(26.5 * 3600e6), duration(90e6)
    ('1 day 2 hours', '1 minute 30 seconds')
    """
    units = [
        unit for unit in ("day", "hour", "minute", "second") if microseconds >= DURATIONS[unit]
    ]
    if len(units) < 2:
        return counted(float(f"{microseconds / SECOND:.3g}"), "second")
    first, rest = divmod(round(microseconds), DURATIONS[units[0]])
    second = rest // DURATIONS[units[1]]
    return counted(first, units[0]) + (f" {counted(second, units[1])}" if second else "")


def duration_of_rows(plan: Plan, rows: float) -> str:
    """Returns how long a number of rows lasts, in words."""
    time_layout = plan.time_layout
    if time_layout.frequency.workdays:
        return counted(rows, "working day")
    if time_layout.unit == "month":
        return counted(rows * time_layout.frequency.step, "month")
    if time_layout.microseconds_per_unit:
        return duration(rows * time_layout.frequency.step)
    return counted(rows, "row")


def local_ticks(plan: Plan) -> np.ndarray:
    """Returns each row's local time, inserted rows included. Row numbers start from 1."""
    clock = plan.timeline.clock
    new = plan.timeline.new
    offset = np.broadcast_to(clock.offset, clock.ticks.shape)
    if clock.unit == "row":
        return clock.ticks + 1
    return np.concatenate([clock.ticks + offset, new.ticks + offset[new.previous]])


def time_labels(plan: Plan, ticks: np.ndarray) -> list[str]:
    """Returns times as text: dates in ISO form, as precise as the table's step needs."""
    clock = plan.timeline.clock
    step = plan.time_layout.frequency.step
    if clock.unit in ("row", "number"):
        prefix = "row " if clock.unit == "row" else ""
        return [f"{prefix}{tick:.12g}" for tick in ticks]
    sizes = {"D": DAY, "m": 60 * SECOND, "s": SECOND, "us": 0}
    precision = "M" if clock.unit == "month" else next(u for u in sizes if step >= sizes[u])
    texts = as_times(ticks, clock.unit).astype(f"datetime64[{precision}]").astype(str).tolist()
    latest = clock.ticks.max(initial=0, where=~np.isnan(clock.ticks))
    if clock.unit == "microsecond" and latest < DAY:  # Times of day, with no date.
        return [text[len("1970-01-01T") :] for text in texts]
    return [text.replace("T", " ") for text in texts]
