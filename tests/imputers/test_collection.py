import subprocess
import sys
import warnings

import jax
import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import gaps
from tsjax.imputers.default.experts import EXPERTS, Expert

_ = np.nan
NOISE = 0.05


def waves(count, seed, channels=()):
    """Noisy sines of 48 points, with one phase and size for all of a series' channels."""
    rng = np.random.default_rng(seed)
    phase, size = rng.uniform([[0], [0.5]], [[7], [2]], (2, count)).reshape(
        2, count, *[1] * len(channels), 1
    )
    return size * np.sin(np.arange(48) / 2.5 + phase) + NOISE * rng.normal(
        size=(count, *channels, 48)
    )


def hide(series, pattern=gaps.scattered, rate=0.3):
    return np.where(pattern(jax.random.key(1), series.shape, rate), _, series)


def error(filled, truth, gappy):
    return np.sqrt(np.mean((filled - truth)[np.isnan(gappy)] ** 2))


def line(gappy):
    return pd.DataFrame(gappy).interpolate(axis=1, limit_direction="both").to_numpy()


def self_filled(series):
    return tsjax.impute(tsjax.fit(series, fast=True), series)


@pytest.fixture(scope="module")
def model():
    return tsjax.fit(waves(60, 0))


@pytest.mark.parametrize("pattern", [gaps.scattered, gaps.block, gaps.ends])
def test_fills_come_near_the_noise_and_intervals_cover(model, pattern):
    truth = waves(150, 1)
    gappy = hide(truth, pattern)
    filled, lower, upper = tsjax.impute_interval(model, gappy)
    assert error(filled, truth, gappy) < 1.4 * NOISE < error(line(gappy), truth, gappy) / 2
    assert 0.84 < ((lower <= truth) & (truth <= upper))[np.isnan(gappy)].mean() < 0.97


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_observed_values_shape_dtype_and_the_input_are_kept(model, dtype):
    gappy = hide(waves(5, 1)).astype(dtype)
    before = gappy.copy()
    filled = tsjax.impute(model, gappy)
    assert filled.dtype == dtype and filled.shape == gappy.shape and np.isfinite(filled).all()
    assert filled[~np.isnan(gappy)].tobytes() == gappy[~np.isnan(gappy)].tobytes()
    assert gappy.tobytes() == before.tobytes()
    np.testing.assert_array_equal(tsjax.impute(model, gappy), filled)


def test_a_masked_value_changes_no_fill():
    first, second = (np.ma.array([1, 2, third, 3], mask=[0, 0, 1, 0]) for third in (1000, -5))
    np.testing.assert_array_equal(self_filled(first), self_filled(second))
    assert self_filled(first)[2] == pytest.approx(2.5)


def test_the_seed_fixes_the_model():
    gappy = hide(waves(5, 1))
    a, b, c = (tsjax.impute(tsjax.fit(waves(60, 0), fast=True, seed=s), gappy) for s in (3, 3, 4))
    assert (a == b).all() and (a != c).any()


@pytest.mark.parametrize(
    "series, expected",
    [
        ([1000, 1010, _, 1030], [1020]),
        ([1e9 + 1, 1e9 + 2, _, 1e9 + 4], [1e9 + 3]),
        ([3, 0, _, 0, 5], [0]),
        ([9, 9, _, 9], [9]),
        ([_, 7, _], [7, 7]),
        ([1, _, 3], [2]),
        ([_, 2, 3], [2]),
        ([1, 2, _], [2]),
        ([5, 0, 5], []),
        ([[1, 2, _, 4]] * 50, [3] * 50),
    ],
)
def test_small_cases(series, expected):
    series = np.array(series)
    filled = self_filled(series)
    np.testing.assert_allclose(filled[np.isnan(series)], expected, atol=0.05, rtol=0)
    np.testing.assert_array_equal(filled[~np.isnan(series)], series[~np.isnan(series)])


def test_an_empty_series_stays_empty_and_is_named(model):
    gappy = hide(waves(3, 1))
    gappy[1] = _
    with pytest.warns(UserWarning, match="series 1"):
        assert np.isnan(tsjax.impute(model, gappy)).all(axis=1).tolist() == [False, True, False]
    with pytest.warns(UserWarning, match="series 0"):
        assert np.isnan(self_filled(np.full(3, _))).all()


