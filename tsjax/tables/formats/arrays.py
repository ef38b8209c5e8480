"""A file's readings as plain arrays, for the commands and experiments that do not fill it."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from tsjax.tables.formats.document import FileLayout, require
from tsjax.tables.formats.files import format_of, read_bytes
from tsjax.tables.plan import make_plan
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table
from tsjax.tables.time.grid import to_grid


def read_frame(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Returns a file's rows in the order given, as floats and text, under lower-case names."""
    columns = _read_table(path, Settings(), FileLayout()).columns
    values = [column.cells if column.numbers is None else column.numbers for column in columns]
    names = [column.name.casefold() for column in columns]
    return pd.DataFrame(dict(enumerate(values))).set_axis(names, axis=1)


def read_series(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    missing: Sequence[Any] = (),
    time: Sequence[str] = (),
    id: Sequence[str] = (),
    real: Sequence[Any] = (),
    date_format: str | None = None,
    decimal: str | None = None,
) -> dict[str, np.ndarray]:
    """Returns each column of readings in a file as a series with even steps, oldest first.

    Gaps and absent rows are NaN. A table of several series gives the key "ID COLUMN" for each
    pair. The options are those of `tsjax fill`.
    """
    settings = Settings(
        columns=columns, missing=missing, time=time, id=id, real=real, date_format=date_format
    )
    plan = make_plan(_read_table(path, settings, FileLayout(decimal=decimal)), settings)
    numeric = [index for index in plan.roles.targets if index not in plan.roles.labels]
    series = {}
    for track in plan.timeline.tracks:
        for index in numeric:
            name = f"{track.name} {plan.table.columns[index].name}".strip()
            if name in series:
                name += f" {index + 1}"
            series[name] = to_grid(track.cells, plan.roles.values[index][track.rows])
    return series


def _read_table(path: str | os.PathLike[str], settings: Settings, layout: FileLayout) -> Table:
    """Returns the table in a file of any format."""
    data = read_bytes(path)
    file_format = format_of(data)
    require(file_format.libraries, extra=file_format.name)
    return file_format.open(data, settings, layout).table
