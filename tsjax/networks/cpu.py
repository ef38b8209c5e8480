"""What a CPU runs in place of the blocks in `layers.py`. Nothing here changes a result.

XLA's own convolution and pooling take three to four times as long for a training step on a CPU.
Arrays are `(batch, *space, channel)`, and kernels `(*window, in, out)`.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax.linen.dtypes import promote_dtype
from jaxtyping import Array

from tsjax._sharding import with_any_sharding

type Block = Callable[[Any, Array], Array]

_POOL_CELLS = list(itertools.product((0, 1), repeat=2))
_FEW_CHANNELS = 4  # Too few to fill a vector register.


class Cut(NamedTuple):
    """An axis, and how many equal parts it is cut into."""

    axis: int
    parts: int


type Cuts = tuple[Cut, ...]


def replaced_by(fast: Callable[..., Array]) -> Callable[[Block], Block]:
    """Decorates a `block(conv, x)`, so that code compiled for a CPU calls `fast` in its place.

    `fast(x, kernel, bias, pad=)` gets the weights of `conv`. A convolution with strides, dilation
    or any other option that `fast` lacks is left to the block.
    """

    def decorate(block: Block) -> Block:
        @functools.wraps(block)
        def either(conv: nn.Conv, x: Array) -> Array:
            if conv.is_initializing() or not _is_ordinary(conv, x):
                return block(conv, x)
            unbound, variables = conv.unbind()

            def on_cpu(x: Array, params: Any) -> Array:
                x, kernel, bias = promote_dtype(
                    x, params["kernel"], params["bias"], dtype=conv.dtype
                )
                pad = len(kernel) // 2 if conv.padding == "SAME" else 0
                return fast(x, kernel, bias, pad=pad)

            def elsewhere(x: Array, params: Any) -> Array:
                return block(functools.partial(unbound.apply, {"params": params}), x)

            choose = with_any_sharding(jax.lax.platform_dependent)
            return choose(x, variables["params"], cpu=on_cpu, default=elsewhere)

        return either

    return decorate


def _is_ordinary(conv: nn.Conv, x: Array) -> bool:
    """Whether it has an odd, square window, and Flax's default for all else that it computes."""
    default = nn.Conv(1, 1, parent=None)
    options = "strides", "input_dilation", "kernel_dilation", "feature_group_count", "use_bias"
    if conv.mask is not None or any(getattr(conv, o) != getattr(default, o) for o in options):
        return False
    window = np.atleast_1d(conv.kernel_size)
    is_square = len(window) == x.ndim - 2 <= 2 and window.min() == window.max()
    return bool(is_square and window[0] % 2 and conv.padding in ("SAME", "VALID"))


