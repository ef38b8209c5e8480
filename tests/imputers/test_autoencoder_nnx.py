"""A researcher's own NNX network."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import tsjax
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.networks.calling import as_network
from tsjax.studies.names import by_label
from tsjax.training import Training

RANDOM = np.random.default_rng(0)
WAVES = np.sin(np.arange(32) * RANDOM.uniform(0.4, 0.7, (32, 1)) + RANDOM.uniform(0, 6, (32, 1)))
GAPPY = np.where(np.arange(32) % 5 == 3, np.nan, WAVES)
KEY = jax.random.key(0)


class Network(nnx.Module):
    def __init__(self, rngs, width=8):
        self.normalise = nnx.BatchNorm(1, momentum=0.5, rngs=rngs)
        self.conv = nnx.Conv(1, width, 5, rngs=rngs)
        self.drop = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, x):
        return self.head(self.drop(self.conv(self.normalise(x))))


def settings(network, **training):
    training = Training(epochs=30, batch_size=16, **training)
    return Autoencoder(rep="raw", size=32, interpolate=True, network=network, training=training)


def test_it_trains_and_then_fills_each_series_alone_and_from_a_file(tmp_path):
    network = Network(nnx.Rngs(0))
    before = jax.tree.map(np.array, nnx.state(network, nnx.Param, nnx.BatchStat))
    model = autoencoder.fit(WAVES, settings(network))
    assert model.losses[-1] < 0.1 * model.losses[0]
    mean = model.params.statistics["normalise"]["mean"]
    assert mean[0] == pytest.approx(tsjax.rescale(WAVES).mean(), abs=0.03)
    after = nnx.state(network, nnx.Param, nnx.BatchStat)
    jax.tree.map(np.testing.assert_array_equal, before, after)

    filled = autoencoder.impute(model, GAPPY)
    np.testing.assert_allclose(autoencoder.impute(model, GAPPY[5]), filled[5], atol=1e-3)
    tsjax.save(model, tmp_path / "model")
    again = tsjax.load(tmp_path / "model", network=Network(nnx.Rngs(1)))
    np.testing.assert_allclose(jax.jit(autoencoder.impute)(again, GAPPY), filled, atol=1e-3)


def test_a_function_that_makes_it_gives_each_run_its_own_weights_on_either_driver():
    by_steps, fused = (
        autoencoder.fit_runs(WAVES, settings(Network, fused=fused), seeds=[0, 1])
        for fused in (False, True)
    )
    first, second = (model.params.weights["conv"]["kernel"].ravel() for model in by_steps)
    assert np.corrcoef(first, second)[0, 1] < 0.8
    np.testing.assert_allclose(fused[1].losses[:3], by_steps[1].losses[:3], rtol=1e-2)


@pytest.mark.parametrize("bridged", [False, True])
def test_dropout_acts_in_training_alone_and_differs_with_the_key(bridged):
    def make(rngs):
        return nnx.Sequential(nnx.BatchNorm(1, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))

    network = as_network(nnx.bridge.ToLinen(make) if bridged else make(nnx.Rngs(0)))
    x = RANDOM.normal(5, size=(200, 1)).astype(np.float32)
    variables = network.initialize(KEY, x.shape)
    first, second = (network.apply_in_training(variables, x, key) for key in jax.random.split(KEY))
    assert 0.4 < np.mean(first.output == 0) < 0.6
    assert 0.4 < np.mean((first.output == 0) == (second.output == 0)) < 0.6
    np.testing.assert_allclose(network.apply(variables, x), x, rtol=0.02)


def test_what_it_sows_under_losses_joins_the_loss():
    class Sowing(nnx.Module):
        def __call__(self, x):
            self.sow(nnx.Intermediate, "losses", jnp.array([1.0, 3.0]))
            self.sow(nnx.Intermediate, "features", x)
            return x

    network = as_network(Sowing())
    variables = network.initialize(KEY, (2, 1))
    assert network.apply_in_training(variables, jnp.ones((2, 1)), KEY).sown_loss == 2


def test_two_of_one_class_are_labelled_by_what_differs():
    labels = by_label([Network(nnx.Rngs(0), width) for width in (4, 8)])
    assert list(labels) == [
        f"Network(conv.kernel_shape=(5, 1, {n}), conv.out_features={n}, head.in_features={n})"
        for n in (4, 8)
    ]
