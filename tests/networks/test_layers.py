"""The tuned networks against the same ones in plain Flax, outputs and gradients."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tsjax.networks.autoencoders import ConvDAE
from tsjax.networks.classifiers import PaperCNN


def conv(params, name, x, padding="SAME"):
    kernel = params[f"{name}_kernel"]
    layer = nn.Conv(kernel.shape[-1], kernel.shape[:-2], padding=padding)
    return layer.apply({"params": {"kernel": kernel, "bias": params[f"{name}_bias"]}}, x)


def pool(x):
    return nn.max_pool(nn.relu(x), (2,) * (x.ndim - 2), (2,) * (x.ndim - 2))


def upsample(x):
    return jax.image.resize(x, (len(x), *(2 * n for n in x.shape[1:-1]), x.shape[-1]), "nearest")


def plain_dae(params, x):
    half = pool(conv(params, "encode1", x))
    back = nn.relu(conv(params, "decode1", upsample(pool(conv(params, "encode2", half)))))
    if "direct_kernel" not in params:
        return conv(params, "decode2", upsample(back))
    return conv(params, "decode2", upsample(back + half)) + conv(params, "direct", x)


def plain_cnn(params, x):
    x = pool(conv(params, "second", pool(conv(params, "first", x, "VALID")), "VALID"))
    hidden = nn.Dense(128).apply({"params": params["Dense_0"]}, x.reshape(len(x), -1))
    return nn.Dense(3).apply({"params": params["Dense_1"]}, nn.relu(hidden))


@pytest.mark.parametrize(
    ("network", "plain", "shape"),
    [
        (ConvDAE(), plain_dae, (5, 64, 64, 1)),  # Large enough to run as two unequal halves.
        (ConvDAE(skips=True), plain_dae, (2, 8, 12, 3)),
        (ConvDAE(skips=True), plain_dae, (2, 12, 3)),
        (PaperCNN(3), plain_cnn, (2, 19, 19, 1)),  # Odd sides, whose last cell pooling drops.
    ],
)
def test_tuned_networks_equal_plain_ones(network, plain, shape):
    random = np.random.default_rng(0)
    x = random.normal(size=shape).astype(np.float32)
    shapes = jax.eval_shape(network.init, jax.random.key(0), x)["params"]
    params = jax.tree.map(lambda s: random.normal(0, 0.1, s.shape).astype(np.float32), shapes)

    def output_and_gradients(apply):
        out, pull = jax.vjp(apply, params, x)
        return out, pull(jnp.cos(jnp.arange(out.size)).reshape(out.shape))

    ours = jax.jit(lambda: output_and_gradients(lambda p, x: network.apply({"params": p}, x)))()
    theirs = jax.jit(lambda: output_and_gradients(plain))()
    for got, right in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(got, right, atol=2e-4 * abs(right).max())


def test_the_control_has_as_many_weights_as_the_image_network():
    def weights(*shape):
        shapes = jax.eval_shape(ConvDAE(skips=True).init, jax.random.key(0), jnp.zeros(shape))
        return sum(leaf.size for leaf in jax.tree.leaves(shapes))

    assert weights(1, 24, 3) == weights(1, 24, 24, 3)
