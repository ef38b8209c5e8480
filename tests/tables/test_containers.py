"""One table through every container and format."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import tsjax
from tsjax.cli import main

NAN = np.nan


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(core):
    """Its fills depend on the times, the ids and the other column."""
    rng, lines = np.random.default_rng(0), core.guess
    core.guess = lambda values: lines(values) + lines(values)[:, ::-1] / 10
    hours = pd.date_range("2024-01-01", periods=40, freq="h").delete([7, 8, 20])
    index = pd.MultiIndex.from_product([["a", "b"], hours], names=["site", "time"])
    values = pd.DataFrame(rng.normal(size=(len(index), 2)).round(3), index, ["x", "y"])
    return values.mask(rng.random(values.shape) < 0.2).reset_index()


def through_file(table, source, target):
    writers = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}
    writers[source](f"in.{source}", index=False)
    main(["fill", f"in.{source}", "-o", f"out.{target}", "--no-check"])
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    return readers[target](f"out.{target}")


def through_sklearn(table):
    from tsjax.sklearn import TableImputer

    return TableImputer().fit(table).transform(table)


WAYS = {
    "indexed": lambda table: tsjax.fill(table.set_index(["site", "time"])),
    "arrow dtypes": lambda table: tsjax.fill(table.convert_dtypes(dtype_backend="pyarrow")),
    "polars": lambda table: tsjax.fill(pl.from_pandas(table)).to_pandas(),
    "arrow": lambda table: tsjax.fill(pa.table(table)).to_pandas(),
    "xarray": lambda table: tsjax.fill(
        table.set_index(["site", "time"]).to_xarray()
    ).to_dataframe(),
    "scikit-learn": through_sklearn,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_container_gives_the_same_fills(table, way):
    filled = WAYS[way](table)[["x", "y"]].to_numpy(float)
    np.testing.assert_array_equal(filled, tsjax.fill(table)[["x", "y"]])


@pytest.mark.parametrize("target", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("source", ["csv", "parquet", "xlsx"])
def test_every_format_gives_the_same_fills_to_its_decimals(table, source, target):
    filled, expected = through_file(table, source, target), tsjax.fill(table)
    np.testing.assert_allclose(filled[["x", "y"]], expected[["x", "y"]], atol=5.01e-4)
    assert (
        filled["site"].equals(table["site"])
        and (filled["time"].astype(str) == table["time"].astype(str)).all()
    )
    assert target == "csv" or filled["time"].dtype.kind == "M"


def typed_table():
    hours = pd.date_range("2024-03-31", periods=5, freq="h", tz="Europe/Oslo", unit="ms")
    columns = {
        "when": pa.array(hours),
        "n": pa.array([10, 20, 30, 40, 50], pa.int16()),
        "x": pa.array([1, 2, 3, 4, 5], pa.float32()),
        "price": pa.array([decimal.Decimal(n) / 4 for n in range(5)], pa.decimal128(6, 2)),
        "on": pa.array([True] * 5),
        "sky": pa.array(["fog", "fog", "fog", "sun", "sun"]).dictionary_encode(),
        "place": pa.array(["Oslo"] * 5, pa.large_string()),
    }
    whole = pa.table(columns, metadata={"source": "a logger"})
    field = whole.field("x").with_metadata({"unit": "m"})
    whole = whole.set_column(2, field, whole["x"])
    return whole, whole.take([0, 2, 3, 4])


def test_arrow_and_polars_keep_their_types():
    whole, gappy = typed_table()
    options = {"insert_rows": True, "kinds": {"on": "state"}}
    filled = tsjax.fill(gappy, **options)
    assert filled.schema.equals(whole.schema, check_metadata=True)
    assert filled.to_pydict() == whole.to_pydict()
    result = tsjax.fill_details(pl.from_arrow(gappy), **options)
    assert (
        result.filled.equals(pl.from_arrow(whole))
        and result.filled.schema == pl.from_arrow(whole).schema
    )
    assert result.flags["n"].to_list() == [False, True, False, False, False]


def test_single_columns_dates_and_nested_cells():
    assert tsjax.fill(pl.Series("a", [1, None, 3])).equals(
        pl.Series("a", [1, 2, 3]), check_names=True
    )
    assert tsjax.fill(pa.array([1.0, NAN, 3.0])) == pa.array([1.0, 2.0, 3.0])
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)]
    whole = pl.DataFrame({"day": days, "x": [1.0, 2, 3, 4], "tags": [[1], [2], None, []]})
    assert tsjax.fill(whole[[0, 1, 3]], insert_rows=True).equals(whole)
    assert tsjax.fill(whole[[0, 1, 3]].to_arrow(), insert_rows=True) == whole.to_arrow()
    with pytest.raises(ValueError, match=r"polars.LazyFrame.*collect"):
        tsjax.fill(whole.lazy())


@pytest.mark.parametrize("dims", [("time",), ("lat", "time"), ("lat", "time", "lon")])
def test_a_data_array_keeps_its_coordinates_and_attributes(dims):
    coords = {"time": pd.date_range("2024", periods=5), "lat": [10.0, 20], "lon": [1, 2, 3]}
    axes = [
        xr.DataArray(np.arange(len(coords[d])), {d: coords[d]}) * 10**n for n, d in enumerate(dims)
    ]
    whole = sum(axes).astype("float32").rename("sst").assign_attrs(units="K")
    whole = whole.assign_coords(depth=5)
    gappy = whole.where(whole["time"] != whole["time"][1])
    result = tsjax.fill_details(gappy)
    xr.testing.assert_identical(result.filled, whole)
    assert result.filled.dtype == "float32" and (result.flags == gappy.isnull()).all()
    xr.testing.assert_identical(tsjax.fill(gappy.isel(time=[0, 1, 2, 4]), insert_rows=True), whole)


def test_a_dataset_s_variables_may_differ_in_their_dimensions():
    variables = {"a": (("step", "site"), [[1.0, 10], [2, 20], [3, 30]]), "b": ("step", [5.0, 6, 7])}
    whole = xr.Dataset(variables | {"height": ("site", [NAN, 2])}, attrs={"title": "x"})
    gappy = whole.copy(deep=True)
    gappy["a"][1, 1] = gappy["b"][1] = NAN
    xr.testing.assert_identical(tsjax.fill(gappy, time="step"), whole)
    with pytest.raises(ValueError, match="Name the time dimension"):
        tsjax.fill(gappy)


def test_the_transformer_works_in_a_pipeline():
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    from tsjax.sklearn import TableImputer

    train = pd.DataFrame({"a": [0, NAN, 4], "b": [1, 2, 3.0]})
    pipeline = clone(make_pipeline(TableImputer(), MinMaxScaler())).set_output(transform="pandas")
    assert pipeline.fit_transform(train)["a"].tolist() == [0, 0.5, 1]
    assert pipeline.transform(train.assign(b=[3, NAN, 5]))["b"].tolist() == [1, 1.5, 2]
    assert pipeline.get_feature_names_out().tolist() == ["a", "b"]
