import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax
import pandas as pd
import pytest
import safetensors
import safetensors.numpy

import tsjax
from tsjax import storage
from tsjax.imputers import autoencoder
from tsjax.training import Training

FIXTURES = Path(__file__).parent / "fixtures"
SERIES = np.random.default_rng(0).normal(size=(8, 12))
GAPPY = np.where(SERIES > 1, np.nan, SERIES)


@pytest.fixture(scope="module")
def model():
    return tsjax.fit(np.random.default_rng(0).normal(size=(8, 10)))


@pytest.fixture
def path(model, tmp_path):
    tsjax.save(model, tmp_path / "model")
    return tmp_path / "model"


def test_a_model_comes_back_whole_and_saves_to_the_same_bytes(model, path):
    loaded, saved = tsjax.load(path), path.read_bytes()
    jax.tree.map(np.testing.assert_array_equal, loaded, model)
    tsjax.save(loaded, path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b[:-9],
        lambda b: b"",
        lambda b: b"time,a\n1,2\n",
        lambda b: b[:-1] + bytes([b[-1] ^ 1]),
    ],
    ids=["truncated", "empty", "text", "one bit"],
)
def test_a_damaged_file_is_refused(path, spoil):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        tsjax.load(path)


@pytest.mark.parametrize(
    "metadata, message",
    [(None, "not a tsjax model"), ({"tsjax": json.dumps({"version": 99})}, "Upgrade tsjax")],
)
def test_a_foreign_or_newer_file_is_refused(path, metadata, message):
    safetensors.numpy.save_file({"weight": np.ones(3)}, path, metadata)
    with pytest.raises(ValueError, match=message):
        tsjax.load(path)


def test_swapped_arguments_and_a_missing_file_are_named(model, tmp_path):
    with pytest.raises(ValueError, match=r"save\(model, path\)"):
        tsjax.save("model", model)
    with pytest.raises(FileNotFoundError, match="no model file"):
        tsjax.load(tmp_path / "none")


def test_an_autoencoder_comes_back_whole(tmp_path):
    settings = autoencoder.Autoencoder(
        rep="raw", training=Training(epochs=np.int64(30), patience=1)
    )
    trained = autoencoder.fit(SERIES, settings)
    tsjax.save(trained, tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model")
    assert loaded.cuts
    jax.tree.map(np.testing.assert_array_equal, loaded, trained)


def test_own_code_is_passed_again_or_asked_for(tmp_path):
    path, network = tmp_path / "model", nn.Sequential((nn.BatchNorm(), nn.Dense(1)))
    own = {"network": network, "loss": optax.log_cosh, "training": Training(epochs=2)}
    trained = autoencoder.fit(SERIES, autoencoder.Autoencoder(rep="raw", size=12, **own))
    tsjax.save(trained, path)
    loaded = tsjax.load(path, network=network)
    np.testing.assert_array_equal(*(autoencoder.impute(m, GAPPY) for m in (loaded, trained)))
    saved = path.read_bytes()
    tsjax.save(loaded, path)
    assert path.read_bytes() == saved
    for given, message in [
        ({}, r"own network, Sequential.*load\(path, network="),
        ({"network": nn.Dense(1)}, "does not fit the stored weights"),
        ({"network": network, "rep": "gasf"}, "no rep of your own"),
    ]:
        with pytest.raises(ValueError, match=message):
            tsjax.load(path, **given)
    with pytest.raises(ValueError, match=r"own loss, log_cosh"):
        autoencoder.fit(SERIES, loaded.settings)


def test_a_collection_model_of_version_1_opens_and_fills(tmp_path):
    """It was fitted to 18 series of this kind."""
    model = tsjax.load(FIXTURES / "collection_v1.safetensors")
    truth = 5 + np.sin(np.arange(20) / 2 + np.arange(6)[:, None])
    gappy = np.where((np.arange(20) >= 6) & (np.arange(20) < 14), np.nan, truth)
    np.testing.assert_allclose(tsjax.impute(model, gappy), truth, atol=0.15)
    tsjax.save(model, tmp_path / "again")
    again = tsjax.load(tmp_path / "again")
    np.testing.assert_array_equal(tsjax.impute(again, gappy), tsjax.impute(model, gappy))


def test_a_table_model_of_version_1_opens_and_fills():
    """It was fitted to eight weeks of such a load, beside a constant."""
    model = tsjax.load(FIXTURES / "recording_v1.safetensors")
    load = 20 + 5 * np.sin(np.arange(3, 38) * 2 * np.pi / 7)
    whole = pd.DataFrame({"flag": 3.0, "load": load}, pd.date_range("2025", periods=35))
    gappy = whole.copy()
    gappy.iloc[15:20] = np.nan
    assert model.columns == ("load", "flag") and model.periods == (7,)
    np.testing.assert_allclose(tsjax.fill(gappy, model=model), whole, atol=0.6)


class Point(NamedTuple):
    at: np.ndarray
    tags: tuple[str, ...] = ()


@dataclasses.dataclass
class Route:
    """A model with no hooks, and a field of each sort."""

    points: list[Point]
    by_key: dict[tuple[int, str], Point | None]
    names: dict[str, str]
    labels: np.ndarray
    flags: frozenset[str]
    limits: tuple[float, tuple[int, ...]]


@pytest.mark.parametrize("count", [2, 3000])
def test_a_new_kind_of_model_needs_only_a_registry_entry(tmp_path, monkeypatch, count):
    monkeypatch.setitem(storage._KINDS, "route", f"{__name__}:Route")
    monkeypatch.setitem(storage._KIND_BY_CLASS_NAME, f"{__name__}:Route", "route")
    monkeypatch.setattr(storage.pkgutil, "resolve_name", lambda name: Route)
    points = [
        Point(np.arange(2.0 * (1 + at % 3)).reshape(2, -1).T + at, ("a",)) for at in range(count)
    ]
    route = Route(
        points=points,
        by_key={(1, "x"): Point(np.float32([1, 2])), (2, "y"): None},
        names={"array": "model", "model": "array"},
        labels=np.array(["north", "south"]),
        flags=frozenset("abc"),
        limits=(np.inf, (1, 2)),
    )
    tsjax.save(route, tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(route))
    assert repr([loaded.points, loaded.by_key, loaded.labels, loaded.limits]) == repr(
        [route.points, route.by_key, route.labels, route.limits]
    )
    assert isinstance(loaded.flags, frozenset)
    assert b"Point" not in (tmp_path / "model").read_bytes()
    assert len(safetensors.numpy.load_file(tmp_path / "model")) <= 3
