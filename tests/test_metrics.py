import numpy as np
import pytest
from scipy import stats

from tsjax import metrics


def test_crps_is_near_the_closed_form_for_a_normal_forecast():
    truth = np.random.default_rng(0).normal(50, 3, 2000)
    z = (truth - 50) / 3
    exact = 3 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    quantiles = stats.norm(50, 3).ppf(metrics.CRPS_LEVELS)[:, None]
    # A mean over 19 levels, where the integral has 20 steps, runs a twentieth high.
    assert metrics.crps(quantiles, truth) == pytest.approx(exact.mean() / 50 * 20 / 19, rel=0.01)


def test_crps_weighs_each_side_by_its_level():
    quantiles = np.full((19, 1), 10.0)
    quantiles[0] = 6
    assert metrics.crps(quantiles, [10.0]) == pytest.approx(2 * 4 * 0.05 / 19 / 10)


@pytest.mark.parametrize("name", ["mse", "mse_scaled", "mse_columns", "mae", "mre"])
def test_a_method_cannot_gain_by_declining(name):
    assert np.isnan(getattr(metrics, name)([[1, np.nan, 3]], [[1, 2, 4]]))
