import numpy as np
import pytest

from tsjax import plots

RUNS = [(np.array([3.0, 2.0, 1.0]), [1]), (np.array([4.0, 2.0]), [])]


def test_validation_losses_are_dashed_in_the_colour_of_their_run():
    validation = [np.array([5.0, 4.0, 3.0]), np.array([6.0, 0.0])]
    (chart,) = plots.losses(RUNS, title="", validation=validation).axes
    solid, dashed = ([x for x in chart.lines if x.get_linestyle() == s] for s in ("-", "--"))
    assert [list(line.get_ydata()) for line in dashed] == [[5, 4, 3], [6, 0]]
    assert [line.get_color() for line in dashed] == [line.get_color() for line in solid]
    assert chart.get_yscale() == "linear"  # A log scale would hide the 0.


@pytest.mark.parametrize("validation", [None, [np.array([]), np.array([])]])
def test_without_validation_only_training_losses_are_drawn(validation):
    (chart,) = plots.losses(RUNS, title="", validation=validation).axes
    assert (chart.get_ylabel(), chart.get_yscale()) == ("training loss", "log")
    assert chart.lines[-1].get_xydata().tolist() == [[2, 2]]  # The rate fell in the second epoch.


@pytest.mark.parametrize(("shape", "drawn"), [((8, 8), 3), ((8, 8, 2), 6), ((8, 1), 0), ((8,), 0)])
def test_a_restoration_draws_each_channel_of_a_square_image(shape, drawn):
    figure = plots.restoration([np.arange(8.0)] * 3, [np.ones(shape)] * 3, title="")
    assert sum(len(axes.images) for axes in figure.axes) == drawn
