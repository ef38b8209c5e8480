"""The fixed tests hide the very cells on which the stored and the quoted scores were made."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsjax.studies import Comparison, evaluate
from tsjax.studies.benchmarks import records
from tsjax.studies.benchmarks.cases import collections, published, tables
from tsjax.studies.benchmarks.comparison import TESTS

PEERS = Path(__file__).parents[2] / "experiments/peers"


@pytest.fixture
def yardstick(shared_data):
    def load(name):
        path = shared_data.parent / "yardstick" / f"{name}.py"
        if not path.exists():
            pytest.skip("needs the reference protocols, in yardstick/ beside the data folder")
        return runpy.run_path(str(path))

    return load


def test_collections_and_recordings(yardstick, shared_data):
    protocol = yardstick("protocol")
    for pattern in ("point20", "point50", "block20"):
        ours = collections.hidden_cells((9, 131), pattern[:5], int(pattern[5:]), 3)
        np.testing.assert_array_equal(ours, protocol["hidden_cells"]((9, 131), pattern, 3))
    for case in tables.recordings(
        [shared_data / "real" / n for n in ("weather_2012.csv", "tsNH4.csv")], [3]
    ):
        truth, hidden = protocol["load_recording"](case.labels["dataset"], 3)
        np.testing.assert_array_equal(case.hidden, hidden)
        np.testing.assert_allclose(case.truth, truth)


def test_field_tables(yardstick, shared_data):
    field, stored = yardstick("field"), pd.read_csv(PEERS / "field_reference.csv")
    stored = stored[stored.method == "linear"].set_index(["dataset", "pattern", "seed"]).mse
    cases = list(TESTS["field"].cases(Comparison(datasets=shared_data / "field", seeds=[0, 2])))
    assert len(cases) == 28
    for case, row in zip(cases, evaluate(cases, ["linear"], ["mse_columns"]).rows, strict=True):
        name, pattern, seed = case.labels.values()
        table = field["load"](shared_data / "field" / f"{name}.csv")
        np.testing.assert_array_equal(case.hidden, field["hidden_cells"](table, pattern, seed))
        np.testing.assert_allclose(case.truth, table)
        assert row["mse_columns"] == pytest.approx(stored[name, pattern, seed], rel=1e-3)


def test_published_benchmarks(yardstick, shared_data):
    reference, best = yardstick("published"), {}
    for case in published.cases(
        published.PATTERNS, patterns=None, seeds=[4], split="test", data_dir=shared_data
    ):
        key = case.labels["dataset"], case.labels["pattern"]
        name = " ".join(key).removesuffix(" fixed")
        ours = case.train, case.gappy(), np.where(case.hidden, case.truth, np.nan)
        for one, theirs in zip(ours, reference["load"](name, 4), strict=True):
            np.testing.assert_allclose(one, theirs, atol=1e-9)
        best[name] = min(records.MAE[key].values())
    assert best == reference["RECORDS"]


@pytest.mark.parametrize("name", ["aqi36", "etth1"])
def test_validation_windows_are_in_neither_training_nor_test(name, shared_data):
    def windows(series):
        return {one.tobytes() for one in series}

    test, held = (
        next(published.cases([name], patterns=None, seeds=[0], split=split, data_dir=shared_data))
        for split in ("test", "validation")
    )
    assert held.hidden.any() and not windows(held.truth) & windows(test.truth)
    assert not windows(held.train) & (windows(held.gappy()) | windows(test.gappy()))


def test_shifted_series_keep_the_training_split():
    config = Comparison(test="shifted", datasets="GeneratedSmall", patterns=["block20"])
    cases = {case.labels["pattern"].split()[1]: case for case in TESTS["shifted"].cases(config)}
    assert len({id(case.train) for case in cases.values()}) == 1
    assert cases["higher"].truth.mean() == pytest.approx(10)
    assert [cases[name].truth.std() for name in ("larger", "smaller")] == pytest.approx([10, 0.1])
    assert [cases[name].hidden.shape[-1] for name in ("shorter", "longer")] == [32, 70]


def test_a_field_file_is_read_however_its_dates_are_spelled_unless_in_doubt(tmp_path):
    def read(*days):
        rows = "".join(f"A;{day};1,5;fine;\n" for day in days)
        (tmp_path / "a.csv").write_text(f"Site;Day;Flow;Note;\n{rows}")
        return tables.read_dated(tmp_path / "a.csv")

    table = read("2024-02-12", "2024-02-13")
    assert table.index.names == ["site", "day"] and table.to_numpy().tolist() == [[1.5], [1.5]]
    pd.testing.assert_frame_equal(read("12.02.2024", "13.02.2024"), table)
    with pytest.raises(ValueError, match="day or the month first"):
        read("11/02/2024", "12/02/2024")
