"""The data on which papers on imputation report their scores, read from the publishers' files.

Each reader looks in `data_dir` (by default `TSJAX_DATA`) and four levels of folders below it, then
in the cache, and then downloads the file.
"""

import io
import itertools
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from tsjax.datasets.download import (
    READ_ERRORS,
    DataDir,
    DownloadError,
    Source,
    cache_folder,
    data_folder,
    download,
)
from tsjax.errors import InputError, look_up


class PublishedFile(NamedTuple):
    """A benchmark's file."""

    url: str
    unpacked_name: str | None = None  # A file inside it, which is accepted in its place.
    checksum: str | None = None  # Only where it has been compared with the real file.

    @property
    def name(self) -> str:
        """The file's name at the publisher's."""
        return self.url.rpartition("/")[2]


_ETT = "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small"
FILES = {
    "aqi36": PublishedFile(
        "https://www.microsoft.com/en-us/research/wp-content/uploads/2016/06/STMVL-Release.zip",
        unpacked_name="pm25_ground.txt",
    ),
    "beijing": PublishedFile(
        "https://archive.ics.uci.edu/static/public/501/beijing+multi+site+air+quality+data.zip",
        unpacked_name="PRSA2017_Data_20130301-20170228.zip",
    ),
    "physionet": PublishedFile("https://physionet.org/files/challenge-2012/1.0.0/set-a.tar.gz"),
    "ETTh1": PublishedFile(
        f"{_ETT}/ETTh1.csv",
        checksum="sha256:f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
    ),
    "ETTh2": PublishedFile(
        f"{_ETT}/ETTh2.csv",
        checksum="sha256:a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
    ),
}

PHYSIONET_VARIABLES = (
    *("ALP", "ALT", "AST", "Albumin", "BUN", "Bilirubin", "Cholesterol", "Creatinine", "DiasABP"),
    *("FiO2", "GCS", "Glucose", "HCO3", "HCT", "HR", "K", "Lactate", "MAP", "Mg", "NIDiasABP"),
    *("NIMAP", "NISysABP", "Na", "PaCO2", "PaO2", "Platelets", "RespRate", "SaO2", "SysABP"),
    *("Temp", "TroponinI", "TroponinT", "Urine", "WBC", "pH"),
)
"""The 35 variables that the papers use, of the 37 that change in time."""
# Set A has the first 48 hours of 4,000 stays in intensive care.
_STAYS = 4000
_STAY_HOURS = 48
_SEARCH_DEPTH = 4  # Levels of folders.


