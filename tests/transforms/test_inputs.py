"""Odd, wrong and very large input."""

import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tsjax
from tsjax._system.memory import memory_limit

IMAGES = [partial(tsjax.recurrence_plot, dimension=2, delay=1), tsjax.gasf, tsjax.gadf, tsjax.mtf]
X = np.random.default_rng(0).normal(size=40)


def test_a_constant_gives_a_flat_image():
    for image in IMAGES:
        assert np.ptp(image([1013.3] * 20, size=8)) < 1e-6
    assert np.ptp(jax.jit(partial(tsjax.gasf, size=8))(jnp.full(20, 1013.3))) == 0
    assert np.ptp(tsjax.gasf([0.1, 0.2, 0.3, 0.7, 0.7, 0.3, 0.2, 0.1], size=2)) == 0


def test_channels_are_scaled_on_their_own():
    x = np.stack([X[:8], 100 * X[8:16]])
    assert tsjax.gasf(x).shape == (2, 8, 8)
    assert_allclose(tsjax.gasf(x), [tsjax.gasf(x[0]), tsjax.gasf(x[1] / 100)], atol=1e-6)


def test_a_shared_range_keeps_the_amplitude_and_can_be_reused():
    x = [[60, 70, 80], [120, 140, 160]]
    scale = tsjax.fit_scale(x, axis=None)
    for image in (tsjax.gasf, partial(tsjax.mtf, strategy="uniform")):
        assert_allclose(*image(x), atol=1e-6)
        assert not np.allclose(*image(x, scale=scale), atol=0.1)
        assert_allclose(image(x[1], scale=scale), image(x, scale=scale)[1])
    assert_allclose(tsjax.gasf([0, 200], scale=scale), [[1, -1], [-1, 1]])
    assert tsjax.fit_scale(np.ones((5, 2, 9)), axis=(0, -1)).low.shape == (1, 2, 1)


def test_three_thresholds_take_one_set_of_distances():
    plots = partial(tsjax.recurrence_plot, threshold=[1, 2, 3])
    assert_array_equal(plots(X), [tsjax.recurrence_plot(X) < level for level in (1, 2, 3)])
    assert str(jax.make_jaxpr(plots)(X)).count("= sqrt") == 1


def test_a_soft_threshold_is_a_sigmoid():
    right = 1 / (1 + np.exp((tsjax.recurrence_plot(X) - 2) / 0.5))
    assert_allclose(tsjax.recurrence_plot(X, threshold=2, softness=0.5), right, atol=1e-6)
    traced = jax.jit(lambda e, s: tsjax.recurrence_plot(X, threshold=e, softness=s))
    assert_allclose(traced(2.0, 0.5), right, atol=1e-5)


@pytest.mark.parametrize("image", IMAGES)
def test_kinds_of_input(image):
    whole = [3, 250, 0, 7, 7, 1]
    right = image(np.array(whole, float))
    assert type(right) is np.ndarray and right.dtype == np.float32 and right.flags.writeable
    for x in (whole, tuple(whole), np.array(whole, np.uint8), np.array(whole, object)):
        assert_array_equal(image(x), right)
    assert isinstance(image(jnp.array(whole)), jax.Array)
    assert_array_equal(image(jnp.array(whole)), right)
    for gappy in (np.ma.masked_equal(whole, 250), [3, None, 0, 7, 7, 1]):
        assert_array_equal(image(gappy), image([3, np.nan, 0, 7, 7, 1]))
    assert image(np.empty((0, 400)), size=5).shape == (0, 5, 5)
    assert image(whole, size=9).shape == (9, 9)


@pytest.mark.parametrize("image", IMAGES)
def test_series_of_unequal_length(image):
    ragged = [X[:10], list(X[10:])]
    for one, series in zip(image(ragged), ragged, strict=True):
        assert_array_equal(one, image(series))
    assert_array_equal(image(ragged, size=4), [image(series, size=4) for series in ragged])
    assert tsjax.fit_scale(ragged, axis=None) == (X.min(), X.max())


