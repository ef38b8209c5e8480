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
_KEY, _BATCH, _PLACE = _HELPERS = ["_tsjax_key", "_tsjax_batch", "_tsjax_place"]


class Partitioned(NamedTuple):
    filled: Any  # A lazy Dask DataFrame, with each series' rows together.
    sample: FilledTable
    series: int


class _Job:
    """What each worker needs. Dask would take a tuple or a dataclass apart."""

    def __init__(self, settings: Settings, option: Option) -> None:
        self.settings, self.option = settings, option

    def run(self, batch: pd.DataFrame, progress: Progress) -> tuple[pd.DataFrame, FilledTable]:
        batch = batch.sort_values([_KEY, _PLACE]).drop(columns=_HELPERS)
        # A row number says how the table was partitioned, and nothing of its time.
        numbered = batch.index.name is None and batch.index.dtype.kind in "iu"
        frame = PandasContainer(batch.reset_index(drop=True) if numbered else batch)
        ids = [frame.table.columns[index].cells for index in frame.table.find(self.settings.id)]
        table = frame.table._replace(
            option=self.option,
            row_name=lambda row: f"a row of {' '.join(str(x[row]) for x in ids)}",
        )
        outcome = fill_table(table, self.settings, progress)
        filled = frame.edited(outcome.edits(outcome.fills))
        return filled.set_axis(batch.index) if len(filled) == len(batch) else filled, outcome


def fill_partitioned(
    data: Any, settings: Settings, progress: Progress, option: Option = keyword
) -> Partitioned:
    """Reads the ids and the sample now. The rest is read when the result is computed."""
    import dask

    if settings.past_only:
        raise InputError(
            f"{option('past_only', True)} needs the table in memory, since a sample would look "
            "ahead. Fill it a part at a time."
        )
    ids = _id_columns(data, settings, option)
    keys = data[ids].map_partitions(_keys, meta=(_KEY, "uint64"))
    sizes = keys.value_counts().compute().sort_index()
    if sizes.empty:
        raise InputError("The table is empty.")
    batches = (sizes.cumsum() - sizes).to_numpy() * len(data.columns) // BATCH_CELLS
    firsts = sizes.index.to_numpy()[np.unique(batches, return_index=True)[1]]
    meta = data._meta.assign(**dict.fromkeys(_HELPERS, np.uint64(0)))
    keyed = data.map_partitions(_keyed, ids, firsts, meta=meta)

    sample = keyed[keyed[_BATCH] == 0].compute()
    _, outcome = _Job(settings, option).run(sample, progress)
    model, table = settings.model or outcome.model, outcome.plan.table
    columns = [table.columns[index].name for index in outcome.plan.roles.targets]
    job = _Job(dataclasses.replace(settings, model=model, columns=columns), option)
    shuffled = keyed.shuffle(on=_BATCH, npartitions=len(firsts))
    filled = shuffled.map_partitions(_filled, dask.delayed(job, traverse=False), meta=data._meta)
    return Partitioned(filled, outcome, len(sizes))


def _id_columns(data: Any, settings: Settings, option: Option) -> list[Any]:
    if not settings.id:
        raise InputError(
            f"Name the column that tells the series apart with {option('id')}. A table in parts is "
            "filled a series at a time."
        )
    names = PandasContainer(data._meta_nonempty.reset_index(drop=True)).table
    return [data.columns[index] for index in names.find(settings.id)]


def _keys(ids: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(ids, index=False).rename(_KEY)


def _keyed(
    part: pd.DataFrame, ids: list[Any], firsts: np.ndarray, partition_info: Any = None
) -> pd.DataFrame:
    keys = _keys(part[ids]).to_numpy()
    batch = np.searchsorted(firsts, keys, "right") - 1
    place = (partition_info["number"] << 32) + np.arange(len(part))
    values = (own.astype(np.uint64) for own in (keys, batch, place))
    return part.assign(**dict(zip(_HELPERS, values, strict=True)))


def _filled(part: pd.DataFrame, job: _Job) -> pd.DataFrame:
    batches = [job.run(batch, silent)[0] for _, batch in part.groupby(_BATCH)]
    return pd.concat(batches) if batches else part.drop(columns=_HELPERS)
