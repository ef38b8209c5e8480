"""What a classifier sees of gappy series: the series for "raw", and otherwise their images.

Each function returns `(series, *space, layer)`, with the layers of all of a series' channels.
"""

import numpy as np
from einops import rearrange

from tsjax import transforms
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.studies.registry import fit_plain
from tsjax.studies.study import vary

_SERIES_AT_ONCE = 512  # Bounds the memory of the autoencoder's full-size images.


def zeroed(gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Returns the input with zeros in the gaps."""
    if settings.rep == "raw":
        return _series_input(gappy)
    images = autoencoder.draw_input(gappy, vary(settings, interpolate=False))
    return _image_input(images, gappy, settings)


def interpolated(gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Returns the input with straight lines across the gaps."""
    filled = fit_plain("linear", gappy, 0)(gappy)
    if settings.rep == "raw":
        return _series_input(filled)
    return _image_input(autoencoder.draw(filled, filled, settings), gappy, settings)


def imputed(gappy: np.ndarray, model: autoencoder.Fitted, size: int) -> np.ndarray:
    """Returns the series that the autoencoder filled, or its restored images at `size`."""
    if model.settings.rep == "raw":
        return _series_input(autoencoder.impute(model, gappy))
    parts = []
    for start in range(0, len(gappy), _SERIES_AT_ONCE):
        group = gappy[start : start + _SERIES_AT_ONCE]
        images = _image_input(autoencoder.restore(model, group).images, group, model.settings)
        resize = transforms.resize_image if images.ndim == 4 else transforms.resize_series
        parts.append(np.moveaxis(resize(np.moveaxis(images, -1, 1), size=size), 1, -1))
    return np.concatenate(parts)


def _series_input(series: np.ndarray) -> np.ndarray:
    return np.nan_to_num(series).reshape(len(series), -1, series.shape[-1]).mT


def _image_input(images: np.ndarray, series: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """Returns the images of a series' channels joined as its layers, with zeros for NaN."""
    sides = settings.representation.sides(series.shape[-1], settings)
    images = np.nan_to_num(images).reshape(*images.shape[: 1 + len(sides)], -1)
    return rearrange(images, "(series channel) ... k -> series ... (channel k)", series=len(series))
