"""Each part of the default imputer against a plain computation of the same thing."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from tsjax.imputers.default import calibration, fitting
from tsjax.imputers.default.config import PARTS, Config
from tsjax.imputers.default.experts import Expert, gramian
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.experts.spectral import solvers
from tsjax.imputers.default.experts.spectral.process import Process
from tsjax.imputers.default.inputs import TrainingSet
from tsjax.imputers.default.preprocessing import (
    baseline,
    bounds,
    faults,
    periods,
    scaling,
    smoothing,
)
from tsjax.imputers.default.stacking import blending, gap_patterns, holdout, quantiles, skill
from tsjax.imputers.default.window import (
    Estimate,
    TimeAxis,
    distances_to_readings,
    interpolated_window,
)
from tsjax.progress import silent

SEEDS = st.integers(0, 1000)


def conditional(covariance, values, observed):
    gain = np.linalg.solve(covariance[observed][:, observed], covariance[observed][:, ~observed]).T
    left = covariance[~observed][:, ~observed] - gain @ covariance[observed][:, ~observed]
    return gain @ values[observed], np.diag(left)


@given(SEEDS, st.integers(1, 40))
def test_the_line_equals_pandas(seed, length):
    rng = np.random.default_rng(seed)
    values, observed = rng.normal(size=(3, 2, length)), rng.random((3, 2, length)) < 0.5
    gappy = pd.DataFrame(np.where(observed, values, np.nan).reshape(6, -1).T)
    expected = gappy.interpolate(limit_direction="both").fillna(0).T
    np.testing.assert_allclose(
        interpolated_window(values, observed, TimeAxis()).values.reshape(6, -1), expected, atol=1e-5
    )


@pytest.mark.parametrize("share", [0.15, 0.8], ids=["directly", "iteratively"])
def test_solving_on_the_circle_equals_the_textbook_formula(share):
    rng, size = np.random.default_rng(0), 60
    frequency = np.arange(size // 2 + 1) / size
    spectra = np.array([1 / (0.02 + frequency**2), 1 / (0.1 + frequency)], "f") / 10
    between = np.array([[1, 0.7], [0.7, 1]])
    inverse = np.array([[np.linalg.inv(between), np.zeros((2, 2))]], "f")
    blocks = np.fft.irfft(between[..., None] * np.sqrt(spectra[:, None] * spectra), size)
    covariance = np.block([[scipy.linalg.circulant(lags) for lags in row] for row in blocks])
    values, observed = rng.normal(size=(1, 2, size)).astype("f"), rng.random((1, 2, size)) < share

    assert solvers.has_few_readings(~observed, size) == (share < 0.3)
    solved = Process(size, spectra, inverse).condition(values, ~observed, length=size, steps=200)
    expected, _ = conditional(covariance, values.ravel(), observed.ravel())
    np.testing.assert_allclose(solved[~observed], expected, atol=0.01)


def test_the_spectrum_of_an_autoregression_is_recovered_from_gappy_data():
    rng = np.random.default_rng(0)
    covariance = scipy.linalg.toeplitz(0.9 ** np.arange(1500))
    values = (np.linalg.cholesky(covariance) @ rng.normal(size=1500))[None, None]
    observed = ~gap_patterns.runs(rng, values.shape, 0.3, 10)
    window = interpolated_window(values, observed, TimeAxis())
    mean, variance = spectral.predict(spectral.fit_independent(rng, window), window)
    best, least = conditional(covariance, values.ravel(), observed.ravel())
    assert np.mean((mean[~observed] - best) ** 2) < 0.03 * least.mean()
    assert np.median(variance[~observed] / least) == pytest.approx(1, abs=0.25)


def test_the_gramian_equals_the_textbook_formula_on_gaps_and_on_readings():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(12, 30)))
    values, observed = rng.normal(size=12), ~np.isin(np.arange(12), [0, 4, 5, 9])
    window = interpolated_window(values[None, None], observed[None, None], TimeAxis())._replace(
        time_axis=TimeAxis((), 12)
    )
    params = {"profile": np.zeros((1, 12), "f"), "precision": np.linalg.inv(covariance)[None]}
    found = np.array(gramian.predict(params, window))[:, 0, 0]
    np.testing.assert_allclose(
        found[:, ~observed], conditional(covariance, values, observed), atol=1e-5
    )
    others = observed & (np.arange(12) != 3)
    np.testing.assert_allclose(
        found[:, 3], np.array(conditional(covariance, values, others))[:, 1], atol=1e-5
    )


def test_a_cycle_mean_leaves_the_cell_itself_out():
    values = np.tile([1.0, 5, 9], 30)[None]
    values[0, 40] = 1000
    means = smoothing.cycle_mean(values, np.ones_like(values), 3, prior=5.0)
    assert means[0, 40] == pytest.approx(5) and means[0, 43] > 50
    np.testing.assert_allclose(means[0, ::3], 1, atol=0.01)


@pytest.mark.parametrize(
    "lengths, calendar, expected",
    [
        ([24], (), [24]),
        ([24, 168], (), [24, 168]),
        ([37.3], (), [37.3]),
        ([24], (24, 168, 8766), [24]),
        ([], (24, 168), []),
        ([], (), []),
    ],
)
def test_the_periods_that_are_there_are_found_and_no_others(lengths, calendar, expected):
    rng, time = np.random.default_rng(0), np.arange(3000)
    values = rng.normal(size=3000) + 0.1 * rng.normal(size=3000).cumsum()
    values += sum(2 * np.sin(2 * np.pi * time / length) for length in lengths)
    assert periods.find(values[None, None], calendar) == pytest.approx(expected, abs=0.05)


def test_a_warp_is_chosen_for_skew_alone_and_is_undone():
    walk = np.sin(np.arange(2000) / 30) + np.random.default_rng(0).normal(0, 0.2, 2000)
    series = np.array([[np.exp(2.5 * walk), 100 + walk]])
    fitted = scaling.fit(series, warp=True)
    standard = scaling.to_standard(fitted, series)
    assert scipy.stats.skew(standard[0, 0]) < scipy.stats.skew(series[0, 0]) / 2
    assert np.corrcoef(standard[0, 1], walk)[0, 1] == pytest.approx(1)
    np.testing.assert_allclose(scaling.from_standard(fitted, standard, 0 * standard), series)


@given(SEEDS)
def test_a_normal_score_undoes_a_quantile(seed):
    rng = np.random.default_rng(seed)
    knots, scores = rng.uniform(0.1, 2, (9, 50)).cumsum(axis=0), rng.normal(0, 2, 50)
    values = quantiles.at(knots, scores)
    np.testing.assert_allclose(quantiles.normal_score(knots, values), scores, atol=1e-5)
    assert quantiles.at(knots, scores[0])[0] == pytest.approx(values[0])


def test_the_nodes_give_a_lognormal_its_mean():
    mean = quantiles.MASSES @ np.exp(0.8 * quantiles.NODES)
    assert mean == pytest.approx(np.exp(0.32), rel=0.015)


def calibrate(predicted, truth, channel=0, gap_class=0):
    """Fits a calibration to cells whose standard units are the data's own, with no bounds."""
    channel, gap_class, weight, _ = np.broadcast_arrays(channel, gap_class, 1.0, truth)
    cells = calibration.HeldOutCells(predicted, truth, channel, gap_class, weight, weight > 0)
    ones = np.ones((channel.max() + 1, 1))
    identity = scaling.Scaling(0 * ones, 1e9 * ones, 0 * ones, 1e-9 * ones, 9 * ones)
    unbounded = bounds.Bounds(-np.inf * ones, np.inf * ones)
    return calibration.fit([cells], len(predicted), identity, unbounded)


