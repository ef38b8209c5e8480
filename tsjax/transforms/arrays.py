"""NumPy's arrays and JAX's, as one kind."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

type Array = Any  # NumPy's or JAX's, following the input.
_PLAIN = {np.ndarray, np.float64, int, float, bool, str, type(None)}


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, else `numpy`."""
    for array in arrays:
        plain = type(array) in _PLAIN  # Asked first because small jobs spend their time here.
        if not plain and any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(array)):
            return jnp
    return np


def pixel_type() -> np.dtype:
    """float32, or float64 where the user has switched JAX to it."""
    return jax.dtypes.canonicalize_dtype(np.float64)


def padded(x: Float[Array, "... time"], length: int) -> Float[Array, "... length"]:
    """`x` with gaps after it, up to `length`."""
    if length == x.shape[-1]:
        return x
    if namespace(x) is jnp:
        return jnp.pad(
            x, [(0, 0)] * (x.ndim - 1) + [(0, length - x.shape[-1])], constant_values=np.nan
        )
    longer = np.full((*x.shape[:-1], length), np.nan, x.dtype)  # np.pad takes ten times as long.
    longer[..., : x.shape[-1]] = x
    return longer
