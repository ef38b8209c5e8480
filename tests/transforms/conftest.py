import sys

import numpy as np
import pytest


@pytest.fixture
def pyts(monkeypatch):
    """pyts with its loops left in Python, which spares half a minute of compiling on import."""
    monkeypatch.setattr(pytest.importorskip("numba").config, "DISABLE_JIT", True)
    for part in ("image", "multivariate.image", "approximation", "preprocessing"):
        pytest.importorskip(f"pyts.{part}")
    return sys.modules["pyts"]


@pytest.fixture(params=["random", "real"])
def series(request):
    """Two series of 61 points: random walks, or the starts of two heartbeats."""
    if request.param == "random":
        return np.random.default_rng(0).normal(size=(2, 61)).cumsum(axis=-1)
    folder = request.getfixturevalue("shared_data")
    return np.loadtxt(folder / "ucr/ECG200/ECG200_TRAIN.tsv", max_rows=2)[:, 1:62]
