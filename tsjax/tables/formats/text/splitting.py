"""Cutting text into lines and cells, in such a way that joining them gives the text back.

A `separator` is one character, `spaces.SPACES` for any run of spaces, or "" for a lone column.
"""

import functools
import re

from tsjax.tables.formats.text import spaces

_LINE_END = re.compile(r"(\r\n|\n|\r)")


def split_lines(text: str, separator: str) -> tuple[list[str], list[str]]:
    """Returns the lines, and the characters that end each. A quoted cell may hold line ends."""
    if '"' in text and separator != spaces.SPACES:
        cell = _cell_pattern(separator)
        more_cells = f"(?:{re.escape(separator)}{cell})*+" if separator else ""
        pairs = re.findall(rf"(?!\Z)({cell}{more_cells})(\r\n|\n|\r|\Z)", text)
        return [line for line, _ in pairs], [end for _, end in pairs]
    parts = _LINE_END.split(text)
    parts = [*parts, ""] if parts[-1] else parts[:-1]
    return parts[::2], parts[1::2]


def split_cells(line: str, separator: str) -> list[str]:
    """Returns a line's cells as written, with their quotes and spaces."""
    if not separator:
        return [line]
    if separator == spaces.SPACES:
        return spaces.split(line)
    if '"' in line:
        return _cell_after_separator(separator).findall(separator + line)
    return line.split(separator)


def unquote(cell: str) -> str:
    """Returns a cell's text without its quotes, and without spaces around it."""
    return unquote_exactly(cell.strip()).strip()


def unquote_exactly(cell: str) -> str:
    """Returns a cell's text without its quotes, and with all its spaces."""
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        return cell[1:-1].replace('""', '"')
    return cell


def is_comment(line: str) -> bool:
    """Returns whether a line is like "# a remark", and not like a row that starts with "#N/A"."""
    return line.startswith(("# ", "##", "```")) or line == "#"


def _cell_pattern(separator: str) -> str:
    """Returns the pattern of one cell: wholly in quotes, or else up to the next separator."""
    stop = re.escape(separator) + r"\r\n"
    padding = "" if separator == " " else " *"
    return rf'(?:{padding}"(?:[^"]++|"")*+"{padding}(?![^{stop}])|[^{stop}]*+)'


@functools.cache
def _cell_after_separator(separator: str) -> re.Pattern[str]:
    """Returns the pattern of a separator and a cell, which captures the cell."""
    return re.compile(f"{re.escape(separator)}({_cell_pattern(separator)})")
