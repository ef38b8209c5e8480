"""Fine-tuning the stacker on the user's own data: the part called `network`."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np
import optax
from jaxtyping import Float, PRNGKeyArray

from tsjax._system.threads import run_all
from tsjax.imputers.default.preprocessing.bounds import Bounds
from tsjax.imputers.default.preprocessing.scaling import Scaling
from tsjax.imputers.default.stacking import examples, features, holdout, stacker
from tsjax.imputers.default.stacking.examples import PackedSeries
from tsjax.imputers.default.stacking.holdout import HeldOutBatch
from tsjax.imputers.default.stacking.loss import training_loss
from tsjax.imputers.default.stacking.skill import Skill
from tsjax.progress import Progress
from tsjax.training import Training, train
from tsjax.training.examples import generator


@dataclasses.dataclass(frozen=True)
class TuningSettings:
    """How long the stacker is fine-tuned, and the attention that is added to it."""

    passes: int = 14  # Over the examples, by all the copies together. More only overfit.
    max_cells: float = 5e6  # Seen in all, at the default effort. It grows as the examples do.
    copies_growth: float = 0.3  # The number of copies is this power of the effort.
    min_steps: int = 40
    cells_per_step: int = 3072
    min_crop: int = 48
    max_crop: int = 128
    steps_per_epoch: int = 160  # An epoch's crops are drawn at once, and take 130 MB.
    learning_rate: float = 3e-3
    weight_decay: float = 1.0
    attention_blocks: tuple[int, ...] = (1, 3)
    heads: int = 4
    head_width: int = 8


SETTINGS = TuningSettings()


def make_examples(
    batches: Sequence[HeldOutBatch],
    *,
    skill: Skill,
    stats: features.ChannelStats,
    scaling: Scaling,
    bounds: Bounds,
    progress: Progress,
) -> PackedSeries:
    """Returns the batches packed for `tune`. The scaling and bounds are of their channels alone."""

    def pack(batch: HeldOutBatch) -> PackedSeries:
        batch = batch.scored_series()
        inputs = features.make_inputs(batch.window, batch.estimates, skill, stats)
        slope = np.cosh(np.clip(scaling.centre + scaling.scale * inputs.blend, -20, 20))
        targets = examples.targets_for(batch, inputs, bounds, slope)
        return examples.pack(inputs, targets, list(skill.gap_ratio))

    jobs = [functools.partial(pack, batch) for batch in batches]
    parts = run_all(jobs, batches[0].weight.size, progress, "preparing examples")
    return examples.concatenate(parts)


def tune(
    rng: np.random.Generator,
    pretrained: stacker.Params,
    packed: PackedSeries,
    *,
    stats: features.ChannelStats,
    effort: float,
    progress: Progress,
) -> list[stacker.Params]:
    """Returns independently fine-tuned copies of the stacker: more of them at a higher effort."""
    packed_steps, channels, _ = packed.features.shape
    length = int(packed.position.max()) + 1
    crop = int(np.clip(SETTINGS.cells_per_step // channels, SETTINGS.min_crop, SETTINGS.max_crop))
    crop = min(crop, length)
    batch_size = max(round(SETTINGS.cells_per_step / channels / crop), 1)
    copies = max(round(effort**SETTINGS.copies_growth), 1)
    max_cells = SETTINGS.max_cells * effort**holdout.SETTINGS.effort_growth
    cells = min(SETTINGS.passes * packed_steps * channels, max_cells) / copies
    steps = max(int(cells / (batch_size * channels * crop)), SETTINGS.min_steps)
    scored = examples.scored_steps(packed)

    def draw_crops(key: PRNGKeyArray) -> PackedSeries:
        """Returns an epoch's crops. Each lies within one series, and holds a scored step."""
        epoch_rng = generator(key)
        chosen = epoch_rng.choice(scored, min(steps, SETTINGS.steps_per_epoch) * batch_size)
        series_start = chosen - packed.position[chosen]
        start = packed.position[chosen] - epoch_rng.integers(crop, size=len(chosen))
        return examples.crops(packed, series_start + start.clip(0, length - crop), crop)

    settings = Training(
        epochs=None,
        steps=steps,
        batch_size=batch_size,
        optimizer=optimizer,
        learning_rate=SETTINGS.learning_rate,
        schedule="cosine",
        weight_decay=SETTINGS.weight_decay,
        clip=1.0,
    )
    train_copy = functools.partial(train, settings=settings, progress=progress, label="network")
    tuned = []
    for _ in range(copies):
        params = _with_attention(rng, pretrained, stats.similarity)
        key = jax.random.key(rng.integers(1 << 31))
        tuned.append(jax.device_get(train_copy(key, params, training_loss, draw_crops).params))
    return tuned


def optimizer(rate: float) -> optax.GradientTransformation:
    """Returns Muon for the matrices, where it needs half of Adam's steps, and Adam for the rest."""

    def group(name: str) -> str:
        if name.endswith("affinity"):
            return "logits"
        return "matrices" if name.endswith(("in", "taps", "mix", "_heads")) else "rest"

    optimizers = {
        "matrices": optax.contrib.muon(rate, consistent_rms=0.2),
        "rest": optax.adam(rate, b2=0.98),
        "logits": optax.adam(10 * rate, b2=0.98),
    }
    return optax.partition(optimizers, lambda params: {name: group(name) for name in params})


def _with_attention(
    rng: np.random.Generator,
    params: stacker.Params,
    similarity: Float[np.ndarray, "channel channel"],
) -> stacker.Params:
    """Returns the weights with an embedding for each channel, and attention across channels.

    Both start by adding 0, so no output changes until they are trained. The first head starts on
    the most similar channels, and each later one more widely.
    """
    channels = len(similarity)
    width = params["in"].shape[1]
    if channels == 1:
        return params
    params = params | {"id_embedding": np.zeros((channels, width))}
    affinity = (similarity + 1e-5) ** np.linspace(1, 0.25, SETTINGS.heads)[:, None, None]
    affinity /= affinity.sum(axis=-1, keepdims=True)
    shape = width, SETTINGS.heads * SETTINGS.head_width
    for index in SETTINGS.attention_blocks:
        input_layer = rng.normal(size=shape) / np.sqrt(4 * width)
        params[f"block {index}/affinity"] = np.log(affinity)
        params[f"block {index}/project_heads"] = input_layer
        params[f"block {index}/merge_heads"] = 0 * input_layer.T
    return {name: array.astype(np.float32) for name, array in params.items()}