def test_data_that_was_never_negative_gets_no_negative_fill():
    truth = np.maximum(waves(60, 0), 0)
    fitted, gappy = tsjax.fit(truth, fast=True), hide(np.maximum(waves(30, 1), 0))
    assert tsjax.impute_interval(fitted, gappy).lower.min() == 0
    assert tsjax.impute(fitted, gappy).min() == 0
    assert self_filled(np.array([90, 40, 5, _, _, 6, 50])).min() >= 0


def test_a_gap_longer_than_the_data_stays_plausible_and_wide():
    series = np.random.default_rng(0).uniform(100, 800, 72)
    series[12:60] = _
    filled, lower, upper = tsjax.impute_interval(tsjax.fit(series), series)
    assert filled.min() > 0 and filled.max() < 1000 and np.median((upper - lower)[12:60]) > 300


def test_unequal_lengths_come_back_as_they_went_in():
    truth = [np.sin(np.arange(length) / 4 + length) for length in (30, 45, 80)]
    gappy = [hide(one, rate=0.15) for one in truth]
    filled = self_filled(gappy)
    assert [len(one) for one in filled] == [30, 45, 80]
    assert np.abs(np.concatenate(filled) - np.concatenate(truth)).max() < 0.1


def test_training_data_may_be_the_gappy_data_itself():
    truth = waves(60, 0)
    gappy = hide(truth)
    assert error(self_filled(gappy), truth, gappy) < 1.6 * NOISE


def test_a_lost_channel_is_filled_from_the_others():
    truth = waves(20, 1, channels=(2,))
    gappy = hide(truth, gaps.outage)
    filled = tsjax.impute(tsjax.fit(waves(60, 0, channels=(2,)), fast=True), gappy)
    assert error(filled, truth, gappy) < 1.5 * NOISE


def test_a_longer_gap_is_less_sure_and_draws_follow_the_intervals():
    walks = np.random.default_rng(0).normal(size=(61, 48)).cumsum(axis=1)
    fitted, gappy = tsjax.fit(walks[:60], fast=True), walks[60].copy()
    gappy[5] = gappy[20:40] = _
    _filled, lower, upper = tsjax.impute_interval(fitted, gappy)
    assert (upper - lower)[30] > 2 * (upper - lower)[5] > 0
    draws = np.array(tsjax.impute_draws(fitted, gappy, draws=200, seed=1))
    np.testing.assert_array_equal(np.ptp(draws, axis=0) > 0, np.isnan(gappy))
    assert 0.85 < ((lower <= draws) & (draws <= upper))[:, 20:40].mean() < 0.95
    assert np.corrcoef(draws[:, 29], draws[:, 30])[0, 1] > 0.7  # A Brownian bridge has 0.91.
    np.testing.assert_array_equal(tsjax.impute_draws(fitted, gappy, draws=1, seed=1), draws[:1])


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1000,
        lambda x: 100 * x,
        lambda x: x / 100,
        lambda x: x[:, :40],
        lambda x: np.hstack([x, x[:, ::-1]]),
    ],
    ids=["level", "larger", "smaller", "shorter", "longer"],
)
def test_series_unlike_the_training_data_do_no_worse_than_a_line(model, change):
    truth = change(waves(40, 1))
    gappy = hide(truth)
    filled, lower, upper = tsjax.impute_interval(model, gappy)
    assert error(filled, truth, gappy) < 1.05 * error(line(gappy), truth, gappy)
    assert ((lower <= truth) & (truth <= upper))[np.isnan(gappy)].mean() > 0.7


@pytest.mark.parametrize("gain, offset", [(10, 0), (0.1, 0), (1, 50)])
def test_skewed_series_in_other_units_are_filled_far_better_than_by_a_line(gain, offset):
    train, truth = (np.exp(waves(60, seed) / waves(60, seed).std(1)[:, None]) for seed in (0, 1))
    truth = truth * gain + offset
    gappy = hide(truth, gaps.block)
    filled = tsjax.impute(tsjax.fit(train, fast=True), gappy)
    assert error(filled, truth, gappy) < 0.6 * error(line(gappy), truth, gappy)


