"""Fetching an archive set, and keeping it in the user's cache."""

import hashlib
import io
import json
import os
import sys
import zipfile
from pathlib import Path

import platformdirs

from tsjax._system.files import written_whole
from tsjax.datasets.dataset import Dataset
from tsjax.datasets.splits import read_zip
from tsjax.errors import InputError

ADDRESSES = (
    "https://timeseriesclassification.com/aeon-toolkit/{name}.zip",
    "https://github.com/sktime/sktime-datasets/raw/main/TSC/{name}.zip",
)
# SHA-256 digests as the second address records them. It has none for OSULeaf.
CHECKSUMS = {
    "Coffee": "bfba9d67f4a0f2041cb8ba88b60b11f10dab60b670e40b904ac47bd7dfdf4749",
    "ECG200": "755937ea37849346ea20033666b19d17345bb039971e8fa33458b16b62c09380",
    "FaceAll": "a83d38efac3c646a718d1d9bc27346e55c8b05e5543cf8f6bbe9eebbb8ff41e6",
    "FiftyWords": "769cfba3cbefb5a1762faa616411672bd66a19b990877c37657a50149d45189a",
    "SwedishLeaf": "4b088db4c24c909dfc24ddb9bdaca45a16be1ae7883b1f25bb254567db3d0287",
    "Wafer": "06032db83b3f6f3f39ef4b65433061dde9b2593b956caa1ad1ae9ad260a36be4",
}
ZENODO = "https://zenodo.org/api/records/{record}"
RECORDS = {
    "Coffee": 11186266,
    "ECG200": 11186675,
    "FaceAll": 11191011,
    "FiftyWords": 11191097,
    "OSULeaf": 11197848,
    "SwedishLeaf": 11198315,
    "Wafer": 11198387,
}
_TIMEOUT = (2.5, 20.0)  # Seconds to connect, and to wait for more bytes.


class Unavailable(InputError):
    """A set is not on this computer and could not be downloaded."""


def cache_folder() -> Path:
    """Where downloaded sets are kept."""
    return platformdirs.user_cache_path("tsjax") / "datasets"


def _get(url: str) -> bytes:
    """Raises `ConnectionError` if the host is out of reach, or else `Unavailable`."""
    import requests

    try:
        response = requests.get(url, timeout=_TIMEOUT)
    except requests.ConnectionError, requests.Timeout:
        raise ConnectionError(url) from None
    except requests.RequestException:
        raise Unavailable(f"{url} broke off") from None
    if not response.ok:
        raise Unavailable(f"{url} answered {response.status_code}")
    return response.content


def _from_mirror(url: str, name: str) -> bytes:
    content = _get(url)
    if name in CHECKSUMS and hashlib.sha256(content).hexdigest() != CHECKSUMS[name]:
        raise Unavailable(f"{url} sent a file with the wrong checksum")
    return content


def _from_zenodo(url: str, name: str) -> bytes:
    """A zip of the record's two .ts files, each checked against its listed digest."""
    files = {file["key"]: file for file in json.loads(_get(url))["files"]}
    with zipfile.ZipFile(bundle := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member in (f"{name}_TRAIN.ts", f"{name}_TEST.ts"):
            content = _get(files[member]["links"]["self"])
            algorithm, _, digest = files[member]["checksum"].partition(":")
            if hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() != digest:
                raise Unavailable(f"{url} sent a file with the wrong checksum")
            archive.writestr(member, content)
    return bundle.getvalue()


def _keep(name: str, content: bytes) -> None:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with written_whole(cache_folder() / f"{name}.zip") as scratch:
            scratch.write_bytes(content)
    except OSError, ValueError:
        print(
            f"{name} could not be kept in {cache_folder()}, so it will be downloaded again.",
            file=sys.stderr,
        )


def download(name: str, unreachable: set[str]) -> Dataset:
    """Tries each source in turn, and caches the first readable copy of the set.

    A source that is out of reach joins `unreachable`, and those are not asked, so that several
    sets cost an offline user one wait for each source.
    """
    if os.environ.get("TSJAX_OFFLINE", "0") not in ("", "0"):
        raise Unavailable("TSJAX_OFFLINE forbids downloads")
    sources = dict.fromkeys(ADDRESSES, _from_mirror) | (
        {ZENODO: _from_zenodo} if name in RECORDS else {}
    )
    failures = []
    for address, fetch in sources.items():
        url = address.format(name=name, record=RECORDS.get(name))
        try:
            if address in unreachable:
                raise ConnectionError(url)
            content = fetch(url, name)
            dataset = read_zip(io.BytesIO(content), name)
        except ConnectionError:
            unreachable.add(address)
            failures.append(f"{url} could not be reached")
        except Unavailable as reason:
            failures.append(str(reason))
        except ValueError, KeyError, TypeError:
            failures.append(f"{url} sent something other than the set")
        else:
            _keep(name, content)
            return dataset
    raise Unavailable("; ".join(failures))
