"""The paper's denoising autoencoder: image a gappy series, restore the image, read it back."""

from .fitted import Fitted
from .model import (
    Restored,
    as_rows,
    draw,
    draw_input,
    fit,
    fit_runs,
    hide,
    impute,
    restore,
    round_trip,
)
from .representations import Representation, read_by_regression, stack
from .settings import IMPROVEMENTS, Autoencoder, look_up

__all__ = [
    "IMPROVEMENTS",
    "Autoencoder",
    "Fitted",
    "Representation",
    "Restored",
    "as_rows",
    "draw",
    "draw_input",
    "fit",
    "fit_runs",
    "hide",
    "impute",
    "look_up",
    "read_by_regression",
    "restore",
    "round_trip",
    "stack",
]
