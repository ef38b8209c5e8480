"""Model files that release 0.2.0 wrote from generated series, and the results that it gave."""

from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.imputers import autoencoder

FIXTURES = Path(__file__).parent / "fixtures"
THEN = dict(np.load(FIXTURES / "results_v2.npz"))


@pytest.fixture(params=["as released", "saved again"])
def load(request, tmp_path):
    def opened(name, **own):
        model = tsjax.load(FIXTURES / f"{name}_v2.safetensors", **own)
        if request.param == "as released":
            return model
        tsjax.save(model, tmp_path / "again")
        return tsjax.load(tmp_path / "again", **own)

    return opened


def test_a_collection_model(load):
    filled = tsjax.impute(load("collection"), THEN["gappy"])
    np.testing.assert_allclose(filled, THEN["collection"], atol=1e-3)


def test_a_collection_model_with_attention_across_channels(load):
    filled = tsjax.impute(load("tuned"), THEN["two_channels"])
    np.testing.assert_allclose(filled, THEN["tuned"], atol=1e-4)


def test_a_table_model(load):
    days = pd.date_range("2024-01-01", periods=84, name="day")[70:]
    rows = pd.DataFrame(THEN["later_rows"], days, columns=["load", "visits"])
    np.testing.assert_allclose(tsjax.fill(rows, model=load("table")), THEN["table"], atol=1e-2)


def test_a_classifier(load):
    chances = tsjax.classify(load("classifier"), THEN["gappy"][:, :12])
    np.testing.assert_allclose(chances, THEN["classifier"], atol=1e-2)


@pytest.mark.parametrize("name", ["paper", "dense", "improved", "own"])
def test_an_autoencoder(load, name):
    own = {"network": nn.Sequential((nn.BatchNorm(), nn.Conv(1, 3)))} if name == "own" else {}
    filled = autoencoder.impute(load(f"autoencoder_{name}", **own), THEN["gappy"])
    np.testing.assert_allclose(filled, THEN[f"autoencoder_{name}"], atol=1e-3)


def test_an_autoencoder_whose_own_image_has_a_side_that_is_not_time(load):
    def lags(x, settings):  # Today its 9 rows would be taken for channels.
        return jnp.stack([x - jnp.roll(x, k + 1, axis=-1) for k in range(9)], axis=1)

    own = {"rep": autoencoder.Representation(lags), "network": nn.Conv(1, (3, 3))}
    filled = autoencoder.impute(load("autoencoder_scalogram", **own), THEN["gappy"])
    np.testing.assert_allclose(filled, THEN["autoencoder_scalogram"], atol=1e-3)
