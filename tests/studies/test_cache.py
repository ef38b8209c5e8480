"""A resumed run never gives an old score."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets, studies
from tsjax.imputers import autoencoder
from tsjax.studies import Case, Method, evaluate, vary
from tsjax.studies.cache import cached, path_for

CASE = Case({"dataset": "a"}, np.zeros((1, 2)), np.zeros((1, 2)), np.array([[True, False]]))


def test_an_edit_to_any_file_of_tsjax_starts_afresh(tmp_path):
    def result(value):
        script = f"from tsjax.studies.cache import cached; print(cached('c', 0, lambda: {value}))"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([".", *sys.path])}
        command = [sys.executable, "-c", script]
        return int(subprocess.check_output(command, cwd=tmp_path, env=environment))

    shutil.copytree(Path(tsjax.__file__).parent, tmp_path / "tsjax")
    assert [result(1), result(2)] == [1, 1]
    (tmp_path / "tsjax/weights.bin").write_text("abc")
    assert result(3) == 3


def test_a_users_own_code_runs_again_unless_its_method_has_settings(tmp_path):
    def score(method, metric="mae"):
        return evaluate([CASE], [method], {"score": metric}, cells=tmp_path).rows[0]["score"]

    def constant(value, settings=None):
        return Method(
            "mine", lambda train, seed: lambda gappy: np.full((1, 2), value), settings=settings
        )

    assert [score(lambda train, gappy, n=n: np.full((1, 2), n)) for n in (1, 2)] == [1, 2]
    assert [score(constant(n)) for n in (1, 2)] == [1, 2]
    assert [score("linear", lambda filled, truth, n=n: n) for n in (1, 2)] == [1, 2]
    assert [score(constant(1, "v1")), score(constant(2, "v1")), score(constant(3, "v2"))] == [
        1,
        1,
        3,
    ]


def test_the_main_experiment_resumes_but_not_with_other_settings_or_data(
    tiny, tmp_path, monkeypatch
):
    tiny = vary(tiny, network="paper", rep="raw")

    def scores(study, cells=tmp_path):
        return studies.run_imputation(study, baselines=["linear"], cells=cells).results

    small, first = datasets.load("GeneratedSmall"), scores(tiny)
    for other in (vary(tiny, epochs=1), vary(tiny, datasets=[small._replace(train=-small.train)])):
        pd.testing.assert_frame_equal(scores(other), scores(other, None))
    monkeypatch.setattr(autoencoder, "fit_runs", None)
    pd.testing.assert_frame_equal(scores(tiny), first)
    assert (scores(vary(tiny, test_rate=0.5)).mse_hidden != first.mse_hidden).all()


@pytest.mark.parametrize("damage", [b"", b"\x93\x01", b"\x01", b"not a cell"])
def test_a_damaged_cell_is_made_again(tmp_path, damage):
    cached(tmp_path, 1, lambda: [1.0])
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage)
    assert cached(tmp_path, 1, lambda: [2.0]) == [2.0]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: vary(studies.Study(), epochs=n),
        lambda n: pd.DataFrame({"a": np.where(np.arange(999) == 500, n, 0)}),
        lambda n: np.array(["a", n], object),
        lambda n: np.zeros((n, 2 // n)),
    ],
)
def test_settings_and_data_are_told_apart(make):
    first, again, other = (path_for("cells", make(n), suffix="") for n in (1, 1, 2))
    assert first == again != other


def test_nothing_is_kept_for_a_users_network():
    assert path_for("cells", vary(studies.Study(), network=nn.Dense(1)), suffix="") is None
