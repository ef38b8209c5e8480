import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tsjax

UNIT = {"span": (0, 1)}


def hide(x, rate=0.2):
    return np.where(np.random.default_rng(0).random(x.shape) < rate, np.nan, x)


def test_series_that_share_a_gasf_come_back_in_their_own_units():
    x = np.array([[10, 20, 40], [1, 2, 4]])
    images = tsjax.gasf(x, **UNIT)
    assert_allclose(images[0], images[1], atol=1e-6)
    assert_allclose(tsjax.inverse_gasf(images, tsjax.fit_scale(x), **UNIT), x, atol=1e-5)


def test_clean_fields_round_trip(series):
    scale = tsjax.fit_scale(series)
    assert_allclose(
        tsjax.inverse_gasf(tsjax.gasf(series, **UNIT), scale, **UNIT), series, atol=1e-5
    )
    back = tsjax.inverse_gadf(tsjax.gadf(series, **UNIT), hide(series), scale, **UNIT)
    assert_allclose(back, series, atol=1e-4)


def test_a_diagonal_outside_its_range_gives_a_finite_series():
    image, scale = np.diag([1.02, -1.02, 0]), tsjax.Scale(0, 2)

    def back(image):
        return tsjax.inverse_gasf(image, scale, **UNIT)

    assert_allclose(back(image), [2, 0, 2**0.5], atol=1e-6)
    assert np.isfinite(jax.grad(lambda image: back(image).sum())(image)).all()


def test_a_field_that_lost_the_sign_is_refused():
    with pytest.raises(ValueError, match=r"span=\(0, 1\)"):
        tsjax.inverse_gasf(tsjax.gasf([1, 2, 4]), tsjax.Scale(1, 4), span=(-1, 1))


def test_series_that_share_a_plot_take_sign_and_offset_from_observed_values():
    x = np.array([[0, 1, 3], [5, 4, 2]])
    plots = tsjax.recurrence_plot(x, dimension=1)
    assert_allclose(plots[0], plots[1])
    observed = [[0, np.nan, 3], [5, 4, np.nan]]
    assert_allclose(tsjax.inverse_recurrence_plot(plots, observed, dimension=1), x, atol=1e-5)


@pytest.mark.parametrize("length, every", [(33, 4), (36, 20), (96, 50), (300, 200)])
def test_a_clean_plot_round_trips_from_few_values(length, every):
    x = 1e6 + np.random.default_rng(0).normal(size=(14, length))
    observed = np.where(np.arange(length) % every == 0, x, np.nan)
    back = tsjax.inverse_recurrence_plot(tsjax.recurrence_plot(x), observed)
    assert_allclose(back, x, rtol=0, atol=1e-3)


@pytest.mark.parametrize("dimension, delay", [(3, 10), (2, 1), (5, 3)])
def test_a_clean_plot_round_trips_in_any_embedding_and_unit(series, dimension, delay):
    embedding = {"dimension": dimension, "delay": delay}
    plots = tsjax.recurrence_plot(series, **embedding) / 17
    assert_allclose(
        tsjax.inverse_recurrence_plot(plots, hide(series), **embedding), series, atol=1e-3
    )


@pytest.mark.parametrize(
    "x", [np.sin(np.arange(120) * np.pi / 15), np.arange(120.0), np.full(120, 9.0)]
)
def test_plots_of_low_rank_round_trip(x):
    assert_allclose(tsjax.inverse_recurrence_plot(tsjax.recurrence_plot(x), hide(x)), x, atol=1e-3)


def test_a_plot_with_gaps_gives_back_what_it_holds(series):
    gappy = np.where(np.arange(61) == 60, np.nan, series)
    back = tsjax.inverse_recurrence_plot(tsjax.recurrence_plot(gappy), hide(gappy))
    assert_allclose(back, gappy, atol=1e-3)


@pytest.mark.parametrize("length", [50, 200])
def test_resized_and_noisy_images_come_back_approximately(length):
    x = np.sin(np.linspace(0, 9, length)) + np.linspace(0, 1, length) ** 2
    observed, scale = hide(x), tsjax.fit_scale(x)
    noise = np.random.default_rng(0).normal(scale=0.01, size=(64, 64))
    field = {"size": 64, "reduce": "image", **UNIT}
    for back in [
        tsjax.inverse_recurrence_plot(tsjax.recurrence_plot(x, size=64) + noise, observed),
        tsjax.inverse_gasf(tsjax.gasf(x, **field) + noise, scale, length=length, **UNIT),
        tsjax.inverse_gadf(tsjax.gadf(x, **field) + noise, observed, scale, **UNIT),
    ]:
        assert np.mean((back - x) ** 2) < 0.01 * x.var()
