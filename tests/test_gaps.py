import jax
import numpy as np
import pytest

from tsjax import gaps

KEY = jax.random.key(0)


def run_counts(hidden):
    return (np.diff(np.asarray(hidden, int), prepend=0) == 1).sum(axis=-1)


@pytest.mark.parametrize("name", ["scattered", "block", "ends"])
def test_a_pattern_hides_its_share_of_each_series_and_traces(name):
    pattern = gaps.PATTERNS[name]
    hidden = pattern(KEY, (30, 50), 0.2)
    assert (hidden.sum(axis=-1) == 10).all()
    assert len(np.unique(hidden, axis=0)) > 1
    np.testing.assert_array_equal(jax.jit(pattern, static_argnums=1)(KEY, (30, 50), 0.2), hidden)
    assert (~pattern(KEY, (3, 50), 1.0)).any(axis=-1).all()


def test_the_patterns_have_their_shapes():
    assert (run_counts(gaps.scattered(KEY, (30, 50), 0.2)) > 3).all()
    assert (run_counts(gaps.block(KEY, (30, 50), 0.2)) == 1).all()
    ends = gaps.ends(KEY, (30, 50), 0.2)
    assert (ends[:, :10].all(axis=1) ^ ends[:, -10:].all(axis=1)).all()


def test_an_outage_takes_whole_channels_and_needs_several():
    hidden = gaps.outage(KEY, (8, 3, 10), 0.01)
    assert (hidden.all(axis=-1).sum(axis=-1) == 1).all() and hidden.sum() == 80
    with pytest.raises(ValueError, match="two or more channels"):
        gaps.outage(KEY, (8, 10), 0.2)
