import hashlib
import io
import json
import zipfile

import numpy as np
import pytest

from tsjax.datasets import PAPER_SETS, generate, load, mirrors, select


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{name}.txt"), "Prose about the set.")
        archive.writestr(zipfile.ZipInfo(f"{name}_TRAIN.txt"), "10 1 2\n2 3 4\n")
        archive.writestr(zipfile.ZipInfo(f"{name}_TEST.txt"), "2 5 6 7\n")
    return stream.getvalue()


def publish_record(zenodo, record, name, content):
    files = []
    for key in (f"{name}_TRAIN.ts", f"{name}_TEST.ts"):
        checksum = f"md5:{hashlib.md5(content).hexdigest()}"
        files.append({"key": key, "checksum": checksum, "links": {"self": f"{zenodo.root}/{key}"}})
        zenodo.pages[f"/{key}"] = content
    zenodo.pages[f"/records/{record}"] = json.dumps({"files": files}).encode()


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
    assert f"sha256:{digest}" == mirrors.CHECKSUMS["ECG200"]


def test_a_download_is_cached(hosts):
    site, _, _ = hosts
    site.pages["/Toy.zip"] = zipped("Toy")
    assert load("Toy").name == load("toy").name == "Toy"
    assert [host.asked for host in hosts] == [["/Toy.zip"], [], []]


def test_a_wrong_checksum_moves_on_to_the_second_address(hosts, cache, monkeypatch):
    site, mirror, _ = hosts
    good = zipped("Coffee")
    monkeypatch.setitem(mirrors.CHECKSUMS, "Coffee", f"sha256:{hashlib.sha256(good).hexdigest()}")
    site.pages["/Coffee.zip"], mirror.pages["/Coffee.zip"] = good + b"tampered", good
    load("coffee")
    assert [path.read_bytes() for path in cache.iterdir()] == [good]


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (None, "could not be reached"),
        (1000, "did not send the whole file"),
        (b"<html>Down for repairs</html>", "sent something other"),
        (zipped("Toy")[:-30], "sent something other"),
        (zipped("Another"), "sent something other"),
    ],
    ids=["hangs up", "stops early", "a web page", "half a zip", "another set"],
)
def test_a_failed_download_gives_each_reason_and_caches_nothing(hosts, cache, page, reason):
    hosts[0].pages["/Toy.zip"] = page
    with pytest.raises(ValueError, match=rf"No set named Toy.*{reason}.*404.*--data_dir"):
        select(["Toy"])
    assert not cache.exists()


def test_offline_mode_asks_no_server(hosts, monkeypatch):
    monkeypatch.setenv("TSJAX_OFFLINE", "1")
    with pytest.raises(ValueError, match="TSJAX_OFFLINE"):
        load("ECG200")
    assert not any(host.asked for host in hosts)


def test_with_no_data_and_no_name_generated_series_stand_in(hosts, capsys):
    for host in hosts:
        host.pages = dict.fromkeys(["/ECG200.zip", "/records/11186675"])
    (dataset,) = select()
    assert dataset.generated and dataset.name == "Generated"
    assert "GENERATED" in capsys.readouterr().err
    assert [len(host.asked) for host in hosts] == [1, 1, 1]  # Not once for each of the seven sets.


@pytest.mark.parametrize("writable", [True, False])
def test_every_available_set_is_used(hosts, cache, writable, monkeypatch, capsys):
    site, mirror, _ = hosts
    monkeypatch.setattr(mirrors, "CHECKSUMS", {})
    if not writable:
        cache.parent.write_text("A file, so that no folder can be made here.")
    available = [name for name in PAPER_SETS if name != "OSULeaf"]
    site.pages["/ECG200.zip"] = None
    mirror.pages = {f"/{name}.zip": zipped(name) for name in available}
    assert [dataset.name for dataset in select()] == available
    assert "No data for OSULeaf:" in capsys.readouterr().err
    assert cache.is_dir() == writable


@pytest.mark.parametrize(
    ("typed", "name", "record"),
    [
        ("osu leaf", "OSULeaf", 11197848),
        ("gunpoint", "GunPoint", 11191244),
        ("pems_sf", "PEMS-SF", 11206252),
    ],
)
def test_zenodo_is_the_last_resort_and_its_files_are_checked(hosts, typed, name, record):
    _, _, zenodo = hosts
    content = b"@classLabel true a\n@data\n1,2,3:a\n"
    publish_record(zenodo, record, name, content)
    zenodo.pages[f"/{name}_TEST.ts"] = content.replace(b"3", b"4")
    with pytest.raises(ValueError, match="wrong checksum"):
        load(name)
    zenodo.pages[f"/{name}_TEST.ts"] = content
    assert load(typed).test.tolist() == [[1, 2, 3]]
    zenodo.asked.clear()
    assert load(name).classes == ("a",) and not zenodo.asked


@pytest.mark.parametrize("page", [b"<html>Busy</html>", b"[]", b'{"files": []}'])
def test_a_zenodo_record_without_the_files_is_named(hosts, page):
    hosts[2].pages["/records/11191244"] = page
    with pytest.raises(ValueError, match=r"11191244 does not list GunPoint_TRAIN\.ts"):
        load("GunPoint")


def test_each_of_the_158_archive_sets_has_a_name_and_a_record_of_its_own():
    records = mirrors.zenodo_records()
    assert len(set(records.values())) == 158
    assert [mirrors.archive_spelling(name.upper()) for name in records] == list(records)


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
