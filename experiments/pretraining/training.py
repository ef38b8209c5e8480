"""The stacker's first weights, and its training on the tapes."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from pretraining import tapes
from tsjax._system.commands import progress_bar
from tsjax.imputers.default.stacking import examples, loss, stacker, tuning
from tsjax.imputers.default.stacking.quantiles import SCORES
from tsjax.training import Training, train
from tsjax.training.loop import generator

WIDTH, BATCH = 32, 32


def initial(rng: np.random.Generator, tape: examples.PackedSeries) -> stacker.Params:
    """Random weights, whose output is all but the blend's."""

    def matrix(inputs: int, outputs: int, gain: float = 1.0) -> np.ndarray:
        return (gain * rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)

    params = {"in": matrix(tape.features.shape[-1], WIDTH), "out": matrix(WIDTH, len(SCORES), 0.01)}
    for name, opinion in tape.experts.items():
        params[f"expert {name}/in"] = matrix(opinion.shape[-1] - 2, WIDTH, 0.3)
        params[f"expert {name}/out"] = matrix(WIDTH, 1, 0.01)
    for index in range(len(stacker.DILATIONS)):
        params[f"block {index}/taps"] = matrix(3 * WIDTH, WIDTH)
        params[f"block {index}/bias"] = np.zeros(WIDTH, np.float32)
        params[f"block {index}/mix"] = matrix(WIDTH, WIDTH, 0.3)
    return params


def pretrain(cache: Path, cases: int, steps: int) -> stacker.Params:
    cache.mkdir(parents=True, exist_ok=True)
    made = (tapes.cached(cache, seed) for seed in progress_bar(range(cases), "cases"))
    rng, parts = np.random.default_rng(0), [tape for tape in made if tape is not None]
    centres, tape = tapes.centres(rng, parts), examples.concatenate(parts)

    def draw_examples(key: Any) -> examples.PackedSeries:
        return tapes.sample(generator(key), tape, centres, 50 * BATCH)

    settings = Training(
        epochs=None,
        steps=steps,
        batch_size=BATCH,
        optimizer=tuning.optimizer,
        learning_rate=3e-3,
        schedule="cosine",
        weight_decay=0.5,
        clip=1.0,
    )
    start = jax.random.key(0), initial(rng, tape)
    return train(
        *start, loss.training_loss, draw_examples, settings=settings, progress=progress_bar
    ).params
