"""The autoencoder under JAX's transformations, and on an accelerator's driver."""

import dataclasses
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tsjax
from tsjax import _devices, studies
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder, denoising, filling
from tsjax.training import Training, loop, steps

RANDOM = np.random.default_rng(0)
WAVES = np.sin(np.arange(32) * RANDOM.uniform(0.4, 0.7, (16, 1)) + RANDOM.uniform(0, 6, (16, 1)))
GAPPY = np.where(np.arange(32) % 5 == 3, np.nan, WAVES[:4])
BRIEF = {"size": 8, "width": 4, "training": Training(epochs=4, batch_size=8)}
SETTINGS = {"paper": Autoencoder(**BRIEF), "improved": Autoencoder(**IMPROVEMENTS | BRIEF)}


@pytest.fixture(scope="module", autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="module", params=SETTINGS)
def model(request):
    return autoencoder.fit(WAVES, SETTINGS[request.param])


def test_jit_and_vmap_give_the_plain_fill(model):
    plain = autoencoder.impute(model, GAPPY)
    mapped = jax.jit(jax.vmap(autoencoder.impute, in_axes=(None, 0)))(model, GAPPY)
    np.testing.assert_allclose(mapped, plain, atol=1e-4)


def test_derivatives_by_the_readings_and_the_weights_equal_differences(model):
    def fill(params, series):
        return autoencoder.impute(dataclasses.replace(model, params=params), series)[13]

    point = model.params, jnp.array(GAPPY[0])
    direction = model.params, jnp.cos(jnp.arange(32.0)) * ~np.isnan(GAPPY[0])
    gradient = jax.jit(jax.grad(fill, argnums=(0, 1)))(*point)
    _, slope = jax.jit(lambda: jax.jvp(fill, point, direction))()

    def moved(step):
        params, series = jax.tree.map(lambda x, change: x + step * change, point, direction)
        return float(fill(params, np.asarray(series, float)))

    slope = float(slope)
    products = jax.tree.leaves(jax.tree.map(jnp.vdot, gradient, direction))
    assert float(sum(products)) == pytest.approx(slope, rel=1e-3) and abs(slope) > 0.01
    assert slope == pytest.approx((moved(1e-3) - moved(-1e-3)) / 2e-3, rel=0.05)


def test_series_and_images_may_be_sharded_over_the_default_mesh(tmp_path):
    model = autoencoder.fit(WAVES, SETTINGS["paper"])
    tsjax.save(model, tmp_path / "model")
    np.save(tmp_path / "gappy.npy", GAPPY)
    script = """
import jax, numpy as np, tsjax
from tsjax.imputers import autoencoder
from tsjax.networks.autoencoders import ConvDAE
model, images = tsjax.load("model"), np.random.default_rng(0).random((4, 8, 8, 1), np.float32)
network, params = ConvDAE(widths=(4, 8)), {"params": model.params.weights}
alone = network.apply(params, images)
with jax.set_mesh(jax.make_mesh((4,), ("series",))):
    gappy, images = jax.device_put((np.load("gappy.npy"), images), jax.P("series"))
    filled = jax.jit(autoencoder.impute)(model, gappy)
    restored = jax.jit(network.apply)(params, images)
assert [shard.data.shape for shard in filled.addressable_shards] == [(1, 32)] * 4
np.testing.assert_allclose(restored, alone, atol=1e-5)
np.save("filled.npy", filled)
"""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True, timeout=300)
    expected = autoencoder.impute(model, GAPPY)
    np.testing.assert_allclose(np.load(tmp_path / "filled.npy"), expected, atol=1e-4)


@pytest.fixture
def accelerator(monkeypatch):
    """Takes every path that a GPU takes, on whatever device there is."""
    monkeypatch.setattr(_devices, "accelerated", lambda: True)


def spy(monkeypatch, owner, name):
    """Returns a list that gets the arguments and the result of each call."""
    calls, function = [], getattr(owner, name)

    def recording(*args, **options):
        calls.append((args, options, result := function(*args, **options)))
        return result

    monkeypatch.setattr(owner, name, recording)
    return calls


