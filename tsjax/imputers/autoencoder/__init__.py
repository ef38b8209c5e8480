"""The paper's denoising autoencoder: image a gappy series, restore the image, read it back.

A series goes through `windows` (scaled, and cut into `tiles` if asked), `representations` (imaged),
`denoising` (through the network) and `reading` (back to a series). `fitting` trains that path on
the `loss`, `filling` runs it, and `images` shows it. It is all pure JAX, and a `Fitted` model is
a pytree.
"""

from .filling import impute, impute_interval
from .fitted import Fitted
from .fitting import fit, fit_runs, hide
from .images import Restored, draw, draw_input, image_errors, restore, round_trip
from .reading import read_by_regression
from .representations import Representation, stack
from .settings import IMPROVEMENTS, Autoencoder

__all__ = [
    "IMPROVEMENTS",
    "Autoencoder",
    "Fitted",
    "Representation",
    "Restored",
    "draw",
    "draw_input",
    "fit",
    "fit_runs",
    "hide",
    "image_errors",
    "impute",
    "impute_interval",
    "read_by_regression",
    "restore",
    "round_trip",
    "stack",
]
