"""The blocks of the paper's networks, for `(batch, *space, channel)` with one or two axes of space.

A CPU runs the function that each decorator names instead, with the same weights and the same
result. If you change what a block computes, remove its decorator.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from tsjax.networks import cpu


@cpu.replaced_by(cpu.conv_relu_pool)
def conv_relu_pool(conv: nn.Conv, x: Array) -> Array:
    """Returns a convolution, a ReLU, and a max pool of 2 along each axis of space."""
    pool = (2,) * (x.ndim - 2)
    return nn.max_pool(nn.relu(conv(x)), pool, strides=pool)


@cpu.replaced_by(cpu.upsample_conv)
def upsample_conv(conv: nn.Conv, x: Array) -> Array:
    """Repeats each cell twice along each axis of space, and then convolves."""
    for axis in range(1, x.ndim - 1):
        x = jnp.repeat(x, 2, axis=axis)
    return conv(x)


@cpu.replaced_by(cpu.convolve)
def convolve(conv: nn.Conv, x: Array) -> Array:
    """Returns a convolution alone."""
    return conv(x)
