"""Numbers as a file spells them: reading a column, and writing a fill in the same style."""

import functools
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

_GAPS = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none", "missing", "\\n")
) | {
    "?",
    ".",
    "..",
    "...",
    ":",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "#n/a",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
}
_SPACES = " '\xa0\u202f\udca0"  # Between thousands. The last is Latin-1's no-break space.
_FULL_WIDTH = str.maketrans("\uff0e\uff0c\uff0d", ".,-")  # float() knows such digits, but no marks.
_OTHER = {".": ",", ",": "."}


def is_gap(text: str) -> bool:
    return text.lower() in _GAPS


@functools.cache
def _pattern(decimal: str) -> re.Pattern[str]:
    return re.compile(
        r"(?P<sign>[-+\u2212(]?)(?P<before>[$€£] ?)?(?=[.,]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:(?P<group>[{_OTHER[decimal]}{_SPACES}])\d{{3}})+|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
        r"(?P<after>\s?[%$€£])?(?P<minus>[-)])?"
    )


def read_number(text: str, decimal: str = ".") -> float:
    """The value of `text`, or NaN if it is not a number.

    >>> read_number("1.234,5", ","), read_number("(12%)"), read_number("12 apples")
    (1234.5, -12.0, nan)
    """
    if text and _OTHER[decimal] not in text and "_" not in text:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            pass
    if not (match := _pattern(decimal).fullmatch(text.translate(_FULL_WIDTH))):
        return math.nan
    whole = re.sub(r"\D", "", match["whole"])
    value = float(f"0{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return -value if match["sign"] not in "+" or match["minus"] else value


def decimal_votes(texts: Sequence[str]) -> int:
    """How many more cells can be read only with a decimal point than only with a comma."""
    point, comma = _pattern(".").fullmatch, _pattern(",").fullmatch
    marked = (text for text in texts if "." in text or "," in text)
    return sum(bool(point(text)) - bool(comma(text)) for text in marked)


def find_decimal(texts: Sequence[str], file_votes: int, separator: str) -> str | None:
    """A column's decimal mark, from its own cells or else the file's. None if it is ambiguous."""
    if votes := decimal_votes(texts):
        return "." if votes > 0 else ","
    numbers = [text for text in texts if _pattern(".").fullmatch(text)]
    marks = {mark for mark in ".," if any(mark in text for text in numbers)}
    bare = [abs(read_number(text)) for text in numbers if not marks & set(text)]
    if file_votes:
        mark = "." if file_votes > 0 else ","
        # 955 beside 1,360 suggests thousands, whatever the comma means in the other columns.
        return None if mark in marks and separator != "," and min(bare, default=0) > 99 else mark
    if separator == "," or not marks:
        return "."
    # If every cell is like 1,234 the two readings differ by a factor, which changes no fill.
    return marks.pop() if len(marks) == 1 and not bare else None


class Style(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."
    decimals: int = 0  # The fewest; with an exponent, all of them.
    exponent: str = ""
    group: str = ""
    before: str = ""
    after: str = ""

    def write(self, value: float) -> str:
        if self.exponent:
            return f"{value:.{self.decimals}{self.exponent}}".replace(".", self.decimal)
        text = f"{abs(value):.15g}"
        whole, _, fraction = (f"{Decimal(text):f}" if "e" in text else text).partition(".")
        whole = f"{int(whole):,}".replace(",", self.group) if self.group else whole
        fraction = fraction.ljust(self.decimals, "0")
        number = whole + self.decimal + fraction if fraction else whole
        return ("-" if value < 0 else "") + self.before + number + self.after


def find_style(texts: Sequence[str], decimal: str) -> Style:
    """The style of some observed cells.

    >>> find_style(["1.200,50", "980,25"], ",").write(1100.7)
    '1.100,70'
    """
    matches = [match for text in texts if (match := _pattern(decimal).fullmatch(text))]
    if not matches:
        return Style(decimal)
    powers = [match for match in matches if match["exponent"]]
    if len(powers) > len(matches) / 2:
        digits = max(len(match["fraction"] or "") for match in powers)
        return Style(decimal, min(max(digits, 2), 15), exponent=powers[0]["exponent"][0])
    written = {len(match["fraction"] or "") for match in matches if not match["exponent"]}
    group, before, after = (
        next((match[part] for match in matches if match[part]), "")
        for part in ("group", "before", "after")
    )
    fixed = len(written) == 1 and max(written) < 10
    return Style(decimal, min(written) if fixed else min(*written, 1), "", group, before, after)
