"""Each part of the default imputer against a plain computation of the same thing."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from tsjax.imputers.default import calibration, fitting
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.experts import gramian
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.experts.spectral import solvers
from tsjax.imputers.default.experts.spectral.process import Process
from tsjax.imputers.default.preprocessing import periods, scaling, smoothing
from tsjax.imputers.default.stacking import ensemble, gap_patterns, holdout, quantiles
from tsjax.imputers.default.window import TimeAxis, interpolated_window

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
    means = smoothing.cycle_mean(values, np.ones_like(values), 3, 5.0)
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


def test_calibration_widens_only_the_channel_and_gaps_that_need_it():
    rng, count = np.random.default_rng(0), 20_000
    channel, kind = rng.integers(2, size=count), rng.choice([0, 5], count)
    scores = rng.normal(size=count) * np.where((channel == 1) & (kind == 5), 2, 1)
    table = calibration.fit(
        calibration.Errors(channel, kind, np.ones(count), True, scores, 0, 0), 2
    )
    np.testing.assert_allclose(table[-2][:, [0, 5]], [[1.645, 1.645], [1.645, 3.29]], rtol=0.05)


def test_cut_gaps_have_the_real_ones_lengths_and_company():
    real = np.zeros((1, 3, 5000), bool)
    real[0, :2, 100:107] = True
    hidden = gap_patterns.like_real_gaps(np.random.default_rng(0), real, real.shape, 0.1, 500)[0]
    edges = np.flatnonzero(np.diff(hidden[0], prepend=False, append=False))
    assert np.median(edges[1::2] - edges[::2]) == 7 and 0.08 < hidden[0].mean() < 0.11
    assert (hidden[0] == hidden[1]).all() and not hidden[2].any()


def test_no_trial_fits_to_a_cell_that_it_scores():
    rng = np.random.default_rng(0)
    observed = rng.random((12, 2, 40)) < 0.9
    trials = holdout.by_cells(rng, observed, 2)
    trials += holdout.by_series(rng, observed, 5000, 30, np.zeros(12, bool))
    for trial in trials:
        fitted = np.zeros_like(observed)
        fitted[trial.train] = ~np.asarray(trial.withheld)
        seen = fitted[trial.series[:, None], :, trial.steps].swapaxes(1, 2)
        assert trial.hidden.any() and not (seen & trial.hidden).any()


def test_a_fits_guesses_are_those_that_its_experts_would_make_again():
    rng = np.random.default_rng(0)
    series = rng.normal(size=(1, 2, 200)).cumsum(axis=-1)
    series[..., 50:60] = np.nan
    _, (design, limits, values, observed, _) = fitting.fit_preprocessing(
        series, Config(), aligned=False
    )
    prepared = ensemble.prepare(design, limits, values, observed)
    params, guesses = ensemble.fit_experts(rng, design, prepared.window)
    assert {"spectrum", "coherence"} <= guesses.keys()
    reused = ensemble.gather(design, params, prepared, guesses).estimates
    np.testing.assert_equal(reused, ensemble.gather(design, params, prepared).estimates)