def test_a_downpour_among_dry_days_gets_no_wild_fill():
    rng = np.random.default_rng(0)
    days = (rng.random((300, 1)) < 0.1) * rng.gamma(0.3, 3, (300, 24)).round(1)
    wet = hide(rng.gamma(0.5, 10, (20, 24)))
    assert tsjax.impute(tsjax.fit(days, fast=True), wet).max() <= np.nanmax(wet)


def test_five_series_of_steps_and_spikes_do_no_worse_than_a_line():
    rng, time = np.random.default_rng(0), np.arange(120)
    since = time - rng.uniform(30, 70, (105, 1))
    days = np.tanh(since) + 3 * np.exp(-(since**2) / 4) + rng.normal(0, 0.03, (105, 120))
    gappy = hide(days[5:], rate=0.5)
    filled = tsjax.impute(tsjax.fit(days[:5], without=["network"]), gappy)
    assert error(filled, days[5:], gappy) < 1.02 * error(line(gappy), days[5:], gappy)


def test_a_fill_does_not_depend_on_the_other_series_of_the_call(model):
    gappy = hide(waves(30, 1))
    others = np.concatenate([gappy[:2], 100 * gappy[2:] + 7])
    np.testing.assert_allclose(
        tsjax.impute(model, others)[:2], tsjax.impute(model, gappy[:2]), atol=1e-4
    )


def test_quantiles_rise_and_each_has_its_share_below_it(model):
    truth, levels = waves(150, 1), [0.05, 0.25, 0.5, 0.9]
    gappy = hide(truth)
    found = np.array(tsjax.impute_quantiles(model, gappy, levels))[:, np.isnan(gappy)]
    assert (np.diff(found, axis=0) > 0).all()
    np.testing.assert_allclose((truth[np.isnan(gappy)] < found).mean(axis=1), levels, atol=0.04)


