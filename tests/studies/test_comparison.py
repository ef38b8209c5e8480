import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets
from tsjax.imputers.default.config import PARTS
from tsjax.studies.benchmarks.comparison import Comparison, run_comparison
from tsjax.studies.registry import resolve

SMALL = {"datasets": ["GeneratedSmall"], "patterns": ["point20"]}


def test_every_quick_method_is_scored_and_a_second_run_reuses_the_cells(tmp_path):
    methods = ["fast", "linear", "pchip", "akima", "cubic", "gp", "knn"]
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


def test_scores_stored_for_other_sizes_are_not_taken(tmp_path):
    run_comparison(Comparison(methods=["linear"], **SMALL)).write(tmp_path)
    for change in ({"test_series": 5}, {"train_series": 5}):
        config = Comparison(methods=["pchip"], stored=tmp_path / "results.csv", **SMALL, **change)
        with pytest.raises(ValueError, match="no score for these cases"):
            run_comparison(config)


def test_a_method_that_fails_one_case_has_no_overall_gain():
    def flaky(train, gappy, seed):
        return gappy if seed else np.nan_to_num(gappy)

    with pytest.warns(UserWarning, match="flaky left"):
        text = run_comparison(Comparison(methods=[flaky, "linear"], seeds=[0, 1], **SMALL)).text
    assert re.search(r"\| flaky +\| 1 [ |]+\n", text)


def test_a_users_method_is_not_its_own_peer():
    def oracle(train, gappy):
        return datasets.load("GeneratedSmall").test + 0.01

    report = run_comparison(Comparison(methods=[oracle, "linear"], **SMALL))
    errors = report.results.set_index("method")["mse"]
    assert f"| {errors['linear'] / 1e-4:.2f} " in report.text


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("default", {}),
        ("fast", {"fast": True}),
        ("effort10", {"effort": 10}),
        (f"effort0.5-{PARTS[0].replace(' ', '_')}", {"effort": 0.5, "without": [PARTS[0]]}),
    ],
)
def test_a_name_gives_the_same_options_for_arrays_and_tables(name, options, monkeypatch):
    def record(data, **given):
        raise InterruptedError(given)

    monkeypatch.setattr(tsjax, "fit", record)
    monkeypatch.setattr(tsjax, "fill_details", record)
    table, (method,) = pd.DataFrame({"a": [1.0, np.nan]}), resolve([name])
    for data, more in ((np.ones((2, 9)), {}), (table, {"time": False, "columns": ["a"]})):
        with pytest.raises(InterruptedError) as called:
            method.fit(data, 3)(data)
        assert called.value.args[0] == options | more | {"seed": 3}


def test_a_recording_is_scored_in_column_variances(tmp_path):
    (tmp_path / "a.csv").write_text("value,truth\n0,0\n,3\n0,0\n")
    config = Comparison(test="recordings", datasets=[str(tmp_path / "a.csv")], methods=["linear"])
    assert run_comparison(config).results["mse"].tolist() == pytest.approx([9 / 2])


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="Unknown method 'magic'"):
        run_comparison(Comparison(methods=["magic"], **SMALL))
    with pytest.raises(ValueError, match="Unknown pattern"):
        run_comparison(Comparison(datasets="GeneratedSmall", patterns=["point"]))


def test_stored_scores_may_be_typed_in_another_style(tmp_path):
    (tmp_path / "peers.csv").write_text(
        "Peers\n\nDataset;Pattern;Seed;Method;MSE\nGENERATEDSMALL;Point20;0;GP;0,25\n\n"
    )
    config = Comparison(methods=["linear"], stored=str(tmp_path / "peers.csv"), **SMALL)
    assert run_comparison(config).results.query("method == 'gp'").mse.tolist() == [0.25]
    (tmp_path / "peers.csv").write_text(
        "dataset,pattern,method,mse\nGeneratedSmall,point20,linear,1e-9"
    )
    assert run_comparison(config).results.mse.tolist() == [1e-9]  # The better of its two scores.


def test_the_docs_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs/comparisons.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "gain of mean_curve" in capsys.readouterr().out


def test_the_records_stand_beside_the_test_split_alone(shared_data):
    def report(split):
        config = {"datasets": "aqi36", "data_dir": shared_data, "methods": ["linear"]}
        return run_comparison(Comparison(test="published", split=split, **config))

    rows = report("test").results.set_index("method")
    assert rows.cells["linear"] == 20434 and rows.mae["BRITS"] < rows.mae["linear"] < 16
    assert rows.source["PriSTI"] == "quoted" and "PriSTI" not in report("validation").text


def test_the_script_writes_scores_and_latex(run, tmp_path):
    flags = "--datasets=GeneratedSmall", "--methods=pchip,linear", "--patterns=block20"
    out, _ = run("compare.py", *flags, f"--out_dir={tmp_path}")
    errors = pd.read_csv(tmp_path / "results.csv", index_col="method").mse
    assert errors.index.tolist() == ["pchip", "linear"] and "gain of pchip" in out
    assert rf"\textbf{{{errors.min():#.3g}}}" in (tmp_path / "table.tex").read_text()
