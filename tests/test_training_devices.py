"""Several devices and several processes, each in a Python of its own, against one device."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

JOB = """
import json, sys
import jax
import numpy as np

if sys.argv[2:]:
    address, rank = sys.argv[2], int(sys.argv[3])
    jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)

from tsjax.networks.autoencoders import ConvDAE
from tsjax.training import Training, train_runs

x = np.random.default_rng(0).random((12, 8, 8, 1), dtype=np.float32)
keys, layouts = [jax.random.key(0), jax.random.key(1)], set()
network = ConvDAE(widths=(8, 4))

def loss(params, batch, key):
    jax.debug.inspect_array_sharding(batch, callback=lambda s: layouts.add(len(s.device_set)))
    return ((network.apply(params, batch) - batch) ** 2).mean()

shapes = jax.eval_shape(network.init, keys[0], x)
random = np.random.default_rng(0)
params = jax.tree.map(lambda s: random.normal(0, 0.2, s.shape).astype("f"), shapes)
settings = Training(epochs=3, batch_size=6, fused=sys.argv[1] == "fused")
runs = train_runs(keys, [params] * 2, loss, x, settings=settings)
print(json.dumps({"losses": [run.losses.tolist() for run in runs], "devices": max(layouts)}))
"""


def launch(devices, *arguments, job=JOB):
    env = dict(os.environ)
    env |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    env |= {"JAX_ENABLE_COMPILATION_CACHE": "false"}  # The layouts are seen while compiling.
    command = [sys.executable, "-c", job, *arguments]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def results(*processes):
    try:
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [json.loads(output.splitlines()[-1]) for output in outputs]


@pytest.fixture(scope="module")
def alone():
    return results(launch(1, "steps"))[0]


def test_four_devices_with_the_accelerators_driver_equal_one(alone):
    (four,) = results(launch(4, "fused"))
    assert (alone["devices"], four["devices"]) == (1, 4)
    np.testing.assert_allclose(four["losses"], alone["losses"], rtol=1e-4)


def test_two_processes_equal_one(alone):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for result in results(*(launch(1, "steps", address, rank) for rank in "01")):
        assert result["devices"] == 2
        np.testing.assert_allclose(result["losses"], alone["losses"], rtol=1e-4)


PLACED = """
import json
import jax
import numpy as np
from tsjax.training import Training, train

x = np.full((40, 24), 0.5, np.float32)
key, weights = jax.random.key(0), np.ones(24, np.float32)
mesh = jax.make_mesh((jax.device_count(),), ("data",))
sharded = jax.device_put(x, jax.NamedSharding(mesh, jax.P("data")))

def loss(weights, batch, key):
    return ((batch @ weights - 1) ** 2).mean()

def run(key, weights, examples, fused=False):
    settings = Training(epochs=2, batch_size=20, optimizer="sgd", fused=fused)
    return train(key, weights, loss, examples, settings=settings).losses.tolist()

found = [run(*jax.device_put((key, weights, x), jax.devices()[-1])), run(key, weights, sharded)]
with jax.set_mesh(mesh):
    found.append(run(jax.random.key(0), jax.numpy.ones(24), sharded, fused=True))
print(json.dumps(found))
"""


def test_pinned_and_sharded_input_and_a_mesh_that_does_not_divide_the_batch():
    # Each of the four steps multiplies the error of 11 by 1 - 0.01 * 2 * 24 * 0.5 ** 2.
    losses = ((11 * 0.88 ** np.arange(4)) ** 2).reshape(2, 2).mean(axis=1)
    np.testing.assert_allclose(results(launch(8, job=PLACED))[0], [losses] * 3, rtol=1e-4)
