"""For a paper: LaTeX tables, and mean ranks with their tests and diagram (Demšar, 2006)."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from tsjax.errors import InputError
from tsjax.studies.report import Report, with_spread

Names = str | Sequence[str]


def _means(results: pd.DataFrame, value: str, rows: Names, columns: str) -> pd.DataFrame:
    """The mean over runs or seeds. It refuses to average over anything else."""
    keys = [rows, columns] if isinstance(rows, str) else [*rows, columns]
    if lacking := [name for name in [value, *keys] if name not in results]:
        raise InputError(f"There is no column {lacking[0]!r}. Choose from {', '.join(results)}.")
    if results.duplicated([*keys, *results.columns.intersection(["run", "seed"])]).any():
        raise InputError(
            f"One run has several rows for the same {' and '.join(keys)}, as when the gaps or "
            'the settings vary. Select one, or name the column, as in rows=["dataset", "pattern"].'
        )
    grouped = results.groupby(keys, sort=False)[value]
    return grouped.mean(skipna=False).unstack(columns, sort=False)


def latex_table(
    results: pd.DataFrame,
    value: str,
    *,
    rows: Names = "dataset",
    columns: str = "method",
    higher_is_better: bool = False,
) -> str:
    """A `tabular` for the booktabs package: mean ± standard deviation, each row's best in bold."""
    means = _means(results, value, rows, columns)
    best = means.eq(means.max(axis=1) if higher_is_better else means.min(axis=1), axis=0)
    cells = with_spread(results, value, rows, columns).reindex_like(means).fillna("")
    cells = cells.replace({r"e\+?(-?)0*(\d+)": r"$\\times 10^{\1\2}$", "±": r"$\\pm$"}, regex=True)
    cells = cells.mask(best, r"\textbf{" + cells + "}").replace("", "--")
    styled = cells.rename_axis(columns=None).reset_index().style.hide()
    styled.format(str, subset=list(cells.index.names), escape="latex")
    styled.format_index(str, axis="columns", escape="latex")
    layout = "l" * cells.index.nlevels + "r" * len(cells.columns)
    return styled.to_latex(column_format=layout, hrules=True)


class Ranking(NamedTuple):
    """How methods rank over data sets, where 1 is the best.

    Attributes:
        mean_ranks: Of each method, best first.
        p_value: Of the hypothesis that all rank alike: Friedman's test, or for two the sign test.
        pairs: The p-value of Nemenyi's test for each pair of methods.
        critical_difference: Mean ranks that lie further apart differ, at the level `alpha`.
    """

    mean_ranks: pd.Series
    p_value: float
    pairs: pd.DataFrame
    critical_difference: float
    alpha: float
    sets: int

    def __str__(self) -> str:
        ranks = ", ".join(f"{name} {rank:.2f}" for name, rank in self.mean_ranks.items())
        return (
            f"Mean ranks over {self.sets} sets: {ranks}. That all rank alike has "
            f"p = {self.p_value:.2g}; the critical difference is {self.critical_difference:.2f}."
        )

    def diagram(self) -> Figure:
        """A bar joins methods that cannot be told apart: all of them, if `p_value` is too high."""
        import scikit_posthocs

        count = len(self.mean_ranks)
        figure = Figure(figsize=(6.5, 1.7 + 0.16 * count), layout="constrained")
        plain = {"color": "black", "linewidth": 0.8}
        axes = figure.add_subplot(xticks=range(1, count + 1))
        scikit_posthocs.critical_difference_diagram(
            self.mean_ranks,
            self.pairs.clip(lower=self.p_value),
            alpha=self.alpha,
            ax=axes,
            label_fmt_left="{label} ({rank:.2f}) ",
            label_fmt_right=" ({rank:.2f}) {label}",
            label_props={"parse_math": False},
            elbow_props=plain,
            marker_props={"s": 12},
            crossbar_props={"linewidth": 3},
            text_h_margin=0.04 * count,
        )
        axes.update_datalim([(1, 0), (count, 0)])
        axes.autoscale_view()
        axes.set_title(
            f"Mean rank over {self.sets} sets (p = {self.p_value:.2g}; "
            f"critical difference {self.critical_difference:.2f})",
            fontsize="medium",
        )
        return figure


def _p_value(ranks: pd.DataFrame) -> float:
    if (ranks.nunique(axis=1) == 1).all():
        return 1.0
    if len(ranks.columns) == 2:
        first = ranks.iloc[:, 0]
        return stats.binomtest(int((first == 1).sum()), int((first != 1.5).sum())).pvalue
    return stats.friedmanchisquare(*ranks.to_numpy().T).pvalue


def rank_methods(
    results: pd.DataFrame,
    value: str,
    *,
    rows: Names = "dataset",
    columns: str = "method",
    higher_is_better: bool = False,
    alpha: float = 0.05,
) -> Ranking:
    """Ranks the methods on each of `rows`, by their mean over runs. Runs are not more evidence."""
    import scikit_posthocs

    means = _means(results, value, rows, columns)
    if len(lacking := means.columns[means.isna().any()]):
        raise InputError(f"{lacking[0]} lacks a {value} on some set. Leave out it or that set.")
    sets, count = means.shape
    if min(sets, count) < 2:
        raise InputError(f"Ranks need two or more sets and methods, not {sets} and {count}.")
    ranks = means.rank(axis=1, ascending=not higher_is_better)
    pairs = scikit_posthocs.posthoc_nemenyi_friedman(ranks.to_numpy())
    pairs = pairs.set_axis(ranks.columns).set_axis(ranks.columns, axis=1)
    reach = stats.studentized_range.ppf(1 - alpha, count, np.inf)
    critical = reach * np.sqrt(count * (count + 1) / (12 * sets))
    return Ranking(ranks.mean().sort_values(), _p_value(ranks), pairs, critical, alpha, sets)


def with_ranks(report: Report, errors: pd.DataFrame) -> Report:
    """Adds the ranks of errors by set and method, if two or more methods met two or more sets."""
    complete = errors.dropna(axis=1)
    if min(complete.shape) < 2:
        return report
    ranking = rank_methods(complete.stack().rename("error").reset_index(), "error")
    figures = {**report.figures, "ranks": ranking.diagram()}
    return dataclasses.replace(report, text=f"{report.text}\n\n{ranking}", figures=figures)
