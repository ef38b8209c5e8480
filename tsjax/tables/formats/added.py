"""The columns that are added to a file: a flag for each fill, and the ends of its interval."""

import re
from collections.abc import Iterable

from tsjax.tables.table import Edits, Table

FLAG = "filled"


def added_columns(
    table: Table, edits: Edits, suffixes: Iterable[str]
) -> list[tuple[str, int, str]]:
    """Each one's header, the column that it speaks of, and its suffix.

    A header is free, and no spreadsheet takes it for a formula, whatever it splits the line on.
    """
    taken, added = {column.name for column in table.columns}, []
    for index in edits.values:
        plain = re.sub(r'[,;|"]', "_", table.columns[index].name)
        plain = re.sub(r"^[\W_]+", "", plain) or "column"
        for suffix in suffixes:
            name = f"{plain}_{suffix}"
            while name in taken:
                name += "_"
            taken.add(name)
            added.append((name, index, suffix))
    return added
