"""The images on a series' way through the autoencoder, to look at, to score or to classify.

Each function takes `(..., time)`, and gives an image for each series, with an axis of layers last
only if there are several. As in `filling`, all of them are pure.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tsjax.training import Variables

from . import denoising
from .denoising import Images
from .filling import estimate, run_kernel
from .fitted import Fitted
from .settings import Autoencoder, compiled
from .windows import Scaled, as_batch, observed_scale, scaled, unscaled, whole_windows, with_lines


class Restored(NamedTuple):
    """The network's whole output, at observed times too. A tiled one's image is of its series."""

    series: Any
    images: Any


def restore(model: Fitted, gappy: Any) -> Restored:
    """The network's images, and the series that are read from them."""
    settings, batch = model.settings, as_batch(gappy, model.settings, model.channels)
    series, _ = estimate(model, batch)
    source = scaled(series if settings.tiles else batch, observed_scale(batch, settings))
    images = run_kernel(_restored_images, model.params, source, settings)
    return Restored(series.reshape(np.shape(gappy)), _without_single_layer(images))


def image_errors(model: Fitted, gappy: Any, clean: Any) -> Any:
    """For each series, the mean squared difference between `restore`'s image and the clean one."""
    settings = model.settings
    gappy, clean = (as_batch(x, settings, model.channels) for x in (gappy, clean))
    scale = observed_scale(gappy, settings)
    source = scaled(estimate(model, gappy)[0] if settings.tiles else gappy, scale)
    return run_kernel(_image_errors, model.params, (source, scaled(clean, scale)), settings)


def draw(series: Any, gappy: Any, settings: Autoencoder, *, channels: int = 1) -> Any:
    """Images of the series on the scale of `gappy`, so that they compare with `restore`'s."""
    series, gappy = (as_batch(x, settings, channels) for x in (series, gappy))
    series = scaled(series, observed_scale(gappy, settings))
    return _without_single_layer(run_kernel(_clean_images, None, series, settings))


def draw_input(gappy: Any, settings: Autoencoder, *, channels: int = 1) -> Any:
    """Images of the series as the network gets them, with zeros or lines in the gaps."""
    gappy = as_batch(gappy, settings, channels)
    series = scaled(gappy, observed_scale(gappy, settings))
    return _without_single_layer(run_kernel(_input_images, None, series, settings))


def round_trip(clean: Any, gappy: Any, settings: Autoencoder) -> Any:
    """The series that `restore` would give if an untiled network returned the clean image."""
    shape = np.shape(gappy)
    clean, gappy = (as_batch(x, settings) for x in (clean, gappy))
    scale = observed_scale(gappy, settings)
    pair = scaled(gappy, scale), scaled(clean, scale)
    return unscaled(run_kernel(_read_clean_images, None, pair, settings), scale).reshape(shape)


def _without_single_layer(images: Any) -> Any:
    return images[..., 0] if images.shape[-1] == 1 else images


# What `run_kernel` runs. Those that use no network are given None for its parameters.


@compiled
def _clean_images(_: None, series: Scaled, settings: Autoencoder) -> Images:
    return denoising.draw(with_lines(series.values), settings)


def _input_images(_: None, series: Scaled, settings: Autoencoder) -> Images:
    return denoising.network_input(whole_windows(series, settings), settings).images


def _restored_images(params: Variables, source: Scaled, settings: Autoencoder) -> Images:
    """`source` is the gappy series or, for a tiled network, those stitched from its output."""
    if settings.tiles:
        return _clean_images(None, source, settings)
    given = denoising.network_input(whole_windows(source, settings), settings)
    return denoising.denoise(params, given, settings).images


def _image_errors(params: Variables, pair: tuple[Scaled, Scaled], settings: Autoencoder) -> Array:
    source, clean = pair
    return _mean_squared_error(_restored_images(params, source, settings), clean, settings)


@compiled
def _mean_squared_error(images: Images, clean: Scaled, settings: Autoencoder) -> Array:
    squares = (images - _clean_images(None, clean, settings)) ** 2
    return jnp.mean(squares, axis=range(1, images.ndim))


def _read_clean_images(_: None, pair: tuple[Scaled, Scaled], settings: Autoencoder) -> Array:
    gappy, clean = pair
    images = _clean_images(None, clean, settings)
    return denoising.read(images, whole_windows(gappy, settings), settings)
