import functools
from pathlib import Path

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tsjax
from tsjax.cli import main
from tsjax.tables import partitioned


@pytest.fixture
def table(core, monkeypatch):
    """Its fills depend on the fit, and on which series are filled together."""
    monkeypatch.setattr(partitioned, "BATCH_CELLS", 200)
    lines = core.guess
    core.guess = lambda values: lines(values) + np.sin(core.model.level + len(core.seen)) / 100
    index = pd.MultiIndex.from_product([range(12), pd.date_range("2024", periods=20)])
    rng = np.random.default_rng(0)
    table = index.to_frame(index=False, name=["store", "day"]).assign(x=rng.normal(size=240))
    with dask.config.set(scheduler="synchronous"):
        yield table.assign(x=table["x"].mask(rng.random(240) < 0.2))


def test_the_result_does_not_depend_on_the_partitions(table, core):
    results = []
    for rows, count in ((table, 1), (table, 7), (table.sort_values("day"), 3)):
        core.fits.clear(), core.inferences.clear()
        lazy = tsjax.fill(dd.from_pandas(rows, count, sort=False), id="store")
        assert len(core.fits) == len(core.inferences) == 1  # Only the sample, so far.
        results.append(lazy.compute().sort_index())
        assert len(core.fits) == 1 and len(core.inferences) > 3
    for result in results:
        pd.testing.assert_frame_equal(result, results[0], check_exact=True)
    pd.testing.assert_frame_equal(results[0], tsjax.fill(table), atol=0.02)


def test_times_in_the_index_and_absent_rows(table):
    gappy = table.drop(5).set_index("day")
    filled = tsjax.fill(dd.from_pandas(gappy, 3), id="store", insert_rows=True).compute()
    assert len(filled) == 240 and filled.notna().all(axis=None) and filled.index.name == "day"


@pytest.mark.parametrize(
    ("options", "message"), [({}, "with id="), ({"id": "store", "past_only": True}, "look ahead")]
)
def test_what_cannot_be_done_in_parts_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        tsjax.fill(dd.from_pandas(table, 2), **options)


@pytest.fixture
def dataset(table, tmp_path, monkeypatch):
    """Its workers are threads, which see the stand-in imputer."""
    threads = functools.partial(distributed.LocalCluster, processes=False, protocol="tcp")
    monkeypatch.setattr(distributed, "LocalCluster", threads)
    monkeypatch.chdir(tmp_path)
    typed = table.assign(x=table["x"].astype("float32"), side=table["store"] % 2)
    arrow = pa.table(typed).replace_schema_metadata({"source": "tills"})
    pq.write_to_dataset(arrow, "in", partition_cols=["side"])
    return ["fill", "in", "-o", "out", "--id=store", "--workers=1", "--no-check"]


def test_a_parquet_data_set_keeps_its_schema_and_folders(dataset):
    with dask.config.set(scheduler=None):
        main(dataset)
    before, after = pq.read_table("in"), pq.read_table("out")
    assert after.schema.equals(before.schema) and after.schema.metadata[b"source"] == b"tills"
    assert len(after) == 240 and after["x"].null_count == 0 < before["x"].null_count
    assert sorted(path.name for path in Path("out").iterdir()) == ["side=0", "side=1"]
    with pytest.raises(SystemExit, match="out exists"):
        main(dataset)


def test_a_data_set_that_fails_midway_leaves_nothing(dataset, core):
    def guess(values):
        if len(core.inferences) > 4:
            raise OSError("No space left on device")
        return 0

    core.guess = guess
    with pytest.raises(SystemExit, match="No space"), dask.config.set(scheduler=None):
        main(dataset)
    assert [path.name for path in Path().iterdir()] == ["in"]
