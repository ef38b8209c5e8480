"""What a file format must provide: a `Document` for one file, and a `FileFormat` entry."""

import abc
import importlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tsjax.errors import InputError
from tsjax.tables.formats.verification import Block
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table

type PlainColumns = dict[str, list[Any]]
"""A table on its way to another format: Python values by header, with None for an empty cell."""


class FileLayout(NamedTuple):
    """What a user may state about a file's layout. Whatever is None is found from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None  # The line of column names, from 1, or 0 if there is none.
    sheet: str | None = None


class AddedColumn(NamedTuple):
    """A column that the output gains: the flags of another's fills, or one end of its intervals."""

    name: str
    source: int  # The index in the table of the column that it is about.
    edits: Edits | None  # Those that hold the interval's end, or None for flags.


class Document(abc.ABC):
    """One file that has been read."""

    table: Table
    not_in_table: str = ""  # Names what else it holds, which a conversion leaves behind.

    def check_writable(self, settings: Settings) -> None:  # noqa: B027
        """Refuses, before any work is done, settings with which `write` would damage the file."""

    @abc.abstractmethod
    def write(self, edits: Edits, added: Sequence[AddedColumn]) -> bytes:
        """Returns the file with the edits made and the columns added."""

    @abc.abstractmethod
    def read_back(
        self, written: bytes, edits: Edits, added: Sequence[AddedColumn]
    ) -> Iterator[tuple[Block, Block]]:
        """Yields each part of this file beside that part of what `write` gave, the table first."""

    @abc.abstractmethod
    def plain_cells(self, index: int) -> list[Any]:
        """Returns a column's cells as Python values, for another format. Text stays text."""

    @abc.abstractmethod
    def plain_edits(self, edits: Edits, index: int) -> list[Any]:
        """Returns a column's fills, or its inserted times, as values like its `plain_cells`."""

    def stale_rows(self, edits: Edits) -> dict[int, list[int]]:
        """Returns by column the rows that were computed from gaps. A conversion empties them."""
        return {}


class FileFormat(NamedTuple):
    """How to recognise, open and create one kind of file."""

    name: str  # Also that of the extra in pyproject.toml that installs its `libraries`.
    suffixes: tuple[str, ...]  # An output with such a name gets this format. Help shows the first.
    recognises: Callable[[bytes], bool]  # Whether an input with these contents has this format.
    open: Callable[[bytes, Settings, FileLayout], Document]
    create: Callable[[PlainColumns], bytes]  # A column that it cannot hold exactly goes in as text.
    read_created: Callable[[bytes], PlainColumns]
    libraries: tuple[str, ...] = ()  # The optional modules that it imports.
    has_time_zones: bool = False  # Without them, a time with a UTC offset stays text.


def require(libraries: Sequence[str], *, extra: str) -> None:
    """Refuses to go on without optional libraries, and names the extra that installs them."""
    for library in libraries:
        try:
            importlib.import_module(library)
        except ImportError:
            raise InputError(
                f"This needs {library}, which comes with the {extra} extra. In tsjax's folder, "
                f'run: pip install ".[{extra}]"'
            ) from None


def name_added_columns(
    table: Table, edits: Edits, by_suffix: Mapping[str, Edits | None]
) -> list[AddedColumn]:
    """Returns a column NAME_SUFFIX for each column to fill and each suffix.

    No name is taken already, and no spreadsheet reads one as a formula, whatever it splits on.
    """
    taken = {column.name for column in table.columns}
    added = []
    for index in edits.values:
        stem = re.sub(r'[,;|"]', "_", table.columns[index].name)
        stem = re.sub(r"^[\W_]+", "", stem) or "column"
        for suffix, own_edits in by_suffix.items():
            name = f"{stem}_{suffix}"
            while name in taken:
                name += "_"
            taken.add(name)
            added.append(AddedColumn(name, index, own_edits))
    return added


def as_text(values: Sequence[Any]) -> list[str | None]:
    """Returns plain values as text, for a format that cannot hold them as they are."""
    return [None if value is None else str(value) for value in values]
