"""The default imputer's denoising network."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def _with_neighbours(x: Array, dilation: int) -> Array:
    """A dilated convolution's input. As a matrix product it trains far faster on a CPU."""
    padded = jnp.pad(x, ((0, 0), (dilation, dilation), (0, 0)))
    return jnp.concatenate([padded[:, : -2 * dilation], x, padded[:, 2 * dilation :]], axis=-1)


class Refiner(nn.Module):
    """A residual stack of dilated 1-D convolutions whose outputs start at zero."""

    channels: int
    outputs: int
    width: int = 48
    dilations: tuple[int, ...] = (1, 2, 4, 8, 1)

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch time feature"], channel: Int[Array, " batch"]
    ) -> Float[Array, "batch time output"]:
        identity = nn.Embed(self.channels, self.width, name="channel")(channel)
        x = nn.Dense(self.width)(features) + identity[:, None]
        for dilation in self.dilations:
            x += nn.Dense(self.width)(_with_neighbours(nn.relu(x), dilation)) / 2
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(nn.relu(x))
