"""The path that NumPy input takes. It changes no result beyond rounding.

Work that is linear in a series' length stays in NumPy's float64, which loses nothing to a large
offset and compiles nothing. Work on pixels runs on JAX's default device. Its arrays are padded with
gaps to a few standard shapes, so that a new length or batch size seldom compiles.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from tsjax import _devices
from tsjax._arrays import Array, namespace, padded, pixel_type

from .checks import check_fits

type Kernel = Callable[..., Any]

TILE = 512  # The side of the largest tile of a plot.
_CPU_PIXELS = 2**19  # In one call, so that they stay in the processor's cache.
_ACCELERATOR_PIXELS = 2**24  # In one call, so that the next is drawn while these are fetched.


def _pixels_per_call() -> int:
    return _ACCELERATOR_PIXELS if _devices.accelerated() else _CPU_PIXELS


@functools.lru_cache(256)
def standard(length: int, *, smallest: int = 32) -> int:
    """Returns the least standard length that is at least `length`. Each doubling has four."""
    step = max(2 ** (int(length - 1).bit_length() - 3), smallest // 4, 1)
    return max(math.ceil(length / step) * step, smallest)


def padded_to_standard(x: Array) -> Array:
    """Returns a NumPy array with gaps added up to a standard length, and any other as it is."""
    return padded(x, standard(x.shape[-1])) if isinstance(x, np.ndarray) else x


def group_size(count: int, pixels: int) -> int:
    """Returns how many of `count` series one call should take, if each needs so many pixels."""
    fitting = max(_pixels_per_call() // pixels, 1)
    return min(standard(count, smallest=1), 2 ** (fitting.bit_length() - 1))


def empty_images(shape: tuple[int, ...]) -> np.ndarray:
    """Returns room for images, aligned so that JAX can adopt it on a CPU without a copy."""
    check_fits(shape, np)
    dtype = pixel_type()
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@functools.cache
def _compiled(kernel: Kernel, static: tuple[Any, ...]) -> Kernel:
    batched = jax.vmap(functools.partial(kernel, *static))
    return jax.jit(jax.default_matmul_precision("highest")(batched))  # Not a GPU's TF32.


def _one_batch_axis(arrays: Any, batch: tuple[int, ...]) -> Any:
    return jax.tree.map(lambda x: x.reshape(math.prod(batch), *x.shape[len(batch) :]), arrays)


def _groups(compiled: Kernel, arrays: Any, pixels: int) -> Iterator[tuple[slice, Any]]:
    """Yields the rows of each group of series, and what the device is computing for them."""
    leaves, structure = jax.tree.flatten(arrays)
    count, dtype = len(leaves[0]), pixel_type()
    size = group_size(count, pixels)
    for start in range(0, max(count, 1), size):
        rows = slice(start, start + size)
        group = [np.ascontiguousarray(leaf[rows], dtype) for leaf in leaves]
        if 0 < count - start < size:  # Repeats fill up the last group.
            group = [part.take(np.arange(size), axis=0, mode="clip") for part in group]
        with jax.core.eval_context():  # The caller may be tracing, with our input as a constant.
            result = compiled(*jax.tree.unflatten(structure, group))
        yield rows, result


def map_series(
    kernel: Kernel, static: tuple[Any, ...], arrays: Any, batch: tuple[int, ...], pixels: int
) -> Any:
    """Returns `kernel(*static, *arrays)` for each series of the leading `batch` axes, as NumPy.

    `pixels` is how many the kernel holds for one series, which decides how many a call takes.
    """

    def joined(*parts: jax.Array) -> np.ndarray:
        whole = np.concatenate([np.asarray(part) for part in parts])
        return whole[: math.prod(batch)].reshape(batch + whole.shape[1:])

    groups = _groups(_compiled(kernel, static), _one_batch_axis(arrays, batch), pixels)
    return jax.tree.map(joined, *(result for _, result in groups))


def map_images(kernel: Kernel, static: tuple[Any, ...], images: Array, *others: Array) -> Array:
    """Returns `kernel(*static, images, *others)`, for a kernel that takes any batch axes.

    NumPy's images go to an accelerator if there is one. On a CPU, NumPy runs the kernel on a few
    images at a time, which bounds its memory.
    """
    arrays, batch, pixels = (images, *others), images.shape[:-2], math.prod(images.shape[-2:])
    if namespace(*arrays) is not np or not images.size:
        return kernel(*static, *arrays)
    if _devices.accelerated():
        return map_series(kernel, static, arrays, batch, pixels).astype(images.dtype)
    arrays, step = _one_batch_axis(arrays, batch), max(2 * _CPU_PIXELS // pixels, 1)
    starts = range(0, math.prod(batch), step)
    parts = [kernel(*static, *(x[start : start + step] for x in arrays)) for start in starts]
    return np.concatenate(parts).reshape(batch + parts[0].shape[1:])


def _tiles(vectors: np.ndarray) -> list[tuple[slice, np.ndarray]]:
    """Cuts the last axis into equal tiles of a standard side, and returns each with its place."""
    length = vectors.shape[-1]
    side = standard(math.ceil(length / math.ceil(length / TILE)))
    places = [slice(start, start + side) for start in range(0, length, side)]
    return [(place, padded(vectors[..., place], side)) for place in places]


def draw(
    kernel: Kernel, static: tuple[Any, ...], arrays: tuple[Any, ...], shape: tuple[int, ...]
) -> np.ndarray:
    """Returns images of `shape`, `(..., layer, row, column)`, which the device draws tile by tile.

    `kernel(*static, rows, columns, *rest)` draws the part of one image that lies between any of the
    `rows` and `columns` in `arrays`.
    """
    batch = shape[:-3]
    images = empty_images((math.prod(batch), *shape[-3:]))
    rows, columns, *rest = _one_batch_axis(arrays, batch)
    waiting: list[tuple[np.ndarray, jax.Array]] = []

    def copy_oldest() -> None:
        place, piece = waiting.pop(0)
        place[...] = np.asarray(piece)[: len(place), :, : place.shape[2], : place.shape[3]]

    for (down, row), (across, column) in itertools.product(_tiles(rows), _tiles(columns)):
        pixels = row.shape[-1] * column.shape[-1]
        for group, piece in _groups(_compiled(kernel, static), (row, column, *rest), pixels):
            waiting.append((images[group, :, down, across], piece))
            if len(waiting) > 1:  # The device draws the next piece while this one is copied.
                copy_oldest()
    copy_oldest()
    return images.reshape(shape)
