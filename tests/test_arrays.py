"""The array shim gives NumPy's arrays and JAX's the same results."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pytest

from tsjax import _arrays

VALUES = np.random.default_rng(0).normal(size=(6, 400)).astype(np.float32)


@pytest.fixture(params=["on the host", "traced"])
def call(request):
    """Calls a function with NumPy's arrays as they are, or under jit."""

    def run(function, *arrays):
        return (function if request.param == "on the host" else jax.jit(function))(*arrays)

    return run


@pytest.mark.parametrize("rows", [1, 6], ids=["small", "with spare rows"])
def test_the_fourier_transforms_equal_numpys(call, rows):
    fourier = call(_arrays.rfft, VALUES[:rows])
    np.testing.assert_allclose(fourier, np.fft.rfft(VALUES[:rows]), atol=1e-3)
    restored = call(lambda x: _arrays.irfft(x, 400), np.asarray(fourier))
    np.testing.assert_allclose(restored, VALUES[:rows], atol=1e-5)


def test_argsmallest_finds_the_smallest(call):
    found = call(lambda x: _arrays.argsmallest(x, 3), VALUES)
    np.testing.assert_array_equal(np.sort(found), np.sort(VALUES.argsort()[:, :3]))


def test_a_system_that_cannot_be_solved_gives_zeros_and_spoils_no_other(call):
    matrices = np.array([[[2, 1], [1, 2]], [[0, 0], [0, 0]]], np.float32)
    solved = call(_arrays.solve_positive_definite, matrices, np.array([[4, 5], [1, 1]], np.float32))
    np.testing.assert_allclose(solved, [[1, 2], [0, 0]], atol=1e-6)


def test_where_needed_changes_only_the_needed_rows(call):
    needed = np.array([True, False, True, True, False, True])
    found = call(lambda x, mask: _arrays.where_needed(abs, 3, mask, -x, x), VALUES, needed)
    np.testing.assert_array_equal(found, np.where(needed[:, None], abs(VALUES), -VALUES))


def test_iteration_stops_for_each_row_by_itself_or_at_the_limit(call):
    class State(NamedTuple):
        count: Any
        active: Any

    def count_to(goal):
        def step(state):
            count = state.count + state.active
            return State(count, count < goal)

        return _arrays.iterate_while_active(step, State(0 * goal, goal > 0), max_steps=4).count

    np.testing.assert_array_equal(call(count_to, np.array([0, 2, 9], np.int32)), [0, 2, 4])
