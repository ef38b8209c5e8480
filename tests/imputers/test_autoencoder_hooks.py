"""A researcher's own loss, optimiser, network and representation."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tsjax
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, Representation, denoising
from tsjax.imputers.baselines import linear
from tsjax.metrics import mse
from tsjax.networks.autoencoders import ConvDAE
from tsjax.networks.calling import as_network
from tsjax.training import Training

RANDOM = np.random.default_rng(0)
WAVES = np.sin(np.arange(32) * RANDOM.uniform(0.4, 0.7, (32, 1)) + RANDOM.uniform(0, 6, (32, 1)))
GAPPY = np.where(np.arange(32) % 5 == 3, np.nan, WAVES)
HIDDEN = np.isnan(GAPPY)
KEY = jax.random.key(0)


def fit(*, epochs=3, optimizer="adam", rep="raw", **settings):
    training = Training(epochs=epochs, batch_size=16, optimizer=optimizer, weight_decay=0.1)
    return autoencoder.fit(WAVES, Autoencoder(rep=rep, size=32, training=training, **settings))


class Switched(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.Dropout(0.5, deterministic=not train)(nn.BatchNorm(not train)(x))


class SwitchedByField(nn.Module):
    training: bool = False

    def setup(self):
        self.normalise = nn.BatchNorm(not self.training)
        self.drop = nn.Dropout(0.5, deterministic=not self.training)

    def __call__(self, x):
        return self.drop(self.normalise(x))


@pytest.mark.parametrize(
    "network",
    [
        Switched(),
        SwitchedByField(),
        nn.Sequential((Switched(),)),
        nn.Sequential((nn.BatchNorm(), nn.Dropout(0.5))),
        nn.Sequential((nn.BatchNorm(False), nn.Dropout(0.5, deterministic=False))),
    ],
    ids=["argument", "field", "nested", "unset", "always on"],
)
def test_dropout_and_statistics_follow_the_mode(network):
    x = RANDOM.normal(5, size=(200, 1)).astype(np.float32)
    network = as_network(network)
    variables = network.initialize(KEY, x.shape)
    output, statistics, _ = network.apply_in_training(variables, x, KEY)
    assert 0.4 < np.mean(output == 0) < 0.6
    mean, _ = jax.tree.leaves(statistics)
    np.testing.assert_allclose(mean, 0.01 * x.mean(), rtol=1e-4)
    np.testing.assert_allclose(network.apply(variables, x), x, rtol=1e-4)


def test_only_batches_move_the_running_statistics_and_a_fill_is_repeatable():
    layers = nn.BatchNorm(momentum=0.5), nn.Conv(4, 3), nn.LayerNorm(), nn.Dropout(0.2), nn.Dense(1)
    model = fit(network=nn.Sequential(layers), interpolate=True, epochs=10)
    mean, variance = jax.tree.leaves(model.params.statistics)
    scaled = tsjax.rescale(WAVES)
    np.testing.assert_allclose([mean[0], variance[0]], [scaled.mean(), scaled.var()], atol=0.02)
    alone = autoencoder.impute(model, GAPPY[5])
    np.testing.assert_allclose(autoencoder.impute(model, GAPPY)[5], alone, atol=1e-5)


class Level(nn.Module):
    """Answers with one number, whose name the optimiser's state also uses."""

    @nn.compact
    def __call__(self, x):
        return 0 * x + self.param("scale", nn.initializers.zeros, ())


def pinball(restored, clean):
    return jnp.maximum(0.7 * (clean - restored), 0.3 * (restored - clean))


def test_an_own_loss_decides_what_is_learned():
    model = fit(network=Level(), loss=pinball, epochs=150, optimizer=optax.adam(0.05))
    level = model.params.weights["scale"]
    assert level == pytest.approx(np.quantile(tsjax.rescale(WAVES), 0.7), abs=0.04)
    assert len(model.cuts) == 3 and model.cuts[-1] == len(model.losses) - 1


def test_a_loss_may_give_one_number_and_ask_for_the_gaps():
    def hidden_share(restored, clean, hidden):
        return hidden.mean() + 0 * restored.sum()

    np.testing.assert_allclose(fit(network=Level(), loss=hidden_share, rate=0.25).losses, 0.25)


