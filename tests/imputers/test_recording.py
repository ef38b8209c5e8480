import numpy as np
import pytest

import tsjax
from tsjax.imputers.recording import fill_recordings


@pytest.fixture(scope="module")
def case():
    """A cycle, and two readings of one random walk; only the last column is complete."""
    rng = np.random.default_rng(0)
    walk = rng.normal(size=380).cumsum()
    truth = np.stack([np.sin(np.arange(380) * np.pi / 6), walk, -2 * walk], axis=1)
    truth += 0.05 * rng.normal(size=truth.shape)
    gappy = truth.copy()
    gappy[100:115, 0] = gappy[200:215, 1] = np.nan
    (fill,), model = fill_recordings([gappy], columns=["a", "b", "c"])
    return truth, gappy, fill, model


def test_a_cycle_and_another_column_each_carry_a_fill_across_a_gap(case):
    truth, gappy, fill, model = case
    assert model.periods == (12,)
    assert np.abs(fill.filled - truth).max() < 0.3
    np.testing.assert_array_equal(fill.upper > fill.lower, np.isnan(gappy))


def test_the_check_is_on_observed_cells_that_were_really_hidden(case):
    truth, gappy, fill, _ = case
    checked = ~np.isnan(fill.held_out)
    assert checked[:, :2].any(axis=0).all() and not (checked & np.isnan(gappy)).any()
    assert 0.03 < np.std((fill.held_out - truth)[checked]) < 0.15  # The noise cannot be guessed.


def test_a_saved_model_gives_the_same_fills(case, tmp_path):
    _, gappy, fill, model = case
    tsjax.save(model, tmp_path / "model")
    (again,), loaded = fill_recordings([gappy], model=tsjax.load(tmp_path / "model"))
    assert loaded.columns == ("a", "b", "c") and loaded.periods == (12,)
    np.testing.assert_array_equal(again.filled, fill.filled)


def test_nothing_is_filled_across_recordings():
    (empty, full), _ = fill_recordings([np.full((2, 1), np.nan), np.array([[50.0], [60]])])
    assert np.isnan(empty.filled).all() and full.filled.tolist() == [[50], [60]]
