"""Denoising autoencoders: `(batch, *space, channel)` in, `(batch, *space, outputs)` out."""

import functools
import math

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from tsjax.networks.layers import conv_relu_pool, convolve, upsample_conv


class ConvDAE(nn.Module):
    """The paper's network: [3 x 3 conv, ReLU, 2 x 2 max pool] for each width, then the reverse.

    Given series rather than images it uses kernels of 9, so it has as many weights.

    Attributes:
        widths: The channels of each encoder layer. The input's side must be a multiple of
            `2 ** len(widths)`.
        skips: Adds a path around each pooling, so that detail need not cross the bottleneck, and
            starts from an output of zero.
        outputs: The channels of the result.
        dtype: The type that it computes in, such as "bfloat16". Weights stay float32.
    """

    widths: tuple[int, ...] = (16, 32)
    skips: bool = False
    outputs: int = 1
    dtype: DTypeLike | None = None

    @nn.compact
    def __call__(self, image: Array) -> Array:
        conv = functools.partial(
            nn.Conv,
            kernel_size=(3, 3) if image.ndim == 4 else (9,),
            kernel_init=nn.initializers.glorot_uniform(),  # What TensorFlow gave the paper.
            dtype=self.dtype,
        )
        last_conv = (
            functools.partial(conv, kernel_init=nn.initializers.zeros) if self.skips else conv
        )

        x, encoded = image, []
        for level, width in enumerate(self.widths, start=1):
            x = conv_relu_pool(conv(width, name=f"encode{level}"), x)
            encoded.append(x)

        for level, skipped in enumerate(reversed(encoded[:-1]), start=1):
            x = nn.relu(upsample_conv(conv(skipped.shape[-1], name=f"decode{level}"), x))
            if self.skips:
                x = x + skipped

        x = upsample_conv(last_conv(self.outputs, name=f"decode{len(self.widths)}"), x)
        if self.skips:
            x = x + convolve(last_conv(self.outputs, name="direct"), image)
        return x


class DenseDAE(nn.Module):
    """The paper's baseline on the raw series: dense layers, with sigmoids throughout.

    Attributes:
        widths: The units of each hidden layer.
        bounded: How many of the output's channels pass a sigmoid too. A correction or a logarithm,
            which has a sign, must not.
        outputs: The channels of the result.
        dtype: The type that it computes in. Weights stay float32.
    """

    widths: tuple[int, ...] = (128,)
    bounded: int = 1
    outputs: int = 1
    dtype: DTypeLike | None = None

    @nn.compact
    def __call__(self, series: Array) -> Array:
        shape = (*series.shape[:-1], self.outputs)
        x = series.reshape(len(series), -1)
        for width in self.widths:
            x = nn.sigmoid(nn.Dense(width, dtype=self.dtype)(x))
        x = nn.Dense(math.prod(shape[1:]), dtype=self.dtype)(x).reshape(shape)
        values, rest = jnp.split(x, [self.bounded], axis=-1)
        return jnp.concatenate([nn.sigmoid(values), rest], axis=-1)
