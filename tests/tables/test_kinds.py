"""Kinds of column: that they are found, that ordinary columns are not, and what their fills are."""

import dataclasses
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.tables.columns import kinds

NAN = np.nan
HOURS = np.arange(24 * 21)
pytestmark = pytest.mark.usefixtures("core")


def hourly(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(pd.date_range("2024-03-04", periods=len(frame), freq="h"))


def without(values, *spans):
    values = np.array(values, float)
    for start, stop in spans:
        values[start:stop] = NAN
    return values


def sunshine(seed=0):
    clouds = np.random.default_rng(seed).uniform(0.5, 1, len(HOURS))
    return (900 * np.sin((HOURS % 24 - 6) * np.pi / 12).clip(0) * clouds).round(1)


def examples():
    rng, size = np.random.default_rng(0), len(HOURS)
    walk, noise = rng.normal(size=size).cumsum(), rng.normal(size=size)
    lasting = rng.integers(3, size=size // 6).repeat(6)
    return {
        "wind about north": ("wd", (10 * walk) % 360, "angle"),
        "wind that never crosses north": ("Wind Dir (deg)", 200 + 20 * noise, "angle"),
        "an angle with no hint": ("x", (15 * np.sin(HOURS / 9) + noise) % 360, "angle"),
        "radians": ("heading", (walk / 3) % (2 * np.pi), "angle"),
        "a longitude that crosses": ("lon", (350 + HOURS / 20) % 360 - 180, "angle"),
        "a meter": ("x", 5000 + sunshine().cumsum(), "total"),
        "a short meter with a hint": ("total_kwh", [1, 2.5, 4, 4, 4, 9, 9.5, 11], "total"),
        "a total for each day": ("x", sunshine().reshape(-1, 24).cumsum(axis=1).ravel(), "total"),
        "a flag": ("x", noise > 0, "state"),
        "set points": ("x", np.array([16, 19, 21.5])[lasting], "state"),
        "status codes": ("x", rng.choice([200, 404, 500], size), "state"),
        "status numbers with a hint": ("status_code", lasting, "state"),
        "small counts": ("x", rng.poisson(1.5, size), "count"),
        "large counts with a hint": ("visits", rng.poisson(900, size), "count"),
        "sunshine": ("x", sunshine(), "mass"),
        "rain": ("x", (noise > 0.8) * rng.gamma(1, 5, size).round(1), "mass"),
        "humidity": ("x", np.minimum(95 + 9 * noise, 100), "mass"),
        "an oven": ("temp_deg", 180 + 170 * np.sin(HOURS / 30) + noise, "number"),
        "noise between 0 and 360": ("x", rng.uniform(0, 360, size), "number"),
        "a longitude that stays": ("lon", 11 + walk / 100, "number"),
        "up or down": ("direction", noise, "number"),
        "a short rising series": ("x", np.arange(30) ** 1.5 + 3, "number"),
        "steady growth": ("population", 1e6 * 1.01**HOURS, "number"),
        "a daily total": ("total", 50 + 5 * noise, "number"),
        "a price that seldom changes": ("x", np.repeat([2.5, 2.7, 2.6, 2.7, 2.9], 100), "number"),
        "whole degrees": ("x", (21 + 1.5 * np.sin(HOURS / 4)).round(), "number"),
        "whole degrees about 0": ("x", (8 * np.sin(HOURS / 40) + noise).round(), "number"),
    }


@pytest.mark.parametrize("case", examples())
def test_the_kind_is_found(case):
    name, values, kind = examples()[case]
    assert tsjax.fill_details(hourly(**{name: without(values, (3, 4))})).kinds == {name: kind}


@pytest.mark.parametrize(
    "text",
    [
        "wind_direction\n340\n354\n«→358»\n«→2»\n6\n15\n",
        "wind_dir\n340\n356\n«→0»\n4\n15\n",
        "WDF2\n20\n360\n350\n«→360»\n10\n",
        "longitude\n178.0\n179.0\n«→-179.5»\n-178.0\n",
    ],
)
def test_an_angle_goes_the_short_way_round(fills, text):
    assert ": an angle" in fills(text)


def test_an_angle_s_interval_goes_round_too(core):
    core.margin = 0.1
    result = tsjax.fill_details(hourly(wd=[340, 350, 356, NAN, 4, 10]))
    assert 340 < result.lower["wd"].iloc[3] < 359 and 1 < result.upper["wd"].iloc[3] < 20


def test_a_kind_can_be_stated(fills, fill_text):
    fills("x\n350\n«→0»\n10\n", "--kind=x=angle")
    fills("wd\n350\n«→180»\n10\n", "--kind=WD=number")
    fills("sky,x\nfog,1\n«→fog»,2\nfog,3\nsun,4\n", "--kind=sky=state")
    long = "t,k,v\n1,a,350\n2,a,«→0»\n3,a,10\n1,b,350\n2,b,«→180»\n3,b,10\n"
    fills(long, "--kind=a=angle")
    for flag, message in {"x=round": "no kind 'round'.*angle", "angle": "COLUMN=KIND"}.items():
        with pytest.raises(SystemExit, match=message):
            fill_text("x\n1\n\n3\n", f"--kind={flag}")


def test_a_meter_rises_when_the_imputer_expects_it_to(core):
    sun = sunshine()
    core.guess = lambda values: 3 * sun[:, None]  # The right shape, and the wrong size.
    meter = 5000 + sun.cumsum()
    filled = tsjax.fill(hourly(kwh=without(meter, (50, 90))))["kwh"]
    np.testing.assert_allclose(filled, meter, atol=15)


def test_a_solar_meter_stands_still_at_night(core):
    sun = sunshine()
    core.guess = lambda values: sun[:, None] + 30
    result = tsjax.fill_details(hourly(kwh=without(5000 + sun.cumsum(), (50, 90))))
    for table in (result.filled, result.lower, *result.draws(2)):
        assert (table["kwh"].diff()[1:][sun[1:] == 0] == 0).all()


def test_a_meter_goes_on_past_its_ends_and_across_a_reset():
    meter = np.concatenate([500 + 2.0 * np.arange(40), 2.0 * np.arange(1, 41)])
    filled = tsjax.fill(hourly(meter=without(meter, (0, 3), (35, 46), (76, 80))))["meter"]
    np.testing.assert_allclose(filled, meter)


def test_a_total_for_each_day_is_reset_inside_a_gap(core):
    rises = np.ones(len(HOURS))
    core.guess = lambda values: np.column_stack([HOURS % 24 == 0, rises])
    today = HOURS % 24 + 1.0
    np.testing.assert_allclose(tsjax.fill(hourly(total=without(today, (58, 110))))["total"], today)


def test_a_state_gets_a_value_that_it_takes(fills):
    fills("pump\n0.0\n0.0\n«→0.0»\n«→1.0»\n1.0\n1.0\n")
    rows = "0\n0\n3\n3\n0\n«→0»\n«→404»\n404\n404\n3\n"
    assert "status: a state" in fills("status\n" + rows)
    fills("on,x\nTrue,1\n«→True»,2\n«→False»,3\nFalse,4\n")


@pytest.mark.parametrize("dtype", ["boolean", object, "category", "bool[pyarrow]"])
def test_a_boolean_column_is_filled(dtype):
    whole = pd.DataFrame({"on": pd.Series([True, True, False, False], dtype=dtype), "x": 1.5})
    gappy = whole.assign(on=pd.Series([True, None, None, False], dtype=dtype))
    pd.testing.assert_frame_equal(tsjax.fill(gappy), whole)


def test_categories_are_filled_or_named_as_left():
    sky = pd.Categorical(["fog", "fog", "sun", "sun", "rain"], ["sun", "fog", "rain", "snow"])
    whole = pd.DataFrame({"sky": sky, "x": 1.5})
    gappy = whole.assign(sky=whole["sky"].mask(whole.index.isin([1, 2])))
    pd.testing.assert_frame_equal(tsjax.fill(gappy), whole)
    towns = pd.DataFrame({"town": pd.Categorical([*"abcdefghijklmnop", None]), "x": 1.5})
    with pytest.warns(UserWarning, match=r"more than 12 categories\): town \(1\)"):
        tsjax.fill(towns)


def test_the_sun_does_not_shine_at_night(core):
    sun = sunshine()
    core.guess = lambda values: sun[:, None] + 60
    result = tsjax.fill_details(hourly(pv=without(sun, (100, 160))))
    night, gap = (HOURS % 24 <= 6) | (HOURS % 24 >= 18), (HOURS >= 100) & (HOURS < 160)
    for table in (result.filled, result.upper, *result.draws(3)):
        assert (table["pv"][night] == 0).all()
    np.testing.assert_allclose(result.filled["pv"][gap & ~night], sun[gap & ~night] + 60)


def test_rain_is_filled_with_averages_and_drawn_with_dry_days(core):
    rng = np.random.default_rng(0)
    rain = (rng.random(2000) < 0.2) * rng.gamma(1, 7, 2000).round(1)
    core.guess, core.margin = (lambda values: rain.mean()), 1.645 * rain.std()
    gaps = rng.random(2000) < 0.2
    result = tsjax.fill_details(np.where(gaps, NAN, rain))
    np.testing.assert_allclose(result.filled[gaps], rain.mean())
    assert "are averages" in result.summary
    assert np.mean([draw[gaps] > 0 for draw in result.draws(5)]) == pytest.approx(0.2, abs=0.04)


def test_counts_have_whole_ends_and_draws_and_an_average_for_a_fill(core):
    rng = np.random.default_rng(0)
    counts, gaps = rng.poisson(0.6, 2000), rng.random(2000) < 0.2
    core.guess, core.margin = (lambda values: 0.6), 1.645 * 0.6**0.5
    result = tsjax.fill_details(np.where(gaps, NAN, counts))
    assert (result.filled[gaps] == 0.6).all()
    assert not (np.array([result.lower, result.upper, *result.draws(2)]) % 1).any()
    assert np.mean(((result.lower <= counts) & (counts <= result.upper))[gaps]) >= 0.9


def test_each_series_has_its_own_kind_and_bounds(core):
    wave = np.sin(HOURS / 4)
    series = {"temp": 3 * wave, "solar": sunshine(), "humidity": np.minimum(95 + 9 * wave, 100)}
    table = pd.concat(
        hourly(variable=name, value=without(values, (100, 110))) for name, values in series.items()
    )
    fills = {}
    for guess in (-500, 500):
        core.guess = lambda values, guess=guess: guess
        fills[guess] = tsjax.fill(table)["value"].iloc[
            [108, 108 + len(HOURS), 108 + 2 * len(HOURS)]
        ]
    assert fills[-500].tolist() == [-500, 0, 0] and fills[500].tolist() == [500, 500, 100]


def shop(size=60):
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.poisson([120, 50, 15], (size, 3)), columns=["shop", "web", "phone"])
    return parts.assign(total=parts.sum(axis=1))


def test_a_sum_gives_a_lone_missing_part_exactly(fills):
    rows = shop().to_csv(index=False)
    assert "total = shop + web + phone" in fills(rows + "88,«→93»,13,194\n" + "100,50,10,«→160»\n")
    result = tsjax.fill_details(pd.read_csv(io.StringIO(rows + "88,,13,194\n")))
    assert result.lower["web"].iloc[-1] == result.upper["web"].iloc[-1] == 93


def test_a_sum_is_found_where_no_row_is_complete():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 40))).add_prefix("c")
    table["sum"] = table["c3"] + table["c20"]
    holes = np.argsort(rng.random(table.shape), axis=1) < 3
    filled = tsjax.fill(table.mask(holes))
    np.testing.assert_allclose(filled["sum"], filled["c3"] + filled["c20"], atol=1e-9)


