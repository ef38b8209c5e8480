import numpy as np
import pytest

import tsjax
from tsjax.imputers.recording import Recording, fit, infer


@pytest.fixture(scope="module")
def case():
    """A cycle, and two readings of one random walk; only the last column is complete."""
    rng = np.random.default_rng(0)
    walk = rng.normal(size=380).cumsum()
    truth = np.stack([np.sin(np.arange(380) * np.pi / 6), walk, -2 * walk], axis=1)
    truth += 0.05 * rng.normal(size=truth.shape)
    gappy = truth.copy()
    gappy[100:115, 0] = gappy[200:215, 1] = np.nan
    model = fit([Recording(gappy)], columns=["a", "b", "c"])
    return truth, gappy, infer(model, [Recording(gappy)])[0], model


def test_a_cycle_and_another_column_each_carry_a_fill_across_a_gap(case):
    truth, gappy, belief, model = case
    assert model.periods == (12,)
    assert np.abs(belief.mean - truth).max() < 0.3
    np.testing.assert_array_equal(belief.at(1) > belief.at(-1), np.isnan(gappy))


def test_a_draw_differs_from_the_mean_in_the_gaps_only(case):
    _, gappy, belief, _ = case
    draw = belief.at(belief.normals(np.random.default_rng(0)))
    np.testing.assert_array_equal(draw != belief.mean, np.isnan(gappy))


def test_a_saved_model_gives_the_same_fills(case, tmp_path):
    _, gappy, belief, model = case
    tsjax.save(model, tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model")
    assert loaded.columns == ("a", "b", "c") and loaded.periods == (12,)
    np.testing.assert_array_equal(infer(loaded, [Recording(gappy)])[0].mean, belief.mean)


def test_a_small_series_is_not_drowned_by_a_large_one():
    wave = np.sin(np.arange(60.0))[:, None]
    gappy = np.where(np.arange(60)[:, None] == 30, np.nan, wave)
    recordings = [Recording(gappy * size, series=str(size)) for size in (1e-3, 1, 1e3)]
    small, *_ = infer(fit(recordings, columns=["x"]), recordings)
    np.testing.assert_allclose(small.mean * 1e3, wave, atol=0.2)
