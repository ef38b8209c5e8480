"""Peers' scores from an earlier run, so that slow peers need not run again."""

from pathlib import Path

import pandas as pd

from tsjax.errors import InputError
from tsjax.studies.registry import is_peer
from tsjax.tables.formats.arrays import read_frame

CASE = ["dataset", "pattern", "seed"]
"""The columns that identify a case."""
SIZES = ["train_series", "cells"]
"""Where a file has these columns, a score counts only for a case of the same sizes."""


def _key(cell: object) -> str:
    """Returns a name or a count in the form in which it is compared: "ecg200", or "20" for 20.0."""
    return f"{cell:.0f}" if isinstance(cell, float) else str(cell).casefold()


def read_stored(path: str | Path, error: str) -> pd.DataFrame:
    """Returns the peers' `error` and CPU time from a CSV file, with its labels in lower case."""
    stored = read_frame(path)
    if not {"dataset", "method", error} <= set(stored) or stored[error].dtype.kind not in "fi":
        raise InputError(f"{path} needs the columns dataset, method and a numeric {error}.")
    if "source" in stored:  # A comparison adds the published figures by itself.
        stored = stored[stored["source"] != "quoted"]
    stored = pd.DataFrame({"pattern": "runs", "seed": 0, **stored[stored[error].notna()]})
    keys = stored.filter([*CASE, *SIZES, "method"]).map(_key)
    scores = stored.filter([error, "cpu_seconds"]).select_dtypes("number")
    return keys.join(scores)[keys["method"].map(is_peer)]


def matching(results: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Returns the stored rows for the cases in `results`, labelled as `results` spells them."""
    cases = results[[*CASE, *SIZES]].drop_duplicates()
    keys = {name: f"{name} key" for name in [*CASE, *SIZES] if name in stored}
    keyed = cases.join(cases[list(keys)].map(_key).rename(columns=keys))
    return keyed.merge(stored.rename(columns=keys)).drop(columns=keys.values())


def joined(results: pd.DataFrame, others: pd.DataFrame, error: str) -> pd.DataFrame:
    """Returns the rows of both tables. A peer that is in both keeps its lower error in a case."""
    both = pd.concat([results, others.assign(source="stored")], ignore_index=True)
    best = both.sort_values(error, kind="stable").drop_duplicates([*CASE, "method"])
    return best.sort_index().reset_index(drop=True)
