"""Runs the gate's tests, and judges them."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tsjax.errors import InputError, look_up
from tsjax.progress import Progress, silent
from tsjax.studies import registry
from tsjax.studies.benchmarks import stored, tradeoff
from tsjax.studies.benchmarks.checks import Check, mean_of
from tsjax.studies.benchmarks.comparison import TESTS, Comparison, run_comparison
from tsjax.studies.benchmarks.stored import CASE
from tsjax.studies.benchmarks.suites import FULL, HIGH_EFFORT, MAIN, QUICK, Suite
from tsjax.studies.benchmarks.summary import by_case, gains, geometric_mean
from tsjax.studies.cache import Folder
from tsjax.studies.report import Report, markdown

_WORTH = 1.01  # A part earns its place if some test's error rises this much without it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gate:
    """What to judge.

    Attributes:
        peers_dir: The folder of the peers' stored scores.
        data_dir: Holds `field/`, `real/`, and any of `ucr/` and `published/`. Default: TSJAX_DATA.
        methods: Each is held to the targets.
        tests: Names in `suites.FULL`, or in `suites.QUICK`. None means all, or the main
            four to ablate.
        quick: Take the few cases of `suites.QUICK`.
        ablate: Also run the first method without each of its parts in turn.
    """

    peers_dir: str | Path
    data_dir: str | None = None
    methods: Sequence[registry.Choice] = ("default",)
    tests: Sequence[str] | None = None
    quick: bool = False
    ablate: bool = False


def _suites(gate: Gate) -> dict[str, Suite]:
    known = QUICK if gate.quick else FULL
    names = gate.tests or [name for name in known if name in MAIN or not gate.ablate]
    return {name: look_up("test", name, known) for name in names}


def _comparison(gate: Gate, suite: Suite, methods: Sequence[registry.Choice]) -> Comparison:
    data_dir = gate.data_dir or os.environ.get("TSJAX_DATA")
    folder = Path(data_dir or ".").expanduser()
    files = [str(folder / name) for name in suite.files]
    if lacking := [file for file in files if not Path(file).is_file()]:
        raise InputError(
            f"{lacking[0]} does not exist, and tables are not downloaded. Give the folder that "
            "holds field/ and real/ with --data_dir, or name other --tests."
        )
    settings: dict[str, Any] = {"datasets": files} | suite.settings
    config = Comparison(
        **settings,
        data_dir=data_dir,
        methods=[*methods, *suite.peers],
        metrics=["coverage_by_gap"],
        stored=suite.stored and str(Path(gate.peers_dir, suite.stored)),
    )
    in_archive = config.test in ("collections", "shifted") and (folder / "ucr").is_dir()
    return dataclasses.replace(config, data_dir=str(folder / "ucr")) if in_archive else config


def _with_ratios(
    results: pd.DataFrame, error: str, own: Sequence[str], stronger: Path | None
) -> pd.DataFrame:
    """Adds the columns that checks read, and names each row by its case."""
    ratios = {"gain": gains(by_case(results, error), own)}
    if stronger:
        rows = stored.matching(results, stored.read_stored(stronger, error))
        results = stored.joined(results, rows, error)
    errors = by_case(results, error)
    ratios["gain_over_all"] = gains(errors, own)
    ratios["against_linear"] = errors.div(errors.reindex(columns=["linear"])["linear"], axis=0)
    for name, table in ratios.items():
        results = results.join(table.stack().rename(name), on=[*CASE, "method"])
    names = results["dataset"] + " " + results["pattern"]
    if results["seed"].nunique() > 1:
        names += " seed " + results["seed"].astype(str)
    return results.assign(error=results[error]).set_axis(names)


def _of(results: pd.DataFrame, method: str) -> pd.DataFrame:
    return results[results["method"] == method]


def _verdicts(suite: Suite, results: pd.DataFrame, methods: Sequence[str]) -> list[dict]:
    rows = []
    whole = [name for name in methods if registry.is_ours(name) and "-" not in name]
    efforts = sorted(whole, key=registry.effort)
    lesser = dict(zip(efforts[1:], efforts, strict=False))
    for method in methods:
        own, checks = _of(results, method), list(suite.checks)
        if suite.harder and registry.effort(method) >= HIGH_EFFORT:
            checks = list(suite.harder)
        if method in lesser:
            ratio = geometric_mean(own["error"] / _of(results, lesser[method])["error"])
            own = own.assign(step=ratio)
            checks.append(Check(f"error over {lesser[method]}'s", mean_of("step"), most=1))
        checks.append(Check("CPU seconds for a case", mean_of("cpu_seconds")))
        rows += [{"method": method, **check.judge(own)} for check in checks]
    return rows


def _ablation(scored: dict[str, pd.DataFrame], whole: str, ablated: Sequence[str]) -> str:
    ratios = {}
    for name, results in scored.items():
        errors = results.pivot(columns="method", values="error")
        ratios[name] = errors[list(ablated)].div(errors[whole], axis=0)
    overall = pd.DataFrame({name: geometric_mean(table) for name, table in ratios.items()})
    cases = pd.concat(ratios.values())
    table = overall.map("{:.3f}".format).assign(
        **{"worst case": cases.max().map("{:.2f}".format), "at": cases.idxmax()},
        earns=(overall >= _WORTH).any(axis=1).map({True: "yes", False: "UNDER 1%"}),
    )
    return f"Error without each part, over that of {whole}\n\n{markdown(table)}"


def _panels(scored: dict[str, pd.DataFrame], own: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The field tables get a panel for each pattern, as Chronos-2 has scores for outages alone."""
    panels = {}
    for name in filter(MAIN.__contains__, scored):
        groups = (
            scored[name].groupby("pattern", sort=False) if name == "field" else [("", scored[name])]
        )
        for pattern, results in groups:
            panels[f"{name} {pattern}".strip()] = tradeoff.points(results, "error", own)
    return panels


def run_gate(gate: Gate, *, cells: Folder = None, progress: Progress = silent) -> Report:
    """Scores the methods in every test. The report has `failed` if a target is missed."""
    methods, suites = [method.name for method in registry.resolve(gate.methods)], _suites(gate)
    ablated = registry.ablations(methods[0]) if gate.ablate else []
    configs = {
        name: _comparison(gate, one, [*gate.methods, *ablated]) for name, one in suites.items()
    }
    scored, verdicts = {}, []
    for name, config in progress(list(configs.items()), "tests"):
        results = run_comparison(config, cells=cells, progress=progress).results
        suite = suites[name]
        stronger = Path(gate.peers_dir, suite.stronger) if suite.stronger else None
        scored[name] = _with_ratios(results, TESTS[config.test].error, methods, stronger)
        verdicts += [{"test": name, **row} for row in _verdicts(suite, scored[name], methods)]
    table = pd.DataFrame(verdicts).set_index("test")
    table["measured"] = table["measured"].map("{:.4g}".format)
    missed, judged = (table["verdict"] == "MISSED").sum(), (table["verdict"] != "").sum()
    parts = [markdown(table), *([_ablation(scored, methods[0], ablated)] if ablated else [])]
    parts.append(f"{judged - missed} of {judged} targets are met.")
    return Report(
        "\n\n".join(parts),
        pd.concat(scored, names=["test"]).reset_index("test").reset_index(drop=True),
        {"gate": gate},
        tradeoff.error_against_time(_panels(scored, methods)),
        failed=bool(missed),
    )
