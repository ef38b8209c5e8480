"""A comparison's scores as text."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsjax.studies.benchmarks.stored import CASE
from tsjax.studies.registry import is_peer
from tsjax.studies.report import markdown, means


def gains(errors: pd.DataFrame, own: Collection[str] = ()) -> pd.DataFrame:
    """For errors by case and method: the best peer's error in each case over each method's."""
    peers = [name for name in errors if is_peer(name) and name not in own]
    return errors.rdiv(errors[peers].min(axis=1), axis=0)


def geometric_mean(values: Any, *, skipna: bool = False) -> Any:
    """Of a Series, or of each column of a DataFrame."""
    with np.errstate(divide="ignore"):
        return np.exp(np.log(values).mean(skipna=skipna))


def figures(table: pd.DataFrame) -> pd.DataFrame:
    """Three significant figures, and nothing where there is no score."""
    return table.map(lambda x: "" if pd.isna(x) else f"{float(f'{x:.3g}'):g}")


def by_case(results: pd.DataFrame, value: str) -> pd.DataFrame:
    """One row for each case and one column for each method, those that failed included."""
    cases = pd.MultiIndex.from_frame(results[CASE].drop_duplicates())
    table = results.pivot(index=CASE, columns="method", values=value)
    return table.reindex(index=cases, columns=results["method"].unique())


def _overall(results: pd.DataFrame, error: str, gain: pd.DataFrame) -> pd.DataFrame:
    errors, by_method = by_case(results, error), results.groupby("method", sort=False)
    overall = {
        "cases": errors.count(),
        f"mean {error}": errors.mean(),
        "gain": geometric_mean(gain, skipna=True),
        "least gain": gain.min(),
    }
    if "linear" in errors:
        overall["worst against linear"] = errors.div(errors["linear"], axis=0).max()
    for name in ("mean", "min", "max"):
        overall[f"{name} coverage"] = by_method["coverage"].agg(name)
    overall["seconds"] = means(results, "seconds", "dataset", "method").sum()
    table = pd.DataFrame(overall).loc[errors.columns].dropna(axis=1, how="all")
    failed = results.loc[results[error].isna(), "method"].unique()
    table.loc[failed, table.columns != "cases"] = np.nan  # Its other cases alone would flatter it.
    return table.rename_axis("method")


def summary(results: pd.DataFrame, caption: str, columns: Sequence[str], own: set[str]) -> str:
    """Tables of `columns`, of which the first is the error. The methods `own` are not peers."""
    errors = by_case(results, columns[0])
    gain, cases = gains(errors, own), figures(errors)
    if gain.notna().any(axis=None):
        cases[f"gain of {errors.columns[0]}"] = gain.iloc[:, 0].map("{:.2f}".format)
    others = {
        name: by_case(results, name).dropna(axis=1, how="all").dropna(how="all")
        for name in columns[1:]
    }
    shown = {
        caption: cases,
        **{name: figures(table) for name, table in others.items() if not table.empty},
        "Seconds to fit, and to fill one case": figures(
            means(results, "seconds", "dataset", "method")
        ),
        "Gain is the best peer's error in a case over the method's, as a geometric mean over the "
        "cases. Coverage is that of the 90% intervals.": figures(
            _overall(results, columns[0], gain)
        ),
    }
    return "\n\n".join(f"{title}\n\n{markdown(table)}" for title, table in shown.items())
