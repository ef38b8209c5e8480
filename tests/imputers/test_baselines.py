import jax
import numpy as np
import pytest

from tsjax.imputers.baselines import adjacent_mean, autoregressive, linear

RANDOM = np.random.default_rng(0)
CLEAN = RANDOM.normal(size=(6, 200)).astype(np.float32)
GAPPY = np.where(RANDOM.random(CLEAN.shape) < 0.3, np.nan, CLEAN)


def test_linear_equals_numpy():
    for gappy, filled in zip(GAPPY, np.asarray(linear(GAPPY)), strict=True):
        seen = np.flatnonzero(~np.isnan(gappy))
        np.testing.assert_allclose(filled, np.interp(range(200), seen, gappy[seen]), atol=1e-5)


def test_autoregression_continues_a_sine():
    clean = np.sin(2 * np.pi * np.arange(200) / 10, dtype=np.float32)
    gappy = np.where((np.arange(200) >= 90) & (np.arange(200) < 110), np.nan, clean)
    np.testing.assert_allclose(autoregressive(gappy), clean, atol=0.01)


@pytest.mark.parametrize("fill", [linear, adjacent_mean, autoregressive])
def test_observed_values_stay_and_any_series_with_one_is_filled(fill):
    gappy = GAPPY.copy()
    gappy[0], gappy[1], gappy[2, ::2] = np.nan, np.nan, np.nan
    gappy[1, 50] = 7
    filled, seen = np.asarray(jax.vmap(fill)(gappy)), ~np.isnan(gappy)
    np.testing.assert_array_equal(filled[seen], gappy[seen])
    np.testing.assert_array_equal(filled[1], 7)
    assert np.isnan(filled[0]).all()
    assert np.isfinite(filled[1:]).all()
