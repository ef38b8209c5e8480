import re
import threading
from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets, studies
from tsjax.imputers import autoencoder
from tsjax.metrics import mse
from tsjax.studies import improvement, vary
from tsjax.studies.study import with_gaps

SMALL = datasets.load("GeneratedSmall")


def run_example(heading):
    page = (Path(__file__).parents[2] / "docs/experiments.md").read_text(encoding="utf-8")
    example = re.search(rf"{heading}.*?```python\n(.*?)```", page, re.DOTALL)[1]
    exec(example, names := {"__name__": "example"})
    return names


def test_the_example_of_ones_own_representation():
    results = run_example("### Your own representation")["report"].results
    assert set(results.rep) == {"gasf", "differences"}
    assert (results.mse_hidden < 2).all()


def test_the_example_of_a_paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("### A paper in one script")
    assert len(names["report"].results) == 6 * 4 * 3
    assert names["ranking"].mean_ranks.index[0] == "low_rank" and names["ranking"].p_value < 0.05
    assert Path("paper/errors.tex").read_text().count(r"\textbf") == 6
    for figure in ("diagram", "ranks", "restoration"):
        assert Path(f"paper/{figure}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("rep", ["gasf", "gadf", "rp", "raw"])
def test_changing_a_hidden_value_changes_no_fill(tiny, rep):
    hidden = np.isnan(with_gaps(SMALL.test, tiny.autoencoder, 0))
    changed = SMALL._replace(name="changed", test=SMALL.test + 1000 * hidden)
    study = vary(tiny, rep=rep, datasets=[SMALL, changed], keep_fills=True)
    report = studies.run_imputation(study, baselines=[])
    np.testing.assert_array_equal(report.fills[0].filled, report.fills[1].filled)
    assert report.results.mse_hidden[1] > 1e5 > report.results.mse_hidden[0]


def test_a_method_that_runs_beside_the_networks_keeps_its_place_and_its_score(tiny):
    study = vary(tiny, runs=2, keep_fills=True)
    report = studies.run_imputation(study, baselines=["fast", "linear"])
    assert list(report.results.method) == ["dae", "dae", "fast", "fast", "linear", "linear"]
    assert [fill.labels["method"] for fill in report.fills] == list(report.results.method)
    model = tsjax.fit(SMALL.train, fast=True)
    for seed, fill in enumerate(report.fills[2:4]):
        gappy = with_gaps(SMALL.test, study.autoencoder, seed)
        np.testing.assert_array_equal(fill.filled, tsjax.impute(model, gappy))


def test_a_users_metric_runs_in_the_callers_thread(tiny):
    study = vary(tiny, metrics={"thread": lambda filled, truth: threading.get_native_id()})
    report = studies.run_imputation(study, baselines=["fast"])
    assert set(report.results.thread) == {threading.get_native_id()}


def test_a_run_depends_on_its_seed_alone(tiny):
    def scores(**changes):
        return studies.run_imputation(vary(tiny, **changes), baselines=["linear"]).results

    both, second = scores(runs=2).set_index("run"), scores(seed=1).set_index("run")
    np.testing.assert_array_equal(both.mse_hidden[1], second.mse_hidden)
    assert (both.mse_hidden[0].to_numpy() != both.mse_hidden[1].to_numpy()).all()
    np.testing.assert_allclose(scores(runs=2, fused=True).mse_hidden, both.mse_hidden, rtol=1e-3)


def test_names_stay_text_in_the_csv_and_the_picture(tiny, tmp_path):
    study = vary(tiny, datasets=[SMALL._replace(name="=1+$x^$")])
    studies.run_imputation(study, baselines=[]).write(tmp_path)
    studies.run_ablation(study, {"seed": [0]}).write(tmp_path)
    assert set(pd.read_csv(tmp_path / "results.csv").dataset) == {"'=1+$x^$"}


@pytest.mark.parametrize(
    ("part", "figures", "caption"),
    [
        ("data", "123", "Table 1"),
        ("tables", "", "Table 3"),
        ("sweep", "89", "Figure 9"),
    ],
)
def test_each_part_of_the_reproduction(tiny, part, figures, caption):
    report = studies.run_reproduction(tiny, part)
    assert list(report.figures) == [f"figure{number}" for number in figures]
    assert caption in report.text
    assert "nan" not in report.text


class Linear(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.classes)(x.reshape(len(x), -1))


def test_classification_learns_without_the_test_labels(tiny):
    def scores(dataset):
        classifier = vary(studies.Classifier(network=Linear), steps=20)
        study = vary(tiny, datasets=[dataset])
        return studies.run_classification(study, classifier, fills=("linear",)).results

    right = scores(SMALL)
    wrong = scores(SMALL._replace(test_labels=(SMALL.test_labels + 1) % 3))
    ours = right[right.classifier == "ours"].set_index("treatment").accuracy
    assert list(ours.index) == ["clean", "gaps", "half", "half_linear"]
    assert ours.min() > 0.8 and len(right) == 3 * 4 + 4
    assert (right.accuracy + wrong.accuracy <= 1).all()  # No prediction is right in both.
    pd.testing.assert_frame_equal(right.drop(columns="accuracy"), wrong.drop(columns="accuracy"))


def test_the_rungs_end_at_the_improved_study():
    *_, (_, last) = improvement._rungs(studies.Study())
    assert last == studies.improved(studies.Study())


def test_the_ladder_and_the_blend(tiny, monkeypatch):
    monkeypatch.setattr(improvement, "RUNGS", {"first": (), "last": ("interpolate", "train_set")})
    report = studies.run_improvement(tiny, reference="ar3")
    assert set(report.results.method) == {"gasf", "rp", "1d", "linear", "ar3"}
    assert "The last rung, block" in report.text
    scattered = studies.run_blending(tiny, reference="linear").results.iloc[0]
    assert scattered.mse_blend < 1.05 * scattered.mse_reference < scattered.mse_dae


def test_an_unknown_setting_is_named(tiny):
    with pytest.raises(ValueError, match="Unknown setting 'rat'"):
        studies.run_ablation(tiny, {"rat": [0.2]})


def test_the_main_experiment_keeps_its_autoencoder_and_draws_its_cuts(tiny, tmp_path):
    study = vary(tiny, patience=1, epochs=40)
    report = studies.run_imputation(study, baselines=[])
    report.write(tmp_path)
    model = tsjax.load(tmp_path / "autoencoder.safetensors", network=study.autoencoder.network)
    gappy = with_gaps(SMALL.test, study.autoencoder, study.seed)
    error = mse(autoencoder.impute(model, gappy), SMALL.test, where=np.isnan(gappy))
    assert error == pytest.approx(report.results.mse_hidden[0])
    curve, marks = report.figures["loss"].axes[0].lines
    np.testing.assert_array_equal(curve.get_ydata(), model.losses)
    assert len(marks.get_xdata()) == 3 and marks.get_xdata()[-1] == len(model.losses)
