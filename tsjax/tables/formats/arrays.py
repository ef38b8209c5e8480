"""A file's readings as plain arrays, for the commands and experiments that do not fill it."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsjax.tables.fill.plan import make_plan
from tsjax.tables.formats.documents import FileLayout, open_document, read_bytes
from tsjax.tables.settings import Settings
from tsjax.tables.time.grid import to_grid


def read_frame(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A CSV file's rows in the order given, as floats and text, under lower-case names."""
    table = open_document(read_bytes(path), Settings(), FileLayout(), "text").table
    frame = pd.DataFrame(
        {
            i: one.cells if one.numbers is None else one.numbers
            for i, one in enumerate(table.columns)
        }
    )
    return frame.set_axis([one.name.casefold() for one in table.columns], axis=1)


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
    """Reads each measured column of a CSV file as a series with even steps, oldest first.

    Gaps and absent rows are NaN. A table of several ids gives "id column" for each pair.
    """
    settings = Settings(
        columns=columns, missing=missing, time=time, id=id, real=real, date_format=date_format
    )
    document = open_document(read_bytes(path), settings, FileLayout(decimal=decimal), "text")
    plan = make_plan(document.table, settings)
    series = {}
    for track in plan.timeline.tracks:
        for index in (index for index in plan.roles.targets if index not in plan.roles.labels):
            name = f"{track.name} {plan.table.columns[index].name}".strip()
            name += f" {index + 1}" if name in series else ""
            series[name] = to_grid(track.cells, plan.roles.values[index][track.rows])
    return series
