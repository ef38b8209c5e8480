"""Results for a paper: LaTeX tables, and mean ranks with their tests and diagram (Demšar, 2006)."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from tsjax.errors import InputError
from tsjax.studies.report import Report, with_spread

type Names = str | Sequence[str]


def _means(results: pd.DataFrame, value: str, rows: Names, columns: str) -> pd.DataFrame:
    """Returns the mean of `value` over runs or seeds, and refuses to average over anything else."""
    keys = [rows, columns] if isinstance(rows, str) else [*rows, columns]
    if missing := [name for name in [value, *keys] if name not in results]:
        raise InputError(f"There is no column {missing[0]!r}. Choose from {', '.join(results)}.")
    if results.duplicated([*keys, *results.columns.intersection(["run", "seed"])]).any():
        raise InputError(
            f"One run has several rows for the same {' and '.join(keys)}, as when the gaps or "
            'the settings vary. Select one, or name the column, as in rows=["dataset", "pattern"].'
        )
    grouped = results.groupby(keys, sort=False)[value]
    return grouped.mean(skipna=False).unstack(columns, sort=False)


def latex_tabular(cells: pd.DataFrame) -> str:
    """Returns a table of text as a `tabular` for the booktabs package.

    The index and the column names are escaped. The cells are not, so they may hold LaTeX.
    """
    styler = cells.rename_axis(columns=None).reset_index().style.hide()
    styler.format(str, subset=list(cells.index.names), escape="latex")
    styler.format_index(str, axis="columns", escape="latex")
    alignment = "l" * cells.index.nlevels + "r" * len(cells.columns)
    return styler.to_latex(column_format=alignment, hrules=True)


def latex_table(
    results: pd.DataFrame,
    value: str,
    *,
    rows: Names = "dataset",
    columns: str = "method",
    higher_is_better: bool = False,
) -> str:
    """Returns a booktabs `tabular` of mean ± standard deviation, with each row's best in bold."""
    means = _means(results, value, rows, columns)
    best = means.max(axis=1) if higher_is_better else means.min(axis=1)
    cells = with_spread(results, value, rows, columns).reindex_like(means).fillna("")
    cells = cells.replace({r"e\+?(-?)0*(\d+)": r"$\\times 10^{\1\2}$", "±": r"$\\pm$"}, regex=True)
    cells = cells.mask(means.eq(best, axis=0), r"\textbf{" + cells + "}")
    return latex_tabular(cells.replace("", "--"))


