"""The experiments as a user starts them."""

import json
import time

import pandas as pd
import pytest

from tsjax.studies import flags

SMALL = ("--datasets=GeneratedSmall", "--rep=raw")


def test_with_no_data_the_main_command_runs_on_generated_series(run, tmp_path):
    out, err = run("impute.py", "--size=8", "--epochs=2", f"--out_dir={tmp_path}")
    results = pd.read_csv(tmp_path / "results.csv")
    assert ",".join(results) == "dataset,method,run,mse_hidden,mse_series,mse_image"
    assert set(results.method) == {"dae", "raw_dae", "adjacent_mean", "ar3", "linear", "fast"}
    assert set(results.dataset) == {"Generated"}
    assert results.mse_hidden.notna().all()
    assert "Device: " in err
    assert "GENERATED" in out
    assert "dae beats linear interpolation on 0 of 1 sets" in out
    assert json.loads((tmp_path / "settings.json").read_text())["generated"]
    assert (tmp_path / "restoration.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_ablation_resumes_to_the_same_csv(start, run, tmp_path):
    grid = (*SMALL, "--epochs=40", "--grid=seed=0,1,2,3,4,5,6,7", "--grid=rate=0.2,0.5")
    process = start("ablate.py", *grid, f"--out_dir={tmp_path}/killed")
    while not (done := list(tmp_path.glob("killed/cells/[!.]*"))) and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not (tmp_path / "killed/results.csv").exists()
    written = done[0].stat().st_mtime_ns
    for name in ("killed", "alone"):
        run("ablate.py", *grid, f"--out_dir={tmp_path}/{name}")
    assert done[0].stat().st_mtime_ns == written
    assert (tmp_path / "killed/results.csv").read_text() == (
        tmp_path / "alone/results.csv"
    ).read_text()


@pytest.mark.parametrize(
    ("script", "flag", "message"),
    [
        ("impute.py", "--datasets=NoSuchSet", "NoSuchSet"),
        ("reproduce.py", "--delay=50", "Generated: The series have 96 points, and need 103"),
        ("classify.py", "--cnn_steps=0", "steps must be above 0"),
        ("improve.py", "--reference=best", "Unknown method 'best'"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, tmp_path, script, flag, message):
    _, err = run(script, flag, f"--out_dir={tmp_path}/out", code=1)
    assert message in err.splitlines()[-1]
    assert "Traceback" not in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["rate", "rate=much", "size=1.5", "mask=maybe", "size=none", "size=true"]
)
def test_a_setting_of_the_wrong_kind_is_refused(text):
    with pytest.raises(ValueError, match=text.partition("=")[0]):
        flags.assignments([text])
