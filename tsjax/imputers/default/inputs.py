"""A user's collection of series: checking it, stacking it for training, and giving it back."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from jaxtyping import Float

from tsjax.errors import InputError

MAX_CELLS = 50_000_000
MAX_CHANNELS = 2000
_SHAPES = "(series, time), (series, channel, time), or a list of series of any lengths"


@dataclasses.dataclass(frozen=True)
class InputSettings:
    """How much of the data is fitted to."""

    piece_length: int = 1 << 15  # A longer series is fitted to in pieces.
    # Beyond either of these, a sample of the pieces serves as well as all of them.
    enough_cells: int = 4_500_000
    enough_steps: int = 150_000
    # Series count as aligned only if this share of their times was observed in some series.
    aligned_coverage: float = 0.98


SETTINGS = InputSettings()


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """The series to fit to, and what is known of the series that will be filled."""

    values: np.ndarray  # (series, channel, time) float64, with NaN in the gaps.
    aligned: bool = False  # Whether a time step means the same in every series.
    # The length of the series that will be filled, or None if they are as long as `values`.
    window_length: int | None = None
    # Whether these very series will be filled. Then cells are held out, and not whole series.
    in_sample: bool = False
    covariates: int = 0  # So many of the last channels inform the others, and need no fill.


def to_list(
    series: Any, *, training: bool = False
) -> tuple[list[np.ndarray], Callable[[Sequence[np.ndarray]], Any]]:
    """Returns the series as float64 `(channel, time)` arrays, and a function that undoes that.

    The function takes filled arrays of those shapes, and returns them in the input's own form.
    """
    items, whole = _split(series, training)
    _check_shapes(items)
    listed = [np.atleast_2d(one).astype(float) for one in items]
    for index, one in enumerate(listed):
        if np.isinf(one).any():
            channel, step = np.argwhere(np.isinf(one))[0]
            raise InputError(
                f"Series {index}, channel {channel}, time {step} is infinite. "
                "If that marks a gap, replace it with NaN."
            )

    def restore(filled: Sequence[np.ndarray]) -> Any:
        # Observed cells come from the input itself: float64 cannot hold every integer.
        parts = [
            np.where(np.isnan(one), fill.reshape(one.shape).astype(one.dtype), one)
            for one, fill in zip(items, filled, strict=True)
        ]
        return parts if whole is None else np.stack(parts).reshape(whole.shape)

    return listed, restore


def _split(series: Any, training: bool) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Returns each series, and all as one array if the result should be an array too."""
    if hasattr(series, "iloc"):
        raise _table_error(f"A {type(series).__name__}")
    is_list = isinstance(series, list | tuple) and len(series) > 0
    if is_list and all(hasattr(one, "__len__") for one in series):
        try:
            items = [_as_numbers(one) for one in series]
        except ValueError as error:
            if "inhomogeneous" not in str(error):
                raise
            raise InputError(
                "The channels of one series must have one length. Pad them with NaN."
            ) from None
        one_shape = len({one.shape for one in items}) == 1
        is_nested_list = not isinstance(series[0], np.ndarray)
        if one_shape and is_nested_list:
            return items, np.stack(items)
        return items, None

    whole = _as_numbers(series)
    if not 1 <= whole.ndim <= 3:
        raise InputError(f"The series have shape {whole.shape}. Give {_SHAPES}.")
    if training and whole.ndim == 2 and _looks_like_table(*whole.shape):
        raise _table_error(f"An array of shape {whole.shape}")
    items = [whole] if whole.ndim == 1 else list(whole)
    return items, whole


def _as_numbers(values: Any) -> np.ndarray:
    """Returns an array of real numbers with NaN for masked cells, or raises `InputError`."""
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


def _looks_like_table(rows: int, columns: int) -> bool:
    """Returns whether an array is too tall and narrow to be a collection of very short series."""
    allowance = 30 if columns > 2 else 0
    return columns < 16 and rows > 1.5 * columns**2 + allowance


def _table_error(what: str) -> InputError:
    """Returns the error for input that has time down its rows. `what` describes that input."""
    return InputError(
        f"{what} looks like a table with time down its rows, and here time is the last axis. "
        "Use tsjax.fill(table). If the rows really are series, pass np.asarray(x)[:, None, :]."
    )


def _check_shapes(items: list[np.ndarray]) -> None:
    """Raises `InputError` unless there are series, none empty and all with the same channels."""
    if not items or not all(one.size for one in items):
        raise InputError(f"There is no series, or an empty one. Give {_SHAPES}.")
    for index, one in enumerate(items):
        if not 1 <= one.ndim <= 2 or one.shape[:-1] != items[0].shape[:-1]:
            raise InputError(
                f"Series {index} has shape {one.shape} and series 0 has {items[0].shape}. "
                "Each must be (time,), or (channel, time) with the same channels."
            )


