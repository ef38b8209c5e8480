"""Running the gate's tests, and reporting which checks pass."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tsjax.errors import InputError, look_up
from tsjax.progress import Progress, silent
from tsjax.studies import registry
from tsjax.studies.benchmarks import stored, tradeoff
from tsjax.studies.benchmarks.comparison import TESTS, Comparison, run_comparison
from tsjax.studies.benchmarks.summary import by_case, gains
from tsjax.studies.cache import Folder
from tsjax.studies.gate.checks import Check, geometric_mean_of, mean_of
from tsjax.studies.gate.suites import FULL, MAIN, MEAN_TOLERANCE, QUICK, Suite
from tsjax.studies.publishing import latex_tabular
from tsjax.studies.report import Report, geometric_mean, markdown

_USEFUL_RATIO = 1.01  # A part is useful if some test's error is this many times higher without it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gate:
    """The settings of a run of the gate.

    Attributes:
        peers_dir: The folder of the peers' stored scores.
        data_dir: The folder that holds `field/` and `real/`, and perhaps `ucr/` and `published/`.
            The default is `TSJAX_DATA`.
        methods: The methods to check. The limits do not apply to efforts below the default.
        tests: Names in `suites.FULL`, or in `suites.QUICK`. None means all of them, or those in
            `suites.MAIN` if `ablate` is set.
        quick: Whether to run the short tests of `suites.QUICK`.
        ablate: Whether to run the first method without each of its parts too.
    """

    peers_dir: str | Path
    data_dir: str | None = None
    methods: Sequence[registry.Choice] = ("default",)
    tests: Sequence[str] | None = None
    quick: bool = False
    ablate: bool = False


def run_gate(gate: Gate, *, cells: Folder = None, progress: Progress = silent) -> Report:
    """Returns a report of every check in every test. Its `failed` is set if any check fails.

    Cases that are already in the folder `cells` are not run again.
    """
    methods = [method.name for method in registry.resolve(gate.methods)]
    ablated = registry.ablations(methods[0]) if gate.ablate else []
    suites = _chosen_suites(gate)
    # All are set up first, so that a missing file stops the gate before any long run.
    comparisons = {name: _comparison(gate, suite, ablated) for name, suite in suites.items()}
    scores = {}
    rows = []
    for name, suite in progress(list(suites.items()), "tests"):
        results = run_comparison(comparisons[name], cells=cells, progress=progress).results
        scores[name] = _with_ratios(
            results,
            error=TESTS[comparisons[name].test].error,
            own=methods,
            stronger=Path(gate.peers_dir, suite.stronger) if suite.stronger else None,
        )
        rows += [{"test": name, **row} for row in _apply_checks(suite, scores[name], methods)]
    table = pd.DataFrame(rows)
    table["measured"] = table["measured"].map("{:.4g}".format)
    passed = (table["verdict"] == "ok").sum()
    failed = (table["verdict"] == "FAILED").sum()
    paragraphs = [markdown(table.set_index("test"))]
    if ablated:
        paragraphs.append(_ablation_table(scores, whole=methods[0], ablated=ablated))
    paragraphs.append(f"{passed} of {passed + failed} checks pass.")
    return Report(
        text="\n\n".join(paragraphs),
        results=pd.concat(scores, names=["test"]).reset_index("test").reset_index(drop=True),
        settings={"gate": gate},
        figures=tradeoff.error_against_time(_tradeoff_panels(scores, own=methods)),
        latex=_latex(table),
        failed=bool(failed),
    )


def _chosen_suites(gate: Gate) -> dict[str, Suite]:
    """Returns the tests to run, by name."""
    known = QUICK if gate.quick else FULL
    names = gate.tests or [name for name in known if name in MAIN or not gate.ablate]
    return {name: look_up("test", name, known) for name in names}


def _comparison(gate: Gate, suite: Suite, ablated: Sequence[str]) -> Comparison:
    """Returns the comparison of the gate's methods, the `ablated` ones and the peers in a test."""
    data_dir = gate.data_dir or os.environ.get("TSJAX_DATA")
    folder = Path(data_dir or ".").expanduser()
    files = [str(folder / name) for name in suite.files]
    if missing := [file for file in files if not Path(file).is_file()]:
        raise InputError(
            f"{missing[0]} does not exist, and tables are not downloaded. Give the folder that "
            "holds field/ and real/ with --data_dir, or name other --tests."
        )
    settings: dict[str, Any] = {"datasets": files} | suite.settings
    comparison = Comparison(
        **settings,
        data_dir=data_dir,
        methods=[*gate.methods, *ablated, *suite.peers],
        metrics=["coverage_by_gap"],
        stored=str(Path(gate.peers_dir, suite.stored)) if suite.stored else None,
    )
    if comparison.test in ("collections", "shifted") and (folder / "ucr").is_dir():
        return dataclasses.replace(comparison, data_dir=str(folder / "ucr"))
    return comparison


