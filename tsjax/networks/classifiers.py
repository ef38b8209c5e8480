"""Classifiers: `(batch, *space, channel)` in, one score for each class out."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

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


class DilatedFeatures(nn.Module):
    """A wide, fixed convolution layer whose output a linear head can classify.

    Random zero-mean kernels slide over the series and over its differences, at dilations that
    reach from nine points to the whole length. A feature is the share of time for which one
    response is above one threshold: the pooling of MiniRocket (Dempster et al., 2021). `init`
    draws the thresholds from the responses of the series that it is given, so give it real ones.
    """

    kernels: int = 64
    dilations: int = 8
    thresholds: int = 4

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channel"]) -> Float[Array, "batch feature"]:
        length, channels = x.shape[1:]
        views = jnp.stack([x, jnp.diff(x, axis=1, prepend=x[:, :1])])
        dilations = np.geomspace(1, max((length - 1) / 8, 1), self.dilations).round().astype(int)
        taps = np.arange(length)[None, :, None] + dilations[:, None, None] * np.arange(-4, 5)
        taps = np.where((taps >= 0) & (taps < length), taps, length)  # Outside lies a zero.
        patches = jnp.pad(views, [(0, 0), (0, 0), (0, 1), (0, 0)])[:, :, taps]
        patches = rearrange(patches, "view n dilation t tap c -> t (view dilation) n (tap c)")
        kernels = self.param("kernels", _zero_mean, (patches.shape[1], 9, channels, self.kernels))
        levels = self.param("levels", _sample_levels, patches, kernels, self.thresholds)

        def count(total: Array, now: Array) -> tuple[Array, None]:
            responses = jnp.einsum("gnp,gpk->gnk", now, kernels, precision="highest")
            return total + (responses[None] > levels[:, :, None]), None

        # A scan over time keeps the running counts in cache, which is 20 times faster than a mean.
        zeros = jnp.zeros((self.thresholds, patches.shape[1], len(x), self.kernels))
        counts, _ = jax.lax.scan(count, zeros, patches)
        return rearrange(counts / length, "level g n k -> n (level g k)")


def _zero_mean(key: Array, shape: tuple[int, ...]) -> Array:
    kernels = jax.random.normal(key, shape)
    return rearrange(kernels - kernels.mean(axis=1, keepdims=True), "g tap c k -> g (tap c) k")


def _sample_levels(key: Array, patches: Array, kernels: Array, count: int) -> Array:
    """Responses at random series and times, which are random quantiles with no sorting."""
    patches = rearrange(patches, "t g n p -> g (t n) p")
    picks = jax.random.randint(key, (count, kernels.shape[-1]), 0, patches.shape[1])
    return jnp.einsum("glkp,gpk->lgk", patches[:, picks], kernels, precision="highest")
