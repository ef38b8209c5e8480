"""Training any network that gives a score to each class, such as the paper's CNN."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from tsjax._devices import map_chunks
from tsjax.networks.calling import NNX, Linen, activation_bytes, as_network
from tsjax.progress import Progress, silent
from tsjax.training import Training, Variables, train

CNN_TRAINING = Training(epochs=None, steps=500, learning_rate=3e-3, schedule="cosine")
Inputs = Float[np.ndarray, "example *space channel"]


@dataclasses.dataclass(frozen=True)
class CrossEntropy:
    """The loss of a classifier, with its dropout at work."""

    network: Linen | NNX

    def __call__(self, variables: Variables, batch: Any, key: PRNGKeyArray) -> tuple[Array, Any]:
        inputs, labels = batch
        scores, statistics, sown_loss = self.network.apply_in_training(variables, inputs, key)
        losses = optax.softmax_cross_entropy_with_integer_labels(scores.astype(float), labels)
        return losses.mean() + sown_loss, statistics


@functools.partial(jax.jit, static_argnums=0)
def _best_class(network: Linen | NNX, variables: Variables, inputs: Array) -> Array:
    """Returns the class with the highest score for each input, counted from 0."""
    return network.apply(variables, inputs).argmax(axis=-1)


def fit_network(
    module: Any,
    inputs: Inputs,
    labels: Int[np.ndarray, " example"],
    *,
    seed: int,
    training: Training = CNN_TRAINING,
    progress: Progress = silent,
) -> Callable[[Inputs], Int[np.ndarray, " example"]]:
    """Trains on complete series or images, and returns a function that labels others."""
    network = as_network(module)
    mean = inputs.mean()
    deviation = inputs.std() or 1

    def standardised(x: Inputs) -> Inputs:
        return ((x - mean) / deviation).astype(np.float32)

    examples = standardised(inputs), labels.astype(np.int32)
    start, key = jax.random.split(jax.random.key(seed))
    variables = network.initialize(start, (1, *inputs.shape[1:]))
    loss = CrossEntropy(network)
    trained = train(
        key, variables, loss, examples, settings=training, progress=progress, label="CNN"
    )
    predict = functools.partial(_best_class, network, trained.params)
    row_bytes = activation_bytes(inputs.shape[1:])
    return lambda x: map_chunks(predict, standardised(x), row_bytes=row_bytes)
