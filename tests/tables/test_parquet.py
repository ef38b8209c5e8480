"""Parquet files and folders keep their rows, columns, types and settings."""

import datetime
import functools
from decimal import Decimal
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tsjax
from tsjax.cli import main
from tsjax.tables.formats.parquet import dataset
from tsjax.tables.formats.parquet.source import ParquetSource

DAYS = [datetime.datetime(2024, 1, day) for day in range(1, 7)]
GAPPY, WHOLE = [1.5, None, 3.5, 4.5, 5.5, 6.5], [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
FOR_EVER = [datetime.datetime(9999, 12, 31)] * 6


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    """A data set's workers are threads, which see the stand-in imputer."""
    threads = functools.partial(distributed.LocalCluster, processes=False, protocol="tcp")
    monkeypatch.setattr(distributed, "LocalCluster", threads)
    monkeypatch.chdir(tmp_path)


def write(path, options=frozendict(), **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"day": DAYS, "x": GAPPY} | columns), path, **options)


def read(path):
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()


def fill_file(*flags):
    main(["fill", "in.parquet", "-o", "out.parquet", "--no-check", *flags])
    return read("out.parquet")


def fill_folder(*flags):
    main(["fill", "in", "-o", "out", "--workers=1", "--no-check", *flags])


def file_names(folder):
    return {path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file()}


def settings_of(path):
    """Returns how a file is stored: its types, and its row groups' sizes, order and codecs."""
    metadata = pq.read_metadata(path)
    return [
        (
            group["num_rows"],
            group["sorting_columns"],
            [(one["physical_type"], one["compression"]) for one in group["columns"]],
        )
        for group in metadata.to_dict()["row_groups"]
    ]


AS_SPARK = frozendict(
    use_deprecated_int96_timestamps=True,
    store_schema=False,
    compression={"day": "zstd", "x": "gzip", "valid_to": "none"},
    row_group_size=4,
    sorting_columns=[pq.SortingColumn(0)],
)


def test_spark_s_timestamps_codecs_row_groups_and_order_are_kept():
    write("in.parquet", AS_SPARK, valid_to=FOR_EVER)
    assert fill_file().to_pydict() == {"day": DAYS, "x": WHOLE, "valid_to": FOR_EVER}
    assert settings_of("out.parquet") == settings_of("in.parquet")


def test_a_file_is_no_longer_said_to_be_sorted_by_a_column_with_fills():
    write("in.parquet", {"sorting_columns": [pq.SortingColumn(0), pq.SortingColumn(1)]})
    fill_file()
    assert pq.read_metadata("out.parquet").row_group(0).sorting_columns == (pq.SortingColumn(0),)


def test_added_columns_follow_the_file_s_own():
    write("in.parquet", x=pa.array(GAPPY, pa.float32()))
    filled = fill_file("--intervals", "--flags")
    assert filled["x_upper"] == pa.chunked_array([[None, 3.5, *[None] * 4]], pa.float32())
    assert filled["x_filled"].to_pylist() == [False, True, *[False] * 4]


def test_a_pandas_index_is_kept():
    whole = pd.DataFrame({"x": [0.0, 1, 10]}, pd.to_datetime([0, 1, 10], unit="D"))
    whole.mask(whole == 1).to_parquet("in.parquet")
    main(["fill", "in.parquet", "--in-place"])
    pd.testing.assert_frame_equal(pd.read_parquet("in.parquet"), whole, check_index_type=False)


def decimals(values):
    return pa.array([value and Decimal(str(value)) for value in values], pa.decimal128(4, 2))


def test_a_fill_too_large_for_its_type_is_the_type_s_limit_and_is_named(core, capsys):
    core.guess = lambda values: np.full(values.shape, 123.0)
    write("in.parquet", x=decimals(GAPPY))
    assert fill_file()["x"][1].as_py() == Decimal("99.99")
    assert "limit of the column's type: x (99.99)" in capsys.readouterr().err
    write("in/store=a/part.parquet", x=decimals(GAPPY))
    fill_folder("--id=store")
    assert read("out/store=a/part.parquet")["x"][1].as_py() == Decimal("99.99")
    assert "limit of the column's type: x (99.99)" in capsys.readouterr().err


@pytest.mark.parametrize(
    "container",
    [pa.table, pl.DataFrame, lambda x: pl.DataFrame(x).to_pandas(use_pyarrow_extension_array=True)],
)
def test_a_container_s_integer_limit_is_named_too(core, container):
    core.guess = lambda values: np.full(values.shape, 300.0)
    with pytest.warns(UserWarning, match=r"limit of the column's type: x \(127\)"):
        filled = tsjax.fill(container({"x": pa.array([101, None, 112, 123, 105], pa.int8())}))
    assert np.array(filled["x"]).tolist() == [101, 127, 112, 123, 105]


