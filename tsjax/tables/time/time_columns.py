"""Putting each row's time together from the columns that tell it: a date plus a time of day."""

from collections.abc import Sequence

import numpy as np

from tsjax.tables.table import Table
from tsjax.tables.time.date_column import dates_from_column, dates_from_serial_days
from tsjax.tables.time.date_fields import dates_from_fields, fields_by_header, find_fields
from tsjax.tables.time.dates import DAY, TimeParts
from tsjax.tables.time.time_of_day import OtherColumns, find_time_of_day, time_without_date


def find_time_parts(
    table: Table, candidates: Sequence[int], date_format: str | None, *, named: bool
) -> list[TimeParts]:
    """Returns every way to read dates or times of day from the `candidates`. There may be none.

    There are several if the dates can be read with either the day or the month first.
    """
    columns = {index: table.columns[index] for index in candidates}
    options = dates_from_column(columns, date_format)
    fields = fields_by_header(columns) if options else find_fields(columns, named=named)
    options = options or dates_from_fields(fields)

    def time_of_day_for(date: TimeParts) -> TimeParts:
        """Returns the time of day that other columns add to a date, or {} if they add none."""
        days = np.sum([part.local for part in date.values()], axis=0)
        if np.nansum(days % DAY):  # The dates have their own.
            return {}
        others = {index: column for index, column in columns.items() if index not in date}
        return find_time_of_day(OtherColumns(others, fields, days, named))

    if options:
        time_of_day = time_of_day_for(options[0])
        return [date | time_of_day for date in options]
    # By themselves, a spreadsheet's numbers of days serve as plain numbers.
    for date in dates_from_serial_days(columns):
        if time_of_day := time_of_day_for(date):
            return [date | time_of_day]
    return time_without_date(columns, named=named)