def differences(x, settings):
    return jnp.stack([x[:, :, None] - x[:, None, :], x[:, :, None] + x[:, None, :]], axis=-1)


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        (differences, (16, 16, 2)),
        (lambda x, s: jnp.moveaxis(differences(x, s), -1, 1), (16, 16, 2)),
        (lambda x, _: jnp.stack([x, x**2], axis=-1), (16, 2)),
        (lambda x, _: jnp.stack([x, x**2], axis=1), (16, 2)),
    ],
)
def test_channels_are_not_resized(draw, shape):
    images = autoencoder.draw(WAVES, WAVES, Autoencoder(rep=Representation(draw), size=16))
    assert images.shape[1:] == shape
    blocks = tsjax.paa(tsjax.rescale(WAVES), size=16)
    first = blocks[:, :, None] - blocks[:, None, :] if len(shape) == 3 else blocks
    np.testing.assert_allclose(images[..., 0], first, atol=1e-5)


def test_a_representation_with_two_channels_learns_to_beat_a_line():
    extras = {"interpolate": True, "residual": True, "mask": True, "network": "skips"}
    model = fit(rep=Representation(differences), epochs=40, **extras)
    ours = mse(autoencoder.impute(model, GAPPY), WAVES, where=HIDDEN)
    assert ours < 0.7 * mse(linear(GAPPY), WAVES, where=HIDDEN)


@pytest.mark.parametrize(("rep", "most"), [("mtf", 0.05), ("rp+gasf", 1e-3)])
def test_noise_which_no_line_can_guess_is_read_back_from_a_clean_image(rep, most):
    clean = RANDOM.uniform(size=(4, 128))
    gappy = np.where(np.arange(128) % 5 == 3, np.nan, clean)
    read = autoencoder.round_trip(clean, gappy, Autoencoder(rep=rep, size=128, dimension=1))
    assert mse(read, clean, where=np.isnan(gappy)) < most * clean.var()


def test_a_representation_with_no_way_back_is_refused():
    with pytest.raises(ValueError, match="no gradient and no inverse"):
        fit(rep=Representation(lambda x, _: tsjax.mtf(x)))


class Penalised(nn.Module):
    """Its output ignores its one weight, which a sown loss pulls towards 3."""

    @nn.compact
    def __call__(self, x):
        self.sow("losses", "pull", (self.param("free", nn.initializers.zeros, ()) - 3) ** 2)
        return x


def test_a_sown_loss_is_minimised_too():
    model = fit(network=Penalised(), epochs=60, optimizer=optax.adam(0.2))
    assert model.params.weights["free"] == pytest.approx(3, abs=0.05)


class WithVariance(nn.Module):
    """Answers with a value and the logarithm of a variance for each time, whatever it is shown."""

    @nn.compact
    def __call__(self, x):
        names = "mean", "log_variance"
        return [0 * x + self.param(name, nn.initializers.zeros, (1, 32, 1)) for name in names]


@pytest.mark.parametrize("head", [{"variance": True}, {"network": WithVariance()}])
def test_a_variance_head_gives_intervals_that_hold_and_are_wide_where_the_noise_is(head, tmp_path):
    random = np.random.default_rng(1)
    series = np.tile(np.linspace(0, 1, 32), (400, 1))
    series[:, 16:] += random.normal(0, 0.15, (400, 16))
    series[:, :16] += random.normal(0, 0.02, (400, 16))
    settings = Autoencoder(rep="raw", size=32, training=Training(epochs=60), **head)
    model = autoencoder.fit(series[:200], settings)
    tsjax.save(model, tmp_path / "model")
    model = tsjax.load(tmp_path / "model", **({} if "variance" in head else head))

    gappy = autoencoder.hide(KEY, series[200:], settings)
    hidden, (filled, lower, upper) = np.isnan(gappy), autoencoder.impute_interval(model, gappy)
    assert 0.85 < np.mean((lower <= series[200:]) & (series[200:] <= upper), where=hidden) < 0.95
    widths = np.mean(upper - lower, axis=0, where=hidden)
    assert widths[20:].mean() > 2 * widths[:12].mean()
    np.testing.assert_array_equal(
        [x[~hidden] for x in (filled, lower, upper)], [gappy[~hidden]] * 3
    )


def test_intervals_without_a_variance_head_are_refused():
    with pytest.raises(ValueError, match="variance=True"):
        autoencoder.impute_interval(fit(network=Level()), GAPPY)


