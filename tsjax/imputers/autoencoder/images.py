"""The images on a series' way through the autoencoder, to look at, to score or to classify.

Each function takes `(..., time)`, and gives an image for each series, with an axis of layers last
only if there are several. As in `filling`, all of them are pure.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tsjax.training import Variables

from . import denoising
from .denoising import Images
from .filling import estimate, run_kernel
from .fitted import Fitted
from .settings import Autoencoder
from .windows import Windows, as_batch, observed_scale, scaled, unscaled, whole_windows


class Restored(NamedTuple):
    """The network's whole output, at observed times too. A tiled one's image is of its series."""

    series: Any
    images: Any


def restore(model: Fitted, gappy: Any) -> Restored:
    """Returns the network's images, and the series that are read from them."""
    series, _ = estimate(model, gappy)
    source = _source_windows(model, gappy, series)
    images = run_kernel(_restored_images, model.params, source, model.settings)
    return Restored(series, _without_single_layer(images))


def image_errors(model: Fitted, gappy: Any, clean: Any) -> Any:
    """Returns the mean squared difference between each of `restore`'s images and the clean one."""
    output = estimate(model, gappy)[0] if model.settings.tiles else None
    pair = (
        _source_windows(model, gappy, output),
        _reference_windows(clean, gappy, model.settings, model.channels),
    )
    return run_kernel(_image_errors, model.params, pair, model.settings)


def draw(series: Any, gappy: Any, settings: Autoencoder, *, channels: int = 1) -> Any:
    """Returns images of the series on the scale of `gappy`, to compare with `restore`'s."""
    windows = _reference_windows(series, gappy, settings, channels)
    return _without_single_layer(run_kernel(_images, None, windows, settings))


def draw_input(gappy: Any, settings: Autoencoder, *, channels: int = 1) -> Any:
    """Returns images of the series as the network gets them, with zeros or lines in the gaps."""
    windows = _input_windows(gappy, settings, channels)
    return _without_single_layer(run_kernel(_images, None, windows, settings))


def round_trip(clean: Any, gappy: Any, settings: Autoencoder) -> Any:
    """Returns the series that `restore` would give if an untiled network gave the clean image."""
    pair = _input_windows(gappy, settings, 1), _reference_windows(clean, gappy, settings, 1)
    series = run_kernel(_read_clean_images, None, pair, settings)
    scale = observed_scale(as_batch(gappy, settings), settings)
    return unscaled(series, scale).reshape(np.shape(gappy))


def _source_windows(model: Fitted, gappy: Any, output: Any) -> Windows:
    """Returns what a restored image is made from.

    That is the gappy series or, as a tiled network has no image of the whole, its `output` series.
    """
    if model.settings.tiles:
        return _reference_windows(output, gappy, model.settings, model.channels)
    return _input_windows(gappy, model.settings, model.channels)


def _input_windows(gappy: Any, settings: Autoencoder, channels: int) -> Windows:
    """Returns the windows that the network is shown for these series."""
    batch = as_batch(gappy, settings, channels)
    return whole_windows(scaled(batch, observed_scale(batch, settings)), settings)


def _reference_windows(series: Any, gappy: Any, settings: Autoencoder, channels: int) -> Windows:
    """Returns windows that show `series` on the scale of `gappy`, with lines across any gaps."""
    series, gappy = (as_batch(x, settings, channels) for x in (series, gappy))
    windows = whole_windows(scaled(series, observed_scale(gappy, settings)), settings)
    return windows._replace(shown=windows.lines)


def _without_single_layer(images: Any) -> Any:
    return images[..., 0] if images.shape[-1] == 1 else images


# What `run_kernel` runs. Those that use no network are given None for its parameters.


def _images(_: None, windows: Windows, settings: Autoencoder) -> Images:
    return denoising.network_input(windows, settings).images


def _restored_images(params: Variables, source: Windows, settings: Autoencoder) -> Images:
    given = denoising.network_input(source, settings)
    return given.images if settings.tiles else denoising.denoise(params, given, settings).images


def _image_errors(params: Variables, pair: tuple[Windows, Windows], settings: Autoencoder) -> Array:
    """Returns each series' pixel error. `pair` holds its source windows and its clean ones."""
    source, clean = pair
    restored = _restored_images(params, source, settings)
    return _mean_squared_error(restored, _images(None, clean, settings))


@jax.jit
def _mean_squared_error(images: Images, clean: Images) -> Array:
    return jnp.mean((images - clean) ** 2, axis=range(1, images.ndim))


def _read_clean_images(_: None, pair: tuple[Windows, Windows], settings: Autoencoder) -> Array:
    gappy, clean = pair
    return denoising.read(_images(None, clean, settings), gappy, settings)
