"""Every option that a peer also has gives the peer's result."""

import jax
import numpy as np
import pytest
from benchmarks import references
from benchmarks import transforms as benchmarks
from numpy.testing import assert_allclose, assert_array_equal

import tsjax


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("dimension, delay", [(1, 1), (3, 10), (4, 2)])
@pytest.mark.parametrize(
    "ours, theirs",
    [
        ({}, {}),
        ({"threshold": 0.77}, {"threshold": 0.77}),
        ({"threshold": 0.23, "by": "rate"}, {"threshold": "point", "percentage": 23}),
        ({"threshold": 0.3, "by": "share"}, {"threshold": "distance", "percentage": 30}),
    ],
)
def test_recurrence_plot(pyts, series, dimension, delay, ours, theirs):
    peer = pyts.image.RecurrencePlot(dimension, delay, **theirs)
    plot = tsjax.recurrence_plot(series, dimension=dimension, delay=delay, **ours)
    assert_close(plot, peer.transform(series))


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ({}, {}),
        ({"threshold": 0.4, "by": "rate"}, {"threshold": "point", "percentage": 40}),
        ({"threshold": [1.5, None]}, {"threshold": [1.5, None]}),
        (
            {"threshold": [0.4, 0.6], "by": ["rate", "share"]},
            {"threshold": ["point", "distance"], "percentage": [40, 60]},
        ),
    ],
)
def test_joint_recurrence_plot(pyts, series, ours, theirs):
    peer = pyts.multivariate.image.JointRecurrencePlot(3, 10, **theirs).transform(series[None])
    assert peer.any()
    assert_allclose(tsjax.joint_recurrence_plot(series[None], **ours), peer, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("size, overlapping", [(61, False), (22, False), (22, True), (7, True)])
@pytest.mark.parametrize("span", [(-1, 1), (0, 1), (-0.5, 0.8)])
def test_gramian_fields(pyts, series, size, overlapping, span):
    for field, method in [(tsjax.gasf, "s"), (tsjax.gadf, "d")]:
        peer = pyts.image.GramianAngularField(size, span, method, overlapping)
        assert_close(
            field(series, size=size, span=span, overlapping=overlapping), peer.transform(series)
        )


def test_unscaled_gramian_field(pyts, series):
    x = np.tanh(series)
    peer = pyts.image.GramianAngularField(30, sample_range=None)
    assert_close(tsjax.gasf(x, size=30, scale=tsjax.Scale(-1, 1)), peer.transform(x))


@pytest.mark.filterwarnings("ignore:Some quantiles are equal")
@pytest.mark.parametrize("size, overlapping", [(61, False), (22, False), (22, True)])
@pytest.mark.parametrize("strategy", ["quantile", "uniform", "normal"])
def test_markov_field(pyts, series, size, overlapping, strategy):
    for x, bins in [(series, 7), (series.round(), 8)]:  # Rounding makes ties.
        peer = pyts.image.MarkovTransitionField(size, bins, strategy, overlapping)
        field = tsjax.mtf(x, bins=bins, size=size, strategy=strategy, overlapping=overlapping)
        assert_close(field, peer.transform(x))


@pytest.mark.parametrize("overlapping", [False, True])
def test_paa_and_scaling(pyts, series, overlapping):
    x = series[:, :30]  # 30 to 22 is where rounding moves one of pyts's bounds.
    peer = pyts.approximation.PiecewiseAggregateApproximation(None, 22, overlapping)
    assert_close(tsjax.paa(x, size=22, overlapping=overlapping), peer.transform(x))
    assert_close(tsjax.rescale(x), pyts.preprocessing.MinMaxScaler().transform(x))


@pytest.mark.parametrize(
    "norm, metric", [("euclidean",) * 2, ("manhattan", "cityblock"), ("maximum", "chebyshev")]
)
def test_norms_cross_and_multichannel_plots(series, norm, metric):
    x, y = series[0], series[1, :50]
    assert_close(
        tsjax.cross_recurrence_plot(x, y, norm=norm), references.distances(x, y, metric=metric)
    )
    right = references.distances(series, series, metric=metric)
    assert_close(tsjax.multichannel_recurrence_plot(series, norm=norm), right)


@pytest.mark.parametrize("shape", [(70, 90), (2, 700)])
def test_plots_drawn_in_groups_and_tiles(shape):
    x = np.random.default_rng(1).normal(size=shape)
    right = np.array([references.distances(series, series) for series in x])
    assert_close(tsjax.recurrence_plot(x), right)
    for size in (3, 32):
        assert_close(tsjax.recurrence_plot(x, size=size), references.block_means(right, size))
    for by, level in [
        ("share", 0.1 * right.max(axis=(1, 2))),
        ("rate", np.quantile(right, 0.1, axis=(1, 2))),
    ]:
        clear = abs(right - level[:, None, None]) > 1e-5
        expected = (right < level[:, None, None])[clear]

        def plot(x, by=by):
            return tsjax.recurrence_plot(x, threshold=0.1, by=by)

        assert_array_equal(plot(x)[clear], expected)
        assert_array_equal(plot(x[0]), plot(x)[0])
        assert_array_equal(np.asarray(jax.jit(plot)(x))[clear], expected)


@pytest.mark.parametrize("norm, shortest", [("euclidean", 2), ("manhattan", 3), ("maximum", 2)])
def test_quantification(series, norm, shortest):
    pytest.importorskip("pyunicorn", reason="needs pyunicorn")
    lines = {"shortest_diagonal": shortest, "shortest_vertical": shortest}
    found = tsjax.quantify_recurrence(series, threshold=[0.01, 1.3, 99], norm=norm, **lines)
    peer = {"metric": norm.replace("maximum", "supremum"), "shortest": shortest}
    right = [
        [references.quantification(x, threshold=e, **peer) for e in (0.01, 1.3, 99)] for x in series
    ]
    assert_allclose(np.stack(found, axis=-1), right, rtol=1e-5, atol=1e-6)


def test_mutual_information(series):
    pytest.importorskip("sklearn", reason="needs scikit-learn")
    right = [references.mutual_information(x, 9) for x in series]
    assert_close(tsjax.mutual_information(series, max_delay=9, smoothing=0), right)


def test_false_neighbours(series):
    # A tie between two neighbours may go either way.
    series = series + np.random.default_rng(0).normal(scale=1e-3, size=series.shape)
    right = [references.false_neighbours(x, 3) for x in series]
    assert_close(tsjax.false_neighbours(series, delay=3), right)


def test_each_peer_in_the_benchmarks_does_the_same_job(pyts):
    cases = [*benchmarks.cases(quick=True), *benchmarks.other_cases(quick=True)]
    for case in cases:
        ours = case.ours()
        for peer in case.peers.values():
            right = np.transpose(peer()) if isinstance(ours, tuple) else peer()
            assert_allclose(ours, right, atol=1e-4, err_msg=case.name)
    assert sum(map(len, (case.peers for case in cases))) >= len(cases) - 1  # pyunicorn is optional.
