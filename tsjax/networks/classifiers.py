"""Classifiers: `(batch, *space, channel)` in, one score for each class out."""

import flax.linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array

from tsjax.networks.layers import conv_relu_pool


class PaperCNN(nn.Module):
    """Our reading of the paper's classifier, after Hatami et al. (2018), for images or series.

    [5 x 5 conv, ReLU, 2 x 2 max pool, dropout 0.25] for each width, dense 128, dropout 0.5.
    Dropout acts when `apply` is given a "dropout" key.

    Attributes:
        classes: How many scores it gives.
        widths: The filters of each convolution.
        dtype: The type that it computes in, such as "bfloat16". Weights stay float32.
    """

    classes: int
    widths: tuple[int, ...] = (32, 32)
    dtype: DTypeLike | None = None

    @nn.compact
    def __call__(self, x: Array) -> Array:
        testing = not self.has_rng("dropout")
        for width in self.widths:
            conv = nn.Conv(
                width,
                kernel_size=(5,) * (x.ndim - 2),
                padding="VALID",
                kernel_init=nn.initializers.glorot_uniform(),
                dtype=self.dtype,
            )
            x = nn.Dropout(0.25)(conv_relu_pool(conv, x), testing)
        x = nn.relu(nn.Dense(128, dtype=self.dtype)(x.reshape(len(x), -1)))
        x = nn.Dropout(0.5)(x, testing)
        return nn.Dense(self.classes, dtype=self.dtype)(x)
