"""The gate, on a stand-in for the default imputer whose error is known."""

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets
from tsjax.studies import Comparison, registry, run_comparison
from tsjax.studies.benchmarks import suites
from tsjax.studies.benchmarks.checks import Check, by_seed, coverage_by_gap, each
from tsjax.studies.gate import Gate, run_gate

TRUTH = datasets.load("GeneratedSmall").test
SETTINGS = {"datasets": ["GeneratedSmall"], "patterns": ["point20", "block20"]}
CHECKS = (
    Check("gain", by_seed("gain"), 3),
    Check("least gain", each("gain"), 3),
    Check("by gap", coverage_by_gap, 0.8),
)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    def fit(train, seed, effort=1, without=()):
        return 0.1 * effort * (2 if "useful" in without else 1)  # More effort is worse.

    def impute_interval(error, gappy):
        return TRUTH + error, TRUTH - 1, TRUTH + 1

    monkeypatch.setattr(tsjax, "fit", fit)
    monkeypatch.setattr(tsjax, "impute_interval", impute_interval)
    monkeypatch.setattr(registry, "PARTS", ("useful", "idle"))
    monkeypatch.setattr(
        "tsjax.studies.gate.FULL", {"collections": suites.Suite(SETTINGS, CHECKS, "peers.csv")}
    )
    peers = run_comparison(Comparison(methods=["linear"], **SETTINGS)).results
    peers.assign(mse=[0.02, 0.08]).to_csv(tmp_path / "peers.csv")
    return lambda **options: run_gate(Gate(peers_dir=tmp_path, **options))


def lines(report):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.text.splitlines()]


def test_targets_are_judged_and_more_effort_must_not_be_worse(gate):
    report = gate(methods=["effort2", "default"])
    judged = {tuple(line[1:3]): line[3:] for line in lines(report) if line}
    assert judged["default", "gain"][:3] == ["4", "≥ 3", "met"]
    assert judged["default", "least gain"] == ["2", "≥ 3", "MISSED", "GeneratedSmall point20"]
    assert judged["default", "by gap"][:3] == ["1", "≥ 0.8", "met"]
    assert judged["effort2", "error over default's"][:3] == ["4", "≤ 1", "MISSED"]
    assert report.failed and list(report.figures) == ["error_against_time"]


def test_the_ablation_names_a_part_that_earns_nothing(gate):
    parts = {line[0]: line[1:] for line in lines(gate(ablate=True)) if line}
    assert (parts["default-useful"][0], parts["default-useful"][-1]) == ("4.000", "yes")
    assert (parts["default-idle"][0], parts["default-idle"][-1]) == ("1.000", "UNDER 1%")


def test_a_case_with_no_score_misses():
    rows = pd.DataFrame({"gain": [9, np.nan], "seed": 0}, ["good", "failed"])
    assert [check.judge(rows)["verdict"] for check in CHECKS[:2]] == ["MISSED", "MISSED"]


def test_absent_tables_stop_the_gate_before_any_work(tmp_path):
    with pytest.raises(ValueError, match=r"building_meters\.csv does not exist"):
        run_gate(Gate(peers_dir=tmp_path, data_dir=tmp_path, tests=["five", "field"]))
