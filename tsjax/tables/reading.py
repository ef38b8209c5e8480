"""From the text of a CSV file to columns of numbers."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsjax.tables import numbers
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.columns.roles import make_plan
from tsjax.tables.formats.text.layout import unquote
from tsjax.tables.formats.text.sheet import Sheet, parse_sheet, read_bytes
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, factorize, spread_sample
from tsjax.tables.time.grid import to_grid


def read_table(
    sheet: Sheet, *, missing: Sequence[Any] = (), decimal: str | None = None
) -> tuple[Table, list[str]]:
    """Reads the numbers of each column that holds mostly numbers. Also gives the decimal marks."""
    declared = marker_words(missing)
    factors = [factorize(cells) for cells in sheet.cells]
    texts = [[unquote(cell) for cell in distinct] for _, distinct in factors]
    samples = [spread_sample(distinct, 300) for distinct in texts]
    file_votes = sum(map(numbers.decimal_votes, samples))
    columns, marks = [], []
    for name, (codes, _), distinct, sample in zip(
        sheet.names(), factors, texts, samples, strict=True
    ):
        mark = decimal or numbers.find_decimal(sample, file_votes, sheet.separator)
        column = _read_column(name, codes, distinct, mark or ".", declared)
        if mark is None and column.numbers is not None:
            row = next(i for i, text in enumerate(column.cells) if "," in text or "." in text)
            raise ValueError(
                f"{column.cells[row]} in column {name!r}, {sheet.where(row)}, may have a decimal "
                "mark or a thousands mark. Give the file's decimal mark: --decimal=. or --decimal=,"
            )
        columns.append(column)
        marks.append(mark or ".")
    return Table(columns, sheet.where), marks


def _read_column(
    name: str, codes: np.ndarray, distinct: list[str], decimal: str, declared: set[str]
) -> Column:
    cells = np.array(distinct, object)[codes]
    values = np.array([numbers.read_number(text, decimal) for text in distinct])
    is_word = np.isnan(values)
    for index in np.flatnonzero(is_word):
        text = distinct[index]
        is_word[index] = not (numbers.is_gap(text) or text.lower() in declared)
    words = np.flatnonzero(is_word[codes])
    # Counting distinct cells keeps a column of numbers whose marker, such as ERR, is frequent.
    if len(words) > np.isfinite(values[codes]).sum() and is_word.sum() >= np.isfinite(values).sum():
        return Column(name, cells)
    return Column(name, cells, values[codes], words)


def read_frame(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A CSV file's rows in the order given, as floats and text, under lower-case names."""
    table, _ = read_table(parse_sheet(read_bytes(path)))
    frame = pd.DataFrame(
        {
            i: one.cells if one.numbers is None else one.numbers
            for i, one in enumerate(table.columns)
        }
    )
    return frame.set_axis([one.name.casefold() for one in table.columns], axis=1)


def read_series(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    missing: Sequence[Any] = (),
    time: Sequence[str] = (),
    id: Sequence[str] = (),
    real: Sequence[Any] = (),
    date_format: str | None = None,
    decimal: str | None = None,
) -> dict[str, np.ndarray]:
    """Reads each measured column of a CSV file as a series with even steps, oldest first.

    Gaps and absent rows are NaN. A table of several ids gives "id column" for each pair.
    """
    settings = Settings(
        columns=columns, missing=missing, time=time, id=id, real=real, date_format=date_format
    )
    sheet = parse_sheet(read_bytes(path), missing=missing)
    table, _ = read_table(sheet, missing=missing, decimal=decimal)
    plan = make_plan(table, settings)
    series = {}
    for track in plan.timeline.tracks:
        for index in plan.targets:
            name = f"{track.name} {table.columns[index].name}".strip()
            name += f" {index + 1}" if name in series else ""
            series[name] = to_grid(track, plan.values[index][track.rows])
    return series
