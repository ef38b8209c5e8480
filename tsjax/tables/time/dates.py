"""Parsing dates and times of day as files spell them, and spelling new ones alike.

Times are float64 microseconds since 1970, with NaN for none. A new spelling of a date is one more
entry in `_FORMATS`.
"""

import calendar
import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from tsjax.tables.numbers import is_gap
from tsjax.tables.table import factorize, strided_sample

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MONTH_NUMBERS = {
    name.lower(): number
    for names in (calendar.month_abbr, calendar.month_name)
    for number, name in enumerate(names[1:], 1)
}

# The codes are those of `strptime`, and %q for a quarter.
_DAY_ORDERS = ("Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "dbY", "dby", "dBY", "bdY", "BdY", "Ybd")
_MONTH_ORDERS = ("Ym", "mY", "bY", "by", "BY", "Yb")
_FORMATS = (
    *(
        mark.join(f"%{code}" for code in order)
        for order in _DAY_ORDERS + _MONTH_ORDERS
        for mark in "-/. "
    ),
    *("%Y%m%d", "%d%b%Y", "%b %d, %Y", "%B %d, %Y", "%d. %m. %Y", "%Y年%m月%d日"),
    *("%a, %d %b %Y", "%a %d %b %Y", "%A, %B %d, %Y", "%A, %d %B %Y"),
    *("%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y", "%YM%m", "%Y-%m-%d %H"),
    *("%G-W%V", "%G W%V", "%GW%V", "W%V %G"),
)
_FORMAT_WITH_CLOCK = re.compile("%[HI]")
_BETWEEN_DATE_AND_CLOCK = re.compile(r",?[T _]+(?=\d{1,2}[:.]\d\d)|(?<=\d)T(?=\d{4})")
_AFTER_HOUR = (
    r"(?P<mark>[:.]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=mark)(?P<second>[0-6]\d)(?:(?P<point>[.,])(?P<fraction>\d+))?)?"
    r"(?:(?P<space>\s?)(?P<half>[AaPp][Mm]))?"
    r"(?P<zone> ?(?:[A-Z]{1,4}|\([A-Z]{1,4}\))?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)"
)
_CLOCK = re.compile(r"(?P<lead>,?[T _]*)(?P<hour>[01]?\d|2[0-4])" + _AFTER_HOUR)
_DURATION = re.compile(r"(?P<lead>)(?P<hour>\d+)(?=:)" + _AFTER_HOUR)  # A spreadsheet's [h]:mm.
_RANGE_MARKS = ("( [-\u2013] | to )", "(\u2013)", r"(?<=:\d\d)(-)(?=\d\d?:)", "(-)", "(/)")
_MAX_WITHOUT_PANDAS = 5000  # Parsing fewer dates one by one is quicker than importing pandas.


class TimePart(NamedTuple):
    """What one column adds to each row's time. The parts of a row sum to its time."""

    local: np.ndarray  # As the local clock shows it.
    # Takes new local times, and a row near each. Returns their cells in this column.
    spell: Callable[["pd.DatetimeIndex", np.ndarray], Any]  # Unquoted, it would import pandas.
    offset: np.ndarray | float = 0.0  # Local time minus UTC.
    unread: int | None = None  # The first row whose cell is neither a time nor empty.
    format: str = ""  # Of the date.


type TimeParts = dict[int, TimePart]  # One way to read the time: a part for each column used.


def first_row(mask: np.ndarray) -> int | None:
    """Returns the first row of a mask that is set, or None."""
    return int(mask.argmax()) if mask.any() else None


def microseconds(times: pd.Index) -> np.ndarray:
    """Returns pandas times or durations as microseconds, with NaN for NaT."""
    return np.where(times.isna(), np.nan, times.as_unit("us").asi8)


def to_datetimes(times: np.ndarray) -> pd.DatetimeIndex:
    """Returns microseconds as pandas times, with NaT for NaN."""
    whole = np.round(np.nan_to_num(times)).astype(np.int64).view("datetime64[us]")
    return pd.DatetimeIndex(np.where(np.isnan(times), np.datetime64("NaT", "us"), whole))


def _sample(cells: Sequence[str] | np.ndarray) -> list[str]:
    """Returns some of the cells that are not empty."""
    return [text for text in strided_sample(cells, 50) if not is_gap(text)]


def holds_clock_times(cells: Sequence[str] | np.ndarray) -> bool:
    """Returns whether most cells are times of day with a mark in them, such as 18:00."""
    matches = list(map(_CLOCK.fullmatch, _sample(cells)))
    return sum(bool(match and match["mark"]) for match in matches) > len(matches) / 2


def holds_durations(cells: np.ndarray) -> bool:
    """Returns whether the cells are hours and minutes that go on past a day, such as 25:30."""
    matches = list(map(_DURATION.fullmatch, _sample(cells)))
    if not matches or not all(matches):
        return False
    return any(
        match and _time_and_offset(match)[0] > DAY for match in map(_DURATION.fullmatch, set(cells))
    )


def read_clock(cells: Sequence[str], *, durations: bool = False) -> TimePart:
    """Returns times of day, such as 18:00, 18.00.00, 6:00 PM or 18:00:00.25+01:00.

    With `durations` the hours go on past 24.
    """
    codes, distinct = factorize(cells)
    matches = list(map((_DURATION if durations else _CLOCK).fullmatch, distinct))
    local, offset = np.array([_time_and_offset(m) if m else (np.nan, 0.0) for m in matches]).T
    found = [match for match in matches if match]
    longest = max(found, key=lambda match: match.start("zone"), default=None)
    hour_width = min((len(match["hour"]) for match in found), default=2)

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> list[str]:
        """Returns times spelled like the longest cell, each with the zone of its `near` row."""
        if longest is None:
            return [""] * len(times)
        hours = (microseconds(times) // HOUR).astype(int) if durations else times.hour
        return [
            _spell_clock(hour, time, longest, hour_width) + (matches[code] or longest)["zone"]
            for hour, time, code in zip(hours, times, codes[near], strict=True)
        ]

    return TimePart(local[codes], spell, offset[codes], _first_unread(local, distinct, codes))


def _time_and_offset(match: re.Match[str]) -> tuple[float, float]:
    """Returns a matched time since midnight, and its offset from UTC."""
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    seconds = int(match["minute"]) * 60 + float(f"{match['second'] or 0}.{match['fraction'] or 0}")
    offset = (int(match["hours"] or 0) + int(match["minutes"] or 0) / 60) * HOUR
    return hour * HOUR + round(seconds * SECOND), -offset if match["sign"] == "-" else offset


def _spell_clock(hour: int, time: pd.Timestamp, example: re.Match[str], hour_width: int) -> str:
    """Returns a time of day spelled like the `example`, without its zone."""
    shown_hour = (hour + 11) % 12 + 1 if example["half"] else hour
    text = f"{example['lead']}{shown_hour:0{hour_width}}{example['mark']}{time.minute:02}"
    if example["second"]:
        text += f"{example['mark']}{time.second:02}"
    if example["fraction"]:
        text += example["point"] + f"{time.microsecond:06}000"[: len(example["fraction"])]
    if example["half"]:
        half = "pm" if hour >= 12 else "am"
        text += example["space"] + (half.upper() if example["half"].isupper() else half)
    return text


def _first_unread(times: np.ndarray, distinct: list[str], codes: np.ndarray) -> int | None:
    """Returns the first row whose text gave no time and is no gap, or None.

    `times` has an item for each `distinct` text, and `codes` gives each row's index among those.
    """
    unread = [index for index in np.flatnonzero(np.isnan(times)) if not is_gap(distinct[index])]
    return int(np.argmax(codes == unread[0])) if unread else None


def _date_of(text: str) -> str:
    """Returns a cell without any time of day that follows its date."""
    return text[: match.start()] if (match := _BETWEEN_DATE_AND_CLOCK.search(text)) else text


def parse(texts: Sequence[str], format: str) -> np.ndarray:
    """Returns the time of each text in one format, or NaN where it does not match."""
    texts = [text if text.isprintable() else "" for text in texts]
    if "Q%q" in format:  # strptime knows no quarters, so take their first months.
        texts = [re.sub("Q([1-4])", lambda q: f"Q{3 * int(q[1]) - 2}", text) for text in texts]
        format = format.replace("%q", "%m")
    elif "%V" in format and not re.search("%[uwaA]", format):  # It needs a day of the week.
        texts = [f"{text} 1" for text in texts]
        format = f"{format} %u"
    if len(texts) < _MAX_WITHOUT_PANDAS and not re.search("%[fzZ]", format):
        return np.array([_parse_one(text, format) for text in texts], float)
    parsed = pd.to_datetime(np.array(texts, object), format=format, errors="coerce", utc=True)
    return microseconds(parsed)


def _parse_one(text: str, format: str) -> float:
    """Returns the time of one text, or NaN."""
    try:
        since_1970 = datetime.datetime.strptime(text, format) - datetime.datetime(1970, 1, 1)
    except ValueError, re.error:
        return np.nan
    return since_1970 / datetime.timedelta(microseconds=1)


def date_formats(cells: Sequence[str] | np.ndarray, given: str | None = None) -> list[str]:
    """Returns the formats that read most of the cells: none, unless they are dates.

    If a format is `given`, only that one is tried.
    """
    sample = _sample(cells)
    if sum(any(map(str.isdigit, text)) for text in sample) <= len(sample) / 2:
        return []

    def reads_most(format: str) -> bool:
        """Returns whether a format reads more than half of the sample."""
        texts = sample if _FORMAT_WITH_CLOCK.search(format) else list(map(_date_of, sample))
        return bool(np.isfinite(parse(texts, format)).sum() > len(texts) / 2)

    if given:
        # `read_clock` is more tolerant than strptime, so first try leaving the time of day to it.
        date_only = re.sub(r",?[T _]*%[HI][:.]%M[^Yy]*$", "", given)
        return list(filter(reads_most, [date_only, given]))[:1]
    characters = set("".join(sample))
    possible = [format for format in _FORMATS if set(re.sub("%.", "", format)) <= characters]
    return list(filter(reads_most, possible))


def read_dates(cells: Sequence[str], formats: Sequence[str]) -> list[TimePart]:
    """Returns dates with any time of day, once for each format that reads the most of them."""
    date_texts = cells if _FORMAT_WITH_CLOCK.search(formats[0]) else list(map(_date_of, cells))
    clock = read_clock([text[len(date) :] for text, date in zip(cells, date_texts, strict=True)])
    codes, distinct = factorize(date_texts)
    has_leading_zeros = not any(re.search(r"(?<![^\WW])\d(?!\d)", text) for text in distinct)

    def part(format: str, days: np.ndarray) -> TimePart:
        """Returns the part for one format, which read the distinct dates as `days`."""

        def spell(times: pd.DatetimeIndex, near: np.ndarray) -> list[str]:
            """Returns new times as text in this format, with any time of day."""
            texts = (times.to_period("Q") if "%q" in format else times).strftime(format)
            if not has_leading_zeros:
                texts = [re.sub(r"(?<![\d:])0(?=\d\b)", "", text) for text in texts]
            return [date + time for date, time in zip(texts, clock.spell(times, near), strict=True)]

        unread = _first_unread(days, distinct, codes)
        return TimePart(
            local=days[codes] + np.nan_to_num(clock.local),  # Spreadsheets leave out 00:00.
            spell=spell,
            offset=clock.offset,
            unread=clock.unread if unread is None else unread,
            format=format,
        )

    parsed = {format: parse(distinct, format) for format in formats}
    fewest = min(np.isnan(days).sum() for days in parsed.values())
    return [part(format, days) for format, days in parsed.items() if np.isnan(days).sum() == fewest]


class TimeRanges(NamedTuple):
    """Cells such as "00:00 - 00:30", taken apart."""

    starts: np.ndarray
    mark: str
    ends: np.ndarray


def split_ranges(cells: Sequence[str] | np.ndarray) -> TimeRanges | None:
    """Returns the starts and ends of cells that are ranges of time, or None if they are not."""
    sample = _sample(cells[:20]) + _sample(cells)  # Every 24th hour alone would show no change.
    for pattern in _RANGE_MARKS:
        triples = [parts for text in sample if len(parts := re.split(pattern, text)) == 3]
        if len(triples) <= len(sample) / 2:
            continue
        starts, marks, ends = zip(*triples, strict=True)
        if marks[0] == "-" and _are_offsets(starts, ends):
            continue
        if all(holds_clock_times(side) or date_formats(side) for side in (starts, ends)):
            padded = [[*re.split(pattern, text, maxsplit=1), "", ""][:3] for text in cells]
            all_starts, _, all_ends = np.array(padded, object).T
            return TimeRanges(all_starts, marks[-1], all_ends)
    return None


def _are_offsets(starts: Sequence[str], ends: Sequence[str]) -> bool:
    """Returns whether texts such as 12:00-05:00 end in an offset from UTC, and are no ranges.

    The end of a range moves with its start, so the difference takes fewer values than the end.
    """
    start_times = read_clock([text.removeprefix(_date_of(text)) or text for text in starts]).local
    lengths = (read_clock(ends).local - start_times) % DAY
    return holds_clock_times(ends) and len(np.unique(lengths)) >= len(set(ends))


def with_range_ends(start: TimePart, ranges: TimeRanges) -> TimePart:
    """Returns the part for the starts of ranges, made to spell each new time as a whole range."""
    if holds_clock_times(ranges.ends) and not (
        start.format and date_formats(ranges.ends, start.format)
    ):
        end = read_clock(ranges.ends.tolist())
        lengths = (end.local - start.local - 1) % DAY + 1
    else:
        end = read_dates(ranges.ends.tolist(), [start.format or date_formats(ranges.ends)[0]])[0]
        lengths = end.local - start.local

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> list[str]:
        """Returns a range of the usual length that starts at each new time."""
        # Months differ in length, so a long range is whole months and a usual remainder.
        months = pd.DateOffset(months=int(np.nanmedian(lengths) // (28 * DAY)))
        in_months = microseconds(to_datetimes(start.local) + months) - start.local
        end_times = times + months + pd.Timedelta(np.nanmedian(lengths - in_months), "us")
        pairs = zip(start.spell(times, near), end.spell(end_times, near), strict=True)
        return [first + ranges.mark + last for first, last in pairs]

    return start._replace(spell=spell)
