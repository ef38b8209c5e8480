"""Finding a benchmark's file as its publisher named it: in a folder, the cache, or the network."""

import contextlib
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tsjax._system.files import written_whole
from tsjax.datasets.download import Unavailable, cache_folder
from tsjax.errors import InputError

Folder = str | os.PathLike[str] | None

_TIMEOUT = (2.5, 20.0)  # Seconds to connect, and to wait for more bytes.
_UNREADABLE = (ValueError, LookupError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class Source(NamedTuple):
    """Where a file is published."""

    address: str
    names: tuple[str, ...]  # Its own name, then any under which its content is found unpacked.
    checksum: str | None = None  # SHA-256, where it has been checked against the real file.


def _read[Content](path: Path, source: Source, reader: Callable[[Path], Content]) -> Content:
    try:
        return reader(path)
    except _UNREADABLE:
        raise InputError(
            f"{path} is damaged, or is not the publisher's file. Get it from {source.address}"
        ) from None


def _find(source: Source, data_dir: Folder) -> Path | None:
    folders = [cache_folder()]
    if data_dir := data_dir or os.environ.get("TSJAX_DATA"):
        if not Path(data_dir).expanduser().exists():
            raise InputError(f"{data_dir} does not exist. Give the folder that holds the data.")
        folders.insert(0, Path(data_dir).expanduser())
    patterns = [f"{'*/' * depth}{name}" for depth in range(5) for name in source.names]
    found = (path for folder in folders for one in patterns for path in sorted(folder.glob(one)))
    return next(found, None)


def _download[Content](source: Source, reader: Callable[[Path], Content]) -> Content:
    """Caches the file only once it has been read."""
    if os.environ.get("TSJAX_OFFLINE", "0") not in ("", "0"):
        raise Unavailable("TSJAX_OFFLINE forbids downloads")
    import pooch
    import requests

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, source.names[0])
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT)(source.address, str(path), None)
        except requests.RequestException:
            raise Unavailable("its address did not send it") from None
        if source.checksum and pooch.file_hash(str(path)) != source.checksum:
            raise Unavailable("its address sent a file with the wrong checksum")
        try:
            content = reader(path)
        except _UNREADABLE:
            raise Unavailable("its address sent something else") from None
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            cache_folder().mkdir(parents=True, exist_ok=True)
            with written_whole(cache_folder() / path.name) as kept:
                shutil.copyfile(path, kept)
    return content


def obtain[Content](source: Source, reader: Callable[[Path], Content], data_dir: Folder) -> Content:
    """What `reader` makes of the file. `data_dir` is searched four folders deep."""
    if path := _find(source, data_dir):
        return _read(path, source, reader)
    try:
        return _download(source, reader)
    except Unavailable as reason:
        raise Unavailable(
            f"{source.names[0]} was not found, and {reason}. Get it from {source.address} and give "
            "its folder with --data_dir or TSJAX_DATA."
        ) from None
