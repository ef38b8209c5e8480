"""Parquet files, and folders of them.

source     reads a file within the limits, and writes another with the same settings
document   one file that is filled in memory
folder     lists a data set's files, and reads them in pieces
dataset    fills a folder, or a file too large for memory, on a local Dask cluster
"""

from tsjax.tables.formats.document import FileFormat
from tsjax.tables.formats.parquet.document import ParquetDocument, create_parquet, read_created
from tsjax.tables.formats.parquet.source import SIGNATURES

FORMAT = FileFormat(
    name="parquet",
    suffixes=(".parquet", ".pq"),
    signatures=SIGNATURES,
    open=ParquetDocument,
    create=create_parquet,
    read_created=read_created,
    libraries=("pyarrow",),
    has_time_zones=True,
)
