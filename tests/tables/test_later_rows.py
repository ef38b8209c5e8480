"""A saved model on new rows, and filling from the past alone."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import tsjax

NAN = np.nan
pytestmark = pytest.mark.usefixtures("core")


@pytest.fixture
def model(core, tmp_path):
    hours = np.arange(240)
    sun = np.sin((hours % 24 - 6) * np.pi / 12).clip(0).round(2) * 500
    times = pd.date_range("2024-01-25", periods=240, freq="h").strftime("%d/%m/%Y %H:%M")
    table = pd.DataFrame({"time": times, "site": "A", "meter": 100 + 0.25 * hours, "pv": sun})
    table = table.assign(wd=hours * 10.0 % 360, on=hours % 5 > 1)
    model = tsjax.fill_details(table, id="site").model
    # The stand-in for the imputer cannot be saved, but all the rest goes through a file.
    tsjax.save(dataclasses.replace(model, imputer=None), tmp_path / "model")
    return dataclasses.replace(tsjax.load(tmp_path / "model"), imputer=model.imputer)


def test_one_new_row_is_filled_as_its_table_s_past_demands(model, core, fill_text, monkeypatch):
    monkeypatch.setattr(tsjax, "load", lambda path: model)
    core.guess = lambda values: np.array([0.25, 40, 0.9, -0.17, 1])[None]
    assert model.imputer.columns == ("meter (rise)", "pv", "wd (cosine)", "wd (sine)", "on")
    output = fill_text("time,site,meter,pv,wd,on\n04/02/2024 01:00,A,,,,\n", "--model=m")
    assert output.splitlines()[1] == "04/02/2024 01:00,A,160.25,0,349,True"
    assert len(core.fits) == 1


def test_a_model_takes_new_rows_in(model):
    row = pd.DataFrame(
        {"time": ["04/02/2024 00:00"], "site": "A", "meter": 500.0, "pv": 0, "wd": 5, "on": True}
    )
    extended = tsjax.fill_details(row, model=model).model
    later = row.assign(time="04/02/2024 01:00", meter=NAN)
    assert (
        tsjax.fill(later, model=extended)["meter"][0]
        > 500
        > tsjax.fill(later, model=model)["meter"][0]
    )


def test_a_gap_s_length_counts_from_the_last_reading_that_the_model_holds():
    series = pd.Series([1.5, 2.5, NAN, NAN, NAN], pd.date_range("2024", periods=5))
    model = tsjax.fill_details(series[:3]).model
    assert tsjax.fill(series[4:], model=model, max_gap=3).tolist() == [2.5]
    with pytest.warns(UserWarning, match="longer than 2"):
        tsjax.fill(series[4:], model=model, max_gap=2)


def test_a_model_is_for_one_step():
    hourly = pd.Series(np.sin(np.arange(50.0)), pd.date_range("2024", periods=50, freq="h"))
    with pytest.raises(ValueError, match="times as far apart"):
        daily = hourly.set_axis(pd.date_range("2025", periods=50))
        tsjax.fill(daily, model=tsjax.fill_details(hourly).model)


def test_a_monthly_model_knows_that_one_date_is_a_month(core):
    months = pd.Series([1.5, 2.5, 3.5, NAN], pd.date_range("1970-01-31", periods=4, freq="ME"))
    tsjax.fill(months[3:], model=tsjax.fill_details(months[:3]).model)
    assert core.inferences[-1][0].start == 0 and len(core.seen[0]) == 4


def test_past_only_fills_forward_and_says_what_it_leaves(fills):
    said = fills("t,x\n1,\n2,2.5\n3,«→2.5»\n4,«→2.5»\n5,\n6,9\n", "--past-only", "--max-gap=2")
    assert "(no earlier reading): x (1)" in said and "(over 2 rows after a reading): x (1)" in said


def test_past_only_leaves_an_event_flag(fills):
    assert "event flag): storm (2)" in fills("storm,x\n1,1\n,2\n1,«→2»\n,4\n", "--past-only")


def test_past_only_fits_at_counts_that_double(core):
    tsjax.fill(np.where(np.arange(200) % 10 == 9, NAN, np.sin(np.arange(200))), past_only=True)
    assert [len(fit["recordings"][0].values) for fit in core.fits] == [16, 32, 64, 128]


def test_past_only_refuses_a_model_that_has_seen_the_future():
    series = pd.Series([1, NAN, 3, 4, NAN], pd.date_range("2024", periods=5))
    model = tsjax.fill_details(series[:4]).model
    assert tsjax.fill(series[4:], model=model, past_only=True).tolist() == [4]
    with pytest.raises(ValueError, match="seen rows later"):
        tsjax.fill(series, model=model, past_only=True)
