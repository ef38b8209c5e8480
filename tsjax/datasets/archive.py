"""Readers for the files of the UCR and UEA archives: .ts, .arff, .tsv, .txt and the comma form."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsjax.datasets import arff, stamps
from tsjax.errors import InputError

SUFFIXES = (".tsv", ".ts", ".txt", ".arff", ".csv", "")  # In order of preference.


class Split(NamedTuple):
    """The contents of one archive file."""

    series: np.ndarray  # float64 (series, time) or (series, channel, time); NaN gaps and padding.
    labels: np.ndarray | None  # One string a series.


def read_archive(path: str | os.PathLike[str]) -> Split:
    """Reads one archive file. Its form is told from its contents, not from its suffix."""
    return parse_archive(Path(path).read_bytes(), str(path))


def parse_archive(data: bytes, source: str) -> Split:
    """Parses the bytes of an archive file; `source` names it in messages.

    >>> parse_archive(b"@classLabel false\\n@data\\n1,2,3:4,?,6", "example").series
    array([[[ 1.,  2.,  3.],
            [ 4., nan,  6.]]])
    """
    header, lines = _lines(data)
    form, split_case = _form(header)
    if form == "plain" and all(line[-1] in "\t,;" for line in lines.values()):
        lines = {number: line[:-1] for number, line in lines.items()}  # It ends a line, not a gap.
    if form == "plain":
        _check_commas(lines, source)
    cases: dict[int, list[np.ndarray]] = {}
    labels = []
    for number, line in lines.items():
        try:
            label, channels = split_case(line)
            if form == "plain" and not cases and _is_title(str(label), channels[0]):
                continue
            cases[number] = [_numbers(cells) for cells in channels]
        except ValueError as error:
            raise InputError(
                f"{source}, line {number}: {error}. Expected a UCR or UEA archive file, with one "
                "series a line."
            ) from None
        labels.append(label)
    stamped = form == "ts" and any("(" in line.rpartition(",")[0] for line in lines.values())
    # Only .ts files have lines of unequal length; the other forms pad theirs with NaN.
    _check_complete(
        cases, source, ragged=stamped or (form == "ts" and not _says(header, "equallength"))
    )
    rows = _at_stamps(cases, lines, source) if stamped else list(cases.values())
    series = np.full((len(rows), *_extent(rows)), np.nan)
    for channels_out, case in zip(series, rows, strict=True):
        for row, values in zip(channels_out, case, strict=True):
            row[: len(values)] = values
    return Split(
        series[:, 0] if series.shape[1] == 1 else series,
        None if labels[0] is None else np.array([_plain_label(str(label)) for label in labels]),
    )


def _lines(data: bytes) -> tuple[list[str], dict[int, str]]:
    """The header, and the lines of data by their numbers."""
    header, lines = [], {}
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        line = line.strip(" ")
        if line.lstrip().startswith("@"):
            header.append(line.strip())
        elif line.strip("\t,;") and line[0] not in "#%":
            lines[number] = line
    return header, lines


def _says(header: list[str], key: str, value: str = "true") -> bool:
    return any(re.match(rf"@{key}\s*{value}", line, re.IGNORECASE) for line in header)


def _form(header: list[str]) -> tuple[str, Callable[[str], tuple[str | None, list[list[str]]]]]:
    """The form's name, and what takes a line of it to its label and the cells of each channel."""
    if _says(header, "(relation|attribute)", ""):
        return "arff", arff.read_fields(header).split
    if _says(header, "data", ""):
        return "ts", functools.partial(_split_ts, labelled=_says(header, "(class|target)label"))
    return "plain", _split_plain


def _split_ts(line: str, *, labelled: bool) -> tuple[str | None, list[list[str]]]:
    parts = stamps.PAIR.sub(r"\2", line.replace('"', "")).split(":")
    return parts.pop() if labelled else None, [part.split(",") for part in parts]


def _separator(line: str) -> str | None:
    """None stands for spaces."""
    return next((mark for mark in "\t;," if mark in line), None)


def _split_plain(line: str) -> tuple[str, list[list[str]]]:
    line, separator = line.replace('"', ""), _separator(line)
    label, *cells = (line if separator == "," else line.replace(",", ".")).split(separator)
    return label, [cells]


def _check_commas(lines: dict[int, str], source: str) -> None:
    """A comma in a cell is read as a decimal mark, so some cell must show that it is one."""
    first = None
    for number, line in lines.items():
        if "," not in line or _separator(line) == ",":
            continue
        for cell in re.findall(r"\d+,\d+[eE]?", line):
            if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
                return
            first = first or f"line {number}: the comma in {cell}"
    if first:
        raise InputError(
            f"{source}, {first} may mark decimals or thousands. Save the file with decimal "
            "points and no thousands marks."
        )


def _at_stamps(
    cases: dict[int, list[np.ndarray]], lines: dict[int, str], source: str
) -> list[list[np.ndarray]]:
    found = []
    for number, case in cases.items():
        channels = re.split(r":(?![^()]*\))", lines[number])[: len(case)]  # Not inside a stamp.
        found.append([[stamp for stamp, _ in stamps.PAIR.findall(part)] for part in channels])
        for values, times in zip(case, found[-1], strict=True):
            if len(times) != len(values) and not np.isnan(values).all():
                raise InputError(f"{source}, line {number}: a value lacks a stamp. Give each one.")
    try:
        return stamps.at_stamps(list(cases.values()), found)
    except ValueError as error:
        raise InputError(f"{source}: {error}.") from None


def _is_title(label: str, cells: list[str]) -> bool:
    """Whether a line above the first series is a title or a row of column names."""
    values = [cell.strip() for cell in cells if cell.strip().lower() not in ("", "?", "na", "nan")]
    numbers = sum(bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell)) for cell in values)
    return any(map(str.isalpha, label.replace("e", ""))) and numbers <= len(values) / 2


def _numbers(cells: list[str]) -> np.ndarray:
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([np.nan if c.strip() in ("", "?", "NA") else float(c) for c in cells])
    if np.isinf(values).any():
        raise InputError("a value is infinite")
    return values


def _plain_label(label: str) -> str:
    """Spells 2, 2.0 and 2.0000000e+00 alike."""
    label = label.strip("' \t")
    try:
        return f"{float(label):.15g}"
    except ValueError:
        return label


def _extent(cases: list[list[np.ndarray]]) -> tuple[int, int]:
    """The most channels, and the most values in a channel."""
    return max(map(len, cases)), max((len(row) for case in cases for row in case), default=0)


def _check_complete(cases: dict[int, list[np.ndarray]], source: str, *, ragged: bool) -> None:
    if not cases or not _extent(list(cases.values()))[1]:
        raise InputError(f"{source} holds no series. Get the file again.")
    channels, length = _extent(list(cases.values()))
    for number, case in cases.items():
        if len(case) < channels or not (ragged or all(len(row) == length for row in case)):
            raise InputError(
                f"{source}, line {number} is shorter than the others, so the file is cut off or "
                "damaged. Get it again, or pad short series with NaN."
            )
