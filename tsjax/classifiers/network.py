"""Training any network that gives a score to each class, such as the paper's CNN."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from tsjax.networks import calling
from tsjax.progress import Progress, silent
from tsjax.training import Training, Variables, train

CNN_TRAINING = Training(epochs=None, steps=500, learning_rate=3e-3, schedule="cosine")
Inputs = Float[np.ndarray, "example *space channel"]

_initialize = jax.jit(calling.initialize, static_argnums=0, compiler_options=calling.RUN_ONCE)
_apply = jax.jit(calling.apply, static_argnums=0)


@dataclasses.dataclass(frozen=True)
class CrossEntropy:
    """The loss of a classifier, with its dropout at work."""

    network: nn.Module

    def __call__(self, variables: Variables, batch: Any, key: PRNGKeyArray) -> tuple[Array, Any]:
        inputs, labels = batch
        scores, statistics = calling.apply_in_training(self.network, variables, inputs, key)
        return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean(), statistics


def fit_network(
    network: nn.Module,
    inputs: Inputs,
    labels: Int[np.ndarray, " example"],
    *,
    seed: int,
    training: Training = CNN_TRAINING,
    progress: Progress = silent,
) -> Callable[[Inputs], Int[np.ndarray, " example"]]:
    """Trains on complete series or images, and returns what gives the labels of others."""
    mean, deviation = inputs.mean(), inputs.std() or 1

    def standardised(x: Inputs) -> Inputs:
        return ((x - mean) / deviation).astype(np.float32)

    examples = standardised(inputs), labels.astype(np.int32)
    start, key = jax.random.split(jax.random.key(seed))
    variables, loss = _initialize(network, start, examples[0][:1]), CrossEntropy(network)
    trained = train(
        key, variables, loss, examples, settings=training, progress=progress, label="CNN"
    )
    scores = functools.partial(_apply, network, trained.params)
    return lambda x: calling.in_chunks(scores, standardised(x), size=32).argmax(axis=-1)
