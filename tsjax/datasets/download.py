"""The one downloader, and the folders in which data is looked for before it is downloaded."""

import os
import shutil
import sys
import tarfile
import tempfile
import urllib.parse
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import platformdirs
lazy import pooch
lazy import requests

from tsjax._system.files import written_whole
from tsjax.errors import InputError

type DataDir = str | os.PathLike[str] | None

USER_AGENT = "tsjax (data set downloader)"  # Zenodo has refused the default one of `requests`.
_TIMEOUT = (2.5, 20.0)  # Seconds to connect, and to wait for more bytes.
READ_ERRORS = (ValueError, LookupError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
"""What a reader raises on a file that is damaged, or is not the one that it expects."""


class DownloadError(InputError):
    """A file is not on this computer, and could not be downloaded."""


class _UnreachableError(DownloadError):
    """The host did not answer at all."""


def data_folder(data_dir: DataDir) -> Path | None:
    """Returns the path of the user's data: `data_dir`, or else `TSJAX_DATA`, or else None."""
    given = data_dir or os.environ.get("TSJAX_DATA")
    if not given:
        return None
    path = Path(given).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder or zip that holds the data.")
    return path


def cache_folder() -> Path:
    """Returns the folder in which downloads are kept."""
    return platformdirs.user_cache_path("tsjax") / "datasets"


def fetch(url: str, path: Path, checksum: str | None = None) -> None:
    """Saves `url` as `path`, and compares it with a `checksum` such as "sha256:9f86..."."""
    downloader = pooch.HTTPDownloader(
        headers={"User-Agent": USER_AGENT}, timeout=_TIMEOUT, chunk_size=2**16
    )
    try:
        downloader(url, str(path), None)
    except requests.ConnectionError, requests.Timeout:
        raise _UnreachableError(f"{url} could not be reached") from None
    except requests.RequestException as error:
        if error.response is not None:
            raise DownloadError(f"{url} answered {error.response.status_code}") from None
        raise DownloadError(f"{url} did not send the whole file") from None
    if checksum:
        algorithm, _, digest = checksum.partition(":")
        if pooch.file_hash(str(path), algorithm) != digest:
            raise DownloadError(f"{url} sent a file with the wrong checksum")


class Source(NamedTuple):
    """One address of a file.

    Attributes:
        url: The address.
        checksum: The file's checksum, if it is known.
        save: What saves the file. It is called as `fetch` is.
    """

    url: str
    checksum: str | None = None
    save: Callable[[str, Path, str | None], None] = fetch


def download[Content](
    filename: str,
    sources: Iterable[Source],
    read: Callable[[Path], Content],
    *,
    unreachable: set[str] | None = None,
) -> Content:
    """Returns what `read` makes of the first good copy of a file, and caches that copy.

    Args:
        filename: The name under which the file is cached.
        sources: The addresses to try, in order.
        read: Parses the file. A copy that it cannot parse is discarded.
        unreachable: Hosts to skip. A host that does not answer is added to it, so that an offline
            user who loads several files waits only once for each host.

    Raises:
        DownloadError: If no source gave a good copy. The message has each one's reason.
    """
    if os.environ.get("TSJAX_OFFLINE", "0") not in ("", "0"):
        raise DownloadError("TSJAX_OFFLINE forbids downloads")
    unreachable = set() if unreachable is None else unreachable
    failures = []
    for source in sources:
        host = urllib.parse.urlsplit(source.url).netloc
        if host in unreachable:
            failures.append(f"{source.url} could not be reached")
            continue
        try:
            return _download_from(source, filename, read)
        except DownloadError as error:
            failures.append(str(error))
            if isinstance(error, _UnreachableError):
                unreachable.add(host)
    raise DownloadError("; ".join(failures))


def _download_from[Content](
    source: Source, filename: str, read: Callable[[Path], Content]
) -> Content:
    """Downloads into a temporary folder, so that only a file that was read reaches the cache."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, filename)
        source.save(source.url, path, source.checksum)
        try:
            content = read(path)
        except READ_ERRORS:
            raise DownloadError(f"{source.url} sent something other than {filename}") from None
        _copy_to_cache(path)
    return content


def _copy_to_cache(path: Path) -> None:
    """Keeps a download for later. A cache that cannot be written only costs time, so it warns."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with written_whole(cache_folder() / path.name) as copy:
            shutil.copyfile(path, copy)
    except OSError, InputError:
        print(
            f"{path.name} could not be kept in {cache_folder()}, so it will be downloaded again.",
            file=sys.stderr,
        )
