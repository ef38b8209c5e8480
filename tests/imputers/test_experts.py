"""What each expert's refinements are for, on generated series whose law is known."""

import dataclasses

import numpy as np
import pytest
import scipy.interpolate
import scipy.signal

import tsjax
from tsjax.imputers.default.experts import EXPERTS, Expert
from tsjax.imputers.default.experts.recurrence import candidates, search
from tsjax.imputers.default.experts.recurrence.settings import SETTINGS as RECURRENCE
from tsjax.imputers.default.experts.regression import anomalies, band_gains, random_features
from tsjax.imputers.default.experts.regression import expert as regression
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.stacking.gap_patterns import runs
from tsjax.imputers.default.window import TimeAxis, interpolated_window


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def window_of(values, observed, periods=()):
    return interpolated_window(values, observed, TimeAxis(periods))


def drift(rng, shape, memory):
    return scipy.signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape))


def error(estimate, values, observed):
    return np.mean((estimate.mean - values)[~observed] ** 2)


def test_one_entry_is_enough_for_a_new_expert_to_be_used_and_saved(rng, monkeypatch, tmp_path):
    def predict_mirror(params, window):
        return window.values[..., ::-1], params["noise"] + ~window.observed[..., ::-1]

    mirror = Expert(lambda rng, train: {"noise": np.array(0.01)}, predict_mirror)
    monkeypatch.setitem(EXPERTS, "mirror", mirror)
    half = rng.normal(size=(12, 20))
    series = np.concatenate([half, half[:, ::-1]], axis=1)
    tsjax.save(tsjax.fit(series[:10], fast=True), tmp_path / "model")
    gappy = np.where(np.arange(40) < 6, np.nan, series[10:])
    filled = tsjax.impute(tsjax.load(tmp_path / "model"), gappy)
    assert np.mean((filled - series[10:])[:, :6] ** 2) < 0.1


def test_a_series_is_filled_by_its_own_coherence_where_that_differs_from_the_rest(rng):
    shared = drift(rng, (120, 1, 64), 0.5)
    slopes = rng.uniform(0.2, 1.8, (120, 1, 1))
    values = np.concatenate([shared, slopes * shared], axis=1) + rng.normal(0, 0.05, (120, 2, 64))
    observed = np.ones(values.shape, bool)
    params = spectral.fit_joint(rng, window_of(values, observed))
    observed[:, 1, 20:30] = False
    gappy = window_of(values, observed)
    adapted = error(spectral.predict(params, gappy), values, observed)
    del params["adaptation"]
    assert adapted < 0.5 * error(spectral.predict(params, gappy), values, observed)


def test_series_that_differ_only_by_chance_are_not_adapted_to(rng):
    values = drift(rng, (120, 1, 64), 0.5) + rng.standard_t(3, (120, 3, 64))
    assert "adaptation" not in spectral.fit_joint(rng, window_of(values, values < 1e9))


def test_random_features_learn_a_product(rng):
    inputs = rng.normal(size=(3000, 4)).astype("f")
    target = inputs[:, 0] * inputs[:, 1]
    rows = random_features.TrainingRows(
        inputs[:2000], target[:2000], 0 * inputs[:2000], np.ones(2000, bool)
    )
    found = random_features.fit(rng, rows, features=128)
    fills = random_features.evaluate(
        inputs[2000:], found["weights"], found["offsets"], found["beta"]
    )
    assert np.mean((fills - target[2000:]) ** 2) < 0.02
    assert found["sensitivity"] == pytest.approx([1, 1, 0, 0], abs=0.2)


def test_quick_swings_that_a_channel_does_not_follow_are_filtered_out(rng):
    slow = np.sin(np.arange(2000) / 40)[None]
    regressed = (slow + rng.normal(0, 0.3, slow.shape)).astype("f")
    gains = band_gains.fit(slow, np.ones(slow.shape, bool), regressed)
    filtered = band_gains.apply(gains, regressed)
    assert np.diff(filtered - slow).std() < 0.1 * np.diff(regressed - slow).std()


def test_anomalies_carry_a_cloud_between_channels_with_unlike_days(rng):
    hours = np.arange(2400) % 24
    days = rng.normal(0, 2, (2, 24))[:, hours]
    values = (days + drift(rng, 2400, 0.5) + rng.normal(0, 0.05, (2, 2400)))[None]
    observed = np.ones(values.shape, bool)
    observed[:, 0] = ~runs(rng, (2400,), 0.1, 12)
    gappy = window_of(values, observed, (24.0,))
    errors = [
        error(expert.predict(expert.fit(rng, gappy), gappy), values, observed)
        for expert in (anomalies, regression)
    ]
    assert errors[0] < 0.05 and errors[0] < errors[1] / 2


def test_anomalies_pass_over_a_series_of_too_few_cycles(rng):
    values = rng.normal(size=(1, 2, 600))
    long, short = (window_of(one, one < 9, (24.0,)) for one in (values, values[..., :96]))
    assert anomalies.predict(anomalies.fit(rng, long), short) is None


@pytest.mark.parametrize("name", ["coherence", "regression"])
def test_a_refit_forgets_how_the_channels_were_related(rng, name):
    expert, shared = EXPERTS[name], drift(rng, (1, 1, 3000), 0.5)
    alike = shared + rng.normal(0, 0.1, (1, 2, 3000))
    opposed, observed = alike * [[1], [-1]], np.ones(alike.shape, bool)
    params = expert.fit(rng, window_of(alike, observed))
    observed[:, 0] = ~runs(rng, (3000,), 0.03, 12)
    gappy = window_of(opposed, observed)
    assert error(expert.predict(params, gappy), opposed, observed) > 1
    assert error(expert.predict(expert.refit(rng, params, gappy), gappy), opposed, observed) < 0.1


def test_candidates_are_read_off_a_catmull_rom_spline(rng):
    series, time = rng.normal(size=(3, 50)).astype("f"), np.arange(50)
    chosen = candidates.window_bank(rng, count=3, length=50, width=8, size=400)
    splines = [scipy.interpolate.CubicHermiteSpline(time, one, np.gradient(one)) for one in series]
    times = chosen["middle"][:, None] + chosen["stretch"][:, None] * (np.arange(8) - 3.5)
    wanted = np.array([splines[row](at) for row, at in zip(chosen["series"], times, strict=True)])
    inside = (times >= 1) & (times <= 48)
    np.testing.assert_allclose(
        candidates.read_windows(chosen, series, 8)[inside], wanted[inside], atol=1e-4
    )


def test_the_search_finds_the_nearest_candidate_that_is_not_excluded(rng):
    stored = rng.normal(size=(3 * RECURRENCE.block_size, 6)).astype("f")
    windows = rng.normal(size=(20, 6)).astype("f")
    matching = dataclasses.replace(RECURRENCE.whole_series, neighbours=4)
    distances = ((windows[:, None] - stored) ** 2).sum(axis=2)
    found = search.nearest(
        search.build_index(stored, matching),
        windows,
        weights=np.ones_like(windows),
        excluded=distances == distances.min(axis=1, keepdims=True),
        matching=matching,
    )
    first, second = distances.argsort(axis=1)[:, :2].T[..., None]
    assert (found == second).any(axis=1).all() and not (found == first).any()
