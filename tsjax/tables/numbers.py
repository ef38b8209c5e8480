"""The one rule for reading a number from text, and for writing a new one in the same style.

A number may have a sign or an accountant's brackets, a currency or per cent sign, thousands marks,
an exponent, its column's unit and a quality flag: `(1.234,5 €)`, `18.2 °C`, `86.6 e`. Which mark
is the decimal one, and what the unit is, are found for a whole column. Text files, the text cells
of workbooks and the files of the UCR archive are all read by this rule.
"""

import functools
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

_GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none", "missing", "\\n"}
    | {"?", ".", "..", "...", ":", "-", "--", "\u2013", "\u2014"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
)
_COMMON_GAPS = dict.fromkeys(("", "?", "NA", "N/A", "null", "#N/A"), "nan")
_THOUSANDS_MARKS = " '\xa0\u202f\udca0"  # The last is Latin-1's no-break space, left undecoded.
_FULL_WIDTH_MARKS = str.maketrans("\uff0e\uff0c\uff0d", ".,-")  # float() knows only such digits.
_OTHER_MARK = {".": ",", ",": "."}
# Eurostat's letters, which come in alphabetical order, or the mark of a footnote.
_FLAG = r"\s(?=[a-z])b?c?d?e?f?n?p?r?s?u?z?|\s?[*†]+|\s?\([a-z]{1,2}\)"
_FLAGGED = re.compile(rf"(.*?\S)(?:{_FLAG})")
_FLAGGED_GAP = re.compile(r": ?@?[a-zA-Z]{1,3}")
_UNITS_SPELLED_LIKE_FLAGS = {"s", "d", "ns"}
_UNIT_LETTER = r"[^\W\d_]|[°℃℉‰\udc80-\udcff]"
_WITH_UNIT = re.compile(
    rf"[-+\u2212]?[\d.,{_THOUSANDS_MARKS}]*\d(?:[eE][-+]?\d+)?"
    rf"(?P<unit>\s?(?:%?(?:{_UNIT_LETTER}))(?:{_UNIT_LETTER}|[/·^]|(?<=[ms^])[23]){{0,11}})"
    rf"(?:{_FLAG})?"
)


class Notation(NamedTuple):
    """What must be known to read a column's numbers."""

    decimal: str = "."
    unit: str = ""


@functools.cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """Returns the pattern of a number with this decimal mark, and with no unit or flag."""
    thousands_mark = f"[{_OTHER_MARK[decimal]}{_THOUSANDS_MARKS}]"
    return re.compile(
        r"(?P<sign>[-+\u2212(]?)(?P<prefix>[$€£] ?)?(?=[.,]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:(?P<thousands>{thousands_mark})\d{{3}})+|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?"
        r"(?(thousands)|(?P<exponent>[eE][-+]?\d+)?)"  # No number has both.
        r"(?P<suffix>\s?[%$€£])?(?P<minus>[-)])?"
    )


def is_gap(text: str) -> bool:
    """Returns whether a cell says that it has no value, as "", "NA" and ": c" do."""
    return text.lower() in _GAPS or (text[0] == ":" and bool(_FLAGGED_GAP.fullmatch(text)))


def read_number(text: str, decimal: str = ".", unit: str = "") -> float:
    """Returns the value of `text`, or NaN if it is not a number.

    >>> read_number("1.234,5", ","), read_number("(12%)"), read_number("86.6 e")
    (1234.5, -12.0, 86.6)
    >>> read_number("12 kg"), read_number("12 kg", unit="kg")
    (nan, 12.0)
    """
    text = without_unit_or_flag(text, unit)
    if text and _OTHER_MARK[decimal] not in text and "_" not in text:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            pass
    match = _number_pattern(decimal).fullmatch(text.translate(_FULL_WIDTH_MARKS))
    if not match:
        return math.nan
    size = float(_plain_digits(match))
    return -size if match["sign"] not in ("", "+") or match["minus"] else size


def is_number(text: str) -> bool:
    """Returns whether a cell is a number with either decimal mark."""
    return any(math.isfinite(read_number(text, decimal)) for decimal in ".,")


