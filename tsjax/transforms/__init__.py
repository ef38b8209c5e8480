"""Series to images and back. Time is the last axis, leading axes are a batch, NaN is a gap.

    scaling, resizing, embedding   prepare a series
    recurrence                     recurrence plots, from `distances` and `thresholds`; small ones
                                   come from `reduced_plots`, and `inverse_recurrence` goes back
    gramian, markov                the angular and the Markov fields
    quantification, selection      measures of a plot, and the choice of its delay and dimension

The rest is how they run. `checks` refuses bad input, and `ops` is arithmetic that bears gaps.
Kernels over pairs of times take one series, and `batching` maps them over a batch. The others index
from the right, so they take any batch. `dispatch` wraps each public function: JAX's arrays run the
whole of it under `jit`, and NumPy's take the path in `host`.
"""

from .embedding import delay_embed
from .gramian import gadf, gasf, inverse_gadf, inverse_gasf
from .inverse_recurrence import inverse_recurrence_plot
from .markov import mtf
from .quantification import Quantification, quantify_recurrence
from .recurrence import (
    cross_recurrence_plot,
    joint_recurrence_plot,
    multichannel_recurrence_plot,
    recurrence_plot,
)
from .resizing import paa, resize_image, resize_series, restore_length
from .scaling import Scale, fit_scale, rescale, unscale
from .selection import choose_delay, choose_dimension, false_neighbours, mutual_information

__all__ = [
    "Quantification",
    "Scale",
    "choose_delay",
    "choose_dimension",
    "cross_recurrence_plot",
    "delay_embed",
    "false_neighbours",
    "fit_scale",
    "gadf",
    "gasf",
    "inverse_gadf",
    "inverse_gasf",
    "inverse_recurrence_plot",
    "joint_recurrence_plot",
    "mtf",
    "multichannel_recurrence_plot",
    "mutual_information",
    "paa",
    "quantify_recurrence",
    "recurrence_plot",
    "rescale",
    "resize_image",
    "resize_series",
    "restore_length",
    "unscale",
]
