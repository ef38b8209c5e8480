"""`tsjax fill`: its files, added columns and report."""

import errno
import gzip
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tsjax.cli import main
from tsjax.tables import table
from tsjax.tables.formats import files
from tsjax.tables.formats.arrays import read_series

GAPPY, WHOLE = b"t,x\n1,1\n2,\n3,3\n", b"t,x\n1,1\n2,2\n3,3\n"


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_bytes(GAPPY)


def test_standard_input_and_output(monkeypatch, capsysbinary):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(GAPPY))))
    main(["fill", "-"])
    assert capsysbinary.readouterr().out == WHOLE


def test_the_input_may_follow_the_options():
    main(["fill", "--seed", "1", "-o", "out.csv", "in.csv"])
    assert Path("out.csv").read_bytes() == WHOLE


def test_gzip():
    main(["fill", "in.csv", "-o", "out.csv.gz"])
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == WHOLE
    Path("whole.gz").write_bytes(gzip.compress(WHOLE, mtime=5))
    main(["fill", "whole.gz", "-o", "same.gz"])
    assert Path("same.gz").read_bytes() == Path("whole.gz").read_bytes()
    Path("cut.gz").write_bytes(gzip.compress(WHOLE)[:-9])
    with pytest.raises(SystemExit, match="cut-off"):
        main(["fill", "cut.gz"])


def test_the_input_is_written_over_only_when_asked():
    Path("link.csv").symlink_to("in.csv")
    for flags in (["-o", "./in.csv"], ["-o", "link.csv"], ["--report", "in.csv"]):
        with pytest.raises(SystemExit, match="the input are both"):
            main(["fill", "in.csv", *flags])
    assert Path("in.csv").read_bytes() == GAPPY
    main(["fill", "in.csv", "--in-place"])
    assert Path("in.csv").read_bytes() == WHOLE


def test_a_full_disk_leaves_the_folder_as_it_was(monkeypatch):
    write = Path.write_bytes

    def write_until_full(path, data):
        write(path, data[:5])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(SystemExit, match="No space"):
        main(["fill", "in.csv", "--in-place"])
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"in.csv": GAPPY}


@pytest.mark.parametrize(("module", "limit"), [(table, "MAX_CELLS"), (files, "MAX_BYTES")])
def test_a_table_over_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(SystemExit, match=r"limit.*Split it"):
        main(["fill", "in.csv"])


def test_added_columns(fill_text):
    assert fill_text("t;x;y\n1;1,5;1\n2;;2\n3;3,5;3\n", "--flags", "--intervals") == (
        "t;x;y;x_filled;x_lower;x_upper;y_filled;y_lower;y_upper\n"
        "1;1,5;1;0;;;0;;\n2;2,5;2;1;1,5;3,5;0;;\n3;3,5;3;0;;;0;;\n"
    )
    assert fill_text("x\n1\n\n3\n", "--flags") == "x,x_filled\n1,0\n2,1\n3,0\n"


def test_an_added_header_is_never_a_formula(fill_text):
    header = '=1+1,@x,-x,"a;=b",x_filled'
    output = fill_text(header + "\n1,1,1,1,1\n,,,,\n3,3,3,3,3\n", "--flags")
    added = "1+1_filled,x_filled_,x_filled__,a_=b_filled,x_filled_filled"
    assert output.splitlines()[0] == f"{header},{added}"


def test_several_files_go_to_a_folder_and_a_bad_one_stops_no_other():
    Path("bad.csv").write_text("")
    Path("other.csv").write_bytes(GAPPY)
    Path("out").mkdir()
    with pytest.raises(SystemExit, match=r"1 of 3 files failed: bad\.csv"):
        main(["fill", "in.csv", "bad.csv", "other.csv", "-o", "out"])
    assert {p.name: p.read_bytes() for p in Path("out").iterdir()} == {
        "in.csv": WHOLE,
        "other.csv": WHOLE,
    }
    for flags, message in ((["-o", "one.csv"], "a folder"), (["-o", "."], "are both")):
        with pytest.raises(SystemExit, match=message):
            main(["fill", "in.csv", "other.csv", *flags])
    with pytest.raises(SystemExit, match="-o and -o are both"):
        main(["fill", "in.csv", "out/in.csv", "-o", str(Path("out").resolve())])


