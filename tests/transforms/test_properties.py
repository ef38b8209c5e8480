"""What holds for every transform, on seeded random series."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tsjax

pytestmark = pytest.mark.filterwarnings("ignore:Equal distances recur")  # In the constant series.
EMBEDDING = {"dimension": 2, "delay": 3}
rp = partial(tsjax.recurrence_plot, **EMBEDDING)


def with_channels(plot, **options):
    return lambda x: plot(jnp.stack([x, x[..., ::-1]], axis=-2), **EMBEDDING, **options)


SMOOTH = {
    "rp": rp,
    "rp, reduced": partial(rp, size=5, norm="manhattan"),
    "rp, enlarged": partial(rp, size=30, norm="maximum"),
    "rp, soft": partial(rp, threshold=[0.2, 0.5], by="rate", softness=0.3),
    "cross": lambda x: tsjax.cross_recurrence_plot(x, x[..., 5:] / 2, size=6, **EMBEDDING),
    "joint": with_channels(tsjax.joint_recurrence_plot, threshold=0.5, by="share", softness=0.3),
    "multichannel": with_channels(tsjax.multichannel_recurrence_plot),
    "gasf": tsjax.gasf,
    "gasf, reduced": partial(tsjax.gasf, size=7),
    "gadf, shared": partial(tsjax.gadf, size=7, reduce="image", scale=tsjax.Scale(-2, 2)),
    "paa": partial(tsjax.paa, size=7, overlapping=True),
    "rescale": tsjax.rescale,
    "resize": lambda x: tsjax.restore_length(tsjax.resize_series(x, size=40), length=50),
    "resize_image": lambda x: tsjax.resize_image(tsjax.delay_embed(x, delay=2), size=4),
}
STEPPED = {
    "rp, hard": partial(rp, threshold=0.3, by="rate"),
    "mtf": partial(tsjax.mtf, size=9),
    "quantification": lambda x: jnp.stack(
        tsjax.quantify_recurrence(x, threshold=1, **EMBEDDING), -1
    ),
    "mutual information": partial(tsjax.mutual_information, bins=3),
    "false neighbours": partial(tsjax.false_neighbours, delay=2, max_dimension=2),
}
seeds = st.integers(0, 2**16)


def batch(seed):
    """A plain series, one with gaps, a constant, and one that is all gaps."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(4, 24)).astype(np.float32)
    x[1, random.choice(24, 3)], x[2], x[3] = np.nan, 7.1, np.nan
    return x


@pytest.mark.parametrize("name", SMOOTH | STEPPED)
def test_jit_equals_eager_and_vmap_equals_a_loop(name):
    function = (SMOOTH | STEPPED)[name]
    traced = jax.jit(lambda x: (function(x), jax.vmap(function)(x)))

    @given(seeds)
    def check(seed):
        x = batch(seed)
        loop = np.stack([function(series) for series in x])
        assert np.isfinite(loop[[0, 2]]).all() and np.isnan(loop[3]).all()
        for other in (*traced(x), function(x), function(x.reshape(2, 2, 24)).reshape(loop.shape)):
            assert_allclose(other, loop, atol=1e-5, rtol=1e-5)

    check()


@pytest.mark.parametrize("name", SMOOTH)
def test_gradients_are_finite(name):
    gradient = jax.jit(jax.grad(lambda x: (jnp.nan_to_num(SMOOTH[name](x)) ** 2).sum()))
    for seed in range(5):
        x = batch(seed)
        slopes = np.asarray(gradient(x))
        assert np.isfinite(slopes).all() and slopes[0].any() and slopes[1].any()
        assert not slopes[np.isnan(x)].any()


@pytest.mark.parametrize("name", ["rp", "rp, reduced", "gasf"])
def test_gradients_equal_differences(name):
    x, step = batch(0)[0].astype(float), np.random.default_rng(1).normal(size=24)
    slope = jax.jit(jax.grad(lambda x: SMOOTH[name](x).sum()))(x) @ step
    ahead, behind = (SMOOTH[name](x + h * step).sum(dtype=float) for h in (1e-3, -1e-3))
    assert slope == pytest.approx((ahead - behind) / 2e-3, rel=0.01)


@given(seeds)
def test_symmetry(seed):
    x = batch(seed)
    for name in ("rp", "rp, reduced", "rp, soft", "joint", "multichannel", "gasf"):
        image = np.asarray(SMOOTH[name](x))
        assert_allclose(image, image.mT, atol=1e-6)
    assert_allclose(tsjax.gadf(x), -tsjax.gadf(x).mT, atol=1e-6)


@given(seeds)
def test_a_gap_reaches_only_the_pixels_that_depend_on_it(seed):
    x = batch(seed)[1]
    gap = np.isnan(x)
    lost, scale = gap[:-3] | gap[3:], tsjax.Scale(-9, 9)
    for image in (tsjax.gasf(x), tsjax.gadf(x), tsjax.mtf(x)):
        assert_array_equal(np.isnan(image), gap[:, None] | gap)
    for plot in (rp(x), rp(x, norm="maximum"), rp(x, threshold=0.3, by="rate")):
        assert_array_equal(np.isnan(plot), lost[:, None] | lost)
    for image in (rp, partial(tsjax.gasf, scale=scale)):
        known = ~np.isnan(image(x))
        assert_allclose(image(x)[known], image(np.nan_to_num(x))[known], atol=1e-6)


@pytest.mark.parametrize("length", [24, 400])
def test_reducing_averages_the_observed_pixels(length):
    random = np.random.default_rng(0)
    x = np.where(random.random(length) < 0.1, np.nan, random.normal(size=length))
    for full, reduced in [
        (rp(x), rp(x, size=3)),
        (tsjax.gasf(x), tsjax.gasf(x, size=3, reduce="image")),
        (tsjax.mtf(x), tsjax.mtf(x, size=3)),
    ]:
        cuts = np.linspace(0, len(full), 4).astype(int)[1:-1]
        right = [[np.nanmean(b) for b in np.split(rows, cuts, 1)] for rows in np.split(full, cuts)]
        assert_allclose(reduced, right, atol=1e-5)
        assert_allclose(tsjax.resize_image(full, size=3), right, atol=1e-5)


@pytest.mark.parametrize("offset, unit", [(1e9, 1), (0, 1e-30), (0, 1e30)])
def test_offsets_and_units_cost_no_digits(offset, unit):
    x = batch(0)[0].astype(float)
    moved = offset + unit * x
    assert_allclose(rp(moved) / unit, rp(x), atol=1e-5)
    for image in (tsjax.gasf, tsjax.mtf):
        assert_allclose(image(moved, size=8), image(x, size=8), atol=1e-5)
