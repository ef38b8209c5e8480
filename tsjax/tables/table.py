"""The form that CSV files, pandas objects and arrays all take on their way to being filled."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_ROWS = 10_000_000
MAX_CELLS = 30_000_000


class Column(NamedTuple):
    name: str
    cells: Any  # As given: an object array of text, or a pandas Index.
    numbers: np.ndarray | None = None  # float64 with NaN for gaps, if this is a column of numbers.
    words: np.ndarray | None = None  # Rows of such a column that hold text, such as "<0.5".
    in_index: bool = False  # A level of a pandas index.


class Table(NamedTuple):
    columns: list[Column]
    where: Callable[[int], str]  # Names a row as its user would look for it, such as "line 12".
    plain: bool = False  # An array or Series: every column is known to be a measurement.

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
                raise ValueError(f"There is no column {name!r}. The columns are {known}.")
            found += matches or self.find(name.split(","))
        return list(dict.fromkeys(found))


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


def spread_sample(items: Sequence[Any] | np.ndarray, size: int) -> Any:
    """At most `size` items, from all over `items`."""
    return items[:: len(items) // size + 1]


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"The table has {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Split it, and fill each part."
        )
