"""Series to images and back. Time is the last axis, leading axes are a batch, NaN is a gap.

Each public function checks its input and calls a kernel, which holds the mathematics of one series.
Kernels over pairs of times (plots, their thresholds and their analyses) are plain JAX, and
`batching` maps them over a batch. The others index from the right, so that they broadcast, and run
in NumPy or JAX as their input does. `dispatch` decides where a call runs, and all that makes NumPy
input quick is in `host`.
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
