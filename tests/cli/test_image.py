import io
import os
import sys
import zipfile
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tsjax
from tsjax.cli import main

X = np.random.default_rng(0).normal(size=(2, 40)).round(3)
X[1, 25] = np.nan
ARCHIVE = "".join(
    f"{label}\t" + "\t".join(map(str, x)) + "\n" for label, x in zip("12", X, strict=True)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"2024-01-01 00:{i:02},{a},{b}".replace("nan", "") for i, (a, b) in enumerate(X.T)]
    (tmp_path / "in.csv").write_text("\n".join(["time,a,../b", *rows]))
    (tmp_path / "Set_TRAIN.tsv").write_text(ARCHIVE)
    return tmp_path


def image(line):
    main(["image", *line.split()])


@pytest.mark.parametrize("source", ["in.csv", "Set_TRAIN.tsv"])
@pytest.mark.parametrize(
    "flags, right",
    [
        ("", lambda: tsjax.recurrence_plot(X)),
        (
            "--delay=2 --threshold=0.2 --by=rate",
            lambda: tsjax.recurrence_plot(X, delay=2, threshold=0.2, by="rate"),
        ),
        ("--kind=GADF --size=8", lambda: tsjax.gadf(X, size=8)),
        ("--kind=gasf --shared-range", lambda: tsjax.gasf(X, scale=tsjax.fit_scale(X, axis=None))),
        ("--kind=mtf --bins=3", lambda: tsjax.mtf(X, bins=3)),
    ],
)
def test_the_array_equals_the_library(source, flags, right):
    image(f"{source} -o out.npy {flags}")
    assert_allclose(np.load("out.npy"), right(), atol=1e-6)


def test_a_table_may_come_from_standard_input(folder, monkeypatch):
    text = io.BytesIO((folder / "in.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(text))
    image("- -o out.npy --kind=gasf")
    assert_allclose(np.load("out.npy"), tsjax.gasf(X), atol=1e-6)


def test_a_zip_gives_both_splits_with_names_and_labels():
    with zipfile.ZipFile("Set.zip", "w") as archive:
        for split in ("TRAIN", "TEST"):
            archive.writestr(f"Set_{split}.tsv", ARCHIVE)
    image("Set.zip -o out.npz --kind=gasf")
    with np.load("out.npz") as saved:
        assert_array_equal(saved["images"], tsjax.gasf(np.vstack([X, X])))
        assert list(saved["labels"]) == list("1212") and saved["names"][2] == "test_0"


@pytest.mark.parametrize("kind, draw", [("gasf", tsjax.gasf), ("rp", tsjax.recurrence_plot)])
def test_pictures_are_named_safely_and_show_gaps_in_grey(folder, kind, draw):
    image(f"in.csv -o out --kind={kind}")
    files = sorted((folder / "out").iterdir())
    assert [file.name for file in files] == ["0_a.png", "1_b.png"]
    grey = (matplotlib.image.imread(files[1])[..., :3] == np.float32(0.6)).all(axis=-1)
    assert_array_equal(grey, np.isnan(draw(X[1])))


def test_an_empty_folder_that_exists_works_as_on_windows(folder, monkeypatch):
    rename = os.rename

    def rename_as_on_windows(source, target):
        if Path(target).is_dir():
            raise PermissionError("Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename_as_on_windows)
    monkeypatch.setattr(os, "replace", rename_as_on_windows)
    (folder / "out").mkdir()
    image("in.csv -o out --kind=gasf")
    assert len(list((folder / "out").iterdir())) == 2


def test_channels_and_unequal_lengths(folder):
    (folder / "in.ts").write_text("@classLabel false\n@data\n1,2,4:3,1,2\n1,2,3,5:5,1,2,1\n")
    image("in.ts -o out.npy --kind=gasf --size=3")
    assert_array_equal(np.load("out.npy")[0], tsjax.gasf([[1, 2, 4], [3, 1, 2]]))
    image("in.ts -o out --dimension=1 --shared-range")
    sides = [len(matplotlib.image.imread(file)) for file in sorted((folder / "out").iterdir())]
    assert sides == [3, 3, 4, 4]


def test_a_long_series_is_reduced_by_default(folder):
    (folder / "long.csv").write_text("x\n" + "\n".join(map(str, np.sin(np.arange(3000)))))
    image("long.csv -o one.png --kind=gasf")
    assert matplotlib.image.imread("one.png").shape[:2] == (1024, 1024)


@pytest.mark.parametrize(
    "line, message",
    [
        ("in.csv -o out --delay=30", "at least 61"),
        ("in.csv -o out.npz --size=0", "size must"),
        ("in.csv -o out.npy --size=1000000", "smaller size"),
        ("in.csv -o out.png", "2 pictures"),
        ("in.csv -o out.jpg", "Cannot write .jpg"),
        ("in.csv -o .", "new or empty folder"),
        ("in.csv -o in.csv", "is the input"),
        ("in.csv -o out --bins=3", "--bins needs --kind=mtf"),
        ("Set_TRAIN.tsv -o out --missing=0", "--missing needs --layout=table"),
        ("absent.zip -o out", "No such file"),
    ],
)
def test_a_refusal_leaves_nothing_behind(folder, line, message):
    before = sorted(folder.iterdir())
    with pytest.raises(SystemExit, match=message):
        image(line)
    assert sorted(folder.iterdir()) == before
