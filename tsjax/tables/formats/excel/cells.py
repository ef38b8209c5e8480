"""Editing the XML of a worksheet."""

from collections.abc import Iterator
from typing import Any


def numbered(elements: Any) -> Iterator[tuple[int, Any]]:
    """Rows or cells with their numbers, which the XML may leave to be counted."""
    from openpyxl.utils.cell import column_index_from_string

    number = 0
    for element in elements:
        place = element.get("r") or str(number + 1)
        number = (
            int(place) if place.isdigit() else column_index_from_string(place.rstrip("0123456789"))
        )
        yield number, element


def put_cells(sheet: Any, cells: dict[int, dict[int, Any]]) -> None:
    """A new cell takes the format of the nearest one above it."""
    from lxml import etree
    from openpyxl.utils.cell import get_column_letter

    data = sheet.find("{*}sheetData")
    space = data.tag.removesuffix("sheetData")
    rows = dict(numbered(data.iterchildren("{*}row")))
    rows |= {number: etree.Element(f"{space}row") for number in cells.keys() - rows.keys()}
    styles: dict[int, str | None] = {}
    for number, row in sorted(rows.items()):
        own = dict(numbered(row.iterchildren("{*}c")))
        for column, value in cells.get(number, {}).items():
            style = own[column].get("s") if column in own else styles.get(column)
            own[column] = etree.Element(f"{space}c", {"s": style} if style else {})
            _set_value(own[column], value, space)
        if number in cells:
            row.attrib.pop("spans", None)
            for column, cell in own.items():
                cell.set("r", f"{get_column_letter(column)}{number}")
            row[:] = [*(own[column] for column in sorted(own)), *row.iterchildren("{*}extLst")]
        row.set("r", str(number))
        styles |= {column: cell.get("s") for column, cell in own.items()}
    data[:] = [rows[number] for number in sorted(rows)]
    for extent in sheet.iter("{*}dimension"):
        extent.set("ref", f"A1:{get_column_letter(max(styles))}{max(rows)}")


def _set_value(cell: Any, value: Any, space: str) -> None:
    from lxml import etree

    if value in ("TRUE", "FALSE"):
        cell.set("t", "b")
        etree.SubElement(cell, f"{space}v").text = str(int(value == "TRUE"))
    elif isinstance(value, str):
        cell.set("t", "inlineStr")
        etree.SubElement(etree.SubElement(cell, f"{space}is"), f"{space}t").text = value
    else:
        etree.SubElement(cell, f"{space}v").text = repr(value).removesuffix(".0")


def drop_results(sheet: Any, cells: set[tuple[int, int]]) -> None:
    """Leaves these formulas to be computed when the workbook is next opened."""
    for number, row in numbered(sheet.iter("{*}row")):
        for column, cell in numbered(row.iterchildren("{*}c")):
            if (number, column) in cells:
                cell[:] = cell.findall("{*}f")
                cell.attrib.pop("t", None)
