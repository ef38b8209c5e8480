"""Thresholds that depend on the plot: their ties and their gradients."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tsjax

RANDOM = np.random.default_rng(0)
RAIN = np.where(RANDOM.random(120) < 0.7, 0, RANDOM.exponential(size=120))


@pytest.mark.parametrize(("x", "rate"), [(RAIN, 0.1), (RANDOM.integers(4, size=120), 0.4)])
def test_ties_recur_and_the_rate_reached_is_told(x, rate):
    distance = abs(x[:, None] - x)
    right = distance <= np.quantile(distance, rate)
    with pytest.warns(UserWarning, match=f"rate is {right.mean():.3g}, not {rate}"):
        assert_array_equal(tsjax.recurrence_plot(x, dimension=1, threshold=rate, by="rate"), right)


def test_a_constant_series_recurs_everywhere_by_share():
    assert tsjax.recurrence_plot(np.ones(30), threshold=0.1, by="share").all()


def test_a_soft_rate_is_the_plots_mean_and_hardens_into_the_hard_one():
    x, options = RANDOM.normal(size=50), {"threshold": 0.2, "by": "rate"}
    assert tsjax.recurrence_plot(x, softness=2, **options).mean() == pytest.approx(0.2, abs=1e-5)
    hardly = tsjax.recurrence_plot(x, softness=1e-5, **options)
    assert abs(hardly - tsjax.recurrence_plot(x, **options)).sum() <= 2


@pytest.mark.parametrize("by", ["share", "rate"])
def test_gradients_of_a_soft_threshold_equal_differences(by):
    weights, point = RANDOM.random((20, 20)), np.append(RANDOM.normal(size=40), [0.2, 0.3])

    def score(point):
        plot = tsjax.recurrence_plot(point[:40], threshold=point[40], softness=point[41], by=by)
        return (weights * plot**2).sum()

    with jax.enable_x64(True):
        both = jax.jit(jax.value_and_grad(score))
        steps = [both(point + h)[0] - both(point - h)[0] for h in 1e-5 * np.eye(42)]
        np.testing.assert_allclose(both(point)[1], np.array(steps) / 2e-5, rtol=1e-5, atol=1e-6)
