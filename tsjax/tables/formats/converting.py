"""Writing a table in another format than it came in."""

import io
from typing import Any

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.tables.formats import excel, parquet
from tsjax.tables.formats.documents import FileLayout, format_of, open_document
from tsjax.tables.formats.extras import need
from tsjax.tables.settings import Settings
from tsjax.tables.table import Column, Table
from tsjax.tables.time.clock import Clock, as_times, find_clock


def converted(
    data: bytes, wanted: str, clock: Clock, settings: Settings, layout: FileLayout
) -> bytes:
    """A file that was written in its own format, in the one that is `wanted`."""
    if format_of(data) == "parquet":
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
        frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
    else:
        frame = _typed(open_document(data, settings, layout, "text").table, clock)
    if wanted == "parquet":
        return parquet.to_bytes(need("pyarrow", "parquet").table(frame))
    return _workbook(frame) if wanted == "excel" else frame.to_csv(index=False).encode()


def _typed(table: Table, clock: Clock) -> pd.DataFrame:
    """Text as numbers and times, wherever that loses nothing."""
    columns = {}
    for index, column in enumerate(table.columns):
        values = _numbers_or_text(column)
        if (index,) == clock.columns and clock.date_format:
            named = Settings(time=f"column{index + 1}", date_format=clock.date_format)
            own = find_clock(table, named, monthly=False)
            times = pd.Series(as_times(np.nan_to_num(own.ticks), own.unit)).mask(
                np.isnan(own.ticks)
            )
            values = times.dt.tz_localize("UTC") if np.any(own.offset) else times
        columns[column.name if column.name not in columns else f"{column.name}_{index + 1}"] = (
            values
        )
    return pd.DataFrame(columns)


def _numbers_or_text(column: Column) -> Any:
    cells = [text.encode("utf-8", "replace").decode() or None for text in column.cells]
    codes = any(text and text[0] == "0" and text[1:2].isdigit() for text in cells)
    if column.numbers is None or len(np.asarray(column.text_rows)) or codes:
        return pd.Series(cells, dtype=object)
    if not all(text is None or text.lstrip("-").isdigit() for text in cells):
        return column.numbers
    whole = [None if text is None else int(text) for text in cells]
    return (
        pd.array(whole, "Int64") if np.nanmax(np.abs(column.numbers), initial=0) < 9e18 else cells
    )


def _workbook(frame: pd.DataFrame) -> bytes:
    openpyxl = need("openpyxl", "excel")
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) >= 2**20 or frame.shape[1] > excel.MOST_COLUMNS:
        raise InputError("The table is too large for a workbook. Write CSV or Parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Filled")

    def cell(value: Any) -> Any:
        if not pd.api.types.is_scalar(value) or getattr(value, "tzinfo", None):
            value = str(value)
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # Never a formula.
        return text

    for row in (frame.columns, *frame.astype(object).itertuples(index=False)):
        sheet.append(list(map(cell, row)))
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()
