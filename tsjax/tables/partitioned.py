"""Tables of many series that Dask holds in parts.

The series are sorted by a hash of their ids and cut into batches. The first batch is the sample to
fit to, and each is filled on its own, so the result does not depend on the partitions.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.progress import Progress, silent
from tsjax.tables.formats.containers.pandas import PandasContainer
from tsjax.tables.pipeline import fill_table
from tsjax.tables.result import FilledTable
from tsjax.tables.settings import Option, Settings, keyword

BATCH_CELLS = 500_000
# Each row's hash of its ids, its batch, and its position in the original table.
_HASH = "_tsjax_hash"
_BATCH = "_tsjax_batch"
_POSITION = "_tsjax_position"
_ADDED_COLUMNS = [_HASH, _BATCH, _POSITION]


class Partitioned(NamedTuple):
    """A Dask table's lazy result, with what is already known about it."""

    filled: Any  # A lazy Dask DataFrame, with each series' rows together.
    sample: FilledTable  # The first batch, which the model was fitted to.
    series: int  # How many there are.


class _BatchFiller:
    """Fills batches on a worker. It is a plain class, since Dask would take a dataclass apart."""

    def __init__(self, settings: Settings, option: Option) -> None:
        self.settings = settings
        self.option = option

    def fill(self, batch: pd.DataFrame, progress: Progress) -> tuple[pd.DataFrame, FilledTable]:
        """Returns a batch's filled rows without the added columns, and the details."""
        batch = batch.sort_values([_HASH, _POSITION]).drop(columns=_ADDED_COLUMNS)
        # An unnamed integer index comes from the partitioning, and must not be taken for a time.
        numbered = batch.index.name is None and batch.index.dtype.kind in "iu"
        frame = PandasContainer(batch.reset_index(drop=True) if numbered else batch)
        ids = [frame.table.columns[index].cells for index in frame.table.find(self.settings.id)]
        table = frame.table._replace(
            option=self.option,
            row_name=lambda row: f"a row of {' '.join(str(x[row]) for x in ids)}",
        )
        result = fill_table(table, self.settings, progress, container=frame)
        if len(result.filled) != len(batch):  # Rows were inserted.
            return result.filled, result
        return result.filled.set_axis(batch.index), result


def fill_partitioned(
    data: Any, settings: Settings, progress: Progress, option: Option = keyword
) -> Partitioned:
    """Returns the lazily filled table. Only the ids and the first batch are read now."""
    import dask

    if settings.past_only:
        raise InputError(
            f"{option('past_only', True)} needs the table in memory, since a sample would look "
            "ahead. Fill it a part at a time."
        )
    ids = _id_columns(data, settings, option)
    hashes = data[ids].map_partitions(_hash_ids, meta=(_HASH, "uint64"))
    sizes = hashes.value_counts().compute().sort_index()
    if sizes.empty:
        raise InputError("The table is empty.")
    cells_before = (sizes.cumsum() - sizes).to_numpy() * len(data.columns)
    batches = cells_before // BATCH_CELLS
    first_hashes = sizes.index.to_numpy()[np.unique(batches, return_index=True)[1]]
    meta = data._meta.assign(**dict.fromkeys(_ADDED_COLUMNS, np.uint64(0)))
    labelled = data.map_partitions(_with_batches, ids, first_hashes, meta=meta)

    sample = labelled[labelled[_BATCH] == 0].compute()
    _, result = _BatchFiller(settings, option).fill(sample, progress)
    model = settings.model or result.model
    table = result.plan.table
    columns = [table.columns[index].name for index in result.plan.roles.targets]
    filler = _BatchFiller(dataclasses.replace(settings, model=model, columns=columns), option)
    shuffled = labelled.shuffle(on=_BATCH, npartitions=len(first_hashes))
    filled = shuffled.map_partitions(
        _fill_partition, dask.delayed(filler, traverse=False), meta=data._meta
    )
    return Partitioned(filled, result, len(sizes))


def _id_columns(data: Any, settings: Settings, option: Option) -> list[Any]:
    """Returns the labels of the columns that `id` names. It is required here."""
    if not settings.id:
        raise InputError(
            f"Name the column that tells the series apart with {option('id')}. A table in parts is "
            "filled a series at a time."
        )
    names = PandasContainer(data._meta_nonempty.reset_index(drop=True)).table
    return [data.columns[index] for index in names.find(settings.id)]


def _hash_ids(ids: pd.DataFrame) -> pd.Series:
    """Returns a hash of each row's ids."""
    return pd.util.hash_pandas_object(ids, index=False).rename(_HASH)


def _with_batches(
    part: pd.DataFrame, ids: list[Any], first_hashes: np.ndarray, partition_info: Any = None
) -> pd.DataFrame:
    """Returns a partition with the added columns. `first_hashes` has each batch's lowest hash."""
    hashes = _hash_ids(part[ids]).to_numpy()
    batch = np.searchsorted(first_hashes, hashes, "right") - 1
    position = (partition_info["number"] << 32) + np.arange(len(part))
    values = (array.astype(np.uint64) for array in (hashes, batch, position))
    return part.assign(**dict(zip(_ADDED_COLUMNS, values, strict=True)))


def _fill_partition(part: pd.DataFrame, filler: _BatchFiller) -> pd.DataFrame:
    """Returns a partition, which holds whole batches, with each batch filled."""
    batches = [filler.fill(batch, silent)[0] for _, batch in part.groupby(_BATCH)]
    return pd.concat(batches) if batches else part.drop(columns=_ADDED_COLUMNS)