def test_string_views_may_be_ids_and_get_inserted_rows():
    table = pa.table({"day": DAYS, "x": WHOLE, "site": pa.array(["a"] * 6, pa.string_view())})
    gappy = pa.concat_tables([table[:2], table[3:]])
    assert tsjax.fill(gappy, id="site", insert_rows=True).equals(table)
    pq.write_table(gappy, "in.parquet")
    assert fill_file("--insert-rows").equals(table)


def test_128_bit_integers_are_filled_in_polars_and_named_in_parquet():
    frame = pl.DataFrame({"day": DAYS, "x": pl.Series([1, None, 3, 4, 5, 2**100], dtype=pl.Int128)})
    assert tsjax.fill(frame, real=2.0**100).equals(frame.fill_null(2))
    frame.write_parquet("in.parquet")
    with pytest.raises(SystemExit, match="a type that Arrow cannot read"):
        fill_file()


def test_text_that_would_unpack_to_gigabytes_is_refused_unread(monkeypatch):
    notes = pa.DictionaryArray.from_arrays(np.zeros(30_000, np.int32), ["x" * 100_000])
    table = pa.table({"x": np.arange(30_000.0), "note": notes})
    pq.write_table(table, "in.parquet", store_schema=False)
    monkeypatch.delattr(ParquetSource, "read")
    with pytest.raises(SystemExit, match="over 2 GB unpacked, most of it in column 'note'"):
        fill_file()


def test_an_encrypted_file_is_named_as_such():
    write("in.parquet")
    data = Path("in.parquet").read_bytes()
    Path("in.parquet").write_bytes(b"PARE" + data[4:-4] + b"PARE")
    with pytest.raises(SystemExit, match="is encrypted"):
        fill_file()


def test_a_folder_keeps_every_file_column_type_and_partition(capsys):
    stores = ["zip=01234/store=a%2Fb", "zip=1234/store=a", "zip=__HIVE_DEFAULT_PARTITION__/store=c"]
    names = [f"{stores[0]}/000000_0", f"{stores[1]}/part.parquet", f"{stores[2]}/part.snappy"]
    write(f"in/{names[0]}", AS_SPARK, valid_to=FOR_EVER)
    write(f"in/{names[1]}", price=decimals(WHOLE), tags=[["a"], [], None] * 2)
    write(f"in/{names[2]}", later=[2**62 + 1] * 6)
    Path("in/_SUCCESS").touch()
    Path("in/README.md").write_text("Sales")
    Path("out").mkdir()
    fill_folder("--id=zip,store")
    assert file_names("out") == file_names("in")
    for name in names:
        assert read(f"out/{name}") == read(f"in/{name}").set_column(1, "x", pa.array(WHOLE))
        assert settings_of(f"out/{name}") == settings_of(f"in/{name}")
    said = capsys.readouterr().err
    assert "Filled 3 series" in said and "Copied as they are: README.md." in said


def test_a_folder_s_inserted_rows_go_to_files_of_their_own():
    table = pa.table({"day": DAYS, "x": decimals(WHOLE)})
    Path("in/store=a%2Fb").mkdir(parents=True)
    pq.write_table(table.take([0, 1, 3, 4, 5]), "in/store=a%2Fb/part.parquet")
    fill_folder("--id=store", "--insert-rows")
    assert read("out/store=a%2Fb/part.parquet") == read("in/store=a%2Fb/part.parquet")
    assert read("out/store=a%2Fb/inserted-0-part.parquet") == table.take([2])


def test_a_file_with_too_many_cells_is_filled_as_a_data_set(monkeypatch):
    monkeypatch.setattr("tsjax.tables.table.MAX_CELLS", 30)
    table = pa.table({"day": DAYS * 2, "x": GAPPY * 2, "store": list("aaaaaabbbbbb")})
    pq.write_table(table, "in", row_group_size=5)
    with pytest.raises(SystemExit, match=r"too many cells.*--id"):
        fill_folder()
    monkeypatch.setattr("tsjax.tables.partitioned.BATCH_CELLS", 10)
    fill_folder("--id=store")
    assert read("out/in") == table.set_column(1, "x", pa.array(WHOLE * 2))


def test_a_table_with_a_log_of_its_files_is_refused():
    write("in/part.parquet")
    Path("in/_delta_log").mkdir()
    with pytest.raises(SystemExit, match="is a Delta table"):
        fill_folder("--id=store")


@pytest.mark.parametrize("fault", ["changes a reading", "skips a file"])
def test_a_folder_s_broken_writer_is_caught(monkeypatch, fault):
    write("in/store=a/part.parquet")
    if fault == "changes a reading":
        monkeypatch.setattr(dataset, "_with_fills", lambda old, *_: pa.chunked_array([WHOLE[::-1]]))
    else:

        def write_file(writer, pieces):
            return set()

        monkeypatch.setattr(dataset._Writer, "write_file", write_file)
    with pytest.raises(SystemExit, match="Nothing was written"):
        fill_folder("--id=store")
    assert [path.name for path in Path().iterdir()] == ["in"]
