"""The default imputer's denoising network."""

import flax.linen as nn
from jaxtyping import Array, Float, Int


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
            x += nn.Conv(self.width, 3, kernel_dilation=dilation)(nn.relu(x)) / 2
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(nn.relu(x))
