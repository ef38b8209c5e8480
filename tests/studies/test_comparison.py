import runpy

import numpy as np
import pandas as pd
import pytest

from tsjax.studies import trials
from tsjax.studies.comparison import Comparison, run_comparison

SMALL = {"datasets": ["GeneratedSmall"], "patterns": ["point20"]}


def test_every_quick_method_is_scored_and_a_second_run_reuses_the_cells(tmp_path):
    methods = ["fast", "fast-long_recurrence", "linear", "pchip", "akima", "cubic", "gp", "knn"]
    config = Comparison(methods=methods, **SMALL)
    report = run_comparison(config, cells=tmp_path)
    scores = report.results.set_index("method")
    assert scores.index.tolist() == methods and scores["mse"].nunique() == len(methods)
    assert scores.loc["fast", "mse"] < scores.loc["linear", "mse"] < 1
    pd.testing.assert_frame_equal(run_comparison(config, cells=tmp_path).results, report.results)


def test_stored_peers_count_toward_the_gain(tmp_path):
    own = run_comparison(Comparison(methods=["linear"], **SMALL)).results
    own.assign(method="slow", mse=own["mse"] / 4).to_csv(tmp_path / "peers.csv")
    report = run_comparison(
        Comparison(methods=["linear"], stored=str(tmp_path / "peers.csv"), **SMALL)
    )
    assert report.results["method"].tolist() == ["linear", "slow"] and "| 0.25 " in report.text


def test_a_recording_is_scored_in_column_variances(tmp_path):
    (tmp_path / "a.csv").write_text("value,truth\n0,0\n,3\n0,0\n")
    config = Comparison(test="recordings", datasets=[str(tmp_path / "a.csv")], methods=["linear"])
    assert run_comparison(config).results["mse"].tolist() == pytest.approx([9 / 2])


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="Unknown method 'magic'"):
        run_comparison(Comparison(methods=["magic"], **SMALL))
    with pytest.raises(ValueError, match="Unknown pattern"):
        trials.hidden_cells((2, 5), "point", 0)


def test_stored_scores_may_be_typed_in_another_style(tmp_path):
    (tmp_path / "peers.csv").write_text(
        "Peers\n\nDataset;Pattern;Seed;Method;MSE\nGENERATEDSMALL;Point20;0;GP;0,25\n\n"
    )
    config = Comparison(methods=["linear"], stored=str(tmp_path / "peers.csv"), **SMALL)
    assert run_comparison(config).results.query("method == 'gp'").mse.tolist() == [0.25]


def test_the_hidden_cells_are_those_that_the_stored_scores_were_made_on(shared_data):
    protocol = runpy.run_path(str(shared_data.parent / "yardstick" / "protocol.py"))
    for pattern in ("point20", "point50", "block20"):
        expected = protocol["hidden_cells"]((9, 131), pattern, 3)
        np.testing.assert_array_equal(trials.hidden_cells((9, 131), pattern, 3), expected)
    expected = protocol["hidden_runs"]((8784, 6), 3).T
    np.testing.assert_array_equal(trials.hidden_runs((6, 8784), 3), expected)
