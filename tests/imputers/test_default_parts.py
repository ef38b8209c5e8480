import functools

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsjax.imputers.default import copies, covariance, cuts, layout, linear, recurrence, totals
from tsjax.imputers.default.tape import Tape, sweep

LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=5)


def random_tape(lengths, rate=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return Tape.join(
        [np.where(rng.random((2, n)) < rate, np.nan, rng.normal(size=(2, n))) for n in lengths]
    )


@given(LENGTHS, st.integers(2, 20))
def test_sweeping_the_identity_gives_the_tape_back(lengths, window):
    tape = random_tape(lengths)

    def identity(steps, inside):
        return tape.values[:, steps].swapaxes(0, 1)[:, None], 1.0

    swept = sweep(tape, window, np.ones(sum(lengths), bool), identity, fields=1)
    np.testing.assert_allclose(swept[0], tape.values, rtol=1e-5)


@given(LENGTHS)
def test_the_line_equals_pandas_and_never_crosses_between_series(lengths):
    tape = random_tape(lengths, rate=0.5)
    for one, filled in zip(
        tape.split(tape.values), tape.split(linear.filled(tape).values), strict=True
    ):
        expected = pd.DataFrame(one.T).interpolate(limit_direction="both").fillna(0)
        np.testing.assert_allclose(filled.T, expected, atol=1e-5)


@jax.enable_x64(True)
def test_conditioning_equals_the_textbook_formula():
    rng = np.random.default_rng(0)
    full = np.cov(rng.normal(size=(12, 30)))
    window, hidden = rng.normal(size=12), np.isin(np.arange(12), [0, 4, 5, 9])
    gain = np.linalg.solve(full[~hidden][:, ~hidden], full[~hidden][:, hidden]).T
    posterior = full[hidden][:, hidden] - gain @ full[~hidden][:, hidden]
    kernel = functools.partial(
        covariance.condition,
        jax.numpy.linalg.inv(full),
        np.where(hidden, np.nan, window),
        most_hidden=6,
    )
    mean, variance, draws = np.asarray(jax.jit(jax.vmap(kernel))(np.eye(12)))[..., hidden].swapaxes(
        0, 1
    )
    np.testing.assert_allclose(mean[0], gain @ window[~hidden])
    np.testing.assert_allclose(variance[0], np.diag(posterior))
    np.testing.assert_allclose(draws.T @ draws, posterior, atol=1e-12)


@jax.enable_x64(True)
def test_whitening_recovers_an_autoregression():
    gram = 0.8 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
    filters = np.asarray(covariance.whitening(gram[None, :, None]))[0]
    np.testing.assert_allclose(filters[-1, -3:] * 0.6, [0, -0.8, 1], atol=1e-5)
    np.testing.assert_allclose(filters @ gram @ filters.T, np.eye(20), atol=1e-5)


def test_the_recurrence_kernels_find_a_twin_unless_it_is_banned():
    bank = np.random.default_rng(0).normal(size=(300, 20)).astype(np.float32)
    observed = np.arange(20) % 4 > 0
    window, trust, matching = bank[7] * observed, observed + 1e-6, recurrence.WHOLE_SERIES
    found = np.asarray(recurrence.nearest(bank, window, trust, np.zeros(300, bool), matching))
    assert (found[:, 0] == 7).all()
    assert 7 not in np.asarray(
        recurrence.nearest(bank, window, trust, np.arange(300) == 7, matching)
    )

    def fill(window):
        return recurrence.condition(
            bank[found.ravel()], np.eye(20), window, observed, trust, matching
        )[0]

    np.testing.assert_allclose(jax.jit(fill)(window), bank[7], atol=1e-2)
    assert np.isfinite(jax.jit(jax.grad(lambda x: fill(x).sum()))(window + 0.1)).all()


def test_a_known_sum_gives_a_lone_hidden_cell_away():
    mean, hidden = np.array([1.0, 2, 0, 4]), np.array([False, False, True, False])
    filled = jax.jit(totals.impose)(np.array([10, np.nan]), mean, np.full(4, 3.0), hidden)[0]
    np.testing.assert_allclose(filled, [1, 2, 3, 4], atol=0.1)


def test_copies_of_training_series_are_traced_and_others_are_not():
    training = random_tape([50, 60, 70])
    copy = training.values[:, 60:100].copy()
    copy[:, ::3] = np.nan
    origins = copies.origins(training, Tape.join([random_tape([30], seed=1).values, copy]))
    assert (origins[:30] < -1000).all()
    np.testing.assert_array_equal(origins[30:], np.arange(60, 100))


@pytest.mark.parametrize("hop", [1, 5])
def test_sliding_windows_are_rejoined(hop):
    whole = random_tape([60]).values
    windows = [whole[:, start : start + 20] for start in range(0, 41, hop)]
    np.testing.assert_array_equal(copies.rejoined(windows), whole)
    assert copies.rejoined(windows[::-1]) is None


def test_periods_are_found_under_a_trend_and_not_in_noise():
    time, noise = np.arange(3000), np.random.default_rng(0).normal(size=3000)
    cycles = 3 * np.sin(2 * np.pi * time / 24) + 2 * np.sin(2 * np.pi * time / 168)
    assert layout.periods(Tape.join([(cycles + time / 50 + noise)[None]])) == (24, 168)
    assert layout.periods(Tape.join([noise.cumsum()[None]])) == ()


def test_related_channels_share_a_group():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 500))[[0, 1, 0, 1]] + 0.3 * rng.normal(size=(4, 500))
    groups = layout.groups(layout.relatedness(Tape.join([values])), layout.MOST_CELLS // 2)
    assert sorted(group.tolist() for group in groups) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("like_real_gaps", [False, True])
def test_cuts_hide_their_truth_and_leave_real_gaps_out_of_it(like_real_gaps):
    tape = random_tape([300, 200], rate=0.1)
    pieces = cuts.cut(
        np.random.default_rng(0), tape, cells=5000, longest=100, like_real_gaps=like_real_gaps
    )
    cut = ~np.isnan(pieces.truth)
    assert cut.mean() > 0.05 and np.isnan(pieces.tape.values[cut]).all()
    np.testing.assert_array_equal(
        np.fmax(pieces.truth, pieces.tape.values), tape.values[:, pieces.origins]
    )
