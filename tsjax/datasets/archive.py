"""Parsing one file of the UCR and UEA archives.

There are three formats: .ts, ARFF, and plain text with a label and then the values on each line.
As in the .ts format, a case is one series, given as a list of its channels.
"""

import functools
import itertools
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsjax.datasets import arff, timestamps
from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.numbers import Notation

type _Lines = dict[int, str]  # Each line's text by its number, which counts from 1.
type _Cases = dict[int, list[np.ndarray]]  # Each line's channels by its number.
type _LineSplitter = Callable[[str], tuple[str | None, list[list[str]]]]
"""Takes a line, and returns its label and the cells of each channel."""

_BARE = Notation()  # The .ts and ARFF formats have decimal points and no units.
_SAMPLE_CELLS = 2000  # A file's decimal mark is judged on this many of those that hold a comma.


class Split(NamedTuple):
    """The contents of one archive file."""

    series: np.ndarray  # float64 (series, time) or (series, channel, time); NaN gaps and padding.
    labels: np.ndarray | None  # One string for each series, if the file has labels.


def read_archive(path: str | os.PathLike[str]) -> Split:
    """Returns the series and labels of one file. Its contents decide the format, not its suffix."""
    return parse_archive(Path(path).read_bytes(), str(path))


def parse_archive(data: bytes, source: str) -> Split:
    """Returns the series and labels in the bytes of a file. `source` names it in messages.

    >>> parse_archive(b"@classLabel false\\n@data\\n1,2,3:4,?,6", "example").series
    array([[[ 1.,  2.,  3.],
            [ 4., nan,  6.]]])
    """
    header, lines = _header_and_lines(data)
    if _declares(header, "(relation|attribute)"):
        cases, labels = _parse_lines(lines, arff.read_fields(header).split, source)
        _check_lengths(cases, source)
    elif _declares(header, "data"):
        cases, labels = _parse_ts(header, lines, source)
    else:
        cases, labels = _parse_plain(lines, source)
    series = _stack(cases)
    for number in itertools.compress(cases, np.isinf(series).any(axis=(1, 2))):
        raise InputError(f"{source}, line {number}: a value is infinite. Write NaN for a gap.")
    if series.shape[1] == 1:
        series = series[:, 0]
    return Split(series, np.array(labels) if labels else None)


def _header_and_lines(data: bytes) -> tuple[list[str], _Lines]:
    """Returns the lines that start with @, and the data lines without comments or blank rows."""
    header = []
    lines = {}
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        line = line.strip(" ")
        if line.lstrip().startswith("@"):
            header.append(line.strip())
        elif line.strip("\t,;") and line[0] not in "#%":
            lines[number] = line
    return header, lines


def _declares(header: list[str], pattern: str) -> bool:
    """Returns whether a header line starts with @ and then this pattern, in any letter case."""
    return any(re.match(f"@{pattern}", line, re.IGNORECASE) for line in header)


def _parse_lines(
    lines: _Lines, split: _LineSplitter, source: str, notation: Notation = _BARE
) -> tuple[_Cases, list[str]]:
    """Returns each line's channels as numbers, and the labels if the lines have any."""
    cases = {}
    labels = []
    for number, line in lines.items():
        try:
            label, channels = split(line)
            cases[number] = [_parse_numbers(cells, notation) for cells in channels]
        except ValueError as error:
            raise InputError(
                f"{source}, line {number}: {error}. Expected a UCR or UEA archive file, with one "
                "series a line."
            ) from None
        if label is not None:
            labels.append(_normalise_label(label, notation.decimal))
    return cases, labels


def _parse_ts(header: list[str], lines: _Lines, source: str) -> tuple[_Cases, list[str]]:
    """Parses a .ts file, the only format whose series may differ in length without padding."""
    labelled = _declares(header, r"(class|target)label\s*true")
    cases, labels = _parse_lines(lines, functools.partial(_split_ts, labelled=labelled), source)
    # A bracket after the last comma belongs to the label, and not to a (timestamp,value) pair.
    timestamped = any("(" in line.rpartition(",")[0] for line in lines.values())
    equal_length = _declares(header, r"equallength\s*true") and not timestamped
    _check_lengths(cases, source, equal_length=equal_length)
    if timestamped:
        cases = _place_at_timestamps(cases, lines, source)
    return cases, labels


def _split_ts(line: str, *, labelled: bool) -> tuple[str | None, list[list[str]]]:
    """Splits a line such as "1,2,3:4,5,6:label", leaving out any timestamps."""
    parts = timestamps.PAIR.sub(r"\2", line.replace('"', "")).split(":")
    label = parts.pop() if labelled else None
    return label, [part.split(",") for part in parts]


def _place_at_timestamps(cases: _Cases, lines: _Lines, source: str) -> _Cases:
    """Reads each line's timestamps, and returns the cases on a regular grid of them."""
    stamps = []
    for number, case in cases.items():
        # A colon inside brackets is part of a time of day, and does not end a channel.
        channels = re.split(r":(?![^()]*\))", lines[number])[: len(case)]
        case_stamps = [[stamp for stamp, _ in timestamps.PAIR.findall(text)] for text in channels]
        for values, channel_stamps in zip(case, case_stamps, strict=True):
            if len(channel_stamps) != len(values) and not np.isnan(values).all():
                raise InputError(
                    f"{source}, line {number}: a value lacks a timestamp. Give each one."
                )
        stamps.append(case_stamps)
    try:
        return dict(zip(cases, timestamps.on_grid(list(cases.values()), stamps), strict=True))
    except ValueError as error:
        raise InputError(f"{source}: {error}.") from None


