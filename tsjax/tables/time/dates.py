"""Dates and times of day as files spell them. Times are float64 microseconds, NaN if absent."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsjax.tables.numbers import is_gap
from tsjax.tables.table import factorize, strided_sample

if TYPE_CHECKING:  # pandas is slow to load, and plain text does without it.
    import pandas as pd

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_ORDERS = ("Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "dbY", "dby", "dBY", "bdY", "BdY", "Ybd")
_MONTHS = ("Ym", "mY", "bY", "by", "BY", "Yb")
_FORMATS = (
    *(mark.join(f"%{code}" for code in order) for order in _ORDERS + _MONTHS for mark in "-/. "),
    *("%Y%m%d", "%d%b%Y", "%b %d, %Y", "%B %d, %Y", "%d. %m. %Y", "%Y年%m月%d日"),
    *("%a, %d %b %Y", "%a %d %b %Y", "%A, %B %d, %Y", "%A, %d %B %Y"),
    *("%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y", "%G-W%V", "%Y-%m-%d %H"),
)
_WITH_CLOCK = re.compile("%[HI]")
_BEFORE_CLOCK = re.compile(r",?[T _]+(?=\d{1,2}[:.]\d\d)|(?<=\d)T(?=\d{4})")
_CLOCK = re.compile(
    r"(?P<lead>,?[T _]*)(?P<hour>[01]?\d|2[0-4])(?P<mark>[:.]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=mark)(?P<second>[0-6]\d)(?:(?P<point>[.,])(?P<fraction>\d+))?)?"
    r"(?:(?P<space>\s?)(?P<half>[AaPp][Mm]))?"
    r"(?P<zone> ?(?:[A-Z]{1,4})?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)"
)


class TimePart(NamedTuple):
    """What one column adds to each row's time."""

    local: np.ndarray  # As the local clock shows it.
    spell: Callable[[pd.DatetimeIndex, np.ndarray], Any]  # Cells for new times, given nearby rows.
    offset: np.ndarray | float = 0.0  # From UTC.
    unread: int | None = None  # The first row whose text is not a time.
    format: str = ""


def microseconds(moments: pd.Index) -> np.ndarray:
    return np.where(moments.isna(), np.nan, moments.as_unit("us").asi8)


def to_datetimes(local: np.ndarray) -> pd.DatetimeIndex:
    import pandas as pd

    return pd.DatetimeIndex(np.round(local).astype(np.int64).view("datetime64[us]"))


def holds_clock_times(cells: np.ndarray) -> bool:
    sample = [text for text in strided_sample(cells, 50) if not is_gap(text)]
    matches = [_CLOCK.fullmatch(text) for text in sample]
    return sum(bool(match and match["mark"]) for match in matches) > len(sample) / 2


def read_clock(cells: Sequence[str]) -> TimePart:
    """Reads times of day, such as 18:00, 18.00.00, 6:00 PM or 18:00:00.25+01:00."""
    codes, distinct = factorize(cells)
    matches = [_CLOCK.fullmatch(text) for text in distinct]
    local, offset = np.array([_clock_time(m) if m else (np.nan, 0.0) for m in matches]).T
    found = [match for match in matches if match]
    model = max(found, key=lambda match: match.start("zone"), default=None)
    hour_width = min((len(match["hour"]) for match in found), default=2)

    def spell(times: pd.DatetimeIndex, near: np.ndarray) -> list[str]:
        if model is None:
            return [""] * len(times)
        zones = [(matches[code] or model)["zone"] for code in codes[near]]
        return [_spell_clock(t, model, hour_width) + z for t, z in zip(times, zones, strict=True)]

    return TimePart(local[codes], spell, offset[codes], _first_unread(local, distinct, codes))


def _clock_time(match: re.Match[str]) -> tuple[float, float]:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    seconds = float(f"{match['second'] or 0}.{match['fraction'] or 0}")
    offset = int(match["hours"] or 0) + int(match["minutes"] or 0) / 60
    local = hour * HOUR + round((int(match["minute"]) * 60 + seconds) * SECOND)
    return local, offset * HOUR * (-1 if match["sign"] == "-" else 1)


