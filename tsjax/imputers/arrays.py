"""Checking a user's collection of series, and giving it back as it came."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tsjax.errors import InputError

_SHAPES = "(series, time), (series, channel, time), or a list of series of any lengths"


def _numbers(values: Any) -> np.ndarray:
    array = np.asanyarray(values)
    if array.dtype.kind == "O" and not any(isinstance(item, str | bytes) for item in array.flat):
        try:
            array = array.astype(float)
        except TypeError, ValueError:
            raise InputError(f"The series must hold numbers. Give {_SHAPES}.") from None
    if array.dtype.kind not in "fiub" and array.dtype.name != "bfloat16":
        raise InputError(f"The series must hold real numbers, not {array.dtype}. Use NaN for gaps.")
    if np.ma.isMaskedArray(array):
        return np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)
    return np.asarray(array)


def _refuse_table(what: str) -> InputError:
    return InputError(
        f"{what} looks like a table with time down its rows, and here time is the last axis. "
        "Use tsjax.fill(table). If the rows really are series, pass np.asarray(x)[:, None, :]."
    )


def to_list(
    series: Any, *, training: bool = False
) -> tuple[list[np.ndarray], Callable[[Sequence[np.ndarray]], Any]]:
    """Float64 `(channel, time)` arrays, and a function that gives their like the input's form."""
    if hasattr(series, "iloc"):
        raise _refuse_table(f"A {type(series).__name__}")
    whole = None
    if (
        isinstance(series, list | tuple)
        and series
        and all(hasattr(one, "__len__") for one in series)
    ):
        try:
            items = [_numbers(one) for one in series]
        except ValueError as error:
            if "inhomogeneous" not in str(error):
                raise
            raise InputError(
                "The channels of one series must have one length. Pad them with NaN."
            ) from None
        if len({one.shape for one in items}) == 1 and not isinstance(series[0], np.ndarray):
            whole = np.stack(items)
    else:
        whole = _numbers(series)
        if not 1 <= whole.ndim <= 3:
            raise InputError(f"The series have shape {whole.shape}. Give {_SHAPES}.")
        if (
            training
            and whole.ndim == 2
            and whole.shape[1] < 16
            and len(whole) > 1.5 * whole.shape[1] ** 2 + 30 * (whole.shape[1] > 2)
        ):
            raise _refuse_table(f"An array of shape {whole.shape}")
        items = [whole] if whole.ndim == 1 else list(whole)
    _check_shapes(items)
    listed = [np.atleast_2d(one).astype(float) for one in items]
    for index, one in enumerate(listed):
        if np.isinf(one).any():
            channel, step = np.argwhere(np.isinf(one))[0]
            raise InputError(
                f"Series {index}, channel {channel}, time {step} is infinite. "
                "If that marks a gap, replace it with NaN."
            )

    def restore(values: Sequence[np.ndarray]) -> Any:
        # Observed cells come from the input itself: float64 cannot hold every integer.
        parts = [
            np.where(np.isnan(one), part.reshape(one.shape).astype(one.dtype), one)
            for one, part in zip(items, values, strict=True)
        ]
        return parts if whole is None else np.stack(parts).reshape(whole.shape)

    return listed, restore


def _check_shapes(items: list[np.ndarray]) -> None:
    if not items or not all(one.size for one in items):
        raise InputError(f"There is no series, or an empty one. Give {_SHAPES}.")
    for index, one in enumerate(items):
        if not 1 <= one.ndim <= 2 or one.shape[:-1] != items[0].shape[:-1]:
            raise InputError(
                f"Series {index} has shape {one.shape} and series 0 has {items[0].shape}. "
                "Each must be (time,), or (channel, time) with the same channels."
            )
