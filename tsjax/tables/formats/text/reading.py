"""From the cells of a text file to columns of numbers."""

import re

import numpy as np

from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.text.layout import unquote
from tsjax.tables.formats.text.sheet import Sheet
from tsjax.tables.settings import Settings, flag
from tsjax.tables.table import Column, Table, factorize, strided_sample

_DRESSED = re.compile(r'["\s]')
_COMMON_GAPS = dict.fromkeys(("", "NA", "N/A", "null", "#N/A"), "nan")


def read_table(
    sheet: Sheet, settings: Settings, decimal: str | None = None
) -> tuple[Table, list[str]]:
    """Reads the numbers of each column that holds mostly numbers. Also gives the decimal marks."""
    declared = marker_words(settings.missing)
    texts = [_bare(cells) for cells in sheet.cells]
    samples = [_sample(cells) for cells in texts]
    file_votes = 0 if decimal else sum(map(numbers.decimal_votes, strided_sample(samples, 300)))
    columns, marks = [], []
    for name, cells, sample in zip(sheet.names(), texts, samples, strict=True):
        mark = decimal or numbers.find_decimal(sample, file_votes, sheet.separator)
        column = _read_column(name, cells, mark or ".", declared)
        if mark is None and column.numbers is not None:
            row = next(i for i, text in enumerate(cells) if "," in text or "." in text)
            raise InputError(
                f"{cells[row]} in column {name!r}, {sheet.where(row)}, may have a decimal "
                "mark or a thousands mark. Give the file's decimal mark: --decimal=. or --decimal=,"
            )
        if column.numbers is not None:
            style = numbers.find_style(sample, mark or ".")
            powers = style.exponent and not settings.past_only
            column = column._replace(decimals=None if powers else style.decimals)
        columns.append(column)
        marks.append(mark or ".")
    return Table(columns, sheet.where, option=flag), marks


def _bare(cells: list[str]) -> list[str]:
    return list(map(unquote, cells)) if _DRESSED.search("".join(cells)) else cells


def _sample(cells: list[str]) -> list[str]:
    """Distinct cells, so that a column that is mostly one value still shows its others."""
    some = list(dict.fromkeys(strided_sample(cells, 300)))
    return list(strided_sample(some if len(some) > 100 else list(dict.fromkeys(cells)), 150))


def _read_column(name: str, texts: list[str], decimal: str, declared: set[str]) -> Column:
    cells = np.array(texts, object)
    if decimal == "." and "_" not in "".join(texts):
        try:  # Most columns hold nothing but plain numbers.
            plain = np.array(list(map(float, map(_COMMON_GAPS.get, texts, texts, strict=True))))
            return Column(name, cells, plain, np.zeros(0, int))
        except ValueError:
            pass
    codes, distinct = factorize(texts)
    values = np.array([numbers.read_number(text, decimal) for text in distinct])
    is_word = np.isnan(values)
    for index in np.flatnonzero(is_word):
        text = distinct[index]
        is_word[index] = not (numbers.is_gap(text) or text.lower() in declared)
    words = np.flatnonzero(is_word[codes])
    # Counting distinct cells keeps a column of numbers whose marker, such as ERR, is frequent.
    if len(words) > np.isfinite(values[codes]).sum() and is_word.sum() >= np.isfinite(values).sum():
        return Column(name, cells)
    if not np.isfinite(values).any() and len(words):
        return Column(name, cells)
    return Column(name, cells, values[codes], words)
