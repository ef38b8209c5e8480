"""A researcher's own loss, optimiser, network and representation."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tsjax
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, Representation
from tsjax.imputers.baselines import linear
from tsjax.metrics import mse
from tsjax.networks import calling
from tsjax.training import Training

RANDOM = np.random.default_rng(0)
WAVES = np.sin(np.arange(32) * RANDOM.uniform(0.4, 0.7, (32, 1)) + RANDOM.uniform(0, 6, (32, 1)))
GAPPY = np.where(np.arange(32) % 5 == 3, np.nan, WAVES)
HIDDEN = np.isnan(GAPPY)
KEY = jax.random.key(0)


def fit(*, epochs=3, optimizer="adam", rep="raw", **settings):
    training = Training(epochs=epochs, batch_size=16, optimizer=optimizer, weight_decay=0.1)
    return autoencoder.fit(WAVES, Autoencoder(rep=rep, size=32, training=training, **settings))


class Switched(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.Dropout(0.5, deterministic=not train)(nn.BatchNorm(not train)(x))


class SwitchedByField(nn.Module):
    training: bool = False

    def setup(self):
        self.normalise = nn.BatchNorm(not self.training)
        self.drop = nn.Dropout(0.5, deterministic=not self.training)

    def __call__(self, x):
        return self.drop(self.normalise(x))


@pytest.mark.parametrize(
    "network",
    [
        Switched(),
        SwitchedByField(),
        nn.Sequential((Switched(),)),
        nn.Sequential((nn.BatchNorm(), nn.Dropout(0.5))),
        nn.Sequential((nn.BatchNorm(False), nn.Dropout(0.5, deterministic=False))),
    ],
    ids=["argument", "field", "nested", "unset", "always on"],
)
def test_dropout_and_statistics_follow_the_mode(network):
    x = RANDOM.normal(5, size=(200, 1)).astype(np.float32)
    variables = calling.initialize(network, KEY, x)
    output, statistics = calling.apply_in_training(network, variables, x, KEY)
    assert 0.4 < np.mean(output == 0) < 0.6
    mean, _ = jax.tree.leaves(statistics)
    np.testing.assert_allclose(mean, 0.01 * x.mean(), rtol=1e-4)
    np.testing.assert_allclose(calling.apply(network, variables, x), x, rtol=1e-4)


def test_only_batches_move_the_running_statistics_and_a_fill_is_repeatable():
    layers = nn.BatchNorm(momentum=0.5), nn.Conv(4, 3), nn.LayerNorm(), nn.Dropout(0.2), nn.Dense(1)
    model = fit(network=nn.Sequential(layers), interpolate=True, epochs=10)
    mean, variance = jax.tree.leaves(model.params.statistics)
    scaled = tsjax.rescale(WAVES)
    np.testing.assert_allclose([mean[0], variance[0]], [scaled.mean(), scaled.var()], atol=0.02)
    alone = autoencoder.impute(model, GAPPY[5])
    np.testing.assert_allclose(autoencoder.impute(model, GAPPY)[5], alone, atol=1e-5)


class Level(nn.Module):
    """Answers with one number, whose name the optimiser's state also uses."""

    @nn.compact
    def __call__(self, x):
        return 0 * x + self.param("scale", nn.initializers.zeros, ())


def pinball(restored, clean):
    return jnp.maximum(0.7 * (clean - restored), 0.3 * (restored - clean))


def test_an_own_loss_decides_what_is_learned():
    model = fit(network=Level(), loss=pinball, epochs=150, optimizer=optax.adam(0.05))
    level = model.params.weights["scale"]
    assert level == pytest.approx(np.quantile(tsjax.rescale(WAVES), 0.7), abs=0.04)
    assert len(model.cuts) == 3 and model.cuts[-1] == len(model.losses) - 1


def test_a_loss_may_give_one_number_and_ask_for_the_gaps():
    def hidden_share(restored, clean, hidden):
        return hidden.mean() + 0 * restored.sum()

    np.testing.assert_allclose(fit(network=Level(), loss=hidden_share, rate=0.25).losses, 0.25)


def differences(x, settings):
    return jnp.stack([x[:, :, None] - x[:, None, :], x[:, :, None] + x[:, None, :]], axis=-1)


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        (differences, (16, 16, 2)),
        (lambda x, s: jnp.moveaxis(differences(x, s), -1, 1), (16, 16, 2)),
        (lambda x, _: jnp.stack([x, x**2], axis=-1), (16, 2)),
        (lambda x, _: jnp.stack([x, x**2], axis=1), (16, 2)),
    ],
)
def test_channels_are_not_resized(draw, shape):
    images = autoencoder.draw(WAVES, WAVES, Autoencoder(rep=Representation(draw), size=16))
    assert images.shape[1:] == shape
    blocks = tsjax.paa(tsjax.rescale(WAVES), size=16)
    first = blocks[:, :, None] - blocks[:, None, :] if len(shape) == 3 else blocks
    np.testing.assert_allclose(images[..., 0], first, atol=1e-5)


def test_a_representation_with_two_channels_learns_to_beat_a_line():
    extras = {"interpolate": True, "residual": True, "mask": True, "network": "skips"}
    model = fit(rep=Representation(differences), epochs=40, **extras)
    ours = mse(autoencoder.impute(model, GAPPY), WAVES, where=HIDDEN)
    assert ours < 0.7 * mse(linear(GAPPY), WAVES, where=HIDDEN)


@pytest.mark.parametrize(("rep", "most"), [("mtf", 0.05), ("rp+gasf", 1e-3)])
def test_noise_which_no_line_can_guess_is_read_back_from_a_clean_image(rep, most):
    clean = RANDOM.uniform(size=(4, 128))
    gappy = np.where(np.arange(128) % 5 == 3, np.nan, clean)
    read = autoencoder.round_trip(clean, gappy, Autoencoder(rep=rep, size=128, dimension=1))
    assert mse(read, clean, where=np.isnan(gappy)) < most * clean.var()


def test_a_representation_with_no_way_back_is_refused():
    with pytest.raises(ValueError, match="no gradient and no inverse"):
        fit(rep=Representation(lambda x, _: tsjax.mtf(x)))
