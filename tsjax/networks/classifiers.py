"""Classifiers: `(batch, *space, channel)` in, one score for each class out."""

import flax.linen as nn
from jaxtyping import Array

from tsjax.networks import layers


class PaperCNN(nn.Module):
    """Our reading of the paper's classifier, after Hatami et al. (2018), for images or series.

    Twice [32 filters of 5 (x 5), ReLU, max pool of 2, dropout 0.25], dense 128, dropout 0.5.
    Dropout acts when `apply` is given a "dropout" key.
    """

    classes: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        testing = not self.has_rng("dropout")
        window, dropout = [5] * (x.ndim - 2), nn.Dropout(0.25, deterministic=testing)
        first = layers.weights(self, "first", (*window, x.shape[-1], 32))
        second = layers.weights(self, "second", (*window, 32, 32))

        def features(x: Array) -> Array:
            x = dropout(layers.conv_relu_pool(x, *first, pad=0))
            return dropout(layers.conv_relu_pool(x, *second, pad=0))

        x = layers.in_halves(features, x)
        x = nn.relu(nn.Dense(128)(x.reshape(len(x), -1)))
        return nn.Dense(self.classes)(nn.Dropout(0.5)(x, testing))
