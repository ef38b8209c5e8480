import hashlib
import http.server
import io
import json
import threading
import zipfile

import numpy as np
import pytest

from tsjax.datasets import PAPER_SETS, download, generate, load, select


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{name}.txt"), "Prose about the set.")
        archive.writestr(zipfile.ZipInfo(f"{name}_TRAIN.txt"), "10 1 2\n2 3 4\n")
        archive.writestr(zipfile.ZipInfo(f"{name}_TEST.txt"), "2 5 6 7\n")
    return stream.getvalue()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return download.cache_folder()


@pytest.fixture
def server(monkeypatch):
    """Loopback addresses in place of the real ones. `pages` holds bytes, or None to hang up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(self.path)
            if site.pages.get(self.path, b"") is None:
                return
            self.send_response(200 if self.path in site.pages else 404)
            self.end_headers()
            self.wfile.write(site.pages.get(self.path, b""))

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.pages, site.asked = {}, []
        site.root = root = f"http://127.0.0.1:{site.server_port}"
        monkeypatch.setattr(download, "ADDRESSES", [f"{root}/{n}/{{name}}.zip" for n in (1, 2)])
        monkeypatch.setattr(download, "ZENODO", f"{root}/records/{{record}}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TSJAX_OFFLINE", "0")
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


def test_a_local_zip_loads_without_a_network(tmp_path):
    (tmp_path / "ECG200.zip").write_bytes(zipped("ECG200"))
    for dataset in load("ecg200", data_dir=tmp_path), load(str(tmp_path / "ECG200.zip")):
        assert (dataset.name, dataset.classes, dataset.generated) == ("ECG200", ("2", "10"), False)
        np.testing.assert_array_equal(dataset.train, [[1, 2, np.nan], [3, 4, np.nan]])
        assert (dataset.train_labels.tolist(), dataset.test_labels.tolist()) == ([1, 0], [0])


def test_the_papers_names_find_folders_through_the_environment(tmp_path, monkeypatch):
    zipfile.ZipFile(io.BytesIO(zipped("FiftyWords"))).extractall(tmp_path / "FiftyWords")
    monkeypatch.setenv("TSJAX_DATA", str(tmp_path))
    assert [dataset.name for dataset in select("50words, 50 Words")] == ["FiftyWords"]


def test_the_published_zip_equals_the_published_folder(shared_data):
    one, other = (load("ECG200", data_dir=shared_data / place) for place in ("formats", "ucr"))
    np.testing.assert_allclose(one.test, other.test, atol=1e-6)
    np.testing.assert_array_equal(one.test_labels, other.test_labels)
    digest = hashlib.sha256((shared_data / "formats" / "ECG200.zip").read_bytes()).hexdigest()
    assert digest == download.CHECKSUMS["ECG200"]


def test_a_download_is_cached(server):
    server.pages["/1/Toy.zip"] = zipped("Toy")
    assert load("Toy").name == load("toy").name == "Toy"
    assert server.asked == ["/1/Toy.zip"]


def test_a_wrong_checksum_moves_on_to_the_second_address(server, cache, monkeypatch):
    good = zipped("Coffee")
    monkeypatch.setitem(download.CHECKSUMS, "Coffee", hashlib.sha256(good).hexdigest())
    server.pages |= {"/1/Coffee.zip": good + b"tampered", "/2/Coffee.zip": good}
    load("coffee")
    assert [path.read_bytes() for path in cache.iterdir()] == [good]


@pytest.mark.parametrize("page", [None, b"<html>Down for repairs</html>", zipped("Toy")[:-30]])
def test_a_failed_download_gives_one_message_and_caches_nothing(server, cache, page):
    if page:
        server.pages["/1/Toy.zip"] = page
    with pytest.raises(ValueError, match=r"No set named Toy.*404.*--data_dir"):
        select(["Toy"])
    assert not cache.exists()


def test_offline_mode_asks_no_server(server, monkeypatch):
    monkeypatch.setenv("TSJAX_OFFLINE", "1")
    with pytest.raises(ValueError, match="TSJAX_OFFLINE"):
        load("ECG200")
    assert not server.asked


def test_with_no_data_and_no_name_generated_series_stand_in(server, capsys):
    server.pages = dict.fromkeys(["/1/ECG200.zip", "/2/ECG200.zip", "/records/11186675"])
    (dataset,) = select()
    assert dataset.generated and dataset.name == "Generated"
    assert "GENERATED" in capsys.readouterr().err
    assert len(server.asked) == 3  # Not three for each of the seven sets.


@pytest.mark.parametrize("writable", [True, False])
def test_every_set_that_can_be_had_is_used(server, cache, writable, monkeypatch, capsys):
    monkeypatch.setattr(download, "CHECKSUMS", {})
    if not writable:
        cache.parent.write_text("A file, so that no folder can be made here.")
    had = [name for name in PAPER_SETS if name != "OSULeaf"]
    server.pages = {"/1/ECG200.zip": None} | {f"/2/{name}.zip": zipped(name) for name in had}
    assert [dataset.name for dataset in select()] == had
    assert "No data for OSULeaf:" in capsys.readouterr().err
    assert cache.is_dir() == writable


def test_zenodo_is_the_last_resort_and_its_files_are_checked(server):
    content, files = b"@classLabel true a\n@data\n1,2,3:a\n", []
    for key in ("OSULeaf_TRAIN.ts", "OSULeaf_TEST.ts"):
        checksum, links = (
            f"md5:{hashlib.md5(content).hexdigest()}",
            {"self": f"{server.root}/{key}"},
        )
        files.append({"key": key, "checksum": checksum, "links": links})
        server.pages[f"/{key}"] = content
    server.pages["/records/11197848"] = json.dumps({"files": files}).encode()
    server.pages["/OSULeaf_TEST.ts"] = content.replace(b"3", b"4")
    with pytest.raises(ValueError, match="wrong checksum"):
        load("OSULeaf")
    server.pages["/OSULeaf_TEST.ts"] = content
    assert load("osu leaf").test.tolist() == [[1, 2, 3]]
    server.asked.clear()
    assert load("OSULeaf").classes == ("a",) and not server.asked


def test_with_some_data_the_missing_sets_are_named(tmp_path, capsys):
    (tmp_path / "Wafer.zip").write_bytes(zipped("Wafer"))
    assert [dataset.name for dataset in select(data_dir=tmp_path)] == ["Wafer"]
    message = capsys.readouterr().err
    assert [name for name in PAPER_SETS if name not in message] == ["Wafer"]


def test_a_mistyped_folder_is_not_passed_over(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        select(data_dir=tmp_path / "nowhere")


def test_generated_classes_can_be_told_apart():
    data = generate()
    distances = np.linalg.norm(data.test[:, None] - data.train[None], axis=-1)
    assert distances.min() > 0
    assert np.mean(data.train_labels[distances.argmin(axis=1)] == data.test_labels) > 0.95
