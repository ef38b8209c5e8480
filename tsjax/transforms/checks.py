"""Checks on a transform's input. Values can be checked only on the host; shapes, anywhere."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, namespace, pixel_type
from tsjax._system.memory import memory_limit
from tsjax.errors import InputError


def is_ragged(x: Any) -> bool:
    """Whether `x` is a list of series that differ in length."""
    listed = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype == object)
    if not listed or not len(x) or not all(hasattr(item, "__len__") for item in x):
        return False
    return len({np.shape(item) for item in x}) > 1


def is_list(option: Any) -> bool:
    """Whether an option has several values, not one."""
    return isinstance(option, list | tuple | range) or getattr(option, "ndim", 0) > 0


def as_floats(x: Any) -> Float[Array, "... time"]:
    """Checks that `x` holds real numbers or gaps along a time axis, and makes them floats."""
    if hasattr(x, "columns"):
        raise InputError(
            "Time must be the last axis. Pass table.to_numpy().T if time runs down the table's "
            "rows, or table.to_numpy() if each row is a series."
        )
    xp = namespace(x)
    try:
        values = np.ma.filled(x.astype(float), np.nan) if np.ma.isMA(x) else xp.asarray(x)
        if values.dtype.kind in "cmMSU":
            raise TypeError(f"got {values.dtype}")
        values = values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected an array of real numbers, NaN in its gaps ({error}).") from None
    if values.ndim == 0 or values.shape[-1] == 0:
        raise InputError(f"Expected values along a last, time axis, but got shape {values.shape}.")
    if xp is np and np.isinf(values).any():
        cell = tuple(np.argwhere(np.isinf(values))[0].tolist())
        raise InputError(f"The value at {cell} is infinite. If it marks a gap, make it NaN.")
    return values


def as_series(
    x: Any, *, needed: int = 2, purpose: str = "an image", remedy: str = ""
) -> Float[Array, "... time"]:
    """Returns `as_floats`, for series that must have `needed` points."""
    x = as_floats(x)
    if x.shape[-1] < needed:
        remedy = remedy or "Use a longer series."
        if x.ndim > 1 and x.shape[-2] >= needed:
            remedy += " If time runs down the rows, transpose the array."
        raise InputError(
            f"The time axis (the last of shape {x.shape}) has length {x.shape[-1]}, "
            f"but {purpose} needs at least {needed}. {remedy}"
        )
    return x


def as_images(image: Any, *, square: bool = False) -> Float[Array, "... row column"]:
    """Returns `as_floats`, for arrays whose last two axes are an image."""
    image = as_floats(image)
    if image.ndim < 2 or not image.shape[-2] or (square and image.shape[-2] != image.shape[-1]):
        kind = "a square image" if square else "an image"
        raise InputError(f"The last two axes must be {kind}, but the shape is {image.shape}.")
    return image


def check_paired(image: Array, series: Array) -> None:
    """Refuses images and series that do not pair up one to one."""
    if image.shape[:-2] != series.shape[:-1]:
        raise InputError(
            f"Images of shape {image.shape} need one series each, not shape {series.shape}."
        )


def check_counts(**counts: Any) -> None:
    """Refuses an option that is not a positive whole number."""
    for name, value in counts.items():
        if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_choice(name: str, value: Any, choices: Any) -> None:
    """Refuses an option that is not one of `choices`."""
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_fits(shape: tuple[int, ...], xp: Any) -> None:
    """Refuses images that would take over half of the memory that this process may use."""
    if xp is jnp and (jax.default_backend() != "cpu" or jax.process_count() > 1):
        return  # An accelerator does not overcommit, so there the allocation itself fails.
    needed = math.prod(shape) * pixel_type().itemsize
    if needed > memory_limit() / 2:
        raise InputError(
            f"The images would take {needed / 1e9:,.1f} GB, over half of the "
            f"{memory_limit() / 1e9:,.1f} GB of memory here. "
            "Ask for a smaller size, such as 64, or pass fewer series at a time."
        )


def check_size(size: int | None, batch: tuple[int, ...], xp: Any) -> None:
    """Refuses an impossible side for a batch of images, before any work is done."""
    if size is not None:
        check_counts(size=size)
        check_fits((*batch, int(size), int(size)), xp)
