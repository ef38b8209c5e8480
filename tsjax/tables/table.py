"""`Table`, which every format is read into, and `Edits`, which every format writes back."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Option, keyword

MAX_ROWS = 10_000_000
MAX_CELLS = 30_000_000
MAX_COLUMNS = 2000  # Only columns of numbers count.


class Column(NamedTuple):
    """One column's cells, with what its format knows about them."""

    name: str
    cells: Any  # As given: an object array of text, or a pandas Index.
    numbers: np.ndarray | None = None  # float64 with NaN for gaps, if this is a column of numbers.
    text_rows: np.ndarray | None = None  # Rows of such a column that hold text, such as "<0.5".
    in_index: bool = False  # Whether it is a level of a pandas index.
    decimals: int | None = None  # The fewest that a fill is written with. None is no rounding.
    categorical: bool = False  # Whether its type has few values, as a boolean's has.
    locked_rows: np.ndarray | None = None  # Rows not to be written, as a workbook's formulas.
    # The range that its type, such as int8 or decimal(4,2), can hold.
    limits: tuple[float, float] = (-np.inf, np.inf)

    @property
    def is_text(self) -> bool:
        """Whether it holds text, rather than numbers or times."""
        return self.numbers is None and isinstance(self.cells, np.ndarray)

    def limits_passed(self, fills: np.ndarray) -> list[str]:
        """Returns such as "price (99.99)" for each limit that some `fills` are cut back to."""
        low, high = self.limits
        passed = {low: (fills < low).any(), high: (fills > high).any()}
        return [f"{self.name} ({limit:.15g})" for limit, is_passed in passed.items() if is_passed]


class Table(NamedTuple):
    """Columns of equal length, and the words in which messages should refer to them."""

    columns: list[Column]
    # Takes a row, counted from 0, and names it as its user would look for it, such as "line 12".
    row_name: Callable[[int], str]
    only_readings: bool = False  # Whether no column can be a time or an id, as in an array.
    option: Option = keyword  # Names an option as its user would give it.
    note: str = ""  # The first line of the summary, such as which sheet was read.

    @property
    def length(self) -> int:
        """The number of rows."""
        return len(self.columns[0].cells)

    def find(self, names: Iterable[Hashable]) -> list[int]:
        """Returns the indices of named columns. A name may be "column3", or a list like "a,b"."""
        found: list[int] = []
        for name in map(str, names):
            matches = self._matching(name)
            if not matches and "," not in name:
                known = ", ".join(repr(column.name) for column in self.columns[:30])
                raise InputError(f"There is no column {name!r}. The columns are {known}.")
            found += matches or self.find(name.split(","))
        return list(dict.fromkeys(found))

    def _matching(self, name: str) -> list[int]:
        """Returns the columns with exactly this name, or else with it in any case or by number."""
        if exact := [index for index, column in enumerate(self.columns) if column.name == name]:
            return exact
        return [
            index
            for index, column in enumerate(self.columns)
            if name.strip().casefold() in (column.name.casefold(), f"column{index + 1}")
        ]


class NewRows(NamedTuple):
    """Rows that are inserted where a time was absent. They are numbered after the table's own."""

    previous: np.ndarray  # For each, the row of its series that precedes it in time.
    ticks: np.ndarray  # The time of each.
    order: np.ndarray  # Every row, old and new, in the order to write them.

    @classmethod
    def none(cls, length: int) -> NewRows:
        """Returns no inserted rows, for a table of `length` rows."""
        return cls(np.zeros(0, int), np.zeros(0), np.arange(length))


class Edits(NamedTuple):
    """What a format has to write. The arrays run over the table's rows, then the inserted ones."""

    values: dict[int, np.ndarray]  # For each column to fill; NaN leaves a cell as it is.
    labels: dict[int, list[str]]  # For a column of text, `values` are indices in this list.
    new: NewRows
    times: dict[int, Any]  # The inserted rows' cells in the time columns.
    copied: list[int]  # Columns in which an inserted row repeats its previous row, as ids do.

    def rows(self, index: int) -> np.ndarray:
        """Returns the rows in which a column gets a value."""
        return np.flatnonzero(~np.isnan(self.values[index]))

    def cells(self, index: int) -> np.ndarray:
        """Returns the numbers or texts that go into `rows(index)`."""
        values = self.values[index][self.rows(index)]
        if index not in self.labels:
            return values
        return np.array(self.labels[index], object)[values.astype(int)]

    def flags(self, index: int) -> np.ndarray:
        """Returns whether each row of a column is filled, in the order of writing."""
        if index not in self.values:
            return np.zeros(len(self.new.order), bool)
        return ~np.isnan(self.values[index])[self.new.order]

    def cells_and_indices(self, index: int) -> tuple[Any, np.ndarray]:
        """Returns a column's new cells, and indices for `concatenate([old_cells, new_cells])`.

        Taking those indices gives the column to write. A cell that stays empty has the index -1.
        """
        inserted = len(self.new.previous)
        length = len(self.new.order) - inserted
        indices = np.arange(length + inserted)
        new_cells = self.times.get(index, np.zeros(0))
        if index not in self.times:
            indices[length:] = self.new.previous if index in self.copied else -1
        if index in self.values:
            new_cells = self.cells(index)
            indices[self.rows(index)] = length + np.arange(len(new_cells))
        return new_cells, indices[self.new.order]


def name_words(name: str) -> list[str]:
    """Returns a header's words in lower case, up to any unit in brackets.

    >>> name_words("StationID"), name_words("Time (s)")
    (['station', 'id'], ['time'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.lower())


def factorize(cells: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """Returns each cell's index among the distinct cells, and those in order of appearance.

    Unlike `pandas.factorize`, it takes text with undecodable bytes.
    """
    indices: dict[Any, int] = {}
    codes = np.array([indices.setdefault(cell, len(indices)) for cell in cells], int)
    return codes, list(indices)


def strided_sample(items: Sequence[Any] | np.ndarray, size: int) -> Any:
    """Returns at most `size` evenly spaced items."""
    return items[:: len(items) // size + 1]


def fits_in_memory(rows: int, columns: int) -> bool:
    """Returns whether a table is small enough to be filled in one piece."""
    return rows <= MAX_ROWS and rows * columns <= MAX_CELLS


def check_size(rows: int, columns: int) -> None:
    """Raises InputError if a table is too large to be filled in one piece."""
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