def _spell_clock(time: pd.Timestamp, model: re.Match[str], hour_width: int) -> str:
    hour = (time.hour + 11) % 12 + 1 if model["half"] else time.hour
    text = f"{model['lead']}{hour:0{hour_width}}{model['mark']}{time.minute:02}"
    if model["second"]:
        text += f"{model['mark']}{time.second:02}"
    if model["fraction"]:
        text += model["point"] + f"{time.microsecond:06}000"[: len(model["fraction"])]
    if model["half"]:
        half = "pm" if time.hour >= 12 else "am"
        text += model["space"] + (half.upper() if model["half"].isupper() else half)
    return text


def _first_unread(values: np.ndarray, distinct: list[str], codes: np.ndarray) -> int | None:
    unread = [i for i in np.flatnonzero(np.isnan(values)) if not is_gap(distinct[i])]
    return int(np.argmax(codes == unread[0])) if unread else None


def _date_of(text: str) -> str:
    return text[: match.start()] if (match := _BEFORE_CLOCK.search(text)) else text


def parse(texts: Sequence[str], format: str) -> np.ndarray:
    texts = [text if text.isprintable() else "" for text in texts]
    if "Q%q" in format:  # strptime knows no quarters, and a week only with one of its days.
        texts = [re.sub("Q([1-4])", lambda q: f"Q{3 * int(q[1]) - 2}", text) for text in texts]
        format = format.replace("%q", "%m")
    elif format.endswith("%V"):
        texts, format = [f"{text} 1" for text in texts], f"{format} %u"
    if len(texts) < 5000 and not re.search("%[fzZ]", format):
        return np.array([_parse_one(text, format) for text in texts], float)
    import pandas as pd

    parsed = pd.to_datetime(np.array(texts, object), format=format, errors="coerce", utc=True)
    return microseconds(parsed)


def _parse_one(text: str, format: str) -> float:
    try:
        since = datetime.datetime.strptime(text, format) - datetime.datetime(1970, 1, 1)
    except ValueError, re.error:
        return np.nan
    return since / datetime.timedelta(microseconds=1)


def date_formats(cells: np.ndarray, given: str | None = None) -> list[str]:
    """The formats that read most of a sample of the cells: none, unless they are dates."""
    whole = [text for text in strided_sample(cells, 50) if not is_gap(text)]
    if sum(any(map(str.isdigit, text)) for text in whole) <= len(whole) / 2:
        return []

    def reads(format: str) -> bool:
        sample = whole if _WITH_CLOCK.search(format) else [_date_of(text) for text in whole]
        return bool(np.isfinite(parse(sample, format)).sum() > len(sample) / 2)

    if not given:
        marks = set("".join(whole))
        return [f for f in _FORMATS if set(re.sub("%.", "", f)) <= marks and reads(f)]
    # Our own reading of the time of day is the more tolerant, so it gets the first try.
    date_only = re.sub(r",?[T _]*%[HI][:.]%M[^Yy]*$", "", given)
    return list(filter(reads, [date_only, given]))[:1]


def read_dates(cells: Sequence[str], formats: Sequence[str]) -> list[TimePart]:
    """Reads dates, with or without a time of day, in each format that reads the most of them."""
    dates = cells if _WITH_CLOCK.search(formats[0]) else [_date_of(text) for text in cells]
    clock = read_clock([text[len(date) :] for text, date in zip(cells, dates, strict=True)])
    codes, distinct = factorize(dates)
    padded = not any(re.search(r"(?<!\w)\d(?!\d)", text) for text in distinct)

    def reading(format: str, days: np.ndarray) -> TimePart:
        def spell(times: pd.DatetimeIndex, near: np.ndarray) -> list[str]:
            texts = (times.to_period("Q") if "%q" in format else times).strftime(format)
            texts = [text if padded else re.sub(r"(?<![\d:])0(?=\d\b)", "", text) for text in texts]
            return [a + b for a, b in zip(texts, clock.spell(times, near), strict=True)]

        unread = _first_unread(days, distinct, codes)
        local = days[codes] + np.nan_to_num(clock.local)  # Spreadsheets leave out 00:00.
        return TimePart(
            local, spell, clock.offset, clock.unread if unread is None else unread, format
        )

    parsed = {format: parse(distinct, format) for format in formats}
    fewest = min(np.isnan(days).sum() for days in parsed.values())
    return [reading(f, days) for f, days in parsed.items() if np.isnan(days).sum() == fewest]
