"""Fetching an archive set's zip file into the user's cache."""

import os
import tempfile
from pathlib import Path

import platformdirs

from tsjax.datasets.splits import read_zip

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
_TIMEOUT = (2.5, 20.0)  # Seconds to connect, and to wait for more bytes.


class Unavailable(ValueError):
    """A set is not on this computer and could not be downloaded."""


def cache_folder() -> Path:
    """Where downloaded sets are kept."""
    return platformdirs.user_cache_path("tsjax") / "datasets"


def download(name: str) -> Path:
    """Tries each address in turn, and caches the first file that is a readable copy of the set."""
    if os.environ.get("TSJAX_OFFLINE", "0") not in ("", "0"):
        raise Unavailable("TSJAX_OFFLINE forbids downloads")
    import pooch
    import requests

    cache_folder().mkdir(parents=True, exist_ok=True)
    failures = []
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix=".") as scratch:
        for attempt, address in enumerate(ADDRESSES):
            url, path = address.format(name=name), Path(scratch, f"{attempt}.zip")
            try:
                pooch.HTTPDownloader(timeout=_TIMEOUT)(url, str(path), None)
                if name in CHECKSUMS and pooch.file_hash(str(path)) != CHECKSUMS[name]:
                    failures.append(f"{url} sent a file with the wrong checksum")
                    continue
                read_zip(path, name)
                return path.replace(cache_folder() / f"{name}.zip")
            except requests.HTTPError as error:
                failures.append(f"{url} answered {getattr(error.response, 'status_code', 'badly')}")
            except requests.RequestException:
                failures.append(f"{url} could not be reached")
            except ValueError:
                failures.append(f"{url} sent something other than the set")
    raise Unavailable("; ".join(failures))
