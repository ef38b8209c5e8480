"""Summarising a comparison's scores as gains over the peers, and as tables of text."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tsjax.studies.benchmarks.stored import CASE
from tsjax.studies.registry import is_peer
from tsjax.studies.report import geometric_mean, markdown, means


def gains(errors: pd.DataFrame, own: Collection[str] = ()) -> pd.DataFrame:
    """Returns the best peer's error in each case divided by each method's, so above 1 is a win.

    `errors` is a table from `by_case`. The methods in `own` do not count as peers.
    """
    peers = [name for name in errors if is_peer(name) and name not in own]
    return errors.rdiv(errors[peers].min(axis=1), axis=0)


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the numbers as text with three significant digits, and NaN as an empty cell."""
    return table.map(lambda x: "" if pd.isna(x) else f"{float(f'{x:.3g}'):g}")


def by_case(results: pd.DataFrame, value: str) -> pd.DataFrame:
    """Returns `value` with a row for each case and a column for each method, NaN where absent."""
    cases = pd.MultiIndex.from_frame(results[CASE].drop_duplicates())
    table = results.pivot(index=CASE, columns="method", values=value)
    return table.reindex(index=cases, columns=results["method"].unique())


def _overall(results: pd.DataFrame, error: str, gain: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each method, with its errors, gains, coverage and time over all cases."""
    errors = by_case(results, error)
    by_method = results.groupby("method", sort=False)
    overall = {
        "cases": errors.count(),
        f"mean {error}": errors.mean(),
        "gain": geometric_mean(gain, skipna=True),
        "lowest gain": gain.min(),
    }
    if "linear" in errors:
        overall["worst against linear"] = errors.div(errors["linear"], axis=0).max()
    for name in ("mean", "min", "max"):
        overall[f"{name} coverage"] = by_method["coverage"].agg(name)
    overall["seconds"] = means(results, "seconds", "dataset", "method").sum()
    table = pd.DataFrame(overall).loc[errors.columns].dropna(axis=1, how="all")
    failed = results.loc[results[error].isna(), "method"].unique()
    # A mean over only the cases that a method completed would make it look better than it is.
    table.loc[failed, table.columns != "cases"] = np.nan
    return table.rename_axis("method")


def summary(results: pd.DataFrame, *, caption: str, columns: Sequence[str], own: set[str]) -> str:
    """Returns Markdown tables of each of `columns` by case, of the times, and of the means.

    The first of `columns` is the error, and `caption` is the title of its table. The methods in
    `own` do not count as peers.
    """
    error, *others = columns
    errors = by_case(results, error)
    gain = gains(errors, own)
    tables = {caption: formatted(errors)}
    if gain.notna().any(axis=None):
        first = errors.columns[0]
        tables[caption][f"gain of {first}"] = gain[first].map("{:.2f}".format)
    for name in others:
        scores = by_case(results, name).dropna(axis=1, how="all").dropna(how="all")
        if not scores.empty:
            tables[name] = formatted(scores)
    seconds = means(results, "seconds", "dataset", "method")
    tables["Seconds to fit, and to fill one case"] = formatted(seconds)
    legend = (
        "Gain is the best peer's error in a case over the method's, as a geometric mean over the "
        "cases. Coverage is that of the 90% intervals."
    )
    tables[legend] = formatted(_overall(results, error, gain))
    return "\n\n".join(f"{title}\n\n{markdown(table)}" for title, table in tables.items())