def test_calibration_widens_only_the_channel_and_gaps_that_need_it():
    rng, count = np.random.default_rng(0), 20_000
    channel, gap_class = rng.integers(2, size=count), rng.choice([0, 5], count)
    truth = rng.normal(size=count) * np.where((channel == 1) & (gap_class == 5), 2, 1)
    standard_normal = quantiles.gaussian(np.zeros(count), 1)
    upper = calibrate(standard_normal[None], truth, channel, gap_class).scores[-2]
    np.testing.assert_allclose(upper[:, [0, 5]], [[1.645, 1.645], [1.645, 3.29]], rtol=0.05)


def test_calibration_prefers_the_stacker_that_is_right():
    truth = np.random.default_rng(0).normal(size=5000)
    right, biased = (quantiles.gaussian(np.full(5000, mean), 1) for mean in (0, 2))
    assert calibrate(np.array([right, biased]), truth).stacker_weights[0] > 0.9
    assert calibrate(np.array([biased, right]), truth).stacker_weights[1] > 0.9


def test_cut_gaps_have_the_real_ones_lengths_and_company():
    real = np.zeros((1, 3, 5000), bool)
    real[0, :2, 100:107] = True
    hidden = gap_patterns.like_real_gaps(np.random.default_rng(0), real, real.shape, 0.1, 500)[0]
    edges = np.flatnonzero(np.diff(hidden[0], prepend=False, append=False))
    assert np.median(edges[1::2] - edges[::2]) == 7 and 0.08 < hidden[0].mean() < 0.11
    assert (hidden[0] == hidden[1]).all() and not hidden[2].any()


def test_a_local_mean_has_triangular_weights():
    values, weights = np.random.default_rng(0).random((2, 50))
    kernel = 1 - np.abs(np.arange(-7, 8)) / 8
    overall = (values @ weights + 3) / (weights.sum() + 1)
    total, count = (np.convolve(one, kernel, "same") for one in (values * weights, weights))
    (mean,) = smoothing.local_means(values, weights, levels=[3], prior=3.0)
    # Near the ends the kernel is cut short.
    np.testing.assert_allclose(mean[7:-7], ((total + overall) / (count + 1))[7:-7])


