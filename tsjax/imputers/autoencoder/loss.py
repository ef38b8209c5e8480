"""What the autoencoder minimises."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from tsjax.training import Variables

from . import denoising
from .denoising import Cells, Denoised
from .settings import Autoencoder, compiled
from .windows import Windows


class Examples(NamedTuple):
    """Windows with their answers, and what an error in each cell costs.

    Only hidden cells whose value is known have a weight. It undoes the scaling: otherwise a series
    whose peak was hidden, and whose observed range is therefore small, would swamp the loss.
    """

    windows: Windows
    clean: Cells
    weights: Cells


@dataclasses.dataclass(frozen=True)
class TrainingLoss:
    """The loss that `tsjax.training.train` takes. Equal settings share a compilation."""

    settings: Autoencoder

    def __call__(
        self, variables: Variables, batch: Examples, key: PRNGKeyArray
    ) -> tuple[Array, Any]:
        given = denoising.network_input(batch.windows, self.settings)
        network = self.settings.network_for(given.images.shape[-1])
        output, statistics, sown_loss = network.apply_in_training(variables, given.joined(), key)
        denoised = denoising.interpret(output, given, self.settings)
        return _reconstruction_loss(denoised, batch, self.settings) + sown_loss, statistics


@compiled
def validation_loss(variables: Variables, batch: Examples, settings: Autoencoder) -> Array:
    """Returns the same loss with dropout off, and without what the network sows."""
    given = denoising.network_input(batch.windows, settings)
    return _reconstruction_loss(denoising.denoise(variables, given, settings), batch, settings)


def _reconstruction_loss(denoised: Denoised, batch: Examples, settings: Autoencoder) -> Array:
    """Returns the mean cost of the hidden values that are read back, or else of the pixels."""
    (restored, variance), windows = denoised, batch.windows
    if settings.series_loss:
        restored = denoising.read(restored, windows, settings)
        clean, weights, hidden = batch.clean, batch.weights, windows.hidden.astype(float)
        if variance is not None:
            variance = denoising.mean_by_time(variance, clean, settings)
    else:
        clean = denoising.draw(batch.clean, settings)
        hidden = denoising.layer_shares(windows.hidden, clean, settings)
        weights = jnp.ones_like(clean)
        if settings.residual:
            weights = (denoising.layer_shares(batch.weights, clean, settings) > 0).astype(float)

    restored = jnp.where(weights > 0, restored, clean)  # So that unscored cells cost nothing.
    wanted = inspect.signature(settings.cost).parameters
    offered = {"hidden": hidden, "variance": variance}
    costs = settings.cost(restored, clean, **{k: v for k, v in offered.items() if k in wanted})
    loss = _weighted_mean(costs, weights) if costs.shape == clean.shape else jnp.mean(costs)
    if variance is None or "variance" in wanted:
        return loss
    misfit = _variance_misfit(jax.lax.stop_gradient(restored - clean), variance)
    return loss + jax.lax.stop_gradient(loss) * _weighted_mean(misfit, weights > 0)


def _weighted_mean(costs: Array, weights: Array) -> Array:
    return jnp.sum(weights * costs) / jnp.maximum(jnp.sum(weights > 0), 1)


def _variance_misfit(error: Array, variance: Array) -> Array:
    """Returns log(1 + r) - log(r) / 2 for r = error^2 / variance, which is least at r = 1.

    Its gradient is that of a Cauchy likelihood, so one wild error does not upset training. Unlike
    a likelihood it is positive, which the plateau's test for progress needs.
    """
    ratio = (error**2 + 1e-12) / (variance + 1e-12)
    return jnp.log1p(ratio) - jnp.log(ratio) / 2
