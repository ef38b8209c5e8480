"""Training the stacker further on the user's own data: the part called `network`."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax

from tsjax._system.threads import run_all
from tsjax.imputers.default.model import Learned
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling
from tsjax.imputers.default.stacking import examples, features, holdout, stacker
from tsjax.imputers.default.stacking.skill import HeldOutBatch
from tsjax.progress import Progress
from tsjax.training import Training, train
from tsjax.training.loop import generator

PASSES = 14  # Over the examples, by all the members together.
MOST_CELLS = 5e6  # At the default effort. It grows as the examples do: more passes only overfit.
CELLS_PER_STEP = 3072
UPDATES_AT_ONCE = 160  # The host waits for the device after each lot, whose crops take 130 MB.
ATTENDING_BLOCKS, HEADS, HEAD_WIDTH = (1, 3), 4, 8


def optimizer(rate: float) -> optax.GradientTransformation:
    """Muon for the matrices, which needs about half of Adam's steps here, and Adam for the rest."""

    def group(name: str) -> str:
        if name.endswith("affinity"):
            return "logs"
        return "matrices" if name.endswith(("in", "taps", "mix", "speak", "hear")) else "rest"

    parts = {
        "matrices": optax.contrib.muon(rate, consistent_rms=0.2),
        "rest": optax.adam(rate, b2=0.98),
        "logs": optax.adam(10 * rate, b2=0.98),
    }
    return optax.partition(parts, lambda params: {name: group(name) for name in params})


def _extended(rng: np.random.Generator, params: stacker.Params, ties: np.ndarray) -> stacker.Params:
    """Adds who each channel is, and whom it hears. No output changes until they are trained."""
    channels, width = len(ties), params["in"].shape[1]
    if channels == 1:
        return params
    params = params | {"identity": np.zeros((channels, width))}
    affinity = (ties + 1e-5) ** np.linspace(1, 0.25, HEADS)[:, None, None]
    affinity /= affinity.sum(axis=-1, keepdims=True)
    for index in ATTENDING_BLOCKS:
        speak = rng.normal(size=(width, HEADS * HEAD_WIDTH)) / np.sqrt(4 * width)
        params[f"block {index}/affinity"] = np.log(affinity)
        params[f"block {index}/speak"] = speak
        params[f"block {index}/hear"] = 0 * speak.T
    return {name: array.astype(np.float32) for name, array in params.items()}


def _tape(
    learned: Learned, scale: Scaling, bounds: Bounds, one: HeldOutBatch
) -> examples.PackedSeries:
    one = one.take(np.flatnonzero(one.weight.any(axis=(1, 2))))
    inputs = features.make_inputs(one.evidence, learned.skill, learned.channels)
    slope = np.cosh(np.clip(scale.centre + scale.spread * inputs.blend, -20, 20))
    targets = examples.targets_for(one, inputs, bounds, slope)
    return examples.pack(inputs, targets, list(learned.skill.ratios))


def tune(
    rng: np.random.Generator,
    learned: Learned,
    scale: Scaling,
    bounds: Bounds,
    teaching: Sequence[HeldOutBatch],
    effort: float,
    progress: Progress,
) -> list[stacker.Params]:
    """Copies of the stacker, each trained on its own."""
    parts = [one for one in teaching if one.weight.any()]
    if not parts:
        return []
    jobs = [functools.partial(_tape, learned, scale, bounds, one) for one in parts]
    tape = examples.concatenate(run_all(jobs, parts[0].weight.size, progress, "preparing examples"))
    (steps, channels, _), length = tape.features.shape, parts[0].truth.shape[-1]
    width = min(length, int(np.clip(CELLS_PER_STEP // channels, 48, 128)))
    batch = max(round(CELLS_PER_STEP / channels / width), 1)
    members = max(round(effort**0.3), 1)
    cells = min(PASSES * steps * channels, MOST_CELLS * effort**holdout.GROWTH) / members
    updates = max(int(cells / (batch * channels * width)), 40)
    centres = examples.scored_steps(tape)

    def draw_examples(key: Any) -> examples.PackedSeries:
        draw = generator(key)
        chosen = draw.choice(centres, min(updates, UPDATES_AT_ONCE) * batch)
        into = tape.position[chosen] - draw.integers(width, size=len(chosen))
        starts = chosen - tape.position[chosen] + into.clip(0, length - width)
        return examples.crops(tape, starts, width)

    settings = Training(
        epochs=None,
        steps=updates,
        batch_size=batch,
        optimizer=optimizer,
        learning_rate=3e-3,
        schedule="cosine",
        weight_decay=1.0,
        clip=1.0,
    )
    options: dict[str, Any] = {"settings": settings, "progress": progress, "label": "network"}
    tuned = []
    for _ in range(members):
        start = _extended(rng, learned.stackers[0], learned.channels.ties)
        key = jax.random.key(rng.integers(1 << 31))
        tuned.append(
            jax.device_get(train(key, start, examples.loss, draw_examples, **options).params)
        )
    return tuned