def check_size(series: Sequence[np.ndarray]) -> None:
    """Raises `InputError` if the `(channel, time)` arrays are too many or too wide to fill."""
    cells = sum(one.size for one in series)
    channels = len(series[0])
    if cells > MAX_CELLS or channels > MAX_CHANNELS:
        raise InputError(
            f"The data has {cells:,} cells in {channels:,} channels; the limits are "
            f"{MAX_CELLS:,} and {MAX_CHANNELS:,}. Split it, and fill each part."
        )


def from_collection(series: list[np.ndarray], seed: int) -> TrainingSet:
    """Returns the training set for `(channel, time)` arrays as a user gave them."""
    series = _without_padding(series)
    joined = _join_windows(series)
    if joined is not None:
        return from_joined_windows(joined, series[0].shape[1], seed)
    return from_series(series, seed)


def from_series(series: list[np.ndarray], seed: int) -> TrainingSet:
    """Returns the training set for separate series."""
    values = stack_pieces(series, SETTINGS.piece_length, seed)
    return TrainingSet(values=values, aligned=_are_aligned(series, values))


def from_joined_windows(joined: np.ndarray, window_length: int, seed: int) -> TrainingSet:
    """Returns the training set for one long series, of which short windows will be filled."""
    # Five pieces give each fold of the cross-validation one.
    values = stack_pieces([joined], max(joined.shape[1] // 5, 2 * window_length), seed)
    return TrainingSet(values=values, window_length=min(window_length, values.shape[-1]))


def stack_pieces(
    series: Sequence[np.ndarray], max_length: int, seed: int
) -> Float[np.ndarray, "piece channel time"]:
    """Returns the series cut or padded to their usual length, which is at most `max_length`.

    If there are more pieces than a fit needs, it returns a sample of them.
    """
    check_size(series)
    channels = len(series[0])
    lengths = np.sort([one.shape[1] for one in series])
    usual = lengths[np.searchsorted(np.cumsum(lengths), 0.5 * lengths.sum())]
    length = math.ceil(usual / math.ceil(usual / max_length))
    pieces = [
        one[:, start : start + length] for one in series for start in range(0, one.shape[1], length)
    ]
    # A piece that is nearly all padding costs more time than it is worth.
    chosen = [index for index, piece in enumerate(pieces) if 4 * piece.shape[1] >= length]
    max_steps = min(SETTINGS.enough_cells // channels, SETTINGS.enough_steps)
    max_pieces = max(max_steps // length, 1)
    if len(chosen) > max_pieces:
        chosen = np.random.default_rng(seed).choice(chosen, max_pieces, replace=False).tolist()
    # A channel that the chosen pieces hardly have gets the piece that has most of it.
    readings = np.array([(~np.isnan(piece)).sum(axis=1) for piece in pieces])
    lacking = readings[chosen].sum(axis=0) < readings.max(axis=0) / 2
    chosen = sorted({*chosen, *readings.argmax(axis=0)[lacking].tolist()})

    stacked = np.full((len(chosen), channels, length), np.nan)
    for row, index in zip(stacked, chosen, strict=True):
        row[:, : pieces[index].shape[1]] = pieces[index]
    return stacked


def _without_padding(series: list[np.ndarray]) -> list[np.ndarray]:
    """Trims trailing NaN if it is plainly padding: 5% of all steps, and half of the empty ones."""
    empty = [np.isnan(one).all(axis=0) for one in series]
    kept = [len(np.trim_zeros(~steps, "b")) for steps in empty]
    steps = sum(map(len, empty))
    empty_steps = sum(map(np.count_nonzero, empty))
    if steps - sum(kept) < max(0.05 * steps, empty_steps / 2) or not any(kept):
        return series
    return [one[:, :length] for one, length in zip(series, kept, strict=True) if length]


def _join_windows(series: list[np.ndarray]) -> np.ndarray | None:
    """Returns the one series of which these are successive overlapping windows, if there is one."""
    if len(series) < 3 or len({one.shape for one in series}) > 1:
        return None
    for hop in range(1, series[0].shape[1] - 3):
        pairs = itertools.pairwise(series)
        if all(np.array_equal(a[:, hop:], b[:, :-hop], equal_nan=True) for a, b in pairs):
            joined = np.concatenate([series[0], *(one[:, -hop:] for one in series[1:])], axis=1)
            overlap = series[0][:, hop:]
            # Windows that merely begin and end at rest overlap too, but not in anything varied.
            return joined if len(np.unique(overlap)) > 2 * len(overlap) else None
    return None


def _are_aligned(series: list[np.ndarray], stacked: np.ndarray) -> bool:
    """Returns whether each time step can have statistics of its own, taken across the series."""
    if len(stacked) < 3 or {one.shape[1] for one in series} != {stacked.shape[-1]}:
        return False
    # A stretch that no series observed can only be learned from other times.
    covered = ~np.isnan(stacked).all(axis=0)
    return bool(covered.any() and covered[covered.any(axis=1)].mean() > SETTINGS.aligned_coverage)