def test_shares_add_up_to_100():
    parts = shop().drop(columns="total")
    shares = parts.div(parts.sum(axis=1), axis=0) * 100
    shares.iloc[10:13, :2] = shares.iloc[20] = NAN
    np.testing.assert_allclose(tsjax.fill(shares).sum(axis=1), 100)


def test_a_stated_number_is_in_no_sum_and_one_broken_row_ends_a_sum():
    table = shop().astype(float)
    gappy = table.assign(web=table["web"].mask(table.index == 30))
    line = table["web"][[29, 31]].mean()
    assert tsjax.fill(gappy)["web"][30] == table["web"][30] != line
    assert tsjax.fill(gappy, kinds={"total": "number"})["web"][30] == line
    gappy.loc[5, "total"] += 1
    assert tsjax.fill(gappy)["web"][30] == line


def test_a_flag_turns_a_column_off_only_if_it_always_has(core):
    running = np.arange(200) % 5 > 0
    pump = pd.DataFrame({"on": running, "flow": running * np.linspace(5.5, 9, 200)}, dtype=float)
    pump.loc[[50, 52], "flow"] = np.nan
    result = tsjax.fill_details(pump)
    assert result.filled["flow"][50] == result.upper["flow"][50] == 0 < result.filled["flow"][52]
    assert "on turns flow off" in result.summary
    pump.loc[100, "flow"] = 0.7
    assert "turns" not in tsjax.fill_details(pump).summary


