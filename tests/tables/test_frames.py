import datetime

import numpy as np
import pandas as pd
import pytest

import tsjax

NAN = np.nan
pytestmark = pytest.mark.usefixtures("core")


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "Float64", "Int64", "object"])
def test_a_series_keeps_its_dtype_name_and_index(dtype):
    gappy = pd.Series([1, None, 3], ["a", "b", "c"], dtype, "level")
    expected = pd.Series([1, 2, 3], ["a", "b", "c"], dtype, "level")
    pd.testing.assert_series_equal(tsjax.fill(gappy), expected)
    assert gappy.isna().sum() == 1


def test_observed_values_come_back_bit_for_bit():
    table = pd.DataFrame({"a": [0.1 + 0.2, NAN, np.pi], "b": [2**60 + 1, 2**60 + 9, 2**60 + 2]})
    pd.testing.assert_frame_equal(tsjax.fill(table).drop(1), table.drop(1), check_exact=True)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([1, None, 3], {}, np.array([1.0, 2, 3])),
        (np.array([2, 0, 6], np.uint8), {"missing": 0}, np.array([2, 4, 6], np.uint8)),
        (np.float32([1, -999.9, 3]), {"missing": -999.9}, np.float32([1, 2, 3])),
        (np.ma.masked_equal([1, 7, 3], 7), {}, np.array([1.0, 2, 3])),
        (np.array([[1, 5], [NAN, 6], [3, NAN]]), {}, np.array([[1.0, 5], [2, 6], [3, 6]])),
        (np.array([7, *[NAN] * 9]), {}, np.full(10, 7.0)),
    ],
)
def test_arrays(data, options, expected):
    np.testing.assert_array_equal(tsjax.fill(data, **options), expected, strict=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-31", periods=5, freq="h", tz="Europe/Oslo", name="when"),
        pd.date_range("2024-03-28", periods=5, freq="D", tz="Europe/Oslo"),
        pd.date_range("2024-01-31", periods=5, freq="ME"),
        pd.period_range("2024Q1", periods=5, freq="Q"),
        pd.timedelta_range(0, periods=5, freq="min"),
        pd.Index([f"2024-01-0{day}" for day in range(1, 6)]),
        pd.Index([10, 20, 30, 40, 50]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_absent_rows_join_the_index(index):
    whole = pd.DataFrame({"x": np.float32([1, 2, 3, 4, 5]), "n": [5, 4, 3, 2, 1], "at": "A"}, index)
    filled = tsjax.fill(whole.iloc[[0, 1, 2, 4]], insert_rows=True)
    pd.testing.assert_frame_equal(filled, whole, check_freq=False)


def test_absent_rows_join_a_time_column():
    whole = pd.DataFrame({"day": pd.date_range("2024", periods=5), "x": [1.0, 2, 3, 4, 5]})
    gappy = whole.drop(3).reset_index(drop=True)
    pd.testing.assert_frame_equal(tsjax.fill(gappy, insert_rows=True), whole)


def test_python_dates_are_times():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 11)]
    assert tsjax.fill(pd.DataFrame({"d": days, "x": [0, NAN, 10]}))["x"][1] == pytest.approx(1)


def test_a_level_of_the_index_tells_series_apart():
    index = pd.MultiIndex.from_product([["A", "B"], pd.date_range("2024", periods=4)])
    whole = pd.Series([1.0, 2, 3, 3, 50, 60, 70, 80], index)
    gappy = whole.mask(np.arange(8) == 3).drop(index[6])
    pd.testing.assert_series_equal(tsjax.fill(gappy, insert_rows=True), whole)


def test_repeated_column_names_are_kept_apart():
    table = pd.DataFrame([[1, 10], [NAN, NAN], [3, 30]], columns=["x", "x"])
    assert tsjax.fill(table).iloc[1].tolist() == [2, 20]


def test_an_empty_series_stays_empty_with_a_warning():
    with pytest.warns(UserWarning, match="no values.*level"):
        assert tsjax.fill(pd.Series([NAN] * 3, name="level")).isna().all()


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match=r"no option maxgap=\. Did you mean max_gap="):
        tsjax.fill([1, NAN], maxgap=3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("file.csv", {}, "tsjax fill"),
        (np.zeros((2, 3, 4)), {}, "tsjax.fit"),
        (np.zeros((2, 300)), {}, "Transpose"),
        ([], {}, "empty"),
        (pd.Series(["1", "", "3"]), {}, "text"),
        ([1, np.inf, 3], {}, "inf on row 1.*give missing=inf"),
        (pd.DataFrame({"a": [1, NAN]}), {"columns": "b"}, "no column 'b'.*'a'"),
        ([1, NAN], {"bounds": (2, 1)}, "must not exceed"),
        ([1, NAN], {"level": 90}, "between 0 and 1"),
        ({"a": [1, NAN]}, {}, "A dict cannot be filled"),
        (pd.DataFrame({"--id": [1, -9999, 3]}), {}, "'--id' holds.* missing=-9999 .* real=-9999"),
        ([1, NAN], {"model": "saved.safetensors"}, "model"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(ValueError, match=message):
        tsjax.fill(data, **options)
