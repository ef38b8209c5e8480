"""A Parquet data set that is too large for memory, filled by a local Dask cluster."""

import logging

from tsjax._system.files import folder_written_whole
from tsjax.errors import InputError
from tsjax.progress import Progress
from tsjax.tables.formats import parquet
from tsjax.tables.formats.extras import need
from tsjax.tables.partitioned import Partitioned, fill_partitioned
from tsjax.tables.settings import Settings, flag


def fill_dataset(
    source: str, target: str, settings: Settings, workers: int, progress: Progress
) -> Partitioned:
    """Writes a new folder of Parquet files, with the source's schema and partitioning."""
    dd, distributed = need("dask.dataframe", "dask"), need("distributed", "dask")
    pa, ds = need("pyarrow", "dask"), need("pyarrow.dataset", "dask")
    try:
        files = list(ds.dataset(source, format="parquet").get_fragments())
        schema, compression = files[0].physical_schema, parquet.compression(files[0].metadata)
    except IndexError, OSError, pa.ArrowException:
        raise InputError(f"{source} is not a Parquet data set. Name the files to fill.") from None
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        folder_written_whole(target) as scratch,
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster),
    ):
        data = dd.read_parquet(source, dtype_backend="pyarrow", blocksize="32MB")
        result = fill_partitioned(data, settings, progress, flag)
        result.filled.to_parquet(
            scratch,
            schema={field.name: field.type for field in schema},
            custom_metadata={k: v for k, v in (schema.metadata or {}).items() if k != b"pandas"},
            compression=compression,
            write_index=data.index.name is not None,
            partition_on=[name for name in data.columns if name not in schema.names],
        )
    return result
