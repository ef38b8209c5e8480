"""The publishers' files, as generated stand-ins in their layouts, from a loopback server."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from tsjax.datasets import published


def hourly(rows, columns, value):
    hours = pd.date_range("2014-05-01 01:00", periods=rows, freq="h", name="datetime")
    return pd.DataFrame(np.full((rows, columns), value), hours).to_csv()


def test_a_download_is_read_and_kept(hosts, cache, monkeypatch):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, value in (("ground", 1), ("missing", 2)):
            archive.writestr(f"Code/STMVL/SampleData/pm25_{name}.txt", hourly(8759, 36, value))
    hosts[0].pages["/STMVL-Release.zip"] = stream.getvalue()
    cache.parent.write_text("A file, so that no folder can be made here.")
    assert len(published.aqi36()[0]) == 8759
    cache.parent.unlink()
    for offline in "01":
        monkeypatch.setenv("TSJAX_OFFLINE", offline)
        assert [table.iloc[0, 0] for table in published.aqi36()] == [1, 2]


def test_a_wrong_download_is_refused_and_not_kept(hosts, cache):
    hosts[0].pages["/set-a.tar.gz"] = b"<html>Sign in</html>"
    hosts[0].pages["/ETTh1.csv"] = hourly(17420, 7, 0).encode()
    loads = {
        "something other": published.physionet,
        "checksum": published.ett,
        "answered 404": published.beijing,
    }
    for message, load in loads.items():
        with pytest.raises(ValueError, match=f"{message}.*--data_dir"):
            load()
    assert not cache.exists()


def test_a_local_file_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "ETTh1.csv").write_text(hourly(17000, 7, 0))
    with pytest.raises(ValueError, match="is damaged"):
        published.ett(data_dir=tmp_path)


def test_the_beijing_archive_may_come_inside_another(shared_data, tmp_path):
    outer, inner = published.FILES["beijing"].name, published.FILES["beijing"].unpacked_name
    with zipfile.ZipFile(tmp_path / outer, "w") as archive:
        archive.write(shared_data / "published" / inner, inner)
        archive.writestr("data.csv", "not,this\n")
    assert published.beijing(tmp_path)["Dongsi"].shape == (35064, 11)
