"""From the cells of a text file or a sheet to columns of numbers."""

import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from tsjax.errors import InputError
from tsjax.tables import numbers
from tsjax.tables.columns.markers import marker_words
from tsjax.tables.formats.text.parsing import ParsedText
from tsjax.tables.formats.text.splitting import unquote
from tsjax.tables.numbers import Notation
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table, factorize, strided_sample

_QUOTE_OR_SPACE = re.compile(r'["\s]')


def read_columns(
    parsed: ParsedText,
    settings: Settings,
    decimal: str | None,
    row_name: Callable[[int], str],
    number_cells: Sequence[np.ndarray] = (),
) -> tuple[list[Column], list[Notation]]:
    """Returns the columns, with their numbers if they hold mostly numbers, and their notations.

    Args:
        parsed: The cells.
        settings: The user's, for the words that mark a gap.
        decimal: The decimal mark, if the user has stated it.
        row_name: Names a row in a message.
        number_cells: For a workbook, each column's mask of the cells that are stored as numbers.
            They are spelled with a decimal point, whatever mark the text cells have.
    """
    texts = [np.array(_unquoted(cells), object) for cells in parsed.cells]
    stored = number_cells or [np.zeros(len(parsed.rows), bool)] * len(texts)
    samples = [_sample(own[~mask].tolist()) for own, mask in zip(texts, stored, strict=True)]
    units = list(map(numbers.find_unit, samples))
    samples = [
        [numbers.without_unit_or_flag(text, unit) for text in sample]
        for sample, unit in zip(samples, units, strict=True)
    ]
    file_votes = sum(map(numbers.decimal_votes, strided_sample(samples, 300)))
    comma_separated = parsed.separator == "," and not number_cells
    columns, notations = [], []
    for name, cells, mask, sample, unit in zip(
        parsed.names(), texts, stored, samples, units, strict=True
    ):
        stored_sample = _sample(cells[mask].tolist())
        # A stored number shows the size of the readings, but nothing of the text cells' marks.
        sizes = [text.partition(".")[0] for text in stored_sample]
        mark = decimal or numbers.find_decimal(
            sample + sizes, file_votes, comma_separated=comma_separated
        )
        notation = Notation(mark or ".", unit)
        column = _read_column(name, cells, mask, notation, marker_words(settings.missing))
        if column.numbers is not None:
            if mark is None:
                raise _ambiguous_mark(column, mask, row_name)
            sample += [text.replace(".", mark) for text in stored_sample]
            style = numbers.find_style(sample, mark)
            has_any_digits = style.exponent and not settings.past_only
            column = column._replace(decimals=None if has_any_digits else style.decimals)
        columns.append(column)
        notations.append(notation)
    return columns, notations


def _unquoted(cells: list[str]) -> list[str]:
    """Returns the cells without quotes or padding. Most columns have none."""
    return list(map(unquote, cells)) if _QUOTE_OR_SPACE.search("".join(cells)) else cells


def _sample(cells: list[str]) -> list[str]:
    """Returns some distinct cells, so that a column of mostly one value still shows its others."""
    distinct = list(dict.fromkeys(strided_sample(cells, 300)))
    if len(distinct) <= 100:
        distinct = list(dict.fromkeys(cells))
    return list(strided_sample(distinct, 150))


def _ambiguous_mark(
    column: Column, stored: np.ndarray, row_name: Callable[[int], str]
) -> InputError:
    """Returns the error for a column with numbers such as 1,360 and no sign of what they mean."""
    text_rows = np.flatnonzero(~stored).tolist()
    row = next(row for row in text_rows if re.search(r"[.,]\d", column.cells[row]))
    return InputError(
        f"{column.cells[row]} in column {column.name!r}, {row_name(row)}, may have a decimal mark "
        "or a thousands mark. Give the file's decimal mark: --decimal=. or --decimal=,"
    )


def _read_column(
    name: str, cells: np.ndarray, stored: np.ndarray, notation: Notation, markers: set[str]
) -> Column:
    """Returns a column of numbers, or one of text if it has more words than numbers."""
    texts = cells.tolist()
    if notation.decimal != ".":
        for row in np.flatnonzero(stored):
            texts[row] = texts[row].replace(".", notation.decimal)
    if (values := numbers.read_bare_numbers(texts, notation.decimal)) is not None:
        return Column(name, cells, values, text_rows=np.zeros(0, int))
    codes, distinct = factorize(texts)
    values = np.array([numbers.read_number(text, *notation) for text in distinct])
    is_number = np.isfinite(values)
    is_word = np.isnan(values)
    for index in np.flatnonzero(is_word):
        text = distinct[index]
        is_word[index] = not (numbers.is_gap(text) or text.lower() in markers)
    text_rows = np.flatnonzero(is_word[codes])
    # Counting distinct cells too keeps a column of numbers in which ERR is frequent.
    if len(text_rows) > is_number[codes].sum() and is_word.sum() >= is_number.sum():
        return Column(name, cells)
    return Column(name, cells, values[codes], text_rows=text_rows)


def find_side_tables(table: Table, settings: Settings) -> list[int]:
    """Returns the columns of any other tables that stand beside the readings, such as parameters.

    Such a table is set apart by an empty column with no header, and does not end where the
    readings do. It is much shorter, or has labels or times of its own. One that the user has named
    a column of is no side table.
    """
    is_spacer = [
        column.name == f"column{index + 1}" and not any(column.cells)
        for index, column in enumerate(table.columns)
    ]
    runs = itertools.groupby(range(len(is_spacer)), lambda index: is_spacer[index])
    groups = [list(indices) for spacer, indices in runs if not spacer]
    if len(groups) < 2:
        return []
    lengths = [max(_length_in_use(table.columns[index]) for index in group) for group in groups]
    main_length = next(length for length in lengths if length >= max(lengths) / 2)
    named = table.find([*settings.columns, *settings.id])
    side = []
    for group, length in zip(groups, lengths, strict=True):
        has_text = any(table.columns[index].numbers is None for index in group)
        stands_apart = length != main_length and (has_text or length < main_length / 2)
        if stands_apart and not set(group) & set(named):
            side += group
    return side


def _length_in_use(column: Column) -> int:
    """Returns the number of rows up to a column's last cell that is not empty."""
    return int(np.flatnonzero(column.cells != "").max(initial=-1)) + 1
