"""Faults of imputers that people have met, each on a generated table, through `tsjax.fill`."""

import io

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.cli import main
from tsjax.imputers.default.stacking.gap_patterns import runs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(step="h", **columns):
    length = len(next(iter(columns.values())))
    return pd.DataFrame(
        columns, pd.date_range("2024-03-04", periods=length, freq=step, name="time")
    )


def without(whole, name, *rows):
    gappy = whole.copy()
    gappy.iloc[np.r_[rows], whole.columns.get_loc(name)] = np.nan
    return gappy


def error(filled, whole, rows):
    return float(np.sqrt(np.mean((filled - whole).iloc[np.r_[rows], 0] ** 2)))


def holds(details, whole):
    inside = (details.lower <= whole) & (whole <= details.upper)
    return inside.where(details.flags).astype(float).iloc[:, 0]


def daily(rng, length, noise=0.3):
    return 15 + 5 * np.sin(np.arange(length) * np.pi / 12) + rng.normal(0, noise, length)


def drift(rng, length, steps):
    values = pd.Series(rng.normal(size=length + 500)).ewm(span=2 * steps).mean()[500:].to_numpy()
    return values / values.std()


def test_a_week_without_solar_power_keeps_its_days_and_nights(rng):
    sun = np.maximum(np.sin((np.arange(4032) / 96 - 0.25) * 2 * np.pi), 0).round(6)
    whole = table("15min", power=3000 * sun * rng.uniform(0.7, 1.3, 42).repeat(96))
    week = np.s_[1920:2592]
    filled = tsjax.fill(without(whole, "power", week))
    assert error(filled, whole, week) < 400
    assert filled["power"].iloc[week][sun[week] == 0].max() < 1


def test_half_a_day_of_minutes_keeps_its_curve(rng):
    whole = table(
        "min", temp=20 + 5 * np.sin(np.arange(8640) * np.pi / 720) + rng.normal(0, 0.1, 8640)
    )
    assert (
        error(tsjax.fill(without(whole, "temp", np.s_[5000:5720])), whole, np.s_[5000:5720]) < 0.3
    )


def test_a_cycle_is_kept_without_a_clock_and_can_be_stated(rng):
    whole = np.sin(np.arange(900) * 2 * np.pi / 37.3) + rng.normal(0, 0.05, 900)
    gappy = np.where((np.arange(900) >= 400) & (np.arange(900) < 550), np.nan, whole)
    for periods in (None, [37.3]):
        details = tsjax.fill_details(gappy, periods=periods)
        assert details.model.periods == pytest.approx([37.3], abs=0.25)
        assert np.abs(details.filled - whole).max() < 0.3


def test_a_neighbour_that_reads_zero_in_a_power_cut_is_not_believed(rng):
    volts = 230 + 2 * drift(rng, 3000, 5)
    whole = table(a=volts + rng.normal(0, 0.2, 3000), b=volts + rng.normal(0, 0.2, 3000))
    whole.iloc[2003:2009, 1] = 0
    gappy = without(whole, "a", np.s_[2000:2012], *np.flatnonzero(runs(rng, (1900,), 0.03, 12)))
    assert error(tsjax.fill(gappy), whole, np.s_[2000:2012]) < 3


def test_a_glitch_far_from_the_gaps_changes_no_fill_and_is_named(rng):
    clean = without(table(temp=daily(rng, 1500)), "temp", np.s_[600:630], np.s_[1000:1003])
    spoiled = clean.copy()
    spoiled.iloc[200] = 6553.5
    details = tsjax.fill_details(spoiled)
    np.testing.assert_allclose(details.filled[201:], tsjax.fill(clean)[201:], atol=0.1)
    assert details.filled.iloc[200, 0] == 6553.5 and "6553.5" in details.summary.replace(",", "")
    assert 24 in details.model.periods and details.checks["temp"].error < 0.5


