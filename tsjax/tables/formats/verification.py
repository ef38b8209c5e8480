"""The guarantee for every format: an output differs from its input only in the gaps.

Before an output is put in place it is read back, and compared with the input a block at a time.
Rows, columns, types and every cell that was not a gap must be the same. The only other changes
allowed are the inserted rows and added columns that the user asked for.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.markers import is_marked, marker_values, marker_words
from tsjax.tables.numbers import is_gap
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Edits, Table, factorize


class Cells(NamedTuple):
    """One column of a block."""

    name: str
    values: np.ndarray  # In any form in which `!=` tells of each cell whether it differs.
    type: Any = None


class Block(NamedTuple):
    """Some part of a file, such as its table, a row group, or the lines around the table."""

    name: str
    columns: list[Cells]

    @classmethod
    def of(cls, name: str, items: Iterable[Any]) -> Block:
        """Returns a block of one column, for any items that must stay as they are."""
        return cls(name, [Cells(name, np.fromiter(items, object))])

    @classmethod
    def of_columns(cls, name: str, columns: Mapping[str, Iterable[Any]]) -> Block:
        """Returns a block of Python values, given by header."""
        return cls(name, [Cells(key, np.fromiter(cells, object)) for key, cells in columns.items()])


class Changes(NamedTuple):
    """How a block of the output may differ from the input's. By default it may not."""

    filled: Mapping[int, np.ndarray] = {}  # By column, a mask of the input's rows that may change.
    is_inserted: np.ndarray | None = None  # For each of the output's rows, whether it is new.
    added_columns: int = 0
    row_name: Callable[[int], str] | None = None


NO_CHANGES = Changes()


def allowed_changes(table: Table, edits: Edits, settings: Settings, added_columns: int) -> Changes:
    """Returns the changes that some edits may make: their fills count only where there is a gap."""
    filled = {}
    for index in edits.values:
        has_fill = ~np.isnan(edits.values[index][: table.length])
        filled[index] = has_fill & gap_mask(table.columns[index], settings)
    return Changes(filled, edits.new.order >= table.length, added_columns, table.row_name)


def gap_mask(column: Column, settings: Settings) -> np.ndarray:
    """Returns for each row whether its cell is empty, or holds a marker for no reading."""
    if column.numbers is None:
        markers = marker_words(settings.missing)
        codes, texts = factorize(column.cells)
        gaps = np.array([is_gap(text) or text.lower() in markers for text in texts], bool)[codes]
    else:
        gaps = np.isnan(column.numbers) | is_marked(column.numbers, marker_values(settings.missing))
    for kept_rows in (column.text_rows, column.locked_rows):
        if kept_rows is not None:
            gaps[kept_rows] = False
    return gaps


def check_file(pairs: Iterable[tuple[Block, Block]], changes: Changes) -> None:
    """Stops the run unless the first pair of blocks differs only by `changes`, and no other does.

    The pairs are taken one at a time, so they need not fit in memory together.
    """
    for before, after in pairs:
        check_block(before, after, changes)
        changes = NO_CHANGES


def check_block(before: Block, after: Block, changes: Changes = NO_CHANGES) -> None:
    """Stops the run if a block of the output differs from the input's by more than `changes`."""
    expected = len(before.columns) + changes.added_columns
    if len(after.columns) != expected:
        raise _refusal(f"{before.name} would have {len(after.columns)} columns, not {expected}")
    for index, (old, new) in enumerate(zip(before.columns, after.columns, strict=False)):
        if new.name != old.name:
            raise _refusal(f"column {old.name!r} of {before.name} would become {new.name!r}")
        if new.type != old.type:
            raise _refusal(f"column {old.name!r} would change from {old.type} to {new.type}")
        rows = len(old.values) if changes.is_inserted is None else len(changes.is_inserted)
        if len(new.values) != rows:
            raise _refusal(f"{before.name} would have {len(new.values):,} rows, not {rows:,}")
        kept = new.values if changes.is_inserted is None else new.values[~changes.is_inserted]
        differs = old.values != kept
        differs[changes.filled.get(index, [])] = False
        if differs.any() and changes.row_name:
            place = changes.row_name(int(differs.argmax()))
            raise _refusal(f"the cell of column {old.name!r} on {place} would change")
        if differs.any():
            raise _refusal(f"{before.name} would change")


def _refusal(difference: str) -> InputError:
    """Returns the error for an output that would lose or change something."""
    return InputError(
        f"Nothing was written, because {difference}, and only gaps may change. Try another format "
        "for the output, and report this as a fault in tsjax."
    )
