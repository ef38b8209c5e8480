"""The training of the stacker that ships with tsjax."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from pretraining import cases, dataset, training

from tsjax.imputers.default.stacking import examples, loss, stacker

SCRIPT = Path(__file__).parents[1] / "experiments" / "pretrain.py"


def test_the_shipped_stacker_fits_todays_features_and_beats_the_blend_on_unseen_cases(tmp_path):
    seeds = range(5000, 5008)  # Training used the seeds up to 1,100.
    parts = [part for seed in seeds if (part := dataset.load_or_make(tmp_path, seed))]
    rng, packed = np.random.default_rng(0), examples.concatenate(parts)
    batch = dataset.draw_crops(rng, packed, dataset.draw_anchors(rng, parts), 200)
    untrained = training.initial_params(rng, packed)
    shipped = stacker.pretrained(dataset.EXPERT_NAMES)
    assert jax.tree.map(np.shape, untrained) == jax.tree.map(np.shape, shipped)

    error = jax.jit(loss.validation_loss)
    assert error(shipped, batch) < 0.995 * error(untrained, batch)


def test_the_script_writes_trained_weights_and_keeps_its_cases(tmp_path, monkeypatch):
    out, cache = tmp_path / "stacker.safetensors", tmp_path / "cache"
    flags = [f"--out={out}", f"--cache={cache}", "--cases=1", "--steps=3"]
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # Compiling takes most of the time.
    done = subprocess.run([sys.executable, SCRIPT, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    weights, shipped = safetensors.numpy.load_file(out), stacker.pretrained(dataset.EXPERT_NAMES)
    assert jax.tree.map(np.shape, weights) == jax.tree.map(np.shape, shipped)
    assert all(np.isfinite(array).all() for array in weights.values())
    assert weights["block 0/bias"].any()  # It starts at 0.

    monkeypatch.delattr(cases, "make")
    assert dataset.load_or_make(cache, 0) is not None