def test_an_order_is_kept(fill_text):
    rng = np.random.default_rng(0)
    close = 100 + rng.normal(size=200).cumsum()
    bars = pd.DataFrame({"Open": np.roll(close, 1), "Close": close})[1:]
    bars["High"] = bars.max(axis=1) + rng.exponential(0.3, 199)
    bars["Low"] = bars.min(axis=1) - rng.exponential(0.3, 199)
    gappy = bars.round(2).mask(rng.random(bars.shape) < 0.2)
    lines = gappy.interpolate()
    assert (lines["High"] < lines["Open"]).any()
    filled = pd.read_csv(io.StringIO(fill_text(gappy.to_csv(index=False))))
    assert filled["High"].equals(filled.max(axis=1)) and filled["Low"].equals(filled.min(axis=1))
    assert "Open <= High" in fill_text.said


@pytest.mark.parametrize(
    ("name", "missing", "special"),
    [
        ("field/flux_tharandt", (), {"Rg": "mass"}),
        ("field/river_cauquenes", (), {"P_mm": "mass"}),
        ("field/solar_pv", (), {"ghi": "mass"}),
        ("field/carparts_long", (), {"sales": "count"}),
        ("field/building_meters", (), {}),
        ("field/fuel_monthly", (), {}),
        ("field/stocks", (), {}),
        ("real/ETTh2", (), {}),
        ("real/co2", (), {}),
        ("real/weather_2012", (), {}),
        (
            "real/BicycleWeather",
            -9999,
            {"PRCP": "mass", "SNOW": "mass", "SNWD": "mass", "WDF2": "angle", "WDF5": "angle"},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Not filled")
def test_the_kinds_of_published_tables(shared_data, name, missing, special):
    model = tsjax.fill_details(pd.read_csv(shared_data / f"{name}.csv"), missing=missing).model
    pairs = {
        pair for kinds in model.kinds.values() for pair in zip(model.columns, kinds, strict=True)
    }
    assert {(column, kind.name) for column, kind in pairs if kind.name != "number"} == {
        *special.items()
    }


def test_the_manuals_new_kind_needs_one_entry_to_be_found_used_and_saved(monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "kinds.md").read_text(encoding="utf-8")
    example = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    monkeypatch.setattr(kinds, "KINDS", {"decibels": example["Decibels"]} | kinds.KINDS)

    result = tsjax.fill_details(hourly(level_db=[10.5, NAN, 30.5]))
    assert result.kinds == {"level_db": "decibels"} and "a level in decibels" in result.summary
    assert result.filled["level_db"].iloc[1] == pytest.approx(10.5 + 10 * np.log10(101 / 2))

    kind = example["Decibels"](low=3.0)
    model = dataclasses.replace(result.model, imputer=None, kinds={"": [kind]})
    tsjax.save(model, tmp_path / "model")
    assert tsjax.load(tmp_path / "model").kinds == {"": [kind]}