def read_bare_numbers(texts: list[str], decimal: str = ".") -> np.ndarray | None:
    """Returns the cells' values with NaN for gaps, or None if any cell needs `read_number`.

    It is many times quicker, but knows only what `float` does and the commonest gaps. Most columns
    hold nothing else.
    """
    joined = "\0".join(texts)
    if "_" in joined or _OTHER_MARK[decimal] in joined:
        return None
    with_points = joined.replace(",", ".").split("\0") if decimal == "," else texts
    if len(with_points) != len(texts):
        return None
    try:
        return np.array(with_points, float)
    except ValueError:
        pass
    try:
        return np.array([_COMMON_GAPS.get(text, text) for text in with_points], float)
    except ValueError:
        return None


def _plain_digits(match: re.Match[str]) -> str:
    """Returns a matched number without its sign, as `float` and `Decimal` read it."""
    whole = re.sub(r"\D", "", match["whole"])
    return f"0{whole}.{match['fraction'] or ''}{match['exponent'] or ''}"


def without_unit_or_flag(text: str, unit: str = "") -> str:
    """Returns a cell without a final quality flag, and then without the `unit`."""
    if text[-1:].isdigit():
        return text.removesuffix(unit.strip()).rstrip() if unit else text
    if match := _FLAGGED.fullmatch(text):
        text = match[1]
    return text.removesuffix(unit.strip()).rstrip()


def find_unit(texts: Sequence[str]) -> str:
    """Returns the unit that most of a column's cells end in, with any space before it, or "".

    A column that mixes units has none, since 900 W and 1.2 kW are not on one scale.

    >>> find_unit(["18.2 °C", "", "9 °C"]), find_unit(["900 W", "1.2 kW"]), find_unit(["5 p"])
    (' °C', '', '')
    """
    cells = [text for text in texts if not is_gap(text)]
    endings = [match["unit"] for text in cells if (match := _WITH_UNIT.fullmatch(text))]
    is_on_every_cell = len(endings) == len(cells) and len(set(endings)) == 1
    if is_on_every_cell and endings[0].strip() in _UNITS_SPELLED_LIKE_FLAGS:
        return endings[0]
    units = [ending for ending in endings if not re.fullmatch(_FLAG, ending)]
    if len(units) > len(cells) / 2 and len(set(map(str.strip, units))) == 1:
        return units[0]
    return ""


def decimal_votes(texts: Sequence[str]) -> int:
    """Returns how many more cells are numbers only with a decimal point than only with a comma.

    So it is positive for a point, negative for a comma, and 0 if the cells do not tell.
    """
    with_point, with_comma = _number_pattern(".").fullmatch, _number_pattern(",").fullmatch
    marked = (text for text in texts if "." in text or "," in text)
    return sum(bool(with_point(text)) - bool(with_comma(text)) for text in marked)


def find_decimal(texts: Sequence[str], file_votes: int, *, comma_separated: bool) -> str | None:
    """Returns a column's decimal mark, or None if its cells, such as 1,360, allow either.

    Args:
        texts: Cells of the column, without units or flags.
        file_votes: The `decimal_votes` of the whole file, for a column that cannot tell by itself.
        comma_separated: Whether commas separate the file's cells, which suggests a decimal point.
    """
    if votes := decimal_votes(texts):
        return "." if votes > 0 else ","
    numbers = [text for text in texts if _number_pattern(".").fullmatch(text)]
    marks = {mark for mark in ".," if any(mark in text for text in numbers)}
    unmarked = [abs(read_number(text)) for text in numbers if not marks & set(text)]
    if file_votes:
        mark = "." if file_votes > 0 else ","
        # 955 beside 1,360 suggests thousands, whatever the comma means in the other columns.
        is_doubtful = mark in marks and not comma_separated and min(unmarked, default=0) > 99
        return None if is_doubtful else mark
    if comma_separated or not marks:
        return "."
    # If every cell is like 1,234 the two readings differ by a factor, which changes no fill.
    return marks.pop() if len(marks) == 1 and not unmarked else None


