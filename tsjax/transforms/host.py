"""The host's shortcuts: what makes NumPy input quick. None changes a result beyond rounding.

Work that is linear in the length runs in NumPy's float64, which loses nothing to a large offset and
compiles nothing. Work on every pair of times runs in JAX, on arrays that are padded with gaps to a
few standard shapes, so that a new length or batch size seldom compiles.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tsjax._arrays import Array, namespace, padded, pixel_type

from .checks import check_fits

TILE = 512  # The side of the largest tile of a plot.
FEW_PIXELS = 2**17  # Of plain plots, up to which NumPy is quicker than a call to JAX.
_PIECE = 2**19  # Pixels in one call, which then stay in the processor's cache.


def shortcut(quick: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Tries `quick` first when no argument is JAX's. It declines by returning None."""

    def decorate(general: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(general)
        def either(*args: Any) -> Any:
            result = quick(*args) if namespace(*args) is np else None
            return general(*args) if result is None else result

        return either

    return decorate


# Shortcuts for the functions of the same names in `ops`.


def masked(x: np.ndarray, keep: np.ndarray, otherwise: float) -> np.ndarray | None:
    return x if keep.all() else None


def extremes(x: np.ndarray, axis: Any) -> tuple[Array, ...]:
    if axis == -1 and x.size:  # This form spends the least time on each row.
        cells, starts = x.ravel(), np.arange(0, x.size, x.shape[-1])
        low, high = np.fmin.reduceat(cells, starts), np.fmax.reduceat(cells, starts)
        return low.reshape(*x.shape[:-1], 1), high.reshape(*x.shape[:-1], 1)
    keep: Any = axis is not None
    return tuple(f.reduce(x, axis, keepdims=keep, initial=np.nan) for f in (np.fmin, np.fmax))


def split_pair(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...] | None:
    whole = not math.isnan(rows.sum() if columns is rows else rows.sum() + columns.sum())
    return (rows, columns, np.array([[True]])) if whole else None


def observed_average(average: Callable[[Array], Array], x: np.ndarray) -> np.ndarray | None:
    return None if np.isnan(x).any() else average(x)


def range_sums(x: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.add.reduceat(x, np.stack([start, stop], axis=-1).ravel()[:-1], axis=-1)[..., ::2]


def outer_sum(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    images = _empty((*rows.shape[:-2], rows.shape[-1], columns.shape[-1]))
    return np.matmul(rows.astype(images.dtype).mT, columns.astype(images.dtype), out=images)


def euclidean_plots(rows: np.ndarray, columns: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A few plain recurrence plots, which NumPy draws before JAX has started.

    [row, 1] @ [1, -column] rounds as a subtraction does, and is several times quicker.
    """
    *batch, count, height = rows.shape
    left = np.ones((count, *batch, height, 2), rows.dtype)
    right = np.ones((count, *batch, 2, columns.shape[-1]), rows.dtype)
    leading = len(batch), *range(len(batch)), -1
    left[..., 0], right[..., 1, :] = rows.transpose(leading), -columns.transpose(leading)
    total, step = left[0] @ right[0], None
    total *= total
    for k in range(1, count):
        step = np.matmul(left[k], right[k], out=step)
        total += np.square(step, out=step)
    return np.multiply(np.sqrt(total, out=total), unit.astype(rows.dtype)[..., None, None], total)


def _empty(shape: tuple[int, ...]) -> np.ndarray:
    """Room for images. Large ones are aligned, so that JAX can adopt them without a copy."""
    dtype = pixel_type()
    size = math.prod(shape) * dtype.itemsize
    if size < _PIECE:
        return np.empty(shape, dtype)
    check_fits(shape, np)
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


# Standard shapes.


@functools.lru_cache(256)
def standard(length: int, *, smallest: int = 32) -> int:
    """The next standard length; there are four in each doubling."""
    step = max(2 ** (int(length - 1).bit_length() - 3), smallest // 4, 1)
    return max(int(-(-length // step) * step), smallest)


def standardised(x: Array) -> Array:
    """A host array padded to a standard length; anything else as it is."""
    return padded(x, standard(x.shape[-1])) if isinstance(x, np.ndarray) else x


def group_size(count: int, work: int) -> int:
    """How many of `count` series to take at once, if each needs `work` pixels."""
    fitting = 1 << (max(_PIECE // work, 1).bit_length() - 1)
    return min(standard(count, smallest=1), fitting)


def is_small(batch: tuple[int, ...], pixels: int) -> bool:
    """Whether NumPy would draw these plots, one by one, before JAX had started."""
    return math.prod(batch) <= 2 and math.prod(batch) * pixels <= 2**16


def _flat(arrays: Any, batch: tuple[int, ...]) -> Any:
    if len(batch) == 1:
        return arrays
    return jax.tree.map(lambda a: a.reshape(math.prod(batch), *a.shape[len(batch) :]), arrays)


@functools.lru_cache(256)
def _unpacking(batched: Callable[..., Any], structure: Any, shapes: Any, places: Any) -> Any:
    def call(packed: jax.Array) -> Any:
        parts = jnp.split(packed, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
        parts = [part.reshape(len(part), *shape) for part, shape in zip(parts, shapes, strict=True)]
        return batched(*jax.tree.unflatten(structure, [parts[place] for place in places]))

    return jax.jit(call)


def _run(batched: Callable[..., Any], arrays: Any, work: int) -> Iterator[tuple[slice, Any]]:
    """`batched(*arrays)` under `jit`, in groups. Sending an array to JAX takes as long as drawing a
    small plot, so all travel as one, in the type of a pixel.
    """
    leaves, structure = jax.tree.flatten(arrays)
    distinct = {id(leaf): leaf for leaf in leaves}
    places = tuple(list(distinct).index(id(leaf)) for leaf in leaves)
    shapes = tuple(leaf.shape[1:] for leaf in distinct.values())
    rows = [leaf.reshape(len(leaf), math.prod(leaf.shape[1:])) for leaf in distinct.values()]
    packed = np.concatenate(rows, axis=1, dtype=pixel_type())
    compiled, count = _unpacking(batched, structure, shapes, places), len(packed)
    size = group_size(count, work)
    for start in range(0, max(count, 1), size):
        group = packed[start : start + size]
        if 0 < len(group) < size:  # Repeats fill up the last group.
            group = group.take(np.arange(size), axis=0, mode="clip")
        with jax.core.eval_context():  # The caller may be tracing, with our input as a constant.
            result = compiled(group)
        yield slice(start, start + size), result


def for_each(batched: Callable[..., Any], arrays: Any, batch: tuple[int, ...], work: int) -> Any:
    """`batched`, which takes one batch axis, over the leading `batch` axes of the arrays."""

    def joined(*parts: jax.Array) -> np.ndarray:
        whole = np.concatenate([np.asarray(part) for part in parts])
        return whole[: math.prod(batch)].reshape(batch + whole.shape[1:])

    return jax.tree.map(
        joined, *(result for _, result in _run(batched, _flat(arrays, batch), work))
    )


def in_slices(function: Callable[..., Array], images: Array, series: Array) -> Array:
    """`function` of images and their series, a few at a time on the host to bound its memory."""
    if namespace(images, series) is not np or images.size <= 2 * _PIECE:
        return function(images, series)
    flat = _flat((images, series), series.shape[:-1])
    step = max(2 * _PIECE // flat[0][0].size, 1)
    parts = [function(*(a[i : i + step] for a in flat)) for i in range(0, len(flat[0]), step)]
    return np.concatenate(parts).reshape(series.shape)


def _cut(vectors: np.ndarray) -> list[tuple[slice, np.ndarray]]:
    """Equal tiles of a standard side, each with its place."""
    length = vectors.shape[-1]
    side = standard(math.ceil(length / math.ceil(length / TILE)))
    places = [slice(start, start + side) for start in range(0, length, side)]
    return [(place, padded(vectors[..., place], side)) for place in places]


def draw(
    batched: Callable[..., Any], rows: Array, columns: Array, settings: Any, shape: tuple[int, ...]
) -> np.ndarray:
    """Images of `shape`, `(..., layer, row, column)`, drawn in pieces that fit the cache."""
    batch, images = shape[:-3], _empty((math.prod(shape[:-3]), *shape[-3:]))
    same = columns is rows
    rows, columns, settings = _flat((rows, columns, settings), batch)
    down = _cut(rows)
    waiting: list[tuple[np.ndarray, jax.Array]] = []

    def copy_oldest() -> None:
        place, piece = waiting.pop(0)
        place[...] = np.asarray(piece)[: len(place), :, : place.shape[2], : place.shape[3]]

    for (i, row), (j, column) in itertools.product(down, down if same else _cut(columns)):
        for group, piece in _run(
            batched, (row, column, settings), row.shape[-1] * column.shape[-1]
        ):
            waiting.append((images[group, :, i, j], piece))
            if len(waiting) > 1:  # JAX draws the next piece while this one is copied.
                copy_oldest()
    copy_oldest()
    return images.reshape(shape)


def draw_small(
    kernel: Callable[..., Any], rows: Array, columns: Array, settings: Any, shape: tuple[int, ...]
) -> np.ndarray:
    """`draw`, with NumPy running the kernel for one series after another."""
    if len(shape) == 3:
        return kernel(rows, columns, settings)
    images = np.empty(shape, pixel_type())
    for i in range(len(images)):
        own = jax.tree.map(operator.itemgetter(i), settings)
        images[i] = draw_small(kernel, rows[i], columns[i], own, shape[1:])
    return images
