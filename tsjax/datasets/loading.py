"""Loading sets by name: from the user's folder, or else the cache, or else the network."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tsjax.datasets.dataset import Dataset
from tsjax.datasets.download import DataDir, DownloadError, cache_folder, data_folder
from tsjax.datasets.generated import generate
from tsjax.datasets.mirrors import archive_spelling, download_set
from tsjax.datasets.splits import name_key, read_folder, read_zip
from tsjax.errors import InputError

PAPER_SETS = ("ECG200", "FaceAll", "SwedishLeaf", "OSULeaf", "Wafer", "FiftyWords", "Coffee")


def load(name: str, *, data_dir: DataDir = None) -> Dataset:
    """Returns a UCR or UEA set, which is downloaded only if it is not on this computer.

    Args:
        name: The set's name in any letter case, or the path of its zip file or folder.
            "Generated" and "GeneratedSmall" are generated series and need no files.
        data_dir: A folder of sets, or a zip file. The default is `TSJAX_DATA`.

    >>> load("GeneratedSmall").train.shape
    (24, 48)
    """
    if dataset := _load_local(name, data_dir):
        return dataset
    if _is_path(name):
        raise InputError(f"{name} lacks a pair of files named like its own name + _TRAIN, _TEST.")
    try:
        return download_set(name)
    except DownloadError as reason:
        name = archive_spelling(name)
        raise DownloadError(
            f"No set named {name} was found: {reason}. Check the spelling, or put {name}.zip or "
            "its TRAIN and TEST files in a folder and give that with --data_dir or TSJAX_DATA."
        ) from None


def select(names: str | Sequence[str] | None = None, *, data_dir: DataDir = None) -> list[Dataset]:
    """Returns the sets of a `--datasets` flag, given as a list or with commas between the names.

    A named set that is not available is an error. With no name, the result is those of the paper's
    sets that are available, or generated series if none is. A line on standard error then says
    which are missing.
    """
    listed = names.split(",") if isinstance(names, str) else list(names or ())
    wanted = [name.strip() for name in listed if name.strip()]
    if not wanted:
        return _available_paper_sets(data_dir) or [generate()]
    loaded = [load(name, data_dir=data_dir) for name in wanted]
    return list({dataset.name: dataset for dataset in loaded}.values())  # Without repeats.


def _available_paper_sets(data_dir: DataDir) -> list[Dataset]:
    """Loads or downloads what it can of the paper's sets, and reports the others."""
    local = {name: _load_local(name, data_dir) for name in PAPER_SETS}
    sets = []
    failures = {}
    unreachable: set[str] = set()
    for name, dataset in local.items():
        try:
            sets.append(dataset or download_set(name, unreachable=unreachable))
        except DownloadError as reason:
            failures[name] = reason
    if failures:
        first_reason = next(iter(failures.values()))
        fallback = "the other sets" if sets else "GENERATED series"
        print(
            f"No data for {', '.join(failures)}: {first_reason}. Running on {fallback}. "
            "Give a folder of UCR sets with --data_dir or TSJAX_DATA.",
            file=sys.stderr,
        )
    return sets


def _load_local(name: str, data_dir: DataDir) -> Dataset | None:
    """Returns the set if it is generated, in the user's data or in the cache, and else None."""
    if name_key(name) == "generated":
        return generate()
    if name_key(name) == "generatedsmall":
        return generate(series=24, length=48, name="GeneratedSmall")
    if _is_path(name):
        data_dir = name
        name = Path(name).stem
    if path := data_folder(data_dir):
        dataset = read_folder(path, name) if path.is_dir() else read_zip(path, name)
        if dataset:
            return dataset
    try:
        return read_folder(cache_folder(), name)
    except OSError:  # There is no cache, or it cannot be read.
        return None


def _is_path(text: str) -> bool:
    """Returns whether `text` has a character that no set's name has, such as a slash or a dot."""
    return not re.fullmatch(r"[\w -]+", text)
