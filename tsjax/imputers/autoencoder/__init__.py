"""The paper's denoising autoencoder: image a gappy series, restore the image, read it back.

    settings          the choices, from the paper's to the improved autoencoder
    windows, tiles    a series is scaled and, if asked, cut into tiles
    representations   it is drawn as an image
    denoising         the image goes through the network
    reading           and is read back, if the representation has no inverse of its own

`fitting` trains that path on the `loss`, and gives the model in `fitted`, which is a pytree.
`filling` runs it, and `images` shows its stages. Those two are pure JAX.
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
