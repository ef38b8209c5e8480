"""The stacker's training loss: the pinball loss of its quantiles, plus the error of their mean."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.special import ndtri

from tsjax.imputers.default.stacking import quantiles, stacker
from tsjax.imputers.default.stacking.examples import PackedSeries, StackerTargets, unpack_fields
from tsjax.imputers.default.stacking.features import (
    NOISELESS_EXPERT_FEATURES,
    NOISELESS_FEATURES,
    ExpertInputs,
)

type _Packed = Float[Array, "crop step channel field"]


@dataclasses.dataclass(frozen=True)
class LossSettings:
    """The weights of the loss's terms, and the noise that regularises training."""

    # The median is a fill and the 5% and 95% quantiles are the interval, so they count for more.
    quantile_weights: tuple[float, ...] = (0.2, 0.4, 0.2, 0.2, 0.6, 0.2, 0.2, 0.4, 0.2)
    squared_weight: float = 0.35
    huber_delta: float = 3.0  # Beyond it the error is linear, or each step would chase one spike.
    blend_penalty: float = 0.03  # On the median's squared distance from the blend.
    overall_weight: float = 5
    # Without noise, the network would recognise a series by its features, and recall its values.
    noise: float = 0.25
    dropout: float = 0.1


SETTINGS = LossSettings()

# A distribution's mean is this weighted sum of its quantiles.
_AT_NODES = np.array([quantiles.at(np.eye(len(quantiles.SCORES)), one) for one in quantiles.NODES])
_MEAN_WEIGHTS = (quantiles.MASSES @ _AT_NODES).astype(np.float32)


@jax.numpy_rank_promotion("allow")
def training_loss(params: stacker.Params, batch: PackedSeries, key: PRNGKeyArray) -> Array:
    """Returns `validation_loss` on a batch of crops with noise added to its features."""
    features_key, *keys = jax.random.split(key, 1 + len(batch.experts))
    experts = {
        name: _add_noise(key, packed, slice(NOISELESS_EXPERT_FEATURES, -2))
        for key, (name, packed) in zip(keys, batch.experts.items(), strict=True)
    }
    features = _add_noise(features_key, batch.features, slice(NOISELESS_FEATURES, None))
    return validation_loss(params, batch._replace(features=features, experts=experts))


@jax.numpy_rank_promotion("allow")
def validation_loss(params: stacker.Params, batch: PackedSeries) -> Array:
    """Returns the stacker's mean loss on a batch of crops."""
    experts = {}
    for name, packed in batch.experts.items():
        fields = unpack_fields(packed)
        experts[name] = ExpertInputs(features=fields[:-2], offset=fields[-2], log_weight=fields[-1])
    predicted = stacker.apply(params, unpack_fields(batch.features), experts, batch.position)
    return _loss_of_quantiles(predicted, StackerTargets(*unpack_fields(batch.targets)))


def _loss_of_quantiles(predicted: quantiles.Quantiles, targets: StackerTargets) -> Array:
    """Returns the pinball loss, plus the mean's Huber loss and a penalty on leaving the blend."""
    truth, floor, ceiling, weight, root_weight = targets
    from_blend = weight * predicted[quantiles.MEDIAN] ** 2
    # A reading on a bound is censored: it says only that the value lay at the bound or beyond.
    on_floor = truth <= floor + 1e-3 * jnp.abs(floor)
    predicted = jnp.where(on_floor, jnp.maximum(predicted, truth), predicted)
    on_ceiling = truth >= ceiling - 1e-3 * jnp.abs(ceiling)
    predicted = jnp.where(on_ceiling, jnp.minimum(predicted, truth), predicted)

    levels = quantiles.LEVELS[:, None, None, None]
    error = truth - predicted
    by_quantile = jnp.maximum(levels * error, (levels - 1) * error)
    pinball = jnp.tensordot(np.array(SETTINGS.quantile_weights, np.float32), by_quantile, 1)
    mean = jnp.tensordot(_MEAN_WEIGHTS, jnp.clip(predicted, floor, ceiling), 1)
    squared = 2 * optax.huber_loss(root_weight * (mean - truth), delta=SETTINGS.huber_delta)
    by_cell = (
        weight * pinball + SETTINGS.squared_weight * squared + SETTINGS.blend_penalty * from_blend
    )
    return SETTINGS.overall_weight * jnp.mean(by_cell)


def _add_noise(key: PRNGKeyArray, packed: _Packed, fields: slice) -> _Packed:
    """Returns the crops with dropout and Gaussian noise on these fields, the same at every step."""
    is_chosen = np.zeros(packed.shape[-1], bool)
    is_chosen[fields] = True
    for_dropout, noise = jax.random.normal(key, (2, len(packed), 1, *packed.shape[2:]))
    kept = (for_dropout > ndtri(SETTINGS.dropout)) / (1 - SETTINGS.dropout)
    return jnp.where(is_chosen & (packed != 0), packed * kept + SETTINGS.noise * noise, packed)