def _parse_plain(lines: _Lines, source: str) -> tuple[_Cases, list[str]]:
    """Parses delimited text, skipping any titles above the first series."""
    if all(line[-1] in "\t,;" for line in lines.values()):
        # A separator that ends every line is a terminator, and does not stand for a gap.
        lines = {number: line[:-1] for number, line in lines.items()}
    lines = dict(itertools.dropwhile(lambda item: _is_title(item[1]), lines.items()))
    cases, labels = _parse_lines(lines, _split_plain, source, _find_notation(lines, source))
    _check_lengths(cases, source)
    return cases, labels


def _separator(line: str) -> str | None:
    """Returns the character between a line's cells, or None if spaces separate them."""
    return next((mark for mark in "\t;," if mark in line), None)


def _split_plain(line: str) -> tuple[str, list[list[str]]]:
    """Returns a line's label, and the cells of its one channel."""
    label, *cells = line.replace('"', "").split(_separator(line)) or [""]
    return label, [cells]


def _plain_cells(line: str) -> list[str]:
    """Returns the cells after a line's label, without the spaces around them."""
    return [cell.strip() for cell in _split_plain(line)[1][0]]


def _find_notation(lines: _Lines, source: str) -> Notation:
    """Returns the file's decimal mark and unit. It refuses commas that could mean either thing."""
    unit = numbers.find_unit(_plain_cells(next(iter(lines.values()), ""))[:100])
    cells_with_commas = (
        (number, numbers.without_unit_or_flag(cell, unit))
        for number, line in lines.items()
        if "," in line and _separator(line) != ","
        for cell in _plain_cells(line)
        if "," in cell
    )
    sample = list(itertools.islice(cells_with_commas, _SAMPLE_CELLS))
    votes = numbers.decimal_votes([cell for _, cell in sample])
    if sample and not votes:
        number, cell = sample[0]
        raise InputError(
            f"{source}, line {number}: the comma in {cell} may mark decimals or thousands. Save "
            "the file with decimal points and no thousands marks."
        )
    return Notation("," if votes < 0 else ".", unit)


def _is_title(line: str) -> bool:
    """Whether a line is a title or column names: it starts with text, and is not mostly numbers."""
    label, _ = _split_plain(line)
    if numbers.is_number(label) or not any(map(str.isalpha, label)):
        return False
    cells = [cell for cell in _plain_cells(line) if not numbers.is_gap(cell)]
    unit = numbers.find_unit(cells)
    count = sum(numbers.is_number(numbers.without_unit_or_flag(cell, unit)) for cell in cells)
    return count <= len(cells) / 2


def _parse_numbers(cells: list[str], notation: Notation) -> np.ndarray:
    """Returns cells as floats, with NaN for a gap."""
    values = numbers.read_bare_numbers(cells, notation.decimal)
    if values is None:
        values = np.array([_parse_number(cell.strip(), notation) for cell in cells])
    return values


def _parse_number(text: str, notation: Notation) -> float:
    """Returns one cell's value, or NaN for a gap. It refuses any other text."""
    value = numbers.read_number(text, *notation)
    if math.isnan(value) and not numbers.is_gap(text):
        raise InputError(f"{text[:40]!r} is not a number")
    return value


def _normalise_label(label: str, decimal: str) -> str:
    """Strips quotes, and writes 2, 2.0 and 2.0000000e+00 all as "2"."""
    label = label.strip("' \t")
    try:
        return f"{float(label.replace(decimal, '.')):.15g}"
    except ValueError:
        return label


def _largest_shape(cases: _Cases) -> tuple[int, int]:
    """Returns the most channels in a case, and the most values in a channel."""
    channels = max(map(len, cases.values()), default=0)
    length = max((len(channel) for case in cases.values() for channel in case), default=0)
    return channels, length


def _check_lengths(cases: _Cases, source: str, *, equal_length: bool = True) -> None:
    """Refuses an empty file, and a line that lacks a channel or, if `equal_length`, a value."""
    channels, length = _largest_shape(cases)
    if not length:
        raise InputError(f"{source} holds no series. Get the file again.")
    for number, case in cases.items():
        lacks_values = equal_length and any(len(channel) < length for channel in case)
        if len(case) < channels or lacks_values:
            raise InputError(
                f"{source}, line {number} is shorter than the others, so the file is cut off or "
                "damaged. Get it again, or pad short series with NaN."
            )


def _stack(cases: _Cases) -> np.ndarray:
    """Returns `(series, channel, time)`, with NaN after the end of a shorter channel."""
    series = np.full((len(cases), *_largest_shape(cases)), np.nan)
    for row, case in enumerate(cases.values()):
        for channel, values in enumerate(case):
            series[row, channel, : len(values)] = values
    return series
