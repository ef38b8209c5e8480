"""The publishers' files, as generated stand-ins in their layouts, from a loopback server."""

import functools
import http.server
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest

from tsjax.datasets import published
from tsjax.datasets.download import cache_folder


def hourly(rows, columns, value):
    hours = pd.date_range("2014-05-01 01:00", periods=rows, freq="h", name="datetime")
    return pd.DataFrame(np.full((rows, columns), value), hours).to_csv()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder whose files are served in place of the publishers'."""
    (folder := tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        for name, source in published.SOURCES.items():
            address = f"http://127.0.0.1:{server.server_port}/{source.names[0]}"
            monkeypatch.setitem(published.SOURCES, name, source._replace(address=address))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TSJAX_OFFLINE", "0")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder
        server.shutdown()


def test_a_download_is_read_and_kept(site, monkeypatch):
    with zipfile.ZipFile(site / "STMVL-Release.zip", "w") as archive:
        for name, value in (("ground", 1), ("missing", 2)):
            archive.writestr(f"Code/STMVL/SampleData/pm25_{name}.txt", hourly(8759, 36, value))
    (blocked := site / "blocked").touch()
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(blocked))
        assert len(published.aqi36()[0]) == 8759
    for offline in "01":
        monkeypatch.setenv("TSJAX_OFFLINE", offline)
        assert [table.iloc[0, 0] for table in published.aqi36()] == [1, 2]


def test_a_wrong_download_is_refused_and_not_kept(site):
    (site / "set-a.tar.gz").write_text("<html>Sign in</html>")
    (site / "ETTh1.csv").write_text(hourly(17420, 7, 0))
    loads = {
        "something else": published.physionet,
        "checksum": published.ett,
        "did not send": published.beijing,
    }
    for message, load in loads.items():
        with pytest.raises(ValueError, match=f"{message}.*--data_dir"):
            load()
    assert not list(cache_folder().glob("*"))


def test_a_local_file_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "ETTh1.csv").write_text(hourly(17000, 7, 0))
    with pytest.raises(ValueError, match="is damaged"):
        published.ett(data_dir=tmp_path)


def test_the_beijing_archive_may_come_inside_another(shared_data, tmp_path):
    outer, inner = published.SOURCES["beijing"].names
    with zipfile.ZipFile(tmp_path / outer, "w") as archive:
        archive.write(shared_data / "published" / inner, inner)
        archive.writestr("data.csv", "not,this\n")
    assert published.beijing(tmp_path)["Dongsi"].shape == (35064, 11)