def test_draws_are_written_beside_the_output():
    Path("in.csv").write_text("t,x\n1,1.25\n2,\n3,3.25\n")
    main(["fill", "in.csv", "-o", "out.csv", "--draws=2"])
    values = [pd.read_csv(f"out{name}.csv")["x"].tolist() for name in ("", ".draw1", ".draw2")]
    assert [own[::2] for own in values] == [[1.25, 3.25]] * 3
    assert len({own[1] for own in values}) == 3


def test_a_file_behind_an_open_descriptor_loses_nothing():
    Path("log").write_bytes(b"earlier\n")
    with Path("log").open("ab") as log:
        main(["fill", "in.csv", "-o", f"/dev/fd/{log.fileno()}"])
    assert Path("log").read_bytes() == b"earlier\n" + WHOLE
    with Path("both").open("wb") as both:
        name = f"/dev/fd/{both.fileno()}"
        main(["fill", "in.csv", "-o", name, "--report", name])
    assert WHOLE in Path("both").read_bytes() and b"<!doctype" in Path("both").read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_in_place_keeps_the_owner_and_the_mode():
    os.chown("in.csv", 1234, 4321)
    Path("in.csv").chmod(0o640)
    main(["fill", "in.csv", "--in-place"])
    status = Path("in.csv").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 4321, 0o640)


def test_a_place_that_cannot_be_written_is_refused_before_the_work(core, monkeypatch):
    Path("loop").symlink_to("loop")
    with pytest.raises(SystemExit, match="go round in a loop"):
        main(["fill", "in.csv", "-o", "loop"])
    with pytest.raises(SystemExit, match="go round in a loop"):
        main(["fill", "loop", "-o", "out.csv"])
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_dir())
    with pytest.raises(SystemExit, match="its folder is read-only"):
        main(["fill", "in.csv", "--in-place"])
    assert not core.fits


def test_ctrl_c_and_a_closed_pipe_end_the_command_in_silence():
    command = [sys.executable, "-m", "tsjax", "fill"]
    os.mkfifo("slow")
    # A background job ignores Ctrl-C, as would its child, and this test would wait for ever.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*command, "slow", "-o", "out.csv"], stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, previous)
    with process, Path("slow").open("wb"):  # It opens once the command is reading.
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "slow"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, input=WHOLE, stdout=writer, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_text_without_gaps_waits_for_no_heavy_library():
    Path("in.csv").write_text("time,x\n2024-01-01 00:00,1\n2024-01-01 01:00,2\n")
    script = """
import sys, tsjax.cli
tsjax.cli.main(["fill", "in.csv"])
heavy = {"jax", "pandas", "matplotlib", "scipy", "pyarrow", "openpyxl", "dask"}
assert not heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_read_series_gives_even_steps_oldest_first():
    Path("in.csv").write_text("time,sky,x\n4,fog,4\n2,fog,2\n1,sun,1\n")
    assert str({k: v.tolist() for k, v in read_series("in.csv").items()}) == (
        "{'x': [1.0, 2.0, nan, 4.0]}"
    )


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("AirQualityUCI", ["--missing=-200"], "8,258 cells in 12 columns"),
        ("BicycleWeather", ["--missing=-9999"], "51 cells in 6 columns"),
        ("pollution", [], "2,067 cells in 1 column"),
        ("co2", [], "59 cells in 1 column"),
        ("ambient_temperature_system_failure", ["--insert-rows"], "621 cells in 1 column"),
    ],
)
def test_published_files_with_gaps(shared_data, capsys, name, flags, said):
    main(["fill", str(shared_data / "real" / f"{name}.csv"), "-o", "out.csv", "--no-check", *flags])
    assert f"Filled {said}." in capsys.readouterr().err
    if name.startswith("ambient"):
        assert pd.to_datetime(pd.read_csv("out.csv")["timestamp"]).diff().nunique() == 1


@pytest.mark.parametrize(
    "name",
    ["ETTh2", "TravelTime_387", "bikes", "machine_temperature_system_failure", "weather_2012"],
)
def test_published_files_without_gaps_come_back_byte_for_byte(shared_data, name):
    source = shared_data / "real" / f"{name}.csv"
    main(["fill", str(source), "-o", "out.csv"])
    assert Path("out.csv").read_bytes() == source.read_bytes()
