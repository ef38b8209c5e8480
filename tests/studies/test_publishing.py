import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tsjax.studies import latex_table, rank_methods


def tidy(errors, runs=1):
    rows = pd.DataFrame(errors).rename_axis(index="dataset", columns="method").stack()
    return pd.concat([rows.rename("mse").reset_index().assign(run=run) for run in range(runs)])


def bars(ranking):
    lines = ranking.diagram().axes[0].lines
    return [list(line.get_xdata()) for line in lines if line.get_linewidth() == 3]


def test_ranks_and_tests_agree_with_the_textbook():
    """Demšar (2006) has q = 2.569 for four methods, and so a difference of 1.25 for 14 sets."""
    steps = np.arange(1.0, 15.0)
    ranking = rank_methods(
        tidy({"c": 3 * steps, "a": steps, "d": 4 * steps, "b": 2 * steps}, 5), "mse"
    )
    assert ranking.mean_ranks.to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)
    assert ranking.p_value == pytest.approx(stats.chi2.sf(14 * 3, 3))
    # From posthoc_nemenyi_friedman in scikit-posthocs 0.20.
    against_best = ranking.pairs.loc["a", ["a", "b", "c"]].tolist()
    assert against_best == pytest.approx([1, 0.1701, 0.0002428], rel=1e-3)
    assert bars(ranking) == [[1, 2], [2, 3], [3, 4]]


def test_one_bar_joins_all_methods_unless_the_overall_test_is_significant():
    ranking = rank_methods(tidy({"a": [1] * 5, "b": [2] * 5}), "mse")
    assert ranking.critical_difference < 1 and ranking.p_value == pytest.approx(2 / 2**5)
    assert bars(ranking) == [[1, 2]]
    assert bars(rank_methods(tidy({"a": [1] * 6, "b": [2] * 6}), "mse")) == []


def test_two_methods_get_the_sign_test():
    ranking = rank_methods(tidy({"a": [1] * 6, "b": [2] * 5 + [1]}), "mse", higher_is_better=True)
    assert ranking.mean_ranks.index[0] == "b" and ranking.p_value == pytest.approx(2 / 2**5)


def test_latex_has_the_best_in_bold_and_names_as_text():
    results = tidy({"my_net": {"5% & $x$": 2e-5}, r"\input": {"5% & $x$": 1.0}}, 2)
    lines = latex_table(results.assign(mse=results.mse * (1 + results.run)), "mse").splitlines()
    assert lines[2] == r"dataset & my\_net & \textbackslash input \\"
    assert lines[4] == (
        r"5\% \& \$x\$ & \textbf{3.00$\times 10^{-5}$ $\pm$ 1.4$\times 10^{-5}$} "
        r"& 1.50 $\pm$ 0.71 \\"
    )


def test_what_would_give_a_wrong_number_is_refused():
    results = tidy({"a": [1, 2], "b": [2, np.nan]})
    with pytest.raises(ValueError, match="b lacks a mse"):
        rank_methods(results, "mse")
    with pytest.raises(ValueError, match="several rows"):
        latex_table(pd.concat([results.assign(rate=0.2), results.assign(rate=0.5)]), "mse")
