import numpy as np
import pytest

import tsjax
from tsjax.imputers.default import api
from tsjax.imputers.default.panel import Recording
from tsjax.imputers.default.stacking import holdout

RNG = np.random.default_rng(0)
WALK = RNG.normal(size=600).cumsum()
TRUTH = np.stack([np.sin(np.arange(600) * np.pi / 6), WALK, -2 * WALK], axis=1)
TRUTH += 0.05 * RNG.normal(size=TRUTH.shape)
GAPPY = TRUTH[:500].copy()
GAPPY[100:115, 0] = GAPPY[200:215, 1] = np.nan


@pytest.fixture(scope="module")
def model():
    return api.fit_recordings([Recording(GAPPY, 1000)], columns=["a", "b", "c"])


def posterior_of(model, values, start=1000, **options):
    return api.infer_recordings(model, [Recording(values, start)], **options)[0]


def test_a_cycle_and_another_column_each_carry_a_fill_across_a_gap(model):
    posterior = posterior_of(model, GAPPY)
    assert model.periods == (12,)
    assert np.abs(posterior.mean.T - TRUTH[:500]).max() < 0.3
    np.testing.assert_array_equal(posterior.at(1.645) > posterior.at(-1.645), np.isnan(GAPPY).T)


def test_a_saved_model_gives_the_same_fills(model, tmp_path):
    tsjax.save(model, tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model")
    assert loaded.columns == ("a", "b", "c") and loaded.periods == (12,)
    np.testing.assert_array_equal(posterior_of(loaded, GAPPY).mean, posterior_of(model, GAPPY).mean)


@pytest.mark.parametrize("past_only", [False, True])
def test_one_new_row_is_filled_from_the_history_which_can_grow(model, past_only):
    empty = np.full((1, 3), np.nan)
    assert posterior_of(model, empty, 1500, past_only=past_only).mean[0, 0] == pytest.approx(
        TRUTH[500, 0], abs=0.2
    )
    extended = api.extend_history(model, [Recording(TRUTH[500:599], 1500)])
    filled = posterior_of(extended, empty, 1599, past_only=past_only).mean[:, 0]
    np.testing.assert_allclose(filled[1:], TRUTH[598, 1:], atol=1.5)


def test_with_the_past_only_a_later_row_changes_nothing(model):
    changed = GAPPY.copy()
    changed[208:] = np.random.default_rng(1).normal(0, 50, changed[208:].shape)
    first, second = (posterior_of(model, values, past_only=True) for values in (GAPPY, changed))
    for read in (
        lambda one: one.mean,
        lambda one: one.at(2.0),
        lambda one: one.at(one.normals(np.random.default_rng(0))),
    ):
        np.testing.assert_array_equal(read(first)[:, :208], read(second)[:, :208])
    assert np.abs(first.mean.T - TRUTH[:500])[1:].max() < 1


def test_nothing_is_filled_across_series():
    pieces = [
        Recording(np.full((2, 1), np.nan), 0, "a"),
        Recording(np.array([[50.0], [60]]), 9, "b"),
    ]
    empty, full = api.infer_recordings(api.fit_recordings(pieces, columns=["x"]), pieces)
    assert np.isnan(empty.mean).all() and full.mean.tolist() == [[50, 60]]


def test_a_series_of_a_table_is_filled_the_same_alone_and_in_company():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=200).cumsum()
    whole = [10.0**size * (50 + shared + rng.normal(0, 0.2, 200)) for size in range(-2, 3)]
    pieces = [Recording(values[:, None].copy(), 0, str(name)) for name, values in enumerate(whole)]
    pieces[0].values[50:90] = pieces[4].values[120:160] = np.nan
    model = api.fit_recordings(pieces, columns=["x"])
    together, (alone,) = (
        api.infer_recordings(model, pieces),
        api.infer_recordings(model, pieces[4:]),
    )
    np.testing.assert_allclose(alone.mean, together[4].mean, rtol=5e-4)
    for index in (0, 4):
        np.testing.assert_allclose(together[index].mean[0], whole[index], rtol=0.03)


def test_a_column_that_never_changes_within_a_series_leaves_the_others_held_out_gaps(monkeypatch):
    splits, split_cells = [], holdout.split_cells
    monkeypatch.setattr(holdout, "split_cells", lambda *a: splits.extend(split_cells(*a)) or splits)
    rng = np.random.default_rng(0)
    walks = rng.normal(size=200).cumsum() + rng.normal(0, 0.3, (4, 200))
    stations = [
        Recording(np.c_[walk, np.full(200, 10.5 + at)], 0, f"station {at}")
        for at, walk in enumerate(walks)
    ]
    api.fit_recordings(stations, columns=["level", "latitude"], fast=True)
    assert splits[0].hidden[:, 0].mean() > 0.05