def _with_ratios(
    results: pd.DataFrame, *, error: str, own: Sequence[str], stronger: Path | None
) -> pd.DataFrame:
    """Returns the results, indexed by the name of each row's case, with the columns for checks.

    Those are `error`, `gain`, `error_over_linear`, and `gain_over_all`, which also counts the
    peers in the file `stronger`. The methods in `own` do not count as peers.
    """
    ratios = {"gain": gains(by_case(results, error), own)}
    if stronger:
        rows = stored.matching(results, stored.read_stored(stronger, error))
        results = stored.joined(results, rows, error)
    errors = by_case(results, error)
    ratios["gain_over_all"] = gains(errors, own)
    ratios["error_over_linear"] = errors.div(errors.get("linear", float("nan")), axis=0)
    for name, table in ratios.items():
        results = results.join(table.stack().rename(name), on=[*stored.CASE, "method"])
    names = results["dataset"] + " " + results["pattern"]
    if results["seed"].nunique() > 1:
        names += " seed " + results["seed"].astype(str)
    return results.assign(error=results[error]).set_axis(names)


def _apply_checks(suite: Suite, scores: pd.DataFrame, methods: Sequence[str]) -> list[dict]:
    """Returns a row for each method and check. No effort may be worse than the next lower one."""
    efforts = sorted(filter(tradeoff.is_effort, methods), key=registry.effort)
    next_lower = {higher: lower for lower, higher in itertools.pairwise(efforts)}
    scores_of = {method: scores[scores["method"] == method] for method in methods}
    rows = []
    for method, own in scores_of.items():
        checks = list(suite.checks)
        if method in efforts and registry.effort(method) < registry.effort("default"):
            checks = [check._replace(at_least=None, at_most=None) for check in checks]
        if lower := next_lower.get(method):
            own = own.assign(ratio=own["error"] / scores_of[lower]["error"])
            name = f"error over {lower}'s"
            checks.append(Check(name, geometric_mean_of("ratio"), at_most=1 + MEAN_TOLERANCE))
        checks.append(Check("CPU seconds for a case", mean_of("cpu_seconds")))
        rows += [{"method": method, **check.apply(own)} for check in checks]
    return rows


def _ablation_table(scores: dict[str, pd.DataFrame], *, whole: str, ablated: Sequence[str]) -> str:
    """Returns a captioned table of each ablated method's error over that of `whole`, by test."""
    ratios = {}
    for name, results in scores.items():
        errors = results.pivot(columns="method", values="error")
        ratios[name] = errors[list(ablated)].div(errors[whole], axis=0)
    by_test = pd.DataFrame({name: geometric_mean(table) for name, table in ratios.items()})
    all_cases = pd.concat(ratios.values())
    table = by_test.map("{:.3f}".format)
    table["worst case"] = all_cases.max().map("{:.2f}".format)
    table["at"] = all_cases.idxmax()
    table["useful"] = (by_test >= _USEFUL_RATIO).any(axis=1).map({True: "yes", False: "UNDER 1%"})
    return f"Error without each part, over that of {whole}\n\n{markdown(table)}"


def _tradeoff_panels(
    scores: dict[str, pd.DataFrame], *, own: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Returns the points of error against time for each of the main tests, by title."""
    panels = {}
    for name, results in scores.items():
        if name == "field":  # Split by pattern, as Chronos-2 has scores for the outages only.
            for pattern, rows in results.groupby("pattern", sort=False):
                panels[f"{name} {pattern}"] = tradeoff.points(rows, "error", own)
        elif name in MAIN:
            panels[name] = tradeoff.points(results, "error", own)
    return panels


def _latex(table: pd.DataFrame) -> str:
    """Returns the table of checks as a LaTeX `tabular`."""
    cells = table.set_index(["test", "method", "check", "at"])
    cells["limit"] = cells["limit"].str.replace("≥", r"$\geq$").str.replace("≤", r"$\leq$")
    return latex_tabular(cells)
