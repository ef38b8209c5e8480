"""Peers' scores from an earlier run, so that slow peers need not run again."""

from pathlib import Path

import pandas as pd

from tsjax.errors import InputError
from tsjax.studies.registry import is_peer
from tsjax.tables.formats.arrays import read_frame

CASE = ["dataset", "pattern", "seed"]
SIZES = ["train_series", "cells"]
"""Where a file has these columns, a score counts only for a case of the same sizes."""


def _key(cell: object) -> str:
    """A name or a count, however it was typed."""
    return f"{cell:.0f}" if isinstance(cell, float) else str(cell).casefold()


def read_stored(path: str | Path, error: str) -> pd.DataFrame:
    """The peers' rows of a CSV file, with their names and counts as keys."""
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
    """The stored rows for the cases of `results`."""
    cases = results[[*CASE, *SIZES]].drop_duplicates()
    keys = {name: f"{name} key" for name in [*CASE, *SIZES] if name in stored}
    keyed = cases.join(cases[list(keys)].map(_key).rename(columns=keys))
    return keyed.merge(stored.rename(columns=keys)).drop(columns=keys.values())


def joined(results: pd.DataFrame, others: pd.DataFrame, error: str) -> pd.DataFrame:
    """Both sets of rows. A peer that is in both is credited with its better score."""
    both = pd.concat([results, others.assign(source="stored")], ignore_index=True)
    best = both.sort_values(error, kind="stable").drop_duplicates([*CASE, "method"])
    return best.sort_index().reset_index(drop=True)
