import pytest

from tsjax._system.files import written_whole


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), written_whole(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "a.csv"
    path.touch(mode=0o640)
    with written_whole(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name, message", [("", "is a folder"), ("no/a.csv", "does not exist")])
def test_a_bad_place_is_named(tmp_path, name, message):
    with pytest.raises(ValueError, match=message), written_whole(tmp_path / name):
        pass
