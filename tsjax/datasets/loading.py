"""Sets by name: from the user's folder, then the cache, then the network."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tsjax.datasets.dataset import Dataset
from tsjax.datasets.download import Unavailable, cache_folder, download
from tsjax.datasets.generated import generate
from tsjax.datasets.splits import name_key, read_folder, read_zip
from tsjax.errors import InputError

PAPER_SETS = ("ECG200", "FaceAll", "SwedishLeaf", "OSULeaf", "Wafer", "FiftyWords", "Coffee")

Folder = str | os.PathLike[str] | None


def load(name: str, *, data_dir: Folder = None) -> Dataset:
    """Loads a UCR or UEA set, downloading it only if it is not on this computer.

    Args:
        name: The set's name in any letter case, or the path of its zip file or folder.
            "Generated" and "GeneratedSmall" are generated series and need no files.
        data_dir: A folder of sets, or a zip file. The default is `TSJAX_DATA`.

    >>> load("GeneratedSmall").train.shape
    (24, 48)
    """
    return _find(name, data_dir) or _fetch(name)


def select(names: str | Sequence[str] | None = None, *, data_dir: Folder = None) -> list[Dataset]:
    """Loads the sets of a `--datasets` flag, given as a list or with commas between.

    A named set is never replaced. With no name, the result is those of the paper's sets that can
    be had, or else generated series; a line on standard error says what is lacking.
    """
    listed = names.split(",") if isinstance(names, str) else names or ()
    if named := [name.strip() for name in listed if name.strip()]:
        return list({d.name: d for d in (load(n, data_dir=data_dir) for n in named)}.values())
    found = {name: _find(name, data_dir) for name in PAPER_SETS}
    unreachable: set[str] = set()
    lacking = {}
    for name in PAPER_SETS:
        try:
            found[name] = found[name] or download(name, unreachable)
        except Unavailable as reason:
            lacking[name] = reason
    if lacking:
        fallback = "GENERATED series" if len(lacking) == len(PAPER_SETS) else "the other sets"
        print(
            f"No data for {', '.join(lacking)}: {next(iter(lacking.values()))}. Running on "
            f"{fallback}. Give a folder of UCR sets with --data_dir or TSJAX_DATA.",
            file=sys.stderr,
        )
    return [dataset for dataset in found.values() if dataset] or [generate()]


def _find(name: str, data_dir: Folder) -> Dataset | None:
    if name_key(name) == "generated":
        return generate()
    if name_key(name) == "generatedsmall":
        return generate(series=24, length=48, name="GeneratedSmall")
    if not _is_name(name):
        data_dir, name = name, Path(name).stem
    if data_dir := data_dir or os.environ.get("TSJAX_DATA"):
        place = Path(data_dir).expanduser()
        if not place.exists():
            raise InputError(f"{place} does not exist. Give a folder of archive sets, or a zip.")
        if found := read_folder(place, name) if place.is_dir() else read_zip(place, name):
            return found
    try:
        return read_folder(cache_folder(), name)
    except OSError:  # There is no cache, or it cannot be read.
        return None


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w -]+", text))


def _fetch(name: str) -> Dataset:
    if not _is_name(name):
        raise InputError(f"{name} lacks a pair of files named like its own name + _TRAIN, _TEST.")
    name = next((known for known in PAPER_SETS if name_key(known) == name_key(name)), name)
    try:
        return download(name, set())
    except Unavailable as reason:
        raise Unavailable(
            f"No set named {name} was found: {reason}. Check the spelling, or put {name}.zip or "
            "its TRAIN and TEST files in a folder and give that with --data_dir or TSJAX_DATA."
        ) from None
