"""Finding the formulas whose stored results go stale when some cells change."""

import bisect
import collections
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

lazy from openpyxl.formula import tokenizer, translate
lazy from openpyxl.utils import cell as references

from tsjax.tables.formats.excel.cells import Area, Formula, SheetCells, rows_within

type Place = tuple[int, int]  # Row and column, from 1.

_READS_ANYWHERE = re.compile(r"\b(INDIRECT|OFFSET)\(", re.IGNORECASE)
# These stretch a short range of results to the size of the range that they search.
_STRETCHES = re.compile(r"\b(SUMIF|AVERAGEIF|LOOKUP)\(", re.IGNORECASE)


class _Computation(NamedTuple):
    """One formula, with what it reads and where its results are stored."""

    sheet: str
    results: list[Place]
    inputs: list[tuple[str, Area]] | None  # With their sheets. None if it may read anything.


def stale_results(
    sheets: Mapping[str, SheetCells], title: str, changed: Iterable[Place]
) -> dict[str, set[Place]]:
    """Returns by sheet the results that depend, at any remove, on `changed` cells of one sheet."""
    changed_rows: dict[str, dict[int, list[int]]] = collections.defaultdict(dict)

    def mark_changed(sheet: str, places: Iterable[Place]) -> None:
        """Records that these cells of a sheet have changed."""
        for row, column in places:
            bisect.insort(changed_rows[sheet.casefold()].setdefault(column, []), row)

    def has_changed(sheet: str, area: Area) -> bool:
        """Returns whether any changed cell of a sheet lies in an area."""
        return any(
            bisect.bisect_left(rows, area.top) < bisect.bisect_right(rows, area.bottom)
            for column, rows in changed_rows[sheet.casefold()].items()
            if area.left <= column <= area.right
        )

    mark_changed(title, sorted(changed))
    stale: dict[str, set[Place]] = collections.defaultdict(set)
    waiting = [one for name, cells in sheets.items() for one in _computations(name, cells)]
    while True:
        unaffected = []
        for one in waiting:
            if one.inputs is None or any(has_changed(*pair) for pair in one.inputs):
                stale[one.sheet].update(one.results)
                mark_changed(one.sheet, one.results)
            else:
                unaffected.append(one)
        if len(unaffected) == len(waiting):
            return stale
        waiting = unaffected[::-1]  # Chains of formulas run up a sheet as well as down.


def formulas_of(cells: SheetCells) -> list[tuple[Place, Formula]]:
    """Returns a sheet's formulas with their places, row by row."""
    return sorted(
        ((row, column), formula)
        for column, rows in cells.items()
        for row, (_, _, _, formula) in rows.items()
        if formula
    )


def result_area(place: Place, formula: Formula) -> Area:
    """Returns where a formula's results are. An array formula is stored in its first cell alone."""
    if formula.kind in ("array", "dataTable") and formula.reference:
        return Area.of(formula.reference)
    row, column = place
    return Area(column, row, column, row)


def result_places(cells: SheetCells, place: Place, formula: Formula) -> list[Place]:
    """Returns the stored cells that hold a formula's results."""
    area = result_area(place, formula)
    columns = (column for column in range(area.left, area.right + 1) if column in cells)
    return [(row, column) for column in columns for row in rows_within(cells[column], area)]


def _computations(title: str, cells: SheetCells) -> Iterator[_Computation]:
    """Yields the formulas of a sheet. A shared one is moved from the cell that spells it out."""
    shared = {}
    for (row, column), formula in formulas_of(cells):
        reference = f"{references.get_column_letter(column)}{row}"
        try:
            text = formula.text and f"={formula.text}"
            if formula.kind == "shared" and text:
                shared[formula.shared_id] = translate.Translator(text, reference)
            elif formula.kind == "shared":
                text = shared[formula.shared_id].translate_formula(reference)
            inputs = _inputs(text, title) if text else None
        except (
            KeyError,
            ValueError,
            IndexError,
            tokenizer.TokenizerError,
            translate.TranslatorError,
        ):
            inputs = None
        yield _Computation(title, result_places(cells, (row, column), formula), inputs)


def _inputs(formula: str, title: str) -> list[tuple[str, Area]] | None:
    """Returns the areas that a formula reads, or None if it may read any, as through a name."""
    if _READS_ANYWHERE.search(formula):
        return None
    inputs = []
    for token in tokenizer.Tokenizer(formula).items:
        if token.type == token.FUNC and ":" in token.value:  # A range such as A1:INDEX(...).
            return None
        if token.subtype == token.RANGE:
            sheet, _, reference = token.value.rpartition("!")
            if ":" in sheet or not re.fullmatch(r"[$\w]+:[$\w]+|\$?[a-zA-Z]+\$?\d+", reference):
                return None
            inputs.append((sheet.strip("'").replace("''", "'") or title, Area.of(reference)))
    if not inputs or not _STRETCHES.search(formula):
        return inputs
    width = max(area.right - area.left for _, area in inputs)
    height = max(area.bottom - area.top for _, area in inputs)
    return [
        (sheet, area._replace(right=area.left + width, bottom=area.top + height))
        for sheet, area in inputs
    ]
