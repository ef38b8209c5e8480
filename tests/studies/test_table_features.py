"""The measurements of experiments/tables.py, on a daily cycle with noise of a known size."""

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.studies.benchmarks.table_features import FeatureTest, run_feature_test

NOISE = 0.5
VARIANCE = 5**2 / 2 + NOISE**2


@pytest.fixture
def datasets(tmp_path):
    times = pd.date_range("2024-01-01", periods=12 * 48, freq="30min", name="time")
    noise = np.random.default_rng(0).normal(0, NOISE, len(times))
    load = 20 + 5 * np.sin(2 * np.pi * np.arange(len(times)) / 48) + noise
    pd.DataFrame({"load": load}, times).to_csv(tmp_path / "half_hours.csv")
    return [str(tmp_path / "half_hours.csv")]


def test_the_script_finds_the_printed_error_true_and_writes_latex(run, datasets, tmp_path):
    out, _ = run("tables.py", f"--datasets={datasets[0]}", f"--out_dir={tmp_path}/out")
    assert "within a factor of 1.5 of the true one in 100.0% of the columns" in out
    assert pd.read_csv(tmp_path / "out/results.csv")["totals held"].mean() > 0.7
    latex = (tmp_path / "out/table.tex").read_text(encoding="ascii").splitlines()
    assert latex[2] == r"dataset & pattern & printed / true & within 1.5 & totals held \\"
    assert latex[4].startswith(r"half\_hours & runs &")


@pytest.mark.filterwarnings("ignore:Not filled")
def test_the_last_cycle_has_twice_the_noise_and_beats_the_last_value(datasets):
    errors = run_feature_test(FeatureTest(datasets=datasets, test="past")).results
    assert errors["last cycle"].min() == pytest.approx(2 * NOISE**2 / VARIANCE, rel=0.4)
    assert (errors["last cycle"] < errors["last value"]).all()
    assert (errors["past_only"] < errors["last value"]).all()


def test_a_saved_model_fills_each_day_down_to_the_noise(datasets):
    report = run_feature_test(FeatureTest(datasets=datasets, test="daily", days=4))
    scores = report.results.iloc[0]
    assert scores["error"] == pytest.approx(NOISE, rel=0.3)
    evenings = pd.read_csv(datasets[0])["load"].to_numpy().reshape(12, 48)[:, -6:]
    assert scores["last week"] == pytest.approx(np.mean((evenings[8:] - evenings[1:5]) ** 2) ** 0.5)
    assert scores["coverage"] > 0.75


def test_a_table_with_too_few_days_is_refused(datasets):
    with pytest.raises(tsjax.InputError, match="576 rows"):
        run_feature_test(FeatureTest(datasets=datasets, test="daily"))
