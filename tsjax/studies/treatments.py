"""What a classifier sees of gappy series: the series for "raw", else images, with channels last."""

import numpy as np

from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.studies.registry import fit_plain
from tsjax.studies.study import vary
from tsjax.transforms import resize_image


def _channels_last(rows: np.ndarray, series: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.nan_to_num(rows).reshape(len(series), -1, *rows.shape[1:]), 1, -1)


def zeroed(gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """With zeros in the gaps."""
    rows = autoencoder.as_rows(gappy, settings)
    if settings.rep != "raw":
        rows = autoencoder.draw_input(rows, vary(settings, interpolate=False))
    return _channels_last(rows, gappy)


def interpolated(gappy: np.ndarray, settings: Autoencoder) -> np.ndarray:
    """With straight lines across the gaps."""
    rows = autoencoder.as_rows(fit_plain("linear", gappy, 0)(gappy), settings)
    if settings.rep != "raw":
        rows = autoencoder.draw(rows, rows, settings)
    return _channels_last(rows, gappy)


def imputed(gappy: np.ndarray, model: autoencoder.Fitted, size: int) -> np.ndarray:
    """The filled series, or the autoencoder's output image at `size`."""
    rows = autoencoder.as_rows(gappy, model.settings)
    if model.settings.rep == "raw":
        return _channels_last(autoencoder.impute(model, rows), gappy)
    groups = np.array_split(rows, 1 + len(rows) // 512)
    images = [resize_image(autoencoder.restore(model, one).images, size=size) for one in groups]
    return _channels_last(np.concatenate(images), gappy)
