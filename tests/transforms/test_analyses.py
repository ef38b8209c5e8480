"""Quantification and the choice of an embedding, on series whose answers are known."""

import itertools

import numpy as np
import pytest
from scipy.integrate import odeint

import tsjax


def test_quantification_by_hand():
    # Recurrences form a 3 x 3 block and a lone pixel, which is the only one in its column.
    found = tsjax.quantify_recurrence([0, 0, 0, 5], dimension=1, threshold=1)
    assert found == pytest.approx((10 / 16, 4 / 6, 9 / 10, 2, 2, 3, 0))


def test_a_gap_ends_a_line_and_is_left_out_of_the_rate():
    found = tsjax.quantify_recurrence([0, 0, np.nan, 0, 0], dimension=1, threshold=1)
    assert (found.recurrence_rate, found.longest_line, found.trapping_time) == (1, 2, 2)


def test_a_theiler_window_is_left_out_of_every_measure_and_of_the_rate():
    x = np.random.default_rng(0).normal(size=60).cumsum()
    x[20] = np.nan
    found = tsjax.quantify_recurrence(x, dimension=1, threshold=0.2, by="rate", theiler=4)
    distance = abs(x[:, None] - x)
    distance[abs(np.arange(60)[:, None] - np.arange(60)) < 4] = np.nan
    plot = distance < np.nanquantile(distance, 0.2)

    def in_lines(rows):
        runs = [len(list(run)) for row in rows for on, run in itertools.groupby(row) if on]
        return sum(run for run in runs if run > 1) / sum(runs)

    diagonals = [plot.diagonal(k) for k in range(-59, 60)]
    right = plot.sum() / np.isfinite(distance).sum(), in_lines(diagonals), in_lines(plot)
    assert found[:3] == pytest.approx(right)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_lorenz_attractor_needs_three_dimensions(gaps):
    def flow(point, _):
        x, y, z = point
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    x = odeint(flow, (1, 1, 20), np.arange(0, 90, 0.01))[1000:, 0]
    x[np.random.default_rng(0).random(len(x)) < gaps] = np.nan
    delay = tsjax.choose_delay(x)
    assert 10 <= delay <= 25  # A turn around one wing takes about 75 steps.
    shares = tsjax.false_neighbours(x, delay=delay, window=10)
    assert shares[0] > 0.9 and shares[1] > 0.02 > shares[2]
    assert tsjax.choose_dimension(x, delay=delay) == 3


@pytest.mark.parametrize("noise", [0, 0.05, 0.3])
def test_the_delay_of_a_sine_is_a_quarter_of_its_period(noise):
    periods = np.array([12.3, 40.1, 100.7])
    x = np.sin(2 * np.pi * np.arange(2000) / periods[:, None])
    x += np.random.default_rng(0).normal(scale=noise, size=x.shape)
    assert tsjax.choose_delay(x) == pytest.approx(periods / 4, rel=0.12)


def test_the_henon_map_needs_two_dimensions_and_noise_never_unfolds():
    x = [0.1, 0.1]
    for _ in range(900):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    assert tsjax.choose_dimension(x, delay=1) == 2
    noise = np.random.default_rng(0).normal(size=902)
    assert tsjax.false_neighbours(noise, delay=1).min() > 0.1