def test_a_spike_is_a_glitch_and_a_level_shift_is_a_jump():
    values = np.random.default_rng(0).normal(0, 0.1, (1, 1, 600))
    values[..., 100] += 30
    values[..., 305:] += 20
    values[..., 300:309] = np.nan
    limits, observed = faults.fit(values, aligned=False), ~np.isnan(values)
    glitches = faults.find_glitches(limits, np.nan_to_num(values), observed, ())
    assert np.flatnonzero(glitches).tolist() == [100]

    observed &= ~glitches
    distances = distances_to_readings(observed)
    mean, variance = baseline.sum_of_jumps(limits, np.nan_to_num(values), observed, distances, ())
    share = np.clip((np.arange(600) - 299) / 10, 0, 1)
    np.testing.assert_allclose(mean[0, 0] - mean[0, 0, 0], 20 * share, atol=0.05)
    np.testing.assert_allclose(variance[0, 0], 400 * share * (1 - share), rtol=0.01)


def test_the_trend_is_the_least_squares_line_or_nothing():
    rng, time = np.random.default_rng(0), np.arange(200)
    values = np.array([[0.1 * time, 0.002 * time]]) + rng.normal(size=(1, 2, 200))
    strong, weak = baseline.trend(values, np.ones(values.shape, bool))[0]
    np.testing.assert_allclose(np.diff(strong), np.polyfit(time, values[0, 0], 1)[0])
    assert not weak.any()


def test_a_bound_is_zero_or_an_extreme_that_is_often_reached():
    wave = np.sin(np.arange(300) / 3)
    floor, ceiling = bounds.fit(np.array([[wave, wave + 5, np.clip(wave, -0.5, 0.8)]]))
    assert floor.ravel().tolist() == [-np.inf, 0, -0.5]
    assert ceiling.ravel().tolist() == [np.inf, np.inf, 0.8]


def cross_validate(series, experts, **options):
    """Cross-validates these experts alone, on series from which nothing is taken off."""
    config = Config(without=PARTS, experts=experts)
    _, train = fitting.fit_preprocessing(series, config, aligned=False)
    data = TrainingSet(values=series, **options)
    return fitting.cross_validate(np.random.default_rng(0), train, config, data, silent)


@pytest.mark.parametrize("in_sample", [True, False])
def test_no_expert_is_scored_on_a_reading_that_it_was_fitted_to(in_sample):
    fitted_to = []

    def predict(readings, window):
        fitted_to.append(readings)
        return 0, 1

    expert = Expert(lambda rng, train: train.values[train.observed], predict)
    series = np.random.default_rng(0).permutation(960).reshape(12, 2, 40) ** 1.1
    _, *batches = cross_validate(series, {"recorder": expert}, in_sample=in_sample)
    for readings, stacking, reserved in zip(fitted_to, *batches, strict=True):
        scored = stacking.weight + reserved.weight > 0
        assert scored.any() and not (stacking.weight * reserved.weight).any()
        assert (
            np.isin(stacking.window.values[stacking.window.observed], readings).all() == in_sample
        )
        assert not np.isin(stacking.truth[scored], readings).any()


def test_an_expert_starts_from_the_estimate_of_the_one_before_which_is_computed_once():
    calls = []

    def predict_seven(params, window):
        calls.append(window)
        return 7, 1

    experts = {
        "seven": Expert(lambda rng, train: {}, predict_seven, updates_guess=True),
        "one more": Expert(lambda rng, train: {}, lambda _, window: (window.values + 1, 1)),
    }
    series = np.random.default_rng(0).normal(size=(1, 1, 100))
    batches = cross_validate(series, experts, in_sample=True).for_stacking
    assert len(calls) == 1 + len(batches)  # For the final fit, and for that of each split.
    for batch in batches:
        assert set(batch.estimates["one more"].mean[~batch.window.observed].tolist()) == {8}


def test_the_blend_counts_two_copies_of_an_expert_as_about_one():
    rng, shape = np.random.default_rng(0), (40, 1, 500)
    hidden = np.broadcast_to(np.arange(500) % 2 == 1, shape)
    window = interpolated_window(np.zeros(shape), ~hidden, TimeAxis())
    estimates = {name: Estimate(rng.normal(size=shape), np.ones(shape)) for name in "abc"}
    estimates["copy of c"] = estimates["c"]
    batch = holdout.HeldOutBatch(window, estimates, np.zeros(shape), hidden.astype(np.float32))
    fitted = blending.fit([batch], skill.fit([batch], list(estimates), channels=1))
    weights = scipy.special.softmax([one[0, 0] for one in fitted.log_prior_weight.values()])
    np.testing.assert_allclose(weights, [1 / 3, 1 / 3, 1 / 6, 1 / 6], atol=0.02)