def aqi36(data_dir: DataDir = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns a year of hourly PM2.5 at 36 stations (Yi et al., 2016), as two tables.

    The first has all readings. The second lacks those that the benchmark hides.
    """
    return _load(FILES["aqi36"], _read_aqi36, data_dir)


def beijing(data_dir: DataDir = None) -> pd.DataFrame:
    """Returns four years of 11 hourly variables at each of 12 stations (Zhang et al., 2017)."""
    return _load(FILES["beijing"], _read_beijing, data_dir)


def ett(name: str = "ETTh1", data_dir: DataDir = None) -> pd.DataFrame:
    """Returns two years of a transformer's hourly loads and oil temperature (Zhou et al., 2021)."""
    file = look_up("ETT set", name, {known: FILES[known] for known in ("ETTh1", "ETTh2")})
    return _load(file, lambda path: _read_hourly(path, shape=(17420, 7)), data_dir)


def physionet(data_dir: DataDir = None) -> np.ndarray:
    """Returns set A of the PhysioNet Challenge 2012 as hourly means, `(stay, variable, hour)`."""
    return _load(FILES["physionet"], _read_physionet, data_dir)


def _load[Content](
    file: PublishedFile, read: Callable[[Path], Content], data_dir: DataDir
) -> Content:
    """Returns what `read` makes of a local copy of the file, or else of a download."""
    if path := _find_local(file, data_dir):
        try:
            return read(path)
        except READ_ERRORS:
            raise InputError(
                f"{path} is damaged, or is not the publisher's file. Get it from {file.url}"
            ) from None
    try:
        return download(file.name, [Source(file.url, file.checksum)], read)
    except DownloadError as reason:
        raise DownloadError(
            f"{file.name} was not found, and {reason}. Get it from {file.url} and give its folder "
            "with --data_dir or TSJAX_DATA."
        ) from None


def _find_local(file: PublishedFile, data_dir: DataDir) -> Path | None:
    """Returns the least deeply nested copy in the user's folder, or else the one in the cache."""
    folders = [folder for folder in (data_folder(data_dir), cache_folder()) if folder]
    names = [name for name in (file.name, file.unpacked_name) if name]
    for folder, depth, name in itertools.product(folders, range(_SEARCH_DEPTH + 1), names):
        if matches := sorted(folder.glob("*/" * depth + name)):
            return matches[0]
    return None


def _checked_hourly(table: pd.DataFrame, *, shape: tuple[int, int]) -> pd.DataFrame:
    """Returns the table as floats, if it has this shape and one row for each hour.

    A file that was cut short or reordered would otherwise give a wrong score with no warning.
    """
    steps = np.diff(pd.DatetimeIndex(table.index))
    if table.shape != shape or (steps != np.timedelta64(1, "h")).any():
        raise InputError(f"Expected {shape} hourly values.")
    return table.astype(float)


def _read_hourly(file: Path | IO[bytes], *, shape: tuple[int, int]) -> pd.DataFrame:
    """Reads a CSV file whose first column is the time."""
    return _checked_hourly(pd.read_csv(file, index_col=0, parse_dates=True), shape=shape)


def _read_aqi36(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reads both tables from the publisher's zip, or from the folder of an unpacked one."""
    names = "pm25_ground.txt", "pm25_missing.txt"
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            contents = [archive.read(members[name]) for name in names]
    else:
        contents = [path.with_name(name).read_bytes() for name in names]
    complete, gappy = (_read_hourly(io.BytesIO(content), shape=(8759, 36)) for content in contents)
    return complete, gappy


def _read_beijing(file: Path | IO[bytes]) -> pd.DataFrame:
    """Reads a zip of one CSV file for each station, which may lie inside another zip."""
    with zipfile.ZipFile(file) as archive:
        members = sorted(archive.namelist())
        if inner := [name for name in members if name.endswith(".zip")]:
            return _read_beijing(io.BytesIO(archive.read(inner[0])))
        names = [name for name in members if Path(name).match("PRSA_Data_*.csv")]
        tables = [pd.read_csv(archive.open(name)) for name in names]
    stations = {}
    for table in tables:
        hours = pd.to_datetime(table[["year", "month", "day", "hour"]])
        readings = table.loc[:, "PM2.5":"WSPM"].drop(columns="wd")  # The wind's direction is text.
        stations[table["station"][0]] = readings.set_axis(hours)
    return _checked_hourly(pd.concat(stations, axis=1), shape=(35064, 132))


def _read_physionet(path: Path) -> np.ndarray:
    """Reads a tar of one file for each stay, with a header and then lines like "07:37,HR,73"."""
    texts = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".txt") and (file := archive.extractfile(member)):
                texts[member.name] = file.read()
    stays = [texts[name].splitlines()[1:] for name in sorted(texts)]
    lines = b"\n".join(line for stay in stays for line in stay).replace(b":", b",")
    readings = pd.read_csv(io.BytesIO(lines), names=["hour", "minute", "name", "value"])
    readings["stay"] = np.repeat(np.arange(_STAYS), [len(stay) for stay in stays])
    readings["variable"] = pd.Index(PHYSIONET_VARIABLES).get_indexer(readings["name"])
    readings = readings[(readings["variable"] >= 0) & (readings["hour"] < _STAY_HOURS)]
    means = readings.groupby(["stay", "variable", "hour"])["value"].mean()
    stay, variable, hour = means.index.to_frame().to_numpy().T
    values = np.full((_STAYS, len(PHYSIONET_VARIABLES), _STAY_HOURS), np.nan)
    values[stay, variable, hour] = means
    return values
