"""Reading and editing the XML of a worksheet. Rows and columns are numbered from 1."""

import collections
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

lazy from lxml import etree
lazy from openpyxl.utils import cell as references

MAX_ROW, MAX_COLUMN = 1_048_576, 16_384


class Area(NamedTuple):
    """A rectangle of cells. It includes its edges."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> Area:
        """Returns the area of a reference such as B2, B2:C9, B:B or 2:9."""
        left, top, right, bottom = references.range_boundaries(reference)
        return cls(left or 1, top or 1, right or MAX_COLUMN, bottom or MAX_ROW)


class Formula(NamedTuple):
    """A cell's formula."""

    text: str | None  # None in a cell that shares the formula of another.
    kind: str | None  # "shared", "array", "dataTable", or None for a plain one.
    reference: str | None  # The cells that share it, or that hold its results.
    shared_id: str | None


# A cell's type, style number, value as text, and formula. A plain tuple is quickest to build.
type StoredCell = tuple[str | None, str | None, str | None, Formula | None]
type SheetCells = dict[int, dict[int, StoredCell]]  # By column, and then by row.


class NewCell(NamedTuple):
    """A value to write."""

    value: str | float | bool
    style: str | None = None  # The style number, if the sheet has no cell there yet.


def read_cells(sheet: Any) -> SheetCells:
    """Returns every cell of a sheet, including those that have only a format."""
    cells: SheetCells = collections.defaultdict(dict)
    namespace = sheet.tag.removesuffix("worksheet")
    value_tag, formula_tag, text_tag = f"{namespace}v", f"{namespace}f", f"{namespace}is"
    for row_number, row in _numbered_rows(sheet):
        for column, cell in _numbered_cells(row):
            value = formula = None
            for child in cell:
                tag = child.tag
                if tag == value_tag:
                    value = child.text
                elif tag == text_tag:
                    value = rich_text(child)
                elif tag == formula_tag:
                    formula = Formula(child.text, child.get("t"), child.get("ref"), child.get("si"))
            cells[column][row_number] = (cell.get("t"), cell.get("s"), value, formula)
    return dict(cells)


def rich_text(element: Any) -> str:
    """Returns the text of a string element, joining its runs and leaving out phonetic hints."""
    if len(element) == 1 and not len(element[0]):
        return element[0].text or ""
    pieces = element.findall("{*}t") + element.findall("{*}r/{*}t")
    return "".join(piece.text or "" for piece in pieces)


def rows_within(rows: Mapping[int, Any], area: Area) -> list[int]:
    """Returns those of a column's rows that lie in an area, however large either is."""
    span = range(area.top, area.bottom + 1)
    if len(span) < len(rows):
        return [row for row in span if row in rows]
    return [row for row in rows if row in span]


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    """Yields each row element with its number, which the XML may leave to be counted."""
    number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r") or number + 1)
        yield number, row


def _numbered_cells(row: Any) -> Iterator[tuple[int, Any]]:
    """Yields each cell element with its column, which the XML may leave to be counted."""
    column = 0
    for cell in row.iterchildren("{*}c"):
        reference = cell.get("r")
        column = _column_number(reference.rstrip("0123456789")) if reference else column + 1
        yield column, cell


@functools.cache
def _column_number(letters: str) -> int:
    """Returns 1 for "A", and 27 for "AA"."""
    return references.column_index_from_string(letters)


def put_cells(sheet: Any, new_cells: Mapping[int, Mapping[int, NewCell]]) -> None:
    """Writes values, given by row and then by column. A cell that exists keeps its style."""
    namespace = sheet.tag.removesuffix("worksheet")
    rows = dict(_numbered_rows(sheet))
    absent = new_cells.keys() - rows.keys()
    rows |= {number: etree.Element(f"{namespace}row") for number in absent}
    for number, row in rows.items():
        row.set("r", str(number))
    for number, own in new_cells.items():
        row = rows[number]
        cells = dict(_numbered_cells(row))
        for column, (value, style) in own.items():
            if column in cells:
                style = cells[column].get("s")
            cells[column] = _cell_element(value, style, namespace)
        for column, cell in cells.items():
            if cell.get("r") is None:
                cell.set("r", f"{references.get_column_letter(column)}{number}")
        row.attrib.pop("spans", None)  # A hint at the row's columns, which may have grown.
        row[:] = [*(cells[column] for column in sorted(cells)), *row.iterchildren("{*}extLst")]
    if absent:
        sheet.find("{*}sheetData")[:] = [rows[number] for number in sorted(rows)]
    for dimension in sheet.iterfind("{*}dimension"):
        right = max(Area.of(dimension.get("ref", "A1")).right, *map(max, new_cells.values()))
        dimension.set("ref", f"A1:{references.get_column_letter(right)}{max(rows)}")


def _cell_element(value: str | float | bool, style: str | None, namespace: str) -> Any:
    """Returns the XML of a cell that holds a value."""
    cell = etree.Element(f"{namespace}c", {"s": style} if style else {})
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        etree.SubElement(etree.SubElement(cell, f"{namespace}is"), f"{namespace}t").text = value
    elif isinstance(value, bool):
        cell.set("t", "b")
        etree.SubElement(cell, f"{namespace}v").text = str(int(value))
    else:
        etree.SubElement(cell, f"{namespace}v").text = repr(value).removesuffix(".0")
    return cell


def drop_results(sheet: Any, stale: set[tuple[int, int]]) -> None:
    """Removes the stored results at these (row, column) places, so a spreadsheet computes them."""
    rows = {row for row, _ in stale}
    for number, row in _numbered_rows(sheet):
        if number not in rows:
            continue
        for column, cell in _numbered_cells(row):
            if (number, column) in stale:
                cell[:] = cell.findall("{*}f")
                cell.attrib.pop("t", None)


def all_but_cells(root: Any) -> list[Any]:
    """Returns what a part holds apart from its cells and the hints that an edit must update.

    That is the height and format of each row, and elements such as merges and column widths.
    """
    updated = ("}sheetData", "}dimension", "}calcPr")
    items: list[Any] = [etree.tostring(one) for one in root if not one.tag.endswith(updated)]
    for number, row in _numbered_rows(root):
        if attributes := [pair for pair in row.items() if pair[0] not in ("r", "spans")]:
            items.append((number, attributes))
    return items
