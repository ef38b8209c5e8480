"""`tsjax.predict` under JAX's transformations, against the NumPy path of `tsjax.impute`."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import tsjax
from tsjax.imputers.default.experts import EXPERTS

NOISE = 0.05


def waves(count, length, seed=0):
    rng = np.random.default_rng(seed)
    phase, size = rng.uniform(0, 7, (count, 1)), rng.uniform(0.5, 2, (count, 1))
    return size * np.sin(np.arange(length) / 2.5 + phase) + rng.normal(0, NOISE, (count, length))


def hide(series):
    return np.where(np.random.default_rng(1).random(series.shape) < 0.3, np.nan, series)


def all_but(*experts):
    """The parts to leave out so that only these experts are compiled."""
    return [*EXPERTS.keys() - experts, "network", "glitches", "jumps"]


def test_predict_is_impute_under_jit_and_vmap():
    model, gappy = tsjax.fit(waves(60, 48)), hide(waves(3, 48, seed=1))
    mean, scale = jax.jit(jax.vmap(tsjax.predict, (None, 0)))(model, gappy)
    filled, lower, upper = tsjax.impute_interval(model, gappy)
    np.testing.assert_allclose(mean, filled, atol=0.1 * NOISE)
    np.testing.assert_allclose(scale, (upper - lower) / 3.29, rtol=0.3)


def assert_gradient_equals_a_difference(model, window, gap, reading):
    slopes = jax.grad(lambda values: tsjax.predict(model, values).mean[gap])(window)
    nudge = 0.002 * (np.arange(len(window)) == reading)
    rise = tsjax.impute(model, window + nudge) - tsjax.impute(model, window - nudge)
    assert np.isfinite(slopes).all() and abs(slopes[reading]) > 0.1
    assert slopes[reading] == pytest.approx(rise[gap] / 0.004, abs=0.02)


def test_the_gradient_for_a_model_of_one_series():
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    model = tsjax.fit(walk, without=["network", "spectrum", "cycles", "glitches"])
    window = np.array([0.0, 1.3, 0.4, np.nan, np.nan, 2.9, 3.5, 2.2])
    assert_gradient_equals_a_difference(model, window, gap=3, reading=2)


def test_the_gradient_for_a_model_of_a_collection_with_a_cycle():
    series = waves(13, 32)
    model = tsjax.fit(series[:12], periods=[16], without=[*all_but("spectrum"), "stacker"])
    assert model.periods == (16,) and model.sizes is not None
    window = np.where(np.isin(np.arange(32), [7, 20, 21]), np.nan, series[12])
    assert_gradient_equals_a_difference(model, window, gap=7, reading=6)


def test_predict_maps_over_series_that_are_sharded_over_four_devices(tmp_path):
    model, gappy = tsjax.fit(waves(12, 16), without=all_but("line")), hide(waves(8, 16, seed=1))
    tsjax.save(model, tmp_path / "model")
    np.save(tmp_path / "gappy.npy", gappy)
    script = """
import jax, numpy as np, tsjax
mesh = jax.make_mesh((4,), ("series",))
gappy = jax.device_put(np.load("gappy.npy"), jax.NamedSharding(mesh, jax.P("series")))
mean = jax.vmap(tsjax.predict, (None, 0))(tsjax.load("model"), gappy).mean
assert [shard.data.shape for shard in mean.addressable_shards] == [(2, 16)] * 4
np.save("mean.npy", mean)
"""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True, timeout=300)
    np.testing.assert_allclose(
        np.load(tmp_path / "mean.npy"), tsjax.impute(model, gappy), atol=2e-3
    )