def test_a_glitch_in_one_series_of_a_collection_harms_no_other(rng):
    series = np.sin(np.arange(40) / 3 + rng.uniform(0, 7, (60, 1))) + rng.normal(0, 0.05, (60, 40))
    train, whole = series[:40], series[40:]
    gappy, spoiled = np.where(rng.random(whole.shape) < 0.3, np.nan, whole), train.copy()
    spoiled[7, 20] = 6553.5
    errors = [
        np.std(tsjax.impute(tsjax.fit(one, fast=True), gappy) - whole) for one in (train, spoiled)
    ]
    assert errors[1] < 1.1 * errors[0]


def test_a_spike_beside_a_gap_does_not_enter_it(rng):
    whole = table(temp=daily(rng, 720))
    whole.iloc[299] = 85
    assert error(tsjax.fill(without(whole, "temp", np.s_[300:306])), whole, np.s_[300:306]) < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_gaps_near_a_level_shift_of_40_are_filled_as_well_as_without_it(seed):
    level = table(level=daily(np.random.default_rng(seed), 720))
    near = np.s_[340:354], np.s_[366:380]
    plain, shifted = (
        error(tsjax.fill(without(whole, "level", *near)), whole, near)
        for whole in (level, level + 40 * (np.arange(720) >= 360)[:, None])
    )
    assert shifted < 1.1 * plain


def test_intervals_follow_the_noise_when_it_grows_fortyfold(rng):
    loud = np.arange(3000) >= 2000
    whole = table(flow=daily(rng, 3000, 0) + np.where(loud, 4, 0.1) * drift(rng, 3000, 1.5))
    gappy = without(whole, "flow", *np.flatnonzero(runs(rng, (3000,), 0.15, 5)))
    inside = holds(tsjax.fill_details(gappy), whole)
    assert 0.83 < inside[loud].mean() < 0.97 and 0.83 < inside[~loud].mean() < 0.97


def test_growth_goes_on_past_both_ends(rng):
    whole = table(
        "YS", gdp=1000 * 1.03 ** np.arange(60) * np.exp(rng.normal(0, 0.002, 60).cumsum())
    )
    details = tsjax.fill_details(without(whole, "gdp", np.s_[:10], np.s_[52:60]))
    np.testing.assert_allclose(details.filled, whole, rtol=0.03)
    assert holds(details, whole).iloc[[0, -1]].all()


def test_the_series_of_one_table_learn_from_each_other(rng):
    busy = np.where(np.isin(np.arange(28), [8, 9, 20]), 5.0, 1)
    closed = np.isin(np.arange(28), [11, 18])
    rates = rng.lognormal(2, 0.7, (150, 1)) * busy * ~closed
    days = pd.date_range("2023-12-14", periods=28)
    index = pd.MultiIndex.from_product([[f"S{n}" for n in range(150)], days], names=["sku", "date"])
    whole = pd.DataFrame(
        {"units": rng.poisson(rates).ravel(), "closed": np.tile(closed, 150)}, index, dtype=float
    )
    rows = np.flatnonzero(rng.random(len(whole)) < 0.1)
    gappy = without(whole, "units", *rows)
    filled, alone = tsjax.fill(gappy), tsjax.fill(gappy, without=["other series"])
    assert error(filled, whole, tuple(rows)) < 0.7 * error(alone, whole, tuple(rows))
    assert filled["units"][gappy["units"].isna() & (whole["closed"] == 1)].max() == 0


def test_a_column_with_one_reading_gets_a_wide_interval():
    details = tsjax.fill_details(np.array([np.nan, np.nan, 70.5, np.nan]))
    assert (details.filled == 70.5).all() and (details.upper - details.lower)[[0, 1, 3]].min() > 35


def test_a_position_that_no_training_series_observed_gets_a_wide_interval(rng):
    series = rng.normal(size=(50, 6)).cumsum(axis=1)
    gappy = np.where(np.arange(6) == 3, np.nan, series)
    _, lower, upper = tsjax.impute_interval(tsjax.fit(gappy), gappy)
    assert ((lower <= series) & (series <= upper))[:, 3].mean() > 0.75


