"""The imputer as a pure JAX function. Importing this file makes a `Model` a pytree."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from tsjax._sharding import with_any_sharding
from tsjax.errors import InputError
from tsjax.imputers.default.config import ModelStructure
from tsjax.imputers.default.model import Model, check_model, infer

jax.tree_util.register_static(ModelStructure)


class Prediction(NamedTuple):
    """The mean of each cell and its standard deviation, which are the reading and 0 if observed."""

    mean: Float[Array, "channel time"]
    scale: Float[Array, "channel time"]


def predict(model: Model, window: Float[Array, "channel time"]) -> Prediction:
    """Returns the mean and scale of each cell of one series, for `jit`, `vmap` and `grad`.

    The mean is the fill that `impute` gives. `window` is `(channel, time)` or `(time,)`, with NaN
    in its gaps. Unless 64 bits are enabled it is worked on in float32, so take any large offset off
    the data before you fit.
    """
    window = jnp.asarray(window, float)
    if window.ndim not in (1, 2):
        raise InputError(
            f"Give one (channel, time) window, not {window.shape}. For many, use vmap."
        )
    check_model(model, channels=len(window) if window.ndim == 2 else 1)
    return _predict(model, window)


@jax.jit
@with_any_sharding
@jax.numpy_rank_promotion("allow")
@jax.default_matmul_precision("highest")  # A GPU would round products to TF32.
def _predict(model: Model, window: Float[Array, "*channel time"]) -> Prediction:
    """Returns `predict`'s result for a window that has been checked."""
    posterior = infer(model, window.reshape(1, -1, window.shape[-1]))
    mean = posterior.mean
    scale = posterior.standard_deviation()
    return Prediction(mean.reshape(window.shape), scale.reshape(window.shape))
