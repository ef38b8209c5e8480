import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmarks import checks, report, timing


def test_the_experiment_checks_the_device_and_writes_its_tables(tmp_path):
    script = Path(__file__).parents[2] / "experiments" / "speed.py"
    page = tmp_path / "speed.md"
    page.write_text("Above.\n<!-- device -->\nOld.\n<!-- /device -->\nBelow.\n")
    flags = ["--check", "--quick", "--suites=device", "--only=RP to", f"--write={page}"]
    subprocess.run([sys.executable, script, *flags], capture_output=True, check=True)
    above, below = page.read_text().split("Below.")
    assert above.startswith("Above.") and "| RP to 32 under jit | 2 x 60 |" in above
    assert "Old." not in above and "Measured on 1 x" in above
    assert "| Fused driver |" in below and "FAILED" not in below


def test_rounding_like_tf32_fails_the_checks(monkeypatch):
    def coarse(x, gasf=checks.t.gasf):
        return gasf(x).astype(np.float16).astype(np.float32)  # Also 10 bits of mantissa.

    monkeypatch.setattr(checks, "_JOBS", {"GASF": (coarse, *checks._JOBS["GASF"][1:])})
    monkeypatch.setattr(checks, "every_check", checks.transform_checks)
    with pytest.raises(ValueError, match="wrong results for: GASF"):
        report.run(report.Config(suites=(), check=True), show=lambda line: None)


def test_the_table_gives_each_speed_up_and_their_mean(monkeypatch):
    times = iter([[(9, 1), (9, 2), (9, 0.5)], [(9, 1), (9, 8), (9, 0.5)]])
    monkeypatch.setattr(
        report, "measure", lambda *_, **__: [timing.Timing(*t) for t in next(times)]
    )
    lines = list(
        report._timings([timing.Case("Job", "3", list, {"Peer": list}, traced=list)] * 2, 0)
    )
    assert lines[1] == "| Job | 3 | 9 | 1 |  | Peer | 2 | 2.00 | 0.5 | 4.00 |"
    assert lines[-2] == "- Speed-up over Peer: geometric mean 4.00, least 2.00."


def test_an_unknown_suite_is_named():
    with pytest.raises(ValueError, match="no suite 'x'"):
        report.run(report.Config(suites=("x",)))
