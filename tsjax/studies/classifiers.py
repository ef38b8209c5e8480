"""Fits the classifiers. Inputs are complete series `(n, time, channel)` or images."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from tsjax.networks.calling import in_chunks
from tsjax.networks.classifiers import DilatedFeatures
from tsjax.progress import Progress, silent
from tsjax.training import Params, Training, train

Predictor = Callable[[np.ndarray], np.ndarray]

CNN_TRAINING = Training(epochs=None, steps=500, learning_rate=3e-3, schedule="cosine")


@functools.partial(jax.jit, static_argnums=0)
def _init(network: nn.Module, key: PRNGKeyArray, x: Any) -> Params:
    return network.init(key, x)


@functools.partial(jax.jit, static_argnums=0)
def _apply(network: nn.Module, params: Params, x: Any) -> Any:
    return network.apply(params, x)


@dataclasses.dataclass(frozen=True)
class CrossEntropy:
    """The loss of a classifier, with its dropout at work."""

    network: nn.Module

    def __call__(self, params: Params, batch: Any, key: PRNGKeyArray) -> Array:
        scores: Any = self.network.apply(params, batch[0], rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(scores, batch[1]).mean()


def validation_rows(labels: np.ndarray, seed: int) -> np.ndarray:
    """Marks about a fifth of each class, and never its first series."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    held = np.zeros(len(labels), bool)
    held[order] = (np.arange(len(labels)) % 5 == 4) & (np.diff(labels[order], prepend=-1) == 0)
    return held


def _standardizer(sample: np.ndarray, axis: int | None) -> Callable[[np.ndarray], np.ndarray]:
    mean, deviation = sample.mean(axis), sample.std(axis)
    deviation = deviation + 0.1 * (deviation.mean() or 1)  # A nearly constant feature is noise.
    return lambda x: ((x - mean) / deviation).astype(np.float32)


def fit_network(
    network: nn.Module,
    inputs: np.ndarray,
    labels: np.ndarray,
    *,
    seed: int,
    training: Training = CNN_TRAINING,
    progress: Progress = silent,
) -> Predictor:
    """Trains any network that gives a score to each class, and returns what predicts with it."""
    standardized = _standardizer(inputs, axis=None)
    examples = standardized(inputs), labels.astype(np.int32)
    start, key = jax.random.split(jax.random.key(seed))
    params, loss = _init(network, start, examples[0][:1]), CrossEntropy(network)
    params, _ = train(
        key, params, loss, examples, settings=training, progress=progress, label="CNN"
    )
    scores = functools.partial(_apply, network, params)
    return lambda x: in_chunks(scores, standardized(x), size=32).argmax(axis=-1)


def _ridge(features: np.ndarray, targets: np.ndarray, penalty: float = 10.0) -> np.ndarray:
    """Ridge regression in float64, solved on the smaller side."""
    x = features.astype(float)
    if len(x) < x.shape[1]:
        return x.T @ np.linalg.solve(x @ x.T + penalty * np.eye(len(x)), targets)
    return np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ targets)


def fit_dilated(series: np.ndarray, labels: np.ndarray, classes: int, *, seed: int) -> Predictor:
    """Fits a linear head on `DilatedFeatures`, and returns what predicts with both.

    The head is a ridge regression: on folds of TRAIN it beat a softmax by two points.
    """
    layer, standardized = DilatedFeatures(), _standardizer(series, axis=None)
    sample = np.random.default_rng(seed).choice(standardized(series), 64)
    params = _init(layer, jax.random.key(seed), sample)

    def features(x: np.ndarray) -> np.ndarray:
        return in_chunks(functools.partial(_apply, layer, params), standardized(x))

    known, targets = features(series), np.eye(classes)[labels]
    centred, prior = _standardizer(known, axis=0), targets.mean(axis=0)
    head = _ridge(centred(known), targets - prior).astype(np.float32)
    return lambda x: (centred(features(x)) @ head + prior).argmax(axis=-1)
