"""The form that all files and containers take on their way to being filled."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Option, keyword

MAX_ROWS = 10_000_000
MAX_CELLS = 30_000_000
MAX_COLUMNS = 2000  # Of readings.


class Column(NamedTuple):
    name: str
    cells: Any  # As given: an object array of text, or a pandas Index.
    numbers: np.ndarray | None = None  # float64 with NaN for gaps, if this is a column of numbers.
    text_rows: np.ndarray | None = None  # Rows of such a column that hold text, such as "<0.5".
    in_index: bool = False  # A level of a pandas index.
    decimals: int | None = None  # The fewest that it is written with; None if it holds any float.
    categorical: bool = False  # Its type says that it takes few values, as a boolean's does.
    locked_rows: np.ndarray | None = (
        None  # Rows that must not be written, as a workbook's formulas.
    )

    @property
    def is_text(self) -> bool:
        return self.numbers is None and isinstance(self.cells, np.ndarray)


class Table(NamedTuple):
    columns: list[Column]
    row_name: Callable[[int], str]  # Names a row as its user would look for it, such as "line 12".
    only_readings: bool = False  # An array or Series: every column is known to be a measurement.
    option: Option = keyword  # Names an option as its user would give it.
    note: str = ""  # For the summary, on which part of a file it is.

    @property
    def length(self) -> int:
        return len(self.columns[0].cells)

    def find(self, names: Iterable[Hashable]) -> list[int]:
        """The positions of named columns. A name may also be "column3", or a list with commas."""
        found: list[int] = []
        for name in map(str, names):
            matches = [i for i, column in enumerate(self.columns) if column.name == name] or [
                i
                for i, column in enumerate(self.columns)
                if name.strip().casefold() in (column.name.casefold(), f"column{i + 1}")
            ]
            if not matches and "," not in name:
                known = ", ".join(repr(column.name) for column in self.columns[:30])
                raise InputError(f"There is no column {name!r}. The columns are {known}.")
            found += matches or self.find(name.split(","))
        return list(dict.fromkeys(found))


class NewRows(NamedTuple):
    """Inserted rows. They are numbered after the table's own."""

    previous: np.ndarray  # For each, the row of its series that precedes it in time.
    ticks: np.ndarray
    order: np.ndarray  # Every row, old and new, in the order to write them.

    @classmethod
    def none(cls, length: int) -> "NewRows":
        return cls(np.zeros(0, int), np.zeros(0), np.arange(length))


class Edits(NamedTuple):
    """What a format has to write. The arrays run over the table's rows, then the inserted ones."""

    values: dict[int, np.ndarray]  # For each column to fill; NaN leaves a cell as it is.
    labels: dict[int, list[str]]  # For a column of text, its values are places in this list.
    new: NewRows
    times: dict[int, Any]  # The inserted rows' cells in the time columns.
    copied: list[int]  # Columns in which an inserted row repeats the row near it, as ids do.

    def rows(self, index: int) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.values[index]))

    def cells(self, index: int) -> np.ndarray:
        """The numbers or texts for `rows(index)`."""
        values = self.values[index][self.rows(index)]
        if index not in self.labels:
            return values
        return np.array(self.labels[index], object)[values.astype(int)]

    def flags(self, index: int) -> np.ndarray:
        """Whether each row is filled, in the order to write them."""
        if index not in self.values:
            return np.zeros(len(self.new.order), bool)
        return ~np.isnan(self.values[index])[self.new.order]

    def cells_and_indices(self, index: int) -> tuple[Any, np.ndarray]:
        """A column's new cells, and each written row's place among its old cells and then those.

        A cell that stays empty has the place -1.
        """
        inserted = len(self.new.previous)
        length = len(self.new.order) - inserted
        places, fresh = np.arange(length + inserted), self.times.get(index, np.zeros(0))
        if index not in self.times:
            places[length:] = self.new.previous if index in self.copied else -1
        if index in self.values:
            fresh = self.cells(index)
            places[self.rows(index)] = length + np.arange(len(fresh))
        return fresh, places[self.new.order]


def name_words(name: str) -> list[str]:
    """Splits a header into lower-case words, without a unit in brackets.

    >>> name_words("StationID"), name_words("Time (s)")
    (['station', 'id'], ['time'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.lower())


def factorize(cells: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among the distinct cells. Unlike pandas's, it takes any text."""
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(cell, len(places)) for cell in cells], int)
    return codes, list(places)


def strided_sample(items: Sequence[Any] | np.ndarray, size: int) -> Any:
    """At most `size` items, from all over `items`."""
    return items[:: len(items) // size + 1]


def fits_in_memory(rows: int, columns: int) -> bool:
    return rows <= MAX_ROWS and rows * columns <= MAX_CELLS


def check_size(rows: int, columns: int) -> None:
    if not fits_in_memory(rows, columns):
        raise InputError(
            f"The table has {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Split it, or if it has many ids use "
            "Parquet or Dask."
        )


def check_width(table: Table) -> None:
    """Raises InputError if a table has more columns of numbers than can be modelled together."""
    if (count := sum(column.numbers is not None for column in table.columns)) > MAX_COLUMNS:
        raise InputError(
            f"The table has {count:,} columns of numbers, and the limit is {MAX_COLUMNS:,}. If "
            f"time runs across it, give {table.option('time', 'across')}. Otherwise split it."
        )
