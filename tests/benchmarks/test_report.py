import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tsjax.benchmarks import checks, report, timing


def test_the_experiment_checks_the_device_and_prints_a_table():
    script = Path(__file__).parents[2] / "experiments" / "speed.py"
    command = [sys.executable, script, "--check", "--quick", "--suites=device,startup", "--only=RP"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Device:" in done.stderr
    assert done.stdout.count("| ok |") == 10
    assert "| RP under jit | 2 x 60 |" in done.stdout and "| First RP" in done.stdout


def test_rounding_like_tf32_fails_the_checks(monkeypatch):
    def coarse(x, gasf=checks.t.gasf):
        return gasf(x).astype(np.float16).astype(np.float32)  # Also 10 bits of mantissa.

    monkeypatch.setattr(checks, "_JOBS", {"GASF": (coarse, *checks._JOBS["GASF"][1:])})
    with pytest.raises(ValueError, match="wrong results for: GASF"):
        report.run(report.Config(suites=(), check=True), show=lambda line: None)


def test_the_table_gives_each_speed_up_and_their_mean(monkeypatch):
    times = iter([[(9, 1), (9, 2)], [(9, 1), (9, 8)]])
    monkeypatch.setattr(
        report, "measure", lambda *_, **__: [timing.Timing(*t) for t in next(times)]
    )
    lines = list(report._timings([timing.Case("Job", "3", list, {"Peer": list})] * 2, 0))
    assert lines[1] == "| Job | 3 | 9 | 1 |  | Peer | 2 | 2.00 |"
    assert lines[-1] == "Speed-up over Peer: geometric mean 4.00, least 2.00."


def test_an_unknown_suite_is_named():
    with pytest.raises(ValueError, match="no suite 'x'"):
        report.run(report.Config(suites=("x",)))
