import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy import signal

from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder, tiles
from tsjax.imputers.baselines import linear
from tsjax.metrics import mse
from tsjax.training import Training

RANDOM = np.random.default_rng(0)
WAVES = np.sin(np.arange(48) * RANDOM.uniform(0.4, 0.7, (48, 1)) + RANDOM.uniform(0, 6, (48, 1)))
TRAIN, TEST = WAVES[:32], WAVES[32:]
GAPPY = autoencoder.hide(jax.random.key(5), TEST, Autoencoder())
HIDDEN = np.isnan(GAPPY)


@pytest.fixture(scope="module")
def improved_rp():
    training = dataclasses.replace(IMPROVEMENTS["training"], steps=150)
    return autoencoder.fit(
        TRAIN, Autoencoder(rep="rp", **IMPROVEMENTS | {"size": 12, "training": training})
    )


def test_the_improved_network_beats_linear_interpolation(improved_rp):
    ours = mse(autoencoder.impute(improved_rp, GAPPY), TEST, where=HIDDEN)
    assert ours < 0.7 * mse(linear(GAPPY), TEST, where=HIDDEN)


def test_fills_are_in_the_series_units_and_keep_observed_values(improved_rp):
    large = 1e9 + 1000 * GAPPY
    filled = autoencoder.impute(improved_rp, large.reshape(8, 2, 48)).reshape(16, 48)
    np.testing.assert_array_equal(filled[~HIDDEN], large[~HIDDEN])
    np.testing.assert_allclose(
        (filled - 1e9) / 1000, autoencoder.impute(improved_rp, GAPPY), atol=1e-3
    )


def test_a_fill_depends_on_its_own_series_alone(improved_rp):
    odd = GAPPY.copy()
    odd[1], odd[2, 5:40], odd[3] = np.nan, np.nan, np.where(HIDDEN[3], np.nan, 9)
    filled = autoencoder.impute(improved_rp, odd)
    np.testing.assert_allclose(filled[0], autoencoder.impute(improved_rp, GAPPY[0]), atol=1e-5)
    assert np.isnan(filled[1]).all()
    assert np.isfinite(filled[2]).all()
    np.testing.assert_array_equal(filled[3], 9)


def test_the_improved_network_fills_a_channel_from_the_others():
    random = np.random.default_rng(0)
    shared = signal.lfilter([1], [1, -0.7], random.normal(size=(96, 1, 24)))
    series = shared * np.array([[[1], [-2], [0.5]]]) + random.normal(0, 0.05, (96, 3, 24))
    training = dataclasses.replace(IMPROVEMENTS["training"], steps=300)
    settings = Autoencoder(**IMPROVEMENTS | {"size": 12, "training": training})
    model = autoencoder.fit(series[:64], settings)
    gappy = autoencoder.hide(jax.random.key(0), series[64:], settings)
    ours = mse(autoencoder.impute(model, gappy), series[64:], where=np.isnan(gappy))
    # For such an AR(1) series, no fill from one channel is much better than a line.
    assert ours < 0.6 * mse(linear(gappy), series[64:], where=np.isnan(gappy))
    with pytest.raises(ValueError, match="fills 3 channels together"):
        autoencoder.impute(model, gappy[:, :2])


def test_training_leaves_real_gaps_out_and_lowers_the_loss():
    train = autoencoder.hide(jax.random.key(1), TRAIN, Autoencoder())
    train[0] = np.nan
    model = autoencoder.fit(train, Autoencoder(rep="raw", training=Training(epochs=60)))
    assert model.losses[-1] < 0.5 * model.losses[0]


@pytest.mark.parametrize("rep", ["gasf", "gadf", "rp", "raw"])
def test_a_perfect_full_size_image_gives_the_series_back(rep):
    clean = RANDOM.uniform(size=(4, 48))
    clean[:, :2] = 0, 1
    gappy = np.where(np.arange(48) % 5 == 3, np.nan, clean)
    settings = Autoencoder(rep=rep, size=28 if rep == "rp" else 48)
    np.testing.assert_allclose(autoencoder.round_trip(clean, gappy, settings), clean, atol=2e-3)


@pytest.mark.parametrize("rep", ["gasf", "rp"])
def test_whole_rows_of_a_perfect_image_remove_most_of_the_error(rep):
    settings = Autoencoder(rep=rep, size=48, dimension=1, rows=True)
    read = autoencoder.round_trip(TEST, GAPPY, settings)
    assert mse(read, TEST, where=HIDDEN) < 0.2 * mse(linear(GAPPY), TEST, where=HIDDEN)


def test_zeros_go_in_before_scaling():
    image = autoencoder.draw_input(np.array([[-1, np.nan, 3, 1]]), Autoencoder(size=4))
    np.testing.assert_allclose(
        np.diag(image[0]), 2 * np.array([0, 0.25, 1, 0.5]) ** 2 - 1, atol=1e-6
    )


@pytest.mark.parametrize(("length", "width", "stride"), [(5, 24, 1), (48, 8, 1), (101, 12, 7)])
def test_tiles_cover_every_time_at_linear_cost(length, width, stride):
    series, count = RANDOM.normal(size=(2, length)), tiles.most_tiles(length, width, stride)
    times = tiles.covering(stride, length=length, width=width, count=count)
    stitched = tiles.stitch(tiles.cut(jax.numpy.array(series), times), times, length=length)
    np.testing.assert_allclose(stitched, series, rtol=1e-5)
    assert times.size <= 2 * length + 2 * width * stride


@pytest.mark.parametrize(
    ("settings", "series", "message"),
    [
        ({"rep": "rp+dtw"}, TRAIN, "Unknown representation 'dtw'. Choose from gasf"),
        ({"rep": "rp+raw"}, TRAIN, "Stack only images with images"),
        ({"rep": "mtf", "rows": True}, TRAIN, "no gradient, which rows"),
        ({"loss": "l3"}, TRAIN, "Unknown loss"),
        ({"pattern": "holes"}, TRAIN, "Unknown gap pattern"),
        ({"rate": 20}, TRAIN, "rate must lie between 0 and 1"),
        ({"size": 30}, TRAIN, "multiple of 4"),
        ({"rep": "rp"}, TRAIN[:, :20], "have 20 points, and need 23"),
        ({"network": nn.Sequential([nn.Dense(1)])}, TRAIN, "tuples, not lists"),
        ({}, TRAIN * np.inf, "finite"),
        ({}, TRAIN * np.nan, "all empty"),
        ({"network": nn.Dense(3), "size": 4}, TRAIN, "return 1 channel"),
    ],
)
def test_bad_input_is_named(settings, series, message):
    with pytest.raises(ValueError, match=message):
        autoencoder.fit(series, Autoencoder(**settings))
