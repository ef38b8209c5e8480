"""Whatever the imputer guesses, readings keep their bytes and fills obey their columns' kinds."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tsjax

ROWS = 360
SEEDS = st.integers(0, 2**30)
generated = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])


def one_series(rng):
    hours = np.arange(ROWS)
    sun = np.sin((hours % 24 - 6) * np.pi / 12).clip(0) * rng.uniform(300, 900, ROWS)
    parts, middle = rng.poisson([40, 3], (ROWS, 2)), 50 + rng.normal(size=ROWS).cumsum()
    columns = {
        "time": pd.date_range("2024-01-01", periods=ROWS, freq="h"),
        "wind_dir": (rng.normal(0, 20, ROWS).cumsum() % 360).round() % 360,
        "meter": (rng.integers(9000) + (sun / 70).round(2).cumsum()).round(2),
        "pump": (np.sin(hours / rng.uniform(2, 9)) > 0) * 1.0,
        "status": rng.choice([0, 3, 404], ROWS // 6).repeat(6),
        "pv": sun.round(1),
        "calls": rng.poisson(1, ROWS),
        "shop": parts[:, 0],
        "web": parts[:, 1],
        "all": parts.sum(axis=1),
        "low": (middle - rng.exponential(0.5, ROWS)).round(2),
        "mid": middle.round(2),
        "high": (middle + rng.exponential(0.5, ROWS)).round(2),
    }
    return pd.DataFrame(columns)


def gappy_table(rng):
    table = pd.concat([one_series(rng).assign(site=name) for name in "AB"[: rng.integers(1, 3)]])
    table = table.reset_index(drop=True)
    hidden = rng.random((len(table), 12)) < rng.uniform(0, 0.15)
    for start in rng.integers(len(table), size=4):
        hidden[start : start + rng.integers(1, 20), rng.random(12) < 0.7] = True
    table[table.columns[1:13]] = table.iloc[:, 1:13].mask(hidden)
    return table.drop(rng.integers(len(table), size=rng.integers(4)))


def guess_wildly(core, rng):
    def guess(values):
        known = np.nan_to_num(values)
        return known.mean(axis=0)[None] + 3 * known.std(axis=0)[None] * rng.normal(
            size=values.shape
        )

    core.guess, core.margin = guess, rng.uniform(0.1, 30)


def assert_possible(table, *, adds_up=True, whole=True):
    assert table.notna().all(axis=None)
    assert table["wind_dir"].between(0, 360).all()
    assert (table.groupby("site")["meter"].diff().dropna() >= 0).all()
    assert table["pump"].isin([0, 1]).all() and table["status"].isin([0, 3, 404]).all()
    assert (table[["pv", "calls", "shop", "web"]] >= 0).all(axis=None)
    assert not whole or not (table["calls"] % 1).any()
    assert not adds_up or np.allclose(table["all"], table["shop"] + table["web"], atol=1e-9)
    assert ((table["low"] <= table["mid"]) & (table["mid"] <= table["high"])).all()


@generated
@given(SEEDS)
def test_fills_intervals_and_draws_obey_the_kinds(core, seed):
    rng = np.random.default_rng(seed)
    table = gappy_table(rng)
    guess_wildly(core, rng)
    result = tsjax.fill_details(table)
    assert_possible(result.filled, whole=False)
    for end in (result.lower, result.upper):
        assert_possible(end, adds_up=False)
    for draw in result.draws(2):
        assert_possible(draw)
        pd.testing.assert_frame_equal(draw.mask(table.isna()), table, check_exact=True)
    lower, filled, upper = (x.iloc[:, 2:13] for x in (result.lower, result.filled, result.upper))
    assert ((lower <= filled) & (filled <= upper)).all(axis=None)


@generated
@given(SEEDS, st.sampled_from([(",", "."), (";", ","), ("\t", ".")]), st.sampled_from(["", "NA"]))
def test_a_file_keeps_its_bytes_and_its_written_fills_obey(core, fill_text, seed, marks, gap):
    rng, (separator, decimal) = np.random.default_rng(seed), marks
    table = gappy_table(rng).convert_dtypes()
    text = table.to_csv(index=False, sep=separator, decimal=decimal, na_rep=gap)
    guess_wildly(core, rng)
    output = fill_text(text, "--no-check")
    before, after = (x.replace("\n", f"\n{separator}").split(separator) for x in (text, output))
    assert all(a == b for a, b in zip(before, after, strict=True) if a.strip() != gap)
    assert_possible(pd.read_csv(io.StringIO(output), sep=separator, decimal=decimal))


def spoil(table, rng, after):
    """Other values, kinds, digits and gaps in the later rows, some of which go."""
    later = table["time"] > after
    changed = table.copy()
    for name in table.columns[1:13]:
        new = rng.choice([-1, 1]) * rng.exponential(rng.choice([1, 300]), len(table))
        changed[name] = table[name].where(
            ~later, np.where(rng.random(len(table)) < 0.4, np.nan, new)
        )
    return changed[~later | (rng.random(len(table)) < rng.choice([0, 0.5, 1]))]


@pytest.fixture
def fit_matters(core):
    """The stand-in's guesses depend on its fit and on the last readings."""
    last = core.onward
    core.onward = lambda values: last(values) * (1 + np.sin(core.model.level) / 10) + 0.3


@generated
@given(SEEDS, st.integers(1, ROWS - 2))
@pytest.mark.filterwarnings("ignore:Not filled")
@pytest.mark.usefixtures("fit_matters")
def test_no_later_row_changes_a_past_only_fill(fill_text, seed, row):
    rng = np.random.default_rng(seed)
    table = gappy_table(rng)
    now = table["time"].iloc[row]
    tables = table, spoil(table, rng, now)
    filled = (tsjax.fill(one, past_only=True, max_gap=9, real=404) for one in tables)
    first, second = (one[one["time"] <= now] for one in filled)
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert row < 60 or first.count().sum() > table[table["time"] <= now].count().sum()

    texts = (
        fill_text(one.to_csv(index=False), "--past-only", "--real=404", "--no-check")
        for one in tables
    )
    first, second = (pd.read_csv(io.StringIO(text), parse_dates=["time"]) for text in texts)
    first, second = (one[one["time"] <= now].reset_index(drop=True) for one in (first, second))
    pd.testing.assert_frame_equal(first, second, check_exact=True, check_dtype=False)
