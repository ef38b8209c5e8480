"""Parquet files. Their schema, metadata and compression are kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.formats.added import FLAG, added_columns
from tsjax.tables.formats.extras import need
from tsjax.tables.settings import flag
from tsjax.tables.table import Edits, check_size, fits_in_memory

MAGIC = b"PAR1"


class Parquet:
    def __init__(self, data: bytes) -> None:
        from tsjax.tables.formats.containers.arrow import ArrowContainer

        pa, pq = need("pyarrow", "parquet"), need("pyarrow.parquet", "parquet")
        try:
            file = pq.ParquetFile(pa.BufferReader(data))
            check_size(file.metadata.num_rows, len(file.schema_arrow))
            self.arrow = ArrowContainer(file.read())
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"The Parquet file is damaged ({error}). Get it again.") from None
        self.compression = compression(file.metadata)
        self.table = self.arrow.table._replace(option=flag, row_name=lambda row: f"row {row + 1}")

    def write(self, edits: Edits, extras: Mapping[str, Edits]) -> bytes:
        import pyarrow as pa
        import pyarrow.compute as pc

        result = self.arrow.edited(edits)
        for name, index, suffix in added_columns(self.table, edits, extras):
            values = pa.array(edits.flags(index))
            if suffix != FLAG:
                rows = pc.if_else(values, pa.array(np.arange(len(values))), None)
                values = self.arrow.edited_column(extras[suffix], index).take(rows)
            result = result.append_column(name, values)
        return to_bytes(result, self.compression)


def is_dataset(path: str) -> bool:
    """Whether it is a folder, or one Parquet file that is too large to fill at once."""
    if path == "-" or not Path(path).is_file():
        return Path(path).is_dir()
    with Path(path).open("rb") as stream:
        if stream.read(4) != MAGIC:
            return False
    try:
        about = need("pyarrow.parquet", "parquet").read_metadata(path)
    except OSError, need("pyarrow", "parquet").ArrowException:
        return False  # To read it will say what is wrong.
    return not fits_in_memory(about.num_rows, about.num_columns)


def compression(metadata: Any) -> str:
    codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
    return {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}.get(codec, codec).lower()


def to_bytes(table: Any, compression: str = "snappy") -> bytes:
    pa, pq = need("pyarrow", "parquet"), need("pyarrow.parquet", "parquet")
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, compression=compression)
    return bytes(stream.getvalue())
