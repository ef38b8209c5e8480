"""Readers for the files of the UCR and UEA archives: .ts, .arff, .tsv, .txt and the comma form."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

SUFFIXES = (".tsv", ".ts", ".txt", ".arff", ".csv", "")  # In order of preference.

_TIMESTAMPED = re.compile(r"\([^()]*,([^(),]*)\)")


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
    header: dict[str, str] = {}
    cases: dict[int, list[np.ndarray]] = {}
    labels = []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        line = line.strip(" ")
        if not line.strip("\t,;") or line[0] in "#%":
            continue
        if line[0] == "@":
            key, *value = line[1:].lower().split(None, 1) or [""]
            header[key] = "".join(value).strip()
            continue
        label, channels = _split_case(line.replace('"', ""), header)
        if not header and not cases and _is_title(str(label), channels[0]):
            continue
        try:
            cases[number] = [_numbers(cells) for cells in channels]
        except ValueError as error:
            raise ValueError(
                f"{source}, line {number}: {error}. Expected a UCR or UEA archive file, with one "
                "series a line."
            ) from None
        labels.append(label)
    _check_complete(cases, header, source)
    series = np.full((len(cases), *_extent(list(cases.values()))), np.nan)
    for rows, case in zip(series, cases.values(), strict=True):
        for row, values in zip(rows, case, strict=True):
            row[: len(values)] = values
    return Split(
        series[:, 0] if series.shape[1] == 1 else series,
        None if labels[0] is None else np.array([_plain_label(str(label)) for label in labels]),
    )


def _split_case(line: str, header: dict[str, str]) -> tuple[str | None, list[list[str]]]:
    """A line's label, and the cells of each channel."""
    if "relation" in header:  # ARFF. Several channels share one quoted field.
        values, _, label = line.rpartition(",")
        return label, [part.split(",") for part in values.strip("' ").split("\\n")]
    if "data" in header:  # .ts
        parts = _TIMESTAMPED.sub(r"\1", line).split(":")
        labelled = any(header.get(k, "").startswith("true") for k in ("classlabel", "targetlabel"))
        return parts.pop() if labelled else None, [part.split(",") for part in parts]
    separator = next((mark for mark in "\t;," if mark in line), None)
    label, *cells = (line if separator == "," else line.replace(",", ".")).split(separator)
    return label, [cells]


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
        raise ValueError("a value is infinite")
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


def _check_complete(
    cases: dict[int, list[np.ndarray]], header: dict[str, str], source: str
) -> None:
    if not cases or not _extent(list(cases.values()))[1]:
        raise ValueError(f"{source} holds no series. Get the file again.")
    channels, length = _extent(list(cases.values()))
    # Only .ts files have lines of unequal length; the other forms pad theirs with NaN.
    is_ts = "data" in header and "relation" not in header
    ragged = is_ts and header.get("equallength") != "true"
    for number, case in cases.items():
        if len(case) < channels or not (ragged or all(len(row) == length for row in case)):
            raise ValueError(
                f"{source}, line {number} is shorter than the others, so the file is cut off or "
                "damaged. Get it again, or pad short series with NaN."
            )
