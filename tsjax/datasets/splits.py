"""Finding a set's TRAIN and TEST files in a folder or zip, and joining them into a `Dataset`."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import BinaryIO

import numpy as np

from tsjax.datasets.archive import SUFFIXES, parse_archive
from tsjax.datasets.dataset import Dataset
from tsjax.errors import InputError


def name_key(name: str) -> str:
    """What is left of a set's name once case, spaces and underscores are ignored."""
    key = re.sub(r"[\W_]", "", name).lower()
    return {"50words": "fiftywords"}.get(key, key)


def read_folder(folder: Path, name: str) -> Dataset | None:
    """Reads the set from its own files, subfolder or zip in `folder`, if it is there."""
    entries = sorted(folder.iterdir())
    own = [path for path in entries if name_key(path.stem) == name_key(name)]
    inside = [file for path in own if path.is_dir() for file in sorted(path.iterdir())]
    if found := _read_splits(map(str, inside + entries), lambda f: Path(f).read_bytes(), name):
        return found
    return next((read_zip(path, name) for path in own if path.suffix.lower() == ".zip"), None)


def read_zip(path: Path | BinaryIO, name: str) -> Dataset:
    """Reads the set from a zip file, without unpacking it."""
    try:
        with zipfile.ZipFile(path) as archive:
            found = _read_splits(archive.namelist(), archive.read, name)
    except zipfile.BadZipFile, zlib.error, EOFError:
        raise InputError(f"{path} is not a whole zip file. Delete it, or get it again.") from None
    except RuntimeError:
        raise InputError(f"{path} is locked. Unzip it, and give the folder.") from None
    if found is None:
        raise InputError(f"{path} lacks {name}_TRAIN or {name}_TEST. Name a set that it holds.")
    return found


def _read_splits(files: Iterable[str], read: Callable[[str], bytes], name: str) -> Dataset | None:
    found = {}
    for file in files:
        stem, _, split = PurePath(file).stem.rpartition("_")
        if name_key(stem) == name_key(name):
            found[split.upper(), PurePath(file).suffix.lower()] = file
    suffix = next((s for s in SUFFIXES if ("TRAIN", s) in found and ("TEST", s) in found), None)
    if suffix is None:
        return None
    paths = found["TRAIN", suffix], found["TEST", suffix]
    train, test = (parse_archive(read(path), path) for path in paths)
    if train.series.shape[1:-1] != test.series.shape[1:-1]:
        raise InputError(f"{paths[0]} and {paths[1]} differ in their channels. Get them again.")
    length = max(train.series.shape[-1], test.series.shape[-1])
    classes: tuple[str, ...] = ()
    codes = np.zeros(len(train.series) + len(test.series), int)
    if train.labels is not None and test.labels is not None:
        labels = np.concatenate([train.labels, test.labels]).tolist()
        classes = tuple(sorted(set(labels), key=_label_order))
        position = {label: index for index, label in enumerate(classes)}
        codes = np.array([position[label] for label in labels])
    return Dataset(
        PurePath(paths[0]).stem.rpartition("_")[0],
        _padded(train.series, length),
        _padded(test.series, length),
        codes[: len(train.series)],
        codes[len(train.series) :],
        classes,
    )


def _label_order(label: str) -> tuple[float, str]:
    return (int(label) if re.fullmatch(r"-?\d+", label) else np.inf), label


def _padded(series: np.ndarray, length: int) -> np.ndarray:
    widths = [(0, 0)] * (series.ndim - 1) + [(0, length - series.shape[-1])]
    return np.pad(series, widths, constant_values=np.nan)
