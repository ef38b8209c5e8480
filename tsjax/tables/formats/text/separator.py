"""Finding the mark that separates a text file's cells."""

import collections
import re

from tsjax.tables import numbers
from tsjax.tables.formats.text import spaces
from tsjax.tables.formats.text.splitting import is_comment, split_cells, split_lines, unquote
from tsjax.tables.formats.text.structure import SAMPLE_LINES, is_number_or_time, is_word


def find_separator(text: str) -> str:
    """Returns the mark that splits lines most evenly into numbers and times.

    It is a tab, ";", "|" or ",", or one of two stand-ins: `spaces.SPACES`, which is two spaces, for
    any run of spaces, and "" for a file of one column.
    """
    head = text[: max(200_000, 4 * text.find("\n"))]
    scores = {mark: _score(head, mark) for mark in "\t;|,"}
    best = max(scores, key=lambda mark: scores[mark]) if any(scores.values()) else ""
    # A comma may be a decimal mark, between spaces or in a lone column.
    if best in ("", ",") and _is_separated_by_spaces(head, has_commas=best == ","):
        return spaces.SPACES
    if best == "," and _is_one_column_with_commas(head):
        return ""
    return best


def _score(head: str, separator: str) -> float:
    """Returns the share of rows of the commonest width plus the share of cells that are no words.

    It is 0 if the separator is in a third of the lines or fewer.
    """
    lines = [line for line in split_lines(head, separator)[0][:SAMPLE_LINES] if line.strip()]
    rows = [split_cells(line, separator) for line in lines if not is_comment(line)]
    widths = collections.Counter(len(row) for row in rows if len(row) > 1)
    if widths.total() <= len(rows) / 3:
        return 0
    cells = [unquote(cell) for row in rows[-30:] for cell in row[:100]]
    return max(widths.values()) / len(rows) + (1 - sum(map(is_word, cells)) / len(cells))


def _is_separated_by_spaces(head: str, *, has_commas: bool) -> bool:
    """Returns whether spaces set apart a time and a number, or two numbers, in many lines."""
    lines = [line for line in head.splitlines()[:SAMPLE_LINES] if line.strip()]
    rows = [[unquote(cell) for cell in spaces.split(line)] for line in lines]
    later = rows[len(rows) // 2 :]
    data_rows = [
        row
        for row in later
        if sum(map(is_number_or_time, row)) > 1 and any(map(numbers.is_number, row))
    ]
    if not data_rows or len(data_rows) < len(later) / 3:
        return False
    if has_commas:
        has_header = any(len(row) == len(data_rows[0]) and all(map(is_word, row)) for row in rows)
        return has_header and all(
            numbers.is_number(cell) for row in later for cell in row if "," in cell
        )
    with_thousands = re.compile(r"-?\d{1,3}( \d{3})+([.,]\d+)?")
    is_one_number = all(with_thousands.fullmatch(" ".join(row)) for row in data_rows)
    return not (is_one_number and any(len(row) == 1 for row in rows))


def _is_one_column_with_commas(head: str) -> bool:
    """Returns whether each line is one number with a decimal comma, and not two whole numbers."""
    lines = [line.strip() for line in head.splitlines()[:SAMPLE_LINES] if line.strip()]
    unit = numbers.find_unit(lines)
    lines = [numbers.without_unit_or_flag(line, unit) for line in lines]
    number = re.compile(r"[-+]?[\d.]+(,\d+)?")
    first = next((i for i, line in enumerate(lines) if number.fullmatch(line)), 0)
    body = [line for line in lines[first:] if not numbers.is_gap(line)]
    header = lines[max(first - 1, 0) : first]
    return (
        all(map(number.fullmatch, body))
        and not any("," in line for line in header)
        and not all("," in line for line in header + body)
    )
