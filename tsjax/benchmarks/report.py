"""Runs suites of benchmarks and the numerical checks, and prints them as Markdown tables."""

import dataclasses
import importlib
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from .checks import imputer_checks, transform_checks
from .timing import Case, limit_ms, measure

SUITES = {
    "transforms": "transforms:cases",
    "plots": "transforms:other_cases",
    "startup": "transforms:startup_cases",
    "device": "transforms:device_cases",
    "training": "training:cases",
    "imputer": "imputer:cases",
}
"""Each suite's `module:function`, which takes `quick` and yields its cases."""


@dataclasses.dataclass(frozen=True)
class Config:
    """What to time. `only` is text that a case's name must contain."""

    suites: tuple[str, ...] = tuple(SUITES)
    only: str = ""
    check: bool = False
    quick: bool = False
    seconds: float = 0.2


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _header(*names: str) -> str:
    return "\n".join(["", _row(*names), "|" + "---|" * len(names)])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _timings(cases: Iterable[Case], seconds: float) -> Iterator[str]:
    yield _header(
        "Case", "Input", "First call", "Later calls", "Limit", "Peer", "Its time", "Speed-up"
    )
    speedups: dict[str, list[float]] = defaultdict(list)
    for case in cases:
        calls = [case.ours, *case.peers.values()]
        ours, *peers = measure(calls, seconds=seconds, repeated=case.repeated)
        limit = _figure(limit_ms(case.limit)) if case.limit else ""
        start = (
            case.name,
            case.shape,
            _figure(ours.first),
            _figure(ours.later) * case.repeated,
            limit,
        )
        if not peers:
            yield _row(*start, "", "", "")
        for name, peer in zip(case.peers, peers, strict=True):
            speedups[name].append(peer.later / ours.later)
            yield _row(*start, name, _figure(peer.later), f"{speedups[name][-1]:.2f}")
    yield ""
    for name, ratios in speedups.items():
        mean = statistics.geometric_mean(ratios)
        yield f"Speed-up over {name}: geometric mean {mean:.2f}, least {min(ratios):.2f}."


def run(config: Config, show: Callable[[str], None] = print) -> None:
    """Shows each line as it is measured. Raises `ValueError` if a numerical check fails."""
    for suite in config.suites:
        if suite not in SUITES:
            raise ValueError(f"There is no suite {suite!r}. Choose from {', '.join(SUITES)}.")
    if config.check:
        show(_header("Check against float64", "Error", "Tolerance", "Result"))
        checks = [*transform_checks(), *imputer_checks()]
        for check in checks:
            show(
                _row(
                    check.name,
                    f"{check.error:.1e}",
                    f"{check.tolerance:.0e}",
                    "ok" if check.passed else "FAILED",
                )
            )
        if failed := [check.name for check in checks if not check.passed]:
            raise ValueError(f"This device gives wrong results for: {', '.join(failed)}.")
    for suite in config.suites:
        module, _, function = SUITES[suite].partition(":")
        cases = getattr(importlib.import_module(f".{module}", __package__), function)(config.quick)
        show(f"\n{suite}, in milliseconds (peers that are not installed are left out)")
        chosen = (case for case in cases if config.only.lower() in case.name.lower())
        for line in _timings(chosen, 0 if config.quick else config.seconds):
            show(line)
