"""The data on which papers on imputation report, read from the publishers' own files."""

import io
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsjax.datasets.publishers import Folder, Source, obtain
from tsjax.errors import InputError

_ETT = "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small"
SOURCES = {
    "aqi36": Source(
        "https://www.microsoft.com/en-us/research/wp-content/uploads/2016/06/STMVL-Release.zip",
        ("STMVL-Release.zip", "pm25_ground.txt"),
    ),
    "beijing": Source(
        "https://archive.ics.uci.edu/static/public/501/beijing+multi+site+air+quality+data.zip",
        ("beijing+multi+site+air+quality+data.zip", "PRSA2017_Data_20130301-20170228.zip"),
    ),
    "physionet": Source(
        "https://physionet.org/files/challenge-2012/1.0.0/set-a.tar.gz", ("set-a.tar.gz",)
    ),
    "ETTh1": Source(
        f"{_ETT}/ETTh1.csv",
        ("ETTh1.csv",),
        "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
    ),
    "ETTh2": Source(
        f"{_ETT}/ETTh2.csv",
        ("ETTh2.csv",),
        "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
    ),
}

PHYSIONET_VARIABLES = (
    *("ALP", "ALT", "AST", "Albumin", "BUN", "Bilirubin", "Cholesterol", "Creatinine", "DiasABP"),
    *("FiO2", "GCS", "Glucose", "HCO3", "HCT", "HR", "K", "Lactate", "MAP", "Mg", "NIDiasABP"),
    *("NIMAP", "NISysABP", "Na", "PaCO2", "PaO2", "Platelets", "RespRate", "SaO2", "SysABP"),
    *("Temp", "TroponinI", "TroponinT", "Urine", "WBC", "pH"),
)
"""The 35 that the papers use, of the 37 that change in time."""
_STAY_HOURS = 48


def _hourly(table: pd.DataFrame, shape: tuple[int, int]) -> pd.DataFrame:
    """A file that was cut short or reordered would give a wrong score in silence."""
    steps = np.diff(pd.DatetimeIndex(table.index))
    if table.shape != shape or (steps != np.timedelta64(1, "h")).any():
        raise InputError(f"Expected {shape} hourly values.")
    return table.astype(float)


def _read_dated(file: Any, shape: tuple[int, int]) -> pd.DataFrame:
    return _hourly(pd.read_csv(file, index_col=0, parse_dates=True), shape)


def _read_aqi36(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    names = "pm25_ground.txt", "pm25_missing.txt"
    files: list[Any] = [path.with_name(name) for name in names]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            files = [io.BytesIO(archive.read(members[name])) for name in names]
    ground, gappy = (_read_dated(file, (8759, 36)) for file in files)
    return ground, gappy


def aqi36(data_dir: Folder = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A year of hourly PM2.5 at 36 stations (Yi et al., 2016): all readings, and those shown."""
    return obtain(SOURCES["aqi36"], _read_aqi36, data_dir)


def _read_beijing(file: Any) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive:
        members = sorted(archive.namelist())
        if inner := [name for name in members if name.endswith(".zip")]:
            return _read_beijing(io.BytesIO(archive.read(inner[0])))
        names = [name for name in members if Path(name).match("PRSA_Data_*.csv")]
        tables = [pd.read_csv(archive.open(name)) for name in names]
    stations = {}
    for table in tables:
        hours = pd.to_datetime(table[["year", "month", "day", "hour"]])
        stations[table["station"][0]] = (
            table.loc[:, "PM2.5":"WSPM"].drop(columns="wd").set_axis(hours)
        )
    return _hourly(pd.concat(stations, axis=1), (35064, 132))


def beijing(data_dir: Folder = None) -> pd.DataFrame:
    """Four years of 11 hourly variables at each of 12 stations (Zhang et al., 2017)."""
    return obtain(SOURCES["beijing"], _read_beijing, data_dir)


def ett(name: str = "ETTh1", data_dir: Folder = None) -> pd.DataFrame:
    """Two years of a transformer's hourly loads and oil temperature (Zhou et al., 2021)."""
    return obtain(SOURCES[name], lambda path: _read_dated(path, (17420, 7)), data_dir)


def _read_physionet(path: Path) -> np.ndarray:
    with tarfile.open(path) as archive:
        texts = {one.name: file.read() for one in archive if (file := archive.extractfile(one))}
    stays = [texts[name].splitlines()[1:] for name in sorted(texts) if name.endswith(".txt")]
    lines = b"\n".join(line for stay in stays for line in stay).replace(b":", b",")
    readings = pd.read_csv(io.BytesIO(lines), names=["hour", "minute", "name", "value"])
    readings["stay"] = np.repeat(np.arange(4000), [len(stay) for stay in stays])
    readings["variable"] = pd.Index(PHYSIONET_VARIABLES).get_indexer(readings["name"])
    readings = readings[(readings["variable"] >= 0) & (readings["hour"] < _STAY_HOURS)]
    means = readings.groupby(["stay", "variable", "hour"])["value"].mean()
    values = np.full((len(stays), len(PHYSIONET_VARIABLES), _STAY_HOURS), np.nan)
    values[tuple(means.index.to_frame().to_numpy().T)] = means
    return values


def physionet(data_dir: Folder = None) -> np.ndarray:
    """Set A of the PhysioNet Challenge 2012: hourly means, as `(stay, variable, hour)`."""
    return obtain(SOURCES["physionet"], _read_physionet, data_dir)
