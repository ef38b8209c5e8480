"""The real imputer, through `tsjax.fill` and the command."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tsjax

NAN = np.nan
RNG = np.random.default_rng(0)
HOURS = np.arange(480)
WANDER = np.cumsum(RNG.normal(0, 0.3, 480))
WHOLE = pd.DataFrame(
    {
        "load": 20 + 5 * np.sin(HOURS * np.pi / 12) + WANDER + RNG.normal(0, 0.2, 480),
        "heat": 50 + 2 * WANDER + RNG.normal(0, 0.2, 480),
    },
    pd.date_range("2024", periods=480, freq="h", name="time"),
).round(2)
GAPS = np.isin(HOURS, [50, *range(200, 220), 300])
GAPPY = WHOLE.assign(load=WHOLE["load"].mask(GAPS))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1000, 1010, NAN, 1030], [1000, 1010, 1020, 1030]),
        ([1e9 + 1, 1e9 + 2, NAN, 1e9 + 4], [1e9 + 1, 1e9 + 2, 1e9 + 3, 1e9 + 4]),
        ([9, 9, NAN, 9], [9, 9, 9, 9]),
        ([NAN, 7, NAN], [7, 7, 7]),
        ([1, NAN, 3], [1, 2, 3]),
    ],
)
def test_tiny_series(values, expected):
    np.testing.assert_allclose(tsjax.fill(values), expected, rtol=0, atol=0.3)


@pytest.mark.parametrize("values", [[NAN, 2, 3], [1, 2, NAN], [90, 40, 5, NAN, NAN, 6, 50]])
def test_ends_and_dips_are_filled_without_going_negative(values):
    assert (tsjax.fill(values) >= 0).all()


def test_a_gap_in_the_last_row_is_filled():
    table = WHOLE[:101].reset_index()
    table.loc[100, "heat"] = NAN
    assert tsjax.fill(table)["heat"].to_numpy() == pytest.approx(WHOLE["heat"][:101], abs=2)


def test_a_gap_longer_than_the_data_stays_plausible_and_uncertain():
    seen = np.random.default_rng(0).uniform(100, 800, 24)
    result = tsjax.fill_details(np.insert(seen, 12, [NAN] * 48))
    assert result.filled.min() > 50 and result.filled.max() < 900
    assert (result.upper - result.lower)[12:60].min() > 200


def test_periods_and_other_columns_beat_a_straight_line():
    result = tsjax.fill_details(GAPPY)
    ours, line = ((f - WHOLE)["load"][GAPS] for f in (result.filled, GAPPY.interpolate()))
    assert (ours**2).mean() < (line**2).mean() / 10
    assert result.checks["load"].error < result.checks["load"].linear_error
    width = (result.upper - result.lower)["load"].to_numpy()
    assert width[210] > width[50] > 0 == width[~GAPS].max()
    pd.testing.assert_frame_equal(tsjax.fill(GAPPY), result.filled, check_exact=True)


def test_each_kind_gets_sensible_fills_and_draws():
    rng = np.random.default_rng(0)
    sun = np.sin((HOURS % 24 - 6) * np.pi / 12).clip(0).round(3) * rng.uniform(700, 900, 480)
    columns = {
        "wd": (15 * np.sin(HOURS / 9) + rng.normal(size=480)) % 360,
        "meter": 5000 + np.roll(sun, 48).cumsum(),
        "pv": sun,
        "rain": (rng.random(480) < 0.2) * rng.gamma(1, 7, 480),
    }
    whole = pd.DataFrame(columns, WHOLE.index)
    gaps = np.column_stack([GAPS, GAPS, GAPS, rng.random(480) < 0.2])
    result = tsjax.fill_details(whole.mask(gaps))
    errors, lines = (
        (f - whole).abs().max() for f in (result.filled, whole.mask(gaps).interpolate())
    )
    assert (np.cos(np.radians(result.filled["wd"] - whole["wd"])) > np.cos(np.radians(30))).all()
    assert errors["meter"] < lines["meter"] / 3 and result.filled["meter"].is_monotonic_increasing
    assert (result.filled["pv"][sun == 0] == 0).all() and errors["pv"] < lines["pv"] / 2
    wet = np.mean([draw["rain"][gaps[:, 3]] > 0 for draw in result.draws(10)])
    assert wet == pytest.approx(0.2, abs=0.1)


def test_a_saved_model_gives_the_same_file_in_a_new_process(fill_text, tmp_path):
    model = tmp_path / "model.safetensors"
    first = fill_text(GAPPY.to_csv(), "--save-model", model)
    assert pd.read_csv(io.StringIO(first)).notna().all(axis=None)
    command = [sys.executable, "-m", "tsjax", "fill", "--model", model]
    again = subprocess.run(command, input=GAPPY.to_csv().encode(), capture_output=True, check=True)
    assert again.stdout.decode() == first
    with pytest.raises(SystemExit, match="made for the columns 'load', 'heat'"):
        fill_text(GAPPY[["load"]].to_csv(), "--model", model)
