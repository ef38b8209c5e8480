"""Parquet files, and folders of them.

A file goes through `source` and `document`. A folder goes through `source`, `folder` and `dataset`.

source     reads a file within the limits, and writes another with the same settings
document   one file that is filled in memory
folder     lists a data set's files, and reads them in pieces
dataset    fills a folder, or a file too large for memory, on a local Dask cluster
"""

from pathlib import Path

from tsjax.errors import InputError
from tsjax.tables.formats.document import FileFormat, require
from tsjax.tables.table import fits_in_memory
lazy from tsjax.tables.formats.parquet.document import ParquetDocument, create_parquet, read_created
lazy from tsjax.tables.formats.parquet.source import ParquetSource

SIGNATURES = (b"PAR1", b"PARE")  # The second is that of an encrypted file.
# The lambdas put off the imports, so that a text file need not wait for them.
FORMAT = FileFormat(
    name="parquet",
    suffixes=(".parquet", ".pq"),
    recognises=lambda data: data.startswith(SIGNATURES),
    open=lambda data, settings, layout: ParquetDocument(data, settings, layout),
    create=lambda columns: create_parquet(columns),
    read_created=lambda data: read_created(data),
    libraries=("pyarrow",),
    has_time_zones=True,
)


def is_dataset(path: str) -> bool:
    """Returns whether a path is a folder, or a Parquet file with too many cells to fill at once."""
    if path == "-" or not Path(path).is_file():
        return Path(path).is_dir()
    try:
        with Path(path).open("rb") as stream:
            if stream.read(4) not in SIGNATURES:
                return False
        require(["pyarrow"], extra="parquet")
        metadata = ParquetSource(Path(path)).metadata
    except InputError, OSError:
        return False  # Reading it as a file will say what is wrong.
    return not fits_in_memory(metadata.num_rows, metadata.num_columns)
