import sys
import types

import numpy as np
import pandas as pd
import pytest

from tsjax.studies import Case, Comparison, evaluate, run_comparison
from tsjax.studies.benchmarks.peers import chronos

RNG = np.random.default_rng(0)
HOURS = pd.date_range("2024-01-01", periods=720, freq="h", name="time")


def errors(path, table, methods, pattern):
    table.to_csv(path / "table.csv")
    config = Comparison(test="field", datasets=path, methods=methods, patterns=[pattern])
    return run_comparison(config).results.set_index("method").mse


def test_the_profile_finds_the_day_and_the_trees_the_other_column(tmp_path):
    day, weather = np.sin(np.pi * HOURS.hour / 12), RNG.normal(size=720)
    table = pd.DataFrame({"a": 3 * day + weather, "b": 3 * day - weather}, HOURS)
    mse = errors(tmp_path, table, ["linear", "seasonal", "trees"], "runs")
    assert 4 * mse["trees"] < 2 * mse["seasonal"] < mse["linear"]


def test_no_peer_crosses_from_one_series_of_a_table_into_the_next(tmp_path):
    levels = {
        "low": pd.DataFrame({"x": 0.0}, HOURS[:99]),
        "high": pd.DataFrame({"x": 9.0}, HOURS[:60]),
    }
    table = pd.concat(levels, names=["site"])
    hidden = np.isin(np.arange(159), [20, 97, 98, 99, 100])[:, None]
    rows = evaluate(
        [Case({"dataset": "t"}, None, table, hidden)], ["linear", "seasonal", "trees"]
    ).rows
    assert [row["mse"] for row in rows] == pytest.approx([0, 0, 0], abs=1e-9)


def test_chronos_mixes_both_sides_by_their_certainty(monkeypatch):
    def predict(inputs, horizon, batch_size):
        """A random walk: the last value, with a variance that grows with each step."""
        spread = np.linspace(-1, 1, 21)[:, None] * np.sqrt(np.arange(1, horizon + 1))
        walks = [one["target"][:, -1, None, None] + spread for one in inputs]
        return [
            types.SimpleNamespace(double=lambda w=w: types.SimpleNamespace(numpy=lambda: w))
            for w in walks
        ]

    monkeypatch.setattr(chronos, "_pipeline", lambda: types.SimpleNamespace(predict=predict))
    table = pd.DataFrame({"a": [0, 1, None, None, 7, 8, 9], "b": [5, 3, None, None, 0, None, 2]})
    pd.testing.assert_frame_equal(chronos.fill(table), table.interpolate(), atol=1e-4)


def test_a_peer_that_cannot_run_says_why(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    table = pd.DataFrame({"a": RNG.normal(size=720)}, HOURS)
    with pytest.raises(ValueError, match=r'pip install ".\[chronos\]"'):
        errors(tmp_path, table, ["chronos2"], "outages")
    with pytest.raises(ValueError, match="knn cannot fill tables"):
        errors(tmp_path, table, ["knn"], "outages")
