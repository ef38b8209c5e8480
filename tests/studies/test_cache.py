"""A resumed run never gives an old score."""

import functools
import importlib
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer

import tsjax
from tsjax import datasets, studies
from tsjax.imputers import autoencoder
from tsjax.studies import vary
from tsjax.studies.cache import Cell
from tsjax.studies.cache.values import fingerprint

SCRIPT = """
import flax.linen as nn, jax, numpy as np
from tsjax.studies import Case, evaluate
from tsjax.origin import PACKAGE

class Network(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.relu(x)

@jax.jit
def through(x):
    return Network().apply({}, x)

def mine(train, gappy):
    import helper
    print("ran", end=" ")
    return through(np.nan_to_num(gappy, nan=helper.level() + (PACKAGE / "weights").stat().st_size))

case = Case({"dataset": "a"}, np.zeros((1, 2)), np.zeros((1, 2)), np.array([[True, False]]))
print(evaluate([case], [mine], ["mae"], cells="cells").rows[0]["mae"])
"""


def test_an_edit_to_a_users_module_or_to_a_file_of_tsjax_gives_the_new_score(tmp_path):
    def score(file, text):
        (tmp_path / file).write_text(text)
        environment = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "script.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    shutil.copytree(Path(tsjax.__file__).parent, tmp_path / "tsjax")
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "tsjax/weights").write_text("")
    assert score("helper.py", "def level(): return 1") == "ran 1.0"
    assert score("helper.py", "def level(): return 1") == "1.0"
    assert score("helper.py", "def level(): return 2") == "ran 2.0"
    assert score("tsjax/weights", "abc") == "ran 5.0"


def test_a_module_that_is_saved_while_its_old_code_runs_leaves_no_old_score(tmp_path, monkeypatch):
    def value():
        return Cell(tmp_path / "cells", "same inputs").get(lambda: module.level())

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def level(): return 1")
    module = importlib.import_module("edited")
    (tmp_path / "edited.py").write_text("def level(): return 22")
    assert value() == 1
    importlib.reload(module)
    assert value() == 22
    del sys.modules["edited"]


def test_the_main_experiment_resumes_but_not_with_other_settings_or_data(
    tiny, tmp_path, monkeypatch
):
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
    cell = Cell(tmp_path, 1)
    cell.get(lambda: [1.0])
    cell.path.write_bytes(damage)
    assert Cell(tmp_path, 1).get(lambda: [2.0]) == [2.0]


def typed(source, **names):
    exec(source, names := {"__name__": "notebook", "jax": jax, **names})
    return names["f"]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: typed("def f(x): return x * gain", gain=n),
        lambda n: typed(f"def g(x): return x + {n}\ndef f(x): return g(x)"),
        lambda n: typed(f"@jax.jit\ndef f(x): return x + {n}"),
        lambda n: typed(f"class f:\n  gain = {n}\n  def __call__(self): return self.gain")(),
        lambda n: typed(f"class f:\n  @staticmethod\n  def g(): return {n}"),
        lambda n: lambda: n,
        lambda n: functools.partial(round, ndigits=n),
        lambda n: nn.Sequential((nn.Dense(n), nn.relu)),
        lambda n: nn.Dense(1, kernel_init=nn.initializers.normal(n)),
        lambda n: KNNImputer(n_neighbors=n).fit_transform,
        lambda n: pd.DataFrame({"a": np.where(np.arange(999) == 500, n, 0)}),
        lambda n: jax.random.key(n),
    ],
)
def test_values_that_no_file_shows_are_told_apart(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_an_object_that_cannot_be_seen_into_never_matches():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="cannot be resumed"):
        assert fingerprint(lock) != fingerprint(lock)
