"""The stacker's inputs and targets for each case, cached on disk, and random crops of them."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from jaxtyping import Int

from pretraining import cases
from tsjax._system.files import written_whole
from tsjax._system.threads import single_threaded_blas
from tsjax.imputers.default.experts import EXPERTS
from tsjax.imputers.default.stacking import blending, examples, features, skill, stacker
from tsjax.imputers.default.stacking.examples import PackedSeries
from tsjax.imputers.default.stacking.holdout import HeldOutBatch


@dataclasses.dataclass(frozen=True)
class DatasetSettings:
    """How much each case and each cell counts."""

    crop_steps: int = 192
    # A case with fewer test cells also gives about half this many from a few calibration batches.
    small_case_cells: int = 8000
    max_calibration_batches: int = 2
    # A case is sampled in proportion to its steps to this power, so that small ones count too.
    size_power: float = 0.75
    # The cells of a dense mask, or of a long gap, are many and tell little each. So a weight goes
    # as the root of this share over the hidden one, and beyond this length as a power of the gap's.
    usual_hidden_share: float = 0.2
    min_hidden_share: float = 0.05
    long_gap_steps: int = 16
    long_gap_power: float = -0.35


SETTINGS = DatasetSettings()
EXPERT_NAMES = (*EXPERTS, stacker.UNKNOWN_EXPERT)
_STRUCTURE = jax.tree.structure(
    PackedSeries(features=0, experts=dict.fromkeys(EXPERT_NAMES, 0), targets=0, position=0)
)


def load_or_make(cache: Path, seed: int) -> PackedSeries | None:
    """Returns the seed's packed case, or None if it has none. Either is kept in `cache`."""
    path = cache / f"{seed}.safetensors"
    if not path.exists():
        with single_threaded_blas():
            case = cases.make(seed)
            leaves = [] if case is None else jax.tree.leaves(_pack_case(case))
        with written_whole(path) as scratch:
            safetensors.numpy.save_file({str(at): leaf for at, leaf in enumerate(leaves)}, scratch)
    stored = safetensors.numpy.load_file(path)
    leaves = [stored[str(at)] for at in range(len(stored))]
    return jax.tree.unflatten(_STRUCTURE, leaves) if leaves else None


def draw_anchors(rng: np.random.Generator, parts: list[PackedSeries]) -> Int[np.ndarray, " anchor"]:
    """Returns random steps that have a target, as indices into the concatenated `parts`."""
    anchors, start = [], 0
    for part in parts:
        steps = len(part.position)
        count = int(steps**SETTINGS.size_power)
        anchors.append(start + rng.choice(examples.scored_steps(part), count))
        start += steps
    return np.concatenate(anchors)


def draw_crops(
    rng: np.random.Generator, packed: PackedSeries, anchors: Int[np.ndarray, " anchor"], count: int
) -> PackedSeries:
    """Returns `count` crops, each with a random anchor somewhere in its middle two thirds."""
    width = SETTINGS.crop_steps
    starts = rng.choice(anchors, count) - rng.integers(width // 6, 5 * width // 6, count)
    return examples.crops(packed, starts.clip(0, len(packed.position) - width), width)


def _pack_case(case: cases.GeneratedCase) -> PackedSeries:
    """Returns the case's examples. The experts' skill is fitted to other cells than these."""
    for_skill = case.validation.for_stacking
    names = dict.fromkeys(name for batch in [case.test, *for_skill] for name in batch.estimates)
    skills = skill.fit(for_skill, list(names), case.test.truth.shape[1])
    skills = blending.fit(for_skill, skills)

    batches = [case.test]
    if case.test.truth.size < SETTINGS.small_case_cells:
        for batch in case.validation.for_calibration[: SETTINGS.max_calibration_batches]:
            max_rows = SETTINGS.small_case_cells // 2 // batch.truth[0].size + 1
            rows = np.flatnonzero(batch.weight.any(axis=(1, 2)))[:max_rows]
            if len(rows):
                batches.append(batch.take(rows))
    return examples.concatenate([_pack_batch(batch, case, skills) for batch in batches])


def _pack_batch(
    batch: HeldOutBatch, case: cases.GeneratedCase, skills: skill.Skill
) -> PackedSeries:
    """Returns the batch's inputs and targets, with its channels end to end as if they were one."""
    inputs = features.make_inputs(batch.window, batch.estimates, skills, case.channel_stats)
    targets = examples.targets_for(batch, inputs, case.bounds)
    hidden_share = max((targets.weight > 0).mean(), SETTINGS.min_hidden_share)
    gap_ratio = np.clip(batch.window.distances.gap_length / SETTINGS.long_gap_steps, 1, 100)
    factor = (
        np.sqrt(SETTINGS.usual_hidden_share / hidden_share) * gap_ratio**SETTINGS.long_gap_power
    )
    targets = targets._replace(
        weight=targets.weight * factor, root_weight=targets.root_weight * factor**0.5
    )
    packed = examples.pack(inputs, targets, EXPERT_NAMES)

    def as_one_channel(array: np.ndarray) -> np.ndarray:
        return array.swapaxes(0, 1).reshape(-1, 1, array.shape[-1])

    return PackedSeries(
        features=as_one_channel(packed.features),
        experts={name: as_one_channel(array) for name, array in packed.experts.items()},
        targets=as_one_channel(packed.targets),
        position=np.tile(packed.position, batch.truth.shape[1]),
    )
