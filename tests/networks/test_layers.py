"""What a CPU runs in place of the plain Flax layers, against those layers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tsjax.networks import autoencoders, classifiers, layers
from tsjax.networks.autoencoders import ConvDAE, DenseDAE
from tsjax.networks.classifiers import PaperCNN

KEY = jax.random.key(0)


def use_plain_layers(monkeypatch):
    for module in (autoencoders, classifiers):
        for name in {"conv_relu_pool", "upsample_conv", "convolve"} & vars(module).keys():
            monkeypatch.setattr(module, name, getattr(layers, name).__wrapped__)


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (ConvDAE(), (3, 16, 16, 1)),
        (ConvDAE(widths=(4, 8, 6), skips=True), (2, 8, 16, 3)),
        (ConvDAE(skips=True), (2, 12, 3)),
        (PaperCNN(3), (2, 19, 19, 1)),  # Odd sides, whose last cell pooling drops.
    ],
)
@jax.default_matmul_precision("highest")
def test_the_fast_layers_give_the_plain_ones_outputs_and_derivatives(network, shape, monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=shape).astype(np.float32)
    shapes = jax.eval_shape(network.init, KEY, x)
    params = jax.tree.map(lambda s: random.normal(0, 0.1, s.shape).astype(np.float32), shapes)

    def derivatives():
        def compute(params, x):
            out, pull = jax.vjp(network.apply, params, x)
            _, change = jax.jvp(network.apply, (params, x), (params, x[::-1]))
            return out, change, pull(jnp.cos(jnp.arange(out.size)).reshape(out.shape))

        lowered = jax.jit(compute).lower(params, x)
        return lowered.compile()(params, x), "reduce_window" in lowered.as_text()

    ours, we_pool = derivatives()
    use_plain_layers(monkeypatch)
    plain, they_pool = derivatives()
    assert they_pool and we_pool == (jax.default_backend() != "cpu")
    for got, right in zip(jax.tree.leaves(ours), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(got, right, atol=1e-3 * abs(right).max())


def test_a_convolution_that_the_fast_layers_lack_is_left_to_flax():
    class Dilated(nn.Module):
        @nn.compact
        def __call__(self, x):
            conv = nn.Conv(2, (3, 3), kernel_dilation=2)
            return layers.convolve(conv, x), conv(x)

    x = jax.random.normal(KEY, (1, 8, 8, 1))
    np.testing.assert_array_equal(*Dilated().apply(Dilated().init(KEY, x), x))


@pytest.mark.parametrize("make", [ConvDAE, DenseDAE, lambda dtype: PaperCNN(3, dtype=dtype)])
def test_every_layer_computes_in_the_networks_dtype(make):
    network, x = make(dtype=jnp.bfloat16), jnp.zeros((2, 16, 16, 1))
    params = jax.eval_shape(network.init, KEY, x)
    lines = jax.jit(network.apply).lower(params, x).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line or "convolution" in line]
    assert products and all(line.endswith("bf16>") for line in products)
    assert jax.eval_shape(network.apply, params, x).dtype == jnp.bfloat16
    assert {leaf.dtype.name for leaf in jax.tree.leaves(params)} == {"float32"}


def test_the_control_has_as_many_weights_as_the_image_network():
    def weights(*shape):
        shapes = jax.eval_shape(ConvDAE(skips=True).init, KEY, jnp.zeros(shape))
        return sum(leaf.size for leaf in jax.tree.leaves(shapes))

    assert weights(1, 24, 3) == weights(1, 24, 24, 3)
