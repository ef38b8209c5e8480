"""Series to images and back. Time is the last axis, leading axes are a batch, NaN is a gap."""

from .embedding import delay_embed
from .gramian import gadf, gasf, inverse_gadf, inverse_gasf
from .inverse_recurrence import inverse_recurrence_plot
from .markov import mtf
from .recurrence import (
    cross_recurrence_plot,
    joint_recurrence_plot,
    multichannel_recurrence_plot,
    recurrence_plot,
)
from .resizing import paa, resize_image, resize_series, restore_length
from .scaling import Scale, fit_scale, rescale, unscale

__all__ = [
    "Scale",
    "cross_recurrence_plot",
    "delay_embed",
    "fit_scale",
    "gadf",
    "gasf",
    "inverse_gadf",
    "inverse_gasf",
    "inverse_recurrence_plot",
    "joint_recurrence_plot",
    "mtf",
    "multichannel_recurrence_plot",
    "paa",
    "recurrence_plot",
    "rescale",
    "resize_image",
    "resize_series",
    "restore_length",
    "unscale",
]