class Ranking(NamedTuple):
    """How methods rank over data sets, where 1 is the best.

    Attributes:
        mean_ranks: Each method's mean rank, best first.
        p_value: For the hypothesis that all methods rank alike. It is from Friedman's test, or from
            the sign test if there are two methods.
        pairs: The p-value of Nemenyi's test for each pair of methods.
        critical_difference: Two mean ranks that lie further apart differ significantly.
        alpha: The significance level.
        sets: The number of data sets.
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
        """Returns the critical-difference diagram, with each method marked at its mean rank.

        A thick bar joins methods that do not differ significantly. If `p_value` is not below
        `alpha`, one bar joins them all.
        """
        count, bars = len(self.mean_ranks), _similar_groups(self)
        on_left = math.ceil(count / 2)
        # The axis of ranks is at y = 0. The bars lie under it, and the labels under them.
        first_label = 0.5 * len(bars) + 1
        depth = first_label + on_left - 0.5
        figure = Figure(figsize=(6.5, 0.8 + 0.24 * depth), layout="constrained")
        axes = figure.add_subplot(ylim=(depth, 0), xticks=range(1, count + 1), yticks=[])
        axes.spines[["left", "right", "bottom"]].set_visible(False)
        axes.spines["top"].set_bounds(1, count)
        axes.xaxis.tick_top()
        left, right = 1 - 0.04 * count, count + 0.04 * count
        axes.set_xlim(left, right)
        for place, (name, rank) in enumerate(self.mean_ranks.items()):
            # On each side the outermost method is labelled highest, so that no two lines cross.
            if place < on_left:
                x, y, align, text = left, first_label + place, "right", f"{name} ({rank:.2f}) "
            else:
                y = first_label + count - 1 - place
                x, align, text = right, "left", f" ({rank:.2f}) {name}"
            axes.plot([rank, rank, x], [0, y, y], color="black", linewidth=0.8)
            axes.text(x, y, text, ha=align, va="center", parse_math=False)
        for row, ends in enumerate(bars, 1):
            axes.plot(ends, [0.5 * row, 0.5 * row], "s-", color="black", linewidth=3, markersize=2)
        axes.set_title(
            f"Mean rank over {self.sets} sets (p = {self.p_value:.2g}; "
            f"critical difference {self.critical_difference:.2f})",
            fontsize="medium",
        )
        return figure


def _similar_groups(ranking: Ranking) -> list[tuple[float, float]]:
    """Returns the lowest and highest mean rank of each largest group that does not differ."""
    ranks = ranking.mean_ranks.to_numpy()
    if ranking.p_value >= ranking.alpha:
        return [(ranks[0], ranks[-1])]
    groups, previous_last = [], 0
    for first, rank in enumerate(ranks):
        last = int(np.flatnonzero(ranks <= rank + ranking.critical_difference)[-1])
        if last > max(first, previous_last):  # Neither one method alone, nor part of a group.
            groups.append((rank, ranks[last]))
        previous_last = last
    return groups


def _overall_p_value(ranks: pd.DataFrame) -> float:
    """Tests whether the methods, in the columns, all rank alike over the sets, in the rows."""
    if (ranks.nunique(axis=1) == 1).all():
        return 1.0  # Every set is a tie, for which neither test is defined.
    if len(ranks.columns) == 2:
        wins, losses = (int((ranks.iloc[:, 0] == rank).sum()) for rank in (1, 2))
        return stats.binomtest(wins, wins + losses).pvalue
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
    """Returns the methods' mean ranks over the data sets in `rows`, with significance tests.

    Runs are averaged before ranking, so each set counts once. For k methods and N sets, Nemenyi's
    test compares |R_i - R_j| / sqrt(k (k + 1) / (12 N)) with the studentized range of k means and
    infinite degrees of freedom, where R_i is a mean rank.
    """
    means = _means(results, value, rows, columns)
    incomplete = means.columns[means.isna().any()]
    if len(incomplete):
        raise InputError(f"{incomplete[0]} lacks a {value} on some set. Leave out it or that set.")
    sets, count = means.shape
    if min(sets, count) < 2:
        raise InputError(f"Ranks need two or more sets and methods, not {sets} and {count}.")
    ranks = means.rank(axis=1, ascending=not higher_is_better)
    mean_ranks = ranks.mean()
    standard_error = np.sqrt(count * (count + 1) / (12 * sets))
    differences = np.abs(np.subtract.outer(mean_ranks.to_numpy(), mean_ranks.to_numpy()))
    p_values = stats.studentized_range.sf(differences / standard_error, count, np.inf)
    return Ranking(
        mean_ranks=mean_ranks.sort_values(),
        p_value=_overall_p_value(ranks),
        pairs=pd.DataFrame(p_values, ranks.columns, ranks.columns),
        critical_difference=stats.studentized_range.ppf(1 - alpha, count, np.inf) * standard_error,
        alpha=alpha,
        sets=sets,
    )


def with_ranks(report: Report, errors: pd.DataFrame) -> Report:
    """Returns the report with the mean ranks and their diagram added.

    `errors` has a row for each set and a column for each method. A method that lacks a score is
    left out, and with fewer than two sets or methods the report comes back unchanged.
    """
    complete = errors.dropna(axis=1)
    if min(complete.shape) < 2:
        return report
    ranking = rank_methods(complete.stack().rename("error").reset_index(), "error")
    figures = {**report.figures, "ranks": ranking.diagram()}
    return dataclasses.replace(report, text=f"{report.text}\n\n{ranking}", figures=figures)
