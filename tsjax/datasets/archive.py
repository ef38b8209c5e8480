"""Parsing one file of the UCR and UEA archives.

There are three formats: .ts, ARFF, and plain text with a label and then the values on each line.
As in the .ts format, a case is one series, given as a list of its channels.
"""

import functools
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsjax.datasets import arff, timestamps
from tsjax.errors import InputError

type _Lines = dict[int, str]  # By line number.
type _Cases = dict[int, list[np.ndarray]]  # By line number.
type _LineSplitter = Callable[[str], tuple[str | None, list[list[str]]]]
"""Takes a line, and returns its label and the cells of each channel."""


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
    if series.shape[1] == 1:
        series = series[:, 0]
    return Split(series, np.array(labels) if labels else None)


def _header_and_lines(data: bytes) -> tuple[list[str], _Lines]:
    """Returns the lines that start with @, and the data lines without comments or blank rows."""
    header, lines = [], {}
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        line = line.strip(" ")
        if line.lstrip().startswith("@"):
            header.append(line.strip())
        elif line.strip("\t,;") and line[0] not in "#%":
            lines[number] = line
    return header, lines


def _declares(header: list[str], pattern: str) -> bool:
    """Whether a header line starts with @ and then this pattern, in any letter case."""
    return any(re.match(f"@{pattern}", line, re.IGNORECASE) for line in header)


def _parse_lines(lines: _Lines, split: _LineSplitter, source: str) -> tuple[_Cases, list[str]]:
    """Returns each line's channels as numbers, and the labels if the lines have any."""
    cases, labels = {}, []
    for number, line in lines.items():
        try:
            label, channels = split(line)
            cases[number] = [_parse_numbers(cells) for cells in channels]
        except ValueError as error:
            raise InputError(
                f"{source}, line {number}: {error}. Expected a UCR or UEA archive file, with one "
                "series a line."
            ) from None
        if label is not None:
            labels.append(_normalise_label(label))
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
    _check_decimal_commas(lines, source)
    numbered = itertools.dropwhile(lambda item: _is_title(item[1]), lines.items())
    cases, labels = _parse_lines(dict(numbered), _split_plain, source)
    _check_lengths(cases, source)
    return cases, labels


def _separator(line: str) -> str | None:
    """Returns the character between a line's cells, or None if spaces separate them."""
    return next((mark for mark in "\t;," if mark in line), None)


def _split_plain(line: str) -> tuple[str, list[list[str]]]:
    """Splits a label and one channel. A comma that is not the separator is a decimal mark."""
    separator = _separator(line)
    line = line.replace('"', "")
    if separator != ",":
        line = line.replace(",", ".")
    label, *cells = line.split(separator) or [""]
    return label, [cells]


def _check_decimal_commas(lines: _Lines, source: str) -> None:
    """Refuses a file in which every comma inside a number could also mark thousands."""
    ambiguous = None
    for number, line in lines.items():
        if "," not in line or _separator(line) == ",":
            continue
        for cell in re.findall(r"\d+,\d+[eE]?", line):
            if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
                return  # This comma can only be a decimal mark, so the others are too.
            ambiguous = ambiguous or f"line {number}: the comma in {cell}"
    if ambiguous:
        raise InputError(
            f"{source}, {ambiguous} may mark decimals or thousands. Save the file with decimal "
            "points and no thousands marks."
        )


def _is_title(line: str) -> bool:
    """Whether a line is a title or column names: it starts with text, and is not mostly numbers."""
    label, (cells,) = _split_plain(line)
    values = [cell.strip() for cell in cells if cell.strip().lower() not in ("", "?", "na", "nan")]
    numbers = [value for value in values if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", value)]
    starts_with_text = any(char.isalpha() and char != "e" for char in label)  # 1e3 is a number.
    return starts_with_text and len(numbers) <= len(values) / 2


def _parse_numbers(cells: list[str]) -> np.ndarray:
    """Converts cells to floats, with NaN for an empty cell, "?" and "NA"."""
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([np.nan if c.strip() in ("", "?", "NA") else float(c) for c in cells])
    if np.isinf(values).any():
        raise InputError("a value is infinite")
    return values


def _normalise_label(label: str) -> str:
    """Strips quotes, and writes 2, 2.0 and 2.0000000e+00 all as "2"."""
    label = label.strip("' \t")
    try:
        return f"{float(label):.15g}"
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