def test_an_hour_that_is_never_read_is_filled_from_its_neighbours(rng):
    whole, rows = table(temp=daily(rng, 960)), np.flatnonzero(np.arange(960) % 24 == 3)
    details = tsjax.fill_details(without(whole, "temp", *rows))
    assert error(details.filled, whole, tuple(rows)) < 0.45 and holds(details, whole).mean() > 0.75


def test_a_model_that_meets_its_table_with_other_gaps_does_not_trust_its_own_guesses(rng):
    whole = table(temp=daily(rng, 720))
    rows = np.flatnonzero(runs(rng, (720,), 0.06, 6))
    assert tsjax.fill_details(without(whole, "temp", *rows)).checks["temp"].coverage > 0.8


def test_filled_rain_adds_up_to_about_the_true_total(rng):
    whole = table("D", rain=(rng.random(4000) < 0.2) * rng.gamma(1, 7, 4000))
    rows = np.flatnonzero(rng.random(4000) < 0.25)
    filled = tsjax.fill(without(whole, "rain", *rows))
    assert filled["rain"].iloc[rows].mean() == pytest.approx(1.4, rel=0.2)


def test_a_weather_table_is_filled_far_better_than_by_a_line_or_a_profile(rng, tmp_path):
    """Several thousand rows through the command. The bounds are 15% above today's errors."""
    hours = np.arange(4000)
    sun = np.maximum(np.sin((hours / 24 - 0.25) * 2 * np.pi), 0) * (
        0.6 + 0.2 * drift(rng, 4000, 20).clip(-2, 2)
    )
    temp = 12 + 3 * drift(rng, 4000, 80) + 12 * pd.Series(sun).ewm(span=5).mean().to_numpy()
    dew = 5 + 2 * drift(rng, 4000, 50)
    working = (hours // 24 % 7 < 5) & (hours % 24 >= 8) & (hours % 24 < 18)
    load = 40 + 30 * working + 0.3 * (temp - 15) ** 2 + 2 * drift(rng, 4000, 3)
    whole = table(
        sun=800 * sun, temp=temp, dew=dew, humidity=70 * np.exp((dew - temp) / 16), load=load
    ).round(2)
    hidden = runs(rng, (5, 4000), 0.08, 48).T | runs(rng, (1, 4000), 0.03, 60).T
    whole.mask(hidden).to_csv(tmp_path / "in.csv")
    main(["fill", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), "--intervals"])
    out = pd.read_csv(
        io.BytesIO((tmp_path / "out.csv").read_bytes()), index_col=0, parse_dates=True
    )

    def errors(filled):
        return ((filled - whole) ** 2).where(hidden).mean()

    gappy = whole.mask(hidden)
    profile = gappy.groupby(hours % 168).transform("mean")
    rival = profile + (gappy - profile).interpolate(limit_direction="both")
    assert (errors(out[whole.columns]) / errors(rival) < BOUNDS).all()
    lower, upper = (out[whole.columns + end].to_numpy() for end in ("_lower", "_upper"))
    assert 0.85 < ((lower <= whole) & (whole <= upper)).to_numpy()[hidden].mean() < 0.96


BOUNDS = [0.9, 0.7, 0.8, 0.7, 0.6]


def test_series_that_are_exact_copies_of_each_other_are_filled():
    rng, time = np.random.default_rng(0), np.arange(300)
    truth = pd.DataFrame(
        {"wd": 3.0 * time % 360, "price": 9 + np.sin(time / 4), "CO": 2 + np.cos(time / 4)},
        pd.date_range("2024-01-01", periods=300, freq="h", name="time"),
    ).round(2)
    gappy = truth.mask(rng.random((3, 300)).T < 0.1)
    filled = tsjax.fill(pd.concat(dict.fromkeys("abc", gappy), names=["store"]))
    np.testing.assert_allclose(filled.loc["c", "price"], truth["price"], atol=0.1)
