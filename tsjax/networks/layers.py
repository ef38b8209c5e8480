"""Convolution with pooling or up-sampling, arranged so that XLA runs it and its gradient fast.

Arrays are `(batch, *space, channel)` and kernels `(*window, in, out)`, with one or two axes of
space. Each function equals the plain composition of layers that its docstring names.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array

Cuts = tuple[tuple[int, int], ...]
"""Pairs of an axis and the number of parts to cut it into."""
_CORNERS = list(itertools.product((0, 1), repeat=2))


def weights(
    module: nn.Module, name: str, shape: tuple[int, ...], *, zero: bool = False
) -> tuple[Array, Array]:
    """Declares a kernel and its bias. Glorot's start is what TensorFlow gave the paper."""
    start = nn.initializers.zeros if zero else nn.initializers.glorot_uniform()
    kernel = module.param(f"{name}_kernel", start, shape)
    return kernel, module.param(f"{name}_bias", nn.initializers.zeros, shape[-1:])


def in_halves(function: Callable[[Array], Array], x: Array) -> Array:
    """`function` of a batch. On a CPU, a large one becomes two halves that can run side by side.

    XLA's CPU threads share one operation badly, but they overlap independent ones well.
    """
    if jax.default_backend() != "cpu" or jax.device_count() > 1 or x[1:, ..., 0].size < 2**14:
        return function(x)
    return jnp.concatenate([function(half) for half in jnp.array_split(x, 2)])


def _pad_space(x: Array, pad: int) -> Array:
    return jnp.pad(x, [(0, 0), *[(pad, pad)] * (x.ndim - 2), (0, 0)])


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _shifts(x: Array, kernel: Array, stride: int = 1) -> Iterator[tuple[slice, ...]]:
    """For each cell of the kernel, the slices of space that pass under it."""
    sides = zip(kernel.shape[:-2], x.shape[1:-1], strict=True)
    return itertools.product(
        *([slice(i, n - k + 1 + i, stride) for i in range(k)] for k, n in sides)
    )


def _xla_conv(x: Array, kernel: Array, pad: int) -> Array:
    space = "HW"[: x.ndim - 2]
    layout = (f"N{space}C", f"{space}IO", f"N{space}C")
    strides, pads = [1] * len(space), [(pad, pad)] * len(space)
    return jax.lax.conv_general_dilated(x, kernel, strides, pads, dimension_numbers=layout)


def _input_gradient(grad: Array, kernel: Array, pad: int) -> Array:
    flipped = jnp.flip(kernel, range(kernel.ndim - 2)).mT
    return _xla_conv(_pad_space(grad, len(kernel) - 1 - pad), flipped, 0)


