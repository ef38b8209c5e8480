"""From a JAX kernel for one series to a batch, and from a whole plot to a tile at a time."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Float

from tsjax import _devices
from tsjax._arrays import Array, namespace, padded

from . import host
from .host import Kernel


def prefetching_scan(step: Kernel, start: Any, slices: Any) -> tuple[Any, Any]:
    """Returns what `jax.lax.scan` does, but fetches each slice a step early.

    XLA otherwise fuses the fetching into the step, which a CPU then runs seven times slower.
    """

    def advance(carry: tuple[Any, Any], coming: Any) -> tuple[tuple[Any, Any], Any]:
        state, output = step(*carry)
        return (state, coming), output

    first = jax.tree.map(lambda x: x[0], slices)
    later = jax.tree.map(lambda x: jnp.roll(x, -1, axis=0), slices)
    (state, _), outputs = jax.lax.scan(advance, (start, first), later)
    return state, outputs


def over_batch(
    kernel: Kernel, static: tuple[Any, ...], *arrays: Any, batch: tuple[int, ...], pixels: int
) -> Any:
    """Returns `kernel(*static, *arrays)` for each series of the leading `batch` axes.

    `pixels` is how many the kernel holds at a time. A CPU takes the series in groups whose pixels
    stay in its cache.
    """
    if namespace(*arrays) is not jnp:
        return host.map_series(kernel, static, arrays, batch, pixels)
    kernel, group = functools.partial(kernel, *static), host.group_size(math.prod(batch), pixels)
    one_cpu = jax.device_count() == 1 and not _devices.accelerated()
    if one_cpu and len(batch) == 1 and batch[0] >= 4 * group:
        return _in_groups(kernel, arrays, batch[0], group)
    for _ in batch:
        kernel = jax.vmap(kernel)
    return kernel(*arrays)


def _in_groups(kernel: Kernel, arrays: Any, count: int, most: int) -> Any:
    """Returns `vmap(kernel)(*arrays)`, computed in equal groups of at most `most` series."""
    size = max(n for n in range(1, most + 1) if count % n == 0)
    groups = jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), arrays)
    _, results = prefetching_scan(lambda _, group: (None, jax.vmap(kernel)(*group)), None, groups)
    return jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), results)


def tiles(x: Float[Array, "... time"], most: int = host.TILE) -> Float[Array, "tile ... cell"]:
    """Returns the last axis cut into equal tiles of at most `most` cells, padded with gaps."""
    count = math.ceil(x.shape[-1] / most)
    side = math.ceil(x.shape[-1] / count)
    return jnp.moveaxis(padded(x, count * side).reshape(*x.shape[:-1], count, side), -2, 0)


def reduce_tiles(combine: Kernel, measure: Kernel, rows: Any, columns: Any) -> Array:
    """Returns `measure(row_tile, column_tile)` of every pair of tiles, joined by `combine`.

    Only one pair is held at a time. Tiles are pytrees on their first axis. `combine` must leave a
    measure alone when given zeros.
    """
    first = measure(*jax.tree.map(lambda tiled: tiled[0], (rows, columns)))
    if all(len(tiled) == 1 for tiled in jax.tree.leaves((rows, columns))):
        return first
    # Without checkpoints, a gradient would hold every tile.
    checkpointed = functools.partial(jax.checkpoint, prevent_cse=False)

    @checkpointed
    def add_strip(total: Array, row: Any) -> tuple[Array, None]:
        add_tile = checkpointed(lambda total, column: (combine(total, measure(row, column)), None))
        return prefetching_scan(add_tile, total, columns)[0], None

    return jax.lax.scan(add_strip, jnp.zeros_like(first), rows)[0]