def conv_relu_pool(x: Array, kernel: Array, bias: Array, *, pad: int) -> Array:
    """Returns max_pool(relu(conv(x) + bias)).

    The bias and the ReLU commute with the pool, so they are applied last, to a quarter of the
    cells.
    """
    # Each branch lays the cells of a pool side by side, and takes their maximum.
    if x.ndim == 3:  # Series.
        out = _patch_conv(x, kernel, pad)
        out = rearrange(out[:, : out.shape[1] // 2 * 2], "n (t a) c -> n t (a c)", a=2)
        pooled = _max_of_parts(out, (Cut(axis=2, parts=2),))
    elif x.shape[-1] <= _FEW_CHANNELS:  # One wider kernel gives a pool's four cells at once.
        moved = [jnp.pad(kernel, [(a, 1 - a), (b, 1 - b), (0, 0), (0, 0)]) for a, b in _POOL_CELLS]
        out = _thin_conv(x, jnp.concatenate(moved, axis=-1), pad, stride=2)
        pooled = _max_of_parts(out, (Cut(axis=3, parts=4),))
    else:
        out = _xla_conv(x, kernel, pad)
        out = out[:, : out.shape[1] // 2 * 2, : out.shape[2] // 2 * 2]
        out = rearrange(out, "n (h a) (w b) c -> n h a w (b c)", a=2, b=2)
        pooled = _max_of_parts(out, (Cut(axis=2, parts=2), Cut(axis=4, parts=2)))[:, :, 0]
    return nn.relu(_add_bias(pooled, bias))


def upsample_conv(x: Array, kernel: Array, bias: Array, *, pad: int) -> Array:
    """Returns the convolution of `x` after each of its cells is repeated twice along each axis.

    A 3 x 3 window on a repeated image sees only 2 x 2 distinct cells, so it is computed as four
    2 x 2 convolutions of the small image, for 4/9 of the work.
    """
    if kernel.shape[:-2] != (3, 3) or pad != 1:
        for axis in range(1, x.ndim - 1):
            x = jnp.repeat(x, 2, axis=axis)
        return convolve(x, kernel, bias, pad=pad)
    merge = jnp.array([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]], kernel.dtype)
    merged = jnp.einsum("api,bqj,ijcd->pqcabd", merge, merge, kernel)
    out = _patch_conv(x, rearrange(merged, "p q c a b d -> p q c (a b d)"), 1)
    out = rearrange(out, "n h w (a b d) -> n h w a b d", a=2, b=2)
    _, height, width, _ = x.shape
    phases = [[out[:, a : a + height, b : b + width, a, b] for b in (0, 1)] for a in (0, 1)]
    woven = jnp.stack([jnp.stack(row, axis=3) for row in phases], axis=2)
    return _add_bias(rearrange(woven, "n h a w b d -> n (h a) (w b) d"), bias)


def convolve(x: Array, kernel: Array, bias: Array, *, pad: int) -> Array:
    """Returns conv(x) + bias."""
    return _add_bias(_patch_conv(x, kernel, pad), bias)


def _add_bias(x: Array, bias: Array) -> Array:
    return x + jnp.broadcast_to(bias, x.shape)


def _pad_space(x: Array, pad: int) -> Array:
    return jnp.pad(x, [(0, 0), *[(pad, pad)] * (x.ndim - 2), (0, 0)])


def _as_matrix(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _shifts(x: Array, kernel: Array, stride: int = 1) -> Iterator[tuple[slice, ...]]:
    """Returns, for each cell of the kernel, the slices of space that pass under it."""
    sides = zip(kernel.shape[:-2], x.shape[1:-1], strict=True)
    along_axes = [[slice(i, n - k + 1 + i, stride) for i in range(k)] for k, n in sides]
    return itertools.product(*along_axes)


def _xla_conv(x: Array, kernel: Array, pad: int) -> Array:
    """Returns the convolution as XLA itself computes it."""
    space = "HW"[: x.ndim - 2]
    layout = (f"N{space}C", f"{space}IO", f"N{space}C")
    strides, pads = [1] * len(space), [(pad, pad)] * len(space)
    return jax.lax.conv_general_dilated(x, kernel, strides, pads, dimension_numbers=layout)


def _thin_conv(x: Array, kernel: Array, pad: int, stride: int) -> Array:
    """Convolves few channels, as shifted planes, which copy fast, times the kernel."""
    x = _pad_space(x, pad)
    channels = jnp.moveaxis(x, -1, 0)
    planes = jnp.concatenate([channels[:, :, *shift] for shift in _shifts(x, kernel, stride)])
    return (planes.reshape(len(planes), -1).T @ _as_matrix(kernel)).reshape(*planes.shape[1:], -1)


def _patches(x: Array, kernel: Array, pad: int) -> Array:
    """Returns, for each place of the kernel, all the values under it."""
    x = _pad_space(x, pad)
    return jnp.concatenate([x[:, *shift] for shift in _shifts(x, kernel)], axis=-1)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _patch_conv(x: Array, kernel: Array, pad: int) -> Array:
    """Returns a convolution as a matrix product over patches, which its gradient uses again.

    XLA's own gradient for the kernel is ten times slower at some shapes, even kernels among them.
    """
    patches = _patches(x, kernel, pad)
    return (_as_matrix(patches) @ _as_matrix(kernel)).reshape(*patches.shape[:-1], -1)


@_patch_conv.defjvp
def _patch_conv_jvp(pad: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Returns the convolution and its derivative, conv(x, dk) + conv(dx, k)."""
    (x, kernel), (x_change, kernel_change) = primals, tangents
    patches = _patches(x, kernel, pad)
    rows, shape = _as_matrix(patches), (*patches.shape[:-1], -1)
    # In a gradient, the barrier keeps the transposes on the small arrays and off the patches.
    transposed = jax.lax.optimization_barrier(_as_matrix(kernel_change).T)
    from_kernel = jax.lax.dot_general(rows, transposed, (([1], [1]), ([], []))).reshape(shape)
    return (rows @ _as_matrix(kernel)).reshape(shape), from_kernel + _xla_conv(
        x_change, kernel, pad
    )


def _parts(x: Array, cuts: Cuts) -> list[Array]:
    """Returns the equal parts that the cuts make of `x`."""
    parts = [x]
    for axis, count in cuts:
        parts = [piece for part in parts for piece in jnp.split(part, count, axis)]
    return parts


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _max_of_parts(x: Array, cuts: Cuts) -> Array:
    """Cuts `x` into equal parts and takes their maximum. Its gradient keeps one byte a cell."""
    return functools.reduce(jnp.maximum, _parts(x, cuts))


@_max_of_parts.defjvp
def _max_of_parts_jvp(cuts: Cuts, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Returns the maximum, and as its derivative that of the part which gave it."""
    best = _max_of_parts(primals[0], cuts)
    winner = jnp.zeros(best.shape, jnp.int8)
    for place, part in reversed(list(enumerate(_parts(primals[0], cuts)))):  # The first tie wins.
        winner = jnp.where(part == best, place, winner)
    changes = enumerate(_parts(tangents[0], cuts))
    chosen = [jnp.where(winner == place, change, 0) for place, change in changes]
    return best, functools.reduce(jnp.add, chosen)
