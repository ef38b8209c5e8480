"""A researcher's own imputer, arrays, metrics and gaps."""

import functools

import numpy as np
import pytest
from scipy import stats

from tsjax import datasets, studies
from tsjax.studies import Case, Fill, evaluate, run_imputation, vary

RNG = np.random.default_rng(0)
TRAIN, TEST = np.sin(np.arange(32) / 3 + RNG.uniform(0, 7, (2, 24, 3, 1)))
HIDDEN = RNG.random(TEST.shape) < 0.3
CASE = Case({"dataset": "waves"}, TRAIN, TEST, HIDDEN)


def constant(train, gappy, value=0.0):
    gappy[np.isnan(gappy)] = value
    train[:] = np.nan  # Neither write may reach another method.
    return gappy


def worst(filled, truth):
    return np.abs(filled - truth).max()


def test_own_imputer_arrays_and_metric_on_several_channels(tiny, tmp_path):
    def hidden_share(filled, truth, hidden):
        return hidden.mean()

    study = vary(tiny, datasets={"waves": (TRAIN, TEST)}, runs=2, keep_fills=True)
    study = vary(study, metrics=["mae", worst, hidden_share])
    report = run_imputation(study, baselines=[constant, "knn", "linear"])
    rows = report.results.set_index(["method", "run"])
    assert report.settings["train_set"] == "own"
    assert rows.drop(columns="mse_image").notna().all(axis=None)
    assert (rows.hidden_share == 6 / 32).all()
    fill = next(f for f in report.fills if f.labels["method"] == "constant" and f.labels["run"])
    assert rows.mse_hidden["constant", 1] == pytest.approx(np.mean(TEST[fill.hidden] ** 2))
    assert rows.worst["constant", 1] == np.abs(TEST[fill.hidden]).max()
    report.write(tmp_path)
    again = studies.score_fills(studies.load_fills(tmp_path / "fills.npz"), [worst])
    assert again.equals(report.results[["dataset", "run", "method", "worst"]])


def test_gaps_may_see_the_values_and_differ_between_training_and_testing(tiny):
    def positive(key, shape, rate, values):
        taught.append(len(values))
        return values > 0.5

    taught = []
    study = vary(tiny, datasets={"waves": (TRAIN, TEST[:5])}, keep_fills=True, pattern=positive)
    np.testing.assert_array_equal(
        run_imputation(study, baselines=[]).fills[0].hidden, TEST[:5] > 0.5
    )
    taught.clear()
    with pytest.warns(UserWarning, match="dae left"):  # It fills each channel from itself alone.
        report = run_imputation(
            vary(study, test_pattern="outage", test_rate=0.3, rep="raw"), baselines=["knn"]
        )
    assert (report.fills[1].hidden.all(axis=-1).sum(axis=-1) == 1).all()
    assert set(taught) == {24 * 3}


def test_methods_that_share_a_name_stay_apart_and_a_seed_is_passed_on():
    methods = [
        lambda train, gappy: np.zeros_like(gappy),
        lambda train, gappy, seed: np.full_like(gappy, seed),
        functools.partial(constant, value=5.0),
    ]
    rows = evaluate([CASE._replace(seed=5)], methods).rows
    assert [row["method"] for row in rows] == ["<lambda>", "<lambda> 2", "constant(value=5.0)"]
    assert rows[0]["mse"] < rows[1]["mse"] == rows[2]["mse"]


def test_absolute_errors_score_the_median_and_quantiles_give_the_coverage():
    def skewed(train, gappy):
        return Fill(TEST + 1, quantiles=lambda levels: [TEST + z for z in stats.norm.ppf(levels)])

    (row,) = evaluate([CASE], [skewed], ["mse", "mae", "coverage", "coverage_by_gap"]).rows
    assert (row["mse"], row["mae"], row["coverage"]) == pytest.approx((1, 0, 1))
    assert sum(value for name, value in row.items() if "cells" in name) == HIDDEN.sum()


def test_a_failed_run_is_not_averaged_away(tiny):
    def flaky(train, gappy, seed):
        return gappy if seed else np.nan_to_num(gappy)

    with pytest.warns(UserWarning, match="flaky left"):
        report = run_imputation(vary(tiny, runs=2), baselines=[flaky])
    assert "| nan ± nan |" in report.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate([CASE], [lambda train, gappy: gappy[0]]), r"returned \(3, 32\)"),
        (lambda: evaluate([CASE], [lambda train, gappy: None]), "returned NoneType"),
        (lambda: evaluate([CASE], ["linear"], ["luck"]), "Unknown metric 'luck'"),
        (lambda: evaluate([CASE], ["fast-luck"]), "Unknown part 'luck'"),
        (lambda: datasets.from_arrays(TRAIN, TEST[:, :2]), "same channels"),
        (lambda: datasets.from_arrays(TRAIN, TEST, train_labels=[0] * 24), "one label for each"),
        (lambda: run_imputation(studies.Study(datasets=[TRAIN])), "your own arrays as"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
