"""Finding a set's TRAIN and TEST files in a folder or zip, and joining them into a `Dataset`."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

import numpy as np

from tsjax.datasets.archive import Split, parse_archive
from tsjax.datasets.dataset import Dataset
from tsjax.errors import InputError

_SUFFIXES = (".tsv", ".ts", ".txt", ".arff", ".csv", "")  # In order of preference.


def name_key(name: str) -> str:
    """Returns the form in which names are compared: lower case, letters and digits only.

    >>> name_key("OSU leaf"), name_key("50words")
    ('osuleaf', 'fiftywords')
    """
    key = re.sub(r"[\W_]", "", name).lower()
    return "fiftywords" if key == "50words" else key  # The archive renamed that set.


def read_folder(folder: Path, name: str) -> Dataset | None:
    """Returns the set from its files, its subfolder or its zip in `folder`, or None if absent."""
    entries = sorted(folder.iterdir())
    named = [path for path in entries if name_key(path.stem) == name_key(name)]
    in_subfolders = [*sorted(path.iterdir()) for path in named if path.is_dir()]
    if pair := _find_pair(map(str, in_subfolders + entries), name):
        return _read_pair(*pair, read=lambda file: Path(file).read_bytes())
    zips = [path for path in named if path.suffix.lower() == ".zip"]
    return read_zip(zips[0], name) if zips else None


def read_zip(path: Path, name: str) -> Dataset:
    """Returns the set from a zip file, without unpacking it."""
    try:
        with zipfile.ZipFile(path) as archive:
            if pair := _find_pair(archive.namelist(), name):
                return _read_pair(*pair, read=archive.read)
    except zipfile.BadZipFile, zlib.error, EOFError:
        raise InputError(f"{path} is not a whole zip file. Delete it, or get it again.") from None
    except RuntimeError:  # It needs a password.
        raise InputError(f"{path} is locked. Unzip it, and give the folder.") from None
    raise InputError(f"{path} lacks {name}_TRAIN or {name}_TEST. Name a set that it holds.")


def _find_pair(files: Iterable[str], name: str) -> tuple[str, str] | None:
    """Returns the set's TRAIN and TEST files, with the first of `_SUFFIXES` that both have."""
    found = {}
    for file in files:
        set_name, _, split = PurePath(file).stem.rpartition("_")
        if name_key(set_name) == name_key(name):
            found[split.upper(), PurePath(file).suffix.lower()] = file
    for suffix in _SUFFIXES:
        if ("TRAIN", suffix) in found and ("TEST", suffix) in found:
            return found["TRAIN", suffix], found["TEST", suffix]
    return None


def _read_pair(train_file: str, test_file: str, *, read: Callable[[str], bytes]) -> Dataset:
    """Parses both files, and gives their series one length and their labels one numbering."""
    train = parse_archive(read(train_file), train_file)
    test = parse_archive(read(test_file), test_file)
    if train.series.shape[1:-1] != test.series.shape[1:-1]:
        raise InputError(f"{train_file} and {test_file} differ in their channels. Get them again.")
    length = max(train.series.shape[-1], test.series.shape[-1])
    classes, codes = _encode_labels(train, test)
    return Dataset(
        name=PurePath(train_file).stem.rpartition("_")[0],
        train=_pad_to(train.series, length),
        test=_pad_to(test.series, length),
        train_labels=codes[: len(train.series)],
        test_labels=codes[len(train.series) :],
        classes=classes,
    )


def _encode_labels(train: Split, test: Split) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the sorted classes, and the index of each series' class, with TRAIN's first."""
    if train.labels is None or test.labels is None:
        return (), np.zeros(len(train.series) + len(test.series), int)
    labels = np.concatenate([train.labels, test.labels]).tolist()
    classes = tuple(sorted(set(labels), key=_label_order))
    index_of = {label: index for index, label in enumerate(classes)}
    return classes, np.array([index_of[label] for label in labels])


def _label_order(label: str) -> tuple[float, str]:
    """Returns a sort key that puts integers first, by value, and then other labels as text."""
    value = int(label) if re.fullmatch(r"-?\d+", label) else np.inf
    return value, label


def _pad_to(series: np.ndarray, length: int) -> np.ndarray:
    """Appends NaN to each series, up to `length`."""
    widths = [(0, 0)] * (series.ndim - 1) + [(0, length - series.shape[-1])]
    return np.pad(series, widths, constant_values=np.nan)
