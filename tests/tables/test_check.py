"""The check, against errors that are known beforehand."""

import numpy as np
import pandas as pd
import pytest

import tsjax

NAN = np.nan
SIZE = 6000
pytestmark = pytest.mark.usefixtures("core")


def hidden(*lengths):
    """Gaps of these lengths in turn, 200 rows apart."""
    gaps = np.zeros(SIZE, bool)
    for start, length in zip(range(100, SIZE - 100, 200), np.resize(lengths, 29), strict=True):
        gaps[start : start + length] = True
    return gaps


def test_the_error_by_length_is_that_of_a_brownian_bridge():
    walk = np.random.default_rng(0).normal(size=SIZE).cumsum()
    check = tsjax.fill_details(np.where(hidden(1, 40), NAN, walk)).checks["0"]
    assert list(check.lengths) == ["1 row", "40 rows"]
    for part, length in zip(check.lengths.values(), (1, 40), strict=True):
        assert part.error == pytest.approx(np.sqrt((length + 2) / 6), rel=0.2)
    squares = [part.filled * part.error**2 for part in check.lengths.values()]
    assert check.error**2 == pytest.approx(sum(squares) / check.filled)
    assert check.linear_error == pytest.approx(check.error)


def test_coverage_and_the_seasonal_rival(core):
    wave = 5 * np.sin(np.arange(SIZE) * np.pi / 12)
    noisy = wave + np.random.default_rng(0).normal(size=SIZE)
    core.guess, core.margin = (lambda values: wave[:, None]), 0.6745
    hours = pd.date_range("2024", periods=SIZE, freq="h")
    check = tsjax.fill_details(pd.Series(noisy, hours, name="x").mask(hidden(24))).checks["x"]
    assert check.error == pytest.approx(1, rel=0.1) and check.coverage == pytest.approx(
        0.5, abs=0.05
    )
    assert check.seasonal_error == pytest.approx(np.sqrt(1 + 2 / 3), rel=0.15)
    assert check.linear_error > 4


def test_the_tested_readings_reach_neither_the_fit_nor_the_inference(core):
    values = np.where(hidden(5), NAN, np.random.default_rng(0).normal(size=SIZE))

    def remember(shown):
        fitted = core.fits[-1]["recordings"][0].values
        return np.where(np.isnan(shown), np.nan_to_num(fitted), shown)

    core.guess = remember
    assert tsjax.fill_details(values).checks["0"].error == pytest.approx(1, rel=0.1)


def test_columns_that_fail_together_are_tested_together(core):
    noise = np.random.default_rng(0).normal(size=SIZE)
    core.guess = lambda values: np.nan_to_num(values[:, ::-1])  # Each is the other's copy.
    outage, own = hidden(10), np.roll(hidden(10), 100)
    errors = []
    for gaps in (outage, own):
        table = pd.DataFrame({"a": noise, "b": noise}).mask(np.column_stack([outage, gaps]))
        errors.append(tsjax.fill_details(table).checks["a"].error)
    assert errors[0] == pytest.approx(1, rel=0.1) and errors[1] < 0.5


def test_a_gap_at_an_end_is_tested_at_an_end():
    trend = np.where(np.arange(200) < 190, np.arange(200) * -2.0, NAN)
    (label, part), *others = tsjax.fill_details(trend).checks["0"].lengths.items()
    assert label == "10 rows at an end" and not others
    assert part.error == pytest.approx(np.sqrt(np.mean((2 * np.arange(1, 11)) ** 2)))


def test_a_length_that_cannot_be_tested_is_named():
    values = np.random.default_rng(0).normal(size=200)
    values[[20, 30]] = values[60:150] = NAN
    result = tsjax.fill_details(pd.Series(values, name="x"))
    assert [part.cells > 0 for part in result.checks["x"].lengths.values()] == [True, False]
    assert "the error there is unknown: x (90 rows)" in result.summary


def test_angles_and_states_have_errors_of_their_own():
    steps = np.arange(SIZE)
    table = pd.DataFrame({"wd": steps * 7.0 % 360, "pump": steps // 50 % 2})
    result = tsjax.fill_details(table.mask(np.column_stack([hidden(1), hidden(1)])))
    assert result.checks["wd"].error < 1 and result.checks["pump"].error ** 2 < 0.06
    assert "for a state, the share wrong" in result.summary
