"""The gate, on a stand-in for the default imputer whose error is known."""

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax import datasets
from tsjax.studies import Comparison, registry, run_comparison
from tsjax.studies.gate import Gate, run_gate, suites
from tsjax.studies.gate.checks import Check, coverage_by_gap, each_case, geometric_mean_of

TRUTH = datasets.load("GeneratedSmall").test
SETTINGS = {"datasets": ["GeneratedSmall"], "patterns": ["point20", "block20"]}
CHECKS = (
    Check("gain", geometric_mean_of("gain"), at_least=3),
    Check("lowest gain", each_case("gain"), at_least=3),
    Check("by gap", coverage_by_gap, at_least=0.8),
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
        "tsjax.studies.gate.run.FULL",
        {"collections": suites.Suite(SETTINGS, CHECKS, stored="peers.csv")},
    )
    peers = run_comparison(Comparison(methods=["linear"], **SETTINGS)).results
    peers.assign(mse=[0.02, 0.08]).to_csv(tmp_path / "peers.csv")
    return lambda **options: run_gate(Gate(peers_dir=tmp_path, **options))


def lines(report):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.text.splitlines()]


def test_limits_are_applied_and_more_effort_must_not_be_worse(gate):
    report = gate(methods=["effort2", "default"])
    judged = {tuple(line[1:3]): line[3:] for line in lines(report) if line}
    assert judged["default", "gain"][:3] == ["4", "≥ 3", "ok"]
    assert judged["default", "lowest gain"] == ["2", "≥ 3", "FAILED", "GeneratedSmall point20"]
    assert judged["default", "by gap"][:3] == ["1", "≥ 0.8", "ok"]
    assert judged["effort2", "error over default's"][:3] == ["4", "≤ 1.03", "FAILED"]
    assert report.failed and list(report.figures) == ["error_against_time"]


def test_an_effort_below_the_default_is_shown_but_not_held_to_the_limits(gate):
    report = gate(methods=["effort0.9"])
    judged = {line[2]: line[3:] for line in lines(report) if line}
    assert judged["lowest gain"][:3] == ["2.469", "", ""] and not report.failed


def test_the_ablation_names_a_part_that_earns_nothing(gate):
    parts = {line[0]: line[1:] for line in lines(gate(ablate=True)) if line}
    assert (parts["default-useful"][0], parts["default-useful"][-1]) == ("4.000", "yes")
    assert (parts["default-idle"][0], parts["default-idle"][-1]) == ("1.000", "UNDER 1%")


def test_a_case_with_no_score_fails():
    rows = pd.DataFrame({"gain": [9, np.nan], "seed": 0}, ["good", "failed"])
    assert [check.apply(rows)["verdict"] for check in CHECKS[:2]] == ["FAILED", "FAILED"]


def test_absent_tables_stop_the_gate_before_any_work(tmp_path):
    with pytest.raises(ValueError, match=r"building_meters\.csv does not exist"):
        run_gate(Gate(peers_dir=tmp_path, data_dir=tmp_path, tests=["five", "field"]))


def test_the_script_passes_on_generated_series_and_writes_latex(run, tmp_path):
    out, _ = run("gate.py", "--quick", "--tests=generated", f"--out_dir={tmp_path}")
    assert "3 of 3 checks pass." in out
    latex = (tmp_path / "table.tex").read_text(encoding="ascii").splitlines()
    assert latex[2] == r"test & method & check & at & measured & limit & verdict \\"
    assert latex[4].startswith("generated & default & gain &") and r"$\geq$" in latex[4]


def test_the_script_fails_a_worse_imputer(run, tmp_path):
    flags = "--quick", "--tests=generated", "--methods=pchip", f"--out_dir={tmp_path}"
    out, _ = run("gate.py", *flags, code=1)
    assert "0 of 3 checks pass." in out
