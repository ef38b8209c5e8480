"""Numbers, times and lists as the summary and the report spell them."""

import math
from collections.abc import Sequence

import numpy as np

from tsjax.tables.fill.plan import Plan
from tsjax.tables.time.clock import as_times
from tsjax.tables.time.dates import DAY, SECOND
from tsjax.tables.time.paces import DURATIONS


def printable(text: str) -> str:
    """Replaces control codes and undecodable bytes, which a terminal or a page would misread."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def figure(value: float, digits: int = 3) -> str:
    """
    >>> figure(12345.6), figure(0.012345), figure(float("nan"))
    ('12,300', '0.0123', '-')
    """
    return "-" if math.isnan(value) else f"{float(f'{value:.{digits}g}'):,.12g}"


def amount(value: float) -> str:
    """A total, to the last whole unit."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else figure(value, 6)


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return "<0.1%" if 0 < share < 0.001 else f"{share:.{int(0 < share < 0.095)}%}"


def duration(microseconds: float) -> str:
    """The two largest units, from days down.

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


def span(plan: Plan, rows: float) -> str:
    """How long so many rows last."""
    axis = plan.axis
    if axis.pace.workdays:
        return counted(rows, "working day")
    if axis.unit == "month":
        return counted(rows * axis.pace.step, "month")
    return duration(rows * axis.pace.step) if axis.tick else counted(rows, "row")


def local_ticks(plan: Plan) -> np.ndarray:
    """Each row's time as its own clock showed it, inserted rows included."""
    clock, new = plan.timeline.clock, plan.timeline.new
    offset = np.broadcast_to(clock.offset, clock.ticks.shape)
    if clock.unit == "row":
        return clock.ticks + 1
    return np.concatenate([clock.ticks + offset, new.ticks + offset[new.previous]])


def moments(plan: Plan, ticks: np.ndarray) -> list[str]:
    """Times in ISO form, as finely as the table's step needs."""
    unit, step = plan.timeline.clock.unit, plan.axis.pace.step
    if unit in ("row", "number"):
        return [f"{'row ' * (unit == 'row')}{tick:.12g}" for tick in ticks]
    sizes = {"D": DAY, "m": 60 * SECOND, "s": SECOND, "us": 0}
    fineness = "M" if unit == "month" else next(name for name in sizes if step >= sizes[name])
    texts = as_times(ticks, unit).astype(f"datetime64[{fineness}]").astype(str)
    timeless = plan.timeline.clock.ticks.max(initial=0, where=~np.isnan(plan.timeline.clock.ticks))
    cut = 11 if unit == "microsecond" and 0 <= timeless < DAY else 0  # A time of day with no date.
    return [text.replace("T", " ")[cut:] for text in texts.tolist()]
