"""Denoising autoencoders: `(batch, *space, channel)` in, `(batch, *space, outputs)` out."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from tsjax.networks import layers


class ConvDAE(nn.Module):
    """The paper's network: twice [3 x 3 conv, ReLU, 2 x 2 max pool], and its mirror image.

    Given series rather than images it uses kernels of 9, so it has as many weights.

    Attributes:
        widths: The channels of the two encoder layers.
        skips: Adds a path around each pooling, so that detail need not cross the bottleneck, and
            starts from an output of zero.
        outputs: The channels of the result.
    """

    widths: tuple[int, int] = (16, 32)
    skips: bool = False
    outputs: int = 1

    @nn.compact
    def __call__(self, x: Array) -> Array:
        window = (3, 3) if x.ndim == 4 else (9,)
        pad, (narrow, wide) = window[0] // 2, self.widths

        def weights(name: str, *channels: int, last: bool = False) -> tuple[Array, Array]:
            return layers.weights(self, name, (*window, *channels), zero=last and self.skips)

        encode1, encode2 = weights("encode1", x.shape[-1], narrow), weights("encode2", narrow, wide)
        decode1, decode2 = (
            weights("decode1", wide, narrow),
            weights("decode2", narrow, self.outputs, last=True),
        )
        direct = weights("direct", x.shape[-1], self.outputs, last=True) if self.skips else None

        def network(x: Array) -> Array:
            half = layers.conv_relu_pool(x, *encode1, pad=pad)
            code = layers.conv_relu_pool(half, *encode2, pad=pad)
            back = nn.relu(layers.upsample_conv(code, *decode1))
            if direct is None:
                return layers.upsample_conv(back, *decode2)
            return layers.upsample_conv(back + half, *decode2) + layers.conv_same(x, *direct)

        return layers.in_halves(network, x)


class DenseDAE(nn.Module):
    """The paper's baseline on the raw series: one hidden layer, and sigmoids throughout.

    Attributes:
        width: The hidden units.
        bounded: Whether the output passes a sigmoid too. A correction, which has a sign, must not.
    """

    width: int = 128
    bounded: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        hidden = nn.sigmoid(nn.Dense(self.width)(x.reshape(len(x), -1)))
        out = nn.Dense(x[0, ..., 0].size)(hidden)
        return jnp.reshape(nn.sigmoid(out) if self.bounded else out, (*x.shape[:-1], 1))