def test_a_host_array_can_be_a_constant_under_jit():
    x = np.tile(X, 10)
    assert_allclose(jax.jit(lambda: tsjax.recurrence_plot(x))(), tsjax.recurrence_plot(x))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tsjax.gasf(np.ones((100, 1))), "time axis.*at least 2.*transpose"),
        (lambda: tsjax.recurrence_plot(np.ones((100, 1))), "time axis.*at least 21.*transpose"),
        (lambda: tsjax.recurrence_plot(X[:20]), "time axis.*at least 21.*Lower the dimension"),
        (lambda: tsjax.gasf(pd.DataFrame({"a": X, "b": X})), r"to_numpy\(\).T"),
        (lambda: tsjax.gasf([]), "time axis"),
        (lambda: tsjax.gasf(3), "time axis"),
        (lambda: tsjax.gasf(["a", "b"]), "real numbers"),
        (lambda: tsjax.gasf(X * 1j), "real numbers"),
        (lambda: tsjax.gasf([1, np.inf]), r"\(1,\) is infinite"),
        (lambda: tsjax.gasf(X, size=0.5), "size must be a whole number"),
        (lambda: tsjax.gasf(X, size="8"), "size must be a whole number"),
        (lambda: tsjax.gasf(X, span=(0, 2)), "span must"),
        (lambda: tsjax.gasf([X, X], scale=tsjax.fit_scale([X] * 3)), "axis=None"),
        (lambda: tsjax.gasf(X, scale=tsjax.Scale(2, 1)), "Swap"),
        (lambda: tsjax.mtf(X, bins=1), "bins must"),
        (lambda: tsjax.paa(X, size=41), "resize_series"),
        (lambda: tsjax.recurrence_plot(X, delay=0), "delay must"),
        (lambda: tsjax.recurrence_plot(X, norm="l2"), "euclidean, manhattan"),
        (lambda: tsjax.recurrence_plot(X, threshold=10, by="rate"), "from 0 to 1"),
        (lambda: tsjax.recurrence_plot(X, threshold="point"), "must be a number"),
        (lambda: tsjax.recurrence_plot(X, by="rate"), "threshold=0.1"),
        (lambda: tsjax.quantify_recurrence(X, threshold=1, theiler=-1), "theiler must"),
        (lambda: tsjax.joint_recurrence_plot(X), "channel"),
        (lambda: tsjax.joint_recurrence_plot([X, X], threshold=[1, 2, 3]), "2 channels"),
        (lambda: tsjax.inverse_recurrence_plot(np.ones((2, 9, 9)), X), "one series each"),
        (lambda: tsjax.inverse_recurrence_plot(np.ones((8, 9)), X), "square"),
        (lambda: tsjax.choose_delay(np.full(50, np.nan)), "too few observed"),
        (lambda: tsjax.recurrence_plot(np.zeros(2_000_000)), "GB.*smaller size"),
        (lambda: tsjax.gasf(np.zeros(2_000_000)), "GB.*smaller size"),
        (lambda: tsjax.mtf(X, size=10**9), "GB.*smaller size"),
        (lambda: tsjax.resize_image(np.ones((2, 2)), size=10**9), "GB.*smaller size"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def run_alone(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_long_series_stays_under_a_gigabyte():
    status = run_alone("""
import numpy as np, tsjax
x = np.tile([0.0, 1.0], 15_000)
assert np.allclose(tsjax.recurrence_plot(x, size=64), 3**0.5 / 2, atol=1e-3)
found = tsjax.quantify_recurrence(x, threshold=1)
assert abs(found.recurrence_rate - 0.5) < 1e-4 and found.longest_line == 29_978
assert tsjax.gasf(x, size=64, reduce="image").shape == tsjax.mtf(x, size=64).shape == (64, 64)
print(open("/proc/self/status").read())
""")
    assert int(status.split("VmHWM:")[1].split()[0]) < 1e6  # In kilobytes.


def test_a_hundred_lengths_take_few_compilations():
    count = run_alone("""
import jax, numpy as np, tsjax
events = []
jax.monitoring.register_event_duration_secs_listener(lambda name, _, **kw: events.append(name))
for length in range(150, 250):
    x = np.random.default_rng(0).normal(size=(4, length))
    for image in (tsjax.recurrence_plot, tsjax.gasf, tsjax.gadf, tsjax.mtf):
        image(x), image(jax.device_put(x)), image(x, size=64)
print(sum(name.endswith("backend_compile_duration") for name in events))
""")
    assert 0 < int(count) <= 8


def test_four_devices_equal_one_however_they_are_given():
    run_alone("""
import jax, numpy as np
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
import tsjax
x = np.random.default_rng(0).normal(size=(8, 50)).astype(np.float32)
x[1, 7] = np.nan
mesh, batch = jax.make_mesh((4,), ("batch",)), jax.P("batch")
spread = jax.device_put(x, jax.NamedSharding(mesh, batch))

def images(x):
    return [
        tsjax.recurrence_plot(x, size=8, threshold=0.2, by="rate"),
        tsjax.gadf(x, size=8),
        tsjax.mtf(x),
        tsjax.quantify_recurrence(x, threshold=2).entropy,
    ]

right, found = images(x), [images(spread)]
with jax.set_mesh(mesh):
    found.append(jax.jit(images)(spread))
    found.append(jax.jit(jax.shard_map(images, in_specs=batch, out_specs=batch))(spread))
    np.testing.assert_allclose(images(x)[0], right[0], atol=1e-5)
for results in found:
    for result, expected in zip(results, right):
        assert [len(shard.data) for shard in result.addressable_shards] == [2] * 4
        np.testing.assert_allclose(result, expected, atol=1e-5)
""")


@pytest.mark.parametrize(
    ("group", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/gone", "memory/memory.limit_in_bytes")],
)
def test_the_refusal_sees_a_containers_limit(group, file, tmp_path, monkeypatch):
    files = {"proc/self/cgroup": f"5:cpu:/\n{group}\n", f"sys/fs/cgroup/{file}": "100000000\n"}
    for name, text in (files | {"sys/fs/cgroup/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("tsjax.transforms.checks.memory_limit", partial(memory_limit, tmp_path))
    with pytest.raises(ValueError, match=r"half of the 0\.1 GB"):
        tsjax.gasf(np.zeros(4000))
