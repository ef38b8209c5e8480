"""Putting fills into the text of a CSV file, and changing nothing else."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tsjax.tables.estimate import ColumnFill, Outcome
from tsjax.tables.formats.text.sheet import Sheet
from tsjax.tables.numbers import Style, find_style
from tsjax.tables.table import spread_sample

_PADDING = re.compile(r'(\s*"?).*?("?\s*)', re.DOTALL)


def write_sheet(
    sheet: Sheet,
    outcome: Outcome,
    decimals: list[str],
    *,
    flags: bool = False,
    intervals: bool = False,
) -> bytes:
    """The file with its gaps filled, and with any inserted rows and added columns."""
    table, timeline = outcome.table, outcome.plan.timeline
    separator = sheet.separator or (";" if decimals == [","] else ",")
    rows = [sheet.lines[line] for line in sheet.rows] + [""] * len(timeline.new.near)
    edits: dict[int, dict[int, str]] = {}
    added: dict[str, list[str]] = {}

    def put(index: int, at: Iterable[int], texts: Iterable[str]) -> None:
        lead, trail = _padding(sheet, outcome, index)
        for row, text in zip(at, texts, strict=True):
            edits.setdefault(int(row), {})[index] = _cell(text, sheet.separator, lead, trail)

    if len(timeline.new.near):
        for index, cells in timeline.new_cells(table).items():
            texts = _spelled(cells, outcome, index, decimals[index])
            put(index, range(table.length, len(rows)), texts)
    for index in outcome.plan.targets:
        name, column = table.columns[index].name, outcome.columns.get(index)
        style = _style(outcome, index, decimals[index]) if column else Style()
        at = column.rows if column else np.zeros(0, int)
        if column:
            put(index, at, (style.write(x, *column.bounds) for x in column.fills[at].tolist()))
        for suffix in ("filled",) * flags + ("lower", "upper") * intervals:
            extra = ["0" if suffix == "filled" else ""] * len(rows)
            for row, text in zip(at, _added_cells(column, suffix, style), strict=True):
                extra[row] = _cell(text, separator)
            added[_new_name(name, suffix, [*sheet.names(), *added])] = extra

    width = len(sheet.cells)
    for row in range(len(rows)) if added else edits:
        cells = sheet.split(sheet.rows[row]) if row < table.length else []
        changes = edits.get(row, {})
        needed = width if added or not cells else max(changes) + 1
        cells += [""] * (needed - len(cells))
        for index, text in changes.items():
            cells[index] = text
        cells[width:width] = [extra[row] for extra in added.values()]
        rows[row] = separator.join(cells)
    lines = list(sheet.lines)
    if added and sheet.header is not None:
        names = sheet.split(sheet.header)
        lines[sheet.header] = separator.join([*names, *[""] * (width - len(names)), *added])
    text = sheet.mark + _assemble(sheet, lines, rows, timeline.new.order)
    return text.encode("utf-8", "surrogateescape")


def _added_cells(column: ColumnFill | None, suffix: str, style: Style) -> list[str]:
    if column is None:
        return []
    if suffix == "filled":
        return ["1"] * len(column.rows)
    return [style.write(x, *column.bounds) for x in getattr(column, suffix)[column.rows].tolist()]


def _assemble(sheet: Sheet, lines: list[str], rows: list[str], order: np.ndarray) -> str:
    """Puts each row on its own line, and inserted rows before the old row that they precede."""
    count, waiting = len(sheet.rows), []
    for row in order.tolist():
        if row >= count:
            waiting.append(rows[row] + sheet.ends[sheet.rows[0]])
        else:
            lines[sheet.rows[row]] = "".join([*waiting, rows[row]])
            waiting.clear()
    return "".join(map(str.__add__, lines, sheet.ends))


def _observed_rows(outcome: Outcome, index: int) -> np.ndarray:
    column = outcome.table.columns[index]
    values = outcome.plan.values.get(index, column.numbers)
    return spread_sample(
        np.flatnonzero(column.cells != "" if values is None else ~np.isnan(values)), 1000
    )


def _style(outcome: Outcome, index: int, decimal: str) -> Style:
    return find_style(outcome.table.columns[index].cells[_observed_rows(outcome, index)], decimal)


def _spelled(cells: Any, outcome: Outcome, index: int, decimal: str) -> list[str]:
    """The text of an inserted row's time or id."""
    if isinstance(cells[0], str):
        return list(cells)
    column = outcome.table.columns[index]
    texts = column.cells[_observed_rows(outcome, index)]
    if all(text.isdigit() for text in texts):
        width = min(map(len, texts)) if any(text[0] == "0" for text in texts) else 0
        return [f"{value:0{width}.0f}" for value in cells.tolist()]
    style = find_style(texts, decimal)
    if not style.exponent:  # Unlike a fill, a time needs all of its digits.
        style = style._replace(digits=max(len(text.partition(decimal)[2]) for text in texts))
    return [style.write(value) for value in cells.tolist()]


def _padding(sheet: Sheet, outcome: Outcome, index: int) -> tuple[str, str]:
    """The quotes and spaces that all of a column's cells have around them."""
    cells = (sheet.cells[index][row] for row in _observed_rows(outcome, index))
    around = {match.groups() for cell in cells if (match := _PADDING.fullmatch(cell))}
    lead, trail = min(around, key=lambda pair: len("".join(pair)), default=("", ""))
    return (lead, trail) if ('"' in lead) == ('"' in trail) else ("", "")


def _cell(text: str, separator: str, lead: str = "", trail: str = "") -> str:
    if '"' not in lead and any(mark in text for mark in f'{separator}"\r\n'):
        lead, trail = lead + '"', '"' + trail
    return lead + text.replace('"', '""') + trail


def _new_name(name: str, suffix: str, taken: list[str]) -> str:
    """A free header that no spreadsheet takes for a formula, whatever it splits the line on."""
    plain = re.sub(r'[,;|"]', "_", name)
    plain = re.sub(r"^[\W_]+", "", plain) or "column"
    new = f"{plain}_{suffix}"
    while new in taken:
        new += "_"
    return new
