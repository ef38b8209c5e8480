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


def launch(devices, *arguments):
    env = dict(os.environ)
    env |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    env |= {"JAX_ENABLE_COMPILATION_CACHE": "false"}  # The layouts are seen while compiling.
    command = [sys.executable, "-c", JOB, *arguments]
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