@pytest.fixture
def fetched(monkeypatch):
    """The shapes of the arrays that reach the host.

    A CPU shares its memory with the host, and so its transfer guard lets any array be read. These
    two methods are the ways in which JAX hands over an array's values.
    """
    shapes, array_type = [], type(jnp.zeros(1))
    value, buffer = array_type._value, array_type.__buffer__

    def read(array):
        shapes.append(array.shape)
        return value.fget(array)

    def share(array, flags):
        shapes.append(array.shape)
        return buffer(array, flags)

    monkeypatch.setattr(array_type, "_value", property(read))
    monkeypatch.setattr(array_type, "__buffer__", share)
    return shapes


def test_ten_runs_are_one_program_that_sends_the_host_no_example(accelerator, fetched, monkeypatch):
    compilations = steps.fused_program._cache_size
    before, programs = compilations(), spy(monkeypatch, steps, "fused_program")
    guarded = jax.transfer_guard("disallow")(loop.train_runs)
    monkeypatch.setattr(autoencoder.fitting, "train_runs", guarded)
    models = autoencoder.fit_runs(WAVES, SETTINGS["paper"], seeds=range(10))

    assert len(programs) == 4 and compilations() == before + 1  # A call for each epoch.
    assert fetched and max(map(np.prod, fetched)) <= 2 * 10  # Keys and losses.
    assert len({model.losses[-1] for model in models}) == 10
    monkeypatch.undo()
    alone = autoencoder.fit(WAVES, SETTINGS["paper"], seed=9)
    np.testing.assert_allclose(models[9].losses, alone.losses, rtol=1e-3)

    args, options, _ = programs[0]
    lowered = steps.fused_program.trace(*args, **options).lower(lowering_platforms=("cuda",))
    assert "stablehlo.convolution" in lowered.as_text() and "callback" not in lowered.as_text()


def test_a_set_as_large_as_wafer_is_scored_in_at_most_20_calls(model, accelerator, monkeypatch):
    series = RANDOM.normal(size=(6164, 152)).cumsum(axis=-1)
    gappy = np.where(RANDOM.random(series.shape) < 0.2, np.nan, series)
    if not model.settings.tiles:  # The paper's network at its full size, on a card of 8 GB.
        settings = Autoencoder()
        params = denoising.initialize(jax.random.key(0), 1, 152, settings)
        model = dataclasses.replace(model, settings=settings, params=params)
    monkeypatch.setattr(_devices, "working_memory", lambda: 2**31)
    kernels, compiled = [], filling.compiled

    def counted(kernel):
        """Gives zeros of the right shape, as a CPU would take long over so many images."""

        def call(params, chunk, settings):
            kernels.append(kernel)
            shapes = jax.eval_shape(lambda: compiled(kernel)(params, chunk, settings))
            return jax.device_put(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))

        return call

    with monkeypatch.context() as patch:
        patch.setattr(filling, "compiled", counted)
        studies.registry.fill_by_autoencoder(model, gappy).own_scores(series)
    assert 0 < len(kernels) <= 20


def test_scoring_sends_the_host_no_image_and_lowers_for_cuda(model, accelerator, fetched):
    with jax.transfer_guard("disallow"):
        fill = studies.registry.fill_by_autoencoder(model, GAPPY)
        scores = fill.own_scores(WAVES[:4])
    assert fetched and not [shape for shape in fetched if shape[1:3] == (8, 8)]
    restored = autoencoder.restore(model, GAPPY)
    assert (4, 8, 8, 1) in fetched  # So an image that left the device would be seen.
    clean = autoencoder.draw(WAVES[:4], GAPPY, model.settings)
    assert scores["mse_image"] == pytest.approx(np.mean((restored.images - clean) ** 2), rel=1e-3)

    lowered = jax.jit(autoencoder.impute).trace(model, GAPPY).lower(lowering_platforms=("cuda",))
    assert "stablehlo.convolution" in lowered.as_text()
