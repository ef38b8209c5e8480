import jax
import numpy as np
from pretraining import tapes, training

from tsjax.imputers.default.stacking import examples, loss, stacker


def test_the_shipped_stacker_fits_todays_features_and_beats_the_blend_on_unseen_cases(tmp_path):
    seeds = range(5000, 5008)  # Training used the seeds up to 1,100.
    made = [tape for seed in seeds if (tape := tapes.cached(tmp_path, seed))]
    again = [tape for seed in seeds if (tape := tapes.cached(tmp_path, seed))]
    jax.tree.map(np.testing.assert_array_equal, made, again)

    rng, tape = np.random.default_rng(0), examples.concatenate(made)
    batch = tapes.sample(rng, tape, tapes.centres(rng, made), 200)
    untrained, shipped = training.initial(rng, tape), stacker.pretrained(tapes.NAMES)
    assert jax.tree.map(np.shape, untrained) == jax.tree.map(np.shape, shipped)

    error = jax.jit(loss.validation_loss)
    assert error(shipped, batch) < 0.995 * error(untrained, batch)