class NumberStyle(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."
    decimals: int = 0  # The fewest digits after the decimal mark; with an exponent, all of them.
    exponent: str = ""  # "e" or "E" for scientific notation.
    thousands: str = ""
    prefix: str = ""  # A currency sign.
    suffix: str = ""  # A unit, or a currency or per cent sign.

    def write(self, value: float) -> str:
        """Returns a number as text in this style."""
        if self.exponent:
            text = f"{value:.{self.decimals}{self.exponent}}"
            return text.replace(".", self.decimal) + self.suffix
        text = f"{abs(value):.15g}"
        whole, _, fraction = (f"{Decimal(text):f}" if "e" in text else text).partition(".")
        if self.thousands:
            whole = f"{int(whole):,}".replace(",", self.thousands)
        fraction = fraction.ljust(self.decimals, "0")
        digits = whole + self.decimal + fraction if fraction else whole
        return ("-" if value < 0 else "") + self.prefix + digits + self.suffix


def find_style(texts: Sequence[str], decimal: str, unit: str = "") -> NumberStyle:
    """Returns the style of some cells of a column. It has their unit, and none of their flags.

    >>> find_style(["1.200,50", "980,25 e"], ",").write(1100.7)
    '1.100,70'
    """
    numbers = (without_unit_or_flag(text, unit) for text in texts)
    matches = [match for text in numbers if (match := _number_pattern(decimal).fullmatch(text))]
    if not matches:
        return NumberStyle(decimal, suffix=unit)
    scientific = [match for match in matches if match["exponent"]]
    if len(scientific) > len(matches) / 2:
        digits = max(len(match["fraction"] or "") for match in scientific)
        letter = scientific[0]["exponent"][0]
        return NumberStyle(decimal, min(max(digits, 2), 15), exponent=letter, suffix=unit)

    def first(part: str) -> str:
        """Returns a part of the first number that has it, or ""."""
        return next((match[part] for match in matches if match[part]), "")

    lengths = {len(match["fraction"] or "") for match in matches if not match["exponent"]}
    is_fixed = len(lengths) == 1 and max(lengths) < 10
    return NumberStyle(
        decimal,
        decimals=min(lengths) if is_fixed else min(*lengths, 1),
        thousands=first("thousands"),
        prefix=first("prefix"),
        suffix=first("suffix") + unit,
    )


def exact_number(text: str, decimal: str = ".") -> int | float | None:
    """Returns a cell's value if that is all that the cell says, and otherwise None.

    A conversion to Parquet or Excel stores a column of text as numbers only if no cell gives None.
    Storing the number would lose a unit, a flag, a plus sign, a leading zero, a code that only
    looks like a power of ten, or digits that a float cannot hold. The text of each fill is read by
    this too, so that it gets its column's type: an `int`, exact at any length, if it is written as
    a whole number, and otherwise a `float`.

    >>> exact_number("1.234,50", ","), exact_number("1e-05"), exact_number("1234567890123456789")
    (1234.5, 1e-05, 1234567890123456789)
    >>> {exact_number(text) for text in ("007", "+49151", "1E2", "5%", "0.12345678901234567891")}
    {None}
    """
    match = _number_pattern(decimal).fullmatch(text)
    if not match or match["prefix"] or match["suffix"] or match["minus"]:
        return None  # It has words, a currency or per cent sign, or an accountant's minus.
    if match["sign"] not in ("", "-", "\u2212") or re.match(r"0\d", match["whole"]):
        return None  # +49151 and 007 are more likely a telephone number and a code.
    sign = -1 if match["sign"] else 1
    written = Decimal(_plain_digits(match))
    if match["fraction"] is None and not match["exponent"]:
        return sign * int(written)
    if match["fraction"] is None and match["exponent"][1].isdigit():
        return None  # Programs write 1e+02 or 1.0E2, so 1E2 is more likely a code.
    value = float(written)
    digits = len(written.as_tuple().digits)
    shortest = Decimal(repr(value))
    at_same_length = Decimal(f"{value:.{digits - 1}e}")
    if written not in (shortest, at_same_length):
        return None  # The float does not give these digits back.
    return sign * value
