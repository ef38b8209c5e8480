import re
import threading
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets, studies
from tsjax.imputers import autoencoder
from tsjax.metrics import mse
from tsjax.networks.autoencoders import ConvDAE
from tsjax.studies import Representation, vary
from tsjax.studies.data import with_gaps
from tsjax.studies.names import by_label
from tsjax.studies.paper import improvement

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
    assert "GeneratedSmall &" in report.latex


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


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        (lambda x, _: x[:, :, None] - x[:, None, :], (8, 8, 1)),
        (lambda x, _: jnp.stack([x, x**2], axis=-1), (8, 2)),
    ],
)
def test_table_4_takes_ones_own_representation(tiny, draw, shape):
    shown = set()

    class Watching(Linear):
        def __call__(self, x):
            shown.add(x.shape[1:])
            return super().__call__(x)

    study = vary(tiny, network=nn.Dense(shape[-1]))
    classifier = vary(studies.Classifier(network=Watching, size=8), steps=5)
    reps = [Representation(draw)]
    report = studies.run_classification(study, classifier, parts=["paper"], reps=reps)
    assert shown == {shape}
    assert list(report.results.rep) == ["<lambda>"] * 4 and report.results.accuracy.notna().all()
    assert "imputed" in report.latex


def test_an_ablation_of_a_setting_that_does_nothing_gets_a_message(tiny):
    with pytest.raises(ValueError, match="Every delay would give the same result with rep=gasf"):
        studies.run_ablation(tiny, {"delay": [2, 4]})
    report = studies.run_ablation(tiny, {"delay": [2, 4], "rep": ["gasf", "rp"]})
    assert report.text.endswith("|\n\ndelay made no difference with rep=gasf.")
    assert report.latex.count(r"\textbf") == 4


def test_networks_of_one_class_are_labelled_by_what_differs():
    networks = [ConvDAE(widths=(8, 16)), ConvDAE(), nn.Dense(1)]
    assert list(by_label(networks)) == [
        "ConvDAE(widths=(8, 16))",
        "ConvDAE(widths=(16, 32))",
        "Dense",
    ]
    stacks = [nn.Sequential((nn.Dense(4), act, nn.Dense(1))) for act in (nn.relu, nn.tanh)]
    assert list(by_label(stacks)) == ["Sequential(layers.1=relu)", "Sequential(layers.1=tanh)"]


def test_a_share_of_train_gives_a_validation_loss(tiny):
    report = studies.run_imputation(vary(tiny, validation=0.25), baselines=[])
    assert len(report.models["autoencoder"].validation_losses) == 2
    with pytest.raises(ValueError, match="holds out 0 of"):
        studies.run_imputation(vary(tiny, validation=0.001), baselines=[])


def test_the_rungs_end_at_the_improved_study():
    *_, (_, last) = improvement._rungs(studies.Study())
    assert last == studies.improved(studies.Study())


def test_the_ladder_and_the_blend(tiny, monkeypatch):
    monkeypatch.setattr(improvement, "RUNGS", {"first": (), "last": ("interpolate", "train_set")})
    report = studies.run_improvement(tiny, reference="ar3")
    assert set(report.results.method) == {"gasf", "rp", "1d", "linear", "ar3"}
    assert "The last rung, block" in report.text and "last &" in report.latex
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