def _thin_conv(x: Array, kernel: Array, pad: int, stride: int) -> Array:
    """For few input channels: whole shifted planes, which copy fast, times the kernel."""
    x = _pad_space(x, pad)
    channels = jnp.moveaxis(x, -1, 0)
    planes = jnp.concatenate([channels[:, :, *shift] for shift in _shifts(x, kernel, stride)])
    return (planes.reshape(len(planes), -1).T @ _rows(kernel)).reshape(*planes.shape[1:], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _patch_conv(x: Array, kernel: Array, pad: int) -> Array:
    """For small kernels: a matrix product over patches, which the gradient uses again.

    XLA's own gradient for the kernel is ten times slower at some shapes, even kernels among them.
    """
    return _patch_conv_forward(x, kernel, pad)[0]


def _patch_conv_forward(x: Array, kernel: Array, pad: int) -> tuple[Array, tuple[Array, Array]]:
    x = _pad_space(x, pad)
    patches = jnp.concatenate([x[:, *shift] for shift in _shifts(x, kernel)], axis=-1)
    out = (_rows(patches) @ _rows(kernel)).reshape(*patches.shape[:-1], -1)
    return out, (_rows(patches), kernel)


def _patch_conv_backward(pad: int, saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    patches, kernel = saved
    # The barrier keeps the transposes on the two smaller arrays rather than on the patches.
    to_kernel = jax.lax.optimization_barrier(_rows(grad).T @ patches).T
    return _input_gradient(grad, kernel, pad), to_kernel.reshape(kernel.shape)


_patch_conv.defvjp(_patch_conv_forward, _patch_conv_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _max_of_parts(x: Array, cuts: Cuts) -> Array:
    """Cuts `x` into equal parts and takes their maximum. Its gradient keeps one byte a cell."""
    return _max_of_parts_forward(x, cuts)[0]


def _max_of_parts_forward(x: Array, cuts: Cuts) -> tuple[Array, Array]:
    parts = [x]
    for axis, count in cuts:
        parts = [piece for part in parts for piece in jnp.split(part, count, axis)]
    best = functools.reduce(jnp.maximum, parts)
    winner = jnp.zeros(best.shape, jnp.int8)
    for place, part in reversed(list(enumerate(parts))):  # The first of equal cells wins.
        winner = jnp.where(part == best, place, winner)
    return best, winner


def _max_of_parts_backward(cuts: Cuts, winner: Array, grad: Array) -> tuple[Array]:
    places = range(math.prod(count for _, count in cuts))
    parts = [jnp.where(winner == place, grad, 0) for place in places]
    for axis, count in reversed(cuts):
        parts = [jnp.concatenate(parts[i : i + count], axis) for i in range(0, len(parts), count)]
    return (parts[0],)


_max_of_parts.defvjp(_max_of_parts_forward, _max_of_parts_backward)


def _add_bias(x: Array, bias: Array) -> Array:
    return x + jnp.broadcast_to(bias, x.shape)


def conv_relu_pool(x: Array, kernel: Array, bias: Array, *, pad: int) -> Array:
    """A convolution, a bias, a ReLU, and a max pool of 2 along each axis of space."""
    if x.ndim == 3:
        out = _patch_conv(x, kernel, pad)
        out = rearrange(out[:, : out.shape[1] // 2 * 2], "n (t a) c -> n t (a c)", a=2)
        pooled = _max_of_parts(out, ((2, 2),))
    elif x.shape[-1] <= 4:  # Too few channels to fill a vector: do a pool's four cells at once.
        moved = [jnp.pad(kernel, [(a, 1 - a), (b, 1 - b), (0, 0), (0, 0)]) for a, b in _CORNERS]
        pooled = _max_of_parts(_thin_conv(x, jnp.concatenate(moved, -1), pad, 2), ((3, 4),))
    else:
        out = _xla_conv(x, kernel, pad)
        out = out[:, : out.shape[1] // 2 * 2, : out.shape[2] // 2 * 2]
        out = rearrange(out, "n (h a) (w b) c -> n h a w (b c)", a=2, b=2)
        pooled = _max_of_parts(out, ((2, 2), (4, 2)))[:, :, 0]
    return nn.relu(_add_bias(pooled, bias))  # Both commute with a maximum, and are cheaper after.


def upsample_conv(x: Array, kernel: Array, bias: Array) -> Array:
    """Repeats each cell twice along each axis of space, then a same-size convolution and a bias.

    A 3 x 3 window on a repeated image sees only 2 x 2 distinct cells, so it is computed as four
    2 x 2 convolutions of the small image, for 4/9 of the work.
    """
    if kernel.shape[:-2] != (3, 3):
        for axis in range(1, x.ndim - 1):
            x = jnp.repeat(x, 2, axis=axis)
        return conv_same(x, kernel, bias)
    merge = np.array([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]], np.float32)
    merged = jnp.einsum("api,bqj,ijcd->pqcabd", merge, merge, kernel, precision="highest")
    out = _patch_conv(x, rearrange(merged, "p q c a b d -> p q c (a b d)"), 1)
    out = rearrange(out, "n h w (a b d) -> n h w a b d", a=2, b=2)
    _, height, width, _ = x.shape
    phases = [[out[:, a : a + height, b : b + width, a, b] for b in (0, 1)] for a in (0, 1)]
    woven = jnp.stack([jnp.stack(row, axis=3) for row in phases], axis=2)
    return _add_bias(rearrange(woven, "n h a w b d -> n (h a) (w b) d"), bias)


def conv_same(x: Array, kernel: Array, bias: Array) -> Array:
    """A same-size convolution and a bias."""
    return _add_bias(_patch_conv(x, kernel, kernel.shape[0] // 2), bias)
