"""The stacker's initial weights, and its training on the generated cases."""

from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from pretraining import dataset
from tsjax._system.commands import progress_bar
from tsjax.imputers.default.stacking import examples, loss, stacker, tuning
from tsjax.imputers.default.stacking.examples import PackedSeries
from tsjax.imputers.default.stacking.quantiles import SCORES
from tsjax.training import Training, train
from tsjax.training.examples import generator

_WIDTH = 32  # Of the stacker's hidden layers.
_BATCH_SIZE = 32
_BATCHES_PER_EPOCH = 50  # Each epoch draws new crops.


def pretrain(cache: Path, *, cases: int, steps: int) -> stacker.Params:
    """Returns the stacker's weights after so many steps on the cases of the first seeds."""
    cache.mkdir(parents=True, exist_ok=True)
    made = (dataset.load_or_make(cache, seed) for seed in progress_bar(range(cases), "cases"))
    parts = [part for part in made if part is not None]
    rng = np.random.default_rng(0)
    anchors, packed = dataset.draw_anchors(rng, parts), examples.concatenate(parts)

    def draw_epoch(key: PRNGKeyArray) -> PackedSeries:
        return dataset.draw_crops(generator(key), packed, anchors, _BATCHES_PER_EPOCH * _BATCH_SIZE)

    settings = Training(
        epochs=None,
        steps=steps,
        batch_size=_BATCH_SIZE,
        optimizer=tuning.optimizer,
        learning_rate=3e-3,
        schedule="cosine",
        weight_decay=0.5,
        clip=1.0,
    )
    key, params = jax.random.key(0), initial_params(rng, packed)
    trained = train(
        key, params, loss.training_loss, draw_epoch, settings=settings, progress=progress_bar
    )
    return trained.params


def initial_params(rng: np.random.Generator, packed: PackedSeries) -> stacker.Params:
    """Returns random weights for the features of `packed`.

    The output layers start near 0, so the untrained stacker gives about the experts' plain blend.
    """

    def matrix(inputs: int, outputs: int, *, gain: float = 1.0) -> np.ndarray:
        return (gain * rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)

    params = {
        "in": matrix(packed.features.shape[-1], _WIDTH),
        "out": matrix(_WIDTH, len(SCORES), gain=0.01),
    }
    for name, fields in packed.experts.items():
        features = fields.shape[-1] - 2  # The last two fields are its offset and its log weight.
        params[f"expert {name}/in"] = matrix(features, _WIDTH, gain=0.3)
        params[f"expert {name}/out"] = matrix(_WIDTH, 1, gain=0.01)
    for index in range(len(stacker.DILATIONS)):
        params[f"block {index}/taps"] = matrix(3 * _WIDTH, _WIDTH)
        params[f"block {index}/bias"] = np.zeros(_WIDTH, np.float32)
        params[f"block {index}/mix"] = matrix(_WIDTH, _WIDTH, gain=0.3)
    return params
