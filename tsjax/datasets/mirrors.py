"""The addresses from which the UCR and UEA sets are downloaded.

zenodo_records.csv has the number of each set's record in Zenodo's TSML community, for the 128 UCR
and the 30 UEA sets. The numbers are those that the aeon toolkit lists in its release 1.7.0.
"""

import csv
import functools
import json
import zipfile
from pathlib import Path

from tsjax.datasets.dataset import Dataset
from tsjax.datasets.download import DownloadError, Source, download, fetch
from tsjax.datasets.splits import name_key, read_zip

ZIP_URLS = (
    "https://timeseriesclassification.com/aeon-toolkit/{name}.zip",
    "https://github.com/sktime/sktime-datasets/raw/main/TSC/{name}.zip",
)
ZENODO_URL = "https://zenodo.org/api/records/{record}"
# The zips of the paper's sets, as the second address records them. It has no OSULeaf.
CHECKSUMS = {
    "Coffee": "sha256:bfba9d67f4a0f2041cb8ba88b60b11f10dab60b670e40b904ac47bd7dfdf4749",
    "ECG200": "sha256:755937ea37849346ea20033666b19d17345bb039971e8fa33458b16b62c09380",
    "FaceAll": "sha256:a83d38efac3c646a718d1d9bc27346e55c8b05e5543cf8f6bbe9eebbb8ff41e6",
    "FiftyWords": "sha256:769cfba3cbefb5a1762faa616411672bd66a19b990877c37657a50149d45189a",
    "SwedishLeaf": "sha256:4b088db4c24c909dfc24ddb9bdaca45a16be1ae7883b1f25bb254567db3d0287",
    "Wafer": "sha256:06032db83b3f6f3f39ef4b65433061dde9b2593b956caa1ad1ae9ad260a36be4",
}


@functools.cache
def zenodo_records() -> dict[str, int]:
    """Returns the number of each set's Zenodo record, by the set's name."""
    lines = Path(__file__).with_name("zenodo_records.csv").read_text(encoding="utf-8").splitlines()
    return {row["name"]: int(row["record"]) for row in csv.DictReader(lines)}


def archive_spelling(name: str) -> str:
    """Returns a set's name as the archives spell it. A name that they lack is left as it is.

    >>> archive_spelling("gun point")
    'GunPoint'
    """
    spellings = {name_key(known): known for known in zenodo_records()}
    return spellings.get(name_key(name), name)


def _zip_from_zenodo(url: str, path: Path, checksum: str | None) -> None:
    """Saves the TRAIN and TEST files of a Zenodo record as the zip `path`, named after the set.

    The record at `url` lists each file's address and checksum.
    """
    record = path.with_name("record.json")
    fetch(url, record, checksum)
    members = [f"{path.stem}_TRAIN.ts", f"{path.stem}_TEST.ts"]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            source = _listed_file(record, member)
            if source is None:
                raise DownloadError(f"{url} does not list {member}")
            fetch(source.url, path.with_name(member), source.checksum)
            archive.write(path.with_name(member), member)


def _listed_file(record: Path, filename: str) -> Source | None:
    """Returns a file's address and checksum from the JSON of a Zenodo record, if it has them."""
    try:
        files = {file["key"]: file for file in json.loads(record.read_bytes())["files"]}
        return Source(files[filename]["links"]["self"], files[filename]["checksum"])
    except ValueError, LookupError, TypeError:
        return None


def download_set(name: str, *, unreachable: set[str] | None = None) -> Dataset:
    """Downloads, caches and returns a set. `unreachable` is as for `download`."""
    name = archive_spelling(name)
    sources = [Source(url.format(name=name), CHECKSUMS.get(name)) for url in ZIP_URLS]
    if record := zenodo_records().get(name):
        sources.append(Source(ZENODO_URL.format(record=record), save=_zip_from_zenodo))
    read = functools.partial(read_zip, name=name)
    return download(f"{name}.zip", sources, read, unreachable=unreachable)
