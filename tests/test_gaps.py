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


def test_peaks_hides_the_highest_observed_values():
    values = np.array([[1, 9, np.nan, 7, 2, 3, 0, 0, 0, 0]])
    assert np.flatnonzero(gaps.hidden_by(gaps.peaks, KEY, values, 0.2)).tolist() == [1, 3]
    assert jax.jit(gaps.peaks, static_argnums=1)(KEY, values.shape, 0.2, values).sum() == 2


def test_a_run_does_not_go_on_into_the_next_series():
    missing = np.array([[False, True, True], [True, False, False]])
    assert gaps.lengths(missing).tolist() == [[0, 2, 2], [1, 0, 0]]
