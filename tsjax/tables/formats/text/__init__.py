"""CSV and other text, edited in place so that every byte outside a filled cell is kept.

The text goes through these in order:

separator   finds the mark between cells
splitting   cuts text into lines and cells
spaces      does so for columns that are set apart by runs of spaces
structure   finds the table among titles, units, totals and other tables
parsing     runs those four, and returns the cells by column
columns     reads their numbers
document    writes the fills back
"""

import csv
import io

from tsjax.tables.formats.document import FileFormat, FileLayout, PlainColumns
from tsjax.tables.formats.text.document import TextDocument
from tsjax.tables.formats.text.parsing import decode, parse_text
from tsjax.tables.formats.text.splitting import split_cells, split_lines, unquote_exactly
from tsjax.tables.settings import Settings


def _open(data: bytes, settings: Settings, layout: FileLayout) -> TextDocument:
    """Returns the document in the bytes of a text file."""
    parsed = parse_text(*decode(data), settings.missing, layout.separator, layout.header)
    return TextDocument(parsed, settings, layout.decimal)


def _create(columns: PlainColumns) -> bytes:
    """Returns a new CSV file in UTF-8."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return stream.getvalue().encode()


def _read_created(data: bytes) -> PlainColumns:
    """Returns the text of each column of a file that `_create` wrote."""
    lines = split_lines(data.decode(), ",")[0]
    rows = (split_cells(line, ",") for line in lines)
    return {
        unquote_exactly(name): [unquote_exactly(cell) or None for cell in cells]
        for name, *cells in zip(*rows, strict=False)
    }


FORMAT = FileFormat(
    name="text",
    suffixes=(".csv", ".tsv", ".txt"),
    recognises=lambda data: True,
    open=_open,
    create=_create,
    read_created=_read_created,
)