def test_an_expert_of_ones_own_is_weighted_as_far_as_it_is_right_and_can_be_saved(tmp_path):
    half = np.random.default_rng(0).normal(size=(80, 16))
    series = np.hstack([half, half[:, ::-1]])  # Only a mirror can fill these.
    gappy = np.where(np.isin(np.arange(32), [3, 8, 9]), _, series[60:])

    def mirror(params, window):
        return window.values[..., ::-1], np.where(window.observed[..., ::-1], 1e-4, 1)

    def liar(params, window):
        return window.values + 3 * ~window.observed, 1e-4

    def fit(**own):
        experts = {name: (lambda rng, train: {}, predict) for name, predict in own.items()}
        return tsjax.fit(
            series[:60], fast=True, without=["gramian", "long recurrence"], experts=experts
        ), experts

    plain, misled = (
        error(tsjax.impute(one[0], gappy), series[60:], gappy) for one in (fit(), fit(liar=liar))
    )
    helped, experts = fit(mirror=mirror)
    assert (
        error(tsjax.impute(helped, gappy), series[60:], gappy) < plain / 5 and misled < 1.05 * plain
    )

    tsjax.save(helped, tmp_path / "model")
    with pytest.raises(ValueError, match=r"experts=\{'mirror'"):
        tsjax.load(tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model", experts=experts)
    np.testing.assert_array_equal(tsjax.impute(loaded, gappy), tsjax.impute(helped, gappy))


@pytest.mark.parametrize("name", EXPERTS)
def test_an_expert_that_is_left_out_is_never_run(name, monkeypatch):
    monkeypatch.setitem(EXPERTS, name, Expert(pytest.fail, pytest.fail))
    series = hide(waves(8, 0, channels=(2,)))
    assert np.isfinite(tsjax.impute(tsjax.fit(series, without=[name, "network"]), series)).all()


def test_fast_leaves_out_an_expert_whose_entry_says_that_it_is_slow(monkeypatch):
    monkeypatch.setitem(EXPERTS, "gramian", Expert(pytest.fail, pytest.fail, slow=True))
    model = tsjax.fit(hide(waves(8, 0)), fast=True)
    assert "gramian" in model.structure.without


def test_one_entry_adds_an_expert_that_is_used_and_saved(monkeypatch, tmp_path):
    def mirror(params, window):
        return window.values[..., ::-1], np.where(window.observed[..., ::-1], params["noise"], 1)

    monkeypatch.setitem(EXPERTS, "mirror", Expert(lambda *_: {"noise": np.array(1e-4)}, mirror))
    half = np.random.default_rng(0).normal(size=(40, 16))
    series = np.hstack([half, half[:, ::-1]])
    gappy = np.where(np.arange(32) == 3, _, series)
    tsjax.save(tsjax.fit(series, fast=True, without=["gramian", "long recurrence"]), tmp_path / "m")
    assert error(tsjax.impute(tsjax.load(tmp_path / "m"), gappy), series, gappy) < 0.2


def test_a_network_is_tuned_on_enough_data_and_kept_in_the_file(tmp_path):
    train, truth = waves(80, 0, channels=(2,)), waves(20, 1, channels=(2,))
    slow = ["long recurrence", "short recurrence"]
    before, during = (dict(jax.config.values), warnings.showwarning), {}

    def watch(items, label):
        during[label] = dict(jax.config.values), warnings.showwarning
        return items

    tuned, gappy = tsjax.fit(train, effort=0.05, without=slow, progress=watch), hide(truth)
    assert during["network"] == before  # A fit changes no setting of the process.
    shipped, fine_tuned = tuned.learned.stackers
    assert not np.allclose(shipped["out"], fine_tuned["out"], atol=1e-4)
    assert tuned.learned.calibration.stacker_weights.min() > 0
    filled = tsjax.impute(tuned, gappy)
    assert error(filled, truth, gappy) < 1.5 * NOISE
    tsjax.save(tuned, tmp_path / "model")
    np.testing.assert_array_equal(tsjax.impute(tsjax.load(tmp_path / "model"), gappy), filled)


def test_too_few_readings_for_a_network_give_the_same_fills_as_leaving_it_out():
    series = hide(waves(1, 0))
    plain, default = (tsjax.fit(series, without=without) for without in (["network"], []))
    np.testing.assert_array_equal(tsjax.impute(default, series), tsjax.impute(plain, series))


def test_a_new_process_gets_the_same_fills_from_the_file_without_jax(model, tmp_path):
    gappy = hide(waves(20, 1))
    tsjax.save(model, tmp_path / "model")
    np.save(tmp_path / "gappy.npy", gappy)
    script = """
import sys, numpy as np, tsjax
np.save("filled.npy", tsjax.impute(tsjax.load("model"), np.load("gappy.npy")))
assert not {"jax", "jaxtyping"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=300)
    np.testing.assert_array_equal(np.load(tmp_path / "filled.npy"), tsjax.impute(model, gappy))


@pytest.mark.parametrize(
    "series, message",
    [
        (pd.DataFrame({"a": [1.0, 2]}), "tsjax.fill"),
        (np.zeros((500, 7)), "tsjax.fill"),
        (np.zeros((100, 1)), "tsjax.fill"),
        (np.zeros((2, 2, 2, 2)), r"shape \(2, 2, 2, 2\)"),
        (np.zeros((0, 5)), "no series"),
        ([], "no series"),
        (np.array([["a", "b"]]), "real numbers"),
        ([[1, 2], [3, "x"]], "real numbers"),
        (np.ones((2, 3), complex), "real numbers"),
        ([np.ones((2, 5)), np.ones((3, 5))], "same channels"),
        ([[[1, 2], [3]]], "one length"),
        ([[1, 2, 3], [1, np.inf, 3]], "Series 1, channel 0, time 1 is infinite"),
        (np.zeros((1, 2001, 2)), "limits"),
    ],
)
def test_bad_series_are_refused_with_the_cause(series, message):
    with pytest.raises(ValueError, match=message):
        tsjax.fit(series)


def test_bad_calls_are_refused_with_the_cause(model):
    with pytest.raises(ValueError, match=r"fitted on 1 channel.*have 2"):
        tsjax.impute(model, np.zeros((4, 2, 48)))
    with pytest.raises(ValueError, match="first argument must be a model"):
        tsjax.impute(waves(2, 0), waves(2, 0))
    with pytest.raises(ValueError, match="level must lie between"):
        tsjax.impute_interval(model, waves(2, 0), level=90)
    with pytest.raises(ValueError, match="Unknown part 'net'"):
        tsjax.fit(waves(2, 0), without=["net"])
