"""Lessons as tapes of one channel, kept on disk, and the crops that training draws from them."""

from pathlib import Path

import jax
import numpy as np
import safetensors.numpy

from pretraining import cases
from tsjax._system.files import written_whole
from tsjax.imputers.default.experts import EXPERTS
from tsjax.imputers.default.stacking import blending, examples, features, skill, stacker
from tsjax.imputers.default.stacking.examples import PackedSeries
from tsjax.imputers.default.stacking.holdout import HeldOutBatch

NAMES = (*EXPERTS, stacker.UNKNOWN_EXPERT)
CROP = 192
SMALL = 8000  # Cells. A case with fewer also teaches with some of its calibration gaps.
_BLANK = jax.tree.structure(PackedSeries(0, dict.fromkeys(NAMES, 0), 0, 0))


def _tape(lesson: cases.Lesson, skills: skill.Skill, scored: HeldOutBatch) -> PackedSeries:
    inputs = features.make_inputs(scored.window, scored.estimates, skills, lesson.channels)
    targets = examples.targets_for(scored, inputs, lesson.bounds)
    # The cells of a long gap, or of a dense mask, are many and tell little each.
    share = np.sqrt(0.2 / max((targets.weight > 0).mean(), 0.05))
    share = share * np.clip(scored.window.distances.gap_length / 16, 1, 100) ** -0.35
    targets = targets._replace(
        weight=targets.weight * share, root_weight=targets.root_weight * share**0.5
    )
    *cells, position = examples.pack(inputs, targets, NAMES)
    end_to_end = jax.tree.map(
        lambda part: part.swapaxes(0, 1).reshape(-1, 1, part.shape[-1]), cells
    )
    return PackedSeries._make([*end_to_end, np.tile(position, scored.truth.shape[1])])


def to_tape(lesson: cases.Lesson) -> PackedSeries:
    tried = [lesson.scored, *lesson.teaching]
    names = list(dict.fromkeys(name for one in tried for name in one.estimates))
    skills = skill.fit(lesson.teaching, names, lesson.scored.truth.shape[1])
    skills = blending.fit(lesson.teaching, skills)
    parts = [lesson.scored]
    for one in lesson.testing[: 2 * (lesson.scored.truth.size < SMALL)]:
        rows = np.flatnonzero(one.weight.any(axis=(1, 2)))[: SMALL // 2 // one.truth[0].size + 1]
        if len(rows):
            parts.append(one.take(rows))
    return examples.concatenate([_tape(lesson, skills, one) for one in parts])


def cached(folder: Path, seed: int) -> PackedSeries | None:
    """The tape of a seed's lesson, if it gives one."""
    path = folder / f"{seed}.safetensors"
    if not path.exists():
        lesson = cases.make(seed)
        leaves = jax.tree.leaves(lesson and to_tape(lesson))
        with written_whole(path) as scratch:
            safetensors.numpy.save_file({str(at): one for at, one in enumerate(leaves)}, scratch)
    stored = safetensors.numpy.load_file(path)
    leaves = [stored[str(at)] for at in range(len(stored))]
    return jax.tree.unflatten(_BLANK, leaves) if leaves else None


def centres(rng: np.random.Generator, tapes: list[PackedSeries]) -> np.ndarray:
    """Scored steps of the joined tapes, drawn so that a large case does not drown the small."""
    found, first = [], 0
    for tape in tapes:
        scored = examples.scored_steps(tape)
        found.append(first + rng.choice(scored, int(len(tape.position) ** 0.75)))
        first += len(tape.position)
    return np.concatenate(found)


def sample(
    rng: np.random.Generator, tape: PackedSeries, centres: np.ndarray, count: int
) -> PackedSeries:
    starts = rng.choice(centres, count) - rng.integers(CROP // 6, 5 * CROP // 6, count)
    return examples.crops(tape, starts.clip(0, len(tape.position) - CROP), CROP)