@pytest.mark.parametrize(
    "options",
    [
        {"network": ConvDAE(widths=(16, 32, 64))},
        {"network": "conv", "depth": 3, "dtype": "bfloat16"},
    ],
)
def test_a_deeper_network_learns_in_any_dtype(options):
    model = fit(epochs=30, **options)
    assert model.params.weights["encode3"]["kernel"].shape[-1] == 64
    assert model.losses[-1] < 0.5 * model.losses[0]
    assert np.isfinite(autoencoder.impute(model, GAPPY)).all()


@pytest.mark.parametrize("scales", [8, 9])
def test_a_scalogram_is_an_image_whose_mask_follows_its_time_axis(scales):
    def scalogram(x, settings):
        return jnp.stack([x - jnp.roll(x, k + 1, axis=-1) for k in range(scales)], axis=1)

    rep = Representation(scalogram, axes=("scale", "time"))
    settings = Autoencoder(rep=rep, size=32, mask=True)
    assert autoencoder.draw(WAVES, WAVES, settings).shape == (32, 32, 32)
    mask = denoising.pixel_shares(HIDDEN[:1, None], settings)
    np.testing.assert_array_equal(mask[0, ..., 0], np.tile(HIDDEN[0], (32, 1)))
    undeclared = Autoencoder(rep=Representation(scalogram), size=32)
    assert autoencoder.draw(WAVES, WAVES, undeclared).shape == (32, 32, scales)


def test_validation_records_a_loss_and_changes_no_weight():
    settings = Autoencoder(rep="raw", training=Training(epochs=20))
    plain, epochs = autoencoder.fit(WAVES[:24], settings), []
    model = autoencoder.fit(WAVES[:24], settings, validation=WAVES[24:], watch=epochs.append)
    jax.tree.map(np.testing.assert_array_equal, model.params, plain.params)
    assert [epoch.validation_loss for epoch in epochs] == list(model.validation_losses)
    assert model.validation_losses[-1] < model.validation_losses[0]
    shorter = autoencoder.fit(WAVES[:24], Autoencoder(rep="raw", training=Training(epochs=5)))
    jax.tree.map(np.testing.assert_array_equal, epochs[4].params, shorter.params)


@pytest.mark.parametrize("fused", [False, True])
def test_a_stopped_run_goes_on_from_its_checkpoint_as_if_it_had_not_stopped(fused, tmp_path):
    def stop_at_the_fourth(epoch):
        if epoch.number == 3:
            raise KeyboardInterrupt

    network = nn.Sequential((nn.BatchNorm(), nn.Dropout(0.1), nn.Dense(1)))
    training = Training(epochs=8, batch_size=8, fused=fused)
    settings, path = Autoencoder(rep="raw", network=network, training=training), tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        autoencoder.fit(WAVES, settings, checkpoint=path, watch=stop_at_the_fourth)
    epochs = []
    resumed = autoencoder.fit(WAVES, settings, checkpoint=path, watch=epochs.append)
    assert [epoch.number for epoch in epochs] == [3, 4, 5, 6, 7]
    jax.tree.map(np.testing.assert_array_equal, resumed, autoencoder.fit(WAVES, settings))


def test_a_checkpoint_goes_on_for_more_epochs_but_not_with_other_data_or_code(tmp_path):
    def above(key, shape, rate, values):
        return values > 0.8

    def resume(series=WAVES, power=2, step=0.1, epochs=2, checkpoint=tmp_path / "state"):
        def loss(restored, clean):
            return abs(restored - clean) ** power

        training = Training(epochs=epochs, optimizer=optax.sgd(step))
        options = {"network": Level(), "loss": loss, "pattern": above, "training": training}
        return autoencoder.fit(series, Autoencoder(rep="raw", **options), checkpoint=checkpoint)

    resume()
    np.testing.assert_array_equal(resume(epochs=4).losses, resume(epochs=4, checkpoint=None).losses)
    for change in ({"series": WAVES**3}, {"power": 3}, {"step": 0.2}):
        with pytest.raises(ValueError, match="checkpoint of other settings, data, seeds or code"):
            resume(epochs=4, **change)
    with pytest.raises(ValueError, match="already at epoch 4"):
        resume(epochs=3)
