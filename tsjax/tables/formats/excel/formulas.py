"""Which formulas' stored results are made stale by a change to some cells."""

import bisect
import collections
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

Cell = tuple[int, int]  # Row and column, from 1.
Area = tuple[str, float, float, float, float]  # Sheet, left, top, right, bottom.
_INDIRECT = re.compile(r"\b(INDIRECT|OFFSET)\(", re.IGNORECASE)


def stale_formulas(book: Any, sheet: str, changed: Iterable[Cell]) -> dict[str, set[Cell]]:
    """By sheet. `book` is an openpyxl workbook that was loaded with its formulas."""
    rows: dict[str, dict[int, list[int]]] = collections.defaultdict(dict)  # Of changed cells.

    def change(sheet: str, row: int, column: int) -> None:
        bisect.insort(rows[sheet.casefold()].setdefault(column, []), row)

    def is_changed(area: Area) -> bool:
        sheet, left, top, right, bottom = area
        within = (own for column, own in rows[sheet].items() if left <= column <= right)
        return any(
            bisect.bisect_left(own, top) < bisect.bisect_right(own, bottom) for own in within
        )

    for cell in sorted(changed):
        change(sheet, *cell)
    stale: dict[str, set[Cell]] = collections.defaultdict(set)
    waiting, count = list(_formulas(book)), -1
    while len(waiting) != count:  # One that is stale makes those that use it stale.
        count, fresh = len(waiting), waiting[:0]
        for title, cell, areas in waiting:
            if areas is None or any(map(is_changed, areas)):
                stale[title].add(cell)
                change(title, *cell)
            else:
                fresh.append((title, cell, areas))
        waiting = fresh[::-1]  # Chains run up a sheet as well as down.
    return stale


def _formulas(book: Any) -> Iterator[tuple[str, Cell, list[Area] | None]]:
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            text = getattr(cell.value, "text", cell.value)
            yield sheet.title, (cell.row, cell.column), _areas(text, sheet.title)


def _areas(formula: Any, sheet: str) -> list[Area] | None:
    """What a formula reads, or None if it may read anything, as through a name."""
    from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
    from openpyxl.utils.cell import range_boundaries

    if not isinstance(formula, str) or _INDIRECT.search(formula):
        return None
    areas: list[Area] = []
    try:
        for token in Tokenizer(formula).items:
            if token.subtype == Token.RANGE:
                title, _, cells = token.value.rpartition("!")
                left, top, right, bottom = range_boundaries(cells)
                if ":" in title or (":" not in cells and not (left and top)):
                    return None
                title = title.strip("'").replace("''", "'") or sheet
                ends = left or 0, top or 0, right or math.inf, bottom or math.inf
                areas.append((title.casefold(), *ends))
    except ValueError, TokenizerError:
        return None
    return areas
